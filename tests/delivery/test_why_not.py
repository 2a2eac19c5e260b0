"""`context --why` agrees with what a hook does, and names the obstacle."""

import json

import pytest

from memdesk.core.agent import Agent
from memdesk.core.errors import InvalidInput
from memdesk.core.model import Tier
from memdesk.core.model.triggers import ToolCall, Triggers
from memdesk.core.person import Person
from tests.support import note, repository


@pytest.fixture
def why(person, api):
    def ask(memory, prompt="", *, client="", session=None, asking=person, **call):
        moment = ToolCall(str(api), **call) if call else prompt
        before = asking.position(), asking.sessions()
        answer = asking.why(asking.get(memory.id), moment, client, session)
        assert (asking.position(), asking.sessions()) == before
        return answer

    return ask


MOMENTS = [
    ({}, {}, "deliver_briefing"),
    ({}, {"prompt": "install the packages with pnpm"}, "deliver_prompts"),
    ({"paths": ("web/",)}, {"files": ("web/a.ts",)}, "deliver_paths"),
    ({"commands": ("yarn",)}, {"command": "yarn add x"}, "deliver_commands"),
    ({"stops": ("yarn",)}, {"command": "yarn add x"}, "enforce_stops"),
]


@pytest.mark.parametrize(("triggers", "moment", "setting"), MOMENTS)
def test_each_moment(why, person, client, open_desk, api, triggers, moment, setting):
    rule = note(person, "Install packages with pnpm", **triggers)
    assert why(rule, **moment).reason == ("denies" if "stops" in triggers else "delivered")
    off = why(rule, **moment, asking=Person(open_desk(api, **{setting: False})))
    assert (off.reason, setting in off.sentence) == ("setting", True)

    send = {
        "prompt": client.prompt,
        "command": client.command,
        "files": lambda it: client.open(*it),
    }
    (reply,) = [send[name](value) for name, value in moment.items()] or [client.start()]
    assert rule.text in reply.context + reply.denial
    assert why(rule, **moment, session=person.sessions()[0]).reason == "had"


def test_a_locked_rule_still_denies_in_a_session_that_it_has_denied(why, person, client):
    rule = note(person, "Use pnpm", stops=("yarn",), tier=Tier.LOCKED)
    client.command("yarn")
    assert why(rule, command="yarn", session=person.sessions()[0]).reason == "denies"


def test_a_memory_that_is_out_of_reach(why, person, desk, open_desk, home):
    agent, web = Agent(desk, "codex"), repository(home / "web")
    elsewhere = note(Person(open_desk(web)), "Use yarn", stops=("npm",))
    retired = person.mark_stale(note(person, "Use bower")).memory
    memories = [note(agent, "Use bun"), note(agent, "Try", tier=Tier.WORKING), retired, elsewhere]

    assert [why(it).reason for it in memories] == ["waiting", "scratch", "retired", "other_project"]
    assert why(elsewhere, command=f"cd {web} && npm ci").reason == "denies"
    assert why(elsewhere, command=f"cd {web} && ls").reason == "no_trigger"


def test_a_memory_that_the_moment_does_not_call_for(why, person):
    rule = note(person, "Use pnpm", stops=("npm install",), unless="--global")
    missed = why(rule, command="npm ci")

    assert (missed.reason, "npm install" in missed.sentence) == ("no_trigger", True)
    assert why(rule, command="npm install --global x").reason == "unless"
    assert why(rule, "rename the otter module").reason == "not_among_best"
    assert why(note(person, "Tabs", paths=("web/",))).reason == "no_trigger"


@pytest.mark.parametrize("paths", [(), ("web/",)])
def test_exactly_those_that_a_hook_leaves_out_did_not_fit(why, person, client, paths):
    rules = [note(person, f"Rule {n}: " + f"word{n} " * 250, paths=paths) for n in range(6)]
    moment = {"files": ("web/a.ts",)} if paths else {}
    reasons = [why(rule, **moment).reason for rule in rules]
    sent = (client.open("web/a.ts") if paths else client.start()).context

    assert reasons == ["delivered" if it.short_id in sent else "no_room" for it in rules]
    assert len(set(reasons)) == 2


def test_the_command_line(cli, api, run_hook):
    def ask(*more):
        return json.loads(cli.run("context", "--why", rule, "--json", *more, cwd=api).stdout)

    (api / "CLAUDE.md").write_text("- Never commit generated files.\n")
    cli.run("import", "CLAUDE.md", "--approve", cwd=api)
    rule = json.loads(cli.run("context", "--json", cwd=api).stdout)["ids"][0]
    assert ask("--client", "codex")["reason"] == "delivered"
    assert ask()["why"].endswith("A client that loads CLAUDE.md itself is not sent it.")
    assert ask("--client", "claude-code") == {
        "reason": "loaded",
        "why": "claude-code loads it already, from CLAUDE.md.",
    }

    run_hook("SessionStart", "--client", "codex", source="startup")
    (session,) = json.loads(cli.run("sessions", "--json").stdout)["sessions"]
    assert ask("--session", session["handle"][:8])["reason"] == "had"
    assert (
        "memdesk sessions"
        in cli.run("context", "--why", rule, "--session", "0000", expect=1).stderr
    )
    cli.run("context", "--session", session["handle"], expect=2)


@pytest.mark.parametrize(
    ("triggers", "sample", "verdict"),
    [
        ({"stops": ("npm install",)}, "sudo npm i x", "denied: it stops the command"),
        ({"stops": ("npm install",)}, "echo 'npm install'", "no match"),
        ({"stops": ("npm",), "paths": ("web/",)}, "npm ci", "denied in its paths: it stops"),
        ({"stops": ("npm",), "unless": "-g"}, "npm i -g x", "let through by unless"),
        ({"forbids": "print"}, "print(1)", "denied: it forbids a line"),
        ({"forbids": r"except:\n\s*pass"}, r"except:\n  pass", "denied"),
        ({"forbids": "-f", "commands": ("git push",)}, "git push -f", "denied"),
        ({"forbids": "-f", "commands": ("git push",)}, "git push", "recalled"),
        ({"forbids": "-f", "commands": ("git push",)}, "rm -f x", "no match"),
        ({"forbids": "(a|aa)+$"}, "a" * 80 + "!", "Its pattern is too slow"),
        ({"paths": ("src/",)}, "src/a.py", "recalled"),
        ({"paths": ("src/",)}, "docs/a.py", "no match"),
    ],
)
def test_triggers_are_tried_on_a_sample(person, triggers, sample, verdict):
    assert person.try_triggers(Triggers(**triggers), sample).startswith(verdict)


def test_a_pattern_is_refused_before_there_is_a_sample(person):
    with pytest.raises(InvalidInput, match="not a regular expression"):
        person.try_triggers(Triggers(forbids="print("), "")
