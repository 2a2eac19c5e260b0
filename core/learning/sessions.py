"""Finds a project's past sessions in every client, and what the person typed in them."""

import heapq
import os
from collections import deque
from collections.abc import Callable, Iterator
from functools import cache
from pathlib import Path
from typing import NamedTuple

from memdesk.core.clients import CLIENTS
from memdesk.core.clients.transcripts import Transcript, Turn, typed_in
from memdesk.core.desk import Desk
from memdesk.core.git.repository import (
    common_folder,
    git,
    normalise_remote,
    real_path,
    work_tree_of,
)
from memdesk.core.model import session_handle
from memdesk.core.store import project_rows
from memdesk.core.text.limits import valid_text

LONGEST_PROMPT = 20_000
"""How much of a prompt is read. The rest of a longer one is something pasted."""


class TypedPrompt(NamedTuple):
    """Something that the person typed. It may hold a secret."""

    at: float
    client: str
    """Its title."""
    session: str
    """Its handle."""
    text: str


_heard: deque[TypedPrompt] = deque(maxlen=200)
"""The latest prompts that this process's hooks were told of. They are never written."""


def of_project(desk: Desk, since: float = 0) -> Iterator[tuple[str, Transcript]]:
    """The sessions that began in the desk's project and were saved since, each with its client."""
    if desk.made_up_sessions is not None:
        yield from desk.made_up_sessions
        return
    is_here = in_project(desk)
    for client in CLIENTS.values():
        for transcript in client.transcripts():
            if transcript.modified >= since and is_here(transcript.folder, transcript.remote):
                yield client.title, transcript


def oldest_prompts(desk: Desk, since: float, most: int) -> tuple[list[TypedPrompt], int]:
    """The first few prompts of the project since a time, in order, and how many there are."""
    is_here, total = in_project(desk), 0

    def prompts() -> Iterator[TypedPrompt]:
        nonlocal total
        for client, transcript in of_project(desk, since):
            for turn in transcript.prompts():
                prompt = _prompt(client, transcript, turn)
                is_new = prompt.text and not turn.is_scripted and prompt.at >= since
                # A session may have moved on to another project.
                if is_new and (turn.folder in ("", transcript.folder) or is_here(turn.folder)):
                    total += 1
                    yield prompt

    found = heapq.nsmallest(most, prompts(), key=lambda prompt: prompt.at)
    # A fork repeats its parent's records.
    distinct = list({(each.at, each.text): each for each in found}.values())
    return distinct, total - (len(found) - len(distinct))


def hear(session: str, at: float, typed: str) -> None:
    """Keep a prompt in memory, since its transcript may be late or unreadable."""
    _heard.append(TypedPrompt(at, "", session, _usable(typed_in(typed))))


def of_session(session_id: str) -> Iterator[TypedPrompt]:
    """What the person has typed in one session."""
    handle = session_handle(session_id)
    yield from (prompt for prompt in _heard.copy() if prompt.session == handle)
    for client in CLIENTS.values():
        for transcript in client.transcripts(session_id):
            if transcript.session == session_id:
                turns = (turn for turn in transcript.prompts() if turn.typed)
                yield from (_prompt(client.title, transcript, turn) for turn in turns)


def _prompt(client: str, transcript: Transcript, turn: Turn) -> TypedPrompt:
    at = turn.at or transcript.modified
    return TypedPrompt(at, client, session_handle(transcript.session), _usable(turn.typed))


def _usable(typed: str) -> str:
    return valid_text(typed[:LONGEST_PROMPT]).strip()


def in_project(desk: Desk) -> Callable[..., bool]:
    """A test of whether a folder lies in the project: in any work tree or clone that is known.

    For one that is gone, the remote that is given decides. With none, git may still list it.
    """
    with desk.database.read() as db:
        project = desk.project(db)
        keys = project_rows.keys_of_kind(db, project, "folder") if project else []
        origin = desk.repository.remotes[:1] if desk.repository else ()
        # Projects that a person has named apart may share a remote, which then proves nothing.
        origin = [it for it in origin if len(project_rows.projects_with_key(db, "remote", it)) < 2]
    own = {*map(Path, keys), *([desk.repository.folder] if desk.repository else ())}
    listed = git(desk.work_tree, "worktree", "list", "--porcelain") if desk.work_tree else ""

    @cache
    def is_here(folder: str, remote: str = "") -> bool:
        if not folder.startswith("/") or not (folder + remote).isprintable():
            return False
        path = real_path(Path(folder))
        if remote and not os.path.lexists(path):  # It may have been another's clone inside ours.
            return normalise_remote(remote, Path("/")) in origin
        if top := work_tree_of(path):
            return common_folder(top) in own
        above = (path, *path.parents)
        if not own.isdisjoint(above):  # A folder that a person has named.
            return True
        return any(f"worktree {it}\n" in listed and not os.path.lexists(it) for it in above)

    return is_here
