"""The Review pane: one key makes one decision, and moves on."""

import time
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from dataclasses import replace
from datetime import datetime
from functools import partial
from typing import Any

from rich.text import Text
from textual.binding import Binding

from memdesk.core.display import count, one_line
from memdesk.core.display.descriptions import (
    backtested,
    evidence,
    is_readable_as_a_diff,
    origins,
    place_of,
    provenance,
    relabelling,
    said,
    short_ids,
    span,
)
from memdesk.core.errors import MemdeskError, NotAllowed
from memdesk.core.model import SHARED_FILE, Memory, Status, Tier
from memdesk.core.model.queries import Filters
from memdesk.core.model.review import (
    Backtest,
    Decided,
    ProposalKind,
    ProposedChange,
    Related,
    Relation,
    Selection,
    with_near_copies_together,
)
from memdesk.core.text import limits
from memdesk.core.text.times import ago
from memdesk.tui.base_app import Announcement, KeyIgnored
from memdesk.tui.dialogs import PICKER_ROWS, MemoryPicker, Prompt, TextPage
from memdesk.tui.keys import bind
from memdesk.tui.panes.memory_pane import (
    MOST_NAMED,
    SectionedPane,
    badge_cell,
    last_part,
    title_of,
)
from memdesk.tui.panes.pane import Act, Pane, count_memories, has_words
from memdesk.tui.sections import Files, Section
from memdesk.tui.text import (
    and_more,
    applicability,
    difference,
    labelled,
    line,
    lines,
    paragraphs,
    prose,
    with_applicability,
    with_code,
)
from memdesk.tui.widgets import OptionalCell, RowCells

# A key that was already on its way when another process swapped the proposal is not a decision.
REACTION_SECONDS = 1.5
# So few near-copies stand in view together, and are one decision.
_COPIES_AT_A_GLANCE = 3
_MOST_TARGETS_LISTED = 100
_BACKTESTED_AT_ONCE = 1000
# A heading and three quotes. More would push the backtest off a small screen.
_QUOTE_ROWS = 4
_BADGES = {
    ProposalKind.PROMOTION: "promote",
    ProposalKind.REPLACEMENT: "replaces",
    ProposalKind.RETRACTION: "disputes",
    ProposalKind.EDIT: "edits",
    ProposalKind.GROUP: "group",
}
_STATES = {Status.ACTIVE: "in use", Status.PENDING: "also waiting"}

_Queue = tuple[int, list[int], dict[int, tuple[int, ...]], Files]
"""How far the log had got, the waiting rows, their near-copies, and their files."""
_Backtests = dict[tuple[int, int], Backtest | None]
"""By a proposal's row and change number."""


class ReviewPane(SectionedPane[Memory]):
    NAME = "review"
    BINDINGS = [
        bind("approve", "Approve", "Approve it", footer=True),
        bind("reject", "Reject", "Reject it", footer=True),
        bind("edit", "Edit", "Edit it, then approve it", footer=True),
        bind("supersede", "Supersede", "Approve it in place of another", footer=True),
        bind("approve_source", "Approve its source, or reminders"),
        bind("reject_why", "Reject it with a reason"),
        bind("skip", "Skip it for now"),
    ]

    def __init__(self) -> None:
        super().__init__()
        self._skipped: list[int] = []
        self._related: dict[int, list[Related]] = {}
        self._backtests: _Backtests = {}
        self._compared: set[int] = set()
        self._requests: dict[int, ProposedChange | None] = {}
        self._copy_rows: dict[int, tuple[int, ...]] = {}
        self._copies: dict[int, Memory] = {}
        self._on_screen: Memory | None = None
        self._copies_on_screen: list[Memory] = []
        self._swapped_at = -REACTION_SECONDS
        self._shown_filters = self.filters
        self._listed_at = 0
        """How far the log had got when the list was read."""

    def memory_of(self, item: Memory) -> Memory:
        return item

    @property
    def _takes_many(self) -> bool:
        return bool(self.table.marks or self.table.section)

    def targets(self) -> list[Memory]:
        if not self.table.marks and time.monotonic() - self._swapped_at < REACTION_SECONDS:
            self._swapped_at = -REACTION_SECONDS
            raise KeyIgnored("That proposal just changed. Look at it, then press again.", "warning")
        return super().targets()

    def reload(self) -> None:
        def listed() -> _Queue:
            change = self.reader.position().change
            rows = self._queue(filters)
            copies = self.reader.near_copies(rows)
            files = self.reader.sections([row for row in rows if row not in skipped])
            return change, with_near_copies_together(rows, copies), copies, files

        def loaded(found: _Queue) -> None:
            self._listed_at, rows, self._copy_rows, files = found
            waiting = set(rows) - self.deciding
            last = [row for row in self._skipped if row in waiting]
            first = waiting.difference(last)
            self._compared.clear()
            self._requests.clear()
            self._copies.clear()
            by_person = self.wanted_row is not None or filters != self._shown_filters
            self._shown_filters = filters
            rows = [row for row in rows if row in first] + last
            self.show_rows(rows, files, self.wanted_row, by_person)

        filters, skipped = self.filters, set(self._skipped)
        self.load(listed, loaded)

    def read(self, keys: Sequence[int]) -> Mapping[int, Memory]:
        page = {memory.row: memory for memory in self.reader.at_rows(keys)}
        self._requests |= {row: self.reader.proposed_change(memory) for row, memory in page.items()}
        copies = {copy for row in page for copy in self._copy_rows.get(row, ())}
        self._copies |= {memory.row: memory for memory in self.reader.at_rows(sorted(copies))}
        return page

    def row(self, item: Memory) -> RowCells:
        request = self._requests.get(item.row)
        is_here = item.scope == (self.reader.project_name or "global")
        scope = "" if is_here else last_part(item.scope)
        # Any other imported rule stands under its file's name.
        origin = "" if item.source and item.source != SHARED_FILE else item.author.name
        return RowCells(
            self.left_cells(item),
            with_code(line(_headline(self.row_text(item), request))),
            [
                *(OptionalCell(one_line(fact, 12), "quiet") for fact in (scope, origin)),
                self.age_cell(item.created_at),
                badge_cell(self._badge(item, request)),
            ],
        )

    def describe(self, item: Memory) -> tuple[str, Text]:
        now, keys = self.now, self.app.keys
        facts = origins(self.reader.runs_behind(item)) + provenance(item, now)
        request = self._requests.get(item.row)
        if request and request.advice:
            facts = evidence(request.advice, now) + facts
        parts = [self.text_in_full(item), self._evidence(item), labelled(*facts)]
        if copies := self._copies_of(item):
            heading = Text.styled(count(len(copies), "near-copy", "near-copies"), "warning")
            how = keys.fill_in("  {approve} keeps only this wording, {reject} rejects all")
            heading.append(how, "quiet")
            parts.append(lines(heading, *(Text(f"- {one_line(it.text)}") for it in copies)))
        others = self._others(item)
        close = [it for it in others if it.is_close]
        replaced = next((it for it in close if it.memory.status is Status.ACTIVE), None)
        offer = f"  {keys['supersede']} replaces it"
        parts += (_related_text(item, it, offer if it is replaced else "", now) for it in close)
        if others and not close:
            hint = f"Nothing is close to it. {keys['supersede']} lists the nearest."
            parts.append(Text(hint, "quiet"))
        return title_of(item), paragraphs(*parts)

    def text_in_full(self, memory: Memory) -> Text:
        text, request = super().text_in_full(memory), self.reader.proposed_change(memory)
        if request is None or request.advice:
            return text
        if request.is_of_triggers(memory):
            return _triggers_text(memory, request.target, self.now)
        asked = _request_text(memory, request, self.now)
        if ended := one_line("; ".join(request.ended_denials(memory)), 200):
            asked = lines(Text(f"Approving ends a denial: {ended}", "bold warning"), asked)
        return paragraphs(asked, text) if _is_dispute(request) else paragraphs(text, asked)

    def when_empty(self) -> tuple[str, str]:
        return "Nothing is waiting", (
            "New proposals appear here as agents make them.\n\n"
            "Press {search} to search what is remembered, or {new} to write a memory.\n"
            "{start} shows which clients are connected, and which rules are imported."
        )

    def selected(self, by_person: bool = False) -> None:
        self._notice_a_swap(by_person)
        super().selected()
        offer, shown = "", self._on_screen
        if self.table.section:
            offer = "{approve} or {reject} decides this section"
        elif shown and shown.source:
            offer = "{fold} folds to headings"
        elif shown and (shown.said or shown.triggers):
            offer = "{approve_source} approves all plain reminders"
        offer = "" if self.table.marks else self.app.keys.fill_in(offer)
        self.set_title(f"Waiting: {len(self.rows):,}", offer)
        self._compare_next()
        self._backtest_next()

    def action_approve(self) -> None:
        targets = self.targets() + self._copies_on_screen
        retired = self._retired_by(targets)
        act = partial(self.person.approve, in_bulk=self._takes_many)
        approve = partial(self._take, "Approved", targets, act)
        if len(targets) == 1 and retired:
            self.confirm_if_many("Retire {}?", retired, approve)
        elif self._takes_many or len(targets) == 1:
            self.confirm_if_many("Approve {}?", targets, approve, _also_retires(retired))
        else:
            question = "Approve the first of {}, and retire the rest?"
            self._decide_with_copies(question, "Approved as one", targets, self.person.approve_over)

    def action_approve_source(self) -> None:
        def ask(rows: list[int], source: str, note: str) -> None:
            self.confirm(
                f"Approve {len(rows):,} from {source}?",
                self.listing(self.reader.at_rows(rows[:MOST_NAMED]), len(rows), note),
                partial(approve_all, self, Selection(tuple(rows), as_of), source, memory, settled),
            )

        def compared(plain: list[int]) -> None:
            if self.app.screen is waiting:
                self.app.pop_screen()
                if plain:
                    ask(plain, "agents", "Denials, conflicts and what you once rejected stay.")
                else:
                    self.app.say("No plain reminder of this project is waiting.")

        def settled(error: MemdeskError | None) -> None:
            if error is None:
                self._on_screen = None  # It went by this key, and not by another process.
                self.table.restarts = True

        if self.table.marks:
            self.refuse("{approve_source} takes a whole source. Press {approve} for these, or Esc.")
        section = self.table.section
        (memory,) = self.reader.at_rows(section.rows[:1]) if section else self.targets()
        self.require_writable()
        as_of, in_the_list = self._listed_at, set(self.rows)  # What came after the list is left.
        # Counted on this thread: an answer typed before the question is up would be a command.
        rows = [
            it for it in self.reader.same_source(memory, self.filters).rows if it in in_the_list
        ]
        if memory.source:
            retired = self._retired_in_bulk(set(rows), replace(self.filters, source=memory.source))
            ask(rows, one_line(memory.source, 200), _also_retires(retired))
        else:
            # Comparing is slow, so a page takes the keys until the question is up.
            waiting = TextPage("Approve", Text("Looking for conflicts…"))
            self.app.push_screen(waiting)
            self.app.searches.run(partial(self.reader.uncontested, rows), compared)

    def action_reject(self) -> None:
        targets = self.targets() + self._copies_on_screen
        self._decide_with_copies("Reject {}?", "Rejected", targets, self.person.reject)

    def action_reject_why(self) -> None:
        def accept(reason: str, prompt: Prompt) -> None:
            reject = partial(self.person.reject, reason=reason)
            self.app.change(self.decision("Rejected", targets, reject), prompt.settle)

        targets = self.targets() + self._copies_on_screen
        which = f" {count_memories(targets)}" if len(targets) > 1 else ""
        hint = "An agent that proposes this text again is told the reason."
        self.app.push_screen(Prompt(f"Reject{which}, because", hint, accept))

    def action_edit(self) -> None:
        self._refuse_if_it_retires_many()
        save = partial(self.save_edit, approve=True)
        self.open_editor("Edit and approve", "Edited and approved", save)

    def action_supersede(self) -> None:
        def find(words: str) -> list[Memory]:
            found = self.reader.replaceable(new, words, PICKER_ROWS)
            return found if words else shown + found

        def picked(old: Memory) -> None:
            self._take(f"Replaced {old.short_id} by", [new], partial(self.person.supersede, old))

        if self.table.marks:
            raise KeyIgnored("Supersede takes one proposal. Esc drops the marks.", "warning")
        self._refuse_if_it_retires_many()
        (new,) = self.targets()
        # Those that stood under the proposal keep their places, for a key that is on its way.
        shown = [it.memory for it in self._others(new) if it.memory.status is Status.ACTIVE]
        self.app.ask(ReplacementPicker(new, find, shown), picked)

    def action_skip(self) -> None:
        rows = [each.row for each in (self.selected_item(), *self._copies_on_screen)]
        self._skipped = [each for each in self._skipped if each not in rows] + rows
        keys, at = self.table.keys, self.table.index
        ahead = (it for it in (*keys[at:], *keys) if not isinstance(it, Section))
        following = next((it for it in ahead if it not in rows), rows[0])
        rest = [each for each in keys if each not in rows]
        self.table.show(rest + rows, at=following, by_person=True)
        if self.has_sections:  # It has left its own.
            self.reload()

    def _take(self, verb: str, targets: list[Memory], act: Act) -> None:
        job = self.decision(verb, targets, act)
        rows = {memory.row for memory in targets}
        self.rows = [row for row in self.rows if row not in rows]
        # A section goes with its rules, or a quick key would ask about it again.
        self.change_and_move_on(job, {*rows, *(self.table.marks or [self.table.key])}, targets[0])

    def _decide_with_copies(
        self, question: str, verb: str, targets: list[Memory], act: Act
    ) -> None:
        take = partial(self._take, verb, targets, act)
        if self._takes_many or len(targets) > _COPIES_AT_A_GLANCE:
            self.confirm_if_many(question, targets, take)
        else:
            take()

    def _refuse_if_it_retires_many(self) -> None:
        """Leave a proposal that retires several memories to the key that asks first."""
        if len(self._retired_by([self.selected_item()])) > 1:
            self.refuse("This one would retire several memories. Press {approve} or {reject}.")

    def _retired_by(self, proposals: Iterable[Memory]) -> list[Memory]:
        requests = map(self.reader.proposed_change, proposals)
        return [memory for request in requests for memory in _retires(request)]

    def _retired_in_bulk(self, rows: set[int], filters: Filters) -> list[Memory]:
        """List what approving these rows at once retires. A large group is left out of that."""
        in_order = (row for row in self.reader.queue(filters) if row in rows)
        groups = (_retires(request) for _, request in self._leading_requests(in_order))
        return [memory for group in groups if len(group) < limits.MANY_MEMORIES for memory in group]

    def _leading_requests(self, queue: Iterable[int]) -> Iterator[tuple[Memory, ProposedChange]]:
        """Yield the proposals about other memories. Few are read: only quoted ones stand before."""
        for row in queue:
            for proposal in self.reader.at_rows([row]):
                request = self.reader.proposed_change(proposal)
                if request:
                    yield proposal, request
                elif not proposal.said:
                    return

    def _queue(self, filters: Filters) -> list[int]:
        """List the rows that pass the filters. A dispute also matches by the text in its row."""
        rows = self.reader.queue(filters)
        if not filters.words:
            return rows
        whole = self.reader.queue(replace(filters, words=()))
        matching = set(rows)
        for proposal, request in self._leading_requests(whole):
            if has_words(_headline(proposal.text, request), filters.words):
                matching.add(proposal.row)
        return [row for row in whole if row in matching]

    def _notice_a_swap(self, by_person: bool) -> None:
        """Note when another process changes the proposal, or the copies, that are on screen."""
        before, copies_before = self._on_screen, {it.change for it in self._copies_on_screen}
        current = self._on_screen = self.table.current
        self._copies_on_screen = self._copies_of(current) if current else []
        if by_person:
            self._swapped_at = -REACTION_SECONDS
        elif before and current and before.change != current.change:
            own = self.app.newest_own(before)
            if own.change != current.change and own.status is Status.PENDING:
                self._swapped_at = time.monotonic()
                self.app.say(f"{before.short_id} was decided or changed elsewhere.", "warning")
        elif before and any(it.change not in copies_before for it in self._copies_on_screen):
            self._swapped_at = time.monotonic()

    def _compare_next(self) -> None:
        """Find what is related: for the selected proposal, the rest of its page, and the next."""
        table, reader = self.table, self.reader
        due = [row for row in (table.key, *table.page) if row not in self._compared]
        due += [row for row in table.next_page if row not in self._related]
        due = [row for row in due if isinstance(row, int)]
        if not due or self.app.searches.awaits("related") or not self.display:
            return
        row = due[0]

        def compare() -> list[Related]:
            return [each for memory in reader.at_rows([row]) for each in reader.related(memory)]

        def found(related: list[Related]) -> None:
            self._related[row] = sorted(related, key=lambda each: each.weight)
            table.redraw()
            self.selected()

        self._compared.add(row)
        self.app.searches.run(compare, found, replaces="related")

    def _backtest_next(self) -> None:
        """If the selected proposal has had no backtest, run one for it and for those around it."""
        shown, thread = self._on_screen, self.app.scans
        if shown is None or not shown.triggers:
            return
        if (shown.row, shown.change) in self._backtests or thread.awaits("backtest"):
            return
        start = max(0, self.rows.index(shown.row) - _BACKTESTED_AT_ONCE // 2)
        rows = self.rows[start : start + _BACKTESTED_AT_ONCE]

        def run() -> _Backtests:
            proposals = [*self.reader.at_rows([it for it in rows if it != shown.row]), shown]
            results = self.reader.backtests(proposals, thread.report_progress)
            return {(it.row, it.change): results.get(it.row) for it in proposals}

        def found(results: _Backtests) -> None:
            self._backtests = results
            self.selected()

        thread.run(run, found, replaces="backtest")

    def _evidence(self, proposal: Memory) -> Text:
        """Show what a proposal's triggers would have done, and the person's own words for it."""
        backtest = self._backtests.get((proposal.row, proposal.change))
        quotes = said(proposal)
        rows = _headed(quotes[:_QUOTE_ROWS])
        if backtest:
            rows[:0] = (Text(each, "bold warning") for each in backtest.warnings)
            rows += _headed(backtested(proposal, backtest))
        if earlier := quotes[_QUOTE_ROWS:]:
            rows += _headed(["You also said", *earlier])
        return lines(*rows)

    def _others(self, proposal: Memory) -> list[Related]:
        """List what bears on a proposal, the weightiest first, apart from its near-copies."""
        copies = self._copy_rows.get(proposal.row, ())
        return [it for it in self._related.get(proposal.row, ()) if it.memory.row not in copies]

    def _copies_of(self, proposal: Memory) -> list[Memory]:
        """List the near-copies that are decided with a proposal. With marks, there are none."""
        if self.table.marks:
            return []
        rows = self._copy_rows.get(proposal.row, ())
        found = (self._copies.get(row) for row in rows if row not in self.deciding)
        return [each for each in found if each and each.status is Status.PENDING]

    def _badge(self, proposal: Memory, request: ProposedChange | None) -> str:
        """Choose the one word for a proposal's row: what matters most about it."""
        if proposal.exposed:
            return "secret"
        if proposal.doubted:
            return "doubt"
        if proposal.denies:
            return "denies"
        if request:
            return "triggers" if request.is_of_triggers(proposal) else _BADGES[request.kind]
        close = next((each for each in self._others(proposal) if each.is_close), None)
        if close and close.is_rejected:
            return "asks again"
        if close and close.relation is Relation.CONFLICT:
            return "conflict"
        if close and close.relation is Relation.DUPLICATE:
            return "repeats"
        if copies := self._copies_of(proposal):
            return f"{len(copies) + 1} alike"
        return "similar" if close else ""


class ReplacementPicker(MemoryPicker):
    """Picks the memory that a proposal takes the place of."""

    BINDINGS = [
        Binding("enter", "choose", "Replace it", priority=True),
    ]

    def __init__(
        self, proposal: Memory, find: Callable[[str], list[Memory]], first: list[Memory]
    ) -> None:
        super().__init__("Replace which memory?", find, first)
        self._proposal = proposal

    def preview(self, memory: Memory) -> Text:
        return lines(
            _heading("Retires", self._proposal, memory, self.app.reader.now()),
            line(memory.text, most=200),
            Text("Approves", "warning"),
            line(self._proposal.text, most=200),
        )


def approve_all(
    pane: Pane[Any],
    selection: Selection,
    source: str,
    focus: Memory | None = None,
    settled: Callable[[MemdeskError | None], None] = lambda _: None,
) -> None:
    """Approve what waits from a source, once the person has agreed. An undo goes to `focus`."""

    def job() -> Announcement:
        decided = pane.person.approve_all(selection, progress)
        approved = f"Approved {decided.count:,}"
        remarks = ""
        if decided.doubted:
            remarks = f", with a possible secret in {short_ids(decided.doubted, 3)}"
        announcement = Announcement(approved + (remarks or f" from {source}"))
        if decided.count:
            announcement = pane.app.undoable(announcement.message, partial(take_back, decided))
        if decided.left:
            left = f"and left {len(decided.left):,}. {decided.left[0]}"
            announcement = Announcement(f"{approved}{remarks}, {left}", "warning")
        write_backs = pane.person.write_backs(decided.corrected)
        return Announcement(announcement.message, announcement.tone, write_backs=write_backs)

    def take_back(decided: Decided) -> Memory | None:
        undone = pane.person.undo_all(decided, progress)
        if undone.left:
            raise NotAllowed(f"Undid all but {len(undone.left):,}. {undone.left[0]}")
        return focus

    progress = pane.app.store.report_progress
    pane.is_outdated = True  # A second key must not decide what this one is deciding.
    pane.app.change(job, settled)


def _is_dispute(request: ProposedChange) -> bool:
    return request.kind is ProposalKind.RETRACTION and not request.others


def _retires(request: ProposedChange | None) -> list[Memory]:
    """List what granting a request takes out of use."""
    if request and request.kind in (ProposalKind.RETRACTION, ProposalKind.REPLACEMENT):
        return [request.target, *request.others]
    return []


def _also_retires(retired: Sequence[Memory]) -> str:
    return f"This also retires {count_memories(retired)}." if retired else ""


def _headline(text: str, request: ProposedChange | None) -> str:
    """Choose the text for a row. A dispute's own text is only the reason, after an id."""
    if request and _is_dispute(request):
        return request.target.text or text
    return text


def _request_text(proposal: Memory, request: ProposedChange, now: datetime) -> Text:
    """Say what approving a proposal does to other memories."""
    target = request.target
    targets = [target, *request.others]
    if request.kind is ProposalKind.GROUP:
        return paragraphs(Text("Approving puts these into use", "warning"), *map(_member, targets))
    if request.others:
        return lines(
            Text(f"Approving retires these {len(targets):,}", "warning"),
            *(Text(f"- {one_line(each.text, 200)}") for each in targets[:_MOST_TARGETS_LISTED]),
            and_more(len(targets) - _MOST_TARGETS_LISTED),
        )
    if request.kind is ProposalKind.RETRACTION:
        heading = _heading("Approving retires", proposal, target, now)
        return lines(heading, with_applicability(target, prose(target.text)))
    if request.kind is not ProposalKind.EDIT:
        title = "Approving replaces"
    elif proposal.source:
        title = "A teammate edited it. Approving changes"
    else:
        title = "Edited on two machines. Approving changes"
    return lines(
        _heading(title, proposal, target, now),
        _word_diff(target, proposal) or prose(target.text),
        labelled(*relabelling(target, proposal, request.kind)) or None,
    )


def _triggers_text(proposal: Memory, rule: Memory, now: datetime) -> Text:
    """Show new triggers under their rule. That is approved already, so a long one is cut short."""
    return lines(
        line(rule.text, most=220),
        Text(),
        _heading("New triggers for", proposal, rule, now),
        applicability(proposal),
        labelled(*relabelling(rule, proposal)) if rule.triggers else None,
    )


def _headed(rows: list[str]) -> list[Text]:
    """Style rows of which the first is their heading."""
    return [Text(row, "" if at else "accent") for at, row in enumerate(rows)]


def _member(memory: Memory) -> Text:
    """Show one memory of a group, under the place that it comes from."""
    return lines(Text(place_of(memory), "quiet"), with_applicability(memory, prose(memory.text)))


def _related_text(proposal: Memory, related: Related, offer: str, now: datetime) -> Text:
    """Show a memory that is close to a proposal. `offer` follows its heading."""
    other = related.memory
    label = one_line(related.title, 60)
    title = f"May {label}" if related.difference else label.capitalize()
    return lines(
        _heading(title, proposal, other, now).append(offer),
        _word_diff(other, proposal) or with_code(line(other.text, most=600)),
        labelled(*relabelling(other, proposal)) or None,
        labelled(("Reason", other.review_reason)) if other.review_reason else None,
    )


def _word_diff(old: Memory, new: Memory) -> Text | None:
    """Show how two texts differ, if they share enough words for that to be readable."""
    if is_readable_as_a_diff(old.text, new.text):
        return difference(old.text, new.text)
    return None


def _heading(title: str, proposal: Memory, other: Memory, now: datetime) -> Text:
    """Introduce another memory: a title, then its id, its state and its age."""
    state = "locked" if other.tier is Tier.LOCKED else _STATES.get(other.status, other.status)
    facts = [other.short_id, state]
    if other.valid:
        facts.append(f"true {span(other.valid)}")
    else:
        facts.append(ago(other.reviewed_at or other.created_at, now))
    if other.project != proposal.project:
        facts.append(other.scope)
    return Text.assemble((title, "warning"), (f"  {one_line(' · '.join(facts))}", "quiet"))
