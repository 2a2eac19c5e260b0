"""The check of names in a repository of 50,000 files, and the search for pairs. In CPU time."""

import random
import resource
import subprocess
import time
from collections.abc import Callable, Iterator
from functools import partial
from pathlib import Path

from benchmarks.bench import Bench
from benchmarks.figures import Figure
from memdesk.core.desk import Desk
from memdesk.core.model import Draft
from memdesk.core.person import Person
from memdesk.core.search.embedding_model import NoModel
from memdesk.core.store.tidy_rows import ListedMemory
from memdesk.core.tidy import listing

_FILES = 50_000
_MEMORIES = 1000
_NAMES_IN_ONE = 25


def run(bench: Bench) -> Iterator[Figure]:
    yield from names(bench)
    yield from pairing(bench)


def names(bench: Bench) -> Iterator[Figure]:
    top = _repository(bench.folder())
    git = partial(_git, top)
    with Desk(bench.settings(bench.folder() / "memory.db"), top, model=NoModel()) as desk:
        person = Person(desk)
        named = random.Random(0).sample(range(1, _FILES), _MEMORIES)
        for start in range(0, _MEMORIES, _NAMES_IN_ONE):
            paths = map(_path, named[start : start + _NAMES_IN_ONE])
            person.remember(Draft(text=f"These change together: {', '.join(paths)}"))
        git("status")
        status = ("git status", _cpu(partial(git, "status")))

        def figure(what: str, action: Callable[[], object], most: float | None = None) -> Figure:
            return Figure(what, _cpu(action), "ms", status, most=most)

        def write(text: str) -> Callable[[], object]:
            return partial(person.remember, Draft(text=text))

        yield figure("A write that names nothing", write("Deploy on weekdays"))
        yield figure("A write that names a file", write(f"Read {_path(0)} first"))
        yield figure("A write that names an identifier", write("Call `handle_case_7` first"))
        yield figure(
            f"A thorough check of {_MEMORIES:,} names", partial(person.sync, thorough=True)
        )
        yield figure("A search's check, with nothing changed", person.sync, most=0.1)
        (top / "README").write_text("Read me\n")
        git("add", "README")
        git("commit", "-m", "Add a page")
        yield figure("The same, after a commit", person.sync, most=1)
        for number in named[:100]:
            (top / _path(number)).rename(top / _path(number).replace("module", "part"))
        git("add", "-A")
        git("commit", "-m", "Rename")
        yield figure("The same, after 100 named files were renamed", person.sync)
        found = sum(len(it.outdated) for it in person.at_rows(person.browse()))
        assert found == 100, found
        git("rm", _path(7))
        git("commit", "-m", "Remove")
        yield figure("The same, after a named identifier went", person.sync)
        assert person.search("handle_case_7").hits[0].memory.outdated


def pairing(bench: Bench) -> Iterator[Figure]:
    """The baseline is what the smallest store's cost comes to, scaled up."""
    each = 0.0
    for size in sorted({1000, *bench.sizes}):
        listed = [
            ListedMemory(row, text, None, (), None, "", True, False, False, 0, 0, 0, None)
            for row, text in enumerate(bench.notes(size))
        ]
        seconds = _cpu(partial(listing.find_pairs, listed)) / 1000
        baseline = ("in step with 1,000", each * size) if each else None
        yield Figure(f"Pairs among {size:,}", seconds, "s", baseline, most=4 if each else None)
        each = each or seconds / size


def _cpu(action: Callable[[], object]) -> float:
    """In milliseconds, with that of the processes which it starts."""

    def used() -> float:
        return time.process_time() + sum(resource.getrusage(resource.RUSAGE_CHILDREN)[:2])

    before = used()
    action()
    return 1000 * (used() - before)


def _path(number: int) -> str:
    return f"packages/p{number // 1000}/src/d{number // 50 % 20}/module_{number}.py"


def _repository(top: Path) -> Path:
    stream = ["commit refs/heads/main\ncommitter dev <dev@test> 1700000000 +0000\ndata 0\n"]
    for number in range(_FILES):
        code = f"def handle_case_{number}(request):\n" + f"    step({number}, request)\n" * 40
        stream.append(f"M 644 inline {_path(number)}\ndata {len(code)}\n{code}\n")
    _git(top, "init")
    _git(top, "fast-import", given="".join(stream))
    _git(top, "checkout", "--force", "main")
    return top


def _git(top: Path, *arguments: str, given: str = "") -> None:
    options = ("-c", "user.name=dev", "-c", "user.email=dev@test", "-c", "gc.auto=0")
    command = ["git", "-C", str(top), *options, *arguments]
    subprocess.run(command, input=given, text=True, capture_output=True, check=True)
