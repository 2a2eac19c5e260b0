"""The person's way in. Every decision and every change to a stored memory exists here alone.

A method takes the memory as the person saw it, and fails if it has changed since. So what gets
approved is the text that was on screen, and two people cannot both decide one proposal.
"""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, field, replace
from datetime import datetime
from functools import partial
from pathlib import Path
from typing import TYPE_CHECKING

from memdesk.config.settings import Settings
from memdesk.core.desk import Change, Desk
from memdesk.core.display import Progress, quietly
from memdesk.core.display.descriptions import why_held
from memdesk.core.errors import NotAllowed
from memdesk.core.memories import (
    edit_and_retire,
    erase_secret,
    facts,
    handoffs,
    new_memories,
    project_changes,
    purge_memory,
    review,
)
from memdesk.core.memories.erase_secret import checked_value
from memdesk.core.model import (
    RETIRED,
    Actor,
    AuthorKind,
    Claim,
    Draft,
    Edit,
    Memory,
    Project,
    Status,
    TagChange,
    Written,
)
from memdesk.core.model.activity import Action, CompactionLimits, Run
from memdesk.core.model.queries import Filters
from memdesk.core.model.review import Decided, EditorPage, Selection, Steps, TidyItem, corrected_in
from memdesk.core.model.secrets import Erasure, Finding, FindingState
from memdesk.core.reader import Reader
from memdesk.core.secrets import guard, report
from memdesk.core.secrets.detection.detector import Detector
from memdesk.core.secrets.report import HarmlessValue
from memdesk.core.store import finding_rows, memory_rows, meta, scrubbing
from memdesk.core.tidy import actions

if TYPE_CHECKING:
    from memdesk.core.failures.compaction import CompactedRun
    from memdesk.core.memories.promotion import Promotion
    from memdesk.core.model.imports import ImportInput, ImportReport, Options, WriteBack
    from memdesk.core.model.review import LearningOffer
    from memdesk.core.sharing.shared_file import ShareResult
    from memdesk.core.store.backups import Restored
    from memdesk.core.tidy.bulk_editing import BulkEditResult


@dataclass(frozen=True)
class Decision:
    """What one action changed, with enough to undo it."""

    memories: tuple[Memory, ...]
    """Each memory as it may now be shown."""
    retired: tuple[Memory, ...]
    """The other memories that it took out of use."""
    _steps: Steps = field(repr=False)
    """Each memory before and after, as stored: no secret in them is masked."""
    held: tuple[Memory, ...] = ()
    """The proposals that were left waiting, since they would start, end or reword a denial."""
    lifted: tuple[str, ...] = ()
    """The stops, patterns and required commands that it took out of force."""

    @property
    def memory(self) -> Memory:
        return self.memories[0]

    @property
    def corrected(self) -> list[Memory]:
        return corrected_in(self._steps)


class Person(Reader):
    """Whoever decides. Never give one to code that an agent drives."""

    def __init__(self, desk: Desk, name: str | None = None) -> None:
        label = desk.guard.label(name or desk.settings.name)
        super().__init__(desk, Actor(AuthorKind.PERSON, label))
        self._change = partial(desk.change, self.actor)

    def remember(self, draft: Draft, harmless: Sequence[int] = ()) -> Written:
        """Write a memory that is active at once. `harmless` holds numbers from a refusal."""
        return new_memories.remember(self._desk, self.actor, draft, harmless)

    def remember_lesson(self, draft: Draft, run: Run, harmless: Sequence[int] = ()) -> Written:
        """Write a memory that comes back when the run's failure does."""
        from memdesk.core.failures import lessons

        return lessons.write(self._desk, self.actor, draft, run, harmless)

    def tie(self, memory: Memory, run: Run, *, is_tied: bool = True) -> bool:
        """Make it a lesson for the run's failure, or no longer. False if nothing changed."""
        from memdesk.core.failures import lessons

        with self._change() as change:
            return lessons.set_tie(change, memory, run, is_tied=is_tied)

    def dismiss_failure(self, run: Run, *, undo: bool = False, everywhere: bool = False) -> bool:
        """Hide the run's failure from the list, or show it again. False if nothing changed."""
        from memdesk.core.failures import lessons

        with self._change() as change:
            return lessons.set_dismissed(change, run, is_dismissed=not undo, everywhere=everywhere)

    def import_all(
        self, given: Sequence["ImportInput"], options: "Options", progress: Progress = quietly
    ) -> "ImportReport":
        """Import files, folders and pipes: as proposals, unless the options approve them."""
        from memdesk.core.imports import import_files  # The parsers are slow to load.

        return import_files.import_all(self._desk, self.actor, given, options, progress)

    def approve_all(self, selection: Selection, progress: Progress = quietly) -> Decided:
        """Approve a selection. One that cannot be approved is left, and holds up no other."""
        return review.decide_all(
            self._desk, self.actor, selection, review.approve_among_many, progress
        )

    def reject_all(
        self, selection: Selection, reason: str | None = None, progress: Progress = quietly
    ) -> Decided:
        """Reject a selection. One that cannot be rejected is left, and holds up no other."""
        with self._change() as change:
            review.admit_reason(change, reason)
        reject = partial(review.reject, reason=reason)
        decided = review.decide_all(self._desk, self.actor, selection, reject, progress)
        scrubbing.finish_scrub(self._desk.database)
        return decided

    def undo_all(self, decided: Decided, progress: Progress = quietly) -> Decided:
        """Take back what `approve_all` or `reject_all` did."""
        return review.undo_all(self._desk, self.actor, decided, progress)

    def approve(self, *seen: Memory, in_bulk: bool = False) -> Decision:
        """Approve proposals, and carry out any replacement or retraction that they ask for.

        A change to a denial is held back if it is a group's member, or if these are `in_bulk`.
        """
        with self._read() as db:
            held = {it.id: it for each in seen for it in review.changed_denials(db, each)}
        chosen = [it for it in seen if not (in_bulk and it.id in held)]
        for memory in chosen:
            held.pop(memory.id, None)
        if held and not chosen:
            raise NotAllowed(why_held([*held.values()]))
        return replace(self._each(chosen, review.approve), held=tuple(held.values()))

    def approve_over(self, *seen: Memory) -> Decision:
        """Approve the first of several near-copies, and retire the rest in its favour."""
        with self._change() as change:
            first, *rest = _unchanged(change, seen)
            return self._decision(change, [review.approve_over_copies(change, first, rest)])

    def reject(self, *seen: Memory, reason: str | None = None) -> Decision:
        """Reject proposals. The same text is then declined, with this reason."""
        decision = self._each(seen, partial(review.reject, reason=reason))
        scrubbing.finish_scrub(self._desk.database)  # A doubt may have been erased.
        return decision

    def edit(
        self, *seen: Memory, edit: Edit, approve: bool = False, harmless: Sequence[int] = ()
    ) -> Decision:
        """Change memories, and with `approve`, approve them as changed."""

        def apply(change: Change, memory: Memory) -> Memory:
            edited = edit_and_retire.edit(change, memory, edit, harmless)
            return review.approve(change, edited) if approve else edited

        return self._each(seen, apply)

    def retag(self, *seen: Memory, tags: TagChange) -> Decision:
        """Add and remove tags."""

        def apply(change: Change, memory: Memory) -> Memory:
            return edit_and_retire.edit(change, memory, Edit(tags=tags.applied_to(memory.tags)))

        return self._each(seen, apply)

    def lock(self, *seen: Memory) -> Decision:
        """Protect memories from edits, expiry and replacement."""
        return self._each(seen, edit_and_retire.lock)

    def unlock(self, *seen: Memory) -> Decision:
        """Make locked memories ordinary durable ones."""
        return self._each(seen, edit_and_retire.unlock)

    def mark_stale(self, *seen: Memory) -> Decision:
        """Retire memories that are no longer true."""
        return self._each(seen, edit_and_retire.mark_stale)

    def expire(self, *seen: Memory) -> Decision:
        """Retire memories that are no longer needed."""
        return self._each(seen, edit_and_retire.expire)

    def restore(self, *seen: Memory) -> Decision:
        """Bring retired memories back: into use if they ever were, or else to the queue."""
        return self._each(seen, edit_and_retire.restore)

    def supersede(self, old: Memory, new: Memory) -> Decision:
        """Retire `old` in favour of `new`, which is approved if it was waiting."""
        with self._change() as change:
            old = edit_and_retire.require_unchanged(change, old)
            new = edit_and_retire.require_unchanged(change, new)
            if new.status is Status.PENDING:
                new = review.approve(change, new)
                if new.superseded_by:  # It merged into an exact copy, which takes its part.
                    new = memory_rows.get(change.db, new.superseded_by)
            if old.id not in change.touched:  # Or replacing it was what the proposal asked.
                edit_and_retire.supersede(change, old, new)
            return self._decision(change)

    def rewrite(self, old: Memory, draft: Draft, harmless: Sequence[int] = ()) -> Decision:
        """Write a replacement for `old`, in its project unless the draft is global."""
        new = new_memories.replacement_from_draft(self._desk, self.actor, old, draft)
        return self._replace(old, new, draft.is_global, harmless)

    def fix(self, *seen: TidyItem) -> Decision:
        """Give outdated memories the new names of what they mention."""
        return self._tidy(seen, actions.fix)

    def merge(self, *seen: TidyItem) -> Decision:
        """Retire each of Tidy's duplicates in favour of the other memory of its pair."""
        return self._tidy(seen, actions.merge)

    def keep(self, *seen: TidyItem) -> None:
        """Leave Tidy's items as they are, and stop listing them."""
        with self._change() as change:
            for item in seen:
                actions.keep(change, item)

    def undo_keep(self, *kept: TidyItem) -> Memory:
        """Take back a `keep`, and return the first item's memory."""
        with self._change() as change:
            for item in kept:
                actions.undo_keep(change, item)
        return kept[0].memory

    def reopen(self, *memories: Memory) -> None:
        """Let Tidy list these memories again, although they were kept."""
        with self._change() as change:
            for memory in _distinct(memories):
                actions.reopen(change, memory)

    def assert_fact(self, claim: Claim, harmless: Sequence[int] = ()) -> Written:
        """Write a fact that is believed at once."""
        return facts.assert_fact(self._desk, self.actor, claim, harmless)

    def update_fact(self, old: Memory, claim: Claim, harmless: Sequence[int] = ()) -> Decision:
        """Replace a fact. The old one stays true outside the new one's dates."""
        new = facts.as_memory(self._desk, self.actor, claim)
        return self._replace(old, new, claim.is_global, harmless)

    def add_documents(
        self, paths: Sequence[Path], options: "Options", progress: Progress = quietly
    ) -> "ImportReport":
        """Follow files as documents, whose passages cite their place."""
        from memdesk.core.imports import documents

        return documents.add(self._desk, self.actor, paths, options, progress)

    def remove_documents(self, paths: Sequence[Path], options: "Options") -> "ImportReport":
        """Stop following documents, and retire their passages."""
        from memdesk.core.imports import documents

        return documents.remove(self._desk, self.actor, paths, options)

    def own_memories(self, filters: Filters | None = None, is_global: bool = False) -> list[Memory]:
        """What this project keeps, or else what is global, apart from documents' passages."""
        from memdesk.core.tidy import bulk_editing

        return bulk_editing.editable_memories(self._desk, filters or Filters(), is_global)

    def share(
        self, chosen: Sequence[Memory] = (), *, remove: bool = False, dry_run: bool = False
    ) -> "ShareResult":
        """Write memories into the repository's shared file, or take them out of it."""
        from memdesk.core.sharing import shared_file

        return shared_file.publish(self._desk, self.actor, chosen, remove=remove, dry_run=dry_run)

    def write_backs(self, memories: Sequence[Memory]) -> list["WriteBack"]:
        """Work out the change to each rule file here that still has these memories' old words."""
        if not memories:
            return []
        from memdesk.core.imports import write_back

        return write_back.plan(self._desk, memories)

    def write_back(self, planned: "WriteBack") -> "WriteBack":
        """Make one of those changes, and return the change that takes it back."""
        from memdesk.core.imports import write_back

        reverse = write_back.apply(self._desk, self.actor, planned)
        self.sync()  # The rules below it may have other lines now.
        return reverse

    def editor_page(self, memories: Sequence[Memory], is_global: bool) -> "EditorPage":
        """Write memories as a page of Markdown, to be edited and then given to `apply_page`."""
        from memdesk.core.tidy import bulk_editing

        return bulk_editing.editor_page(memories, is_global)

    def apply_page(self, sheet: "EditorPage", saved: str) -> "BulkEditResult":
        """Apply the changes that were made to an editor's page."""
        from memdesk.core.tidy import bulk_editing

        return bulk_editing.save_page(self._desk, self.actor, sheet, saved)

    def hand_off(self, summary: str, tasks: Sequence[str] = ()) -> Written:
        """Leave a briefing for the next session here."""
        return handoffs.handoff(self._desk, self.actor, summary, tasks)

    def promote(self, id_or_prefix: str) -> "Promotion":
        """Queue scratch with its evidence, as an agent would."""
        from memdesk.core.memories import promotion

        return promotion.promote(self._desk, self.actor, self.get(id_or_prefix))

    def undo(self, decision: Decision) -> Decision:
        """Take back a decision, unless one of its memories has changed since."""
        with self._change() as change:
            edit_and_retire.undo(change, decision._steps)
            return self._decision(change)

    def purge(self, *seen: Memory) -> Erasure:
        """Erase memories from the store and from every file beside it. There is no undo."""
        with self._change() as change:
            stored = _unchanged(change, seen)
            texts = {text for it in stored for text in memory_rows.all_texts(change.db, it)}
            for memory in stored:
                purge_memory.purge(change, memory)
        return purge_memory.finish_purge(self._desk, tuple(memory.id for memory in stored), texts)

    def purge_runs(self, runs: Sequence[Run]) -> Erasure:
        """Erase captured runs for good. There is no undo."""
        from memdesk.core.failures import capture, compaction

        with self._change() as change:
            compaction.purge_runs(change, [run.id for run in runs])
        capture.catch_up(self._desk, wait=True)  # The spool may hold a copy of one.
        return purge_memory.finish_purge(self._desk, tuple(run.id for run in runs))

    def compact(self, limits: "CompactionLimits") -> list["CompactedRun"]:
        """Shrink or drop the bulky output of old runs."""
        from memdesk.core.failures import compaction

        return compaction.compact(self._desk, limits, applied_by=self.actor)

    def mask(self, finding: Finding) -> Erasure:
        """Erase a value that the guard found, as `erase` does one that it missed."""
        from memdesk.core.failures import capture

        capture.catch_up(self._desk, wait=True)
        return erase_secret.erase_finding(self._desk, self.actor, finding)

    def locate(self, value: str) -> Erasure:
        """Where `erase` would find a value, and the copies that it could not reach."""
        from memdesk.core.failures import capture

        given = checked_value(value)
        capture.catch_up(self._desk, wait=True)
        return erase_secret.locate_value(self._desk, given, to_erase=True)

    def erase(self, value: str) -> Erasure:
        """Mask a value that the guard missed, all through the store. There is no undo."""
        found, given = self.locate(value), checked_value(value)
        with self._change() as change:
            erase_secret.erase_value(change, given)
            if not found.occurrences:  # An open app may still hold it, for undo.
                change.log(Action.VALUE_ERASED, detail="nothing held it")
        erase_secret.verify_erased(self._desk, given)
        return found

    def declare_harmless(self, finding: Finding) -> HarmlessValue:
        """Declare a found value to be no secret, so that the guard lets it by."""
        with self._change() as change:
            memory, screening = erase_secret.found_value(change, finding)
            return report.declare(change, self._desk.guard, memory, screening)

    def withdraw_harmless(self, declared: HarmlessValue | None = None) -> None:
        """Take back one declaration, or with none named, all. A rescan then finds the values."""
        with self._change() as change:
            report.withdraw(change, self._desk.guard, declared)

    def clear(self, *open_findings: Finding) -> None:
        """Take items off the report. A doubt's value is declared harmless, or it would return."""
        with self._change() as change:
            current = [finding_rows.get(change.db, each.id) for each in open_findings]
            doubts = [
                erase_secret.found_value(change, each)
                for each in current
                if each.state is FindingState.DOUBTED
            ]
            for memory, screening in doubts:
                report.declare(change, self._desk.guard, memory, screening)
            for finding in (each for each in current if each.state is not FindingState.DOUBTED):
                report.clear(change, finding)

    def learning_offer(self, *, from_the_start: bool = False) -> "LearningOffer":
        """Count what `start_learning` would let agents read. It reads the clients' transcripts."""
        from memdesk.core.learning import pages

        return pages.offer(self._desk, from_the_start=from_the_start)

    def start_learning(self, *, from_the_start: bool = False) -> datetime:
        """Let this project's agents read what was typed in its sessions. Returns until when."""
        from memdesk.core.learning import pages

        return pages.open_for_agents(self._desk, self.actor, from_the_start=from_the_start)

    def set_auto_approve(self, on: bool) -> None:
        """Switch automatic approval of plain, new proposals on or off."""
        with self._change() as change:
            meta.put(change.db, meta.Key.AUTO_APPROVE, "on" if on else None)
            change.log(Action.AUTO_APPROVE_SET, detail="on" if on else "off")

    def rename_project(self, project: str, name: str) -> Project:
        """Rename a project, given by its name or its id. A dot is this folder's."""
        with self._change() as change:
            chosen = project_changes.find_project(change, project)
            return project_changes.rename(change, chosen, name)

    def merge_projects(self, one: str, into: str, *, dry_run: bool = False) -> tuple[Project, int]:
        """Make two projects one. Returns the one that stays, and how many memories moved."""
        from memdesk.core.sharing import merge

        with self._desk.rehearsed(dry_run) as desk:
            return merge.merge_projects(desk, self.actor, one, into)

    def name_folder(self, folder: Path, name: str) -> Project:
        """Give a folder to the project of that name, which is made if there is none."""
        repository = project_changes.repository_to_name(self._desk, folder)
        with self._change() as change:
            return project_changes.name_folder(change, repository, name)

    def _each(self, seen: Sequence[Memory], apply: Callable[[Change, Memory], Memory]) -> Decision:
        """Apply one action to several memories: to all of them, or to none."""
        with self._change() as change:
            done = []
            for memory in _unchanged(change, seen):
                # Each is read anew, since approving one can retire another.
                current = memory_rows.get(change.db, memory.id)
                done.append(apply(change, current))
            return self._decision(change, done)

    def _tidy(
        self, seen: Sequence[TidyItem], apply: Callable[[Change, TidyItem], Memory]
    ) -> Decision:
        with self._change() as change:
            _unchanged(change, [it for item in seen for it in item.memories])
            return self._decision(change, _distinct([apply(change, it) for it in seen]))

    def _replace(
        self, old: Memory, new: Memory, is_global: bool, harmless: Sequence[int]
    ) -> Decision:
        with self._change() as change:
            old = edit_and_retire.require_unchanged(change, old)
            both = new_memories.write_replacement(change, old, new, is_global, harmless)
            return self._decision(change, both)

    def _decision(self, change: Change, subjects: Sequence[Memory] | None = None) -> Decision:
        steps = tuple(change.touched.values())
        subjects = [after for _, after in steps] if subjects is None else subjects
        named = {memory.id for memory in subjects}
        retired = [after for _, after in steps if after.status in RETIRED and after.id not in named]
        shown, others = (
            tuple(self._desk.memories.masked(change.db, memory) for memory in group)
            for group in (subjects, retired)
        )
        return Decision(shown, others, steps, lifted=self._lifted(change))

    def _lifted(self, change: Change) -> tuple[str, ...]:
        """What the changed memories denied before, and neither they nor their successors do now."""
        lifted: list[str] = []
        for before, after in change.touched.values():
            if before.status is Status.ACTIVE and before.denies:
                now = memory_rows.get(change.db, after.superseded_by or after.id)
                kept = now.denials if now.status is Status.ACTIVE else ()
                lifted += (it for it in before.denials if it not in kept)
        return tuple(self._desk.guard.mask(change.db, each) for each in lifted)


def restore_backup(settings: Settings, backup: Path, *, dry_run: bool = False) -> "Restored":
    """Bring back a backup. It is no method, since the store may be too damaged to open."""
    from memdesk.core.imports.restore_backup import restore

    name = guard.Guard(Detector(settings.cache / "rules")).label(settings.name)
    actor = Actor(AuthorKind.PERSON, name)
    return restore(settings, backup, actor, dry_run=dry_run)


def _unchanged(change: Change, seen: Sequence[Memory]) -> list[Memory]:
    """Read each memory once, as it is stored. Raises ChangedMeanwhile if it is not as was seen."""
    return _distinct([edit_and_retire.require_unchanged(change, memory) for memory in seen])


def _distinct(seen: Sequence[Memory]) -> list[Memory]:
    return list({memory.id: memory for memory in seen}.values())
