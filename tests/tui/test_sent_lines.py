"""What reaches the terminal: only changed lines, which still look the same."""

import io

from hypothesis import given
from hypothesis import strategies as st
from rich.console import Console
from rich.segment import Segment
from rich.style import Style
from rich.text import Text
from textual.strip import Strip

from memdesk.tui.terminal import SentLines, lines_of

CONSOLE = Console(file=io.StringIO(), force_terminal=True, color_system="256")
STYLES = [
    "",
    "red",
    "blue",
    "red on white",
    "blue on white",
    "underline",
    "reverse red",
    "bold",
    "bold red",
    "bold blue",
]


def looks(text):
    """Each cell as a person sees it: the colour of a plain space's ink does not show."""

    def cell(at):
        style = text.get_style_at_offset(CONSOLE, at)
        ground = style.bgcolor and style.bgcolor.number
        if text.plain[at] == " " and not (style.underline or style.reverse):
            return " ", ground
        ink = style.color and style.color.number
        return text.plain[at], ground, ink, style.underline, style.reverse, style.bold

    return [cell(at) for at in range(len(text))]


@given(st.lists(st.tuples(st.text(" a", max_size=3), st.sampled_from(STYLES)), max_size=8))
def test_a_line_looks_the_same_in_fewer_pieces(pieces):
    frames = SentLines()
    line = Strip(Segment(text, Style.parse(style)) for text, style in pieces)

    frames.changes([line], CONSOLE)

    assert looks(Text.from_ansi(frames.sent[0])) == looks(Text.assemble(*pieces))


async def test_a_cursor_move_resends_only_the_lines_that_changed(use, team):
    async with use(team) as user:
        frames = SentLines()

        def frame():
            return frames.changes(lines_of(user.app.screen), CONSOLE)

        before, whole = user.screen.splitlines(), frame()
        await user.press("down")
        moved, idle = frame(), frame()
        after = user.screen.splitlines()

    resent = {y for y in range(24) if f"\x1b[{y + 1};1H" in moved}
    assert resent == {y for y in range(24) if before[y] != after[y]}
    assert [Text.from_ansi(frames.sent[y]).plain.rstrip() for y in range(24)] == after
    assert 0 < len(moved) < len(whole)
    assert idle == ""
