"""What stays in sight when room is short: in a row, the help, the footer and a small screen."""

import re

import pytest
from hypothesis import given
from hypothesis import strategies as st

from memdesk.config.key_bindings import DEFAULT_KEYS
from memdesk.core.text.words import stem
from memdesk.tui.keys import PANES
from memdesk.tui.panes.search import snippet
from tests.support import found
from tests.tui.conftest import TINY

FILLER = "in the many places where this project has grown over the years and the seasons"


def row(text, *words, width=60):
    return snippet(text, {stem(word) for word in words}, width)


@pytest.mark.parametrize(
    ("text", "shown"),
    [
        (f"Install with uv {FILLER}, not with pip", ["Install with uv", "not with pip"]),
        (f"Never, {FILLER}, install by hand", ["Never,", "install by hand"]),
        (f"Agents {FILLER} mustn’t {FILLER} install", ["Agents", "mustn’t", "install"]),
        (f"It is not red. Go {FILLER}. Then install it {FILLER}", ["It is", "Then install it"]),
        (f"{'这个项目里的很多地方' * 9}不要 install", ["这个", "不要", "install"]),
    ],
)
def test_a_row_keeps_the_opening_the_match_and_the_not(text, shown):
    line = row(text, "install")

    assert [part for part in shown if part not in line.plain] == [] and line.cell_len <= 60
    assert [line.plain[span.start : span.end].lower() for span in line.spans] == ["install"]


def test_a_match_at_the_start_keeps_the_rules_first_sentence_whole():
    text = f"Every migration must support both engines. Look {FILLER} for database migrations"

    assert row(text, "database", "migration").plain.startswith(text[:42])


@given(st.lists(st.sampled_from(["not", "otter", "a.", "漢字", "x" * 90, "é"])), st.integers(8, 80))
def test_a_cut_row_says_so_and_holds_only_the_texts_own_pieces_in_order(words, width):
    text = " ".join(words)
    shown, at = row(text, "otter", width=width).plain, 0

    for piece in shown.split("…"):
        at = text.index(piece.strip(), at) + len(piece.strip())
    assert shown == text or "…" in shown or len(shown) > width


async def test_every_pane_shows_rows_and_its_main_keys_at_40_by_10(use, team, picture):
    screens = []
    async with use(team, TINY) as user:
        for pane in "123456":
            await user.press(pane, "escape")
            screens.append(user.screen)
            assert "\n│>" in user.screen and "? Help" in user.screen
            tabs = re.findall(r"(?<![·\d])(\d) ?(\w*)", user.screen.partition("\n")[0])
            assert pane in dict(tabs)
            assert all(name == PANES[int(key) - 1].title() for key, name in tabs)
        await user.type("1")
        assert "a Approve  r Reject  u Undo" in user.screen
        await user.type("ja")
    assert "".join(screens) == picture
    assert any("before the seed" in text for text in found(team.search("migrations")))


async def test_each_panes_help_fits_80_by_24_and_names_no_setting(use, person):
    async with use(person) as user:
        for pane in "1234567":
            await user.press(pane, "escape", "?")
            assert "Top, bottom" in user.screen and "more line" not in user.screen
            assert [name for name in DEFAULT_KEYS if "_" in name and name in user.screen] == []
            await user.press("escape")
