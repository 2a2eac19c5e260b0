"""A value that the guard missed is erased from the whole store, and stays erased."""

import hashlib
import json
from pathlib import Path

import pytest

from memdesk.config.capture_gate import Capture
from memdesk.core.agent import Agent
from memdesk.core.errors import ChangedMeanwhile, CopyRemains, InvalidInput
from memdesk.core.memories.erase_secret import MARKER, GivenValue, behind_markers
from memdesk.core.model import Claim, Draft, Edit, Origin, Statement, Tier
from memdesk.core.model.activity import ObservedRun, OutputBuffer
from memdesk.core.model.imports import Options
from memdesk.core.person import restore_backup
from memdesk.core.store import scrubbing
from tests.sharing.machines import Machine, sync
from tests.support import files_holding, found, note, plant, queued, repository

VALUE = "Marzipanotter"
TEXT = f"the gate opens to {VALUE} on weekdays"
MASKED = f"the gate opens to {MARKER} on weekdays"
FOUND = "otter" + "42x"
"""The guard finds it in a setting, and not in a sentence."""


def fail(who, home, output, command="make"):
    seen = ObservedRun(
        origin=Origin.RUN, command=command, folder=home, exit_code=2, output=OutputBuffer.of(output)
    )
    who.run_history().capture(seen, Capture.FULL)
    with who._desk.database.read() as db:
        return who.run_history().whole(
            db.execute("SELECT id FROM runs ORDER BY number DESC").fetchone()[0]
        )


def holding(desk, value=VALUE):
    files = files_holding(desk.database.path.parent, value)
    return [name for name in files if "-backups" not in name]


def mask(who, value):
    """Have a rescan find the value in a setting, and mask it there."""
    plant(who._desk, who, f"staging DB_PASSWORD={value}")
    who.upkeep.rescan()
    who.mask(*who.findings())


def rows(desk, query):
    with desk.database.read() as db:
        return [tuple(row) for row in db.execute(query)]


@pytest.fixture
def pair(open_desk, home):
    return [Machine(open_desk(store=home / name / "m.db"), name) for name in ("laptop", "server")]


def test_it_goes_from_every_kind_of_record_and_the_rest_stays(desk, person, agent, home):
    locked = note(person, TEXT, tier=Tier.LOCKED, tags=("gate", VALUE.lower()))
    edited = note(person, f"once it was {VALUE}")
    person.edit(edited, edit=Edit(text="now it is a card"))
    person.reject(note(agent, f"try {VALUE.upper()} first"), reason=f"{VALUE} is private")
    note(Agent(desk, f"bot {VALUE}", f"run {VALUE}"), "written by a bot", tier=Tier.WORKING)
    person.assert_fact(Claim(statement=Statement.of(f"{VALUE} gate", "colour", "green")))
    run = fail(person, home, f"error: {VALUE} was not accepted", f"unlatch {VALUE}")
    lesson = person.remember_lesson(Draft(text="oil the latch"), run).memory
    bystander = note(person, "the gate is green")
    assert found(person.search(VALUE)) and holding(desk)

    done = person.erase(VALUE)

    assert holding(desk) == [] and VALUE.lower() not in repr(done).lower()
    assert (person.get(locked.id).text, person.get(locked.id).tags) == (MASKED, ("gate", MARKER))
    assert person.get(locked.id).is_locked and person.get(bystander.id) == bystander
    assert person.history(edited).revisions[0].text == f"once it was {MARKER}"
    assert MASKED in found(person.search("gate weekdays"))
    after = person.run_history().whole(run.id)
    assert after.command == f"unlatch {MARKER}" and after.failure != run.failure
    assert set(rows(desk, "SELECT * FROM lessons")) == {
        (lesson.id, after.failure),
        (lesson.id, run.id),
    }
    assert files_holding(desk.database.path.parent, run.failure) == []
    assert rows(desk, "SELECT detail FROM events WHERE action = 'value_erased'") == [
        ("5 memories, 1 run",)
    ]
    with pytest.raises(Exception, match="append-only"), desk.change(person.actor) as change:
        change.db.execute("UPDATE events SET detail = ''")


def test_every_column_of_free_text_exists(desk):
    for table, columns in scrubbing.FREE_TEXT.items():
        assert set(columns) <= {row[1] for row in rows(desk, f"PRAGMA table_info({table})")}


def test_a_fingerprint_that_owes_nothing_to_the_value_stays(person, home):
    run = fail(person, home, f"greeting {VALUE}\n" + "compiling\n" * 30 + "error: linker not found")
    person.erase(VALUE)
    after = person.run_history().whole(run.id)
    assert MARKER in after.output and after.failure == run.failure


@pytest.mark.parametrize(
    "value", ['sea "otter" \\ pie', "Straße größer", "first half\nsecond half"]
)
def test_other_spellings_go_too(desk, person, value):
    texts = [f"said {value} then", f"log {json.dumps(value)} end", f"folded {value.casefold()}."]
    memories = [note(person, text) for text in texts]
    person.erase(value + "\r\n")
    kept = [person.get(each.id).text for each in memories]
    assert kept == [f"said {MARKER} then", f'log "{MARKER}" end', f"folded {MARKER}."]


@pytest.mark.parametrize(
    "value",
    ["", "abc", "durable", "masked", "x" * 20_000, "bad\udcffbytes", "pipeline"],
    ids=range(7),
)
def test_a_value_that_would_shred_the_store_is_refused(person, value):
    memories = [note(person, f"abc: the durable pipeline {n} is masked") for n in range(11)]
    with pytest.raises(InvalidInput):
        person.erase(value)
    assert [person.get(each.id) for each in memories] == memories


def test_plain_words_are_erased_from_any_number_of_runs(person, home):
    for _ in range(11):
        fail(person, home, "error: the gate refused marmalade")
    assert person.erase("marmalade").amount == "11 runs"
    assert files_holding(home, "marmalade") == []


def test_a_code_that_is_also_inside_an_id_is_erased(person):
    other = note(person, "a bystander")
    code = other.id[9:15]
    memory = note(person, f"room {code} is ours")
    person.erase(code)
    assert person.get(memory.id).text == f"room {MARKER} is ours" and person.get(other.id) == other


def test_its_declaration_as_harmless_goes(desk, person):
    value = "Tr4in" + "!Yard_982"
    person.remember(Draft(text=f"DB_PASSWORD={value}"), [1])
    assert rows(desk, "SELECT hash FROM harmless") == [(hashlib.sha256(value.encode()).digest(),)]
    person.erase(value)
    assert rows(desk, "SELECT hash FROM harmless") == [] and person.findings() == []


def test_a_copy_that_remains_is_an_error(desk, person):
    note(person, TEXT)
    desk.database.files.beside("-stray").write_text(VALUE.upper())
    with pytest.raises(CopyRemains, match="-stray"):
        person.erase(VALUE)


def test_undo_does_not_bring_it_back(desk, person):
    decision = person.edit(note(person, TEXT), edit=Edit(text="the gate takes a card"))
    person.erase(VALUE)
    with pytest.raises(ChangedMeanwhile):
        person.undo(decision)
    assert holding(desk) == []


def test_a_backup_is_named_and_restoring_it_brings_nothing_back(desk, person, settings, home):
    person.upkeep.backup(home / "clean.db")
    memory, tagged = note(person, TEXT), note(person, "a tagged note", tags=(VALUE,))
    fail(person, home, f"error: {VALUE}")
    person.upkeep.backup(home / "old.db")
    person.edit(tagged, edit=Edit(tags=("gate",)))

    assert person.erase(VALUE).backups == (home / "old.db",)
    restore_backup(settings, home / "old.db")

    assert files_holding(desk.database.path.parent, VALUE) == []
    assert person.get(memory.id).text == MASKED


@pytest.mark.parametrize(
    "before", [f"# Gate\n\n- {TEXT}\n", f"# Gate {VALUE}\n\n- it opens on weekdays\n"]
)
def test_a_followed_file_is_named_and_does_not_bring_it_back(open_desk, home, before):
    file = repository(home / "api") / "CLAUDE.md"
    file.write_text(before)
    who = Machine(open_desk(file.parent), "ann")
    who.import_all([file], Options(approve=True))

    assert who.erase(VALUE).files == (file,)
    for number in (1, 2):
        file.write_text(f"# Other\n\n- paint fence {number}\n\n{before}- oil hinge {number}\n")
        assert sorted(queued(who)) == [f"oil hinge {number}", f"paint fence {number}"]
    assert holding(who.desk) == []


def test_importing_the_same_lines_again_adds_nothing(desk, person, home):
    file = Path(home, "notes.jsonl")
    file.write_text(json.dumps({"text": TEXT, "tags": [VALUE]}) + "\n")
    person.import_all([file], Options(approve=True))
    person.erase(VALUE)
    file.write_text(file.read_text() + json.dumps({"text": "the gate opens to the north"}) + "\n")

    report = person.import_all([file], Options(approve=True))

    assert (report.added, report.skipped) == (1, 1) and holding(desk) == []


@pytest.mark.parametrize("order", [1, -1], ids=["erased store first", "other store first"])
@pytest.mark.parametrize("kind", ["plain", "locked", "earlier text", "edited there", "run"])
def test_a_merge_erases_it_in_both_stores(pair, home, clock, kind, order):
    laptop, server = pair
    if kind == "run":
        fail(laptop, home, f"error: {VALUE} was not accepted")
    else:
        memory = note(laptop, TEXT, tier=Tier.LOCKED if kind == "locked" else Tier.DURABLE)
    if kind == "earlier text":
        laptop.edit(memory, edit=Edit(text="the gate takes a card"))
    sync(*pair)
    clock.advance(hours=1)
    if kind == "edited there":
        server.edit(server.own(memory), edit=Edit(text=f"ring, then say {VALUE}"))
    own = note(server, f"only the server knows {VALUE}")
    laptop.erase(VALUE)

    for taker, giver in (pair[::order], pair[::-order]):
        assert taker.take(giver).problems == ()
        assert holding(taker.desk) == []
    sync(*pair)

    assert server.take(laptop).erased == 0
    assert laptop.own(own).text == server.own(own).text == f"only the server knows {MARKER}"
    assert laptop.records("memory") == server.records("memory")
    assert len(server.waiting()) == (kind == "edited there")


def test_a_merge_does_not_take_a_later_wording_for_the_value(pair, clock):
    laptop, server = pair
    memory = note(laptop, TEXT)
    sync(*pair)
    clock.advance(hours=1)
    server.edit(server.own(memory), edit=Edit(text="the gate opens to visitors on weekdays"))
    own = note(server, "visitors park outside")
    laptop.erase(VALUE)
    sync(*pair)
    assert server.own(own).text == "visitors park outside" and holding(server.desk) == []


def test_a_merge_does_not_take_a_rival_wording_for_the_value(pair, clock):
    laptop, server = pair
    memory = note(laptop, "the gate is shut")
    sync(*pair)
    for machine, text in ((server, TEXT.replace(VALUE, "visitors")), (laptop, TEXT)):
        clock.advance(hours=1)
        machine.edit(machine.own(memory), edit=Edit(text=text))
    own = note(server, "visitors park outside")
    laptop.take(server)
    laptop.erase(VALUE)
    sync(*pair)
    assert server.own(own).text == "visitors park outside" and holding(server.desk) == []


def test_a_value_is_taken_out_of_the_shared_file_by_sharing_again(open_desk, home):
    who = Machine(open_desk(repository(home / "api")), "ann")
    file = who.share([note(who, TEXT)]).path
    assert who.erase(VALUE).files == (file,)
    who.share()
    assert MASKED in file.read_text() and VALUE not in file.read_text()
    assert queued(who) == holding(who.desk) == []


def test_the_value_is_read_from_beside_other_markers():
    masked = f"a {MARKER} b [masked password] c {MARKER}"
    values = behind_markers(masked, "a first-one b hidden-one c second-one")
    assert [value.text for value in values] == ["first-one", "second-one"]
    assert list(behind_markers(masked, "another text altogether")) == []


def test_an_excerpt_that_cuts_the_value_loses_its_half():
    assert GivenValue(VALUE).masked_excerpt("…panotter and Marzipan…") == f"…{MARKER} and {MARKER}…"


def test_a_run_that_waits_in_the_spool_loses_it_too(desk, open_desk, person, home):
    seen = ObservedRun(
        origin=Origin.RUN,
        command=f"say {VALUE}",
        folder=home,
        exit_code=2,
        output=OutputBuffer.of("no"),
    )
    with open_desk().database.write():
        person.run_history().capture(seen, Capture.FULL)
    (spooled,) = desk.database.files.spool.iterdir()
    spooled.with_suffix(".partial").write_text(spooled.read_text()[:-9])

    person.erase(VALUE)

    assert rows(desk, "SELECT command FROM runs") == [(f"say {MARKER}",)] and holding(desk) == []


def test_a_mask_reaches_a_run_that_waits_in_the_spool(desk, open_desk, person, home):
    seen = ObservedRun(origin=Origin.RUN, command=f"say {FOUND}", folder=home, exit_code=2)
    plant(desk, person, f"staging DB_PASSWORD={FOUND}")
    person.upkeep.rescan()
    (finding,) = person.findings()
    with open_desk().database.write():
        person.run_history().capture(seen, Capture.FULL)
    (spooled,) = desk.database.files.spool.iterdir()
    spooled.with_suffix(".partial").write_text(spooled.read_text()[:-9])

    person.mask(finding)

    assert holding(desk, FOUND) == []
    assert rows(desk, "SELECT command FROM runs") == [(f"say {MARKER}",)]


def test_a_merge_carries_a_mask_to_earlier_texts_and_runs(pair, home):
    laptop, server = pair
    memory = note(laptop, f"the gate opens to {FOUND} on weekdays")
    laptop.edit(memory, edit=Edit(text="the gate takes a card"))
    fail(laptop, home, f"error: {FOUND} was not accepted")
    server.take(laptop)
    assert holding(server.desk, FOUND)

    mask(laptop, FOUND)
    server.take(laptop)

    assert holding(server.desk, FOUND) == []


def test_importing_the_same_line_again_does_not_undo_a_mask(desk, person, home):
    file = Path(home, "notes.jsonl")
    file.write_text(json.dumps({"text": f"the gate opens to {FOUND} on weekdays"}) + "\n")
    person.import_all([file], Options(approve=True))
    mask(person, FOUND)

    report = person.import_all([file], Options(approve=True))

    assert report.added == 0 and holding(desk, FOUND) == []


def test_a_projects_name_loses_it(open_desk, home):
    who = Machine(open_desk(repository(home / VALUE)), "ann")
    memory = note(who, "the gate is green")
    assert [each.holder for each in who.erase(VALUE).occurrences] == ["projects' names"]
    assert who.own(memory).scope == MARKER and holding(who.desk) == []


def test_other_labels_of_a_memory_lose_it(desk, person):
    memory = note(person, "mind the gate", paths=(f"{VALUE}/*.py",), stops=(f"say {VALUE}",))
    person.erase(VALUE)
    assert person.get(memory.id).paths == (f"{MARKER}/*.py",) and holding(desk) == []
