"""Finds the texts that a command line writes to files, so that they can be checked as edits."""

import re
from typing import NamedTuple

from memdesk.core.text.shell_parser import (
    MAX_DEPTH,
    main_program,
    outer_commands,
    resolved,
    script_of,
)


class WrittenText(NamedTuple):
    """A text, and the file that it is written to."""

    path: str
    text: str
    is_appended: bool


def texts_written(line: str, folder: str, depth: int = MAX_DEPTH) -> list[WrittenText]:
    """What a line writes to files, where it spells out both the text and the path."""
    written: list[WrittenText] = []
    moved_to: set[str] = set()
    piped = None
    for command in outer_commands(line) if depth else []:
        words = main_program(command) or [":"]
        if words[0] in ("cd", "pushd") and "$" in resolved(folder, words[-1]):
            break  # From here on, the folder is not known.
        here = resolved(folder, command.folder)
        if "mv" in words[:2]:  # Its old lines are not new, and cannot be told from the rest.
            moved_to.add(resolved(here, words[-1]))
        if "rm" in words[:2]:  # A script that is removed again is never committed.
            removed = {resolved(here, word) for word in words[1:]}
            written = [it for it in written if it.path not in removed]
        written += texts_written(script_of(words, command.inputs), here, depth - 1)
        text = _printed(words, "\n".join(command.inputs) if command.inputs else piped)
        piped = text if command.operator.strip() == "|" else None
        names, appends = command.targets, command.appends
        if words[0] == "tee":
            names = [word for word in words[1:] if not word.startswith("-")]
            appends = "-a" in words or "--append" in words
        paths = [resolved(here, name) for name in names]
        if text is not None:
            written += [WrittenText(path, text, appends) for path in paths if "$" not in path]
    return [it for it in written if it.path not in moved_to]


def _printed(words: list[str], given: str | None) -> str | None:
    """What a program prints, if its words and the text that it is given tell that exactly."""
    match words:
        case ["cat"] | ["cat", "-"] | ["tee", *_]:
            return given
        case ["echo", "-e", *rest]:
            return _unescaped(" ".join(rest))
        case ["echo", "-n", *rest] | ["echo", *rest]:
            return " ".join(rest)
        # The format is repeated for each value. Any but a single %s is not worked out.
        case ["printf", form, *values] if re.findall("%.?", form) in ([], ["%s"]):
            return "".join(_unescaped(form).replace("%s", each) for each in values or [""])
    return None


def _unescaped(text: str) -> str:
    """Read the common backslash escapes, as `printf` and `echo -e` do."""
    escapes = {"n": "\n", "t": "\t", "\\": "\\"}
    return re.sub(r"\\(.)", lambda found: escapes.get(found[1], found[0]), text)
