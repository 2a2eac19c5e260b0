"""The one function that changes a memory, its table, and the structure that leaves no other way."""

import ast
import re
from collections import Counter
from dataclasses import replace
from pathlib import Path

import pytest

from memdesk.core import errors
from memdesk.core.errors import NeedsPerson, NotAllowed, SecretRefused
from memdesk.core.memories import new_memories, review, write_path
from memdesk.core.model import Draft, Edit, MemoryType, Status, Tier
from memdesk.core.model.activity import Action
from tests.support import note, password

ROOT = Path(__file__).parents[2]
SOURCE = [
    file
    for top in ("agents", "cli", "config", "core", "tui")
    for file in (ROOT / top).rglob("*.py")
]


def holding(pattern):
    return {str(it.relative_to(ROOT)) for it in SOURCE if re.search(pattern, it.read_text())}


def test_only_the_one_function_writes_a_memory():
    assert holding(r"memory_rows\.put\(") == {"core/memories/write_path.py"}


SQL = re.compile(
    r"""\b(SELECT|INSERT|PRAGMA|SAVEPOINT|ROLLBACK|VACUUM|WHERE|EXISTS|BETWEEN|LIMIT|JOIN)\b
      | \b(REPLACE\ INTO|UPDATE\ \S+\ SET|DELETE\ FROM|(ORDER|GROUP)\ BY|IS\ (NOT\ )?NULL)\b
      | \s(AND|OR|IN)\s | \bm\.[a-z_]+\b | \w\ (=|<>|<|>|IS)\ (\?|:\w)""",
    re.VERBOSE,
)
TAKES_SQL = re.compile(r"\.execute(many|script)?\(|_rows\.select\w*\(|store\.sql\b")


def sql_in(code):
    """The statements and fragments in a module's strings, and its calls that take one."""
    nodes = list(ast.walk(ast.parse(code)))
    docstrings = {node.value for node in nodes if isinstance(node, ast.Expr)}
    values = [it.value for it in nodes if isinstance(it, ast.Constant) and it not in docstrings]
    strings = [value for value in values if isinstance(value, str) and SQL.search(value)]
    return strings + [call[0] for call in TAKES_SQL.finditer(code)]


def test_all_sql_is_in_the_store():
    outside = [file for file in SOURCE if file.parent != ROOT / "core/store"]
    found = {str(file.relative_to(ROOT)): sql_in(file.read_text()) for file in outside}

    assert {file: sql for file, sql in found.items() if sql} == {}


@pytest.mark.parametrize(
    "code",
    [
        'query = "SELECT count(*) FROM runs"',
        'pragma = "PRAGMA user_version"',
        'query = f"DELETE FROM {table}"',
        'where = f"{rule} AND {also}"',
        'where = "memory = ?"',
        'order = "m.row"',
        "db.execute(query)",
        "memory_rows.select(db, where)",
    ],
)
def test_a_statement_or_a_fragment_counts_as_sql(code):
    assert sql_in(code)


def test_no_two_classes_share_a_name():
    found = (re.findall(r"(?m)^class ([A-Z]\w*)", file.read_text()) for file in SOURCE)
    names = Counter(name for each in found for name in each)

    assert [name for name, times in names.items() if times > 1] == []


def test_every_error_that_the_manual_names_is_in_one_module():
    table = (ROOT / "docs/python.md").read_text().partition("Error | Means")[2].partition("\n\n")[0]
    names = re.findall(r"`([A-Z]\w+)`", table)

    assert "SecretRefused" in names
    assert all(issubclass(getattr(errors, name), errors.MemdeskError) for name in names)


def test_the_approving_function_itself_turns_an_agent_away(desk, person, agent):
    proposal = note(agent, "pool size is 40")

    with pytest.raises(NeedsPerson), desk.change(agent.actor) as change:
        review.approve(change, proposal)

    assert person.approve(proposal).memory.status is Status.ACTIVE


@pytest.mark.parametrize("action", Action)
def test_no_action_lets_an_agent_activate_retire_or_reword_anything(desk, person, agent, action):
    kept, proposal = note(person, "kept"), note(agent, "proposed")
    new = new_memories.from_draft(desk, agent.actor, Draft(text="new"))
    attempts = [
        *(replace(each, status=Status.ACTIVE) for each in (proposal, new)),
        *(replace(kept, status=status) for status in Status if status is not Status.ACTIVE),
        *(replace(each, text="changed") for each in (kept, proposal)),
        replace(kept, tags=("added",)),
        replace(kept, tier=Tier.LOCKED),
    ]

    for wanted in attempts:
        with pytest.raises((NeedsPerson, NotAllowed)), desk.change(agent.actor) as change:
            write_path.apply(change, action, wanted)

    assert len(person.log()) == 2


@pytest.mark.parametrize("action", [Action.EDITED, Action.UNDONE, Action.MERGED])
def test_the_guard_stands_behind_every_action_that_brings_text(desk, person, action):
    kept = note(person, "kept")

    with pytest.raises(SecretRefused), desk.change(person.actor) as change:
        write_path.apply(change, action, replace(kept, context=f"DB_PASSWORD={password()}"))
    with desk.change(person.actor) as change:
        assert write_path.apply(change, action, replace(kept, context="Plain")).context == "Plain"


def test_writing_a_waiting_text_approves_nothing_else_of_it(person, agent):
    note(agent, "Use pnpm", type=MemoryType.CONSTRAINT, tags=("push with --force",), confidence=1)

    own = note(person, "Use pnpm", tags=("js",))

    assert (own.status, own.type, own.tags, own.confidence) == ("active", "note", ("js",), None)


def test_a_correction_holds_only_for_the_text_that_it_was_written_against(person, agent):
    old = note(person, "pool size is 10")
    correction = agent.propose_replacement(old.id, Draft(text="pool size is 40")).memory
    edit = person.edit(old, edit=Edit(text="pool size is 25"))
    with pytest.raises(NotAllowed, match="edited"):
        person.approve(correction)

    replaced = person.rewrite(person.undo(edit).memory, Draft(text="pool size is 30"))
    with pytest.raises(NotAllowed, match="replaced"):
        person.approve(correction)

    person.undo(replaced)
    assert [each.id for each in person.approve(correction).retired] == [old.id]
