"""Types, decision records, and the parts of a Markdown file that are no memory."""

from pathlib import PurePath

import pytest

from memdesk.core.imports.find_files import discover
from memdesk.core.imports.formats import markdown_to_memories
from memdesk.core.imports.formats.source_entries import Note
from memdesk.core.model import Edit, MemoryType
from tests.imports.samples import bring, saved, waiting
from tests.support import found, note

NYGARD = """\
# 3. Keep orders in Postgres

Date: 2025-04-02

## Status

{status}

## Context

Orders need transactions across three tables.

## Decision

We will keep orders in Postgres:

- one schema for each tenant
- no stored procedures

## Consequences

Somebody has to run it.
"""
MADR = """\
---
status: {status}
date: 2025-04-02
---
# Send mail through a queue

## Context and Problem Statement

The mail server is often slow.

## Considered Options

* A queue
* Direct calls

## Decision Outcome

Chosen option: "A queue", because a request need not wait.

### Consequences

* Bad, because mail can be late.

## Pros and Cons of the Options

### Direct calls

* Good, because it is simple.
"""
LOG = """\
# Decision log

Newest last.

## Sessions in cookies

- **Status:** {status}
- **Decision:** Keep the session in a signed cookie.
- **Rationale:** There is no shared cache.

## One repository

**Decision:** All services live in one repository.

**Why:** Changes cross services.
"""
WITH_BLOCK = """\
- Use tabs

<!-- BEGIN:tracker -->
## Issue tracker
- Run tracker sync when you finish
- Never edit the tracker's files
<!-- END:tracker -->
"""


def notes(text, name="AGENTS.md"):
    return [
        it.draft for it in markdown_to_memories.read(text, PurePath(name)) if isinstance(it, Note)
    ]


def texts(text, name="AGENTS.md"):
    return [draft.text for draft in notes(text, name)]


@pytest.mark.parametrize(
    ("heading", "text", "kind"),
    [
        ("Git", "Never force-push to main", "constraint"),
        ("Git", "**Do not** amend a pushed commit", "constraint"),
        ("Build", "Use `pnpm` for every install", "constraint"),
        ("Build", "Run `make lint` before you push", "constraint"),
        ("Code style", "Two spaces of indentation", "constraint"),
        ("Don't", "Wildcard imports", "constraint"),
        ("Tests", "Prefer fakes to mocks", "user_preference"),
        ("My preferences", "Always answer briefly", "user_preference"),
        ("Storage", "We chose SQLite, since it needs no server", "decision"),
        ("Key decisions", "One repository for all services", "decision"),
        ("Build", "The linker fails with E42 unless OPENSSL_DIR is set", "lesson"),
        ("Gotchas", "The cache must be cleared after a rebase", "lesson"),
        ("Layout", "`api/` holds the HTTP handlers", "note"),
        ("Commands", "Lint fix: `make fix --never-ask`", "note"),
        ("Tests", "The slow tests don't run on Windows", "note"),
    ],
)
def test_a_rule_gets_the_type_that_it_shows(heading, text, kind):
    (draft,) = notes(f"# Repository guidelines\n\n## {heading}\n\n- {text}\n")
    assert draft.type == kind


def test_a_type_that_the_file_names_is_not_guessed_over():
    (draft,) = notes("---\ntype: reference\n---\nNever force-push to main\n")
    assert draft.type is MemoryType.NOTE


def test_a_guess_gives_way_to_the_type_that_a_person_chose(person, api):
    own = note(person, "Never skip the hooks", type=MemoryType.LESSON)
    file = saved(api / "AGENTS.md", "- Never use more than 4 workers\n- Never skip the hooks\n")
    bring(person, file, approve=True)
    (hit,) = person.search("workers").hits
    person.edit(hit.memory, edit=Edit(type=MemoryType.DECISION))

    bring(person, saved(file, file.read_text().replace("4", "8")))

    assert [each.type for each in waiting(person)] == [MemoryType.DECISION]
    assert person.get(own.id).type is MemoryType.LESSON


def test_a_decision_record_is_one_decision_with_its_reason_and_status():
    records = [notes(form.format(status="Accepted"), "0003-a.md") for form in (NYGARD, MADR)]

    assert [[(it.type, it.text) for it in each] for each in records] == [
        [
            (
                "decision",
                "3. Keep orders in Postgres\n\nWe will keep orders in Postgres:\n"
                "- one schema for each tenant\n- no stored procedures\n\n"
                "Why: Orders need transactions across three tables.\n\nStatus: Accepted",
            )
        ],
        [
            (
                "decision",
                'Send mail through a queue\n\nChosen option: "A queue", because a request need '
                "not wait.\n\nWhy: The mail server is often slow.\n\nStatus: Accepted",
            )
        ],
    ]
    assert texts(NYGARD.format(status="Accepted"), "adr-template.md") == []


@pytest.mark.parametrize(
    "record",
    [
        "# Queue\n| Status | {} |\n|-|-|\n## Context\nOrders get lost.\n## Decision\nUse Kafka.",
        "# Queue\n## Status: {}\n## Context\nOrders get lost.\n## Decision\nUse Kafka.",
        "# Queue\nStatus:\n\n{}\n\nContext:\n\nOrders get lost.\n\nDecision:\n\nUse Kafka.",
        "## Queue\n## Status\n{}\n## Context\nOrders get lost.\n## Decision\nUse Kafka.",
    ],
    ids=["in a table", "in a heading", "under a label", "beside the title"],
)
def test_a_records_status_is_read_wherever_it_stands(record):
    (accepted,) = markdown_to_memories.read(record.format("Accepted"), PurePath("adr.md"))
    (lapsed,) = markdown_to_memories.read(record.format("Superseded"), PurePath("adr.md"))

    assert accepted.draft.text == "Queue\n\nUse Kafka.\n\nWhy: Orders get lost.\n\nStatus: Accepted"
    assert lapsed.why == "Skipped a decision that is marked superseded."


def test_a_log_gives_one_decision_for_each_entry():
    assert texts(LOG.format(status="accepted")) == [
        "Newest last.",
        "Sessions in cookies\n\nKeep the session in a signed cookie.\n\n"
        "Why: There is no shared cache.\n\nStatus: accepted",
        "One repository\n\nAll services live in one repository.\n\nWhy: Changes cross services.",
    ]


@pytest.mark.parametrize("form", [NYGARD, MADR, LOG], ids=["nygard", "madr", "log"])
@pytest.mark.parametrize(
    ("status", "is_in_force"),
    [
        ("Accepted, rollout pending", True),
        ("Accepted. Supersedes the deprecated ADR 2", True),
        ("Proposed in March, accepted in May", True),
        ("Accepted, partly superseded by ADR 9", True),
        ("Superseded by [7. The approved way](0007-a.md)", False),
        ("Accepted, later superceded by 7", False),
        ("Rejected", False),
        ("proposed", False),
        ("Deprecated", False),
        ("Not accepted", False),
    ],
)
def test_only_a_record_in_force_arrives(form, status, is_in_force):
    assert any("Status:" in text for text in texts(form.format(status=status))) is is_in_force


def test_a_guide_with_a_section_named_decision_keeps_its_rules():
    guide = "# Guide\n## Context\nA shop.\n## Decision\nAsk first.\n## Git\n- a b\n- c d\n- e f\n"
    assert len(texts(guide)) == 5


def test_a_record_that_is_superseded_later_asks_to_retire_its_decision(person, api):
    file = saved(api / "doc/adr/0003-orders.md", NYGARD.format(status="Accepted"))
    bring(person, file, approve=True)
    saved(file, NYGARD.format(status="Accepted\n\nSuperseded by [7. Use files](0007-files.md)"))
    person.sync()

    (question,) = waiting(person)
    assert question.text[9:] == "was marked superseded in doc/adr/0003-orders.md."
    person.approve(question)
    assert found(person.search("")) == []


@pytest.mark.parametrize(
    "passed",
    [
        "<!-- BEGIN:some-rules -->\n- Read the docs\n<!-- END:some-rules -->",
        "<!-- tool configuration start-->\n<!-- Leave the start & end -->\nRun it\n"
        "<!-- tool configuration end-->",
        "<!-- TOOL:START - Do not edit -->\n| a |\n|---|\n| b |\n<!-- TOOL:END -->",
        "<!-- toc -->\n- Build\n<!-- tocstop -->",
        "<claude-mem-context>\nNo recent activity\n</claude-mem-context>",
        "## Table of Contents\n1. Build\n2. Test\n## Rules",
        "## Contents\n- [Build](#build) - how to build it\n## Rules",
        "[[_TOC_]]",
        "## Map\n- [Build](#build)\n- [Test](#test)\n## Rules",
    ],
)
def test_what_a_tool_wrote_is_passed_over(passed):
    assert texts(f"Use tabs\n\n{passed}\n\nUse pnpm\n") == ["Use tabs", "Use pnpm"]


@pytest.mark.parametrize(
    "kept",
    [
        "<!-- MANUAL ADDITIONS START -->\nAnswer briefly\n<!-- MANUAL ADDITIONS END -->",
        "<!-- prettier-ignore-start -->\nAnswer briefly\n<!-- prettier-ignore-end -->",
        "<!-- BEGIN:tool -->\nAnswer briefly",
        "```\n<!-- BEGIN:tool -->\n```\n\nAnswer briefly\n\n<!-- END:tool -->",
        "## Contents\n- Answer briefly",
    ],
)
def test_what_only_looks_generated_is_kept(kept):
    assert "Answer briefly" in texts(kept)


@pytest.mark.parametrize(
    "form",
    [
        "<laravel-boost-guidelines>\n{}</laravel-boost-guidelines>\n",
        "Use pnpm\n\n<laravel-boost-guidelines>\n{}</laravel-boost-guidelines>\n",
        "# Rules\n<!-- START tool generated -->\n{}<!-- END tool generated -->\n",
    ],
)
def test_rules_that_a_tool_only_put_together_are_imported(form):
    assert texts(form.format("## Ours\n- Use tabs\n- Rebase\n"))[-2:] == ["Use tabs", "Rebase"]


def test_the_report_names_what_is_skipped(person, api):
    rules = saved(api / "AGENTS.md", f"Welcome to the shop!\n\n# Rules\n{WITH_BLOCK}")
    record = saved(api / "0003-orders.md", NYGARD.format(status="Proposed"))

    report = bring(person, rules, record)

    assert sorted(it.explained for it in report.left) == [
        "0003-orders.md line 1: Skipped a decision that is marked proposed.",
        "AGENTS.md line 1: Skipped a greeting or a table of contents.",
        "AGENTS.md line 8: Skipped a block that a tool generated, down to line 10.",
    ]


def test_what_came_from_a_block_before_it_was_passed_over_raises_no_question(
    person, api, monkeypatch
):
    file = saved(api / "AGENTS.md", WITH_BLOCK)
    with monkeypatch.context() as earlier:
        earlier.setattr(markdown_to_memories, "skipped_lines", lambda *_: {})
        assert bring(person, file, approve=True).added == 3

    bring(person, saved(file, f"- Never edit the generated files\n{WITH_BLOCK}"))

    (new,) = waiting(person)
    assert (new.text, person.proposed_change(new)) == ("Never edit the generated files", None)
    assert len(found(person.search(""))) == 3


def test_decision_records_and_a_memory_bank_are_among_the_usual_places(api):
    folders = ["doc/adr", "docs/decisions", "memory-bank"]
    for folder in (*folders, "docs/guides"):
        saved(api / folder / "a.md", "Use tabs")
    assert [place.label for place in discover(api)] == folders
