"""Which files are followed from a folder, which have changed, and what became of their memories.

It runs at every prompt, so it loads no parser.
"""

import json
import os
from pathlib import Path

from memdesk.config.private_files import MISSING, signature
from memdesk.core.desk import Change, Desk
from memdesk.core.model import SHARED_FILE, Memory, Status
from memdesk.core.model.imports import FileRole
from memdesk.core.model.review import ProposalKind
from memdesk.core.store import memory_rows, proposal_rows, source_rows
from memdesk.core.store.database import Connection
from memdesk.core.store.source_rows import FollowedFile, WorkTreeCopy

_LONGEST_CHAIN = 1000


def copies_here(desk: Desk, *roles: FileRole, folders: bool = False) -> list[WorkTreeCopy]:
    """For each followed file, or folder, with one of these roles, the copy that counts here."""
    current, _ = _copies(desk)
    return [it for it in current if it.source.role in roles and it.source.is_folder == folders]


def changed_copies(desk: Desk) -> tuple[list[WorkTreeCopy], list[WorkTreeCopy]]:
    """The copies that have changed since they were read, and those whose work tree is gone."""
    current, abandoned = _copies(desk)
    return list(filter(has_changed, current)), abandoned


def has_changed(copy: WorkTreeCopy) -> bool:
    """Whether a file has changed. A folder's signature holds one for each folder within it."""
    if copy.source.is_folder and copy.signature:
        within = json.loads(copy.signature)
        return any(signature(copy.file / name) != old for name, old in within.items())
    return signature(copy.file) != copy.signature


def _copies(desk: Desk) -> tuple[list[WorkTreeCopy], list[WorkTreeCopy]]:
    with desk.database.read() as db:
        project = desk.project(db)
        followed = source_rows.followed_from(db, project)
    top = desk.work_tree
    here = project.id if project else None
    if top and not any(source.role is FileRole.SHARED for source in followed):
        # The shared file is followed unasked, from when it is first there.
        shared = FollowedFile(FileRole.SHARED, here, Path(SHARED_FILE), project, SHARED_FILE)
        followed[shared] = [WorkTreeCopy(shared, top, MISSING)]
    tops = {copy.top for copies in followed.values() for copy in copies if copy.top}
    removed = {each for each in tops if not os.path.lexists(each / ".git")}
    current, abandoned = [], []
    for source, copies in followed.items():
        if top and (source.role is FileRole.SHARED or source.repository == (here or "")):
            own = (copy for copy in copies if copy.top == top)
            current.append(next(own, None) or WorkTreeCopy(source, top))
            abandoned += [copy for copy in copies if copy.top in removed]
        else:
            current += [copy for copy in copies if copy.top not in removed][:1]
    return current, abandoned


def was_accepted(memory: Memory) -> bool:
    """Whether the memory has been in use, or a person has granted what it asked."""
    return memory.status not in (Status.PENDING, Status.REJECTED) and not memory.is_withdrawn


def successor(db: Connection, memory_id: str, *, past_proposals: bool = False) -> Memory | None:
    """What a memory has become: itself, its last replacement, or the memory that it edited."""
    memory = memory_rows.find(db, memory_id)
    for _ in range(_LONGEST_CHAIN):  # A merge could close a chain into a loop.
        if memory is None or memory.status is Status.ACTIVE:
            break
        following = memory.superseded_by
        if memory.status is Status.APPLIED or (past_proposals and not was_accepted(memory)):
            asked = proposal_rows.get(db, memory.id)
            following = asked.target if asked and asked.kind is not ProposalKind.PROMOTION else None
        if following is None:
            break
        memory = memory_rows.find(db, following)
    return memory


def in_use(change: Change, memory_id: str) -> Memory | None:
    """The memory that agents are given in this one's place, also if it waits or was rejected."""
    memory = successor(change.db, memory_id, past_proposals=True)
    return memory if memory and memory.status is Status.ACTIVE else None
