"""New files in a folder that was imported or added."""

import os
import re
import shutil

import pytest

from memdesk.core.agent import Agent
from memdesk.core.imports.changed_files import changed_copies
from memdesk.core.model.imports import Options
from memdesk.core.person import Person
from memdesk.core.store import schema
from tests.support import files_holding, git, password, queued, repository


@pytest.fixture
def api(home):
    return repository(home / "api")


@pytest.fixture
def desk(open_desk, api):
    return open_desk(api)


def write(file, word):
    file.parent.mkdir(parents=True, exist_ok=True)
    file.write_text(f"- Always feed the {word}.\n")
    return file


def waiting(desk):
    Agent(desk, "codex").sync()
    return sorted(text.rstrip(".").split()[-1] for text in queued(Person(desk)))


@pytest.mark.parametrize("command", ["import_all", "add_documents"])
def test_a_new_file_is_proposed_and_never_approved(desk, person, api, command):
    folder = write(api / "notes/a.md", "otter").parent
    getattr(person, command)([folder], Options(approve=True))
    (folder / "deep").mkdir()
    assert waiting(desk) == []

    write(folder / "deep/b.md", "heron"), write(api / "beside.md", "lynx")

    assert waiting(desk) == ["heron"]
    (proposal,) = person.at_rows(person.queue())
    assert (proposal.source, proposal.scope) == ("notes/deep/b.md", "api")
    assert changed_copies(desk) == ([], [])
    write(folder / "deep/b.md", "walrus")
    assert waiting(desk) == ["walrus"]


def test_what_a_person_removed_or_rejected_stays_away(desk, person, api):
    names = ("a.md", "b.md", "old/c.md")
    a, _, c = (write(api / "notes" / name, name[-4] * 3) for name in names)
    person.import_all([a.parent], Options())
    person.remove_documents([a, c.parent], Options())
    person.reject(*person.at_rows(person.queue()))

    write(a, "otter"), write(c.with_name("d.md"), "lynx"), write(a.with_name("e.md"), "heron")
    assert waiting(desk) == ["heron"]

    person.remove_documents([a.parent], Options())
    write(a.with_name("f.md"), "walrus")
    assert waiting(desk) == []


def test_a_bare_import_follows_this_projects_empty_folders(cli, desk, api, home):
    memory = home / ".claude/projects" / re.sub(r"[^A-Za-z0-9]", "-", str(api)) / "memory"
    other = home / ".claude/projects/-elsewhere/memory"
    for folder in (memory, other, api / ".cursor/rules"):
        folder.mkdir(parents=True)
    person = Person(desk)
    places = [each.place for each in person.upkeep.find_sources(lambda *_: None)]
    person.import_all(places, Options())

    write(memory / "a.md", "otter"), write(other / "a.md", "lynx")
    write(api / ".cursor/rules/b.mdc", "heron")

    assert waiting(desk) == ["heron", "otter"]
    assert {each.scope for each in person.at_rows(person.queue())} == {"api"}


def test_a_global_folders_new_file_is_global(desk, person, api):
    person.import_all([write(api / "notes/a.md", "otter").parent], Options(is_global=True))
    write(api / "notes/b.md", "heron")

    assert waiting(desk) == ["heron", "otter"]
    assert {each.scope for each in person.at_rows(person.queue())} == {"global"}


def test_a_folder_is_followed_in_each_work_tree_and_outlives_one(open_desk, desk, person, api):
    person.import_all([write(api / "notes/a.md", "otter").parent], Options(approve=True))
    git(api, "worktree", "add", "-b", "side", side := api.with_name("side"))
    write(side / "notes/b.md", "heron")
    assert waiting(open_desk(side)) == ["heron"]

    git(api, "worktree", "remove", "--force", side), waiting(desk)
    write(api / "notes/c.md", "lynx")

    assert waiting(desk) == ["lynx"]


def test_no_link_and_no_secret_name_comes_in(desk, person, api, home):
    folder = write(api / "notes/a.md", "otter").parent
    person.import_all([folder], Options(approve=True))
    private = write(home / "private/b.md", "heron")
    (folder / "b.md").symlink_to(private)
    write(folder / f"DB_PASSWORD={password()} old" / "c.md", "lynx")
    assert waiting(desk) == []

    shutil.rmtree(folder), folder.symlink_to(private.parent)

    assert waiting(desk) == []
    assert files_holding(home / "store", password()) == []


def test_the_upgrade_follows_auto_memory_without_what_was_removed_or_skipped(
    desk, person, api, home, clock
):
    memory = home / ".claude/projects" / re.sub(r"[^A-Za-z0-9]", "-", str(api)) / "memory"
    kept, removed, skipped = (
        write(memory / f"{it}.md", it) for it in ("kept", "removed", "skipped")
    )
    person.import_all([kept, removed], Options(approve=True))
    person.remove_documents([removed], Options())
    write(removed, "changed")
    for file, seconds in ((skipped, -9), (removed, 9), (write(memory / "new.md", "heron"), 9)):
        os.utime(file, (0, clock.now.timestamp() + seconds))
    assert waiting(desk) == []

    with desk.database.write() as db:
        for step in re.findall(
            r"INSERT INTO (?:sources|source_copies) [^;]+", schema.migrations()[2]
        ):
            db.execute(step)

    assert waiting(desk) == ["heron"]
