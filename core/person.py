"""The person's way in. Every decision and every change to a stored memory exists here alone.

A method takes the memory as the person saw it, and fails if it has changed since. So what gets
approved is the text that was on screen, and two people cannot both decide one proposal.
"""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from pathlib import Path
from typing import IO

from memdesk.config.settings import Settings
from memdesk.core import erasure, lifecycle, writing
from memdesk.core.desk import Desk
from memdesk.core.erasure import Erasure
from memdesk.core.errors import ChangedMeanwhile, NotAllowed
from memdesk.core.exchange import importing
from memdesk.core.exchange.importing import ImportReport, Options
from memdesk.core.guard import findings, gate, rescan
from memdesk.core.guard.detection import Detector
from memdesk.core.guard.findings import Finding, State
from memdesk.core.model import Actor, AuthorKind, Draft, Edit, Memory, Status
from memdesk.core.progress import Progress, quietly
from memdesk.core.reader import Reader
from memdesk.core.store import audit, backups, memories, meta
from memdesk.core.store.audit import Action, Change
from memdesk.core.store.backups import Restored
from memdesk.core.times import ago, system_clock
from memdesk.core.writing import Written


@dataclass(frozen=True)
class Decision:
    """What one action changed, with enough to undo it."""

    memories: tuple[Memory, ...]
    """Each memory as it may now be shown."""
    _steps: tuple[tuple[Memory, Memory], ...]

    @property
    def memory(self) -> Memory:
        return self.memories[0]

    def __repr__(self) -> str:
        return f"Decision({', '.join(memory.short_id for memory in self.memories)})"


class Person(Reader):
    def __init__(self, desk: Desk, name: str | None = None) -> None:
        label = desk.guard.label(name or desk.settings.name)
        super().__init__(desk, Actor(AuthorKind.PERSON, label))

    def remember(self, draft: Draft, harmless: Sequence[int] = ()) -> Written:
        """Write a memory that is active at once. `harmless` holds numbers from a refusal."""
        return writing.remember(self._desk, self.actor, draft, harmless)

    def import_file(
        self, file: IO[bytes], name: str, options: Options, progress: Progress = quietly
    ) -> ImportReport:
        return importing.import_lines(self._desk, self.actor, file, name, options, progress)

    def approve(self, *seen: Memory) -> Decision:
        return self._each(seen, lambda change, it: lifecycle.approve(self._desk, change, it))

    def reject(self, *seen: Memory, reason: str | None = None) -> Decision:
        return self._each(seen, lambda change, it: lifecycle.reject(self._desk, change, it, reason))

    def edit(
        self, *seen: Memory, edit: Edit, approve: bool = False, harmless: Sequence[int] = ()
    ) -> Decision:
        def apply(change: Change, memory: Memory) -> Memory:
            edited = lifecycle.edit(self._desk, change, memory, edit, harmless)
            return lifecycle.approve(self._desk, change, edited) if approve else edited

        return self._each(seen, apply)

    def lock(self, *seen: Memory) -> Decision:
        return self._each(seen, lambda change, it: lifecycle.lock(self._desk, change, it))

    def unlock(self, *seen: Memory) -> Decision:
        return self._each(seen, lifecycle.unlock)

    def mark_stale(self, *seen: Memory) -> Decision:
        return self._each(seen, lifecycle.mark_stale)

    def expire(self, *seen: Memory) -> Decision:
        return self._each(seen, lifecycle.expire)

    def restore(self, *seen: Memory) -> Decision:
        return self._each(seen, lambda change, it: lifecycle.restore(self._desk, change, it))

    def supersede(self, old: Memory, new: Memory) -> Decision:
        """Retire `old` in favour of `new`, which is approved if it was waiting."""
        with self._desk.change(self.actor) as change:
            old, new = _unchanged(change, old), _unchanged(change, new)
            steps = []
            if new.status is Status.PENDING:
                steps.append((new, new := lifecycle.approve(self._desk, change, new)))
                if new.superseded_by:  # It merged into an exact copy, which takes its part.
                    new = memories.get(change.db, new.superseded_by, change.now)
            steps.append((old, lifecycle.supersede(change, old, new)))
            return self._decision(change, steps)

    def rewrite(self, old: Memory, draft: Draft, harmless: Sequence[int] = ()) -> Decision:
        """Write a replacement for `old`, in its project unless the draft is global."""
        new = writing.from_draft(self._desk, self.actor, draft)
        with self._desk.change(self.actor) as change:
            old = _unchanged(change, old)
            home = old.project or self._desk.enrol_project(change)
            new = replace(new, project=None if draft.is_global else home)
            screening = self._desk.guard.screen(change.db, gate.fields_of(new))
            written = writing.add(change, new, screening, home, harmless=harmless)
            steps = [(old, lifecycle.supersede(change, old, written.memory))]
            if written.memory.id == new.id:
                # Only purge erases, so undoing this retires the replacement.
                steps.append((replace(written.memory, status=Status.STALE), written.memory))
            return self._decision(change, steps)

    def undo(self, decision: Decision) -> Decision:
        with self._desk.change(self.actor) as change:
            steps = []
            for before, after in decision._steps:
                current = memories.get(change.db, after.id, change.now)
                if current != after:
                    raise ChangedMeanwhile(
                        f"{_last_change(change, current)}, so it was not undone."
                    )
                if before != after:
                    steps.append((current, lifecycle.revert(self._desk, change, current, before)))
            return self._decision(change, steps)

    def purge(self, *seen: Memory) -> Erasure:
        """Erase memories from the store and from every file beside it. There is no undo."""
        with self._desk.change(self.actor) as change:
            stored = [_unchanged(change, memory) for memory in _distinct(seen)]
            for memory in stored:
                erasure.purge(self._desk, change, memory)
        return erasure.after_purge(self._desk, stored)

    def mask(self, finding: Finding) -> Erasure:
        with self._desk.change(self.actor) as change:
            memory, screening = erasure.found_value(self._desk, change, finding)
            erasure.mask(self._desk, change, memory, screening)
        return erasure.after_mask(self._desk, memory, screening.value(1))

    def declare_harmless(self, finding: Finding) -> None:
        with self._desk.change(self.actor) as change:
            memory, screening = erasure.found_value(self._desk, change, finding)
            value = screening.value(1)
            gate.declare_harmless(change, value, finding.find.kind, memory.id)
            others = change.db.execute(
                "SELECT DISTINCT memory FROM findings JOIN memories m ON m.id = memory"
                " WHERE state = 'found' AND instr(m.text, ?)",
                (value,),
            )
            for memory_id in {memory.id, *(row[0] for row in others)}:
                rescan.refresh(change, self._desk.guard, memory_id)

    def clear(self, *open_findings: Finding) -> None:
        """Take a refusal or a flag off the report. Masked text does not come back."""
        with self._desk.change(self.actor) as change:
            for finding in open_findings:
                if finding.state is State.FOUND:
                    raise NotAllowed(
                        "That value is still stored. Mask it, purge it or declare it harmless."
                    )
                findings.remove(change, findings.get(change.db, finding.id))

    def set_auto_approve(self, on: bool) -> None:
        with self._desk.change(self.actor) as change:
            meta.put(change.db, meta.Key.AUTO_APPROVE, "on" if on else None)
            change.log(Action.AUTO_APPROVE_SET, detail="on" if on else "off")

    def _each(self, seen: Sequence[Memory], apply: Callable[[Change, Memory], Memory]) -> Decision:
        """Apply one action to several memories: to all of them, or to none."""
        with self._desk.change(self.actor) as change:
            stored = [_unchanged(change, memory) for memory in _distinct(seen)]
            return self._decision(change, [(memory, apply(change, memory)) for memory in stored])

    def _decision(self, change: Change, steps: Sequence[tuple[Memory, Memory]]) -> Decision:
        shown = tuple(self._desk.guard.conceal(change.db, after) for _, after in steps)
        return Decision(shown, tuple(steps))


def restore_backup(settings: Settings, backup: Path, *, dry_run: bool = False) -> Restored:
    """A person's act too, but not a method: the store may be too damaged to open."""
    name = gate.Guard(Detector(settings.cache / "rules")).label(settings.name)
    actor = Actor(AuthorKind.PERSON, name)
    return backups.restore(settings.store, backup, actor, system_clock(), dry_run=dry_run)


def _distinct(seen: Sequence[Memory]) -> list[Memory]:
    return list({memory.id: memory for memory in seen}.values())


def _unchanged(change: Change, seen: Memory) -> Memory:
    current = memories.get(change.db, seen.id, change.now)
    if current.change != seen.change:
        raise ChangedMeanwhile(f"{_last_change(change, current)}. Nothing was changed.")
    return current


def _last_change(change: Change, memory: Memory) -> str:
    event = audit.event(change.db, memory.change)
    action = event.action.replace("_", " ")
    return f"{memory.short_id} was {action} by {event.actor.name} {ago(event.at, change.now)}"
