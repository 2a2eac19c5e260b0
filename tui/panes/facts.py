"""The Facts pane: what was believed at one time to be true at another, with keys to move both."""

from collections.abc import Callable, Iterable
from dataclasses import replace
from datetime import datetime, timedelta
from functools import partial
from typing import Any

from rich.text import Text
from textual.binding import Binding

from memdesk.core.display import count, from_editor, one_line
from memdesk.core.display.descriptions import day, doubt_remark, span
from memdesk.core.model import Claim, Interval, Memory, Statement, fold, updated_claim
from memdesk.core.model.queries import Fact, Question
from memdesk.core.text.times import TimeRole, parse_moment, split_dates
from memdesk.tui.base_app import Announcement
from memdesk.tui.dialogs import Prompt
from memdesk.tui.keys import bind
from memdesk.tui.panes.pane import Pane, has_words
from memdesk.tui.text import Tone, line, lines
from memdesk.tui.widgets import LineInput, RowCells

_WHEN = "A date, or words: yesterday, last week, in March, 3 days ago."
_DATES = "To date it, end with [from March], [until 2026-06-30], or both in one bracket."


class FactsPane(Pane[Fact]):
    NAME = "facts"
    QUERY_HINT = "A subject, by its name or an alias, or words in a fact"
    BINDINGS = [
        bind("new_fact", "Add", "Add a fact", footer=True),
        bind("edit", "Edit", "Give it a new value, or new dates", footer=True),
        bind("retire", "Retract", "Retract it", footer=True),
        bind("believed_at", "Believed", "As believed at a time", footer=True),
        bind(
            "believed_earlier",
            "As believed earlier",
            "As believed earlier, later",
            action="step_believed(-1)",
        ),
        bind(
            "believed_later",
            "As believed later",
            "As believed earlier, later",
            action="step_believed(1)",
        ),
        bind("true_at", "True at", "As true at a time", footer=True),
        bind("true_earlier", "As true earlier", "As true earlier, later", action="step_true(-1)"),
        bind("true_later", "As true later", "As true earlier, later", action="step_true(1)"),
        bind("share", "Share it with colleagues, by git"),
        bind("all_projects", "Show all projects, or this one"),
        Binding("escape", "reset", "Back to now, and every subject", show=False),
    ]

    def __init__(self) -> None:
        super().__init__()
        self._question = self._shown_question = Question()
        self._versions: list[Fact] = []
        """Every version of the facts that match, with those that were not believed at the time."""

    def reload(self) -> None:
        def listed() -> list[Fact]:
            found = timeline(question)
            if found or not question.subject:
                return found
            # No subject has that name, or it is only half typed.
            every = timeline(replace(question, subject=None))
            return [it for it in every if has_words(it.memory.text, question.subject.split())]

        def loaded(versions: list[Fact]) -> None:
            self._versions = versions
            self.items = {fact.memory.row: fact for fact in versions if fact.was_believed}
            holding = {row: fact for row, fact in self.items.items() if fact.was_true}
            at, before = self.wanted_row, self.table.current
            if before and at is None and question != self._shown_question:
                # Moving a clock swaps one version for another, and the cursor follows the topic.
                heirs = [row for row, fact in holding.items() if _topic(fact) == _topic(before)]
                if heirs and self.table.key not in heirs:
                    at = heirs[0]
            self._shown_question = question
            self.show(list(self.items), at)
            as_of, valid_at = question.as_of, question.valid_at or question.as_of
            self.set_title(
                f"Believed {day(as_of) if as_of else 'now'}",
                f"true {day(valid_at) if valid_at else 'now'}",
                count(len(holding), "holds", "hold"),
            )

        question = self._question
        timeline = partial(self.reader.timeline, all_projects=self.all_projects)
        if question != self._shown_question:
            self.is_outdated = True
        self.load(listed, loaded)

    def read_query(self, typed: str) -> None:
        self._question = replace(self._question, subject=typed.strip() or None)

    @property
    def is_filtered_out(self) -> bool:
        return bool(self.typed) and not (self._versions or self._question.as_of)

    def memory_of(self, item: Fact) -> Memory:
        return item.memory

    def row(self, item: Fact) -> RowCells:
        statement = item.statement
        tone: Tone = "" if item.was_true else "quiet"
        return RowCells(
            [line(statement.subject, tone), line(statement.predicate, tone)],
            line(statement.value, tone),
            [Text(self._standing(item), tone or "good")],
        )

    def describe(self, item: Fact) -> tuple[str, Text]:
        rows = []
        for fact in self._of_subject(item):
            claim = f"{fact.statement.predicate}: {fact.statement.value}"
            is_live = fact.was_believed and fact.was_true
            heading = Text.assemble(
                "▸ " if fact is item else "  ",
                line(claim, "bold" if is_live else "", 2000),
                (f"  {self._standing(fact)}", "good" if is_live else "quiet"),
            )
            times = f"true {span(fact.valid, self.now)} · believed {span(fact.believed, self.now)}"
            rows += [heading, Text(f"    {times}", "quiet")]
        title = f"{item.statement.subject} · {item.memory.scope} · {item.memory.short_id}"
        return title, lines(*rows)

    def when_empty(self) -> tuple[str, str]:
        if self._question != Question():
            return "Nothing was believed", "{believed_later} moves on. Esc goes back to now."
        return "No facts yet", (
            "A fact is a subject, a predicate and a value, with the time when it was true and the "
            "time when it was believed.\n\n"
            "Press {new_fact} to assert one. Agents' facts arrive in Review."
        )

    def action_believed_at(self) -> None:
        self._ask_for_time("as_of", TimeRole.AS_OF, "What was believed at", "Empty is now.")

    def action_true_at(self) -> None:
        empty = "Empty follows the other clock."
        self._ask_for_time("valid_at", TimeRole.POINT, "What was true at", empty)

    def action_step_believed(self, direction: int) -> None:
        at = self._question.as_of or self.now
        edges = _edges(fact.believed for fact in self._selected_versions())
        # What was believed since the last change is what is believed now.
        self._step("as_of", at, edges[:-1] if direction > 0 else edges, direction)

    def action_step_true(self, direction: int) -> None:
        at = self._question.valid_at or self._question.as_of or self.now
        edges = _edges(fact.valid for fact in self._selected_versions() if fact.was_believed)
        self._step("valid_at", at, edges, direction)

    def action_new_fact(self) -> None:
        def assert_fact(typed: str) -> Announcement:
            words, start, end = split_dates(typed, self.now)
            claim = Claim(statement=Statement.require(words), valid_from=start, valid_to=end)
            return self.app.saved_new("Asserted", self.person.assert_fact(claim))

        self.require_writable()
        current = self.table.current
        opening = f"{one_line(current.statement.subject)} / " if current else ""
        hint = "Write subject / predicate: value."
        self._ask_for_fact("New fact", hint, opening, assert_fact)

    def action_edit(self) -> None:
        def update(typed: str) -> Announcement:
            value, start, end = split_dates(typed, self.now)
            new_value = None if value == shown else from_editor(value, statement.value)
            claim = updated_claim(fact.memory, new_value, start, end)
            decision = self.person.update_fact(fact.memory, claim)
            new = decision.memories[-1]
            summary = f"Updated{doubt_remark([new])}: {one_line(new.text, 48)}"
            return self.app.decided(summary, [fact.memory], decision, new)

        fact = self.item_to_change()
        statement = fact.statement
        shown = one_line(statement.value, len(statement.value) * 10)
        title = f"New value of {statement.subject} / {statement.predicate}"
        self._ask_for_fact(title, "It holds from now.", shown, update)

    def action_retire(self) -> None:
        memory = self.item_to_change().memory
        self.app.change(self.decision("Retracted", [memory], self.person.mark_stale))

    def action_share(self) -> None:
        self.share([self.item_to_change().memory])

    def action_reset(self) -> None:
        self._question = Question()
        self.reload()
        super().action_reset()

    def _ask_for_time(self, clock: str, role: TimeRole, title: str, if_empty: str) -> None:
        def accept(typed: str, prompt: Prompt) -> None:
            self._set_clock(clock, parse_moment(typed, self.now, role) if typed.strip() else None)
            prompt.close()

        self.app.push_screen(Prompt(title, f"{_WHEN} {if_empty}", accept))

    def _step(self, clock: str, at: datetime, edges: list[datetime], direction: int) -> None:
        """Move a clock to the next or the previous moment at which something changes."""
        earlier = [edge for edge in edges if edge <= at]
        if direction > 0:
            self._set_clock(clock, next((edge for edge in edges if edge > at), None))
        elif len(earlier) > 1:
            self._set_clock(clock, earlier[-2])
        elif earlier:
            self._set_clock(clock, earlier[0] - timedelta(minutes=1))

    def _set_clock(self, clock: str, to: Any) -> None:
        """Set the question's `as_of` or `valid_at` to a time, or to None."""
        self._question = replace(self._question, **{clock: to})
        self.reload()

    def _ask_for_fact(
        self, title: str, hint: str, opening: str, save: Callable[[str], Announcement]
    ) -> None:
        """Prompt for a line, which `save` stores off-thread."""

        def accept(typed: str, prompt: Prompt) -> None:
            self.app.store.run(partial(save, typed), saved, prompt.settle)

        def saved(announcement: Announcement) -> None:
            dialog.close()
            self._question = replace(self._question, as_of=None)
            self.app.announce(announcement)

        dialog = Prompt(title, f"{hint} {_DATES}", accept, LineInput(opening))
        self.app.push_screen(dialog)

    def _selected_versions(self) -> list[Fact]:
        return self._of_subject(self.table.current) if self.table.current else self._versions

    def _of_subject(self, item: Fact) -> list[Fact]:
        """List the versions of every fact about this one's subject, with its predicate first."""
        subject, predicate = _topic(item)
        versions = [fact for fact in self._versions if _topic(fact)[0] == subject]
        return sorted(versions, key=lambda fact: _topic(fact)[1] != predicate)[:200]

    def _standing(self, fact: Fact) -> str:
        as_of = self._question.as_of or self.now
        if not fact.was_believed:
            return "not yet believed" if fact.believed.start > as_of else "no longer believed"
        if fact.was_true:
            return "holds"
        return "later" if fact.valid.start > (self._question.valid_at or as_of) else "ended"


def _topic(fact: Fact) -> tuple[str, str]:
    return fold(fact.statement.subject), fold(fact.statement.predicate)


def _edges(intervals: Iterable[Interval]) -> list[datetime]:
    return sorted({edge for each in intervals for edge in (each.start, each.end) if edge})
