"""Hands memory to an agent at each moment, once, and records what was handed over and why."""

import math
import threading
import time
from collections.abc import Callable, Sequence
from contextlib import suppress
from dataclasses import replace
from typing import TypeVar

from memdesk.core.delivery import (
    briefing,
    command_reminders,
    commit_checks,
    prompt_reminders,
    tool_calls,
)
from memdesk.core.delivery.already_loaded import ClientRuleFiles
from memdesk.core.delivery.deny_once import Denials
from memdesk.core.delivery.tool_calls import ReasonsByRow, Target
from memdesk.core.desk import Change, Desk
from memdesk.core.display.agent_text import Delivery, frame_rules
from memdesk.core.errors import MemdeskError, ModelUnavailable, StoreBusy
from memdesk.core.memories import handoffs
from memdesk.core.model import PENDING, Actor, Memory, session_handle
from memdesk.core.model.activity import Action
from memdesk.core.model.triggers import Breach, ToolCall
from memdesk.core.store import delivery_rows, session_rows, visibility
from memdesk.core.store.database import Connection
from memdesk.core.store.delivery_rows import Mark, RuleTriggers
from memdesk.core.store.session_rows import ShownMemories
from memdesk.core.store.visibility import View
from memdesk.core.text import limits, shell_parser

REAL_WORK = 5
"""How many changes to files, and commands that do more than look, call for a handoff."""
_TOKENS = 1000
_TOKENS_FOR_TRIGGERS = 1500
_AT_TURN_END = "at a turn's end"
_PATIENCE = 0.5
_Result = TypeVar("_Result")


class SessionDelivery:
    """The deliveries to one session, or to one of its subagents.

    Nothing is recorded unless it `is_heard`: a preview is not, nor a reply that is late.
    """

    def __init__(
        self,
        desk: Desk,
        actor: Actor,
        subagent: str | None = None,
        *,
        is_heard: Callable[[], bool] = lambda: True,
        subagent_kind: str = "",
    ) -> None:
        self._desk, self._actor, self._is_heard = desk, actor, is_heard
        self._session = actor.session or ""
        self._targets_of: dict[ToolCall, list[Target]] = {}
        self._rule_files = ClientRuleFiles(actor.name, desk.work_tree, subagent_kind)
        # A session and each of its subagents have a context window of their own.
        self._audience = self._session
        if subagent:
            self._audience += f" {session_handle(subagent)}"

    def at_start(self, *, is_resumed: bool = False, forked_from: str = "") -> Delivery:
        """Brief the agent. Unless it is resumed, its context is empty and all may come again."""
        delivery = Delivery()
        began = self._desk.clock().timestamp()
        delivered = self.delivered() if is_resumed else {}
        if self._desk.settings.deliver_briefing:
            if forked_from:  # It may be from before any later delivery, so those come again.
                with self._desk.database.read() as db:
                    delivered = delivery_rows.marks(db, session_handle(forked_from), Mark.BRIEFED)
            delivery = briefing.brief(
                self._desk,
                self._actor,
                "",
                limits.CONTEXT_TOKENS,
                self._rule_files,
                delivered.items(),
            )
            if delivered and not delivery.memories:
                delivery = Delivery()

        def record(change: Change) -> None:
            if not is_resumed:
                delivery_rows.forget_delivered(change.db, self._audience)
                delivery_rows.put_marks(change.db, self._audience, Mark.BRIEFED, delivered)
            if not delivery_rows.marks(change.db, self._audience, Mark.STARTED):
                delivery_rows.put_marks(change.db, self._audience, Mark.STARTED, {"": began})
            self._record(change, Action.BRIEFED, "at the start", delivery)

        self._try_to_write(record)
        return delivery

    def delivered(self) -> dict[str, float]:
        """By id, the change number of each memory that is in the agent's context."""
        with self._desk.database.read() as db:
            briefed = delivery_rows.marks(db, self._audience, Mark.BRIEFED)
            return briefed | delivery_rows.marks(db, self._audience, Mark.HAD)

    def waiting(self) -> int:
        """Count the proposals of this project that a person has yet to decide."""
        with self._desk.database.read() as db:
            view = View(statuses=PENDING, project=self._desk.view(db).project, all_scratch=True)
            return visibility.count(db, view)

    def for_prompt(self, prompt: str, seconds: float = math.inf) -> Delivery:
        """Deliver what bears on a prompt: by keyword, if the model needs half of the `seconds`."""
        if not self._desk.settings.deliver_prompts or prompt_reminders.is_small_talk(prompt):
            return Delivery()
        with self._desk.database.read() as db:
            view = self._desk.view(db)
            if not delivery_rows.has_any(db, view):
                return Delivery()
        by_meaning = self._loads_model_within(seconds / 2)
        chosen = prompt_reminders.for_prompt(self._desk, view, prompt, self._rule_files, by_meaning)
        return self._deliver_once("for a prompt", chosen, _TOKENS)

    def before_tool(self, call: ToolCall, *, guesses: bool = True) -> Delivery:
        """Deliver the rules for a command that is about to run, or for files about to be opened."""
        triggered: ReasonsByRow = {}
        guessed: ReasonsByRow = {}
        settings = self._desk.settings
        with self._desk.database.read() as db:
            for target in self._targets(db, call):
                if settings.deliver_commands and target.calls:
                    triggered |= tool_calls.for_commands(target)
                if settings.deliver_commands and target.calls and guesses:
                    guessed |= command_reminders.for_command(db, target, self._rule_files)
                if settings.deliver_paths:
                    triggered |= tool_calls.for_files(db, target, self._rule_files)
        moment = "for a command" if call.command else "for a file"
        tokens = _TOKENS_FOR_TRIGGERS if triggered else _TOKENS
        return self._deliver_once(moment, triggered | guessed, tokens)

    def denial(self, call: ToolCall) -> Delivery:
        """Deliver the rules that deny a call: the locked always, and others once for a breach."""
        if not self._desk.settings.enforce_stops:
            return Delivery()
        found: list[tuple[RuleTriggers, Breach]] = []
        with self._desk.database.read() as db:
            for target in self._targets(db, call):
                found += target.breaches()
                found += commit_checks.before_a_commit(db, target, self._session)
        return self._deny("against a command" if call.command else "against an edit", found)

    def at_turn_end(self) -> Delivery:
        """Deliver, once, the rules whose files have changed since their required command passed."""
        if not self._desk.settings.enforce_stops:
            return Delivery()
        with self._desk.database.read() as db:
            here = self._targets(db, ToolCall("", files=(str(self._desk.folder),)))
            found = commit_checks.at_turn_end(db, here, self._session)
        return self._deny(_AT_TURN_END, found)

    def after_tool(self, call: ToolCall, exit_code: int | None = 0, output: str = "") -> None:
        """Record a change to files, or a command, toward a handoff and for `requires`."""
        is_work = not call.command or not shell_parser.is_read_only(call.command)
        with self._desk.database.read() as db:
            targets = self._targets(db, call) if exit_code == 0 else []
            is_counted = is_work and delivery_rows.work_of(db, self._session).work < REAL_WORK
        if call.command:
            ids = [rule.id for it in targets for rule in commit_checks.passed_by(it, output)]
        else:
            ids = [rule.id for it in targets for rule in commit_checks.required_for(it, it.files)]

        def record(change: Change) -> None:
            now, mark = change.now.timestamp(), Mark.PASSED if call.command else Mark.CHANGED
            delivery_rows.touch_audience(change.db, self._session, now)
            delivery_rows.put_marks(change.db, self._session, mark, dict.fromkeys(ids, now))
            projects = {it.view.project: now for it in targets if it.view.project}
            delivery_rows.put_marks(change.db, self._session, Mark.WORKED_IN, projects)
            if is_counted:
                delivery_rows.record_work(change.db, self._session)

        if is_counted or ids:
            self._try_to_write(record)

    def record_delivered(self, memories: Sequence[Memory]) -> None:
        """Record that these have reached the agent another way, so that they do not come again."""
        if memories:
            self._try_to_write(lambda change: self._mark(change, Mark.HAD, memories))

    def wants_handoff(self) -> bool:
        """Whether to ask for a handoff now: once in a session, and only if that can be recorded."""
        with self._desk.database.read() as db:
            # A subagent has no work of its own, so it is never asked.
            done = delivery_rows.work_of(db, self._audience)
            if done.work < REAL_WORK or done.was_asked or not self._desk.settings.ask_for_handoff:
                return False
            writers = [each.author.session for each in handoffs.handoffs_here(self._desk, db)]
        is_first = self._try_to_write(
            lambda change: delivery_rows.record_handoff_request(change.db, self._session)
        )
        return bool(is_first) and self._session not in writers

    def _targets(self, db: Connection, call: ToolCall) -> list[Target]:
        if call not in self._targets_of:
            self._targets_of[call] = tool_calls.targets(self._desk, db, call)
        return self._targets_of[call]

    def _deny(self, moment: str, found: list[tuple[RuleTriggers, Breach]]) -> Delivery:
        """Frame the breaches that are denied now, and record that, or that they were overridden."""
        if not found:
            return Delivery()
        with self._desk.database.read() as db:
            rules = self._desk.memories.at_rows(db, list({rule.row: 0 for rule, _ in found}))
            by_row = {memory.row: memory for memory in rules}
            denials = Denials(self._desk, self._audience, is_turn_end=moment == _AT_TURN_END)
            denials.add(db, [(by_row[rule.row], breach) for rule, breach in found])

        def record(change: Change) -> Delivery:
            # A client runs tools side by side, so what is new is settled under the write lock.
            if delivery := denials.framed(change.db):
                denials.record(change.db)
                return self._record(change, Action.STOPPED, moment, delivery)
            if overridden := denials.record_overridden(change.db):
                self._log(change, Action.OVERRIDDEN, moment, overridden)
            return delivery

        delivery = self._try_to_write(record)
        if delivery is None:
            with self._desk.database.read() as db:
                delivery = denials.framed(db)
            if self._is_heard():
                denials.record_outside_the_store()
        return replace(delivery, unchecked=denials.unchecked)

    def _loads_model_within(self, seconds: float) -> bool:
        def load() -> None:
            with suppress(ModelUnavailable):
                self._desk.model.load()

        loading = threading.Thread(target=load, daemon=True)
        loading.start()
        loading.join(None if seconds == math.inf else seconds)
        return not loading.is_alive()

    def _deliver_once(self, moment: str, reasons: ReasonsByRow, tokens: int) -> Delivery:
        """Deliver those of the chosen that are new to the agent. No worse one takes the place."""
        if not reasons:
            return Delivery()

        def new_in(db: Connection) -> Delivery:
            had = delivery_rows.marks(db, self._audience, Mark.HAD)
            new = [each for each in found if had.get(each.id) != each.change]
            return frame_rules(new, reasons, tokens)

        with self._desk.database.read() as db:
            found = self._desk.memories.at_rows(db, list(reasons))
            delivery = new_in(db)
        if not delivery:
            return delivery
        # A client runs tools side by side, so what is new is settled again under the write lock.
        recorded = self._try_to_write(
            lambda change: self._record(change, Action.DELIVERED, moment, new_in(change.db))
        )
        return delivery if recorded is None else recorded

    def _record(self, change: Change, action: Action, moment: str, delivery: Delivery) -> Delivery:
        had = delivery.memories
        if action is Action.BRIEFED:
            self._mark(change, Mark.BRIEFED, had)
            had = tuple(memory for memory in had if not memory.commands)
        self._mark(change, Mark.HAD, had)
        self._log(change, action, moment, delivery)
        return delivery

    def _log(self, change: Change, action: Action, moment: str, delivery: Delivery) -> None:
        change.record_session()
        if delivery:
            ids = [(memory.id, None) for memory in delivery.memories]
            tokens = 0 if action is Action.OVERRIDDEN else delivery.tokens  # Nothing was sent.
            shown = ShownMemories(
                action, change.now, ids, tokens, moment=moment, reasons=delivery.reasons
            )
            session_rows.record_shown(change, shown)

    def _mark(self, change: Change, mark: Mark, memories: Sequence[Memory]) -> None:
        """Marks hold a memory's change number, so that an edited one is new."""
        versions = {memory.id: memory.change for memory in memories}
        delivery_rows.put_marks(change.db, self._audience, mark, versions)

    def _try_to_write(self, record: Callable[[Change], _Result]) -> _Result | None:
        """Call `record` in a transaction. None if the store stays busy or is read-only."""
        deadline = time.monotonic() + _PATIENCE
        with suppress(MemdeskError):
            while self._is_heard() and time.monotonic() < deadline:
                with (
                    suppress(StoreBusy),
                    self._desk.change(self._actor, wait=False, synced=False) as change,
                ):
                    delivery_rows.touch_audience(change.db, self._audience, change.now.timestamp())
                    return record(change)
        return None
