"""The Activity pane: the audit log, with what each agent was shown."""

import shlex
from collections.abc import Mapping, Sequence
from dataclasses import replace
from typing import NamedTuple

from rich.text import Text

from memdesk.core.display import count, one_line
from memdesk.core.display.descriptions import happened, outcome, when
from memdesk.core.model import SHORT_ID, Memory
from memdesk.core.model.activity import SHOWINGS, AuditEvent, LogFilter, Run, summary_and_reasons
from memdesk.core.model.queries import parse_trail
from memdesk.tui.dialogs import Menu
from memdesk.tui.keys import bind
from memdesk.tui.panes.pane import Pane
from memdesk.tui.text import labelled, line, lines, paragraphs
from memdesk.tui.widgets import OptionalCell, RowCells

_RECENT_SESSIONS = 500


class ActivityItem(NamedTuple):
    """An event, with the memories or the captured run that it is about."""

    event: AuditEvent
    memories: list[Memory]
    run: Run | None


class ActivityPane(Pane[ActivityItem]):
    NAME = "activity"
    QUERY_HINT = "An author, or any of: author:codex session:3fa9c2e1 memory:9d08da0e"
    BINDINGS = [
        bind("follow", "Follow", "Follow its session, author or memory", footer=True),
        bind("query", "Narrow", "Narrow the list as you type", footer=True),
    ]
    _trail = LogFilter()

    def memory_of(self, item: ActivityItem) -> Memory | None:
        return item.memories[0] if len(item.memories) == 1 else None

    def read_query(self, typed: str) -> None:
        self._trail = parse_trail(typed)

    def reload(self) -> None:
        def listed() -> list[int]:
            numbers = reader.event_numbers(trail)
            if numbers or not trail.actor:
                return numbers
            # The name may be only half typed.
            for name in (
                reader.actor.name,
                *(it.agent for it in reader.sessions(_RECENT_SESSIONS)),
            ):
                if name.lower().startswith(trail.actor.lower()):
                    return reader.event_numbers(replace(trail, actor=name))
            return []

        def loaded(numbers: list[int]) -> None:
            # At the top, the list follows new events. Further down, the cursor keeps its own.
            follows = self.table.index == 0 or self.table.key not in numbers
            self.show(numbers, numbers[0] if numbers and follows else None)
            self.set_title(count(len(self.table.keys), "event"))

        reader, trail = self.reader, self._trail
        self.load(listed, loaded)

    def read(self, keys: Sequence[int]) -> Mapping[int, ActivityItem]:
        items = {}
        for event in self.reader.events(keys):
            run = None
            if event.other and not event.memory:
                run = self.reader.run_history().whole(event.other)
            items[event.number] = ActivityItem(event, self.reader.memories_in(event), run)
        return items

    def row(self, item: ActivityItem) -> RowCells:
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
                Text(event.action.replace("_", " "), "accent"),
            ],
            lambda _: line(about),
            [OptionalCell((event.actor.session or "")[:SHORT_ID], "quiet")],
            wanted=20,
        )

    def describe(self, item: ActivityItem) -> tuple[str, Text]:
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
            "Every change, and everything that an agent is shown, is listed here.\n\n"
            "To connect an agent, quit with {quit} and run:  memdesk setup claude-code"
        )

    def action_follow(self) -> None:
        async def follow(query: str) -> None:
            await self.open_box()
            self.box.value = query

        event, memories, _ = self.selected_item()
        actor, labels = event.actor, {}
        if actor.session:
            session = actor.session[:SHORT_ID]
            labels[f"session:{session}"] = f"Session {session}"
        labels[f"author:{shlex.quote(one_line(actor.name))}"] = f"Everything by {actor.name}"
        for memory in memories[:7]:
            labels[f"memory:{memory.short_id}"] = f"Memory {memory.short_id}: {_text_of(memory)}"
        self.app.ask(Menu("Follow", labels), follow)


def _text_of(memory: Memory) -> str:
    return memory.text or "(purged)"
