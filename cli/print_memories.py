"""Prints memories, and what became of them, in the same way for every command."""

import textwrap
from collections.abc import Iterable, Sequence
from typing import TYPE_CHECKING

from memdesk.cli.caller_and_errors import Invocation
from memdesk.cli.output import FAILED, MOST_LISTED, REFUSED, Styled, out
from memdesk.core.display import json_shapes, one_line, visible
from memdesk.core.display.descriptions import (
    DIFF_TONES,
    DOUBT_MARK,
    applies,
    checks,
    first_few,
    mark_doubts,
    notice,
    outdated,
    outside_copies,
    place_of,
    short_ids,
    standing,
)
from memdesk.core.model import RETIRED, SHORT_ID, Memory, Outcome, Status, Written
from memdesk.core.model.secrets import Erasure, Span
from memdesk.core.text.times import ago

if TYPE_CHECKING:
    from memdesk.core.person import Decision

_LINE_LENGTH = 200


def print_heading(call: Invocation, memory: Memory, label: str = "") -> None:
    facts = [memory.type, memory.scope, memory.author.name, call.ago(memory.created_at)]
    marks = "".join(f"  {mark}" for mark in standing(memory))
    out.line((label, "bold"), (memory.short_id, "id"), details(facts), (marks, "warning"))


def details(facts: Iterable[str]) -> Styled:
    """The dim end of a line, with a dot between its facts."""
    return f"  {one_line(' · '.join(facts))}", "dim"


def print_memory(memory: Memory, most_lines: int, doubts: Sequence[Span] = ()) -> None:
    """Print a memory in a list: where it comes from, its text, and when it applies."""
    if place := place_of(memory):
        out.dim(f"  {place}")
    print_text(memory.text, most_lines, doubts)
    print_applicability(memory)


def print_memory_line(label: str, memory: Memory) -> None:
    out.line(f"{label} ", (memory.short_id, "id"), f"  {one_line(memory.text, 200)}")


def print_applicability(memory: Memory) -> None:
    """Print what a memory denies, where it applies, and what is outdated in it."""
    for label, value in (*checks(memory), *outdated(memory)):
        out.line((f"  {label}: ", "warning"), visible(value))
    for label, value in applies(memory):
        out.line((f"  {label}: ", "dim"), one_line(value, 20_000))


def print_text(text: str, most_lines: int | None = None, doubts: Sequence[Span] = ()) -> None:
    """Print stored text, with its doubts marked. The indent keeps it from passing for a heading."""
    lines = mark_doubts(text, doubts).replace("\r\n", "\n").rstrip("\n").split("\n")
    shown = "\n".join(lines[:most_lines])
    if most_lines:
        shown = shown[: most_lines * _LINE_LENGTH]
    # Every second part is a doubt.
    parts = DOUBT_MARK.split(textwrap.indent(shown, "  ", lambda _: True))
    out.line(*((part, "warning" if at % 2 else "") for at, part in enumerate(parts)))
    if shown != "\n".join(lines):
        out.dim("  … (memdesk show gives the rest)")


def print_table(pairs: Iterable[tuple[str, str | None]]) -> None:
    """Print labels and their values in two columns. A label with no value is left out."""
    for label, value in pairs:
        if value:
            out.line((f"{label:<13} ", "dim"), one_line(value, 20_000))


def print_written(call: Invocation, written: Written) -> None:
    """Say what became of a new memory, and which others it is like."""
    memory = written.memory
    message = _outcome(call, written)
    out.line((memory.short_id, "id"), f"  {message}")
    if written.outcome is Outcome.DECLINED:
        call.exit_code = REFUSED
    else:
        print_applicability(memory)
    verb = "Masked and flagged" if memory.tier.is_scratch else "Stored as written"
    for find in written.finds:
        what = find.kind if find.sure else "a possible secret"
        out.warning(f"{verb}: {what} {find.place}.")
    if not written.finds:
        print_doubted([memory])
    elif not memory.tier.is_scratch:
        who = "A person can mask it or clear" if call.shell else "Mask it or clear"
        out.line(f"{who} the doubt: memdesk scan")
    out.json(json_shapes.of_written(written) | {"message": message})
    if related := call.reader.notices(written):
        for each in related:
            out.warning(notice(each))
            out.line(f"  {one_line(each.memory.text, 300)}")
        out.line(_how_to_correct(call, memory, related[0].memory))
        out.json({"related": list(map(json_shapes.of_related, related))})


def _how_to_correct(call: Invocation, new: Memory, old: Memory) -> str:
    """The command that makes the new memory replace the old one, for whoever is calling."""
    if not call.shell:
        return f"If it takes that one's place: memdesk supersede {old.short_id} {new.short_id}"
    if new.valid:
        return f"To correct that one: memdesk fact update {old.short_id} VALUE"
    return f"To correct that one, send yours again with --replaces {old.short_id}"


def _outcome(call: Invocation, written: Written) -> str:
    """Say in a phrase whether a memory was saved, queued or declined, and why."""
    memory = written.memory
    why = call.shell.why if call.shell else ""
    if written.outcome is Outcome.DECLINED:
        reason = f": {memory.review_reason}" if memory.review_reason else "."
        return f"not saved. {memory.reviewed_by or 'A person'} rejected this text before{reason}"
    if written.outcome is Outcome.QUEUED:
        return f"saved for review: {why}" if why else "queued for review"
    if memory.status is Status.STALE:
        return "retired: it was this session's scratch"
    if written.outcome is Outcome.DUPLICATE:
        is_waiting = memory.status is Status.PENDING
        return "already waiting for review" if is_waiting else f"already stored, as {memory.tier}"
    expiry = f", expires {ago(memory.expires_at, memory.created_at)}" if memory.expires_at else ""
    if why and memory.tier.is_scratch:
        return f"saved as scratch for this agent session only{expiry}: {why}"
    where = f"for {memory.scope}" if memory.project else "globally"
    return f"saved {where}{expiry}"


def print_changed(verb: str, memories: Sequence[Memory]) -> None:
    """List the memories that a person's decision changed."""
    for memory in memories:
        print_memory_line(verb, memory)
        if memory.status not in RETIRED:
            print_applicability(memory)
    print_doubted([memory for memory in memories if memory.status is Status.ACTIVE])
    out.json({"items": list(map(json_shapes.of_memory, memories))})


def print_lifted(decision: "Decision") -> None:
    """Name each denial that a decision has ended."""
    for each in decision.lifted:
        out.line(("  No longer enforced: ", "warning"), visible(each))


def mend_rule_files(
    call: Invocation, corrected: Sequence[Memory], write_back: bool = False, dry_run: bool = False
) -> None:
    """Write a change into the rule files, or say that they have the old words."""
    person = call.person("write to a rule file")
    plans = person.write_backs(corrected)
    files = [{"file": it.file, "diff": it.diff, "problem": it.problem} for it in plans]
    out.json({"files": files})
    if dry_run:
        out.line("Dry run: nothing was changed.")
    for each in plans:
        if each.problem:
            out.note(each.problem)
            if write_back:
                call.exit_code = FAILED
        elif write_back or dry_run:
            out.line((each.file, "bold"))
            for line in each.diff:
                out.line((line, DIFF_TONES.get(line[0], "dim")))
            if not dry_run:
                person.write_back(each)
                out.line(f"Wrote {each.file}.")
        else:
            mend = "; ".join(f"memdesk edit {it} --write-back" for it in each.memory_ids)
            out.warning(f"{each.file} still has the old words. Mend it: {mend}")
    if (write_back or dry_run) and not plans:
        out.line("No rule file here has old words of it. For the shared file, run memdesk share.")


def print_doubted(memories: Sequence[Memory], lead: str = "A possible secret is in") -> None:
    """Name those of the memories that may hold a secret, if any do."""
    if held := [memory for memory in memories if memory.doubted]:
        out.warning(f"{lead} {short_ids(held)}.")
        out.line("Mask it or clear the doubt: memdesk scan")


def print_erased(call: Invocation, verb: str, erasure: Erasure) -> None:
    """Report a purge or a masking. It counts as failed while the store holds a copy."""
    summary = f"{verb} {_id_list(erasure.ids)}, in the store, its history and its indexes."
    out.result(summary, ids=erasure.ids, copies=erasure.copies)
    print_outside_copies(erasure)
    if erasure.copies:
        out.note(
            f"memdesk: A copy remains, in {_id_list(erasure.copies)}. "
            "Look at it with memdesk show, then purge it too."
        )
        call.exit_code = FAILED


def print_outside_copies(erasure: Erasure) -> None:
    """List the backups and files that an erasure cannot reach."""
    for line in outside_copies(erasure):
        out.warning(line)
    out.json({"backups": erasure.backups, "files": erasure.files})


def _id_list(ids: Sequence[str]) -> str:
    return first_few([each[:SHORT_ID] for each in ids], MOST_LISTED)
