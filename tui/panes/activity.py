"""The Activity pane: what memory did this week, and behind that the audit log."""

import shlex
from collections.abc import Mapping, Sequence
from functools import partial
from typing import NamedTuple

from rich.text import Text

from memdesk.core.display import count, one_line
from memdesk.core.display.descriptions import amounts, happened, outcome, week_chart, when
from memdesk.core.model import SHORT_ID, Memory
from memdesk.core.model.activity import (
    SHOWINGS,
    AuditEvent,
    LogFilter,
    RuleAtWork,
    Run,
    Week,
    summary_and_reasons,
)
from memdesk.core.model.queries import parse_trail
from memdesk.tui.dialogs import Menu
from memdesk.tui.keys import bind
from memdesk.tui.panes.pane import Pane
from memdesk.tui.text import labelled, line, lines, paragraphs, prose, with_applicability
from memdesk.tui.widgets import Key, OptionalCell, RowCells

_ALL = "all"
_NO_SESSION = (
    "No agent has worked here in the last 7 days. {view} lists all events.\n\n"
    "To connect an agent, quit with {quit} and run:  memdesk setup claude-code"
)
_PROBABLY_WRONG = "Agents go past it so often that its check is probably wrong. {edit} edits it."


class ActivityItem(NamedTuple):
    """An event, with the memories or the captured run that it is about."""

    event: AuditEvent
    memories: list[Memory]
    run: Run | None


Line = Week | RuleAtWork | ActivityItem


class ActivityPane(Pane[Line]):
    """Lists the week and its rules or, once one is opened or a query typed, events."""

    NAME = "activity"
    QUERY_HINT = "all, an author, or any of: author:codex session:3fa9c2e1 memory:9d08da0e"
    BINDINGS = [
        bind("view", "Open", "Open its events, then its rule", footer=True),
        bind("edit", "Edit", "Edit its memory", footer=True),
        bind("follow", "Follow", "Follow its session, author or memory", footer=True),
        bind("query", "Narrow", "Narrow the list as you type", footer=True),
    ]
    _trail = LogFilter()

    def memory_of(self, item: Line) -> Memory | None:
        if isinstance(item, Week):
            return None
        if isinstance(item, RuleAtWork):
            return item.memory
        followed = [it for it in item.memories if it.id.startswith(self._trail.memory or "")]
        return followed[0] if len(followed) == 1 else None

    def read_query(self, typed: str) -> None:
        self._trail = parse_trail("" if typed == _ALL else typed)

    def reload(self) -> None:
        if self.typed:
            self.load(partial(self.reader.event_numbers, self._trail), self._show_events)
        else:
            self.load(self.reader.week, self._show_week)

    def _show_week(self, week: Week) -> None:
        self.items = {_ALL: week} | {f"memory:{it.memory.short_id}": it for it in week.rules}
        self.show(list(self.items))
        self.set_title("The last 7 days, and the rules that did most")

    def _show_events(self, numbers: list[int]) -> None:
        # At the top, the list follows new events. Further down, the cursor keeps its own.
        follows = self.table.index == 0 or self.table.key not in numbers
        self.items = {}
        self.show(numbers, numbers[0] if numbers and follows else None)
        self.set_title(count(len(self.table.keys), "event"), "Esc goes back")

    def read(self, keys: Sequence[Key]) -> Mapping[Key, Line]:
        if self.items:
            return super().read(keys)
        items = {}
        for event in self.reader.events(keys):
            run = None
            if event.other and not event.memory:
                run = self.reader.run_history().whole(event.other)
            items[event.number] = ActivityItem(event, self.reader.memories_in(event), run)
        return items

    def row(self, item: Line) -> RowCells:
        if isinstance(item, Week):
            return RowCells(
                [Text()],
                Text("Everything, by day", "bold"),
                [OptionalCell()] * 3,
                wanted=20,
            )
        if isinstance(item, RuleAtWork):
            badge = Text("wrong?" if item.is_suspect else "", "warning")
            counts = [
                OptionalCell(f"{n:,} {name}" if n else "", "quiet")
                for name, n in item.counts.items()
            ]
            return RowCells([badge], line(item.memory.text), counts, wanted=20)
        event, memories, run = item
        if event.action in SHOWINGS:
            about, _ = summary_and_reasons(event)
        elif memories:
            about = _text_of(memories[0])
        else:
            about = run.command if run else event.detail
        return RowCells(
            [
                self.age_cell(event.at),
                OptionalCell(one_line(event.actor.name, 12)),
                Text(event.action.words, "accent"),
            ],
            line(about),
            [OptionalCell((event.actor.session or "")[:SHORT_ID], "quiet")],
            wanted=20,
        )

    def describe(self, item: Line) -> tuple[str, Text]:
        if isinstance(item, Week):
            if not any(item.total):
                return "A quiet week", Text(self.app.keys.fill_in(_NO_SESSION))
            head, *days, total = week_chart(item, self.detail.size.width)
            chart = lines(Text(head, "quiet"), *map(Text, days), Text(total, "bold"))
            chart.highlight_regex("▇+", "accent")
            return "What memory did here", chart
        if isinstance(item, RuleAtWork):
            advice = self.app.keys.fill_in(_PROBABLY_WRONG) if item.is_suspect else ""
            rule = with_applicability(item.memory, prose(item.memory.text))
            return amounts(item.counts), paragraphs(Text(advice, "warning"), rule)
        event, memories, run = item
        facts = [
            ("Who", f"{event.actor.name} ({event.actor.kind})"),
            ("When", when(event.at, self.now)),
        ]
        session = event.actor.session and self.reader.session(event.actor.session)
        if session:
            where = f"{session.short_id} · run {session.run} · {session.scope}"
            facts.append(("Session", f"{where} · {count(session.events, 'event')}"))
        if run:
            facts.append(("Command", f"{run.command} ({outcome(run)})"))
        listed = [
            Text.assemble((f"{memory.short_id}  ", "quiet"), one_line(_text_of(memory)))
            for memory in memories
        ]
        if listed and event.action in SHOWINGS:
            _, reasons = summary_and_reasons(event)
            for text, why in zip(listed, reasons, strict=False):
                text.append(f"\n{' ' * SHORT_ID}  {one_line(why)}", "quiet")
            listed.insert(0, Text("It was shown (as they read now):", "bold"))
        title = f"{happened(event)} · event {event.number}"
        return title, paragraphs(labelled(*facts), lines(*listed))

    def when_empty(self) -> tuple[str, str]:
        return "Nothing has happened yet", (
            "Every change, and everything that an agent is shown, is listed here."
        )

    @property
    def is_filtered_out(self) -> bool:
        return self.typed != _ALL

    def action_view(self) -> None:
        if self.table.key in self.items:  # Such a key is the query for its events.
            self.call_next(self._follow, self.table.key)
        elif self._trail.memory:
            self.action_edit()
        else:
            super().action_view()

    def action_edit(self) -> None:
        self.open_editor("Edit", "Edited", self.save_edit)

    async def _follow(self, query: str) -> None:
        await self.open_box()
        self.box.value = query

    def action_follow(self) -> None:
        item = self.selected_item()
        if not isinstance(item, ActivityItem):
            self.refuse("Only an event can be followed. {view} lists them.")
        event, memories, _ = item
        actor, labels = event.actor, {}
        if actor.session:
            session = actor.session[:SHORT_ID]
            labels[f"session:{session}"] = f"Session {session}"
        labels[f"author:{shlex.quote(one_line(actor.name))}"] = f"Everything by {actor.name}"
        for memory in memories[:7]:
            labels[f"memory:{memory.short_id}"] = f"Memory {memory.short_id}: {_text_of(memory)}"
        self.app.ask(Menu("Follow", labels), self._follow)


def _text_of(memory: Memory) -> str:
    return memory.text or "(purged)"
