"""Erasing one value, such as a secret, from the whole store, and keeping it from coming back."""

import json
import re
from collections.abc import Iterable, Iterator, Sequence
from contextlib import suppress
from dataclasses import replace
from datetime import datetime
from pathlib import Path
from urllib.parse import quote

from memdesk.core.desk import Change, Desk
from memdesk.core.display import count
from memdesk.core.errors import ChangedMeanwhile, CopyRemains, InvalidInput, NotAllowed
from memdesk.core.memories import purge_memory, write_path
from memdesk.core.memories.purge_memory import forget_traces
from memdesk.core.model import Actor, Memory
from memdesk.core.model.activity import Action, Run
from memdesk.core.model.secrets import Erasure, Finding, Occurrence
from memdesk.core.secrets import guard
from memdesk.core.secrets.guard import Screening
from memdesk.core.secrets.masking import MARKER_PATTERN, MARKER_START, marker
from memdesk.core.store import (
    byte_search,
    finding_rows,
    memory_rows,
    run_rows,
    scrubbing,
    source_rows,
    store_files,
)
from memdesk.core.store.database import Connection
from memdesk.core.store.scrubbing import Cell
from memdesk.core.text.limits import LONGEST_VALUE
from memdesk.core.text.similarity import folded_hash

KIND = "value"
MARKER = marker(KIND)
SHORTEST_VALUE = 6

_ANY_MARKER = re.compile(f"({MARKER_PATTERN})")
_SHORT_HEX = re.compile(r"[0-9a-fA-F]{1,15}")

# Plain words that are in more memories than this are the project's vocabulary.
_MOST_FOR_WORDS = 10
_QUOTED = 20
_FIELD_NAMES = {"context": "heading", "author_name": "author", "review_reason": "reason"}
_TABLE_NAMES = {
    **dict.fromkeys(("memories", "revisions", "facts"), "memory"),
    "runs": "run",
    "findings": "the secret report",
    "backups": "backups' names",
    **dict.fromkeys(("events", "showings"), "the audit log"),
    **dict.fromkeys(("projects", "project_keys"), "projects' names"),
    **dict.fromkeys(("sources", "source_copies", "source_items"), "followed files' names"),
    **dict.fromkeys(("noted_names", "name_verdicts"), "the files that memories name"),
}

EarlierTexts = Sequence[tuple[datetime, str]]
"""A memory's earlier texts, each with when it was replaced, the oldest first."""

# With less text around the marker, another file's note could fit it by chance.
_TELLING = 16
_FROM_THE_TEXT = {"text", "text under its heading", "fact", "value"}


class GivenValue:
    """A value to erase, which matches in any letter case and as JSON and URLs spell it."""

    def __init__(self, text: str) -> None:
        self.text = text
        lines = text.replace("\r\n", "\n")
        plain = {text, lines, lines.replace("\n", "\r\n"), " ".join(text.split())}
        escaped = {
            json.dumps(it, ensure_ascii=only)[1:-1] for it in plain for only in (True, False)
        }
        forms = plain | escaped | {it.replace("/", "\\/") for it in escaped}
        forms |= {quote(text, safe=""), *(it.casefold() for it in plain)}
        self.forms = sorted(forms, key=len, reverse=True)
        self._folded = {form.casefold() for form in forms}
        self._pattern = re.compile("|".join(map(re.escape, self.forms)), re.IGNORECASE)

    @property
    def could_be_in_an_id(self) -> bool:
        """Whether an id could hold it by chance, as one in a large store holds a six-digit code."""
        return bool(_SHORT_HEX.fullmatch(self.text))

    @property
    def is_plain_words(self) -> bool:
        return "".join(self.text.split()).isalpha() and self.text[1:] == self.text[1:].lower()

    def is_in(self, text: str) -> bool:
        folded = text.casefold()  # Many times quicker than the pattern, and most texts end here.
        return any(form in folded for form in self._folded) and bool(self._pattern.search(text))

    def masked(self, text: str) -> str:
        return self._pattern.sub(MARKER, text) if self.is_in(text) else text

    def masked_excerpt(self, excerpt: str) -> str:
        """Mask the value in an excerpt, also where the excerpt was cut in the middle of it."""
        excerpt = self.masked(excerpt)
        for size in range(min(len(self.text), len(excerpt)), SHORTEST_VALUE - 1, -1):
            if excerpt.endswith(f"{self.text[:size]}…"):
                excerpt = f"{excerpt[: -size - 1]}{MARKER}…"
            if excerpt.startswith(f"…{self.text[-size:]}"):
                excerpt = f"…{MARKER}{excerpt[size + 1 :]}"
        return excerpt


def behind_markers(masked: str, original: str) -> Iterator[GivenValue]:
    """The values that were erased from a text, as an unmasked copy of that text shows them."""
    if MARKER not in masked or masked == original:
        return
    for text in dict.fromkeys(_gaps(masked, original)):
        try:
            yield checked_value(text)
        except InvalidInput:
            continue


def _gaps(masked: str, original: str) -> list[str]:
    """The parts of `original` that stand where `masked` has the marker of an erased value."""
    # Mostly one value stands behind every marker, and then its length is known.
    around = masked.split(MARKER)
    size = (len(original) - sum(map(len, around))) // (len(around) - 1)
    value = original[len(around[0]) :][: max(size, 0)]
    if value.join(around) == original:
        return [value]
    first, *rest = _ANY_MARKER.split(masked)
    if not original.startswith(first) or not original.endswith(rest[-1]):
        return []
    gaps, start = [], len(first)
    for at in range(0, len(rest), 2):
        after, is_last = rest[at + 1], at + 2 == len(rest)
        end = len(original) - len(after) if is_last else original.find(after, start + 1)
        if end <= start:
            return []
        if rest[at] == MARKER:
            gaps.append(original[start:end])
        start = end + len(after)
    return gaps


def checked_value(text: str) -> GivenValue:
    """The value that a person typed, or an error if it cannot safely be erased everywhere."""
    text = text.strip()
    if len(text) < SHORTEST_VALUE:
        raise InvalidInput(
            f"A value of under {SHORTEST_VALUE} characters would match inside ordinary words. "
            "Give it with the text beside it, as in pin=1234, or purge the memory."
        )
    if len(text) > LONGEST_VALUE:
        raise InvalidInput(
            f"The value is over {LONGEST_VALUE // 1024} KiB. Give one secret at a time."
        )
    if text.encode(errors="replace").decode() != text or "\0" in text:
        raise InvalidInput(
            "The value is not UTF-8 text, so no memory can hold it. Check its source."
        )
    if MARKER_START in text.casefold() or text.casefold() in MARKER:
        raise InvalidInput("That is what memdesk puts in a secret's place. Give the secret itself.")
    return GivenValue(text)


def found_value(change: Change, finding: Finding) -> tuple[Memory, Screening]:
    """The memory behind a doubt or a rescan's find, screened for that one value."""
    if not finding.state.is_stored or finding.memory is None:
        raise NotAllowed(
            "That value was never stored, so there is nothing to mask or to declare harmless. "
            "Clear the finding instead."
        )
    memory = memory_rows.get(change.db, finding.memory)
    screening = change.desk.guard.screen_stored(change.db, memory)
    if finding.find not in screening.finds:
        raise ChangedMeanwhile("The memory has changed since that scan. Scan again.")
    return memory, screening.restricted_to({screening.value(finding.find.number)})


def mask_memory(change: Change, memory: Memory, screening: Screening) -> Memory:
    """Mask what `screening` found in a stored memory and in its earlier texts."""
    mask_history(change, memory, screening)
    masked = guard.with_fields(memory, screening.masked)
    kinds = ", ".join(dict.fromkeys(screening.kinds.values()))
    masked = write_path.apply(change, Action.SECRET_MASKED, masked, detail=kinds)
    del change.touched[memory.id]  # There is no undo for it.
    return masked


def mask_history(change: Change, memory: Memory, screening: Screening) -> None:
    """Mask what `screening` found in a memory's earlier texts, and forget their hashes."""
    fields = screening.masked
    for position, revision in enumerate(memory_rows.revisions(change.db, memory.id), 1):
        memory_rows.rewrite_revision(change.db, revision, fields[guard.revision_field(position)])
    source_rows.forget_digests(change.db, memory.id)
    forget_traces(change, memory)


def locate_value(desk: Desk, value: GivenValue, *, to_erase: bool) -> Erasure:
    """Find a value in the store, its backups and the followed files. Nothing is changed.

    With `to_erase`, a value that `erase_value` would refuse is refused now, before anyone is asked.
    """

    def is_in_rows(backup: Connection) -> bool:
        # The bytes of a long text lie in several pages, and a value may straddle two.
        cells = scrubbing.matching_cells(backup, value.is_in)
        return any(cell.is_free_text or not value.could_be_in_an_id for cell in cells)

    with desk.database.read() as db:
        cells = _erasable_cells(db, value) if to_erase else _free_text_cells(db, value)
        occurrences = _occurrences(desk, db, value, cells)
        backups = store_files.list_backups(db, desk.database.files)
        followed = source_rows.all_files(db)
    holding = _files_holding([*backups, *followed], value)
    backups = [it for it in backups if it in holding or purge_memory.backup_holds(it, is_in_rows)]
    files = [it for it in followed if it in holding]
    return Erasure(
        backups=_masked_paths(backups, value),
        files=_masked_paths(files, value),
        occurrences=occurrences,
    )


def erase_finding(desk: Desk, actor: Actor, finding: Finding) -> Erasure:
    """Erase a value that the guard found, and say where it still stands.

    A sure find is masked by its kind. A doubt and the other holders get `MARKER`, by which an
    import, a merge or a restore knows an erased value.
    """
    is_erased_everywhere = False
    with desk.change(actor) as change:
        memory, found = found_value(change, finding)
        (text,) = found.kinds
        value = GivenValue(text)
        if found.doubted:  # The guard would let it in again.
            found = _as_screening(change.db, memory, value)
        mask_memory(change, memory, found)
        # Nobody is asked first, so a short value or an ordinary word stays in the other memories.
        with suppress(InvalidInput):
            if not checked_value(text).is_plain_words:
                erase_value(change, value)
                is_erased_everywhere = True
    if is_erased_everywhere:
        verify_erased(desk, value)
    else:
        scrubbing.finish_scrub(desk.database)
    left = locate_value(desk, value, to_erase=False)
    copies = tuple(each.id for each in left.occurrences if each.id)
    return replace(left, ids=(memory.id,), copies=copies)


def erase_value(change: Change, value: GivenValue) -> None:
    """Mask a value in every memory, run and other record of the store.

    Call `finish_scrub` or `verify_erased` once the change is committed.
    """
    db = change.db
    cells = _erasable_cells(db, value)
    runs = dict.fromkeys(it.owner for it in cells if it.owner and it.table == "runs")
    memories = dict.fromkeys(it.owner for it in cells if it.owner and it.table != "runs")
    # First, so that the guard does not pass a text for what is about to go.
    was_harmless = guard.forget_harmless(db, value.text)
    for memory_id in memories:
        memory = memory_rows.get(db, memory_id)
        mask_memory(change, memory, _as_screening(db, memory, value))
    for run_id in runs:
        if run := run_rows.find(db, run_id):
            _mask_run(change, run, value)
    finding_rows.rewrite_excerpts(db, finding_rows.list_findings(db), value.masked_excerpt)
    if cells or was_harmless:
        amount = f"{count(len(memories), 'memory', 'memories')}, {count(len(runs), 'run')}"
        change.log(Action.VALUE_ERASED, detail=amount)
        # Last, since the events just logged carry names too.
        scrubbing.rewrite_cells(db, _free_text_cells(db, value), value.masked)
    scrubbing.forget_hashes(db, folded_hash(value.text))
    scrubbing.schedule_scrub(db)


def _as_screening(db: Connection, memory: Memory, value: GivenValue) -> Screening:
    """A memory and its earlier texts, as if the guard had found this value and masked it."""
    fields = guard.stored_fields(db, memory)
    masked = {name: value.masked(text) for name, text in fields.items()}
    return Screening(masked, {"": KIND}, {})


def verify_erased(desk: Desk, value: GivenValue) -> None:
    """Scrub the store's files, and raise if a row or a file other than a backup still holds a
    value.
    """
    scrubbing.finish_scrub(desk.database)
    files = desk.database.files
    # All that was whole has been taken in, so these are the halves that a kill left.
    for leftover in _files_holding(list(files.spool.glob("*")), value):
        leftover.unlink(missing_ok=True)
    with desk.database.read() as db:
        is_stored = bool(_free_text_cells(db, value))
        backups = {files.backups, *store_files.list_backups(db, files)}
    beside = [it for it in files.database.parent.iterdir() if files.include(it)]
    own = [each for it in beside if it not in backups for each in (it, *it.rglob("*"))]
    holding = _files_holding([it for it in own if it.is_file()], value)
    if is_stored and not holding:
        holding = [files.database]
    if holding:
        remains = _masked_paths(holding, value)
        raise CopyRemains(
            f"The value was erased, but a copy remains in {', '.join(map(str, remains))}. "
            "Stop whatever still writes it, and erase it again."
        )


def _erasable_cells(db: Connection, value: GivenValue) -> list[Cell]:
    """The cells that hold a value, or an error if erasing it would damage ordinary content."""
    cells = list(scrubbing.matching_cells(db, value.is_in))
    is_own = not value.could_be_in_an_id and not all(cell.is_free_text for cell in cells)
    if is_own or value.is_in(scrubbing.schema_text(db)):
        raise InvalidInput(
            "That is one of memdesk's own words or ids, so it cannot be erased from the store. "
            "Give it with the text beside it, or purge the memory."
        )
    free = [cell for cell in cells if cell.is_free_text]
    holders = len({cell.owner for cell in free if cell.owner and cell.table != "runs"})
    if value.is_plain_words and holders > _MOST_FOR_WORDS:
        raise InvalidInput(
            f"That is ordinary text, which {holders:,} memories hold, so nothing was erased. "
            "Give it with the text beside it, as in password=VALUE."
        )
    return free


def _free_text_cells(db: Connection, value: GivenValue) -> list[Cell]:
    return [cell for cell in scrubbing.matching_cells(db, value.is_in) if cell.is_free_text]


def _occurrences(
    desk: Desk, db: Connection, value: GivenValue, cells: list[Cell]
) -> tuple[Occurrence, ...]:
    """The places that hold a value: first memories, then runs, then the other records."""
    cells.sort(key=lambda it: (not it.owner, it.table == "runs", it.table != "memories"))
    groups: dict[tuple[str, str | None], list[Cell]] = {}
    for cell in cells:
        holder = _TABLE_NAMES.get(cell.table, cell.table)
        groups.setdefault((holder, cell.owner), []).append(cell)
    found: list[Occurrence] = []
    for (holder, owner), held in groups.items():
        names = (
            "earlier text" if it.table == "revisions" else _FIELD_NAMES.get(it.column, it.column)
            for it in held
        )
        excerpt = ""
        if owner and len(found) < _QUOTED:
            # The text around it may hold another secret.
            excerpt = _around_marker(desk.guard.mask(db, value.masked(str(held[-1].content))))
        found.append(Occurrence(holder, owner, tuple(dict.fromkeys(names)), excerpt))
    return tuple(found)


def _around_marker(text: str) -> str:
    before, marked, after = text.partition(MARKER)
    if len(before) > 30:
        before = "…" + before[-30:]
    if len(after) > 24:
        after = after[:24] + "…"
    return before + marked + after


def _mask_run(change: Change, run: Run, value: GivenValue) -> None:
    """Mask a value in a captured run, and renew its fingerprint if the value was part of that."""
    from memdesk.core.text.error_fingerprints import fingerprint

    db = change.db
    fields = {name: value.masked(getattr(run, name)) for name in ("command", "output", "folder")}
    if run.failure:
        new = fingerprint(fields["command"], fields["output"])
        # A fingerprint that the value had no part in stays, and so its group stays whole.
        if new != fingerprint(run.command, run.output) or value.is_in(run.headline):
            fields |= {"failure": new.key, "headline": new.headline}
    run_rows.rewrite(db, run.id, fields)
    if run.failure and "failure" in fields:
        scrubbing.move_failure(db, run.failure, fields["failure"])
    change.log(Action.SECRET_MASKED, other=run.id, detail=KIND)


def _files_holding(files: list[Path], value: GivenValue) -> list[Path]:
    if not files:
        return []
    return byte_search.files_holding(files, value.forms, outside_ids=value.could_be_in_an_id)


def _masked_paths(paths: Iterable[Path], value: GivenValue) -> tuple[Path, ...]:
    """The paths as they may be shown: a file's name can hold the value too."""
    return tuple(Path(value.masked(str(path))) for path in paths)


class ErasedValues:
    """The values that were erased from one copy of a store and that another copy still holds.

    The store keeps no record of an erased value. But where a copy of a text still holds it, the
    masked text shows which part that was. The values are held only until they are erased.
    """

    def __init__(self) -> None:
        self.values: dict[str, GivenValue] = {}

    def compare(self, pairs: Iterable[tuple[str, str]], words_too: bool = True) -> list[GivenValue]:
        """Learn values from pairs of texts, of which either may be the masked one."""
        found = {
            value.text: value
            for one, other in pairs
            for value in (*behind_markers(one, other), *behind_markers(other, one))
            if words_too or not value.is_plain_words
        }
        self.values |= found
        return list(found.values())

    def compare_runs(self, ours: Run, theirs: Run) -> None:
        """Learn values from two copies of a run. A compacted output is another text."""
        self.compare([(ours.command, theirs.command), (ours.folder, theirs.folder)])
        if ours.compacted_by == theirs.compacted_by:
            self.compare([(ours.output, theirs.output)])

    def compare_salvaged(self, masked: str, original: str) -> None:
        """Learn values from a text out of a damaged store, if it is surely the same text."""
        if _is_telling(masked, list(behind_markers(masked, original))):
            self.compare([(masked, original)])

    def compare_stores(self, db: Connection, other: Connection) -> None:
        """Learn values from another store's copies of what is masked in this one."""
        for ours in _with_erased_values(db):
            if theirs := memory_rows.find(other, ours.id):
                self.compare_memories(db, ours, theirs, _earlier_texts(other, ours.id))
        for run in run_rows.containing(db, MARKER):
            if copy := run_rows.find(other, run.id):
                self.compare_runs(run, copy)

    def compare_memories(
        self, db: Connection, ours: Memory, theirs: Memory, earlier: EarlierTexts
    ) -> list[GivenValue]:
        """Learn values from two copies of a memory. `earlier` belongs to `theirs`."""
        own = _earlier_texts(db, ours.id)
        pairs = _same_versions(ours, own, theirs, earlier)
        # Two machines have edited one text, so two rival wordings may have been paired.
        has_forked = any(len({text for _, text in it}) < len(it) for it in (own, earlier))
        return self.compare(pairs, words_too=not has_forked)

    def erase(self, change: Change) -> int:
        """Erase the learnt values from a store, and return how many are now gone."""
        erased = 0
        for value in self.values.values():
            with suppress(InvalidInput):  # In this store it is too common to erase.
                erase_value(change, value)
                erased += 1
        return erased


def mask_for_merge(change: Change, ours: Memory, values: list[GivenValue]) -> bool:
    """Mask values in this store's copy of a memory, and return whether it held any.

    It takes no version of its own, since the merge is about to bring the other store's.
    """
    is_masked = False
    for value in values:
        screening = _as_screening(change.db, ours, value)
        if screening.fields != guard.stored_fields(change.db, ours):
            mask_history(change, ours, screening)
            masked = guard.with_fields(ours, screening.masked)
            wanted = write_path.Admitted(masked, ())
            ours = write_path.apply(change, Action.MERGED, wanted, detail="an erased value")
            is_masked = True
    return is_masked


def _with_erased_values(db: Connection) -> list[Memory]:
    """The memories that a value was erased from."""
    masked = scrubbing.masked_memories(db)
    return [
        it for it in masked if any(MARKER in text for text in guard.stored_fields(db, it).values())
    ]


class MaskedNotes:
    """The notes that a value was erased from, for masking them when their file is read again."""

    def __init__(self, db: Connection) -> None:
        self._forms = [
            replace(memory, text=text)
            for memory in _with_erased_values(db)
            for text in (memory.text, *(it.text for it in memory_rows.revisions(db, memory.id)))
        ]

    def in_headings(self, notes: Iterable[tuple[str | None, str]]) -> list[GivenValue]:
        """What was erased from the headings of a file. Each note comes as its heading and text."""
        known = [(it.context, it.text) for it in self._forms if it.context and MARKER in it.context]
        recovered = ErasedValues()
        recovered.compare(
            (masked, heading)
            for heading, text in notes
            for masked, own in known
            if heading and (own == text or any(behind_markers(own, text)))
        )
        return list(recovered.values.values())

    def masked(self, note: Memory) -> Memory:
        """A note from a file, without the values that were erased from its stored copy."""
        for known in self._forms:
            values = list(behind_markers(known.text, note.text))
            if known.text == note.text or (values and _is_same_note(known, note, values)):
                for one, other in _labels(known, note):
                    values += behind_markers(one, other)
                for value in values:
                    fields = {name: value.masked(it) for name, it in guard.fields_of(note).items()}
                    note = guard.with_fields(note, fields)
        return note


def _is_same_note(known: Memory, note: Memory, values: list[GivenValue]) -> bool:
    is_in_its_place = (known.source, known.place) == (note.source, note.place)
    return is_in_its_place or _is_telling(known.text, values)


def _is_telling(masked: str, values: list[GivenValue]) -> bool:
    """Whether enough text surrounds the markers to show that two texts are the same note."""
    are_words = any(len(value.text.split()) > 1 for value in values)
    return len(masked.replace(MARKER, "")) >= _TELLING and not are_words


def _labels(one: Memory, other: Memory) -> Iterator[tuple[str, str]]:
    """Pair up the tags, paths, heading and other short fields of two copies of a memory."""
    ours, theirs = guard.fields_of(one), guard.fields_of(other)
    for name in sorted(ours.keys() & theirs.keys() - _FROM_THE_TEXT):
        pair = ours[name], theirs[name]
        # A label that is all marker fits any other, so the rest must show that none was changed.
        if MARKER not in pair or (one.text == other.text and len(one.tags) == len(other.tags)):
            yield pair


def _same_versions(
    ours: Memory, own: EarlierTexts, theirs: Memory, earlier: EarlierTexts
) -> Iterator[tuple[str, str]]:
    """Pair up the texts of two copies of a memory that were once the same text.

    A later wording is left out, since it might fit the marker by chance.
    """
    there = {round(at.timestamp(), 3): text for at, text in earlier}
    here = {round(at.timestamp(), 3): text for at, text in own}
    shared = here.keys() & there.keys()
    yield from ((here[at], there[at]) for at in shared)
    last = max(shared, default=0)
    yield (
        next((text for at, text in here.items() if at > last), ours.text),
        next((text for at, text in there.items() if at > last), theirs.text),
    )
    # Labels keep no history, and only their surroundings tell an erased one from a changed one.
    yield from (pair for pair in _labels(ours, theirs) if MARKER not in pair)


def _earlier_texts(db: Connection, memory_id: str) -> EarlierTexts:
    return [(each.replaced_at, each.text) for each in memory_rows.revisions(db, memory_id)]
