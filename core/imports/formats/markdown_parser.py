"""Parses Markdown, as people really type it, into blocks that know their lines and headings."""

import re
import textwrap
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from itertools import islice, pairwise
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


def is_prose(block: Block) -> bool:
    return block.kind in ("paragraph", "quote")
