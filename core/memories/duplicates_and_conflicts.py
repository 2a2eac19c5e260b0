"""Tells whether one rule repeats another, contradicts it, or is only near it.

Two rules conflict if they are about the same thing and give different answers. `_read_wording`
marks each word of a rule as asked for, denied or a condition, and `_disagreements` tries each sign
of a conflict on two such readings. `benchmarks/relations.py` measures what a sign earns.
"""

import re
from collections.abc import Iterator
from dataclasses import dataclass
from functools import lru_cache
from itertools import product, zip_longest
from os.path import commonprefix

from memdesk.core.model import MARKDOWN_SUFFIXES, SHARED_FILE, Memory
from memdesk.core.model.review import Relation
from memdesk.core.store.tidy_rows import ListedMemory
from memdesk.core.text import rule_wording, words
from memdesk.core.text.similarity import overlap
from memdesk.core.text.words import any_of, pattern

# Without the model, the share of the shorter text's words that the other has is the measure.
_ONE_SUBJECT = 0.45
_SAME_MEANING = 0.75
_SAME_WORDS = 0.8
_MOSTLY = 0.7
_MOST_OWN_WORDS = 5
"""Two texts that each have more words of their own are about different things."""
_MOST_CHANGED_IN_A_SENTENCE = 6
_MOST_NAMED = 4
_MARKUP = re.compile(r"</?\w+>|^\s*\d+[.)] |[*_]", re.MULTILINE)
_NEXT_PART = re.compile(r"\n\n|\n(?= *(?:[-*+]|\d+[.)]) )")
_LEAD_IN = re.compile(r".*(?:\n|:\**\s)", re.DOTALL)
# A heading that names one of these says where its rules hold.
_SETTING = words.any_of(
    """production, prod, staging, development, dev, local, ci, linux, macos, windows, ios, android,
    frontend, backend, client, server"""
)
# What follows one of these is an answer. What follows "for" or "in" is what the rule is about.
_BEFORE_AN_ANSWER = ("use", "uses", "using", "with", "via", "is", "are", "to", "from", "at")

# As with tools, a project picks one of each line.
_PRODUCTS_AND_STYLES = """
    postgres/postgresql mysql mariadb sqlite mongodb
    redis memcached valkey
    kafka rabbitmq sqs nats
    react vue svelte angular
    django flask fastapi
    httpx aiohttp urllib
    esm commonjs/cjs
    markdown restructuredtext/rst asciidoc
    squash rebase
    tab/tabs space/spaces
    snake/snake_case camel/camelcase pascal/pascalcase kebab
    american british
"""
# These are everyday words too, so they count only where both texts say them of one thing.
_OPPOSITES = """
    yaml/yml toml json
    google numpy sphinx
    main master develop trunk
    lowercase/lower uppercase/upper capitalized/capitalised
    sentence title
    const let var
    named default
    cursor/cursors offset/offsets
    integer/integers float/floats decimal/decimals
    single double
    singular plural
    absolute relative
    sync/synchronous async/asynchronous
    public private
    mutable immutable
    static dynamic
    explicit/explicitly implicit/implicitly
    manual/manually/hand automatic/automatically/generated
    required/mandatory optional
    enable/enabled disable/disabled
    allow/allowed deny/denied
    include/included exclude/excluded
    true false
    on off
    before after
    above below
    first/beginning/top last/end/bottom
    inside outside
    same/existing separate
    ascending descending
    minimum maximum
    imperative/present past
    utc local
    daily/nightly weekly monthly
    monday/mondays tuesday/tuesdays wednesday/wednesdays thursday/thursdays friday/fridays
"""
_RIVALS = words.TOOLS + words.rivals(_PRODUCTS_AND_STYLES)
_ALL_RIVALS = _RIVALS + words.rivals(_OPPOSITES)
_CHOICES = frozenset(word for rivals in _ALL_RIVALS for word in rivals)
_KIND_OF_CHOICE = {word: f"choice {at}" for at, rivals in enumerate(_RIVALS) for word in rivals}

# A rule makes its point early, and the rest of a long text only brings chance matches.
_MOST_READ = 2000
_LABEL = pattern(r"([^\n:]{1,80}):\**\s")
_CONDITION = r"\b(?:unless|except|until|if|when|whenever|once|before|after)\b"
_CLAUSE_END = pattern(
    r"[.!?:](?=[\s*]|$)|[;\n()—–。；，]| --? |,(?= (?:and|so|not|never|use|just|only|\w+ it)\b)"
    rf"|\b(?:but|because|since|so|otherwise)\b|(?={_CONDITION})",
    re.IGNORECASE,
)
_AS_CONDITION = pattern(rf"{_CONDITION}(?:[^,]*,|.*)", re.IGNORECASE)

_WITHHOLDING = any_of(words.WITHHOLDING)
# These deny only as far as the next comma.
_ASIDES = any_of("without, over, instead of, rather than, in place of")
# These deny their whole clause, whose subject comes first: "SQLite is no longer supported".
_DISMISSING = any_of(
    r"""no longer, (?:is|are|now) (?:optional|forbidden|banned|prohibited|discouraged),
    (?:is|are|now) (?:disallowed|unnecessary|unsupported|obsolete|gone|rejected|frozen|legacy),
    (?:is|are|was|were|been) (?:now )?(?:dropped|deprecated|retired), (?:was|were|been) removed,
    (?:not|never|\w+n't) (?:be )?(?:used|allowed|needed|required|necessary|supported|permitted),
    not apply""",
    "ない|ません|않|마세요|금지",
)
# To prefer one thing over another denies the other. To iterate over it does not.
_PREFERRING = pattern(
    r"\b(?:prefer\w*|favou?r\w*|choose|use)\b[^.;]{0,80}?\b(over)\b|^\W*\w+ (over)\b"
    r"|\bprefer \0+ (to)(?= \0)",
    re.IGNORECASE,
)
_ADDING = any_of("also, as well, in addition, additionally")
_QUALIFYING = any_of("may, can, could, might, sometimes, optionally, only, if, unless, except")
# Where "on" is the opposite of off, "one" a number and "any" a type. Elsewhere they are fillers.
_NO_FILLER = pattern(
    r"(?:(?<=turn )|(?<=turned )|(?<=switch ))on\b|on(?= by |\W*$|[.,;])"
    r"|one(?= (?!of|that|which|by|is|in|for|to|with|per)\w)|(?<=the )any|any(?= type|\W*$)",
    re.IGNORECASE,
)
_SPELLED = "one two three four five six seven eight nine ten eleven twelve"
_NUMBERS = {word: str(value) for value, word in enumerate(_SPELLED.split(), 1)}
_NUMBER = pattern(r"v?(\d+(?:\.\d+)*)(?:\.x|[a-z]{1,3})?")
# None of these is a rule's answer: a block of code, a table, a link, a date, a ticket's number.
_CITED = pattern(
    r"```.*?(?:```|\Z)|^\|[^\n]*|https?://\S+|\]\([^)\s]+|[#\[]\d+|\b\d{4}-\d\d(?:-\d\d)?\b"
    r"|\b[A-Z]{2,}-\d{3,}|(?i:\b(?:PR|MR|pull request|issue|ticket|bug|commit|step|phase) \d\w*)",
    re.DOTALL | re.MULTILINE,
)
_FROM_A_WILDCARD = pattern(r"(?<![^/])[^/]*[*?\[{].*")
_ARTICLES = ("a", "an", "the", "our")

StoredRule = Memory | ListedMemory


@dataclass(frozen=True)
class Comparison:
    relation: Relation
    difference: str = ""
    """What a conflict rests on, the old words first: "10 → 40"."""


@dataclass(frozen=True)
class Word:
    """A word that carries meaning, with the part that it plays in its rule."""

    written: str
    stem: str
    is_name: bool
    """It is code or a flag."""
    is_cited: bool
    follows: str
    """The last filler before it, apart from articles: the "with" of "with git branch -d"."""
    denier: str | None
    """The negation that governs it."""
    is_condition: bool
    """It says when the rule holds, and so is neither asked for nor ruled out."""
    number: str | None


@dataclass(frozen=True)
class RuleWording:
    """What a rule asks for and what it rules out, as far as its words show."""

    words: tuple[Word, ...]
    """Those that carry meaning, in their order."""
    stems: frozenset[str]
    denials: tuple[list[Word], ...]
    requests: tuple[frozenset[str], ...]
    """The stems of each clause that it asks for."""
    asked: frozenset[str]
    denied: frozenset[str]
    negations: int
    label: frozenset[str]
    """Of a text such as "Billing: retry twice", what stands before the colon."""
    adds: bool
    """It stands beside an earlier rule: "also"."""
    qualifiers: frozenset[str]
    """With one of these it is weaker or narrower than without: "may", "only"."""

    def around(self, at: int) -> set[str]:
        """The stems of the two words on each side of a place, without numbers."""
        near = self.words[max(0, at - 2) : at] + self.words[at + 1 : at + 3]
        return {word.stem for word in near if not word.number}


def compare(old: StoredRule, new: StoredRule, closeness: float | None = None) -> Comparison:
    """Tell how two memories relate, and on which words a conflict rests.

    `closeness` is their cosine on the scale of `Hit.closeness`, or None without the model.
    """
    if _hold_in_other_places(old, new):
        return Comparison(Relation.RELATED)
    # What leads into two items of one list says nothing of how alike they are.
    lead_in = _LEAD_IN.match(commonprefix([old.text, new.text]))  # noqa: RUF071
    start = lead_in.end() if lead_in else 0
    ours, theirs = (_read_wording(each.text[start:], each.context) for each in (old, new))
    if _name_other_things(ours, theirs):
        return Comparison(Relation.RELATED)
    one, other = _wording(old), _wording(new)
    is_side_by_side = _written_together(old, new)
    difference = next(_disagreements(one, other, closeness, is_side_by_side), None)
    if difference:
        # A folder's own rule file is there to differ from the one above it.
        if is_side_by_side and old.paths != new.paths:
            return Comparison(Relation.RELATED)
        return Comparison(Relation.CONFLICT, difference)
    is_alike = overlap(ours.stems, theirs.stems) >= _SAME_WORDS or (closeness or 0) >= _SAME_MEANING
    adds_little = len(ours.stems & theirs.stems) >= _MOSTLY * len(theirs.stems)
    if is_alike and adds_little and _agree_in_detail(one, other):
        return Comparison(Relation.DUPLICATE)
    return Comparison(Relation.RELATED)


def words_of(text: str) -> list[str]:
    """A text's words, without its tags, emphasis and list numbers."""
    return re.findall(r"\w+", _MARKUP.sub(" ", text))


def is_reworded(old: Memory, new: Memory) -> bool:
    """Whether an item or a paragraph of the old text reads otherwise now. Others may be added."""
    parts = [words_of(part) for part in (new.context or "", *_NEXT_PART.split(new.text))]
    has_each_part = all(words_of(part) in parts for part in _NEXT_PART.split(old.text))
    return not has_each_part and words_of(old.text) != words_of(new.text)


def are_near_copies(one: StoredRule, other: StoredRule) -> bool:
    """Tell whether one text has all the other's words, only a few more, and the same meaning."""
    short, long = sorted(map(_wording, (one, other)), key=lambda wording: len(wording.stems))
    return (
        short.stems <= long.stems
        and compare(one, other).relation is compare(other, one).relation is Relation.DUPLICATE
    )


def _name_other_things(old: RuleWording, new: RuleWording) -> bool:
    """Tell whether two rules are about different things.

    Each has a label of its own, or they are one sentence said of unit and of browser tests.
    """
    if not (old.label <= new.stems or new.label <= old.stems):
        return True
    ours, theirs = (
        {
            (word.follows, following and following.stem)
            for word, following in zip_longest(one.words, one.words[1:])
            if word.stem not in other.stems
            and len(word.stem) > 1
            and all(word is not denial[0] for denial in one.denials)
            and word.follows not in _BEFORE_AN_ANSWER
            and not (word.number or word.written.casefold() in _CHOICES)
        }
        for one, other in ((old, new), (new, old))
    )
    return bool(ours & theirs) and len(old.stems ^ new.stems) <= _MOST_CHANGED_IN_A_SENTENCE


def _agree_in_detail(old: RuleWording, new: RuleWording) -> bool:
    """Tell whether two alike texts agree in negations, numbers and names. The model misses them."""
    particulars = {
        word.stem
        for word in new.words
        if word.number or word.is_name or word.written.casefold() in _CHOICES
    }
    return (
        old.negations == new.negations
        and all(
            denial[0].stem not in other.stems - other.denied
            for one, other in ((old, new), (new, old))
            for denial in one.denials
        )
        and particulars <= old.stems
        and (old.adds or not new.adds)
        and old.qualifiers == new.qualifiers
        and not _trade_places(old, new)
    )


def _trade_places(old: RuleWording, new: RuleWording) -> bool:
    """Tell whether they are the same sentence, with two words the other way round."""
    changed = [
        (a.stem, b.stem) for a, b in zip(old.words, new.words, strict=False) if a.stem != b.stem
    ]
    return len(old.words) == len(new.words) and len(changed) == 2 and changed[0] == changed[1][::-1]


def _disagreements(
    old: RuleWording, new: RuleWording, closeness: float | None, is_side_by_side: bool
) -> Iterator[str]:
    """The words on which they give different answers about one thing, the surest sign first."""
    # npm and pnpm are on the same subject.
    ours, theirs = (
        {_KIND_OF_CHOICE.get(it.written.lower(), it.stem) for it in each.words}
        for each in (old, new)
    )
    nearness = len(ours & theirs) / max(1, min(len(ours), len(theirs)))
    if closeness is not None and nearness < _SAME_WORDS:
        nearness = closeness
    own_words = min(len(ours - theirs), len(theirs - ours))
    is_an_addition = new.adds and not old.adds
    if nearness < _ONE_SUBJECT or own_words > _MOST_OWN_WORDS or is_an_addition:
        return
    # Rule files are meant to hold together, as a rule and its exception do. There, another number
    # or a "not" is nearly always about something else, unless the sentences are all but the same.
    if is_side_by_side and len(ours ^ theirs) > 2:
        yield from _other_choices(old, new, words.TOOLS)
        return
    yield from _other_numbers(old, new)
    yield from _other_choices(old, new, _ALL_RIVALS)
    if is_side_by_side and own_words:
        return
    yield from (f"{denied} → {asked}" for denied, asked in _reversals(old, new))
    yield from (f"{asked} → {denied}" for denied, asked in _reversals(new, old))
    yield from _other_answers(old, new)


def _own_words(wording: RuleWording, other: RuleWording) -> list[tuple[Word, set[str]]]:
    """The words that one rule asks for and the other does not, each with those around it."""
    theirs = {word.number or word.stem for word in other.words if not word.denier}
    return [
        (word, wording.around(at))
        for at, word in enumerate(wording.words)
        if not (word.denier or word.is_cited or (word.number or word.stem) in theirs)
    ]


def _other_numbers(old: RuleWording, new: RuleWording) -> Iterator[str]:
    """Each gives another number beside the same word."""
    ours, theirs = (
        [it for it in _own_words(*pair) if it[0].number] for pair in ((old, new), (new, old))
    )
    for (gone, around), (come, beside) in product(ours, theirs):
        if around & beside:
            was, now = ([it for it in wording.words if it.number] for wording in (old, new))
            # "2 and 4" against "4 and 8" is not 2 → 8.
            is_in_step = len(was) == len(now) <= _MOST_NAMED
            yield _describe_change(was, now) if is_in_step else _describe_change([gone], [come])


def _other_choices(
    old: RuleWording, new: RuleWording, among: list[dict[str, str]]
) -> Iterator[str]:
    """Each picks another of a set of rivals: npm and pnpm, before and after."""
    ours, theirs = (
        [each for each in _own_words(*pair) if each[0].written.casefold() in _CHOICES]
        for pair in ((old, new), (new, old))
    )
    for (gone, around), (come, beside) in product(ours, theirs):
        one, other = gone.written.casefold(), come.written.casefold()
        if one not in _KIND_OF_CHOICE and not around & beside:
            continue
        for rivals in among:
            if one in rivals and other in rivals and rivals[one] != rivals[other]:
                yield _describe_change([gone], [come])


def _reversals(denying: RuleWording, asking: RuleWording) -> Iterator[tuple[str, str]]:
    """One rules out what the other asks for. A denial's first word is what it is about."""
    # Two that rule out the same words are on one side.
    if denying.denied & asking.denied:
        return
    # So are two that pick the same tool, though one names the other's rival in passing.
    picked = {_KIND_OF_CHOICE.get(stem) for stem in denying.asked & asking.asked} - {None}
    denials = [it for it in denying.denials if _KIND_OF_CHOICE.get(it[0].stem) not in picked]
    for denial, request in product(denials, asking.requests):
        asked = [word for word in denial if word.stem in request]
        names = [word for word in denial if word.is_name]
        if denial[0] not in asked or (names and set(names).isdisjoint(asked)):
            continue
        is_about = len(asked) > 1 or len(denial) == 1 or names
        if is_about and any(word.stem not in denying.asked for word in asked):
            yield f"{denial[0].denier} {_quoted(asked)}", _quoted(asked)


def _other_answers(old: RuleWording, new: RuleWording) -> Iterator[str]:
    """The new one says nothing new, apart from a word or two where the old one gave its answer."""
    gone, come = (
        [word for word, _ in _own_words(one, other) if word.stem not in other.stems]
        for one, other in ((old, new), (new, old))
    )
    if not 0 < len(come) <= min(2, len(old.stems & new.stems)):
        return
    gone = [word for word in gone if word.follows == come[0].follows]
    # A name may come with its arguments.
    is_short = gone and sum(not word.is_name for word in gone[1:]) < 2
    if come[0].follows in _BEFORE_AN_ANSWER and is_short:
        yield _describe_change(gone, come)


def _describe_change(gone: list[Word], come: list[Word]) -> str:
    return f"{_quoted(gone)} → {_quoted(come)}"


def _quoted(found: list[Word]) -> str:
    return " ".join(list(dict.fromkeys(word.written[:40] for word in found))[:_MOST_NAMED])


def _hold_in_other_places(old: StoredRule, new: StoredRule) -> bool:
    """Tell whether they hold in different places, so that both can be true and both are needed."""
    here, there = (set(_SETTING.findall((it.context or "").casefold())) for it in (old, new))
    if here and there and here != there:
        return True
    ours, theirs = ([g for g in each.paths if not g.startswith("!")] for each in (old, new))
    return bool(ours and theirs) and not any(_globs_may_overlap(a, b) for a in ours for b in theirs)


def _written_together(old: StoredRule, new: StoredRule) -> bool:
    """Tell whether both come from one rule file, or from the rule files of the repository.

    The shared file is none of them, since each of its rules has an author of its own.
    """
    sources = {old.source or "", new.source or ""}
    if SHARED_FILE in sources or not all(it.lower().endswith(MARKDOWN_SUFFIXES) for it in sources):
        return False
    return len(sources) == 1 or not any(it.startswith(("/", "~")) for it in sources)


def _globs_may_overlap(one: str, other: str) -> bool:
    """Tell whether a file could match both, as far as their folders and endings show."""
    endings = {glob.rpartition("*.")[2] for glob in (one, other)}
    if "*." in one and "*." in other and len(endings) == 2 and all(map(str.isalnum, endings)):
        return False
    ours, theirs = _fixed_start(one), _fixed_start(other)
    return ours.startswith(theirs) or theirs.startswith(ours)


def _fixed_start(glob: str) -> str:
    """A glob's steps before its first wildcard. One with no slash matches in any folder."""
    if "/" not in glob:
        return ""
    return _FROM_A_WILDCARD.sub("", glob.removeprefix("./").strip("/") + "/")


def _wording(rule: StoredRule) -> RuleWording:
    return _read_wording(rule.text, rule.context)


@lru_cache(4096)
def _read_wording(text: str, heading: str | None) -> RuleWording:
    """Read a rule, under its heading, into the words that it asks for and denies."""
    text = text[:_MOST_READ].replace("’", "'")
    # Code is blanked, so that `--no-verify` denies nothing and a dot in it ends no sentence.
    prose = _blanked(words.CODE, text)
    uncited = _blanked(_CITED, text)
    negations = len(words.NEGATION.findall(prose) or _DISMISSING.findall(prose))
    # Under "Don't", a rule that itself says "never" means no more than that.
    is_forbidden = not negations and rule_wording.forbids(heading)
    # "Files (do not edit)" forbids what it says itself, and not what is listed under it.
    title = (heading or "").rpartition(rule_wording.HEADING_SEPARATOR)[2]
    ban = f"{title}:" if is_forbidden and len(re.split(r"[\s_]+", title)) <= 3 else None

    def read_words(start: int, end: int, denier: str | None, is_condition: bool) -> Iterator[Word]:
        follows = ""
        for found in words.WORD.finditer(text, start, end):
            written, at = found[0], found.start()
            lower, is_name = written.casefold(), prose[at] == "\0" or written.startswith("-")
            if lower in words.FILLERS and not (is_name or _NO_FILLER.match(prose, at)):
                follows = follows if lower in _ARTICLES else lower
                continue
            stem, is_cited = _stem(written), uncited[at] == "\0"
            digits = _NUMBER.fullmatch(stem)
            number = digits[1] if digits else None
            yield Word(
                written, stem, is_name, is_cited, follows, ban or denier, is_condition, number
            )

    spans = [tuple(read_words(*span)) for span in _spans(prose)]
    every = tuple(word for span in spans for word in span)
    stated = [[word for word in it if not (word.is_condition or word.is_cited)] for it in spans]
    denials = tuple(it for it in stated if it and it[0].denier)
    requests = tuple(frozenset(word.stem for word in it if not word.denier) for it in stated)
    label = _LABEL.match(text)
    return RuleWording(
        every,
        stems=frozenset(word.stem for word in every),
        denials=denials,
        requests=requests,
        asked=frozenset().union(*requests),
        denied=frozenset(word.stem for denial in denials for word in denial),
        negations=1 if is_forbidden else negations,
        label=frozenset(map(_stem, words.content_words(label[1])) if label else ()),
        adds=bool(_ADDING.search(prose)),
        qualifiers=frozenset(map(str.casefold, _QUALIFYING.findall(prose))),
    )


def _blanked(pattern: re.Pattern[str], text: str) -> str:
    """Fill each match with NULs, so that the rest of the text keeps its places."""
    return pattern.sub(lambda found: "\0" * len(found[0]), text)


def _clauses(prose: str) -> Iterator[tuple[int, int, bool]]:
    """The start and the end of each clause, and whether it is a condition."""
    start = 0
    for end, following in [*(it.span() for it in _CLAUSE_END.finditer(prose)), (len(prose), 0)]:
        if condition := _AS_CONDITION.match(prose, start, end):
            yield start, condition.end(), True
            start = condition.end()
        yield start, end, False
        start = following


def _spans(prose: str) -> Iterator[tuple[int, int, str | None, bool]]:
    """The text without its negations, in pieces, each with the negation that governs it."""
    for start, end, is_condition in _clauses(prose):
        if dismissal := _DISMISSING.search(prose, start, end):
            yield start, dismissal.start(), dismissal[0], is_condition
            yield dismissal.end(), end, dismissal[0], is_condition
            continue
        marks = [each.span() for each in words.NEGATION.finditer(prose, start, end)]
        if preferred := _PREFERRING.search(prose[start:end]):
            left, right = preferred.span(preferred.lastindex or 0)
            marks = sorted([*marks, (start + left, start + right)])
        at, denier = start, None
        for left, right in [*marks, (end, end)]:
            comma = prose.find(",", at, left)
            if denier and comma >= 0 and _ASIDES.fullmatch(denier):
                yield at, comma, denier, is_condition
                at, denier = comma, None
            yield at, left, denier, is_condition
            at, mark = right, prose[left:right]
            denier = None if denier and _WITHHOLDING.fullmatch(mark) else mark


def _stem(word: str) -> str:
    if word.startswith("-"):
        return word  # -d is not -D.
    word = word.casefold().removesuffix("'s")
    return _NUMBERS.get(word) or words.stem(word)
