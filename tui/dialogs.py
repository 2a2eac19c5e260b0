"""The dialogs that several panes use: a prompt, a menu, a question, a page and a memory picker."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import replace
from functools import partial

from rich.text import Text
from textual import events, getters
from textual.app import ComposeResult
from textual.binding import Binding
from textual.containers import Vertical
from textual.content import Content
from textual.screen import ModalScreen
from textual.widget import Widget
from textual.widgets import Input, OptionList, Static

from memdesk.core.display import one_line
from memdesk.core.display.descriptions import DIFF_TONES
from memdesk.core.errors import MemdeskError
from memdesk.core.model import Memory
from memdesk.core.model.imports import WriteBack
from memdesk.tui.base_app import Answer, BaseApp
from memdesk.tui.keys import MOVES, bind
from memdesk.tui.text import line, lines, literal
from memdesk.tui.widgets import KeyBar, LineInput, Scroller

PICKER_ROWS = 8
_OPTION_ACTIONS = {
    "scroll_down": "cursor_down",
    "scroll_up": "cursor_up",
    "scroll_home": "first",
    "scroll_end": "last",
}


class Dialog(ModalScreen[Answer]):
    """A titled frame over the pane, with its own keys in the bottom line."""

    app = getters.app(BaseApp)

    def __init__(self, title: str, frame: Widget) -> None:
        super().__init__()
        self.frame = frame
        frame.border_title = Content(one_line(title))

    def compose(self) -> ComposeResult:
        yield self.frame
        yield KeyBar()

    def close(self) -> None:
        if self.is_active:
            self.dismiss()


class Prompt(Dialog[None]):
    """Asks for a line. It stays open, with the text, until `accept` has it closed."""

    BINDINGS = [
        Binding("enter", "accept", "OK", priority=True),
        Binding("escape", "dismiss", "Cancel"),
    ]

    def __init__(
        self,
        title: str,
        hint: str,
        accept: Callable[[str, "Prompt"], None],
        field: LineInput | None = None,
    ) -> None:
        self.hint = Static(literal(hint), classes="hint")
        self._field = field or LineInput()
        self._accept = accept
        self._is_waiting = False
        super().__init__(title, Vertical(self._field, self.hint, classes="dialog"))

    def action_accept(self) -> None:
        if not self._is_waiting:
            self._is_waiting = True
            try:
                self._accept(self._field.value, self)
            except MemdeskError as error:
                self.settle(error)

    def settle(self, error: MemdeskError | None) -> None:
        """Close the prompt, or show the error and let the person try again."""
        self._is_waiting = False
        if error is None:
            self.close()
        elif self.is_active:
            self.hint.update(literal(str(error), "bad"))
        else:
            self.app.complain(error)


class MenuOptions(OptionList):
    """An option list that takes the keys of any other list."""

    BINDINGS = [
        replace(each, action=_OPTION_ACTIONS.get(each.action, each.action)) for each in MOVES
    ]


class Menu(Dialog[Answer]):
    """Picks one of a few answers, by its number or with the arrows."""

    BINDINGS = [
        Binding("enter", "choose", "Choose", priority=True),
        Binding("escape,q", "dismiss", "Cancel"),
    ]

    def __init__(
        self, title: str, labels: Mapping[Answer, str], current: Answer | None = None
    ) -> None:
        self._answers = list(labels)
        numbered = (Text(f"{n}  {one_line(each)}") for n, each in enumerate(labels.values(), 1))
        self._options = MenuOptions(*numbered, compact=True)
        self._options.highlighted = 0 if current is None else self._answers.index(current)
        super().__init__(title, Vertical(self._options, classes="dialog"))

    def on_key(self, event: events.Key) -> None:
        for number, answer in enumerate(self._answers, 1):
            if event.key == str(number):
                event.stop()
                self.dismiss(answer)

    def action_choose(self) -> None:
        self.dismiss(self._answers[self._options.highlighted or 0])


class Confirm(Dialog[bool]):
    """Asks yes or no. Only `y` agrees, since Enter is pressed too lightly."""

    AUTO_FOCUS = ".dialog"
    BINDINGS = [
        Binding("y", "dismiss(True)", "Yes"),
        Binding("n,escape,q", "dismiss", "No"),
    ]

    def __init__(self, title: str, body: Text, is_final: bool) -> None:
        classes = "dialog danger" if is_final else "dialog"
        super().__init__(title, Vertical(Static(body), classes=classes))
        self.frame.can_focus = True


class TextPage(Dialog[None]):
    """Shows a screen of text. With no title it has no frame, so that the mouse selects cleanly."""

    BINDINGS = [
        Binding("escape", "dismiss", "Close"),
        *(bind(name, "", action="dismiss") for name in ("quit", "help", "view")),
        Binding("space", "focused.page_down", show=False),
        Binding("b", "focused.page_up", show=False),
    ]

    def __init__(self, title: str, body: Text) -> None:
        super().__init__(title, Scroller(body, "page framed" if title else "page"))


class WriteBackOffer(Dialog[bool]):
    """Shows the change that a rule file needs, and asks whether to write it."""

    BINDINGS = [
        Binding("y", "dismiss(True)", "Write it"),
        Binding("n,escape,q", "dismiss", "Leave the file"),
    ]

    def __init__(self, planned: WriteBack) -> None:
        diff = (literal(each, DIFF_TONES.get(each[0], "quiet")) for each in planned.diff)
        why = literal(f"{planned.file} still has the old words, and agents read them.\n")
        super().__init__(
            f"Write this to {planned.file}?", Scroller(lines(why, *diff), "page framed")
        )


class MemoryPicker(Dialog[Memory]):
    """Picks one stored memory, and searches as the person types."""

    BINDINGS = [
        Binding("enter", "choose", "Choose", priority=True),
        Binding("escape", "dismiss", "Cancel"),
        Binding("down,ctrl+n", "move(1)", "Next", priority=True),
        Binding("up,ctrl+p", "move(-1)", "Previous", priority=True),
    ]

    def __init__(
        self, title: str, find: Callable[[str], list[Memory]], first: Sequence[Memory] = ()
    ) -> None:
        """`find` runs off-thread. `first` is listed until it has answered."""
        self.listed = first
        self.options = OptionList(compact=True)
        self.options.can_focus = False
        self._find = find
        self._listed_for = ""
        self._field = LineInput(placeholder="Type to search")
        self._preview = Static(classes="preview")
        frame = Vertical(self._field, self.options, self._preview, classes="dialog picker")
        super().__init__(title, frame)

    def preview(self, memory: Memory) -> Text:
        return line(memory.text, most=280)

    def on_mount(self) -> None:
        self._draw("Looking…")
        self._search("")

    def on_input_changed(self, event: Input.Changed) -> None:
        self._search(event.value)

    def on_option_list_option_highlighted(self) -> None:
        if self.listed:
            self._preview.update(self.preview(self.listed[self.options.highlighted or 0]))

    def action_move(self, by: int) -> None:
        if self.listed:
            self.options.highlighted = (self.options.highlighted or 0) + by

    def action_choose(self) -> None:
        # An Enter that outran the search would pick from a list that the person has typed away.
        if self.listed and self._listed_for == self._field.value:
            self.dismiss(self.listed[self.options.highlighted or 0])

    def _search(self, words: str) -> None:
        def found(memories: list[Memory]) -> None:
            at = self.options.highlighted if words == self._listed_for else None
            self.listed = list({memory.id: memory for memory in memories}.values())[:PICKER_ROWS]
            self._listed_for = words
            if self.is_attached:
                self._draw("No memory in use matches." if words else "Type to find a memory.", at)

        self.app.searches.run(partial(self._find, words.strip()), found, replaces="picker")

    def _draw(self, when_empty: str, at: int | None = None) -> None:
        self.options.set_options(line(memory.text) for memory in self.listed)
        if self.listed:
            self.options.highlighted = at or 0
        else:
            self._preview.update(when_empty)
