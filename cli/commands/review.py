"""The review queue, for scripts and for quick decisions."""

from dataclasses import replace

from memdesk.cli import options
from memdesk.cli.caller_and_errors import Invocation
from memdesk.cli.help_and_parsing import argument, command, flag, option
from memdesk.cli.main import print_waiting_count
from memdesk.cli.output import FAILED, MOST_LISTED, out
from memdesk.cli.print_memories import (
    mend_rule_files,
    print_applicability,
    print_changed,
    print_doubted,
    print_heading,
    print_lifted,
    print_memory,
    print_memory_line,
    print_table,
)
from memdesk.core.display import count, json_shapes, one_line
from memdesk.core.display.descriptions import (
    backtested,
    evidence,
    origins,
    relabelling,
    said,
    span,
    why_held,
)
from memdesk.core.errors import InvalidInput, NotFound
from memdesk.core.model import Memory, Status
from memdesk.core.model.queries import Filters
from memdesk.core.model.review import (
    Decided,
    ProposalKind,
    Related,
    Selection,
    with_near_copies_together,
)

# Comparing costs a search for each proposal, and an import can queue thousands.
_MOST_COMPARED = 300
_LINES = 60


@command()
def review(
    call: Invocation,
    limit: int = options.limit(0),
    types: list[str] = options.TYPES,
    tiers: list[str] = options.TIERS,
    tags: list[str] = options.TAGS,
    author: str | None = options.AUTHOR,
    since: str = options.SINCE,
    before: str = options.BEFORE,
    source: str | None = options.SOURCE,
    sources: bool = flag("--sources", "Count imports by source."),
) -> None:
    """List the proposals that are waiting, in every project."""
    reader = call.reader
    reader.sync()
    filters = options.filters(reader.now(), types, tiers, tags, author, since, before)
    if sources:
        _list_sources(call, filters)
        return
    if source is None:
        rows = reader.queue(filters)
    else:
        rows = list(reader.from_source(replace(filters, source=source)).rows)
    copies = reader.near_copies(rows)
    rows = with_near_copies_together(rows, copies)
    items = []
    listed = reader.at_rows(rows[: limit or None])
    backtests = reader.backtests(listed)
    for position, memory in enumerate(listed):
        is_compared = position < max(limit, _MOST_COMPARED)
        related = reader.related(memory) if is_compared else []
        same = reader.at_rows(copies.get(memory.row, ()))
        print_heading(call, memory)
        print_memory(memory, _LINES, reader.doubts(memory))
        true = span(memory.valid) if memory.valid else None
        labels = [("Tags", ", ".join(memory.tags)), ("True", true)]
        print_table([*labels, *origins(reader.runs_behind(memory))])
        request = _print_request(call, memory)
        record = json_shapes.of_memory(memory) | {
            "related": list(map(json_shapes.of_related, related)) if is_compared else None,
            "near_copies": [each.id for each in same],
            "proposal": request,
            **json_shapes.of_quotes(memory),
        }
        for line in said(memory):
            out.line(f"  {line}")
        if backtest := backtests.get(memory.row):
            record["backtest"] = backtest
            if backtest.sessions or memory.denies:
                for line in backtested(memory, backtest):
                    out.line(f"  {line}")
            for warning in backtest.warnings:
                out.warning(f"  {warning}")
        if same:
            out.line(("near-copies: ", "warning"), " ".join(each.short_id for each in same))
        for each in related:
            if each.memory not in same:
                _print_related(each)
        out.line()
        items.append(record)
    if rows:
        waiting = count(len(rows), "proposal is", "proposals are")
        out.line(f"{waiting} waiting. Decide with memdesk approve or reject, or in the app.")
    else:
        out.line("Nothing is waiting for review.")
    out.json({"items": items, "total": len(rows)})


def _print_request(call: Invocation, memory: Memory) -> dict[str, object] | None:
    """Print what a proposal asks of other memories, if anything, and return the same for JSON."""
    reader = call.reader
    request = reader.proposed_change(memory)
    if request is None:
        return None
    kind, target, others = request.kind, request.target, request.others
    record: dict[str, object] = {"kind": kind, "target": target.id}
    if others:
        record["other_targets"] = [each.id for each in others]
    if request.advice:
        print_table(evidence(request.advice, reader.now()))
        record |= json_shapes.of_advice(request.advice)
    elif request.is_of_triggers(memory):
        out.dim(f"  New triggers for {target.short_id}, whose text stays.")
        print_table(relabelling(target, memory) if target.triggers else ())
    elif kind is ProposalKind.GROUP:
        for member in (target, *others):
            print_memory(member, _LINES, reader.doubts(member))
    else:
        out.line((f"{kind} of {target.short_id}: ", "warning"), one_line(target.text, 2000))
        for other in others[:MOST_LISTED]:
            out.line((f"and of {other.short_id}: ", "warning"), one_line(other.text, 200))
        if unlisted := others[MOST_LISTED:]:
            out.warning(f"and of {len(unlisted):,} more")
        if kind in (ProposalKind.EDIT, ProposalKind.REPLACEMENT):
            print_table(relabelling(target, memory, kind))
        elif not others:
            print_applicability(target)
    for denial in request.ended_denials(memory):
        out.line(("  Approving ends a denial: ", "warning"), one_line(denial))
    return record


def _print_related(related: Related) -> None:
    memory = related.memory
    label = f"{memory.short_id} {one_line(related.title)}"
    if not related.is_rejected and memory.status is not Status.ACTIVE:
        label += f" ({memory.status})"
    out.line((f"{label}  ", "warning" if related.is_close else "dim"), one_line(memory.text, 100))


@command()
def waiting(
    call: Invocation,
    wording: str | None = option(
        "--format TEXT", "Print this, with the count for {}. Nothing at zero."
    ),
) -> None:
    """Count the proposals that are waiting, quickly enough for a prompt. ? means unknown."""
    call.exit_code = print_waiting_count(call.named_store, wording, out.as_json)


def _list_sources(call: Invocation, filters: Filters) -> None:
    waiting = call.reader.waiting_sources(filters)
    for each in waiting:
        out.line(f"{each.count:>7,}  {one_line(each.source)}", (f"  {one_line(each.scope)}", "dim"))
    advice = "Decide one with memdesk approve --source PATH, or reject."
    listed = [{"source": it.source, "project": it.scope, "waiting": it.count} for it in waiting]
    out.result(advice if waiting else "No import is waiting for review.", sources=listed)


def _require_ids_or_source(ids: list[str], source: str | None) -> None:
    if bool(ids) == (source is not None):
        raise InvalidInput("Give ids from memdesk review, or else --source PATH.")


def _of_source(call: Invocation, source: str) -> Selection:
    """Select all that is waiting from one imported file or folder."""
    call.reader.sync()
    selection = call.reader.from_source(Filters(source=source))
    if not selection.rows:
        raise NotFound(
            "Nothing from that source is waiting. A name such as CLAUDE.md means this "
            "repository's. List the sources with: memdesk review --sources"
        )
    return selection


def _plain_reminders(call: Invocation) -> Selection:
    """The project's reminders, less those that must be read first, which are named."""
    selection, plain = call.reader.reminders(), []
    for proposal in call.reader.at_rows(selection.rows):
        if call.reader.is_contested(proposal):
            out.note(f"{proposal.short_id} conflicts or was once rejected, so it still waits.")
        else:
            plain.append(proposal.row)
    return Selection(tuple(plain), selection.as_of)


def _print_decided(call: Invocation, verb: str, decided: Decided) -> None:
    for why in decided.left[:MOST_LISTED]:
        out.note(why)
    summary = f"{verb} {count(decided.count, 'proposal')}"
    if decided.retired:
        summary += f", which retired {count(decided.retired, 'memory', 'memories')}"
    if decided.left:
        summary += f". Left {len(decided.left):,} undecided"
        call.exit_code = FAILED
    out.result(
        f"{summary}.",
        **{verb.lower(): decided.count},
        left=decided.left,
        doubted=[memory.id for memory in decided.doubted],
    )
    print_doubted(decided.doubted)


@command()
def approve(
    call: Invocation,
    ids: list[str] = options.OPTIONAL_IDS,
    source: str | None = options.SOURCE,
    reminders: bool = flag("--reminders", "Agents' new memories and triggers here."),
) -> None:
    """Approve proposals, or all of one source's. A new denial is approved only by its id."""
    if not reminders:
        _require_ids_or_source(ids, source)
    elif ids or source is not None:
        raise InvalidInput("Give --reminders alone, with no ids and no --source.")
    person = call.person("approve")
    if not ids:
        chosen = _plain_reminders(call) if source is None else _of_source(call, source)
        with out.progress() as progress:
            decided = person.approve_all(chosen, progress)
        _print_decided(call, "Approved", decided)
        if decided.corrected:
            mend_rule_files(call, decided.corrected)
        return
    decision = person.approve(*call.memories(ids))
    print_changed("Approved", decision.memories)
    mend_rule_files(call, decision.corrected)
    for memory in decision.retired:
        print_memory_line("Retired ", memory)
    print_lifted(decision)
    if decision.held:
        out.note(why_held(decision.held))


@command()
def reject(
    call: Invocation,
    ids: list[str] = options.OPTIONAL_IDS,
    source: str | None = options.SOURCE,
    reason: str | None = option("--reason TEXT", "Told to whoever proposes it again."),
) -> None:
    """Reject proposals. Their text is declined from then on."""
    _require_ids_or_source(ids, source)
    person = call.person("reject")
    if source is not None:
        chosen = _of_source(call, source)
        with out.progress() as progress:
            decided = person.reject_all(chosen, reason, progress)
        _print_decided(call, "Rejected", decided)
        return
    decision = person.reject(*call.memories(ids), reason=reason)
    print_changed("Rejected", decision.memories)


@command("auto-approve")
def auto_approve(
    call: Invocation,
    switch: str | None = argument("[on|off]", "Leave it out to see the state.", default=None),
) -> None:
    """Let agents' new memories in without review, or stop that."""
    if switch is not None:
        if switch.lower() not in ("on", "off"):
            raise InvalidInput("Give on or off.")
        call.person("switch automatic approval").set_auto_approve(switch.lower() == "on")
    is_on = call.reader.overview().auto_approve
    meaning = "on: agents' new memories skip review" if is_on else "off: every proposal waits"
    out.result(f"Automatic approval is {meaning}.", auto_approve=is_on)
