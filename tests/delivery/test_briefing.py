import json
from contextlib import suppress
from subprocess import CalledProcessError

import pytest

from memdesk.core.agent import Agent
from memdesk.core.clients import Moment, Reply
from memdesk.core.model import Edit, MemoryType, Tier
from memdesk.core.model.imports import Options
from memdesk.core.model.queries import Filters
from memdesk.core.person import Person, restore_backup
from memdesk.core.store import delivery_rows
from tests.delivery.conftest import Client
from tests.support import files_holding, git, note, password


def texts(briefing):
    return [memory.text for memory in briefing.memories]


def test_it_holds_notes_and_only_what_is_approved(desk, person, agent, client):
    note(person, "A plain note"), note(person, "The pin", tier=Tier.LOCKED)
    note(agent, "A waiting proposal"), note(agent, "Some scratch", tier=Tier.WORKING)
    note(person, "A rule for old code", paths=("legacy/**",))

    reply = client.start(session=agent.session_id)

    assert texts(agent.context()) == ["The pin", "A plain note"]
    assert 'approved locked] "The pin"' in reply.context
    assert not any(word in reply.context for word in ("waiting", "Some scratch", "old code"))
    assert reply.notice == (
        "memdesk: briefed the agent with 2 memories. 1 proposal waits for you: run memdesk"
    )


def test_what_no_person_approved_says_so(desk, person, agent, client):
    person.set_auto_approve(True)
    note(agent, "Deploy on Fridays")
    Agent(desk, "cursor").hand_off("Half done")

    context = client.start().context

    assert 'accepted automatically] "Deploy on Fridays"' in context
    assert 'unreviewed handoff] "Half done"' in context


def test_a_rule_beats_descriptions_and_the_rest_become_topics(person, agent):
    rule = note(person, "Never push to main")
    for number in range(60):
        note(person, f"Module {number} of billing holds the invoice printer and its templates")

    briefing = agent.context(tokens=400)

    assert briefing.memories[0] == rule
    assert briefing.omitted == 61 - len(briefing.memories) > 40
    assert '"billing"' in briefing.text.splitlines()[-3]


def test_a_task_brings_its_memories_first(person, agent):
    note(person, "Never push to main"), note(person, "The ferry is slow")

    assert texts(agent.context("fix the ferry")) == ["The ferry is slow", "Never push to main"]


def load(person, home, notes, **fields):
    file = home / "notes.jsonl"
    file.write_text("".join(json.dumps({"text": text, **fields}) + "\n" for text in notes))
    person.import_all([file], Options(approve=True))


@pytest.mark.parametrize(
    "words", [("before", "after"), ("staging", "production"), ("with", "without"), ("of", "of all")]
)
def test_rules_that_differ_in_one_word_are_both_briefed(person, agent, words):
    rules = {f"Always take a full backup {word} migrations on the main cluster" for word in words}
    for rule in rules:
        note(person, rule)

    assert set(texts(agent.context())) == rules


def test_the_locked_come_first_and_then_a_persons_own(person, agent, home):
    load(person, home, (f"Never use w{number}" for number in range(40)), type="constraint")
    long = "{} the schema of service {} without a note, since other systems read it directly"
    own = [note(person, long.format("Never change", number)) for number in range(6)]
    locked = [note(person, long.format("Nobody changes", n), tier=Tier.LOCKED) for n in range(6)]
    described = note(person, "The office is in Leeds, on the third floor above the bakery")

    assert set(agent.context(tokens=430).memories) == set(locked)
    assert set(agent.context(tokens=690).memories) >= {*locked, *own}
    given = agent.context(tokens=910)
    assert given.memories[12] == described and "Never use w" in given.text


@pytest.mark.parametrize("is_rule_imported", [True, False])
@pytest.mark.parametrize("are_notes_imported", [True, False])
def test_an_old_rule_outlasts_any_number_of_newer_notes(
    person, agent, client, home, monkeypatch, is_rule_imported, are_notes_imported
):
    def write(notes, is_imported):
        return load(person, home, notes) if is_imported else [note(person, it) for it in notes]

    monkeypatch.setattr("memdesk.core.store.delivery_rows.MOST_CANDIDATES", 10)
    monkeypatch.setattr("memdesk.core.delivery.briefing._MOST_COUNTED", 20)
    write([f"Widget {number}" for number in range(12)], are_notes_imported)
    write(["Run `make migrate` before `make seed`"], is_rule_imported)
    write([f"The seed of widget {number}" for number in range(12)], are_notes_imported)

    briefing = agent.context(tokens=400)

    assert "make migrate" in briefing.text and "Thousands more" in briefing.text
    assert "make migrate" in client.command("make seed").context


def test_a_new_rule_is_found_among_any_number_of_older_notes(person, client, monkeypatch):
    monkeypatch.setattr("memdesk.core.store.delivery_rows.MOST_CANDIDATES", 10)
    for number in range(12):
        note(person, f"The seed of widget {number} would make a difference")
    note(person, "Never run `make seed` twice")

    assert "twice" in client.command("make seed").context


def test_its_candidates_come_in_the_order_of_an_index(desk):
    queries = []
    with desk.database.read() as db:
        view = desk.view(db)
        db.set_trace_callback(queries.append)
        delivery_rows.to_brief(db, view, [])
        db.set_trace_callback(None)
        steps = [row["detail"] for row in db.execute(f"EXPLAIN QUERY PLAN {queries[0]}")]

    assert any("memories_to_deliver" in step for step in steps)
    assert not any("ORDER BY" in step for step in steps)


def test_topics_come_only_from_what_a_person_has_seen(person, agent):
    person.set_auto_approve(True)
    for number in range(30):
        note(person, f"Module {number} holds the invoice printer", tags=("billing",))
        note(agent, f"Module {number} holds the mailer", tags=("push-to-main",))

    ending = agent.context(tokens=400).text.splitlines()[-3]

    assert ("billing" in ending, "push" in ending) == (True, False)


def test_a_resumed_session_gets_only_what_is_new_and_a_subagent_all(person, client):
    note(person, "Otters float")
    client.start()
    assert client.start("resume") == Reply()
    note(person, "Ferries sail")

    resumed = client.start("resume").context

    assert ("Ferries" in resumed, "Otters" in resumed) == (True, False)
    assert "Otters" in client.send(Moment.SUBAGENT_START, subagent="a1").context


def test_a_fork_and_its_own_fork_get_only_what_their_parent_was_not_briefed_on(person, client):
    note(person, "Otters float")
    client.start()
    note(person, "Ferries sail")

    forked = client.start("fork", session="s2", forked_from="s1").context

    assert ("Ferries" in forked, "Otters" in forked) == (True, False)
    assert client.start("fork", session="s3", forked_from="s2") == Reply()
    assert "Otters" in client.start("fork", session="s4", forked_from="unknown").context


def test_two_worktrees_do_not_get_each_others_handoff(open_desk, api, home, client, agent):
    git(api, "worktree", "add", "-b", "tax", home / "tax")
    other = Client(open_desk(home / "tax"))
    agent.hand_off("The main line")
    Agent(other.desk, "codex", agent.session_id).hand_off("The tax export")

    here, there = client.start().context, other.start(session="s2").context

    assert ("main line" in here, "tax export" in here) == (True, False)
    assert ("main line" in there, "tax export" in there) == (False, True)


def test_an_approved_handoff_still_keeps_to_its_branch(api, person, agent, client):
    person.approve(agent.hand_off("The tax export is half built").memory)
    git(api, "checkout", "-b", "other")

    assert "tax" not in client.start().context + client.prompt("is the tax export built").context


def test_outside_git_a_handoff_stays_with_its_folder(open_desk, home):
    for name in ("alpha", "beta"):
        (home / name).mkdir()
    alpha, beta = open_desk(home / "alpha"), open_desk(home / "beta")
    Person(alpha).hand_off("The tax export")

    assert texts(Agent(alpha, "codex").context()) == ["The tax export"]
    assert texts(Agent(beta, "codex").context()) == []


def test_a_heading_is_said_once_and_over_its_own_rules_alone(api, person, agent):
    (api / "rules.md").write_text("# Api\n## Never\n- Push to main\n- Skip the tests\n")
    person.import_all([api / "rules.md"], Options(approve=True))
    note(person, "The office is in Leeds")

    lines = [line.partition("] ")[2] or line for line in agent.context().text.splitlines()[3:-3]]

    assert lines[:2] == ['"The office is in Leeds"', 'Under "Api > Never":']
    assert set(lines[2:]) == {'"Push to main"', '"Skip the tests"'}


def test_a_handoffs_branch_is_guarded_and_travels_in_an_export(cli, api, home, agent):
    git(api, "checkout", "-b", f"DB_PASSWORD={password()}")
    handoff = agent.hand_off("Half done").memory
    (home / "all.jsonl").write_text(cli.run("export").stdout)

    cli.run("import", "all.jsonl", "--merge", MEMDESK_STORE=str(home / "other.db"))

    assert texts(agent.context()) == ["Half done"]
    assert files_holding(home / "store", password()) == []
    (line,) = cli.exported(MEMDESK_STORE=str(home / "other.db"))
    assert line["workplace"] == handoff.workplace == "branch DB_PASSWORD=[masked password]"


def test_reminders_follow_an_edit_and_a_restore(person, client, home, settings, open_desk, api):
    rule = note(person, "Run `make migrate` before `make seed`")
    person.upkeep.backup(home / "copy.db")
    assert client.command("make seed").context

    person.edit(rule, edit=Edit(text="Never run `cargo clean`"))
    assert not client.command("make seed", session="s2").context
    assert client.command("cargo clean", session="s2").context

    restore_backup(settings, home / "copy.db")
    restored = open_desk(api)
    note(Person(restored), "Never run `terraform destroy`")
    assert Client(restored).command("make seed", session="s3").context
    assert Client(restored).command("terraform destroy", session="s3").context


def test_it_gives_the_latest_handoffs_and_recall_gives_the_rest(desk, person, agent):
    for topic in ("refunds", "invoices", "taxes", "typos", "logins"):
        Agent(desk, "codex").hand_off(f"Half done: {topic}")
    note(agent, "Waiting refunds", type=MemoryType.HANDOFF)

    briefing = agent.context()
    hits = agent.recall("refunds", filters=Filters(types=(MemoryType.HANDOFF,))).hits

    assert [text.split()[-1] for text in texts(briefing)] == ["logins", "typos", "taxes"]
    assert "More handoffs here: 2." in briefing.text and "That is all" not in briefing.text
    topics = [hit.memory.text.split()[-1] for hit in hits]
    assert topics == ["refunds", "logins", "typos", "taxes", "invoices"]


@pytest.mark.parametrize(
    "step",
    ["rebase --merge side", "rebase --apply side", "bisect start HEAD HEAD~2", "branch -m new"],
)
def test_a_handoff_stays_with_its_branch_through(api, desk, agent, step):
    for start in ("checkout -b side", "checkout -b work HEAD~1", "status"):
        git(api, *start.split())
        (api / "file").write_text(start)
        git(api, "add", "file"), git(api, "commit", "-m", start)
    agent.hand_off("Before")

    with suppress(CalledProcessError):
        git(api, *step.split())
    Agent(desk, "codex").hand_off("During")

    assert (api / ".git/HEAD").read_text() != "ref: refs/heads/work\n"
    assert texts(agent.context()) == ["During", "Before"]
    git(api, "checkout", "--force", "side")
    assert texts(agent.context()) == []


@pytest.mark.parametrize("days_ahead", [1, 3000])
def test_a_fast_clocks_handoff_hides_no_later_one_and_ages_out(desk, agent, clock, days_ahead):
    clock.advance(days=days_ahead), Agent(desk, "codex").hand_off("Old")
    clock.advance(days=-days_ahead)
    assert texts(agent.context()) == ["Old"]

    clock.advance(hours=1), Agent(desk, "codex").hand_off("New")
    assert texts(agent.context()) == ["New", "Old"]
    clock.advance(days=2)
    assert texts(agent.context()) == ["New", "Old"]
    clock.advance(days=7)
    assert texts(agent.context()) == []
