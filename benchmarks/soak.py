"""The long run of many processes on one store: python -m benchmarks.soak --help"""

import argparse
import random
import statistics
import sys
import tempfile
import time
from collections import Counter
from dataclasses import replace
from pathlib import Path

from benchmarks.crowd import Crowd, note_about
from benchmarks.programs import Install, Server

_FAULTS = ("lost", "refused", "ghost", "unseen", "unlogged", "remains", "crashed", "unsound")
_BASELINE_ROUNDS = 200


def baseline(install: Install) -> tuple[float, float]:
    """The median seconds of a write and of the recall after it, for one server on its own."""
    rng = random.Random(0)
    writes, recalls = [], []
    with Server(install) as server:
        for word, text in (note_about(rng) for _ in range(_BASELINE_ROUNDS)):
            started = time.perf_counter()
            server.call("remember", text=text)
            written = time.perf_counter()
            server.call("recall", query=word)
            writes.append(written - started)
            recalls.append(time.perf_counter() - written)
    return statistics.median(writes), statistics.median(recalls)


def main() -> int:
    parser = argparse.ArgumentParser(
        description="Run MCP servers, the command line and the app on one new store in a "
        "throwaway home, kill them at random, and check all that they acknowledged.",
        formatter_class=argparse.ArgumentDefaultsHelpFormatter,
    )
    program = Path(sys.executable).with_name("memdesk")
    parser.add_argument("--program", type=Path, default=program, help="the installed memdesk")
    parser.add_argument("--servers", type=int, default=8, help="MCP servers")
    parser.add_argument("--rounds", type=int, default=300, help="writes and recalls per server")
    parser.add_argument("--kills", type=int, default=6, help="kills per server")
    parser.add_argument("--seed", type=int, default=1, help="for the notes and the kills")
    parser.add_argument(
        "--cache", type=Path, help="a memdesk cache folder that holds the model, to use vectors too"
    )
    given = parser.parse_args()
    if given.servers < 1 or not 0 <= given.kills < given.rounds:
        parser.error("give at least one server, and more rounds than kills")

    with tempfile.TemporaryDirectory(prefix="memdesk-soak-") as folder:
        home = Path(folder)
        model = (
            {"MEMDESK_CACHE": str(given.cache.resolve()), "MEMDESK_DOWNLOAD_MODEL": "false"}
            if given.cache
            else {"MEMDESK_MODEL": "none"}
        )
        sandbox = Install.sandboxed(str(given.program.absolute()), home, **model)
        alone, shared = (
            replace(
                sandbox, variables={**sandbox.variables, "MEMDESK_STORE": f"{home}/{name}/m.db"}
            )
            for name in ("alone", "shared")
        )
        write, recall = baseline(alone)
        report = Crowd(shared, given.servers, given.rounds, given.kills, given.seed).run()

    faults = Counter(fault.partition(":")[0] for fault in report.faults)
    for name, amount in [*sorted(report.counts.items()), *((f, faults[f]) for f in _FAULTS)]:
        print(f"{name:<22}{amount:>8,}")
    for name, seconds, usual in (
        ("write", report.write_seconds, write),
        ("recall", report.recall_seconds, recall),
    ):
        print(f"median {name:<15}{statistics.median(seconds) / usual:>8.1f} x one server alone")
    print(*report.faults[:20], sep="\n", end="", file=sys.stderr)
    return 1 if report.faults else 0


if __name__ == "__main__":
    sys.exit(main())
