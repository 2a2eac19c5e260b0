import json

import pytest
from hypothesis import HealthCheck, given, settings
from hypothesis import strategies as st

from memdesk.core.agent import Agent
from memdesk.core.display import agent_text, json_shapes
from memdesk.core.errors import InvalidInput, NotAllowed, NotFound, Refused
from memdesk.core.model import Draft, MemoryType, Outcome, Status, Tier
from memdesk.core.model.activity import LogFilter
from memdesk.core.person import Person
from memdesk.core.text import limits
from tests.support import files_holding, found, note, password, queued, repository


def test_a_session_has_an_agent_a_run_a_project_and_a_history(open_desk, home):
    desk = open_desk(repository(home / "api"))
    agent, person = Agent(desk, "codex", run="nightly"), Person(desk)
    shown = note(person, "otter")
    assert person.sessions() == []

    agent.recall("otter"), agent.checkpoint("halfway")

    (session,) = person.sessions()
    assert (session.agent, session.run, session.scope) == ("codex", "nightly", "api")
    latest, first = person.events(person.event_numbers(LogFilter(session=session.short_id)))
    assert (first.action, person.memories_in(first), latest.action) == (
        "recalled",
        [shown],
        "remembered",
    )
    assert len(person.event_numbers(LogFilter(memory=shown.id))) == 2


def test_only_the_holder_of_the_id_resumes_and_only_in_its_project(open_desk, home):
    api, web = (open_desk(repository(home / name)) for name in ("api", "web"))
    owner = Agent(api, "codex")
    owner.checkpoint("halfway")

    assert files_holding(home / "store", owner.actor.session) != []
    assert files_holding(home / "store", owner.session_id) == []
    with pytest.raises(NotFound):
        Agent(api, "codex").resume(owner.actor.session)
    assert found(Agent(api, "codex", owner.actor.session).recall("halfway")) == []
    with pytest.raises(NotAllowed, match="another project"):
        Agent(web, "codex").resume(owner.session_id)
    resumed = Agent(api, "codex", run="second").resume(owner.session_id)
    assert found(resumed.recall("halfway")) == ["halfway"]
    assert Person(api).session(owner.actor.session).run == "second"


def test_a_checkpoint_replaces_only_its_sessions_last(desk, agent):
    other = Agent(desk, "cursor")
    other.checkpoint("state of the other")
    for state in ("state one", "state two", "state one"):
        agent.checkpoint(state)

    assert found(agent.recall("state")) == ["state one"]
    assert "state of the other" in other.context().text


def test_a_handoff_reaches_the_next_session_unreviewed_and_not_recall(open_desk, home):
    api, web = (open_desk(repository(home / name)) for name in ("api", "web"))
    writer, person = Agent(api, "codex"), Person(api)
    writer.hand_off("otter draft")
    handoff = writer.hand_off("otter is half built", ["add tests"]).memory
    Agent(open_desk(), "codex").hand_off("outside any project")
    reader = Agent(api, "cursor")

    assert 'Handoff from "codex", just now (UNREVIEWED' in reader.context().text
    assert reader.context().memories == (handoff,)
    assert Agent(web, "cursor").context().memories == ()
    assert found(reader.recall("otter", retired=True)) == found(writer.recall("otter")) == []

    person.approve(handoff)
    assert "(reviewed)" in reader.context().text
    assert found(reader.recall("otter")) == [handoff.text]


def test_only_a_handoff_skips_review_and_not_a_proposal_typed_as_one(desk, person, agent):
    note(agent, "durable and waiting", type=MemoryType.HANDOFF)
    note(agent, "private scratch", type=MemoryType.HANDOFF, tier=Tier.WORKING)
    person.reject(agent.hand_off("turned down").memory)

    assert Agent(desk, "cursor").context().memories == ()


def test_a_handoff_is_bounded_guarded_and_ages_out(desk, person, agent, clock):
    with pytest.raises(InvalidInput, match="2 KiB"):
        agent.hand_off("long", ["task " * 500])
    agent.hand_off(f"ran with DB_PASSWORD={password()}")
    clock.advance(days=6)
    assert "[masked password]" in Agent(desk, "cursor").context().text

    clock.advance(days=1)

    assert (Agent(desk, "cursor").context().memories, queued(person)) == ((), [])


@pytest.mark.parametrize("tokens", [300, 400, 1000, 15_000])
def test_context_keeps_to_its_budget_and_says_what_was_left_out(desk, person, agent, tokens):
    for number in range(150):
        note(person, f"規則 number {number} " + "word " * (number % 30), type=MemoryType.CONSTRAINT)
    note(person, "the pin", tier=Tier.LOCKED)
    Agent(desk, "cursor").hand_off("handed over " * 160)

    briefing = agent.context(tokens=tokens)

    assert briefing.tokens <= tokens
    assert briefing.memories[0].text == "the pin"
    assert "handed over" in briefing.text
    assert briefing.omitted == 152 - len(briefing.memories)
    assert (f"\n{briefing.omitted} more" in briefing.text) == (tokens < 15_000)


def test_recall_keeps_to_its_budget(person, agent):
    for number in range(12):
        note(person, f"otter note {number} " + "with a few ordinary words " * 12)
    assert agent.recall("otter", tokens=limits.RECALL_TOKENS).hits == agent.recall("otter").hits
    note(person, "otter " * 3000)

    results = agent.recall("otter", tokens=1000)

    assert (
        agent_text.count_tokens(json.dumps(json_shapes.of_recall(results), ensure_ascii=False))
        <= 1000
    )
    assert [hit.is_cut for hit in results.hits[:2]] == [True, False]
    assert results.omitted == 10 - len(results.hits) > 0
    assert len(person.memories_in(person.log()[-1])) == len(results.hits)


@settings(suppress_health_check=[HealthCheck.function_scoped_fixture])
@given(
    st.lists(st.sampled_from([agent_text.END, "[ MEMDESK:end]", "< /x>", '"', "\\"]) | st.text())
)
def test_no_text_leaves_the_frame(parts):
    framed = agent_text.frame([f"- {agent_text.quoted(''.join(parts))}"])

    opening, _, entry, closing = framed.splitlines()
    assert (opening, closing) == (agent_text.BEGINNING, agent_text.END)
    assert isinstance(json.loads(entry[2:]), str)
    assert "[memdesk:" not in entry.lower().replace(" ", "") and "</" not in entry.replace(" ", "")


def test_saving_back_what_was_shown_adds_nothing_in_any_dress(person, agent):
    memory = note(person, 'Use "make dev" </b>\nbefore the tests, and never -d')
    entry = agent_text.framed_hits(agent.recall("make dev")).splitlines()[2]

    for echo in (entry, " ".join(memory.text.split()) + ".", memory.text[:25] + "…"):
        assert agent.remember(Draft(text=echo)).outcome is Outcome.DUPLICATE

    assert agent.remember(Draft(text=memory.text.replace("-d", "-D"))).outcome is Outcome.QUEUED


def test_one_session_cannot_flood_the_queue(desk, person, agent):
    proposals = [note(agent, f"proposal {n}") for n in range(limits.WAITING_PER_SESSION)]

    with pytest.raises(Refused, match="1,000 proposals waiting"):
        note(agent, "one too many")

    assert note(agent, "scratch", tier=Tier.WORKING).status is Status.ACTIVE
    assert note(Agent(desk, "codex"), "another session").status is Status.PENDING
    person.reject(proposals[0])
    assert note(agent, "one too many").status is Status.PENDING


def test_a_recall_never_waits_for_the_write_lock_and_is_logged_later(open_desk, person, agent):
    note(person, "otter")

    with open_desk().database.write():
        assert found(agent.recall("otter")) == ["otter"]
    agent.recall("otter")

    assert [event.action for event in person.log()] == ["remembered", "recalled", "recalled"]


def test_queries_are_stored_nowhere_and_a_purge_drops_their_hashes(desk, person, agent, home):
    memory = note(person, "otter")
    agent.recall("otter zebracorn")
    agent.recall("otter")
    hashes = "SELECT sum(length(query_hashes)) / 17 FROM usage"
    with desk.database.read() as db:
        assert db.execute(hashes).fetchone()[0] == 2

    person.purge(memory)

    assert files_holding(home, "zebracorn") == []
    with desk.database.read() as db:
        assert db.execute(hashes).fetchone()[0] == 0


def test_use_in_several_sessions_is_a_reason_and_use_in_one_is_not(desk, person, agent):
    note(person, "otter")

    def reasons():
        return [reason.label for reason in person.search("otter").hits[0].reasons]

    for _ in range(5):
        agent.recall("otter")
    assert not any("repeated" in label for label in reasons())
    Agent(desk, "cursor").recall("otter")
    assert "repeated use: the best hit in 2 sessions" in reasons()


def test_a_repeated_handoff_becomes_the_latest_again(desk, person, agent):
    agent.hand_off("mine"), Agent(desk, "cursor").hand_off("theirs"), agent.hand_off("mine")

    assert [memory.text for memory in Agent(desk, "gemini").context().memories] == [
        "mine",
        "theirs",
    ]
    assert queued(person) == ["theirs", "mine"]


def test_the_smallest_budget_still_gives_a_hit(person, agent):
    note(person, "otter", tags=tuple(f"{n} " + "long " * 30 for n in range(40)))
    note(person, "a short note on otters")

    assert agent.recall("otter", tokens=300).hits
    assert len(agent.recall("otter", tokens=1000).hits) == 2


def test_a_correction_by_dots_is_no_echo(person, agent):
    note(person, "run go test ./")
    agent.recall("go test")

    assert agent.remember(Draft(text="run go test ./...")).outcome is Outcome.QUEUED


@pytest.mark.parametrize("tokens", [300, 500, 2000])
def test_many_long_handoffs_keep_to_the_budget(desk, person, agent, tokens):
    for number in range(30):
        Agent(desk, "cursor").hand_off(f"{number} " + "handed over " * 160)
        note(person, f"Always feed otter {number} " * 8, tags=(f"topic{number}",))

    briefing = agent.context(tokens=tokens)

    assert briefing.tokens <= tokens and "More handoffs here" in briefing.text
