"""What a reader asks for and is given: filters and the lines that spell them, hits and facts."""

import re
import shlex
from dataclasses import dataclass, field, replace
from datetime import datetime

from memdesk.core.errors import InvalidInput
from memdesk.core.model import Interval, Memory, MemoryType, Statement, Tier, id_prefix
from memdesk.core.model.activity import LogFilter
from memdesk.core.text import globs, limits
from memdesk.core.text.times import TimeRole, parse_moment

_SLIGHT = 0.05

NAMES = ("type", "tier", "tag", "author", "project", "source", "since", "before")
_PART = re.compile(rf'(?:({"|".join(NAMES)}):\s*)?(?:"([^"]*)"|(\S+))', re.IGNORECASE)
# In a query, `type: x`, `source://x` and `project::x` are what a program printed.
_IN_A_QUERY = re.compile(rf'(?<!\S)({"|".join(NAMES)}):(?:"[^"]+"|(?!:|//)[^\s"]+)(?!\S)', re.I)
_OF_ANY_VALUE = ("tag", "author", "project", "source")


@dataclass(frozen=True, kw_only=True)
class Filters:
    """What a reader asks to narrow by. A filter can only take memories away."""

    types: tuple[MemoryType, ...] = ()
    tiers: tuple[Tier, ...] = ()
    tags: tuple[str, ...] = ()
    author: str | None = None
    """A name, or `person` or `agent`."""
    project: str | None = None
    """Part of a project's name, or `global`."""
    source: str | None = None
    """The file that it was imported from, or a folder above that. `.` is any in a repository."""
    since: datetime | None = None
    before: datetime | None = None
    words: tuple[str, ...] = ()
    """Pieces that the text must hold."""


@dataclass(frozen=True)
class Reason:
    """One part of a hit's score."""

    label: str
    points: float
    brief: str
    """A word or two, for a row in a list."""


@dataclass(frozen=True)
class Hit:
    """A memory that a search found. Promise 4: it has no score but the sum of its reasons."""

    memory: Memory
    reasons: tuple[Reason, ...] = ()
    terms: frozenset[str] = frozenset()
    """The index terms that matched, for `terms.highlights`."""
    closeness: float | None = None
    """The cosine, rescaled so that unrelated texts give 0. None if it is not known."""
    word_strength: float = 0
    """Its BM25 score, where 1 is what a word that no other memory has earns at average length."""
    coverage: float = 0
    """The share of the query's words that it holds, weighted by rarity.

    Like the two above, it does not depend on the other hits, as the score does.
    """
    is_weak: bool = False
    """It fills the list, and would not have made the query on topic by itself."""
    is_cut: bool = False
    """Its text was shortened to fit a budget."""

    @property
    def score(self) -> float:
        return round(sum(reason.points for reason in self.reasons), 6)

    @property
    def main_reasons(self) -> list[Reason]:
        """The same sum to two places, in fewer words: the slight ones are added up as one."""
        main = [each for each in self.reasons if abs(each.points) > _SLIGHT]
        main = [replace(each, points=round(each.points, 2)) for each in main]
        rest = round(round(self.score, 2) - sum(each.points for each in main), 2)
        if rest:
            main.append(Reason("other", rest, "other"))
        return main


@dataclass(frozen=True)
class Results:
    hits: tuple[Hit, ...]
    pending_matches: int = 0
    """How many proposals would match once approved."""
    notice: str | None = None
    """Why the search was less than complete, and how to mend that."""
    omitted: int = 0
    """How many hits did not fit a budget."""
    is_keyword_only: bool = False
    """Meaning was not compared. With a notice and without this, some memories lack a vector."""

    @property
    def strong(self) -> list[Hit]:
        return [hit for hit in self.hits if not hit.is_weak]


def parse_filters(line: str, now: datetime) -> Filters:
    """Read a line such as `type:lesson since:7d pool`. Other words must be in the text."""
    given: dict[str, list[str]] = {name: [] for name in ("", *NAMES)}
    for name, quoted, bare in _PART.findall(limits.check_size("filter", line, limits.LABEL_BYTES)):
        if not name and bare.lower().removesuffix(":") in NAMES and bare.endswith(":"):
            raise InvalidInput(f"{bare} needs a value, as in type:lesson or since:7d.")
        given[name.lower()].append(quoted or bare)

    def several(name: str) -> list[str]:
        return [each for value in given[name] for each in value.split(",") if each]

    def last(name: str) -> str | None:
        return given[name][-1] if given[name] else None

    since, before = last("since"), last("before")
    return Filters(
        types=tuple(map(MemoryType.parse, several("type"))),
        tiers=tuple(map(Tier.parse, several("tier"))),
        tags=tuple(several("tag")),
        author=last("author"),
        project=last("project"),
        source=last("source"),
        since=parse_moment(since, now, TimeRole.START) if since else None,
        before=parse_moment(before, now, TimeRole.END) if before else None,
        words=tuple(given[""]),
    )


@dataclass(frozen=True)
class Query:
    """A search line, split into its text and its filters."""

    text: str = ""
    filters: Filters = field(default_factory=Filters)
    applied: str = ""
    """The filters, as they were typed."""
    remark: str | None = None
    """Why something that looks like a filter was left in the text."""


def parse_query(line: str, now: datetime) -> Query:
    """Take out the filters that are sound. The rest, such as `type:error`, is text to search."""
    applied: list[str] = []
    remarks: list[str] = []

    def take(match: re.Match[str]) -> str:
        try:
            parse_filters(" ".join([*applied, match[0]]), now)
        except InvalidInput as error:
            remarks.append(f"{match[0]} was searched as text. {error}")
            return match[0]
        applied.append(match[0])
        return ""

    text, taken = _IN_A_QUERY.sub(take, line), " ".join(applied)
    text = text.strip() if applied else text
    return Query(text, parse_filters(taken, now), taken, next(iter(remarks), None))


def as_pasted(line: str) -> str:
    """Quote what looks like a filter in a pasted line, such as the `tag:latest` of an error."""

    def quoted(match: re.Match[str]) -> str:
        return f'"{match[0]}"' if match[1].lower() in _OF_ANY_VALUE else match[0]

    return _IN_A_QUERY.sub(quoted, line) if _IN_A_QUERY.sub("", line).strip() else line


def parse_paths(line: str) -> tuple[str, ...]:
    """Read a line such as `src/api/, *.{ts,tsx}` into globs."""
    return tuple(globs.split(line))


def parse_trail(line: str) -> LogFilter:
    """Reads `session:3fa9 author:codex memory:9d08`. A bare word is an author."""
    given: dict[str, str] = {}
    try:
        parts = shlex.split(limits.check_size("filter", line, limits.LABEL_BYTES))
    except ValueError:
        raise InvalidInput("A quote is not closed. Close it, or take it out.") from None
    for part in parts:
        name, _, value = part.partition(":")
        if name.lower() in ("session", "memory"):
            given[name.lower()] = id_prefix(value, name.lower())
        else:
            given["actor"] = value if name.lower() in ("author", "agent") else part
    return LogFilter(**given)


@dataclass(frozen=True, kw_only=True)
class Question:
    """Asks what was believed at one time to be true at another."""

    subject: str | None = None
    """Any of an entity's names."""
    predicate: str | None = None
    as_of: datetime | None = None
    """When it was believed. None is now."""
    valid_at: datetime | None = None
    """When it was true. None is the as-of time."""


@dataclass(frozen=True)
class Fact:
    """One version of a fact, with when it was true and when it was believed."""

    memory: Memory
    valid: Interval
    believed: Interval
    was_believed: bool
    """At the question's as-of time."""
    was_true: bool
    """At the question's valid time."""

    @property
    def statement(self) -> Statement:
        # Masking a secret can take a separator with it.
        return Statement.read(self.memory.text) or Statement("?", "?", self.memory.text)


@dataclass(frozen=True)
class Entity:
    """A subject of facts, with its other names."""

    name: str
    aliases: tuple[str, ...]
    facts: int
