"""Keyword evidence for a query: BM25 scores, and which of its words each candidate holds."""

import math
from collections.abc import Collection, Mapping
from dataclasses import dataclass
from typing import cast

import numpy as np
import tantivy
from numpy.typing import NDArray
from tantivy import Occur, Query

from memdesk.core.search import terms
from memdesk.core.search.keyword_index import SCHEMA

_MOST_TERMS = 72
_COMPLETIONS = 12
_SHORTEST_PREFIX = 2
# A finished word that is also the start of others ("link", "linker") leads to them, faintly.
_LONGER_WORD_WEIGHT = 0.4
# A float32 score holds 24 bits exactly.
_BITS = 24
_ASKING = terms.STOP_WORDS.union(
    """added anything decide decided everything happened learn learned learnt memories new noted
    notes remember remembered saved show work worked written wrote""".split()  # noqa: SIM905
)


@dataclass(frozen=True)
class Keyword:
    label: str
    """As it was typed."""
    terms: Mapping[str, float]
    """The index terms that stand for it, and how much of it each is worth."""
    rarity: float
    is_exact: bool
    is_optional: bool
    """It belongs to a time that the query names, which a note need not spell out."""

    @property
    def weight(self) -> float:
        """Its share in judging whether a note covers the query."""
        return 0 if self.is_optional else self.rarity


class KeywordQuery:
    def __init__(self, searcher: tantivy.Searcher, text: str, time: tuple[int, int]) -> None:
        """`time` is where in the text a time is named, or an empty range."""
        self._searcher = searcher
        self.keywords = self._read(text, time)
        self._present = [keyword for keyword in self.keywords if keyword.terms]

    def best(self, visible: NDArray[np.bool_], most: int) -> dict[int, float]:
        """The highest scoring rows among the visible ones."""
        if not self._present or not visible.any():
            return {}
        query = _any_of([self._scoring(keyword) for keyword in self._present])
        if np.count_nonzero(visible) <= most:
            return self._run(_among(query, np.flatnonzero(visible).tolist()), most)
        depth = most + most // 4
        while True:
            found = self._run(query, depth)
            kept = [(r, score) for r, score in found.items() if r < len(visible) and visible[r]]
            # Hidden rows must not use up places, so the search deepens until the list is full.
            if len(kept) >= most or len(found) < depth:
                return dict(kept[:most])
            depth *= 8

    def scores(self, rows: Collection[int]) -> dict[int, float]:
        if not self._present or not rows:
            return {}
        query = _any_of([self._scoring(keyword) for keyword in self._present])
        return self._run(_among(query, rows), len(rows))

    def matched(self, rows: Collection[int]) -> dict[int, list[Keyword]]:
        """Which keywords each row holds. Each is given one bit of a constant score."""
        found: dict[int, list[Keyword]] = {}
        for first in range(0, len(self._present) if rows else 0, _BITS):
            group = self._present[first : first + _BITS]
            bits = [
                Query.const_score_query(_any_of([_term(term) for term in keyword.terms]), 1 << bit)
                for bit, keyword in enumerate(group)
            ]
            for row, score in self._run(_among(_any_of(bits), rows), len(rows)).items():
                held = (keyword for bit, keyword in enumerate(group) if int(score) >> bit & 1)
                found.setdefault(row, []).extend(held)
        return found

    def _read(self, text: str, time: tuple[int, int]) -> list[Keyword]:
        located = list(terms.tokens(text))
        tokens = {
            token.term: (text[at + token.start : at + token.end], token)
            for at, token in located
            if token.word not in terms.STOP_WORDS and not terms.is_single_unspaced(token)
        } or {t.term: (text[at + t.start : at + t.end], t) for at, t in located}
        unfinished = {t.term for at, t in located[-8:] if at + t.end == len(text)}
        # "What did we learn last week" asks for a time, and for nothing else.
        required = {
            t.term
            for at, t in located
            if not time[1] or not (time[0] <= at + t.start < time[1] or t.word in _ASKING)
        }
        keywords = []
        for term, (label, token) in tokens.items():
            frequency = self._frequency(term)
            variants = {term: 1.0} if frequency else {}
            if term in unfinished and len(token.word) >= _SHORTEST_PREFIX + bool(frequency):
                variants = self._completions(token.word, frequency) | variants
                frequency = frequency or max(map(self._frequency, variants), default=0)
            rarity = self._rarity(frequency)
            keywords.append(Keyword(label, variants, rarity, token.is_exact, term not in required))
        if len(keywords) > _MOST_TERMS:  # A long paste is searched by its rarest words.
            present = (keyword for keyword in keywords if keyword.terms)
            keywords = sorted(present, key=lambda keyword: -keyword.rarity)[:_MOST_TERMS]
        return keywords

    def _completions(self, word: str, frequency: int) -> dict[str, float]:
        longer = self._searcher.terms_with_prefix("words", word, limit=_COMPLETIONS)
        rarities = {
            term: self._rarity(self._frequency(term))
            for term in (terms.term_of(longer_word) for longer_word, _ in longer)
        }
        # A rare completion must not outscore the common one that was more likely meant.
        ceiling = (
            _LONGER_WORD_WEIGHT * self._rarity(frequency)
            if frequency
            else min(rarities.values(), default=0)
        )
        return {term: min(1.0, ceiling / rarity) for term, rarity in rarities.items()}

    def _frequency(self, term: str) -> int:
        return self._searcher.doc_freq("terms", term)

    def _rarity(self, frequency: int) -> float:
        notes = max(self._searcher.num_docs, frequency)
        return math.log(1 + (notes - frequency + 0.5) / (max(frequency, 1) + 0.5))

    @staticmethod
    def _scoring(keyword: Keyword) -> Query:
        variants = [
            _term(term) if weight == 1 else Query.boost_query(_term(term), weight)
            for term, weight in keyword.terms.items()
        ]
        return variants[0] if len(variants) == 1 else Query.disjunction_max_query(variants)

    def _run(self, query: Query, limit: int) -> dict[int, float]:
        hits = self._searcher.search(query, limit, count=False).hits
        rows = self._searcher.fast_field_values("row", [address for _, address in hits])
        return {cast(int, row): score for row, (score, _) in zip(rows, hits, strict=True)}


def _term(term: str) -> Query:
    return Query.term_query(SCHEMA, "terms", term, index_option="freq")


def _any_of(queries: list[Query]) -> Query:
    return Query.boolean_query([(Occur.Should, query) for query in queries])


def _among(query: Query, rows: Collection[int]) -> Query:
    only = Query.const_score_query(Query.term_set_query(SCHEMA, "row", list(rows)), 0)
    return Query.boolean_query([(Occur.Must, query), (Occur.Must, only)])
