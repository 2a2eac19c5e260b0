"""The connection, line by line: what the SDK's client would never send."""

import json
import subprocess

import pytest
from mcp_types.version import HANDSHAKE_PROTOCOL_VERSIONS, KNOWN_PROTOCOL_VERSIONS

from memdesk.core.store.database import Database
from tests.support import PROGRAM, password, queued

HELLO = {"capabilities": {}, "clientInfo": {"name": "test-client", "version": "1"}}


def request(number, method, **params):
    return json.dumps({"jsonrpc": "2.0", "id": number, "method": method, "params": params})


def opening(version="2025-06-18"):
    return request(0, "initialize", protocolVersion=version, **HELLO)


def remember(number, text):
    return request(number, "tools/call", name="remember", arguments={"text": text})


def replies(home, *lines):
    """By id, all that the server says before it ends."""
    sent = "".join(f"{line}\n" for line in lines)
    done = subprocess.run([PROGRAM, "mcp"], input=sent, capture_output=True, text=True, cwd=home)
    assert (done.returncode, done.stderr) == (0, "")
    return {each["id"]: each for each in map(json.loads, done.stdout.splitlines())}


def test_a_bad_message_gets_an_error_that_quotes_nothing_and_the_next_is_served(home, person):
    found = replies(
        home,
        opening("2024-11-05"),
        "not JSON",
        "[]",
        '{"jsonrpc": "2.0", "id": "unasked", "result": {}}',
        '{"jsonrpc": "2.0", "method": "notifications/cancelled", "params": {"requestId": []}}',
        remember(1, "half a pair: \ud83d"),
        request(2, "resources/read"),
        request(3, "tools/call", name=[password()]),
        remember(4, "otter"),
    )

    assert found.keys() == {0, 1, 2, 3, 4, None}
    assert found[0]["result"]["protocolVersion"] == "2024-11-05"
    assert [found[number]["error"]["code"] for number in (1, 2, 3)] == [-32600, -32601, -32602]
    assert found[None]["error"]["code"] == -32600
    assert replies(home, "not JSON", "")[None]["error"]["code"] == -32700
    assert password() not in str(found)
    assert queued(person) == ["otter"]


def test_a_client_must_open_or_name_a_version_that_is_served(home):
    later = {"io.modelcontextprotocol/protocolVersion": "2099-01-01"}

    found = replies(home, request(1, "tools/list"), request(2, "server/discover", _meta=later))

    assert found[1]["error"]["message"] == "Send initialize first"
    assert found[2]["error"]["data"] == {"requested": "2099-01-01", "supported": ["2026-07-28"]}
    assert replies(home, opening("2099-01-01"))[0]["result"]["protocolVersion"] == "2025-11-25"


@pytest.mark.parametrize("version", KNOWN_PROTOCOL_VERSIONS)
def test_every_version_is_served_to_the_end_of_the_input(home, person, version):
    if version in HANDSHAKE_PROTOCOL_VERSIONS:
        first, meta = opening(version), {}
    else:
        meta = {
            "io.modelcontextprotocol/protocolVersion": version,
            "io.modelcontextprotocol/clientCapabilities": {},
        }
        first = request(0, "server/discover", _meta=meta)
    lists = ("tools/list", "prompts/list", "resources/list", "resources/templates/list")

    found = replies(
        home,
        first,
        json.dumps({"jsonrpc": "2.0", "method": "notifications/unheard_of"}),
        *(request(method, method, _meta=meta) for method in lists),
        request(1, "tools/call", name="remember", arguments={"text": "otter"}, _meta=meta),
    )

    assert found.keys() == {0, 1, *lists}
    assert version in str(found[0]["result"])
    assert len(found["tools/list"]["result"]["tools"]) == 12
    # OpenCode refuses the whole list for a null in it.
    assert all(None not in tool.values() for tool in found["tools/list"]["result"]["tools"])
    assert all([] in found[method]["result"].values() for method in lists[1:])
    assert queued(person) == ["otter"]


def cancel(number):
    params = {"requestId": number}
    return json.dumps({"jsonrpc": "2.0", "method": "notifications/cancelled", "params": params})


def test_slow_calls_hold_up_no_ping_and_a_cancelled_one_gets_no_reply(home, settings, person):
    calls = [remember(number, f"otter {number}") for number in range(1, 46)]
    lines = (opening(), *calls, cancel(1), cancel(45), request("ping", "ping"))
    pipes = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE}
    database = Database(settings.store)

    with subprocess.Popen([PROGRAM, "mcp"], cwd=home, text=True, **pipes) as server:
        with database.write():  # The calls wait for it, and take up every thread.
            print(*lines, sep="\n", file=server.stdin, flush=True)
            at_once = [json.loads(server.stdout.readline())["id"] for _ in range(2)]
        server.stdin.close()
        later = [json.loads(line)["id"] for line in server.stdout]
    database.close()

    assert (at_once, sorted(later)) == ([0, "ping"], list(range(2, 45)))
    assert "otter 44" in queued(person) and "otter 45" not in queued(person)
