"""Details of other tools' formats that are easy to misread."""

import json
import sqlite3
from contextlib import closing

import pytest

from memdesk.core.demo_and_doctor import doctor
from memdesk.core.imports.formats import document_passages
from memdesk.core.person import Person
from memdesk.core.store import store_files
from tests.imports.samples import bring, saved, waiting, whale
from tests.support import found, note, queued, repository

RELATIONS = [
    ("2", "1", "supersedes", "judged"),
    ("3", "2", "supersedes", "judged"),
    ("3", "4", "supersedes", "ignored"),
    ("3", "5", "related", "judged"),
    ("gone", "6", "supersedes", "judged"),
]
COLUMNS = ("source_id", "target_id", "relation", "judgment_status")


def engrams_export(home):
    observations = [{"id": n, "sync_id": str(n), "content": f"note {n}"} for n in range(1, 7)]
    relations = [dict(zip(COLUMNS, row, strict=True)) for row in RELATIONS]
    export = {"exported_at": "2026-02-01", "observations": observations, "relations": relations}
    return saved(home / "engram.json", json.dumps(export))


def engrams_database(home):
    with closing(sqlite3.connect(home / "engram.db")) as db, db:
        db.execute("CREATE TABLE sessions (id)")
        db.execute("CREATE TABLE observations (id, sync_id, content)")
        db.execute(f"CREATE TABLE memory_relations ({', '.join(COLUMNS)})")
        rows = [(n, str(n), f"note {n}") for n in range(1, 7)]
        db.executemany("INSERT INTO observations VALUES (?, ?, ?)", rows)
        db.executemany("INSERT INTO memory_relations VALUES (?, ?, ?, ?)", RELATIONS)
    return home / "engram.db"


@pytest.mark.parametrize("make", [engrams_export, engrams_database])
def test_an_observation_that_engram_superseded_is_not_current(person, home, make):
    bring(person, make(home), approve=True)

    assert sorted(found(person.search(""))) == ["note 3", "note 4", "note 5", "note 6"]
    assert sum(person.upkeep.statistics().by_status.values()) == 4


def test_memorywhales_documents_are_reported(person, home):
    with closing(whale(home / "mw.sqlite3", [{"label": "in use"}])) as db:
        db.executescript("CREATE TABLE documents (content); INSERT INTO documents VALUES (1), (2)")

    report = bring(person, home / "mw.sqlite3")

    assert (report.added, report.failed) == (1, 0)
    assert "documents: 2 not imported" in report.left[0].explained


@pytest.mark.parametrize(
    ("line", "fact"),
    [
        ("depends_on [[Broker]] (for now (maybe))", "Queue / depends_on: Broker"),
        ('"is part of" [[Broker]]', "Queue / is part of: Broker"),
        ("'is part of' [[Broker]]", "Queue / is part of: Broker"),
        ("Never restart it without [[Broker]]", None),
        ("uses [[Broker]] (first) and [[Cache]] (second)", None),
        ("`[[Broker]]`", None),
    ],
)
def test_basic_memorys_rule_for_a_relation(person, home, line, fact):
    bring(person, saved(home / "q.md", f"---\ntitle: Queue\npermalink: q\n---\n- {line}\n"))

    assert [(it.text, bool(it.valid)) for it in waiting(person)] == [(fact or line, bool(fact))]


@pytest.mark.parametrize(
    "text",
    [
        "WEBVTT\n\n00:01.000 --> 00:02.000\nThe port is\n8080\n\n00:02.000 --> 00:03.000\nnow\n",
        "00:01,000\t-->\t00:02,000\nThe port is\n8080\n\n00:02,000 \t--> 00:03,000\nnow\n",
        "1\n00:01,000 --> 00:02,000\n<I>The port</I> is\n8080\n\n"
        '2\n00:02,000 --> 00:03,000\n<FONT COLOR="red">now</FONT>\n',
    ],
)
def test_subtitles_keep_their_words_and_no_more(text):
    assert [it.draft.text for it in document_passages.of_subtitles(text).passages] == [
        "The port is 8080 now"
    ]


def test_what_macos_leaves_in_a_folder_is_passed_over(person, desk, home, settings):
    files = desk.database.files
    note(person, "otter")
    saved(home / "notes/a.md", "- heron")
    for folder in (files.database.parent, files.index, files.backups, files.spool, home / "notes"):
        folder.mkdir(0o700, exist_ok=True)
        for name in (".DS_Store", "._a.md", "._a.json"):
            saved(folder / name, b"\0\0\0\1Bud1\xff")

    assert [it for it in doctor.run_checks(settings) if it.level != "ok"] == []
    with desk.database.read() as db:
        assert store_files.list_backups(db, files) == []
    report = bring(person, home / "notes", approve=True)
    assert (report.added, report.failed) == (1, 0)
    assert sorted(found(person.search(""))) == ["heron", "otter"]


@pytest.mark.parametrize(("remote", "scope"), [("acme/shop", "acme/shop"), ("acme/blog", None)])
def test_an_export_is_proposed_in_a_clone_that_the_store_has_not_met(
    open_desk, home, remote, scope
):
    theirs = repository(home / "theirs", "git@example.com:acme/shop.git")
    sender = Person(open_desk(theirs, store=home / "theirs.db"))
    note(sender, "Use pnpm")
    (home / "sent.jsonl").write_text("\n".join(line.rstrip() for line in sender.upkeep.export()))
    person = Person(open_desk(repository(home / "ours", f"git@example.com:{remote}.git")))

    bring(person, home / "sent.jsonl")
    bring(person, home / "sent.jsonl")

    assert queued(person) == ["Use pnpm"]
    person.approve(*person.at_rows(person.queue()))
    assert [hit.memory.scope for hit in person.search("pnpm").hits] == [scope] * bool(scope)
