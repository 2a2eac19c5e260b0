"""What git says about a folder: its repository, its remotes, and the paths within it.

A remote is kept as host/path, or as a local path.
"""

import os
import posixpath
import re
import subprocess
from collections.abc import Iterable, Sequence
from contextlib import suppress
from dataclasses import dataclass, field
from functools import cached_property, lru_cache
from pathlib import Path
from urllib.parse import unquote

from memdesk.config.private_files import signature
from memdesk.core.display import from_home
from memdesk.core.errors import InvalidInput
from memdesk.core.text import globs, limits

# Older gits ignore the first, and then find that the second lets them use no transport.
_OFFLINE = {"GIT_NO_LAZY_FETCH": "1", "GIT_ALLOW_PROTOCOL": "none"}
_COMMIT = re.compile(r"[0-9a-f]{40,64}")
_RENAMED = re.compile(r"\tBranch: renamed refs/heads/(\S+) to ")
SHORT_HISTORY = 500
"""A history of up to this many commits is read to its end whenever a folder is looked at."""

_NETWORK = re.compile(
    r"(?:[\w+]+://(?:[^/]*@)?(?P<url_host>[^/:]+)(?::\d*)?/|(?:[^/@]*@)?(?P<scp_host>[^/:]+):(?!//))"
    r"(?P<path>[^?#]*)"
)
# Azure DevOps and Bitbucket Server put these in one of a repository's addresses, and not the other.
_FILLER = ("_git", "_ssh", "v3", "defaultcollection", "scm")


@dataclass(frozen=True)
class Repository:
    """A git repository, as far as is needed to recognise its project."""

    folder: Path
    """The git common directory, which all worktrees share. Or a folder that a person named."""
    remotes: Sequence[str] = field(default=(), hash=False)
    """Its own first. Then other addresses of it, and of what it is a fork of."""
    root: str | None = None
    """The first commit of a short history. For that of any history, see `first_commit`."""
    is_unread: bool = False
    """Git is missing, distrusts the folder or failed, so nothing is known of its history."""
    has_long_history: bool = False

    @property
    def name(self) -> str:
        if self.remotes and not is_local_remote(self.remotes[0]):
            return remote_name(self.remotes[0])
        return self.folder.parent.name if self.folder.name == ".git" else self.folder.stem

    @property
    def is_shallow(self) -> bool:
        """Whether it is a shallow clone, whose root is only the oldest commit that it has."""
        return os.path.exists(self.folder / "shallow")  # noqa: PTH110

    @cached_property
    def first_commit(self) -> str | None:
        """The root of this branch. Finding it in a long history can take seconds."""
        if not self.has_long_history:
            return self.root
        return self._commits("--first-parent", "--max-parents=0", "HEAD") or None

    @cached_property
    def _held(self) -> dict[frozenset[str], bool]:
        """The answers of `holds_any`. As a field it would be spooled with a captured run."""
        return {}

    def holds_any(self, commits: Iterable[str]) -> bool:
        """Whether the repository has any of these commits."""
        # They may have come with an export, and must not be read as options.
        asked = frozenset(filter(_COMMIT.fullmatch, commits))
        if self.root in asked:
            return True
        if asked and asked not in self._held:
            self._held[asked] = bool(self._commits("--no-walk", "--ignore-missing", *asked))
        return self._held.get(asked, False)

    def _commits(self, *arguments: str) -> str:
        # Git trusts a work tree by its top, and may be set to refuse a bare git folder.
        place = self.folder.parent if self.folder.name == ".git" else self.folder
        return git(place, "rev-list", *arguments, "--")


def work_tree_of(path: Path) -> Path | None:
    """The top of the work tree that holds a path."""
    # Text and not paths, which cost more than the look-ups. A backtest asks this of every call.
    folder = os.path.realpath(path)
    while not (os.path.lexists(f"{folder}/.git") and _is_a_work_tree(Path(folder))):
        if not folder.strip("/"):
            return None
        folder = posixpath.dirname(folder)
    return Path(folder)


def work_tree_unless_home(path: Path) -> Path | None:
    """The same, but a repository of dotfiles does not count, since everything lies in it."""
    top = work_tree_of(path)
    return None if top == real_path(Path.home()) else top


def _is_a_work_tree(folder: Path) -> bool:
    """Git ignores a .git folder with no HEAD. One that is closed to us may well have one."""
    entry = folder / ".git"
    with suppress(OSError):
        if entry.is_dir() and os.access(entry, os.X_OK):
            return os.path.lexists(entry / "HEAD")
        return entry.exists()
    return False


def git_folder(top: Path) -> Path:
    """The git folder that holds a work tree's HEAD and index."""
    return top / (_start_of(top / ".git").strip().removeprefix("gitdir: ") or ".git")


def common_folder(top: Path) -> Path:
    """The git folder that all of its work trees share."""
    folder = git_folder(top)
    return real_path(folder / _start_of(folder / "commondir").strip())


def superprojects(top: Path) -> list[Path]:
    """The work trees that hold this one as a submodule, the nearest first."""
    above = work_tree_of(top.parent)
    if above is None or above == top:
        return []
    for line in _start_of(above / ".gitmodules").split("\n"):
        name, _, value = line.partition("=")
        if name.strip() == "path" and above / value.strip('\t\r "/') == top:
            return [above, *superprojects(above)]
    return []


def _start_of(file: Path) -> str:
    """The first megabyte of a file, or nothing if it cannot be read."""
    with suppress(OSError, ValueError):
        if file.is_file():
            with file.open("rb") as content:
                return os.fsdecode(content.read(1 << 20))
    return ""


def head(top: Path) -> str | None:
    """The commit that is checked out, if there is one."""
    return git(top, "rev-parse", "--verify", "--quiet", "HEAD") or None


def branch_names(top: Path) -> list[str]:
    """The branch that is checked out, rebased or bisected, and then its earlier names."""
    own = git_folder(top)
    branch = (
        git(top, "symbolic-ref", "--quiet", "HEAD")
        or _start_of(own / "rebase-merge/head-name")
        or _start_of(own / "rebase-apply/head-name")
        or _start_of(own / "BISECT_START")
    )
    branch = branch.strip().removeprefix("refs/heads/")
    if branch in ("", "detached HEAD") or _COMMIT.fullmatch(branch):
        return []
    return [branch, *_RENAMED.findall(_start_of(common_folder(top) / "logs/refs/heads" / branch))]


def find_repository(folder: Path) -> Repository | None:
    """Ask git about the repository that holds a folder. None outside any."""
    top = work_tree_of(folder)
    if top is None:
        return None
    common = common_folder(top)
    limit = f"--max-count={SHORT_HISTORY + 1}"
    listed = git_output(top, "rev-list", "--first-parent", limit, "--ignore-missing", "HEAD", "--")
    commits, is_unread = (listed or "").split(), listed is None
    is_long = len(commits) > SHORT_HISTORY
    root = commits[-1] if commits and not is_long else None
    return Repository(common, _remotes(top, common, is_unread), root, is_unread, is_long)


def known_repository(top: Path) -> Repository | None:
    """The repository of a work tree. Git is asked again only once its files have changed."""
    return _repository_as_of(top, *git_state(top))


@lru_cache(maxsize=32)
def _repository_as_of(top: Path, *_state: str) -> Repository | None:
    return find_repository(top)


def git_state(top: Path) -> list[str]:
    """Signatures of the files that change whenever `find_repository` may answer otherwise."""
    own, common = git_folder(top), common_folder(top)
    return [
        *(signature(f"{own}/{name}") for name in ("HEAD", "logs/HEAD", "FETCH_HEAD")),
        *(signature(f"{common}/{it}") for it in ("config", "shallow", "refs/heads", "reftable")),
        *(signature(Path.home() / name) for name in (".gitconfig", ".config/git/config")),
    ]


def _remotes(top: Path, common: Path, is_unread: bool) -> tuple[str, ...]:
    # Git reads a file that it is handed even in a folder that it distrusts, and runs nothing in it.
    file = ("--file", str(common / "config")) if is_unread else ()
    listed = git(
        top, "config", *file, "-z", "--get-regexp", r"^(remote\..*\.url|url\..*\.insteadof)$"
    )
    pairs = [entry.partition("\n")[::2] for entry in entries(listed)]
    rewrites = {
        short: key.removeprefix("url.").removesuffix(".insteadof")
        for key, short in pairs
        if key.startswith("url.")
    }
    urls = sorted(
        ((key, url) for key, url in pairs if key.startswith("remote.") and url),
        key=lambda pair: pair[0] != "remote.origin.url",
    )
    spelled = [_spellings(url, rewrites, top) for _, url in urls]
    own = spelled[0] if spelled else []
    forks = (it for it in spelled[1:] if any(is_fork(it[0], each) for each in own))
    return tuple(dict.fromkeys(each for spellings in (own, *forks) for each in spellings))


def _spellings(url: str, rewrites: dict[str, str], top: Path) -> list[str]:
    """As git rewrites it with insteadOf, and as it was typed. Either may be the usual address."""
    short = max(filter(url.startswith, rewrites), key=len, default="")
    typed, used = (
        normalise_remote(each, top) for each in (url, rewrites.get(short, "") + url[len(short) :])
    )
    # A shorthand such as work:api says nothing alone, and a full address outlasts its mirror.
    return [typed, used] if "." in typed.partition("/")[0] else [used]


def git(folder: Path, *arguments: str) -> str:
    """Run git in a folder, and return what it prints, stripped, or nothing if it fails."""
    return (git_output(folder, *arguments) or "").strip()


def git_output(
    folder: Path, *arguments: str, own_index: bool = False, seconds: float = 10
) -> str | None:
    """Run git in a folder, and return all that it prints, or None if it fails.

    It never fetches, even in a partial clone. With `own_index`, it reads the index that the
    environment names.
    """
    # Inside a git hook these would point every question at the hook's repository.
    redirects = ["GIT_DIR", "GIT_WORK_TREE", "GIT_COMMON_DIR"]
    if not own_index:
        redirects.append("GIT_INDEX_FILE")
    kept = {name: value for name, value in os.environ.items() if name not in redirects}
    try:
        done = subprocess.run(
            ["git", "-C", folder, *arguments],
            stdin=subprocess.DEVNULL,
            capture_output=True,
            text=True,
            errors="replace",
            env=kept | _OFFLINE | {"GIT_LITERAL_PATHSPECS": "1"},
            timeout=seconds,
            check=False,
        )
    except (OSError, ValueError, subprocess.SubprocessError):
        return None
    found_nothing = arguments[0] == "grep" and done.returncode == 1 and not done.stderr
    return done.stdout if done.returncode == 0 or found_nothing else None


def entries(listing: str | None) -> list[str]:
    """Split what git has listed with -z. If it has failed, nothing is listed."""
    return (listing or "").split("\0")[:-1]


def normalise_remote(url: str, top: Path) -> str:
    """One spelling for the SSH and HTTPS forms of a remote, without its user or password."""
    if match := _NETWORK.match(url):
        host = match["url_host"] or match["scp_host"]
        return f"{host}/{match['path'].strip('/').removesuffix('.git')}".lower()
    path = real_path(top / url.removeprefix("file://"))
    return str(path / ".git" if os.path.isdir(path / ".git") else path)  # noqa: PTH112


def is_local_remote(remote: str) -> bool:
    """Whether a remote is a folder on this machine."""
    return remote.startswith("/")


def remote_name(remote: str) -> str:
    """A remote's last two parts, as in acme/api."""
    return "/".join(_path(remote)[-2:])


def have_one_path(one: str, other: str) -> bool:
    """Whether two remotes end in the same path, whatever their hosts.

    A server may put a prefix of its own before the path.
    """
    short, long = sorted((_path(one), _path(other)), key=len)
    return bool(short) and long[-len(short) :] == short


def may_have_one_host(one: str, other: str) -> bool:
    """Whether two remotes' hosts could be one, under an SSH alias.

    An alias is a bare word, or the host's name with something added.
    """
    short, long = sorted((each.partition("/")[0] for each in (one, other)), key=len)
    return "." not in short or "." not in long or short in long


def is_fork(one: str, other: str) -> bool:
    """Whether one remote seems to be a fork of the other, by their names.

    A fork keeps its name, while a project that starts from a template takes its own.
    """
    paths = _path(one), _path(other)
    if not all(paths):
        return False
    owners = {word for path in paths for word in _words(*path[:-1])}
    own, theirs = (_words(path[-1]) for path in paths)
    return own == theirs or (bool(own & theirs) and own ^ theirs <= {"fork", *owners})


def _path(remote: str) -> list[str]:
    if is_local_remote(remote):
        return []
    *folders, name = unquote(remote.partition("/")[2]).split("/")
    # Azure DevOps leaves a project out of the address when its repository has the same name.
    kept = [each.lstrip("~") for each in folders if each not in _FILLER]
    is_azure = "azure.com" in remote or "visualstudio.com" in remote or "_git" in folders
    return kept if is_azure and kept[-1:] == [name] else [*kept, name]


def _words(*names: str) -> set[str]:
    return set(re.findall(r"[^\W_]+", " ".join(names)))


def real_path(path: Path) -> Path:
    """The absolute path, with every link resolved."""
    return Path(os.path.realpath(path))


def file_label(path: Path, here: Path | None) -> str:
    """The name by which a file is cited: from its repository's top, from ~ or from the root.

    Only the repository that `here` is in counts.
    """
    # A file that is a link keeps its own name.
    path = real_path(path) if path.is_dir() else real_path(path.parent) / path.name
    top = here and work_tree_unless_home(here)
    if top and path.is_relative_to(top):
        return str(path.relative_to(top))
    return from_home(path, real_path(Path.home()))


def globs_from_top(typed: Iterable[str], here: Path | None, top: Path | None) -> tuple[str, ...]:
    """Turn the paths that a person typed into globs from the repository's top.

    `here` is the folder that they were typed in. Each may be a list with commas.
    """
    listed = limits.check_paths(glob for each in typed for glob in globs.split(each))
    limits.require_globs(listed)
    found = []
    for glob in listed:
        sign = "!" if glob.startswith("!") else ""
        found.append(sign + _from_top(glob.removeprefix(sign), here, top))
    return tuple(found)


def _from_top(glob: str, here: Path | None, top: Path | None) -> str:
    is_folder = glob.endswith("/")
    if top and _is_anchored(glob, top):
        relative = posixpath.normpath(glob[1:])
    elif glob.startswith(("/", "~/")):
        path = real_path(Path(os.path.expanduser(glob)))  # noqa: PTH111
        if top is None or not path.is_relative_to(top):
            raise _outside()
        relative = str(path.relative_to(top))
    else:
        folder = str(real_path(here).relative_to(top)) if here and top else "."
        is_there = top is not None and os.path.lexists(top / folder / glob)
        is_top_file = top and folder == "." and os.path.isfile(top / glob)  # noqa: PTH113
        if "/" not in glob and (not is_there or is_top_file):
            return globs.under(folder, glob)
        relative = posixpath.normpath(f"{folder}/{glob}")
    if relative.split("/")[0] == "..":
        raise _outside()
    if relative == ".":
        return "**"
    if is_folder or (top and os.path.isdir(top / relative)):  # noqa: PTH112
        return f"{relative}/"
    return relative if "/" in relative else f"./{relative}"


def _is_anchored(glob: str, top: Path) -> bool:
    """Whether its first slash means the repository's top, as it does in a .gitignore."""
    first = glob.partition("/")[2].partition("/")[0]
    if not (glob.startswith("/") and first) or real_path(Path(glob)).is_relative_to(top):
        return False
    return os.path.lexists(top / first) or not os.path.lexists(f"/{first}")


def _outside() -> InvalidInput:
    return InvalidInput("A path lies outside the repository. Give one inside, as in src/api/.")
