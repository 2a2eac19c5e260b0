"""What Review, Search and Tidy share: marks, decisions with undo, and the keys that edit."""

from collections.abc import Callable, Sequence
from functools import partial
from itertools import groupby
from typing import Any

from rich.text import Text

from memdesk.core.display import one_line
from memdesk.core.display.descriptions import mark_doubts, negations, standing
from memdesk.core.errors import MemdeskError
from memdesk.core.model import Edit, Memory, MemoryType, Status, Tier
from memdesk.core.model.queries import Filters, parse_filters
from memdesk.tui.base_app import Change
from memdesk.tui.dialogs import Menu
from memdesk.tui.keys import bind
from memdesk.tui.panes.pane import Act, Pane, count_memories
from memdesk.tui.sections import Files, Level, Section, line_of, outline, section_line
from memdesk.tui.text import and_more, line, lines, paragraphs, with_applicability, with_doubts
from memdesk.tui.widgets import Key, Listed, OptionalCell

MOST_NAMED = 6
_MOST_BESIDE_THE_LIST = 50
_MOST_READ_AT_ONCE = 2000
_REPEATED_LEAD_IN = 16
_TYPE_TONES = {MemoryType.CONSTRAINT: "accent", MemoryType.DECISION: "", MemoryType.LESSON: "good"}
_BADGE_TONES = {
    **dict.fromkeys(("secret", "denies", "conflict", "disputes"), "bad"),
    **dict.fromkeys(("promote", "triggers", "locked"), "accent"),
    **dict.fromkeys(("similar", "unused"), "quiet"),
}
_TIER_LABELS = {
    Tier.EPHEMERAL: "ephemeral: scratch that expires within hours",
    Tier.WORKING: "working: scratch that expires within days",
    Tier.DURABLE: "durable: kept",
    Tier.LOCKED: "locked: kept, and protected until you unlock it",
}


class MemoryPane(Pane[Listed]):
    """A pane in which every item has a memory."""

    QUERY_HINT = "Words, type:lesson tier: tag: author: project: source: since:7d before:"
    BINDINGS = [
        bind("mark", "Mark it", "Mark it, or the whole page"),
        bind("mark_page", "Mark the whole page", "Mark it, or the whole page"),
        bind("type", "Change its type", "Change its type, or its tier"),
        bind("tier", "Change its tier", "Change its type, or its tier"),
        bind("scope", "Make it global, or this project's"),
    ]

    def __init__(self) -> None:
        super().__init__()
        self.filters = Filters()
        self.deciding: set[Key] = set()
        """The keys of the items that have left the list while their decision is being stored."""

    def memory_of(self, item: Listed) -> Memory:
        raise NotImplementedError

    def read_query(self, typed: str) -> None:
        self.filters = parse_filters(typed, self.now)

    def chosen(self) -> dict[Key, Listed]:
        """Return, by key, the marked items or else the selected one. With none, end the action."""
        return dict(self.table.marks) or {self.table.key: self.selected_item()}

    def memories_of(self, items: dict[Key, Listed]) -> list[Memory]:
        """List the items' memories, each once."""
        return list({memory.id: memory for memory in map(self.memory_of, items.values())}.values())

    def targets(self) -> list[Memory]:
        """Return the chosen memories, or end the action if they cannot be changed now."""
        memories = self.memories_of(self.chosen())
        self.require_writable()
        return memories

    def confirm_if_many(
        self, question: str, memories: Sequence[Memory], then: Callable[[], None], note: str = ""
    ) -> None:
        """Go on at once for one memory, and ask for more. `{}` in the question says how many."""
        if len(memories) == 1:
            then()
        else:
            body = self.listing(memories, len(memories), note)
            self.confirm(question.replace("{}", count_memories(memories)), body, then)

    def listing(self, first: Sequence[Memory], total: int, note: str) -> Text:
        """Name the first few of the memories that a question is about."""
        width = max(20, min(self.app.size.width, 76) - 6)
        named = [Text(f"- {one_line(each.text, width)}") for each in first[:MOST_NAMED]]
        return paragraphs(
            Text(note, "warning"),
            lines(*named, and_more(total - len(named))),
            Text(f"Afterwards, {self.app.keys['undo']} takes it all back.", "quiet"),
        )

    def decide(self, question: str, verb: str, targets: list[Memory], act: Act) -> None:
        """Apply `act` to the targets, after asking if there are several."""
        job = self.decision(verb, targets, act)
        self.confirm_if_many(question, targets, partial(self.app.change, job))

    def change_and_move_on(self, job: Change, keys: set[Key], first: Memory) -> None:
        """Start a change, and take its items off the list. If it fails, go back to the first."""

        def settled(error: MemdeskError | None) -> None:
            self.deciding -= keys
            if error:
                self.wanted_row = first.row

        self.app.change(job, settled)
        self.deciding |= keys
        self.table.marks.clear()
        self.table.show([key for key in self.table.keys if key not in keys], by_person=True)

    def action_mark(self) -> None:
        if not self.table.section:  # Space passes over it, and goes on marking.
            self.table.toggle_marks({self.table.key: self.selected_item()})
        self.table.step(1)

    def action_mark_page(self) -> None:
        self.table.toggle_marks(self.table.page)

    def action_edit(self) -> None:
        self.open_editor("Edit", "Edited", self.save_edit)

    def action_type(self) -> None:
        self._pick("type", {each: each for each in MemoryType})

    def action_tier(self) -> None:
        self._pick("tier", _TIER_LABELS)

    def action_scope(self) -> None:
        targets = self.targets()
        to_global = any(memory.project for memory in targets)
        move = partial(self.person.edit, edit=Edit(is_global=to_global))
        if to_global:
            self.decide("Make {} global?", "Made global", targets, move)
        else:
            here = self.reader.project_name or "this project"
            self.decide(f"Move {{}} to {here}?", f"Moved to {here}", targets, move)

    def _pick(self, field: str, labels: dict[Any, str]) -> None:
        """Offer a menu of values for one field of the chosen memories."""

        def picked(value: Any) -> None:
            act = partial(self.person.edit, edit=Edit(**{field: value}))
            self.app.change(self.decision(f"{field.title()} is now {value}", targets, act))

        targets = self.targets()
        title = field.title()
        if len(targets) > 1:
            title += f" of {count_memories(targets)}"
        self.app.ask(Menu(title, labels, getattr(targets[0], field)), picked)


class SectionedPane(MemoryPane[Listed]):
    """A pane that lists imported memories under their files and headings."""

    BINDINGS = [
        bind("fold", "Fold", "Fold to headings and files, unfold", action="fold(-1)"),
        bind("unfold", "Unfold", "Fold to headings and files, unfold", action="fold(1)"),
    ]

    def __init__(self) -> None:
        super().__init__()
        self.table.draw_section = self._draw_section
        self.rows: list[int] = []
        """The listed memories, whether or not they are folded away."""
        self._files: Files = []
        self._depth = Level.MEMORY

    def text_in_full(self, memory: Memory) -> Text:
        """Show all of a memory that an agent would be given, or be held to."""
        text = with_doubts(mark_doubts(memory.text, self.reader.doubts(memory)))
        return with_applicability(memory, text)

    def left_cells(self, memory: Memory) -> list[Text]:
        """Start a memory's row: with an indent if it stands under a heading, and its type."""
        indent = Text("   " if self.has_sections and memory.source else "")
        name = memory.type.removeprefix("user_").removesuffix("_state")
        return [indent, OptionalCell(name, _TYPE_TONES.get(memory.type, "quiet"))]

    def row_text(self, memory: Memory) -> str:
        """Give a memory's text for its row, and cut short a lead-in that the last one has too."""
        lead, _, rest = memory.text.partition("\n")
        if self.has_sections and memory.source and not any(negations(lead, 0, len(lead))):
            before = self.reader.at_rows([memory.row - 1]) if rest else []
            if before and before[0].text.startswith(f"{lead}\n"):
                return f"{one_line(lead, _REPEATED_LEAD_IN)} {rest}"
        return memory.text

    def show_rows(
        self, rows: list[int], files: Files, at: int | None, by_person: bool = False
    ) -> None:
        """Put up a list. `files` holds those of its rows that go under headings."""
        self.rows, self._files, self.has_sections = rows, files, bool(files)
        keys: Sequence[Key] = rows
        if files:
            keys = [it for it in outline(rows, files, self._depth) if it not in self.deciding]
        self.show(keys, line_of(keys, at), by_person)

    def describe_section(
        self, section: Section, most: int = _MOST_BESIDE_THE_LIST
    ) -> tuple[str, Text]:
        memories = self.reader.at_rows(section.rows[:most])
        parts = []
        for heading, members in groupby(memories, lambda memory: memory.context):
            parts.append(line(heading or "", "bold accent", 2000))
            parts += map(self.text_in_full, members)
        title = f"{count_memories(section.rows)} · {memories[0].source} · {memories[0].scope}"
        return title, paragraphs(*parts, and_more(len(section.rows) - most))

    def chosen(self) -> dict[Key, Listed]:
        section = self.table.section
        if self.table.marks or not section:
            return super().chosen()
        if len(section.rows) > _MOST_READ_AT_ONCE:
            self.refuse(f"That key takes at most {_MOST_READ_AT_ONCE:,} memories. Narrow the list.")
        return dict(self.read(section.rows))

    def action_view(self) -> None:
        if self.table.section:
            self.show_page(*self.describe_section(self.table.section, _MOST_READ_AT_ONCE))
        else:
            super().action_view()

    def action_fold(self, by: int) -> None:
        if not self.has_sections:
            self.refuse("This list has no imported memories under headings, so nothing folds.")
        if self.is_outdated:
            self.refuse("The list was still changing, so that key did nothing.")
        section = self.table.section
        row = section.rows[0] if section else self.table.key
        self._depth = Level(max(Level.FILE, min(self._depth + by, Level.MEMORY)))
        self.show_rows(self.rows, self._files, row, by_person=True)

    def _draw_section(self, section: Section, width: int) -> Text:
        (first,) = self.reader.at_rows(section.rows[:1])
        return section_line(section, first, section.level >= self._depth, width)


def title_of(memory: Memory) -> str:
    """Word the title of a memory's detail."""
    marks = [mark for mark in standing(memory) if mark not in (Status.PENDING, memory.tier)]
    return " · ".join([memory.type, memory.tier, memory.scope, *marks, memory.short_id])


def badge_cell(badge: str) -> Text:
    """Show the word that sets a row apart, in the colour of how much care it asks for."""
    return Text(badge, _BADGE_TONES.get(badge, "warning"))


def last_part(path: str | None) -> str:
    """Shorten a path, or a project's name, to what follows its last slash."""
    return (path or "").rpartition("/")[2]
