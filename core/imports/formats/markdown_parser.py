"""Splits Markdown into blocks, and groups the blocks that only make sense together."""

import re
import textwrap
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass, replace
from itertools import groupby, islice, pairwise
from typing import Literal

from markdown_it import MarkdownIt
from markdown_it.rules_block import StateBlock
from markdown_it.token import Token

from memdesk.core.errors import InvalidInput

BlockKind = Literal["heading", "tag", "paragraph", "item", "code", "table", "quote"]
"""A tag stands for the start of what it encloses. A `<details>` is named by its summary."""

_DEEPEST = 40
_FRONTMATTER = re.compile(
    r"\s*---[ \t]*\n((?:[ \t]*(?:#.*)?\n)*[\w\"'-][^\n:]*:.*\n(?:.*\n)*?)(?:---|\.\.\.)[ \t]*$",
    re.M,
)
_TYPED_BULLET = re.compile(r"^([ \t]*)(?:[•◦▪‣●·・○■▸►→][ \t\xa0]*|[–—][ \t\xa0]+)(?=\S)")
_TYPED_NUMBER = re.compile(r"^([ \t]*)[(（]?(\d{1,3})(?:[、．）] ?|\) )(?=\D)")
_LETTERED = re.compile(r"^[ \t]*(?=\(?[a-z]\) |[①-⑳])")
_BANNER = re.compile(r"^(?:#(?: .*)?\n){3,}", re.MULTILINE)
# Text pasted from a web page has no-break spaces where Markdown wants plain ones.
_PASTED_START = re.compile(r"^[ \t\xa0]*(?:(?:#{1,6}|\d{1,9}[.)]|[-*+])\xa0)?")
_LONE_TAG = re.compile(r"<([^\W\d][\w:.-]*)(?:\s(?:\"[^\"]*\"|[^<>\"])*)?>")
_CLOSING_TAG = re.compile(r"</([^\W\d][\w:.-]*+)[^<>]*>\s*$")
_LAYOUT_TAG = re.compile(r"</[^<>]*>|<(?:br|hr|img|a|source)\b[^<>]*>", re.IGNORECASE)
_DETAILS = re.compile(r"<details[^<>]*>\s*<summary[^<>]*>(.{0,500}?)</summary>", re.I | re.DOTALL)
LEADS_IN = re.compile(
    r".*[:：][*_]{0,2}|[^\w\s*]{0,4} ?(\*\*|__)[^*\n]{0,80}[^*_.!?\n]\1"
    r"|[^\w\s`]{1,3} [\w'’ ]{1,20}",
    re.DOTALL,
)
"""Words that end in a colon, a bold label, or a sign with a word or two."""
_WRAP_COLUMN = 72

_SMALL = 700
"""The characters up to which a lead-in and all that follows it are one piece."""
_LARGE = 2400
"""The same for a numbered procedure, and for an item with what is nested in it."""
_TABLE_ROWS = 20
# Claude Code follows a rule with these two paragraphs.
_REASONS = re.compile(r"[*_]{0,2}(?:why|how to apply)[*_]{0,2}:", re.IGNORECASE)


@dataclass(frozen=True)
class Block:
    """A heading, a paragraph, a list item or the like, with its place in the file."""

    kind: BlockKind
    text: str
    """In one spelling, with all that is nested in it, and without its own marker."""
    line: int
    last_line: int
    headings: tuple[str, ...] = ()
    """The headings and tags above it, outermost first. A heading's own path ends with itself."""
    number: int | None = None
    """Its place in a numbered list."""
    children: tuple["Block", ...] = ()
    """What an item or a quote is made of."""
    level: str = ""
    """A heading's, from h1 to h6."""

    @property
    def lines(self) -> range:
        return range(self.line, self.last_line + 1)

    @property
    def is_title(self) -> bool:
        """Whether it is a heading or a tag, which names what stands under it."""
        return self.kind in ("heading", "tag")

    @property
    def marked(self) -> str:
        """The text as it stands among other blocks."""
        if self.kind != "item":
            return self.text
        marker = "- " if self.number is None else f"{self.number}. "
        return marker + textwrap.indent(self.text, " " * len(marker)).lstrip()


def split_frontmatter(text: str) -> tuple[str, str]:
    """Split off the frontmatter. Empty lines take its place, so that line numbers hold."""
    if match := _FRONTMATTER.match(text):
        return match[1], "\n" * match[0].count("\n") + text[match.end() :]
    return "", text


def blocks(text: str) -> list[Block]:
    """Split Markdown into its top-level blocks, with each list item as one.

    Frontmatter and comments are left out.
    """
    lines, tags = _tidied(split_frontmatter(text)[1])
    parsed = _walk(iter(_parse(lines, html=False)), lines)
    # The headings that are in no tag, and then each open tag with the headings inside it.
    scopes: list[list[Block]] = [[]]
    found = []
    for block in sorted([*parsed, *tags], key=lambda block: block.line):
        if block.kind == "heading":
            scopes[-1] = [*(it for it in scopes[-1] if it.level < block.level), block]
        elif block.kind == "tag" and block.text:
            scopes.append([block])
        elif block.kind == "tag":
            scopes.pop()
        if block.text:
            headings = tuple(it.text for scope in scopes for it in scope if it.text)
            found.append(replace(block, headings=headings))
    return found


def joined(parts: Sequence[Block]) -> str:
    """Join blocks into one text."""
    items = [pair for pair in pairwise(parts) if pair[0].kind == pair[1].kind == "item"]
    closest = min((after.line - item.last_line for item, after in items), default=0)
    # A wider gap may start another list, so it is left for the reader to see.
    apart = {after.line for item, after in items if after.line - item.last_line > closest}
    pieces: list[str] = []
    for part in parts:
        is_close = part.kind in ("item", "code") and part.line not in apart
        pieces += ["\n" if is_close else "\n\n", part.marked]
    return "".join(pieces[1:])


def _parse(lines: list[str], html: bool) -> list[Token]:
    """Run markdown-it's block parser. Raises InvalidInput if the text is nested too deeply."""
    parser = MarkdownIt("commonmark", {"html": html, "maxNesting": _DEEPEST})
    parser.block.ruler.before("paragraph", "label", _ends_a_list, {"alt": ["paragraph"]})
    tokens = parser.enable("table").disable(["inline", "reference"]).parse("\n".join(lines) + "\n")
    # Past its limit the parser drops the rest of the text, and says nothing.
    for token in tokens:
        if token.level >= _DEEPEST - 1 and token.map:
            line = token.map[0] + 1
            raise InvalidInput(f"Line {line} is nested too deeply in lists or quotes. Flatten it.")
    return tokens


def _ends_a_list(state: StateBlock, line: int, end: int, is_asking: bool) -> bool:
    """Tell the parser that a label right under a list starts the next list.

    Strict Markdown joins it to the last item, and so puts what follows "Do:" under "Don't:".
    """
    if not is_asking or state.sCount[line] >= state.blkIndent:
        return False
    above, text = (
        state.src[state.bMarks[at] : state.eMarks[at]].strip() for at in (line - 1, line)
    )
    following = state.skipEmptyLines(line + 1)
    if following < end and state.sCount[following] >= state.blkIndent:
        return False
    is_wrapped = text[:1].islower() or len(above) + len(text.partition(" ")[0]) > _WRAP_COLUMN
    is_above_item = state.src.startswith(("- ", "* ", "+ ", "1. "), state.bMarks[following])
    return bool(LEADS_IN.fullmatch(text)) or (is_above_item and not is_wrapped)


def _tidied(text: str) -> tuple[list[str], list[Block]]:
    """Turn what people type into strict Markdown, and return its lines and its enclosing tags.

    Typed bullets become list markers, and comments go. Fenced code stays as it is.
    """
    lines = text.split("\n")
    folded = _BANNER.sub(_as_one_heading, _DETAILS.sub(_as_one_tag, text))
    tidy = list(map(_with_list_marker, folded.split("\n")))
    if tidy == lines and "<" not in text:
        return lines, []
    fenced: set[int] = set()
    # A tag would hide the code and the comments right under it.
    untagged = ["" if re.match(r"\s*</?\w", line) else line for line in tidy]
    for token in _parse(untagged, html=True):
        start, end = token.map or (0, 0)
        if token.type == "fence":
            tidy[start:end] = lines[start:end]
            fenced.update(range(start, end))
        elif token.type == "html_block" and token.content.lstrip().startswith("<!--"):
            _, closed, rest = token.content.partition("-->")
            if closed:
                before = tidy[start].partition("<!--")[0]
                tidy[start:end] = [*[""] * (end - start - 1), before + rest.strip()]
    return tidy, list(_take_tags(tidy, fenced))


def _as_one_tag(details: re.Match[str]) -> str:
    """Fold a `<details>` and its `<summary>` into one tag."""
    summary = " ".join(re.sub(r"</?\w+>", "", details[1]).replace('"', "'").split())
    return f'<details "{summary}">' + "\n" * details[0].count("\n")


def _as_one_heading(banner: re.Match[str]) -> str:
    """Join lines that are commented out as in a script, each of which would be a heading."""
    said = (line[2:] for line in banner[0].split("\n") if re.search(r"\w", line))
    return f"# {' '.join(said)}" + "\n" * banner[0].count("\n")


def _with_list_marker(line: str) -> str:
    """Give a line Markdown's own list marker, if it starts with another."""
    line = _PASTED_START.sub(lambda start: start[0].replace("\xa0", " "), line)
    line = _TYPED_NUMBER.sub(lambda found: f"{found[1]}{int(found[2])}. ", line)
    return _LETTERED.sub(r"\g<0>- ", _TYPED_BULLET.sub(r"\1- ", line))


def _take_tags(lines: list[str], fenced: set[int]) -> Iterator[Block]:
    """Take the tags that enclose blocks out of the lines, and the indentation inside them.

    It yields a block for each tag, and one with no text where a tag ends.
    """
    closers = {at: _CLOSING_TAG.search(line) for at, line in enumerate(lines) if at not in fenced}
    last_closed = {closer[1]: at for at, closer in closers.items() if closer}
    names: list[str] = []
    margins: list[int | None] = [0]
    for at, line in enumerate(lines):
        indent = len(line) - len(line.lstrip())
        if margins[-1] is None and line.strip():
            margins[-1] = indent
        line = lines[at] = line[min(indent, margins[-1] or 0) :]
        if at in fenced:
            continue
        # A tag that is indented further belongs to a list item, or is code.
        opening = _LONE_TAG.fullmatch(line.rstrip())
        closing = closers[at]
        if opening and last_closed.get(opening[1], 0) > at and len(names) < _DEEPEST:
            yield Block("tag", re.sub('^<details "(.+)">$', r"\1", opening[0]), at + 1, at + 1)
            lines[at] = ""
            names.append(opening[1])
            margins.append(None)
        elif closing and closing[1] in names and f"<{closing[1]}" not in line:
            yield Block("tag", "", at + 1, at + 1)
            lines[at] = line.removesuffix(closing[0])
            names.pop()
            margins.pop()
        elif _LAYOUT_TAG.fullmatch(line.rstrip()):
            lines[at] = ""


def _walk(tokens: Iterator[Token], lines: list[str], number: int | None = None) -> Iterator[Block]:
    """Yield the blocks up to the end of the list, item or quote that the tokens are in."""
    for token in tokens:
        if token.map is None:  # Only a closing token has no lines.
            return
        start, end = token.map
        kind: BlockKind
        children: tuple[Block, ...] = ()
        match token.type:
            case "bullet_list_open":
                yield from _walk(tokens, lines)
                continue
            case "ordered_list_open":
                yield from _walk(tokens, lines, int(token.attrs.get("start", 1)))
                continue
            case "list_item_open" | "blockquote_open":
                children = tuple(_walk(tokens, lines))
                kind = "item" if token.tag == "li" else "quote"
                text = joined(children)
            case "heading_open" | "paragraph_open":
                inline, _ = islice(tokens, 2)
                if token.tag != "p" and token.level == 0:
                    heading = " ".join(inline.content.split())
                    yield Block("heading", heading, start + 1, end, level=token.tag)
                    continue
                kind = "paragraph"
                text = "\n".join(map(str.strip, inline.content.split("\n")))
            case "table_open":
                next(each for each in tokens if each.type == "table_close")
                kind = "table"
                text = "\n".join(line.lstrip(" \t>").strip() for line in lines[start:end])
            case _:  # Code, or a horizontal rule, which has no text.
                kind = "code"
                text = _fenced(token)
        if text.strip():
            while end > start + 1 and not lines[end - 1].strip():
                end -= 1
            yield Block(kind, text, start + 1, end, (), number, children)
            if number is not None:
                number += 1


def _fenced(token: Token) -> str:
    """Write code in a fence of backticks, however the file set it off."""
    code = token.content.strip("\n")
    fence = "`" * max([3, *(len(run) + 1 for run in re.findall("`{3,}", code))])
    return f"{fence}{token.info.strip()}\n{code}\n{fence}" if code.strip() else ""


Piece = list[Block]


def pieces(section: Sequence[Block]) -> list[Piece]:
    """Group the blocks of one section into the pieces that become memories.

    It goes by structure alone. What leads into a list, a table or code stays with it, and is
    repeated in each part if the whole is too long. Where that is unsure, more is kept together.
    """
    found: list[Piece] = []
    for piece in _with_lead_ins(section):
        # Labelled code is often an example of what stands above it.
        is_example = is_label(piece[0]) and piece[-1].kind == "code"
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
            for at, part in enumerate(_packed(pieces(body), _size(lead))):
                repeated = [replace(block, line=part[0].line) for block in lead]
                yield (repeated if at else lead) + part


def is_prose(block: Block) -> bool:
    return block.kind in ("paragraph", "quote")


def is_label(block: Block) -> bool:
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
            if step is not None and is_next and not is_label(groups[-1][0]):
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
        is_subdivided = bool(lead and body) and is_label(body[0])
        if not is_text or (is_subdivided and len(stretch) == 1 and is_label(stretch[0])):
            body.extend(stretch)
            continue
        start = len(stretch) if stretch[-1] is section[-1] else _start_of_lead(stretch)
        runs += _labelled(stretch[:start])
        lead = stretch[start:]
        # Words above a label hold for the labels that follow it too.
        is_above_label = len(lead) > 1 and is_label(lead[-1])
        runs.append((lead[:-1], lead[-1:]) if is_above_label else (lead, []))
    return runs


def _start_of_lead(paragraphs: Piece) -> int:
    """Find where a lead-in starts: at the last paragraph, or earlier while they are short."""
    start = len(paragraphs) - 1
    while start and (is_label(paragraphs[start - 1]) or _size(paragraphs[start - 1 :]) <= _SMALL):
        start -= 1
    return start


def _labelled(paragraphs: Piece) -> list[tuple[Piece, Piece]]:
    """Pair each label among paragraphs with the paragraphs up to the next label."""
    runs: list[tuple[Piece, Piece]] = [([], [])]
    for are_labels, stretch in groupby(paragraphs, is_label):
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
        for at, part in enumerate(_packed(pieces(rest), max(_SMALL, len(head.text)))):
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
