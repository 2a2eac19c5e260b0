import base64
import random
from datetime import UTC, datetime

import pytest
from hypothesis import given
from hypothesis import strategies as st

from memdesk.core.imports.formats import markdown_to_memories
from memdesk.core.model import Edit
from memdesk.core.model.queries import Question
from tests.imports.samples import bring, saved, waiting
from tests.support import files_holding, password, queued

GUIDE = """\
# CLAUDE.md

@docs/more.md

The café runs on Postgres.

## Git
These keep history clean. Never do these:
- force-push
- commit to main

## Build
- Use pnpm, since npm breaks the links.
  - Version 9 or later
- Tests
  - run offline
- Keep it small

Release with:

```sh
# not a heading
make dist

make upload
```

## Style
- Keep it small

| Name | Case |
|---|---|
| types | Pascal |
"""
READ = [
    ("The café runs on Postgres.", None),
    ("These keep history clean. Never do these:\n- force-push\n- commit to main", "Git"),
    ("Use pnpm, since npm breaks the links.\n- Version 9 or later", "Build"),
    ("Tests\n- run offline", "Build"),
    (
        "- Keep it small\n\nRelease with:\n```sh\n# not a heading\nmake dist\n\nmake upload\n```",
        "Build",
    ),
    ("Keep it small\n\n| Name | Case |\n|---|---|\n| types | Pascal |", "Style"),
]


def contents(person):
    return [(memory.text, memory.context) for memory in waiting(person)]


def test_each_memory_makes_sense_alone_and_cites_its_line(person, api):
    report = bring(person, saved(api / "CLAUDE.md", GUIDE))

    assert contents(person) == READ
    lines = [memory.citation.removeprefix("CLAUDE.md:") for memory in waiting(person)]
    assert lines == ["5", "8", "13", "15", "17", "29"]
    assert (report.added, report.skipped, report.problems) == (6, 0, ())


@pytest.mark.parametrize(
    "content",
    [
        GUIDE.replace("\n", "\r\n"),
        GUIDE.replace("\n", "\r"),
        GUIDE.encode("utf-8-sig"),
        GUIDE.encode("utf-16"),
        GUIDE.encode("utf-16-be"),
        GUIDE.replace("- ", "* "),
        GUIDE.replace("- ", "• "),
        GUIDE.replace("\n- ", "\n\n\n- ").replace("  - ", "\t- "),
        GUIDE.replace("```sh", "~~~sh").replace("```", "~~~").replace("## Git", "Git\n---"),
    ],
    ids=["crlf", "cr", "bom", "16", "16be", "stars", "dots", "loose", "tildes"],
)
def test_a_file_reads_the_same_however_it_was_saved(person, api, content):
    bring(person, saved(api / "CLAUDE.md", content))

    assert contents(person) == READ


@pytest.mark.parametrize("line_end", ["\n", "\n\n"])
def test_a_wider_gap_in_a_list_is_left_for_the_reader_to_see(person, api, line_end):
    text = "**Never**\n- force-push\n- skip tests\n\n- Use pnpm".replace("\n", line_end)

    bring(person, saved(api / "CLAUDE.md", text))

    assert queued(person) == ["**Never**\n- force-push\n- skip tests\n\n- Use pnpm"]


def test_a_code_page_is_never_guessed(person, api):
    file = saved(api / "CLAUDE.md", GUIDE.encode("cp1252"))

    guessed = bring(person, file)
    told = bring(person, file, encoding="cp1252")

    assert [(each.line, "UTF-8" in each.message) for each in guessed.problems] == [(5, True)]
    assert (guessed.added, told.added, queued(person)[-1]) == (5, 1, READ[0][0])


def test_a_second_import_undoes_no_triage(person, api):
    file = saved(api / "CLAUDE.md", "- edited\n- rejected\n- retired\n- left")
    bring(person, file)
    edited, rejected, retired, _ = waiting(person)
    person.edit(edited, edit=Edit(text="better"), approve=True)
    person.reject(rejected)
    person.mark_stale(person.approve(retired).memory)

    assert bring(person, file).added == 0
    assert bring(person, file, approve=True).added == 1
    assert {hit.memory.text for hit in person.search("").hits} == {"better", "left"}


@pytest.mark.parametrize("kind", ["type: feedback", "metadata:\n  type: feedback"])
@pytest.mark.parametrize("about", ["plain", "not YAML: a bare colon"])
def test_auto_memory_keeps_its_type_and_its_reasons_and_not_its_index(person, api, kind, about):
    rule = "Use a real database.\n\n**Why:** mocks hid a bug.\n\n**How to apply:** in every test."
    top = f"---\nname: Testing\ndescription: {about}\n{kind}\nmodified: 31 Jan 2026\n---\n"
    saved(api / "memory/testing.md", top + rule)
    saved(api / "memory/MEMORY.md", "- [Testing](testing.md) — no mocks\n- Ports start at 7000")

    bring(person, api / "memory")

    index, memory = waiting(person)
    assert (index.text, memory.text) == ("Ports start at 7000", rule)
    assert (memory.type, memory.context) == ("lesson", "Testing")
    assert memory.created_at == datetime(2026, 1, 31, tzinfo=UTC)


def test_basic_memorys_observations_and_relations(person, api, clock):
    file = saved(
        api / "note.md",
        "---\ntitle: 'Mail / retries'\ntype: note\npermalink: mail\ntags:\n- mail\n---\n"
        "## Observations\n- [decision] Back off in C# too #queue (from review)\n"
        "- [idea] Batch them\n- [x] Done already\n## Relations\n- depends_on [[Broker]]\n",
    )
    bring(person, file)
    read = [(m.text, m.type, m.tags) for m in waiting(person)]
    clock.advance(days=1)

    assert read == [
        ("Back off in C# too (from review)", "decision", ("mail", "queue")),
        ("Batch them", "note", ("mail", "idea")),
        ("[x] Done already", "note", ("mail",)),
        ("Mail/retries / depends_on: Broker", "fact", ()),
    ]
    assert (bring(person, file).added, bring(person, file, approve=True).added) == (0, 4)
    assert (len(person.facts(Question())), queued(person)) == (1, [])


@pytest.mark.parametrize(
    "title", ["'Café''s 🚀'", '"Café\'s 🚀"', r'"Caf\xE9\u0027s \U0001F680"', ">-\n  Café's\n  🚀"]
)
def test_a_title_is_read_however_yaml_spells_it(person, api, title):
    bring(person, saved(api / "note.md", f"---\ntitle: {title}\n# A comment\n---\nUse tabs"))

    assert contents(person) == [("Use tabs", "Café's 🚀")]


def key_lines():
    body = base64.b64encode(random.Random(1).randbytes(384)).decode()
    return [body[start : start + 64] for start in range(0, len(body), 64)]


@pytest.mark.parametrize(
    "leak",
    [
        "- DB_PASSWORD={value}",
        "The staging password is:\n\n```\n{value}\n```",
        "Staging password:\n\n{value}",
        "### Staging password\n\n`{value}`",
        "**API key**\n- {value}",
        "- DB_PASSWORD={value}\n- Log in with {value} as before",
        "<!-- DB_PASSWORD={value} -->",
        "## Box, where DB_PASSWORD={value}",
        "-----BEGIN RSA {private}-----\n\n{key}\n\n-----END RSA {private}-----",
    ],
)
def test_no_part_of_a_secret_gets_in_and_the_rest_does(person, api, settings, leak):
    key = "\n\n".join(key_lines())
    leak = leak.format(value=password(), key=key, private="PRIVATE KEY")
    file = saved(api / "CLAUDE.md", f"## A\nBefore.\n## B\n{leak}\n\n## C\nAfter.")

    report = bring(person, file)

    assert (queued(person), report.failed) == (["Before.", "After."], 0)
    assert all(each.origin.startswith("CLAUDE.md line ") for each in person.findings())
    assert report.refused and person.findings() and person.upkeep.scan_files([file]).secrets
    for part in (password(), *key_lines()):
        assert files_holding(settings.store.parent, part) == []


def test_a_long_table_is_split_under_its_header(person, api):
    rows = [f"| row {n} |" for n in range(30)]

    bring(person, saved(api / "t.md", "\n".join(["| Name |", "|---|", *rows])))

    assert [text.split("\n")[:3] for text in queued(person)] == [
        ["| Name |", "|---|", rows[0]],
        ["| Name |", "|---|", rows[20]],
    ]


STARTS = ["", "- ", "  - ", "    - ", "1. ", "> ", "> - ", "    ", "• ", "- - "]


@given(st.lists(st.tuples(st.sampled_from(STARTS), st.sampled_from(["", ":", ".", "\n", ":\n"]))))
def test_no_word_of_a_list_or_a_paragraph_is_lost(lines):
    text = "\n".join(f"{start}w{number}x{end}" for number, (start, end) in enumerate(lines))

    notes = markdown_to_memories.read(text, markdown_to_memories.PurePath("a.md"))

    kept = " ".join(note.draft.text for note in notes)
    assert [n for n in range(len(lines)) if f"w{n}x" not in kept] == []


@pytest.mark.parametrize("label", ["Do:", "**Do**", "**Do:**", "Do:\n", "✅ Do", "Mach das"])
def test_a_label_right_under_a_list_starts_the_next_list(person, api, label):
    text = f"Don't:\n- mock the database\n{label}\n- use containers"

    bring(person, saved(api / "CLAUDE.md", text))

    assert queued(person) == ["Don't:\n- mock the database", f"{label.strip()}\n- use containers"]


def test_a_wrapped_line_that_leads_into_its_own_sub_items_stays_in_its_item(person, api):
    bring(person, saved(api / "CLAUDE.md", "- Before a release,\nrun these:\n  - lint"))

    assert queued(person) == ["Before a release,\nrun these:\n- lint"]
