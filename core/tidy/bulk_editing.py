"""Edits many memories at once: writes them as a page of Markdown, and saves the changes to it."""

import re
from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass, replace

from memdesk.core import model
from memdesk.core.desk import Desk
from memdesk.core.errors import InvalidInput, MemdeskError
from memdesk.core.memories import edit_and_retire, new_memories
from memdesk.core.model import Actor, Edit, Memory, Tier
from memdesk.core.model.queries import Filters
from memdesk.core.model.review import EditorPage
from memdesk.core.sharing import shared_file_format
from memdesk.core.sharing.shared_file_format import KEY, Content
from memdesk.core.store import source_rows
from memdesk.core.store.visibility import View

_OPENING = """\
<!-- Change an item to edit it, and delete one to retire it. A new item is a new memory.
Leave each key as it is. The type and the tags follow it: {"type": "lesson", "tags": ["ci"]}
So may these: {"paths": ["src/**"], "stops": ["npm install"], "when": "adding a package"}
Saving an empty file changes nothing. -->
"""
_AGAIN = """\
<!-- These were not saved. Mend them, or quit without a change to give them up. -->
"""
_COMMENT = re.compile(r"^<!--.*?(?:-->|\Z)", re.DOTALL | re.MULTILINE)


@dataclass(frozen=True)
class BulkEditResult:
    """What saving a page did, and what is left to mend."""

    counts: Counter[str]
    """Of those edited, added and retired."""
    errors: tuple[MemdeskError, ...]
    rest: EditorPage | None
    """The items that could not be saved, each under its error, with any secret masked."""


def editable_memories(desk: Desk, filters: Filters, is_global: bool) -> list[Memory]:
    """The kept memories of this project, or the global ones, without passages."""
    filters = replace(filters, tiers=(Tier.DURABLE, Tier.LOCKED))
    with desk.database.read() as db:
        project = None if is_global else desk.project_id(db)
        if desk.repository and not (is_global or project):
            return []
        view = View(project=project, filters=filters, all_times=True)
        found = source_rows.editable_memories(db, view)
        return [desk.memories.masked(db, memory) for memory in found]


def editor_page(memories: Sequence[Memory], is_global: bool) -> EditorPage:
    """Write memories as the page of Markdown that a person edits."""
    listed = ((memory.id[:KEY], Content.of(memory)) for memory in memories)
    return EditorPage(shared_file_format.page(_OPENING, listed), tuple(memories), is_global)


def save_page(desk: Desk, actor: Actor, given: EditorPage, saved: str) -> BulkEditResult:
    """Save an edited page. Each item stands alone, so that one refusal loses nothing else."""
    counts: Counter[str] = Counter()
    if not saved.strip():
        return BulkEditResult(counts, (), None)
    try:
        items = shared_file_format.items(saved)
    except InvalidInput as error:
        return BulkEditResult(counts, (error,), replace(given, text=_masked(desk, saved)))
    lines = saved.split("\n")
    unclaimed = {memory.id[:KEY]: memory for memory in given.memories}
    errors: list[MemdeskError] = []
    rest, unsaved = [], []
    still_there = shared_file_format.keys_in(saved)
    keyless = {Content.of(it).text: key for key, it in unclaimed.items() if key not in still_there}
    for item in items:
        seen = unclaimed.pop(item.key or "", None)
        try:
            if isinstance(item.content, InvalidInput):
                raise item.content
            if seen:
                counts["edited"] += _edit(desk, actor, seen, item.content)
            elif not unclaimed.pop(keyless.get(item.content.text, ""), None):  # It lost its key.
                counts["added"] += _add(desk, actor, item.content, given.is_global)
        except MemdeskError as error:
            errors.append(error)
            rest += [f"<!-- {error} -->", *lines[item.line - 1 : item.last_line]]
            if seen:
                unsaved.append(_reloaded(desk, seen))
    if stray := _stray_lines(lines, items):
        errors.append(InvalidInput('Some text is in no item. Start it with "- " to save it.'))
        rest += [f"<!-- {errors[-1]} -->", "", *stray]
    # An item that lost its bullet or its own line must not be taken for deleted.
    astray = shared_file_format.keys_in("\n".join(stray))
    for key, seen in unclaimed.items():
        if key in still_there:
            unsaved.append(seen)
            if key not in astray:
                errors.append(InvalidInput(f"{seen.short_id} ran into other text, so it is kept."))
                rest += [
                    f"<!-- {errors[-1]} -->",
                    shared_file_format.written(key, Content.of(seen)),
                ]
            continue
        try:
            with desk.change(actor) as change:
                edit_and_retire.mark_stale(change, edit_and_retire.require_unchanged(change, seen))
            counts["retired"] += 1
        except MemdeskError as error:
            errors.append(error)
    text = _masked(desk, "\n".join([_AGAIN, *rest, ""]))
    again = EditorPage(text, tuple(unsaved), given.is_global) if rest else None
    return BulkEditResult(+counts, tuple(errors), again)


def _add(desk: Desk, actor: Actor, content: Content, is_global: bool) -> bool:
    new = content.onto(new_memories.from_draft(desk, actor, content.draft))
    written = new_memories.write(desk, actor, new, keeps_scope=is_global)
    return written.outcome is model.Outcome.SAVED


def _edit(desk: Desk, actor: Actor, seen: Memory, content: Content) -> bool:
    was = Content.of(seen)
    if content == was:
        return False
    if content.valid != was.valid:
        raise InvalidInput(f"Give {seen.short_id} other dates with: memdesk fact update")
    text = None if content.text == was.text else content.text
    wanted = Edit(text=text, type=content.type, tags=content.tags, context=content.context or "")
    wanted = wanted.setting(content)
    with desk.change(actor) as change:
        edit_and_retire.edit(change, edit_and_retire.require_unchanged(change, seen), wanted)
    return True


def _reloaded(desk: Desk, seen: Memory) -> Memory:
    with desk.database.read() as db:
        return desk.memories.get(db, seen.id)


def _stray_lines(lines: list[str], items: list[shared_file_format.ListItem]) -> list[str]:
    """Text outside any item or comment, which somebody may have meant to keep."""
    outside = list(lines)
    for item in items:
        outside[item.line - 1 : item.last_line] = [""] * (item.last_line - item.line + 1)
    return [line for line in _COMMENT.sub("", "\n".join(outside)).split("\n") if line.strip()]


def _masked(desk: Desk, text: str) -> str:
    with desk.database.read() as db:
        return desk.guard.mask(db, text, doubts=False)
