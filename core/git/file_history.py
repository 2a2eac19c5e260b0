"""What git knows of a repository's files, now and in the past."""

import json
import os
import re
from collections import defaultdict
from collections.abc import Iterable, Sequence
from functools import cached_property, partial
from pathlib import Path

from memdesk.core.git.repository import entries, git, git_output
from memdesk.core.model import Name, NameKind
from memdesk.core.text.mentions import is_compound

_DEFINES = "def|class|fn|func|function|struct|enum|trait|interface|type|module|fun|object"
# A name that only prose still holds is gone, and so is one that only an import or an export does.
_PROSE = re.compile(
    r"\.(?:md|mdc|mdx|rst|txt|adoc|snap|ambr|svg|log|patch|diff|jsonl|ndjson)$"
    r"|(?:^|/)\.\w+rules$|(?:^|/)(?:CHANGE(?:S|LOG)|NEWS|HISTORY|README)$"
)
_MANIFESTS = {
    NameKind.TARGET: ("/Makefile", "/makefile", "/GNUmakefile", ".mk"),
    NameKind.SCRIPT: ("/package.json",),
}
_RULE = re.compile(r"^([^\s:#=][^:#=\n]*)::?(?![:=])", re.MULTILINE)
_LARGEST = 4_000_000
_NAMES_AT_ONCE = 400
_MOST_PATHSPECS = 200
_MOST_PATHSPECS_IN_A_COMMIT = 2000
"""There git skips whole folders, and in a work tree it holds each against every file."""

_MOST_BRANCHES = 4
_BLAMED = re.compile(r"^([0-9a-f]{40,64}) \d.*?^committer-time (\d+)$", re.MULTILINE | re.DOTALL)
# Only files of these sizes are followed, and a commit's may be any.
_LARGEST_PAST_FILE = 8_000_000


class GitFailed(Exception):
    """Git could not answer. Nothing is known, which is not the same as nothing being there."""


class FileTree:
    """The files of one commit, or without a commit those of the work tree.

    A work tree's are all that git does not ignore, checked out or not.
    """

    def __init__(self, top: Path, commit: str | None = None, only: list[str] | None = None):
        """`only` narrows it to some files, unless they are too many to give to git."""
        self._top, self._commit, self._only = top, commit, only
        most = _MOST_PATHSPECS_IN_A_COMMIT if commit else _MOST_PATHSPECS
        self._pathspecs = ["--", *(only if only and len(only) <= most else ())]
        self._ask = partial(ask, top)
        self._not_checked_out: set[str] = set()
        self._declared: dict[str, set[str]] = {}

    def locate(self, names: Iterable[Name]) -> dict[Name, str]:
        """For each name that is there, a file that shows it. A path may end a longer one."""
        if self._only == []:
            return {}
        wanted = set(names)
        found = self._identifiers(sorted(n.text for n in wanted if n.kind is NameKind.IDENTIFIER))
        for name in wanted:
            if name.kind is not NameKind.IDENTIFIER and (found_in := self._file_with(name)):
                found[name] = found_in
        return found

    @cached_property
    def paths(self) -> list[str]:
        if self._commit:
            listing = self._ask("ls-tree", "-rz", "--name-only", self._commit, *self._pathspecs)
            return entries(listing)
        options = ("-tz", "--cached", "--others", "--exclude-standard")
        tagged = entries(self._ask("ls-files", *options, *self._pathspecs))
        self._not_checked_out = {entry[2:] for entry in tagged if entry[0] == "S"}
        return [entry[2:] for entry in tagged]

    @cached_property
    def _by_step(self) -> dict[str, list[str]]:
        """For each name of a file or a folder, the paths that have it as one of their steps."""
        paths = defaultdict(list)
        for path in self.paths:
            for step in path.split("/"):
                paths[step].append(path)
        return paths

    @cached_property
    def _manifests(self) -> dict[NameKind, list[str]]:
        """The files that can declare a target, and those that can declare a script."""
        return {
            kind: sorted((it for it in self.paths if f"/{it}".endswith(endings)), key=len)
            for kind, endings in _MANIFESTS.items()
        }

    def _file_with(self, name: Name) -> str | None:
        """The file nearest to the top that is the name, lies in it or declares it."""
        if name.kind in _MANIFESTS:
            files = self._manifests[name.kind]
            return next((it for it in files if name.text in self._declares(name.kind, it)), None)
        # Here a slash stands before each step, and a NUL after the last.
        wanted = f"/{name.text}/" if name.kind is NameKind.FOLDER else f"/{name.text}\0"
        paths = min((self._by_step[step] for step in name.text.split("/")), key=len)
        fitting = sorted((f"/{it}\0".find(wanted), it) for it in paths if wanted in f"/{it}\0")
        return next((path for _, path in fitting if self._exists(path)), None)

    def _exists(self, path: str) -> bool:
        is_in_git = self._commit or path in self._not_checked_out
        return bool(is_in_git) or os.path.lexists(self._top / path)

    def _declares(self, kind: NameKind, path: str) -> set[str]:
        if path not in self._declared:
            if self._commit or path in self._not_checked_out:
                text = self._ask("cat-file", "blob", f"{self._commit or ':0'}:{path}")
            else:
                text = text_on_disk(self._top, path)
            self._declared[path] = _declared(kind, text)
        return self._declared[path]

    def _identifiers(self, words: list[str]) -> dict[Name, str]:
        found: dict[Name, str] = {}
        if not words:
            return found
        places = [self._commit or "--untracked"]
        if not self._commit and git_output(self._top, "config", "--bool", "core.sparseCheckout"):
            places.append("--cached")
        for start in range(0, len(words), _NAMES_AT_ONCE):
            for place in places:
                for path, word in self._grep(place, words[start : start + _NAMES_AT_ONCE]):
                    name = Name(NameKind.IDENTIFIER, word)
                    # A test's mention says less about where a name went than the code's own.
                    if name not in found or ("test" in found[name] and "test" not in path):
                        found[name] = path
        return found

    def _grep(self, place: str, words: list[str]) -> Iterable[tuple[str, str]]:
        pattern = _pattern(words)
        options = ("-Ioz", "--no-color", "--no-line-number", "--no-column", "--full-name")
        where = ("--no-recurse-submodules", place, *self._pathspecs)
        try:
            lines = self._ask("grep", *options, "-P", "-e", rf"\b(?:{pattern})\b", *where)
        except GitFailed:
            if git_output(self._top, "grep", "-P", "-e", r"\b", "--", ".git") is not None:
                raise
            # This git was built without PCRE, which is many times quicker.
            lines = self._ask("grep", *options, "-wE", "-e", pattern, *where)
        for line in dict.fromkeys(lines.split("\n")):
            path, _, match = line.removeprefix(f"{place}:").partition("\0")
            if match and not _PROSE.search(path):
                yield path, match.rpartition(" ")[2]


def ask(top: Path, *arguments: str) -> str:
    """Run git and return all that it prints, or raise GitFailed."""
    output = git_output(top, *arguments)
    if output is None:
        raise GitFailed
    return output


def text_on_disk(top: Path, path: str) -> str:
    """A file's text, or nothing if it is missing, unreadable or very large."""
    file = top / path
    try:
        is_readable = file.is_file() and file.stat().st_size <= _LARGEST
        return file.read_text(encoding="utf-8-sig", errors="replace") if is_readable else ""
    except OSError:
        return ""


def text_has_name(name: Name, text: str) -> bool:
    """Whether a file's text declares a target or a script, or holds an identifier."""
    if name.text not in text:
        return False
    if name.kind is NameKind.IDENTIFIER:
        return bool(re.search(rf"\b(?:{_pattern([name.text])})\b", text, re.ASCII))
    return name.text in _declared(name.kind, text)


def _pattern(words: Sequence[str]) -> str:
    plain = "|".join(word for word in words if not is_compound(word))
    defined = [rf"({_DEFINES}) (\([^)]*\) )?({plain})"] if plain else []
    return "|".join([*filter(is_compound, words), *defined])


def _declared(kind: NameKind, text: str) -> set[str]:
    if kind is NameKind.TARGET:
        return {target for targets in _RULE.findall(text) for target in targets.split()}
    try:
        return {script for script in json.loads(text)["scripts"] if isinstance(script, str)}
    except (ValueError, LookupError, TypeError, RecursionError):
        # In the middle of an edit or a merge it does not parse, and has lost nothing by that.
        return set(re.findall(r'"([^"\n]+)"\s*:', text)) if '"scripts"' in text else set()


def commits_elsewhere(top: Path, file: Path, earlier_head: str, since: float) -> list[str]:
    """Commits outside this branch that may hold the file as it was last read.

    It was read at `earlier_head`, perhaps with changes that were committed afterwards.
    """
    recent = ("--all", f"--since=@{int(since) - 2}", f"--max-count={_MOST_BRANCHES}")
    later = git(top, "rev-list", *recent, "--not", "HEAD", "--", str(file)).split()
    left = git(top, "rev-list", "--max-count=1", earlier_head, "--not", "HEAD").split()
    return list(dict.fromkeys(left + later))


def common_ancestor(top: Path, commit: str) -> str | None:
    """The last commit that this one and HEAD have in common, if any."""
    return git(top, "merge-base", commit, "HEAD") or None


def files_changed_since(top: Path, commit: str) -> list[str]:
    """A commit's files that the work tree has lost, or has in another form."""
    options = ("--name-only", "-z", "--no-renames", "--diff-filter=DMT", "--no-ext-diff")
    return entries(git_output(top, "diff", *options, commit, "--"))


def commits_by_line(top: Path, file: str) -> list[tuple[int, str]]:
    """When each line was last written, and by which commit. That is empty if none has it yet."""
    # A user's blame.ignoreRevsFile is fatal in a repository that lacks the file.
    options = ("-w", "--root", "--no-textconv", "--no-ignore-revs-file", "--line-porcelain")
    found = _BLAMED.findall(git(top, "blame", *options, "--", file))
    return [(int(at), commit if commit.strip("0") else "") for commit, at in found]


def text_at(top: Path, commit: str, file: Path) -> str:
    """A file's text at a commit, or nothing if it was missing or very large."""
    name = f"{commit}:{file}"
    is_readable = 0 < int(git(top, "cat-file", "-s", name) or 0) <= _LARGEST_PAST_FILE
    return git(top, "cat-file", "blob", name).removeprefix("\ufeff") if is_readable else ""


def renamed_to(top: Path, file: Path, earlier_head: str) -> Path | None:
    """The new name of a file that was moved, whether that is committed or only staged."""
    renames = ("--find-renames", "--diff-filter=R", "--name-status", "-z", "--no-ext-diff")
    for commit in dict.fromkeys([earlier_head, "HEAD"]):
        words = git(top, "diff", "--cached", *renames, commit, "--").split("\0")
        if new := dict(zip(words[1::3], words[2::3], strict=False)).get(str(file)):
            return Path(new)
    return None
