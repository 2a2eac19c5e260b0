"""Builds styled text. Stored text enters through core's `display`, and never as markup."""

import re
from collections.abc import Collection, Mapping
from typing import Literal

from rich.text import Text
from rich.theme import Theme
from textual.color import Color

from memdesk.core.display import descriptions, one_line, visible
from memdesk.core.display.descriptions import DOUBT_MARK, word_diff
from memdesk.core.model import Memory
from memdesk.core.reader import Reader

Tone = Literal[
    "", "accent", "good", "warning", "bad", "code", "quiet", "bold", "bold accent", "bold warning"
]
"""The name of a style. `named_styles` says how each looks."""

_CSS_VARIABLES = {
    "accent": "text-primary",
    "good": "text-success",
    "warning": "text-warning",
    "bad": "text-error",
    "code": "text-accent",
}
_CONTEXT_WORDS = 8

_MARGIN = re.compile(r"^ *(?:(?:[-*+]|\d{1,9}[.)]) +)?")
_CODE_BLOCK = (
    r"^ *(?P<fence>`{3,}(?!.*`)|~{3,})(?s:.*?)(?:\n *(?P=fence)[`~]* *$|\Z)"
    r"|(?:\A|(?<=\n\n))(?: {4}.*\n?)+"
)
_CODE = re.compile(_CODE_BLOCK + r"|(?<!`)(?P<ticks>``?)(?!`).{1,400}?(?<!`)(?P=ticks)(?!`)", re.M)
_BLOCK_OR_BREAK = re.compile(_CODE_BLOCK + r"|^(?P<row>.+)\n(?=(?P<following>.+))", re.M)
# A heading, a quotation, HTML, a prompt, a rule or fence, a link's definition, a table or columns.
_KEEPS_ITS_LINE = re.compile(r"^(?:[#><$|]|[-=_*`~]{3}|\[[^\]]*\]:)| \| |   ")
_PLAIN_WORD = re.compile(r"(?<!\S)[^\W\d_]+[,.;]?(?!\S)")
_NARROWEST_WRAP = 56
_WORDS_OF_PROSE = 4


def named_styles(css_variables: Mapping[str, str], no_color: bool) -> Theme:
    """Tell Rich how each tone looks, alone and with emphasis, in the colours of the app's theme."""
    styles = {"quiet": "dim"}
    for tone, variable in _CSS_VARIABLES.items():
        colour = Color.parse(css_variables[variable]).rich_color.name
        if no_color:
            colour = "bold" if tone == "accent" else ""
        for emphasis in ("", "bold ", "bold underline "):
            styles[emphasis + tone] = emphasis + colour
    return Theme(styles)


def literal(text: str, tone: Tone = "") -> Text:
    """Show a text whole, with its hidden characters spelled out."""
    drawn = Text.styled(visible(text), tone)
    drawn.expand_tabs(4)
    return drawn


def line(text: str, tone: Tone = "", most: int = 400) -> Text:
    """Show the start of a text on one line, with its hidden characters spelled out."""
    return Text(one_line(text, most), tone)


def with_code(drawn: Text) -> Text:
    """Colour code spans and blocks. Their backticks stay."""
    for code in _CODE.finditer(drawn.plain):
        drawn.stylize("code", *code.span())
    return drawn


def prose(text: str) -> Text:
    """Show a memory's text with its hard-wrapped paragraphs joined, and its code in colour.

    Only white space changes. Rendered Markdown would hide comments and links that an agent reads.
    """
    marked = _BLOCK_OR_BREAK.sub(_mark_a_wrap, visible(text).expandtabs(4))
    return with_code(Text(re.sub("\0 *", " ", marked)))


def split_margin(row: str) -> tuple[str, str]:
    """Split a line where its words start, after its indent and any marker of a list."""
    words = _MARGIN.sub("", row)
    return row[: len(row) - len(words)], words


def _mark_a_wrap(found: re.Match[str]) -> str:
    """End a line in NUL if it is prose that stops only because the next word would not fit."""
    row = found["row"]
    if row is None:
        return found[0]
    margin, words = split_margin(row)
    next_margin, next_words = split_margin(found["following"])
    is_wrapped = (
        next_words
        and next_margin in " " * len(margin)
        and len(row) + len(next_words.partition(" ")[0]) >= _NARROWEST_WRAP
        and not row.endswith(("  ", "\\", ":"))
        and not (_KEEPS_ITS_LINE.search(words) or _KEEPS_ITS_LINE.search(next_words))
        and len(_PLAIN_WORD.findall(words)) >= _WORDS_OF_PROSE
    )
    return row.rstrip() + "\0" if is_wrapped else found[0]


def lines(*parts: Text | None) -> Text:
    return Text("\n").join(part for part in parts if part is not None)


def paragraphs(*parts: Text | None) -> Text:
    return Text("\n\n").join(part for part in parts if part)


def and_more(unlisted: int) -> Text | None:
    """End a list that was cut short."""
    return Text(f"And {unlisted:,} more.") if unlisted > 0 else None


def labelled(*pairs: tuple[str, str]) -> Text:
    """Lay out labels and their values in two columns."""
    width = max((len(label) for label, _ in pairs), default=0) + 2
    rows = [
        Text.assemble((label.ljust(width), "quiet"), one_line(value, 20_000))
        for label, value in pairs
    ]
    return lines(*rows)


def with_doubts(marked: str) -> Text:
    """Show a text that `mark_doubts` made, with its possible secrets in colour."""
    drawn = prose(marked)
    drawn.highlight_regex(DOUBT_MARK, "bold warning")
    return drawn


def with_applicability(memory: Memory, body: Text) -> Text:
    """Put what a memory denies and where it applies above its text, where no long text hides it."""
    return paragraphs(applicability(memory), body)


def applicability(memory: Memory) -> Text:
    checks = descriptions.checks(memory)
    rows = [Text(f"{start}: {visible(exact)}", "bold warning") for start, exact in checks]
    for label, value in descriptions.applies(memory):
        rows.append(Text.assemble((f"{label}: ", "quiet"), one_line(value, 20_000)))
    for label, value in descriptions.outdated(memory):
        rows.append(Text(f"{label}: {one_line(value, 2000)}", "warning"))
    return lines(*rows)


def highlighted(drawn: Text, terms: Collection[str]) -> Text:
    """Underline the words that match a search's terms."""
    if terms:
        for start, end in Reader.highlights(drawn.plain, terms)[:500]:
            drawn.stylize("bold underline accent", start, end)
    return drawn


def difference(old: str, new: str) -> Text:
    """Show a word diff with git's markers, which need no colour. Long common stretches are cut."""
    drawn = Text()
    for went, came, both in word_diff(old, new):
        if drawn and (went or came)[:1].isspace():
            drawn.append(" ")
        if went:
            drawn.append(f"[-{one_line(went)}-]", "bad")
        if came:
            drawn.append(f"{{+{one_line(came)}+}}", "bold good")
        words = both.split()
        if len(words) > 3 * _CONTEXT_WORDS:
            words = [*words[:_CONTEXT_WORDS], "…", *words[-_CONTEXT_WORDS:]]
        if drawn and both[:1].isspace():
            drawn.append(" ")
        drawn.append(one_line(" ".join(words)))
        if len(drawn) > 2000:
            return drawn.append(" …")
    return drawn
