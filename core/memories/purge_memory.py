"""Purging a memory for good, and saying where an erased text still stands."""

import re
import sqlite3
from collections.abc import Callable, Collection
from contextlib import closing
from dataclasses import replace
from functools import partial
from pathlib import Path

from memdesk.core.desk import Change, Desk
from memdesk.core.memories import rejections, write_path
from memdesk.core.model import Memory, Status
from memdesk.core.model.activity import Action
from memdesk.core.model.secrets import Erasure
from memdesk.core.model.triggers import NO_TRIGGERS
from memdesk.core.secrets import guard
from memdesk.core.secrets.masking import MARKER_PATTERN
from memdesk.core.store import (
    finding_rows,
    memory_rows,
    proposal_rows,
    scrubbing,
    session_rows,
    source_rows,
    store_files,
    tidy_rows,
)
from memdesk.core.store.database import Connection, connect_read_only

_MASK_OR_WORD = re.compile(MARKER_PATTERN + r"|(\w{4,})")


def purge(change: Change, memory: Memory, *, with_copies: bool = True) -> None:
    """Erase a memory's text for good, with its earlier texts and the edits proposed to it."""
    db = change.db
    # Record the hash of the text as it first came, so that the next sync does not import it again.
    is_in_a_file = memory.source or scrubbing.is_linked_to_a_file(db, memory.id)
    if memory.status not in (Status.REJECTED, Status.PURGED) and is_in_a_file:
        rejections.add_tombstone(change, memory, memory_rows.all_texts(db, memory)[0])
    elif memory.status is Status.REJECTED:  # Newer rules may find more to mask in it.
        rejections.add_tombstone(change, memory, memory.text)
    if change.desk.guard.screen_stored(db, memory).kinds:
        source_rows.forget_digests(db, memory.id)
    _blank_in_refusals(change, memory)
    scrubbing.forget_history(db, memory.id)
    if memory.status is not Status.PURGED:
        write_path.apply(change, Action.PURGED, emptied(memory))
    forget_traces(change, memory)
    copies = scrubbing.folded_copies(db, memory.id) if with_copies else []
    # A proposed edit and a folded duplicate are both versions of its text.
    for version in [*proposal_rows.edits_of(db, memory.id), *copies]:
        purge(change, memory_rows.get(db, version))


def emptied(memory: Memory) -> Memory:
    """The row that a purged memory leaves behind."""
    return replace(
        memory,
        status=Status.PURGED,
        text="",
        tags=(),
        **NO_TRIGGERS,
        said=(),
        source=None,
        source_hash=None,
        place=None,
        context=None,
        workplace=None,
        review_reason=None,
        author=replace(memory.author, session=None),
    )


def _blank_in_refusals(change: Change, memory: Memory) -> None:
    """Blank a memory's words in the excerpts of refused texts.

    A refused draft or edit of the memory left such an excerpt, and no id links the two.
    """
    texts = memory_rows.all_texts(change.db, memory)
    labels = [memory.context or "", *memory.tags, *guard.trigger_fields(memory).values()]
    quotes = [each.quote for each in memory.said]
    erased = "\n".join([*texts, *labels, *quotes]).casefold()

    def blank(match: re.Match[str]) -> str:
        return "…" if match[1] and match[1].casefold() in erased else match[0]

    refusals = finding_rows.of_memory(change.db, None)
    finding_rows.rewrite_excerpts(change.db, refusals, partial(_MASK_OR_WORD.sub, blank))


def forget_traces(change: Change, memory: Memory) -> None:
    """Delete the hashes that were taken over a memory's text, and schedule a scrub of the files."""
    session_rows.forget_queries(change.db, memory.id)
    proposal_rows.forget_bases(change.db, memory.id)
    tidy_rows.drop_kept(change.db, memory.id)
    tidy_rows.forget_mentions(change.db, memory.id)
    scrubbing.schedule_scrub(change.db)


def finish_purge(desk: Desk, ids: tuple[str, ...], texts: Collection[str] = ()) -> Erasure:
    """Scrub the store's files after memories or runs were purged, and say where copies remain."""
    holders = partial(scrubbing.ids_holding, ids=ids, texts=texts)
    scrubbing.finish_scrub(desk.database)
    with desk.database.read() as db:
        backups = store_files.list_backups(db, desk.database.files)
        copies = tuple(holders(db))
        files = source_rows.files_holding(db, ids)
    return Erasure(ids, copies, tuple(it for it in backups if backup_holds(it, holders)), files)


def backup_holds(backup: Path, search: Callable[[Connection], object]) -> bool:
    """Whether `search` finds anything in a backup. One that cannot be read may hold anything."""
    if store_files.is_set_aside(backup):
        return True
    try:
        with closing(connect_read_only(backup)) as db:
            return bool(search(db))
    except sqlite3.Error:
        return True
