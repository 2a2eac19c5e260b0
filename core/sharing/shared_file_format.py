"""Reads and writes the items of .memdesk/shared.md, and of the list that is edited in $EDITOR.

Each item carries its key in a comment. In the editor, an item has as many lines as its text.

The shared file is laid out for git, which merges two changes only if an unchanged line parts them.
An item is one line, so that no merge blends two. It stands in a slot: a comment above it and a
blank line below, which outlive it. New slots go between a blank line and a comment, so a change
of one item touches no other change. Empty slots stay, since taking one out would touch two gaps.
"""

import json
import re
from collections.abc import Container, Iterable, Mapping
from dataclasses import dataclass, field, replace
from itertools import chain, count

from memdesk.core.errors import InvalidInput
from memdesk.core.imports.formats.source_entries import Record
from memdesk.core.model import Draft, Interval, Memory, MemoryType
from memdesk.core.model.triggers import TRIGGERS, Triggers
from memdesk.core.text import limits, times
from memdesk.core.text.similarity import text_hash

KEY = 12
_OPENING = """\
# Shared memories

<!-- Written by `memdesk share`. You can edit, add and remove items here. Leave the comments, even
the slot of an item that you remove: they let git merge. Each teammate reviews a change before
their agents see it. -->
"""
# Two additions in one gap, or two edits of one item, are a conflict whose answer is "keep both".
GIT_ATTRIBUTES = "shared.md merge=union\n"
_SLOT = re.compile(rf"<!--\s*slot\s+([0-9a-f]{{{KEY}}}|end)\s*-->\s*", re.IGNORECASE)
_LAST_SLOT = "end"
"""Always empty. It parts the last item from whatever is typed at the end of the file."""
_RULE = re.compile(r" ?([-*_])(?: *\1){2,}")
_BULLET = re.compile(r"(?! ?(?:[-*] *){3,}+\s*$)(\s*)(?:[-*+•]|\d{1,9}[.)])(?:\s+|$)")
"""A list marker, unless the line is a horizontal rule."""
# Chat tools and word processors put these in the place of spaces.
_ODD_SPACES = "\xa0\u2007\u202f\u3000\u200b\ufeff"
_SPACES = str.maketrans(dict.fromkeys(_ODD_SPACES, " "))
_MARKER = re.compile(rf"<!--\s*memdesk\s+([0-9a-f]{{{KEY}}})([^<>]*)-->", re.IGNORECASE)
_END = re.compile(rf"\s*<!--\s*end\s[0-9a-f]{{{KEY}}}\s*-->", re.IGNORECASE)
_CONFLICT = re.compile(r"<{7}(?: |$)")
_MISREAD_IN_TEXT = re.compile(r"&(?=#[0-9])|<(?=br>)|^\s")
_MISREAD_IN_HEADING = re.compile(r"&(?=#[0-9])|[*<\r\n]|^\s")
_BOLD_START = re.compile(r"(\*\*|__)(.+?)(?::\1|\1:?)\s*")
# Outside a code span, a formatter shortens fences, drops indentation and resolves references.
_REFORMATTED = re.compile(r"```|~~~|\t|  |<br> |&#")
_BACKTICKS = re.compile(r"`+")
_CODE_SPAN = re.compile(r"(`++)(.*)(?<!`)\1", re.DOTALL)
_STARTS_A_BLOCK = re.compile(r"\n(?:\s|```|~~~|[>|]|(?:[-*+]|#+|\d+[.)]) )")


@dataclass(frozen=True, kw_only=True)
class Content(Triggers):
    """The parts of a memory that are written into a list."""

    text: str
    type: MemoryType = MemoryType.NOTE
    tags: tuple[str, ...] = ()
    context: str | None = None
    valid: Interval | None = None

    @classmethod
    def of(cls, memory: Memory) -> "Content":
        same = ("type", "tags", "context", "valid", *TRIGGERS)
        return cls(text=_tidy(memory.text), **{name: getattr(memory, name) for name in same})

    @property
    def draft(self) -> Draft:
        same = ("text", "type", "tags", *TRIGGERS)
        return Draft(**{name: getattr(self, name) for name in same})

    def onto(self, memory: Memory) -> Memory:
        return replace(memory, **vars(self))

    @property
    def labels(self) -> dict[str, object]:
        labels = {
            "type": self.type is not MemoryType.NOTE and self.type,
            "tags": self.tags,
            "context": self.context,
            "valid_from": self.valid and times.iso(self.valid.start),
            "valid_to": self.valid and self.valid.end and times.iso(self.valid.end),
            **self.triggers,
        }
        return {name: value for name, value in labels.items() if value}

    @property
    def digest(self) -> str:
        return text_hash(json.dumps([self.text, self.labels])).hex()


@dataclass(frozen=True)
class ListItem:
    """One item as it stands in a list."""

    key: str | None
    """None for one that somebody typed in."""
    content: Content | InvalidInput = field(repr=False)
    line: int
    last_line: int

    @property
    def identity(self) -> str:
        """Its key, or for one that was typed in, the start of its content's hash."""
        if self.key or isinstance(self.content, InvalidInput):
            return self.key or ""
        return self.content.digest[:KEY]


def written(key: str, content: Content) -> str:
    """Write an item for the editor, on as many lines as its text has."""
    marker = _marker(key, content.labels)
    if "\n" not in content.text:
        return f"- {content.text} {marker}"
    return f"- {marker}\n" + re.sub(r"(?m)^(?=.)", "  ", f"{content.text}\n<!-- end {key} -->")


def items(text: str) -> list[ListItem]:
    """Read the items of the shared file, in either of its layouts, or of the editor's list."""
    lines = text.split("\n")
    slots = _slots(lines)
    return [
        _item(first, own, slots)
        for first, own in _item_lines(lines).items()
        if "".join(own).strip()
    ]


def _item_lines(lines: list[str]) -> dict[int, list[str]]:
    """Group the lines of each item, without bullet and indentation, by its first line's number."""
    groups: dict[int, list[str]] = {}
    item: list[str] = []
    indent = 0
    in_comment = False
    for number, typed in enumerate(lines, 1):
        if _CONFLICT.match(typed):
            raise InvalidInput(
                f"Line {number} starts a merge conflict. Resolve it; keep both if unsure."
            )
        line = typed.translate(_SPACES)
        bullet = _BULLET.match(line)
        if in_comment or (line.startswith("<!--") and not _END.match(line)):
            item = []
            in_comment = "-->" not in line
        elif bullet and (bullet[1] in ("", " ") or not item):
            item = groups[number] = [typed[bullet.end() :]]
            indent = min(max(bullet.end(), 2), 4)
        elif item and _continues(line, item[-1]):
            margin = len(line) - len(re.sub(rf"^(?:\t| {{0,{indent}}})", "", line))
            item.append(typed[margin:])
        else:
            item = []
    return groups


def keys_in(text: str) -> set[str]:
    """Collect the keys that a list names."""
    return {marker[1].lower() for marker in _MARKER.finditer(text)}


def rewritten(text: str, changes: Mapping[str, Content | None]) -> str:
    """Return the shared file with some items put in, replaced or, for None, taken out.

    An item with a key and no slot is given one. Every other line stays as it is.
    """
    if not text.strip():
        text = _OPENING
    lines = [*text.rstrip("\n").split("\n"), ""]
    slots = _slots(lines)
    present = items(text)
    unplaced = {key: content for key, content in changes.items() if content}
    # What each line becomes, so that the numbers of the others hold.
    becomes = [[line] for line in lines]
    for item in present:
        key = item.identity
        if key in changes:
            content = unplaced.pop(key, None)
        elif item.key and key not in slots and isinstance(item.content, Content):
            content = item.content
        else:
            continue
        own = [_one_line(key, content)] if content else []
        if key not in slots and (item.key or content):
            own.insert(0, _slot(key))
            if lines[item.last_line].strip():
                own.append("")
        for at in range(item.line, item.last_line):
            becomes[at] = []
        becomes[item.line - 1] = own
    for key in unplaced.keys() & slots.keys():
        becomes[slots[key]].append(_one_line(key, unplaced.pop(key)))
    if _LAST_SLOT not in slots:
        ends = [item.last_line for item in present] + [at + 1 for at in slots.values()]
        becomes.insert(max(ends, default=-1), ["", _slot(_LAST_SLOT)])
    lines = list(chain.from_iterable(becomes))
    if unplaced:
        _add_slots(lines, unplaced)
    return "\n".join(lines).rstrip("\n") + "\n"


def page(opening: str, listed: Iterable[tuple[str, Content]]) -> str:
    """Write the editor's list under its opening words."""
    return "\n".join([opening, *(written(key, content) for key, content in listed)]) + "\n"


def _add_slots(lines: list[str], additions: Mapping[str, Content]) -> None:
    """Insert new items, all in one gap. A random key picks it, so that two people seldom meet."""
    slots = sorted(_slots(lines).values())
    gaps = [at for at in slots if not lines[at - 1].strip()] or slots
    at = gaps[int(min(additions), 16) % len(gaps)]
    keys = sorted(additions, key=lambda key: (additions[key].context or "", key))
    lines[at:at] = (f"{_slot(key)}\n{_one_line(key, additions[key])}\n" for key in keys)


def _slot(key: str) -> str:
    return f"<!-- slot {key} -->"


def _slots(lines: list[str]) -> dict[str, int]:
    """Map each slot's key to the index of its line."""
    return {slot[1].lower(): at for at, line in enumerate(lines) if (slot := _SLOT.fullmatch(line))}


def _one_line(key: str, content: Content) -> str:
    """Write an item for the shared file.

    Its comment names each spelling that is used, so a text's own bold start or <br> is only text.
    """
    line = content.text
    labels = content.labels
    if "\n" in line:
        line = _escaped(line, _MISREAD_IN_TEXT).replace("\n", "<br>")
        labels["br"] = True
        if _REFORMATTED.search(line):
            taken = set(map(len, _BACKTICKS.findall(line)))
            ends = "`" * next(length for length in count(1) if length not in taken)
            line = f"{ends} {line} {ends}"
            labels["code"] = True
    if content.context:
        line = f"**{_escaped(content.context, _MISREAD_IN_HEADING)}:** {line}"
        labels["heading"] = True
        del labels["context"]
    return f"- {line} {_marker(key, labels)}"


def _escaped(text: str, misread: re.Pattern[str]) -> str:
    """Write what would be misread as numeric references, which Markdown shows as the characters."""
    return misread.sub(lambda found: f"&#{ord(found[0])};", text)


def _unescaped(text: str) -> str:
    return re.sub(r"&#([0-9]{1,5});", lambda found: chr(int(found[1])), text)


def _marker(key: str, labels: Mapping[str, object]) -> str:
    """Write an item's comment, with nothing in it that could end a comment."""
    spelled = json.dumps(labels, ensure_ascii=False) if labels else ""
    spelled = re.sub(f"(?<=-)-|[<>{_ODD_SPACES}]", lambda it: f"\\u{ord(it[0]):04x}", spelled)
    return " ".join(filter(None, ["<!-- memdesk", key, spelled, "-->"]))


def _continues(line: str, previous: str) -> bool:
    """Tell whether a line belongs to the item above it."""
    is_wrapped = bool(previous.strip()) and not line.startswith("#") and not _RULE.match(line)
    return not line.strip() or line[0] in " \t" or (is_wrapped and not previous.endswith("-->"))


def _item(first: int, lines: list[str], slots: Container[str]) -> ListItem:
    """Read an item from its lines, the first of which has that number."""
    while not lines[-1].strip():
        lines.pop()
    last = first + len(lines) - 1
    if len(lines) > 1 and _END.fullmatch(lines[-1].rstrip()):
        lines.pop()
    text = "\n".join(lines)
    key, labels, after = None, "", ""
    if marker := _marker_of(text):
        key, labels = marker[1].lower(), marker[2]
        text, after = text[: marker.start()], text[marker.end() :]
    # A formatter may have wrapped its one line.
    if key in slots and not _STARTS_A_BLOCK.search(text.rstrip()):
        text = " ".join(map(str.rstrip, text.split("\n")))
    try:
        return ListItem(key, _content(text, labels, after), first, last)
    except InvalidInput as error:
        return ListItem(key, error, first, last)


def _marker_of(text: str) -> re.Match[str] | None:
    """Find an item's comment: the last on the first line that has any, as a text may quote one."""
    marker = None
    for each in _MARKER.finditer(text):
        if marker and "\n" in text[marker.end() : each.start()]:
            break
        marker = each
    return marker


def _content(text: str, labels: str, after: str) -> Content:
    """Undo the spellings that an item's comment names. `after` is what was typed behind it."""
    try:
        fields = {**json.loads(labels.translate(_SPACES).strip() or "{}"), "tier": None}
    except (ValueError, TypeError, RecursionError):
        raise InvalidInput(
            'Its comment is damaged. After the key, write {"type": "lesson"}.'
        ) from None
    uses = Record(fields).value
    if uses("heading"):
        fields["context"] = None
        if heading := _BOLD_START.match(text):
            fields["context"] = _unescaped(heading[2])
            text = text[heading.end() :]
    if uses("code") and (span := _CODE_SPAN.fullmatch(text.strip())):
        text = span[2].strip()
    if uses("br"):
        text = _unescaped(text.replace("<br>", "\n"))
    text = " ".join(filter(None, (text.rstrip(), after.lstrip(" \t\xa0"))))
    record = Record({**fields, "text": _tidy(text) or " "})
    draft = record.draft()
    return Content(
        text=limits.check_text(draft.text),
        type=draft.type,
        tags=limits.check_tags(draft.tags),
        context=record.text("context", limits.REASON_BYTES),
        valid=record.validity(draft),
        **draft.triggers,
    )


def _tidy(text: str) -> str:
    """Trim a text as an editor may on saving, so that saving is never taken for an edit."""
    lines = "\n".join(map(str.rstrip, re.split(r"\r\n?|\n", text))).strip("\n")
    return lines if "\n" in lines else lines.strip()
