"""What the shell hook adds to a prompt, against the same shell without it."""

import argparse
import os
import shutil
import sqlite3
import statistics
import subprocess
import sys
import tempfile
import time
from contextlib import closing
from itertools import product
from pathlib import Path

from benchmarks.shells import HOOK, Shell


def prompt_seconds(shell: Shell, pause: float) -> float:
    started = time.perf_counter()
    shell.run("true")
    elapsed = time.perf_counter() - started
    time.sleep(pause)  # As a person would, which lets the recorder finish.
    return elapsed


def measure(
    name: str, program: str, cache: Path, prompts: int, pause: float, is_locked: bool
) -> str:
    with tempfile.TemporaryDirectory(ignore_cleanup_errors=True) as folder:
        home = Path(folder)
        store = home / "memory.db"
        environ = {"PATH": os.environ["PATH"], "HOME": folder, "MEMDESK_STORE": str(store)}
        environ["MEMDESK_CACHE"] = str(cache)
        # This makes the store, and compiles the guard's rules as a user's first day does.
        subprocess.run([program, "doctor"], env=environ, check=True, capture_output=True)
        with (
            closing(sqlite3.connect(store, isolation_level=None)) as db,
            Shell(name, home, "", environ) as bare,
            Shell(name, home, HOOK[name].format(program=program), environ) as hooked,
        ):
            if is_locked:
                db.execute("BEGIN IMMEDIATE")
            time.sleep(3)  # fish builds its completions in the background when it first starts.
            pairs = [
                (prompt_seconds(bare, pause / 4), prompt_seconds(hooked, pause))
                for _ in range(prompts)
            ]
    without, with_hook = (1000 * statistics.median(each) for each in zip(*pairs, strict=True))
    state = "locked" if is_locked else "free"
    return (
        f"{name:<5} store {state:<7} {without:.1f} ms bare, {with_hook:.1f} ms hooked: "
        f"{with_hook / without:.1f} times, {with_hook - without:+.1f} ms"
    )


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--program", default=str(Path(sys.executable).with_name("memdesk")))
    parser.add_argument("--prompts", type=int, default=15)
    parser.add_argument("--pause", type=float, default=1.2, help="seconds between commands")
    options = parser.parse_args()
    with tempfile.TemporaryDirectory() as cache:
        for name, is_locked in product(filter(shutil.which, HOOK), (False, True)):
            timing = (options.prompts, options.pause, is_locked)
            print(measure(name, options.program, Path(cache), *timing))


if __name__ == "__main__":
    main()
