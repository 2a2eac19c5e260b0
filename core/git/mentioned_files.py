"""Records the files and identifiers that a memory names, so that Tidy can tell when they go.

A name counts only if the repository held it when the memory was last worded.
"""

from bisect import bisect_right
from collections import defaultdict
from collections.abc import Callable, Iterable, Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass
from datetime import datetime, timedelta
from functools import cache, cached_property, partial
from itertools import accumulate
from pathlib import Path

from memdesk.core.git import file_history
from memdesk.core.git.file_history import FileTree, GitFailed
from memdesk.core.git.repository import git, head
from memdesk.core.model import Memory, Name, Status
from memdesk.core.model.review import ProposalKind
from memdesk.core.store import memory_rows, proposal_rows, tidy_rows
from memdesk.core.store.database import Database
from memdesk.core.store.tidy_rows import NameLocation
from memdesk.core.text import mentions
from memdesk.core.text.similarity import text_hash

# So lately that the work tree, with what is not yet committed, is what its writer saw.
_JUST_NOW = timedelta(minutes=1)
_WORK_TREE = ""
_MOST_BLAMED = 30

_Naming = tuple[Memory, list[Name]]


@dataclass
class MentionRecorder:
    """Looks up in one work tree's history what memories name, and stores what it finds."""

    database: Database
    top: Path
    now: datetime
    is_safe: Callable[[str], bool]
    """The guard's word on a file's path, which is about to be stored."""

    def record(
        self, memories: Iterable[Memory], most_commits: int | None, wait: bool = True
    ) -> bool:
        """Record what some of this project's memories name, looking into a few commits at most.

        Returns False if some memories are left for later.
        """
        groups: dict[str | None, list[_Naming]] = defaultdict(list)
        for memory, names, worded_at in self._due(memories):
            is_fresh = abs(self.now - worded_at) < _JUST_NOW
            groups[_WORK_TREE if is_fresh else self._commit_at(worded_at)].append((memory, names))
        commits = sorted(groups, key=bool)[:most_commits]
        for commit in commits:
            self._record_at(commit, groups[commit], wait)
        return len(commits) == len(groups)

    def _due(self, memories: Iterable[Memory]) -> list[tuple[Memory, list[Name], datetime]]:
        naming = []
        for memory in memories:
            # A passage is its document's to keep true, and an exposed secret must not be copied.
            is_skipped = memory.is_passage or memory.exposed
            if memory.status in (Status.ACTIVE, Status.PENDING) and not is_skipped:
                names = mentions.names_in(memory.text, memory.paths, str(self.top))
                if names:
                    naming.append((memory, names))
        if not naming:
            return []
        due = []
        with self.database.read() as db:
            for memory, names in naming:
                asks = memory.status is Status.PENDING and proposal_rows.get(db, memory.id)
                is_question = asks and asks.kind in (ProposalKind.RETRACTION, ProposalKind.GROUP)
                if not (is_question or tidy_rows.has_recorded_mentions(db, memory)):
                    edits = (each.replaced_at for each in memory_rows.revisions(db, memory.id))
                    due.append((memory, names, max([memory.created_at, *edits])))
        return due

    def _record_at(self, commit: str | None, group: Sequence[_Naming], wait: bool) -> None:
        locations: dict[str, dict[Name, NameLocation]] = {memory.id: {} for memory, _ in group}
        if commit is not None:  # Or else it is older than all that git has.
            self._look(commit, group, locations)
        if commit == _WORK_TREE:
            for written_in, imported in self._by_line(group, locations):
                # The names that it is asked for are gone, so they were in a file that has changed.
                changed = file_history.files_changed_since(self.top, written_in)
                self._look(written_in, imported, locations, only=changed)
        with self.database.write(wait=wait, synced=False) as db:
            for memory, _ in group:
                tidy_rows.record_mentions(db, memory, locations[memory.id])

    def _look(
        self,
        commit: str,
        group: Sequence[_Naming],
        locations: Mapping[str, dict[Name, NameLocation]],
        only: list[str] | None = None,
    ) -> None:
        found = {}
        # A partial clone may lack an old commit's files. Then nothing of it can go missing.
        with suppress(GitFailed):
            snapshot = FileTree(self.top, commit or None, only)
            found = snapshot.locate(name for _, names in group for name in names)
        safe = set(filter(self.is_safe, set(found.values())))
        base = commit or (head(self.top) if found else None)
        work_tree = None if commit else tidy_rows.work_tree_key(self.top)
        for memory, names in group:
            for name in (each for each in names if found.get(each) in safe):
                locations[memory.id][name] = NameLocation(found[name], base, work_tree)

    def _by_line(
        self, group: Sequence[_Naming], locations: Mapping[str, dict[Name, NameLocation]]
    ) -> list[tuple[str, list[_Naming]]]:
        """A rule is as old as its lines, however new its import. So for the names that are not
        there now, the commit that last wrote those lines.
        """
        blame = cache(partial(file_history.commits_by_line, self.top))
        groups: dict[str, list[_Naming]] = defaultdict(list)
        for memory, names in group:
            seen = {name.text for name in locations[memory.id]}
            lacking = [name for name in names if name.text not in seen]
            is_as_imported = memory.source_hash == text_hash(memory.text).hex()
            if lacking and is_as_imported and memory.source and (memory.place or "").isdecimal():
                first = int(memory.place or 0) - 1
                lines = blame(memory.source)[first : first + memory.text.count("\n") + 1]
                _, commit = max(lines, default=(0, ""))
                if commit:
                    groups[commit].append((memory, lacking))
        return sorted(groups.items(), key=lambda each: -len(each[1]))[:_MOST_BLAMED]

    def _commit_at(self, moment: datetime) -> str | None:
        times, commits = self._timeline
        at = bisect_right(times, moment.timestamp())
        return commits[at - 1] if at else None

    @cached_property
    def _timeline(self) -> tuple[list[int], list[str]]:
        """This branch's commits, oldest first, with times that never go back."""
        words = git(self.top, "rev-list", "--first-parent", "--timestamp", "HEAD").split()
        times = list(accumulate(map(int, words[::2]), min))
        return times[::-1], words[1::2][::-1]
