"""Imported memories under their files and headings."""

import pytest

from memdesk.core.model import Edit
from tests.imports.samples import bring, saved
from tests.support import found, note, queued
from tests.tui.conftest import WIDE

RULES = """\
# Guide
## Build
- Install with `pnpm`
- Run the migrations before the seed script, or else it fails on the
  orders table.
## Release [/b]
- Ship on Monday
- Tag it first:
  ```sh
  git tag -s v1.2
  ```
"""


@pytest.fixture
def rules(person, home):
    bring(person, saved(home / "CLAUDE.md", RULES), saved(home / "other.md", "- Otters purr"))
    return queued(person)


async def test_a_decides_one_at_a_time_across_headings_and_files(use, person, rules, picture):
    async with use(person) as user:
        assert user.screen == picture
        await user.type("a")
        assert queued(person) == rules[1:]
        await user.type("aaaa")
        assert queued(person) == [] and "Nothing is waiting" in user.screen


async def test_a_section_is_read_decided_and_undone(use, person, rules, picture):
    async with use(person) as user:
        await user.type("-")
        await user.type("j")
        assert user.screen == picture(name="headings")
        await user.type("r")
        assert user.screen == picture(name="question") and queued(person) == rules
        await user.type("y")
        assert queued(person) == [*rules[:2], rules[4]] and found(person.search("")) == []
        await user.type("u")
        await user.type("-")
        assert user.screen == picture(name="files")
        await user.type("ay")
        assert queued(person) == rules[4:] and len(found(person.search(""))) == 4
        await user.type("u")
    assert queued(person) == rules


async def test_a_section_leaves_what_denies_and_what_came_later(use, person, rules, home):
    person.edit(*person.at_rows(person.queue()[:1]), edit=Edit(stops=("npm install",)))
    async with use(person) as user:
        await user.type("k")
        assert "Stops the command: npm install" in user.screen
        bring(person, saved(home / "CLAUDE.md", RULES.replace("## Rel", "- Unseen\n## Rel")))
        await user.type("ay")
    assert found(person.search("")) == [rules[1]]


async def test_sections_are_decided_in_a_row_while_the_store_is_busy(use, person, rules, open_desk):
    async with use(person) as user:
        with open_desk().database.write():
            user.send(*"-ayry")
            await user.wait(but_for=[user.app.store, user.app.upkeep])
    assert sorted(found(person.search(""))) == sorted(rules[:2]) and queued(person) == rules[4:]


async def test_keys_for_one_memory_do_nothing_on_a_section(use, person, rules):
    before = person.log()
    async with use(person) as user:
        await user.type("kesDzh")
        assert "this is a section" in user.screen
    assert person.log() == before


async def test_a_skipped_rule_leaves_its_section(use, person, rules):
    async with use(person) as user:
        await user.type("z")
        await user.type("kay")
    assert found(person.search("")) == [rules[1]]


async def test_search_browses_by_section(use, person, rules, colour_picture):
    person.approve(*person.at_rows(person.queue()))
    async with use(person, WIDE) as user:
        await user.press("2", "escape")
        await user.press("j")
        assert user.app.export_screenshot(simplify=True) == colour_picture
        await user.type("jxy")
        assert sorted(found(person.search(""))) == sorted(rules[2:])
        await user.press("escape")  # The offer to take them out of the file too.
        await user.search("Monday")
        assert "▾" not in user.screen


async def test_with_nothing_imported_nothing_folds(use, person, agent):
    note(agent, "otter")
    async with use(person) as user:
        await user.type("-")
        assert "nothing folds" in user.screen


@pytest.mark.parametrize(
    ("lead", "repeats"),
    [("Capabilities are the home for shared behaviour.", 1), ("Here is what we never do.", 5)],
)
async def test_rows_cut_a_repeated_lead_in_short_unless_it_negates(
    use, person, home, lead, repeats
):
    verbs = ["Prefer", "Keep", "Preserve", "Update", "Check"]
    items = [f"- {verb} {'the order of each hook, ' * 7}" for verb in verbs]
    bring(person, saved(home / "CLAUDE.md", "\n".join(["# Guide", lead, "", *items])))
    async with use(person, size=WIDE) as user:
        rows = [it[:88] for it in user.screen.splitlines()]
        assert sum(lead in row for row in rows) == repeats
        assert all(any(f"- {verb}" in row for row in rows) for verb in verbs)
