"""Renaming, merging and naming, and how they travel in an export."""

import io
import shutil

import pytest

from memdesk.core.agent import Agent
from memdesk.core.demo_and_doctor import doctor
from memdesk.core.errors import InvalidInput, NotAllowed, NotFound, SecretRefused
from memdesk.core.model import Edit, Tier, activity
from memdesk.core.model.imports import Options
from memdesk.core.person import Person
from memdesk.core.sharing.export import export_lines
from memdesk.core.store import project_rows
from tests.support import found, git, note, password, piped_in, queued, repository


@pytest.fixture
def at(open_desk):
    return lambda folder, **options: Person(open_desk(folder, **options))


@pytest.fixture
def two(home):
    return [repository(home / it, f"git@example.org:acme/{it}.git") for it in ("old", "new")]


def sees(person):
    return sorted(found(person.search("")))


def names(person):
    return [each.project.name for each in person.projects()]


def actions(person):
    return [event.action for event in person.events(person.event_numbers(activity.LogFilter(), -1))]


def test_a_rename_outlasts_a_new_remote(two, at):
    note(at(two[0]), "otter")

    at(two[0]).rename_project(".", "billing")
    git(two[0], "remote", "set-url", "origin", "git@example.org:acme/other.git")

    assert note(at(two[0]), "heron").scope == at(two[0]).project_name == "billing"
    assert "project_renamed" in actions(at(two[0]))


@pytest.mark.parametrize(
    ("project", "name", "error"),
    [
        ("acme/old", "ACME/new", NotAllowed),
        ("acme/old", "global", InvalidInput),
        ("acme/old", "a\x1b[2Jb", InvalidInput),
        ("acme/old", "a\udcffb", InvalidInput),
        ("acme/old", f"DB_PASSWORD={password()}", SecretRefused),
        ("old", "billing", NotFound),
    ],
    ids=["taken", "global", "escape", "bytes", "secret", "unknown"],
)
def test_a_bad_rename_changes_nothing(two, at, project, name, error):
    for folder in two:
        note(at(folder), "otter")

    with pytest.raises(error):
        at(two[0]).rename_project(project, name)

    assert names(at(two[0])) == ["acme/new", "acme/old"]


def test_a_merge_moves_everything_that_names_the_project(two, at, open_desk):
    old, new = map(at, two)
    agent = Agent(open_desk(two[0]), "codex")
    old.lock(note(old, "locked"))
    old.reject(note(agent, "turned down"))
    old.purge(note(old, "purged"))
    note(old, f"DB_PASSWORD={password()}", tier=Tier.WORKING)
    note(old, "same")
    note(new, "same")
    assert sees(new) == ["same"]
    gone = note(old, "plain").project_id

    assert new.merge_projects("acme/old", ".", dry_run=True)[1] == 6
    assert len(names(new)) == 2
    new.merge_projects("acme/old", ".")

    assert sees(at(two[0])) == sees(new)
    assert sees(new)[1:] == ["locked", "plain", "same"]
    assert note(at(two[0]), "later").scope == "acme/new"
    note(Agent(open_desk(two[1]), "codex"), "turned down")
    assert queued(new) == []
    assert {"moved", "projects_merged"} <= set(actions(new))
    with open_desk(two[1]).database.read() as db:
        columns = db.execute(
            """SELECT t.name, c.name FROM sqlite_master t, pragma_table_info(t.name) c
               WHERE t.type = 'table' AND c.name IN ('project', 'repository')"""
        ).fetchall()
    # A table that is added later must move too.
    handled = {
        *project_rows._NAMING_A_PROJECT,
        "project_keys",
        "memories",
        "sources",
        "noting_marks",
        "daily_counts",  # These stay, and are read through merged_projects.
    }
    assert {table for table, _ in columns} == handled
    with open_desk(two[1]).database.read() as db:
        for table, column in columns:
            assert not db.execute(f"SELECT 1 FROM {table} WHERE {column} = ?", (gone,)).fetchone()


def test_a_file_that_both_followed_is_followed_once(two, at):
    for folder in two:
        (folder / "CLAUDE.md").write_text("- Lint first\n- Deploy on Fridays\n")
        at(folder).import_all([folder / "CLAUDE.md"], Options(approve=True))

    at(two[1]).merge_projects("acme/old", "acme/new")

    assert queued(at(two[0])) == queued(at(two[1])) == []
    assert sees(at(two[0])) == ["Deploy on Fridays", "Lint first"]
    for folder in two:
        (folder / "CLAUDE.md").write_text("- Lint first\n- Deploy on Mondays\n")
        assert queued(at(folder)) == ["Deploy on Mondays"]
    person = at(two[0])
    person.approve(*person.at_rows(person.queue()))
    assert sees(person) == ["Deploy on Mondays", "Lint first"]


def test_a_repository_recorded_twice_is_pointed_out_and_can_be_joined(two, at, open_desk, settings):
    note(at(two[0]), "before")
    desk = open_desk(two[0])
    with desk.change(Person(desk).actor) as change:  # What a git error used to leave.
        project_rows.save(change.db, None, "old", [("folder", str(two[0] / ".git"))])
    assert sees(at(two[0])) == ["before"]
    with desk.change(Person(desk).actor) as change:
        (double,) = project_rows.projects_with_key(change.db, "folder", str(two[0] / ".git"))
        project_rows.save(change.db, double, "old", [("remote", "example.org/acme/old")])
    assert sees(at(two[0])) == []

    assert "projects" in [check.name for check in doctor.run_checks(settings)]
    (smaller,) = (each for each in at(two[0]).projects() if each.lookalikes)
    at(two[0]).merge_projects(smaller.project.id[:8], smaller.lookalikes[0].id[:8])

    assert sees(at(two[0])) == ["before"]
    assert "projects" not in [check.name for check in doctor.run_checks(settings)]


def test_a_named_folder_is_a_project_with_or_without_git(home, at):
    (home / "thesis/one").mkdir(parents=True)
    (home / "thesis/CLAUDE.md").write_text("- Cite pages")
    at(home).name_folder(home / "thesis", "Thesis")

    assert note(at(home / "thesis/one"), "otter").scope == "Thesis"
    at(home / "thesis").import_all([home / "thesis/CLAUDE.md"], Options(approve=True))
    assert [it.memory.paths for it in at(home / "thesis").search("").hits] == [(), ()]
    assert sees(at(home)) == []
    git(home / "thesis", "init")
    assert note(at(home / "thesis"), "heron").scope == "Thesis"
    assert sees(at(home / "thesis")) == ["Cite pages", "heron", "otter"]


def test_a_folder_can_join_a_project_by_its_name(two, at, home):
    for folder in two:
        note(at(folder), folder.name)
    (home / "notes").mkdir()

    at(home).name_folder(home / "notes", "acme/new")
    at(home).name_folder(two[0], "acme/new")

    assert sees(at(home / "notes")) == sees(at(two[0])) == ["new", "old"]


def test_naming_a_clone_sets_it_apart(two, at, home):
    note(at(two[0]), "of the template")
    shop = shutil.copytree(two[0], home / "shop")
    note(at(shop), "of the template")
    git(shop, "remote", "set-url", "origin", "git@example.org:acme/shop.git")
    note(at(shop), "of the template")

    at(shop).name_folder(shop, "shop")
    note(at(shop), "of the shop")

    assert sees(at(two[0])) == ["of the template"]
    assert sees(at(shop)) == sees(at(shutil.copytree(shop, home / "copy"))) == ["of the shop"]


@pytest.mark.parametrize("folder", ["old/src", "missing", "."])
def test_only_a_folder_of_its_own_can_be_named(two, at, home, folder):
    (home / "old/src").mkdir()

    with pytest.raises(InvalidInput):
        at(home).name_folder(home / folder, "name")


def test_a_merge_and_a_rename_reach_another_machine(two, at, home, open_desk, clock):
    def send(sender, receiver):
        lines = "\n".join(export_lines(sender._desk)).encode()
        return piped_in(receiver, io.BytesIO(lines), "stdin", Options())

    def there(folder):
        return at(folder, store=home / "other/memory.db")

    for folder in two:
        note(at(folder), f"here in {folder.name}")
        note(there(folder), f"there in {folder.name}")
    send(at(home), there(home))
    earlier = "\n".join(export_lines(open_desk(home))).encode()
    edited = there(two[0]).search("here in old").hits[0].memory
    there(two[0]).edit(edited, edit=Edit(text="edited"))
    clock.advance(hours=1)
    at(home).merge_projects("acme/old", "acme/new")
    at(home).rename_project("acme/new", "billing")

    assert not send(at(home), there(home)).conflicts
    piped_in(at(home), io.BytesIO(earlier), "stdin", Options())
    send(there(home), at(home))

    assert names(at(home)) == names(there(home)) == ["billing"]
    everything = ["edited", "here in new", "there in new", "there in old"]
    assert [sees(who(folder)) for who in (at, there) for folder in two] == [everything] * 4


def test_the_commands_are_a_persons(cli, home):
    folder = repository(home / "shop")
    cli.run("project", "name", "shop", cwd=folder, person=False, expect=3)
    cli.run("project", "name", "shop", cwd=folder)
    cli.run("project", "rename", ".", "store", cwd=folder, person=False, expect=3)
    cli.run("project", "merge", "shop", "shop", person=False, expect=3)

    listed = cli.json("project", "list", cwd=folder, person=False)["projects"]

    assert [(it["name"], it["folders"]) for it in listed if it["here"]] == [("shop", [str(folder)])]
