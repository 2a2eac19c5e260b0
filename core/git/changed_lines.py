"""The lines that a change adds to each file: an agent's edit, or what git sees as changed."""

import codecs
import operator
import os
import re
from collections.abc import Callable, Sequence
from itertools import takewhile
from pathlib import Path
from typing import NamedTuple

from memdesk.core.errors import InvalidInput
from memdesk.core.git.repository import entries, git, git_folder, git_output, head
from memdesk.core.model.triggers import FileEdit
from memdesk.core.text.text_files import text_or_nothing

_OTHER_SIDES = ("MERGE_HEAD", "CHERRY_PICK_HEAD", "REBASE_HEAD")
_HUNK = re.compile(r"@@ \S+ \+(\d+)")
# They undo whatever the user's settings would change in a patch.
_PLAIN_PATCH = (
    *("--unified=0", "--inter-hunk-context=0", "--find-renames", "--no-prefix", "--no-color"),
    *("--no-ext-diff", "--no-textconv", "--ignore-submodules"),
)


class ChangedFile(NamedTuple):
    """The lines that a file gains and loses. A line that only moves is in both."""

    path: str
    """From the repository's top."""
    added: list[tuple[int, str]]
    """Each with its number in the new file, or with 0 where that is not known."""
    removed: list[str]


def of_edits(path: str, edits: Sequence[FileEdit], *, is_past: bool = False) -> ChangedFile:
    """Try a tool's edits on one file's text, since an edit may replace only a part of a line."""
    before = after = "" if is_past else _text(Path(edits[0].path))
    unplaced = ChangedFile(path, [], [])
    for edit in edits:
        new = edit.new.replace("\r\n", "\n")
        old = (edit.old or "").replace("\r\n", "\n")
        if edit.old is None or not (old or after):
            after = new
        elif old and old in after:
            after = after.replace(old, new, -1 if edit.replaces_all else 1)
        else:  # Some clients match loosely, and a notebook's cell is not in its file as it is.
            unplaced.added.extend((0, line) for line in _lines(new))
            unplaced.removed.extend(_lines(old))
    old_lines, new_lines = _lines(before), _lines(after)
    same = _same_start(old_lines, new_lines)
    same_end = _same_start(old_lines[same:][::-1], new_lines[same:][::-1])
    added = list(enumerate(new_lines, 1))[same : len(new_lines) - same_end]
    removed = old_lines[same : len(old_lines) - same_end]
    return ChangedFile(path, added + unplaced.added, removed + unplaced.removed)


def as_new(top: Path, path: str) -> ChangedFile:
    """A file of the work tree, as if all of its lines were being added."""
    return ChangedFile(path, list(enumerate(_lines(_text(top / path)), 1)), [])


def all_paths(top: Path) -> set[str]:
    """The files of a work tree that git does not ignore."""
    return _untracked(top, "--cached")


def change_times(top: Path) -> dict[str, float]:
    """When each file that differs from HEAD last changed. Outside git, none does."""
    options = ("--porcelain", "-z", "--untracked-files", "--no-renames", "--ignore-submodules")
    listing = git_output(top, "--no-optional-locks", "status", *options, seconds=120)
    # Each entry is two letters of status, a space and the path.
    paths = [entry[3:] for entry in entries(listing)]
    return {path: changed_at(top / path) for path in paths}


def in_git(
    top: Path,
    since: str | None = None,
    *,
    staged: bool = False,
    new: bool = True,
    is_wanted: Callable[[str], bool],
) -> list[ChangedFile]:
    """The changes since HEAD, or since this branch left the revision `since`.

    They are those of the index, or else of the work tree, with its untracked files if `new`.
    """
    base = base_commit(top, since)
    listing = _diff(top, base, staged, "--name-only", "-z", "--no-renames", "--ignore-submodules")
    paths = list(filter(is_wanted, entries(listing)))
    files = _read_patch(_diff(top, base, staged, *_PLAIN_PATCH)) if paths else {}
    changed = [files.get(path, ChangedFile(path, [], [])) for path in paths]
    if new and not staged:
        changed += [as_new(top, path) for path in sorted(_untracked(top)) if is_wanted(path)]
    for other in _OTHER_SIDES if changed and since is None else ():
        if (git_folder(top) / other).exists():
            return _not_from(changed, _read_patch(_diff(top, other, staged, *_PLAIN_PATCH)))
    return changed


def base_commit(top: Path, since: str | None) -> str:
    """What changes are counted from. Before the first commit, that is the empty tree."""
    if since is None:
        return head(top) or git(top, "hash-object", "-t", "tree", os.devnull)
    if base := git(top, "merge-base", "--end-of-options", since, "HEAD"):
        return base
    raise InvalidInput(
        "Git finds no commit that HEAD shares with that revision. Check its name. In a shallow "
        "clone, as in CI, fetch the history first."
    )


def changed_at(file: Path) -> float:
    """When a file last changed. For a deleted one, that is when its folder did."""
    existing = next(each for each in (file, *file.parents) if os.path.lexists(each))
    return existing.lstat().st_ctime


def _not_from(files: list[ChangedFile], theirs: dict[str, ChangedFile]) -> list[ChangedFile]:
    """In a merge or the like, keep only what differs from the other side too."""
    kept = []
    for file in files:
        if file.path in theirs:
            also_new = set(theirs[file.path].added)
            kept.append(file._replace(added=[it for it in file.added if it in also_new]))
    return kept


def _read_patch(patch: str) -> dict[str, ChangedFile]:
    files = {}
    for part in f"\n{patch}".split("\ndiff --git ")[1:]:
        head, _, body = part.partition("\n@@ ")
        names = re.findall(r"(?m)^(?:---|\+\+\+) (?!/dev/null$)(.+?)\t?$", head)
        if not names:  # It is binary, or only its name or mode has changed.
            continue
        file, number = ChangedFile(_unquoted(names[-1]), [], []), 0
        for line in f"@@ {body}".split("\n"):
            if hunk := _HUNK.match(line):
                number = int(hunk[1])
            elif line.startswith("+"):
                file.added.append((number, line[1:].removeprefix("\ufeff")))
                number += 1
            elif line.startswith("-"):
                file.removed.append(line[1:].removeprefix("\ufeff"))
        files[file.path] = file
    return files


def _unquoted(name: str) -> str:
    """Git writes an unusual name as a string of C."""
    if not name.startswith('"'):
        return name
    return codecs.escape_decode(name[1:-1].encode())[0].decode(errors="replace")


def _diff(top: Path, base: str, staged: bool, *options: str) -> str:
    if staged:
        options += ("--cached",)
    # Before `git commit -a`, a git hook is told of a temporary index.
    output = git_output(top, "diff", *options, base, "--", own_index=staged, seconds=120)
    if output is None:
        raise InvalidInput("Git could not list the changes. See why with: git diff")
    return output


def _untracked(top: Path, *also: str) -> set[str]:
    return set(entries(git_output(top, "ls-files", "-z", "--others", "--exclude-standard", *also)))


def _text(file: Path) -> str:
    """A file's text, or nothing if it is missing, binary or huge."""
    text = text_or_nothing(file)
    return "" if "\0" in text else text


def _same_start(one: list[str], other: list[str]) -> int:
    return sum(takewhile(bool, map(operator.eq, one, other)))


def _lines(text: str) -> list[str]:
    return text.removeprefix("\ufeff").removesuffix("\n").split("\n") if text else []
