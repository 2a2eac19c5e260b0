"""Restoring a backup without bringing back what was erased since."""

import json
from collections.abc import Iterable, Iterator
from contextlib import closing, suppress
from dataclasses import replace
from pathlib import Path

from memdesk.config.settings import Settings
from memdesk.core.desk import Change, Desk
from memdesk.core.display import quietly
from memdesk.core.errors import InvalidInput, StoreDamaged
from memdesk.core.failures import compaction
from memdesk.core.memories import edit_and_retire, erase_secret, purge_memory
from memdesk.core.memories.erase_secret import ErasedValues
from memdesk.core.model import Actor, Memory, Status
from memdesk.core.model.triggers import SINGLE_CHECKS, TRIGGER_LISTS
from memdesk.core.secrets import guard
from memdesk.core.secrets.guard import Screening
from memdesk.core.store import backups, memory_rows
from memdesk.core.store.backups import Restored, Row, Salvaged
from memdesk.core.store.database import Database
from memdesk.core.store.store_files import StoreFiles


def restore(settings: Settings, backup: Path, actor: Actor, *, dry_run: bool) -> Restored:
    """Bring a backup back. What was purged or masked since stays so, even over a damaged store."""
    store, backup = settings.store.resolve(), backup.resolve()
    if store == backup:
        raise InvalidInput("That file is the store itself. Name a backup of it.")
    files = StoreFiles(store)
    values = ErasedValues()

    def erase_again(found: Salvaged) -> None:
        with (
            backups.as_store(files, source) as copy,
            Desk(settings.but(store=copy), None) as desk,
        ):
            _erase_again(desk, actor, found, values)

    with backups.open_backup(backup) as source:
        with suppress(StoreDamaged), closing(Database(store)) as database:
            with database.read() as db:
                values.compare_stores(db, source)
            # A sound store keeps its own erased rows, but the backup may hold a value in others.
            if values.values and not dry_run:
                erase_again(Salvaged())
            return backups.restore_in_place(database, source, backup, actor, dry_run)
        found = backups.salvage(store, source)
        live = backups.live_ids(source)
        restored = Restored(
            memories=len(live - found.purged.keys()),
            kept_erased=len(live & {*found.purged, *found.masked}),
            was_damaged=True,
            knew_every_erasure=found.is_whole,
        )
        if dry_run:
            return restored
        if found.purged or found.masked or found.purged_runs or found.may_have_masked_runs:
            erase_again(found)
        previous = backups.replace_damaged_store(files, source, found, backup, actor)
        return replace(restored, previous=previous)


def _erase_again(desk: Desk, actor: Actor, found: Salvaged, values: ErasedValues) -> None:
    """Repeat in a backup's copy what was erased from the store since the backup was made."""
    with desk.change(actor) as change:
        for memory in _unpurged(change, found.masked):
            # Its earlier texts are lost, so one that was edited is not known to be the same.
            if row := found.masked[memory.id]:
                values.compare_salvaged(str(row["text"]), memory.text)
        values.erase(change)
        for memory in _unpurged(change, found.masked.keys() - found.purged.keys()):
            _mask(change, memory, found.masked[memory.id])
        for memory in _unpurged(change, found.purged):
            unlocked = edit_and_retire.unlock(change, memory) if memory.is_locked else memory
            purge_memory.purge(change, unlocked)
        compaction.purge_runs(change, found.purged_runs)
    if found.may_have_masked_runs:
        compaction.rescan_runs(desk, actor, quietly)


def _unpurged(change: Change, ids: Iterable[str]) -> Iterator[Memory]:
    """Those of the memories that still have a text. Each is read only when its turn comes."""
    for memory_id in ids:
        memory = memory_rows.find(change.db, memory_id)
        if memory and memory.status is not Status.PURGED:
            yield memory


def _mask(change: Change, memory: Memory, row: Row | None) -> None:
    """Give a memory the masked texts of its salvaged row, or else mask what the guard finds."""
    masked = _with_texts(memory, row) if row else None
    if masked:
        memory_rows.remove_revisions(change.db, memory.id)
        erase_secret.mask_memory(change, masked, Screening(guard.fields_of(masked), {}, {}))
        return
    screening = change.desk.guard.screen_stored(change.db, memory)
    if screening.kinds:
        erase_secret.mask_memory(change, memory, screening)


def _with_texts(memory: Memory, row: Row) -> Memory | None:
    """The memory with the texts of a salvaged row, or None if the row is damaged."""
    texts = {name: row[name] for name in ("text", "context", "source", "place", "review_reason")}
    texts |= {name: row.get(name) for name in SINGLE_CHECKS}
    texts |= {"when": row.get("applies_when"), "workplace": row.get("workplace")}
    with suppress(ValueError, TypeError):
        if row["text"] and all(isinstance(text, str | None) for text in texts.values()):
            for name in ("tags", *TRIGGER_LISTS):
                texts[name] = tuple(map(str, json.loads(row.get(name) or "[]")))
            return replace(memory, **texts)
    return None
