"""Rows of captured runs, and of the links from lessons to them. Lists come newest first."""

import sqlite3
from collections.abc import Iterable, Mapping, Sequence
from datetime import timedelta

from memdesk.core.model.activity import Run
from memdesk.core.store.sql import Connection, from_row, project_in
from memdesk.core.store.visibility import View

FINGERPRINT_VERSION = 2
"""Raise it with any change that gives a stored run another key. Older runs are then regrouped."""
EVERYWHERE = View(all_projects=True)
_RECENT = 200
_HAS_WORDS = """NOT EXISTS (SELECT 1 FROM json_each(:words)
    WHERE NOT instr(casefold(command), casefold(value))
    AND NOT instr(casefold(output), casefold(value)))"""
_DISMISSED = "SELECT failure FROM runs m WHERE is_dismissed AND failure NOT NULL"


def is_known(db: Connection, run_id: str) -> bool:
    """Whether a run is in the store, or was and has been purged."""
    query = "SELECT 1 FROM runs WHERE id = :id UNION ALL SELECT 1 FROM purged_runs WHERE id = :id"
    return db.has_row(query, id=run_id)


def insert(db: Connection, run: Run) -> bool:
    """Store a run. Returns False if it is known already."""
    if is_known(db, run.id):
        return False
    db.insert("runs", vars(run))
    return True


def compact(db: Connection, run: Run, shrunk: Run) -> bool:
    """Store a run's shortened output.

    Returns False if the output has changed since it was read, as when a rescan has masked it.
    """
    update = "UPDATE runs SET output = ?, compacted_by = ? WHERE id = ? AND output = ?"
    return bool(db.run(update, shrunk.output, shrunk.compacted_by, run.id, run.output).rowcount)


def count(db: Connection) -> int:
    """How many captured runs the store holds."""
    return db.number("SELECT count(*) FROM runs")


def numbers(db: Connection) -> list[int]:
    """The number of every run, oldest first."""
    return db.column("SELECT number FROM runs ORDER BY number")


def with_approved_lessons(db: Connection) -> set[str]:
    """The ids of the runs and failures that a kept, approved memory came from."""
    query = f"""SELECT evidence FROM lessons JOIN memories m ON m.id = memory
                WHERE {EVERYWHERE.rule} AND m.tier IN ('durable', 'locked')"""
    return set(db.column(query, **EVERYWHERE.parameters))


def count_agents_successes_with_output(db: Connection) -> int:
    """How many of agents' successful commands still have their output stored."""
    query = """SELECT count(*) FROM runs
               WHERE origin = 'hook' AND exit_code = 0 AND failure IS NULL AND output <> '' """
    return db.number(query)


def mask(db: Connection, run_id: str, fields: Mapping[str, str]) -> bool:
    """Replace a run's texts, and drop the findings that quote them. False if it has been purged."""
    db.run("DELETE FROM findings WHERE run = ?", run_id)
    return rewrite(db, run_id, fields)


def rewrite(db: Connection, run_id: str, fields: Mapping[str, object]) -> bool:
    """Replace some of a run's columns. Returns False if it has been purged."""
    return db.update("runs", run_id, fields)


def dismiss(db: Connection, view: View, failure: str, is_dismissed: bool) -> bool:
    """Dismiss a failure, or bring it back. Returns whether anything changed.

    The mark is on the runs, so that it outlives their fingerprint.
    """
    runs = f"SELECT number FROM runs m WHERE failure = :failure AND {view.project_rule}"
    update = f"""UPDATE runs SET is_dismissed = :it, dismissals = dismissals + 1
                 WHERE is_dismissed <> :it AND number IN ({runs})"""
    return bool(db.run(update, **view.parameters, failure=failure, it=is_dismissed).rowcount)


def take_dismissal(db: Connection, theirs: Run) -> bool:
    """Take over another store's dismissal of a run, or its undoing, if that is the later choice."""
    update = """UPDATE runs SET dismissals = ?1, is_dismissed = ?2
                WHERE id = ?3 AND (dismissals, is_dismissed) < (?1, ?2)"""
    return bool(db.run(update, theirs.dismissals, theirs.is_dismissed, theirs.id).rowcount)


def outdated_failures(db: Connection, like: Run | None) -> list[str]:
    """The failures with a run that an older version of the rules fingerprinted.

    Those with lessons come first, and then those that resemble the run `like`.
    """
    query = """SELECT failure FROM runs INDEXED BY failed_runs_by_version
               WHERE fingerprint_version < :version AND failure IS NOT NULL GROUP BY failure
               ORDER BY failure IN (SELECT evidence FROM lessons) DESC,
                   max(failure IS :failure OR instr(:headline, rtrim(headline, '.:'))) DESC,
                   max(command IS :command) DESC, max(at) DESC"""
    likeness = {name: like and getattr(like, name) for name in ("failure", "headline", "command")}
    return db.column(query, version=FINGERPRINT_VERSION, **likeness)


def purge(db: Connection, run_id: str) -> bool:
    """Delete a run, and keep it from being stored again. Returns whether it was there."""
    db.run("INSERT OR IGNORE INTO purged_runs VALUES (?)", run_id)
    # The fingerprint is a hash of the error's text, so it goes with the last run that has it.
    db.run(
        """DELETE FROM lessons WHERE evidence = :id
           OR evidence = (SELECT failure FROM runs WHERE id = :id)
           AND NOT EXISTS (SELECT 1 FROM runs WHERE failure = evidence AND id <> :id)""",
        id=run_id,
    )
    db.run("DELETE FROM findings WHERE run = ?", run_id)
    return bool(db.run("DELETE FROM runs WHERE id = ?", run_id).rowcount)


def request_lesson(db: Connection, session: str | None, failed: Run) -> bool:
    """Note that a session is asked for this failure's lesson. False if it was asked before."""
    asked = """SELECT 1 FROM lesson_requests r JOIN runs ON runs.id = r.run
               WHERE r.session = ? AND failure = ?"""
    if db.has_row(asked, session, failed.failure):
        return False
    db.run("INSERT OR IGNORE INTO lesson_requests VALUES (?, ?)", session, failed.id)
    return True


def select(
    db: Connection,
    view: View,
    where: str = "1",
    *,
    limit: int = -1,
    with_output: bool = False,
    **parameters: object,
) -> list[Run]:
    """The runs in a view that meet a condition, newest first."""
    rows = db.run(
        f"""SELECT m.id, at, origin, author, session, folder, command, exit_code, seconds, failure,
                   headline, compacted_by, fingerprint_version, is_dismissed, dismissals, project,
                   p.name AS project_name, {"output" if with_output else "''"} AS output
            FROM runs m LEFT JOIN projects p ON p.id = project
            WHERE {view.project_rule} AND ({where}) ORDER BY at DESC, number DESC LIMIT :limit""",
        **parameters,
        **view.parameters,
        limit=limit,
    )
    return [from_row(Run, row, project=project_in(row)) for row in rows]


def find(db: Connection, run_id: str) -> Run | None:
    """The run with this id, with its output."""
    found = select(db, EVERYWHERE, "m.id = :id", with_output=True, id=run_id)
    return found[0] if found else None


def with_prefix(db: Connection, view: View, prefix: str) -> list[Run]:
    """The runs whose own id, or whose failure's, starts with a prefix."""
    where = "m.id BETWEEN :id AND :id || 'g' OR failure BETWEEN :id AND :id || 'g'"
    return select(db, view, where, id=prefix)


def with_words(db: Connection, view: View, words: Sequence[str], limit: int) -> list[Run]:
    """The runs whose command or output has every one of the words, in any letter case."""
    return select(db, view, _HAS_WORDS, limit=limit, words=words)


def containing(db: Connection, text: str) -> list[Run]:
    """The runs, with their output, that hold exactly this text."""
    where = "instr(command || folder || output, :text)"
    return select(db, EVERYWHERE, where, with_output=True, text=text)


def between(db: Connection, first: int, last: int) -> list[Run]:
    """The runs, with their output, whose numbers lie in a range."""
    where = "number BETWEEN :first AND :last"
    return select(db, EVERYWHERE, where, with_output=True, first=first, last=last)


def of_failure(
    db: Connection, view: View, failure: str, limit: int, *, with_output: bool = False
) -> list[Run]:
    """The latest runs in a view that have this fingerprint."""
    where = "failure = :failure"
    return select(db, view, where, limit=limit, with_output=with_output, failure=failure)


def behind_lesson(db: Connection, memory_id: str) -> list[Run]:
    """The last three runs that a lesson was written from."""
    where = "m.id IN (SELECT evidence FROM lessons WHERE memory = :memory)"
    return select(db, EVERYWHERE, where, limit=3, memory=memory_id)


def last_failed(db: Connection, view: View) -> list[Run]:
    """The latest failed run of the view's session, or else anyone's, or nothing."""
    own = select(db, view, "failure IS NOT NULL AND session = :session", limit=1)
    return own or select(db, view, "failure IS NOT NULL", limit=1)


def openly_failed(db: Connection, view: View, *, failure: str = "", program: str = "") -> list[Run]:
    """Recent runs whose exit code showed a failure: this one, or else any of this program."""
    which = "failure = :failure" if failure else "failure NOT NULL AND instr(command, :program)"
    where = f"{which} AND exit_code IS NOT 0"
    return select(db, view, where, limit=_RECENT, failure=failure, program=program)


def leading_up_to(db: Connection, view: View, run: Run, span: timedelta) -> list[Run]:
    """The other recent runs of a run's session."""
    where = "at > :since AND session IS :own AND m.id <> :id"
    return select(db, view, where, limit=_RECENT, since=run.at - span, own=run.session, id=run.id)


def following(db: Connection, view: View, failure: str, span: timedelta) -> list[Run]:
    """A failure's last twenty runs and what came after each in its session, oldest first."""
    where = f"""m.number IN (
        SELECT later.number
        FROM (SELECT at, session, project FROM runs m
              WHERE failure = :failure AND {view.project_rule}
              ORDER BY at DESC, number DESC LIMIT 20) failed
        CROSS JOIN runs later WHERE later.number IN (
            SELECT number FROM runs WHERE at BETWEEN failed.at AND failed.at + :seconds
            AND session IS failed.session AND project IS failed.project
            ORDER BY at LIMIT {_RECENT}))"""
    return select(db, view, where, failure=failure, seconds=span.total_seconds())[::-1]


def to_regroup(db: Connection, failure: str) -> list[Run]:
    """A failure's runs that older rules keyed: all that a lesson came from, and the ten newest."""
    outdated = "failure = :failure AND fingerprint_version < :version"
    is_source = "id IN (SELECT evidence FROM lessons)"
    where = f"""m.number IN (SELECT number FROM runs WHERE {outdated} AND {is_source})
        OR m.number IN (SELECT number FROM runs WHERE {outdated} AND NOT {is_source}
                        ORDER BY at DESC, number DESC LIMIT 10)"""
    return select(
        db, EVERYWHERE, where, with_output=True, failure=failure, version=FINGERPRINT_VERSION
    )


def is_current(db: Connection, failure: str) -> bool:
    """Whether today's rules have given any run this fingerprint."""
    query = "SELECT 1 FROM runs WHERE failure = ? AND fingerprint_version >= ?"
    return db.has_row(query, failure, FINGERPRINT_VERSION)


def failure_ids(
    db: Connection, view: View, words: Sequence[str], *, by_count: bool, dismissed: bool
) -> list[str]:
    """The fingerprints of the failures that have all the words, the latest or commonest first.

    By count, a failure's runs weigh less as they age, so today's trouble leads.
    """
    weight = "sum(1 / (1 + max(0, :now - at) / 604800)) DESC," if by_count else ""
    query = f"""SELECT failure FROM runs m WHERE failure IS NOT NULL AND {view.project_rule}
                AND (failure IN ({_DISMISSED} AND {view.project_rule})) = :dismissed
                GROUP BY failure HAVING max({_HAS_WORDS})
                ORDER BY {weight} max(at) DESC, max(number) DESC"""
    return db.column(query, words=words, dismissed=dismissed, **view.parameters)


def count_failure(db: Connection, view: View, failure: str) -> tuple[int, bool]:
    """How many runs a failure has, and whether it was dismissed."""
    query = f"""SELECT count(*), :failure IN ({_DISMISSED} AND {view.project_rule})
                FROM runs m WHERE failure = :failure AND {view.project_rule}"""
    count, is_dismissed = db.run(query, **view.parameters, failure=failure).fetchone()
    return count, bool(is_dismissed)


def headlines(db: Connection, view: View) -> dict[str, str]:
    """Each failure's fingerprint, with the headline of its latest run."""
    query = f"""SELECT failure, headline, max(at) FROM runs m
                WHERE failure IS NOT NULL AND {view.project_rule} GROUP BY failure"""
    return {row[0]: row[1] for row in db.run(query, **view.parameters)}


def lessons_for(db: Connection, view: View, failure: str) -> list[int]:
    """The rows of the memories in a view that are tied to a failure, newest first."""
    query = f"""SELECT m.row FROM lessons CROSS JOIN memories m ON m.id = memory
                WHERE evidence = :failure AND {view.rule} ORDER BY m.row DESC"""
    return db.column(query, failure=failure, **view.parameters)


def texts_with_clues(db: Connection, view: View, clues: Sequence[str]) -> list[sqlite3.Row]:
    """The row and text of the memories that hold two or more of an error's words, most first."""
    named = {f"clue{at}": word for at, word in enumerate(clues)}
    held = " + ".join(f"(instr(m.text, :{name}) > 0)" for name in named)
    query = f"""SELECT m.row, m.text FROM memories m WHERE {held} >= 2 AND {view.rule}
                AND NOT is_passage ORDER BY {held} DESC, m.row DESC LIMIT {_RECENT}"""
    return db.run(query, **view.parameters, **named).fetchall()


def lesson_evidence(db: Connection, memory_id: str) -> list[str]:
    """The ids of the runs and failures that a memory is tied to."""
    query = "SELECT evidence FROM lessons WHERE memory = ?"
    return db.column(query, memory_id)


def link_lesson(db: Connection, memory_id: str, evidence: Iterable[str]) -> None:
    """Tie a memory to runs and to their failures. What this store does not hold is passed over."""
    given = set(evidence)
    query = "SELECT id, failure FROM runs WHERE id IN (SELECT value FROM json_each(?))"
    runs = db.run(query, given).fetchall()
    failures = {failure for _, failure in runs if failure}
    if not failures <= given:  # Any fingerprints that it names were made by other rules.
        given = {run for run, _ in runs} | failures
    link = """INSERT OR IGNORE INTO lessons SELECT ?, value FROM json_each(?)
              WHERE EXISTS (SELECT 1 FROM runs WHERE id = value OR failure = value)"""
    db.run(link, memory_id, given)


def unlink_lesson(db: Connection, memory_id: str, failure: str) -> None:
    """Untie a memory from a failure and from its runs."""
    db.run(
        """DELETE FROM lessons WHERE memory = :memory
           AND evidence IN (SELECT :failure UNION SELECT id FROM runs WHERE failure = :failure)""",
        memory=memory_id,
        failure=failure,
    )


def lesson_sources(db: Connection, failure: str) -> dict[str, list[str]]:
    """Each of a failure's lessons, with those of its runs that the lesson was written from."""
    memories = db.column("SELECT memory FROM lessons WHERE evidence = ?", failure)
    query = "SELECT id FROM lessons JOIN runs ON id = evidence WHERE memory = ? AND failure = ?"
    return {it: db.column(query, it, failure) for it in memories}


def move_lesson(db: Connection, memory_id: str, old: str, new: Iterable[str]) -> None:
    """Tie a memory to other evidence in place of an old fingerprint."""
    db.run("DELETE FROM lessons WHERE memory = ? AND evidence = ?", memory_id, old)
    link_lesson(db, memory_id, new)
