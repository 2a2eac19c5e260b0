"""Editing, locking, retiring and purging memories."""

import os
import shlex
import signal
import subprocess
import tempfile
from collections import Counter
from dataclasses import replace
from datetime import timedelta
from pathlib import Path

import typer

from memdesk.cli import options
from memdesk.cli.caller_and_errors import Invocation, text_argument
from memdesk.cli.help_and_parsing import argument, command, flag
from memdesk.cli.output import FAILED, REFUSED, out
from memdesk.cli.print_memories import (
    mend_rule_files,
    print_changed,
    print_erased,
    print_lifted,
    print_memory_line,
)
from memdesk.core.display import count, one_line
from memdesk.core.display.descriptions import amounts
from memdesk.core.errors import InvalidInput, MemdeskError, Refused
from memdesk.core.model import FOR_GOOD, SHORT_ID, Edit, Memory, MemoryType, Tier
from memdesk.core.model.review import EditorPage
from memdesk.core.person import Decision, Person
from memdesk.core.text import limits
from memdesk.core.text.times import parse_duration


@command()
def edit(
    call: Invocation,
    memory_id: str | None = argument("[ID]", "A memory's id, or its start.", default=None),
    text: list[str] = argument("[TEXT]", "The new text, or - for stdin.", default=()),
    kind: str = options.TYPE,
    tier: str = options.TIER,
    tags: list[str] = options.TAGS,
    paths: list[str] = options.PATHS,
    commands: list[str] = options.COMMANDS,
    stops: list[str] = options.STOPS,
    forbids: list[str] = options.FORBIDS,
    unless: list[str] = options.UNLESS,
    requires: list[str] = options.REQUIRES,
    when: str | None = options.WHEN,
    is_global: bool | None = typer.Option(
        None, "--global/--this-project", help="Change its scope."
    ),
    ttl: str = options.TTL,
    harmless: list[int] = options.HARMLESS,
    write_back: bool = options.WRITE_BACK,
    dry_run: bool = options.DRY_RUN,
) -> None:
    """Change a memory's text, type, tier, tags, triggers or scope.

    With no change given, it opens the memory in $EDITOR. With no id, it opens all that this
    project keeps, or with --global, the global ones.

    --ttl never takes its expiry away. An empty trigger, as in --stops '', takes that away.

    --write-back alone writes an earlier change into the rule files.
    """
    options.require_quoted(paths, text)
    wanted = Edit(
        text=text_argument(text, limits.TEXT_BYTES) if text else None,
        tags=options.split_commas(tags) if tags else None,
        paths=tuple(paths) or None,
        commands=tuple(commands) or None,
        stops=tuple(stops) or None,
        forbids=options.single("forbids", forbids),
        unless=options.single("unless", unless),
        requires=options.single("requires", requires),
        when=when,
        type=MemoryType.parse(kind) if kind else None,
        tier=Tier.parse(tier) if tier else None,
        is_global=is_global,
        ttl=_new_lifetime(ttl),
    )
    call.rehearse(dry_run)
    person = call.person("edit a memory")
    if memory_id is None:
        if wanted != Edit(is_global=is_global) or write_back or dry_run:
            raise InvalidInput("Give the id of the memory to change. Find it with: memdesk search")
        chosen = person.own_memories(is_global=bool(is_global))
        _edit_in_editor(call, person, chosen, bool(is_global))
        return
    memory = person.get(memory_id)
    if wanted == Edit() and (write_back or dry_run):
        mend_rule_files(call, [memory], write_back, dry_run)
        return
    if wanted == Edit():
        _edit_in_editor(call, person, [memory], memory.project is None)
        return
    if paths:
        if is_global is None:
            is_global = memory.project is None
        wanted = replace(wanted, paths=person.globs_from_top(paths, from_here=not is_global))
    decision = person.edit(memory, edit=wanted, harmless=harmless)
    _report(call, "Edited", decision, write_back, dry_run)


def _report(call: Invocation, verb: str, done: Decision, write_back: bool, dry_run: bool) -> None:
    if not dry_run:
        print_changed(verb, done.memories)
        print_lifted(done)
    memories = done.memories if write_back or dry_run else done.corrected
    mend_rule_files(call, memories, write_back, dry_run)


def _new_lifetime(ttl: str) -> timedelta | None:
    if ttl == "never":
        return FOR_GOOD
    return parse_duration(ttl) if ttl else None


@command()
def lock(call: Invocation, ids: list[str] = options.IDS) -> None:
    """Protect memories from edits, expiry and replacement."""
    print_changed("Locked", call.person("lock").lock(*call.memories(ids)).memories)


@command()
def unlock(call: Invocation, ids: list[str] = options.IDS) -> None:
    """Make locked memories ordinary durable ones."""
    print_changed("Unlocked", call.person("unlock").unlock(*call.memories(ids)).memories)


@command()
def stale(
    call: Invocation,
    ids: list[str] = options.IDS,
    write_back: bool = options.WRITE_BACK,
    dry_run: bool = options.DRY_RUN,
) -> None:
    """Retire memories that are no longer true."""
    call.rehearse(dry_run)
    decision = call.person("mark a memory stale").mark_stale(*call.memories(ids))
    _report(call, "Marked stale", decision, write_back, dry_run)


@command()
def expire(
    call: Invocation,
    ids: list[str] = options.IDS,
    write_back: bool = options.WRITE_BACK,
    dry_run: bool = options.DRY_RUN,
) -> None:
    """Retire memories that are no longer needed."""
    call.rehearse(dry_run)
    decision = call.person("expire a memory").expire(*call.memories(ids))
    _report(call, "Expired", decision, write_back, dry_run)


@command()
def supersede(
    call: Invocation,
    old: str = argument("OLD", "The id of the memory to retire."),
    new: str = argument("NEW", "The id of its replacement."),
) -> None:
    """Replace a memory by another. A waiting one is approved."""
    decision = call.person("replace a memory").supersede(*call.memories([old, new]))
    *others, retired = decision.memories
    for memory in others:
        if memory.id.startswith(new.lower()):
            print_memory_line("Approved", memory)
    print_changed("Superseded", [retired])
    print_lifted(decision)
    mend_rule_files(call, [retired])


@command()
def purge(
    call: Invocation,
    ids: list[str] = options.IDS,
    yes: bool = flag("--yes", "Do not ask."),
    dry_run: bool = options.DRY_RUN,
) -> None:
    """Erase memories or captured runs for good, from every file."""
    person = call.person("purge")
    subjects = [call.memory_or_runs(each) for each in ids]
    memories = [each for each in subjects if isinstance(each, Memory)]
    runs = [run for each in subjects if isinstance(each, list) for run in each]
    if memories and runs:
        raise InvalidInput("Those ids name both memories and runs. Purge one kind at a time.")
    listed = {each.id: each.text for each in memories} | {run.id: run.command for run in runs}
    lines = [f"{key[:SHORT_ID]}  {one_line(text, 200)}" for key, text in listed.items()]
    if dry_run:
        for line in lines:
            out.line(f"Would purge {line}")
        out.json({"ids": list(listed)})
        return
    if not yes:
        if not os.isatty(0):
            raise InvalidInput("A purge cannot be undone. Confirm it with --yes.")
        out.note("\n".join(lines))
        amount = count(len(listed), "run") if runs else count(len(listed), "memory", "memories")
        typer.confirm(f"Erase {amount} for good?", abort=True, err=True)
    erasure = person.purge_runs(runs) if runs else person.purge(*memories)
    print_erased(call, "Purged", erasure)


def _edit_in_editor(
    call: Invocation, person: Person, chosen: list[Memory], is_global: bool
) -> None:
    """Open memories in the person's editor, as Markdown, and save what changed.

    What cannot be saved opens again under its error, until it is mended or left unchanged.
    """
    sheet: EditorPage | None = person.editor_page(chosen, is_global)
    counts: Counter[str] = Counter(edited=0, added=0, retired=0)
    errors: tuple[MemdeskError, ...] = ()
    while sheet:
        saved = _run_editor(sheet)
        if saved == sheet.text:
            break
        edited = person.apply_page(sheet, saved)
        counts.update(edited.counts)
        sheet, errors = edited.rest, edited.errors
    for error in errors:
        out.note(f"memdesk: {error}")
    if errors and sheet:
        out.note(f"\n{sheet.text.partition('-->')[2].strip()}\n")
    out.result(f"{amounts(counts)}.", **counts, errors=list(map(str, errors)))
    mend_rule_files(call, chosen)
    if errors:
        call.exit_code = REFUSED if all(isinstance(error, Refused) for error in errors) else FAILED


def _run_editor(page: EditorPage) -> str:
    """Open the text in $VISUAL or $EDITOR, and return it as it was saved."""
    editor = os.environ.get("VISUAL") or os.environ.get("EDITOR") or "vi"
    # A private folder, since an editor leaves swap and backup files beside what it edits.
    with tempfile.TemporaryDirectory(prefix="memdesk-") as folder:
        file = Path(folder, "memories.md")
        file.write_text(page.text, encoding="utf-8")
        # Ctrl-C is the editor's own key. A shell reads the variable, which may hold options.
        interrupt = signal.signal(signal.SIGINT, lambda *_: None)
        try:
            code = subprocess.call(["sh", "-c", f"trap : INT; {editor} {shlex.quote(str(file))}"])
        finally:
            signal.signal(signal.SIGINT, interrupt)
        if code:
            raise InvalidInput(
                f"The editor, {editor}, ended with code {code}, so its text was not saved. "
                "Name another in the variable EDITOR."
            )
        return page.read_back(file)
