"""Storing a command that has run: masking it, and recognising its failure by today's rules."""

import json
import re
import time
from contextlib import suppress
from dataclasses import asdict, dataclass, replace
from datetime import UTC, datetime
from pathlib import Path

from memdesk.config.capture_gate import Capture
from memdesk.config.private_files import PRIVATE_FOLDER, write_whole
from memdesk.core.desk import Change, Desk
from memdesk.core.display import agent_text
from memdesk.core.errors import Find, StoreBusy, StoreError
from memdesk.core.failures.compaction import NO_FAILURE, without_output
from memdesk.core.failures.output import mask_output
from memdesk.core.git.repository import Repository
from memdesk.core.model import Actor, AuthorKind, Origin
from memdesk.core.model.activity import Action, ObservedRun, OutputBuffer, Run
from memdesk.core.secrets import report
from memdesk.core.store import run_rows
from memdesk.core.store.database import Connection
from memdesk.core.store.run_rows import FINGERPRINT_VERSION
from memdesk.core.store.sqlite_errors import explained
from memdesk.core.store.visibility import View
from memdesk.core.text import shell_parser
from memdesk.core.text.shell_parser import command_name, is_read_only, unpiped
from memdesk.core.text.similarity import text_hash

_LONGEST_COMMAND = 4096
_SECONDS_TO_REGROUP = 0.25

_FAILURES_TRIED = 12
_LONGEST_REMNANT = 16 * 1024
_BUILDERS = frozenset((
    "make", "just", "ninja", "cmake", "bazel", "gcc", "g++", "clang", "cargo", "rustc", "go",
    "npm", "pnpm", "yarn", "bun", "tsc", "jest", "vitest", "eslint", "pytest", "tox", "nox", "mypy",
    "mvn", "mvnw", "gradle", "gradlew", "javac", "dotnet", "rake", "rspec", "terraform",
))  # fmt: skip
_ABOUT_LOGS = re.compile(r"(?i)(?<![a-z])logs?(?![a-z])")


@dataclass(frozen=True)
class _MaskedRun:
    """A run that is ready to be stored, or to wait in the spool."""

    run: Run
    finds: list[Find]
    actor: Actor
    repository: Repository | None


def capture_run(desk: Desk, actor: Actor, observed: ObservedRun, level: Capture) -> Run | None:
    """Mask a command and its output, and store them. A busy store is never waited for."""
    if level is Capture.OFF or shell_parser.runs_memdesk(observed.command):
        return None
    is_unwanted = (
        level is Capture.FAILURES
        and observed.origin is Origin.HOOK
        and observed.exit_code in NO_FAILURE
    )
    # Unless a failure may hide in it, such output is not even read.
    if is_unwanted and not shell_parser.piped_command(observed.command):
        level = Capture.COMMANDS
    run, finds = mask_run(desk, actor, observed, level)
    is_piped = run.exit_code == 0 and run.origin is not Origin.TRANSCRIPT and not observed.is_cut
    hidden = shell_parser.may_have_failed(run.command, run.output) if is_piped else None
    if run.failure or hidden:
        regroup(desk, actor, _SECONDS_TO_REGROUP, like=run)
    if hidden:
        with desk.database.read() as db:
            view = View(project=desk.project_id(db))
            known = _piped_failure(db, view, hidden.command, run.output)
        if known:
            run = replace(run, failure=known.failure, headline=known.headline)
    if is_unwanted and not run.failure:
        run = without_output(run)
        finds = [find for find in finds if "output" not in find.field]  # Their excerpts quote it.
    masked = _MaskedRun(run, finds, actor, desk.repository)
    try:
        catch_up(desk)
        with desk.change(actor, wait=False) as change:
            _store(change, masked)
    except StoreBusy:
        _spool(desk, masked)
    return masked.run


def catch_up(desk: Desk, *, wait: bool = False) -> None:
    """Store the runs that were spooled while the store was busy, unless it still is."""
    with suppress(StoreError), explained(desk.database.path):
        for file in sorted(desk.database.files.spool.glob("*.json")):
            with suppress(FileNotFoundError, ValueError, LookupError, TypeError):
                masked = _unspool(file.read_bytes())
                with desk.change(masked.actor, wait=wait) as change:
                    _store(change, masked)
            file.unlink(missing_ok=True)


def mask_run(
    desk: Desk, actor: Actor, observed: ObservedRun, level: Capture
) -> tuple[Run, list[Find]]:
    """The run as it may be stored, and the secrets that were masked in it."""
    fields = {"folder": str(observed.folder), "command": observed.command.strip()}
    fields = {name: text.encode(errors="replace").decode() for name, text in fields.items()}
    buffer = observed.output if level.allows_output else OutputBuffer()
    # A here-document can hold a whole file. More is screened than is kept, so no key is cut in two.
    fields["command"] = fields["command"][: 16 * _LONGEST_COMMAND]
    with desk.database.read() as db:
        clean, finds = mask_output(db, desk.guard, buffer, fields)
    command, output = map(agent_text.without_frames, (clean["command"], clean["output"]))
    if len(command) > _LONGEST_COMMAND:
        command = command[:_LONGEST_COMMAND] + "…"
    # A search that finds nothing exits 1 and says nothing.
    is_answer = not output.strip() and shell_parser.is_read_only(command)
    has_failed = observed.exit_code not in NO_FAILURE and not is_answer
    failure, headline = None, ""
    if has_failed and observed.origin is not Origin.TRANSCRIPT:
        # Most commands pass, and their hooks need not compile its patterns.
        from memdesk.core.text.error_fingerprints import fingerprint

        printed = fingerprint(command, "" if observed.is_cut else output)
        failure, headline = printed.key, printed.headline
    run = Run(
        id=text_hash(observed.key).hex() if observed.key else desk.new_id(),
        at=observed.at or desk.clock(),
        origin=observed.origin,
        author=actor.name,
        session=observed.session or actor.session,
        folder=clean["folder"],
        command=command,
        exit_code=observed.exit_code,
        seconds=observed.seconds,
        output=output,
        failure=failure,
        headline=headline,
        fingerprint_version=FINGERPRINT_VERSION,
    )
    return run, finds


def store_run(change: Change, run: Run, finds: list[Find]) -> bool:
    """Store a masked run, unless it is known already."""
    if is_new := run_rows.insert(change.db, run):
        change.log(Action.CAPTURED, other=run.id, detail=run.origin)
        report.record_captured(
            change, run.id, shell_parser.command_name(run.command), run.project, finds
        )
    return is_new


def _store(change: Change, masked: _MaskedRun) -> None:
    store_run(
        change,
        replace(masked.run, project=change.desk.record_project(change, masked.repository)),
        masked.finds,
    )


def _spool(desk: Desk, masked: _MaskedRun) -> None:
    """Write a masked run to a file, for a later process to store."""
    guard, repository = desk.guard, masked.repository
    if repository:
        remotes = list(filter(guard.passes, repository.remotes))
        masked = replace(masked, repository=replace(repository, remotes=remotes))
    folder = desk.database.files.spool
    file = folder / f"{masked.run.at.timestamp():.6f}-{masked.run.id}.json"
    fields = asdict(masked) | {"finds": [find._asdict() for find in masked.finds]}
    with explained(folder):
        folder.mkdir(PRIVATE_FOLDER, exist_ok=True)
        write_whole(file, json.dumps(fields, default=str).encode())


def _unspool(raw: bytes) -> _MaskedRun:
    fields = json.loads(raw)
    run, actor, repository = fields["run"], fields["actor"], fields["repository"]
    at = datetime.fromisoformat(run["at"]).astimezone(UTC)
    if repository and (remote := repository.pop("remote", None)):  # Spooled before an upgrade.
        repository["remotes"] = [remote]
    return _MaskedRun(
        Run(**run | {"at": at, "origin": Origin(run["origin"])}),
        [Find(**find) for find in fields["finds"]],
        Actor(**actor | {"kind": AuthorKind(actor["kind"])}),
        repository and Repository(**repository | {"folder": Path(repository["folder"])}),
    )


def _piped_failure(db: Connection, view: View, command: str, output: str) -> Run | None:
    """An earlier run of the failure that an output shows, though a pipe hid its exit code.

    `command` is the one whose exit code was lost. The same program must have failed that way,
    unless this one builds or tests. So one that only prints a log is never taken for it.
    """
    from memdesk.core.text.error_fingerprints import fingerprint, is_remnant

    own = command_name(command)
    program = own.partition(" ")[0]
    seen = fingerprint(command, output)
    if seen.message:
        may_be_reading = _ABOUT_LOGS.search(command) or is_read_only(command)
        for run in run_rows.openly_failed(db, view, failure=seen.key):
            theirs = _stem_of(run)
            is_alike = program in _BUILDERS or theirs.partition(" ")[0] == program
            if theirs == own or (is_alike and not may_be_reading):
                return run
    if len(output) > _LONGEST_REMNANT:
        return None
    latest: dict[str | None, Run] = {}
    for run in run_rows.openly_failed(db, view, program=program):
        if len(latest) < _FAILURES_TRIED and run.failure not in latest and _stem_of(run) == own:
            latest[run.failure] = run
    whole = (run_rows.find(db, run.id) for run in latest.values())
    fitting = [run for run in whole if run and is_remnant(output, run.output)]
    # Two failures may end alike, and a wrong lesson is worse than none.
    return fitting[0] if len(fitting) == 1 else None


def _stem_of(run: Run) -> str:
    return command_name(unpiped(run.command))


def regroup(desk: Desk, actor: Actor, seconds: float, like: Run | None = None) -> None:
    """Give stored runs the fingerprints of today's rules, for about so many seconds.

    It works a few runs at a time, so that another call can go on. At least one batch is done, and a
    busy or read-only store is left for another time.
    """
    deadline = time.monotonic() + seconds
    with suppress(StoreError):
        while True:
            with desk.database.read() as db:
                failures = run_rows.outdated_failures(db, like)
            if not failures:
                return
            for failure in failures:
                _regroup_some(desk, actor, failure)
                if time.monotonic() >= deadline:
                    return


def _regroup_some(desk: Desk, actor: Actor, failure: str) -> None:
    """Renew the fingerprints of a few of a failure's runs. A lesson follows its run."""
    with desk.database.read() as db:
        batch = run_rows.to_regroup(db, failure)
    renewed = [_renewed(run) for run in batch]
    with desk.change(actor, wait=False) as change:
        db = change.db
        if not batch or run_rows.to_regroup(db, failure) != batch:
            return  # It was masked, tied or regrouped meanwhile.
        sources = run_rows.lesson_sources(db, failure)
        was_kept = run_rows.is_current(db, failure)
        for run in renewed:
            fields = {"failure": run.failure, "headline": run.headline}
            run_rows.rewrite(db, run.id, fields | {"fingerprint_version": FINGERPRINT_VERSION})
        keys = {str(run.failure) for run in renewed}
        if keys == {failure}:
            return
        if len(keys) > 1:
            keys.clear()
        for memory, runs in sources.items():
            # If its own run was purged, nothing says which part of a split it was written for.
            if runs or not was_kept:
                run_rows.move_lesson(db, memory, failure, runs or keys)
        change.log(Action.REGROUPED, other=batch[0].id)


def _renewed(run: Run) -> Run:
    """The run with the fingerprint that today's rules give it."""
    from memdesk.core.text.error_fingerprints import fingerprint

    new = fingerprint(run.command, run.output)
    # What has lost the line that it was known by keeps its key, and so its lessons.
    is_cut = run.compacted_by or re.search(r"\d+ \w+ (?:truncated|omitted)", run.output)
    if run.has_hidden_failure or (
        is_cut and not new.headline.startswith(run.headline[:60].rstrip(" .:"))
    ):
        return run
    return replace(run, failure=new.key, headline=new.headline)
