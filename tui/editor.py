"""The dialog that writes or edits one memory. If the save is refused, the draft stays."""

from collections.abc import Callable, Iterable, Sequence
from dataclasses import replace
from functools import partial
from typing import Any

from rich.text import Text
from textual.binding import Binding
from textual.containers import Horizontal, Vertical
from textual.widgets import Label, Select, Static, TextArea

from memdesk.core.display import from_editor, visible
from memdesk.core.errors import Find, MemdeskError, SecretRefused
from memdesk.core.model import Draft, MemoryType, Tier
from memdesk.core.model.queries import parse_paths
from memdesk.tui.base_app import Announcement
from memdesk.tui.dialogs import Dialog
from memdesk.tui.keys import bind
from memdesk.tui.text import line, literal
from memdesk.tui.widgets import LineInput

_PLACEHOLDERS = {
    "tags": "separated by commas",
    "paths": "everywhere, or globs from the top: src/api/, *.sql",
    "commands": "some that it is recalled for: git commit; gh pr create",
    "stops": "some commands that agents may not run: npm install; yarn",
    "forbids": r"a pattern for lines that agents may not add: console\.log",
    "unless": "a pattern for lines that are let through",
    "requires": "a command that must pass once its paths have changed",
    "when": "when it applies, in a line",
}
_SEPARATORS = {"tags": ",", "paths": ",", "commands": ";", "stops": ";"}


class MemoryEditor(Dialog[None]):
    AUTO_FOCUS = "TextArea"
    BINDINGS = [
        bind("save", "Save", footer=True, priority=True),
        bind("save_harmless", "Not a secret: save", footer=True, priority=True),
        Binding("escape", "cancel", "Cancel"),
        Binding("tab", "app.focus_next", "Next field"),
    ]

    def __init__(
        self,
        title: str,
        subject: str,
        original: Draft,
        project: str | None,
        save: Callable[[Draft, Sequence[int]], Announcement],
    ) -> None:
        """`subject` is the id under which an unsaved draft is kept. `save` runs off-thread."""
        self._subject = subject
        self._original = original
        self._save = save
        self._is_saving = False
        self._refused: tuple[Find, ...] = ()
        self._harmless: list[int] = []
        hint = ""
        if subject in self.app.drafts:
            hint = "Your unsaved draft is back. Empty it and press Esc to drop it."
        self._hint = Static(hint, classes="hint")
        draft = self._draft = self._attempt = self.app.drafts.pop(subject, original)

        self._text = TextArea(
            visible(draft.text),
            compact=True,
            highlight_cursor_line=False,
            placeholder="What should be remembered?",
        )
        self._text.cursor_blink = False
        self._text.move_cursor(self._text.document.end)
        scopes = [(literal("global"), True)]
        if project:
            scopes.insert(0, (line(project), False))
        self._type = _select(((each.value, each) for each in MemoryType), draft.type)
        self._tier = _select(((each.value, each) for each in Tier), draft.tier)
        self._scope = _select(scopes, draft.is_global or not project)
        selects = (
            Label("type    "),
            self._type,
            Label("tier"),
            self._tier,
            Label("scope"),
            self._scope,
        )
        rows = [Horizontal(*selects, classes="fields")]

        self._fields = {}
        for name, placeholder in _PLACEHOLDERS.items():
            self._fields[name] = LineInput(_shown(draft, name), placeholder)
            rows.append(Horizontal(Label(name.ljust(8)), self._fields[name], classes="fields"))
        self._sample = LineInput(placeholder="a command, a line or a path to try these on")
        self._verdict = Text()
        rows.append(Horizontal(Label("try     "), self._sample, classes="fields"))
        super().__init__(title, Vertical(self._text, *rows, self._hint, classes="dialog editor"))

    def check_action(self, action: str, parameters: tuple[object, ...]) -> bool:
        return action != "save_harmless" or bool(self._refused)

    def on_input_changed(self) -> None:
        def show(verdict: Text) -> None:
            # The hint may hold something else, such as why a save failed.
            if verdict != self._verdict and not self._is_saving:
                self._verdict = verdict
                self._hint.update(verdict)

        self.app.store.run(
            partial(self.app.reader.try_triggers, self._typed(), self._sample.value),
            lambda verdict: show(literal(verdict, "bold accent")),
            lambda error: show(literal(str(error), "bad")),
            replaces="triggers",
        )

    def action_save(self) -> None:
        self._harmless = []
        self._try_to_save()

    def action_save_harmless(self) -> None:
        # The numbers belong to the text that was refused. Any other text is screened afresh.
        if self._typed() != self._attempt:
            self.action_save()
        elif not self._is_saving:
            self._harmless.append(self._refused[0].number)
            self._try_to_save()

    def action_cancel(self) -> None:
        typed = self._typed()
        if typed.text.strip() and typed.text != self._original.text and not self._is_saving:
            self.app.drafts[self._subject] = typed
            self.app.say("Not saved. The draft is kept until you quit.")
        self.dismiss()

    def _typed(self) -> Draft:
        # A field that was not touched keeps its value, which may not survive being shown.
        edited = {
            name: _parsed(name, field.value)
            for name, field in self._fields.items()
            if field.value != _shown(self._draft, name)
        }
        return replace(
            self._draft,
            text=from_editor(self._text.text, self._draft.text),
            type=self._type.selection,
            tier=self._tier.selection,
            is_global=self._scope.selection,
            **edited,
        )

    def _try_to_save(self) -> None:
        def save() -> Announcement:
            draft = self._attempt
            if draft.paths != self._original.paths:
                draft = replace(draft, paths=self.app.reader.globs_from_top(draft.paths))
            return self._save(draft, harmless)

        def saved(announcement: Announcement) -> None:
            self.close()
            self.app.announce(announcement)

        if not self._is_saving:
            self._is_saving = True
            self._attempt = self._typed()
            harmless = tuple(self._harmless)
            self._hint.update("Saving…")
            self.app.store.run(save, saved, self._failed)

    def _failed(self, error: MemdeskError) -> None:
        self._is_saving = False
        self.app.store_changed()
        if not self.is_active:
            self.app.drafts[self._subject] = self._attempt
            self.app.complain(error)
            return
        message = str(error)
        self._refused = ()
        if isinstance(error, SecretRefused) and error.finds and not error.stored_in:
            self._refused = error.finds
            first, key = error.finds[0], self.app.keys["save_harmless"]
            message += f" If the {first.kind} {first.place} is no secret, press {key}."
        self._hint.update(literal(message, "bad"))
        self.refresh_bindings()


def _shown(draft: Draft, name: str) -> str:
    """A field's text on one line. Its spaces stay as they are, since a pattern means each."""
    value = getattr(draft, name) or ""
    if name in _SEPARATORS:
        value = f"{_SEPARATORS[name]} ".join(value)
    return visible(value).replace("\n", " ")


def _parsed(name: str, typed: str) -> Any:
    if name == "paths":
        return parse_paths(typed)
    return tuple(typed.split(_SEPARATORS[name])) if name in _SEPARATORS else typed


def _select(options: Iterable[tuple[Any, object]], value: object) -> Any:
    return Select(options, value=value, allow_blank=False, compact=True)
