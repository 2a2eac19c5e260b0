"""The gate in front of every write, and the secret report. Detection is tested apart."""

import hashlib
import io
import json

import pytest

from memdesk.core.agent import Agent
from memdesk.core.errors import (
    ChangedMeanwhile,
    GuardUnavailable,
    InvalidInput,
    NotAllowed,
    Refused,
    SecretRefused,
)
from memdesk.core.model import Draft, Edit, Status, Tier
from memdesk.core.model.imports import Options
from memdesk.core.model.secrets import FindingState
from memdesk.core.person import restore_backup
from memdesk.core.secrets.guard import fields_of
from tests.support import files_holding, found, note, password, piped_in, plant

VALUE = password()
LEAK = f"DB_PASSWORD={VALUE}"


@pytest.fixture
def on_disk(desk, person):
    def look(text=VALUE):
        person.upkeep.prepare_search()
        return files_holding(desk.database.path.parent, text)

    return look


@pytest.mark.parametrize("tier", [Tier.DURABLE, Tier.LOCKED])
def test_a_kept_write_is_refused_by_kind_and_line_and_recorded(person, on_disk, tier):
    with pytest.raises(SecretRefused, match="password on line 2") as refusal:
        note(person, f"staging needs\nexport {LEAK}", tier=tier)

    (finding,) = person.findings()
    assert (finding.state, finding.author) == (FindingState.REFUSED, "dev")
    assert finding.find.excerpt == "export DB_PASSWORD=[masked password]"
    assert [event.action for event in person.log()] == ["secret_refused"]
    assert VALUE not in repr([refusal.value, vars(refusal.value)])
    assert on_disk("export DB_PASSWORD") != []
    assert on_disk() == []


@pytest.mark.parametrize("tier", [Tier.WORKING, Tier.EPHEMERAL])
def test_scratch_is_masked_and_flagged(person, agent, on_disk, tier):
    written = agent.remember(Draft(text=f"ran with {LEAK}, so try {VALUE} next", tier=tier))

    masked = "ran with DB_PASSWORD=[masked password], so try [masked password] next"
    assert found(agent.recall("ran")) == [masked]
    assert [find.kind for find in written.finds] == ["password"]
    assert [(each.state, each.memory) for each in person.findings()] == [
        (FindingState.FLAGGED, written.memory.id)
    ]
    assert on_disk() == []


def _import(person, **fields):
    line = json.dumps({"text": "fine"} | fields).encode()
    if piped_in(person, io.BytesIO(line), "notes", Options(approve=True)).refused:
        raise Refused


@pytest.mark.parametrize(
    "write",
    [
        lambda person, agent: note(agent, LEAK),
        lambda person, agent: note(person, "fine", tags=(LEAK,)),
        lambda person, agent: person.edit(note(person, "fine"), edit=Edit(text=LEAK)),
        lambda person, agent: person.edit(note(person, "fine"), edit=Edit(tags=(LEAK,))),
        lambda person, agent: person.edit(note(agent, "fine"), edit=Edit(text=LEAK), approve=True),
        lambda person, agent: person.rewrite(note(person, "fine"), Draft(text=LEAK)),
        lambda person, agent: person.reject(note(agent, "fine"), reason=LEAK),
        lambda person, agent: _import(person, text=LEAK),
        lambda person, agent: _import(person, tags=[LEAK]),
        lambda person, agent: _import(person, session=LEAK),
    ],
)
def test_every_path_and_field_is_guarded(person, agent, on_disk, write):
    with pytest.raises(Refused):
        write(person, agent)

    assert [finding.state for finding in person.findings()] == [FindingState.REFUSED]
    assert on_disk() == []


def test_names_and_queries_leave_no_secret_either(desk, person, on_disk):
    sly = Agent(desk, LEAK, LEAK)
    note(sly, "fine")
    sly.recall(LEAK)
    piped_in(person, io.BytesIO(b'{"text": "also fine"}'), LEAK, Options())

    assert on_disk("also fine") != []
    assert on_disk() == []


def test_the_guard_is_given_every_text_that_a_memory_stores(desk, person):
    memory = note(person, "fine")
    with desk.database.read() as db:
        columns = {c["name"] for c in db.execute("PRAGMA table_info(memories)") if c[2] == "TEXT"}
    made_by_memdesk = {"id", "type", "tier", "status", "project", "author_kind", "source_hash"}
    links = {"promoted_from", "duplicate_of", "superseded_by"}

    assert columns - made_by_memdesk - links == {
        *("text", "tags", "source", "author_name", "session", "reviewed_by", "review_reason"),
        *("place", "context", "workplace", "paths", "stops", "applies_when"),
        *("commands", "forbids", "unless", "requires", "said"),
    }
    assert fields_of(memory) == {"text": "fine", "author": "dev"}


def test_nothing_derived_from_the_value_is_stored(desk, agent):
    note(agent, LEAK, tier=Tier.WORKING)
    with pytest.raises(SecretRefused):
        note(agent, LEAK)

    with desk.database.read() as db:
        dump = "\n".join(db.iterdump()).lower()
    for text in (VALUE.encode(), LEAK.encode()):
        for digest in (hashlib.sha256(text), hashlib.blake2b(text, digest_size=16)):
            assert digest.hexdigest() not in dump


def test_an_excerpt_drops_an_unrecognised_value_beside_the_secret(person, on_disk):
    with pytest.raises(SecretRefused):
        note(person, f"{password(1)} {LEAK}")

    assert on_disk(password(1)[-10:]) == []


def test_a_retrying_agent_counts_up_one_refusal(person, agent):
    for _ in range(3):
        with pytest.raises(SecretRefused):
            note(agent, LEAK)

    assert [finding.times for finding in person.findings()] == [3]


def test_flagged_scratch_is_kept_only_after_its_flag_is_cleared(person, agent):
    scratch = note(agent, LEAK, tier=Tier.WORKING)
    for promote in (person.lock, lambda it: person.edit(it, edit=Edit(tier=Tier.DURABLE))):
        with pytest.raises(Refused, match="clear its flag"):
            promote(scratch)

    person.clear(*person.findings())

    assert person.lock(scratch).memory.text == "DB_PASSWORD=[masked password]"


def test_harmless_lets_by_that_one_value_for_everyone(person, agent):
    both = Draft(text=f"{LEAK} and SMTP_PASSWORD={password(1)}")
    with pytest.raises(SecretRefused) as refusal:
        person.remember(both, harmless=[1])
    assert [find.number for find in refusal.value.finds] == [2]
    with pytest.raises(SecretRefused):
        note(agent, LEAK)
    with pytest.raises(InvalidInput, match="no finding number 3"):
        person.remember(both, harmless=[3])

    assert person.remember(Draft(text=LEAK), harmless=[1]).memory.text == LEAK

    assert note(agent, f"the fixture uses {LEAK}").status is Status.PENDING
    assert "declared_harmless" in [event.action for event in person.log()]
    with pytest.raises(SecretRefused):
        note(agent, both.text)


def test_when_the_guard_cannot_run_nothing_is_written(desk, person, monkeypatch):
    def broken(text, doubts):
        raise GuardUnavailable("broken")

    monkeypatch.setattr(desk.guard.detector, "find", broken)

    with pytest.raises(GuardUnavailable):
        note(person, "anything", tier=Tier.WORKING)
    assert person.log() == []


def test_a_rescans_find_is_hidden_from_every_reader(desk, person, agent):
    memory = plant(desk, person, f"otter uses {LEAK}")
    note(person, "otter is clean")
    assert VALUE in repr(person.get(memory.id))
    steps = []

    person.upkeep.rescan(lambda *step: steps.append(step))

    (finding,) = person.findings()
    assert (finding.state, finding.memory, steps) == (
        FindingState.FOUND,
        memory.id,
        [("Scanning", 2, 2)],
    )
    shown = [
        person.get(memory.id),
        person.search("otter"),
        person.search(""),
        agent.recall("otter"),
        person.related(note(agent, "otter uses DB_PASSWORD=$PW")),
        list(person.upkeep.export()),
        person.mark_stale(person.get(memory.id)).memories,
    ]
    assert all("otter uses" in repr(each) and VALUE not in repr(each) for each in shown)
    person.upkeep.rescan()
    assert person.findings() == [finding]


def test_masking_a_find_reaches_earlier_texts_and_spares_other_values(desk, person, on_disk):
    other = f"SMTP_PASSWORD={password(1)}"
    memory = plant(desk, person, f"{LEAK} and {other}")
    person.upkeep.rescan()
    person.edit(person.get(memory.id), edit=Edit(text="ask the vault"))
    assert VALUE not in repr(person.history(memory))
    assert on_disk() != []

    person.mask(next(each for each in person.findings() if "DB_" in each.find.excerpt))

    assert on_disk() == []
    (left,) = person.findings()
    assert left.place.endswith("in the earlier text 1")
    with pytest.raises(NotAllowed, match="still stored"):
        person.clear(left)


def test_declaring_a_find_harmless_closes_it_everywhere(desk, person):
    plant(desk, person, f"one {LEAK}"), plant(desk, person, f"two {LEAK}")
    person.upkeep.rescan()

    person.declare_harmless(person.findings()[0])
    assert person.findings() == []

    person.upkeep.rescan()
    assert person.findings() == []
    assert all(VALUE in text for text in found(person.search("")))


def test_a_proposal_from_before_a_rule_is_not_approved(desk, person, agent):
    proposal = plant(desk, agent, LEAK)

    with pytest.raises(SecretRefused, match="Mask it or declare it harmless"):
        person.approve(proposal)

    person.mask(*person.findings())
    assert person.approve(person.get(proposal.id)).memory.text == "DB_PASSWORD=[masked password]"


def test_masking_an_ordinary_word_names_its_other_uses_and_leaves_them(desk, person):
    plant(desk, person, "DB_PASSWORD=" + "marmalade")
    other = note(person, "the canteen is out of marmalade")
    person.upkeep.rescan()

    erasure = person.mask(*person.findings())

    assert erasure.copies == (other.id,)
    assert person.get(other.id).text == other.text


def test_undo_cannot_bring_a_masked_secret_back(desk, person, on_disk):
    decision = person.edit(plant(desk, person, LEAK), edit=Edit(text="ask the vault"))
    person.upkeep.rescan()
    person.mask(*person.findings())

    with pytest.raises(ChangedMeanwhile, match="secret masked"):
        person.undo(decision)
    assert on_disk() == []


def test_an_excerpt_holds_no_other_detected_value(person, on_disk):
    wordlike = "".join(filter(str.isalpha, password(4)))[:12]
    with pytest.raises(SecretRefused):
        note(person, f"DB_PASSWORD={wordlike}\nuse {wordlike} and SMTP_PASSWORD={password(1)}")

    assert on_disk("and SMTP_PASSWORD") != []
    assert on_disk(wordlike) == []


def test_a_value_that_only_an_earlier_text_gives_away_is_hidden_too(desk, person, agent):
    person.edit(plant(desk, person, LEAK), edit=Edit(text=f"type {VALUE} at the prompt"))

    person.upkeep.rescan()

    assert found(agent.recall("prompt")) == ["type [masked password] at the prompt"]


def test_a_handoffs_tasks_are_screened_as_they_were_written(agent, on_disk):
    agent.hand_off("halfway", [f"set this:\npassword: |\n  {VALUE}"])

    assert on_disk("set this") != []
    assert on_disk() == []


def test_a_new_secret_in_a_repeated_text_is_flagged_again(person, agent):
    note(agent, LEAK, tier=Tier.WORKING)
    person.clear(*person.findings())

    note(agent, f"DB_PASSWORD={password(1)}", tier=Tier.WORKING)

    assert [finding.state for finding in person.findings()] == [FindingState.FLAGGED]


def test_a_restore_brings_back_no_excerpt_that_a_purge_blanked(person, settings, home, on_disk):
    memory = note(person, "Quixote merger plan")
    with pytest.raises(SecretRefused):
        person.edit(memory, edit=Edit(text=f"Quixote merger plan {LEAK}"))
    backup = person.upkeep.backup(home / "backup.db")
    person.purge(memory)

    restore_backup(settings, backup)

    assert "Quixote" not in repr([person.findings(), person.search("")])
