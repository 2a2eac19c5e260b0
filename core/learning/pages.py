"""`memdesk learn`: the pages that an agent may read once a person has agreed, and for how long.

First come the prompts since the last run, oldest first, and then the rules that have no triggers.
A cursor is the place of the next one in that list, as "p40", or the next rule's row, as "r812".
"""

import re
from collections import Counter
from collections.abc import Sequence
from dataclasses import replace
from datetime import UTC, datetime, timedelta
from functools import lru_cache

from memdesk.core.desk import Desk
from memdesk.core.display import agent_text
from memdesk.core.errors import InvalidInput, NeedsPerson, NotAllowed
from memdesk.core.learning import sessions
from memdesk.core.learning.sessions import TypedPrompt
from memdesk.core.model import SHORT_ID, Actor, Memory
from memdesk.core.model.activity import Action
from memdesk.core.model.review import LearningOffer, LearningPage
from memdesk.core.store import audit, learning_rows
from memdesk.core.store.database import Connection
from memdesk.core.store.learning_rows import LearningState

OPEN_FOR = timedelta(hours=2)
_MOST_PROMPTS = 3000
_TOKENS_IN_A_RUN = 120_000
"""Of prompts. More would not fit an agent's context beside its own work."""
_TOKENS_ON_A_PAGE = 8000
"""Some clients cut a tool's reply at about 10,000."""
_RULES_ON_A_PAGE = 60
_TOKENS_OF_A_RULE = 600
_START, _END = 1000, 400
"""The characters that are kept of a long prompt, whose middle is mostly pasted."""
_CURSOR = re.compile(r"([pr])(\d{1,12})")


def offer(desk: Desk, *, from_the_start: bool) -> LearningOffer:
    """Say what a run would hand over. Nothing is opened."""
    if desk.repository is None:
        raise NotAllowed("This folder is in no project. Run memdesk learn inside the repository.")
    with desk.database.read() as db:
        state = _next_run(learning_rows.get(db, desk.project(db)), from_the_start)
        rules = _rules(desk, db, state, after=0, most=-1)
        unapproved = learning_rows.count_waiting_imports(db, desk.view(db))
    prompts, total = _prompts(desk, state.since)
    clients = Counter(client for client, _ in {(it.client, it.session) for it in prompts})
    lines = [*(it.text for it in prompts), *map(_rule_line, rules)]
    tokens = sum(map(agent_text.count_tokens, lines))
    left = total - len(prompts)
    return LearningOffer(
        dict(clients.most_common()), len(prompts), left, len(rules), tokens, unapproved
    )


def open_for_agents(desk: Desk, actor: Actor, *, from_the_start: bool) -> datetime:
    """Let this project's agents read the material, and return until when."""
    with desk.change(actor) as change:
        project = desk.record_current_project(change)
        until = change.now + OPEN_FOR
        state = _next_run(learning_rows.get(change.db, project), from_the_start)
        learning_rows.put(change.db, project, replace(state, open_until=until.timestamp()))
        change.log(Action.LEARNING_OPENED)
    return until


def prompts_on_offer(desk: Desk) -> list[TypedPrompt]:
    """The masked prompts that agents may read now. Empty unless a person has opened them."""
    state = _open_state(desk)
    return _cached_prompts(desk, state.since, state.open_until) if state else []


def page(desk: Desk, actor: Actor, cursor: str) -> LearningPage:
    """The page at a cursor. To ask for it is to say that all before it have been read."""
    state = _open_state(desk)
    if state is None:
        raise NeedsPerson(
            "Your user has not opened their past sessions to you, or that time is up. Ask them to "
            "run `memdesk learn` in a terminal of their own, in this project. You cannot do it."
        )
    place = _CURSOR.fullmatch(cursor.strip() or "p0")
    if place is None:
        raise InvalidInput("That is no cursor. Give the last page's next, or none to start.")
    prompts = prompts_on_offer(desk)
    start = min(int(place[2]), len(prompts)) if place[1] == "p" else len(prompts)
    after = int(place[2]) if place[1] == "r" else 0
    with desk.database.read() as db:
        rules = _rules(desk, db, state, after, _RULES_ON_A_PAGE + 1)
    if start < len(prompts):
        lines, end = _prompt_lines(prompts, start)
        first_rules = "r0" if rules else None
        following = f"p{end}" if end < len(prompts) else first_rules
        found = LearningPage(lines, [], following)
    else:
        lines = _fitting([*map(_rule_line, rules[:_RULES_ON_A_PAGE])])
        following = f"r{rules[len(lines) - 1].row}" if len(lines) < len(rules) else None
        found = LearningPage([], lines, following)
    _record_progress(desk, actor, prompts, start, is_last=following is None)
    return found


def _next_run(state: LearningState, from_the_start: bool) -> LearningState:
    if from_the_start:
        return LearningState()
    return replace(state, since=state.read_until, rules_since=state.rules_read)


def _open_state(desk: Desk) -> LearningState | None:
    with desk.database.read() as db:
        state = learning_rows.get(db, desk.project(db))
    # A clock that has been set back must not keep it open.
    is_open = 0 < state.open_until - desk.clock().timestamp() <= OPEN_FOR.total_seconds()
    return state if is_open else None


def _record_progress(
    desk: Desk, actor: Actor, prompts: Sequence[TypedPrompt], read: int, *, is_last: bool
) -> None:
    with desk.change(actor) as change:
        project = desk.project(change.db)
        state = learning_rows.get(change.db, project)
        if prompts:
            has_all = is_last or read == len(prompts)
            reached = prompts[-1].at + 0.001 if has_all else prompts[read].at
            # A prompt that is dated ahead must not hide those that are yet to be typed.
            reached = min(reached, change.now.timestamp())
            state = replace(state, read_until=max(state.read_until, reached))
        if is_last:
            state = replace(state, rules_read=audit.position(change.db).change)
        learning_rows.put(change.db, project, state)


@lru_cache(maxsize=1)  # Each page and each quote would read every transcript again.
def _cached_prompts(desk: Desk, since: float, _open_until: float) -> list[TypedPrompt]:
    return _prompts(desk, since)[0]


def _prompts(desk: Desk, since: float) -> tuple[list[TypedPrompt], int]:
    """One run's prompts, masked and then shortened, and how many there are in all."""
    found, total = sessions.oldest_prompts(desk, since, _MOST_PROMPTS)
    kept, tokens = [], 0
    with desk.database.read() as db:
        for prompt in found:
            text = desk.guard.mask(db, agent_text.without_frames(prompt.text))
            if len(text) > _START + _END:
                # Where the reading stopped, a secret may have been cut in two.
                end = text[-_END:] if len(prompt.text) < sessions.LONGEST_PROMPT - 100 else ""
                text = f"{text[:_START]} […] {end}"
            kept.append(prompt._replace(text=text))
            tokens += agent_text.count_tokens(text)
            if tokens > _TOKENS_IN_A_RUN:
                break
    return kept, total


def _rules(desk: Desk, db: Connection, state: LearningState, after: int, most: int) -> list[Memory]:
    rows = learning_rows.without_triggers(db, desk.view(db), state.rules_since, after, most)
    return desk.memories.at_rows(db, rows)


def _prompt_lines(prompts: Sequence[TypedPrompt], start: int) -> tuple[list[str], int]:
    """A page of prompts under their sessions' headings, and the place of the next one."""
    lines, session = [], ""
    for prompt in prompts[start:]:
        line = agent_text.quoted(prompt.text)
        if prompt.session != session:
            session, day = prompt.session, datetime.fromtimestamp(prompt.at, UTC).date()
            line = f"Session {session[:SHORT_ID]}, {day}:\n{line}"
        lines.append(line)
    lines = _fitting(lines)
    return lines, start + len(lines)


def _rule_line(rule: Memory) -> str:
    return agent_text.entry(rule, text=agent_text.cut(rule.text, _TOKENS_OF_A_RULE))


def _fitting(lines: list[str]) -> list[str]:
    """As many of the first lines as fit a page, and at least one."""
    tokens = 0
    for at, line in enumerate(lines):
        tokens += agent_text.count_tokens(line)
        if at and tokens > _TOKENS_ON_A_PAGE:
            return lines[:at]
    return lines
