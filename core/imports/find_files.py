"""Finds files to import: in other tools' usual places, in a folder, and by includes and links."""

import os
import posixpath
import re
from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import dataclass
from itertools import islice
from pathlib import Path, PurePath

from memdesk.config import private_files
from memdesk.config.locations import moved
from memdesk.core.clients import CLAUDE_CODE, CLIENTS, Launch
from memdesk.core.desk import Desk
from memdesk.core.display import from_home
from memdesk.core.git import repository
from memdesk.core.git.repository import git, real_path, work_tree_of, work_tree_unless_home
from memdesk.core.imports import choose_project
from memdesk.core.imports.changed_files import copies_here
from memdesk.core.imports.formats import known_rule_files, markdown_to_memories
from memdesk.core.imports.formats.document_passages import SUBTITLE_SUFFIXES
from memdesk.core.imports.formats.known_rule_files import (
    MOST_HOPS,
    RULE_PLACES,
    included_in,
    linked_in,
)
from memdesk.core.imports.formats.recognition import JSON_SUFFIXES
from memdesk.core.model import MARKDOWN_SUFFIXES
from memdesk.core.model.imports import FileRole, FirstRunState, SourceLocation
from memdesk.core.model.review import Selection
from memdesk.core.store import audit, learning_rows, source_rows
from memdesk.core.store.source_rows import WorkTreeCopy
from memdesk.core.text.text_files import text_or_nothing

_OTHER_PLACES = {
    **dict.fromkeys(
        ("doc/adr", "doc/adrs", "doc/decisions", "docs/adr", "docs/adrs", "docs/decisions"),
        "decision records",
    ),
    "memory-bank": "memory bank",
    "engram-export.json": "engram",
    "memory.jsonl": "server-memory",
}
_UNDER_NPX = ".npm/_npx/*/node_modules/@modelcontextprotocol/server-memory/dist/memory.json*"

_OTHERS_WORK = frozenset(
    {"node_modules", "bower_components", "vendor", "third_party", "site-packages", "__pycache__"}
)
_SUFFIXES = (*MARKDOWN_SUFFIXES, *JSON_SUFFIXES, ".sqlite3", ".db")
# A folder of notes may have one of these names, so they count only beside a build file.
_BUILT = frozenset({"build", "dist", "target", "out"})
_BUILD_FILES = frozenset(
    {"package.json", "pyproject.toml", "setup.py", "Cargo.toml", "pom.xml", "build.gradle"}
)
# The rest of these tools' folders is prompts, templates, plug-ins and transcripts.
_READ = {*RULE_PLACES, ".claude/projects", ".claude/agent-memory"}
_TOOLS_FOLDERS = {place.partition("/")[0] for place in _READ if "/" in place}
_NOT_RULES = (".clinerules/workflows", ".clinerules/hooks", ".clinerules/skills")
# Each is for one subagent, command or skill, which its client loads on demand.
_PROMPTS = re.compile(r"(?:^|/)\.\w+/(?:agents?|commands?|skills|prompts|workflows|chatmodes)/")

_MOST_NAMED = 500
_NO_RULES = "it is not a file of rules"
_NO_GUIDE = re.compile(
    r"(?:change[_-]?log|changes|history|news|releases|roadmap|todo"
    r"|licen[cs]e|authors|contributors|.*notices?)\.",
    re.IGNORECASE,
)


TEXTS = (*MARKDOWN_SUFFIXES, ".txt", ".rst", ".adoc", ".org", *SUBTITLE_SUFFIXES)
"""The documents that are taken from a folder, beside pictures."""


def discover(here: Path | None) -> list[SourceLocation]:
    """All the usual places that exist, in this project and in the user's home folder."""
    in_project = _in_project(here, RULE_PLACES | _OTHER_PLACES) if here else ()
    return _distinct([*in_project, *_present(_of_the_user(here), here)])


def _project_rule_files(here: Path) -> list[SourceLocation]:
    return _distinct(it for it in _in_project(here, RULE_PLACES) if not it.obstacle)


def _personal_rule_files(here: Path) -> list[SourceLocation]:
    personal = _present(choose_project.personal_rule_files().items(), here)
    return _distinct(it for it in personal if it.tool != "basic-memory")


def _present(usual: Iterable[tuple[Path, str]], here: Path | None) -> Iterator[SourceLocation]:
    for path, tool in usual:
        if os.path.isfile(path) or os.path.isdir(path):  # noqa: PTH112, PTH113
            yield SourceLocation(path, repository.file_label(path, here), tool)


def _distinct(places: Iterable[SourceLocation]) -> list[SourceLocation]:
    """Each file once, under the first of its names."""
    found: dict[Path, SourceLocation] = {}
    for place in places:
        found.setdefault(place.path if place.obstacle else real_path(place.path), place)
    return list(found.values())


def graphs() -> list[Path]:
    """server-memory's files. Its clients' settings may say where they are."""
    home = Path.home()
    settings = (
        *(client.entries(Launch())[0].file for client in CLIENTS.values()),
        home / ".config/Claude/claude_desktop_config.json",
        home / "Library/Application Support/Claude/claude_desktop_config.json",
    )
    named = [path for file in settings for path in _paths_set_in(file, "MEMORY_FILE_PATH")]
    if os.environ.get("MEMORY_FILE_PATH"):
        named.insert(0, moved("MEMORY_FILE_PATH", ""))
    return [*named, *sorted(home.glob(_UNDER_NPX))]


def _in_project(here: Path, names: dict[str, str]) -> Iterator[SourceLocation]:
    here = real_path(here)
    top = work_tree_of(here) or here
    above = [each for each in (here, *here.parents) if each.is_relative_to(top)]
    for folder in (*reversed(above), *_with_rules(top)):
        for name, tool in names.items():
            path = folder / name
            target = real_path(path) if os.path.lexists(path) else None
            if target and target != path and (why := why_not_followed(target, top)):
                yield SourceLocation(
                    path, str(path.relative_to(top)), tool, _skipped_link(path, why)
                )
            elif target:
                yield from _present([(path, tool)], here)


def _with_rules(top: Path) -> list[Path]:
    """The subfolders with a rule file of their own, unless git ignores it."""
    # Asked apart, so that a tree too large to walk in time still gives what is tracked.
    kinds = (("--cached",), ("--others", "--exclude-standard"))
    listed = "\0".join(git(top, "ls-files", "-z", *kind) for kind in kinds)
    folders = map(Path, dict.fromkeys(map(known_rule_files.folder_of, listed.split("\0"))))
    return [top / it for it in folders if _OTHERS_WORK.isdisjoint(it.parts)]


def _of_the_user(here: Path | None) -> Iterator[tuple[Path, str]]:
    claude = CLIENTS[CLAUDE_CODE].folder()
    yield from choose_project.personal_rule_files().items()
    elsewhere = _paths_set_in(claude / "settings.json", "autoMemoryDirectory")
    own = here and choose_project.slug_of(work_tree_of(here) or here)
    for folder in (*sorted(claude.glob("projects/*/memory")), *elsewhere):
        # This project's is offered while it is empty too, so that its first file is noticed.
        if any(folder.glob("*.md")) or folder.parent.name == own or folder in elsewhere:
            yield folder, "auto memory"
    yield from ((path, "server-memory") for path in graphs())
    yield moved("ENGRAM_DATA_DIR", ".engram") / "engram.db", "engram"
    for folder in (
        moved("MEMORYWHALE_DATA_DIR", "Library/Application Support/MemoryWhale"),
        moved("XDG_DATA_HOME", ".local/share") / "MemoryWhale",
    ):
        yield folder / "memorywhale.sqlite3", "MemoryWhale"


def _paths_set_in(file: Path, setting: str) -> list[Path]:
    """The paths that a setting has in a client's JSON or TOML file, however it is nested."""
    values = re.findall(rf'{setting}"?\s*[:=]\s*"((?:~|/)[^"\n\0]*)"', text_or_nothing(file))
    return [Path(os.path.expanduser(value)) for value in values]  # noqa: PTH111


def files_in(
    top: Path,
    suffixes: Sequence[str] = _SUFFIXES,
    before_listing: Callable[[Path], None] = lambda _: None,
) -> tuple[list[Path], list[str]]:
    """The files under a folder that could hold memory, and a sentence for each link not followed.

    The order is stable, and no file comes twice. A folder that cannot be listed is among the files,
    so that its reader reports it. Given a file, it returns that.
    """
    if not top.is_dir():
        return [top], []
    found: list[Path] = []
    skipped_links = []
    seen = {real_path(top)}
    listed = os.walk(top, onerror=lambda it: found.append(Path(it.filename)), followlinks=True)
    for name, subfolders, files in listed:
        folder = Path(name)
        skipped = _OTHERS_WORK | _BUILT if _BUILD_FILES.intersection(files) else _OTHERS_WORK
        paths = [folder / it for it in subfolders if it not in skipped]
        paths += [folder / it for it in files if _is_wanted(folder / it, suffixes)]
        subfolders.clear()
        if "pyvenv.cfg" in files:
            continue
        for is_link, path in sorted((os.path.islink(it), it) for it in paths if _is_read(it)):  # noqa: PTH114
            target = real_path(path)
            if is_link and (why := _link_obstacle(target, real_path(top), suffixes)):
                skipped_links.append(_skipped_link(path, why))
            elif target not in seen and os.path.isdir(target):  # noqa: PTH112
                before_listing(path)
                subfolders.append(path.name)
            elif target not in seen and os.path.isfile(target):  # noqa: PTH113
                found.append(path)
            seen.add(target)
    return found, skipped_links


def link_boundary(folder: Path) -> Path:
    """What links may reach: the repository, or outside git and among dotfiles, the folder."""
    return work_tree_unless_home(folder) or folder


def why_not_followed(target: Path, bounds: Path) -> str | None:
    """Why a link is not followed. A cloned repository could point one at any private file."""
    if not target.is_relative_to(bounds) or real_path(Path.home()).is_relative_to(bounds):
        return "it leads outside the repository"
    parts = target.relative_to(bounds).parts
    if ".memdesk" in parts:
        return "shared memories reach Review by themselves"
    if ".git" in parts:
        return _NO_RULES
    return None if os.path.exists(target) else "it leads to no file"  # noqa: PTH110


def _skipped_link(link: Path, why: str) -> str:
    return f"The link {from_home(link.absolute(), Path.home())} is not followed: {why}."


def _link_obstacle(target: Path, top: Path, suffixes: Sequence[str]) -> str | None:
    if why := why_not_followed(target, link_boundary(top)):
        return why
    if os.path.isdir(target):  # noqa: PTH112
        return "it leads back up" if top.is_relative_to(target) else None
    return None if _is_wanted(target, suffixes) else _NO_RULES


def _is_read(path: Path) -> bool:
    in_its_folder = f"{path.parent.name}/{path.name}"
    if path.parts[-4:-2] == (".claude", "projects"):
        return path.name == "memory"
    if path.parent.name in _TOOLS_FOLDERS:
        return in_its_folder in _READ
    if path.name.startswith("."):
        return path.name in _READ | _TOOLS_FOLDERS
    return in_its_folder not in _NOT_RULES


def _is_wanted(file: Path, suffixes: Sequence[str]) -> bool:
    suffix = PurePath(file.name.lower().removesuffix(".gz")).suffix
    is_clines_text = suffix == ".txt" and ".clinerules" in file.parts
    is_lost_folder = not suffix and not os.path.exists(file)  # noqa: PTH110
    return suffix in suffixes or file.name in RULE_PLACES or is_clines_text or is_lost_folder


def first_run_state(desk: Desk) -> FirstRunState:
    is_in_a_project = desk.repository is not None
    rule_files = _project_rule_files if is_in_a_project else _personal_rule_files
    places = rule_files(desk.folder) if desk.folder else []
    copies = copies_here(desk, FileRole.RULES)
    copies = [copy for copy in copies if bool(copy.source.project) == is_in_a_project]
    new = tuple(
        place
        for place in places
        if not any(copy.file.is_relative_to(real_path(place.path)) for copy in copies)
    )
    with desk.database.read() as db:
        rules = {
            memory.row: memory.doubted
            for copy in copies
            for memory in source_rows.waiting_additions(db, copy.source)
        }
        return FirstRunState(
            is_in_a_project,
            tuple(place for place in places if place not in new),
            new,
            stamp=tuple(f"{place.path} {private_files.signature(place.path)}" for place in new),
            waiting_rules=Selection(tuple(sorted(rules)), audit.position(db).change),
            doubted=sum(rules.values()),
            has_learned=learning_rows.get(db, desk.project(db)).open_until > 0,
            has_approved=source_rows.has_approved_any(db),
            last_delivery=source_rows.last_delivery(db),
        )


@dataclass(frozen=True)
class FileReference:
    """A line on which one file includes another, or links to it."""

    origin: Path
    line: int
    name: str
    file: Path
    obstacle: str | None
    """Why it is not followed."""


def includes_of(rule_file: Path, encoding: str | None = None) -> Iterator[FileReference]:
    """The includes of a rule file and of all that it includes, the nearest first."""
    waiting, seen = [(rule_file, 1)], {rule_file}
    for origin, hops in waiting:  # It grows as includes are found.
        lines = {name: line for line, name in included_in(_text(origin, encoding))}
        for name, line in islice(lines.items(), _MOST_NAMED):
            file = _target(origin.parent, name)
            if not os.path.isfile(file):  # noqa: PTH113
                continue
            why = why_not_followed(file, link_boundary(origin.parent))
            if file.suffix.lower() not in (*MARKDOWN_SUFFIXES, ".txt") and file.name != "README":
                why = why or _NO_RULES
            if hops > MOST_HOPS:
                why = why or f"it is over {MOST_HOPS} includes deep"
            yield FileReference(origin, line, name, file, why)
            if not why and file not in seen:
                seen.add(file)
                waiting.append((file, hops + 1))


def with_includes(rule_files: Sequence[Path]) -> list[Path]:
    """The rule files, and then each file that they include."""
    found = (it.file for file in rule_files for it in includes_of(file) if not it.obstacle)
    return list(dict.fromkeys([*rule_files, *found]))


def may_include(copy: WorkTreeCopy) -> bool:
    """Whether a followed file is a rule file, whose includes count."""
    names = copy.file, Path(copy.source.label)
    is_rule_file = bool(copy.source.included_under) or any(
        map(known_rule_files.is_rule_file, names)
    )
    return is_rule_file and copy.source.role is FileRole.RULES


def followed_includes(copies: Iterable[WorkTreeCopy]) -> list[tuple[WorkTreeCopy, FileReference]]:
    """Every include that the named files among these lead to, each after its rule file."""
    named = (copy for copy in copies if may_include(copy) and not copy.source.hops)
    return [(copy, it) for copy in named for it in includes_of(copy.file, copy.source.encoding)]


def when_of(rule_file: WorkTreeCopy) -> str | None:
    """Read the when line of a rule file's rules. Only one that is on request has any."""
    head = markdown_to_memories.frontmatter_of(_text(rule_file.file, rule_file.source.encoding))
    place = rule_file.source.path_in_repository
    return known_rule_files.conditions_of(head, rule_file.file, place).when


def folders_of_guides(top: Path) -> dict[Path, str]:
    """Find the guides that only one folder's rule files link to, each with that folder."""
    folders: dict[Path, str] = {}
    for file in (it for place in _project_rule_files(top) for it in files_in(place.path)[0]):
        own = known_rule_files.folder_of(file.relative_to(top))
        for guide in guides([real_path(file)]):
            folders[guide.file] = posixpath.commonpath([own, folders.get(guide.file, own)])
    return {guide: folder for guide, folder in folders.items() if folder}


def guides(rule_files: Sequence[Path]) -> Iterator[FileReference]:
    """The other Markdown that rule files or their includes point to, which no client loads."""
    origins = with_includes(rule_files)
    seen = set(origins)
    for origin in origins:
        boundary = link_boundary(origin.parent)
        for line, name, sign in islice(linked_in(_text(origin)), _MOST_NAMED):
            # People also write a path from the repository's top.
            targets = _target(origin.parent, name), _target(boundary, name.lstrip("/"))
            if sign == "@" and os.path.isfile(targets[0]):  # noqa: PTH113
                continue  # It is an include.
            file = next(filter(os.path.isfile, targets), targets[0])
            why = why_not_followed(file, boundary)
            if _NO_GUIDE.match(file.name) or _PROMPTS.search(os.path.relpath(file, boundary)):
                why = why or _NO_RULES
            is_likely = not why and file.stem.upper() != "README"
            if file not in seen and (sign or is_likely):
                seen.add(file)
                yield FileReference(origin, line, name, file, why)


def _target(folder: Path, name: str) -> Path:
    if name.startswith("~/"):
        name = os.path.expanduser(name)  # noqa: PTH111
    return real_path(folder / name)


def _text(file: Path, encoding: str | None = None) -> str:
    return text_or_nothing(file, encoding, "surrogateescape")
