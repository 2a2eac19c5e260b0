"""Reading, which needs no person. Text leaves here with found secrets masked."""

import json
import math
from collections.abc import Collection, Iterator, Sequence
from contextlib import suppress
from dataclasses import replace
from datetime import datetime
from pathlib import Path
from typing import TYPE_CHECKING

from memdesk.config.settings import Settings
from memdesk.core import clients
from memdesk.core.desk import Desk, work_tree_of
from memdesk.core.display import Progress, quietly
from memdesk.core.display.agent_text import Delivery
from memdesk.core.errors import InvalidInput, ModelOff
from memdesk.core.git.projects import ListedProject, list_projects
from memdesk.core.imports.changed_files import changed_copies
from memdesk.core.memories import facts, related, review
from memdesk.core.model import ACTIVE, PENDING, RETIRED, SHARED_FILE, Actor, Memory, Status, Written
from memdesk.core.model.activity import (
    Action,
    AuditEvent,
    Check,
    Delivered,
    Effect,
    Explanation,
    History,
    LogFilter,
    LogPosition,
    Overview,
    RuleAtWork,
    Run,
    Session,
    Week,
)
from memdesk.core.model.queries import Entity, Fact, Filters, Hit, Question, Results
from memdesk.core.model.review import ProposedChange, Related, Selection, Waiting
from memdesk.core.model.secrets import FileReport, Finding, Span
from memdesk.core.model.triggers import CheckReport, ToolCall, Triggers
from memdesk.core.secrets import guard, report
from memdesk.core.store import (
    audit,
    backups,
    finding_rows,
    meta,
    proposal_rows,
    run_rows,
    search_rows,
    session_rows,
    visibility,
)
from memdesk.core.store.database import Connection
from memdesk.core.store.visibility import View
from memdesk.core.text import limits
from memdesk.core.tidy import outdated

if TYPE_CHECKING:
    from memdesk.core.delivery.session import SessionDelivery
    from memdesk.core.demo_and_doctor.doctor import Statistics
    from memdesk.core.failures.failures import RunHistory
    from memdesk.core.imports.documents import FollowedFileStatus
    from memdesk.core.model.imports import (
        FirstRunState,
        ImportReport,
        SourceLocation,
        SurveyedSource,
    )
    from memdesk.core.model.review import Backtest
    from memdesk.core.tidy.listing import TidyListing


__all__ = ["Reader", "RunHistory", "TidyListing", "Upkeep"]


class Reader:
    """What anyone may read. A `Person` is one, and so is the app when it opens read-only."""

    def __init__(self, desk: Desk, actor: Actor) -> None:
        self._desk = desk
        self._read = desk.database.read
        self.actor = actor
        self.upkeep = Upkeep(desk, actor)

    def now(self) -> datetime:
        return self._desk.clock()

    @property
    def project_name(self) -> str | None:
        """The project that new memories go to, or None outside any."""
        with self._read() as db:
            known = self._desk.project(db) or self._desk.repository
        return known.name if known else None

    def projects(self) -> list[ListedProject]:
        """Every project in the store."""
        with self._read() as db:
            return list_projects(db, self._desk.project(db))

    @property
    def is_writable(self) -> bool:
        return self._desk.database.is_writable

    def position(self) -> LogPosition:
        """How far the log has got.

        It moves when any process changes the store or shows a memory, and is cheap to poll.
        """
        with self._read() as db:
            return replace(audit.position(db), change=audit.latest_number(db))

    def globs_from_top(self, typed: Sequence[str], *, from_here: bool = False) -> tuple[str, ...]:
        """Turn typed globs into globs from the repository's top.

        With `from_here`, relative ones start in this folder.
        """
        from memdesk.core.git import repository

        desk = self._desk
        return repository.globs_from_top(typed, desk.folder if from_here else None, desk.work_tree)

    def sync(self, *, thorough: bool = False) -> bool:
        """Propose what has changed in the followed files, and see which memories are outdated.

        It never fails, and unless it is thorough it never waits. True if what is outdated changed.
        """
        changed, abandoned = changed_copies(self._desk)
        if changed or abandoned:
            from memdesk.core.imports import import_files  # The parsers are slow to load.

            import_files.sync_changed(self._desk, changed, abandoned)
        return outdated.check(self._desk, hurried=not thorough)

    def survey(self) -> "TidyListing":
        """Find what Tidy lists: outdated, repeated, conflicting and unused memories."""
        from memdesk.core.tidy.listing import TidyListing  # Few commands need it.

        return TidyListing(self._desk, self.actor)

    def delivered(self, memory: Memory) -> Delivered:
        """How often, and how lately, agents were given a memory."""
        with self._read() as db:
            return session_rows.delivery_counts(db, memory.id)

    def week(self) -> Week:
        """What memory did in this project, today and on the six days before."""
        with self._read() as db:
            project = self._desk.project_id(db) if self._desk.repository else ""
            days, rules = session_rows.counts_of_the_week(db, project)
        return Week(
            {day: Effect(*counts) for day, *counts in days},
            [
                RuleAtWork(self.get(id_), bool(suspect), json.loads(it))
                for id_, suspect, it in rules
            ],
        )

    def documents(self) -> list["FollowedFileStatus"]:
        """The followed files, each with how its memories stand."""
        from memdesk.core.imports import documents

        return documents.listed(self._desk)

    def first_steps(self) -> "FirstRunState":
        """How far a person has got with the first steps."""
        from memdesk.core.imports import find_files

        return find_files.first_run_state(self._desk)

    def preview_import(
        self, places: tuple["SourceLocation", ...], progress: Progress = quietly
    ) -> "ImportReport":
        """Report what importing these sources would do. Nothing is stored."""
        from memdesk.core.imports import import_files
        from memdesk.core.model.imports import Options

        progress("Reading", 0, 0)
        return import_files.import_all(
            self._desk, self.actor, places, Options(dry_run=True), progress
        )

    def overview(self) -> Overview:
        """The counts and switches that the app's header shows."""
        scope = self.project_name or "global"
        with self._read() as db:
            return Overview(
                scope,
                visibility.count(db, _queue(None)),
                finding_rows.count(db),
                bool(meta.get(db, meta.Key.AUTO_APPROVE)),
                search_rows.last_row(db) == 0,
            )

    def get(self, id_or_prefix: str) -> Memory:
        """The one memory whose id starts so."""
        with self._read() as db:
            return self._as_shown(self._desk.memories.get(db, id_or_prefix))

    def at_rows(self, rows: Sequence[int]) -> list[Memory]:
        """The memories at these rows, as `queue` and `browse` give them."""
        with self._read() as db:
            return list(map(self._as_shown, self._desk.memories.at_rows(db, rows)))

    def _as_shown(self, memory: Memory) -> Memory:
        """Only a person is shown quotes, which may have been typed in another project."""
        return replace(memory, said=()) if memory.said and not self.actor.is_person else memory

    def queue(self, filters: Filters | None = None) -> list[int]:
        """The rows of the proposals that are waiting, in every project."""
        with self._read() as db:
            return visibility.rows(db, _queue(filters), proposal_rows.QUEUE_ORDER)

    def sections(self, rows: Sequence[int]) -> list[list[list[int]]]:
        """The imported ones of these rows, by file and then by heading, in the order of import."""
        with self._read() as db:
            return proposal_rows.by_file_and_heading(db, rows)

    def waiting_sources(self, filters: Filters | None = None) -> list[Waiting]:
        """The sources that have proposals waiting, each with its count."""
        with self._read() as db:
            return proposal_rows.waiting_by_source(db, _queue(filters))

    def from_source(self, filters: Filters) -> Selection:
        """What waits from the source that the filters name, by its label or by its path."""
        return review.select_by_source(self._desk, filters)

    def same_source(self, proposal: Memory, filters: Filters) -> Selection:
        """What waits from this proposal's source, or if it has none, its project's reminders."""
        with self._read() as db:
            same = replace(filters, source=proposal.source)
            return review.select_waiting(db, same, proposal.project_id)

    def uncontested(self, rows: Sequence[int]) -> list[int]:
        """The proposals among these that are no new denial, no conflict and not asked again."""
        with self._read() as db:
            plain = [it for it in self.at_rows(rows) if not review.changed_denials(db, it)]
        return [it.row for it in plain if not self.is_contested(it)]

    def is_contested(self, proposal: Memory) -> bool:
        """Whether a proposal conflicts with a memory, or resembles a rejected one."""
        return any(other.contests for other in self.related(proposal))

    def reminders(self) -> Selection:
        """This project's proposals that are not imported, and only add a memory or triggers."""
        with self._read() as db:
            return review.select_waiting(db, Filters(), self._desk.project_id(db))

    def backtests(
        self, proposals: Sequence[Memory], progress: Progress = quietly
    ) -> dict[int, "Backtest"]:
        """Try proposals' triggers on this project's past sessions and its files. By row."""
        from memdesk.core.learning import backtest

        return backtest.run(self._desk, proposals, progress, with_samples=self.actor.is_person)

    def browse(
        self, *, filters: Filters | None = None, all_projects: bool = False, retired: bool = False
    ) -> list[int]:
        """The rows of everything that a search could find, newest first."""
        with self._read() as db:
            view = self._view(db, filters, all_projects, retired)
            return visibility.rows(db, view, visibility.NEWEST_FIRST)

    def search(
        self,
        query: str,
        limit: int = 10,
        *,
        filters: Filters | None = None,
        all_projects: bool = False,
        retired: bool = False,
    ) -> Results:
        """Rank what matches. An empty query gives the newest memories, with no score."""
        if not 1 <= limit <= limits.HITS:
            raise InvalidInput(f"The limit is out of range. Give one from 1 to {limits.HITS}.")
        query = limits.check_query(query)
        if not query.strip():
            rows = self.browse(filters=filters, all_projects=all_projects, retired=retired)
            return Results(tuple(Hit(memory) for memory in self.at_rows(rows[:limit])))
        with self._read() as db:
            view = self._view(db, filters, all_projects, retired)
        return self._desk.engine.search(query, view, limit)

    @staticmethod
    def highlights(text: str, terms: Collection[str]) -> list[tuple[int, int]]:
        """Where a text holds the terms that a hit was found by."""
        from memdesk.core.search.tokenizer import highlights

        return highlights(text, terms)

    def related(self, memory: Memory) -> list[Related]:
        """The three nearest memories in use, and any close ones that wait or are retired."""
        request = self.proposed_change(memory)
        if request and request.is_of_triggers(memory):  # Its text is approved already.
            return []
        return related.related_to(self._desk, memory)

    def notices(self, written: Written) -> list[Related]:
        """The approved memories that a new one repeats or contradicts. It never fails."""
        return related.notices_after(self._desk, written)

    def replaceable(self, proposal: Memory, query: str, limit: int) -> list[Memory]:
        """The memories that a proposal could replace: the nearest, or what the query finds."""
        return related.replaceable(self._desk, proposal, limits.check_query(query), limit)

    def near_copies(self, queue: Sequence[int]) -> dict[int, tuple[int, ...]]:
        """For each waiting row, the rows that say the same in nearly the same words."""
        return review.find_near_copies(self._desk, queue)

    def history(self, memory: Memory) -> History:
        """A memory's audit events and earlier texts."""
        with self._read() as db:
            revisions = self._desk.memories.revisions(db, memory.id)
            return History(tuple(audit.changes_to(db, memory.id)), tuple(revisions))

    def proposed_change(self, memory: Memory) -> ProposedChange | None:
        """What a proposal asks beyond "remember this"."""
        with self._read() as db:
            proposal = proposal_rows.get(db, memory.id)
            targets = self._desk.memories.with_ids(db, proposal.targets if proposal else ())
        if proposal is None or not targets:
            return None
        return ProposedChange(proposal.kind, targets[0], proposal.advice, tuple(targets[1:]))

    def doubts(self, memory: Memory) -> list[Span]:
        """The places in a memory's text that may be a secret."""
        if not memory.doubted:
            return []
        with self._read() as db:
            screening = self._desk.guard.screen(db, guard.fields_of(memory), doubts=True)
            return screening.occurrences("text")

    def log(self, memory: Memory | None = None) -> list[AuditEvent]:
        """Every event, or those that changed one memory, oldest first."""
        if memory:
            return list(self.history(memory).events)
        return self.events(self.event_numbers(LogFilter())[::-1])

    def event_numbers(self, wanted: LogFilter, limit: int = -1) -> list[int]:
        """The numbers of the latest events, newest first."""
        with self._read() as db:
            return audit.event_numbers(db, wanted, limit)

    def events(self, numbers: Sequence[int]) -> list[AuditEvent]:
        """The events with these numbers, but for recalls that are by now only counted."""
        with self._read() as db:
            return [
                event for number in numbers for event in audit.events_between(db, number, number)
            ]

    def memories_in(self, event: AuditEvent) -> list[Memory]:
        """The memory that an event changed, or those that it showed to an agent."""
        with self._read() as db:
            memories = self._desk.memories
            changed = memories.with_ids(db, [event.memory] if event.memory else [])
            return changed or memories.at_rows(db, session_rows.rows_shown_by(db, event))

    def sessions(self, limit: int = -1) -> list[Session]:
        """Agents' sessions, newest first."""
        with self._read() as db:
            return session_rows.latest(db, limit)

    def session(self, handle: str) -> Session | None:
        """The session with this public handle, or with one that starts so."""
        with self._read() as db:
            return session_rows.get(db, handle)

    def facts(self, question: Question, *, all_projects: bool = False) -> list[Fact]:
        """What was believed at one time to be true at another."""
        found = self.timeline(question, all_projects=all_projects)
        return [fact for fact in found if fact.was_believed and fact.was_true]

    def timeline(self, question: Question, *, all_projects: bool = False) -> list[Fact]:
        """Every version of the facts asked about, whether or not it is still believed."""
        with self._read() as db:
            view = self._view(db, None, all_projects, retired=False)
            return facts.timeline(self._desk, db, view, question)

    def entities(self, *, all_projects: bool = False) -> list[Entity]:
        """The subjects of the believed facts, with their aliases."""
        found = self.timeline(Question(), all_projects=all_projects)
        return facts.entities([fact for fact in found if fact.was_believed])

    def context(self, task: str = "", tokens: int = limits.CONTEXT_TOKENS) -> "Delivery":
        """What an agent is given to start with. Looking at it here is not recorded."""
        from memdesk.core.delivery import briefing
        from memdesk.core.delivery.already_loaded import ClientRuleFiles

        loaded = ClientRuleFiles(self.actor.name, self._desk.work_tree)
        return briefing.brief(self._desk, self.actor, limits.check_query(task), tokens, loaded)

    def preview(self, client: str) -> "SessionDelivery":
        """What a new session of that client would be handed. Nothing is recorded."""
        from memdesk.core.delivery import why_not

        return why_not.preview(self._desk, client)

    def why(
        self, memory: Memory, moment: str | ToolCall, client: str, session: Session | None
    ) -> Explanation:
        """Whether an agent gets a memory for a prompt, for a call, or with "" at the start."""
        from memdesk.core.delivery import why_not

        return why_not.explain(self._desk, memory, moment, client, session)

    def try_triggers(self, typed: Triggers, sample: str) -> str:
        """What triggers would do with a command, a line or a path. Raises InvalidInput."""
        from memdesk.core.delivery import why_not

        given = typed.triggers | {"paths": self.globs_from_top(typed.paths)}
        return why_not.try_triggers(Triggers().with_triggers(given), limits.check_query(sample))

    def run_history(self, *, all_projects: bool = False) -> "RunHistory":
        """The captured runs, and their failures."""
        from memdesk.core.failures.failures import RunHistory

        return RunHistory(self._desk, self.actor, all_projects)

    def runs_behind(self, memory: Memory) -> list[Run]:
        """The runs that a lesson was written from."""
        with self._read() as db:
            return run_rows.behind_lesson(db, memory.id)

    def findings(self) -> list[Finding]:
        """The open items of the secret report."""
        with self._read() as db:
            return finding_rows.list_findings(db)

    def finding(self, id_or_prefix: str) -> Finding:
        """The one open item whose id, or whose memory's id, starts so."""
        with self._read() as db:
            return finding_rows.get(db, id_or_prefix)

    def _view(
        self, db: Connection, filters: Filters | None, all_projects: bool, retired: bool
    ) -> View:
        statuses: tuple[Status, ...] = ACTIVE + RETIRED if retired else ACTIVE
        if not self.actor.is_person:  # What a person turned down is not an agent's to search.
            statuses = tuple(status for status in statuses if status is not Status.REJECTED)
        view = self._desk.view_of(db, self.actor)
        return replace(
            view, statuses=statuses, all_projects=all_projects, filters=filters or Filters()
        )


def _queue(filters: Filters | None) -> View:
    return View(statuses=PENDING, all_projects=True, all_scratch=True, filters=filters or Filters())


class Upkeep:
    """Looks after the store and what lies around it. It decides nothing, so it runs unattended."""

    def __init__(self, desk: Desk, actor: Actor) -> None:
        self._desk = desk
        self._actor = actor

    def rescan(self, progress: Progress = quietly) -> None:
        """Screen the whole store under today's rules, and put what is found on the report."""
        from memdesk.core.failures import capture, compaction

        desk = self._desk
        for done, total, suspects in report.scan_in_batches(desk.database, desk.guard):
            if suspects:
                with desk.change(self._actor) as change:
                    before = change.db.total_changes
                    for memory_id in suspects:
                        report.refresh(change, desk.guard, memory_id)
                    if change.db.total_changes != before:
                        change.log(Action.SECRETS_RESCANNED)
            progress("Scanning", done, total)
        capture.catch_up(desk)
        compaction.rescan_runs(desk, self._actor, progress)

    def scan_files(self, paths: Sequence[Path], progress: Progress = quietly) -> "FileReport":
        """Look for secrets in files outside the store. It changes none."""
        from memdesk.core.secrets.file_scan import scan_files

        return scan_files(self._desk, paths, progress)

    def usual_places(self) -> list["SourceLocation"]:
        """What to scan for secrets: agents' transcripts, and all that import would offer."""
        from memdesk.core.imports.find_files import discover
        from memdesk.core.model.imports import SourceLocation

        is_demo = self._desk.made_up_sessions is not None
        transcripts = () if is_demo else clients.transcripts().items()
        places = [
            SourceLocation(path, f"{client}'s transcripts", client) for path, client in transcripts
        ]
        return places + discover(self._desk.folder)

    def find_sources(self, progress: Progress = quietly) -> list["SurveyedSource"]:
        """Find other tools' memory in the usual places, and count what each holds."""
        from memdesk.core.imports.import_files import survey

        return survey(self._desk, progress)

    def statistics(self) -> "Statistics":
        """Count what the store holds."""
        from memdesk.core.demo_and_doctor import doctor

        return doctor.gather_statistics(self._desk)

    def export(self) -> Iterator[str]:
        """The store as JSON Lines."""
        from memdesk.core.sharing import export  # No hook should have to load it.

        return export.export_lines(self._desk)

    def backup(self, target: Path) -> Path:
        """Write a whole copy of the store to a new file, and return its path."""
        return backups.make_backup(self._desk.database, target)

    def knows_backup(self, backup: Path) -> bool:
        """Whether the store has a record of a backup. One that cannot be written has none."""
        return backups.is_recorded(self._desk.database, backup)

    def prepare_search(
        self, progress: Progress = quietly, *, rebuild: bool = False, embed: bool = True
    ) -> None:
        """Give every memory its keyword entry and its vector, fetching the model if need be.

        Raises ModelUnavailable only once the keyword entries are done.
        """
        if rebuild:
            from memdesk.core.failures import capture

            capture.regroup(self._desk, self._actor, math.inf)
        engine = self._desk.engine
        engine.keywords.update(progress, rebuild=rebuild)
        if not embed:
            return
        with suppress(ModelOff):
            self._desk.model.fetch(progress)
            embedder = self._desk.model.load()
            engine.vectors.complete(embedder, progress, prune=rebuild)
            engine.cache_vectors(embedder)

    def warm_up(self, progress: Progress = quietly) -> None:
        """Do the slow things that are done once, so that an agent's first call is quick."""
        progress("Compiling the guard's rules", 0, 0)
        self.warm_guard()
        self.prepare_search(progress)

    def warm_guard(self) -> None:
        """Compile the guard's rules, or load them from the cache."""
        self._desk.guard.detector.warm()


def check_changes(
    folder: Path | None, desk: Desk | None, since: str | None = None, *, staged: bool = False
) -> CheckReport:
    """Hold the lines added in a work tree, its index or its branch against the rules' patterns.

    The rules are the desk's approved ones, or the shared file's if no desk knows the repository.
    """
    from memdesk.core.delivery import checks, tool_calls
    from memdesk.core.sharing import shared_file

    top = work_tree_of(folder) if folder else None
    if top is None:
        raise InvalidInput("This folder is in no git repository. Run it inside one.")
    rules = tool_calls.line_checks(desk) if desk else None
    if rules is None:
        report = checks.of_work_tree(top, shared_file.line_checks(top, since), since, staged)
        return replace(report, source=SHARED_FILE)
    report = checks.of_work_tree(top, rules, since, staged)
    with suppress(InvalidInput):  # Review reports a damaged shared file.
        shared = {rule.forbids for _, _, rule in shared_file.line_checks(top)}
        report = replace(report, unapproved=len(shared - {rule.forbids for _, _, rule in rules}))
    return report


def check_health(settings: Settings, folder: Path | None = None) -> Iterator[Check]:
    """Check the store, the indexes, the model and the guard, as `memdesk doctor` does."""
    from memdesk.core.demo_and_doctor import doctor

    return doctor.run_checks(settings, folder)
