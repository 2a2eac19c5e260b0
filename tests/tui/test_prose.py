"""A memory's text as it is drawn: joined where it was hard-wrapped, and with nothing hidden."""

import pytest
from hypothesis import given
from hypothesis import strategies as st

from memdesk.core.display import visible
from memdesk.tui.text import prose
from tests.support import note

LONG = "Run the migrations before the seed script, or else it fails on the"
RULE = f"""\
{LONG}
orders table. See [the guide](https://example.org/seed). <!-- Not on CI -->

- {LONG}
  first row, where `make seed` stops without a word of explanation.
- Use **one** of these:

```sh
make migrate seed
make reset
```"""


def code_in(text):
    drawn = prose(text)
    return [drawn.plain[it.start : it.end] for it in drawn.spans if it.style == "code"]


@pytest.mark.parametrize(
    "text",
    [f"{LONG}\norders", f"- {LONG}\n  orders", f"12. {LONG}\r\n    orders", f"* {LONG}\norders"],
)
def test_a_wrapped_line_is_joined(text):
    assert prose(text).plain.endswith("fails on the orders")


@pytest.mark.parametrize(
    "text",
    [
        "Use pnpm\nShip on Monday",
        *(
            f"{LONG}\n{it}"
            for it in ("- a", "2) a", "# a", "> a", "| a |", "a | b", "$ a", "    a")
        ),
        *(f"{LONG}{end}\nmake seed" for end in ("  ", " \\", ":")),
        f"# {LONG}\norders",
        f"    {LONG}\n    orders",
        f"```\n{LONG}\norders\n```",
        f"````md\n```\n{LONG}\norders\n````",
        f"~~~\n{LONG}\norders",
        "docker run --rm -v $PWD:/src -e TZ=UTC example/builder:1.2 ./build.sh\nrm -rf out",
    ],
)
def test_lists_tables_code_and_short_lines_keep_their_lines(text):
    assert prose(text).plain == text


def test_code_is_coloured_and_prose_is_not():
    assert code_in("Run `a` or ``b`c``, not `d") == ["`a`", "``b`c``"]
    assert code_in("a\n```sh\nb\n```\nc\n\n    d") == ["```sh\nb\n```", "    d"]
    assert code_in(f"{LONG} `make\nseed` step") == ["`make seed`"]


PIECES = [LONG, "\n", "\n", " ", "\t", "- ", "1. ", "`", "```", "<!--", "[/b]", "|", "\u200b", "\r"]


@given(st.lists(st.sampled_from(PIECES), max_size=30).map("".join))
def test_only_white_space_changes(text):
    assert prose(text).plain.split() == visible(text).split()


async def test_a_rule_is_reflowed_and_enter_shows_its_own_lines(use, person, picture):
    note(person, RULE)
    async with use(person, (60, 30)) as user:
        await user.press("2", "escape")
        assert user.screen == picture
        await user.press("enter")
        assert "\norders table." in user.screen
