import pytest

from memdesk.core.agent import Agent
from memdesk.core.demo_and_doctor import demo
from memdesk.core.model import Status
from memdesk.core.person import Person
from memdesk.core.reader import Reader
from tests.support import git, note, repository
from tests.tui.conftest import TINY


@pytest.fixture
def untidy(home, open_desk, clock, monkeypatch):
    """A person with one item of each kind."""
    top = repository(home / "api", "https://example.org/acme/api.git")
    for role in ("AUTHOR", "COMMITTER"):
        monkeypatch.setenv(f"GIT_{role}_DATE", clock.now.isoformat())
    (top / "deploy.sh").write_text("rsync -a . staging:\n")
    git(top, "add", ".")
    git(top, "commit", "--amend", "--reset-author", "-m", "Start")
    desk = open_desk(top)
    person = Person(desk)
    note(person, "The office printer needs a badge")
    note(person, "Otter is the mascot")
    Agent(desk, "codex").recall("otter")
    clock.advance(days=40)
    for text in (
        "Release with deploy.sh, never by hand",
        "The connection pool size is 10",
        "The connection pool size is 40",
        "Run the database migrations before the seed script",
        "Always run the database migrations before the seed script.",
    ):
        note(person, text)
        clock.advance(hours=1)
    Agent(desk, "codex").recall("otter")
    git(top, "mv", "deploy.sh", "ship.sh")
    git(top, "commit", "-m", "Rename")
    return person


def in_use(person):
    return {memory.text for memory in person.at_rows(person.browse())}


async def test_empty(use, person, picture):
    async with use(person) as user:
        await user.press("7", "c", "a", "s", "x", "i", "e", "space")
        assert user.screen == picture
    assert person.log() == []


async def test_filled(use, untidy, picture):
    async with use(untidy) as user:
        await user.press("7")
        assert user.screen == picture


async def test_the_demo_has_one_of_each_kind(use, team, open_desk, tmp_path, clock, monkeypatch):
    monkeypatch.setenv("GIT_COMMITTER_DATE", clock.now.isoformat())
    desk = open_desk(demo.make_work_tree(tmp_path / "demo"))
    for add in (demo.add_learning, demo.add_a_week, demo.add_untidiness):
        add(desk)
    async with use(Person(desk)) as user:
        await user.press("7")
        assert "1 outdated, 1 conflict, 1 duplicate, 1 unused" in user.screen


async def test_a_pair_is_swapped_and_merged(use, untidy, picture):
    async with use(untidy) as user:
        await user.press("7")
        await user.press("j")
        assert user.screen == picture
        await user.press("i", "s")
    assert {text[-2:] for text in in_use(untidy) if "pool" in text} == {"10"}


async def test_one_key_each_and_undo_takes_all_back(use, untidy):
    before = in_use(untidy)
    async with use(untidy) as user:
        await user.press("7")
        await user.press("a", "c", "s", "x")
        assert "Nothing to tidy" in user.screen
        assert in_use(untidy) - before == {"Release with ship.sh, never by hand"}
        assert len(before - in_use(untidy)) == 3
        await user.press("u", "u", "u", "u")
        assert "1 outdated, 1 conflict, 1 duplicate, 1 unused" in user.screen
    assert in_use(untidy) == before


async def test_a_kind_is_filtered_marked_and_retired_at_40_by_10(use, untidy, picture):
    async with use(untidy, TINY) as user:
        await user.press("7", "f", *"unused", "enter")
        assert user.screen == picture
        await user.press("*", "x")
    (retired,) = (it for it in untidy.at_rows([*range(1, 8)]) if it.status is not Status.ACTIVE)
    assert "printer" in retired.text


async def test_an_agent_can_only_look(use, untidy):
    agent, before = Agent(untidy._desk, "codex"), untidy.log()
    async with use(Reader(untidy._desk, agent.actor), banner="Read-only.") as user:
        await user.press("7")
        await user.press("a", "c", "x")
        assert "1 outdated" in user.screen
    assert untidy.log() == before


async def test_the_header_fits_with_every_warning(use, team):
    team.set_auto_approve(True)
    async with use(team, is_demo=True) as user:
        await user.press("5")
        header = user.screen.splitlines()[0]
    assert "4 Facts [5 Activity] … auto-approve demo " in header


async def test_each_key_asks_before_it_changes_several(use, untidy):
    before = in_use(untidy), untidy.log()
    async with use(untidy) as user:
        await user.press("7")
        await user.press("*")
        for key, question in [("c", "Keep 4"), ("s", "Merge away 2"), ("x", "Retire 4")]:
            await user.press(key)
            assert f"{question} memories" in user.screen
            await user.press("n")
        assert (in_use(untidy), untidy.log()) == before
        await user.press("x", "y")
    assert len(before[0] - in_use(untidy)) == 4
