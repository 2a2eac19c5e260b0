import json
import shutil
import sqlite3
import subprocess
import sys
import time
from contextlib import closing
from datetime import UTC, datetime

import pytest

from memdesk.core.errors import InvalidInput
from memdesk.core.model.imports import Options
from memdesk.core.model.queries import Filters
from tests.imports.samples import bring, json_lines, saved, scopes, waiting, whale
from tests.support import files_holding, found, password, queued, repository

GRAPH = [
    {"type": "entity", "name": "Linker", "entityType": "lesson", "observations": ["Use lld", 7]},
    {"type": "entity", "name": "CI", "entityType": "service", "observations": ["Use lld", "Slow"]},
    {"type": "entity", "name": "Empty", "entityType": "note", "observations": []},
    {"type": "relation", "from": "CI", "to": "Nowhere", "relationType": "runs_on"},
]


@pytest.mark.parametrize(
    "content",
    [json_lines(*GRAPH), json.dumps({"entities": GRAPH[:3], "relations": GRAPH[3:]}, indent=2)],
    ids=["lines", "document"],
)
def test_server_memorys_observations_are_notes_and_its_relations_facts(person, home, content):
    file = saved(home / "memory.json", content)

    report = bring(person, file)

    assert [(m.text, m.context, m.type, m.tags, bool(m.valid)) for m in waiting(person)] == [
        ("Use lld", "Linker; CI", "lesson", (), False),
        ("Slow", "CI", "note", ("service",), False),
        ("CI / runs_on: Nowhere", None, "fact", (), True),
    ]
    assert [each.message.partition(".")[0] for each in report.problems] == [
        "Observation 2 is not a string"
    ]
    assert bring(person, file).added == 0


def engram(home):
    def observation(number, content, **fields):
        common = {"id": number, "title": f"Title {number}", "created_at": "2026-01-31 09:00:00"}
        return common | {"session_id": "a", "type": "bugfix", "content": content} | fields

    return {
        "version": "0.1.0",
        "exported_at": "2026-02-01 00:00:00",
        "sessions": [
            {"id": "a", "project": "web", "directory": str(home / "web"), "summary": "Summed up"},
            {"id": "b", "project": "api", "directory": "/gone/api"},
            {"id": "c", "project": "old", "directory": str(home / "old")},
        ],
        "observations": [
            observation(1, "for web", topic_key="build/cache"),
            observation(2, "for api", session_id="b"),
            observation(3, "for old", session_id="c"),
            observation(4, "for all", scope="personal"),
            observation(5, "deleted", deleted_at="2026-02-01 00:00:00"),
            observation(6, "saved from web", project="old"),
            observation(7, "undated", created_at="soon"),
        ],
        "prompts": None,
    }


@pytest.mark.parametrize("indent", [None, 2])
def test_engrams_records_each_go_to_their_own_project(person, home, indent, monkeypatch):
    monkeypatch.setenv("TZ", "Asia/Tokyo")
    time.tzset()
    repository(home / "web")
    file = saved(home / "api/engram-export.json", json.dumps(engram(home), indent=indent))

    report = bring(person, file)

    assert scopes(person) == {
        "for web": "web",
        "for api": "api",
        "for old": "old",
        "for all": "global",
        "saved from web": "old",
        "Summed up": "web",
    }
    first = waiting(person)[0]
    assert (first.context, first.type, first.tags) == ("Title 1", "lesson", ("build/cache",))
    assert first.created_at == datetime(2026, 1, 31, 9, tzinfo=UTC)
    assert [it.origin for it in report.problems] == ["~/api/engram-export.json observation 7"]
    assert [share.scope for share in report.shares if share.is_absent] == ["old"]
    assert bring(person, file).added == 0


def test_a_project_that_is_cloned_later_finds_its_notes(person, home, elsewhere):
    bring(person, saved(home / "e.json", json.dumps(engram(home))), approve=True)

    later = elsewhere(repository(home / "old"))

    assert sorted(found(later.search(""))) == ["for all", "for old", "saved from web"]


def test_here_and_global_overrule_the_source(person, home):
    file = saved(home / "e.json", json.dumps(engram(home)))

    previews = [bring(person, file, dry_run=True, **{it: True}) for it in ("here", "is_global")]

    assert [[share.scope for share in it.shares] for it in previews] == [["api"], ["global"]]


def test_engrams_database_reads_like_its_export(person, home):
    with closing(sqlite3.connect(home / "engram.db")) as db:
        db.executescript(
            "CREATE TABLE sessions (id, project); CREATE TABLE observations (id, content, project);"
            "INSERT INTO observations VALUES (1, 'from the database', 'api')"
        )

    bring(person, home / "engram.db")

    assert scopes(person) == {"from the database": "api"}


LESSONS = [
    {"label": "in use"},
    {"label": "never approved", "approved": 0},
    {"label": "stale", "status": "stale"},
    {"label": "replaced", "status": "superseded", "superseded_by_id": 1},
    {"label": "ran out", "expires_at": "2026-02-02T00:00:00Z"},
    {"label": "runs out", "expires_at": "2026-12-01T00:00:00Z"},
    {"label": "stale and never approved", "status": "stale", "approved": 0},
]


def states(person):
    memories = [hit.memory for hit in person.search("", retired=True).hits] + waiting(person)
    return {memory.text: memory.status for memory in memories}


@pytest.mark.parametrize("way", ["at once", "again", "by source"])
def test_approval_reaches_only_the_lessons_that_memorywhale_had_in_use(person, home, way):
    whale(home / "mw.sqlite3", LESSONS).close()

    bring(person, home / "mw.sqlite3", approve=way == "at once")
    if way == "by source":
        assert "active" not in states(person).values()
        person.approve_all(person.from_source(Filters(source="~/mw.sqlite3")))
    bring(person, home / "mw.sqlite3", approve=way == "again")

    assert states(person) == {
        "in use": "active",
        "runs out": "active",
        "never approved": "pending",
    }
    assert sum(person.upkeep.statistics().by_status.values()) == 3


def test_an_agent_cannot_store_a_lesson_past_review(person, agent, home):
    whale(home / "mw.sqlite3", LESSONS).close()

    agent.propose_all([home / "mw.sqlite3"], Options())

    assert set(states(person).values()) == {"pending"}


def test_runs_are_masked_fingerprinted_tied_to_lessons_and_kept_once(person, home, api, settings):
    web, private = repository(home / "web"), repository(home / "private")
    saved(private / ".memdesk.toml", 'capture = "off"')
    failed = {"command": "make", "argv_json": '["make", "a b"]', "exit_code": 2, "cwd": str(api)}
    runs = [
        failed | {"stderr": "error: no linker found", "stdout": f"DB_PASSWORD={password()}"},
        failed | {"stderr": "error: no linker found", "cwd": str(api / "gone")},
        {"command": "ls", "argv_json": '["ls -l"]', "cwd": str(web), "agent": "codex"},
        failed | {"cwd": str(private)},
    ]
    whale(home / "mw.sqlite3", [{"label": "Install lld", "command_run_id": 1}], runs).close()

    first, second = (bring(person, home / "mw.sqlite3", approve=True) for _ in range(2))

    assert (first.runs, first.masked, second.runs, second.added) == (3, 1, 0, 0)
    evidence = person.run_history(all_projects=True)
    (failure,) = evidence.failures(evidence.failure_ids())
    assert (failure.count, [each.text for each in failure.lessons]) == (2, ["Install lld"])
    kept = {(it.command, it.scope, it.author) for it in evidence.runs([], 10)}
    assert kept == {("make 'a b'", "api", "dev"), ("ls -l", "web", "codex")}
    assert files_holding(settings.store.parent, password()) == []


WRITER = """import sqlite3, sys
db = sqlite3.connect(sys.argv[1], isolation_level=None)
db.execute("INSERT INTO bookmarks (label) VALUES ('in the log')")
print(flush=True)
input()"""


@pytest.mark.parametrize("writer", ["running", "killed", "killed, index lost", "closed"])
def test_the_log_is_read_and_no_file_is_made_or_changed(person, home, writer):
    file = home / "odd #1?" / "memorywhale.sqlite3"
    whale(file).close()
    pipes = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE}
    with subprocess.Popen([sys.executable, "-c", WRITER, file], **pipes) as process:
        process.stdout.readline()
        if writer == "closed":
            process.communicate(b"\n")
        elif writer != "running":
            process.kill()
            process.wait()
        if writer.endswith("lost"):
            file.with_name(f"{file.name}-shm").unlink()
        before = {each: each.read_bytes() for each in file.parent.iterdir()}

        bring(person, file)
        person.upkeep.scan_files([file.parent])

        assert {each: each.read_bytes() for each in file.parent.iterdir()} == before
        process.kill()
    assert queued(person) == ["in the log"]
    assert (len(before) == 1) == (writer == "closed")


def test_an_old_memorywhale_store_lacks_columns(person, home):
    with closing(sqlite3.connect(home / "old.db")) as db:
        db.executescript("CREATE TABLE bookmarks (label); INSERT INTO bookmarks VALUES ('old')")

    assert bring(person, home / "old.db", approve=True).added == 1


def test_a_damaged_or_unknown_database_is_named(person, home, settings):
    whale(home / "whole.db", [{"label": "x" * 3000}] * 20).close()
    saved(home / "cut.db", (home / "whole.db").read_bytes()[:20_000])
    shutil.copy(person.upkeep.backup(home / "backup.db"), home / "other.db")

    causes = {home / "cut.db": "Cannot read", home / "other.db": "not MemoryWhale's"}
    for file, cause in (causes | {settings.store: "this store itself"}).items():
        with pytest.raises(InvalidInput, match=cause):
            bring(person, file)
