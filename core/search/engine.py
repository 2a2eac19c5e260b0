"""One search: filter, gather candidates by word and by meaning, judge, rank, read from SQLite."""

import re
import sqlite3
import threading
from collections import defaultdict
from collections.abc import Mapping
from dataclasses import dataclass, replace
from datetime import datetime
from functools import partial
from math import isnan
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from memdesk.core.display import count
from memdesk.core.errors import ModelUnavailable
from memdesk.core.model import PENDING, Memory
from memdesk.core.model.queries import Hit, Reason, Results
from memdesk.core.search import indexed_text, ranking, row_filter, tokenizer, vectors
from memdesk.core.search.embedding_model import Embedder, Model
from memdesk.core.search.keyword_index import KeywordIndex
from memdesk.core.search.keyword_query import KeywordQuery, word_statistics
from memdesk.core.search.ranking import (
    CANDIDATES,
    CandidateFinder,
    MeaningQuery,
    PastedOutput,
    PathBoost,
    Relevance,
    Scores,
)
from memdesk.core.search.row_filter import Flags, RowFilter
from memdesk.core.search.vectors import Embedded, Rows, Vectors
from memdesk.core.secrets.memory_loader import MemoryLoader
from memdesk.core.store import search_rows, session_rows
from memdesk.core.store.database import Database
from memdesk.core.store.visibility import View
from memdesk.core.text.times import find_period

_ID = re.compile(r"(?<![\w-])[0-9a-f]{8,32}(?![\w-])")
_MOST_IDS = 20
_ASKS_WHAT_IS_LEFT = re.compile(
    r"""\b(?: what(?:['’]?s|\ is|\ was|\ else\ is)?(?:\ still)?
              \ (?:left|next|remain(?:s|ing)|unfinished|outstanding)(?=\ to\b|\ for\b|\W*$)
          | (?:left|still|remains?)\ to\ (?:do|be\ done)
          | (?:left|leave)\ off | where\ (?:were\ we|was\ i|did\ (?:we|i)\ stop)
          | (?:remaining|unfinished|outstanding|open)\ (?:work|tasks)
          | what\ (?:was\ i|were\ we)\ (?:doing|working\ on) | next\ steps | hand-?offs?\W*$
        )""",
    re.VERBOSE,
)
_LONGEST_QUESTION = 200
_NEWEST_STATES = 5


@dataclass(frozen=True)
class _Request:
    text: str
    view: View
    now: datetime
    limit: int
    wants_nearest: bool = False
    is_quick: bool = False


class _Scored(NamedTuple):
    score: float
    at: int
    """Its place among the candidates."""
    memory: Memory
    adjustments: list[Reason]


class Engine:
    """Searches one store, and keeps its keyword index and vectors up to date."""

    def __init__(
        self, database: Database, memories: MemoryLoader, model: Model, path_boost: PathBoost
    ) -> None:
        self._memories = memories
        self._path_boost = path_boost
        self._database = database
        self._model = model
        self._visibility = RowFilter()
        self._mutex = threading.Lock()
        self._has_model = False
        self.keywords = KeywordIndex(database)
        self.vectors = Vectors(database)

    def search(
        self, text: str, view: View, now: datetime, limit: int, *, by_meaning: bool = True
    ) -> Results:
        """The best memories in a view for a query, or none if the query is off topic.

        Without `by_meaning`, no model is loaded.
        """
        return self._answer(_Request(text, view, now, limit), by_meaning)

    def nearest(
        self,
        text: str,
        view: View,
        now: datetime,
        limit: int,
        *,
        by_meaning: bool = True,
        is_quick: bool = False,
    ) -> Results:
        """The memories most like a whole text, the closest first, on topic or not.

        `is_quick` is for a view of those in use. It loads no model, but uses one that a search
        has loaded, and it raises StoreBusy rather than index many memories.
        """
        if is_quick and not self._has_model:
            by_meaning = False
        # The space says that the last word is finished.
        request = _Request(f"{text} ", view, now, limit, wants_nearest=True, is_quick=is_quick)
        return self._answer(request, by_meaning)

    def cache_vectors(self, embedder: Embedder) -> None:
        """Write the vector cache now, so that the first search after an import need not."""
        with self._mutex, self._database.read() as db:
            size = search_rows.last_row(db) + 1
            if size >= vectors.WORTH_SAVING:
                self.vectors.follow(db, embedder.identity, embedder.embed([""]).size, size)

    def _answer(self, request: _Request, by_meaning: bool) -> Results:
        embedder, notice = None, None
        try:
            embedder = self._model.load() if by_meaning else None
        except ModelUnavailable as error:
            notice = str(error)
        if embedder:
            self._has_model = True
        if embedder is None or not (embedder.is_multilingual or tokenizer.is_english(request.text)):
            with self._mutex:
                results, _ = self._search(request, None)
            return replace(results, notice=notice, is_keyword_only=True)
        asked = embedder, embedder.embed_query(request.text)
        with self._mutex:
            results, embedded = self._search(request, asked)
        self.vectors.save(embedder, embedded, wait=False)
        return results

    def _search(
        self, request: _Request, asked: tuple[Embedder, NDArray[np.float32]] | None
    ) -> tuple[Results, list[Embedded]]:
        """Answer a request, and give the vectors that were made on the way, to be saved."""
        text, view, now, limit = request.text, request.view, request.now, request.limit
        period = None if request.wants_nearest else find_period(text, now)
        index = (
            self.keywords.with_active_memories() if request.is_quick else self.keywords.current()
        )
        with self._database.read() as db:
            size = search_rows.last_row(db) + 1
            visible = self._visibility.flags(db, view, now, size)
            pending = np.zeros_like(visible)
            if not request.is_quick:
                waiting = replace(view, statuses=PENDING, all_scratch=True)
                pending = self._visibility.flags(db, waiting, now, size) & ~visible

            meaning, embedded, notice = None, [], None
            if asked:
                embedder, vector = asked
                table = self.vectors.follow(db, embedder.identity, vector.size, size)
                absent = ~table.present
                rows = np.concatenate([np.flatnonzero(it & absent) for it in (pending, visible)])
                embedded = self.vectors.fill(db, embedder, rows)
                meaning = MeaningQuery(table, vector, embedder.baseline, embedder.is_multilingual)
                notice = _backlog_notice(visible & ~meaning.present)

            time_words = period.at if period else (0, 0)
            query = KeywordQuery(word_statistics(index, view), text, time_words, visible)
            finder = CandidateFinder(query, meaning, int(np.count_nonzero(visible)))
            if request.wants_nearest:
                nearest = self._nearest_hits(
                    db, ranking.relevance(finder.find(visible, limit)), limit
                )
                return Results(nearest, notice=notice), embedded

            dated = None
            if period:
                dated = period.words, row_filter.written_in(db, period, view, visible)
            named = _named_rows(db, text, visible)
            neighbours = partial(search_rows.neighbours, db, len(ranking.NEIGHBOUR_PULLS))
            evidence = finder.find(visible, limit, dated, neighbours, list(named))
            best = self._best_hits(db, request, ranking.relevance(evidence), named)
            indexed = index.position.change
            hits = tuple(it for it in best if it.memory.change <= indexed or _still_matches(db, it))
            proposals = 0
            if pending.any():
                proposals = int(ranking.strong_candidates(finder.find(pending, CANDIDATES)).sum())
        return Results(hits, proposals, notice), embedded

    def _best_hits(
        self,
        db: sqlite3.Connection,
        request: _Request,
        relevance: Relevance,
        named: Mapping[int, Reason],
    ) -> list[Hit]:
        """Score the candidates and keep the best. `named` has the rows that are asked for outright.

        Memories are read in the order of what they could score, until no other could make the cut.
        """
        project, limit = request.view.project, request.limit
        rows, total = relevance.evidence.entries.rows, relevance.total
        extra = _quotations(db, request.text, relevance)
        for at, row in enumerate(rows.tolist()):
            if row in named:
                extra[at].append(named[row])
        is_strong = relevance.is_strong.copy()
        is_strong[list(extra)] = True
        if not is_strong.any():
            return []
        # Its paths lift a hit, and never make one.
        for at, reason in self._path_boost.reasons(
            db, rows.tolist(), request.text, project
        ).items():
            extra[at].append(reason)
        ceilings = total + ranking.most_adjustment(relevance.evidence, project)
        for at, reasons in extra.items():
            ceilings[at] += sum(reason.points for reason in reasons)

        unread = _highest_first(ceilings, is_strong | relevance.is_related)
        kept: list[_Scored] = []
        while len(unread):
            batch, unread = unread[:limit], unread[limit:]
            stored = self._memories.at_rows(db, rows[batch].tolist())
            served = session_rows.sessions_served(db, [memory.id for memory in stored])
            for at, memory in zip(batch.tolist(), stored, strict=True):
                sessions = served.get(memory.id, 0)
                reasons = [*ranking.adjustments(memory, project, sessions, request.now), *extra[at]]
                score = round(float(total[at]) + sum(reason.points for reason in reasons), 6)
                kept.append(_Scored(score, at, memory, reasons))
            kept = sorted(kept, reverse=True)[:limit]
            unread = unread[ceilings[unread] >= kept[-1].score - 1e-6]
        return [_hit(relevance, at, memory, more, is_strong[at]) for _, at, memory, more in kept]

    def _nearest_hits(
        self, db: sqlite3.Connection, relevance: Relevance, limit: int
    ) -> tuple[Hit, ...]:
        """The candidates by closeness, however slight, or where that is unknown by shared words."""
        evidence = relevance.evidence
        is_known = ~np.isnan(evidence.closeness)
        by_words = evidence.coverage + 1e-3 * relevance.words
        nearness = np.where(is_known, evidence.closeness, by_words)
        places = _highest_first(nearness, is_known | relevance.is_related)[:limit].tolist()
        stored = self._memories.at_rows(db, evidence.entries.rows[places].tolist())
        return tuple(
            _hit(relevance, at, memory, [], relevance.is_strong[at])
            for at, memory in zip(places, stored, strict=True)
        )


def _backlog_notice(unembedded: Flags) -> str | None:
    lacking = int(np.count_nonzero(unembedded))
    if not lacking:
        return None
    return (
        f"{count(lacking, 'memory', 'memories')} can be found only by keyword so far. "
        "Finish embedding with: memdesk reindex"
    )


def _named_rows(db: sqlite3.Connection, query: str, visible: Flags) -> dict[int, Reason]:
    """The memories that a query asks for outright, whatever words they hold, with the reason."""
    query, named = query.lower(), {}
    if len(query) <= _LONGEST_QUESTION and _ASKS_WHAT_IS_LEFT.search(query):
        states = [row for row in search_rows.handoffs_and_task_states(db) if visible[row]]
        named = dict.fromkeys(states[:_NEWEST_STATES], ranking.TELLS_WHAT_IS_LEFT)
    for prefix in _ID.findall(query)[:_MOST_IDS]:
        found = search_rows.rows_with_id(db, prefix)
        named |= {row: ranking.HAS_THE_ID for row in found if visible[row]}
    return named


def _hit(relevance: Relevance, at: int, memory: Memory, more: list[Reason], is_strong: bool) -> Hit:
    evidence = relevance.evidence
    counted = (each for each in [*relevance.reasons(at), *more] if each.points)
    closeness = float(evidence.closeness[at])
    return Hit(
        memory,
        tuple(sorted(counted, key=lambda each: -each.points)),
        frozenset(term for keyword in evidence.matched(at) for term in keyword.terms),
        closeness=None if isnan(closeness) else closeness,
        word_strength=float(evidence.bm25[at]),
        coverage=float(evidence.coverage[at]),
        is_weak=not is_strong,
    )


def _still_matches(db: sqlite3.Connection, hit: Hit) -> bool:
    """Whether a memory that changed after the index was read has the words it was found by."""
    return not hit.terms or bool(
        tokenizer.highlights(indexed_text.all_words(db, hit.memory.row), hit.terms)
    )


def _quotations(
    db: sqlite3.Connection, query: str, relevance: Relevance
) -> defaultdict[int, list[Reason]]:
    """The reasons of the candidates that quote pasted output, by their place among all."""
    found: defaultdict[int, list[Reason]] = defaultdict(list)
    if not ranking.is_pasted(query):
        return found
    paste, rows = PastedOutput(query), relevance.evidence.entries.rows.tolist()
    for at, headline in search_rows.failure_headlines(db, rows):
        if paste.holds(headline):
            found[at] = [ranking.ANSWERS_THE_FAILURE]
    leading = _highest_first(relevance.total, relevance.is_strong)[: ranking.QUOTE_CANDIDATES]
    for at in {*found, *leading.tolist()}:
        words = paste.quoted_in(indexed_text.all_words(db, rows[at])[: ranking.QUOTE_CHARACTERS])
        if words:
            found[at].append(ranking.quotation(words))
    return found


def _highest_first(points: Scores, among: Flags) -> Rows:
    """The flagged places, by falling points. Of equals, the newest comes first."""
    places = np.flatnonzero(among)[::-1]
    return places[np.argsort(-points[places], kind="stable")]
