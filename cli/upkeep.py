"""Looking after the store: its log, its numbers, its indexes and its health."""

from dataclasses import asdict
from typing import Annotated

import typer

from memdesk.cli import formatting
from memdesk.cli.call import Call
from memdesk.cli.registry import FAILED, command
from memdesk.core import health
from memdesk.core.descriptions import happened
from memdesk.core.display import count, one_line
from memdesk.core.exchange import records
from memdesk.core.health import Level
from memdesk.core.model import SHORT_ID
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
    """Rebuild the index, fetch the model, make missing vectors."""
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
