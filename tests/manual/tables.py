"""The manual's tables that are made from the code."""

import inspect
from dataclasses import MISSING

from memdesk.agents.mcp import tools
from memdesk.config.settings import SETTINGS
from memdesk.core.model.activity import OutputBuffer
from memdesk.core.text import limits


def _table(headings, rows):
    rule = "|".join(["---"] * len(headings))
    return "\n".join([" | ".join(headings), rule, *map(" | ".join, rows)])


def _settings():
    def meaning(field):
        default = "" if field.default is MISSING else f" Default: `{field.default}`."
        default = default.replace("True", "true").replace("False", "false")
        return field.metadata["description"] + default

    rows = [(f"`{name}`", meaning(field)) for name, field in SETTINGS.items()]
    return _table(("Setting", "Meaning"), rows)


def _tools():
    def row(tool):
        _, *arguments = inspect.signature(tool).parameters.values()
        names = [f"**{it.name}**" if it.default is it.empty else it.name for it in arguments]
        return f"`{tool.__name__}`", ", ".join(names)

    return _table(("Tool", "Arguments"), map(row, tools.READING + tools.WRITING))


def _size(count):
    return f"{count >> 20} MiB" if count >> 20 else f"{count >> 10} KiB"


def _limits():
    rows = {
        "A memory's text": _size(limits.TEXT_BYTES),
        "A handoff": _size(limits.HANDOFF_BYTES),
        "A memory's tags, paths and commands": (
            f"{limits.TAGS}, {limits.PATHS} and {limits.COMMANDS}"
        ),
        "A command's captured output": _size(OutputBuffer.most_head + OutputBuffer.most_tail),
        "One session's waiting proposals": f"{limits.WAITING_PER_SESSION:,}",
        "Waiting imports by agents and scripts": f"{limits.WAITING_IMPORTED:,}",
        "A Markdown or JSON file to import": _size(limits.FILE_BYTES),
        "A line of JSON Lines": _size(limits.IMPORT_LINE_CHARACTERS),
        "A document": f"{limits.DOCUMENT_CHARACTERS:,} characters",
        "Items in a shared file": f"{limits.SHARED_ITEMS:,}",
    }
    return _table(("What", "At most"), rows.items())


TABLES = {"settings": _settings, "tools": _tools, "limits": _limits}
