"""Saving, finding and printing memories."""

from dataclasses import replace

from memdesk.cli import options
from memdesk.cli.caller_and_errors import Invocation, text_argument
from memdesk.cli.help_and_parsing import argument, command, flag, option
from memdesk.cli.output import out
from memdesk.cli.print_memories import (
    mend_rule_files,
    print_applicability,
    print_heading,
    print_memory,
    print_table,
    print_text,
    print_written,
)
from memdesk.core.display import count, json_shapes
from memdesk.core.display.descriptions import (
    deliveries,
    happened,
    origins,
    outcome,
    provenance,
    said,
)
from memdesk.core.errors import InvalidInput
from memdesk.core.model import (
    SHORT_ID,
    Draft,
    Memory,
    MemoryType,
    Outcome,
    Tier,
    Written,
    inherited,
)
from memdesk.core.model.activity import Run
from memdesk.core.text import limits
from memdesk.core.text.times import local, parse_duration

_LINES_PER_HIT = 6


@command()
def remember(
    call: Invocation,
    text: list[str] = options.TEXT,
    kind: str = options.TYPE,
    tier: str = options.TIER,
    tags: list[str] = options.TAGS,
    paths: list[str] = options.PATHS,
    commands: list[str] = options.COMMANDS,
    stops: list[str] = options.STOPS,
    forbids: list[str] = options.FORBIDS,
    unless: list[str] = options.UNLESS,
    requires: list[str] = options.REQUIRES,
    when: str | None = options.WHEN,
    is_global: bool = options.GLOBAL,
    ttl: str = options.TTL,
    confidence: float | None = option("--confidence 0..1", "How sure."),
    quotes: list[str] = option("--quote TEXT", "From an agent: its user's words.", default=()),
    replaces: str | None = option("--replaces ID", "What it corrects."),
    fixes: str | None = option("--fixes --from last|ID", "Its failure, run or transcript."),
    harmless: list[int] = options.HARMLESS,
    write_back: bool = options.WRITE_BACK,
    dry_run: bool = flag("--dry-run", "Show what --write-back would do."),
) -> None:
    """Save a memory. An agent's waits for review."""
    options.require_quoted(paths, text[1:])
    if (write_back or dry_run) and not replaces:
        raise InvalidInput("--write-back and --dry-run are for a correction. Add --replaces ID.")
    if quotes and not call.shell:
        raise InvalidInput("Only an agent's proposal needs evidence. Leave out --quote.")
    call.rehearse(dry_run)
    typed = text_argument(text, limits.TEXT_BYTES)
    draft = Draft(
        text=typed,
        type=MemoryType.parse(kind or MemoryType.NOTE),
        tier=Tier.parse(tier or Tier.DURABLE),
        tags=options.split_commas(tags),
        is_global=is_global,
        ttl=parse_duration(ttl) if ttl else None,
        confidence=confidence,
        paths=call.reader.globs_from_top(paths, from_here=not is_global) if paths else (),
        commands=tuple(commands),
        stops=tuple(stops),
        forbids=options.single("forbids", forbids),
        unless=options.single("unless", unless),
        requires=options.single("requires", requires),
        when=when,
        said=call.agent.verified_quotes(quotes, typed) if quotes else (),
    )
    if replaces and fixes:
        raise InvalidInput(
            "Give --replaces or --fixes. A replacement keeps the old one's failures."
        )
    if fixes:
        run = call.reader.run_history().named(fixes)[0]
        if harmless:
            written = call.person("declare a value harmless").remember_lesson(draft, run, harmless)
        else:
            written = call.writer.remember_lesson(draft, run)
        print_written(call, written)
        out.json({"fixes": run.failure, "evidence": run.id})
        if written.outcome is not Outcome.DECLINED:
            print_table(origins([run]))
        return
    if replaces and call.shell and not (harmless or write_back or dry_run):
        written = call.agent.propose_replacement(replaces, draft)
    elif replaces:
        person = call.person("declare a value harmless" if harmless else "write to a rule file")
        old = person.get(replaces)
        draft = replace(
            inherited(draft, old),
            type=draft.type if kind else old.type,
            tags=draft.tags or old.tags,
            is_global=is_global or old.project is None,
        )
        written = Written(Outcome.SAVED, person.rewrite(old, draft, harmless).memories[-1])
        if not dry_run:
            print_written(call, written)
        mend_rule_files(call, [old], write_back, dry_run)
        return
    elif harmless:
        written = call.person("declare a value harmless").remember(draft, harmless)
    else:
        written = call.writer.remember(draft)
    print_written(call, written)


@command()
def search(
    call: Invocation,
    query: list[str] = argument(
        "QUERY", "Plain text, or - for stdin. None lists the newest.", default=()
    ),
    limit: int = options.limit(10),
    all_projects: bool = options.ALL_PROJECTS,
    retired: bool = flag("--retired", "Retired memories too."),
    types: list[str] = options.TYPES,
    tiers: list[str] = options.TIERS,
    tags: list[str] = options.TAGS,
    author: str | None = options.AUTHOR,
    since: str = options.SINCE,
    before: str = options.BEFORE,
) -> None:
    """Find memories, with the reasons for each rank.

    For a query that is a lone flag, put -- first: memdesk search -- --force
    """
    reader = call.reader
    filters = options.filters(reader.now(), types, tiers, tags, author, since, before)
    text = text_argument(query, limits.QUERY_BYTES)
    reader.sync()
    find = call.agent.recall if call.shell else reader.search
    results = find(
        text, limit or limits.HITS, filters=filters, all_projects=all_projects, retired=retired
    )
    for position, hit in enumerate(results.hits):
        if position:
            out.line()
        print_heading(call, hit.memory)
        print_memory(hit.memory, _LINES_PER_HIT)
        if hit.reasons:
            reasons = "  ".join(f"{each.points:+.2f} {each.label}" for each in hit.reasons)
            weak = "weak " if hit.is_weak else ""
            out.dim(f"  {weak}{hit.score:.2f} = {reasons}")
    if results.pending_matches:
        waiting = count(results.pending_matches, "match awaits", "matches await")
        lead = "\nAlso, " if results.hits else "Nothing approved matches, but "
        out.line(f"{lead}{waiting} review. See: memdesk review")
    elif not results.hits:
        wider = "" if all_projects else " Try other words, or --all-projects."
        out.line(f"Nothing matches.{wider}")
    if results.notice:
        out.note(results.notice)
    out.json(json_shapes.of_results(results))


@command()
def show(call: Invocation, memory_id: str = options.ID) -> None:
    """Print a memory with its history, or a run with its output."""
    call.reader.sync()
    subject = call.memory_or_runs(memory_id)
    if isinstance(subject, list):
        _show_run(call.reader.run_history().whole(subject[0].id) or subject[0])
    else:
        _show_memory(call, subject)


def _show_memory(call: Invocation, memory: Memory) -> None:
    reader = call.reader
    history, delivered = reader.history(memory), reader.delivered(memory)
    print_heading(call, memory)
    print_text(memory.text or "(erased)", doubts=reader.doubts(memory))
    print_applicability(memory)
    for line in said(memory):
        out.line(f"  {line}")
    out.line()
    print_table(
        [
            ("Id", memory.id),
            *origins(reader.runs_behind(memory)),
            *provenance(memory, reader.now()),
            ("Delivered", deliveries(delivered, reader.now())),
        ],
    )
    out.line()
    for event in history.events:
        out.line((local(event.at), "dim"), f"  {event.actor.name}  {happened(event)}")
    for revision in history.revisions:
        out.dim(f"\nUntil {local(revision.replaced_at)} it read:")
        print_text(revision.text)
    events = list(map(json_shapes.of_event, history.events))
    out.json(json_shapes.of_stored(memory, delivered) | json_shapes.of_quotes(memory))
    out.json({"events": events, "revisions": history.revisions})


def _show_run(run: Run) -> None:
    seconds = None if run.seconds is None else f"{run.seconds:,.1f} s"
    pairs = {
        "Run": f"{run.short_id}, {local(run.at)}, by {run.author}",
        "Command": run.command,
        "Folder": f"{run.folder} ({run.scope})",
        "Outcome": ", ".join(filter(None, (outcome(run), seconds))),
        "Failure": run.failure and f"{run.failure[:SHORT_ID]}  {run.headline}",
        "Compacted": run.compacted_by,
    }
    print_table(pairs.items())
    print_text(run.output)
    out.json(json_shapes.of_run(run) | {"output": run.output})
