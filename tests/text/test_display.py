import unicodedata
from datetime import timedelta

import pytest
from hypothesis import given
from hypothesis import strategies as st

from memdesk.config.agent_shells import AGENT_MARKERS, agent_shell
from memdesk.core.display import from_editor, one_line, visible
from memdesk.core.errors import InvalidInput
from memdesk.core.text.times import ago, parse_duration, parse_moment
from tests.support import START


@given(st.text(st.characters()))
def test_nothing_unseen_survives(text):
    for drawn in (visible(text), one_line(text)):
        kinds = {unicodedata.category(each) for each in drawn if each not in "\n\t"}
        assert not kinds & {"Cc", "Cf", "Cs", "Zl", "Zp"}
    assert "\n" not in one_line(text)


@pytest.mark.parametrize("hidden", "\x1b\r\x9b\u202e\u200b\U000e0041\ufe01\ufe0f\u3164")
def test_a_hidden_character_is_spelled_out(hidden):
    assert visible(f"a{hidden}b") == f"a‹U+{ord(hidden):04X}›b"


def test_ordinary_text_is_left_alone():
    text = "naïve 日本語 ⚠\ufe0f [bold]\n\tend"

    assert visible(text) == text


def test_an_edit_keeps_the_hidden_characters_that_were_not_removed():
    original = "mi\u200cravam \u202eevil"
    edited = visible(original).replace(" ‹U+202E›evil", " ‹U+0041›")

    assert from_editor(edited, original) == "mi\u200cravam ‹U+0041›"


@pytest.mark.parametrize(
    ("typed", "hours"), [("30m", 0.5), ("12 hours", 12), ("7D", 168), ("1.5d", 36), ("1mo", 720)]
)
def test_durations(typed, hours):
    assert parse_duration(typed) == timedelta(hours=hours)
    assert parse_moment(typed, START) == START - timedelta(hours=hours)


@pytest.mark.parametrize("typed", ["7", "-1d", "0h", "999999999y", "soon"])
def test_bad_durations(typed):
    with pytest.raises(InvalidInput, match="7d"):
        parse_duration(typed)


def test_ages():
    seconds = (-5, -7200, -86400 * 90, 86400 * 7)
    ages = [ago(START + timedelta(seconds=each), START) for each in seconds]

    assert ages == ["just now", "2h ago", "3mo ago", "in 7d"]


def test_a_person_has_a_terminal_and_no_marker():
    assert agent_shell({"CLAUDECODE": "1"}, has_terminal=True) is None
    assert agent_shell({}, has_terminal=False).why == "no terminal"
    for marker in AGENT_MARKERS:
        assert agent_shell({marker: "1"}, has_terminal=True).why == f"{marker} is set"


def test_the_terminal_that_opencode_opens_for_a_person_is_a_persons():
    agents = {"OPENCODE": "1", "AGENT": "1"}
    persons = agents | {"OPENCODE_TERMINAL": "1"}

    assert agent_shell(agents, has_terminal=True).name == "opencode"
    assert agent_shell(persons, has_terminal=True) is None
    # An agent that the person starts in that terminal inherits the variable.
    assert agent_shell(persons, has_terminal=False).name == "opencode"
    assert agent_shell(persons | {"GEMINI_CLI": "1"}, has_terminal=True).name == "gemini"
