"""Hands memory to an agent at each moment, once, and records what was handed over and why."""

import math
import sqlite3
import threading
import time
from collections.abc import Callable, Sequence
from contextlib import suppress
from typing import TypeVar

from memdesk.config.private_files import SessionMarker
from memdesk.core import limits
from memdesk.core.delivery import briefing, command_reminders, prompts, tool_calls
from memdesk.core.delivery.already_loaded import ClientRuleFiles
from memdesk.core.delivery.tool_calls import ReasonsByRow, ToolCall
from memdesk.core.desk import Desk
from memdesk.core.display.framing import Delivery, frame_rules
from memdesk.core.errors import MemdeskError, ModelUnavailable, StoreBusy
from memdesk.core.memories import handoffs
from memdesk.core.model import PENDING, Actor, Memory, session_handle
from memdesk.core.model.activity import Action
from memdesk.core.store import delivery_rows, session_rows, visibility
from memdesk.core.store.audit import Change
from memdesk.core.store.delivery_rows import Scope
from memdesk.core.store.session_rows import ShownMemories
from memdesk.core.store.visibility import View

REAL_WORK = 5
"""How many changes to files, and commands that do more than look, call for a handoff."""
_TOKENS = 1000
_TOKENS_FOR_PATHS = 1500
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
        self._rule_files = ClientRuleFiles(actor.name, desk.work_tree, subagent_kind)
        # A session and each of its subagents have a context window of their own.
        self._audience = self._session
        if subagent:
            self._audience += f" {session_handle(subagent)}"

    def at_start(self, *, is_resumed: bool = False) -> Delivery:
        """Brief the agent. Unless it is resumed, its context is empty and all may come again."""
        delivery = Delivery()
        if self._desk.settings.deliver_briefing:
            with self._desk.database.read() as db:
                delivered = delivery_rows.delivered_to(db, self._audience) if is_resumed else ()
            delivery = briefing.brief(
                self._desk, self._actor, "", limits.CONTEXT_TOKENS, self._rule_files, delivered
            )
            if delivered and not delivery.memories:
                delivery = Delivery()

        def record(change: Change) -> None:
            if not is_resumed:
                delivery_rows.forget_delivered(change.db, self._audience)
            self._record(change, Action.BRIEFED, "at the start", delivery)

        self._try_to_write(record)
        return delivery

    def waiting(self) -> int:
        """Count the proposals of this project that a person has yet to decide."""
        with self._desk.database.read() as db:
            view = View(statuses=PENDING, project=self._desk.view(db).project, all_scratch=True)
            return visibility.count(db, view, self._desk.clock())

    def for_prompt(self, prompt: str, seconds: float = math.inf) -> Delivery:
        """Deliver what bears on a prompt: by keyword, if the model needs half of the `seconds`."""
        if not self._desk.settings.deliver_prompts or prompts.is_small_talk(prompt):
            return Delivery()
        with self._desk.database.read() as db:
            scope = self._scope(db)
            if not delivery_rows.has_any(db, scope):
                return Delivery()
        by_meaning = self._loads_model_within(seconds / 2)
        chosen = prompts.for_prompt(self._desk, scope.view, prompt, self._rule_files, by_meaning)
        return self._deliver_once("for a prompt", chosen, _TOKENS)

    def before_tool(self, folder: str, command: str = "", files: tuple[str, ...] = ()) -> Delivery:
        """Deliver the rules for a command that is about to run, or for files about to be opened."""
        for_files, for_command = {}, {}
        with self._desk.database.read() as db:
            asked = (db, self._scope(db), ToolCall(folder, command, files), self._rule_files)
            if self._desk.settings.deliver_paths:
                for_files = tool_calls.for_files(*asked)
            if self._desk.settings.deliver_commands:
                for_command = command_reminders.for_command(*asked)
        moment = "for a command" if command else "for a file"
        tokens = _TOKENS_FOR_PATHS if for_files else _TOKENS
        return self._deliver_once(moment, for_command | for_files, tokens)

    def stop(self, folder: str, command: str) -> Delivery:
        """Deliver the memories that deny a command now: the locked always, and any other once."""
        if not self._desk.settings.enforce_stops:
            return Delivery()

        def denying(db: sqlite3.Connection) -> list[Memory]:
            denied = delivery_rows.delivered_to(db, self._audience, as_stop=True)
            return [each for each in found if each.is_locked or _version(each) not in denied]

        def record(change: Change) -> Delivery:
            new = denying(change.db)
            # Those that do not fit count too, or a retry would be denied in their name.
            delivery_rows.record_delivered(change.db, self._audience, new, as_stop=True)
            delivery = frame_rules(new, reasons, _TOKENS)
            return self._record(change, Action.STOPPED, "against a command", delivery)

        with self._desk.database.read() as db:
            reasons = tool_calls.stops(db, self._scope(db), ToolCall(folder, command))
            if not reasons:
                return Delivery()
            found = self._desk.memories.at_rows(db, list(reasons))
            found = [it for it in denying(db) if it.is_locked or not self._denial(it).exists()]
        if not found:
            return Delivery()
        found.sort(key=lambda each: not each.is_locked)
        recorded = self._try_to_write(record)
        if recorded is not None:
            return recorded
        if self._is_heard():
            for memory in found:
                self._denial(memory).put()
        return frame_rules(found, reasons, _TOKENS)

    def record_delivered(self, memories: Sequence[Memory]) -> None:
        """Record that these have reached the agent another way, so that they do not come again."""
        if memories:
            self._try_to_write(
                lambda change: delivery_rows.record_delivered(change.db, self._audience, memories)
            )

    def note_work(self) -> None:
        """Count a change to a file, or a command that does more than look, toward a handoff."""

        def record(change: Change) -> None:
            delivery_rows.touch_audience(change.db, self._session, change.now.timestamp())
            delivery_rows.record_work(change.db, self._session)

        with self._desk.database.read() as db:
            is_counting = delivery_rows.work_of(db, self._session).work < REAL_WORK
        if is_counting and self._desk.settings.ask_for_handoff:
            self._try_to_write(record)

    def wants_handoff(self) -> bool:
        """Whether to ask for a handoff now: once in a session, and only if that can be recorded."""
        with self._desk.database.read() as db:
            done = delivery_rows.work_of(db, self._session)
            handoff = handoffs.last_handoff(self._desk, db)
        if done.work < REAL_WORK or done.was_asked or not self._desk.settings.ask_for_handoff:
            return False
        # A client's server may know this session by another id, so any handoff since counts.
        has_written = handoff is not None and (
            handoff.created_at.timestamp() >= done.started_at
            or handoff.author.session == self._session
        )

        def record(change: Change) -> bool:
            if not delivery_rows.record_handoff_request(change.db, self._session) or has_written:
                return False
            change.log(Action.HANDOFF_ASKED)
            return True

        return bool(self._try_to_write(record))

    def _denial(self, memory: Memory) -> SessionMarker:
        """Stands for a denial that the store could not record, so that a retry goes through."""
        return SessionMarker("denied", self._desk.database.path, self._audience, _version(memory))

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

        def new_in(db: sqlite3.Connection) -> Delivery:
            delivered = delivery_rows.delivered_to(db, self._audience)
            new = [each for each in found if _version(each) not in delivered]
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
        if not session_rows.exists(change.db, self._actor):
            session_rows.record(change, self._desk.record_current_project(change))
        if delivery:
            delivery_rows.record_delivered(change.db, self._audience, delivery.memories)
            ids = [(memory.id, None) for memory in delivery.memories]
            shown = ShownMemories(action, change.now, ids, moment=moment, reasons=delivery.reasons)
            session_rows.record_shown(change, shown)
        return delivery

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

    def _scope(self, db: sqlite3.Connection) -> Scope:
        return Scope(self._desk.view(db), self._desk.clock())


def _version(memory: Memory) -> tuple[str, int]:
    return memory.id, memory.change
