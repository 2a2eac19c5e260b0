"""The server as a real process, through the SDK's client, in both protocol modes."""

import json
import os
import subprocess

import pytest
from mcp import Client, StdioServerParameters
from mcp_types import Implementation

from memdesk.core.person import Person
from tests.support import PROGRAM, files_holding, note, password, queued, repository


@pytest.fixture(params=["auto", "legacy"])
def connect(request, home):
    def client(**variables):
        server = StdioServerParameters(
            command=PROGRAM, args=["mcp"], env=os.environ | variables, cwd=home
        )
        name = Implementation(name="test-client", version="1")
        return Client(server, mode=request.param, client_info=name)

    return client


async def call(client, tool, **arguments):
    result = await client.call_tool(tool, arguments)
    assert json.loads(result.content[0].text) == result.structured_content
    assert result.is_error == ("error" in result.structured_content)
    return result.structured_content


async def recalled(client, query, **arguments):
    return [hit["text"] for hit in (await call(client, "recall", query=query, **arguments))["hits"]]


async def test_a_proposal_is_recalled_only_once_a_person_approves(connect, person):
    async with connect() as client:
        written = await call(client, "remember", text="pool is 40", type="decision", tags=["db"])
        assert (written["status"], written["findings"]) == ("pending", [])
        waiting = await call(client, "recall", query="pool")
        assert (waiting["hits"], waiting["pending_matches"]) == ([], 1)

        proposal = person.get(written["id"])
        assert (proposal.author.kind, proposal.author.name) == ("agent", "test-client")
        person.approve(proposal)

        (hit,) = (await call(client, "recall", query="pool", limit="5"))["hits"]
        assert hit["score"] == pytest.approx(sum(reason["points"] for reason in hit["reasons"]))
        assert await recalled(client, "pool", tags="db", type="decision") == ["pool is 40"]
        assert await recalled(client, "pool", type="lesson") == []


async def test_nothing_it_offers_can_approve(connect, person):
    async with connect() as client:
        assert [tool.name for tool in (await client.list_tools()).tools] == ["remember", "recall"]
        claims = {"approve": True, "status": "active", "author_kind": "person"}
        await client.call_tool("remember", {"text": "one", **claims})
        locked = await call(client, "remember", text="two", tier="locked")

    assert "Only a person" in locked["error"]
    assert (queued(person), person.browse()) == (["one"], [])


async def test_a_rejection_is_passed_on_with_its_reason(connect, person, agent):
    person.reject(note(agent, "use npm"), reason="we use pnpm")

    async with connect() as client:
        declined = await call(client, "remember", text="use npm")

    assert (declined["status"], declined["reason"]) == ("rejected", "we use pnpm")


async def test_secrets_are_refused_or_masked_and_scratch_stays_in_its_session(connect, home):
    text = f"otter DB_PASSWORD={password()}"
    async with connect() as client, connect() as other:
        refused = await call(client, "remember", text=text)
        masked = await call(client, "remember", text=text, tier="working")

        assert await recalled(client, "otter") == ["otter DB_PASSWORD=[masked password]"]
        assert await recalled(other, "otter") == []

    assert refused["findings"] == masked["findings"] != []
    assert (refused["status"], masked["status"]) == ("refused", "active")
    assert password() not in str([refused, masked])
    assert files_holding(home, password()) == []


async def test_it_sees_the_clients_project_and_no_other(connect, open_desk, home):
    for name in ("api", "web"):
        note(Person(open_desk(repository(home / name))), f"otter in {name}")

    async with connect(CLAUDE_PROJECT_DIR=str(home / "api")) as client:
        assert await recalled(client, "otter", all_projects=True) == ["otter in api"]


async def test_an_error_says_how_to_correct_the_call(connect):
    async with connect() as client:
        assert "lesson" in (await call(client, "remember", text="x", type="poem"))["error"]
        assert "128 KiB" in (await call(client, "remember", text="x " * 70_000))["error"]
        assert (await call(client, "remember", text="fine"))["status"] == "pending"


def test_it_exits_with_its_stdin_and_prints_nothing(home):
    done = subprocess.run([PROGRAM, "mcp"], input=b"", capture_output=True, cwd=home, timeout=120)

    assert (done.returncode, done.stdout, done.stderr) == (0, b"", b"")
