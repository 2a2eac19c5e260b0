"""Scanning the store or files for secrets, and masking, clearing or erasing what is found."""

import getpass
import os
import sys
from pathlib import Path

import typer

from memdesk.cli.caller_and_errors import Invocation, text_argument
from memdesk.cli.help_and_parsing import argument, command, flag
from memdesk.cli.output import FAILED, MOST_LISTED, USAGE, out
from memdesk.cli.print_memories import print_erased, print_outside_copies
from memdesk.core.display import count, json_shapes, one_line
from memdesk.core.display.descriptions import erased, secret_lines
from memdesk.core.errors import InvalidInput
from memdesk.core.model import SHORT_ID
from memdesk.core.model.secrets import (
    ROTATE_ADVICE,
    Erasure,
    Finding,
    FindingState,
    Secret,
    Sighting,
)
from memdesk.core.text.limits import LONGEST_VALUE


@command()
def scan(
    call: Invocation,
    paths: list[Path] = argument(
        "[PATH...]", "Files or folders to scan.", default=(), readable=False
    ),
    usual: bool = flag("--usual", "Scan agents' transcripts and other tools' memory."),
) -> None:
    """Report secrets in the store, or in files. Exits 1 if there are any."""
    if paths or usual:
        _scan_files(call, paths, usual)
    else:
        _scan_store(call)


def _scan_store(call: Invocation) -> None:
    """Print the store's secret report."""
    reader = call.reader
    with out.progress() as progress:
        reader.upkeep.rescan(progress)
    records = []
    for each in reader.findings():
        repeats = f" · {each.times} times" if each.times > 1 else ""
        facts = f"{each.place} · {each.author} · {call.ago(each.at)}{repeats}"
        out.line((each.short_id, "id"), (f"  {each.state} ", "warning"), (each.find.kind, "bold"))
        out.dim(f"  {one_line(facts)}")
        out.line(f"  {one_line(each.find.excerpt)}")
        out.dim(f"  {_next_step(each)}\n")
        records.append(
            {
                **json_shapes.of_find(each.find),
                "id": each.id,
                "state": each.state,
                "memory": each.memory,
                "place": each.place,
                "author": each.author,
                "at": each.at,
                "excerpt": each.find.excerpt,
            }
        )
    out.line(f"{count(len(records), 'open finding')}." if records else "No secrets found.")
    out.note("To scan agents' transcripts and other tools' memory too: memdesk scan --usual")
    out.json({"findings": records})
    if records:
        call.exit_code = FAILED


def _next_step(finding: Finding) -> str:
    if finding.state is FindingState.FOUND and finding.memory:
        return (
            f"Still stored. Rotate it, then: memdesk mask {finding.short_id}, or memdesk purge "
            f"{finding.memory[:SHORT_ID]}\n"
            f"  If it is no secret: memdesk harmless {finding.short_id}"
        )
    if finding.state is FindingState.DOUBTED and finding.memory:
        return (
            f"Stored as written. To read it: memdesk show {finding.memory[:SHORT_ID]}\n"
            f"  If it is a secret: memdesk mask {finding.short_id}\n"
            f"  If it is not: memdesk clear {finding.short_id}"
        )
    return f"Never stored. Rotate it if it is live, then: memdesk clear {finding.short_id}"


def _scan_files(call: Invocation, paths: list[Path], usual: bool) -> None:
    """Print the secrets in files. A file that was not scanned fails the command, as they do."""
    upkeep = call.reader.upkeep
    places = upkeep.usual_places() if usual else []
    if usual:
        names = ", ".join(dict.fromkeys(place.label for place in places))
        out.prose(f"Scanning {names}." if places else "Nothing is in the usual places.")
    with out.progress() as progress:
        report = upkeep.scan_files([*paths, *(place.path for place in places)], progress)
    for secret in report.secrets:
        heading, *facts = secret_lines(secret, call.reader.now())
        out.warning(heading)
        out.line("\n".join(facts), "\n")
    for why in report.unread.values():
        out.note(f"Not scanned. {why}")
    out.line((f"{report.summary}.", "bold"))
    if report.advice:
        out.line(report.advice)
    unread = {str(path): why for path, why in report.unread.items()}
    findings = list(map(_secret_as_json, report.secrets))
    out.json({"findings": findings, "unread": unread, "stopped": report.is_stopped})
    if report.is_stopped:
        raise KeyboardInterrupt
    if findings or unread:
        call.exit_code = FAILED


def _secret_as_json(secret: Secret) -> dict[str, object]:
    latest = secret.latest
    return {
        **json_shapes.of_find(latest.find),
        "path": latest.path,
        "excerpt": latest.find.excerpt,
        "times": secret.times,
        "last_seen": latest.last_seen,
        "clients": secret.clients,
        "files": list(map(_sighting_as_json, secret.sightings)),
    }


def _sighting_as_json(sighting: Sighting) -> dict[str, object]:
    return {
        "path": sighting.path,
        "client": sighting.client,
        "field": sighting.find.field,
        "line": sighting.find.line,
        "times": sighting.times,
        "last_seen": sighting.last_seen,
    }


@command()
def mask(call: Invocation, finding: str = argument("FINDING", "An id that scan printed.")) -> None:
    """Erase a found or doubted value, and keep the text around it."""
    person = call.person("mask a secret")
    erasure = person.mask(person.finding(finding))
    print_erased(call, "Masked the value in", erasure)


@command()
def harmless(
    call: Invocation,
    finding: str | None = argument("FINDING", "From scan.", default=None),
    reset: bool = flag("--reset", "Withdraw every declaration."),
) -> None:
    """Declare a found value harmless. The guard then lets it by."""
    if reset == (finding is not None):
        raise InvalidInput("Give a finding's id from memdesk scan, or else --reset.")
    person = call.person("declare a value harmless")
    if finding is None:
        person.withdraw_harmless()
        out.result(
            "No value counts as harmless any more. Find them again with: memdesk scan", reset=True
        )
        return
    found = person.finding(finding)
    person.declare_harmless(found)
    out.result(f"That {found.find.kind} now counts as harmless.", id=found.id)


@command()
def clear(call: Invocation, findings: list[str] = argument("FINDING...", "Ids from scan.")) -> None:
    """Clear doubts, flags and refusals from the secret report."""
    person = call.person("clear a finding")
    chosen = {found.id: found for found in map(person.finding, findings)}
    person.clear(*chosen.values())
    out.result(f"Cleared {count(len(chosen), 'finding')}.", ids=list(chosen))


@command()
def erase(
    call: Invocation,
    words: list[str] = argument(
        "-", "The value comes on stdin, or at a hidden prompt.", default=()
    ),
    yes: bool = flag("--yes", "Do not ask."),
    dry_run: bool = flag("--dry-run", "Only show where it is."),
) -> None:
    """Erase a secret that the guard missed from the whole store, and keep the text around it."""
    if words and words != ["-"]:
        out.prose(
            "memdesk: The value cannot be an argument, which your shell's history keeps. Nothing "
            "was erased. Take that line out of the history, then run: memdesk erase -"
        )
        out.json({"error": "The value cannot be an argument. Run: memdesk erase -"})
        call.exit_code = USAGE
        return
    person = call.person("erase a value")
    value = _ask_for_value() if os.isatty(0) else text_argument(["-"], LONGEST_VALUE)
    if dry_run or not yes:
        found = person.locate(value)
        if dry_run:
            _print_places(found, "Would erase", with_places=True)
            return
        if found.occurrences:
            out.note("\n".join(found.lines(MOST_LISTED)))
            _confirm(f"Erase it from {found.amount}, for good?")
    _print_places(person.erase(value), "Erased", with_places=yes)


def _ask_for_value() -> str:
    try:
        return getpass.getpass("Value to erase (not shown): ", sys.stderr)
    except EOFError:
        raise typer.Abort from None


def _confirm(question: str) -> None:
    """Ask for a yes, or abort. If a pipe on stdin gave the value, the terminal gives the answer."""
    typer.echo(f"{question} [y/N]: ", nl=False, err=True)
    is_piped = not os.isatty(0)
    try:
        with open("/dev/tty" if is_piped else 0, "rb", 0, closefd=is_piped) as keys:
            answer = keys.readline()
    except OSError:
        typer.echo(err=True)
        raise InvalidInput("Erasing cannot be undone. Confirm it with --yes.") from None
    if answer.strip().lower() not in (b"y", b"yes"):
        raise typer.Abort


def _print_places(found: Erasure, verb: str, *, with_places: bool) -> None:
    """Report where a value was found, in the store and outside it."""
    if with_places:
        for line in found.lines(MOST_LISTED):
            out.line(line)
    out.line(erased(found, verb))
    print_outside_copies(found)
    occurrences = [{"in": it.holder, "id": it.id, "fields": it.fields} for it in found.occurrences]
    out.result(ROTATE_ADVICE, occurrences=occurrences, note=ROTATE_ADVICE)
