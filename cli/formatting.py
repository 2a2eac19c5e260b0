"""How memories look on the command line."""

import textwrap
from collections.abc import Iterable, Sequence
from datetime import datetime

from memdesk.cli.output import Output, Styled
from memdesk.core.descriptions import standing
from memdesk.core.display import one_line
from memdesk.core.erasure import Erasure
from memdesk.core.exchange import records
from memdesk.core.model import SHORT_ID, Memory
from memdesk.core.times import ago


def heading(memory: Memory, now: datetime) -> list[Styled]:
    facts = [memory.type, memory.scope, memory.author.name, ago(memory.created_at, now)]
    marks = "".join(f"  {mark}" for mark in standing(memory))
    return [
        (memory.short_id, "id"),
        (f"  {one_line(' · '.join(facts))}", "dim"),
        (marks, "warning"),
    ]


def body(out: Output, text: str, most_lines: int | None = None) -> None:
    """Indented, so that no stored line can pass for a heading."""
    lines = text.replace("\r\n", "\n").rstrip("\n").split("\n")
    shown = "\n".join(lines[:most_lines])[: most_lines and most_lines * 200]
    out.line(textwrap.indent(shown, "  ", lambda _: True))
    if shown != "\n".join(lines):
        out.line(("  … (memdesk show gives the rest)", "dim"))


def facts(out: Output, pairs: Iterable[tuple[str, str]]) -> None:
    for label, value in pairs:
        out.line((f"{label:<13} ", "dim"), one_line(value, 2000))


def changed(out: Output, verb: str, memories: Sequence[Memory]) -> None:
    for memory in memories:
        out.line(f"{verb} ", (memory.short_id, "id"), f"  {one_line(memory.text, 200)}")
    out.json({"items": [records.of_memory(memory) for memory in memories]})


def erased(out: Output, verb: str, erasure: Erasure) -> None:
    out.line(f"{verb} {_short(erasure.ids)}, in the store, its history and its indexes.")
    for backup in erasure.backups:
        out.line(("Still in the backup ", "warning"), str(backup))
    if erasure.copies:
        out.note(
            f"memdesk: A copy remains, in {_short(erasure.copies)}. "
            "Look at it with memdesk show, then purge it too."
        )
    out.json(
        {
            "ids": erasure.ids,
            "copies": erasure.copies,
            "backups": [str(backup) for backup in erasure.backups],
        }
    )


def _short(ids: Iterable[str]) -> str:
    return ", ".join(each[:SHORT_ID] for each in ids)
