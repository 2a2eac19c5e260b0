"""Importing memories and documents, and exporting the store."""

import codecs
import re
import shlex
import sys
from collections.abc import Iterator, Sequence
from pathlib import Path

import typer

from memdesk.cli import options
from memdesk.cli.caller_and_errors import Invocation
from memdesk.cli.help_and_parsing import argument, command, flag, option
from memdesk.cli.output import FAILED, MOST_LISTED, REFUSED, out
from memdesk.cli.print_memories import details, mend_rule_files, print_doubted
from memdesk.core.agent import Agent
from memdesk.core.display import count, json_shapes, one_line
from memdesk.core.errors import InvalidInput, ModelUnavailable
from memdesk.core.model.imports import (
    FileRole,
    ImportInput,
    ImportReport,
    Options,
    Piped,
    SurveyedSource,
)

_APPROVE = flag("--approve", "Skip the review queue.")
_ENCODING = option("--encoding NAME", "For text that is not Unicode: cp1252.", default="")
_EMBED = typer.Option(True, help="Make the vectors now, or leave them.")
_ALWAYS_SHOWN = ("added", "skipped", "refused")
_COUNTS = ("added", "updated", "purged", "skipped", "refused", "failed")
_JSON_ONLY_COUNTS = (
    "waiting",
    "held",
    "replacing",
    "missing",
    "retired",
    "masked",
    "carried",
    "conflicts",
    "erased",
    "twins",
    "runs",
)
# For a count of the report: its words for one and for many, and the rest of the sentence.
_REMARKS = {
    "runs": ("command run", "command runs", "kept as evidence. See: memdesk failures"),
    "replacing": ("is", "are", "a new wording, to replace the old."),
    "retired": ("is", "are", "retired at the source, and out of use here."),
    "conflicts": (
        "change conflicts",
        "changes conflict",
        "with this store's. Settle that in Review: open memdesk.",
    ),
    "twins": ("copy", "copies", "of what is approved or rejected went out of use."),
    "harmless": ("value is", "values are", "declared harmless by it."),
    "missing": (
        "memory is",
        "memories are",
        "gone from the source, and in use until you decide in Review.",
    ),
}


@command("import")
def import_(
    call: Invocation,
    paths: list[Path] = argument(
        "[PATH...]",
        "Files or folders; - is stdin. With none, it looks in the usual places.",
        default=(),
        readable=False,
    ),
    approve: bool = _APPROVE,
    is_global: bool = options.GLOBAL,
    here: bool = flag("--this-project", "Put it all in this project."),
    merge: bool = flag("--merge", "Take over the decisions in your own export."),
    dry_run: bool = options.DRY_RUN,
    encoding: str = _ENCODING,
    embed: bool = _EMBED,
) -> None:
    """Import Markdown, JSON Lines, an export, or another tool's store."""
    if approve:
        call.require_person("import with --approve")
    if merge:
        call.require_person("import with --merge")
    if approve and not paths:
        raise InvalidInput("--approve needs a path. Run memdesk import alone to list the sources.")
    chosen = Options(
        approve=approve,
        is_global=is_global,
        here=here,
        merge=merge,
        dry_run=dry_run,
        encoding=_codec(encoding),
    )
    given: list[ImportInput] = [
        Piped(sys.stdin.buffer, "stdin") if str(path) == "-" else path.expanduser()
        for path in paths
    ]
    given = given or _ask_which_sources(call, dry_run)
    if not given:
        return
    writer = call.writer
    with out.progress() as progress:
        run = writer.propose_all if isinstance(writer, Agent) else writer.import_all
        report = run(given, chosen, progress)
    _finish_import(call, report, chosen, embed)


def _codec(encoding: str) -> str | None:
    """The standard name of the text encoding that --encoding gives."""
    if not encoding:
        return None
    try:
        "".encode(encoding)
        b"\xff\xfe\0\0".decode(encoding, "replace")
    except (LookupError, ValueError):
        raise InvalidInput("Unknown encoding. Give one such as cp1252 or shift_jis.") from None
    return codecs.lookup(encoding).name


def _ask_which_sources(call: Invocation, dry_run: bool) -> list[ImportInput]:
    """List other tools' memory in the usual places, and return what the person picks."""
    with out.progress() as progress:
        found = call.reader.upkeep.find_sources(progress)
    _print_sources(found)
    if dry_run and not out.as_json:
        return [each.place for each in found]
    if found and not call.can_ask:
        out.line("Nothing was imported. Name what you want: memdesk import PATH...")
        return []
    numbers = {str(number): each.place for number, each in enumerate(found, 1)}
    while numbers:
        question = "Import which, for review? Numbers, all or none"
        answer = str(typer.prompt(question, default="all", err=True)).strip().lower()
        words = re.findall(r"[^\s,]+", answer)
        if answer in ("all", "a", "y", "yes"):
            return list(numbers.values())
        if answer in ("none", "n", "no", "q"):
            break
        if words and numbers.keys() >= set(words):
            return [numbers[word] for word in dict.fromkeys(words)]
        out.note(f"Give numbers from 1 to {len(numbers)}, with spaces between them.")
    return []


@command()
def export(call: Invocation) -> None:
    """Write the whole store to stdout, for another machine's import to merge."""
    sys.stdout.writelines(f"{line}\n" for line in call.reader.upkeep.export())
    sys.stdout.flush()


@command()
def add(
    call: Invocation,
    paths: list[Path] = argument(
        "[PATH...]",
        "Text, Markdown, subtitles or screenshots, or folders of them.",
        default=(),
        readable=False,
    ),
    approve: bool = _APPROVE,
    is_global: bool = options.GLOBAL,
    remove: bool = flag("--remove", "Retire their passages."),
    dry_run: bool = options.DRY_RUN,
    encoding: str = _ENCODING,
    embed: bool = _EMBED,
) -> None:
    """Keep documents as passages that cite their place and follow their file.

    With no path, it lists every followed file, imported rules too.
    """
    if not paths:
        if approve or remove:
            raise InvalidInput("Name the documents. Run memdesk add alone to list them.")
        _list_documents(call)
        return
    named = [path.expanduser() for path in paths]
    chosen = Options(
        approve=approve, is_global=is_global, dry_run=dry_run, encoding=_codec(encoding)
    )
    if remove:
        report = call.person("remove a document").remove_documents(named, chosen)
        retired = report.retired
        verb = "Would retire" if dry_run else "Retired"
        out.result(f"{verb} {count(retired, 'memory', 'memories')}.", retired=retired)
        for each in report.left:
            out.note(each.explained)
        return
    if approve:
        call.require_person("add with --approve")
    writer = call.writer
    with out.progress() as progress:
        run = writer.propose_documents if isinstance(writer, Agent) else writer.add_documents
        report = run(named, chosen, progress)
    _finish_import(call, report, chosen, embed)


def _list_documents(call: Invocation) -> None:
    call.reader.sync()
    documents = call.reader.documents()
    for each in documents:
        noun = "passage" if each.role is FileRole.DOCUMENT else "imported rule"
        facts = [each.scope, f"{count(each.in_use, noun)} in use"]
        if each.waiting:
            facts.append(f"{each.waiting:,} waiting for review")
        out.line((one_line(each.label), "id"), details(facts))
        if each.problem:
            out.warning(f"  {one_line(each.problem)}")
    advice = "No document is kept here yet. Add one: memdesk add PATH"
    out.end_list("documents", documents, advice)


def _print_sources(found: Sequence[SurveyedSource]) -> None:
    records = []
    for number, each in enumerate(found, 1):
        place = each.place
        what = f"{place.tool}, {count(each.notes, 'note')}"
        if each.runs:
            what += f", {count(each.runs, 'run')}"
        out.line((f"{number:>2}  ", "id"), one_line(place.label), (f"  {what}", "dim"))
        if each.unread:
            out.warning(f"    {one_line(each.unread)}")
        records.append(
            {
                "path": place.path,
                "source": place.label,
                "tool": place.tool,
                "notes": each.notes,
                "runs": each.runs,
                "error": each.unread,
            }
        )
    if not found:
        out.line("No other tool's memory is in the usual places. Name it: memdesk import PATH")
    out.json({"added": 0, "skipped": 0, "refused": 0, "sources": records})


def _finish_import(call: Invocation, report: ImportReport, options: Options, embed: bool) -> None:
    """Print the report of an import, and make what it added searchable."""
    _print_report(call, report, options)
    if report.failed:
        call.exit_code = FAILED
    elif report.refused:
        call.exit_code = REFUSED
    if report.corrected and not options.dry_run:
        mend_rule_files(call, report.corrected)
    if options.dry_run or not (report.added or report.updated):
        return
    try:
        with out.progress() as progress:
            call.reader.upkeep.prepare_search(progress, embed=embed)
    except ModelUnavailable as error:
        out.note(str(error))
    except KeyboardInterrupt:
        out.note("The import is complete. Finish the vectors with: memdesk reindex")
        raise


def _print_report(call: Invocation, report: ImportReport, options: Options) -> None:
    for problem in report.problems:
        out.note(problem.explained)
    if unlisted := report.refused + report.failed - len(report.problems):
        out.note(f"And {unlisted:,} more.")
    for each in report.left:
        out.line(one_line(each.explained))
    for source in report.sources:
        files = "" if source.files == 1 else f"{count(source.files, 'file')}, "
        what = files + ", ".join(source.formats) if source.files else "no file that can be imported"
        out.dim(f"Read {one_line(source.label)} ({what}).")
    counts = {name: getattr(report, name) for name in _COUNTS}
    summary = ", ".join(f"{n:,} {name}" for name, n in counts.items() if n or name in _ALWAYS_SHOWN)
    out.line(f"{'Dry run: ' if options.dry_run else ''}{summary}.")
    for line in (*_destinations(call, report, options), *_remarks(report, options)):
        out.line(line)
    if not options.dry_run:
        print_doubted(report.doubted)
    elif report.doubted:
        out.line(f"{len(report.doubted):,} would be stored with a possible secret.")
    problems = [
        {
            "source": each.source,
            "line": each.line or None,
            "row": each.row,
            "error": each.message,
            "findings": list(map(json_shapes.of_find, each.finds)),
        }
        for each in report.problems
    ]
    out.json(
        {
            **{name: getattr(report, name) for name in _COUNTS + _JSON_ONLY_COUNTS},
            "sources": [{"source": it.label, "formats": it.formats} for it in report.sources],
            "projects": [{"project": it.scope, "added": it.added} for it in report.shares],
            "left": [{"source": it.origin, "why": it.message} for it in report.left],
            "problems": problems,
            "doubted": [memory.id for memory in report.doubted],
        }
    )


def _destinations(call: Invocation, report: ImportReport, options: Options) -> Iterator[str]:
    """Count the memories by project, if any went elsewhere than `remember` would put it."""
    expected = "global" if options.is_global else call.reader.overview().scope
    if all(share.scope == expected and not share.is_absent for share in report.shares):
        return
    for share in report.shares[:MOST_LISTED]:
        absent = " (no repository on this machine)" if share.is_absent else ""
        yield f"{share.added:>7,} for {one_line(share.scope)}{absent}"
    if rest := report.shares[MOST_LISTED:]:
        yield f"{sum(share.added for share in rest):>7,} for {count(len(rest), 'other project')}"
    if any(share.is_absent for share in report.shares):
        yield "Only --all-projects finds those. Import with --this-project or --global instead."


def _remarks(report: ImportReport, options: Options) -> Iterator[str]:
    """What else an import did, and what to do next."""
    for name, (one, many, rest) in _REMARKS.items():
        if number := getattr(report, name):
            yield f"{count(number, one, many)} {rest}"
    if report.missing and options.approve:
        yield "--approve never retires most of a file at once, a locked memory or one that denies."
    if report.carried:
        carried = count(report.carried, "memory keeps its", "memories keep their")
        yield f"This is an export, so {carried} approval."
    if report.unmerged:
        yield "An export only proposes, unless it is piped in. If it is your own, add --merge."
    if options.dry_run:
        return
    if report.erased:
        values = count(report.erased, "erased value is", "erased values are")
        yield f"{values} kept out of this store. Older backups and exports are not changed."
    if report.masked:
        yield f"{report.masked:,} had a secret masked. See: memdesk scan"
    if any(problem.finds for problem in report.problems):
        yield "The secrets are still in their files: rotate them. To see them: memdesk scan"
    if report.held and options.approve:
        why = "never approved, in an unnamed export, or able to deny"
        yield f"--approve does not reach {report.held:,}: {why}."
    if report.waiting:
        yield f"{report.waiting:,} waiting for review. Open memdesk to decide."
    # What a merge brings keeps its own source, and so does not answer to the export's name.
    is_plain = len(report.sources) == 1 and not report.merges
    # It would retire what is gone as well, which deserves a look.
    if report.waiting > report.held and is_plain and not report.missing:
        label = report.sources[0].label
        typed = "~/" + shlex.quote(label[2:]) if label.startswith("~/") else shlex.quote(label)
        yield f"Or approve this whole source now: memdesk approve --source {one_line(typed)}"
