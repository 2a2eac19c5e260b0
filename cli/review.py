"""The review queue, for scripts and for quick decisions."""

from typing import Annotated

import typer

from memdesk.cli import formatting, options
from memdesk.cli.call import Call
from memdesk.cli.registry import command
from memdesk.core.descriptions import evidence, origins, span
from memdesk.core.display import count, one_line
from memdesk.core.errors import InvalidInput
from memdesk.core.exchange import records

# Comparing costs a search for each proposal, and an import can queue thousands.
_COMPARED = 100
_LINES = 60


@command()
def review(
    call: Call,
    limit: Annotated[int | None, typer.Option(metavar="N", min=1, help="At most N.")] = None,
    types: options.Types = None,
    tiers: options.Tiers = None,
    tags: options.Tags = None,
    author: options.Author = None,
    since: options.Since = None,
    before: options.Before = None,
) -> None:
    """List the proposals that are waiting, in every project."""
    reader, out = call.reader, call.out
    now = reader.now()
    rows = reader.queue(options.filters(now, types, tiers, tags, author, since, before))
    items = []
    for position, memory in enumerate(reader.at_rows(rows[:limit])):
        related = reader.related(memory) if position < _COMPARED else []
        out.line(*formatting.heading(memory, now))
        formatting.body(out, memory.text, _LINES)
        if memory.tags:
            out.line(("tags: ", "dim"), one_line(", ".join(memory.tags), 20_000))
        request = reader.request(memory)
        formatting.facts(out, origins(reader.evidence().behind(memory)))
        if memory.valid:
            out.line(("true: ", "dim"), span(memory.valid))
        if request and request.advice:
            formatting.facts(out, evidence(request.advice, now))
        elif request:
            label = f"{request.kind} of {request.target.short_id}: "
            out.line((label, "warning"), one_line(request.target.text, 2000))
        for each in related:
            label = f"{each.relation} {each.memory.short_id}: "
            out.line((label, "warning"), one_line(each.memory.text, 100))
        out.line()
        compared = [
            {
                "id": each.memory.id,
                "relation": each.relation,
                "similarity": round(each.similarity, 2),
            }
            for each in related
        ]
        asked = request and {
            "kind": request.kind,
            "target": request.target.id,
            **(records.of_advice(request.advice) if request.advice else {}),
        }
        items.append(
            records.of_memory(memory)
            | {"related": compared if position < _COMPARED else None, "proposal": asked}
        )
    if rows:
        waiting = count(len(rows), "proposal is", "proposals are")
        out.line(f"{waiting} waiting. Decide with memdesk approve or reject, or in the app.")
    else:
        out.line("Nothing is waiting for review.")
    out.json({"items": items, "total": len(rows)})


@command()
def approve(call: Call, ids: options.Ids) -> None:
    """Approve proposals."""
    decision = call.person("approve").approve(*call.memories(ids))
    formatting.changed(call.out, "Approved", decision.memories)
    for memory in decision.retired:
        call.out.line("Retired  ", (memory.short_id, "id"), f"  {one_line(memory.text, 200)}")


@command()
def reject(
    call: Call,
    ids: options.Ids,
    reason: Annotated[
        str | None, typer.Option(metavar="TEXT", help="Told to whoever proposes it again.")
    ] = None,
) -> None:
    """Reject proposals. Their text is declined from then on."""
    decision = call.person("reject").reject(*call.memories(ids), reason=reason)
    formatting.changed(call.out, "Rejected", decision.memories)


@command("auto-approve")
def auto_approve(
    call: Call,
    switch: Annotated[
        str | None, typer.Argument(metavar="[on|off]", help="Leave it out to see the state.")
    ] = None,
) -> None:
    """Let agents' new memories in without review, or stop that."""
    if switch is not None:
        if switch.lower() not in ("on", "off"):
            raise InvalidInput("Give on or off.")
        call.person("switch automatic approval").set_auto_approve(switch.lower() == "on")
    is_on = call.reader.overview().auto_approve
    meaning = "on: agents' new memories skip review" if is_on else "off: every proposal waits"
    call.out.line(f"Automatic approval is {meaning}.")
    call.out.json({"auto_approve": is_on})
