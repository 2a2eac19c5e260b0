"""A change to several memories says how many, and waits for a yes."""

import pytest

from memdesk.core.model.imports import Options
from memdesk.core.person import Person
from tests.support import found, note, password, queued, repository

ANIMALS = ["otter", "heron", "walrus"]


@pytest.fixture
def owner(open_desk, home):
    return Person(open_desk(repository(home / "api")))


@pytest.fixture
def kept(owner, clock):
    """As Search lists them."""
    tags = {"otter": ("old", "sea"), "heron": ("Old",), "walrus": ("old",)}
    written = []
    for animal in reversed(ANIMALS):
        clock.advance(minutes=1)
        written.insert(0, note(owner, f"Feed the {animal}", tags=tags[animal]))
    return written


def now(person, memories, field):
    return [getattr(person.get(memory.id), field) for memory in memories]


async def test_marks_in_search_retire_rescope_and_lock_after_a_yes(use, owner, kept, picture):
    changes = [
        ("@", "Make 2 memories global?", "scope", ["global", "global", "api"]),
        ("P", "Lock 2 memories?", "tier", ["locked", "locked", "durable"]),
        ("x", "Retire 2 memories?", "status", ["stale", "stale", "active"]),
    ]
    async with use(owner) as user:
        await user.press("2", "escape")
        await user.type("  ")
        assert user.screen == picture
        for key, question, field, after in changes:
            before = now(owner, kept, field)
            await user.press(key, "enter")
            assert question in user.screen and now(owner, kept, field) == before
            await user.press("n")
            assert now(owner, kept, field) == before
            await user.press(key, "y")
            assert now(owner, kept, field) == after
            await user.press("u")
            assert now(owner, kept, field) == before


async def test_marked_memories_are_shared_together(use, owner, kept, home, picture):
    file = home / "api" / ".memdesk" / "shared.md"
    async with use(owner) as user:
        await user.press("2", "escape")
        await user.type("  C")
        assert user.screen == picture and not file.exists()
        await user.press("y")
        assert [animal in file.read_text() for animal in ANIMALS] == [True, True, False]
        await user.press("u")
    assert "Feed" not in file.read_text()


async def test_tags_are_added_and_removed_for_all_or_for_none(use, owner, kept, picture):
    before = now(owner, kept, "tags")
    async with use(owner) as user:
        await user.press("2", "escape")
        await user.type("  #")
        await user.paste("zoo, -old")
        assert user.screen == picture
        await user.press("enter")
        assert now(owner, kept, "tags") == [("sea", "zoo"), ("zoo",), ("old",)]
        await user.press("u")
        assert now(owner, kept, "tags") == before

        await user.press("#")
        await user.paste(f"DB_PASSWORD={password()}")
        await user.press("enter")
        assert "Refused" in user.screen
        owner.lock(owner.get(kept[1].id))
        await user.press("escape", *"#zoo", "enter")
        assert "is locked" in user.screen
    assert now(owner, kept, "tags") == before


async def test_another_query_drops_the_marks(use, owner, kept):
    async with use(owner) as user:
        await user.press("2", "escape")
        await user.type("*/")
        await user.paste("walrus")
        assert "marks were dropped" in user.screen
        await user.press("escape", "x")
    assert now(owner, kept, "status") == ["active", "active", "stale"]


async def test_marks_in_review_ask_and_count_what_they_retire(use, person, agent, picture):
    old = note(person, "The pool size is 10")
    agent.dispute(old.id, "config/db.toml says 40")
    note(agent, "otter")

    async with use(person) as user:
        await user.type("*r")
        assert "Reject 2 memories?" in user.screen
        await user.press("q", "a")
        assert user.screen == picture and len(queued(person)) == 2
        await user.press("y")
    assert found(person.search("")) == ["otter"]


async def test_a_proposal_to_retire_many_asks_by_every_key(use, owner, home, picture):
    rules = home / "api" / "CLAUDE.md"
    rules.write_text("".join(f"- Feed the {animal}\n" for animal in ANIMALS))
    owner.import_all([rules], Options(approve=True))
    rules.write_text("# Rules\n")
    owner.sync(thorough=True)

    async with use(owner) as user:
        for key in "es":
            await user.press(key)
            assert "would retire several" in user.screen
        await user.press("a")
        assert user.screen == picture
        await user.press("escape", "A")
        assert "This also retires 3 memories" in user.screen
        await user.press("n")
        assert len(found(owner.search(""))) == 3
        await user.press("a", "y")
    assert found(owner.search("")) == []


async def test_more_near_copies_than_a_glance_takes_in_ask_first(use, person, agent):
    for text in ("Use pnpm, not npm", "Always use pnpm instead of npm.", "Use pnpm and never npm"):
        note(agent, text)
    note(agent, "Use pnpm rather than npm")

    async with use(person) as user:
        await user.press("a")
        assert "Approve the first of 4 memories" in user.screen and len(queued(person)) == 4
        await user.press("y")
    assert (found(person.search("")), queued(person)) == (["Use pnpm, not npm"], [])
