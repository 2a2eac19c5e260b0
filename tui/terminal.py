"""Reads keys from the terminal and draws on it, over a link that is slow or garbles bytes.

This is the only module that uses Textual's private names, so read it before raising Textual's
version. Textual has no public way to choose what is sent, to word a crash, or to parse input.
"""

import asyncio
import codecs
import os
import re
import select
import signal
import time
from collections.abc import Iterable, Sequence
from contextlib import suppress
from dataclasses import dataclass

from rich.console import Console, RenderableType
from rich.control import Control
from rich.segment import Segment
from rich.style import Style
from rich.text import Text
from textual import events
from textual._compositor import ChopsUpdate, CompositorUpdate, LayoutUpdate
from textual._xterm_parser import XTermParser
from textual.app import App
from textual.drivers.linux_driver import LinuxDriver
from textual.message_pump import MessagePump
from textual.screen import Screen
from textual.strip import Strip

from memdesk.core import errors

# After Esc, these start a sequence that the terminal sends. Any other character is the next key.
_ESCAPE_THEN_KEYS = re.compile(r"\x1b(?:(?![\[\]OP^_])[ -~\r\t][ -~\r\t]{0,30})?")
_ESCAPE_SECONDS = 0.1
_RESET = "\x1b[0m"
_SECONDS_FOR_A_DIALOG_TO_OPEN = 2.0


class TerminalApp(App[None]):
    """A Textual app that takes keys one at a time, sends few bytes, and crashes without a leak."""

    def __init__(self) -> None:
        # Under NO_COLOR the terminal's own colours are used, and not Textual's shades of grey.
        super().__init__(TolerantDriver, ansi_color=True if "NO_COLOR" in os.environ else None)
        self.waiting_keys: list[events.Event] = []
        self.last_key_at = 0.0
        self._sent_lines = SentLines()
        self._has_crashed = False

    async def on_event(self, event: events.Event) -> None:
        if isinstance(event, events.Key | events.Paste) and not event.is_forwarded:
            self.last_key_at = time.monotonic()
            self.key_arrived()
            self.waiting_keys.append(event)
            if len(self.waiting_keys) == 1:
                self._key_task = asyncio.create_task(self._take_keys())
        else:
            await super().on_event(event)

    def key_arrived(self) -> None:
        """Called for each key or paste, before it takes effect."""

    async def _take_keys(self) -> None:
        """Hand the waiting keys to Textual, each when the one before it has taken effect.

        Over SSH, `/linker` often arrives as one packet. Textual would send all seven keys to the
        list before the first had moved the focus, so letters would be lost, or taken as commands.
        """
        while self.waiting_keys and self.is_running:
            with suppress(TimeoutError):
                async with asyncio.timeout(_SECONDS_FOR_A_DIALOG_TO_OPEN):
                    while self.screen.focused is None:
                        await asyncio.sleep(0.002)
            path = (self.screen.focused or self.screen).ancestors_with_self
            # On the app's own queue, where an error in a key's action is handled like any other.
            self.call_later(super().on_event, self.waiting_keys[0])
            # A key bubbles up this path, so once each stop has drained, it has taken effect.
            for stop in [self, *path]:
                await _until_drained(stop)
            self.waiting_keys.pop(0)

    def _display(self, screen: Screen[object], renderable: RenderableType | None) -> None:
        # Textual asks for the whole screen when the terminal may have lost it, as on a resize.
        if isinstance(renderable, LayoutUpdate):
            self._sent_lines = SentLines()
        if isinstance(renderable, LayoutUpdate | ChopsUpdate):
            renderable = _ChangedLines(screen, self._sent_lines)  # type: ignore[assignment]
        super()._display(screen, renderable)

    def _handle_exception(self, error: Exception) -> None:
        if not self._has_crashed:
            self._has_crashed = True
            crash = Crash(errors.report_crash(getattr(error, "error", error)))
            crash.__cause__ = error
            super()._handle_exception(crash)


class Crash(Exception):
    """A short crash report. Textual's own prints every local variable, a draft's secret too."""

    def __rich__(self) -> Text:
        return Text(str(self))


class SentLines:
    """Remembers what the terminal shows, so that only the lines that changed are sent.

    Textual sends the whole of each widget that was touched, with both colours spelled out for every
    piece. Over SSH a cursor move then costs a screenful.
    """

    def __init__(self) -> None:
        self.sent: dict[int, str] = {}

    def changes(self, screen: Iterable[Strip], console: Console) -> str:
        changes = []
        for y, line in enumerate(screen):
            drawn = _in_few_codes(_in_few_pieces(line), console)
            if self.sent.get(y) != drawn:
                self.sent[y] = drawn
                changes += [Control.move_to(0, y).segment.text, drawn]
        return "".join(changes)


def _in_few_pieces(line: Strip) -> Strip:
    """Join the pieces that look alike. A space shows no colour, so it joins the one before it."""
    pieces: list[Segment] = []
    for text, style, _ in line:
        last = pieces[-1].style if pieces else None
        is_blank = not text.strip(" ") and _look_of_a_space(style) == _look_of_a_space(last)
        if pieces and (is_blank or style == last):
            pieces[-1] = Segment(pieces[-1].text + text, last)
        else:
            pieces.append(Segment(text, style))
    return Strip(pieces)


def _in_few_codes(line: Strip, console: Console) -> str:
    """Draw a line. Where a piece differs from the last only in its ink, only the ink is sent."""
    drawn, last = "", None
    for text, style, _ in line:
        look = (style.without_color, style.bgcolor) if style and style.color else None
        if style and look and look == last:
            drawn = drawn.removesuffix(_RESET)
            drawn += Strip([Segment(text, Style(color=style.color))]).render(console)
        else:
            drawn += Strip([Segment(text, style)]).render(console)
        last = look
    return drawn


def _look_of_a_space(style: Style | None) -> object:
    if style is None or style.reverse or style.underline or style.strike:
        return style
    return style.bgcolor


def lines_of(screen: Screen[object]) -> Sequence[Strip]:
    return screen._compositor.render_strips()


@dataclass
class _ChangedLines(CompositorUpdate):
    """Stands in for Textual's own update of a screen."""

    screen: Screen[object]
    sent: SentLines

    def render_segments(self, console: Console) -> str:
        return self.sent.changes(lines_of(self.screen), console)


class TolerantDriver(LinuxDriver):
    """Reads the terminal's input.

    Textual's own loop dies on one invalid byte, and spins for ever once the terminal is gone.
    """

    def run_input_thread(self) -> None:
        parser = XTermParser()
        decode = codecs.getincrementaldecoder("utf-8")(errors="replace").decode
        while not self.exit_event.is_set():
            if select.select([self.fileno], [], [], 0.1)[0]:
                try:
                    typed = self._read()
                except BlockingIOError:
                    continue
                except OSError:
                    typed = b""
                if not typed:
                    # The system may send no signal, or the one that it sends may be ignored.
                    os.kill(os.getpid(), signal.SIGHUP)
                    return
                text = decode(typed)
                if _ESCAPE_THEN_KEYS.fullmatch(text):  # Textual would read Alt, which nothing uses.
                    self.process_message(events.Key("escape", "\x1b"))
                    text = text[1:]
                if text:
                    for event in parser.feed(text):
                        self.process_message(event)
            for event in parser.tick():
                self.process_message(event)

    def _read(self) -> bytes:
        """Read what was typed, and what soon follows a lone Esc, since tmux holds Esc back."""
        typed = os.read(self.fileno, 4096)
        if typed == b"\x1b" and select.select([self.fileno], [], [], _ESCAPE_SECONDS)[0]:
            typed += os.read(self.fileno, 4096)
        return typed


async def _until_drained(pump: MessagePump) -> None:
    reached = asyncio.Event()
    if pump.call_later(reached.set):
        # A dialog that the key has closed never gets to its queue again.
        while pump.is_running and not reached.is_set():
            with suppress(TimeoutError):
                await asyncio.wait_for(reached.wait(), 0.02)
