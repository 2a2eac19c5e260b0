import gzip
import io
import json
import zlib
from datetime import UTC, datetime

import pytest

from memdesk.core.errors import InvalidInput, NeedsPerson
from memdesk.core.model.imports import Options
from tests.support import found, note, password, piped_in, queued

CLEAN = '{"text": "Le café", "type": "user_preference", "tags": ["a", "b"]}\n{"text": "two"}\n'


def lines(*records):
    return "\n".join(each if isinstance(each, str) else json.dumps(each) for each in records)


def run(person, content, **options):
    raw = content if isinstance(content, bytes) else content.encode()
    return piped_in(person, io.BytesIO(raw), "notes.jsonl", Options(**options))


def test_an_import_waits_for_review_behind_agents_proposals(person, agent):
    person.set_auto_approve(True)
    report = run(person, lines({"text": "one"}, {"text": "two", "tier": "working"}))
    person.set_auto_approve(False)
    note(agent, "three")

    assert (report.added, report.waiting) == (2, 2)
    assert queued(person) == ["three", "one", "two"]


def test_a_record_cannot_approve_itself_or_plant_scratch(person, agent):
    claims = {"status": "active", "author_kind": "person", "reviewed_by": "dev", "record": "memory"}
    content = lines(
        {"record": "export", "format": 3},
        {"text": "otter one", **claims},
        {"text": "otter two", "tier": "working", "session": agent.actor.session},
    )

    piped_in(agent, io.BytesIO(content.encode()), "notes", Options())
    run(person, lines({"text": "otter three", **claims}))

    assert (found(agent.recall("otter")), len(queued(person))) == ([], 3)
    with pytest.raises(NeedsPerson):
        piped_in(agent, io.BytesIO(b""), "notes", Options(approve=True))


def test_importing_again_adds_nothing_and_approve_takes_what_waits(person):
    run(person, CLEAN)
    assert run(person, CLEAN).skipped == 2
    assert run(person, CLEAN, approve=True).added == 2
    person.mark_stale(person.search("two").hits[0].memory)

    assert run(person, CLEAN, approve=True).skipped == 2
    assert person.upkeep.statistics().by_status == {"active": 1, "stale": 1}


def test_a_rejected_text_is_not_queued_again(person):
    run(person, CLEAN)
    person.reject(*person.at_rows(person.queue()))

    assert (run(person, CLEAN).skipped, queued(person)) == (2, [])


def test_bad_lines_are_reported_by_number_and_the_rest_go_in(person):
    content = lines(
        {"text": "one"},
        "{broken",
        {"text": f"DB_PASSWORD={password()}"},
        "",
        {"body": "no text"},
        {"text": "x", "type": "poem"},
        {"text": "x", "created_at": "01/02/2026"},
        {"text": "x" * 131_073},
        {"text": "x" * 1_100_000},
        '{"text": ' + "[" * 100_000,
        "[1]",
        {"text": ["x"]},
    )

    report = run(
        person, content.encode() + b'\n{"text": "caf\xe9"}\n{"text": "last"}', approve=True
    )

    causes = {
        2: "not valid JSON",
        3: "password",
        5: 'no "text"',
        6: "Unknown type",
        7: "ambiguous",
        8: "128 KiB",
        9: "over 1 MiB",
        10: "nested too deeply",
        11: "not a JSON object",
        12: "not a string",
        13: "UTF-8",
    }
    assert [problem.line for problem in report.problems] == list(causes)
    assert all(causes[problem.line] in problem.message for problem in report.problems)
    assert (report.added, report.refused, report.failed) == (2, 1, 10)
    assert [finding.origin for finding in person.findings()] == ["notes.jsonl line 3"]


@pytest.mark.parametrize(
    "saved",
    [
        CLEAN.replace("\n", "\r\n"),
        CLEAN.replace("\n", "\r"),
        f"```jsonl\n{CLEAN}```\n",
        "My notes\n========\n\n" + CLEAN.replace("\n", "\n\n  "),
        CLEAN.replace('"text"', '"Text"').replace("user_preference", "User Preference"),
        CLEAN.replace('["a", "b"]', '"a, b"'),
        CLEAN.encode("utf-8-sig"),
        CLEAN.encode("utf-16"),
        gzip.compress(CLEAN.encode(), mtime=0),
    ],
    ids=["crlf", "cr", "fence", "title", "case", "tags", "bom", "utf-16", "gzip"],
)
def test_a_file_reads_the_same_however_it_was_saved(person, saved):
    report = run(person, saved)

    stored = [(each.text, each.type, each.tags) for each in person.at_rows(person.queue())]
    assert stored == [("Le café", "user_preference", ("a", "b")), ("two", "note", ())]
    assert report.problems == ()


@pytest.mark.parametrize(
    "date",
    [
        *("2026-01-31T00:00:00Z", "2026-01-31", "2026-01-31 01:00+01:00", "2026/01/31"),
        *("31 Jan 2026", "January 31, 2026", "31.01.2026", "1/31/2026", 1769817600, 1769817600000),
    ],
)
def test_dates_are_read_in_any_unambiguous_spelling(person, date):
    run(person, lines({"text": "one", "created_at": date}))

    assert person.at_rows(person.queue())[0].created_at == datetime(2026, 1, 31, tzinfo=UTC)


@pytest.mark.parametrize(
    ("content", "cause"),
    [
        ('[\n{"text": "a"}]', "JSON array"),
        ('{\n"text": "a"}', "several lines"),
        ("a,b", "not JSON"),
    ],
)
def test_another_kind_of_file_is_named(person, content, cause):
    with pytest.raises(InvalidInput, match=cause):
        run(person, content)


def test_a_cut_gzip_file_keeps_what_could_be_read(person):
    whole = gzip.compress(lines(*({"text": f"note {n}"} for n in range(3000))).encode())

    report = run(person, whole[:-200], dry_run=True)

    assert report.added == zlib.decompressobj(31).decompress(whole[:-200]).count(b"\n") < 3000
    assert "cut short" in report.problems[-1].message


def test_a_dry_run_counts_the_same_and_writes_nothing(person):
    content = lines(
        *({"text": f"n{n % 450}"} for n in range(500)), {"text": f"password: {password()}"}
    )

    preview = run(person, content, dry_run=True)

    assert (person.log(), person.findings()) == ([], [])
    assert preview == run(person, content)
    assert (preview.added, preview.skipped, preview.refused) == (450, 50, 1)


def test_a_header_further_down_does_not_make_a_file_an_export(person):
    planted = {"record": "memory", "text": "planted", "status": "active"}

    run(person, lines({"text": "one"}, {"record": "export", "format": 2}, planted))

    assert queued(person) == ["one", "planted"]
