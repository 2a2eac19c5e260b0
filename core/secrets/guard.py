"""The guard: every text field is screened for secrets here before it may be written.

`Guard.screen` finds them, and `admit` applies the policy. `leaks` does the finding for a whole
file.
"""

import hashlib
import re
from bisect import bisect_right
from collections.abc import Collection, Iterator, Mapping, Sequence
from dataclasses import dataclass, field, replace
from itertools import accumulate
from typing import Any

from memdesk.core.errors import Find, InvalidInput, SecretRefused
from memdesk.core.model import Memory, Statement
from memdesk.core.model.activity import Action
from memdesk.core.model.secrets import Span
from memdesk.core.model.triggers import TRIGGER_LISTS
from memdesk.core.secrets.detection.detector import Detector
from memdesk.core.secrets.masking import mask, mask_repeats, with_excerpts
from memdesk.core.store import audit, finding_rows, memory_rows
from memdesk.core.store.audit import Transaction
from memdesk.core.store.database import Connection

# Paths and handles are full of generated names, and none is worth a doubt.
_NAMES = frozenset({"source", "place", "author", "session", "reviewer", "folder"})

_LONE_VALUE = re.compile(r"[ \t>]*(?:(?:[-*+•]|\d+[.)])[ \t]+)?[`*\"']*([^\s`]{6,200}?)[`*\"']*\s*")
_FENCE = re.compile(r"[ \t>]*(?:```|~~~)")
_UNDERLINE = re.compile(r"\s*[-=]{2,}\s*")
_LABEL = re.compile(r"\s*#.*|\s*\*\*.*\*\*\s*|.*(?:[:=]|\bis)[*_]*\s*")

_SINGLE_TRIGGERS = {
    "forbids": "forbids pattern",
    "unless": "unless pattern",
    "requires": "required command",
    "when": "when line",
}


@dataclass(frozen=True)
class Screening:
    """Some named texts and the secrets in them."""

    fields: Mapping[str, str] = field(repr=False)
    kinds: Mapping[str, str] = field(repr=False)
    """The kind of each distinct value, in order of appearance, and doubts last."""
    spans: Mapping[str, Sequence[Span]]
    doubted: frozenset[str] = field(default=frozenset(), repr=False)

    @property
    def sure(self) -> "Screening":
        """The screening without its doubts."""
        return self.restricted_to(self.kinds.keys() - self.doubted)

    @property
    def finds(self) -> list[Find]:
        """The first place of each value."""
        numbers = {value: number for number, value in enumerate(self.kinds, 1)}
        found = []
        for name, spans in self.spans.items():
            text = self.fields[name]
            for span, line, excerpt in with_excerpts(text, spans, self.kinds):
                if number := numbers.pop(text[span.start : span.end], None):
                    found.append(Find(number, span.kind, name, line, excerpt, span.sure))
        return found

    @property
    def masked(self) -> dict[str, str]:
        """The texts with each value masked, also where it recurs with nothing to give it away."""
        return {
            name: mask_repeats(mask(text, self.spans.get(name, ())), self.kinds)
            for name, text in self.fields.items()
        }

    def occurrences(self, name: str) -> list[Span]:
        """Every place of every value in one field, in order, also where another gave it away."""
        values = sorted(self.kinds, key=len, reverse=True)
        found = re.finditer("|".join(map(re.escape, values)), self.fields[name]) if values else ()
        return [Span(*it.span(), self.kinds[it[0]], it[0] not in self.doubted) for it in found]

    def value(self, number: int) -> str:
        """The secret with this number, as a refusal counts them from 1."""
        if not 1 <= number <= len(self.kinds):
            raise InvalidInput(
                f"The text has no finding number {number}. Use a number from the refusal, or none."
            )
        return list(self.kinds)[number - 1]

    def restricted_to(self, values: Collection[str]) -> "Screening":
        """The screening with only these secret values in it."""
        spans = {
            name: [span for span in spans if self.fields[name][span.start : span.end] in values]
            for name, spans in self.spans.items()
        }
        kinds = {value: kind for value, kind in self.kinds.items() if value in values}
        return Screening(self.fields, kinds, spans, self.doubted.intersection(kinds))


class Guard:
    """Finds and masks secrets, but for the values that a person has declared harmless."""

    def __init__(self, detector: Detector) -> None:
        self.detector = detector

    def screen(
        self, db: Connection, fields: Mapping[str, str], *, doubts: bool = False
    ) -> Screening:
        """Find the secrets in some named texts. With `doubts`, also what only may be one."""
        sure: dict[str, str] = {}
        doubted: dict[str, str] = {}
        spans: dict[str, list[Span]] = {}
        for name, text in fields.items():
            is_a_name = name in _NAMES or name.startswith("path ")
            for span in self.detector.find(text, doubts=doubts and not is_a_name):
                value = text[span.start : span.end]
                if value in sure or not finding_rows.is_harmless(db, _digest(value)):
                    (sure if span.sure else doubted).setdefault(value, span.kind)
                    spans.setdefault(name, []).append(span)
        doubted = {value: kind for value, kind in doubted.items() if value not in sure}
        kinds = sure | doubted
        # A value that is sure in one place is sure in all.
        for name in spans:
            values = ((span, fields[name][span.start : span.end]) for span in spans[name])
            spans[name] = [
                Span(it.start, it.end, kinds[value], value in sure) for it, value in values
            ]
        return Screening(fields, kinds, spans, frozenset(doubted))

    def mask(self, db: Connection, text: str, *, doubts: bool = True) -> str:
        """A text with each secret replaced by a marker."""
        return self.screen(db, {"text": text}, doubts=doubts).masked["text"]

    def label(self, text: str, most: int = 200) -> str:
        """Make a name safe to record: a client's, a session's, a file's. It is never refused."""
        text = text.encode(errors="replace").decode()
        return mask(text, self.detector.find(text))[:most]

    def passes(self, text: str) -> bool:
        """Whether a name holds no secret, and can be recorded as it is."""
        return self.label(text, most=len(text) + 1) == text

    def screen_stored(self, db: Connection, memory: Memory) -> Screening:
        """Screen a stored memory with its earlier texts, one of which may give a value away."""
        return self.screen(db, stored_fields(db, memory), doubts=True)


def admit(
    change: Transaction, screening: Screening, harmless: Sequence[int], refuse: bool
) -> Screening:
    """Apply the policy: declare the chosen values harmless, then refuse the rest or let them by.

    A doubt is never refused. Whatever is let by must be masked or reported.
    """
    declared = {screening.value(number) for number in harmless}
    rest = screening.restricted_to(screening.kinds.keys() - declared)
    if refuse and rest.sure.kinds:
        raise SecretRefused([it for it in screening.finds if it.sure and it.number not in harmless])
    for value in declared:
        declare_harmless(change, value, screening.kinds[value])
    return rest


def declare_harmless(
    change: Transaction, value: str, kind: str, memory: str | None = None
) -> bytes:
    """Record that a value is no secret, and return the hash that it is known by."""
    event = audit.get_event(change.db, change.log(Action.DECLARED_HARMLESS, memory, detail=kind))
    finding_rows.add_harmless(change.db, _digest(value), event.id)
    return _digest(value)


def forget_harmless(db: Connection, value: str) -> bool:
    """Drop a value's declaration, for an erasure. Returns whether there was one."""
    return bool(finding_rows.remove_harmless(db, _digest(value)))


def stored_fields(db: Connection, memory: Memory) -> dict[str, str]:
    """Every free text that a memory carries, with its earlier texts."""
    earlier = enumerate(memory_rows.revisions(db, memory.id), 1)
    return fields_of(memory) | {revision_field(position): each.text for position, each in earlier}


def revision_field(position: int) -> str:
    """The name of an earlier text, in a screening and in the secret report."""
    return f"earlier text {position}"


def fields_of(memory: Memory) -> dict[str, str]:
    """Every free text that a memory carries."""
    fields = {
        "text": memory.text,
        **{f"tag {number}": tag for number, tag in enumerate(memory.tags, 1)},
        **trigger_fields(memory),
        **{f"quote {number}": it.quote for number, it in enumerate(memory.said, 1)},
        "source": memory.source,
        "place": memory.place,
        "heading": memory.context,
        # A heading such as "Staging password" may be all that gives the value away.
        "text under its heading": memory.context and f"{memory.context}: {memory.text}",
        "workplace": memory.workplace,
        "author": memory.author.name,
        "session": memory.author.session,
        "reviewer": memory.reviewed_by,
        "reason": memory.review_reason,
    }
    if statement := memory.valid and Statement.read(memory.text):
        fields |= statement.readings
    return {name: text for name, text in fields.items() if text}


def trigger_fields(memory: Memory) -> dict[str, str]:
    """The texts of a memory's triggers, under names such as "stop 2"."""
    fields = {label: getattr(memory, name) or "" for name, label in _SINGLE_TRIGGERS.items()}
    for name in TRIGGER_LISTS:
        fields |= {f"{name[:-1]} {at}": it for at, it in enumerate(getattr(memory, name), 1)}
    return fields


def with_fields(memory: Memory, fields: Mapping[str, str]) -> Memory:
    """The memory with its free texts replaced by masked ones. It is the reverse of `fields_of`."""
    given: dict[str, Any] = {name: fields.get(label) for name, label in _SINGLE_TRIGGERS.items()}
    for name in ("tags", *TRIGGER_LISTS):
        given[name] = tuple(it for label, it in fields.items() if label.startswith(f"{name[:-1]} "))
    return replace(
        memory,
        **given,
        said=tuple(it._replace(quote=fields[f"quote {n}"]) for n, it in enumerate(memory.said, 1)),
        text=fields.get("text", ""),
        source=fields.get("source"),
        source_hash=None,  # It was taken over the secret too.
        place=fields.get("place"),
        context=fields.get("heading"),
        author=replace(memory.author, name=fields.get("author", ""), session=fields.get("session")),
        workplace=fields.get("workplace"),
        reviewed_by=fields.get("reviewer"),
        review_reason=fields.get("reason"),
    )


@dataclass(frozen=True)
class Leak:
    """A secret in a whole file, with where it starts and ends."""

    find: Find
    start: int
    last_line: int
    value: str = field(repr=False)


def leaks(guard: Guard, db: Connection, text: str) -> list[Leak]:
    """Every secret in a whole file's text, in order, also one that stands under its label."""
    text = text.encode(errors="replace").decode()
    spans = list(guard.screen(db, {"text": text}).spans.get("text", ()))
    starts = [span.start for span in spans]
    for span in _under_labels(guard, db, text):
        before = bisect_right(starts, span.end - 1)
        if not before or spans[before - 1].end <= span.start:
            spans.append(span)
    spans.sort(key=lambda span: span.start)
    values = {text[span.start : span.end] for span in spans}
    return [
        Leak(
            Find(number, span.kind, "text", line, excerpt),
            span.start,
            line + text.count("\n", span.start, span.end - 1),
            text[span.start : span.end],
        )
        for number, (span, line, excerpt) in enumerate(with_excerpts(text, spans, values), 1)
    ]


def _under_labels(guard: Guard, db: Connection, text: str) -> Iterator[Span]:
    """Read each word that has a line to itself as if it followed the label above it."""
    lines = text.split("\n")
    label, is_label = "", False
    starts = accumulate((len(it) + 1 for it in lines), initial=0)
    for line, start in zip(lines, starts, strict=False):
        if _FENCE.match(line) or _UNDERLINE.fullmatch(line):
            is_label = bool(label)
        elif line.strip():
            if is_label and (value := _LONE_VALUE.fullmatch(line[:400])):
                words = label.strip(" \t#*_:=>-").removesuffix(" is")
                reading = f"{words}: {value[1]}"
                found = guard.screen(db, {"text": reading}).spans.get("text", ())
                if found and found[-1].end > len(words) + 2:
                    yield Span(start + value.start(1), start + value.end(1), found[-1].kind)
            label = line[-300:]
            is_label = bool(_LABEL.fullmatch(label))


def _digest(value: str) -> bytes:
    return hashlib.sha256(value.encode(errors="surrogatepass")).digest()
