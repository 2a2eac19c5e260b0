"""Merging another machine's export into this store, and merging two projects."""

from collections import Counter
from dataclasses import replace
from functools import lru_cache
from typing import Any

from memdesk.core import model
from memdesk.core.desk import Change, Desk
from memdesk.core.errors import Find, InvalidInput, SecretRefused
from memdesk.core.failures import compaction
from memdesk.core.imports.formats.source_entries import Lines, Record
from memdesk.core.imports.save_entries import ImportRun
from memdesk.core.memories import (
    erase_secret,
    project_changes,
    purge_memory,
    rejections,
    write_path,
)
from memdesk.core.model import Actor, Interval, Memory, Project, Status, Tier, activity
from memdesk.core.model.activity import Action, AuditEvent, Run
from memdesk.core.model.imports import Problem
from memdesk.core.model.review import ProposalKind
from memdesk.core.secrets import report
from memdesk.core.sharing import export, merge_conflicts
from memdesk.core.sharing.export import (
    EventLine,
    ExportedMemory,
    HarmlessLine,
    ProjectLine,
    RunLine,
    SessionLine,
    parse_line,
)
from memdesk.core.sharing.merge_conflicts import propose_lost_edit
from memdesk.core.store import (
    audit,
    fact_rows,
    finding_rows,
    memory_rows,
    merge_rows,
    project_rows,
    proposal_rows,
    run_rows,
    scrubbing,
    session_rows,
)
from memdesk.core.store.merge_rows import (
    CONTENT,
    PARTS,
    RULE,
    STANDING,
    Aspect,
    Version,
    Versions,
    with_parts,
)
from memdesk.core.store.project_rows import RecordedProject
from memdesk.core.store.proposal_rows import ANY_BASIS, NO_BASIS
from memdesk.core.store.run_rows import FINGERPRINT_VERSION
from memdesk.core.text import limits, shell_parser

_BATCH_CHARACTERS = 2_000_000


def merge_export(run: ImportRun, lines: Lines, label: str) -> None:
    """Merge a person's export by id. Merging it again, or an older one, changes nothing."""
    desk, counts = run.desk, run.counts
    if run.options.is_global or run.options.here:
        option = "--this-project" if run.options.here else "--global"
        raise InvalidInput(f"An export keeps each memory's own scope. Leave out {option}.")
    state = _Merge(run, label)
    with desk.database.read() as db:
        since = audit.position(db).change
    batch = []
    number = size = 0
    for number, record in lines:
        batch.append((number, record))
        if isinstance(record, Record):
            size += len(str(record.value("output") or ""))
        if len(batch) == limits.BATCH or size > _BATCH_CHARACTERS:
            state.write(batch)
            batch, size = [], 0
            run.progress("Merging lines", number, 0)
    state.write(batch)
    if not state.has_ended:
        cut = "The export stops before its end. What came is merged. Repeat it for the rest."
        run.count_problem("failed", Problem(number + 1, cut, source=label))
    if state.erased.values:
        with run.change() as change:
            counts["erased"] += state.erased.erase(change)
    counts.update(merge_conflicts.retire_duplicates(desk, run.actor, since), merges=1)
    with run.change() as change:
        overtaken = [*state.overtaken, *merge_conflicts.withdraw_overtaken_denials(change)]
    for memory_id in overtaken:  # Now, since a replacement comes later in the export.
        with run.change() as change:
            counts["conflicts"] += merge_conflicts.propose_lost_denial(change, memory_id)
    with desk.database.read() as db:
        waiting = merge_conflicts.waiting_denials(db)
    for item in waiting:
        run.leave_out(f"A denial is off until you approve {item.short_id}. See: memdesk review")
    counts["waiting"] = max(0, counts["waiting"])
    if not run.options.dry_run:  # A dry run's desk is over a copy, and has no files to scrub.
        scrubbing.finish_scrub(desk.database)


class _Merge:
    """One merge in progress: the export's projects, and the values that either store erased."""

    def __init__(self, run: ImportRun, label: str) -> None:
        self._import, self._source = run, label
        self._desk, self._counts = run.desk, run.counts
        self.has_ended = False
        self.erased = erase_secret.ErasedValues()
        self.overtaken: list[str] = []
        """The memories that one store has replaced, while the other gave them a denial."""
        self._label = lru_cache(1000)(run.masked)
        self._exported: dict[str, tuple[Project, list[model.Key]]] = {}
        self._adopted: dict[str, Project] = {}

    def write(self, batch: Lines) -> None:
        """Merge some lines in one transaction. A bad one is undone and reported."""
        with self._import.change() as change:
            # Known first, so that the export's project is recognised as this folder's.
            self._desk.record_current_project(change)
            for number, record in batch:
                try:
                    if isinstance(record, InvalidInput):
                        raise record
                    with change.part() as part:
                        self._merge_line(part, record)
                except SecretRefused as error:
                    report.record_refusal(change, error.finds, None, f"export line {number}")
                    kinds = ", ".join(dict.fromkeys(find.kind for find in error.finds))
                    self._report("refused", Problem(number, kinds, error.finds, self._source))
                except InvalidInput as error:
                    self._report("failed", Problem(number, str(error), source=self._source))

    def _report(self, outcome: str, problem: Problem) -> None:
        self._adopted.clear()  # The line may have added a project, which is now undone.
        self._import.count_problem(outcome, problem)

    def _merge_line(self, change: Change, record: Record) -> None:
        match record.value("record"):
            case "export":
                self.has_ended = False
            case "project":
                self._project(change, parse_line(record, ProjectLine))
            case "harmless":
                self._harmless(change, parse_line(record, HarmlessLine))
            case "session":
                line = parse_line(record, SessionLine)
                names = self._label(line.agent), self._label(line.run)
                project = self._project_of(change, record)
                session_rows.insert(change.db, line.handle, *names, project, line.at)
            case "event":
                self._event(change, parse_line(record, EventLine))
            case "run":
                self._run(change, record)
            case "memory" | "purged":
                self._memory(change, record)
            case "end":
                self.has_ended = True
            case _:
                raise InvalidInput(
                    "It is not a line of an export. Import it from a file of its own."
                )

    def _project(self, change: Change, line: ProjectLine) -> None:
        passes = self._desk.guard.passes
        keys = [(kind, key) for kind, key in line.keys if kind in model.KEY_KINDS and passes(key)]
        project = Project(line.id, self._label(line.name))
        self._exported[project.id] = project, keys
        if line.merged or line.named_at:
            named_at = line.named_at.timestamp() if line.named_at else None
            theirs = RecordedProject(project, keys, named_at, tuple(line.merged))
            _repeat_project_changes(change, theirs)
            self._adopted.clear()

    def _harmless(self, change: Change, line: HarmlessLine) -> None:
        # A declaration that this store has heard of, and does not hold, was withdrawn here.
        is_new = not audit.has_event(change.db, line.event)
        if is_new and finding_rows.add_harmless(change.db, bytes.fromhex(line.hash), line.event):
            change.log(Action.DECLARED_HARMLESS, detail="from an export")
            self._counts["harmless"] += 1

    def _event(self, change: Change, line: EventLine) -> None:
        if audit.has_event(change.db, line.id):
            return
        actor = Actor(line.actor_kind, self._label(line.actor), self._label(line.session) or None)
        detail = self._label(line.detail)
        event = AuditEvent(0, line.id, line.at, actor, line.action, line.memory, line.other, detail)
        if event.action in activity.SHOWINGS:
            session_rows.import_showing(change.db, event, line.shown)
            return
        audit.import_event(change.db, event)
        if event.action is Action.EVIDENCE_PURGED and event.other:
            self._counts["purged"] += compaction.purge_runs(change, [event.other])

    def _run(self, change: Change, record: Record) -> None:
        line = parse_line(record, RunLine)
        run = Run(
            **line.model_dump(exclude={"author", "session", "compacted_by", "dismissed"}),
            author=self._label(line.author),
            session=self._label(line.session) or None,
            compacted_by=self._label(line.compacted_by) or None,
            is_dismissed=line.dismissed,
        )
        if run_rows.is_known(change.db, run.id):
            if ours := run_rows.find(change.db, run.id):
                self.erased.compare_runs(ours, run)
            if run_rows.take_dismissal(change.db, run):
                change.log(Action.MERGED, other=run.id, detail="whether it is dismissed")
                self._counts["updated"] += 1
            return
        # Another version's rules are not known here, be they older or newer.
        if run.fingerprint_version != FINGERPRINT_VERSION:
            run = replace(run, fingerprint_version=1)
        screening = compaction.screen_run(self._desk, change.db, run)
        masked: dict[str, Any] = screening.masked
        run = replace(run, project=self._project_of(change, record), **masked)
        run_rows.insert(change.db, run)
        change.log(Action.IMPORTED, other=run.id)
        program = shell_parser.command_name(run.command)
        report.record_captured(change, run.id, program, run.project, screening.finds)
        self._counts["runs"] += 1

    def _memory(self, change: Change, record: Record) -> None:
        theirs = export.read_memory(record, self._project_of(change, record), change.now)
        is_masked = self._take_erasures(change, theirs)
        if _is_overtaken(change, theirs.memory):
            self.overtaken.append(theirs.memory.id)
        done = _merge_memory(change, theirs)
        if is_masked:
            done["updated"] = 1
        if not done.total() and theirs.memory.status is not Status.PURGED:
            done["skipped"] = 1
        self._counts += done

    def _take_erasures(self, change: Change, theirs: ExportedMemory) -> bool:
        """Mask in this store's copy what the other store erased, and say whether it held any."""
        db, memory = change.db, theirs.memory
        own = merge_rows.versions_of(db, memory.id)[CONTENT]
        has_masks = own.masks or theirs.versions[CONTENT].masks
        ours = has_masks and memory_rows.find(db, memory.id)
        if not ours or Status.PURGED in (ours.status, memory.status):
            return False
        earlier = sorted((each.replaced_at, each.text) for each in theirs.past.revisions)
        values = self.erased.compare_memories(db, ours, memory, earlier)
        return erase_secret.mask_for_merge(change, ours, values)

    def _project_of(self, change: Change, record: Record) -> Project | None:
        """This store's project for the one that a line names."""
        foreign = record.id("project")
        if foreign is None:
            return None
        if foreign not in self._exported:
            raise InvalidInput("Its project's line is missing from the export. Export it again.")
        if foreign not in self._adopted:
            self._adopted[foreign] = project_rows.find_or_import(
                change.db, *self._exported[foreign]
            )
        return self._adopted[foreign]


def _is_overtaken(change: Change, theirs: Memory) -> bool:
    """Whether one store's copy is replaced, and the other's is in use with triggers of its own."""
    ours = memory_rows.find(change.db, theirs.id) if theirs.denies or theirs.superseded_by else None
    return ours is not None and any(
        replaced.superseded_by and kept.status is Status.ACTIVE and replaced.lacks_triggers_of(kept)
        for replaced, kept in ((ours, theirs), (theirs, ours))
    )


def _merge_memory(change: Change, theirs: ExportedMemory) -> Counter[str]:
    """Merge another store's copy of a memory into this store, and count what that did.

    A purge wins, and otherwise the greater version of each part does. Nothing here asks which
    store it runs in, so all come to the same result. It may raise SecretRefused after a first
    write, so call it inside a savepoint.
    """
    ours = memory_rows.find(change.db, theirs.memory.id)
    asked = theirs.proposal
    target = memory_rows.find(change.db, asked.target) if asked else None
    edited = target if asked and asked.kind is ProposalKind.EDIT else None
    if any(each and each.status is Status.PURGED for each in (ours, theirs.memory, edited)):
        return _merge_purge(change, ours, theirs)
    if target and target.status is Status.PURGED and theirs.past.basis != ANY_BASIS:
        theirs.past.basis = NO_BASIS
    return _merge_copies(change, ours, theirs) if ours else _add(change, theirs)


def _add(change: Change, theirs: ExportedMemory) -> Counter[str]:
    """Store a memory that this store has never had."""
    admitted = write_path.admit(change, theirs.memory)
    stored = write_path.apply(change, Action.MERGED, admitted)
    merge_rows.put_versions(change.db, stored.id, theirs.versions)
    if theirs.proposal:
        proposal_rows.put(change.db, stored.id, theirs.proposal, theirs.past.basis)
    if theirs.memory.flagged and not stored.flagged:
        flag = Find(1, "secret", "text", 1, "masked before the export")
        report.record_flags(change, stored, [flag])
    _merge_history(change, stored, theirs, with_beliefs=True)
    return Counter(
        added=1,
        waiting=stored.status is Status.PENDING,
        carried=stored.status is Status.ACTIVE,
        masked=stored.text != theirs.memory.text,
    )


def _merge_purge(change: Change, ours: Memory | None, theirs: ExportedMemory) -> Counter[str]:
    """Purge a memory that either store has purged, and leave the same empty row in both."""
    db, other = change.db, theirs.memory
    is_purged = ours is not None and ours.status is not Status.PURGED
    if ours and is_purged:
        if ours.is_locked:
            ours = write_path.apply(change, Action.MERGED, replace(ours, tier=Tier.DURABLE))
        # A later line may show that a copy of it is no longer one.
        purge_memory.purge(change, ours, with_copies=False)
    # The empty row keeps out the text, should an older export bring it.
    row = memory_rows.find(db, other.id) or write_path.apply(
        change, Action.MERGED, purge_memory.emptied(other)
    )
    widest = max(
        row, other, key=lambda it: (not it.project, it.scope, it.reviewed_by or "", it.type)
    )
    joined = replace(row, type=widest.type, project=widest.project, reviewed_by=widest.reviewed_by)
    if joined != row:
        write_path.apply(change, Action.MERGED, joined)
    hashes = [memory_rows.tombstone_of(db, other.id), theirs.past.tombstone]
    if other.status is Status.REJECTED:
        hashes.append(rejections.tombstone_hash(change, other.text).hex())
    if hashed := min(filter(None, hashes), default=None):
        memory_rows.put_tombstone(db, joined, bytes.fromhex(hashed))
    return Counter(purged=is_purged)


def _merge_copies(change: Change, ours: Memory, theirs: ExportedMemory) -> Counter[str]:
    """Merge two copies of a memory, and put a person's change that loses up for review."""
    known, given = merge_rows.versions_of(change.db, ours.id), dict(theirs.versions)
    _favour_approved_rule(ours, known, theirs.memory, given)
    _favour_approved_rule(theirs.memory, given, ours, known)
    own, other = known[CONTENT].stamps(given[CONTENT]), given[CONTENT].stamps(known[CONTENT])
    merged = with_parts(ours, theirs.memory, [it for it in PARTS if other[it] > own[it]])
    if given[STANDING] > known[STANDING]:
        merged = STANDING.onto(merged, theirs.memory)
    is_updated = merged != ours
    if is_updated:
        if given[CONTENT].masks > known[CONTENT].masks:  # Our earlier texts hold the secret too.
            erase_secret.mask_history(
                change, ours, change.desk.guard.screen_stored(change.db, ours)
            )
            merged = replace(merged, source_hash=None)
        changed = ", ".join(aspect for aspect in Aspect if aspect.of(merged) != aspect.of(ours))
        merged = write_path.apply(change, Action.MERGED, merged, detail=changed)
    merge_rows.put_versions(change.db, ours.id, {it: known[it].joined(given[it]) for it in Aspect})
    _merge_basis(change, theirs, known[STANDING])
    if given[CONTENT].masks >= known[CONTENT].masks:
        stands = is_updated and given[STANDING] > known[STANDING]
        is_updated |= _merge_history(change, merged, theirs, with_beliefs=stands)

    raised = 0
    for lost, versions, rivals in ((ours, known, given), (theirs.memory, given, known)):
        raised += merge_conflicts.settle_lost_parts(
            change, lost, versions[CONTENT], rivals[CONTENT]
        )
        if versions[STANDING].loses_to(rivals[STANDING]):
            raised += merge_conflicts.ask_about_lost_verdict(change, merged, lost, versions)
    if given[CONTENT] == known[CONTENT] and own == other and _is_rewritten(change, ours, theirs):
        edit, text = given[CONTENT], change.desk.guard.mask(change.db, theirs.memory.text)
        cause = merge_conflicts.stable_id(edit.id, text)
        raised += propose_lost_edit(change, merged, theirs.memory, edit, cause)
    is_updated |= memory_rows.get(change.db, ours.id).change != merged.change
    return Counter(updated=is_updated, conflicts=raised)


def _favour_approved_rule(
    approved: Memory, versions: dict[Aspect, Version], waiting: Memory, rivals: Versions
) -> None:
    """Rank an approved copy's triggers above a waiting copy's, if those would deny more.

    Otherwise one machine's approval would put into force what it never showed. It changes
    `versions`, so that the usual comparison picks the approved triggers and queues the others.
    """
    if approved.status in (Status.PENDING, Status.REJECTED) or waiting.status is not Status.PENDING:
        return
    is_moved = waiting.denies and waiting.project != approved.project
    own, other = versions[CONTENT], rivals[CONTENT]
    stamps, their = own.stamps(other), other.stamps(own)
    if (is_moved or waiting.denies_beyond(approved)) and their[RULE] > stamps[RULE]:
        # The text stays with its triggers, unless the other has had a secret taken out.
        for part in [RULE] if other.masks > own.masks else [RULE, "text"]:
            if their[part] > stamps[part]:
                # It keeps the rival's id, so that every store makes the same stamp.
                stamps[part] = their[part]._replace(refusals=their[part].refusals + 1)
        versions[CONTENT] = replace(own, parts=stamps)


def _is_rewritten(change: Change, ours: Memory, theirs: ExportedMemory) -> bool:
    """Whether the text was edited in the export file itself, which gives it no new version."""
    text = theirs.memory.text
    if text == ours.text or ours.exposed or theirs.past.concealed:
        return False
    return change.desk.guard.mask(change.db, text, doubts=False) != ours.text


def _merge_basis(change: Change, theirs: ExportedMemory, own: Version) -> None:
    """Keep the later of two records of what a proposal's target said when it was made.

    A file that proposes a change again gives it a new basis, and an erasure takes it away.
    """
    given = theirs.past.basis
    if theirs.proposal and given:
        held = proposal_rows.basis(change.db, theirs.memory.id, theirs.proposal.target) or ANY_BASIS
        versions_of = {held: own, given: theirs.versions[STANDING]}
        best = max(
            held, given, key=lambda it: (it == NO_BASIS, it != ANY_BASIS, versions_of[it], it)
        )
        if best != held:
            proposal_rows.set_basis(change.db, theirs.memory.id, given)


def _merge_history(
    change: Change, memory: Memory, theirs: ExportedMemory, *, with_beliefs: bool
) -> bool:
    """Gain the earlier texts and the links to evidence that this store lacks."""
    db, past, before = change.db, theirs.past, change.db.total_changes
    if past.revisions:
        held = {(each.replaced_at, each.text) for each in memory_rows.revisions(db, memory.id)}
        lacking = [each for each in past.revisions if (each.replaced_at, each.text) not in held]
        fields = {str(at): each.text for at, each in enumerate(lacking)}
        masked = change.desk.guard.screen(db, fields).masked
        for each, text in zip(lacking, masked.values(), strict=True):
            if (each.replaced_at, text) not in held:
                by = change.desk.guard.label(each.replaced_by)
                memory_rows.add_revision(db, memory.id, text, each.replaced_at, by)
    run_rows.link_lesson(db, memory.id, past.evidence)
    has_gained = db.total_changes != before
    if has_gained and memory.id not in change.touched:
        # The keyword index follows change numbers, and holds the words of a lesson's runs.
        write_path.apply(change, Action.MERGED, memory, detail="history")
    if with_beliefs and memory.valid and past.believed:
        fact_rows.set_beliefs(db, memory.id, [Interval(*each) for each in past.believed])
    return has_gained


def merge_projects(desk: Desk, actor: Actor, one: str, into: str) -> tuple[Project, int]:
    """Make two projects one. Returns the one that stays, and how many memories moved into it."""
    with desk.change(actor) as change:
        since = audit.position(change.db).change
        gone, kept = (project_changes.find_project(change, each) for each in (one, into))
        moved = project_changes.merge(change, gone, kept)
    # The two were written apart, as two machines' stores are.
    merge_conflicts.retire_duplicates(desk, actor, since)
    return kept, moved


def _repeat_project_changes(change: Change, theirs: RecordedProject) -> None:
    """Repeat another store's merges of projects, and take its name if a person chose that later."""
    db = change.db
    kept = project_rows.find_or_import(db, theirs.project, theirs.keys)
    named = [project_rows.find(db, each) for each in theirs.merged]
    if any(each != kept for each in named):
        # Each store makes its own ids, so here the two may be known only by their keys.
        for gone in dict.fromkeys([*named, *project_rows.sharing_keys(db, theirs.keys)]):
            if gone and gone != kept:
                project_changes.merge(change, gone, kept)
        for each in theirs.merged:
            project_rows.record_merged(db, each, kept)
        lacking = (it for it in theirs.keys if it[0] != "folder")
        project_rows.save(db, kept, kept.name, lacking)
    if theirs.named_at:
        renamed = project_rows.set_name(db, kept, theirs.project.name, theirs.named_at)
        if renamed.name != kept.name:
            change.log(Action.PROJECT_RENAMED, other=kept.id, detail="from an export")
