"""`doctor` and `stats`: checks each part by using it, and counts what a store holds."""

import os
import secrets
import shlex
import shutil
from collections.abc import Callable, Iterator
from contextlib import suppress
from dataclasses import dataclass
from functools import partial
from pathlib import Path

from memdesk.config import capture_gate
from memdesk.config.private_files import is_clutter
from memdesk.config.settings import Settings
from memdesk.core.desk import Desk
from memdesk.core.display import count
from memdesk.core.errors import MemdeskError, ModelMissing, ModelUnavailable
from memdesk.core.git import projects
from memdesk.core.model.activity import Check, Health
from memdesk.core.search.embedding_model import Model, NoModel, configured_model
from memdesk.core.secrets.detection.detector import Detector
from memdesk.core.secrets.detection.kingfisher import Readiness
from memdesk.core.store import (
    audit,
    finding_rows,
    meta,
    project_rows,
    run_rows,
    schema,
    scrubbing,
    search_rows,
    visibility,
)
from memdesk.core.store.store_files import locked

_LITTLE_SPACE = 50_000_000
_LOCK_PATIENCE = 5.0


Verdict = tuple[Health, str]


def run_checks(settings: Settings, folder: Path | None = None) -> Iterator[Check]:
    """Check the store, the indexes, the model and the guard, one after another."""
    model = configured_model(settings)
    try:
        desk = Desk(settings, None, model=model)
    except MemdeskError as error:
        yield Check("store", Health.FAILED, str(error))
    else:
        with desk:
            store = _run("store", _store, desk)
            yield store
            yield _run("disk", _disk, desk)
            yield _run("permissions", _permissions, desk)
            if store.level is Health.OK:
                yield _run("purges", _purges, desk)
                yield from _doubled_projects(desk)
                yield from _unwanted_output(desk)
                yield _run("index", _index, desk)
                yield _run("vectors", _vectors, desk)
    yield _run("model", _model, model, settings)
    yield _run("guard", _guard, settings)
    if folder and (complaint := capture_gate.complaint(folder)):
        yield Check("capture", Health.WARNING, complaint)


def _run(name: str, check: Callable[..., Verdict], *arguments: object) -> Check:
    try:
        return Check(name, *check(*arguments))
    except ModelMissing as error:
        return Check(name, Health.WARNING, str(error))
    except MemdeskError as error:
        return Check(name, Health.FAILED, str(error))
    except OSError as error:
        advice = "Check the path and its permissions."
        return Check(
            name, Health.FAILED, f"Cannot use {error.filename}: {error.strerror}. {advice}"
        )


def _store(desk: Desk) -> Verdict:
    if desk.database.is_new:
        return Health.OK, f"There was no store at {desk.database.path}, so a new one was started."
    with desk.database.read() as db:
        schema.check_integrity(db, desk.database.path)
        total = visibility.count_unpurged(db)
    return Health.OK, f"{desk.database.path} is sound, with {count(total, 'memory', 'memories')}."


def _disk(desk: Desk) -> Verdict:
    free = shutil.disk_usage(desk.database.path.parent).free
    # A purge rewrites the store, and the new copy passes through the log.
    if free < _LITTLE_SPACE + desk.database.path.stat().st_size:
        level = Health.WARNING if free > 100_000 else Health.FAILED
        return level, f"Only {free // 1_000_000} MB are free beside the store. Free some space."
    if warning := desk.warning:
        return Health.WARNING, warning
    return Health.OK, f"Local, with {free / 1e9:,.1f} GB free."


def _permissions(desk: Desk) -> Verdict:
    files = desk.database.files
    ours = (files.database, *files.journals, files.index, files.backups)
    locks = (files.setup_lock, files.index_lock, files.vectors_lock, files.log_owner)
    written = (files.database.parent, *ours, *locks, *files.index.glob(".*.lock"))
    if stuck := [str(path) for path in written if path.exists() and not os.access(path, os.W_OK)]:
        fix = f"chmod u+w {shlex.join(stuck)}"
        return Health.FAILED, f"The store is read-only. Fix that with: {fix}"
    if shared := [str(path) for path in ours if path.exists() and path.stat().st_mode & 0o077]:
        fix = f"chmod go-rwx {shlex.join(shared)}"
        return Health.FAILED, f"Other users can reach the store's files. Fix that with: {fix}"
    return Health.OK, "Only you can read the store."


def _purges(desk: Desk) -> Verdict:
    scrubbing.finish_scrub(desk.database)
    return Health.OK, "None is unfinished."


def _doubled_projects(desk: Desk) -> Iterator[Check]:
    with desk.database.read() as db:
        pairs = list(projects.lookalikes(project_rows.list_recorded(db)))
    if pairs:
        detail = (
            f"One repository seems to be recorded twice, as {pairs[0][0].project.name}, so some "
            "of its memories may be out of sight. To join them, see: memdesk project list"
        )
        yield Check("projects", Health.WARNING, detail)


def _unwanted_output(desk: Desk) -> Iterator[Check]:
    with desk.database.read() as db:
        runs = run_rows.count_agents_successes_with_output(db)
    if runs and desk.settings.capture != "full":
        detail = (
            f"The store holds the output of {count(runs, 'successful command')} that agents ran. "
            "It may be private, and lessons do not need it. To drop it, see: memdesk compact"
        )
        yield Check("capture", Health.WARNING, detail)


def _index(desk: Desk) -> Verdict:
    files = desk.database.files
    if not desk.database.is_writable:
        return Health.OK, "Not checked. While the store is read-only, search indexes it in memory."
    with locked(files.index_lock, _LOCK_PATIENCE):
        waiting = desk.engine.keywords.count_behind()
    if waiting is None and files.index.is_dir() and not all(map(is_clutter, files.index.iterdir())):
        return Health.WARNING, (
            "The keyword index is damaged or out of date. No memory is lost, and the next search "
            "rebuilds it. Or do it now: memdesk reindex"
        )
    if waiting is None:
        return Health.OK, "Not built yet. The next search builds it."
    if waiting:
        return Health.OK, f"{count(waiting, 'change')} waiting. The next search catches up."
    return Health.OK, "Up to date."


def _vectors(desk: Desk) -> Verdict:
    from memdesk.core.search.vectors import EMBEDDED_PER_SEARCH

    try:
        identity = desk.model.identity()
    except MemdeskError:
        return Health.OK, "Not in use, since there is no model."
    with desk.database.read() as db:
        missing = search_rows.count_unembedded(db, identity)
    lacking = f"{count(missing, 'memory has', 'memories have')} no vector from this model."
    if missing > EMBEDDED_PER_SEARCH:
        return Health.WARNING, f"{lacking} Embed them with: memdesk reindex"
    return Health.OK, f"{lacking} A search makes them." if missing else "Every memory has one."


def _model(model: Model, settings: Settings) -> Verdict:
    if isinstance(model, NoModel):
        return Health.OK, "Switched off in the settings. Search is by keyword."
    width = model.load().embed(["memdesk"]).shape[1]
    return Health.OK, f"{settings.model} loads, and gives vectors of {width}."


def _guard(settings: Settings) -> Verdict:
    folder = settings.cache / "rules"
    detector = Detector(folder)
    readiness = detector.warm()
    if not detector.find(f"DB_PASSWORD=Zq7{secrets.token_hex(8)}"):
        return Health.FAILED, "The guard missed a made-up password. Reinstall memdesk."
    if readiness is Readiness.ABSENT:
        return Health.WARNING, (
            "Kingfisher is not installed, so memdesk's own rules work alone. They know passwords, "
            "keys and the common vendors' tokens, but miss rarer vendors and what Base64 hides. "
            "On macOS 11 or later, or Linux with glibc 2.28 or later, reinstall memdesk to get it."
        )
    if readiness is Readiness.UNCACHED:
        return Health.WARNING, (
            "The guard works, but cannot keep its compiled rules, which costs seconds at every "
            f"start. Make {folder} and the folders above it yours, and writable by you alone."
        )
    return Health.OK, "The rules load, and catch a made-up password."


@dataclass(frozen=True)
class Statistics:
    """What a store holds, as `memdesk stats` reports it."""

    store: Path
    bytes: int
    memories: int
    by_status: dict[str, int]
    by_type: dict[str, int]
    """Of the active memories, as are `by_tier` and `by_project`."""
    by_tier: dict[str, int]
    by_project: dict[str, int]
    runs: int
    findings: int
    events: int
    auto_approve: bool
    awaiting_index: int
    awaiting_vector: int | None
    """None when there is no model."""


def gather_statistics(desk: Desk) -> Statistics:
    """Count what a store holds, and what its indexes have yet to take in."""
    awaiting_index = desk.engine.keywords.count_behind()
    with desk.database.read() as db:
        count_by = partial(visibility.count_by, db)
        awaiting_vector = None
        with suppress(ModelUnavailable):
            awaiting_vector = search_rows.count_unembedded(db, desk.model.identity())
        total = visibility.count_unpurged(db)
        return Statistics(
            store=desk.database.path,
            bytes=schema.size_in_bytes(db),
            memories=total,
            by_status=count_by("status"),
            by_type=count_by("type"),
            by_tier=count_by("tier"),
            by_project=count_by("project"),
            runs=run_rows.count(db),
            findings=finding_rows.count(db),
            events=audit.count(db),
            auto_approve=bool(meta.get(db, meta.Key.AUTO_APPROVE)),
            awaiting_index=total if awaiting_index is None else awaiting_index,
            awaiting_vector=awaiting_vector,
        )
