"""Answers a hook's event. The server and the hook program both do so through `answer`."""

import contextvars
import math
import threading
import time
from collections.abc import Callable, Sequence
from contextlib import AbstractContextManager, suppress
from functools import partial
from pathlib import Path

from memdesk.agents.hooks import error_log, forwarder
from memdesk.agents.hooks.forwarder import HookCall
from memdesk.config import capture_gate
from memdesk.config.private_files import SessionMarker
from memdesk.config.settings import Settings, usable_settings
from memdesk.core.agent import Agent, SessionDelivery
from memdesk.core.clients import CLAUDE_CODE, CLIENTS, HookEvent, Moment, Reply, parse_json, render
from memdesk.core.desk import Desk
from memdesk.core.display import agent_text, count, one_line
from memdesk.core.display.agent_text import Delivery
from memdesk.core.errors import InvalidInput, StoreError
from memdesk.core.model import Origin
from memdesk.core.model.activity import Failure, ObservedRun, OutputBuffer
from memdesk.core.text.times import ago

PATIENCE = 1.0
"""Seconds that a hook waits for a store which another process has locked against readers."""
_SECONDS_BETWEEN_LOOKS = 0.2
_STARTS = (Moment.SESSION_START, Moment.SUBAGENT_START)
_ASKING_FOR_A_HANDOFF = (
    "From memdesk, for later: if you stop with this work unfinished, its handoff tool tells the "
    "next session where things stand. Finished work needs none, and nothing is needed now."
)
_HOLDING_THE_TURN = (
    "Before you finish, a rule that your user approved requires a command. Run it and mend what "
    "it finds, or tell your user why not. This is asked only once."
)

OpenDesk = Callable[[Settings, Path], AbstractContextManager[Desk]]


def answer(
    call: HookCall,
    raw: bytes,
    open_desk: OpenDesk | None = None,
    is_waiting: Callable[[], bool] = lambda: True,
    notice_event: Callable[[HookEvent], None] = lambda _: None,
) -> str:
    """What the hook prints. It returns by the deadline, and keeps any fault for `doctor`.

    A server passes the last three: it keeps its desks open, its hook may give up waiting, and it
    learns its client's session from the event.
    """
    deadline = time.monotonic() + forwarder.DEADLINE
    with error_log.kept():
        event = _read(call, raw)
        notice_event(event)
        if event.moment is Moment.OTHER:
            return render(event, Reply())
        error_log.note_run(CLIENTS[event.client].hooks_name, "hooks")
        if event.moment in _STARTS and not event.takes_context:
            _owed_briefing(event).put(event.source)
            return ""
        if event.takes_context and event.moment is not Moment.TURN_END:
            event = event._replace(missed_start=_owed_briefing(event).take())
        opening = open_desk or partial(Desk, patience=PATIENCE)
        reply = _in_time(partial(_reply, call, event, opening), deadline, is_waiting)
        # A hook that has stopped waiting answers by itself, and so briefs by itself.
        if reply is None and event.moment in _STARTS and is_waiting():
            _owed_briefing(event).put(event.source)
        elif event.missed_start is not None and (reply is None or reply.denial or not is_waiting()):
            _owed_briefing(event).put(event.missed_start)
        return render(event, _after_a_fault(event) if reply is None else reply)
    return ""


def settings_of(call: HookCall) -> tuple[Settings, str]:
    """The hook's settings, and what is wrong in them."""
    settings, problem = usable_settings(call.options.get("--store"))
    folder = Path(call.folder)
    return settings.but(store=folder / settings.store, cache=folder / settings.cache), problem


def _read(call: HookCall, raw: bytes) -> HookEvent:
    """The call's event. Raises InvalidInput."""
    options = call.options
    client = options.get("--client", CLAUDE_CODE)
    if options.keys() - {"--client", "--store"} or "" in options.values() or client not in CLIENTS:
        raise InvalidInput(
            "Its command line was not one that memdesk knows. Run again: memdesk setup"
        )
    if len(raw) > forwarder.EVENT_BYTES:
        raise InvalidInput(
            f"Its event was over the limit of {forwarder.EVENT_BYTES >> 20} MiB, and was not "
            "recorded. Have the command print less."
        )
    payload = parse_json(raw)
    if not isinstance(payload, dict):
        raise InvalidInput(f"Its input was not a hook event. Run again: memdesk setup {client}")
    event = CLIENTS[client].read(payload, call.folder)
    return event._replace(id=call.event_id, is_repeat=call.is_repeat)


def _owed_briefing(event: HookEvent) -> SessionMarker:
    """The mark that says that this session's briefing never reached its agent."""
    return SessionMarker("briefing", event.session_key, event.subagent)


def _in_time(
    work: Callable[[float, Callable[[], bool]], Reply],
    deadline: float,
    is_waiting: Callable[[], bool],
) -> Reply | None:
    """The work's reply. None if it fails or is late, in which case it is left running."""
    replies: list[Reply] = []

    def is_heard() -> bool:
        return time.monotonic() < deadline and is_waiting()

    def run() -> None:
        with error_log.kept():
            replies.append(work(deadline, is_heard))

    worker = threading.Thread(target=contextvars.copy_context().run, args=[run], daemon=True)
    worker.start()
    worker.join(_SECONDS_BETWEEN_LOOKS)
    while worker.is_alive() and is_heard():
        worker.join(_SECONDS_BETWEEN_LOOKS)
    if worker.is_alive() and is_waiting():
        error_log.keep(
            f"It had no answer in {forwarder.DEADLINE:g} seconds. The machine or the store's "
            "disk may be overloaded."
        )
    return replies[0] if replies else None


def _reply(
    call: HookCall,
    event: HookEvent,
    open_desk: OpenDesk,
    deadline: float,
    is_heard: Callable[[], bool],
) -> Reply:
    """Open the store and reply. A bad setting is told once in each session."""
    settings, problem = settings_of(call)
    try:
        with open_desk(settings, Path(event.folder)) as desk:
            reply = reply_to(event, desk, deadline, is_heard)
    except StoreError:
        reply = _check_from_the_file(event, settings)
        if not reply.denial:
            raise
    if problem and _is_first(event, problem):
        error_log.keep(problem)
        reply = _joined(reply, Reply(notice=f"memdesk: {one_line(problem, 500)}"))
    return reply


def _check_from_the_file(event: HookEvent, settings: Settings) -> Reply:
    """Check a call against a store that cannot be opened, as on a full disk or under a lock."""
    if event.moment is Moment.BEFORE_TOOL:
        with suppress(StoreError), Desk(settings, Path(event.folder), file_only=True) as desk:
            agent = Agent(desk, event.client, event.session_key)
            return _check(event, agent, agent.delivery(event.subagent))
    return Reply()


def _after_a_fault(event: HookEvent) -> Reply:
    """Tell the person of a fault, or they would rely on rules that never arrive."""
    if event.moment is Moment.SESSION_START:
        return Reply(notice="memdesk could not give the agent its memories. Run: memdesk doctor")
    if (
        event.moment is Moment.BEFORE_TOOL
        and (event.command or event.edits)
        and _is_first(event, "unchecked")
    ):
        return Reply(
            notice="memdesk could not check a call against your rules. Run: memdesk doctor"
        )
    return Reply()


def _is_first(event: HookEvent, news: str) -> bool:
    """True the first time that a session asks about this news."""
    told = SessionMarker("told", event.session_key, news)
    if told.exists():
        return False
    told.put()
    return True


def reply_to(
    event: HookEvent,
    desk: Desk,
    deadline: float = math.inf,
    is_heard: Callable[[], bool] = lambda: True,
) -> Reply:
    """What to say at this moment. Nothing counts as delivered unless the reply `is_heard`."""
    agent = Agent(desk, event.client, event.session_key)
    moments = agent.delivery(event.subagent, is_heard, event.subagent_kind)
    if event.moment in _STARTS:
        agent.sync()
        return _briefing(event, moments, event.source)
    for failed in event.unreported:  # It is too late for their lessons.
        _after_a_command(failed, agent, moments, desk.settings.but(deliver_lessons=False))
    replies = []
    match event.moment:
        case Moment.BEFORE_TOOL:
            checked = _check(event, agent, moments)
            if checked.denial:
                return _with_reminders(checked, event, moments)
            replies.append(checked)
        case Moment.AFTER_COMMAND:
            moments.after_tool(event.call, event.exit_code, event.output)
            replies.append(_after_a_command(event, agent, moments, desk.settings))
        case Moment.AFTER_CHANGE:
            moments.after_tool(event.call)
        case Moment.TURN_END if not event.stop_hook_active:
            if due := moments.at_turn_end():
                notice = f"memdesk held the turn: {_first_words(due)}"
                return Reply(another_turn=f"{_HOLDING_THE_TURN}\n{due.text}", notice=notice)
    if event.missed_start is not None:
        # It fills the room that a client gives a hook, so a tool's rules stay due.
        replies.append(_briefing(event, moments, event.missed_start))
    elif event.is_catching_up or (event.moment is Moment.BEFORE_TOOL and event.takes_context):
        replies.append(_handing_over(moments.before_tool(event.call)))
    # Not every client takes context after a tool that has failed.
    if (event.moment is Moment.AFTER_CHANGE or event.exit_code == 0) and moments.wants_handoff():
        replies.append(Reply(_ASKING_FOR_A_HANDOFF))
    if event.moment is Moment.PROMPT:
        agent.hear(event.prompt)
        agent.sync()
        seconds = deadline - time.monotonic()
        replies.append(_handing_over(moments.for_prompt(event.prompt, seconds)))
    return _joined(*replies)


def _joined(*replies: Reply) -> Reply:
    return Reply(*("\n".join(filter(None, parts)) for parts in zip(*replies, strict=True)))


def _briefing(event: HookEvent, moments: SessionDelivery, source: str) -> Reply:
    briefing = moments.at_start(is_resumed=source == "resume", forked_from=event.forked_from)
    if event.moment is Moment.SUBAGENT_START:
        return Reply(briefing.text if briefing.memories else "")
    news = []
    if briefing.memories:
        news.append(f"briefed the agent with {_amount(briefing)}.")
    waiting = 0 if source == "compact" else moments.waiting()
    if waiting:
        news.append(f"{count(waiting, 'proposal waits', 'proposals wait')} for you: run memdesk")
    return Reply(briefing.text, " ".join(["memdesk:", *news]) if news else "")


def _check(event: HookEvent, agent: Agent, moments: SessionDelivery) -> Reply:
    """A denial if the tool would break a rule. Otherwise, at most a notice."""
    denial = moments.denial(event.call)
    if not denial and event.is_repeat:
        # The server may have recorded a denial that never arrived, so ask as for a stranger.
        denial = agent.delivery(event.id, lambda: False).denial(event.call)
    if denial:
        return _denying(denial, "a command" if event.command else "an edit")
    slow = [rule.short_id for rule in denial.unchecked if _is_first(event, rule.id)]
    advice = "was too slow to check this call. Simplify it with: memdesk edit"
    return Reply(notice="\n".join(f"memdesk: the pattern of {it} {advice} {it}" for it in slow))


def _with_reminders(denied: Reply, event: HookEvent, moments: SessionDelivery) -> Reply:
    """Add the call's other rules to its denial, since the agent is about to write it anew."""
    with error_log.kept():  # No fault here may take the denial along.
        return _joined(denied, Reply(denial=moments.before_tool(event.call, guesses=False).text))
    return denied


def _after_a_command(
    event: HookEvent, agent: Agent, moments: SessionDelivery, settings: Settings
) -> Reply:
    """Capture the command, and answer a failure with its lesson."""
    if not event.command:
        raise InvalidInput(f"Its event named no command. Run again: memdesk setup {event.client}")
    observed = ObservedRun(
        origin=Origin.HOOK,
        command=event.command,
        folder=Path(event.command_folder or event.folder),
        exit_code=event.exit_code,
        output=OutputBuffer.of(event.output),
        is_cut=event.is_output_cut,
        seconds=event.seconds,
        key=event.id,
    )
    level = capture_gate.allowed_for(settings.capture, event.command, observed.folder)
    run = agent.run_history.capture(observed, level)
    if run is None or not settings.deliver_lessons or (event.is_output_cut and run.failure):
        return Reply()
    known = agent.run_history.recurrence(run)
    if known and (known.lessons or known.quoting or agent.run_history.remedies(known)):
        lessons = known.lessons or known.quoting
        moments.record_delivered(lessons[:3])
        news = "has seen this failure before"
        if known.quoting:
            news = "has a memory that quotes this error"
        return Reply(
            f"memdesk {news}.\n{describe_failures(agent, [known])}",
            f"memdesk: a lesson: {one_line(lessons[0].text, 56)}" if lessons else "",
        )
    if mended := agent.run_history.lesson_to_ask_for(run):
        return Reply(
            f"This command failed earlier (memdesk failure {mended.short_id}) and now passes. No "
            "lesson is recorded for that failure. If the cause and the fix could help a later "
            f'session, memdesk\'s remember tool saves them, given fixes="{mended.short_id}".'
        )
    return Reply()


def _handing_over(delivery: Delivery) -> Reply:
    if not delivery:
        return Reply()
    return Reply(delivery.text, f"memdesk: {_amount(delivery)}: {_first_words(delivery)}")


def _denying(stop: Delivery, what: str) -> Reply:
    advice = (
        "It is locked, so it stops this every time. Follow it, or ask your user."
        if any(memory.is_locked for memory in stop.memories)
        else "Follow it. If it does not apply here, send the same call again, which goes through."
    )
    lead = "memdesk stopped this for a rule that your user approved. No part of the call ran."
    return Reply(
        denial=f"{lead} {advice}\n{stop.text}",
        notice=f"memdesk stopped {what}: {_first_words(stop)}",
    )


def _amount(delivery: Delivery) -> str:
    return count(len(delivery.memories), "memory", "memories")


def _first_words(delivery: Delivery) -> str:
    return one_line(delivery.memories[0].text, 56)


def describe_failures(agent: Agent, failures: Sequence[Failure]) -> str:
    """Failures and their lessons, as text for an agent.

    It makes statements and gives no orders, which a client might take for an injection.
    """
    lines, failures = [], [agent_text.fit_lessons(failure) for failure in failures]
    for failure in failures:
        seen = f"seen {count(failure.count, 'time')}, last {ago(failure.latest.at, agent.now())}"
        matched = f"; matched as {failure.why}" if failure.why else ""
        lines.append(
            f"Failure {failure.short_id}, {seen}{matched}: {_short(failure.latest.headline)}"
        )
        lines += [agent_text.entry(lesson, "lesson") for lesson in failure.lessons]
        lines += [agent_text.entry(memory, "quotes this error") for memory in failure.quoting]
        for remedy in agent.run_history.remedies(failure):
            lines.append(
                f"- [unreviewed: it passed {remedy.times} times after] {_short(remedy.command)}"
            )
        if not failure.lessons and not failure.quoting:
            lines.append("A lesson awaits review." if failure.waiting else "It has no lesson yet.")
    agent.note_shown([it for failure in failures for it in (*failure.lessons, *failure.quoting)])
    return agent_text.frame(lines)


def _short(text: str) -> str:
    return agent_text.quoted(agent_text.cut(text, 100))
