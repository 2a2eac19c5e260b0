"""A restore over a damaged store keeps erased what can still be read as erased."""

import shutil
from contextlib import closing
from pathlib import Path

import pytest

from memdesk.config.capture_gate import Capture
from memdesk.core.agent import Agent
from memdesk.core.desk import Desk
from memdesk.core.model import Origin, Status
from memdesk.core.model.activity import ObservedRun, OutputBuffer
from memdesk.core.person import Person, restore_backup
from memdesk.core.store import backups, crash_points
from memdesk.core.store.database import connect_read_only
from memdesk.core.store.store_files import StoreFiles
from tests.durability.stores import DAMAGE, MARKER, PAGE, active, fill, filler, opened, sql
from tests.support import FakeModel, files_holding, note, password, plant

MASKED = "staging DB_PASSWORD=[masked password]"


def capture(person, output):
    observed = ObservedRun(
        origin=Origin.RUN,
        command="make",
        folder=Path("/srv"),
        exit_code=1,
        output=OutputBuffer.of(output),
    )
    return person.run_history().capture(observed, Capture.FULL)


@pytest.fixture
def erased(settings, home, monkeypatch):
    """The ids of what was erased after `copy.db` was made. The store is closed."""
    with Desk(settings, None, model=FakeModel()) as desk:
        person = Person(desk)
        fill(person, filler(40))
        (locked,) = person.lock(note(person, f"{MARKER} locked")).memories
        secret = plant(desk, person, f"staging DB_PASSWORD={password()}")
        run = capture(person, f"error: {MARKER}")
        with monkeypatch.context() as older:
            older.setattr(desk.guard.detector, "find", lambda *_, **__: [])
            capture(person, f"error: bad DB_PASSWORD={password()}")
        fill(person, filler(40, start=40))
        person.upkeep.backup(home / "copy.db")
        person.purge(*person.unlock(locked).memories, later := note(person, "never backed up"))
        person.purge_runs([run])
        person.upkeep.rescan()
        person.mask(*(each for each in person.findings() if each.memory == secret.id))
    return {"purged": {locked.id, later.id}, "masked": {secret.id}, "runs": {run.id}}


def ruin(store, *pages):
    with store.open("r+b") as file:
        for page in pages:
            file.seek((page - 1) * PAGE)
            file.write(b"\xff" * PAGE)


def roots(store, *names):
    found = dict(sql(store, "SELECT name, rootpage FROM sqlite_master WHERE rootpage"))
    return [found[name] for name in names]


def test_no_single_page_after_the_schema_hides_an_erasure(erased, store, home):
    assert sql(store, "SELECT count(*) FROM sqlite_master WHERE rootpage")[0][0] > 40
    pages = range(2, store.stat().st_size // PAGE + 1)
    content = store.read_bytes()
    pages = [n for n in pages if b"CREATE " not in content[(n - 1) * PAGE : n * PAGE]]
    assert set(roots(store, "memories", "events", "versions")) < set(pages)

    with closing(connect_read_only(home / "copy.db")) as backup:
        for page in pages:
            ruin(damaged := shutil.copy(store, home / "damaged.db"), page)
            found = backups.salvage(damaged, backup)
            read = {"purged": {*found.purged}, "masked": {*found.masked}, "runs": found.purged_runs}
            assert (page, read, found.is_whole) == (page, erased, True)
            assert found.may_have_masked_runs


def test_rows_on_both_sides_of_a_hole_are_read_with_the_log_gone_too(erased, store, home):
    content = store.read_bytes()
    holes = {content.index(text) // PAGE + 1 for text in (b"filler 0 ", b"filler 62 ")}
    ruin(store, *roots(store, "events"), *holes)

    with closing(connect_read_only(home / "copy.db")) as backup:
        found = backups.salvage(store, backup)

    assert ({*found.purged}, found.is_whole) == (erased["purged"], False)
    assert all([*found.purged.values(), *found.masked.values()])


def test_the_indexes_tell_of_purges_when_the_table_and_the_log_are_gone(erased, store, home):
    ruin(store, *roots(store, "events", "memories"))

    with closing(connect_read_only(home / "copy.db")) as backup:
        assert backups.salvage(store, backup).purged == dict.fromkeys(erased["purged"])


@pytest.mark.parametrize("table", ["vectors", "memories", "events"])
def test_a_restore_over_damage_erases_again(erased, settings, store, home, table):
    ruin(store, *roots(store, table))
    preview = restore_backup(settings, home / "copy.db", dry_run=True)

    restored = restore_backup(settings, home / "copy.db")

    for each in (preview, restored):
        assert (each.was_damaged, each.knew_every_erasure) == (True, True)
        assert (each.memories, each.kept_erased) == (81, 2)
    assert list(StoreFiles(store).backups.iterdir()) == [restored.previous]
    for text in (MARKER, password()):
        assert files_holding(home, text) == ["copy.db"]
    with opened(settings) as person:
        assert active(person) == sorted([*filler(80), MASKED])
        assert len(person.run_history().runs([], 9)) == 1
        if table != "memories":  # Or a merge could bring back the one that the backup lacks.
            assert {person.get(each).status for each in erased["purged"]} == {Status.PURGED}


def test_the_damaged_store_stays_until_a_copy_without_the_erased_text_is_ready(
    erased, settings, store, home, monkeypatch
):
    ruin(store, *roots(store, "vectors"))
    damaged, states = store.read_bytes(), []

    def look(_):
        is_untouched = store.exists() and store.read_bytes() == damaged
        is_ready = not is_untouched and MARKER.encode() not in replacement.read_bytes()
        states.append((is_untouched, is_ready))

    replacement = StoreFiles(store).replacement
    monkeypatch.setattr(crash_points, "reached", look)
    restore_backup(settings, home / "copy.db")

    assert (set(states[:-1]), states[-1]) == ({(True, False)}, (False, True))


def test_a_mask_holds_where_the_guard_would_not_find_the_value(erased, settings, store, home):
    sql(home / "copy.db", "UPDATE memories SET text = 'staging hunter' WHERE text LIKE 'staging%'")
    ruin(store, *roots(store, "vectors"))

    restore_backup(settings, home / "copy.db")

    with opened(settings) as person:
        assert MASKED in active(person)
    assert files_holding(home, "staging hunter") == ["copy.db"]


def test_damage_that_hides_the_erasures_is_admitted(erased, store, cli):
    DAMAGE["header"](store)

    assert "Some of it may be back" in cli.run("restore", "copy.db").stdout
    assert f"{MARKER} locked" in [memory["text"] for memory in cli.exported()]


def test_a_restore_has_a_rule_for_every_table(desk, store):
    listed = [*backups.OWNED, *backups.REPLACED, *backups.JOINED, *backups.EMPTIED]
    listed += ["meta", "events", "showings", "usage", "vectors", "project_keys", "runs"]
    listed += ["merged_projects"]
    tables = "SELECT name FROM sqlite_master WHERE type = 'table' AND name NOT LIKE 'sqlite%'"

    assert sorted(listed) == sorted(name for (name,) in sql(store, tables))


def test_a_restore_into_a_new_store_brings_what_was_shown(desk, person, settings, home):
    shown = note(person, "otter")
    Agent(desk, "codex").recall("otter")
    backup = person.upkeep.backup(home / "copy.db")
    elsewhere = settings.but(store=home / "new.db")

    for _ in range(2):
        restore_backup(elsewhere, backup)

    assert sql(elsewhere.store, "SELECT memory, recalls FROM usage") == [(shown.id, 1)]
    with opened(elsewhere) as restored:
        _, recall, *rest = restored.log()
        assert [memory.id for memory in restored.memories_in(recall)] == [shown.id]
        assert [event.action for event in rest] == ["backup_restored"] * 2
        assert [session.events for session in restored.sessions()] == [1]
