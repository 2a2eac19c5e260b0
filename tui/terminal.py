"""A terminal driver for links that garble bytes and drop without warning."""

import codecs
import os
import re
import select
import signal

from textual import events
from textual._xterm_parser import XTermParser
from textual.drivers.linux_driver import LinuxDriver

_ESCAPE_THEN_KEY = re.compile(r"\x1b[0-9a-zA-NQ-Z/?][ -~]{0,30}")


class SturdyDriver(LinuxDriver):
    """Textual's own loop dies on one invalid byte, and spins for ever once the terminal is gone."""

    def run_input_thread(self) -> None:
        parser = XTermParser(self._debug)
        decode = codecs.getincrementaldecoder("utf-8")(errors="replace").decode
        while not self.exit_event.is_set():
            if select.select([self.fileno], [], [], 0.1)[0]:
                try:
                    typed = os.read(self.fileno, 4096)
                except BlockingIOError:
                    continue
                except OSError:
                    typed = b""
                if not typed:
                    # The system may send no signal, or the one that it sends may be ignored.
                    os.kill(os.getpid(), signal.SIGHUP)
                    return
                text = decode(typed)
                if _ESCAPE_THEN_KEY.fullmatch(text):  # Textual would read Alt, which nothing uses.
                    self.process_message(events.Key("escape", "\x1b"))
                    text = text[1:]
                if text:
                    for event in parser.feed(text):
                        self.process_message(event)
            for event in parser.tick():
                self.process_message(event)
