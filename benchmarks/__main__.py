"""Runs benchmarks in a throwaway home, and prints their figures as Markdown."""

import argparse
import os
import platform
import shutil
import signal
import sqlite3
import sys
import tempfile
import time
from collections.abc import Iterator
from contextlib import contextmanager
from importlib import import_module
from pathlib import Path

from benchmarks.bench import Bench, Skipped
from benchmarks.figures import HEADER
from memdesk.core.person import Person

BENCHMARKS = {
    # Each module's name, and whether a plain run includes it.
    "recall": True,
    "precision": True,
    "search": True,
    "server": True,
    "commands": True,
    "hooks": True,
    "delivery": True,
    "sessions": True,
    "relations": True,
    "app": True,
    "importing": True,
    "scale": False,
    "guard": True,
    "guard_growth": True,
    "guard_output": False,
    "fingerprints": False,
    "prompt": False,
    "soak": False,
    "transcripts": False,
    "tidy": False,
    "outdated": False,
}
# What finding programs and downloading the model need. No setting or agent's marker gets through.
_INHERITED = ("PATH", "LANG", "TMPDIR", "HF_HUB_", "SSL_CERT_", "REQUESTS_CA_", "RUSTUP_")


def main() -> None:
    parser = argparse.ArgumentParser(prog="python -m benchmarks", description=__doc__)
    usual = [name for name, is_usual in BENCHMARKS.items() if is_usual]
    parser.add_argument(
        "names",
        nargs="*",
        default=usual,
        metavar="NAME",
        help=f"Default: {' '.join(usual)}. Also: {' '.join(sorted(BENCHMARKS.keys() - usual))}.",
    )
    parser.add_argument("--data", type=Path, help="the folder of public data sets")
    parser.add_argument(
        "--size",
        type=int,
        action="append",
        help="memories in the store; repeat it (default: 10000 and 100000, but 1000000 for scale)",
    )
    parser.add_argument(
        "--cache", type=Path, default=Path(".bench/cache"), help="what is kept between runs"
    )
    parser.add_argument(
        "--repository", type=Path, action="append", default=[], help="for guard_output; repeat it"
    )
    given = parser.parse_args()
    if unknown := set(given.names) - BENCHMARKS.keys():
        parser.error(f"no benchmark is named {min(unknown)}. Use: {' '.join(BENCHMARKS)}")
    if given.data and not (given.data / "tldr-notes.jsonl.gz").is_file():
        parser.error(f"{given.data} holds no tldr-notes.jsonl.gz. See docs/benchmarks.md")
    if given.size and min(given.size) < 100:
        parser.error("give a size of at least 100")

    # So that the programs under test are ended too. Each has a session of its own.
    signal.signal(signal.SIGTERM, signal.default_int_handler)
    print(
        f"{os.cpu_count()} cores, {platform.system()} {platform.machine()}, "
        f"Python {platform.python_version()}, SQLite {sqlite3.sqlite_version}, "
        f"{'real' if given.data else 'made-up'} notes."
    )
    for name in given.names:
        with _scratch() as folder:
            data = given.data and given.data.resolve()
            sizes = tuple(given.size or ((1_000_000,) if name == "scale" else (10_000, 100_000)))
            repositories = tuple(path.resolve() for path in given.repository)
            bench = Bench(data, sizes, given.cache.resolve(), folder, repositories)
            _move_into(bench.folder())
            with bench.desk(bench.folder() / "memory.db") as desk:
                Person(desk).upkeep.warm_up()
            _report(name, bench)


@contextmanager
def _scratch() -> Iterator[Path]:
    # A random name can read as a token, and the guard would load Kingfisher for every path.
    folder = Path(tempfile.gettempdir(), f"bench{os.getpid()}")
    folder.mkdir(mode=0o700)
    try:
        yield folder
    finally:
        shutil.rmtree(folder)


def _move_into(home: Path) -> None:
    os.environ.setdefault("RUSTUP_HOME", str(Path.home() / ".rustup"))
    for variable in list(os.environ):
        if not (variable.startswith(_INHERITED) or variable.lower().endswith("_proxy")):
            del os.environ[variable]
    os.environ["HOME"] = str(home)


def _report(name: str, bench: Bench) -> None:
    module = import_module(f"benchmarks.{name}")
    started = time.monotonic()
    print(f"\n### {name}\n\n{(module.__doc__ or '').splitlines()[0]}\n\n{HEADER}", flush=True)
    try:
        for figure in module.run(bench):
            print(figure.row(), flush=True)
    except Skipped as reason:
        print(f"\nSkipped: {reason}", flush=True)
    print(f"({name} took {time.monotonic() - started:.0f} s)", file=sys.stderr)


if __name__ == "__main__":
    main()
