"""Splits memories and queries into what the keyword index holds. A query is never parsed.

A *word* is a piece of the text with its case and accents folded, and a *term* is its stem, or a
whole identifier. A *keyword*, in `keyword_scoring`, is a query's word and the terms it matches.
"""

import re
import unicodedata
from bisect import bisect_left, bisect_right
from collections import Counter
from collections.abc import Collection, Iterable, Iterator
from functools import cache, lru_cache
from itertools import accumulate
from typing import NamedTuple

import tantivy

from memdesk.core.text.words import SCRIPTS, UNSPACED, stem, stem_in

FORMAT = 5
"""Raise this when the terms of any text change, so that existing indexes are rebuilt."""

_LONGEST = 80
# Accents, Hebrew's and Arabic's optional vowels, and Arabic's stretching stroke.
_MARKS = "\u0300-\u036f\u0591-\u05bd\u05bf\u05c1\u05c2\u05c7\u0640\u064b-\u065f\u0670"
# Python's \w leaves out those, and the vowel signs of Indic scripts.
_LETTER = rf"(?:[^\W_{UNSPACED}]|[{_MARKS}\u0900-\u0963\u0966-\u0dff])"
_TOKEN = re.compile(
    rf"""
      (?P<unspaced>[{UNSPACED}]+)
    | (?<!\w)(?P<language>[A-Za-z]{{1,9}}(?:\+\+|\#(?!\w))|\.(?i:net)\b)
    | (?P<dashes>(?<![\w-])--?(?=[A-Za-z]))?
      (?P<body>{_LETTER}+(?:(?:_+|[-./@]|::?){_LETTER}+)*)
      (?:['’](?i:s|t|d|m|ll|re|ve)\b)?
    """,
    re.VERBOSE,
)
_WORD = re.compile(rf"{_LETTER}+")
_INNER_NAMES = (re.compile(r"[^/:@]+"), re.compile(r"[^-./:@]+"))
_HUMP = re.compile(r"[A-Z]+(?![a-z])|[A-Z]?[a-z]+|\d+")
# The Cyrillic short i is a letter of its own, which the Russian stemmer needs.
_ACCENTS = re.compile(f"(?!(?<=\u0438)\u0306)[{_MARKS}]")
_UNDECOMPOSED = str.maketrans({"ø": "o", "ł": "l", "đ": "d", "\u0131": "i", "æ": "ae", "œ": "oe"})
_CHUNK = re.compile(r"\S+")
_VERSION = re.compile(r"\d+(?:\.\d+){1,3}")
_NUMBER = re.compile(r"\d+")
_LANGUAGE_MARK = "|"

ENGLISH_STOP_WORDS = frozenset(
    """a about am an and any are aren as at be been being but by can could did didn do does doesn
    don for from had has have he her him his how i if in into is isn it its me my of on or our s
    she should so some than that the their them then there these they this those to us was wasn we
    were what when where which who whom whose why will with would you your""".split()  # noqa: SIM905
)
LATIN = (
    *("danish", "dutch", "finnish", "french", "german", "hungarian", "italian", "norwegian"),
    *("portuguese", "romanian", "spanish", "swedish", "turkish"),
)
"""Those that share English's script, so that a word alone does not tell how to stem it."""

# Tantivy has a list for each of the others.
_STOP_WORDS = {
    "arabic": "في من على إلى عن أن إن أو هذا هذه ذلك التي الذي ما لا مع هو هي كان كل كيف هل قد ثم",
    "greek": "ο η το οι τα του της των τον την και να με σε για από που δεν είναι θα στο στη στην "
    "ένα μια πώς τι",
    "romanian": "și în la de cu pe un o este sunt nu să se din pentru care mai sau ce cum după ale",
    "tamil": "ஒரு மற்றும் இந்த அந்த இது அது என்று என்ன எப்படி அல்லது",
    "turkish": "ve bir bu şu için ile de da mi mı ne çok daha gibi veya ama değil nasıl olarak",
}
# Stop words somewhere, and also English words or a developer's. They are no sign of a language.
_ALSO_ENGLISH = frozenset(
    """ad ai al all also alt ans are au aux av az bare bin bis blot care ce ci col com come con cos
    cu dan dat del dem den di dig dir doe dog door dos du e ed eg el ele em end er era es eu fa fast
    fora fu fur ha ham han hans hat hay ho hun id im ins io ja je jo ko li lo man mas meg men met mi
    mig min mine mit mod mon most mot ne ned no non nos nu num ob og om op os oss over par pe per
    pod qual sa sans sea ser ses si sig sin sine sit so som son soy sta su sue sui sum tag te tem ti
    til till todo toe ton tu tue ud um under uno ut van var vars vi via vid vs want war wat ya
    yo""".split()  # noqa: SIM905
)
_LOOKED_AT = 2000
_PLAIN_WORD = re.compile(r"(?<![^\s(¿¡«\"])[^\W\d_]+(?=[\s,;:!?)'’]|\.?$|\.\s)")
_CODE = re.compile(r"`[^`]*`")
_OTHER_SCRIPT = re.compile(r"[^\W\d_\u0000-\u024f\u1e00-\u1eff\uff21-\uff5a]")
_LATIN_WORD = re.compile(r"[A-Za-z]+")
_ACCENTED = re.compile("[\u00c0-\u00d6\u00d8-\u00f6\u00f8-\u024f\u0300-\u036f]")
_LETTERS_IN_A_WORD = 3


class Token(NamedTuple):
    """One term of a text, with where it stands."""

    term: str
    word: str
    """Folded but not stemmed: what a half-typed word is completed to."""
    start: int
    end: int
    is_exact: bool = False
    """A whole identifier, path or flag, as opposed to a word or a part."""


def tokens(text: str) -> Iterator[Token]:
    """Each token of a text, in order."""
    for chunk in _CHUNK.finditer(text):
        at = chunk.start()
        for term, word, start, end, is_exact in _chunk_tokens(chunk[0]):
            yield Token(term, word, at + start, at + end, is_exact)


def terms_and_words(text: str) -> tuple[list[str], set[str]]:
    """A text's index terms, and the unstemmed words that a prefix is completed to."""
    found = [token for chunk in text.split() for token in _chunk_tokens(chunk)]
    return [token.term for token in found], {token.word for token in found}


def stems_of(word: str, among: Iterable[str]) -> list[str]:
    """A word's further terms: its stem in each of these languages."""
    return [_in_language(word, each) for each in among] if word.isalpha() else []


def all_stems_of(text: str, among: Collection[str]) -> list[str]:
    """The stems of all of a text's words, in each of these languages."""
    words = _WORD.findall(unicodedata.normalize("NFKC", text)) if among else []
    return [term for word in words for term in stems_of(word[:_LONGEST], among)]


def highlights(text: str, terms: Collection[str]) -> list[tuple[int, int]]:
    """Where a text holds any of these terms, as starts and ends."""
    if not terms:
        return []
    among = {term.partition(_LANGUAGE_MARK)[0] for term in terms if _LANGUAGE_MARK in term}
    return [
        (start, end)
        for term, _, start, end, _ in tokens(text)
        if any(each in terms for each in (term, *stems_of(text[start:end], among)))
    ]


def is_single_unspaced(token: Token) -> bool:
    """Whether a token is one character of a script that is written without spaces."""
    return bool(re.fullmatch(f"[{UNSPACED}]", token.term))


@lru_cache(maxsize=50_000)
def _in_language(word: str, language: str) -> str:
    # Stemmers know endings by their accents, so those are folded afterwards.
    spelled = unicodedata.normalize("NFKC", word).lower()
    return f"{language}{_LANGUAGE_MARK}{_fold(stem_in(language, spelled))}"


def _chunk_tokens(chunk: str) -> list[Token]:
    return _remembered(chunk) if len(chunk) <= _LONGEST else _split(chunk)


def _split(chunk: str) -> list[Token]:
    """Wide, narrow and decomposed characters are read as the usual ones."""
    usual = unicodedata.normalize("NFKC", chunk)
    if usual == chunk:
        return list(_split_usual(chunk))
    # Fully decomposed, both are the same text, which ties each place in one to the other.
    before, after = (
        [0, *accumulate(len(unicodedata.normalize("NFKD", each)) for each in text)]
        for text in (chunk, usual)
    )
    return [
        token._replace(
            start=bisect_right(before, after[token.start]) - 1,
            end=bisect_left(before, after[token.end]),
        )
        for token in _split_usual(usual)
    ]


_remembered = lru_cache(maxsize=50_000)(_split)


def _split_usual(chunk: str) -> Iterator[Token]:
    for match in _TOKEN.finditer(chunk):
        start = match.start()
        if run := match["unspaced"]:
            for at in range(len(run)):
                for piece in {run[at], run[at : at + 2]}:
                    yield Token(piece, piece, start + at, start + at + len(piece))
        elif language := match["language"]:
            yield _exact(language, start)
        elif match["dashes"] == "-":
            flag = chunk[start : match.end("body")][:_LONGEST]  # Its case is kept: -d is not -D.
            yield Token(flag, flag, start, start + len(flag), is_exact=True)
            if len(flag) > 3:
                yield from _name(match["body"], match.start("body"))
        else:
            if match["dashes"]:
                yield _exact(chunk[start : match.end("body")], start)
            yield from _name(match["body"], match.start("body"))


def _name(name: str, start: int) -> Iterator[Token]:
    """A word, or an identifier or path: whole, then the names inside it, then their words."""
    if name[0] in "vV" and _VERSION.match(name, 1):
        name, start = name[1:], start + 1
    words = list(_WORD.finditer(name))
    if len(words) > 1:
        inner = {m.span() for pattern in _INNER_NAMES for m in pattern.finditer(name)}
        for version in _VERSION.finditer(name):  # 2.49.0 is also a 2.49.
            numbers = list(_NUMBER.finditer(name, *version.span()))
            inner |= {(version.start(), number.end()) for number in numbers[1:]}
        for begin, end in sorted({(0, len(name)), *inner} - {word.span() for word in words}):
            yield _exact(name[begin:end], start + begin)
    for word in words:
        at = start + word.start()
        humps = list(_HUMP.finditer(word[0])) if word[0].isascii() else []
        yield _word(word[0], at, is_exact=len(humps) > 1 and len(word[0]) > 4)
        # Many humps mean a hash or a random id, whose pieces are noise.
        if 1 < len(humps) <= max(2, len(word[0]) / 2.5):
            yield from (_word(hump[0], at + hump.start()) for hump in humps if len(hump[0]) > 1)


def _word(word: str, start: int, is_exact: bool = False) -> Token:
    folded = _fold(word)
    return Token(stem(folded), folded, start, start + len(word), is_exact)


def _exact(name: str, start: int) -> Token:
    folded = _fold(name)
    return Token(folded, folded, start, start + len(name), is_exact=True)


def _fold(word: str) -> str:
    if word.isascii():
        return word.lower()[:_LONGEST]
    bare = _ACCENTS.sub("", unicodedata.normalize("NFKD", word.casefold())) or word
    return unicodedata.normalize("NFC", bare).translate(_UNDECOMPOSED)[:_LONGEST]


def languages_of(text: str, lead: int = 1) -> list[str]:
    """The languages whose stop words it has most of, if that is `lead` more than of English's."""
    votes: Counter[str] = Counter()
    for word in _PLAIN_WORD.findall(_CODE.sub(" ", text[:_LOOKED_AT])):
        if not word[1:].isupper():  # MIT and UN are names.
            votes.update(_votes(word.lower()))
    most = max(votes.values(), default=0)
    return [each for each in votes if votes[each] == most >= votes["english"] + lead]


def stemming_languages(text: str) -> list[str]:
    """The languages of `LATIN` that a memory may be in, and so is stemmed in.

    Close relatives are often not told apart.
    """
    if spoken := languages_of(text):
        return [each for each in spoken if each in LATIN]
    opening = text[:_LOOKED_AT]
    is_terse = _ACCENTED.search(opening) and ENGLISH_STOP_WORDS.isdisjoint(opening.lower().split())
    return list(LATIN) if is_terse else []


def is_english(text: str) -> bool:
    """Whether an English model can read a text. Code and names count as English."""
    opening = text[:_LOOKED_AT]
    if not opening.isascii():
        words = len(_OTHER_SCRIPT.findall(opening)) / _LETTERS_IN_A_WORD
        if words > len(_LATIN_WORD.findall(opening)) / 2:
            return False
    # One odd word, such as a program's name, must not cost English text its meaning.
    return not languages_of(text, lead=2 if opening.isascii() else 1)


def is_stop_word(word: str, language: str) -> bool:
    """Whether a word, in lower case and with its accents, is a stop word of a language."""
    if language in _STOP_WORDS:
        return word in _STOP_WORDS[language].split()
    return not _without_stop_words(language).analyze(word)


@lru_cache(maxsize=50_000)
def _votes(word: str) -> tuple[str, ...]:
    is_doubtful = word in _ALSO_ENGLISH or (word.isascii() and len(word) == 1)
    if is_doubtful and word not in ENGLISH_STOP_WORDS:
        return ()
    others = LATIN if word.isascii() else (*LATIN, *SCRIPTS)
    found = tuple(each for each in others if is_stop_word(word, each))
    return (*found, "english") if word in ENGLISH_STOP_WORDS else found


@cache
def _without_stop_words(language: str) -> tantivy.TextAnalyzer:
    builder = tantivy.TextAnalyzerBuilder(tantivy.Tokenizer.raw())
    return builder.filter(tantivy.Filter.stopword(language)).build()
