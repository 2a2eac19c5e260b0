"""Starts memdesk in a tenth of the time, as a fork of a process that has it loaded.

`fork_client.py` stands in for the program. Each run is still a process of its own, with the
client's streams, folder and variables. It is not in the client's session and hears none of its
signals, so a test of signals, of job control or of what a start loads runs the real program.
"""

import gc
import marshal
import os
import select
import signal
import socket
import subprocess
import sys
import tempfile
import threading
import time
from contextlib import contextmanager, suppress
from pathlib import Path

from memdesk.cli.main import main
from tests.preloading import preload
from tests.support import PROGRAM

_HERE = Path(__file__).parent


@contextmanager
def forking(under=()):
    """Yields the command that stands in for the program, as if run `under` another."""
    # A socket's path must be short, and a test's folder is not.
    with tempfile.TemporaryDirectory() as home, socket.socket(socket.AF_UNIX) as listener:
        listener.bind(address := f"{home}/socket")
        listener.listen()
        with subprocess.Popen(
            [*under, sys.executable, "-m", __name__, str(listener.fileno())],
            stdin=subprocess.PIPE,
            pass_fds=[listener.fileno()],
            cwd=_HERE.parent,
            env=os.environ | {"HOME": home},
        ):
            listener.close()
            yield [sys.executable, "-I", "-S", str(_HERE / "fork_client.py"), address]


def _next_client(listener):
    """Returns only in a fork. The server ends with its stdin, so it never outlives the tests."""
    has_ended, ended = socket.socketpair()
    # A handler written in Python would miss a signal that comes just before the select.
    ended.setblocking(False)
    signal.set_wakeup_fd(ended.fileno())
    signal.signal(signal.SIGCHLD, lambda *_: None)
    clients = {}
    while True:
        ready = select.select([sys.stdin, listener, has_ended, *clients.values()], [], [])[0]
        if sys.stdin in ready:
            os._exit(0)
        if listener in ready and (request := _request(client := listener.accept()[0])):
            if (program := os.fork()) == 0:
                signal.signal(signal.SIGCHLD, signal.SIG_DFL)
                signal.set_wakeup_fd(-1)
                for each in (listener, has_ended, ended, client, *clients.values()):
                    each.close()
                return request
            clients[program] = client
            for stream in request[0]:
                os.close(stream)
        if has_ended in ready:
            has_ended.recv(4096)
        for program, client in list(clients.items()):
            if is_orphan := client in ready:
                os.kill(program, signal.SIGKILL)
            is_over, status = os.waitpid(program, 0 if is_orphan else os.WNOHANG)
            if is_over:
                with clients.pop(program), suppress(OSError):
                    client.sendall(b"%d" % os.waitstatus_to_exitcode(status))


def _request(client):
    _, streams, *_ = socket.recv_fds(client, 1, 3)
    with client.makefile("rb") as sent, suppress(EOFError):
        return streams, *marshal.load(sent)
    for stream in streams:  # It was killed before it had asked.
        os.close(stream)
    return None


def _take_over(streams, arguments, folder, variables, umask):
    for number, stream in enumerate(streams):
        os.dup2(stream, number)
        os.close(stream)
    os.setsid()
    os.chdir(folder)
    os.umask(umask)
    os.environ.clear()
    os.environ.update(variables)
    time.tzset()
    tempfile.tempdir = None
    sys.argv = [PROGRAM, *arguments]
    for number, name in enumerate(("stdin", "stdout", "stderr")):
        old = getattr(sys, name)
        mode, by_line = "w" if number else "r", name == "stderr" or os.isatty(number)
        new = os.fdopen(
            number, mode, 1 if by_line else -1, old.encoding, old.errors, "\n", closefd=False
        )
        setattr(sys, name, new)
        setattr(sys, f"__{name}__", new)


def _serve(listener):
    preload("core", "cli", "agents")
    gc.freeze()
    _take_over(*_next_client(listener))
    try:
        main()
        code = 0
    except SystemExit as ending:
        if not isinstance(code := ending.code, int):
            raise
    # Python's own way out would copy every page that this process shares with the server.
    if threading.active_count() > 1:
        sys.exit(code)
    sys.stdout.flush()
    sys.stderr.flush()
    os._exit(code)


if __name__ == "__main__":
    _serve(socket.socket(fileno=int(sys.argv[1])))
