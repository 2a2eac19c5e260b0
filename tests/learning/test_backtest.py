"""The backtest of proposed triggers, and how Review gives the evidence on the command line."""

import shutil
from unittest.mock import Mock

import pytest

from memdesk.core.agent import Agent
from memdesk.core.delivery import tool_calls
from memdesk.core.learning import backtest
from memdesk.core.model import Quote
from memdesk.core.model.triggers import Triggers
from memdesk.core.reader import Reader
from tests.learning import saved
from tests.support import files_holding, git, note, password, queued, repository

PRINTS = {"paths": ("src/",), "forbids": r"\bprint\("}


def run(command):
    return "Bash", {"command": command}


def edit(file, old, new):
    return "Edit", {"file_path": str(file), "old_string": old, "new_string": new}


def tried(reader, memory):
    return reader.backtests([memory])[memory.row]


def said(*sessions):
    return tuple(Quote(f"word {n}", "2026-02-01T10:00:00Z", it) for n, it in enumerate(sessions))


def test_it_counts_this_projects_calls_for_many_proposals(home, api, person, agent):
    web = repository(home / "web")
    steps = ["go", run("sudo npm i x"), run("echo 'npm install'"), run(f"cd {web} && npm install")]
    saved.claude(home, api, "one", steps)
    saved.claude(home, api, "a fork of one", steps)
    saved.codex(home, api, "two", [run("npm install y"), run("pytest"), run("pytest -x")])
    saved.claude(home, web, "elsewhere", [run("npm install z"), run("pytest")])
    stop = note(agent, "Use pnpm", stops=("npm install",))
    reminder = note(agent, "Freeze the clock", commands=("pytest",))
    before = person.position()

    found = person.backtests([stop, reminder, note(person, "plain", when="always")])

    counts = {row: (it.sessions, it.recalled, it.denied) for row, it in found.items()}
    assert counts == {stop.row: (3, 0, 2), reminder.row: (3, 1, 0)}
    assert "npm install y" in found[stop.row].samples
    assert person.position().change == before.change + 1  # That is the plain note.
    assert not files_holding(home / "store", "npm install y")


@pytest.mark.parametrize(("then", "denied"), [("make test", 0), ("ls", 1)])
def test_a_write_through_the_shell_owes_the_required_command(
    home, api, person, agent, then, denied
):
    saved.claude(home, api, "one", [run(f"echo y > src/b.py && {then}"), run("git commit -am b")])
    rule = note(agent, "Test first", paths=("src/",), requires="make test")

    assert tried(person, rule).denied == denied


def test_a_repeated_call_counts_each_time_and_is_read_once(home, api, person, agent, monkeypatch):
    saved.claude(home, api, "one", [run("npm install")] * 3)
    rule, read = note(agent, "Use pnpm", stops=("npm install",)), Mock(wraps=tool_calls.parted)
    monkeypatch.setattr(tool_calls, "parted", read)

    assert (tried(person, rule).denied, read.call_count) == (3, 1)


def test_a_deleted_work_trees_edits_are_tried(home, api, person, agent):
    git(api, "worktree", "add", branch := home / "branch")
    shutil.rmtree(branch)
    saved.claude(home, branch, "one", [edit(branch / "src/a.py", "x", "print(x)")])

    assert tried(person, note(agent, "Use the logger", **PRINTS)).samples == ["src/a.py: print(x)"]


def test_another_projects_proposal_is_not_tried_here(open_desk, home, person):
    theirs = note(Agent(open_desk(repository(home / "web")), "codex"), "No", stops=("npm",))
    assert person.backtests([theirs]) == {}


def test_a_past_edit_is_judged_by_its_own_text(home, api, person, agent):
    (api / "src").mkdir()
    (file := api / "src" / "a.py").write_text("print(total)\n")
    steps = [
        edit(file, "total", "count"),  # On today's file, this would make a new print line.
        edit(file, "print(old)\nx", "print(old)\ny"),
        edit(api / "tests" / "a.py", "x", "print(test)"),
        ("Write", {"file_path": str(file), "content": "print(total)\n"}),
    ]
    saved.claude(home, api, "one", steps)

    result = tried(person, note(agent, "Use the logger", **PRINTS))

    assert (result.denied, result.samples) == (1, ["src/a.py: print(total)"])
    assert (result.recalled, result.warnings) == (1, [])


def test_a_commit_is_denied_only_before_its_required_command(home, api, person, agent):
    change, commit = edit(api / "src/a.py", "a", "b"), run("git commit -m x")
    saved.claude(home, api, "one", [commit, change, run("make test"), commit, change, commit])

    assert tried(person, note(agent, "Test", paths=("src/",), requires="make test")).denied == 1


def test_samples_are_masked_and_only_for_a_person(home, api, desk, person, agent):
    saved.claude(home, api, "one", [edit(api / "src/a", "", f'print("DB_PASSWORD={password()}")')])
    rule = note(agent, "Use the logger", **PRINTS)

    (sample,) = tried(person, rule).samples
    theirs = tried(Reader(desk, agent.actor), rule)

    assert "DB_PASSWORD" in sample and password() not in sample
    assert (theirs.denied, theirs.samples) == (1, [])


@pytest.mark.parametrize(
    ("triggers", "warning"),
    [
        (PRINTS, "12 lines, in 6 of 6 files"),
        (PRINTS | {"unless": "x"}, None),
        (PRINTS | {"forbids": "^"}, None),
        (PRINTS | {"paths": ("lib/",)}, "match no file"),
        (PRINTS | {"forbids": "(a|aa)+$"}, "too slow"),
    ],
)
def test_warnings_from_the_present_files(api, person, agent, triggers, warning):
    (api / "src").mkdir()
    for number in range(6):
        (api / "src" / f"{number}.py").write_text(f"print(x)\nprint(x)\n{'a' * 60}!\n")

    found = tried(person, note(agent, "A rule", **triggers)).warnings

    assert [warning in it for it in found] == [True] if warning else found == []


def test_it_is_bounded_in_sessions_and_in_time(home, api, person, agent, monkeypatch):
    for number in range(3):
        saved.claude(home, api, f"s{number}", [run(f"npm install {number}")])
    rule = note(agent, "Use pnpm", stops=("npm install",))
    monkeypatch.setattr(backtest, "MOST_SESSIONS", 2)
    assert (tried(person, rule).sessions, tried(person, rule).denied) == (2, 2)
    monkeypatch.setattr(backtest, "SECONDS", 0)
    assert tried(person, rule).sessions == 0


def test_what_was_said_in_the_most_sessions_comes_first(person, agent):
    agent.propose_triggers(note(person, "stored").id, Triggers(commands=("ls",)))
    note(agent, "thrice in one", said=said("a", "a", "a"))
    note(agent, "in two", said=said("a", "b"))

    assert queued(person) == ["in two", "thrice in one", "stored"]


def test_review_prints_the_evidence(home, api, person, agent, cli):
    saved.claude(home, api, "one", [run("npm install left-pad")])
    quotes = (*said("a"), Quote("no \x1b[31mnpm", "2026-02-03T10:00:00Z", "b"))
    note(agent, "Use pnpm", stops=("npm install",), said=quotes)
    rule = note(person, "Freeze the clock")
    agent.propose_triggers(rule.id, Triggers(commands=("pytest",)))

    shown = cli.run("review", cwd=api).stdout
    first, second = cli.json("review", cwd=api)["items"]

    assert "You said this in 2 sessions\n    2026-02-03" in shown and "\x1b" not in shown
    assert "Would have denied 1 call in 1 past session" in shown
    assert shown.count("Freeze the clock") == 1 and f"New triggers for {rule.short_id}" in shown
    assert [first["backtest"][it] for it in ("sessions", "recalled", "denied")] == [1, 0, 1]
    assert (second["related"], second["duplicate_of"]) == ([], None)
