"""Keyword evidence for a query: candidates, which of its words each holds, and BM25 scores.

Tantivy picks the candidates. They are scored here, by statistics that no hidden memory can move.
"""

import math
from dataclasses import dataclass

import numpy as np
import tantivy
from numpy.typing import NDArray
from tantivy import Occur, Query

from memdesk.core.search import tokenizer
from memdesk.core.search.keyword_index import (
    EVERY_SCOPE,
    GLOBAL_SCOPE,
    NOT_ENGLISH,
    IndexSnapshot,
    any_of,
    both,
    rows_query,
    terms_query,
)
from memdesk.core.search.row_filter import Flags
from memdesk.core.search.tokenizer import ENGLISH_STOP_WORDS, Token
from memdesk.core.search.vectors import Rows
from memdesk.core.store.visibility import View
from memdesk.core.text.words import stem

# A float32 score holds 24 bits exactly.
_BITS = 24
_SATURATION, _LENGTH_WEIGHT = 1.2, 0.5
"""BM25's k1 and b."""
_RARITY_POWER = 1.5
"""Above BM25's 1, so that a few common words do not outweigh the one that matters."""
_LONGEST = 4
"""In mean lengths. Uses are counted only up to two, so length must stop counting too."""

_MOST_TERMS = 72
_COMPLETIONS = 12
_SHORTEST_PREFIX = 2
_NARROW_VIEW = 2000
"""So many rows can be named one by one in a few milliseconds."""
# A finished word that is also the start of others ("link", "linker") leads to them, faintly.
_LONGER_WORD_WORTH = 0.4
_CORRECTION_WORTH = 0.75
_FEW_WORDS = 3
_MOST_WORDS_TO_CORRECT = 12
_SHORTEST_TO_CORRECT = 4
_LENGTH_FOR_SLIPS = (6, 10)
"""From which length a word may have one wrong letter, and two. A shorter one only swaps two."""
_ASKING = ENGLISH_STOP_WORDS.union(
    """added anything decide decided everything happened learn learned learnt memories new noted
    notes remember remembered saved show work worked written wrote""".split()  # noqa: SIM905
)
# Common in talk and rare in notes, so that a store would take them for telling words.
_CHATTER = frozenset(
    """able actually again all already also anything because both each even every everything get
    gets go going got here just keep keeps let lets like look looks maybe more much need needs no
    not now off ok okay one only other out over own please rather instead really same say says see
    seems since something still sure thanks thing things think too try up very want wants way while
    yes""".split()  # noqa: SIM905
)
_CHATTER_WORTH = 0.3

_FEWEST = 20
"""A store of two memories cannot tell that a word in both is common."""
_USUAL_LENGTH = 20
_MOST_REMEMBERED = 50_000


@dataclass(frozen=True)
class IndexEntries:
    """What the index knows of some rows. Each array follows `rows`, which ascend."""

    rows: Rows
    held: NDArray[np.float64]
    """A line for each keyword that is present in the index: 1, a guess's worth, or 0."""
    is_repeated: Flags
    """Likewise. A third use of a word adds too little to be worth knowing."""
    is_english: Flags
    lengths: NDArray[np.intp]
    sequences: NDArray[np.intp]
    """Equal for the parts of one document or transcript, and 0 for other memories."""
    kinds: NDArray[np.intp]

    def sum_of(self, weights: list[float]) -> NDArray[np.float64]:
        """For each row, the sum of the weights of the keywords that it holds."""
        sums: NDArray[np.float64] = np.einsum("k,kn->n", weights, self.held)
        return sums


@dataclass(frozen=True)
class Keyword:
    """One word of a query, with the index's terms that it may stand for."""

    label: str
    """As it was typed."""
    forms: tuple[str, ...]
    """Its terms that the index has: one for each way to stem it."""
    guesses: tuple[str, ...]
    """The terms of words that it may be the start of, or a slip for."""
    guess_worth: float
    rarity: float
    is_exact: bool
    weight: float
    """Its share of the query: its rarity, or 0 if it names a time, which no note need spell out."""
    exact_share: float
    """If it is a whole identifier, path or flag, the share of the query's characters in it."""

    @property
    def terms(self) -> tuple[str, ...]:
        return self.forms + self.guesses


class WordStatistics:
    """BM25's statistics, counted over the approved memories of a view's projects.

    Tantivy's own count every entry, so text that nobody approved could steer the ranking through
    them.
    """

    def __init__(self, searcher: tantivy.Searcher, scopes: tuple[str, ...]) -> None:
        self.searcher = searcher
        self.counted = terms_query("counted_in", scopes)
        lengths = searcher.aggregate(self.counted, {"all": {"stats": {"field": "length"}}})["all"]
        self.mean_length: float = lengths["avg"] or _USUAL_LENGTH
        self.languages = [each for each in tokenizer.LATIN if searcher.doc_freq("languages", each)]
        self._memories = int(lengths["count"])
        self._frequencies: dict[tuple[str, ...], int] = {}

    def frequency(self, forms: tuple[str, ...]) -> int:
        """How many of the counted memories hold any of these terms."""
        if forms and forms not in self._frequencies:
            if len(self._frequencies) > _MOST_REMEMBERED:
                self._frequencies.clear()
            query = both(terms_query("terms", forms), self.counted)
            found = self.searcher.search(query, 1, count=True)
            self._frequencies[forms] = found.count or 0  # type: ignore[attr-defined]
        return self._frequencies.get(forms, 0)

    def rarity(self, frequency: int) -> float:
        """A word's weight: 1 if one memory has it, or none, and near 0 if all do."""
        memories = max(self._memories, _FEWEST)
        return _inverse_frequency(max(frequency, 1), memories) / _inverse_frequency(1, memories)

    def built_in_weight(self, term: str) -> float:
        """The weight that tantivy gives a term unasked."""
        frequency = self.searcher.doc_freq("terms", term)
        return _inverse_frequency(frequency, max(frequency, self.searcher.num_docs))


def word_statistics(index: IndexSnapshot, view: View) -> WordStatistics:
    """The statistics for a view's projects. They are kept for as long as the snapshot is."""
    own = (GLOBAL_SCOPE, *filter(None, (view.project, *view.superprojects)))
    scopes = (EVERY_SCOPE,) if view.all_projects else own
    if scopes not in index.statistics:
        index.statistics[scopes] = WordStatistics(index.searcher, scopes)
    statistics: WordStatistics = index.statistics[scopes]
    return statistics


class KeywordQuery:
    """Asks the index about one query's keywords."""

    def __init__(self, statistics: WordStatistics, text: str, time: range, visible: Flags) -> None:
        self._statistics, self._searcher = statistics, statistics.searcher
        self.keywords = read_keywords(statistics, text, time, visible)
        self.present = [keyword for keyword in self.keywords if keyword.terms]
        self._scored = any_of([self._scoring(keyword) for keyword in self.present])

    def best(self, visible: Flags, most: int) -> Rows:
        """The highest scoring rows among the visible ones, best first."""
        shown = int(np.count_nonzero(visible))
        # Naming each visible row costs about as much as passing over 50 hidden ones.
        if shown <= most or shown * shown <= 50 * (len(visible) - shown):
            return self._run(
                both(self._scored, rows_query(np.flatnonzero(visible).tolist())), most
            )[0]
        depth = (most + most // 8) * len(visible) // shown
        while True:
            rows, _, _ = self._run(self._scored, depth)
            kept = np.flatnonzero(visible.take(rows, mode="clip") & (rows < len(visible)))
            # Hidden rows must not use up places, so the search deepens until the list is full.
            if len(kept) >= most or len(rows) < depth:
                return rows[kept[:most]]
            depth *= 8

    def entries(self, rows: Rows) -> IndexEntries:
        """What the index knows of these rows: which keywords each holds, and its length.

        Each question is one bit of a constant score, so that one search answers many.
        """
        questions = [
            *(("terms", keyword.forms) for keyword in self.present),
            *(("terms", keyword.guesses) for keyword in self.present),
            *(("repeated", keyword.forms) for keyword in self.present),
            ("languages", (NOT_ENGLISH,)),
        ]
        asked = [at for at, (_, values) in enumerate(questions) if values]
        only, bits = rows_query(rows.tolist()), []
        for first in range(0, len(asked), _BITS):
            group = [terms_query(*questions[at]) for at in asked[first : first + _BITS]]
            tests = [
                (Occur.Should, Query.const_score_query(q, 1 << n)) for n, q in enumerate(group)
            ]
            query = Query.boolean_query([(Occur.Must, only), *tests])
            found, scores, addresses = self._run(query, max(1, len(rows)))
            order = np.argsort(found)
            shifted = scores[order].astype(np.intp) >> np.arange(len(group))[:, None]
            bits.append(shifted & 1 > 0)
        answers = np.zeros((len(questions), len(found)), np.bool_)
        answers[asked] = np.concatenate(bits)
        has_form, has_guess, is_repeated = np.split(answers[:-1], 3)
        worth = np.array([keyword.guess_worth for keyword in self.present])[:, None]
        held = np.maximum(has_form, has_guess * worth)
        columns = (self._column(name, addresses)[order] for name in ("length", "sequence", "kind"))
        return IndexEntries(found[order], held, is_repeated, ~answers[-1], *columns)

    def bm25(self, entries: IndexEntries) -> NDArray[np.float64]:
        """Each entry's BM25 score for the query."""
        relative = np.minimum(entries.lengths / self._statistics.mean_length, _LONGEST)
        damping = _SATURATION * (1 - _LENGTH_WEIGHT + _LENGTH_WEIGHT * relative)
        uses = np.where(entries.is_repeated, 2, 1)
        each = entries.held * uses * (_SATURATION + 1) / (uses + damping)
        rarities = np.array([keyword.rarity**_RARITY_POWER for keyword in self.present])
        scores: NDArray[np.float64] = np.einsum("k,kn->n", rarities, each)
        return scores

    def _scoring(self, keyword: Keyword) -> Query:
        worths = dict.fromkeys(keyword.guesses, keyword.guess_worth)
        worths |= dict.fromkeys(keyword.forms, 1)
        weight = keyword.rarity**_RARITY_POWER
        variants = [
            Query.boost_query(
                terms_query("terms", [term]),
                worth * weight / self._statistics.built_in_weight(term),
            )
            for term, worth in worths.items()
        ]
        return variants[0] if len(variants) == 1 else Query.disjunction_max_query(variants)

    def _run(
        self, query: Query, limit: int
    ) -> tuple[Rows, NDArray[np.float64], list[tantivy.DocAddress]]:
        hits = self._searcher.search(query, limit, count=False).hits
        addresses = [address for _, address in hits]
        return self._column("row", addresses), np.array([score for score, _ in hits]), addresses

    def _column(self, name: str, addresses: list[tantivy.DocAddress]) -> Rows:
        return np.array(self._searcher.fast_field_values(name, addresses), np.intp)


def read_keywords(
    statistics: WordStatistics, text: str, time: range, visible: Flags
) -> list[Keyword]:
    """Split a query into keywords, with completions and corrections for unknown words.

    `time` is where in the text a time is named, or an empty range.
    """
    located = list(tokenizer.tokens(text))
    spoken = tokenizer.languages_of(text)
    telling = [it for it in located if not _says_nothing(text[it.start : it.end], it, spoken)]
    tokens = {token.term: token for token in telling or located}
    unfinished = {token.term for token in located[-8:] if token.end == len(text)}
    # "What did we learn last week" asks for a time, and for nothing else.
    required = {
        token.term
        for token in located
        if not time or not (token.start in time or token.word in _ASKING)
    }
    whole, typed = _whole_identifiers(located), len("".join(text.split()))
    speller = _Speller(statistics, visible, len(tokens))
    keywords = []
    for term, token in tokens.items():
        label = text[token.start : token.end]
        possible = (term, *tokenizer.stems_of(label, statistics.languages))
        forms = tuple(each for each in possible if statistics.searcher.doc_freq("terms", each))
        frequency = statistics.frequency(forms)
        guesses, worth = speller.guesses(token, term in unfinished, is_known=frequency > 0)
        guesses = tuple(each for each in guesses if each not in forms)
        rarity = statistics.rarity(frequency or statistics.frequency(guesses))
        if token.word in _CHATTER:
            rarity *= _CHATTER_WORTH
        share = len(label) / typed if term in whole and not guesses else 0
        weight = rarity if term in required else 0
        keywords.append(
            Keyword(label, forms, guesses, worth, rarity, token.is_exact, weight, share)
        )
    if len(keywords) > _MOST_TERMS:  # A long paste is searched by its rarest words.
        present = [keyword for keyword in keywords if keyword.terms]
        # Words that only unapproved text has must not take the places of the others.
        present.sort(key=lambda each: (not statistics.frequency(each.forms), -each.rarity))
        return present[:_MOST_TERMS]
    return keywords


@dataclass(frozen=True)
class _Speller:
    """Finds the words that a half-typed or mistyped one may stand for."""

    statistics: WordStatistics
    visible: Flags
    words_in_query: int

    def guesses(self, token: Token, is_last: bool, is_known: bool) -> tuple[tuple[str, ...], float]:
        """Other terms that a word may stand for, and how much of it they are worth."""
        # An identifier that is found as typed is finished, and so is a known word that ends a
        # sentence. Trying longer ones would double the time that tantivy takes.
        is_finished = is_known and (token.is_exact or self.words_in_query > _FEW_WORDS)
        shortest = _SHORTEST_PREFIX + 1 if is_known else _SHORTEST_PREFIX
        if is_last and not is_finished and len(token.word) >= shortest:
            longer = _terms_of(self._completions(token.word))
            if is_known:
                return longer, _LONGER_WORD_WORTH
            corrections = () if self.statistics.frequency(longer) else self._corrections(token)
            return longer + corrections, _CORRECTION_WORTH if corrections else 1
        return () if is_known else self._corrections(token), _CORRECTION_WORTH

    def _completions(self, word: str) -> list[str]:
        commonest = self.statistics.searcher.terms_with_prefix
        longer = commonest("words", word, limit=_COMPLETIONS)
        if len(longer) == _COMPLETIONS:  # The words of hidden memories must take no place.
            rows = np.flatnonzero(self.visible)
            only = (
                rows_query(rows.tolist()) if len(rows) <= _NARROW_VIEW else self.statistics.counted
            )
            longer = commonest("words", word, filter_query=only, limit=_COMPLETIONS)
        return [each for each, _ in longer]

    def _corrections(self, token: Token) -> tuple[str, ...]:
        """Approved words that are a slip of the fingers away."""
        word = token.word
        is_a_word = word.isalpha() and len(word) >= _SHORTEST_TO_CORRECT
        if not is_a_word or self.words_in_query > _MOST_WORDS_TO_CORRECT:
            return ()
        from rapidfuzz import process
        from rapidfuzz.distance import OSA

        slips = sum(len(word) >= length for length in _LENGTH_FOR_SLIPS)
        near = [word[:at] + word[at + 1] + word[at] + word[at + 2 :] for at in range(len(word) - 1)]
        near = [each for each in near if self.statistics.searcher.doc_freq("words", each)]
        if slips:
            # Listing a letter's words takes a millisecond, so a longer query must start them right.
            start = word[: 1 if self.words_in_query <= _FEW_WORDS else 3]
            known = [each for each, _ in self.statistics.searcher.terms_with_prefix("words", start)]
            found = process.extract(
                word, known, scorer=OSA.distance, score_cutoff=slips, limit=None
            )
            near += [each for each, _, _ in found]
        return tuple(term for term in _terms_of(near) if self.statistics.frequency((term,)))


def _terms_of(words: list[str]) -> tuple[str, ...]:
    return tuple(dict.fromkeys(map(stem, words)))


def _says_nothing(label: str, token: Token, spoken: list[str]) -> bool:
    if token.word in ENGLISH_STOP_WORDS or tokenizer.is_single_unspaced(token):
        return True
    return any(tokenizer.is_stop_word(label.lower(), language) for language in spoken)


def _whole_identifiers(tokens: list[Token]) -> set[str]:
    """The terms of the identifiers that are not part of a longer one."""
    whole, reached = set(), 0
    for token in sorted(tokens, key=lambda it: (it.start, -it.end, it.term)):
        if token.is_exact and token.start >= reached:
            whole.add(token.term)
            reached = token.end
    return whole


def _inverse_frequency(frequency: int, memories: int) -> float:
    return math.log(1 + (memories - frequency + 0.5) / (frequency + 0.5))
