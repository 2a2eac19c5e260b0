"""One search: filter, gather candidates by word and by meaning, judge, rank, read from SQLite."""

import re
import threading
from collections import defaultdict
from collections.abc import Iterable, Iterator, Mapping
from contextlib import contextmanager
from dataclasses import dataclass, replace
from functools import partial
from math import isnan

import numpy as np

from memdesk.core.display import count
from memdesk.core.errors import ModelUnavailable
from memdesk.core.model import PENDING, Memory
from memdesk.core.model.queries import Hit, Reason, Results
from memdesk.core.search import indexed_text, ranking, row_filter, tokenizer, vectors
from memdesk.core.search.embedding_model import Embedder, Model
from memdesk.core.search.keyword_index import KeywordIndex
from memdesk.core.search.keyword_scoring import KeywordQuery, word_statistics
from memdesk.core.search.ranking import (
    CANDIDATES,
    CandidateFinder,
    Candidates,
    MeaningQuery,
    PastedOutput,
    PathBoost,
    Scores,
)
from memdesk.core.search.row_filter import Flags, RowFilter
from memdesk.core.search.vectors import Rows, Vectors
from memdesk.core.secrets.masked_loader import MaskedLoader
from memdesk.core.store import search_rows, session_rows
from memdesk.core.store.database import Connection, Database
from memdesk.core.store.visibility import View
from memdesk.core.text.times import Period, find_period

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
class _Search:
    """One search under way, inside its transaction."""

    db: Connection
    finder: CandidateFinder
    visible: Flags
    pending: Flags
    """The proposals that it would see once they were approved."""
    indexed: int
    """The change number that the keyword index has reached."""
    blank: Results
    """Its results before any hit is known, with what kept it from being complete."""


class Engine:
    """Searches one store, and keeps its keyword index and vectors up to date."""

    def __init__(
        self, database: Database, memories: MaskedLoader, model: Model, path_boost: PathBoost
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

    def search(self, text: str, view: View, limit: int, *, by_meaning: bool = True) -> Results:
        """The best memories in a view for a query, or none if the query is off topic.

        Without `by_meaning`, no model is loaded.
        """
        period = find_period(text, self._database.clock())
        with self._started(text, view, by_meaning, period) as search:
            db, visible = search.db, search.visible
            dated = row_filter.written_in(db, period, view, visible) if period else None
            named = _named_rows(db, text, visible)
            neighbours = partial(search_rows.neighbours, db, len(ranking.NEIGHBOUR_PULLS))
            found = search.finder.find(visible, limit, dated, neighbours, named)
            extra = self._extra_reasons(db, found, text, view.project, named)
            hits = []
            for at, memory, reasons in self._best(db, found, extra, view.project, limit):
                hit = _hit(found, at, memory, reasons, period.words if period else "")
                if memory.change <= search.indexed or _still_matches(db, hit):
                    hits.append(hit)
            proposals = 0
            if search.pending.any():
                proposals = int(search.finder.find(search.pending, CANDIDATES).is_strong.sum())
        return replace(search.blank, hits=tuple(hits), pending_matches=proposals)

    def nearest(self, text: str, view: View, limit: int, *, is_quick: bool = False) -> Results:
        """The memories most like a whole text, the closest first, on topic or not.

        `is_quick` is for a view of those in use. It loads no model, but uses one that a search
        has loaded, and it raises StoreBusy rather than index many memories.
        """
        by_meaning = self._has_model or not is_quick
        # The space says that the last word is finished.
        with self._started(f"{text} ", view, by_meaning, is_quick=is_quick) as search:
            found = search.finder.find(search.visible, limit)
            is_known = ~np.isnan(found.closeness)
            by_words = found.coverage + 1e-3 * found.word_points
            nearness = np.where(is_known, found.closeness, by_words)
            places = _highest_first(nearness, is_known | found.is_related)[:limit]
            stored = self._memories.at_rows(search.db, found.rows[places].tolist())
        hits = map(partial(_hit, found), places.tolist(), stored)
        return replace(search.blank, hits=tuple(hits))

    def cache_vectors(self, embedder: Embedder) -> None:
        """Write the vector cache now, so that the first search after an import need not."""
        with self._mutex, self._database.read() as db:
            size = search_rows.last_row(db) + 1
            if size >= vectors.WORTH_SAVING:
                self.vectors.follow(db, embedder.identity, embedder.embed([""]).size, size)

    @contextmanager
    def _started(
        self,
        text: str,
        view: View,
        by_meaning: bool,
        period: Period | None = None,
        is_quick: bool = False,
    ) -> Iterator[_Search]:
        """Bring the indexes up to date for a search, and then save the vectors that it made."""
        embedder, notice, meaning = None, None, None
        try:
            if by_meaning:
                embedder, self._has_model = self._model.load(), True
        except ModelUnavailable as error:
            notice = str(error)
        if embedder and (embedder.is_multilingual or tokenizer.is_english(text)):
            vector = embedder.embed_query(text)
        else:
            embedder = None
        with self._mutex:
            index = self.keywords.with_active_memories() if is_quick else self.keywords.current()
            with self._database.read() as db:
                size = search_rows.last_row(db) + 1
                visible = self._visibility.flags(db, view, size)
                pending = np.zeros_like(visible)
                if not is_quick:
                    waiting = replace(view, statuses=PENDING, all_scratch=True)
                    pending = self._visibility.flags(db, waiting, size) & ~visible
                if embedder:
                    table = self.vectors.follow(db, embedder.identity, vector.size, size)
                    lacking = [np.flatnonzero(it & ~table.present) for it in (pending, visible)]
                    embedded = self.vectors.fill(db, embedder, np.concatenate(lacking))
                    meaning = MeaningQuery(
                        table, vector, embedder.baseline, embedder.is_multilingual
                    )
                    notice = _backlog_notice(visible & ~meaning.present)
                time_words = range(*period.at) if period else range(0)
                query = KeywordQuery(word_statistics(index, view), text, time_words, visible)
                finder = CandidateFinder(query, meaning, int(np.count_nonzero(visible)))
                blank = Results((), notice=notice, is_keyword_only=not embedder)
                yield _Search(db, finder, visible, pending, index.position.change, blank)
        if embedder:
            self.vectors.save(embedder, embedded, wait=False)

    def _extra_reasons(
        self,
        db: Connection,
        found: Candidates,
        text: str,
        project: str | None,
        named: Mapping[int, Reason],
    ) -> defaultdict[int, list[Reason]]:
        """The candidates' reasons from a quotation, an id or a path, by their place among all.

        One that quotes the query, or that it names outright, becomes strong.
        """
        rows = found.rows.tolist()
        extra = _quotations(db, text, found)
        for at, row in enumerate(rows):
            if row in named:
                extra[at].append(named[row])
        found.is_strong[list(extra)] = True
        # Its paths lift a hit, and never make one.
        for at, reason in self._path_boost.reasons(db, rows, text, project).items():
            extra[at].append(reason)
        return extra

    def _best(
        self,
        db: Connection,
        found: Candidates,
        extra: Mapping[int, list[Reason]],
        project: str | None,
        limit: int,
    ) -> list[tuple[int, Memory, list[Reason]]]:
        """The best candidates' places, memories and further reasons. None if none is strong.

        Memories are read in the order of what they could score, until no other could make the cut.
        """
        if not found.is_strong.any():
            return []
        ceilings = found.ceilings(project)
        for at, reasons in extra.items():
            ceilings[at] += sum(reason.points for reason in reasons)
        unread = _highest_first(ceilings, found.is_strong | found.is_related)
        kept: list[tuple[float, int, Memory, list[Reason]]] = []
        while len(unread):
            batch, unread = unread[:limit], unread[limit:]
            stored = self._memories.at_rows(db, found.rows[batch].tolist())
            served = session_rows.sessions_served(db, [memory.id for memory in stored])
            for at, memory in zip(batch.tolist(), stored, strict=True):
                sessions = served.get(memory.id, 0)
                reasons = [*ranking.adjustments(memory, project, sessions, db.now), *extra[at]]
                score = round(float(found.total[at]) + sum(each.points for each in reasons), 6)
                kept.append((score, at, memory, reasons))
            kept = sorted(kept, reverse=True)[:limit]
            lowest, *_ = kept[-1]
            unread = unread[ceilings[unread] >= lowest - 1e-6]
        return [each[1:] for each in kept]


def _backlog_notice(unembedded: Flags) -> str | None:
    lacking = int(np.count_nonzero(unembedded))
    if not lacking:
        return None
    return (
        f"{count(lacking, 'memory', 'memories')} can be found only by keyword so far. "
        "Finish embedding with: memdesk reindex"
    )


def _named_rows(db: Connection, query: str, visible: Flags) -> dict[int, Reason]:
    """The memories that a query asks for outright, whatever words they hold, with the reason."""
    query, named = query.lower(), {}
    if len(query) <= _LONGEST_QUESTION and _ASKS_WHAT_IS_LEFT.search(query):
        states = [row for row in search_rows.handoffs_and_task_states(db) if visible[row]]
        named = dict.fromkeys(states[:_NEWEST_STATES], ranking.TELLS_WHAT_IS_LEFT)
    for prefix in _ID.findall(query)[:_MOST_IDS]:
        found = search_rows.rows_with_id(db, prefix)
        named |= {row: ranking.HAS_THE_ID for row in found if visible[row]}
    return named


def _hit(
    found: Candidates, at: int, memory: Memory, more: Iterable[Reason] = (), period: str = ""
) -> Hit:
    counted = (each for each in [*found.reasons(at, period), *more] if each.points)
    closeness = float(found.closeness[at])
    return Hit(
        memory,
        tuple(sorted(counted, key=lambda each: -each.points)),
        frozenset(term for keyword in found.matched(at) for term in keyword.terms),
        closeness=None if isnan(closeness) else closeness,
        word_strength=float(found.bm25[at]),
        coverage=float(found.coverage[at]),
        is_weak=not found.is_strong[at],
    )


def _still_matches(db: Connection, hit: Hit) -> bool:
    """Whether a memory that changed after the index was read has the words it was found by."""
    return not hit.terms or bool(
        tokenizer.highlights(indexed_text.all_words(db, hit.memory.row), hit.terms)
    )


def _quotations(
    db: Connection, query: str, candidates: Candidates
) -> defaultdict[int, list[Reason]]:
    """The reasons of the candidates that quote pasted output, by their place among all."""
    found: defaultdict[int, list[Reason]] = defaultdict(list)
    if not ranking.is_pasted(query):
        return found
    paste, rows = PastedOutput(query), candidates.rows.tolist()
    for at, headline in search_rows.failure_headlines(db, rows):
        if paste.holds(headline):
            found[at] = [ranking.ANSWERS_THE_FAILURE]
    leading = _highest_first(candidates.total, candidates.is_strong)[: ranking.QUOTE_CANDIDATES]
    for at in {*found, *leading.tolist()}:
        words = paste.quoted_in(indexed_text.all_words(db, rows[at])[: ranking.QUOTE_CHARACTERS])
        if words:
            found[at].append(ranking.quotation(words))
    return found


def _highest_first(points: Scores, among: Flags) -> Rows:
    """The flagged places, by falling points. Of equals, the newest comes first."""
    places = np.flatnonzero(among)[::-1]
    return places[np.argsort(-points[places], kind="stable")]
