"""Plain reminders are approved together, and a new denial only by name."""

import json

import pytest

from memdesk.core.errors import NotAllowed
from memdesk.core.model import Draft, Quote, Status
from memdesk.core.model.imports import Options
from memdesk.core.model.queries import Filters
from memdesk.core.model.triggers import Triggers
from tests.support import note, queued

CHECK = {"paths": ("src/",), "forbids": "print", "unless": "#", "stops": ("npm",)}


def in_use(person):
    return person.at_rows(person.browse())


@pytest.mark.parametrize(
    ("new", "is_held"),
    [
        ({"when": "in Python"}, False),
        ({"paths": ("src/", "lib/")}, True),
        ({"forbids": "print|echo"}, True),
        ({"unless": "# ok"}, True),
        ({"stops": ("npm", "yarn")}, True),
        ({"commands": ("make",)}, True),
        ({"requires": "make test"}, True),
    ],
)
def test_only_what_denies_more_than_before_is_held(person, agent, new, is_held):
    asked = agent.propose_triggers(note(person, "A rule", **CHECK).id, Triggers(**new)).memory

    decided = person.approve_all(person.reminders())

    assert (decided.count, len(decided.left)) == ((0, 1) if is_held else (1, 0))
    assert (person.get(asked.id).status is Status.PENDING) == is_held


def test_one_command_approves_reminders_and_an_id_a_denial(api, person, agent, cli):
    rules = [note(person, f"Rule {number}") for number in range(100)]
    for rule in rules:
        agent.propose_triggers(rule.id, Triggers(commands=("make",)))
    denial = note(agent, "Use pnpm", stops=("npm",))
    note(agent, "A new reminder")
    agent.propose_replacement(rules[0].id, Draft(text="Another text"))

    done = cli.run("approve", "--reminders", cwd=api, expect=1)

    assert "Approved 101 proposals" in done.stdout
    assert f"{denial.short_id} would change what is denied" in done.stderr
    assert queued(person) == ["Another text", "Use pnpm"]
    cli.run("approve", denial.short_id, cwd=api)
    assert person.get(denial.id).status is Status.ACTIVE


def test_the_command_leaves_a_reminder_that_conflicts(api, person, agent, cli):
    note(person, "Always squash the commits of a pull request")
    conflict = note(agent, "Never squash the commits of a pull request")
    note(agent, "Freeze the clock")

    done = cli.run("approve", "--reminders", cwd=api)

    assert f"{conflict.short_id} conflicts" in done.stderr
    assert queued(person) == [conflict.text]


def test_marks_and_near_copies_leave_a_denial(person, agent):
    plain = note(agent, "Freeze the clock")
    one = note(agent, "Always install the packages with pnpm", stops=("npm",))
    other = note(agent, "Always install the packages with pnpm!", stops=("npm",))

    assert person.near_copies(person.queue()) == {}
    with pytest.raises(NotAllowed):
        person.approve_over(one, other)
    with pytest.raises(NotAllowed, match="change what is denied"):
        person.approve(one, other, in_bulk=True)
    decision = person.approve(plain, one, in_bulk=True)

    assert [it.id for it in decision.held] == [one.id]
    assert [it.text for it in in_use(person)] == [plain.text]


def test_no_import_approves_a_waiting_denial_with_the_same_text(api, person, agent):
    note(agent, "Use pnpm", stops=("npm",))
    (api / "notes.jsonl").write_text(json.dumps({"text": "Use pnpm"}))

    person.import_all([api / "notes.jsonl"], Options(approve=True))

    assert [(it.text, it.stops) for it in in_use(person)] == [("Use pnpm", ())]


@pytest.mark.parametrize("way", ["import", "source", "group"])
def test_a_file_does_not_widen_a_denial_unseen(api, person, agent, way):
    (file := api / ".claude/rules/a.md").parent.mkdir(parents=True)
    file.write_text("---\npaths: src/**\n---\n- Use the logger.\n- Keep functions short.\n")
    person.import_all([file], Options(approve=True))
    rule = next(it for it in in_use(person) if "logger" in it.text)
    person.approve(agent.propose_triggers(rule.id, Triggers(forbids="print")).memory)
    file.write_text(file.read_text().replace("src/**", "library/**"))

    person.import_all([file], Options(approve=way == "import"))
    if way == "source":
        assert person.approve_all(person.from_source(Filters(source=".claude/rules/a.md"))).left
    elif way == "group":
        (group,) = person.at_rows(person.queue())
        assert [it.text for it in person.approve(group).held] == [rule.text]

    assert [it.paths for it in in_use(person) if it.denies] == [rule.paths]
    assert queued(person)


def test_reminders_take_no_denial_away_and_nothing_global(api, person, agent, cli):
    rule = note(person, "Install with pnpm", stops=("npm", "yarn"))
    fewer = agent.propose_triggers(rule.id, Triggers(stops=("yarn",))).memory
    everywhere = note(agent, "Answer briefly", is_global=True)
    note(agent, "Freeze the clock")

    cli.run("approve", "--reminders", cwd=api, expect=1)

    assert sorted(queued(person)) == sorted([fewer.text, everywhere.text])
    assert person.get(rule.id).stops == ("npm", "yarn")


def test_approving_triggers_prints_what_they_deny(api, person, agent, cli):
    rule = note(person, "Install with pnpm")
    proposal = agent.propose_triggers(rule.id, Triggers(stops=("npm",))).memory

    assert "Stops the command: npm" in cli.run("approve", proposal.short_id, cwd=api).stdout


def test_no_list_prints_quotes_for_an_agent(api, person, cli):
    said = (Quote("for the otter account", "2026-03-01T10:00:00Z", "0" * 32),)
    kept = note(person, "Session tokens expire after 15 minutes", said=said)
    note(person, "Session tokens expire after 60 minutes")
    assert "otter" in cli.run("show", kept.id, "--json", cwd=api).stdout

    for command in (["tidy"], ["show", kept.id], ["search", "session tokens"]):
        printed = cli.run(*command, "--json", cwd=api, person=False).stdout
        assert kept.id in printed and "otter" not in printed
