"""A store, a backup, an export and a shared file that commit fd94bda wrote."""

import json
import signal
import sqlite3
import subprocess
import sys
from contextlib import closing

import pytest

from memdesk.core.errors import NotAllowed, Refused
from memdesk.core.model import Draft, Outcome, Status
from memdesk.core.model.imports import Options
from memdesk.core.model.queries import Question
from memdesk.core.person import Person, restore_backup
from memdesk.core.store import schema
from tests.released.conftest import moved, unpacked
from tests.support import commit, git, in_use, note, password, queued

REBUILT = {"meta", "backups", "events", "shown", "files", "passages", "shared"}
MONDAYS = "Releases go out on Mondays."


def tables(path, like=None):
    """Every row, in the columns that the store `like` has."""
    with closing(sqlite3.connect(path)) as db, closing(sqlite3.connect(like or path)) as shape:
        names = [
            it for (it,) in shape.execute("SELECT name FROM sqlite_master WHERE type = 'table'")
        ]
        rows = {}
        for name in set(names) - (REBUILT if like else set()):
            columns = ", ".join(it[1] for it in shape.execute(f"PRAGMA table_info({name})"))
            rows[name] = set(db.execute(f"SELECT {columns} FROM {name}"))
        return rows


def records(lines, kind):
    return {it["id"]: it for it in map(json.loads, lines) if it["record"] == kind}


def get(person, text):
    memories = records(person.upkeep.export(), "memory").values()
    return person.get(next(it["id"] for it in memories if it["text"] == text))


def proposed_by(person, change):
    before = queued(person)
    change()
    return [it for it in queued(person) if it not in before]


def reword(file, old, new):
    assert old in file.read_text()
    file.write_text(file.read_text().replace(old, new))


@pytest.fixture
def export(home):
    return unpacked("export.jsonl", home / "export.jsonl")


@pytest.fixture
def original(home):
    return moved("store.db", home / "original.db", home)


def test_every_row_arrives(person, old_store, original, export):
    before = tables(original)

    assert all(before.values())
    assert tables(old_store, original) == {it: before[it] for it in before.keys() - REBUILT}
    events = records(export.read_text().splitlines(), "event")
    assert records(person.upkeep.export(), "event") == events


def test_the_first_sync_only_withdraws_a_question_about_ones_own(person, feature):
    def state():
        return records(person.upkeep.export(), "memory"), person.log()

    before, logged = state()
    for who in (person, feature, person):
        who.sync()

    after, log = state()
    (changed,) = (person.get(key) for key in before | after if before.get(key) != after.get(key))
    own = person.proposed_change(changed).target
    assert (changed.is_withdrawn, own.text, own.status) == (True, "Shared, then dropped.", "active")
    assert log[: len(logged)] == logged
    assert [each.action for each in log[len(logged) :]] == ["withdrawn"]
    listed = {it.label: it.problem for it in person.documents()}
    assert listed == dict.fromkeys(["guide.md", "~/api/style.md", "~/notes/ops.md"])


def test_decisions_still_hold(person, agent):
    declined = [Draft(text=it) for it in ("use NPM here.", "Rejected and then purged.")]
    assert {agent.remember(it).outcome for it in declined} == {Outcome.DECLINED}
    with pytest.raises(NotAllowed, match="locked"):
        person.mark_stale(get(person, "Never push to main."))
    assert note(person, f"DB_PASSWORD={password(3)}").status is Status.ACTIVE
    with pytest.raises(Refused):
        note(person, f"DB_PASSWORD={password(1)}")
    assert [fact.statement.value for fact in person.facts(Question())] == ["Python 3.11"]
    assert [run.command for run in person.runs_behind(get(person, "Link with -lz."))] == [
        "make build"
    ]


@pytest.mark.parametrize(
    ("proposal", "retired"),
    [
        ("The pool is 40.", "The pool is 10."),
        ("The limit is 4.", "The limit is 3."),
        ("Edited on the laptop.", "Edited on the desktop."),
        ("Shared, colour blue.", "Shared, colour red."),
        ("Each worker has its own.", "The cache is shared."),
        ("was taken out of", "Shared, then dropped."),
    ],
)
def test_a_waiting_correction_can_be_approved(person, proposal, retired):
    (text,) = (it for it in queued(person) if proposal in it)
    assert retired in in_use(person)

    person.approve(get(person, text))

    assert retired not in in_use(person)


def test_a_correction_whose_target_was_since_reworded_cannot(person):
    with pytest.raises(NotAllowed, match="has been edited since"):
        person.approve(get(person, "The timeout is 9."))


@pytest.mark.parametrize(
    ("name", "old"),
    [
        ("api/guide.md", MONDAYS),
        ("api/style.md", "Sentences are short."),
        ("notes/ops.md", "Backups run at night."),
        ("api/.memdesk/shared.md", "Shared and untouched."),
    ],
)
def test_following_goes_on(person, home, name, old):
    new = old.replace(".", ", mostly.")

    proposed = proposed_by(person, lambda: reword(home / name, old, new))
    person.approve(*(get(person, it) for it in proposed))

    assert (in_use(person).count(old), in_use(person).count(new)) == (0, 1)


def test_naming_the_documents_again_adds_nothing(person, api, home):
    before = in_use(person)

    person.add_documents([api / "guide.md", home / "notes/ops.md"], Options(approve=True))
    person.add_documents([api / "style.md"], Options(approve=True, is_global=True))

    assert in_use(person) == sorted([*before, "Waiting in the guide."])
    assert len(person.documents()) == 3


def test_a_branch_that_is_behind_is_no_change(person, api):
    guide = api / "guide.md"
    whole = guide.read_text()
    reword(guide, MONDAYS, "")
    commit(api)
    git(api, "branch", "behind")
    guide.write_text(whole)
    commit(api)

    assert proposed_by(person, lambda: git(api, "checkout", "behind")) == []


@pytest.mark.parametrize(
    ("text", "comes_back"),
    [
        ("Absent on this branch.", True),
        ("Withdrawn while waiting.", True),
        ("Gone and then purged.", False),
        ("Restored by a person.", False),
    ],
)
def test_a_passage_that_returns_is_proposed_unless_purged_or_in_use(person, api, text, comes_back):
    def add():
        with (api / "guide.md").open("a") as guide:
            guide.write(f"## {text.split()[0]}\n\n{text}\n")

    assert proposed_by(person, add) == [text] * comes_back


def test_a_removed_document_is_reviewed_again(person, api):
    added = proposed_by(person, lambda: person.add_documents([api / "old.md"], Options()))

    assert added == ["Removed with its document."]


def test_imported_rules_are_followed_from_the_next_import(person, api):
    rules = api / "CLAUDE.md"
    reword(rules, "with tabs", "with four spaces")

    added = proposed_by(person, lambda: person.import_all([rules], Options()))

    assert added == ["Indent with four spaces."]
    assert person.proposed_change(get(person, added[0])).target.text == "Indent with tabs."


def test_the_shared_file_is_read_by_a_new_store_and_rewritten_whole(person, api, open_desk, home):
    teammate = Person(open_desk(api, store=home / "teammate.db"))
    items = ["Indent with tabs.", "Shared and untouched.", "Shared, colour blue."]
    assert sorted(queued(teammate)) == [*items, "Typed in by a teammate."]
    assert get(teammate, items[0]).context == "Rules"
    assert get(teammate, items[1]).tags == ("équipe", "a b")

    added = proposed_by(teammate, lambda: person.share([get(person, "The port is 8080.")]))

    assert (added, len(queued(teammate))) == (["The port is 8080."], 5)


@pytest.mark.parametrize("is_upgraded", [True, False])
def test_the_backup_is_restored(settings, home, api, clock, open_desk, export, is_upgraded):
    clock.advance(hours=1)
    if is_upgraded:
        note(Person(open_desk(api)), "Written after the backup.")
    else:
        moved("store.db", settings.store, home)

    restore_backup(settings, moved("backup.db", home / "backup.db", home))

    person, old = Person(open_desk(api)), records(export.read_text().splitlines(), "memory")
    person.sync()
    restored = records(person.upkeep.export(), "memory")
    for memory in old.values():
        for version in memory.get("versions", {}).values():
            version.pop("reviews", None)  # A count that only the released merge ranked by.
    assert {it: {name: restored[it][name] for name in old[it]} for it in restored} == old


def test_the_export_only_folds_copies_in_its_own_store(person, export):
    """Each work tree had its own copy of a passage."""
    before = in_use(person), queued(person)

    report = person.import_all([export], Options(merge=True))

    assert (report.problems, report.added, report.updated) == ((), 0, 0)
    assert (in_use(person), queued(person)) == (sorted(set(before[0])), before[1])


def test_the_export_fills_a_new_store(person, export, open_desk, api, home):
    other = Person(open_desk(api, store=home / "other.db"))

    report = other.import_all([export], Options(merge=True))

    assert (report.problems, report.runs) == ((), 5)
    assert set(in_use(other)) == set(in_use(person))
    waiting = [{it.id for it in who.at_rows(who.queue())} for who in (other, person)]
    assert waiting[0] == waiting[1]
    other.approve(get(other, "The pool is 40."), get(other, "Edited on the laptop."))
    assert not {"The pool is 10.", "Edited on the desktop."} & set(in_use(other))


_KILLED = """
import os, signal, sys
from memdesk.config.settings import load_settings
from memdesk.core.desk import Desk
from memdesk.core.store import schema

def statements(script, every=schema._statements):
    for statement in every(script):
        yield statement
        if sys.argv[1] in statement:
            os.kill(os.getpid(), signal.SIGKILL)

schema._statements = statements
Desk(load_settings(), None).database.read().__enter__()
"""


def test_a_killed_migration_leaves_the_old_store_and_is_done_again(old_store, original, open_desk):
    before = tables(original)
    steps = ("DELETE FROM events", "DROP TABLE old_findings", "INTO proposals", "DROP TABLE shared")
    for step in steps:
        child = subprocess.run([sys.executable, "-c", _KILLED, step], check=False)
        assert child.returncode == -signal.SIGKILL
        assert tables(old_store) == before

    with open_desk().database.read() as db:
        assert schema.version(db) == len(schema.migrations())
    assert tables(old_store, original) == {it: before[it] for it in before.keys() - REBUILT}
    copies = list(old_store.parent.rglob("*before-upgrade*"))
    assert copies
    assert all(tables(copy, original) == tables(original, original) for copy in copies)
