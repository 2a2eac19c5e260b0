"""`memdesk fact`: facts on two clocks."""

from datetime import datetime

from memdesk.cli import options
from memdesk.cli.caller_and_errors import Invocation
from memdesk.cli.help_and_parsing import argument, command, option, top_level
from memdesk.cli.output import out
from memdesk.cli.print_memories import print_memory_line, print_written
from memdesk.core.display import count, json_shapes, one_line
from memdesk.core.display.descriptions import day, span
from memdesk.core.errors import NotAllowed
from memdesk.core.model import ALIAS, Claim, Outcome, Statement, Written, updated_claim
from memdesk.core.model.queries import Question
from memdesk.core.text.times import TimeRole, parse_moment

group = top_level(
    "fact", help="Keep facts with the dates when they were true.", no_args_is_help=True
)


_VALID_FROM = option("--valid-from WHEN", "When it became true. Default: now.", default="")
_VALID_TO = option("--valid-to WHEN", "When it stopped being true.", default="")


@command(group=group)
def add(
    call: Invocation,
    subject: str,
    predicate: str,
    value: str,
    valid_from: str = _VALID_FROM,
    valid_to: str = _VALID_TO,
    is_global: bool = options.GLOBAL,
    harmless: list[int] = options.HARMLESS,
) -> None:
    """Assert a fact. An agent's waits for review."""
    claim = Claim(
        statement=Statement.of(subject, predicate, value),
        valid_from=_moment(call, valid_from, TimeRole.START),
        valid_to=_moment(call, valid_to, TimeRole.END),
        is_global=is_global,
    )
    if harmless:
        written = call.person("declare a value harmless").assert_fact(claim, harmless)
    else:
        written = call.writer.assert_fact(claim)
    print_written(call, written)


@command(group=group)
def update(
    call: Invocation,
    fact_id: str = options.ID,
    value: str | None = argument(None, "Leave it out to correct the dates.", default=None),
    valid_from: str = _VALID_FROM,
    valid_to: str = _VALID_TO,
    harmless: list[int] = options.HARMLESS,
) -> None:
    """Give a fact a new value. The old one stays true until then."""
    start, end = _moment(call, valid_from, TimeRole.START), _moment(call, valid_to, TimeRole.END)
    if call.shell and not harmless:
        print_written(call, call.agent.update_fact(fact_id, value, start, end))
        return
    person = call.person("declare a value harmless")
    old = person.get(fact_id)
    decision = person.update_fact(old, updated_claim(old, value, start, end), harmless)
    print_written(call, Written(Outcome.SAVED, decision.memories[-1]))


@command(group=group)
def retract(
    call: Invocation,
    fact_id: str = options.ID,
    reason: str = option("--reason TEXT", "For the reviewer.", default="retracted"),
) -> None:
    """Stop believing a fact. What was believed before stays on record."""
    if call.shell:
        print_written(call, call.agent.dispute(fact_id, reason))
        return
    person = call.person("retract a fact")
    fact = person.get(fact_id)
    if fact.valid is None:
        raise NotAllowed(f"{fact.short_id} is not a fact. Retire it with: memdesk stale")
    retracted = person.mark_stale(fact).memory
    print_memory_line("Retracted", retracted)
    out.json({"id": retracted.id, "status": retracted.status})


@command("list", group=group)
def list_(
    call: Invocation,
    subject: str | None = option("--subject NAME", "Or an alias."),
    predicate: str | None = option("--predicate NAME", "Only this one."),
    as_of: str = option("--as-of WHEN", "When it was believed. Default: now.", default=""),
    valid_at: str = option("--valid-at WHEN", "When it was true. Default: as of.", default=""),
    all_projects: bool = options.ALL_PROJECTS,
) -> None:
    """List what was believed at one time about another."""
    believed, true = _moment(call, as_of, TimeRole.AS_OF), _moment(call, valid_at)
    question = Question(subject=subject, predicate=predicate, as_of=believed, valid_at=true)
    if call.shell and not all_projects:
        facts, _ = call.agent.facts(question)
    else:
        facts = call.reader.facts(question, all_projects=all_projects)
    for fact in facts:
        text = f"  {one_line(fact.memory.text, 2000)}"
        out.line((fact.memory.short_id, "id"), text, (f"  {span(fact.valid)}", "dim"))
    clocks = f"as believed at {day(believed)}" if believed else "as believed now"
    if true:
        clocks += f" about {day(true)}"
    out.dim(f"{count(len(facts), 'fact')}, {clocks}.")
    if not facts and not (as_of or valid_at):
        out.dim("Facts come from memdesk fact add, and not from remember.")
    out.json({"facts": list(map(json_shapes.of_fact, facts))})


@command(group=group)
def alias(call: Invocation, name: str, other_name: str, is_global: bool = options.GLOBAL) -> None:
    """Give an entity another name."""
    claim = Claim(statement=Statement.of(name, ALIAS, other_name), is_global=is_global)
    print_written(call, call.writer.assert_fact(claim))


@command(group=group)
def entities(call: Invocation, all_projects: bool = options.ALL_PROJECTS) -> None:
    """List the subjects of facts, with their aliases."""
    found = call.reader.entities(all_projects=all_projects)
    for entity in found:
        also = f" (also {', '.join(entity.aliases)})" if entity.aliases else ""
        out.line(one_line(entity.name + also), (f"  {count(entity.facts, 'fact')}", "dim"))
    advice = "There are no facts yet. Add one: memdesk fact add SUBJECT PREDICATE VALUE"
    out.end_list("entities", found, advice)


def _moment(call: Invocation, text: str, role: TimeRole = TimeRole.POINT) -> datetime | None:
    return parse_moment(text, call.reader.now(), role) if text else None
