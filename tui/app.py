"""The app: its layout, its global keys, starting and quitting, and following other processes."""

import os
import signal
import sys
import threading
import time
from collections.abc import Callable, Iterable, Sequence
from contextlib import suppress
from functools import partial
from importlib import import_module
from typing import Any, NoReturn

from textual import events
from textual.app import ComposeResult, SystemCommand
from textual.binding import Binding
from textual.containers import Horizontal
from textual.dom import DOMNode
from textual.screen import Screen
from textual.theme import Theme
from textual.widgets import ContentSwitcher, Static

from memdesk.config.settings import Settings
from memdesk.core.display import one_line
from memdesk.core.errors import MemdeskError, ModelUnavailable
from memdesk.core.model import Draft, Memory
from memdesk.core.model.activity import Clients, LogPosition, Overview
from memdesk.core.model.imports import WriteBack
from memdesk.core.reader import Reader
from memdesk.tui.base_app import Announcement, BaseApp
from memdesk.tui.dialogs import TextPage, WriteBackOffer
from memdesk.tui.keys import PANES, bind, commands_of, help_text
from memdesk.tui.panes.pane import Pane
from memdesk.tui.text import literal, named_styles
from memdesk.tui.widgets import Header, KeyBar, PagedTable

POLL_SECONDS = 0.5
_MESSAGE_SECONDS = 12
_WIDTHS = [(0, "-narrow"), (130, "-wide")]
_HEIGHTS = [(0, "-short"), (16, "-tall")]
_SIGNALS: dict[str, Any] = {"success": "#4ebf71", "warning": "#d78700", "error": "#d7263d"}
_THEMES = (
    Theme(
        "dark", "#5fafd7", accent="#af87ff", background="#121212", foreground="#d0d0d0", **_SIGNALS
    ),
    Theme(
        "light",
        "#005f87",
        accent="#8700af",
        background="#ffffff",
        foreground="#1c1c1c",
        dark=False,
        **_SIGNALS,
    ),
)


class MemdeskApp(BaseApp):
    TITLE = "memdesk"
    CSS_PATH = "app.tcss"
    AUTO_FOCUS = "PagedTable, LineInput, OptionList, Scroller"
    HORIZONTAL_BREAKPOINTS = _WIDTHS
    VERTICAL_BREAKPOINTS = _HEIGHTS
    BINDINGS = [
        *(bind(it, f"Go to {it.title()}", "Go to a pane", action=f"pane('{it}')") for it in PANES),
        bind("start", "Go to Start", "First steps", action="pane('start')"),
        bind("new", "Write a new memory"),
        bind("learn", "Learn from history"),
        bind("undo", "Undo", "Undo, step by step", footer=True),
        Binding("tab", "focus_next", "List or detail", show=False),
        bind("theme", "Light or dark", action="switch_theme"),
        bind("palette", "Find a command", action="command_palette"),
        bind("help", "Help", "List the keys", footer=True),
        bind("quit", "Quit", footer=True),
        Binding("ctrl+c", "quit", show=False, priority=True),
    ]

    def __init__(
        self,
        reader: Reader,
        settings: Settings,
        banner: str | None = None,
        *,
        is_demo: bool = False,
        clients: Clients | None = None,
    ) -> None:
        """Without `clients`, as in the demo, no client's settings are read or written."""
        super().__init__(reader, settings, banner, clients)
        self.animation_level = "none"
        for each in _THEMES:
            self.register_theme(each)
        theme = "ansi-dark" if self.no_color else settings.theme
        if theme == "dark":
            # Textual starts dark, and assigning a theme has it parse every stylesheet twice.
            self.set_reactive(MemdeskApp.theme, theme)
            self.stylesheet.set_variables(self.get_css_variables())
        else:
            self.theme = theme
        self._name_styles()
        with suppress(MemdeskError):  # It is read again once there is a screen to complain on.
            self.overview = reader.overview()
        self._is_greeting = bool(clients and self.overview and self.overview.is_empty)
        """The first steps stand in for an empty Review, until a key is pressed."""
        self.pane = _new_pane("start" if self._is_greeting else "review")
        self._panes = {self.pane.NAME: self.pane}
        self._switcher = ContentSwitcher(self.pane, initial=self.pane.NAME)
        self._header = Header(is_demo)
        self._progress = Static(id="task", markup=False)
        self._position: LogPosition | None = None
        self._model_failed = False
        self._has_painted = threading.Event()
        self._reloaded_at = 0.0
        self._next_sync = 0.0

    def run_in_terminal(self, clean_up: Callable[[], None]) -> NoReturn:
        """Run until the person quits or the terminal is gone, then end the process."""

        def tell(message: str) -> None:
            with suppress(OSError):
                print(one_line(message), file=sys.stderr, flush=True)

        def leave(code: int) -> NoReturn:
            try:
                for error in self.store.finish(lambda: tell("Saving your last decisions…")):
                    tell(f"memdesk: {error}")
                    code = 1
                clean_up()
            finally:
                # What the other threads do can be cut off at any point without harm.
                os._exit(code)

        # Drawing on a dead terminal can block for ever, so this exit does not go through Textual.
        # The pause lets the last keys that arrived take effect.
        signal.signal(signal.SIGHUP, lambda *_: threading.Timer(0.4, leave, [1]).start())
        signal.signal(signal.SIGTERM, lambda *_: self.call_later(self.exit))
        self.run(mouse=False)
        leave(self.return_code or 0)

    def get_default_screen(self) -> Screen[None]:
        """Make the screen with its size's classes, since setting them later restyles it all."""
        steps = zip((_WIDTHS, _HEIGHTS), self.size, strict=True)
        classes = (max(it for it in each if it[0] <= size)[1] for each, size in steps)
        return Screen(id="_default", classes=" ".join(classes))

    def compose(self) -> ComposeResult:
        yield self._header
        if self.banner:
            yield Static(literal(self.banner), id="banner")
        yield self._switcher
        yield Horizontal(self.message_line, self._progress, id="status")
        yield KeyBar()

    def on_mount(self) -> None:
        # Loading the model would hold up the first sight of the queue.
        self.searches.hold(self._has_painted)
        self.upkeep.hold(self._has_painted)
        self.set_keymap(self.keys.keymap)
        self._header.current = self.pane.NAME
        self.store_changed()
        self.set_interval(POLL_SECONDS, self.poll)

    def post_display_hook(self) -> None:
        if self.pane.is_loaded:
            self._has_painted.set()

    def on_key(self, event: events.Key) -> None:
        is_in_a_pane = len(self.screen_stack) == 1 and event.is_printable
        if is_in_a_pane and event.key not in self.screen.active_bindings:
            key = "Space" if event.key == "space" else event.character
            advice = self.keys.fill_in("{search} searches, and {help} lists the keys.")
            self.say(f"{key} does nothing here. {advice}")

    def poll(self) -> None:
        """Update the status line, and look for changes to the store and the followed files."""

        def compare(position: LogPosition) -> None:
            # Reloaded now and then in any case: ages grow, and memories expire with no event.
            is_old = time.monotonic() - self._reloaded_at > 60
            if (position != self._position or is_old) and not self.pane.is_reloading:
                self.store_changed()

        progress = self.scans.progress or self.files.progress or self.store.progress
        if not self.said_at:  # Upkeep gives way to a message, which would wrap and move the panes.
            progress = progress or self.upkeep.progress
        elif time.monotonic() - self.said_at > _MESSAGE_SECONDS:
            self.say("")
        if progress != self._progress.content:
            self._progress.update(progress)
        if not self.store.awaits("poll"):
            self.store.run(self.reader.position, compare, replaces="poll")
        if not self.files.is_busy and time.monotonic() >= self._next_sync:
            self.files.run(self._sync_files, lambda news: self.store_changed() if news else None)

    def announce(self, announcement: Announcement) -> None:
        """Say what has changed, and offer to write it into each rule file that it outdates."""
        super().announce(announcement)
        if problems := [each.problem for each in announcement.write_backs if each.problem]:
            self.say(" ".join(problems), "warning")
        for planned in reversed(announcement.write_backs):  # The last dialog lies on top.
            if not planned.problem:
                self.ask(WriteBackOffer(planned), partial(self._write_back, planned))

    def _write_back(self, planned: WriteBack, _: bool) -> None:
        write = self.writer().write_back
        self.change(lambda: self.undoable(f"Wrote {planned.file}", partial(write, write(planned))))

    def store_changed(self, focus: Memory | None = None) -> None:
        def read() -> tuple[LogPosition, Overview]:
            return self.reader.position(), self.reader.overview()

        def loaded(state: tuple[LogPosition, Overview]) -> None:
            self._position, self.overview = state
            self._header.refresh()
            self._prepare_search()
            if self._is_greeting and self.overview.waiting and not self.last_key_at:
                self._is_greeting = False
                self.open_pane("review")

        self._reloaded_at = time.monotonic()
        self.store.run(read, loaded, replaces="overview")
        if focus:
            self.pane.wanted_row = focus.row
        self.pane.reload()

    async def action_pane(self, name: str) -> None:
        self._has_painted.set()  # A query typed ahead must not wait for a list to be drawn.
        if name not in self._panes:
            self._panes[name] = _new_pane(name)
            await self._switcher.add_content(self._panes[name])
        self.pane = self._panes[name]
        self._switcher.current = self._header.current = name
        self.pane.screen.set_focus(self.pane.first_focus)
        self.pane.reload()

    def action_new(self) -> None:
        from memdesk.tui.editor import MemoryEditor  # Its widgets are slow to load.

        def save(draft: Draft, harmless: Sequence[int]) -> Announcement:
            return self.saved_new("Saved", person.remember(draft, harmless))

        person = self.writer()
        self.push_screen(
            MemoryEditor("New memory", "new", Draft(text=""), person.project_name, save)
        )

    def action_learn(self) -> None:
        from memdesk.tui.panes.start import offer_to_learn

        offer_to_learn(self)

    def action_undo(self) -> None:
        self.writer()  # A read-only app stops here.
        self.pane.is_outdated = True  # Until the cursor is back on what was undone.
        self.undo()

    def action_help(self) -> None:
        sections: dict[str, type[DOMNode]] = {
            self.pane.NAME.title(): type(self.pane),
            "Everywhere": MemdeskApp,
            "Moving": PagedTable,
        }
        self.push_screen(TextPage("Keys", help_text(self.keys, sections, self.size.width)))

    def action_switch_theme(self) -> None:
        self._use_theme("light" if self.current_theme.dark else "dark")

    def get_system_commands(self, screen: Screen[object]) -> Iterable[SystemCommand]:
        # Textual's own commands are left out: one writes the screen, a draft included, to a file.
        if screen is not self.screen_stack[0]:
            return
        for owner in (self.pane, self):
            for title, binding in commands_of(type(owner)).items():
                if binding.id != "palette":
                    run = partial(self.run_action, binding.action, owner)
                    yield SystemCommand(title, f"key: {self.keys.of(binding)}", run)
        for name in self.available_themes:
            how = f'To keep it, set theme = "{name}"'
            yield SystemCommand(f"Theme: {name}", how, partial(self._use_theme, name))

    def _use_theme(self, name: str) -> None:
        if not self.no_color:
            self.theme = name
            self._name_styles()

    def _name_styles(self) -> None:
        self.console.push_theme(named_styles(self.get_css_variables(), self.no_color))

    def _sync_files(self) -> bool:
        started = time.thread_time()
        is_news = self.reader.sync()
        # Thousands of followed files must not keep an idle app busy.
        self._next_sync = time.monotonic() + min(5, 50 * (time.thread_time() - started))
        return is_news

    def _prepare_search(self) -> None:
        """Fetch the model and make missing vectors in the background."""

        def done(_: None) -> None:
            if self.pane.is_incomplete:
                self.pane.reload()

        def failed(error: MemdeskError) -> None:
            self._model_failed = isinstance(error, ModelUnavailable)
            self.say(str(error), "warning")

        if not self.upkeep.is_busy and not self._model_failed and self.reader.is_writable:
            job = partial(self.reader.upkeep.prepare_search, self.upkeep.report_progress)
            self.upkeep.run(job, done, failed)


def _new_pane(name: str) -> Pane[Any]:
    """Build a pane. Its module is imported only now, so that Review is drawn sooner."""
    module = import_module(f"memdesk.tui.panes.{name}")
    pane: Pane[Any] = getattr(module, f"{name.title()}Pane")()
    return pane
