"""Says whether an agent gets a memory at some moment, and if it does not, why.

It holds no rule of delivery. It asks the code that delivers, and then asks again with one obstacle
after another taken away: the session's past, and each setting that is off.
"""

import copy
from dataclasses import replace

from memdesk.core.delivery import checks, tool_calls
from memdesk.core.delivery.already_loaded import ClientRuleFiles
from memdesk.core.delivery.session import SessionDelivery
from memdesk.core.desk import Desk
from memdesk.core.display import descriptions
from memdesk.core.git.changed_lines import ChangedFile
from memdesk.core.model import Actor, AuthorKind, Memory, Status
from memdesk.core.model.activity import Explanation, Session
from memdesk.core.model.triggers import BreachKind, ToolCall, Triggers
from memdesk.core.store import delivery_rows, session_rows
from memdesk.core.text import patterns
from memdesk.core.text.command_matching import calls_in

_SETTINGS = (
    "deliver_briefing",
    "deliver_prompts",
    "deliver_paths",
    "deliver_commands",
    "enforce_stops",
)
_TOO_SLOW = "Its pattern is too slow to be checked. Simplify it."


def preview(desk: Desk, client: str, session: Session | None = None) -> SessionDelivery:
    """The deliveries to a session, or to a new one, with nothing recorded."""
    actor = Actor(AuthorKind.AGENT, client, session.handle if session else session_rows.new_id())
    return SessionDelivery(desk, actor, is_heard=lambda: False)


def explain(
    desk: Desk, memory: Memory, moment: str | ToolCall, client: str, session: Session | None
) -> Explanation:
    """Explain what becomes of a memory for a prompt, for a call, or with neither at the start."""
    client = client or (session.agent if session else "")
    asked = preview(desk, client, session)
    answer = _outcome(asked, memory, moment)
    if answer and not (client or moment) and memory.source:
        # With no client named, nothing has been left out as loaded already.
        remark = f"A client that loads {memory.source} itself is not sent it."
        return answer._replace(sentence=f"{answer.sentence} {remark}")
    if answer:
        return answer
    afresh = session and _outcome(preview(desk, client), memory, moment)
    if afresh and afresh.reason == "denies":
        return Explanation("had", "It has denied this once in the session, so it goes through now.")
    if (afresh or not moment) and asked.delivered().get(memory.id) == memory.change:
        return Explanation("had", "The session has had it, and it comes only once.")
    if afresh:
        return afresh
    for name in _SETTINGS:
        if not getattr(desk.settings, name):
            turned_on = copy.copy(desk)
            turned_on.settings = desk.settings.but(**{name: True})
            if _outcome(preview(turned_on, client), memory, moment):
                return Explanation("setting", f"The setting {name} turns that moment off.")
    return _out_of_reach(desk, memory, moment, client) or _not_chosen(memory, moment)


def _outcome(asked: SessionDelivery, memory: Memory, moment: str | ToolCall) -> Explanation | None:
    """What a delivery does with a memory, or None if it has no reason to send it."""
    remark = "" if moment else ", in the briefing"
    if isinstance(moment, ToolCall):
        denial = asked.denial(moment)
        if memory in denial.memories + denial.left_out:
            return Explanation("denies", "It would deny this.")
        if memory in denial.unchecked:
            return Explanation("too_slow", _TOO_SLOW)
        if denial:
            remark = f", though {denial.memories[0].short_id} denies the call first"
        delivery = asked.before_tool(moment)
    else:
        delivery = asked.for_prompt(moment) if moment else asked.at_start(is_resumed=True)
    if memory in delivery.memories:
        reason = delivery.reasons[delivery.memories.index(memory)]
        return Explanation("delivered", f"It would be delivered ({reason}){remark}.")
    if memory in delivery.left_out:
        return Explanation("no_room", "It did not fit, since others went first.")
    return None


def _out_of_reach(
    desk: Desk, memory: Memory, moment: str | ToolCall, client: str
) -> Explanation | None:
    """Explain a memory that is not sent from here, whether or not it bears on the moment."""
    if memory.status is Status.PENDING:
        return Explanation("waiting", "It is waiting for a person to approve it.")
    if memory.status is not Status.ACTIVE:
        return Explanation("retired", f"It is retired ({memory.status}).")
    with desk.database.read() as db:
        targets = tool_calls.targets(desk, db, moment) if isinstance(moment, ToolCall) else []
        views = [desk.view(db), *(each.view for each in targets)]
        if any(delivery_rows.is_in_view(db, view, memory.row) for view in views):
            if ClientRuleFiles(client, desk.work_tree).already_loaded(db, [memory.row]):
                return Explanation("loaded", f"{client} loads it already, from {memory.source}.")
            return None
        if memory.project not in (None, desk.project(db)):
            return Explanation("other_project", f"It belongs to another project, {memory.scope}.")
    if memory.is_private:
        return Explanation("scratch", "It is scratch, which only its own session can recall.")
    return Explanation("not_true_now", "It is a fact that is not true at present.")


def _not_chosen(memory: Memory, moment: str | ToolCall) -> Explanation:
    """Explain a memory that could have been sent, had the moment called for it."""
    has = descriptions.checks(memory) + descriptions.applies(replace(memory, when=None))
    if isinstance(moment, ToolCall):
        if _is_let_through(memory, moment.command):
            return Explanation("unless", "Its unless pattern lets this through.")
    elif moment or not has:
        return Explanation("not_among_best", "It is not among the best for this moment.")
    if not has:
        return Explanation("no_trigger", "No trigger matches this. It has none.")
    listed = " · ".join(map(": ".join, has))
    when = "this" if moment else "at the start"
    return Explanation("no_trigger", f"No trigger matches {when}. It has these ({listed}).")


def try_triggers(rule: Triggers, sample: str) -> str:
    """Say what triggers do with a sample, taken as a command, as an added line and as a path."""
    if not sample.strip():
        return ""
    kinds = _breaches(rule, sample)
    if BreachKind.UNCHECKED in kinds:
        return _TOO_SLOW
    if kinds:
        where = "" if not rule.paths or kinds[0] is BreachKind.COMMAND_LINE else " in its paths"
        return f"denied{where}: {kinds[0]}"
    if _is_let_through(rule, sample):
        return "let through by unless"
    if checks.is_recalled(rule, sample, calls_in(sample, "/")):
        return "recalled: it names the command"
    if rule.paths and checks.is_within(rule, sample.strip()):
        return "recalled: its paths hold the file"
    return "no match"


def _breaches(rule: Triggers, sample: str) -> list[BreachKind]:
    """How a sample would break a rule, as a command and as a line, inside the rule's paths."""
    anywhere = replace(rule, paths=())
    found = list(checks.in_command(anywhere, sample, calls_in(sample, "/")))
    if rule.forbids_lines:
        # The sample is typed on one line.
        lines = sample.split(r"\n") if patterns.spans_lines(rule.forbids or "") else [sample]
        file = ChangedFile("sample", list(enumerate(lines, 1)), [])
        found += checks.in_files(replace(anywhere, commands=()), [file])
    return [breach.kind for breach in found]


def _is_let_through(rule: Triggers, sample: str) -> bool:
    without = replace(rule, unless=None)
    return bool(sample and _breaches(without, sample)) and not _breaches(rule, sample)
