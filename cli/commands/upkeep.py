"""Looking after the store: its log, numbers, indexes, health and backups."""

import os
from dataclasses import asdict
from itertools import chain
from pathlib import Path

from memdesk.agents.hooks import error_log
from memdesk.agents.setup import installer
from memdesk.cli import options
from memdesk.cli.caller_and_errors import Invocation, working_folder
from memdesk.cli.help_and_parsing import argument, command, option
from memdesk.cli.output import FAILED, out
from memdesk.cli.print_memories import print_changed, print_table
from memdesk.config.settings import usable_settings
from memdesk.core.desk import Desk
from memdesk.core.display import count, json_shapes, one_line
from memdesk.core.display.descriptions import amounts, happened, short_ids, week_chart
from memdesk.core.errors import InvalidInput
from memdesk.core.model import SHORT_ID, Status, id_prefix
from memdesk.core.model.activity import SHOWINGS, Check, Health, LogFilter
from memdesk.core.person import Person, restore_backup
from memdesk.core.reader import check_health
from memdesk.core.text.times import local

_STYLES = {Health.OK: "good", Health.WARNING: "warning", Health.FAILED: "bad"}


@command()
def log(
    call: Invocation,
    memory_id: str | None = argument("[ID]", "One memory's.", default=None),
    session: str | None = option("--session HANDLE", "One session's."),
    author: str | None = options.AUTHOR,
    limit: int = options.limit(50),
) -> None:
    """Print the audit log: who did what, and when."""
    reader = call.reader
    trail = LogFilter(
        memory=reader.get(memory_id).id if memory_id else None,
        session=id_prefix(session, "session") if session else None,
        actor=author and author.encode(errors="replace").decode(),
    )
    records = []
    for event in reader.events(reader.event_numbers(trail, limit or -1)[::-1]):
        subject = (event.memory or "")[:SHORT_ID]
        who = one_line(f"{event.actor.name} ({event.actor.kind})")
        out.line(
            (local(event.at), "dim"), (f"  {subject:<8}", "id"), f"  {who:<22}  {happened(event)}"
        )
        shown = reader.memories_in(event) if event.action in SHOWINGS else []
        if shown:
            out.dim("  shown: " + " ".join(memory.short_id for memory in shown))
        records.append(json_shapes.of_event(event) | {"shown": [memory.id for memory in shown]})
    out.end_list("events", records, "No events.")


@command()
def stats(call: Invocation) -> None:
    """Count what memory did here this week, and what the store holds."""
    week = call.reader.week()
    out.line(("The last 7 days in this project\n", "bold"), "\n".join(week_chart(week, 72)))
    if week.rules:
        out.line(("\nThe rules that did most", "bold"))
    for memory, is_suspect, counts in week.rules:
        out.line((memory.short_id, "id"), "  ", one_line(memory.text, 70))
        out.line(
            " " * 10,
            (amounts(counts), "dim"),
            (": probably a wrong check" if is_suspect else "", "warning"),
        )
    out.line()
    numbers = call.reader.upkeep.statistics()
    unembedded = numbers.awaiting_vector
    table = {
        "Store": f"{numbers.store} ({numbers.bytes / 1e6:,.1f} MB)",
        "Memories": amounts(numbers.by_status),
        "Types": amounts(numbers.by_type),
        "Tiers": amounts(numbers.by_tier),
        "Projects": amounts(numbers.by_project),
        "Evidence": count(numbers.runs, "captured run"),
        "Secrets": count(numbers.findings, "open finding"),
        "Log": count(numbers.events, "event"),
        "Auto-approve": "on" if numbers.auto_approve else "off",
        "Keyword index": f"{numbers.awaiting_index:,} waiting",
        "Vectors": "no model" if unembedded is None else f"{unembedded:,} waiting",
    }
    print_table(table.items())
    days = {day: effect._asdict() for day, effect in week.days.items()}
    rules = [{"id": it.memory.id, "suspect": it.is_suspect, **it.counts} for it in week.rules]
    this_week = {"effect": week.total._asdict(), "days": days, "rules": rules}
    out.json(asdict(numbers) | this_week)


@command()
def reindex(call: Invocation) -> None:
    """Rebuild the index, fetch the model, make missing vectors."""
    with out.progress() as progress:
        call.reader.upkeep.prepare_search(progress, rebuild=True)
    total = call.reader.upkeep.statistics().memories
    out.result(f"Indexed {count(total, 'memory', 'memories')}.", memories=total)


@command()
def doctor(call: Invocation) -> None:
    """Check the store, index, model, guard, permissions and clients."""
    settings, problem = usable_settings(call.named_store)
    wrong = [Check("settings", Health.FAILED, problem)] if problem else []
    clients = installer.check(settings.store, usable_settings()[0].store, working_folder())
    hooks = (Check("hook", Health.WARNING, report) for report in error_log.reports())
    checks = []
    for check in chain(wrong, check_health(settings, working_folder()), clients, hooks):
        out.line((f"{check.level:<8}", _STYLES[check.level]), f"{check.name:<12} {check.detail}")
        checks.append(check)
        if check.level is Health.FAILED:
            call.exit_code = FAILED
    out.json({"ok": not call.exit_code, "checks": checks})


@command()
def backup(call: Invocation, file: Path = argument("FILE", "A new file's name.")) -> None:
    """Copy the whole store into one file, while it is in use."""
    written = call.reader.upkeep.backup(file.expanduser())
    megabytes = written.stat().st_size / 1e6
    out.result(f"Backed up to {written} ({megabytes:,.1f} MB).", path=written)
    if not call.reader.upkeep.knows_backup(written):
        out.note(
            "The store cannot be written, so it has no record of this backup, and a purge will "
            "not list it. Find the cause with: memdesk doctor"
        )


@command()
def restore(
    call: Invocation,
    targets: list[str] = argument("ID... | FILE", "Retired memories, or one backup."),
    dry_run: bool = options.DRY_RUN,
) -> None:
    """Bring back retired memories, or the store from a backup."""
    first = targets[0]
    is_file = "." in first or "/" in first or os.path.isfile(first)  # noqa: PTH113
    if is_file and len(targets) == 1:
        _restore_store(call, Path(first).expanduser(), dry_run)
        return
    person = call.person("restore a memory")
    memories = call.memories(targets)
    if dry_run:
        print_changed("Would restore", memories)
    else:
        restored = person.restore(*memories).memories
        print_changed("Restored", restored)
        if waiting := [it for it in restored if it.status is Status.PENDING]:
            out.line(f"Back in Review, and not yet in use: {short_ids(waiting)}.")


def _restore_store(call: Invocation, file: Path, dry_run: bool) -> None:
    call.require_person("restore a backup")
    if not file.is_file():
        raise InvalidInput(f"There is no file {file}. Name a file that memdesk backup wrote.")
    restored = restore_backup(call.settings, file, dry_run=dry_run)
    verb = "Would restore" if dry_run else "Restored"
    out.line(f"{verb} {count(restored.memories, 'memory', 'memories')} from {file}.")
    if restored.dropped:
        dropped = count(restored.dropped, "memory", "memories")
        out.line(f"Left out: {dropped} that the backup lacks.")
    if restored.kept_erased:
        out.line(f"Still erased: {restored.kept_erased:,} purged or masked since the backup.")
    if not restored.knew_every_erasure:
        out.line("The store is too damaged to tell all that was purged or masked since the backup.")
        out.line("Some of it may be back. Search for it, and purge it again.")
    if restored.previous:
        out.line(f"The earlier store is kept as {restored.previous}.")
    if not dry_run:
        # The backup was screened by the rules of its day.
        with Desk(call.settings, None) as desk, out.progress() as progress:
            Person(desk).upkeep.rescan(progress)
    out.json(asdict(restored))
