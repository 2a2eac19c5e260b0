"""Capturing commands, and listing their runs and failures. Nothing is recorded unasked."""

import os
import shlex
import sys
import time
from collections.abc import Sequence
from contextlib import suppress
from dataclasses import replace
from datetime import timedelta
from pathlib import Path
from typing import Any

from memdesk.agents.shell import process, prompt
from memdesk.agents.shell.process import TerminalTape
from memdesk.agents.shell.prompt import Shell
from memdesk.cli import options
from memdesk.cli.caller_and_errors import Invocation, own_program, working_folder
from memdesk.cli.help_and_parsing import argument, command, flag, option
from memdesk.cli.output import MOST_LISTED, out
from memdesk.cli.print_memories import print_text
from memdesk.config import capture_gate
from memdesk.config.capture_gate import Capture
from memdesk.config.locations import SettingsError
from memdesk.core.display import count, json_shapes, one_line
from memdesk.core.display.descriptions import outcome
from memdesk.core.errors import InvalidInput, MemdeskError
from memdesk.core.model import SHORT_ID, Origin
from memdesk.core.model.activity import CompactionLimits, Failure, ObservedRun, Remedy

_NOT_FOUND, _NOT_RUNNABLE = 127, 126
_LOW_PRIORITY = ("nice", "-n", "15")

_WORDS = argument("[WORD...]", "In the command or its output.", default=())
_FAILURE = argument("FAILURE", "Its id, or last.")
_DEFAULT = CompactionLimits()


_NOTHING = "Nothing is recorded here. Capture with: memdesk run -- COMMAND, or memdesk shell-init"


@command(prints=False, passes_through=True)
def run(call: Invocation, words: list[str] = argument("-- COMMAND...")) -> None:
    """Run a command, record it, and say if its failure is known."""
    folder = working_folder() or Path("/")
    tape = TerminalTape()
    started = time.monotonic()
    try:
        code = process.run(words, lambda chunk, window, _: tape.show(chunk, window))
    except OSError as error:
        is_missing = isinstance(error, FileNotFoundError)
        message = f"{words[0]}: {'command not found' if is_missing else error.strerror}"
        with suppress(OSError):
            out.note(message)
        tape.add(message.encode(errors="replace"))
        code = _NOT_FOUND if is_missing else _NOT_RUNNABLE
    observed = ObservedRun(
        origin=Origin.RUN,
        command=" ".join(map(_quoted, words)),
        folder=folder,
        exit_code=code if code >= 0 else 128 - code,
        output=tape,
        seconds=round(time.monotonic() - started, 3),
    )
    # Whatever becomes of the record, the command's own outcome is what the caller gets.
    try:
        _save_run(call, observed)
    except (MemdeskError, SettingsError) as error:
        with suppress(OSError):
            out.note(f"memdesk: This run was not recorded. {error}")
    except OSError:
        pass  # Only the notice could not be printed.
    call.close()
    process.end_like(code)


def _save_run(call: Invocation, observed: ObservedRun) -> None:
    """Store as much of the run as the capture settings allow."""
    level = capture_gate.allowed_for(call.settings.capture, observed.command, observed.folder)
    if level is Capture.OFF:
        if complaint := capture_gate.complaint(observed.folder):
            raise InvalidInput(complaint)
        return
    evidence = call.reader.run_history()
    recorded = evidence.capture(observed, level)
    if recorded and (known := evidence.recurrence(recorded)):
        _print_recurrence(call, known, evidence.remedies(known))


def _print_recurrence(call: Invocation, failure: Failure, remedies: Sequence[Remedy]) -> None:
    """Say that a command has failed in a known way, and what helped before."""
    last = f", last {call.ago(failure.latest.at)}" if failure.count > 1 else ""
    out.note("")
    out.prose(f"memdesk: seen {count(failure.count, 'time')}{last} ({failure.why}).")
    for line in _lesson_lines(failure, remedies):
        out.prose(line, indent="  ")
    if call.shell:
        call.agent.note_shown(failure.lessons)


def _lesson_lines(failure: Failure, remedies: Sequence[Remedy]) -> list[str]:
    """What is known to fix a failure, or how to write that down."""
    lines = [f"Lesson {each.short_id}: {one_line(each.text, 2000)}" for each in failure.lessons]
    lines += [f"Quoted by {it.short_id}: {one_line(it.text, 2000)}" for it in failure.quoting]
    lines += [f"It passed {it.times} times after: {one_line(it.command)}" for it in remedies]
    if failure.waiting:
        lines.append(f"{count(failure.waiting, 'lesson awaits', 'lessons await')} review.")
    elif failure.quoting:
        memory = failure.quoting[0].short_id
        lines.append(f"If that is its lesson: memdesk tie {memory} {failure.short_id}")
    elif not failure.lessons and not failure.is_dismissed:
        lines.append(f"No lesson yet. Write it: memdesk remember TEXT --fixes {failure.short_id}")
    return lines


def _quoted(word: str) -> str:
    """Quote a word for reading, not for running. shlex would hide a password from the guard."""
    return f'"{word}"' if "'" in word else shlex.quote(word)


@command(prints=False)
def record(call: Invocation) -> None:
    """Start a shell, and keep its transcript when it exits."""

    folder = working_folder() or Path("/")
    setting = call.settings.capture
    if not capture_gate.allowed(setting, folder).allows_output:
        raise InvalidInput(
            "Output may not be captured here: see the 'capture' setting and any "
            f"{capture_gate.FILE} in or above this folder."
        )
    evidence = call.reader.run_history()
    shell = os.environ.get("SHELL") or "/bin/sh"
    started = time.monotonic()
    out.note("Recording. Leave the shell to save the transcript.")
    code, tape = process.record_shell(shell, setting)
    observed = ObservedRun(
        origin=Origin.TRANSCRIPT,
        command=Path(shell).name,
        folder=folder,
        exit_code=code,
        output=tape,
        seconds=round(time.monotonic() - started, 3),
    )
    if saved := evidence.capture(observed, Capture.FULL):
        out.note(f"Saved the transcript. Read it with: memdesk show {saved.short_id}")


@command("shell-init", prints=False)
def shell_init(
    call: Invocation, shell: str = argument("bash|zsh|fish", autocompletion=lambda: list(Shell))
) -> None:
    """Print the script that records a shell's commands."""
    store = ["--store", str(call.settings.store.resolve())] if call.named_store else []
    hook = [*_LOW_PRIORITY, own_program(), "hook", "--shell", *store]
    sys.stdout.write(prompt.script(Shell.parse(shell), hook))


@command()
def failures(
    call: Invocation,
    words: list[str] = _WORDS,
    last: bool = flag("--last", "The latest, with its output."),
    dismissed: bool = flag("--dismissed", "Only those dismissed."),
    limit: int = options.limit(20),
    all_projects: bool = options.ALL_PROJECTS,
) -> None:
    """List failures by count and recency, with their lessons."""
    evidence = call.reader.run_history(all_projects=all_projects)
    ids = evidence.failure_ids(" ".join(words).split(), by_count=not last, dismissed=dismissed)
    items = []
    if last:
        limit = 1
    for failure in evidence.failures(ids[: limit or None]):
        if not failure.lessons:
            failure = replace(failure, quoting=evidence.quoting(failure))
        run, remedies = failure.latest, evidence.remedies(failure)
        seen = f"{count(failure.count, 'time')}, last {call.ago(run.at)} · {run.scope}"
        out.line((failure.short_id, "id"), (f"  {one_line(run.headline)}", "bold"))
        out.dim(f"  {one_line(seen)} · $ {one_line(run.command, 100)}")
        for line in _lesson_lines(failure, remedies):
            out.line(f"  {line}")
        out.line()
        items.append(json_shapes.of_failure(failure, remedies))
        if last:
            (run,) = evidence.runs_of(failure, 1)
            print_text(run.output or "(no output was captured)")
            items[-1]["output"] = run.output
    if len(ids) > len(items) and not last:
        out.line(f"And {len(ids) - len(items):,} more. --limit 0 lists them all.")
    if not ids and dismissed:
        out.line("No such failure is dismissed.")
    elif not ids and not words and evidence.failure_ids(dismissed=True):
        out.line("Every failure here is dismissed. --dismissed lists them.")
    elif not ids:
        out.line("No failure has those words." if words else _NOTHING)
    out.json({"failures": items, "total": len(ids)})


@command()
def tie(
    call: Invocation,
    memory_id: str = argument("MEMORY", "Its id, or the start of it."),
    failure_id: str = _FAILURE,
    remove: bool = flag("--remove", "Untie them."),
) -> None:
    """Make a stored memory the lesson for a failure."""
    person = call.person("tie a memory to a failure")
    memory, run = person.get(memory_id), person.run_history().named(failure_id)[0]
    has_changed = person.tie(memory, run, is_tied=not remove)
    if remove:
        state = "is no longer" if has_changed else "was not"
    else:
        state = "is now" if has_changed else "was already"
    about = one_line(run.headline, 200)
    out.line((memory.short_id, "id"), f" {state} a lesson for: {about}")
    out.json({"id": memory.id, "fixes": run.failure, "changed": has_changed})


@command()
def dismiss(
    call: Invocation, failure_id: str = _FAILURE, undo: bool = flag("--undo", "List it again.")
) -> None:
    """Hide a failure that needs no lesson. Its runs are kept."""
    person = call.person("dismiss a failure")
    run = person.run_history().named(failure_id)[0]
    has_changed = person.dismiss_failure(run, undo=undo)
    short = str(run.failure)[:SHORT_ID]
    if undo:
        state = "is listed again" if has_changed else "was not dismissed"
    else:
        state = "is dismissed" if has_changed else "was already dismissed"
    out.line((short, "id"), f" {state}: {one_line(run.headline, 200)}")
    if not undo:
        out.dim(f"Take it back with: memdesk dismiss {short} --undo")
    out.json({"id": run.failure, "dismissed": not undo, "changed": has_changed})


@command()
def runs(
    call: Invocation,
    words: list[str] = _WORDS,
    limit: int = options.limit(20),
    all_projects: bool = options.ALL_PROJECTS,
) -> None:
    """List captured commands and transcripts."""
    evidence = call.reader.run_history(all_projects=all_projects)
    found = evidence.runs(" ".join(words).split(), limit or -1)[::-1]
    for run in found:
        facts = f"  {call.ago(run.at):>8}  {outcome(run):<10}"
        out.line((run.short_id, "id"), (facts, "dim"), f"  {one_line(run.command, 200)}")
    records = list(map(json_shapes.of_run, found))
    out.end_list("runs", records, "No run has those words." if words else _NOTHING)


def _number(usage: str, meaning: str, default: int) -> Any:
    return option(usage, meaning, default, min=0, max=10**6)


@command()
def compact(
    call: Invocation,
    apply: bool = flag("--apply", "Do it. Without this, a dry run."),
    large_kb: int = _number(
        "--large-kb N", "Successful output over this shrinks.", _DEFAULT.large_output // 1024
    ),
    old_days: int = _number(
        "--old-days N", "Successful output this old goes.", _DEFAULT.old_after.days
    ),
    stale_days: int = _number(
        "--stale-days N", "Transcripts this old shrink.", _DEFAULT.stale_after.days
    ),
    distilled_days: int = _number(
        "--distilled-days N",
        "The same, once an approved lesson came of it.",
        _DEFAULT.distilled_after.days,
    ),
) -> None:
    """Drop or shorten stored output. Failures are never touched."""
    limits = CompactionLimits(
        large_output=large_kb * 1024,
        stale_after=timedelta(days=stale_days),
        distilled_after=timedelta(days=distilled_days),
        old_after=timedelta(days=old_days),
    )
    if apply:
        shrunk = call.person("compact evidence").compact(limits)
    else:
        shrunk = call.reader.run_history().compactable(limits)
    for each in sorted(shrunk, key=lambda it: -it.before)[:MOST_LISTED]:
        sizes = f"  {each.before // 1024:,} KB: {each.rule}  "
        out.line((each.id[:SHORT_ID], "id"), sizes, (one_line(each.command, 60), "dim"))
    if unlisted := shrunk[MOST_LISTED:]:
        out.line(f"And {len(unlisted):,} smaller. --json lists them all.")
    kilobytes = sum(each.before - each.after for each in shrunk) // 1024
    summary = f"{count(len(shrunk), 'run')}, by {kilobytes:,} KB."
    advice = " Do it with --apply." if shrunk else ""
    sentence = f"Shrank {summary}" if apply else f"Dry run: would shrink {summary}{advice}"
    out.result(sentence, applied=apply, runs=shrunk)
