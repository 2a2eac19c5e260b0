"""The Tidy pane: what has gone wrong in the store, with one key to mend each."""

from collections import Counter
from collections.abc import Mapping, Sequence
from dataclasses import replace
from functools import cached_property, partial
from typing import TYPE_CHECKING

from rich.text import Text

from memdesk.core.display import one_line
from memdesk.core.display.descriptions import amounts, deliveries, provenance, standing
from memdesk.core.model import Memory
from memdesk.core.model.activity import Delivered
from memdesk.core.model.review import TidyEntry, TidyItem, TidyKind
from memdesk.core.person import Decision
from memdesk.core.text.times import ago
from memdesk.tui.base_app import Announcement
from memdesk.tui.keys import bind
from memdesk.tui.panes.memory_pane import MemoryPane, badge_cell, last_part, title_of
from memdesk.tui.panes.pane import Act, subject_of
from memdesk.tui.text import (
    difference,
    labelled,
    line,
    lines,
    literal,
    paragraphs,
    prose,
    with_applicability,
    with_code,
)
from memdesk.tui.widgets import OptionalCell, RowCells

if TYPE_CHECKING:
    from memdesk.core.reader import TidyListing


_KINDS = {str(kind): kind for kind in TidyKind}
_LONGEST_IN_A_PAIR = 280
_NOTHING = """\
No memory here is outdated, in conflict, a duplicate or unused.

A memory appears in this list when a file, a make target, a script or an
identifier that it names leaves the repository, when another memory repeats
or contradicts it, or when agents have gone a month without being given it."""


class TidyPane(MemoryPane[TidyItem]):
    NAME = "tidy"
    QUERY_HINT = f"Words, a kind ({', '.join(TidyKind)}), type:lesson tag:db"
    BINDINGS = [
        bind("clear", "Keep", "Keep it, and list it no more", action="keep", footer=True),
        bind("retire", "Retire", "Retire it", footer=True),
        bind("approve", "Fix", "Put the new names into its text", action="fix", footer=True),
        bind("edit", "Edit", "Edit it", footer=True),
        bind("supersede", "Merge", "Keep only the second of a pair", action="merge", footer=True),
        bind("swap", "Swap the two of a pair"),
    ]

    def __init__(self) -> None:
        super().__init__()
        self._kinds: list[TidyKind] = []
        self._swapped: set[TidyEntry] = set()

    @cached_property
    def _survey(self) -> "TidyListing":
        return self.reader.survey()

    def memory_of(self, item: TidyItem) -> Memory:
        return item.memory

    def text_of(self, item: TidyItem) -> str:
        return "\n\n".join(each.text for each in (item.memory, item.other) if each)

    def read_query(self, typed: str) -> None:
        words = typed.split()
        super().read_query(" ".join(word for word in words if word not in _KINDS))
        self._kinds = [_KINDS[word] for word in words if word in _KINDS]

    def reload(self) -> None:
        def listed() -> list[TidyEntry]:
            self.reader.sync(thorough=is_first)
            return self._survey.entries(kinds, filters, self.app.scans.report_progress)

        def loaded(entries: list[TidyEntry]) -> None:
            keys = [entry for entry in entries if entry not in self.deciding]
            at = next((key for key in keys if self._as_shown(key).row == self.wanted_row), None)
            self.show(keys, at)

        kinds, filters = self._kinds, self.filters
        is_first = not self.is_loaded
        if is_first:
            self.set_title("Checking…")
        self.app.scans.run(listed, loaded, replaces=self.NAME)

    def read(self, keys: Sequence[TidyEntry]) -> Mapping[TidyEntry, TidyItem]:
        items = self._survey.items([self._as_shown(key) for key in keys])
        return dict(zip(keys, items, strict=True))

    def row(self, item: TidyItem) -> RowCells:
        if item.kind is TidyKind.OUTDATED:
            evidence = "renamed" if item.correction else "gone"
        elif item.kind is TidyKind.UNUSED:
            evidence = "lapsed" if item.delivered.times else "never"
        else:
            evidence = one_line(item.difference, 14)
        return RowCells(
            [badge_cell(item.kind)],
            with_code(line(item.memory.text)),
            [OptionalCell(evidence, "quiet")],
        )

    def describe(self, item: TidyItem) -> tuple[str, Text]:
        memory, keys = item.memory, self.app.keys
        if item.other and item.other_delivered:
            how = keys.fill_in("{supersede} keeps only the second · {swap} swaps them")
            first = self._one_of_a_pair(memory, item.delivered)
            if item.difference:
                first = lines(Text(f"Differs: {one_line(item.difference)}", "warning"), first)
            second = self._one_of_a_pair(item.other, item.other_delivered)
            return f"{item.kind} · {how}", paragraphs(first, second)
        body = prose(memory.text)
        if correction := item.correction:
            if correction.text and correction.text != memory.text:
                body = difference(memory.text, correction.text)
            if correction.paths and correction.paths != memory.paths:
                body = paragraphs(body, literal(f"Paths: {', '.join(correction.paths)}"))
            body.append(f"\n{keys['approve']} makes this correction", "quiet")
        use = ("Delivered", deliveries(item.delivered, self.now))
        facts = labelled(use, *provenance(memory, self.now))
        return title_of(memory), paragraphs(with_applicability(memory, body), facts)

    def when_empty(self) -> tuple[str, str]:
        return "Nothing to tidy", _NOTHING

    def selected(self, by_person: bool = False) -> None:
        super().selected()
        if self.is_loaded:
            kinds = Counter(key.kind for key in self.table.keys)
            self.set_title(amounts(kinds) if kinds else "0 items")

    def action_keep(self) -> None:
        def keep() -> Announcement:
            seen = [self._newest_own(item) for item in chosen.values()]
            self.person.keep(*seen)
            undo = partial(self.person.undo_keep, *seen)
            return self.app.undoable(f"Kept: {subject_of(memories)}", undo)

        chosen, memories = self.chosen(), self.targets()
        start = partial(self.change_and_move_on, keep, set(chosen), memories[0])
        self.confirm_if_many("Keep {} as they are?", memories, start)

    def action_fix(self) -> None:
        chosen = {key: item for key, item in self.chosen().items() if item.correction}
        if not chosen:
            self.refuse("No new name is known here, so there is no correction. {edit} edits it.")
        self._decide_items("Correct {}?", "Corrected", chosen, self.person.fix, retires=False)

    def action_merge(self) -> None:
        chosen = {key: item for key, item in self.chosen().items() if item.other}
        if not chosen:
            self.refuse("Only a pair can be merged. {retire} retires this one.")
        self._decide_items("Merge away {}?", "Merged away", chosen, self.person.merge)

    def action_retire(self) -> None:
        def retire(*items: TidyItem) -> Decision:
            return self.person.mark_stale(*(item.memory for item in items))

        self._decide_items("Retire {}?", "Retired", self.chosen(), retire)

    def action_swap(self) -> None:
        if self.selected_item().other is None:
            self.app.say("This item is not a pair, so there is nothing to swap.")
        self._swapped ^= {self.table.key}
        self.table.marks.pop(self.table.key, None)
        self.table.show(self.table.keys, by_person=True)

    def _as_shown(self, entry: TidyEntry) -> TidyEntry:
        return entry.swapped() if entry in self._swapped else entry

    def _one_of_a_pair(self, memory: Memory, delivered: Delivered) -> Text:
        facts = [memory.short_id, *standing(memory)]
        if memory.project is None:
            facts.append("global")
        facts += [
            last_part(memory.citation) or memory.author.name,
            ago(memory.created_at, self.now),
            f"delivered {deliveries(delivered, self.now)}",
        ]
        return lines(
            line(" · ".join(facts), "quiet"),
            Text(f"Under {one_line(memory.context)}", "quiet") if memory.context else None,
            # Both must be in sight on a small screen, and the view has the rest.
            with_applicability(memory, line(memory.text, most=_LONGEST_IN_A_PAIR)),
        )

    def _newest_own(self, item: TidyItem) -> TidyItem:
        """Find the item as this app's own changes left it, since a quick key may outrun them."""
        memory = replace(self.app.newest_own(item.memory), outdated=item.memory.outdated)
        return replace(item, memory=memory, other=item.other and self.app.newest_own(item.other))

    def _decide_items(
        self,
        question: str,
        verb: str,
        chosen: dict[TidyEntry, TidyItem],
        act: Act,
        retires: bool = True,
    ) -> None:
        """Apply `act` to the items, after asking if they hold several memories, and move on."""

        def act_on_items(*_: Memory) -> Decision:
            return act(*map(self._newest_own, chosen.values()))

        self.require_writable()
        memories, keys = self.memories_of(chosen), set(chosen)
        if retires:  # Whatever else was wrong with them goes too.
            rows = {memory.row for memory in memories}
            keys |= {key for key in self.table.keys if key.row in rows or key.other in rows}
        job = self.decision(verb, memories, act_on_items)
        start = partial(self.change_and_move_on, job, keys, memories[0])
        self.confirm_if_many(question, memories, start)
