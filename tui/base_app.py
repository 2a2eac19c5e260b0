"""What panes and dialogs use of the app: core, threads, the message line, changes and undo."""

import asyncio
import threading
import time
from collections.abc import Callable, Sequence
from concurrent.futures import Future, ThreadPoolExecutor, wait
from contextvars import copy_context
from typing import Any, NamedTuple, TypeVar

from textual.screen import Screen
from textual.widgets import Static

from memdesk.config.settings import Settings
from memdesk.core.display import BACKTESTING, EMBEDDING, one_line
from memdesk.core.display.descriptions import guard_remark
from memdesk.core.errors import MemdeskError, NotAllowed
from memdesk.core.model import Draft, Memory, Outcome, Tier, Written
from memdesk.core.model.activity import Clients, Overview
from memdesk.core.model.imports import WriteBack
from memdesk.core.person import Decision, Person
from memdesk.core.reader import Reader
from memdesk.tui.keys import Keys
from memdesk.tui.terminal import TerminalApp
from memdesk.tui.text import Tone, literal

Answer = TypeVar("Answer")
Result = TypeVar("Result")


class KeyIgnored(Exception):
    """Ends a key's action before it changes anything. Its arguments, if any, go to `say`."""


class Announcement(NamedTuple):
    """What the message line says after a change, and the memory that the cursor goes to."""

    message: str
    tone: Tone = "good"
    focus: Memory | None = None
    write_backs: Sequence[WriteBack] = ()
    """The changes to rule files that are to be offered."""


Change = Callable[[], Announcement]
"""A job that changes the store and records the change for undo. It runs off-thread."""


class JobThread:
    """One thread. Jobs run, and their results arrive, in the order in which they were given."""

    def __init__(self, app: "BaseApp") -> None:
        self._progress = ""
        self._started = 0.0
        self._app = app
        self._thread = ThreadPoolExecutor(1)
        self._latest: dict[str, Future[Any]] = {}
        self._undelivered: list[Future[Any]] = []

    def run(
        self,
        job: Callable[[], Result],
        then: Callable[[Result], object],
        failed: Callable[[MemdeskError], object] | None = None,
        *,
        replaces: str | None = None,
    ) -> None:
        """Queue a job, and later call `then` or `failed` on the keyboard's thread.

        `replaces` names a kind of job of which only the newest matters.
        """

        def work() -> Result:
            self._started = time.monotonic()
            try:
                return job()
            finally:
                self._progress = ""

        try:
            # With the context, a job still finds the app once its widget is gone, as after a quit.
            future = self._thread.submit(copy_context().run, work)
        except RuntimeError:  # The thread is finished, because the terminal is gone.
            return
        self._undelivered.append(future)
        if replaces:
            if replaces in self._latest:
                self._latest[replaces].cancel()
            self._latest[replaces] = future

        async def deliver() -> None:
            waited = asyncio.wrap_future(future)
            await asyncio.wait([waited])
            error = None if waited.cancelled() else waited.exception()
            if self._app.return_code is not None or not self._app.is_running:
                return
            self._undelivered.remove(future)
            if replaces:
                if self._latest.get(replaces) is not future:
                    return
                del self._latest[replaces]
            if isinstance(error, MemdeskError):
                (failed or self._app.complain)(error)
            else:
                then(waited.result())

        self._app.run_worker(deliver, description="core call")  # type: ignore[arg-type]

    @property
    def progress(self) -> str:
        """How far the running job has got. Its seconds show life where a step cannot be counted."""
        return self._progress and f"{self._progress} · {time.monotonic() - self._started:.0f}s"

    def report_progress(self, task: str, done: int, total: int) -> None:
        """Note how far the running job has got. Jobs hand this to core."""
        if total:
            bar = "█" * (8 * done // total)
            self._progress = f"{task} {bar:░<8} {100 * done // total}%"
        else:
            self._progress = f"{task}… {done:,}" if done else f"{task}…"
        # These would take the processor from the keys, so they work in the person's pauses.
        while task in (EMBEDDING, BACKTESTING) and time.monotonic() - self._app.last_key_at < 1:
            time.sleep(0.1)

    def hold(self, until: threading.Event) -> None:
        """Keep later jobs waiting for the event, but for no more than a few seconds."""
        self._thread.submit(until.wait, 3)

    def awaits(self, kind: str) -> bool:
        return kind in self._latest

    @property
    def is_busy(self) -> bool:
        return bool(self._undelivered)

    def finish(self, on_wait: Callable[[], None]) -> list[MemdeskError]:
        """Wait for every job that was given, and return the errors that nobody was shown."""
        if wait(self._undelivered, timeout=1).not_done:
            on_wait()
        self._thread.shutdown()
        errors = [each.exception() for each in self._undelivered if not each.cancelled()]
        return [error for error in errors if isinstance(error, MemdeskError)]


class BaseApp(TerminalApp):
    """The app without its panes, so that they can import it."""

    def __init__(
        self, reader: Reader, settings: Settings, banner: str | None, clients: Clients | None
    ) -> None:
        super().__init__()
        self.reader = reader
        self.keys = Keys(settings.keys)
        self.banner = banner
        self.clients = clients
        self.overview: Overview | None = None
        # Apart, so that a decision never waits for the model, nor a search for a rescan.
        self.store = JobThread(self)
        self.searches = JobThread(self)
        self.scans = JobThread(self)
        self.upkeep = JobThread(self)
        self.files = JobThread(self)
        self.drafts: dict[str, Draft] = {}
        """Unsaved text, by memory id. It stays in memory, since it may hold a secret."""
        self.message_line = Static(id="message")
        self.said_at = 0.0
        """When the message on screen was put up, or 0 if there is none."""
        self.undos_running = 0
        self._is_hint = False
        self._undo_steps: list[tuple[str, Callable[[], object] | None]] = []
        self._own_versions: dict[tuple[str, int], Memory] = {}

    async def run_action(self, *action: Any, **options: Any) -> bool:
        try:
            return await super().run_action(*action, **options)
        except KeyIgnored as ignored:
            if ignored.args:
                self.say(*ignored.args)
            return True

    def writer(self) -> Person:
        """Return the person who may change the store, or end the key's action if there is none."""
        if not isinstance(self.reader, Person):
            raise KeyIgnored(f"{self.banner} Open memdesk in your own terminal.", "warning")
        return self.reader

    def store_changed(self, focus: Memory | None = None) -> None:
        """Read again what is on screen."""
        raise NotImplementedError

    def open_pane(self, name: str) -> None:
        self.call_next(self.run_action, f"pane('{name}')")

    def ask(self, dialog: Screen[Answer], then: Callable[[Answer], Any]) -> None:
        """Open a dialog, and call `then` with its answer unless the person cancels."""
        self.push_screen(dialog, lambda answer: None if answer is None else then(answer))

    def say(self, message: str, tone: Tone = "") -> None:
        """Show a message. One with no tone is a hint, which the next key takes away."""
        self.message_line.update(literal(message, tone))
        self.said_at = time.monotonic() if message else 0
        self._is_hint = bool(message) and not tone

    def key_arrived(self) -> None:
        if self._is_hint:
            self.say("")

    def complain(self, error: MemdeskError) -> None:
        self.say(str(error), "bad")

    def announce(self, announcement: Announcement) -> None:
        self.say(announcement.message, announcement.tone)
        self.store_changed(announcement.focus)

    def change(
        self,
        job: Change,
        settled: Callable[[MemdeskError | None], None] = lambda _: None,
        thread: JobThread | None = None,
    ) -> None:
        """Run a change, announce it or its error, and reload. `settled` is told first."""

        def done(announcement: Announcement) -> None:
            settled(None)
            self.announce(announcement)

        def failed(error: MemdeskError) -> None:
            settled(error)
            self.announce(Announcement(str(error), "bad"))

        (thread or self.store).run(job, done, failed)

    def undoable(self, summary: str, take_back: Callable[[], object]) -> Announcement:
        """Add a step to undo, and word it. If `take_back` returns a memory, undo goes to it."""
        self._undo_steps.append((summary, take_back))
        return Announcement(f"{summary}  ({self.keys['undo']} undoes)")

    def record_final(self, what: str) -> None:
        """Add a step that cannot be undone, so that undo does not reach past it unawares."""
        self._undo_steps.append((what, None))

    def decided(
        self, summary: str, seen: list[Memory], decision: Decision, focus: Memory | None = None
    ) -> Announcement:
        """Add a decision to undo, and note the versions that it made of the memories `seen`."""
        changes = {memory.id: memory.change for memory in seen}
        for after in decision.memories:
            if changes.get(after.id, after.change) != after.change:
                self._own_versions[after.id, changes[after.id]] = after
        person = self.writer()
        if decision.lifted:
            summary = f"No longer enforced: {one_line('; '.join(decision.lifted), 40)}. {summary}"
        said = self.undoable(summary, lambda: next(iter(person.undo(decision).memories), None))
        write_backs = person.write_backs(decision.corrected)
        return Announcement(said.message, focus=focus, write_backs=write_backs)

    def saved_new(self, verb: str, written: Written) -> Announcement:
        """Add a new memory to undo, and word it. Only purge erases, so undoing retires it."""
        memory, person = written.memory, self.writer()
        if written.outcome is Outcome.DUPLICATE:
            verb = "Already stored"
        summary = f"{verb}{guard_remark(written)}: {one_line(memory.text, 48)}"
        if written.outcome is Outcome.SAVED and memory.tier is not Tier.LOCKED:
            self.undoable(summary, lambda: person.mark_stale(person.get(memory.id)).memory)
        else:
            self.record_final("That save")
        return Announcement(summary, focus=memory)

    def newest_own(self, memory: Memory) -> Memory:
        """Find the memory as this app's own changes left it, since a quick key may outrun them."""
        while newer := self._own_versions.get((memory.id, memory.change)):
            memory = newer
        return memory

    def forget_texts(self) -> None:
        """Drop every draft and step to undo, since any may hold a value that was just erased."""
        self.drafts.clear()
        self._undo_steps.clear()
        self.record_final("Erasing")

    def undo(self) -> None:
        def take_back() -> Announcement:
            if not self._undo_steps:
                raise NotAllowed("There is nothing to undo.")
            summary, action = self._undo_steps.pop()
            if action is None:
                message = f"{summary} cannot be undone."
                if self._undo_steps:
                    message += f" Press {self.keys['undo']} again for the decision before it."
                raise NotAllowed(message)
            self._own_versions.clear()
            result = action()
            focus = result if isinstance(result, Memory) else None
            return Announcement(f"Undone. {summary}", focus=focus)

        def settled(_: object) -> None:
            self.undos_running -= 1

        self.undos_running += 1
        self.change(take_back, settled)
