"""Reading each client's saved sessions."""

import gzip
import shutil
import tracemalloc

import pytest

from memdesk.core.clients import parse_json
from memdesk.core.clients.transcripts import records
from memdesk.core.learning import sessions
from memdesk.core.model.triggers import FileEdit
from memdesk.core.person import Person
from tests.learning import saved
from tests.learning.conftest import material
from tests.support import git, note, repository

SHELLS = {
    saved.claude: "Bash",
    saved.codex: "Bash",
    saved.gemini: "run_shell_command",
    saved.opencode_1: "bash",
    saved.opencode_2: "shell",
}


def typed(desk):
    return [each.text for each in sessions.oldest_prompts(desk, 0, 100)[0]]


def calls(desk):
    return [it.call for _, each in sessions.of_project(desk) for it in each.calls() if it.call]


@pytest.mark.parametrize("save", SHELLS)
def test_it_reads_this_projects_prompts_and_calls_and_nothing_else(home, api, desk, save):
    steps = ["add zod", (SHELLS[save], {"command": "npm install"}), "<Button> needs a label"]
    file = save(home, api, "session-one", steps)
    save(home, repository(home / "api2"), "session-two", [saved.NOISE], start=saved.START + 50)
    before = file.read_bytes(), sorted(file.parent.iterdir())

    assert typed(desk) == ["add zod", "<Button> needs a label"]
    assert [(each.folder, each.command) for each in calls(desk)] == [(str(api), "npm install")]
    assert [each.text for each in sessions.of_session("session-one")] == typed(desk)
    assert (file.read_bytes(), sorted(file.parent.iterdir())) == before


def test_claude_keeps_the_persons_words_in_three_places(home, api, desk):
    def user(content, **fields):
        return {"type": "user", "message": {"content": content}, **fields}

    queued = {"type": "queued_command", "prompt": "meanwhile", "origin": {"kind": "human"}}
    result = [{"type": "tool_result", "tool_use_id": "1", "content": saved.NOISE}]
    extra = [
        {"type": "attachment", "attachment": queued},
        {"type": "attachment", "attachment": queued | {"origin": {"kind": "task-notification"}}},
        user(result, userFeedback="no, use pnpm"),
        user([{"text": f"<ide_opened_file>{saved.NOISE}"}, {"text": "from an editor"}]),
        user("[Request interrupted by user]"),
        user(f"<bash-stdout>{saved.NOISE}</bash-stdout>"),
        user(saved.NOISE, isMeta=True),
        user(saved.NOISE, isSidechain=True),
        user(saved.NOISE, origin={"kind": "task-notification"}),
        user(saved.NOISE, promptSource="sdk"),
        user(saved.NOISE, cwd=str(repository(home / "web"))),
    ]
    saved.claude(home, api, "one", ["first"], extra=extra)

    assert typed(desk) == ["first", "meanwhile", "no, use pnpm", "from an editor"]


def test_a_slash_commands_arguments_are_the_persons_words(home, api, desk):
    def command(name, arguments, **fields):
        tags = [
            f"<command-message>{name}</command-message>",
            f"<command-name>/{name}</command-name>",
        ]
        if name == "compact":  # The client's own commands have the name first.
            tags.reverse()
        content = "\n  ".join([*tags, f"<command-args>{arguments}</command-args>"])
        return {"type": "user", "message": {"content": content}, "entrypoint": "cli", **fields}

    extra = [
        command("review", "always use pnpm\nand <b> & more"),
        command("compact", saved.NOISE),
        command("review", ""),
        command("review", saved.NOISE, entrypoint="sdk-cli"),
        command("review", saved.NOISE, isMeta=True),
    ]
    saved.claude(home, api, "one", [], extra=extra)

    assert typed(desk) == ["/review always use pnpm\nand <b> & more"]


def test_opencodes_feedback_counts_and_no_subagents_task_or_scripts_prompt(home, api, desk):
    refusal = "The user rejected permission with the following feedback: use pnpm"
    failure = f"The command failed with the following feedback: {saved.NOISE}"
    saved.opencode_1(home, api, "one", [("bash", {}, refusal), ("bash", {}, failure)])
    saved.opencode_1(home, api, "two", [saved.NOISE], parent="one")
    saved.codex(home, api, "three", [saved.NOISE], thread_source="subagent")
    saved.codex(home, api, "four", [saved.NOISE], source="exec")

    assert typed(desk) == ["use pnpm"]


def test_opencodes_database_is_read_where_its_variable_puts_it(home, api, desk, monkeypatch):
    moved = saved.opencode_1(home, api, "one", ["add zod"]).rename(home / "moved.db")
    assert typed(desk) == []

    monkeypatch.setenv("OPENCODE_DB", str(moved))

    assert typed(desk) == ["add zod"]


def test_codexs_changes_are_edits(home, api, desk):
    changes = {
        "/a": {"unified_diff": "@@ -1 +1 @@\n-x\n+y\n"},
        "/b": {"type": "add", "content": "z"},
    }
    saved.codex(home, api, "one", [("patch", changes)])

    assert calls(desk)[0].edits == (FileEdit("/a", "y", "x"), FileEdit("/b", "z"))


def test_work_trees_and_subfolders_count_and_a_fork_counts_once(home, api, desk):
    git(api, "worktree", "add", home / "branch")
    saved.claude(home, home / "branch", "one", ["in a work tree"])
    saved.claude(home, api / "gone", "two", ["in a subfolder"], start=saved.START + 1)
    saved.claude(home, api / "gone", "fork", ["in a subfolder"], start=saved.START + 1)
    saved.claude(home, repository(api / "vendor"), "three", [saved.NOISE])

    assert typed(desk) == ["in a work tree", "in a subfolder"]


def test_a_deleted_work_tree_counts_while_git_lists_it(home, api, desk):
    web = repository(home / "web")
    for name, owner in [("branch", api), ("used-again", api), ("branch-2", web)]:
        git(owner, "worktree", "add", home / name)
        shutil.rmtree(home / name)
        saved.claude(home, home / name / "src", name, [name])
    (home / "used-again").mkdir()

    assert typed(desk) == ["branch"]


def test_a_removed_work_tree_counts_by_the_remote_that_codex_saved(home, open_desk):
    shop = repository(home / "shop")
    git(shop, "remote", "add", "origin", "https://example.com/acme/shop")
    ours = {"repository_url": "git@example.com:acme/shop.git"}
    theirs = {"repository_url": "git@example.com:acme/web.git"}
    (home / "used-again").mkdir()
    saved.codex(home, home / "gone", "one", ["ours"], git=ours)
    saved.codex(home, home / "used-again", "two", [saved.NOISE], git=ours)
    saved.codex(home, home / "gone", "three", [saved.NOISE], git=theirs)
    saved.codex(home, home / "gone", "four", [saved.NOISE], git={"repository_url": "\0"})
    saved.codex(home, home / "gone", "five", [saved.NOISE])
    saved.codex(home, shop / "vendor/gone", "six", [saved.NOISE], git=theirs)

    person = Person(desk := open_desk(shop))
    note(person, "This records the project")
    assert typed(desk) == ["ours"]

    git(home, "clone", shop, "apart")
    git(home / "apart", "remote", "set-url", "origin", ours["repository_url"])
    person.name_folder(home / "apart", "apart")
    assert typed(desk) == typed(open_desk(home / "apart")) == []


def test_a_packed_or_damaged_file_is_read_as_far_as_it_goes(home, api, desk):
    file = saved.codex(home, api, "one", ["packed"])
    file.with_suffix(".jsonl.gz").write_bytes(gzip.compress(file.read_bytes())), file.unlink()
    file = saved.claude(home, api, "two", ["whole", "cut"], start=saved.START + 1)
    file.write_bytes(b"\xef\xbb\xbf" + file.read_bytes().partition(b'"cut')[0] + b"\xff\0")
    (home / ".local/share/opencode").mkdir(parents=True)
    (home / ".local/share/opencode/opencode.db").write_text("no database")

    assert typed(desk) == ["packed", "whole"]


def test_a_huge_line_is_not_held(home, api, desk, person, agent):
    file = saved.claude(home, api, "one", ["before"])
    rest = saved.claude(home, api, "two", ["after"], start=saved.START + 1)
    with file.open("a") as opened:
        opened.write('{"output": "' + "x" * (80 << 20) + '"}\n' + rest.read_text())
    rest.unlink()

    tracemalloc.start()
    found = typed(desk)
    _, peak = tracemalloc.get_traced_memory()
    tracemalloc.stop()

    assert found == ["before", "after"] and peak < 60 << 20
    assert "after" in material(person, agent)


@pytest.mark.parametrize("save", [saved.claude, saved.codex])
def test_tools_output_is_not_parsed_for_prompts(home, api, desk, save, monkeypatch):
    pasted = 'why is {"tool_use_id":1,"role":"assistant"} refused?'
    save(home, api, "one", [pasted, *[("Bash", {"command": "ls"})] * 2])
    parsed = []
    monkeypatch.setitem(
        records.__globals__, "parse_json", lambda it: parsed.append(it) or parse_json(it)
    )

    assert typed(desk) == [pasted]
    assert not [it for it in parsed if "tool_result" in it or "aggregated_output" in it]
