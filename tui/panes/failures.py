"""The Failures pane: what keeps going wrong, and one key to write down the fix."""

from collections.abc import Mapping, Sequence
from functools import partial
from typing import TYPE_CHECKING

from rich.text import Text

from memdesk.core.display import count, one_line
from memdesk.core.display.descriptions import outcome
from memdesk.core.model import Draft, Memory, MemoryType, Tier
from memdesk.core.model.activity import Failure, Run
from memdesk.core.model.queries import Filters
from memdesk.core.text.times import ago, local
from memdesk.tui.base_app import Announcement
from memdesk.tui.dialogs import PICKER_ROWS, MemoryPicker
from memdesk.tui.keys import bind
from memdesk.tui.panes.pane import Pane
from memdesk.tui.text import labelled, line, lines, literal, paragraphs
from memdesk.tui.widgets import RowCells

if TYPE_CHECKING:
    from memdesk.core.reader import RunHistory


_RUNS_LISTED = 5
_RUNS_VIEWED = 3
_LAST_LINES = 12
_KEPT = Filters(tiers=(Tier.DURABLE, Tier.LOCKED))


class FailuresPane(Pane[Failure]):
    NAME = "failures"
    QUERY_HINT = "Words that the command or its output holds"
    BINDINGS = [
        bind("edit", "Lesson", "Write the lesson that fixes it", footer=True),
        bind("view", "Output", "See its latest runs in full", footer=True),
        bind("tie", "Tie", "Make a stored memory its lesson", footer=True),
        bind("retire", "Dismiss", "Dismiss it, or bring it back", action="dismiss", footer=True),
        bind("show_retired", "Show the dismissed, or the others"),
        bind("all_projects", "Show all projects, or this one"),
    ]

    def __init__(self) -> None:
        super().__init__()
        self._details: tuple[Failure, Text] | None = None
        """The whole detail of the failure whose runs were read last."""
        self._shows_dismissed = False

    @property
    def _evidence(self) -> "RunHistory":
        return self.reader.run_history(all_projects=self.all_projects)

    def reload(self) -> None:
        def loaded(ids: list[str]) -> None:
            self._details = None
            self.show(ids)
            self.set_title(count(len(ids), "dismissed failure" if dismissed else "failure"))

        dismissed = self._shows_dismissed
        listed = partial(self._evidence.failure_ids, self.typed.split(), dismissed=dismissed)
        self.load(listed, loaded)

    def memory_of(self, item: Failure) -> Memory | None:
        return next(iter(item.lessons), None)

    def text_of(self, item: Failure) -> str:
        return item.latest.headline

    def read(self, keys: Sequence[str]) -> Mapping[str, Failure]:
        return {failure.id: failure for failure in self._evidence.failures(keys)}

    def row(self, item: Failure) -> RowCells:
        if item.lessons:
            state = Text("lesson", "good")
        elif item.is_dismissed:
            state = Text("dismissed", "quiet")
        else:
            state = Text("in review" if item.waiting else "no lesson", "warning")
        return RowCells(
            [Text(f"{item.count:>3}×", "accent")],
            line(item.latest.headline),
            [self.age_cell(item.latest.at), state],
        )

    def describe(self, item: Failure) -> tuple[str, Text]:
        """Show the command and its lessons at once, and its runs when they have been read."""

        def with_runs() -> Text:
            runs = evidence.runs_of(item, _RUNS_LISTED)
            if not runs:
                return brief
            more = []
            if not item.lessons:
                more += [("Quoted", f"by: {each.text}") for each in evidence.quoting(item)]
            more += [
                ("Helped", f"{it.command} ({it.times} times)") for it in evidence.remedies(item)
            ]
            for at, run in enumerate(runs):
                label = "" if at else "Runs"
                more.append((label, f"{ago(run.at, self.now)} · {run.author} · {outcome(run)}"))
            ending = runs[0].output.strip("\n").split("\n")[-_LAST_LINES:]
            output = literal("\n".join(each[:400] for each in ending), "quiet")
            return paragraphs(headline, labelled(*facts, *more), output)

        def loaded(body: Text) -> None:
            self._details = item, body
            self.selected()

        title = f"{count(item.count, 'time')} · {item.latest.scope} · {item.short_id}"
        if self._details and self._details[0] == item:
            return title, self._details[1]
        facts = [("Command", item.latest.command)]
        if item.lessons:
            facts += [("Lesson", lesson.text) for lesson in item.lessons]
        elif item.waiting:
            facts.append(("Lesson", "awaits review"))
        else:
            facts.append(("Lesson", f"none yet: {self.app.keys['edit']} writes it"))
        headline = literal(item.latest.headline, "bold")
        brief = paragraphs(headline, labelled(*facts))
        evidence = self._evidence
        self.app.store.run(with_runs, loaded, replaces="runs")
        return title, brief

    def when_empty(self) -> tuple[str, str]:
        if self._shows_dismissed:
            return "No failure is dismissed", "{show_retired} shows the others."
        if self._evidence.failure_ids(dismissed=True):
            return "Every failure is dismissed", "{show_retired} shows them."
        return "No failures are recorded", (
            "Nothing is captured until you ask for it, in one of these ways:\n\n"
            "  memdesk run -- make test            one command, with its output\n"
            '  eval "$(memdesk shell-init bash)"   every command in a shell\n'
            "  memdesk setup claude-code           the commands that it runs"
        )

    def action_edit(self) -> None:
        from memdesk.tui.editor import MemoryEditor  # Its widgets are slow to load.

        def save(draft: Draft, harmless: Sequence[int]) -> Announcement:
            written = self.person.remember_lesson(draft, run, harmless)
            return self.app.saved_new("Saved the lesson", written)

        failure = self.item_to_change()
        run = failure.latest
        project = run.scope if run.project else self.reader.project_name
        draft = Draft(text="", type=MemoryType.LESSON)
        editor = MemoryEditor(f"What fixes: {run.headline}", failure.id, draft, project, save)
        self.app.push_screen(editor)

    def action_tie(self) -> None:
        def search(words: str) -> list[Memory]:
            found = self.reader.search(
                words, PICKER_ROWS, filters=_KEPT, all_projects=self.all_projects
            )
            return [hit.memory for hit in found.hits]

        def find(words: str) -> list[Memory]:
            if words:
                return search(words)
            return [*self._evidence.quoting(failure), *search(run.headline), *search("")]

        def tie(memory: Memory) -> Announcement:
            if not self.person.tie(memory, run):
                return Announcement("That is its lesson already.", "")
            untie = partial(self.person.tie, memory, run, is_tied=False)
            return self.app.undoable(f"Tied: {one_line(memory.text, 48)}", untie)

        failure = self.item_to_change()
        run = failure.latest
        picker = MemoryPicker(f"What fixes: {run.headline}", find)
        self.app.ask(picker, lambda memory: self.app.change(partial(tie, memory)))

    def action_dismiss(self) -> None:
        def toggle() -> Announcement:
            verb = "Listed again" if failure.is_dismissed else "Dismissed"
            dismiss(undo=failure.is_dismissed)
            undo = partial(dismiss, undo=not failure.is_dismissed)
            return self.app.undoable(f"{verb}: {one_line(failure.latest.headline, 44)}", undo)

        failure = self.item_to_change()
        dismiss = partial(self.person.dismiss_failure, failure.latest, everywhere=self.all_projects)
        self.is_outdated = True  # A second press must not land on the same failure.
        self.app.change(toggle)

    def action_show_retired(self) -> None:
        self._shows_dismissed = not self._shows_dismissed
        self.load_another_list()

    def action_view(self) -> None:
        runs = partial(self._evidence.runs_of, self.selected_item(), _RUNS_VIEWED)
        self.app.store.run(runs, lambda found: self.show_page("", *map(_whole_run, found)))

    def action_purge(self) -> None:
        failure = self.item_to_change()
        self.ask_to_purge_runs(
            failure.id, failure.latest.headline, failure.count, self.all_projects
        )


def _whole_run(run: Run) -> Text:
    return lines(
        literal(f"{local(run.at)} · {outcome(run)} · {run.folder}", "quiet"),
        literal(f"$ {run.command}", "bold"),
        literal(run.output.rstrip("\n") or "(no output was captured)"),
    )
