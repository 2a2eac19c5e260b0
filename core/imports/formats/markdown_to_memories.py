"""Turns a Markdown file into notes that each make sense alone. A decision record becomes one.

Of decision records it reads Nygard's form, MADR, and logs that label the parts of each entry in
place of headings. What a tool generated is skipped.
"""

import re
from collections import Counter, defaultdict
from collections.abc import Callable, Container, Iterable, Iterator, Sequence
from dataclasses import replace
from datetime import datetime
from itertools import groupby, zip_longest
from pathlib import PurePath
from typing import Any

from memdesk.core.errors import InvalidInput
from memdesk.core.imports.formats import known_rule_files
from memdesk.core.imports.formats.known_rule_files import Conditions, Frontmatter
from memdesk.core.imports.formats.markdown_parser import (
    LEADS_IN,
    Block,
    blocks,
    is_prose,
    joined,
    split_frontmatter,
)
from memdesk.core.imports.formats.source_entries import (
    LapsedDecision,
    Malformed,
    Note,
    Record,
    Skipped,
    SourceEntry,
    fact_draft,
    type_and_tags,
)
from memdesk.core.model import Draft, MemoryType
from memdesk.core.text import rule_wording

_SMALL = 700
"""The characters up to which a lead-in and all that follows it are one piece."""
_LARGE = 2400
"""The same for a numbered procedure, and for an item with what is nested in it."""
_TABLE_ROWS = 20
# Claude Code follows a rule with these two paragraphs.
_REASONS = re.compile(r"[*_]{0,2}(?:why|how to apply)[*_]{0,2}:", re.IGNORECASE)

_LONGEST_INTRODUCTION = 500
_ONE_SENTENCE = 120
_MOST_FRONTMATTER = 16 * 1024
_LOCAL_LINK = re.compile(
    r"[*_]{0,2}\[[^\[\]\n]*\]\((?:#[^()\n]*|[^():\n]{1,300}\.md(?:#[^()\n]{0,300})?)\)[*_]{0,2}"
)
# Claude Code's @includes and preamble, a refused key's armour, and badges.
_SAYS_NOTHING = re.compile(
    r"@(?=README|(?:\\ |\S)*[./])(?:\\ |\S)++|-----(?:BEGIN|END) [A-Z ]+-----"
    r"|This file provides guidance to Claude Code.{0,100}"
    r"|(?:\[?!\[[^\[\]]*\]\([^()]*\)(?:\]\([^()]*\))? *)+"
)
_OBSERVATION = re.compile(r"\[([^\[\]()\n]{2,40})\] +(\S.*)", re.DOTALL)
# basic-memory's rule: a label is one word or is quoted, and only one remark in brackets may follow.
_RELATION = re.compile(
    r"""("[^"\n]{1,60}"|'[^'\n]{1,60}'|[^\s\[`]{0,60}) *\[\[([^\[\]\n]+)\]\]"""
    r"(?: *\(((?:[^()\n]|\([^()\n]*\))*)\))?"
)
_TAG = re.compile(r"(?<!\S)#([^\W\d][\w/-]*)")
_LAST_TAGS = re.compile(r"(?: #[^\W\d][\w/-]*+){1,50}+(?=(?: \([^()]*\))?\Z)")
_BASIC_MEMORY_SECTIONS = ("observations", "relations")
_CONFLICT = re.compile(r"(?m)^<{7} ")
_FENCED = re.compile(r"(?ms)^[ \t]*(```|~~~).*?(?:^[ \t]*\1|\Z)")
_DATES = ("created", "date", "modified")

_COMMENT_LINE = re.compile(r"\s*<!--(.{1,300}?)-->\s*")
_SURE_MARKER = re.compile(r"<(?:!--)?(/?)(toc|claude-mem-context)(stop)?(?:--)?>", re.IGNORECASE)
_OPENS = {"begin", "start"}
_MARKS = {"begin", "start", "end", "stop"}
# Tools mark the part that is left to people in the same way, and so do linters.
_BY_HAND = {"manual", "custom", "user", "team", "project", "local", "region"}
_CONTENTS = re.compile(r"\W*(?:(table of contents|toc)|contents|index|on this page)\W*", re.I)
_GREETING = re.compile(r"Welcome to (?:[^.!?:;`]|[.:]\S){1,200}[.!]?")

_NAMES = {
    "decision": r"(?:the )?decision(?: outcome| made)?",
    "reason": r"rationale|reason(?:s|ing)?|why|justification",
    "context": r"context(?: (?:and|&) problem(?: statement)?)?|problem(?: statement)?|background",
    "status": r"status",
    "aside": r"""(?:\w+ )?consequences|confirmation|validation|implications|date|deciders
        |(?:considered )?(?:options|alternatives)(?: considered)?|trade-?offs|impact""",
}
_ANY = "|".join(f"(?P<{part}>{names})" for part, names in _NAMES.items()).replace("\n        ", "")
_HEADING = re.compile(rf"^[\W\d]{{0,8}}(?:{_ANY})\W{{0,4}}?(?::\s*|$)", re.IGNORECASE)
_LABEL = re.compile(rf"^[*_]{{0,2}}(?:{_ANY})[*_]{{0,2}}:[*_]{{0,2}}\s*", re.I | re.MULTILINE)
_STATUS_CELL = re.compile(r"^\W{0,4}status[*_ ]{0,4}\|([^|\n]+)", re.I | re.MULTILINE)
_LINK = re.compile(r"\[([^\[\]\n]*)\]\([^()\n]*\)")
_ABOUT_ANOTHER = re.compile(
    r"\b(?:super[sc]edes|replaces|amends|clarifies|part(?:ial)?ly)\b.*|(?<=ed by ).*"
)
_VERDICT = re.compile(
    r"""\b(?:accepted|approved|adopted|decided|implemented|active
    |(?P<lapsed>super[sc]eded|replaced|deprecated|obsolete|rejected|declined|withdrawn|abandoned
    |reverted|dead|retired|cancell?ed|proposed|proposal|draft|pending|open|deferred|on\ hold
    |(?:in|under)\ (?:review|discussion)
    |not\ (?:yet\ )?(?:accepted|approved|adopted|decided)))\b""",
    re.VERBOSE,
)

Piece = list[Block]
"""Blocks that only make sense together."""


def frontmatter_of(text: str) -> Frontmatter:
    return Frontmatter(split_frontmatter(text)[0][:_MOST_FRONTMATTER])


def read(
    text: str, file: PurePath, place: PurePath | None = None, when: str | None = None
) -> Iterator[SourceEntry]:
    """Turn a Markdown file into notes.

    `place` is its path from the top of its project. With `when`, its rules are on request.
    """
    if "<<<<<<<" in text and _CONFLICT.search(_FENCED.sub("", text)):
        raise InvalidInput("It holds git's conflict markers. Resolve the conflict first.")
    head = frontmatter_of(text)
    conditions = known_rule_files.conditions_of(head, file, place)
    page = _Page(head, file, replace(conditions, when=conditions.when or when))
    dates = Record({name: head.word(name) for name in _DATES})
    try:
        page.created_at = next(filter(None, map(dates.moment, _DATES)), None)
    except InvalidInput as error:
        yield Malformed(line=1, why=f"{error} The file's notes are dated today instead.")
    found = blocks(text)
    skipped = skipped_lines(text, found)
    entries: list[SourceEntry] = []
    in_records: set[int] = set()
    for record, lapse in find_decision_records(found, page.title, head.word("status")):
        entries.append(page.decision(record, lapse))
        in_records.update(record.lines)
    loose = [block for block in found if block.line not in in_records]
    entries += map(page.note, _cut(loose, skipped, file))
    if not entries and head.text("description"):
        whole = Block("paragraph", head.text("description"), 1, text.count("\n") + 1)
        entries.append(page.note(whole))
    reported = None
    for entry in sorted(entries, key=lambda entry: entry.line):
        if isinstance(entry, Note) and entry.line in skipped and entry.last_line in skipped:
            what = skipped[entry.line]
            why = None if what == reported else f"Skipped {what}."
            entry = Skipped(line=entry.line, text=entry.draft.text, why=why)
            reported = what
        yield entry


class _Page:
    """Makes notes that carry what their file's frontmatter says."""

    def __init__(self, head: Frontmatter, file: PurePath, conditions: Conditions) -> None:
        self.head = head
        self.file = file
        self.conditions = conditions
        self.title = head.text("title") or head.text("name")
        self.created_at: datetime | None = None
        self.named_type = head.word("type")
        self.type, self.tags = type_and_tags(self.named_type)
        self.tags += tuple(re.findall(r"[^,;#\s][^,;]*", head.word("tags")))

    def decision(self, record: Block, lapse: str | None) -> SourceEntry:
        """Make the entry for a decision record. `lapse` is its status, if it is not in force."""
        if re.search("(?<![a-z])template[^a-z]*$", self.file.stem.lower()):
            return Skipped(line=record.line, why="Skipped a template for decision records.")
        if lapse:
            opening = tuple(record.text.split("\n\n")[:2])
            why = f"Skipped a decision that is marked {lapse}."
            return LapsedDecision(line=record.line, status=lapse, opening=opening, why=why)
        draft = Draft(text=record.text, type=MemoryType.DECISION, tags=self.tags)
        return self._placed(draft, record, record.headings)

    def note(self, piece: Block) -> SourceEntry:
        """Make the note for one piece of the file."""
        path = [each for each in piece.headings if each.casefold() != self.file.name.casefold()]
        section = "".join(path[-1:]).casefold()
        draft = Draft(text=piece.text, type=self.type, tags=self.tags)
        is_basic_memory = "permalink" in self.head.fields or section in _BASIC_MEMORY_SECTIONS
        if piece.kind == "item" and is_basic_memory:
            if link := _RELATION.fullmatch(piece.text):
                return self._fact(piece, link, path)
            if observation := _OBSERVATION.fullmatch(piece.text):
                draft = _observation(draft, *observation.groups())
                if section == "observations":
                    path.pop()
        if self.title and self.title.casefold() not in map(str.casefold, path):
            path.insert(0, self.title)
        is_guessed = (
            draft.type is MemoryType.NOTE and draft.tags == self.tags and not self.named_type
        )
        if is_guessed:
            draft = replace(draft, type=rule_wording.type_of_rule(draft.text, path))
        return self._placed(draft, piece, path, is_type_guessed=is_guessed)

    def _fact(self, piece: Block, link: re.Match[str], path: list[str]) -> SourceEntry:
        """Make a fact of basic-memory's `predicate [[value]] (remark)`."""
        predicate, value, remark = link.groups("")
        subject = self.title or (path[0] if len(path) > 1 else self.file.stem)
        try:
            draft = fact_draft(
                subject, predicate.strip("\"' ") or "links_to", value.partition("|")[0]
            )
        except InvalidInput as error:
            return Malformed(line=piece.line, why=str(error))
        return self._placed(draft, piece, [remark], is_relation=True)

    def _placed(self, draft: Draft, piece: Block, path: Sequence[str], **flags: Any) -> Note:
        return Note(
            line=piece.line,
            last_line=piece.last_line,
            draft=self.conditions.onto(draft),
            contexts=(" > ".join(path),) if any(path) else (),
            created_at=self.created_at,
            **flags,
        )


def _cut(found: Sequence[Block], skipped: Container[int], file: PurePath) -> Iterator[Block]:
    """Cut a file's blocks into pieces that make sense alone, each as one block."""
    # MEMORY.md is Claude Code's index, whose lines only point to its other files.
    is_noise = _LOCAL_LINK.match if file.name.upper() == "MEMORY.MD" else _SAYS_NOTHING.fullmatch
    kept = [block for block in found if not _is_all(block, is_noise)]

    def section_of(block: Block) -> tuple[object, ...]:
        return block.headings, block.is_title and block.line, block.line in skipped

    sections = [list(section) for _, section in groupby(kept, section_of)]
    introductions: dict[tuple[str, ...], list[str]] = {}
    introduced = None
    # A heading that opens the file is its title, if the next heading is under it.
    heads = [block for block in found if block.kind == "heading"]
    has_title = len(heads) > 1 and heads[0] is found[0] and len(heads[1].headings) > 1
    for section, following, after_that in zip_longest(sections, sections[1:], sections[2:]):
        last = section[-1]
        path = last.headings
        if last.kind == "heading" and introduced == "tag":
            introductions.pop(path[:-1], None)
        headings: tuple[str, ...] = ()
        for depth, name in enumerate(path):
            headings += (*introductions.get(path[:depth], ()), name)
        introductions.pop(path, None)
        inner = following[0] if following and following[0].headings[: len(path)] == path else None
        if last.is_title:
            # A sentence with nothing under it was meant as a note.
            if last.kind == "heading" and not inner and len(last.text.split()) > 3:
                yield replace(last, headings=headings[:-1])
            continue
        is_under_title = not path or (has_title and path == found[0].headings)
        if inner and inner.headings != path and _introduces(last, inner, is_under_title):
            introductions[path] = [" ".join(last.text.split())]
            introduced = inner.kind
            # A label needs no memory of its own once the memories below carry it.
            if after_that and not after_that[0].is_title and LEADS_IN.fullmatch(last.text):
                section.pop()
        for piece in _pieces(section):
            if all(_is_all(block, _LOCAL_LINK.fullmatch) for block in piece):
                continue  # A table of contents need not have a heading.
            first = piece[0]
            if len(piece) == 1 and first.number is None:
                yield replace(first, headings=headings)
            else:
                yield Block("paragraph", joined(piece), first.line, piece[-1].last_line, headings)


def _introduces(last: Block, opening: Block, is_under_title: bool) -> bool:
    """Tell whether a section's last block leads into the tag or the subheading after it."""
    if len(last.text) > _LONGEST_INTRODUCTION:
        return False
    if not is_prose(last):
        return last.kind == "item" and last.text.endswith((":", "："))
    # Under the title, a sentence describes the project, and would only burden every rule.
    is_short = len(last.text) <= _ONE_SENTENCE and not is_under_title
    return is_short or _is_label(last) or opening.kind == "tag"


def _is_all(block: Block, matches: Callable[[str], object]) -> bool:
    """Tell whether each line of a block matches, or else says nothing."""
    if block.kind == "item":
        return all(_is_all(child, matches) for child in block.children)
    lines = block.text.split("\n")
    is_text = block.kind == "paragraph"
    return is_text and all(matches(line) or _SAYS_NOTHING.fullmatch(line) for line in lines)


def _pieces(section: Sequence[Block]) -> list[Piece]:
    """Group the blocks of one section into the pieces that become memories.

    It goes by structure alone. What leads into a list, a table or code stays with it, and is
    repeated in each part if the whole is too long. Where that is unsure, more is kept together.
    """
    found: list[Piece] = []
    for piece in _with_lead_ins(section):
        # Labelled code is often an example of what stands above it.
        is_example = _is_label(piece[0]) and piece[-1].kind == "code"
        if found and is_example and _size(found[-1] + piece) <= _SMALL:
            found[-1] += piece
        else:
            found.append(piece)
    return found


def _with_lead_ins(section: Sequence[Block]) -> Iterator[Piece]:
    """Yield each lead-in with what follows it, in parts if that is long."""
    for lead, body in _lead_ins(_nested(section)):
        if not lead:
            yield from _separate(body)
        elif not body or _size(lead + body) <= _SMALL:
            yield lead + body
        else:
            # Short items go together, so that no piece is mostly its lead-in.
            for at, part in enumerate(_packed(_pieces(body), _size(lead))):
                repeated = [replace(block, line=part[0].line) for block in lead]
                yield (repeated if at else lead) + part


def _is_label(block: Block) -> bool:
    """Tell whether a block is a paragraph that says nothing without what comes after it."""
    return is_prose(block) and bool(LEADS_IN.fullmatch(block.text))


def _nested(section: Sequence[Block]) -> list[Block]:
    """Put under an item the code that follows it, and under a step all up to the next one."""
    groups: list[Piece] = []
    step = None
    for block in section:
        if groups and _continues(groups[-1], block):
            groups[-1].append(block)
            continue
        if block.number is not None:
            is_next = step is not None and groups[step][0].number == block.number - 1
            if step is not None and is_next and not _is_label(groups[-1][0]):
                groups[step:] = [[each for group in groups[step:] for each in group]]
            step = len(groups)
        groups.append([block])
    return [
        _with_children(first, [*(first.children or [first]), *rest]) if rest else first
        for first, *rest in groups
    ]


def _continues(group: Piece, block: Block) -> bool:
    """Tell whether a block belongs to the item or the paragraph that starts a group."""
    first = group[0]
    if first.kind != "item":
        return is_prose(first) and bool(_REASONS.match(block.text))
    if block.kind == "item":
        is_open = len(first.children) == 1 and LEADS_IN.fullmatch(first.text)
        is_rival = first.number is None and LEADS_IN.fullmatch(block.children[0].text)
        return bool(is_open) and block.number is None and not is_rival
    return not is_prose(block) or (len(group) == 1 and first.text.endswith((":", "：")))


def _with_children(block: Block, children: Piece) -> Block:
    """Return a copy of a block that is made of other children."""
    line, last_line, text = children[0].line, children[-1].last_line, joined(children)
    return replace(block, text=text, children=tuple(children), line=line, last_line=last_line)


def _lead_ins(section: Sequence[Block]) -> list[tuple[Piece, Piece]]:
    """Pair each lead-in with the blocks that it leads into. Other blocks get an empty one."""
    runs: list[tuple[Piece, Piece]] = [([], [])]
    for is_text, grouped in groupby(section, is_prose):
        stretch = list(grouped)
        lead, body = runs[-1]
        is_subdivided = bool(lead and body) and _is_label(body[0])
        if not is_text or (is_subdivided and len(stretch) == 1 and _is_label(stretch[0])):
            body.extend(stretch)
            continue
        start = len(stretch) if stretch[-1] is section[-1] else _start_of_lead(stretch)
        runs += _labelled(stretch[:start])
        lead = stretch[start:]
        # Words above a label hold for the labels that follow it too.
        is_above_label = len(lead) > 1 and _is_label(lead[-1])
        runs.append((lead[:-1], lead[-1:]) if is_above_label else (lead, []))
    return runs


def _start_of_lead(paragraphs: Piece) -> int:
    """Find where a lead-in starts: at the last paragraph, or earlier while they are short."""
    start = len(paragraphs) - 1
    while start and (_is_label(paragraphs[start - 1]) or _size(paragraphs[start - 1 :]) <= _SMALL):
        start -= 1
    return start


def _labelled(paragraphs: Piece) -> list[tuple[Piece, Piece]]:
    """Pair each label among paragraphs with the paragraphs up to the next label."""
    runs: list[tuple[Piece, Piece]] = [([], [])]
    for are_labels, stretch in groupby(paragraphs, _is_label):
        if are_labels:
            runs.append((list(stretch), []))
        else:
            runs[-1][1].extend(stretch)
    return runs


def _separate(body: Piece) -> Iterator[Piece]:
    """Make each block a piece of its own, but keep numbered steps together."""
    for are_steps, grouped in groupby(body, lambda block: block.number is not None):
        stretch = list(grouped)
        parts = ([part] for block in stretch for part in _split_long(block))
        if not are_steps:
            yield from parts
        elif _size(stretch) <= _LARGE:
            yield stretch
        else:
            yield from _packed(parts, _SMALL)


def _split_long(block: Block) -> Iterator[Block]:
    """Yield a block whole, or a long item or table in parts that each repeat its head."""
    lines = block.text.split("\n")
    if block.kind == "item" and len(block.text) > _LARGE and len(block.children) > 1:
        head, *rest = block.children
        for at, part in enumerate(_packed(_pieces(rest), max(_SMALL, len(head.text)))):
            yield _with_children(block, [replace(head, line=part[0].line) if at else head, *part])
    elif block.kind == "table" and len(lines) > 2 + _TABLE_ROWS:
        for start in range(2, len(lines), _TABLE_ROWS):
            rows = lines[start : start + _TABLE_ROWS]
            first, text = block.line + start, "\n".join(lines[:2] + rows)
            yield replace(block, text=text, line=first, last_line=first + len(rows) - 1)
    else:
        yield block


def _packed(parts: Iterable[Piece], least: int) -> list[Piece]:
    """Join neighbouring parts until each piece has at least that many characters."""
    packed: list[Piece] = []
    size = least
    for part in parts:
        if size >= least:
            packed.append([])
            size = 0
        packed[-1] += part
        size += _size(part)
    return packed


def _size(blocks: Piece) -> int:
    return sum(len(block.text) for block in blocks)


def _observation(draft: Draft, category: str, text: str) -> Draft:
    """Read basic-memory's `[category] text #tag (remark)`. A tag in the sentence stays there."""
    kind, tags = type_and_tags(category)
    return Draft(
        text=_LAST_TAGS.sub("", text),
        type=draft.type if kind is MemoryType.NOTE else kind,
        tags=(*draft.tags, *tags, *_TAG.findall(text)),
    )


def skipped_lines(text: str, found: Sequence[Block]) -> dict[int, str]:
    """Map each line that is no memory to what it is part of, in words for the import's report.

    `found` is the text's blocks. A marker that is never closed hides nothing.
    """
    skipped: dict[int, str] = {}
    code = {line for block in found if block.kind == "code" for line in block.lines}
    said = [block.line for block in found if not block.is_title]
    starts: dict[str, int] = {}
    for number, line in enumerate(text.split("\n"), 1):
        name, closes = _marker(line)
        if not name or number in code:
            continue
        if not closes:
            starts[name] = number
        elif name in starts:
            block = range(starts[name], number + 1)
            starts.clear()
            # Some tools put a project's own rules together, and mark the whole file as theirs.
            is_whole_file = said and said[0] in block and said[-1] in block
            if name in ("toc", "claude-mem-context") or not is_whole_file:
                what = f"a block that a tool generated, down to line {number}"
                skipped |= dict.fromkeys(block, what)
    for each in filter(_is_padding, found):
        skipped |= dict.fromkeys(each.lines, "a greeting or a table of contents")
    return skipped


def _marker(line: str) -> tuple[str, bool]:
    """Read a line such as `<!-- BEGIN:tool -->`: its block's name, and whether it ends there.

    Any other line has no name.
    """
    if sure := _SURE_MARKER.fullmatch(line.strip().replace(" ", "")):
        return sure[2].lower(), bool(sure[1] or sure[3])
    comment = _COMMENT_LINE.fullmatch(line)
    words = re.findall(r"[a-z0-9]+", comment[1].lower())[:5] if comment else []
    name = next((word for word in words if word not in _MARKS), "")
    if name in _BY_HAND or "ignore" in words or _MARKS.isdisjoint(words):
        name = ""
    return name, _OPENS.isdisjoint(words)


def _is_padding(block: Block) -> bool:
    """Tell whether a block is a greeting, or part of a table of contents."""
    if block.kind == "paragraph":  # A label, or the sign for a renderer to put one here.
        return bool(
            _CONTENTS.fullmatch(block.text.replace("_", "")) or _GREETING.fullmatch(block.text)
        )
    heading = block.headings and _CONTENTS.fullmatch(block.headings[-1])
    if not heading or block.kind != "item":
        return False
    # Under a bare "Contents", a list may as well describe what a folder holds.
    return bool(heading[1] or re.match(r"\W{0,3}\[[^]\n]*\]\(", block.text))


def find_decision_records(
    found: Sequence[Block], title: str, status: str
) -> Iterator[tuple[Block, str | None]]:
    """Find the decision records among a file's blocks, given its frontmatter's title and status.

    Each comes as one block, with the word by which its status says that it is not in force.
    """
    end = 0
    for path, section in _candidates(found).items():
        if section[0].line <= end:  # It is part of the record before.
            continue
        parts = _parts(len(path), section)
        statuses = parts["status"] or [status]
        stated = " ".join(_LINK.sub(r"\1", "; ".join(statuses)).split())
        reason = parts["reason"] or parts["context"]
        # A guide may well have a section named Decision among many others.
        is_mostly_parts = len(parts[None]) <= sum(map(len, parts.values())) / 2
        is_record = (stated or reason) if is_mostly_parts else (stated and reason)
        if not (parts["decision"] and is_record):
            continue
        name = path[-1] if path else title
        if not name and section[0].is_title:  # A title at the same level as the parts.
            name = section[0].text
        told = [] if _part(name) else [name]
        told.append(_shortened(parts["decision"], 1200))
        if reason:
            told.append(f"Why: {_shortened(reason, 600)}")
        if stated:
            told.append(f"Status: {_shortened([stated], 120)}")
        text = "\n\n".join(told).lstrip()
        end = section[-1].last_line
        yield Block("paragraph", text, section[0].line, end, path[:-1]), _lapse(statuses)


def _candidates(found: Sequence[Block]) -> dict[tuple[str, ...], list[Block]]:
    """Collect each section that has one part named Decision, by its headings."""
    decisions: Counter[tuple[str, ...]] = Counter()
    for block in found:
        if block.kind == "heading":
            decisions[block.headings[:-1]] += _part(block.text) == "decision"
        elif block.kind in ("paragraph", "item"):
            labels = [label.lastgroup for label in _LABEL.finditer(block.text)]
            decisions[block.headings] += labels.count("decision")
    sections = defaultdict(list)
    for block in found:
        for depth in range(len(block.headings) + 1):
            if decisions[block.headings[:depth]] == 1:
                sections[block.headings[:depth]].append(block)
    return sections


def _parts(depth: int, section: list[Block]) -> dict[str | None, list[str]]:
    """Sort a section's texts by the part that a heading or a label names, or else under None."""
    parts: dict[str | None, list[str]] = defaultdict(list)
    open_label = None
    for block in section:
        named = block.headings[depth:]
        part = next(filter(None, map(_part, reversed(named))), None)
        labels = list(_LABEL.finditer(block.text))
        status_cell = _STATUS_CELL.search(block.text)
        if block.kind == "heading":
            open_label = None
            if named and _part(block.text) and (rest := _HEADING.sub("", block.text)):
                parts[part].append(rest)
        elif block.kind == "table" and status_cell and not named:
            parts["status"].append(status_cell[1].strip())
        elif named or block.kind == "code" or not labels:
            parts[part or open_label].append(block.marked)
        else:
            for label, following in zip_longest(labels, labels[1:]):
                said = block.text[label.end() : following and following.start()].strip()
                if label["status"]:
                    said = said.partition("\n")[0]
                if said:
                    parts[label.lastgroup].append(said)
                open_label = label.lastgroup if said[-1:] in ("", ":") else None
    return parts


def _part(heading: str) -> str | None:
    """Name the part of a decision record that a heading stands for."""
    match = _HEADING.match(heading)
    return match.lastgroup if match else None


def _lapse(statuses: Sequence[str]) -> str | None:
    """Return the word that says a decision is not in force. Of a history, the last word counts."""
    last = None
    for line in _LINK.sub("", "\n".join(statuses).lower()).split("\n"):
        for at, verdict in enumerate(_VERDICT.finditer(_ABOUT_ANOTHER.sub("", line))):
            # "Accepted, rollout pending" goes on about something else.
            if at == 0 or verdict[0].endswith("ed"):
                last = verdict["lapsed"]
    return last


def _shortened(texts: Sequence[str], most: int) -> str:
    """Join texts, and cut them short after about `most` characters."""
    text = ""
    for each in texts:
        gap = "\n" if re.match(r"(?:-|\d+\.) ", each) else "\n\n"
        longer = f"{text}{gap}{each}".lstrip()
        if len(longer) <= most:
            text = longer
        elif len(text) > most // 4:  # At the end of a block, unless that would leave too little.
            return f"{text}\n…"
        else:
            return f"{longer[:most].rsplit(' ', 1)[0]} …"
    return text
