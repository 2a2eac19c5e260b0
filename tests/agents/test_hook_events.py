"""Each client's events, in the shapes that it sends, and the replies that it understands."""

import json

import pytest
from hypothesis import given
from hypothesis import strategies as st

from memdesk.core.clients import CLIENTS, Moment, Reply, render
from memdesk.core.model.triggers import FileEdit

EVERYTHING = Reply(context="context", notice="notice", denial="denial", another_turn="turn")


def read(payload, client):
    return CLIENTS[client].read(payload)


def after(client, name="PostToolUse", **fields):
    call = {"tool_name": CLIENTS[client].shell[0], "tool_input": {"command": "make"}}
    event = read({"hook_event_name": name, **call, **fields}, client)
    ended = (event.exit_code, event.output, event.is_output_cut)
    return ended if event.moment is Moment.AFTER_COMMAND else None


@pytest.mark.parametrize(
    ("sent", "typed"),
    [
        ("<task-notification>\nThe build is done", ""),
        ("What does <task-notification> mean?", "What does <task-notification> mean?"),
        ("<hook_context>a briefing</hook_context>\n\nFix it", "Fix it"),
    ],
)
def test_only_what_a_person_typed_is_a_prompt(sent, typed):
    event = read({"hook_event_name": "BeforeAgent", "prompt": sent}, "gemini")

    assert (event.prompt, event.moment is Moment.PROMPT) == (typed, bool(typed))


def test_a_request_for_another_turn_is_made_once_and_does_not_come_back_as_a_prompt():
    stop = read({"hook_event_name": "AfterAgent"}, "gemini")
    reply = json.loads(render(stop, EVERYTHING))

    assert (reply["decision"], "hookSpecificOutput" in reply) == ("block", False)
    echo = read({"hook_event_name": "BeforeAgent", "prompt": reply["reason"]}, "gemini")
    assert echo.moment is Moment.OTHER
    assert render(stop._replace(stop_hook_active=True), Reply(another_turn="turn")) == ""


def test_how_a_command_ended_in_each_client(tmp_path):
    cut = "a\n\n... [20012 characters truncated] ...\n\nb"
    assert after("claude-code", "PostToolUseFailure", error=f"Exit code 4\n{cut}") == (4, cut, True)
    assert after("claude-code", tool_response={"backgroundTaskId": "1"}) is None

    content = "<untrusted_context>\nOutput: Exit Code: 1\nno\nExit Code: 4\nProcess Group PGID: 40"
    response = {"llmContent": f"{content}\n</untrusted_context>"}
    assert after("gemini", "AfterTool", tool_response=response) == (4, "Exit Code: 1\nno", False)

    (whole := tmp_path / "output").write_text("the whole")
    response = {"exit": 4, "output": "a part", "truncated": True}
    assert after("opencode", tool_response=response) == (4, "a part", True)
    response["outputPath"] = str(whole)
    assert after("opencode", tool_response=response) == (4, "the whole", False)

    printed = json.dumps({"exitCode": 4, "stdout": "no"})
    assert after("cursor", "postToolUse", tool_output=printed) == (4, "no", False)
    denied = {"error_message": "no", "failure_type": "permission_denied"}
    assert after("cursor", "postToolUseFailure", **denied) is None


def test_how_a_command_ended_in_copilot(tmp_path):
    def ended(said):
        return after("copilot", tool_result={"text_result_for_llm": said})

    status = "\n<shellId: 1 completed with exit code 2>"
    large = f"Output too large to read at once (516.5 KB). Saved to: {tmp_path}/all\nPreview"

    assert ended(f"no{status}") == (2, "no", False)
    assert ended("<command started in background with shellId: 0>") is None
    assert ended(large + status) == (2, large, True)
    (tmp_path / "all").write_text("the whole")
    assert ended(large + status) == (2, "the whole", False)


def test_a_copilot_subagent_belongs_to_its_parents_session():
    ids = {"agent_id": "helper", "parent_agent_id": "main"}
    start = read({"sessionId": "main", "agentName": "explore", **ids}, "copilot")
    ids["session_id"] = "helper"
    tool = read({"hook_event_name": "PreToolUse", "tool_name": "Bash", **ids}, "copilot")

    assert start.moment is Moment.SUBAGENT_START
    assert {(each.session, each.subagent) for each in (start, tool)} == {("main", "helper")}
    assert read({"hook_event_name": "Stop", **ids}, "copilot").moment is Moment.OTHER


def test_a_gemini_subagents_events_are_those_within_the_call_that_starts_it():
    def send(name, tool="read_file"):
        return read({"hook_event_name": name, "session_id": "s", "tool_name": tool}, "gemini")

    assert send("AfterTool").subagent is None
    send("BeforeTool", "invoke_agent"), send("BeforeTool", "invoke_agent")
    send("AfterTool", "invoke_agent")
    assert send("AfterTool").subagent
    send("AfterTool", "invoke_agent")
    assert send("AfterTool").subagent is None
    send("BeforeTool", "invoke_agent"), send("BeforeAgent")  # It was cancelled.
    assert send("AfterTool").subagent is None


def test_a_codex_failure_that_had_no_event_comes_once_at_the_turns_end(tmp_path):
    def line(call, code):
        item = {"id": call, "exit_code": code, "command": ["sh", "-c", f"make {call}"]}
        return {"item": item | {"source": "unified_exec_startup", "cwd": "file:///my%20api"}}

    records = [line("earlier", 1), {"type": "task_complete"}]
    records += [line("told", 1), line("late", 2), line("passed", 0)]
    lines = [json.dumps({"payload": each}, separators=(",", ":")) for each in records]
    (transcript := tmp_path / "rollout.jsonl").write_text("\n".join(lines))
    after("codex", tool_use_id="told", transcript_path=str(transcript))
    stop = {"hook_event_name": "Stop", "transcript_path": str(transcript)}

    (late,) = read(stop, "codex").unreported

    assert (late.command, late.command_folder, late.exit_code) == ("make late", "/my api", 2)
    assert read(stop, "codex").unreported == ()


def test_codexs_exit_code_comes_from_its_transcript(tmp_path):
    items = [{"id": "exec-1", "exit_code": 3}, {"id": "exec-12", "exit_code": 0}]
    lines = [json.dumps({"payload": {"item": item}}) for item in items]
    (transcript := tmp_path / "rollout.jsonl").write_text("\n".join([*lines, '{"exec-1']))
    fields = {"transcript_path": str(transcript), "tool_response": "no"}

    assert after("codex", tool_use_id="exec-1", **fields) == (3, "no", False)
    assert after("codex", tool_use_id="exec-2", **fields) is None


def test_a_patch_names_each_of_its_files():
    patch = "*** Update File: a.py\n*** Move to: b/c.py\n+*** Add File: text\n*** Delete File: /d"
    call = {"tool_name": "apply_patch", "tool_input": {"command": patch}}

    event = read({"hook_event_name": "PreToolUse", "cwd": "/api", **call}, "codex")

    assert event.paths == ("/api/a.py", "/api/b/c.py", "/d")


def before(client, tool, arguments):
    call = {"hook_event_name": "PreToolUse", "tool_name": tool, "tool_input": arguments}
    return read({"cwd": "/api", **call}, client)


def test_a_patch_is_an_edit_for_each_hunk():
    patch = (
        "*** Begin Patch\n*** Add File: new.py\n+one\n+\n+two\n*** Delete File: gone.py\n"
        "*** Update File: a.py\n@@ def f():\n kept\n\n-old\n+new\n@@\n+last\n*** End of File\n"
        "*** Update File: b.py\n*** Move to: c.py\n-x\n+y\n*** End Patch\n"
    )

    for saved in (patch, patch.replace("\n", "\r\n")):
        assert before("codex", "apply_patch", {"command": saved}).edits == (
            FileEdit("/api/new.py", "one\n\ntwo"),
            FileEdit("/api/gone.py", ""),
            FileEdit("/api/a.py", "kept\n\nnew", "kept\n\nold"),
            FileEdit("/api/a.py", "last", ""),
            FileEdit("/api/b.py", ""),
            FileEdit("/api/c.py", "y", "x"),
        )


REPLACED = {"filePath": "a", "oldString": "o", "newString": "n"}
SNAKE = {"file_path": "a", "old_string": "o", "new_string": "n"}


@pytest.mark.parametrize(
    ("client", "tool", "arguments", "edits"),
    [
        ("claude-code", "Write", {"file_path": "a", "content": "n"}, [("n",)]),
        ("claude-code", "Edit", SNAKE | {"replace_all": True}, [("n", "o", True)]),
        ("claude-code", "Edit", SNAKE | {"old_string": ""}, [("n",)]),
        ("claude-code", "NotebookEdit", {"notebook_path": "a", "new_source": "n"}, [("n", "")]),
        ("claude-code", "Read", {"file_path": "a"}, []),
        ("gemini", "replace", SNAKE | {"allow_multiple": True}, [("n", "o", True)]),
        ("opencode", "edit", REPLACED, [("n", "o")]),
        ("opencode", "apply_patch", {"patchText": "*** Add File: a\n+n"}, [("n",)]),
        ("opencode", "patch", {"patchText": "*** Delete File: a"}, [("",)]),
        ("copilot", "Write", {"path": "a", "file_text": "n"}, [("n",)]),
        ("copilot", "Edit", {"path": "a", "old_str": "o", "new_str": "n"}, [("n", "o")]),
        ("copilot", "Edit", "*** Begin Patch\n*** Add File: a\n+n\n*** End Patch", [("n",)]),
        ("cursor", "Delete", {"file_path": "a"}, [("",)]),
        ("vscode", "insert_edit_into_file", {"filePath": "a", "code": "n"}, [("n", "")]),
        ("vscode", "edit_notebook_file", {"filePath": "a", "newCode": ["m", "n"]}, [("m\nn", "")]),
        ("vscode", "multi_replace_string_in_file", {"replacements": [REPLACED]}, [("n", "o")]),
    ],
)
def test_an_edit_is_known_before_it_is_made(client, tool, arguments, edits):
    event = before(client, tool, arguments)

    assert event.edits == tuple(FileEdit("/api/a", *edit) for edit in edits)
    assert event.paths == ("/api/a",)


@pytest.mark.parametrize(
    ("client", "name"),
    [("gemini", "dir_path"), ("opencode", "workdir"), ("cursor", "working_directory")],
)
def test_a_command_runs_in_the_folder_that_its_tool_names(client, name):
    shell = CLIENTS[client].shell[0]

    assert before(client, shell, {"command": "make", name: "web"}).command_folder == "/api/web"
    assert before(client, shell, {"command": "make"}).command_folder == "/api"


@pytest.mark.parametrize(("server", "is_told"), [("memdesk", True), ("memdesk_other", False)])
def test_gemini_names_its_session_to_our_server_alone(server, is_told):
    call = {"tool_input": {"memdesk_session": "made up"}, "mcp_context": {"server_name": server}}
    event = read({"hook_event_name": "BeforeTool", "session_id": "true id", **call}, "gemini")

    assert ('"memdesk_session": "true id"' in render(event, Reply())) == is_told


@pytest.mark.parametrize("client", CLIENTS)
def test_every_client_can_be_denied_a_command_and_is_never_granted_one(client):
    name = {"gemini": "BeforeTool", "cursor": "preToolUse"}.get(client, "PreToolUse")
    call = {"tool_name": CLIENTS[client].shell[0], "tool_input": {"command": "npm install"}}
    event = read({"hook_event_name": name, **call}, client)

    assert event.command == "npm install"
    assert '"deny"' in render(event, EVERYTHING) and '"denial"' in render(event, EVERYTHING)
    assert "ecision" not in render(event, Reply("context", "notice"))
    assert ('"context"' in render(event, Reply("context"))) == event.takes_context
    assert render(event, Reply()) == ""


FIELDS = "cwd prompt tool_input tool_response tool_output command error exit llmContent path"
FIELDS += " transcript_path tool_use_id outputPath workspace_roots duration mcp_context"
FIELDS += " tool_result text_result_for_llm parent_agent_id source"
ANY = st.recursive(
    st.none()
    | st.floats()
    | st.integers()
    | st.text("/\0\ud800{")
    | st.sampled_from(["Output: ", "fork"]),
    lambda inner: (
        st.lists(inner, max_size=2) | st.dictionaries(st.sampled_from(FIELDS.split()), inner)
    ),
    max_leaves=6,
)


@given(
    st.sampled_from(sorted(CLIENTS)),
    st.sampled_from(["PreToolUse", "PostToolUse", "PostToolUseFailure", "BeforeAgent", "Stop"]),
    st.dictionaries(st.sampled_from(FIELDS.split()), ANY),
)
def test_fields_of_any_type_are_read_without_an_error(client, name, fields):
    event = read(fields | {"hook_event_name": name, "tool_name": CLIENTS[client].shell[0]}, client)

    assert {type(each) for each in (event.folder, event.prompt, event.command, event.output)} == {
        str
    }


@pytest.mark.parametrize(
    "arguments", ["hook --nonsense", "hook --client", "hook --client emacs", "--store x hook y"]
)
def test_no_argument_makes_a_hook_fail_and_doctor_names_it(cli, arguments):
    done = cli.run(*arguments.split(), piped=b'{"hook_event_name": "UserPromptSubmit"}')

    assert done.stdout + done.stderr == ""
    assert "command line" in " ".join(cli.run("doctor").stdout.split())
