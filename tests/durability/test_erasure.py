"""Purge and mask leave no copy in any file of the store."""

import subprocess

import pytest

from benchmarks.programs import Server
from memdesk.core.errors import CopyRemains, Refused
from memdesk.core.model import Edit, Tier
from memdesk.core.search.vectors import _STORED
from memdesk.core.store import scrubbing, search_rows
from memdesk.core.store.store_files import StoreFiles
from tests.durability.children import held, index_lock, old_snapshot
from tests.durability.stores import (
    MARKER,
    active,
    checks,
    fill,
    filler,
    indexed_terms,
    opened,
    sql,
    traces,
    verdict,
)
from tests.support import files_holding, note, password, plant


def holds_bytes(store, content):
    files = [path for path in store.parent.rglob("*") if path.is_file()]
    return content in subprocess.run(["cat", *files], capture_output=True, check=True).stdout


def vector_start(model, text):
    return model.load().embed([text])[0].astype(_STORED).tobytes()[:24]


def churn(person, start):
    """Enough rows, growing and shrinking, to split and merge the pages around a memory."""
    fill(person, filler(300, start))
    person.edit(*person.at_rows(person.browse()[:300:7]), edit=Edit(tags=("wider " * 20,)))
    person.upkeep.prepare_search()


def test_purge_leaves_nothing_after_edits_and_page_splits(person, model, store, forked):
    churn(person, 0)
    texts = [f"first {MARKER}a", f"{MARKER}b " + "overflow " * 2000 + MARKER, f"last {MARKER}c"]
    memory = note(person, texts[0], tags=(f"{MARKER}tag",))
    for start, text in enumerate(texts[1:], 1):
        churn(person, 300 * start)
        sql(store, "PRAGMA wal_checkpoint")
        memory = person.edit(memory, edit=Edit(text=text)).memory
    person.upkeep.prepare_search()
    others = [text for text in active(person) if MARKER not in text]

    with Server(forked) as server:
        assert server.recalled(f"{MARKER}c") == [texts[-1]]
        assert {"memory.db", "memory.db-wal"} <= set(files_holding(store.parent, MARKER))
        assert indexed_terms(store, MARKER)
        assert holds_bytes(store, vector_start(model, texts[-1]))
        assert len(sql(store, "SELECT * FROM revisions")) == 2

        erasure = person.purge(memory)

        assert (erasure.copies, erasure.backups) == ((), ())
        assert traces(store, MARKER) == []
        assert not any(holds_bytes(store, vector_start(model, text)) for text in texts)
        assert server.recalled(f"{MARKER}c") == []
        assert server.recalled("filler")
    assert traces(store, MARKER) == []
    assert active(person) == others


def test_without_the_scrub_the_text_would_remain(person, store, monkeypatch):
    note(person, "a bystander")
    memory = note(person, MARKER)
    person.upkeep.prepare_search()
    monkeypatch.setattr(scrubbing, "finish_scrub", lambda database: None)

    person.purge(memory)

    assert "memory.db-wal" in files_holding(store.parent, MARKER)
    assert indexed_terms(store, MARKER)


def test_purge_erases_the_reason_and_the_excerpts(person, agent, store):
    rejected = person.reject(note(agent, "a proposal"), reason=f"{MARKER} says no").memory
    flagged = note(person, f"{MARKER} DB_PASSWORD={password()}", tier=Tier.WORKING)
    assert MARKER in person.findings()[0].find.excerpt

    person.purge(rejected, flagged)

    assert traces(store, MARKER) == []


def test_purge_reaches_the_excerpt_of_a_refused_edit(person, store):
    memory = note(person, f"{MARKER} host")
    with pytest.raises(Refused):
        person.edit(memory, edit=Edit(text=f"{MARKER} host DB_PASSWORD={password()}"))
    assert MARKER in person.findings()[0].find.excerpt

    person.purge(memory)

    assert traces(store, MARKER) == []
    assert person.findings()[0].find.excerpt == "… … DB_PASSWORD=[masked password]"


def test_mask_leaves_nothing_of_the_value_and_keeps_the_rest(desk, person, model, store, forked):
    secret = password()
    churn(person, 0)
    text = f"staging wants DB_PASSWORD={secret} and again {secret}"
    memory = plant(desk, person, text)
    sql(store, f"INSERT INTO revisions VALUES (NULL, '{memory.id}', 0, 'dev', 'it was {secret}')")
    churn(person, 300)
    person.upkeep.rescan()

    with Server(forked) as server:
        assert server.recalled("staging")
        assert files_holding(store.parent, secret) and indexed_terms(store, secret.lower()[:12])
        assert holds_bytes(store, vector_start(model, text))

        erasure = person.mask(*person.findings())

        assert (erasure.copies, erasure.backups) == ((), ())
        assert traces(store, secret[:12]) == []
        assert not holds_bytes(store, vector_start(model, text))
        assert server.recalled("staging") == [text.replace(secret, "[masked password]")]
    assert traces(store, secret[:12]) == []


def test_a_vector_made_before_a_purge_is_not_saved_after_it(desk, person, model, store):
    memory = note(person, MARKER)
    embedder = model.load()
    with desk.database.read() as db:
        (row,) = db.execute("SELECT row FROM memories").fetchone()
        as_read = search_rows.to_embed(db, row)
    embedded = [(as_read, embedder.embed([MARKER])[0])]
    desk.engine.vectors.save(embedder, embedded, wait=True)
    assert sql(store, "SELECT row FROM vectors") == [(row,)]

    person.purge(memory)
    desk.engine.vectors.save(embedder, embedded, wait=True)

    assert sql(store, "SELECT * FROM vectors") == []


def reopen(settings):
    with opened(settings):
        pass


@pytest.mark.parametrize("finish", [reopen, checks], ids=["next start", "doctor"])
@pytest.mark.parametrize("obstacle", [old_snapshot, index_lock])
def test_a_purge_that_is_held_up_fails_loudly_and_is_finished_later(
    impatient, person, settings, store, obstacle, finish
):
    memory = note(person, MARKER)
    person.upkeep.prepare_search()

    with held(obstacle, store):
        with pytest.raises(CopyRemains, match=r"a copy may remain.*memdesk doctor"):
            person.purge(memory)
        assert traces(store, MARKER)
        assert active(person) == []
        assert verdict(settings, "purges").level == "failed"

    finish(settings)
    assert traces(store, MARKER) == []
    assert verdict(settings, "purges").level == "ok"


def test_starts_behind_a_stuck_reader_do_not_grow_the_log(impatient, person, settings, store):
    memory = note(person, MARKER)
    log = StoreFiles(store).beside("-wal")
    with held(old_snapshot, store):
        with pytest.raises(CopyRemains):
            person.purge(memory)
        size = log.stat().st_size
        reopen(settings)
        assert log.stat().st_size == size


def test_only_the_backups_that_hold_the_text_are_listed(person, home, cli):
    person.upkeep.backup(home / "too-early.db")
    memory = note(person, f"draft {MARKER}")
    holding = [person.upkeep.backup(home / "as-text.db")]
    person.edit(memory, edit=Edit(text="reworded"))
    holding.append(person.upkeep.backup(home / "as-revision.db"))
    person.upkeep.backup(home / "deleted.db").unlink()

    listed = cli.json("purge", memory.id, "--yes")["backups"]

    assert sorted(listed) == sorted(map(str, holding))
    assert files_holding(home, MARKER) == sorted(path.name for path in holding)
    person.upkeep.backup(home / "too-late.db")
    assert sorted(person.purge(person.get(memory.id)).backups) == sorted(holding)


def test_a_mask_lists_the_backups_that_hold_the_value(desk, person, home):
    person.upkeep.backup(home / "too-early.db")
    plant(desk, person, f"DB_PASSWORD={password()}")
    holding = person.upkeep.backup(home / "holding.db")
    person.upkeep.rescan()

    assert person.mask(*person.findings()).backups == (holding,)
    assert files_holding(home, password()) == ["holding.db"]


def test_a_backup_that_cannot_be_read_is_listed(person, home):
    unreadable = person.upkeep.backup(home / "unreadable.db")
    unreadable.write_bytes(b"\xa5" * 5000)

    assert person.purge(note(person, MARKER)).backups == (unreadable,)


def test_purge_fails_while_another_memory_holds_the_same_text(person, cli):
    retired = person.mark_stale(note(person, MARKER)).memory
    again = note(person, MARKER)

    assert cli.json("purge", again.id, "--yes", expect=1)["copies"] == [retired.id]
