"""Runs a command as if memdesk were not there, while a copy of its output goes to a listener."""

import errno
import fcntl
import os
import select
import signal
import subprocess
import termios
import tty
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager, suppress

Listener = Callable[[bytes, int], None]
"""Given each piece of output, and the command's process id."""

_FORWARDED = (signal.SIGTERM, signal.SIGHUP, signal.SIGUSR1, signal.SIGUSR2)
_FROM_KEYS = (signal.SIGINT, signal.SIGQUIT)
_CHUNK = 65536
# What a pipe or a terminal can still hold when the command has ended.
_LAST_CHUNKS = 32


def run(command: Sequence[str], listen: Listener, *, is_shell: bool = False) -> int:
    """The exit code, or minus the signal that ended it. Raises OSError if it cannot start."""
    if all(map(os.isatty, (0, 1, 2))) and _is_foreground():
        return _on_terminal(command, listen, is_shell)
    return _on_pipes(command, listen)


def end_like(code: int) -> int:
    """Die of the signal that the command died of, so that the calling shell sees the same."""
    if code < 0:
        import resource

        resource.setrlimit(resource.RLIMIT_CORE, (0, 0))
        with suppress(OSError):
            signal.signal(-code, signal.SIG_DFL)
        os.kill(os.getpid(), -code)
    return code if code >= 0 else 128 - code


def _on_pipes(command: Sequence[str], listen: Listener) -> int:
    # Two pipes would lose the order of lines that are going to one place.
    is_joined = os.path.sameopenfile(1, 2)
    child = subprocess.Popen(
        command,
        stdout=subprocess.PIPE,
        stderr=subprocess.STDOUT if is_joined else subprocess.PIPE,
        close_fds=False,
    )
    streams = {pipe: target for pipe, target in ((child.stdout, 1), (child.stderr, 2)) if pipe}

    def relay(timeout: float) -> bool:
        ready = select.select(list(streams), [], [], timeout)[0]
        for pipe in ready:
            chunk = os.read(pipe.fileno(), _CHUNK)
            listen(chunk, child.pid)
            if not chunk or not _write(streams[pipe], chunk):
                pipe.close()  # If our reader has gone, the command now gets its SIGPIPE.
                del streams[pipe]
        return bool(ready)

    # The terminal sends its keys' signals to the command itself, which shares our process group.
    with _forwarding(child.send_signal, skipped=_FROM_KEYS if _is_foreground() else ()):
        while streams and child.poll() is None:
            relay(0.05)
        for _ in range(_LAST_CHUNKS):
            if not streams or not relay(0):
                break
        for pipe, target in streams.items():  # It left a process behind, whose output must flow on.
            subprocess.Popen(["cat"], stdin=pipe, stdout=target)
        return child.wait()


def _on_terminal(command: Sequence[str], listen: Listener, is_shell: bool) -> int:
    """The command gets a terminal of its own, so it keeps its colours, prompts and pagers."""
    ours, theirs = os.openpty()
    modes = termios.tcgetattr(0)
    termios.tcsetattr(theirs, termios.TCSANOW, modes)

    def resize(*_: object) -> None:
        with suppress(termios.error):
            termios.tcsetwinsize(ours, termios.tcgetwinsize(0))

    def take_terminal() -> None:
        fcntl.ioctl(0, termios.TIOCSCTTY, 0)

    def restore() -> None:
        with suppress(termios.error):
            termios.tcsetattr(0, termios.TCSADRAIN, modes)

    def signal_all(number: int) -> None:
        with suppress(ProcessLookupError):
            os.killpg(child.pid, number)

    def relay_output() -> None:
        with suppress(BlockingIOError):
            chunk = os.read(ours, _CHUNK)
            listen(chunk, child.pid)
            _write(1, chunk)

    resize()
    child = subprocess.Popen(
        command,
        stdin=theirs,
        stdout=theirs,
        stderr=theirs,
        start_new_session=True,
        preexec_fn=take_terminal,
        close_fds=False,
    )
    os.set_blocking(ours, False)
    signal.signal(signal.SIGWINCH, resize)
    tty.setraw(0, termios.TCSANOW)
    typed, keyboard = b"", [0]
    try:
        with _forwarding(signal_all):
            while child.poll() is None:
                readable, writable, _ = select.select(
                    [ours, *([] if typed else keyboard)], [ours] if typed else [], [], 0.05
                )
                if ours in readable:
                    relay_output()
                if writable:
                    with suppress(BlockingIOError):
                        typed = typed[os.write(ours, typed) :]
                if 0 in readable and not (typed := _read_keys()):
                    keyboard = []
                    signal_all(signal.SIGHUP)
                if not is_shell and typed == modes[6][termios.VSUSP] and _takes_signals(theirs):
                    # No shell watches the inner terminal, so ours is asked to stop us both.
                    typed = b""
                    signal_all(signal.SIGSTOP)
                    restore()
                    os.killpg(0, signal.SIGTSTP)
                    tty.setraw(0, termios.TCSANOW)
                    signal_all(signal.SIGCONT)
            for _ in range(_LAST_CHUNKS):
                if select.select([ours], [], [], 0.01)[0]:
                    relay_output()
                else:
                    break
    finally:
        restore()
        signal.signal(signal.SIGWINCH, signal.SIG_DFL)
        os.close(theirs)
        os.close(ours)
    return child.returncode


@contextmanager
def _forwarding(send: Callable[[int], None], skipped: Sequence[int] = ()) -> Iterator[None]:
    earlier = {
        number: signal.signal(number, lambda got, _: None if got in skipped else send(got))
        for number in (*_FORWARDED, *_FROM_KEYS)
    }
    try:
        yield
    finally:
        for number, handler in earlier.items():
            signal.signal(number, handler)


def _is_foreground() -> bool:
    with suppress(OSError), open("/dev/tty", "rb", buffering=0) as terminal:  # noqa: PTH123
        return os.tcgetpgrp(terminal.fileno()) == os.getpgrp()
    return False


def _takes_signals(terminal: int) -> bool:
    return bool(termios.tcgetattr(terminal)[3] & termios.ISIG)


def _read_keys() -> bytes:
    with suppress(OSError):
        return os.read(0, 4096)
    return b""


def _write(target: int, chunk: bytes) -> bool:
    while chunk:
        try:
            chunk = chunk[os.write(target, chunk) :]
        except OSError as error:
            if error.errno != errno.EAGAIN:
                return False
            select.select([], [target], [])
    return True
