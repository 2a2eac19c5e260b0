"""Listing what has gone wrong in the store, and mending it."""

from collections import Counter
from collections.abc import Sequence

from memdesk.cli import options
from memdesk.cli.caller_and_errors import Invocation
from memdesk.cli.help_and_parsing import command, flag, option
from memdesk.cli.output import out
from memdesk.cli.print_memories import mend_rule_files, print_changed, print_heading, print_memory
from memdesk.core.display import count, json_shapes, one_line
from memdesk.core.display.descriptions import amounts, deliveries
from memdesk.core.errors import InvalidInput, NotFound
from memdesk.core.model import Memory
from memdesk.core.model.review import TidyEntry, TidyItem, TidyKind

_LINES = 4
_KINDS = ", ".join(TidyKind)
_DONE = {"keep": "Kept", "fix": "Corrected", "merge": "Merged", "retire": "Retired"}
_KINDS_BY_VERB = {"fix": (TidyKind.OUTDATED,), "merge": (TidyKind.CONFLICT, TidyKind.DUPLICATE)}


@command()
def tidy(
    call: Invocation,
    ids: list[str] = options.OPTIONAL_IDS,
    kinds: list[str] = option("--kind KIND", _KINDS, default=()),
    keep: bool = flag("--keep", "They are right: list them no more."),
    fix: bool = flag("--fix", "Put the new names into their text."),
    merge: bool = flag("--merge", "Let each pair's other stay."),
    retire: bool = flag("--retire", "Mark them stale."),
    reopen: bool = flag("--reopen", "Take a --keep back."),
    limit: int = options.limit(0),
) -> None:
    """List memories that are outdated, conflict, repeat one another or go unused.

    To act on some, give their ids or a --kind. Of a pair, the one that you name is the one to go.
    """
    flags = {"keep": keep, "fix": fix, "merge": merge, "retire": retire, "reopen": reopen}
    verbs = [name for name, is_given in flags.items() if is_given]
    verb = verbs[0] if verbs else ""
    wanted = [TidyKind.parse(kind) for kind in options.split_commas(kinds)]
    if len(verbs) > 1:
        raise InvalidInput(f"Give --{verb} or --{verbs[1]}, not both.")
    if reopen and not ids:
        raise InvalidInput("Give the ids to reopen.")
    if verb and not (ids or wanted):
        raise InvalidInput(f"Give the ids to {verb}, or a --kind.")
    person = call.person("tidy the store") if verb else None
    named = call.memories(ids)
    if person and reopen:
        person.reopen(*named)
        print_changed("Reopened", named)
        return
    call.reader.sync(thorough=True)
    survey = call.reader.survey()
    suited = _KINDS_BY_VERB.get(verb, tuple(TidyKind))
    with out.progress() as progress:
        entries = survey.entries(wanted or suited, None, progress)
    entries = [it for it in entries if it.kind in suited]
    if named:
        entries = [it for memory in named for it in _entries_of(memory.row, entries, merge)]
    items = survey.items(entries[: limit or None])
    if person is None:
        _print_items(call, items, entries)
        return
    for memory in named:
        if all(memory.row != each.row for each in entries):
            raise NotFound(
                f"{memory.short_id} has no item to {verb}. List the items with: memdesk tidy"
            )
    if not (named or keep):  # One locked memory must not hold up a whole kind.
        if locked := dict.fromkeys(it.memory.short_id for it in items if it.memory.is_locked):
            out.note(f"Left as they are, since they are locked: {' '.join(locked)}")
        items = [item for item in items if not item.memory.is_locked]
    changed: Sequence[Memory]
    if keep:
        person.keep(*items)
        changed = call.memories(dict.fromkeys(item.memory.id for item in items))
    elif retire:
        changed = person.mark_stale(*(item.memory for item in items)).memories
    elif merge:
        changed = person.merge(*items).memories
    else:
        changed = person.fix(*(item for item in items if named or item.correction)).memories
    print_changed(_DONE[verb], changed)
    mend_rule_files(call, changed)
    if not changed:
        out.line(f"There is nothing to {verb}.")


def _entries_of(row: int, entries: Sequence[TidyEntry], only_one: bool) -> list[TidyEntry]:
    """The entries that are about one memory. In a pair, that memory is put first."""
    own = [entry for entry in entries if entry.row == row]
    own += [entry.swapped() for entry in entries if entry.other == row]
    return own[:1] if only_one else own


def _print_items(call: Invocation, items: Sequence[TidyItem], entries: Sequence[TidyEntry]) -> None:
    now = call.reader.now()
    records = []
    for item in items:
        record = json_shapes.of_stored(item.memory, item.delivered) | {"kind": item.kind}
        print_heading(call, item.memory, f"{item.kind}  ")
        print_memory(item.memory, _LINES)
        if correction := item.correction:
            record |= {"corrected": correction.text, "corrected_paths": correction.paths}
            if correction.text != item.memory.text:
                out.line(("  Corrected: ", "good"), one_line(correction.text or "", 2000))
        out.dim(f"  Delivered: {deliveries(item.delivered, now)}")
        if item.other and item.other_delivered:
            other = json_shapes.of_stored(item.other, item.other_delivered)
            record |= {"other": other, "difference": item.difference or None}
            print_heading(call, item.other, "with  ")
            print_memory(item.other, _LINES)
            out.dim(f"  Delivered: {deliveries(item.other_delivered, now)}")
        if item.difference:
            out.line(("  Differs: ", "warning"), one_line(item.difference))
        out.line()
        records.append(record)
    if entries:
        kinds = amounts(Counter(entry.kind for entry in entries))
        out.line(f"{count(len(entries), 'item')}: {kinds}.")
        out.line("Decide with: memdesk tidy ID --keep, --fix, --merge or --retire")
    else:
        out.line("Nothing to tidy.")
    out.json({"items": records})
