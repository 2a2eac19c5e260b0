"""The widgets that screens are made of: a list, scrolling text, inputs, the header and key bar."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, replace
from typing import Any, Generic, TypeVar

from rich.style import Style
from rich.text import Text
from textual import events, getters
from textual.binding import Binding
from textual.containers import Horizontal
from textual.content import Content
from textual.geometry import Region, Size
from textual.reactive import reactive
from textual.scroll_view import ScrollView
from textual.strip import Strip
from textual.widget import Widget
from textual.widgets import Input, Label

from memdesk.core.display import count, one_line
from memdesk.core.model.queries import as_pasted
from memdesk.tui.base_app import BaseApp
from memdesk.tui.keys import MOVES, PANES, bindings_of
from memdesk.tui.sections import Section
from memdesk.tui.text import split_margin

Listed = TypeVar("Listed")
Key = Any
"""What a list knows an item by, such as a memory's row. It must be hashable."""

_WIDEST_CELL = 24
# Wrapping a line takes more than its length, so a very long one is wrapped a piece at a time.
_WRAPPED_AT_ONCE = 4000

_MAIN_PANES = PANES[:3]
_LEAST_OF_THE_SCOPE = 6
_ROOMY_HEADER = 120
_MAIN_KEYS = 2
_KEYS_WANTED_NEXT = ("help", "undo", "quit")
_GAP = "  "


@dataclass(frozen=True)
class RowCells:
    """Short cells on either side of a main one, which is cut to the width that is left."""

    left: Sequence[Text]
    main: Text | Callable[[int], Text]
    """A function is given that width, and chooses what to leave out."""
    right: Sequence[Text]
    wanted: int = 36
    """The width that the main cell must have before any `OptionalCell` is shown."""


class OptionalCell(Text):
    """A cell that a narrow list leaves out, since the detail says the same."""


class PagedTable(Widget, Generic[Listed], can_focus=True):
    """A list of any length that holds, reads and draws only the page that is on screen.

    A `Section` among its keys is a line with no item, which `draw_section` draws at a given width.
    """

    BINDINGS = [*MOVES]
    COMPONENT_CLASSES = {"cursor"}

    def __init__(
        self,
        read: Callable[[Sequence[Key]], Mapping[Key, Listed]],
        row: Callable[[Listed], RowCells],
        selected: Callable[[bool], None],
    ) -> None:
        """`selected` is told at once, and whether the person's own key moved the cursor."""
        super().__init__()
        self._read_items = read
        self._row_of = row
        self._selected = selected
        self.keys: Sequence[Key] = ()
        self.page: Mapping[Key, Listed] = {}
        self.index = 0
        self.restarts = False
        """The next list is another one: without its item, the cursor goes to the top."""
        self.marks: dict[Key, Listed] = {}
        """By key, each as it was when the person marked it."""
        self.draw_section: Callable[[Section, int], Text]
        self._top = 0
        self.lines: list[Text] = []

    @property
    def key(self) -> Key:
        return self.keys[self.index] if self.keys else None

    @property
    def current(self) -> Listed | None:
        return self.page.get(self.key)

    @property
    def section(self) -> Section | None:
        return self.key if isinstance(self.key, Section) else None

    @property
    def next_page(self) -> Sequence[Key]:
        return self.keys[self._top + self._height : self._top + 2 * self._height]

    @property
    def _height(self) -> int:
        return max(1, self.size.height)

    def show(self, keys: Sequence[Key], *, at: Key = None, by_person: bool = False) -> None:
        """Replace the list. The cursor goes to the key `at`, or else stays on its item."""
        wanted = self.key if at is None else at
        line = self.index - self._top
        self.keys = keys
        listed = self.marks.keys() & keys if self.marks else ()
        self.marks = {key: item for key, item in self.marks.items() if key in listed}
        if wanted in keys:
            self.index = keys.index(wanted)
        else:
            self.index = 0 if self.restarts else max(0, min(self.index, len(keys) - 1))
            if self.restarts or not isinstance(wanted, Section):
                # Only the person's own move leads to a section, where a key takes all of it.
                ahead = range(self.index, min(self.index + 3, len(keys)))
                self.index = next((it for it in ahead if not self._is_section(it)), self.index)
        self.restarts = False
        self._top = self.index - line
        self._load_page(by_person)

    def step(self, by: int) -> None:
        index = max(0, min(self.index + by, len(self.keys) - 1))
        if index == self.index:
            return
        before, self.index = self.index, index
        if self._top <= index < self._top + self._height:
            for each in (before, index):
                self.refresh(Region(0, each - self._top, self.size.width, 1))
            self._selected(True)
        else:
            # A whole page at a time: scrolling by a line would resend every row for each key.
            self._top = index if by > 0 else index - self._height + 1
            self._load_page(by_person=True)

    def action_scroll_down(self) -> None:
        self.step(1)

    def action_scroll_up(self) -> None:
        self.step(-1)

    def action_page_down(self) -> None:
        self.step(self._height)

    def action_page_up(self) -> None:
        self.step(-self._height)

    def action_scroll_home(self) -> None:
        self.step(-len(self.keys))

    def action_scroll_end(self) -> None:
        self.step(len(self.keys))

    def toggle_marks(self, items: Mapping[Key, Listed]) -> None:
        """Mark them, or unmark them if all are marked."""
        if items.keys() <= self.marks.keys():
            self.marks = {key: item for key, item in self.marks.items() if key not in items}
        else:
            for key, item in items.items():
                self.marks.setdefault(key, item)
        self.redraw()
        self._selected(False)

    def on_resize(self) -> None:
        self._load_page(by_person=False)

    def render_line(self, y: int) -> Strip:
        if y >= len(self.lines):
            return _strip(self, Text(), self.rich_style)
        if y != self.index - self._top:
            return _strip(self, Text(" ") + self.lines[y], self.rich_style)
        # A pointer, so that the cursor shows on a terminal with no colour.
        return _strip(self, Text(">") + self.lines[y], self.get_component_rich_style("cursor"))

    def redraw(self) -> None:
        width = max(10, self.size.width)
        rows = []
        for key, item in self.page.items():
            row = self._row_of(item)
            mark = Text("*" if key in self.marks else "", "bold")
            rows.append(replace(row, left=[mark, *row.left]))
        drawn = dict(zip(self.page, _lay_out(rows, width), strict=True))
        self.lines = [
            self.draw_section(key, width - 1)
            if isinstance(key, Section)
            else drawn.get(key, Text())
            for key in self._on_screen
        ]
        self.refresh()

    @property
    def _on_screen(self) -> Sequence[Key]:
        return self.keys[self._top : self._top + self._height]

    def _is_section(self, index: int) -> bool:
        return isinstance(self.keys[index], Section)

    def _load_page(self, by_person: bool) -> None:
        top = min(self._top, self.index, len(self.keys) - self._height)
        # The headings right above the cursor's item come into view with it.
        while 0 < top >= self.index - 1 and self._is_section(top - 1) and not self.section:
            top -= 1
        self._top = max(0, top, self.index - self._height + 1)
        self.page = self._read_items([it for it in self._on_screen if not isinstance(it, Section)])
        self.redraw()
        self._selected(by_person)


def _lay_out(rows: Sequence[RowCells], width: int) -> list[Text]:
    """Set the rows in columns, with their optional cells if every main cell still has room."""

    def widths(cells: list[Sequence[Text]], with_optional: bool) -> list[int]:
        most = min(_WIDEST_CELL, width // 4)
        return [
            min(most, max(cell.cell_len for cell in column))
            if with_optional or not isinstance(column[0], OptionalCell)
            else 0
            for column in zip(*cells, strict=True)
        ]

    for with_optional in (True, False):
        left = widths([row.left for row in rows], with_optional)
        right = widths([row.right for row in rows], with_optional)
        main = max(8, width - 1 - sum(each + 1 for each in left + right if each))
        if all(main >= row.wanted for row in rows):
            break
    lines = []
    for row in rows:
        text = row.main(main) if callable(row.main) else row.main
        cells = zip([*row.left, text, *row.right], [*left, main, *right], strict=True)
        lines.append(Text(" ").join(_fit(cell, size) for cell, size in cells if size))
    return lines


def _fit(cell: Text, width: int) -> Text:
    fitted = cell.copy()
    fitted.truncate(width, overflow="ellipsis", pad=True)
    return fitted


def _strip(widget: Widget, line: Text, style: Style) -> Strip:
    """Draw one line of a widget, as wide as it is, with `style` under the line's own."""
    segments = Text.assemble(line).render(widget.app.console)
    return Strip(segments).apply_style(style).adjust_cell_length(widget.size.width, style)


class Scroller(ScrollView, can_focus=True):
    """A scrolling text that draws only the lines in view, so that a long one is no slower.

    It says in its border how much lies below, so that no part of a text is missed.
    """

    BINDINGS = [*MOVES]
    HOW_TO_SCROLL = ""

    def __init__(self, body: Text | None = None, classes: str | None = None) -> None:
        super().__init__(classes=classes)
        self._body = body or Text()
        self._lines: list[Text] = []
        self._wrapped_at = 0

    def on_mount(self) -> None:
        self.watch(self, "scroll_y", self._count_rest)

    def on_resize(self) -> None:
        if self.size.width != self._wrapped_at:
            self._wrap()
        self._count_rest()

    def scroll_to(self, x: float | None = None, y: float | None = None, **options: Any) -> None:
        # With animations off Textual still waits a frame, and a second key in that time is lost.
        options["animate"] = False
        super().scroll_to(x, y, **options)

    def action_scroll_end(self) -> None:
        self.scroll_to(y=self.max_scroll_y)

    def render_line(self, y: int) -> Strip:
        at = y + round(self.scroll_y)
        return _strip(self, self._lines[at] if at < len(self._lines) else Text(), self.rich_style)

    def _wrap(self) -> None:
        width = self._wrapped_at = self.size.width
        if not width:
            return
        self._lines = []
        for line in self._body.split("\n", allow_blank=True):
            if len(line) <= width and line.cell_len <= width:
                self._lines.append(line)
                continue
            # What is wrapped stands under the first line's words, so that a list keeps its shape.
            indent = min(len(split_margin(line.plain)[0]), width // 2)
            margin, *pieces = line.divide(range(indent, len(line), _WRAPPED_AT_ONCE))
            for piece in pieces:
                for part in piece.wrap(self.app.console, width - indent, overflow="fold"):
                    self._lines.append(Text.assemble(margin, part))
                    margin = Text(" " * indent)
        self.virtual_size = Size(width, len(self._lines))
        self._count_rest()
        self.refresh()

    def _count_rest(self) -> None:
        rest = len(self._lines) - self.size.height - round(self.scroll_y)
        more = f"↓ {count(rest, 'more line')}{self.HOW_TO_SCROLL}" if rest > 0 else None
        if self.border_subtitle != more:
            self.border_subtitle = more


class Detail(Scroller):
    """Shows the selected item of a list."""

    HOW_TO_SCROLL = ": tab, then ↓"
    _shown: tuple[object, str, Text] | None = None

    def show(self, subject: object, title: str, body: Text) -> None:
        # Each search for related memories shows it again, and a long text is slow to wrap.
        if self._shown == (subject, title, body):
            return
        if self._shown and self._shown[0] != subject:
            self.scroll_to(y=0)
        self._shown = (subject, title, body)
        self.border_title = Content(one_line(title))
        self._body = body
        self._wrap()


class LineInput(Input):
    """A one-line input that sends nothing while idle, and takes a pasted error whole."""

    def __init__(self, value: str = "", placeholder: str = "") -> None:
        super().__init__(value, placeholder, compact=True, select_on_focus=False)
        self.cursor_blink = False

    def on_paste(self, event: events.Paste) -> None:
        event.prevent_default().stop()
        self.replace(self.pasted(event.text), *self.selection)

    def pasted(self, text: str) -> str:
        return one_line(text, 8000)


class QueryBox(LineInput):
    """The line above a list, in which the person types to narrow it or to search.

    Every printable key is text here. Were `4` to switch panes, `404 error` would edit a fact.
    """

    app = getters.app(BaseApp)
    BINDINGS = [
        Binding("escape,enter", "leave", "Leave the box"),
        Binding("down", "move(1)", "Next"),
        Binding("up", "move(-1)", "Previous"),
        Binding("ctrl+n", "move(1)", show=False),
        Binding("ctrl+p", "move(-1)", show=False),
    ]

    def __init__(self, hint: str, table: PagedTable[Any]) -> None:
        super().__init__()
        self.select_on_focus = True
        self.bar = Horizontal(Label("/"), self, classes="query")
        self._hint = hint
        self._table = table

    def on_focus(self) -> None:
        self.placeholder = self._hint

    def on_blur(self) -> None:
        # While the list has the keys, letters act on a memory, so the box must not invite typing.
        self.placeholder = f"Press {self.app.keys['query']} to type a query"

    def on_key(self, event: events.Key) -> None:
        """Help someone whose first key here was meant as a command."""
        if self.selected_text != self.value:
            return
        if event.character == "/":  # Pressed to open a box that was open.
            event.prevent_default().stop()
            return
        for name in ("start", *PANES, "quit"):
            if name != "search" and self.app.keys[name] == event.character:
                where = "quit" if name == "quit" else f"go to {name.title()}"
                self.app.say(f"You are typing in the box. To {where}: Esc, then {event.character}.")

    def check_consume_key(self, key: str, character: str | None) -> bool:
        # Asked without the character, Textual would offer `/` and `q` as keys that work here.
        return key == "slash" or len(key) == 1 or super().check_consume_key(key, character)

    def pasted(self, text: str) -> str:
        return as_pasted(super().pasted(text))

    def action_leave(self) -> None:
        self.screen.set_focus(self._table)

    def action_move(self, by: int) -> None:
        self._table.step(by)


class Header(Widget):
    """Shows the panes with their counts, and the project that memdesk is in."""

    app = getters.app(BaseApp)
    current = reactive("")

    def __init__(self, is_demo: bool) -> None:
        super().__init__()
        self._is_demo = is_demo

    def render(self) -> Text:
        """Fit the line. The program's name goes first, then the project's, then the last panes."""
        overview, width = self.app.overview, self.size.width
        scope = one_line(overview.scope, 40) if overview else ""
        right = Text()
        if overview and overview.auto_approve:
            right.append("auto-approve ", "warning")
        if self._is_demo:
            right.append("demo ", "warning")
        names = [*PANES] if self.current in PANES else [self.current, *PANES]
        tabs = [self._tab(name) for name in names]
        spare = [tab for name, tab in zip(names, tabs, strict=True) if name != self.current]
        left = Text("   " if width >= _ROOMY_HEADER else " ").join(tabs)
        while spare and left.cell_len + right.cell_len >= width:
            tabs.remove(spare.pop())
            left = Text(" ").join([*tabs, Text("…", "quiet")])
        room = width - left.cell_len - right.cell_len - 2
        if room - len(scope) >= 10:
            left = Text.assemble((" memdesk  ", "bold"), left)
        if room >= min(len(scope), _LEAST_OF_THE_SCOPE):
            right.append(scope if len(scope) <= room else "…" + scope[1 - room :]).append(" ")
        gap = " " * (width - left.cell_len - right.cell_len)
        return Text.assemble(left, gap, right, no_wrap=True, overflow="crop")

    def _tab(self, name: str) -> Text:
        overview = self.app.overview
        counts = {"review": overview.waiting, "secrets": overview.findings} if overview else {}
        label = f"{self.app.keys[name]} {name.title()}"
        if counts.get(name):
            label += f"·{counts[name]:,}"
        if name == self.current:
            return Text(f"[{label}]", "bold accent")
        if name == "secrets" and counts.get(name):
            return Text(label, "warning")
        return Text(label, "" if name in _MAIN_PANES else "quiet")


class KeyBar(Widget):
    """Shows as many of the keys that work now as fit, and the main ones at any width."""

    app = getters.app(BaseApp)

    def on_mount(self) -> None:
        self.screen.bindings_updated_signal.subscribe(self, lambda _: self.refresh())

    def render(self) -> Text:
        keys = self.app.keys
        labels = {
            each: Text.assemble((keys.of(each), "bold accent"), " ", each.description)
            for each in self._working()
            if keys.of(each)
        }
        common = [each for name in _KEYS_WANTED_NEXT for each in labels if each.id == name]
        own = [each for each in labels if each not in common]
        room = self.size.width + len(_GAP)
        fitting: set[Binding] = set()
        for each in own[:_MAIN_KEYS] + common + own[_MAIN_KEYS:]:
            room -= labels[each].cell_len + len(_GAP)
            if room < 0 and fitting:
                break
            fitting.add(each)
        return Text(_GAP, no_wrap=True).join(labels[each] for each in labels if each in fitting)

    def _working(self) -> list[Binding]:
        """List the footer's bindings from the focus outwards, each owner's in its own order."""
        active = self.screen.active_bindings.values()
        working = {(type(it.node), it.binding.id, it.binding.action) for it in active if it.enabled}
        return [
            binding
            for owner in dict.fromkeys(type(each.node) for each in active)
            for binding in bindings_of(owner)
            if binding.show and (owner, binding.id, binding.action) in working
        ]
