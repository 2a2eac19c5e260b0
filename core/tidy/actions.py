"""A person's answers to Tidy's items: keep, fix or merge. Each fails if a memory has changed."""

from collections.abc import Sequence
from dataclasses import replace

from memdesk.core.desk import Change
from memdesk.core.errors import NotAllowed
from memdesk.core.memories import edit_and_retire
from memdesk.core.model import FOR_GOOD, Edit, Memory, MemoryType, Status
from memdesk.core.model.activity import Action
from memdesk.core.model.review import TidyItem, TidyKind
from memdesk.core.store import memory_rows, tidy_rows
from memdesk.core.store.tidy_rows import KeptItem, ListedMemory
from memdesk.core.text import limits
from memdesk.core.text.similarity import text_hash


def keep(change: Change, item: TidyItem) -> None:
    """Take an item off the list, as fine the way it is. An outdated one is no longer marked."""
    for memory in item.memories:
        edit_and_retire.require_unchanged(change, memory)
    _set_kept(change, item, is_kept=True)
    change.log(Action.KEPT, item.memory.id, detail=f"though {item.kind}")


def undo_keep(change: Change, item: TidyItem) -> None:
    """Undo one keeping."""
    _set_kept(change, item, is_kept=False)
    change.log(Action.REOPENED, item.memory.id)


def _set_kept(change: Change, item: TidyItem, is_kept: bool) -> None:
    if item.kind is TidyKind.OUTDATED:
        names = (each.name for each in item.memory.outdated)
        tidy_rows.keep_names(change.db, item.memory.id, names, is_kept)
    else:
        deliveries = item.delivered.times if item.kind is TidyKind.UNUSED else 0
        tidy_rows.set_kept(change.db, kept_item(item.memories, deliveries), is_kept)


def reopen(change: Change, memory: Memory) -> None:
    """Undo every keeping of a memory."""
    if not tidy_rows.drop_kept(change.db, memory.id):
        raise NotAllowed(f"{memory.short_id} was not kept, so there is nothing to reopen.")
    change.log(Action.REOPENED, memory.id)


def fix(change: Change, item: TidyItem) -> Memory:
    """Put the new names into an outdated memory."""
    correction = item.correction
    if correction is None:
        raise NotAllowed(
            f"No new name is known for anything in {item.memory.short_id}. Edit it yourself."
        )
    before = memory_rows.get(change.db, item.memory.id)
    after = edit_and_retire.edit(change, before, correction)
    # An edit vouches for the whole text, but this one has answered only for the renamed.
    unmended = (each.name for each in item.memory.outdated if not each.new_name)
    tidy_rows.carry_over(change.db, before, after, unmended)
    return after


def merge(change: Change, item: TidyItem) -> Memory:
    """Let the other memory of a pair replace this one, and take a duplicate's tags and triggers."""
    if item.other is None:
        raise NotAllowed(f"{item.memory.short_id} is in no pair, so there is nothing to merge.")
    goes, stays = (memory_rows.get(change.db, it.id) for it in (item.memory, item.other))
    if goes.status is Status.SUPERSEDED:  # By an earlier item of the same batch.
        return goes
    while stays.status is Status.SUPERSEDED and stays.superseded_by:
        stays = memory_rows.get(change.db, stays.superseded_by)
    if stays.id == goes.id:
        return goes
    if item.kind is TidyKind.DUPLICATE:
        stays = _take_over(change, goes, stays)
    return edit_and_retire.supersede(change, goes, stays)


def _take_over(change: Change, goes: Memory, stays: Memory) -> Memory:
    """Edit the memory that stays, so that it holds wherever and for as long as either did."""
    paths = tuple(dict.fromkeys(stays.paths + goes.paths)) if stays.paths and goes.paths else ()
    if goes.paths != stays.paths and any(glob.startswith("!") for glob in paths):
        raise NotAllowed("One of the two leaves some paths out. Edit their paths, then merge them.")
    if stays.clashes_with(goes):
        raise NotAllowed("Each of the two has a check of its own. Keep both, or edit one.")
    for one, other in ((stays, goes), (goes, stays)):
        is_wider = set(one.paths) != set(paths) and (one.forbids or not paths)
        if one.denies and is_wider and other.lacks_triggers_of(one):
            raise NotAllowed(f"{one.short_id} would deny beyond its paths. Keep both, or edit one.")
    joined = replace(stays.joined_with(goes), paths=paths, when=stays.when or goes.when)
    if stays.is_locked or stays.project != goes.project:
        if replace(joined, when=stays.when) != stays:
            raise NotAllowed(
                f"{goes.short_id} has triggers that {stays.short_id} cannot take over, since "
                "that one is locked or has another scope. Keep both, or edit one."
            )
        return stays
    outlasts = stays.expires_at and (goes.expires_at is None or goes.expires_at > stays.expires_at)
    life = goes.expires_at - change.now if goes.expires_at else FOR_GOOD
    wanted = Edit(
        tags=limits.check_tags(stays.tags + goes.tags),
        type=goes.type if stays.type is MemoryType.NOTE else None,
        ttl=life if outlasts else None,
    )
    return edit_and_retire.edit(change, stays, wanted.setting(joined))


def kept_item(memories: Sequence[Memory | ListedMemory], deliveries: int = 0) -> KeptItem:
    """What the store holds of an item that a person keeps.

    A new text, or a memory that was delivered and has fallen out of use again, is a new question.
    """
    ids, texts = zip(*sorted((it.id, it.text) for it in memories), strict=True)
    return ids[0], "".join(ids[1:]), text_hash("\0".join([*texts, str(deliveries)])).hex()
