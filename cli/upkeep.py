"""Looking after the store: its log, its numbers, its indexes and its backups."""

from dataclasses import asdict
from pathlib import Path
from typing import Annotated

import typer

from memdesk.cli import formatting
from memdesk.cli.call import Call
from memdesk.cli.registry import FAILED, command
from memdesk.core import health
from memdesk.core.descriptions import happened
from memdesk.core.desk import Desk
from memdesk.core.display import count, one_line
from memdesk.core.errors import InvalidInput
from memdesk.core.exchange import records
from memdesk.core.health import Level
from memdesk.core.model import SHORT_ID
from memdesk.core.person import Person, restore_backup
from memdesk.core.times import local


@command()
def log(
    call: Call,
    memory_id: Annotated[str | None, typer.Argument(metavar="[ID]", help="One memory's.")] = None,
    limit: Annotated[int, typer.Option(metavar="N", min=0, help="The last N; 0 is all.")] = 50,
) -> None:
    """Print the audit log: who did what, and when."""
    reader = call.reader
    events = reader.log(reader.get(memory_id) if memory_id else None, min(limit, 2**62) or -1)
    for event in events:
        subject = (event.memory or "")[:SHORT_ID]
        who = one_line(f"{event.actor.name} ({event.actor.kind})")
        call.out.line(
            (local(event.at), "dim"), (f"  {subject:<8}", "id"), f"  {who:<22}  {happened(event)}"
        )
    if not events:
        call.out.line("Nothing has happened yet.")
    call.out.json({"events": [records.of_event(event) for event in events]})


@command()
def stats(call: Call) -> None:
    """Count what the store holds."""
    numbers = call.reader.statistics()

    def tally(counts: dict[str, int]) -> str:
        return ", ".join(f"{number:,} {name}" for name, number in counts.items()) or "none"

    unembedded = numbers.awaiting_vector
    formatting.facts(
        call.out,
        [
            ("Store", f"{numbers.store} ({numbers.bytes / 1e6:,.1f} MB)"),
            ("Memories", tally(numbers.by_status)),
            ("Types", tally(numbers.by_type)),
            ("Tiers", tally(numbers.by_tier)),
            ("Projects", tally(numbers.by_project)),
            ("Secrets", count(numbers.findings, "open finding")),
            ("Log", count(numbers.events, "event")),
            ("Auto-approve", "on" if numbers.auto_approve else "off"),
            ("Keyword index", f"{numbers.awaiting_index:,} waiting"),
            ("Vectors", "no model" if unembedded is None else f"{unembedded:,} waiting"),
        ],
    )
    call.out.json(asdict(numbers) | {"store": str(numbers.store)})


@command()
def reindex(call: Call) -> None:
    """Rebuild the keyword index, fetch the model, and make missing vectors."""
    with call.out.progress() as progress:
        call.reader.prepare_search(progress, rebuild=True)
    total = call.reader.statistics().memories
    call.out.line(f"Indexed {count(total, 'memory', 'memories')}.")
    call.out.json({"memories": total})


@command()
def doctor(call: Call) -> int | None:
    """Check the store, index, model, guard and permissions."""
    styles = {Level.OK: "good", Level.WARNING: "warning", Level.FAILED: "bad"}
    checks = []
    for check in health.examine(call.settings):
        call.out.line(
            (f"{check.level:<8}", styles[check.level]), f"{check.name:<12} {check.detail}"
        )
        checks.append(check)
    is_sound = all(check.level is not Level.FAILED for check in checks)
    call.out.json({"ok": is_sound, "checks": [asdict(check) for check in checks]})
    return None if is_sound else FAILED


@command()
def backup(
    call: Call, file: Annotated[Path, typer.Argument(metavar="FILE", help="A new file's name.")]
) -> None:
    """Copy the whole store into one file, while it is in use."""
    written = call.reader.backup(file.expanduser())
    call.out.line(f"Backed up to {written} ({written.stat().st_size / 1e6:,.1f} MB).")
    call.out.json({"path": str(written)})


def restore_store(call: Call, file: Path, dry_run: bool) -> None:
    call.require_person("restore a backup")
    if not file.is_file():
        raise InvalidInput(f"There is no file {file}. Name a file that memdesk backup wrote.")
    restored = restore_backup(call.settings, file, dry_run=dry_run)
    out = call.out
    verb = "Would restore" if dry_run else "Restored"
    out.line(f"{verb} {count(restored.memories, 'memory', 'memories')} from {file}.")
    if restored.dropped:
        out.line(f"Left out: {restored.dropped:,} that the store has and the backup lacks.")
    if restored.kept_erased:
        out.line(f"Still erased: {restored.kept_erased:,} purged or masked since the backup.")
    if restored.was_damaged:
        out.line("The store is damaged, so what was purged since the backup is not known.")
    if restored.previous:
        out.line(f"The earlier store is kept as {restored.previous}.")
    if not dry_run:
        # The backup was screened by the rules of its day.
        with Desk(call.settings, None) as desk, out.progress() as progress:
            Person(desk).rescan(progress)
    out.json(asdict(restored) | {"previous": restored.previous and str(restored.previous)})
