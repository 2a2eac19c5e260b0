"""Clients' rule files: where they lie, when their rules apply, and what they include or link to."""

import re
import textwrap
from collections.abc import Iterable, Iterator
from dataclasses import dataclass, replace
from pathlib import PurePath
from urllib.parse import unquote

from memdesk.core.model import ON_REQUEST, Draft
from memdesk.core.text import globs, limits
from memdesk.core.text.words import pattern

RULE_PLACES = {
    "CLAUDE.md": "Claude Code",
    "CLAUDE.local.md": "Claude Code",
    ".claude/CLAUDE.md": "Claude Code",
    ".claude/rules": "Claude Code",
    "AGENTS.md": "AGENTS.md",
    "AGENTS.override.md": "Codex",
    "GEMINI.md": "Gemini CLI",
    ".cursor/rules": "Cursor",
    ".cursorrules": "Cursor",
    ".github/copilot-instructions.md": "Copilot",
    ".github/instructions": "Copilot",
    ".windsurf/rules": "Windsurf",
    ".devin/rules": "Windsurf",
    ".windsurfrules": "Windsurf",
    ".clinerules": "Cline",
    ".cline/rules": "Cline",
    ".kiro/steering": "Kiro",
    ".serena/memories": "Serena",
}
"""Each file or folder of rules, from the folder that they are for, with its client."""

_CLIENTS = {place.lower(): client for place, client in RULE_PLACES.items()}
_PLACE = pattern(
    rf"(?:^|/)(?:\.(?:claude|codex|gemini)/)?({'|'.join(map(re.escape, RULE_PLACES))})(?:/|$)",
    re.IGNORECASE | re.ASCII,
)
_FIELD = pattern(r"^(\w+)[^\S\n]*:(.*(?:\n(?:(?:[#\]-]|[^\S\n]).*)?$)*+)", re.MULTILINE)
_COMMENT = pattern(r"(?<!\S)#.*")
# YAML writers escape an emoji, and some every letter outside ASCII.
_ESCAPE = pattern(r'\\(?:(["\\])|[xuU]((?<=x)[0-9A-F]{2}|(?<=u)[0-9A-F]{4}|000[0-9A-F]{5}))')
_NOTHING = ("", "null", "~", "|", "|-", ">", ">-")
_GLOB_FIELDS = ("paths", "globs", "applyto", "filematchpattern")
_EVERYTHING = ("*", "**", "**/*")

MOST_HOPS = 4

_INCLUDE = pattern(r"(?<!\S)@((?:\\ |[^\s\\])+)")
_LINK = pattern(
    r"""(?P<sign> \]\( | \]:[ ]* | href=["'] | \[\[file: | (?<!\S)@ )? (?:mdc:)?
        (?P<name> (?<=\()<[^<>\n]{1,300}\.md
                | (?: (?<=mdc:) | (?<=file:) | (?<![\w/.:~%+*-]) (?<!\w@) ) [\w.~/%+-]+ \.md[cx]? )
        (?![\w/]|\.\w)""",
    re.VERBOSE | re.IGNORECASE,
)
_SPAN = pattern(r"(?<!`)(`{1,3}+)(?!`).{0,2000}?(?<!`)\1(?!`)")
_HTML_COMMENT = pattern(r"<!--.*?(?:-->|\Z)", re.DOTALL)


@dataclass(frozen=True)
class Conditions:
    """When the rules of one file apply."""

    paths: tuple[str, ...] = ()
    when: str | None = None
    """Only rules that are on request have one."""

    def onto(self, draft: Draft) -> Draft:
        tags = (*draft.tags, ON_REQUEST) if self.when else draft.tags
        return replace(draft, paths=self.paths, when=self.when, tags=tags)


class Frontmatter:
    """The fields on top of a Markdown file, read by line and not as YAML.

    Cursor writes `globs: *.ts`, and agents write a bare colon in a description. YAML refuses both.
    """

    def __init__(self, source: str) -> None:
        source = re.sub(r"(?m)\r|^#.*", "", source)
        self.fields = {name.lower(): value for name, value in _FIELD.findall(source)}
        # Claude Code puts a note's type under this key.
        for name, value in _FIELD.findall(textwrap.dedent(self.fields.get("metadata", ""))):
            self.fields.setdefault(name.lower(), value)

    def values(self, name: str) -> list[str]:
        """Read a field as a list, whether it has brackets, dashes or only commas."""
        value = _COMMENT.sub("", self.fields.get(name, "")).strip()
        if value.startswith("[") and value.endswith("]"):
            value = value[1:-1]
        lines = re.sub(r"(?m)^[ \t]*-(?!\S)", "", value).split("\n")
        parts = (part.strip("\"'“”‘’ ") for line in lines for part in globs.split(line))
        return [part.replace("\\\\", "\\") for part in parts if part not in _NOTHING]

    def word(self, name: str) -> str:
        """Read a short field, such as a type or a date, without any comment after it."""
        return ", ".join(self.values(name))

    def text(self, name: str) -> str:
        """Read a field of free text, as one line."""
        words = self.fields.get(name, "").split()
        text = " ".join(words[1:] if words and words[0] in _NOTHING else words)
        if text[:1] == text[-1:] == "'":
            return text[1:-1].replace("''", "'").strip()
        if text[:1] == text[-1:] == '"':
            return _ESCAPE.sub(lambda it: it[1] or chr(int(it[2], 16)), text[1:-1]).strip()
        return text


def conditions_of(head: Frontmatter, file: PurePath, place: PurePath | None) -> Conditions:
    """Work out when a file's rules apply, as its own client would.

    `place` is the file's path from the top of its repository, if it is that project's.
    """
    client = _client_of(place or file) or _client_of(file)
    if client is None and file.suffix == ".mdc":
        client = "Cursor"
    listed = [(field, glob) for field in _GLOB_FIELDS for glob in head.values(field)]
    mode = _mode(head, client, has_globs=bool(listed))
    if mode != "glob":
        listed = []
    if any(glob in _EVERYTHING for _, glob in listed):
        listed = [(field, glob) for field, glob in listed if glob.startswith("!")]
    folder = folder_of(place or ".")
    paths = [globs.under(folder, _translated(*each, client)) for each in listed]
    if folder != "." and all(glob.startswith("!") for glob in paths):
        paths.insert(0, f"{folder}/")
    when = _shortened(head.text("description")) or f"asked for by name: {(place or file).stem}"
    return Conditions(tuple(dict.fromkeys(paths)), when if mode == "manual" else None)


def is_rule_file(file: PurePath) -> bool:
    """Tell whether a file lies where an agent's client looks for rules."""
    return _client_of(file) is not None


def folder_of(place: PurePath | str) -> str:
    """Return the folder that a file's rules are for."""
    found = _PLACE.search(str(place))
    return (found and str(place)[: found.start()]) or "."


def _client_of(file: PurePath) -> str | None:
    found = _PLACE.search(str(file))
    return _CLIENTS[found[1].lower()] if found else None


def _mode(head: Frontmatter, client: str | None, has_globs: bool) -> str:
    """Tell when a client loads a file: "always", by "glob", or on request, which is "manual"."""
    named = (head.word("trigger") or head.word("inclusion")).lower()
    always = head.word("alwaysapply").lower()
    if named in ("always", "always_on") or always == "true":
        return "always"
    if named in ("manual", "model_decision", "auto"):
        return "manual"
    if has_globs:
        return "glob"
    is_held_back = (
        named in ("glob", "filematch")
        or (client in ("Cursor", "Copilot") and "description" in head.fields)
        or (client == "Cursor" and "globs" in head.fields)
        or (client == "Cline" and head.text("paths") == "[]")
        or (client not in ("Claude Code", "Cline") and always == "false")
    )
    return "manual" if is_held_back else "always"


def _translated(field: str, glob: str, client: str | None) -> str:
    """Rewrite a client's glob as ours, which starts from the top only if it has a slash."""
    bare = glob.removeprefix("!")
    sign = glob.removesuffix(bare)
    if bare.startswith(("/", "./", "**")):
        return glob
    if client in ("Cursor", "Cline"):
        return glob if sign or "/" in bare else f"./{bare}"
    # Claude Code drops a last /**, and reads the rest as a line of .gitignore.
    is_one_name = "/" not in bare.removesuffix("/**").rstrip("/")
    is_anywhere = field == "applyto" or (field == "paths" and is_one_name)
    return f"{sign}**/{bare}" if is_anywhere and "/" in bare else glob


def _shortened(text: str) -> str:
    """Cut a description down to the size of a memory's `when`."""
    encoded = text.encode(errors="replace")
    if len(encoded) <= limits.WHEN_BYTES:
        return encoded.decode()
    # The last word goes whole, since the guard would not know half of a key.
    cut = encoded[: limits.WHEN_BYTES - len("…".encode())].decode(errors="ignore")
    return re.sub(r"[!-~]+$", "", cut).rstrip() + "…"


def included_in(text: str) -> Iterator[tuple[int, str]]:
    """Find the files that a text includes with @path, by Claude Code's rules, with their lines.

    A name may be a person's or a package's: only the disk can tell.
    """
    if "@" not in text:
        return
    for number, line in _prose(_SPAN.sub("``", line) for line in _without_code_blocks(text)):
        for typed in _INCLUDE.findall(line):
            name = typed.partition("#")[0].replace("\\ ", " ").rstrip(".,;:!?)")
            if name and name.isprintable():
                yield number, name


def linked_in(text: str) -> Iterator[tuple[int, str, str | None]]:
    """Find the Markdown files that a text links to or mentions.

    Each comes with its line, and with the sign before it, which a mere mention lacks.
    """
    for number, line in _prose(_without_code_blocks(text)):
        for found in _LINK.finditer(line):
            name = unquote(found["name"].removeprefix("<"))
            if name.isprintable():
                yield number, name, found["sign"]


def _prose(lines: Iterable[str]) -> Iterator[tuple[int, str]]:
    """Number the lines, and take out their comments."""
    text = _HTML_COMMENT.sub(lambda comment: "\n" * comment[0].count("\n"), "\n".join(lines))
    return enumerate(text.split("\n"), 1)


def _without_code_blocks(text: str) -> list[str]:
    """Split a text into lines, with empty ones in the place of code blocks."""
    from markdown_it import MarkdownIt  # It is slow to load, and few rule files have an @.

    lines = re.split("\r\n?|\n", text)
    for token in MarkdownIt("commonmark", {"html": False}).disable("inline").parse(text):
        if token.map and token.type in ("fence", "code_block"):
            start, end = token.map
            lines[start:end] = [""] * (end - start)
    return lines
