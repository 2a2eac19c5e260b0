import io
import random
import uuid
from contextlib import asynccontextmanager
from pathlib import Path
from unittest.mock import Mock

import pytest
from rich.console import Console
from rich.control import Control
from syrupy.extensions.single_file import SingleFileSnapshotExtension, WriteMode
from textual import events
from textual._animator import Animator
from textual._compositor import Compositor
from textual.keys import _character_to_key

from memdesk.config.settings import Settings
from memdesk.core.demo_and_doctor import demo
from memdesk.core.person import Person
from memdesk.tui import app as app_module
from memdesk.tui.app import MemdeskApp

SNAPSHOTS = Path(__file__).parents[2] / "snapshots"
TINY, NARROW, WIDE = (40, 10), (80, 24), (160, 40)


class TextScreen(SingleFileSnapshotExtension):
    file_extension = "txt"
    _write_mode = WriteMode.TEXT

    @classmethod
    def dirname(cls, *, test_location):
        return str(SNAPSHOTS / test_location.basename)


class SvgScreen(TextScreen):
    file_extension = "svg"


@pytest.fixture(autouse=True)
def fixed_ids(monkeypatch):
    draw = random.Random(0)
    monkeypatch.setattr(uuid, "uuid4", lambda: uuid.UUID(int=draw.getrandbits(128)))
    return draw


@pytest.fixture
def picture(snapshot):
    return snapshot.use_extension(TextScreen)


@pytest.fixture
def colour_picture(snapshot):
    return snapshot.use_extension(SvgScreen)


class User:
    """Presses keys, and waits until the app has nothing left to do."""

    def __init__(self, app, pilot):
        self.app, self.pilot = app, pilot

    async def press(self, *keys):
        self.send(*keys)
        await self.wait()

    async def type(self, text):
        await self.press(*text)

    async def paste(self, text):
        """Far cheaper than typing, for a text whose single keys do not matter."""
        self.app.post_message(events.Paste(text))
        await self.wait()

    async def search(self, query):
        """Ends in Search's list."""
        await self.press("2")
        await self.paste(query)
        await self.press("escape")

    def send(self, *keys):
        """All at once, as a terminal delivers one packet."""
        for key in keys:
            character = key if len(key) == 1 else None
            self.app.post_message(
                events.Key(_character_to_key(key) if character else key, character)
            )

    async def notice_changes(self):
        self.app.poll()
        await self.wait()

    async def wait(self, *, but_for=()):
        app = self.app
        threads = [app.store, app.searches, app.scans, app.upkeep, app.files]
        quiet, drawn = 0, None
        while quiet < 2 and app.is_running:
            await self.pilot.pause(0.005)
            is_busy = app.waiting_keys or any(it.is_busy for it in threads if it not in but_for)
            earlier, drawn = drawn, None if is_busy or not app.is_running else self.screen
            quiet = quiet + 1 if drawn and drawn == earlier else 0

    @property
    def screen(self):
        app = self.app
        console = Console(width=app.size.width, file=io.StringIO(), color_system=None)
        update = app.screen._compositor.render_update(True, app._background_screens)
        console.print(update)
        return "".join(line.rstrip() + "\n" for line in console.file.getvalue().splitlines())


def _only_on_request(paint):
    def render_update(compositor, full=False, *arguments, **options):
        if full:
            return paint(compositor, full, *arguments, **options)
        compositor._dirty_regions.clear()
        return Control()

    return render_update


@pytest.fixture
def use(monkeypatch):
    # Tests say when the app looks for changes, so that no screen depends on timing.
    monkeypatch.setattr(app_module, "POLL_SECONDS", 3600)
    # An animation lands on a later frame, so a test would race it, and so would the next key.
    monkeypatch.setattr(Animator, "animate", Mock(side_effect=AssertionError("It is animated")))
    # With no terminal, painting is a third of the work and is thrown away. `screen` paints.
    paint = Compositor.render_update
    monkeypatch.setattr(Compositor, "render_update", _only_on_request(paint))

    @asynccontextmanager
    async def opened(reader, size=NARROW, theme="dark", keys=None, **options):
        app = MemdeskApp(reader, Settings(theme=theme, keys=keys or {}), **options)
        async with app.run_test(size=size) as pilot:
            user = User(app, pilot)
            await user.wait()
            yield user
            await user.wait()

    return opened


@pytest.fixture(scope="session")
def filled():
    """The demo's store once it is made, and how many ids that took."""
    return {}


@pytest.fixture
def team(settings, clock, new_id, open_desk, filled, fixed_ids):
    """The person at the demo's store."""
    if filled:
        settings.store.parent.mkdir(exist_ok=True)
        settings.store.write_bytes(filled["store"])
        for _ in range(filled["ids"]):
            new_id()
    else:
        drawn = Mock(side_effect=new_id)
        demo.fill(settings, clock.now, drawn)
        filled.update(store=settings.store.read_bytes(), ids=drawn.call_count)
    fixed_ids.seed(1)  # Later ids are the same, whether or not the store was made just now.
    desk = open_desk()
    desk.repository = demo.repository()
    return Person(desk)
