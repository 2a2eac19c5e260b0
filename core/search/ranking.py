"""Gathers a query's candidates, judges whether it is on topic, and scores every point.

Points come from the query's words, meaning and time, from a path that it names or output that it
quotes, and from what the memory itself is. Their weights are here, and those of BM25 in
`keyword_scoring.py`.
"""

import json
import math
import os
import posixpath
import re
from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import dataclass
from datetime import datetime
from functools import cache
from itertools import compress, groupby, islice
from pathlib import Path

import numpy as np
from numpy.typing import NDArray

from memdesk.core.model import AUTOMATIC_REVIEWER, Memory, MemoryType, Status, Tier
from memdesk.core.model.queries import Reason
from memdesk.core.search.keyword_index import KINDS
from memdesk.core.search.keyword_scoring import IndexEntries, Keyword, KeywordQuery
from memdesk.core.search.row_filter import Flags
from memdesk.core.search.vectors import Rows, VectorTable
from memdesk.core.store import search_rows
from memdesk.core.store.database import Connection
from memdesk.core.text.globs import applies_to
from memdesk.core.text.times import ago

# What makes a query on topic.
_TOPIC_BAR = 0.27
"""For closeness and shared words together, among up to 100 memories."""
_TOPIC_BAR_PER_TENFOLD = 0.1
"""The more memories there are, the closer the closest one comes by chance."""
_HIGHEST_TOPIC_BAR = 0.5
_RARE_WORD = (0.1, 0.26)
"""What a shared word that no other memory has counts for: beside meaning, and without it."""
_MOST_OF_THE_QUERY = (0.6, 0.4)

NEIGHBOUR_PULLS = (0.5, 0.35)
"""For a memory one place away in its document or transcript, and two."""
ANSWERS_THE_FAILURE = Reason("written for the failure that the query quotes", 0.5, "failure")
"""Such a lesson need not resemble its error in meaning, so this stands in for that share."""

HAS_THE_ID = Reason("has the id asked for", 2, "id")
TELLS_WHAT_IS_LEFT = Reason("tells what is left to do", 1, "asked for")

_UNRELATED = 0.15
"""A closeness up to this is no reason to list a memory."""
_CLOSE_ENOUGH = 0.35
_WORDS_ENOUGH, _SHARE_ENOUGH = 2, 0.7
"""Two rare words, or most of a query that has fewer."""
_TIME_POINTS = 0.25
_EXACT_POINTS = 0.5
_QUOTED_WORD_POINTS = 0.04
_MOST_QUOTED_POINTS = 0.3
_USE_POINTS = 0.03
_PROJECT_POINTS = 0.05
_PERSON_POINTS = 0.03
_CONFIDENCE_POINTS = 0.03
_AGE_POINTS = 0.02
_OUTDATED_POINTS = -0.15
_SHORT_LIVED_POINTS = (0.10, -0.06)
_TYPE_POINTS = {
    MemoryType.CONSTRAINT: 0.03,
    MemoryType.USER_PREFERENCE: 0.03,
    MemoryType.DECISION: 0.02,
    MemoryType.LESSON: 0.02,
    MemoryType.FACT: 0.01,
}
_TIER_POINTS = {Tier.LOCKED: 0.04, Tier.WORKING: -0.01, Tier.EPHEMERAL: -0.02}
_SHORT_LIVED = (MemoryType.HANDOFF, MemoryType.TASK_STATE)
_CEILINGS = np.array(
    [
        _TYPE_POINTS.get(kind, 0)
        + _TIER_POINTS.get(tier, 0)
        + (_CONFIDENCE_POINTS if has_confidence else 0)
        + (_SHORT_LIVED_POINTS[0] if kind in _SHORT_LIVED else _AGE_POINTS)
        + _PERSON_POINTS
        + _USE_POINTS
        for kind, tier, has_confidence in KINDS
    ]
)
"""For each of the index's kinds of memory, the most that `adjustments` adds but for a project."""

# For a path that the query names, or the folder that it is asked in.
_NAMED_POINTS = 0.15
_FOLDER = Reason("its paths hold this folder", 0.06, "folder")
_MOST_NAMED = 10
_PATH_WORD = re.compile(r"""[^\s"'`,;:()<>=]+""")
_FILE_NAME = re.compile(r"\.[A-Za-z]\w{0,9}$")

# For pasted output.
QUOTE_CANDIDATES = 30
"""How many of the best candidates are read, to see whether they quote pasted output."""
QUOTE_CHARACTERS = 10_000
"""How much of each is read."""

_SHORTEST_QUOTE = 4
_SHORTEST_LINE = 3
_PASTED_WORD = re.compile(r"\w+")
_OUTPUT = re.compile(r"\S:\s|\n")

CANDIDATES = 200

_KEPT = 50
_LEADERS = 10

Scores = NDArray[np.float64]


class Candidates:
    """The memories that may answer a query, with what speaks for each and the points it earns.

    Each array follows `rows`. Words and meaning get half a point each, as a share of the best.
    """

    def __init__(
        self, finder: "CandidateFinder", rows: Rows, floor: float, dated: Flags | None
    ) -> None:
        """`floor` is the closeness that earns nothing. `dated` flags the query's time."""
        query = finder.query
        self._keywords = query.present
        entries = self._entries = query.entries(rows)
        self.rows = entries.rows
        is_dated = np.zeros(len(self.rows), np.bool_) if dated is None else dated[self.rows]

        # These three are in units of a word that one memory alone has.
        self.bm25 = query.bm25(entries)
        shared = entries.sum_of([keyword.weight for keyword in query.present])
        asked = sum(keyword.weight for keyword in query.keywords)
        self.coverage = shared / asked if asked else is_dated.astype(np.float64)
        """The share of the query that it holds, weighted by rarity."""
        self.closeness = finder.closeness(entries)
        """The cosine, rescaled so that unrelated texts give 0. NaN where it is not known."""
        has_meaning = ~np.isnan(self.closeness)
        closeness = np.where(has_meaning, self.closeness, 0)

        # Being on topic is judged on raw evidence, since scaling always yields a winner.
        together = closeness + np.where(has_meaning, *_RARE_WORD) * shared
        self.is_strong: Flags = (
            (together >= _topic_bar(finder.searched))
            | (self.coverage >= np.where(has_meaning, *_MOST_OF_THE_QUERY))
            | (entries.sum_of(list(map(_is_telling, query.present))) > 0)
        )
        """It answers the query by itself. The query is on topic if one does."""
        self.is_related: Flags = self.is_strong | (shared > 0) | (closeness > _UNRELATED)
        """Something speaks for it, so it may fill the list."""

        # A best match that is itself far in meaning does not earn meaning's whole share.
        span = closeness.max(initial=_CLOSE_ENOUGH) - floor
        meaning = 0.5 * ((closeness - floor) / span).clip(0, 1)
        best = self.bm25.max(initial=0) or 1
        # In a large store some memory shares one word by chance, which must not outrank meaning.
        enough = min(_WORDS_ENOUGH, _SHARE_ENOUGH * asked)
        # With no meaning to speak for it, a memory's words carry the whole weight.
        words = self.bm25 * np.where(has_meaning, 0.5 / max(best, enough), 1 / best)
        # To the model, two identifiers that differ in one part mean nearly the same.
        words += _EXACT_POINTS * entries.sum_of([keyword.exact_share for keyword in query.present])
        time = np.where(is_dated, _TIME_POINTS, 0.0)
        context = _context(entries, words + meaning + time)
        self._points = np.round((words, meaning, time, context), 3)
        self.word_points: Scores = self._points[0]
        self.total: Scores = self._points.sum(axis=0)

    def matched(self, at: int) -> list[Keyword]:
        """The query's keywords that the candidate at this place holds."""
        return list(compress(self._keywords, self._entries.held[:, at].tolist()))

    def reasons(self, at: int, period: str) -> list[Reason]:
        """The reasons for the points of the candidate at this place. Some may have earned none."""
        words, meaning, time, context = self._points[:, at].tolist()
        return [
            Reason(f"words: {_listed(self.matched(at))}", words, "words"),
            Reason(f"close in meaning ({self.closeness[at]:.2f})", meaning, "meaning"),
            Reason(f"written at the time asked for: {period}", time, "time"),
            Reason("next to a stronger hit in its source", context, "context"),
        ]

    def ceilings(self, project: str | None) -> Scores:
        """The most that each can score with its `adjustments`, so that a low one is not read."""
        most: Scores = self.total + _CEILINGS[self._entries.kinds]
        return most + _PROJECT_POINTS if project else most


def _topic_bar(searched: int) -> float:
    tenfolds = math.log10(max(1, searched / 100))
    return min(_HIGHEST_TOPIC_BAR, _TOPIC_BAR + _TOPIC_BAR_PER_TENFOLD * tenfolds)


def _is_telling(keyword: Keyword) -> bool:
    """An identifier, path or flag finds its note from inside any paste. "well-known" does not."""
    label = keyword.label
    is_hyphenated = "-" in label and all(part.isalpha() for part in label.split("-"))
    return keyword.is_exact and len(label) > 4 and not is_hyphenated


def quotation(words: int) -> Reason:
    """The reason for a memory that repeats so many words in a row from pasted output."""
    points = min(_MOST_QUOTED_POINTS, _QUOTED_WORD_POINTS * words)
    return _reason(f"quotes {words} words of the query in a row", points, "quoted")


def _context(entries: IndexEntries, own: Scores) -> Scores:
    """Credit from a stronger neighbour in a sequence, whose parts lean on one another.

    It closes part of the gap to the stronger one, so it never lifts a memory above its source.
    """
    rows, sequences = entries.rows, entries.sequences
    credit = np.zeros(len(rows))
    if not sequences.any():
        return credit
    for distance, pull in enumerate(NEIGHBOUR_PULLS, 1):
        for wanted in (rows - distance, rows + distance):
            at = np.searchsorted(rows, wanted).clip(max=len(rows) - 1)
            is_beside = (rows[at] == wanted) & (sequences[at] == sequences) & (sequences > 0)
            credit = np.maximum(credit, np.where(is_beside, pull * (own[at] - own), 0))
    return credit


def adjustments(
    memory: Memory, project: str | None, sessions_served: int, now: datetime
) -> Iterator[Reason]:
    """The points for what a memory is, apart from the query. They are small beside relevance."""
    if sessions_served > 1:
        label = f"repeated use: the best hit in {sessions_served} sessions"
        yield _reason(label, min(_USE_POINTS, 0.005 * sessions_served), "used")
    if project and memory.project_id == project:
        yield _reason("same project", _PROJECT_POINTS, "project")
    if memory.author.is_person and memory.source is None:
        yield _reason("written by a person", _PERSON_POINTS, "person")
    elif memory.reviewed_by not in (None, AUTOMATIC_REVIEWER) and memory.status != Status.REJECTED:
        yield _reason("approved by a person", _PERSON_POINTS, "approved")
    kind = memory.type.replace("_", " ")
    if memory.type in _TYPE_POINTS:
        yield _reason(f"a {kind}", _TYPE_POINTS[memory.type], kind.split()[-1])
    if memory.tier in _TIER_POINTS:
        yield _reason(f"{memory.tier} tier", _TIER_POINTS[memory.tier], memory.tier)
    if memory.confidence is not None:
        label = f"confidence {memory.confidence:.2f}"
        yield _reason(label, _CONFIDENCE_POINTS * (2 * memory.confidence - 1), "confidence")
    days = max(0, (now - memory.created_at).total_seconds() / 86400)
    written = ago(memory.created_at, now)
    if memory.type in _SHORT_LIVED:
        fresh, faded = _SHORT_LIVED_POINTS
        points = faded + (fresh - faded) * 0.5 ** (days / 3)
        yield _reason(f"{kind} written {written}", points, "recent" if points > 0 else "old")
    else:
        yield _reason(f"written {written}", _AGE_POINTS * 0.5 ** (days / 30), "recent")
    if memory.outdated:
        yield _reason(f"outdated: {memory.outdated[0]}", _OUTDATED_POINTS, "outdated")
    if memory.status not in (Status.ACTIVE, Status.PENDING):
        yield _reason(f"retired: {memory.status}", -0.1, memory.status)


class PathBoost:
    """Lifts the memories whose paths hold a file that the query names, or the reader's folder."""

    def __init__(self, folder: Path | None, top: Path | None) -> None:
        self._top = top
        self._folder = folder.resolve().relative_to(top).as_posix() if folder and top else "."

    def reasons(
        self, db: Connection, rows: list[int], query: str, project: str | None
    ) -> dict[int, Reason]:
        """The reason for each row that its paths lift, by its place in `rows`.

        Another project's paths say nothing about this one's.
        """
        named = self._named_in(query)
        if not named and self._folder == ".":
            return {}

        @cache  # All the rules of one file have the same paths.
        def reason(stored: str) -> Reason | None:
            paths = json.loads(stored)
            if path := next((it for it in named if applies_to(paths, it)), None):
                return Reason(f"its paths hold {path[-60:]}", _NAMED_POINTS, "path")
            return _FOLDER if self._folder != "." and applies_to(paths, self._folder) else None

        found = {at: reason(paths) for at, paths in search_rows.paths_of(db, rows, project)}
        return {at: own for at, own in found.items() if own}

    def _named_in(self, query: str) -> list[str]:
        words = (word[0].rstrip(".?!").lstrip("@") for word in _PATH_WORD.finditer(query))
        paths = (it for it in words if len(it) < 500 and ("/" in it or _FILE_NAME.search(it)))
        return [self._from_top(it) for it in islice(dict.fromkeys(paths), _MOST_NAMED)]

    def _from_top(self, word: str) -> str:
        """A path from the repository's top. People name one from their folder, agents do not.

        The files on disk tell which was meant.
        """
        path = posixpath.normpath(word)
        if self._top is None:
            return path
        if path.startswith("/"):
            return path.removeprefix(f"{self._top}/")
        first = path.partition("/")[0]
        is_in_folder = os.path.lexists(self._top / self._folder / first)
        if not is_in_folder and os.path.lexists(self._top / first):
            return path
        return posixpath.normpath(f"{self._folder}/{path}")


def is_pasted(query: str) -> bool:
    """Whether a query looks like a program's output, with colons or several lines.

    What a plain question repeats of a note is mostly idiom.
    """
    return bool(_OUTPUT.search(query.strip()))


class PastedOutput:
    """Tells how much of a pasted error a note repeats word for word."""

    def __init__(self, query: str) -> None:
        self._runs = set(_runs(query))
        self._spaced = f" {' '.join(_words(query))} "

    def holds(self, line: str) -> bool:
        """Whether the whole line is quoted. One like "Error 1" says too little to count."""
        words = _words(line)
        return len(words) >= _SHORTEST_LINE and f" {' '.join(words)} " in self._spaced

    def quoted_in(self, note: str) -> int:
        """The number of words in the longest stretch of the note that is quoted, or 0."""
        stretches = groupby(run in self._runs for run in _runs(note))
        longest = max((len(list(runs)) for is_quoted, runs in stretches if is_quoted), default=0)
        return longest + _SHORTEST_QUOTE - 1 if longest else 0


def _words(text: str) -> list[str]:
    return _PASTED_WORD.findall(text.casefold())


def _runs(text: str) -> Iterator[tuple[str, ...]]:
    words = _words(text)
    return zip(*(words[skip:] for skip in range(_SHORTEST_QUOTE)), strict=False)


def _reason(label: str, points: float, brief: str) -> Reason:
    return Reason(label, round(float(points), 3), brief)


def _listed(matched: Sequence[Keyword], most: int = 6) -> str:
    """The rarest first, and without the parts of an identifier that matched whole."""
    wholes = [keyword.label for keyword in matched if keyword.is_exact]
    labels = [
        keyword.label[:40]
        for keyword in sorted(matched, key=lambda keyword: -keyword.rarity)
        if not any(keyword.label in whole and keyword.label != whole for whole in wholes)
    ]
    return ", ".join(labels[:most]) + (f" and {len(labels) - most} more" if labels[most:] else "")


class MeaningQuery:
    """Compares one query's vector with the table of all memories' vectors."""

    def __init__(
        self,
        table: VectorTable,
        vector: NDArray[np.float32],
        baseline: float,
        is_multilingual: bool = False,
    ) -> None:
        self._table, self._vector, self._baseline = table, vector, baseline
        self._distances = table.distances(vector)
        self.present = table.present
        self.is_multilingual = is_multilingual

    def nearest(self, among: Flags, most: int) -> Rows:
        """The flagged rows that are closest in meaning, the closest first."""
        rows = self._table.shortlist(self._distances, among, most)
        return rows[np.argsort(-self.closeness(rows))[:most]]

    def closeness(self, rows: Rows) -> Scores:
        """Each row's cosine, rescaled so that unrelated texts give 0. NaN with no vector."""
        has_vector = self.present[rows]
        cosines = np.full(len(rows), np.nan, np.float32)
        cosines[has_vector] = self._table.cosines(self._vector, rows[has_vector])
        return np.minimum((cosines - self._baseline) / (1 - self._baseline), 1).astype(np.float64)


@dataclass(frozen=True)
class CandidateFinder:
    """Joins the candidates of a keyword query and, with a model, of its meaning."""

    query: KeywordQuery
    meaning: MeaningQuery | None
    searched: int
    """How many memories the search can see."""

    def find(
        self,
        visible: Flags,
        wanted: int,
        dated: Flags | None = None,
        neighbours: Callable[[list[int]], list[int]] = lambda rows: [],
        named: Iterable[int] = (),
    ) -> Candidates:
        """The best visible rows by either measure, the best of a period, and their neighbours."""
        query = self.query
        most, kept = max(CANDIDATES, wanted), max(_KEPT, wanted)
        scored = query.best(visible, most)
        nearest = self._nearest(visible, most)
        leaders = np.concatenate([scored[:_LEADERS], nearest[:_LEADERS]])
        beside = np.array([*neighbours(leaders.tolist()), *named], np.intp)
        # Looking a row up in the index is the dearest step, and one that is far down one list and
        # absent from the other will not make the cut.
        on_both = np.intersect1d(scored, nearest, assume_unique=True)
        found = [scored[:kept], nearest[:kept], on_both, beside[visible[beside]]]
        if self.meaning is None:
            found.append(scored)
        if dated is not None and dated.any():
            found.append(query.best(dated, kept))
            if any(keyword.weight for keyword in query.keywords):
                found.append(self._nearest(dated, kept))
            else:  # It asks for a time, and for nothing else.
                found.append(np.flatnonzero(dated)[-most:])
        floor = 0
        if self.meaning and len(nearest) >= most:
            closest, last = self.meaning.closeness(nearest[[0, -1]]).tolist()
            # Where the list is full of near copies, its last is no measure of being unrelated.
            floor = max(0, min(last, closest - 0.15))
        return Candidates(self, np.unique(np.concatenate(found)), floor, dated)

    def closeness(self, entries: IndexEntries) -> Scores:
        """How close in meaning each entry is, or NaN where the model cannot tell."""
        if self.meaning is None:
            return np.full(len(entries.rows), np.nan)
        closeness = self.meaning.closeness(entries.rows)
        if not self.meaning.is_multilingual:
            # Such a model calls any two texts in another language close.
            closeness[~entries.is_english] = np.nan
        return closeness

    def _nearest(self, among: Flags, most: int) -> Rows:
        return self.meaning.nearest(among, most) if self.meaning else np.zeros(0, np.intp)
