"""What is checked before an agent's commit, and at its turn's end."""

import re
import subprocess
import time

import pytest

from memdesk.core.clients import Moment
from memdesk.core.model import Tier
from memdesk.core.person import Person
from memdesk.core.text.times import system_clock
from tests.support import commit, files_holding, git, note, repository

COMMIT = "git add -A && git commit -m Mend"


@pytest.fixture
def clock():
    """Files are dated by the system's clock."""
    return system_clock


@pytest.fixture
def write(api):
    def write(path, text):
        time.sleep(0.02)  # A file's date may be a tick behind the clock.
        (api / path).parent.mkdir(exist_ok=True)
        (api / path).write_text(text)

    return write


@pytest.fixture
def linted(person, client):
    note(person, "Lint what you change", paths=("src/",), requires="make lint")
    client.start()


def changed(client, path, **fields):
    client.send(Moment.AFTER_CHANGE, paths=(str(client.desk.folder / path),), **fields)


def held(client, **fields):
    return client.send(Moment.TURN_END, **fields).another_turn


def test_a_commit_is_denied_for_what_the_session_wrote_through_the_shell(
    api, person, client, write
):
    note(person, "Use the logger", forbids=r"print\(")
    write("old.py", "print(0)\n"), commit(api), write("yours.py", "print(1)\n")
    client.start()
    assert client.command(COMMIT).denial == ""

    write("old.py", "print(0)\nprint(2)\n"), write("new.py", "print(3)\n")

    denial = client.command(COMMIT).denial
    assert '"old.py:2"' in denial and '"new.py:1"' in denial and "yours.py" not in denial
    assert client.command("git status").denial == client.command(COMMIT).denial == ""


def test_a_line_may_mend_a_breach_and_commit(api, person, client, write):
    note(person, "Use the logger", forbids=r"print\(", tier=Tier.LOCKED)
    client.start(), write("a.py", "x = 1\nprint(x)\n")

    assert client.command(f"printf 'y = 2\\nprint(x)\\nz = 3\\n' > a.py && {COMMIT}").denial
    assert client.command(f"echo 'log(x)' >> a.py && {COMMIT}").denial
    assert client.command(f"echo 'log(x)' > a.py && {COMMIT}").denial == ""
    git(api, "add", "a.py")
    assert client.command("echo 'log(x)' > a.py && git commit -m Staged").denial


def test_a_line_that_writes_and_commits_owes_the_required_command(linted, client):
    assert client.command(f"{COMMIT} && echo 'y = 2' > src/b.py").denial == ""
    assert client.command(f"echo 'y = 2' > notes.md && {COMMIT}").denial == ""
    assert client.command(f"echo 'y = 2' > src/b.py && make lint && {COMMIT}").denial == ""
    assert client.command(f"echo 'y = 2' > src/b.py && {COMMIT}").denial


def test_a_file_that_will_not_be_committed_is_left_out(person, client, write):
    note(person, "Use the logger", forbids=r"print\(", tier=Tier.LOCKED)
    client.start(), write("scratch.py", "print(1)\n")

    assert client.command("git commit -am Mend").denial == ""
    assert client.command(COMMIT).denial


def test_a_line_that_was_overridden_is_not_denied_again_at_the_commit(person, client, write):
    note(person, "Use the logger", forbids=r"print\(")
    client.start()
    assert client.edit("a.py", "print(1)\n").denial

    write("a.py", "import x\nprint(1)\n")

    assert client.command(COMMIT).denial == ""


def test_a_merge_is_not_blamed_for_the_other_side(api, person, client, write):
    note(person, "Use the logger", forbids=r"print\(", tier=Tier.LOCKED)
    git(api, "checkout", "-b", "other"), write("theirs.py", "print(1)\n"), commit(api)
    git(api, "checkout", "-"), write("ours.py", "x\n"), commit(api)
    client.start(), time.sleep(0.02), git(api, "merge", "--no-commit", "other")
    assert client.command(COMMIT).denial == ""

    write("theirs.py", "print(1)\nprint(2)\n")

    denial = client.command(COMMIT).denial
    assert "theirs.py:2" in denial and "theirs.py:1" not in denial


def test_a_commit_is_denied_once_until_the_required_command_has_passed(linted, client):
    changed(client, "docs/a.md")
    assert client.command(COMMIT).denial == ""

    changed(client, "src/a.py", subagent="a1")
    assert client.command(f"make lint && {COMMIT}").denial == ""
    assert 'pass first: "make lint"' in client.command(COMMIT).denial
    assert client.command(COMMIT).denial == held(client) == ""

    client.ran("make -j2 lint"), changed(client, "src/a.py")
    assert client.command(COMMIT).denial


@pytest.mark.parametrize(
    ("command", "exit_code", "output", "passes"),
    [
        ("make lint", 0, "", True),
        ("cd . && make lint 2>&1 | tail -3", 0, "All checks passed", True),
        ("make lint", 2, "error: no", False),
        ("make lint | tail -3", 0, "make: *** [lint] Error 1", False),
        ("echo make lint", 0, "", False),
        ("make test", 0, "", False),
        ("make lint && git status | tail", 0, "", True),
        ("make lint | tail -3 && git status", 0, "All checks passed\n M src/a.py", True),
        ("make lint | tail -3 && make docs", 0, "1 failed, 3 passed", False),
        ("make lint; make docs", 0, "Found 2 errors", False),
        ("make lint\ngit add -A", 0, "make: *** [lint] Error 1", False),
        ("make lint; make docs", 0, "Built", True),
        ("make lint | tail; cat README.md", 0, "1 failed", False),
        ("make lint > log 2>&1; echo $?", 0, "2\n", False),
        ("make lint > /dev/null; echo exit=$?", 0, "exit=0\n", True),
        ("make lint > log; ls", 0, "log", False),
        ("make lint > log; tail log", 0, "All checks passed", True),
        ('make lint; echo "lint=$?"; make docs; echo "docs=$?"', 0, "lint=2\ndocs=0\n", False),
        ('make lint; echo "lint=$?"; make docs; echo "docs=$?"', 0, "lint=0\ndocs=2\n", True),
        ("bash -lc 'make lint | tail -5'", 0, "1 failed in 0.1s", False),
        ("bash -lc 'make lint | tail -5'", 0, "3 passed in 0.1s", True),
        ("make lint\n", 0, "warning: errors are logged", True),
        ("make lint > log; wc -l log", 0, "3 log", False),
        ("make lint; echo $?; make docs; echo $?", 0, "2\n0\n", False),
        ("make lint > log &", 0, "", False),
        ("make lint --dry-run", 0, "ruff check", False),
        ("make -n lint", 0, "ruff check", False),
    ],
)
def test_only_a_run_that_passes_counts(linted, client, command, exit_code, output, passes):
    changed(client, "src/a.py")

    client.ran(command, exit_code, output=output)

    assert bool(client.command(COMMIT).denial) is not passes


def test_a_turn_is_held_once_and_that_does_not_spend_the_commits_denial(linted, client):
    assert held(client) == ""
    changed(client, "src/a.py")

    assert held(client, stop_hook_active=True) == held(client, session="s2") == ""
    assert '"make lint"' in held(client)
    assert held(client) == ""
    assert client.command(COMMIT).denial


def test_a_change_through_the_shell_counts_and_the_commands_own_does_not(linted, client, write):
    write("src/a.py", "x=1\n"), client.ran("./generate.sh")
    assert held(client)

    write("src/a.py", "x = 1\n"), client.ran("make lint")

    assert held(client) == client.command(COMMIT).denial == ""


def test_a_locked_requirement_denies_every_commit_and_holds_one_turn(person, client):
    note(person, "Lint", requires="make lint", tier=Tier.LOCKED)
    client.start(), changed(client, "a.py")

    assert [bool(held(client)) for _ in range(2)] == [True, False]
    assert all(client.command(COMMIT).denial for _ in range(3))


@pytest.mark.parametrize("generator", [None, "make api"])
def test_a_protected_file_may_be_written_by_its_generator(person, client, write, generator):
    note(person, "Generated", paths=("gen/",), forbids="^", requires=generator, tier=Tier.LOCKED)
    client.start(), write("gen/a.py", "x\n"), client.ran("make api")

    assert client.edit("gen/a.py", "y", "x").denial
    assert bool(client.command(COMMIT).denial) is (generator is None)


@pytest.mark.parametrize(
    ("command", "named"),
    [
        ("git commit -m Mend", {"staged"}),
        ("git commit -am Mend", {"unstaged"}),
        ("git add staged.py && git commit -m Mend", set()),
        ("git add staged.py && git commit -am Mend", {"unstaged"}),
        ("git add sub && git commit -m Mend", {"staged", "sub/untracked"}),
        ("cd sub && git add . && git commit -m Mend", {"staged", "sub/untracked"}),
        ("git add sub '*.py' && git commit -m Mend", {"unstaged", "sub/untracked"}),
        (COMMIT, {"unstaged", "sub/untracked"}),
        ("git commit -m 'sub: mend it'", {"staged"}),
        ("git commit -m sub > unstaged.py", {"staged"}),
        ("git add -u && git commit -m Mend", {"unstaged"}),
        ("git add -u staged.py && git commit -m Mend", set()),
        ("git add {un,}staged.py && git commit -m Mend", {"unstaged", "sub/untracked"}),
        ("git commit -m Mend un*.py", {"unstaged"}),
        ("git stage sub && git commit -m Mend", {"staged", "sub/untracked"}),
        ("git commit unstaged.py -m Mend", {"unstaged"}),
        ("git commit -i unstaged.py -m Mend", {"staged", "unstaged"}),
        ("git commit staged.py -m One && git commit unstaged.py -m Two", {"unstaged"}),
    ],
)
def test_a_commit_is_judged_by_what_it_will_hold(api, person, client, write, command, named):
    note(person, "Use the logger", forbids=r"print\(")
    write("staged.py", ""), write("unstaged.py", ""), commit(api), client.start()
    write("staged.py", "print(1)\n"), git(api, "add", "."), write("staged.py", "log(1)\n")
    write("unstaged.py", "print(2)\n"), write("sub/untracked.py", "print(3)\n")

    assert set(re.findall(r'"(\S+)\.py:1"', client.command(command).denial)) == named


def test_a_breach_that_moves_to_another_file_is_not_new(api, person, client, write):
    note(person, "Use the logger", forbids=r"print\(")
    write("a.py", "print(0)\n"), commit(api), client.start()

    write("b.py", "print(0)\nprint(1)\n"), (api / "a.py").unlink()

    assert re.findall(r"b\.py:\d", client.command(COMMIT).denial) == ["b.py:2"]


def test_lines_that_are_added_apart_are_no_run(api, person, client, write):
    note(person, "No sleep after a flush", forbids=r"flush\n\s*sleep")
    write("a.rb", "work\n"), commit(api), client.start()

    write("a.rb", "flush\nwork\nsleep\nflush\nsleep\n")

    assert re.findall(r"a\.rb:\d", client.command(COMMIT).denial) == ["a.rb:4"]


@pytest.mark.parametrize(
    ("command", "waits"),
    [
        ("ls; make lint && git add . && git commit -m x | tail; ls", True),
        ("make lint &&\n git commit -m \"$(cat <<'EOF'\nMend\nEOF\n)\"", True),
        ("(cd . && bash -c 'make lint') && git commit -m x", True),
        ("git commit -m x && make lint", False),
        ("make lint; git commit -m x", False),
        ("make lint && git add .\ngit commit -m x", False),
        ("make lint || true && git commit -m x", False),
        ("make lint | tail -3 && git commit -m x", False),
    ],
)
def test_a_line_may_run_the_required_command_if_its_commit_waits(linted, client, command, waits):
    changed(client, "src/a.py")

    assert bool(client.command(command).denial) is not waits


def test_a_turn_is_held_for_another_repository_and_not_for_a_file_in_none(
    open_desk, home, person, client
):
    note(person, "Check", requires="make check", is_global=True)
    note(Person(open_desk(repository(home / "web"))), "Test", requires="npm test")
    client.start(), changed(client, home / "plans/plan.md")
    assert held(client) == ""

    changed(client, home / "web/a.ts")

    assert '"npm test"' in held(client)


def test_the_record_of_a_change_holds_no_path(home, person, client):
    note(person, "Check", requires="make check", is_global=True)

    changed(client, repository(home / "otterbrook") / "a.ts")

    assert held(client) and files_holding(client.desk.database.path.parent, "otterbrook") == []


def test_each_further_change_owes_the_required_command_again(linted, client, write):
    write("src/a.py", "x = 1\n"), client.ran("./generate.sh")
    denial = client.command(COMMIT).denial
    assert '"src/a.py" has changed' in denial and "no pipe" in denial

    client.ran("make lint", 2), write("src/a.py", "x = 2\n"), changed(client, "src/a.py")

    assert held(client).count("pass first") == 1
    assert client.command(COMMIT).denial
    assert client.command(COMMIT).denial == ""


def test_a_stop_that_was_overridden_in_one_folder_holds_in_another(api, person, client):
    note(person, "Use pnpm", stops=("npm install",))
    (api / "web").mkdir(), client.start()

    denials = [client.command(f"cd {it} && npm install").denial for it in ("web", "web", ".")]

    assert list(map(bool, denials)) == [True, False, True]


@pytest.mark.parametrize("verb", ["merge", "rebase", "cherry-pick"])
def test_a_resolved_conflict_is_checked_for_its_own_lines(api, person, client, write, verb):
    note(person, "Use the logger", forbids=r"print\(", tier=Tier.LOCKED)
    write("a.py", "x\n"), commit(api), git(api, "checkout", "-b", "other")
    write("a.py", "print(1)\n"), commit(api), git(api, "checkout", "-")
    write("a.py", "print(2)\n"), commit(api), client.start()
    with pytest.raises(subprocess.CalledProcessError):
        git(api, verb, "other")

    write("a.py", "print(1)\nprint(2)\nprint(3)\n")

    denial = client.command(f"git add a.py && GIT_EDITOR=true git {verb} --continue").denial
    assert re.findall(r"a\.py:\d", denial) == ["a.py:3"]
