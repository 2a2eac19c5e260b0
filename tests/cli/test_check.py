"""memdesk check: for a person, in a git hook, and in CI where there is no store."""

import subprocess

import pytest

from tests.support import PROGRAM, commit, git

RULE = ("Use the logger", "--forbids", r"print\(", "--unless", "# ok", "--path", "*.py")


@pytest.fixture
def cli(cli, api):
    cli.folder = api
    (api / "old.py").write_text("print(0)\n")
    commit(api)
    cli.rule = cli.json("remember", *RULE)["id"]
    return cli


def places(cli, *options, **variables):
    done = cli.json("check", *options, expect=None, **variables)
    return [f"{each['path']}:{each['line']}" for each in done["breaches"]]


def test_it_prints_each_breach_and_exits_1(cli, api):
    assert cli.run("check").stdout == ""
    (api / "old.py").write_text("print(0)\nprint(1)  # ok\nprint(2)\n")
    (api / "a.md").write_text("print(3)\n")

    assert cli.run("check", expect=1).stdout == "old.py:3: Use the logger\n"
    assert cli.json("check", expect=1, person=False)["breaches"][0]["id"] == cli.rule


def test_the_work_tree_the_index_and_a_branch(cli, api):
    git(api, "branch", "base")
    (api / "committed.py").write_text("print(1)\n"), commit(api)
    (api / "staged.py").write_text("print(1)\n"), git(api, "add", ".")
    (api / "untracked.py").write_text("print(1)\n")

    assert places(cli, "--staged") == ["staged.py:1"]
    assert places(cli) == ["staged.py:1", "untracked.py:1"]
    assert places(cli, "--base", "base") == ["committed.py:1", "staged.py:1", "untracked.py:1"]
    assert "fetch the history" in cli.run("check", "--base=--nope", expect=2).stderr


def test_odd_names_lines_and_settings_change_nothing(cli, api):
    for setting in ("diff.noprefix", "diff.mnemonicPrefix", "color.ui", "diff.relative"):
        git(api, "config", setting, "true")
    names = ["a b.py", 'q"uote.py', "sub/é.py"]
    (api / "sub").mkdir()
    for name in names:
        (api / name).write_bytes(b"++ b/other.py\r\n\xff\r\nprint(1)\r\n")
    git(api, "mv", "old.py", "moved.py")
    untracked = places(cli, cwd=api / "sub")
    git(api, "add", ".")

    assert untracked == places(cli, cwd=api / "sub") == [f"{name}:3" for name in names]


def test_with_no_store_it_reads_the_shared_file_and_makes_none(cli, api, home):
    cli.run("share", cli.rule)
    (api / "new.py").write_text("print(1)\n")
    nowhere = home / "ci/store.db"

    done = cli.run("check", expect=1, person=False, MEMDESK_STORE=str(nowhere))

    assert done.stdout == "new.py:1: Use the logger\n"
    assert "1 rule in .memdesk/shared.md" in done.stderr and not nowhere.parent.exists()


def test_a_shared_pattern_that_is_not_approved_is_named_and_a_broken_one_is_an_error(cli, api):
    (api / ".memdesk").mkdir()
    item = '- No exit <!-- memdesk 0123456789ab {"forbids": "%s"} -->\n'
    (api / ".memdesk/shared.md").write_text(item % "exit")
    (api / "new.py").write_text("exit\n")

    assert "1 pattern that you have not approved" in cli.run("check").stderr
    assert places(cli, "--shared") == ["new.py:1"]
    (api / ".memdesk/shared.md").write_text(item % "exit(")
    assert "line 1: A pattern is not" in cli.run("check", "--shared", expect=2).stderr


def test_as_a_git_hook_it_sees_what_commit_all_is_about_to_add(cli, api):
    hook = api / ".git/hooks/pre-commit"
    hook.parent.mkdir(exist_ok=True)
    hook.write_text(f"#!/bin/sh\nexec '{PROGRAM}' check --staged\n"), hook.chmod(0o755)
    (api / "old.py").write_text("print(0)\nprint(1)\n")

    with pytest.raises(subprocess.CalledProcessError) as refusal:
        git(api, "commit", "-am", "Mend")

    assert b"old.py:2: Use the logger" in refusal.value.stderr


def test_before_the_first_commit_and_outside_git(cli, home):
    cli.run("remember", "No tabs", "--forbids", r"\t", "--global")
    (home / "new").mkdir(), (home / "new/a.txt").write_text("\tx\n")
    assert "no git repository" in cli.run("check", cwd=home / "new", expect=2).stderr

    git(home / "new", "init")

    assert places(cli, cwd=home / "new") == ["a.txt:1"]


def test_a_second_pattern_is_not_dropped_in_silence(cli):
    done = cli.run("remember", "Two", "--forbids", "a", "--forbids", "b", expect=2)

    assert "Give --forbids once" in done.stderr


def test_a_branch_does_not_pass_by_removing_the_shared_rule(cli, api):
    cli.run("share", cli.rule), commit(api), git(api, "branch", "base")
    (api / "new.py").write_text("print(1)\n")
    assert places(cli, "--shared", "--base", "base") == ["new.py:1"]

    cli.run("share", "--remove", cli.rule), commit(api)

    assert places(cli, "--shared", "--base", "base") == ["new.py:1"]


def test_a_rule_that_the_base_gained_after_the_branch_began_holds(cli, api):
    git(api, "branch", "older")
    cli.run("share", cli.rule), commit(api), git(api, "branch", "base")
    git(api, "checkout", "older")
    (api / "new.py").write_text("print(1)\n")

    assert places(cli, "--shared") == []
    assert places(cli, "--shared", "--base", "base") == ["new.py:1"]
    cli.run("check", "--shared", "--base=--output=written", expect=2)
    assert not (api / "written").exists()


def test_a_store_that_doctor_has_made_does_not_hide_the_shared_rules(cli, api, home):
    cli.run("share", cli.rule)
    (api / "new.py").write_text("print(1)\n")
    store = home / "ci/store.db"

    cli.run("doctor", expect=None, person=False, MEMDESK_STORE=str(store))

    assert store.exists()
    assert places(cli, person=False, MEMDESK_STORE=str(store)) == ["new.py:1"]


def test_a_command_that_ends_a_denial_says_so(cli):
    successor = cli.json("remember", "Use the structured logger")["id"]

    done = cli.run("supersede", cli.rule, successor)

    assert "No longer enforced: print\\(" in done.stdout and "Denies" not in done.stdout
