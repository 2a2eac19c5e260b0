"""Finds the outdated memories: those that name something which has left the work tree.

`check` keeps a verdict on each name that a memory mentions. `NameChecker` finds the names that are
missing, and `NameHistory` asks git when one went and what it is called now.

A hurried check is a step of every search. While nothing has changed it starts no process, and
when something has, it looks only at the names whose files changed.
"""

import os
import re
import sys
import zlib
from array import array
from collections import defaultdict
from collections.abc import Callable, Container, Sequence
from contextlib import suppress
from dataclasses import replace
from itertools import pairwise
from pathlib import Path

from memdesk.core.desk import Desk
from memdesk.core.errors import MemdeskError
from memdesk.core.git import file_history, repository
from memdesk.core.git.file_history import FileTree, GitFailed
from memdesk.core.git.repository import entries, git_folder, git_output
from memdesk.core.model import Name, NameKind, Project
from memdesk.core.store import memory_rows, tidy_rows
from memdesk.core.store.tidy_rows import MentionedName, NameCheck, NameState, Verdict, work_tree_key

WATCHED = 200
"""For so many of the newest names, a hurried check also sees a change that is not staged."""
_MEMORIES_AT_ONCE = 500
_NAMES_IN_A_HURRY = 2000
_COMMITS_IN_A_HURRY = 8
# The index of about 5,000 files. Past it, reading an old commit is no job for a search.
_LARGE_INDEX = 500_000
_QUESTIONS_IN_A_HURRY = 40
_PATHS = (NameKind.FILE, NameKind.FOLDER)
_UNCOMMITTED = ""
"""In the place of a commit: the change that is only on the disk or staged."""
_MOST_MOVES = 8
_MOST_COMPARED = 50
_LONGEST_COMPARED = 1000
_PLAIN = ("--no-color", "--no-ext-diff", "--no-textconv")
_LOG = ("log", "--ignore-missing", "--no-show-signature", "--no-renames", "--no-follow", *_PLAIN)


def check(desk: Desk, *, hurried: bool) -> bool:
    """Bring the verdicts on mentioned names up to date, and tell whether one changed.

    It never fails: what it could not do is left for the next check.
    """
    if desk.work_tree is None or not desk.database.is_writable:
        return False
    with desk.database.read() as db:
        projects = desk.projects_by_top(db)
    has_changed = False
    for top, project in projects.items():
        with suppress(MemdeskError):
            _note_new_memories(desk, top, project, hurried)
            has_changed |= _update_verdicts(desk, top, project, hurried)
    return has_changed


def _note_new_memories(desk: Desk, top: Path, project: Project, hurried: bool) -> None:
    """Record what the memories mention that no write here has seen: older and merged ones."""
    while True:
        with desk.database.read() as db:
            marks = tidy_rows.unseen_changes(db, project.id, _MEMORIES_AT_ONCE)
            if not marks or (hurried and _is_large(top)):
                return
            own = memory_rows.at_rows(db, [row for _, row, is_own in marks if is_own])
        commits = _COMMITS_IN_A_HURRY if hurried else None
        if own and not desk.mention_recorder(top).record(own, commits, wait=not hurried):
            return
        with desk.database.write(wait=not hurried, synced=False) as db:
            tidy_rows.move_mark(db, project.id, marks[-1][:2])
        if hurried:
            return


def _update_verdicts(desk: Desk, top: Path, project: Project, hurried: bool) -> bool:
    """Check the names of one work tree, and tell whether a verdict changed."""
    key = tidy_rows.work_tree_key(top)
    with desk.database.read() as db:
        newest = tidy_rows.last_mention_number(db, project.id)
        if not newest:
            return False
        last, has_due = tidy_rows.last_check(db, key), tidy_rows.has_due(db, key)
        watched = tidy_rows.watched_files(db, project.id, key, WATCHED)
    # Taken before anything is looked at, so that a change made meanwhile is seen next time.
    git_stamp = _change_stamp(*_git_files(top))
    stamps = {_change_stamp(f"{top}/{found_in}"): found_in for found_in in watched}
    known = set(array("I", last.stamps))
    touched = {found_in for stamp, found_in in stamps.items() if stamp not in known}
    git_changed = git_stamp not in known
    if hurried and not (git_changed or touched or has_due or last.noted < newest):
        return False

    checker = NameChecker(top, last.head, git_changed or not hurried, hurried, desk.guard.passes)
    # Mentions are numbered. A hurried check takes up only some of those added since the last.
    first = last.noted if hurried and checker.changed is not None else 0
    until = min(newest, first + (_NAMES_IN_A_HURRY if hurried else sys.maxsize))
    touched |= checker.changed or set()
    with desk.database.read() as db:
        names = tidy_rows.mentions_to_check(db, project.id, key, touched, (first, until))
    verdicts = checker.changes(names, touched, range(first + 1, until + 1))
    done = NameCheck(checker.head, array("I", sorted([git_stamp, *stamps])).tobytes(), until)
    if verdicts or done != last:
        with desk.database.write(wait=not hurried, synced=False) as db:
            if tidy_rows.last_check(db, key) == last:  # Or another process has a later word.
                tidy_rows.record_check(db, key, done, verdicts)
    return bool(verdicts)


def _git_files(top: Path) -> list[str]:
    """Git's own files, of which one changes with every commit, checkout and staging."""
    own = git_folder(top)
    return [f"{own}/{name}" for name in ("index", "HEAD", "logs/HEAD", "reftable/tables.list")]


def _is_large(top: Path) -> bool:
    with suppress(OSError):
        return os.stat(_git_files(top)[0]).st_size > _LARGE_INDEX  # noqa: PTH116
    return False


def _change_stamp(*files: str) -> int:
    """A number that changes when one of the files does."""
    facts: list[object] = [*files]
    for file in files:
        with suppress(OSError, ValueError):
            status = os.lstat(file)
            facts += [status.st_ino, status.st_size, status.st_mtime_ns, status.st_ctime_ns]
    return zlib.crc32(ascii(facts).encode())


class NameChecker:
    """Decides which names are missing from a work tree, by the cheapest question that can tell."""

    def __init__(
        self,
        top: Path,
        earlier_head: str | None,
        git_changed: bool,
        hurried: bool,
        is_safe: Callable[[str], bool],
    ) -> None:
        """`git_changed` says that HEAD or the index may differ from the last check's."""
        self._top = top
        self._git_changed = git_changed
        self._hurried = hurried
        self._is_safe = is_safe
        self.head = repository.head(top) if git_changed else earlier_head
        self.changed = self._changed_since(earlier_head) if git_changed else set()
        """The files that are committed or staged otherwise than before. None if it is not known."""
        self._has_grown = earlier_head is not None and (
            earlier_head == self.head
            or file_history.common_ancestor(top, earlier_head) == earlier_head
        )
        self._history = NameHistory(top, self.head, earlier_head if self._has_grown else None)

    def changes(
        self, names: Sequence[MentionedName], touched: Container[str], new: Container[int]
    ) -> dict[int, Verdict | None]:
        """The verdicts that differ from the stored ones. None is for a name back in its file."""
        verdicts: dict[MentionedName, Verdict | None] = {}
        lost, still_missing = [], []
        for mention in names:
            is_suspect = mention.found_in in touched or mention.number in new
            if is_suspect and is_on_disk(self._top, mention.name, mention.found_in):
                verdicts[mention] = _verdict_when_present(mention, mention.found_in)
            elif mention.is_missing:
                still_missing.append(mention)
            elif is_suspect:
                lost.append(mention)
        # What was missing before can have come back only in a file that has changed.
        among = sorted(self.changed) if self._hurried and self.changed is not None else None
        for group, only in ((lost, None), (still_missing, among)):
            found = self._locate(group, only)
            for mention in group:
                found_in = found.get(mention)
                if found_in:
                    verdicts[mention] = _verdict_when_present(mention, found_in)
                elif found_in is not None and not self._is_settled(mention, touched):
                    verdicts[mention] = self._explain(mention)
        return {it.number: verdict for it, verdict in verdicts.items() if verdict != it.verdict}

    def _changed_since(self, commit: str | None) -> set[str] | None:
        if commit is None:
            return None
        listing = ("diff", "--cached", "--name-only", "-z", "--no-renames", "--no-ext-diff")
        output = git_output(self._top, *listing, commit, "--")
        return None if output is None else set(entries(output))

    def _locate(
        self, group: Sequence[MentionedName], only: list[str] | None
    ) -> dict[MentionedName, str]:
        """The file that now shows each, or an empty path. Nothing, if git could not say."""
        with suppress(GitFailed):
            found = FileTree(self._top, only=only).locate(mention.name for mention in group)
            safe = set(filter(self._is_safe, set(found.values())))
            files = {mention: found.get(mention.name, "") for mention in group}
            return {
                mention: found_in if _still_matches(mention, found_in) else ""
                for mention, found_in in files.items()
                if not found_in or found_in in safe
            }
        return {}

    def _is_settled(self, mention: MentionedName, touched: Container[str]) -> bool:
        """Whether git would explain it as it did before."""
        verdict = mention.verdict
        if verdict is None or verdict.state in (NameState.MOVED, NameState.DUE):
            return False
        if not self._git_changed:
            return mention.found_in not in touched
        if not (verdict.went_in and self._has_grown):
            return False
        new_name = Name(mention.name.kind, verdict.new_name or "")
        return verdict.new_place is None or is_on_disk(self._top, new_name, verdict.new_place)

    def _explain(self, mention: MentionedName) -> Verdict:
        """Ask git what became of a missing name, unless a hurried check has asked enough."""
        if self._hurried and self._history.questions >= _QUESTIONS_IN_A_HURRY:
            return Verdict(NameState.DUE, mention.found_in)
        try:
            verdict = self._history.explain(mention)
        except GitFailed:  # Asking again at once would make every search as slow as this one.
            return Verdict(NameState.ELSEWHERE, mention.found_in)
        if all(map(self._is_safe, filter(None, (verdict.new_name, verdict.new_place)))):
            return verdict
        return replace(verdict, new_name=None, new_place=None)


def _verdict_when_present(mention: MentionedName, found_in: str) -> Verdict | None:
    return None if found_in == mention.first_found_in else Verdict(NameState.MOVED, found_in)


def _still_matches(mention: MentionedName, found_in: str) -> bool:
    """Tell whether a file shows the name.

    A path that was written from the top is wrong once it is only the end of a longer one.
    """
    name = mention.name
    if name.kind is NameKind.FOLDER or (name.kind is NameKind.FILE and "/" in name.text):
        was_whole = f"{mention.first_found_in}/".startswith(f"{name.text}/")
        return f"{found_in}/".startswith(f"{name.text}/") or not was_whole
    return True


class NameHistory:
    """Asks git what became of the names that a work tree lacks. It asks no question twice."""

    def __init__(self, top: Path, head: str | None, earlier_head: str | None) -> None:
        """`earlier_head` is the commit of the last check, if this branch has grown from it."""
        self._top, self._head, self._earlier_head = top, head, earlier_head
        self._answers: dict[tuple[str, ...], str] = {}
        self._moves: dict[str, dict[str, str]] = {}
        self.questions = 0

    def explain(self, mention: MentionedName) -> Verdict:
        """Follow a name from move to move, until it is found again or the trail ends."""
        name, found_in, since = mention.name, mention.found_in, mention.base
        went_in: str | None = None
        for _ in range(_MOST_MOVES):
            step = self._removal(name, found_in, since)
            if step is None:
                break
            moved = self._successor(name, found_in, step)
            has_lost_name = moved is None or moved[0] != mention.name
            if went_in is None and has_lost_name:
                went_in = step
            if moved is None:
                break
            name, found_in = moved
            if has_lost_name and self._is_there(name, found_in):
                commit = went_in or None
                return Verdict(NameState.GONE, mention.found_in, commit, name.text, found_in)
            if step == _UNCOMMITTED:
                break
            since = step
        if went_in is None and self._may_be_elsewhere(mention):
            return Verdict(NameState.ELSEWHERE, mention.found_in)
        return Verdict(NameState.GONE, mention.found_in, went_in or None)

    def _is_there(self, name: Name, found_in: str) -> bool:
        """Tell whether a name is on the disk, or in a part that a sparse checkout leaves out."""
        return is_on_disk(self._top, name, found_in) or (
            self._ask("ls-files", "-t", "--", found_in).startswith("S")
        )

    def _removal(self, name: Name, found_in: str, since: str | None) -> str | None:
        """The commit of this branch that took it from there, after the memory was written."""
        if self._head is None:
            return None
        removals = self._lately_removed() if name.kind is NameKind.FILE else {}
        if found_in in removals:
            return removals[found_in]
        place = _git_path(name, found_in)
        if name.kind in _PATHS:
            is_in_head = bool(self._ask("ls-tree", self._head, "--", place))
        else:
            is_in_head = file_history.text_has_name(name, self._text(self._head, place))
        if is_in_head:
            return _UNCOMMITTED
        only = "--diff-filter=D" if name.kind in _PATHS else _pickaxe(name)
        earlier = ["--not", since] if since else []
        return self._last_commit(only, self._head, *earlier, "--", place) or None

    def _lately_removed(self) -> dict[str, str]:
        """The commit that removed each file since the last check, all from one question."""
        if self._earlier_head in (None, self._head):
            return {}
        span = f"{self._earlier_head}..{self._head}"
        listing = ("--max-count=200", "--name-status", "-z", "--format=%x01%H")
        last: dict[str, tuple[str, str]] = {}
        for entry in self._ask(*_LOG, *listing, span, "--").split("\x01")[:0:-1]:
            commit, *words = entry.split("\0")
            for status, path in zip(words[::2], words[1::2], strict=False):
                last[path] = status.strip(), commit
        return {path: commit for path, (status, commit) in last.items() if status == "D"}

    def _may_be_elsewhere(self, mention: MentionedName) -> bool:
        """Tell whether a name that no commit here removed may belong to another branch."""
        if mention.work_tree != work_tree_key(self._top):
            return True
        name = mention.name
        only = "--diff-filter=AD" if name.kind in _PATHS else _pickaxe(name)
        here = ["--not", self._head] if self._head else []
        place = _git_path(name, mention.found_in)
        return bool(self._last_commit(only, "--all", *here, "--", place))

    def _successor(self, name: Name, found_in: str, step: str) -> tuple[Name, str] | None:
        """What it became in that step, with a file that shows it."""
        moves = self._moves_in(step)
        if name.kind is NameKind.FOLDER:
            return _moved_folder(name, _git_path(name, found_in), moves)
        new = moves.get(found_in)
        if name.kind is NameKind.FILE:
            return (_shortened_alike(name, found_in, new), new) if new else None
        before = self._text(f"{step}^" if step else "HEAD", found_in)
        place = new or found_in
        after = self._text(step, place) if step else file_history.text_on_disk(self._top, place)
        if file_history.text_has_name(name, after):
            return name, place
        if step:  # The same commit may have moved it to another file.
            changed = self._ask("diff", *_PLAIN, "--name-only", "-z", f"{step}^", step, "--")
            self.questions += 1
            held = FileTree(self._top, step, entries(changed)).locate([name])
            if held:
                return name, held[name]
        word = _word_in_its_place(name, before, after)
        return (Name(name.kind, word), place) if word else None

    def _moves_in(self, step: str) -> dict[str, str]:
        """The new path of each file that a commit, or the staged change, renamed."""
        if step not in self._moves:
            sides = (f"{step}^", step) if step else ("--cached", "HEAD")
            listing = (*_PLAIN, "--diff-filter=R", "--name-status", "-z", *sides, "--")
            try:
                words = self._ask("diff", "--find-renames", *listing).split("\0")
            except GitFailed:  # A partial clone lacks the old contents, but has their hashes.
                words = self._ask("diff", "--find-renames=100%", *listing).split("\0")
            self._moves[step] = dict(zip(words[1::3], words[2::3], strict=False))
        return self._moves[step]

    def _last_commit(self, *arguments: str) -> str:
        options = ("--full-history", "--pickaxe-regex", "--max-count=1", "--format=%H", "-s")
        return self._ask(*_LOG, *options, *arguments).strip()

    def _text(self, commit: str, path: str) -> str:
        entry = self._ask("ls-tree", commit, "--", path).split()
        return self._ask("cat-file", "blob", entry[2]) if entry[1:2] == ["blob"] else ""

    def _ask(self, *arguments: str) -> str:
        if arguments not in self._answers:
            self.questions += 1
            self._answers[arguments] = file_history.ask(self._top, *arguments)
        return self._answers[arguments]


def is_on_disk(top: Path, name: Name, found_in: str) -> bool:
    """Tell, without git, whether the file is on the disk and still shows the name."""
    if name.kind in _PATHS:
        return os.path.lexists(top / found_in)
    return file_history.text_has_name(name, file_history.text_on_disk(top, found_in))


def _git_path(name: Name, found_in: str) -> str:
    """The path that git is asked about: a folder's own, and otherwise the file's."""
    if name.kind is not NameKind.FOLDER:
        return found_in
    return found_in[: f"/{found_in}".find(f"/{name.text}/")] + name.text


def _pickaxe(name: Name) -> str:
    """git log's option for the commits that add or remove the name as a whole word."""
    edge = "[^A-Za-z0-9_]" if name.kind is NameKind.IDENTIFIER else "[^A-Za-z0-9_-]"
    return f"-S(^|{edge}){name.text.replace('.', '[.]')}({edge}|$)"


def _shortened_alike(name: Name, old: str, new: str) -> Name:
    """The new path, as much shortened as the old one was in the memory."""
    if name.kind is NameKind.FILE and "/" not in name.text:
        return Name(name.kind, new.rpartition("/")[2])
    return Name(name.kind, new.removeprefix(old.removesuffix(name.text)))


def _moved_folder(name: Name, folder: str, moves: dict[str, str]) -> tuple[Name, str] | None:
    """A folder's new name and a file in it, if most of its files moved there together."""
    own = {old[len(folder) :]: new for old, new in moves.items() if old.startswith(f"{folder}/")}
    homes = defaultdict(list)
    for rest, new in own.items():
        if new.endswith(rest):
            homes[new.removesuffix(rest)].append(new)
    for home, files in homes.items():
        if 2 * len(files) > len(own):
            return _shortened_alike(name, folder, home), files[0]
    return None


def _word_in_its_place(name: Name, before: str, after: str) -> str | None:
    """The one new word that stands, on a line that is otherwise the same, where the name stood."""
    word = r"\w+" if name.kind is NameKind.IDENTIFIER else r"\w(?:[\w:./-]*\w)?"
    old_name = re.compile(rf"(?<![\w-]){re.escape(name.text)}(?![\w-])")
    # A bare `def f():` says little, so the line after it must be the same too.
    pairs = [
        f"\n{line}\n{following}\n"
        for line, following in pairwise([*before.splitlines(), ""])
        if old_name.search(line) and len(line + following) <= _LONGEST_COMPARED
    ]
    new_text = "\n".join(["", *after.splitlines(), "", ""])
    found = set()
    for pair in pairs[:_MOST_COMPARED]:
        around = map(re.escape, old_name.split(pair, maxsplit=1))
        found.update(re.findall(f"({word})".join(around), new_text))
    found -= set(re.findall(word, before))
    return found.pop() if len(found) == 1 else None
