"""Passages, the table that is scanned, and how much a search embeds."""

import tempfile

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from memdesk.core.search import indexed_text
from memdesk.core.search.vectors import VectorTable, _embed, _texts
from memdesk.core.store import search_rows
from tests.durability.stores import fill, sql
from tests.support import found, note


def unit(rng, amount, width):
    vectors = rng.standard_normal((amount, width)).astype(np.float32)
    return vectors / np.linalg.norm(vectors, axis=1, keepdims=True)


def reloaded(table):
    with tempfile.TemporaryFile() as file:
        table.write(file)
        return VectorTable.read(file)


@given(
    st.sampled_from([48, 64, 100]),
    st.lists(st.tuples(st.integers(1, 8), st.integers(0, 3), st.booleans()), max_size=20),
)
def test_the_table_agrees_with_plain_arithmetic_through_any_changes(width, changes):
    rng, table, plain = np.random.default_rng(0), VectorTable("", width), {}
    table.grow(9)
    for row, amount, is_reloaded in changes:
        if amount:
            plain[row] = unit(rng, amount, width)
            table.put(np.array([row]), np.array([amount]), plain[row])
        else:
            plain.pop(row, None)
            table.drop(np.array([row]))
        table = reloaded(table) if is_reloaded else table
    query, rows = unit(rng, 1, width)[0], np.flatnonzero(table.present)

    assert rows.tolist() == sorted(plain)
    assert sorted(table.shortlist(table.distances(query), table.present, 10)) == sorted(plain)
    expected = [max(plain[row][0] @ query, (plain[row] @ query).max() - 0.05) for row in rows]
    assert table.cosines(query, rows).tolist() == pytest.approx(expected, abs=0.01)


def test_neither_hidden_rows_nor_a_long_memory_crowd_the_shortlist():
    rng, table = np.random.default_rng(0), VectorTable("", 128)
    query = unit(rng, 1, 128)
    table.grow(2001)
    # Row 1 is long and all on the subject, 2 to 500 are hidden copies, and 501 is merely near.
    vectors = [query.repeat(500 + 499, axis=0), query + unit(rng, 1, 128), unit(rng, 1499, 128)]
    amounts = np.array([500] + [1] * 1999)
    table.put(np.arange(1, 2001), amounts, np.concatenate(vectors))
    among = table.present
    among[2:501] = False

    rows = table.shortlist(table.distances(query[0]), among, 10)

    assert {1, 501} <= set(rows) and among[rows].all() and len(rows) < 1000


@given(st.lists(st.sampled_from(["word ", ". ", "\n", "\n\n", "x" * 90, "語"]), min_size=150))
def test_passages_are_short_and_leave_nothing_out(parts):
    numbered = (part.replace("word", f"w{number}") for number, part in enumerate(parts))
    text = "".join(numbered) + " end" + " padding" * 70

    opening, *rest = indexed_text.texts_to_embed(text, None)

    assert text.startswith(opening) and all(0 < len(piece) <= 160 for piece in rest)
    assert "".join("".join(indexed_text._cut(text)).split()) == "".join(text.split())


def test_a_short_memory_is_one_passage_and_each_carries_the_heading():
    assert indexed_text.texts_to_embed("Use pnpm", "Tools") == ["Tools: Use pnpm"]
    pieces = indexed_text.texts_to_embed(" ".join(f"Sentence {n}." for n in range(100)), "Tools")
    assert all(piece.startswith("Tools: Sentence") and piece.endswith(".") for piece in pieces)
    assert len(pieces) > 5


def test_behind_an_import_a_search_embeds_little_but_what_was_just_written(person, model):
    fill(person, [f"imported {n}" for n in range(300)])
    note(person, "car")

    results = person.search("automobile")

    assert [hit.memory.text for hit in results.hits] == ["car"]
    assert len(model.embedded) < 10
    assert results.notice and not results.is_keyword_only


def test_a_very_long_memory_is_left_to_the_backlog_and_found_by_keyword(person, model):
    long = note(person, "quokka " + " ".join(f"Sentence {n}." for n in range(2000)))
    note(person, "car")

    results = person.search("quokka")

    assert found(results) == [long.text] and "1 memory can be found only by" in results.notice
    assert model.embedded == ["quokka", "car"]
    person.upkeep.prepare_search()
    assert person.search("quokka").notice is None


def test_a_vector_made_under_an_earlier_heading_is_not_saved(desk, person, model, settings):
    rows, embedder = [note(person, text).row for text in ("kept", "moved")], model.load()
    with desk.database.read() as db:
        embedded = _embed(embedder, _texts([search_rows.to_embed(db, row) for row in rows], 10))
    with desk.database.write() as db:
        db.execute("UPDATE memories SET context = 'Tools' WHERE text = 'moved'")

    desk.engine.vectors.save(embedder, embedded, wait=True)

    assert sql(settings.store, "SELECT row FROM vectors") == [(rows[0],)]
