"""Where time and memory go in one very large store. Its vectors are synthetic.

The store is filled without the guard, and its vectors are noise around those of real notes. Queries
use the real model, so the costs hold but the hits mean nothing. Time is shared out by sampling the
stack, and memory by the server's mappings.
"""

import hashlib
import json
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from pathlib import Path
from statistics import median

import numpy as np
import psutil
from numpy.typing import NDArray

from benchmarks import profiles, stores
from benchmarks.bench import Bench
from benchmarks.figures import Figure, interleaved, p95, timed
from benchmarks.programs import App, Install, Server, peak_megabytes
from memdesk.core.desk import Desk
from memdesk.core.display import Progress, quietly
from memdesk.core.person import Person
from memdesk.core.search.embedding_model import Embedder, Model, configured_model

_SEEDS = 4096
_SPREAD = 0.035
_WAITING = 20


@dataclass
class _Synthetic:
    """Scatters texts around the real vectors of a few notes, under the real model's identity.

    Real queries then have near and far neighbours, as in a real store, but not the right ones.
    """

    identity: str
    baseline: float
    seeds: NDArray[np.float32]
    is_multilingual: bool = False

    def embed_query(self, text: str) -> NDArray[np.float32]:
        return np.asarray(self.embed([text])[0])

    def embed(self, texts: Sequence[str]) -> NDArray[np.float32]:
        rng = np.random.default_rng(list(hashlib.sha256(texts[0].encode()).digest()))
        vectors = rng.choice(self.seeds, len(texts))
        vectors += _SPREAD * rng.standard_normal(vectors.shape, np.float32)
        vectors /= np.linalg.norm(vectors, axis=1, keepdims=True)
        return np.asarray(vectors)


@dataclass(frozen=True)
class _Loaded:
    embedder: Embedder

    def identity(self) -> str:
        return self.embedder.identity

    def load(self) -> Embedder:
        return self.embedder

    def fetch(self, progress: Progress) -> None:
        """It is in memory."""


def run(bench: Bench) -> Iterator[Figure]:
    for size in bench.sizes:
        store = bench.folder() / "memory.db"
        yield Figure("Memories", size)
        yield from _build(bench, store, size)
        yield from _disk(store)
        with Desk(bench.settings(store), None) as desk:
            yield from _search(bench, Person(desk))
            first = Person(desk).at_rows(Person(desk).queue()[:1])[0].short_id
        install = bench.install_in_project(store)
        yield from _server(bench, install)
        yield from _starts(bench, install, first)


def _synthetic(bench: Bench) -> Model:
    cached = stores.CachedModel(
        configured_model(bench.settings(Path())), bench.cache / "vectors.db"
    )
    real = cached.load()
    return _Loaded(_Synthetic(real.identity, real.baseline, real.embed(bench.notes(_SEEDS))))


def _build(bench: Bench, store: Path, size: int) -> Iterator[Figure]:
    texts = bench.notes(size)
    with Desk(bench.settings(store), None, model=_synthetic(bench)) as desk:
        steps: dict[str, Callable[[], object]] = {
            "store the rows, without the guard": lambda: stores.fill(desk, texts, _WAITING),
            "index the keywords": lambda: desk.engine.keywords.update(quietly),
            "store and cache the vectors, without the model": Person(desk).upkeep.prepare_search,
        }
        for name, step in steps.items():
            yield Figure(f"Build: {name}", timed(step) / 1000, "s")


def _disk(store: Path) -> Iterator[Figure]:
    beside = [file for file in store.parent.rglob("*") if file.is_file() and file != store]
    caches = [file for file in beside if file.suffix == ".cache"]
    for name, files in {
        "the store": [store],
        "the keyword index": set(beside) - set(caches),
        "cached vectors": caches,
    }.items():
        yield Figure(f"Disk: {name}", sum(file.stat().st_size for file in files) / 1e6, "MB")


def _search(bench: Bench, person: Person) -> Iterator[Figure]:
    queries = bench.queries(100)
    yield Figure("The first search after the build", timed(lambda: person.search("files")), "ms")
    (took,) = interleaved(queries, person.search)
    yield Figure("Warm search, median", median(took), "ms")
    yield Figure("Warm search, p95", p95(took), "ms", ("median", median(took)))
    for module, share in profiles.shares(lambda: list(map(person.search, queries))):
        yield Figure(f"Warm search, time in `{module}`", 100 * share, "%")


def _server(bench: Bench, install: Install) -> Iterator[Figure]:
    with Server(install) as server:
        pid, queries = server.process.pid, bench.queries(100)
        server.call("remember", text="The pool size is 40")
        (wrote,) = interleaved(queries, lambda text: server.call("remember", text=text))
        yield Figure("MCP `remember`, median", median(wrote), "ms")
        yield Figure("Server's memory before a search", peak_megabytes(pid), "MB")
        yield Figure("MCP `recall`, the first", timed(lambda: server.recalled("files")), "ms")
        (recalled,) = interleaved(queries, server.recalled)
        yield Figure("MCP `recall`, median", median(recalled), "ms")
        yield Figure("Server's peak memory", peak_megabytes(pid), "MB")
        resident: dict[str, float] = {}
        for mapping in psutil.Process(pid).memory_maps():
            kind = _kind_of(mapping.path, install.variables["MEMDESK_STORE"])
            resident[kind] = resident.get(kind, 0) + mapping.rss / 1e6
        for kind, megabytes in sorted(resident.items(), key=lambda each: -each[1]):
            yield Figure(f"Server's memory in {kind}", megabytes, "MB")


def _kind_of(path: str, store: str) -> str:
    if path.startswith(store):
        return "the mapped vector cache" if ".cache" in path[len(store) :] else "the mapped index"
    return "libraries' code" if path.startswith("/") else "the heap: Python, the model, arrays"


def _starts(bench: Bench, install: Install, first_proposal: str) -> Iterator[Figure]:
    def paint(_: str) -> None:
        with App(install) as app:
            assert app.shows(first_proposal)

    event = json.dumps({"hook_event_name": "SessionStart", "session_id": "bench"}).encode()
    sides: dict[str, Callable[[str], object]] = {
        "One-shot `search`": lambda query: install.output("search", "--", query),
        "`hook`, session start": lambda _: install.output("hook", piped=event),
        "The app's first paint": paint,
    }
    for name, took in zip(sides, interleaved(bench.queries(3), *sides.values()), strict=True):
        yield Figure(name, median(took), "ms")
