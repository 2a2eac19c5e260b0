"""Writes sessions as each client saves them. A step is a prompt, or a tool's name and arguments."""

import json
import sqlite3
from contextlib import closing
from datetime import UTC, datetime

NOISE = "pelican"
"""In every record that the person did not type."""
START = 1_700_000_000


def _iso(seconds):
    return datetime.fromtimestamp(seconds, UTC).isoformat().replace("+00:00", "Z")


def _write(file, records):
    file.parent.mkdir(parents=True, exist_ok=True)
    lines = [json.dumps(each) for each in records]
    lines[1:1] = ["not json", "[1]", json.dumps({"type": "from a later version", "text": NOISE})]
    file.write_text("\n".join(lines) + "\n")
    return file


def claude(home, folder, session, steps, start=START, extra=()):
    records = [{"type": "queue-operation", "content": NOISE}]
    for at, step in enumerate(steps, start):
        common = {"cwd": str(folder), "sessionId": session, "timestamp": _iso(at)}
        user = common | {"type": "user"}
        if isinstance(step, str):
            records.append(user | {"origin": {"kind": "human"}, "message": {"content": step}})
        else:
            use = {"type": "tool_use", "name": step[0], "input": step[1]}
            content = [{"type": "text", "text": NOISE}, use]
            records.append(common | {"type": "assistant", "message": {"content": content}})
            records.append(
                user
                | {
                    "message": {
                        "content": [{"type": "tool_result", "tool_use_id": "1", "content": NOISE}]
                    }
                }
            )
        records.append(user | {"isCompactSummary": True, "message": {"content": NOISE}})
    records += [{"cwd": str(folder), "timestamp": _iso(start + 99)} | each for each in extra]
    slug = str(folder).replace("/", "-")
    return _write(home / f".claude/projects/{slug}/{session}.jsonl", records)


def codex(home, folder, session, steps, start=START, **meta):
    records = [{"type": "session_meta", "payload": {"id": session, "cwd": str(folder), **meta}}]
    for at, step in enumerate(steps, start):
        if isinstance(step, str):
            item = {"type": "UserMessage", "content": [{"type": "text", "text": step}]}
        elif step[0] == "Bash":
            item = {"type": "CommandExecution", "command": ["bash", "-c", step[1]["command"]]}
            item |= {"cwd": folder.as_uri(), "aggregated_output": NOISE}
        else:
            item = {"type": "FileChange", "changes": step[1]}
        done = {"type": "item_completed", "item": item}
        records.append({"timestamp": _iso(at), "type": "event_msg", "payload": done})
        message = {"type": "message", "role": "user", "content": [{"text": NOISE}]}
        records.append({"timestamp": _iso(at), "type": "response_item", "payload": message})
    return _write(home / f".codex/sessions/2023/11/14/rollout-1-{session}.jsonl", records)


def gemini(home, folder, session, steps, start=START):
    context = [{"text": f"<session_context>{NOISE}</session_context>"}]
    records = [
        {"sessionId": session, "kind": "main"},
        {"id": "0", "type": "user", "content": context},
    ]
    for at, step in enumerate(steps, start):
        common = {"id": f"m{at}", "timestamp": _iso(at)}
        if isinstance(step, str):
            record = common | {"type": "user", "content": [{"text": step}, {"text": NOISE}]}
        else:
            call = {"id": f"c{at}", "name": step[0], "args": step[1]}
            record = common | {"type": "gemini", "content": NOISE, "toolCalls": [call]}
        records += [record, {"$set": {"summary": NOISE}}, record]
    file = _write(home / f".gemini/tmp/{folder.name}/chats/session-1-{session[:8]}.jsonl", records)
    (file.parents[1] / ".project_root").write_text(str(folder))
    return file


def opencode_1(home, folder, session, steps, start=START, parent=None):
    rows = [("session", session, str(folder), parent)]
    for at, step in enumerate(steps, start):
        key, role = f"{session}{at}", "user" if isinstance(step, str) else "assistant"
        part = {"type": "text", "text": step}
        if role == "assistant":
            state = {"input": step[1], "output": NOISE, "error": "".join(step[2:])}
            part = {"type": "tool", "tool": step[0], "state": state}
        rows.append(("message", key, session, json.dumps({"role": role})))
        for each in (part, {"type": "text", "text": NOISE, "synthetic": True}):
            rows.append(("part", key, session, at * 1000, json.dumps(each)))
    return _insert(home, rows)


def opencode_2(home, folder, session, steps, start=START):
    rows = [("session_v2", session, str(folder), None)]
    for at, step in enumerate(steps, start):
        kind, data = "user", {"text": step}
        if not isinstance(step, str):
            call = {"type": "tool", "name": step[0], "state": {"input": step[1]}}
            kind, data = "assistant", {"content": [{"type": "text", "text": NOISE}, call]}
        rows.append(("session_message", session, kind, at * 1000, json.dumps(data)))
    return _insert(home, rows)


_COLUMNS = {
    "session": "id, directory, parent_id",
    "session_v2": "id, directory, parent_id",
    "message": "id, session_id, data",
    "part": "message_id, session_id, time_created, data",
    "session_message": "session_id, type, time_created, data",
}


def _insert(home, rows):
    file = home / ".local/share/opencode/opencode.db"
    file.parent.mkdir(parents=True, exist_ok=True)
    with closing(sqlite3.connect(file)) as db, db:
        for table, *values in rows:
            db.execute(f"CREATE TABLE IF NOT EXISTS {table} ({_COLUMNS[table]})")
            db.execute(f"INSERT INTO {table} VALUES ({', '.join('?' * len(values))})", values)
    return file
