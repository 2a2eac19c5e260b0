"""The MCP tools. Their names, descriptions and schemas are paid for in every agent's context."""

import re
from collections.abc import Callable
from dataclasses import dataclass
from datetime import datetime
from typing import Annotated, Any

from pydantic import BaseModel, BeforeValidator, Field, ValidationError

from memdesk.agents.hooks import answers
from memdesk.agents.mcp import learn_instructions
from memdesk.core.agent import Agent
from memdesk.core.display import agent_text, descriptions, json_shapes
from memdesk.core.display.descriptions import span
from memdesk.core.display.json_shapes import Json
from memdesk.core.errors import InvalidInput, MemdeskError
from memdesk.core.model import (
    Claim,
    Draft,
    MemoryType,
    Outcome,
    Statement,
    Status,
    Tier,
    Triggers,
    Written,
)
from memdesk.core.model.activity import SAME_ERROR
from memdesk.core.model.queries import Filters, Question
from memdesk.core.text import limits as budgets
from memdesk.core.text.times import TimeRole, parse_moment

_MOST_HITS = 50
_LATEST_FAILURES = 5
_QUEUED = "Those queued wait for a person's review. Of the others, resend only what you can mend."
_ABOUT: Json = {"about": f"Stored memories. {agent_text.STANDINGS}"}


@dataclass(frozen=True)
class ToolReply:
    """A tool's result."""

    content: Json
    text: str | None = None
    """What a model reads, unless its client passes on `content` alone, as Claude Code does."""
    agent: Agent | None = None
    """Who the connection is from now on."""


def _as_text(value: object) -> object:
    if isinstance(value, int | float):
        return str(value)
    return "" if value is None else value


def _as_list(separator: str) -> Callable[[object], object]:
    def convert(value: object) -> object:
        items = value.split(separator) if isinstance(value, str) else value or []
        return [_as_text(item) for item in items] if isinstance(items, list) else items

    return convert


def _about(description: str, **schema: Any) -> Any:
    return Field(description=description or None, json_schema_extra=schema or None)


# Models send numbers as strings, strings as numbers, and null for "leave it out". Choices are plain
# strings too, so that core reads them in any spelling and names the right ones.
Text = Annotated[str, BeforeValidator(_as_text)]
Number = Annotated[int, BeforeValidator(lambda value: value or 0)]
Flag = Annotated[bool, BeforeValidator(lambda value: value or False)]
Tags = Annotated[tuple[str, ...], BeforeValidator(_as_list(","))]
Lines = Annotated[tuple[str, ...], BeforeValidator(_as_list("\n"))]
Quotes = Annotated[tuple[str, ...], BeforeValidator(_as_list("\0"))]
TypeName = Annotated[Text, _about("", enum=[kind.value for kind in MemoryType])]
TierName = Annotated[Text, _about("", enum=["durable", "working", "ephemeral"])]
Everywhere = Annotated[Flag, _about("For all projects")]


def context(
    agent: Agent,
    task: Annotated[Text, _about("What you are about to do")] = "",
    budget: Annotated[Number, _about("Tokens, default 2000")] = 0,
    resume: Annotated[Text, _about("The session id that an earlier context call gave you")] = "",
) -> ToolReply:
    """Gives this project's rules, the latest handoffs and the memories for your task."""
    tokens = budgets.check_budget(budget or budgets.CONTEXT_TOKENS)
    agent = agent.resume(resume) if resume else agent
    agent.sync()
    briefing = agent.context(task, tokens)
    content: Json = {
        "session": agent.session_id,
        "text": briefing.text,
        "omitted": briefing.omitted,
    }
    return ToolReply(
        content, f"{briefing.text}\nYour session id: {agent.session_id}", agent if resume else None
    )


def recall(
    agent: Agent,
    query: Annotated[Text, _about("Plain words, an identifier or a pasted error")],
    limit: Number = 0,
    type: TypeName = "",
    tags: Tags = (),
    since: Annotated[Text, _about("A date, or words such as last week")] = "",
    budget: Annotated[Number, _about("Tokens, default 5000")] = 0,
) -> ToolReply:
    """Search this project's and global memories. Each hit says why it ranks."""
    if limit < 0:
        raise InvalidInput(f"The limit is out of range. Give one from 1 to {_MOST_HITS}.")
    filters = Filters(
        types=(MemoryType.parse(type),) if type else (),
        tags=tuple(filter(None, map(str.strip, tags))),
        since=_moment(agent, since, TimeRole.START),
    )
    agent.sync()
    results = agent.recall(
        query, min(limit or 10, _MOST_HITS), filters=filters, tokens=budget or budgets.RECALL_TOKENS
    )
    return ToolReply(_ABOUT | json_shapes.of_recall(results), agent_text.framed_hits(results))


def remember(
    agent: Agent,
    text: Text,
    type: TypeName = "",
    tier: TierName = "",
    tags: Tags = (),
    everywhere: Everywhere = False,
    confidence: Annotated[float | None, _about("0 to 1")] = None,
    quotes: Annotated[Quotes, _about("Your user's exact words that call for it")] = (),
    replaces: Annotated[Text, _about("The id of a memory that this corrects")] = "",
    fixes: Annotated[Text, _about("The id of the failure that this lesson fixes, or last")] = "",
    paths: Annotated[Lines, _about("Globs from the repo root. It is recalled for them")] = (),
    commands: Annotated[Lines, _about("Starts of the commands that it is recalled for")] = (),
    stops: Annotated[Lines, _about("Starts of commands to deny")] = (),
    forbids: Annotated[
        Text, _about("Regex: denies a line added in paths, or one of commands")
    ] = "",
    unless: Annotated[Text, _about("Regex: such a line is let through")] = "",
    requires: Annotated[Text, _about("A command that must pass after paths change")] = "",
    when: Annotated[Text, _about("When it applies")] = "",
) -> ToolReply:
    """Propose one short, self-contained rule or lesson, never a secret. Use it unasked whenever
    your user corrects you or states a rule. If it concerns certain files or commands, give narrow
    triggers that name what an agent who did not know it would do. Durable (the default) waits for a
    person's approval. Working and ephemeral are scratch: only this session recalls them.
    """
    draft = Draft(
        text=text,
        type=MemoryType.parse(type or MemoryType.NOTE),
        tier=Tier.parse(tier or Tier.DURABLE),
        tags=tags,
        is_global=everywhere,
        confidence=confidence,
        paths=agent.globs_from_top(paths),
        commands=commands,
        stops=stops,
        forbids=forbids,
        unless=unless,
        requires=requires,
        when=when,
        said=agent.verified_quotes(quotes, text),
    )
    if replaces and fixes:
        raise InvalidInput("Give replaces or fixes. A replacement keeps the old lesson's failures.")
    if fixes:
        return _noticed(agent, agent.remember_lesson(draft, agent.run_history.named(fixes)[0]))
    if replaces:
        return _written(agent.propose_replacement(replaces, draft))
    return _noticed(agent, agent.remember(draft))


def learn(agent: Agent, cursor: Annotated[Text, _about("The last page's next")] = "") -> ToolReply:
    """When your user asks: reads their past prompts, so that you propose rules and triggers."""
    page = agent.learn(cursor)
    text = learn_instructions.written(page)
    return ToolReply(json_shapes.given(text=text, next=page.next), text)


def propose_triggers(
    agent: Agent,
    rules: Annotated[
        tuple[dict[str, Any], ...],
        _about("Each has an id, and triggers as remember takes them"),
    ],
) -> ToolReply:
    """Propose triggers for stored rules, many in one call. Their text stays as it is."""
    if len(rules) > budgets.WAITING_PER_SESSION:
        raise InvalidInput(f"That is over {budgets.WAITING_PER_SESSION:,} rules. Send fewer.")
    queued, problems = 0, []
    for number, rule in enumerate(rules, 1):
        # A bad id is not repeated: it has not passed the guard.
        named = re.match("[0-9a-f]{8}", str(rule.get("id")))
        item = f"Item {number} ({named[0]})" if named else f"Item {number}"
        try:
            written = agent.propose_triggers(str(rule.get("id")), _triggers(agent, rule))
        except MemdeskError as error:
            problems.append(f"{item}: {error}")
            continue
        if written.outcome is Outcome.QUEUED:
            queued += 1
        else:
            problems.append(f"{item}: {_written(written).content['message']}")
    return ToolReply({"queued": queued, "problems": problems, "message": _QUEUED})


def promote(agent: Agent, id: Text) -> ToolReply:
    """Propose that a scratch memory be kept. Returns the evidence, and queues it for a person."""
    promotion = agent.promote(id)
    return ToolReply(_written(promotion.written).content | json_shapes.of_advice(promotion.advice))


def dispute(agent: Agent, id: Text, reason: Text) -> ToolReply:
    """Propose retiring a memory or fact that is wrong. It stays in use until a person agrees."""
    return _written(agent.dispute(id, reason))


def checkpoint(agent: Agent, state: Text) -> ToolReply:
    """Save where your task stands, in place of your last checkpoint. context gives it back."""
    reply = _written(agent.checkpoint(state))
    return ToolReply(reply.content | {"session": agent.session_id})


def handoff(agent: Agent, summary: Text, open_tasks: Lines = ()) -> ToolReply:
    """If you stop with work unfinished, brief the next session on this branch. At most 2 KB."""
    return _written(agent.hand_off(summary, open_tasks))


def assert_fact(
    agent: Agent,
    subject: Text = "",
    predicate: Annotated[Text, _about("alias gives the subject another name")] = "",
    value: Text = "",
    valid_from: Annotated[Text, _about("When it became true, default now")] = "",
    valid_to: Text = "",
    replaces: Annotated[Text, _about("A fact's id: give only its new value or dates")] = "",
    everywhere: Everywhere = False,
) -> ToolReply:
    """Propose a dated fact, such as api / owner / payments team, or an update to one."""
    start, end = _moment(agent, valid_from, TimeRole.START), _moment(agent, valid_to, TimeRole.END)
    if replaces:
        return _written(agent.update_fact(replaces, value or None, start, end))
    statement = Statement.of(subject, predicate, value)
    claim = Claim(statement=statement, valid_from=start, valid_to=end, is_global=everywhere)
    return _noticed(agent, agent.assert_fact(claim))


def facts(
    agent: Agent,
    subject: Text = "",
    predicate: Text = "",
    as_of: Annotated[Text, _about("When it was believed, default now")] = "",
    valid_at: Annotated[Text, _about("When it was true, default as_of")] = "",
) -> ToolReply:
    """List approved facts, as believed at one time about another."""
    question = Question(
        subject=subject or None,
        predicate=predicate or None,
        as_of=_moment(agent, as_of, TimeRole.AS_OF),
        valid_at=_moment(agent, valid_at),
    )
    found, omitted = agent.facts(question, budgets.RECALL_TOKENS)
    lines = [agent_text.entry(fact.memory, f"true {span(fact.valid)}") for fact in found]
    notice = f"{omitted} more did not fit. Name a subject or a predicate." if omitted else None
    if not found and not omitted:
        notice = "No approved fact matches. A proposed one counts once a person approves it."
    listed = [json_shapes.of_fact(fact) for fact in found]
    content = _ABOUT | {"facts": listed, "omitted": omitted, "notice": notice}
    return ToolReply(content, agent_text.frame(lines) + (f"\n{notice}" if notice else ""))


def failures(
    agent: Agent,
    error: Annotated[Text, _about("The output, pasted. Empty lists the latest")] = "",
    command: Text = "",
) -> ToolReply:
    """Has this error happened before? Gives the count and the approved lessons that fixed it."""
    evidence = agent.run_history
    if error.strip() or command.strip():
        found = evidence.like(command, error)
    else:
        found = evidence.failures(evidence.failure_ids(by_count=False)[:_LATEST_FAILURES])
    found = [agent_text.fit_lessons(failure) for failure in found]
    content = _ABOUT | {
        "failures": [json_shapes.of_failure(f, evidence.remedies(f)) for f in found]
    }
    text = answers.describe_failures(agent, found) if found else "It is not known."
    if not any(it.why == SAME_ERROR for it in found) and (quoting := evidence.quoting_text(error)):
        quoting = agent_text.fit_texts(quoting)
        agent.note_shown(quoting)
        content |= {"quoted_by": [json_shapes.of_lesson(memory) for memory in quoting]}
        text += "\n" + agent_text.frame(agent_text.entry(it, "quotes this error") for it in quoting)
    return ToolReply(content, text)


READING = (context, recall, facts, failures, learn)
WRITING = (remember, propose_triggers, promote, dispute, checkpoint, handoff, assert_fact)


class _GivenTriggers(BaseModel, extra="forbid"):
    paths: Lines = ()
    commands: Lines = ()
    stops: Lines = ()
    forbids: Text = ""
    unless: Text = ""
    requires: Text = ""
    when: Text = ""


def _triggers(agent: Agent, rule: dict[str, Any]) -> Triggers:
    try:
        given = dict(_GivenTriggers(**{name: it for name, it in rule.items() if name != "id"}))
    except ValidationError:  # Its own message quotes the value, which may be a secret.
        raise InvalidInput(
            "Give only id, the lists paths, commands and stops, and the strings forbids, unless, "
            "requires and when."
        ) from None
    given["paths"] = agent.globs_from_top(given["paths"])
    return Triggers(**given)


def _moment(agent: Agent, text: str, role: TimeRole = TimeRole.POINT) -> datetime | None:
    return parse_moment(text, agent.now(), role) if text else None


def _noticed(agent: Agent, written: Written) -> ToolReply:
    """The reply to a write, with any stored memories that it may correct."""
    content = _written(written).content
    if found := agent.notices(written):
        advice = "To correct that one, send yours again with its id as replaces."
        message = " ".join([str(content["message"]), *map(descriptions.notice, found), advice])
        content |= {"message": message, "related": list(map(json_shapes.of_related, found))}
    return ToolReply(content)


def _written(written: Written) -> ToolReply:
    """The reply to a write: what became of it, and of any secret in it."""
    memory = written.memory
    message = {
        Outcome.SAVED: "Saved for this session only." if memory.is_private else "Saved.",
        Outcome.QUEUED: "Waiting for a person's review. Nothing changes until they approve it.",
        Outcome.DUPLICATE: "This is already stored. Nothing was added.",
        Outcome.DECLINED: "A person rejected this before. Do not propose it again.",
    }[written.outcome]
    if written.outcome is Outcome.DUPLICATE and memory.status is Status.PENDING and memory.said:
        message = "This is already waiting for review. Any new quote has been added to it."
    elif memory.status is Status.STALE:
        message = "It was this session's scratch, and is retired."
    elif (
        memory.status is Status.PENDING and memory.type is MemoryType.HANDOFF and memory.expires_at
    ):
        message = "The next session on this branch gets it, marked as unreviewed."
    if written.finds and not memory.tier.is_scratch:
        message += (
            f" A possible secret {written.finds[0].place} was stored as written. If it is one, "
            "tell the user, who can mask it with memdesk scan."
        )
    elif written.finds:
        is_sure = any(find.sure for find in written.finds)
        message += f" A {'' if is_sure else 'possible '}secret in it was masked."
    return ToolReply(json_shapes.of_written(written) | {"message": message})
