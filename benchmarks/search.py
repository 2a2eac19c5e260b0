"""A warm search in one process: ten hits with their reasons, the query's embedding included.

The queries are people's descriptions of shell tasks. Every side answers each query in turn, so
noise hits all alike. FTS5 has the same notes, is given the query's words ORed, and returns its
best ten. The bare parts are three calls with no filter, fusion, reasons or SQLite: fastembed on the
query, tantivy's best 200 for its words, and a scan of sign bits whose best 1,000 are rescored from
float32 vectors. That is the fastest scan that we know; a plain float32 one is shown beside it.
The same vectors give the exact ten nearest, against which memdesk's own scan is checked.
"""

import re
from collections.abc import Callable, Iterator
from functools import partial
from statistics import mean, median

import numpy as np
import tantivy
from numpy.typing import NDArray

from benchmarks import stores
from benchmarks.bare import fts, model
from benchmarks.bench import Bench
from benchmarks.figures import Figure, interleaved, p95, timed
from memdesk.core.desk import Desk
from memdesk.core.model import Draft
from memdesk.core.person import Person
from memdesk.core.search.ranking import CANDIDATES, MeaningQuery
from memdesk.core.search.tokenizer import ENGLISH_STOP_WORDS

_QUERIES = 300
_FEWER = 60
_RESCORED = 1000
_BACKLOG = 2000

_Vectors = NDArray[np.float32]


def run(bench: Bench) -> Iterator[Figure]:
    for size in bench.sizes:
        with Desk(bench.settings(bench.store(size)), None) as desk:
            bare = _Bare(bench, size)
            yield from _against_baselines(bench, desk, bare, size)
            yield _nearest_found(bench, desk, bare, size)
            del bare
            yield from _harder_cases(bench, desk, size)


class _Bare:
    def __init__(self, bench: Bench, size: int) -> None:
        notes = bench.notes(size)
        self._model = model.load(bench.cache)
        with bench.desk(bench.folder() / "memory.db") as desk:
            self.vectors = desk.model.load().embed(notes)
        self._signs = np.ascontiguousarray(_signs(self.vectors).T)
        schema = tantivy.SchemaBuilder()
        schema.add_text_field("text", tokenizer_name="en_stem", index_option="freq")
        self._index = tantivy.Index(schema.build())
        writer = self._index.writer(100_000_000, 1)
        for note in notes:
            writer.add_document(tantivy.Document(text=note))
        writer.commit()
        writer.wait_merging_threads()
        self._index.reload()
        self._searcher = self._index.searcher()

    def search(self, scan: Callable[[_Vectors], object], query: str) -> None:
        scan(np.asarray(next(iter(self._model.embed([query]))), np.float32))
        words = [
            word for word in re.findall(r"[^\W_]+", query.lower()) if word not in ENGLISH_STOP_WORDS
        ]
        parsed = self._index.parse_query(" ".join(words), ["text"])
        assert isinstance(self._searcher.search(parsed, CANDIDATES, count=False).hits, list)

    def scan_floats(self, query: _Vectors) -> NDArray[np.intp]:
        cosines = np.einsum("ij,j->i", self.vectors, query)
        return np.argpartition(cosines, -10)[-10:]

    def scan_signs(self, query: _Vectors) -> object:
        distances = np.zeros(len(self.vectors), np.uint16)
        for words, word in zip(self._signs, _signs(query[None])[0], strict=True):
            distances += np.bitwise_count(words ^ word)
        depth = min(_RESCORED, len(distances) - 1)
        near = np.flatnonzero(distances <= np.partition(distances, depth)[depth])
        return near[np.argsort(np.einsum("ij,j->i", self.vectors[near], query))[-CANDIDATES:]]


def _signs(vectors: _Vectors) -> NDArray[np.uint64]:
    return np.packbits(vectors > 0, axis=1).view(np.uint64)


def _against_baselines(bench: Bench, desk: Desk, bare: _Bare, size: int) -> Iterator[Figure]:
    person, queries, answered = Person(desk), bench.queries(_QUERIES), []
    with fts.over(bench.notes(size), bench.folder()) as match_any_word:
        assert person.search("warm up").notice is None
        ours, any_word, signs, floats = interleaved(
            queries,
            lambda query: answered.append(bool(person.search(query).hits)),
            match_any_word,
            partial(bare.search, bare.scan_signs),
            partial(bare.search, bare.scan_floats),
        )
    assert mean(answered) > 0.5
    figure = partial(Figure, f"Median at {size:,}", median(ours), "ms")
    yield figure(("FTS5, words ORed", median(any_word)), most=0.1)
    yield figure(("bare parts", median(signs)), most=2)
    yield figure(("bare parts, float32 scan", median(floats)))
    yield Figure(f"p95 at {size:,}", p95(ours), "ms", ("median", median(ours)), most=3)


def _nearest_found(bench: Bench, desk: Desk, bare: _Bare, size: int) -> Figure:
    embedder, shares = desk.model.load(), []
    with desk.database.read() as db:
        table = desk.engine.vectors.follow(db, embedder.identity, bare.vectors.shape[1], size + 1)
    for query in embedder.embed(bench.queries(_QUERIES)):
        nearest = MeaningQuery(table, query, 0).nearest(table.present, CANDIDATES)
        shares.append(np.isin(bare.scan_floats(query) + 1, nearest).mean())
    return Figure(f"Exact ten nearest among the candidates, at {size:,}", 100 * mean(shares), "%")


def _harder_cases(bench: Bench, desk: Desk, size: int) -> Iterator[Figure]:
    person, queries = Person(desk), bench.queries(_FEWER)

    def beside_plain(what: str, search: Callable[[str], object]) -> Figure:
        search("warm up")
        ours, plain = interleaved(queries, search, person.search)
        return Figure(f"{what}, at {size:,}", median(ours), "ms", ("plain", median(plain)))

    yield beside_plain("With a time named", lambda query: person.search(f"{query} last month"))
    with Desk(bench.settings(bench.store(size, waiting=size // 10)), None) as queued:
        yield beside_plain("With a tenth awaiting review", Person(queued).search)

    after_a_write = []
    for number, query in enumerate(queries):
        person.remember(Draft(text=f"Note {number}: {query}"))
        after_a_write.append(timed(partial(person.search, query)))
    yield Figure(f"First after a write, at {size:,}", median(after_a_write), "ms")

    stores.fill(desk, [f"Imported: {note}" for note in bench.notes(_BACKLOG)], waiting=0)
    assert person.search("warm up").notice
    behind = [timed(partial(person.search, query)) for query in queries]
    yield Figure(f"With {_BACKLOG:,} yet to embed, at {size:,}", median(behind), "ms")
