"""The agent's way in. It can propose, write scratch and read: nothing here approves."""

import threading
import uuid
from collections import deque
from collections.abc import Callable, Sequence
from contextlib import suppress
from dataclasses import replace
from datetime import datetime
from pathlib import Path
from typing import TYPE_CHECKING

from memdesk.core.delivery import recall_budget
from memdesk.core.delivery.session import SessionDelivery
from memdesk.core.desk import Change, Desk
from memdesk.core.display import Progress, agent_text, quietly
from memdesk.core.display.agent_text import Delivery
from memdesk.core.errors import (
    InvalidInput,
    MemdeskError,
    NeedsPerson,
    NotAllowed,
    NotFound,
    StoreError,
)
from memdesk.core.failures import lessons
from memdesk.core.failures.failures import RunHistory
from memdesk.core.memories import edit_and_retire, facts, handoffs, new_memories
from memdesk.core.model import (
    Actor,
    AuthorKind,
    Claim,
    Draft,
    Memory,
    MemoryType,
    Outcome,
    Quote,
    Tier,
    Written,
    inherited,
    session_handle,
    updated_claim,
)
from memdesk.core.model.activity import Action, Run
from memdesk.core.model.queries import Fact, Filters, Question, Results
from memdesk.core.model.review import Proposal, ProposalKind, Related
from memdesk.core.model.triggers import Triggers
from memdesk.core.store import memory_rows, session_rows
from memdesk.core.store.session_rows import ShownMemories
from memdesk.core.text import limits

if TYPE_CHECKING:
    from memdesk.core.memories.promotion import Promotion
    from memdesk.core.model.imports import ImportInput, ImportReport, Options
    from memdesk.core.model.review import LearningPage
    from memdesk.core.reader import Reader


__all__ = ["Agent", "SessionDelivery"]

_MOST_UNRECORDED = 200


class Agent:
    """One session of an agent."""

    def __init__(
        self, desk: Desk, name: str, session_id: str | None = None, run: str | None = None
    ) -> None:
        """With no id it starts a new session. Whoever holds `session_id` owns the session."""
        self._desk = desk
        self.session_id = session_id or session_rows.new_id()
        self.actor = Actor(
            AuthorKind.AGENT,
            desk.guard.label(name, most=100).strip() or "agent",
            session_handle(self.session_id),
            desk.guard.label(run, most=100) if run else uuid.uuid4().hex[:8],
        )
        self._unrecorded: deque[ShownMemories] = deque(maxlen=_MOST_UNRECORDED)
        self._mutex = threading.Lock()

    def now(self) -> datetime:
        return self._desk.clock()

    def resume(self, session_id: str) -> "Agent":
        """This agent, carrying on an earlier session of this project."""
        resumed = Agent(self._desk, self.actor.name, session_id, self.actor.run)
        if resumed.actor.session == self.actor.session:
            return self
        with self._desk.change(resumed.actor) as change:
            earlier = session_rows.get(change.db, resumed.actor.session or "")
            project = self._desk.record_current_project(change)
            if earlier is None:
                raise NotFound(
                    "No session has that id. Give the whole id that context returned to you, "
                    "or leave it out to carry on in this session."
                )
            if earlier.project_id != (project.id if project else None):
                raise NotAllowed("That session belongs to another project. Resume it from there.")
            session_rows.record_resumed(change)
        self.record_usage()
        return resumed

    def sync(self) -> None:
        """Propose what has changed in the followed files. It never waits, and never fails."""
        self._reader.sync()

    def remember(self, draft: Draft) -> Written:
        """Propose a durable memory, or write scratch that only this session recalls."""
        return new_memories.remember(self._desk, self._writer, draft)

    def hear(self, prompt: str) -> None:
        """Take note of what the person has just typed, so that a proposal can quote it."""
        from memdesk.core.learning import sessions

        sessions.hear(self.actor.session or "", self.now().timestamp(), prompt)

    def verified_quotes(self, quotes: Sequence[str], proposed: str = "") -> tuple[Quote, ...]:
        """Find where the person typed each of these words. Raises InvalidInput if they did not.

        Around a quote, it keeps only plain words and those of the text that is `proposed`.
        """
        from memdesk.core.learning.quotes import verified

        return verified(self._desk, self.session_id, quotes, proposed)

    def learn(self, cursor: str = "") -> "LearningPage":
        """A page of what the person typed, or of rules with no triggers, while they allow it."""
        from memdesk.core.learning import pages

        return pages.page(self._desk, self.actor, cursor)

    def propose_triggers(self, id_or_prefix: str, triggers: Triggers) -> Written:
        """Propose triggers for a memory, whose text stays. Those that are not given stay too."""
        old = self._visible_memory(id_or_prefix)
        if old.valid or old.is_passage or old.tier is not Tier.DURABLE:
            raise NotAllowed(f"{old.short_id} is locked or is no kept rule, so it stays as it is.")
        draft = Draft(text=old.text, type=old.type, tags=old.tags, confidence=old.confidence)
        new = new_memories.from_draft(self._desk, self.actor, draft)
        new = replace(new, context=old.context, **old.triggers)
        new = new.with_triggers(triggers.triggers)
        if new.triggers == old.triggers:
            raise InvalidInput(f"{old.short_id} has those triggers already. Give new ones.")
        return self._propose(ProposalKind.EDIT, old, new)

    def notices(self, written: Written) -> list[Related]:
        """The approved memories that a new one repeats or contradicts."""
        return self._reader.notices(written)

    def globs_from_top(self, typed: Sequence[str]) -> tuple[str, ...]:
        return self._reader.globs_from_top(typed)

    def remember_lesson(self, draft: Draft, run: Run) -> Written:
        """Propose a memory that comes back when the run's failure does."""
        return lessons.write(self._desk, self._writer, draft, run)

    @property
    def run_history(self) -> RunHistory:
        """The captured runs, and their failures."""
        return RunHistory(self._desk, self.actor)

    def look_again(self) -> None:
        """Notice a new repository or remote. Call it before each request to a lasting agent."""
        self._desk.look_again()

    def delivery(
        self,
        subagent: str | None = None,
        is_heard: Callable[[], bool] = lambda: True,
        kind: str = "",
    ) -> SessionDelivery:
        """What this session, or one of its subagents, is handed without asking."""
        return SessionDelivery(
            self._desk, self.actor, subagent, is_heard=is_heard, subagent_kind=kind
        )

    def note_shown(self, shown: Sequence[Memory]) -> None:
        """Record that this session was shown these memories."""
        if shown:
            ids = [(memory.id, None) for memory in shown]
            tokens = agent_text.count_tokens(agent_text.frame(map(agent_text.entry, shown)))
            self._note(ShownMemories(Action.RECALLED, self.now(), ids, tokens))

    def checkpoint(self, state: str) -> Written:
        """Save where the task stands, for this session alone."""
        return handoffs.checkpoint(self._desk, self._writer, state)

    def hand_off(self, summary: str, tasks: Sequence[str] = ()) -> Written:
        """Leave a briefing for the next session here. It arrives marked as unreviewed."""
        return handoffs.handoff(self._desk, self._writer, summary, tasks)

    def promote(self, id_or_prefix: str) -> "Promotion":
        """Propose that scratch be kept, with the evidence for it."""
        from memdesk.core.memories import promotion  # No hook needs it.

        return promotion.promote(self._desk, self._writer, self._visible_memory(id_or_prefix))

    def propose_replacement(self, id_or_prefix: str, draft: Draft) -> Written:
        """Propose a new text for a memory. This session's own scratch changes at once."""
        old = self._visible_memory(id_or_prefix)
        if old.valid:
            raise NotAllowed(f"{old.short_id} is a fact. Update it as one, with its new value.")
        kind = old.type if draft.type is MemoryType.NOTE else draft.type
        draft = replace(draft, type=kind, tags=draft.tags or old.tags)
        new = new_memories.from_draft(self._desk, self.actor, draft)
        if new.tier.is_scratch and not old.is_private:
            raise InvalidInput("Scratch cannot replace a shared memory. Use the durable tier.")
        return self._replace(old, new)

    def dispute(self, id_or_prefix: str, reason: str) -> Written:
        """Propose that a memory or a fact is wrong. This session's own scratch goes at once."""
        old = self._visible_memory(id_or_prefix)
        if not limits.check_size("reason", reason, limits.REASON_BYTES).strip():
            raise InvalidInput("The reason is empty. Say how you know that it is wrong.")
        if old.is_private:
            with self._desk.change(self.actor) as change:
                return Written(Outcome.SAVED, self._drop_scratch(change, old))
        draft = Draft(text=f"{old.short_id} is wrong: {reason.strip()}")
        claim = new_memories.from_draft(self._desk, self.actor, draft)
        return self._propose(ProposalKind.RETRACTION, old, claim)

    def assert_fact(self, claim: Claim) -> Written:
        """Propose a fact."""
        return facts.assert_fact(self._desk, self._writer, claim)

    def update_fact(
        self, id_or_prefix: str, value: str | None, start: datetime | None, end: datetime | None
    ) -> Written:
        """Propose a new value for a fact, or with no value, other dates."""
        old = self._visible_memory(id_or_prefix)
        claim = updated_claim(old, value, start, end)
        return self._replace(old, facts.as_memory(self._desk, self.actor, claim))

    def propose_all(
        self, given: Sequence["ImportInput"], options: "Options", progress: Progress = quietly
    ) -> "ImportReport":
        """Import files, folders and pipes as proposals."""
        from memdesk.core.imports import import_files  # The parsers are slow to load.

        if options.approve:
            raise NeedsPerson("Only a person can approve an import.")
        return import_files.import_all(self._desk, self.actor, given, options, progress)

    def propose_documents(
        self, paths: Sequence[Path], options: "Options", progress: Progress = quietly
    ) -> "ImportReport":
        """Follow files as documents, whose passages wait for review."""
        from memdesk.core.imports import documents

        if options.approve:
            raise NeedsPerson("Only a person can approve a document.")
        return documents.add(self._desk, self.actor, paths, options, progress)

    def recall(
        self,
        query: str,
        limit: int = 10,
        *,
        filters: Filters | None = None,
        tokens: int | None = None,
        all_projects: bool = False,
        retired: bool = False,
    ) -> Results:
        """Search what this session may see, and record what it was shown."""
        results = self._reader.search(
            query, limit, filters=filters, all_projects=all_projects, retired=retired
        )
        if filters and MemoryType.HANDOFF in filters.types:
            # The search leaves out those that wait for review.
            here = handoffs.as_hits(self._desk, query, filters)
            rows = {hit.memory.row for hit in here}
            hits = (*here, *(hit for hit in results.hits if hit.memory.row not in rows))
            results = replace(results, hits=hits[:limit])
        if tokens is not None:
            results = recall_budget.fit_hits(results, tokens)
        if strong := results.strong:  # Filling a list is no sign that a memory is useful.
            with self._desk.database.read() as db:
                masked = self._desk.guard.mask(db, limits.check_query(query)[:2000])
            shown = [(hit.memory.id, hit.score) for hit in strong]
            cost = agent_text.count_tokens(agent_text.framed_hits(results))
            asked = session_rows.query_hash(masked)
            if self._note(ShownMemories(Action.RECALLED, self.now(), shown, cost, asked)):
                self._propose_useful_scratch([hit.memory for hit in strong])
        return results

    def context(self, task: str = "", tokens: int = limits.CONTEXT_TOKENS) -> Delivery:
        """The briefing for a task, which is recorded as shown."""
        briefing = self._reader.context(task, tokens)
        shown = [(memory.id, None) for memory in briefing.memories]
        self._note(
            ShownMemories(
                Action.BRIEFED, self.now(), shown, briefing.tokens, reasons=briefing.reasons
            )
        )
        return briefing

    def facts(self, question: Question, tokens: int | None = None) -> tuple[list[Fact], int]:
        """The facts that answer the question, and how many more did not fit."""
        found = self._reader.facts(question)
        kept = found if tokens is None else recall_budget.fit_facts(found, tokens)
        self.note_shown([fact.memory for fact in kept])
        return kept, len(found) - len(kept)

    def record_usage(self, *, wait: bool = False) -> bool:
        """Log what was shown. A read never waits for the write lock, so this may fall behind.

        Nor does it wait for the disk: the next acknowledged write syncs this with itself.
        """
        if not self._mutex.acquire(blocking=wait):
            return False
        try:
            if due := list(self._unrecorded):
                with suppress(StoreError):
                    with self._desk.change(self.actor, wait=wait, synced=False) as change:
                        change.record_session()
                        for showing in due:
                            session_rows.record_shown(change, showing)
                    for _ in due:
                        self._unrecorded.popleft()
            return not self._unrecorded
        finally:
            self._mutex.release()

    @property
    def _writer(self) -> Actor:
        """A write waits for the lock anyway, so it first logs what reads could not."""
        self.record_usage(wait=True)
        return self.actor

    @property
    def _reader(self) -> "Reader":
        from memdesk.core.reader import Reader  # A hook for a tool searches nothing.

        return Reader(self._desk, self.actor)

    def _note(self, showing: ShownMemories) -> bool:
        self._unrecorded.append(showing)
        return self.record_usage()

    def _propose_useful_scratch(self, recalled: Sequence[Memory]) -> None:
        from memdesk.core.memories import promotion  # No hook needs it.

        for memory in recalled:
            if promotion.should_be_proposed(self._desk, memory):
                # The recall has its answer, whatever becomes of this.
                with suppress(MemdeskError):
                    scratch = self._visible_memory(memory.id)
                    promotion.promote(self._desk, self.actor, scratch, wait=False)

    def _visible_memory(self, id_or_prefix: str) -> Memory:
        with self._desk.database.read() as db:
            view = replace(self._desk.view_of(db, self.actor), all_times=True)
            return memory_rows.get_visible(db, id_or_prefix, view)

    def _replace(self, old: Memory, new: Memory) -> Written:
        new = inherited(new, old)
        if (new.text, new.valid, new.triggers) == (old.text, old.valid, old.triggers):
            raise InvalidInput(f"That is what {old.short_id} already says. Change something.")
        new = replace(new, project=old.project, context=old.context)
        if old.is_private:
            written = new_memories.write(self._desk, self._writer, new, keeps_scope=True)
            if written.outcome is not Outcome.DECLINED and written.memory.id != old.id:
                with self._desk.change(self.actor) as change:
                    self._drop_scratch(change, old)
            return written
        return self._propose(ProposalKind.REPLACEMENT, old, new)

    def _propose(self, kind: ProposalKind, old: Memory, new: Memory) -> Written:
        """Queue a request about a stored memory, in that memory's project."""
        new = replace(new, project=old.project)
        return new_memories.write(
            self._desk, self._writer, new, keeps_scope=True, proposal=Proposal(kind, old.id)
        )

    def _drop_scratch(self, change: Change, scratch: Memory) -> Memory:
        current = memory_rows.get(change.db, scratch.id)
        if not current.is_private:
            raise NotAllowed(f"A person has just changed {scratch.short_id}. Try again.")
        stale = edit_and_retire.mark_stale(change, current)
        return self._desk.memories.masked(change.db, stale)
