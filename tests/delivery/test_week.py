"""The summary of a week counts what happened, all of it, and nothing else."""

import json

from memdesk.core.agent import Agent
from memdesk.core.display.agent_text import count_tokens
from memdesk.core.model import Edit
from memdesk.core.person import Person
from memdesk.core.store import session_rows
from tests.delivery.conftest import bash
from tests.support import files_holding, note, repository


def test_stats_counts_what_the_hooks_did(cli, api, run_hook):
    run_hook("SessionStart", source="startup", session_id="with nothing to deliver")
    cli.run("remember", "Install with pnpm", "--stops", "npm install", cwd=api)
    run_hook("SessionStart", source="startup")
    for _ in range(3):
        run_hook("PreToolUse", **bash("npm install"))
    cli.run("context", "--command", "npm install", cwd=api)

    stats = json.loads(cli.run("stats", "--json", cwd=api).stdout)
    assert stats["effect"].pop("tokens") > 0
    assert stats["effect"] == {"sessions": 2, "delivered": 1, "denied": 1, "overridden": 1}
    assert "1 denied, 1 overridden, 1 delivered" in cli.run("stats", cwd=api).stdout


def test_tokens_are_those_of_the_text_that_was_sent(person, client, desk):
    for text in ("Use pnpm", "Use tabs", "Otters sleep"):
        note(person, text)
    sent = count_tokens(client.start().context)
    assert person.week().total[:3] == (1, 3, sent)

    Agent(desk, "codex").recall("otters")
    assert person.week().total[:2] == (2, 4) and person.week().total.tokens > sent


def test_only_seven_days_of_this_project_count(person, client, clock, open_desk, home):
    note(person, "Use pnpm", is_global=True)
    client.start(session="too old")
    client.start(session="goes on")
    clock.advance(days=1)
    client.start(session="oldest")
    clock.advance(days=6)
    client.start("compact", session="goes on")
    web = open_desk(repository(home / "web"))
    assert Person(web).week().total.sessions == 0
    Agent(web, "codex").delivery().at_start()

    assert [day[:2] for day in person.week().days.values()] == [(1, 1), *[(0, 0)] * 5, (1, 1)]
    assert Person(web).week().total[:2] == (1, 1)
    assert not any(Person(open_desk()).week().total)


def test_a_busy_week_is_counted_whole_and_older_counts_go(person, client, clock, desk, monkeypatch):
    monkeypatch.setattr(session_rows, "KEPT_SHOWINGS", 5)
    monkeypatch.setattr(session_rows, "_FOLDED_AT_ONCE", 2)
    note(person, "Use pnpm", stops=("npm",))
    for day in range(30):
        clock.advance(days=1)
        for number in range(4):
            client.command(f"npm install p{day}-{number}")

    assert person.week().total.denied == 28
    with desk.database.read() as db:
        assert db.execute("SELECT count(*) FROM daily_counts").fetchone()[0] < 14


def test_a_rule_is_suspect_from_three_overrides_in_six_until_it_is_changed(person, client):
    times = {"npm": (6, 3), "yarn": (7, 3), "bun": (2, 2)}
    for program, (denied, overridden) in times.items():
        note(person, f"No {program}", stops=(program,))
        for number in [*range(denied), *range(overridden)]:
            client.command(f"{program} add p{number}")

    rules = person.week().rules
    assert [(it.memory.text, it.is_suspect) for it in rules] == [
        ("No npm", True),
        ("No yarn", False),
        ("No bun", False),
    ]
    person.edit(rules[0].memory, edit=Edit(stops=("npm install",)))
    assert not any(it.is_suspect for it in person.week().rules)


def test_a_purged_rule_is_counted_and_not_named(person, client, settings):
    rule = note(person, "Never wake the otter", stops=("wakeotter",))
    client.command("wakeotter")
    person.purge(rule)

    assert (person.week().total.denied, person.week().rules) == (1, [])
    assert not files_holding(settings.store.parent, "otter")


def test_a_merged_project_brings_its_week(person, client, open_desk, home):
    note(person, "Use pnpm", is_global=True)
    client.start()
    Agent(open_desk(repository(home / "web")), "codex").delivery().at_start()
    person.merge_projects("web", "api")

    assert person.week().total[:2] == (2, 2)
