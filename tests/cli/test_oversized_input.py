"""Input that would fill the memory is refused, and large honest input is not."""

import gzip
import io
import json
import random
import subprocess

import pytest

from memdesk.agents.hooks import forwarder
from memdesk.core.errors import InvalidInput
from memdesk.core.text import limits, text_files
from tests.secrets.test_transcripts import zstd
from tests.support import PROGRAM

LINE = b'{"text": "again"}\n'
BOMB = gzip.compress(LINE * 60_000) * 1000


@pytest.mark.parametrize(
    ("command", "name"), [("import", "a.jsonl.gz"), ("import", "a.md.gz"), ("scan", "a.log.gz")]
)
def test_a_gzip_bomb_is_refused_before_any_of_it_is_used(cli, home, person, command, name):
    (home / name).write_bytes(BOMB)

    done = subprocess.run([PROGRAM, command, name], cwd=home, capture_output=True, text=True)

    assert "over 128 times its size" in done.stdout + done.stderr
    assert "Traceback" not in done.stderr
    assert (person.queue(), person.browse()) == ([], [])


def test_a_zstandard_bomb_is_not_scanned_either(person, home):
    (file := home / "rollout.jsonl.zst").write_bytes(zstd.compress(LINE * 60_000) * 1000)

    assert "times its size" in str(person.upkeep.scan_files([file]))


def test_honest_gzip_may_be_any_size_and_does_not_excuse_a_bomb_behind_it(monkeypatch):
    monkeypatch.setattr(limits, "UNPACKED_BYTES", 4 * 1024 * 1024)
    chance = random.Random(1)
    honest = b"".join(b'{"text": "note %d"}\n' % chance.getrandbits(40) for _ in range(200_000))
    packed = gzip.compress(honest, 1)
    assert len(honest) > limits.UNPACKED_BYTES

    assert text_files.unzipped(io.BytesIO(packed)).read() == honest
    with pytest.raises(InvalidInput, match="unpack it yourself"):
        text_files.unzipped(io.BytesIO(packed + BOMB[: len(BOMB) // 20])).read()


def test_the_server_refuses_a_long_line_by_its_id_and_carries_on(home):
    params = {"name": "remember", "arguments": {"id": 9, "text": "x" * limits.MCP_MESSAGE_BYTES}}
    call = {"method": "tools/call", "params": params}
    messages = [
        {"jsonrpc": "2.0", "id": 1, **call},
        {**call, "jsonrpc": "2.0", "id": "two"},
        {"jsonrpc": "2.0", **call},
        {"jsonrpc": "2.0", "id": 4, "method": "ping"},
    ]
    pipes = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE}
    with subprocess.Popen([PROGRAM, "mcp"], cwd=home, text=True, **pipes) as server:
        replies = []
        for message in messages:
            print(json.dumps(message), file=server.stdin, flush=True)
            replies.append(json.loads(server.stdout.readline()))

    assert [reply["id"] for reply in replies] == [1, "two", None, 4]
    assert all("limit of 16 MiB" in reply["error"]["message"] for reply in replies[:3])
    assert (replies[3]["result"], server.returncode) == ({}, 0)


def test_a_hook_passes_over_a_huge_event_and_doctor_says_why(cli):
    event = json.dumps({"hook_event_name": "SessionStart"}) + " " * forwarder.EVENT_BYTES

    done = subprocess.run([PROGRAM, "hook"], input=event, capture_output=True, text=True)

    assert (done.returncode, done.stdout, done.stderr) == (0, "", "")
    assert "over the limit of 64 MiB" in cli.run("doctor").stdout
