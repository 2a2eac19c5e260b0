"""Whose name a shared change bears, and whose memories a removal from the file may ask about."""

import subprocess

import pytest

from memdesk.core.display.descriptions import provenance
from memdesk.core.model import AuthorKind, Edit, Status
from memdesk.core.model.imports import Options
from memdesk.core.model.queries import Filters
from memdesk.core.person import Person
from tests.sharing.test_sharing import FILE, exchange, file_of, in_use
from tests.support import files_holding, git, note, password, queued, repository

RULES = [f"Keep the {animal} fed." for animal in ("otter", "heron", "newt", "vole", "wren", "pike")]


def commit_as(member, name):
    git(member.desk.folder, "add", "-A")
    git(member.desk.folder, "commit", "-m", "Share", f"--author={name} <a@example.com>")


def written(one):
    return [note(one, text) for text in RULES]


def proposed(one):
    return one.approve(*(note(one.agent, text) for text in RULES)).memories


def imported(one):
    rules = one.desk.folder / "CLAUDE.md"
    rules.write_text("".join(f"- {text}\n" for text in RULES))
    one.import_all([rules], Options(approve=True))
    return one.own_memories()


def drop_lines(member, keep):
    lines = file_of(member).read_text().splitlines(keepends=True)
    file_of(member).write_text("".join(it for it in lines if " fed." not in it or keep in it))


@pytest.mark.parametrize("origin", [written, proposed, imported])
@pytest.mark.parametrize("way", ["remove", "lines", "file", "branch", "their lines", "their file"])
def test_unsharing_asks_nothing_of_the_author(team, origin, way):
    one, two = team
    own = origin(one)
    one.share(own)
    # The rules have moved into the shared file, which is then read again.
    (one.desk.folder / "CLAUDE.md").unlink(missing_ok=True)
    one.sync(), file_of(one).touch(), one.sync()
    exchange(one, two)
    two.approve(*two.waiting())

    if way == "remove":
        one.share(own, remove=True)
    elif way == "branch":
        git(one.desk.folder, "switch", "--detach", one.desk.repository.root)
    elif way.endswith("lines"):
        drop_lines(two if "their" in way else one, keep="otter")
    else:
        file_of(two if "their" in way else one).unlink()
    if way != "branch":
        assert queued(one) == []
        exchange(one, two)
        (question,) = two.waiting()
        assert question.text.startswith("5 memories" if "lines" in way else "6 memories")

    assert (queued(one), in_use(one)) == ([], sorted(RULES))


def test_rules_that_a_teammate_moved_into_the_file_are_the_teams_to_remove(team):
    one, two = team
    own = imported(one)
    exchange(one, two)
    two.import_all([two.desk.folder / "CLAUDE.md"], Options(approve=True))
    one.share(own)
    (one.desk.folder / "CLAUDE.md").unlink()
    exchange(one, two)
    assert queued(two) == []

    one.share(own[:1], remove=True)
    exchange(one, two)

    assert [two.proposed_change(each).target.text for each in two.waiting()] == [own[0].text]


def test_a_whole_source_is_approved_without_the_question_about_many(team):
    one, two = team
    own = written(one)
    one.share(own)
    exchange(one, two)
    two.approve(*two.waiting())
    one.share(own, remove=True)
    exchange(one, two)

    (question,) = two.waiting()
    decided = two.approve_all(two.same_source(question, Filters()))

    assert (decided.count, in_use(two)) == (0, sorted(RULES))
    assert "would retire 6 memories, so it is never approved with others" in decided.left[0]


def test_each_change_bears_its_commits_author_and_still_waits(team, monkeypatch):
    one, two = team
    two.set_auto_approve(True)
    first, *rest = written(one)
    one.share([first]), commit_as(one, "First Author")
    one.share(rest), commit_as(one, "Zweite Übersetzerin")
    exchange(one, two)
    with file_of(two).open("a") as file:
        file.write("\n- Typed here.\n")
    calls, run = [], subprocess.run
    monkeypatch.setattr(subprocess, "run", lambda it, **more: calls.append(it) or run(it, **more))

    waiting = two.waiting()

    assert {each.text: each.author.name for each in waiting} == {
        first.text: "First Author",
        **{each.text: "Zweite Übersetzerin" for each in rest},
        "Typed here.": "uncommitted",
    }
    assert {(it.author.kind, it.status) for it in waiting} == {(AuthorKind.AGENT, Status.PENDING)}
    assert sum("blame" in call and FILE in call for call in calls) == 1
    facts = dict(provenance(next(it for it in waiting if it.text == first.text), two.now()))
    assert facts["Shared"].startswith("by First Author (as git has it), ")


def test_an_edit_and_a_removal_bear_their_own_authors(team):
    one, two = team
    edited, removed, *_ = own = written(one)
    one.share(own), commit_as(one, "Writer")
    exchange(one, two)
    two.approve(*two.waiting())

    one.edit(edited, edit=Edit(text="Let the otter fish.")), one.share(), commit_as(one, "Editor")
    exchange(one, two)
    two.sync()
    one.share([removed], remove=True), commit_as(one, "Remover")
    exchange(one, two)

    assert sorted(each.author.name for each in two.waiting()) == ["Editor", "Remover"]


def test_a_secret_in_an_authors_name_is_masked_and_the_rule_arrives(team):
    one, two = team
    one.share([note(one, "otter")]), commit_as(one, f"DB_PASSWORD={password()}")
    exchange(one, two)

    (proposal,) = two.waiting()

    assert "[masked" in proposal.author.name
    assert not files_holding(two.desk.settings.store.parent, password())


@pytest.mark.parametrize(
    ("state", "name"),
    [
        ("untracked", "uncommitted"),
        ("shallow", "team"),
        ("failing", "team"),
        ("ignoring", "Writer"),
    ],
)
def test_where_git_cannot_name_the_author(team, machine, home, state, name):
    one, two = team
    one.share([note(one, "otter")]), commit_as(one, "Writer")
    if state == "untracked":
        file_of(two).parent.mkdir()
        file_of(two).write_text(file_of(one).read_text())
    else:
        exchange(one, two)
    if state == "shallow":
        git(home, "clone", "--depth=1", (home / "hub.git").as_uri(), "shallow")
        two = machine("three", home / "shallow")
    if state == "failing":
        git(two.desk.folder, "config", "blame.date", "no-such-format")
    if state == "ignoring":
        git(two.desk.folder, "config", "blame.ignoreRevsFile", "no-such-file")

    assert [each.author.name for each in two.waiting()] == [name]


def test_the_commands_say_what_bulk_approval_retires_and_what_it_leaves(cli, home):
    folder = repository(home / "api")

    def keep(rules):
        (folder / "CLAUDE.md").write_text("".join(f"- {text}\n" for text in rules))

    keep([*RULES, "Tag each release.", "Squash all fixups."])
    cli.run("import", "CLAUDE.md", "--approve", cwd=folder)
    keep(RULES)
    few = cli.run("approve", "--source", "CLAUDE.md", cwd=folder)
    keep(RULES[:1])
    most = cli.run("import", "CLAUDE.md", "--approve", cwd=folder)

    assert "Approved 2 proposals, which retired 2 memories." in few.stdout
    assert "5 memories are gone from the source, and in use until you decide" in most.stdout
    assert "--approve never retires most of a file at once" in most.stdout


def test_the_commands_give_the_reason_that_keeps_a_rule_in_use(cli, open_desk, api):
    cli.folder, file = api, api / "CLAUDE.md"
    file.write_text("- Ship on Monday.\n- Tag each release.\n- Use pnpm.\n")
    cli.run("import", "CLAUDE.md", "--approve")
    person = Person(open_desk(api))
    rule = next(it.id for it in person.at_rows(person.browse()) if "pnpm" in it.text)
    cli.run("edit", rule, "--stops", "npm")
    file.write_text("- Ship on Monday.\n- Tag each release.\n")

    assert "one that denies" in cli.run("import", "CLAUDE.md", "--approve").stdout
    cli.run("lock", rule)
    in_bulk = cli.run("approve", "--source", "CLAUDE.md", expect=1)
    assert f"{rule[:8]} is locked" in in_bulk.stderr and "Left 1 undecided." in in_bulk.stdout
    removed = cli.run("add", "--remove", "CLAUDE.md")
    assert "Retired 2 memories." in removed.stdout and f"{rule[:8]} is locked" in removed.stderr
