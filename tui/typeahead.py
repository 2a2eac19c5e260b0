"""Hands keys to the app one at a time.

Over SSH, `/linker` often arrives as one packet. Textual would send all seven keys to the list
before the first had moved the focus, so the letters would be lost, or taken as commands.
"""

import asyncio
from collections.abc import Awaitable, Callable
from contextlib import suppress

from textual.app import App
from textual.events import Event
from textual.message_pump import MessagePump

_OPENING_SECONDS = 2.0


class Typeahead:
    def __init__(self, app: App[None], dispatch: Callable[[Event], Awaitable[None]]) -> None:
        self._app = app
        self._dispatch = dispatch
        self._waiting: list[Event] = []
        self._task: asyncio.Task[None] | None = None

    @property
    def is_busy(self) -> bool:
        return bool(self._waiting)

    def add(self, event: Event) -> None:
        self._waiting.append(event)
        if len(self._waiting) == 1:
            self._task = asyncio.create_task(self._work_off())

    async def _work_off(self) -> None:
        app = self._app
        while self._waiting and app.is_running:
            with suppress(TimeoutError):
                async with asyncio.timeout(_OPENING_SECONDS):
                    while app.screen.focused is None:  # A dialog is still opening.
                        await asyncio.sleep(0.002)
            path = (app.screen.focused or app.screen).ancestors_with_self
            # On the app's own queue, where an error in a key's action is handled like any other.
            app.call_later(self._dispatch, self._waiting[0])
            # A key bubbles up this path, so once each stop has drained, it has taken effect.
            for stop in [app, *path]:
                await _drained(stop)
            self._waiting.pop(0)


async def _drained(pump: MessagePump) -> None:
    reached = asyncio.Event()
    if pump.call_later(reached.set):
        # A dialog that the key has closed never gets to its queue again.
        while pump.is_running and not reached.is_set():
            with suppress(TimeoutError):
                await asyncio.wait_for(reached.wait(), 0.02)
