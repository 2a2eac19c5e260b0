from datetime import UTC, datetime

from memdesk.cli import caller_and_errors
from memdesk.core.store import sqlite_errors

SHELL = {"CODEX_THREAD_ID": "thread-1"}


def test_facts_on_two_clocks(cli):
    first = cli.json("fact", "add", "api", "owner", "payments", "--valid-from", "2020-01-01")["id"]
    between = datetime.now(UTC).isoformat()
    second = cli.json("fact", "update", first, "platform", "--valid-from", "2021-01-01")["id"]
    cli.run("fact", "alias", "api", "the backend")

    def owners(*options):
        listed = cli.json("fact", "list", "--predicate", "owner", *options, person=False)
        return [fact["value"] for fact in listed["facts"]]

    assert owners() == owners("--subject", "The Backend") == ["platform"]
    assert owners("--as-of", between) == owners("--valid-at", "June 2020") == ["payments"]
    assert owners("--as-of", "last week") == []
    assert "api (also the backend)" in cli.run("fact", "entities").stdout
    assert cli.json("fact", "retract", second, person=False)["status"] == "pending"
    assert owners() == ["platform"]
    assert cli.json("fact", "retract", second)["id"] == second
    assert owners() == []


def test_a_value_may_be_negative_and_an_interval_may_not(cli):
    assert cli.json("fact", "add", "freezer", "holds", "-18")["status"] == "active"

    done = cli.run("fact", "add", "a", "b", "c", "--valid-to", "yesterday", expect=2)

    assert "before it starts" in done.stderr


def test_an_agent_and_its_reviewer_are_told_of_a_conflict(cli):
    old = cli.json("remember", "The pool size is 10")["id"]

    told = cli.run("remember", "The pool size is 40", **SHELL).stdout
    copy = cli.json("remember", "Pool size is 40.", **SHELL)

    assert f"memory {old[:8]} (10 → 40)" in told and f"--replaces {old[:8]}" in told
    first, _ = cli.json("review")["items"]
    assert first["near_copies"] == [copy["id"]]
    for related in (first["related"][0], copy["related"][0]):
        assert (related["id"], related["relation"]) == (old, "conflict: 10 → 40")


def test_an_agents_shell_has_the_whole_working_life(cli):
    old = cli.json("remember", "use npm")["id"]
    scratch = cli.json("remember", "lesson: seed last", "--tier", "working", **SHELL)["id"]
    cli.run("search", "seed", **SHELL)
    assert cli.json("promote", scratch, **SHELL)["recall_count"] == 1
    cli.run("remember", "use pnpm", "--replaces", old, **SHELL)
    cli.run("dispute", old, "we moved on", **SHELL)
    cli.run("checkpoint", "halfway", **SHELL)
    cli.run("handoff", "Parser works", "--task", "printer", **SHELL)

    items = cli.json("review")["items"]

    assert [item["proposal"] and item["proposal"]["kind"] for item in items] == [
        *("replacement", "retraction", "promotion", None)
    ]
    listed = cli.run("review").stdout
    assert "recalled 1 time by 1 query" in listed and f"replacement of {old[:8]}" in listed
    context = cli.json("context", "--budget", "500", **SHELL)
    assert "halfway" in context["text"] and "UNREVIEWED" in context["text"]
    (session,) = cli.json("sessions")["sessions"]
    events = cli.json("log", "--session", session["handle"][:8])["events"]
    assert [event["shown"] for event in events if event["action"] == "recalled"] == [[scratch]]
    assert {event["actor"] for event in events} == {"codex"}


def test_a_persons_replacement_and_handoff_need_no_review(cli):
    old = cli.json("remember", "use npm", "--type", "decision")["id"]

    cli.run("remember", "use pnpm", "--replaces", old)
    cli.run("handoff", "Release is half done")

    context = cli.run("context", person=False).stdout
    assert "(reviewed)" in context and '"use pnpm"' in context and '"use npm"' not in context


def test_an_agent_that_may_not_write_is_sent_to_the_tools(settings, monkeypatch, capsys):
    def forbidden(_):
        raise sqlite_errors.read_only(settings.store)

    def advice():
        assert caller_and_errors.run_command(forbidden, None, False, {}) == 1
        return " ".join(capsys.readouterr().err.split())

    assert "Make both writable" in advice()
    monkeypatch.setenv("CODEX_THREAD_ID", "1")
    assert "Use memdesk's MCP tools" in (in_a_sandbox := advice())
    assert "writable" not in in_a_sandbox
