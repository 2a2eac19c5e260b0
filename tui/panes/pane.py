"""What every pane has: a list, the selected item's detail, and the keys that work in them all."""

from collections.abc import Callable, Mapping, Sequence
from datetime import datetime
from functools import cached_property, partial
from typing import Generic, NoReturn

from rich.text import Text
from textual import getters
from textual.app import ComposeResult
from textual.binding import Binding
from textual.containers import Container, Vertical
from textual.content import Content
from textual.widget import Widget
from textual.widgets import Input

from memdesk.core.display import count, one_line, visible
from memdesk.core.display.descriptions import (
    doubt_remark,
    happened,
    outside_copies,
    short_ids,
    why_held,
)
from memdesk.core.errors import InvalidInput, MemdeskError
from memdesk.core.model import SHARED_FILE, SHORT_ID, Draft, Edit, Memory
from memdesk.core.model.activity import History
from memdesk.core.model.secrets import Erasure
from memdesk.core.person import Decision, Person
from memdesk.core.reader import Reader
from memdesk.core.text.times import age, local
from memdesk.tui.base_app import Announcement, BaseApp, Change, KeyIgnored, Result
from memdesk.tui.dialogs import Confirm, TextPage
from memdesk.tui.keys import bind
from memdesk.tui.sections import Section
from memdesk.tui.text import difference, labelled, line, lines, literal, paragraphs
from memdesk.tui.widgets import Detail, Key, Listed, OptionalCell, PagedTable, QueryBox, RowCells

Act = Callable[..., Decision]
"""One of the person's methods that decide, to be called with the memories."""

_NOTHING_MATCHES = "Nothing in this list matches. Esc leaves the box, and Esc again empties it."


class Pane(Vertical, Generic[Listed]):
    """A list of items above the detail of the selected one.

    A pane defines `reload`, `row`, `describe` and `when_empty`. An action that cannot go on raises
    KeyIgnored, mostly through `selected_item`, `item_to_change` or `refuse`.
    """

    app = getters.app(BaseApp)
    NAME = ""
    """The name of the key that opens it."""
    QUERY_HINT = ""
    """What can be typed in the box. It stands in the empty box, and so fits a line."""
    BINDINGS = [
        bind("query", "Narrow the list as you type"),
        bind("filter", "Narrow the list as you type", action="query"),
        bind("view", "See it whole"),
        bind("copy", "Copy its text"),
        bind("history", "See its history"),
        bind("why", "Why an agent gets it, or not"),
        bind("purge", "Purge: erase it for good"),
        Binding("escape", "reset", "Drop the marks, or what you typed", show=False),
    ]

    def __init__(self) -> None:
        super().__init__(id=self.NAME)
        self.table = PagedTable(self._read_page, self.row, self.selected)
        self.detail = Detail()
        self.items: Mapping[Key, Listed] = {}
        """The whole list, by key. A pane whose list can be long overrides `read` instead."""
        self.typed = ""
        """What stands in the box."""
        self.wanted_row: int | None = None
        """The row of the memory that the cursor should go to in the next list."""
        self.all_projects = False
        self.has_sections = False
        self.is_loaded = False
        self.is_outdated = False
        """The person has asked for another list, and the one on screen is not it yet."""
        self._query_error: str | None = None

    def compose(self) -> ComposeResult:
        yield Container(self.table, self.detail, classes="split")

    # What a pane defines.

    def reload(self) -> None:
        """Read the list again, off-thread, and `show` it."""
        raise NotImplementedError

    def row(self, item: Listed) -> RowCells:
        raise NotImplementedError

    def describe(self, item: Listed) -> tuple[str, Text]:
        """Build the detail's title and body."""
        raise NotImplementedError

    def describe_section(self, section: Section) -> tuple[str, Text]:
        """The same for a section, if the pane lists any."""
        raise NotImplementedError

    def when_empty(self) -> tuple[str, str]:
        """Word an empty list: a title, and what to do next. `{query}` stands for that key."""
        raise NotImplementedError

    def read(self, keys: Sequence[Key]) -> Mapping[Key, Listed]:
        """Fetch the items of one page."""
        return {key: self.items[key] for key in keys}

    def read_query(self, typed: str) -> None:
        """Parse what stands in the box, or raise InvalidInput. Plain words need no parsing."""

    def memory_of(self, item: Listed) -> Memory | None:
        """Find the memory that an item is, or is about."""
        return None

    def text_of(self, item: Listed) -> str | None:
        """Find the text to view or copy for an item. With none, its detail is used."""
        memory = self.memory_of(item)
        return memory.text if memory else None

    @property
    def first_focus(self) -> Widget:
        """What has the keys when the person comes to this pane."""
        return self.table

    @property
    def is_filtered_out(self) -> bool:
        """Whether what was typed is why the list is empty."""
        return bool(self.typed)

    @property
    def is_incomplete(self) -> bool:
        """Whether the list may change once every memory has its vector."""
        return False

    # Loading and drawing.

    @property
    def reader(self) -> Reader:
        return self.app.reader

    @property
    def now(self) -> datetime:
        return self.reader.now()

    @property
    def is_reloading(self) -> bool:
        threads = (self.app.store, self.app.searches, self.app.scans)
        return any(thread.awaits(self.NAME) for thread in threads)

    def load(self, job: Callable[[], Result], loaded: Callable[[Result], None]) -> None:
        """Read the list on the store's thread, in place of any reading that still waits."""
        self.app.store.run(job, loaded, replaces=self.NAME)

    def show(self, keys: Sequence[Key], at: Key = None, by_person: bool = False) -> None:
        """Put up the list that was asked for. A query that could not be read matches nothing."""
        self.is_loaded = True
        self.is_outdated = self.app.undos_running > 0
        self.wanted_row = None
        self.table.show(() if self._query_error else keys, at=at, by_person=by_person)

    def selected(self, by_person: bool = False) -> None:
        """Draw what follows from the cursor and the list: the detail and the list's borders."""
        table = self.table
        if table.section:
            self.detail.show(table.key, *self.describe_section(table.section))
        elif table.current is not None:
            self.detail.show(table.key, *self.describe(table.current))
        elif self._query_error or self.is_filtered_out:
            why = literal(self._query_error or _NOTHING_MATCHES)
            self.detail.show(None, "Nothing matches", paragraphs(why, Text(self.QUERY_HINT)))
        elif self.is_loaded:
            title, advice = self.when_empty()
            self.detail.show(None, title, literal(self.app.keys.fill_in(advice)))
        place = None
        if len(table.keys) > len(table.lines):
            place = f"{table.index + 1:,} of {len(table.keys):,}"
            if self.has_sections:  # A count of lines would disagree with that of memories.
                place = f"{(table.index + 1) / len(table.keys):.0%}"
        if table.border_subtitle != place:  # Setting it draws the whole list again.
            table.border_subtitle = place

    def set_title(self, *parts: str | None) -> None:
        if self.all_projects:
            parts += ("all projects",)
        if self.table.marks:
            parts += (f"{len(self.table.marks):,} marked",)
        title = Content(one_line(" · ".join(filter(None, parts))))
        if self.table.border_title != title.markup:
            self.table.border_title = title

    def age_cell(self, at: datetime) -> Text:
        return OptionalCell(age(at, self.now).rjust(3), "quiet")

    def _read_page(self, keys: Sequence[Key]) -> Mapping[Key, Listed]:
        try:
            return self.read(keys) if keys else {}
        except MemdeskError as error:
            self.app.complain(error)
            return {}

    # The query box.

    @cached_property
    def box(self) -> QueryBox:
        return QueryBox(self.QUERY_HINT, self.table)

    def matches(self, *texts: str) -> bool:
        """Whether the texts hold every word that was typed."""
        return has_words(" ".join(texts), self.typed.split())

    async def open_box(self) -> None:
        if self.box.bar.parent is None:  # It is built when it is first wanted.
            await self.mount(self.box.bar, before=0)
        self.box.bar.display = True

    def on_input_changed(self, event: Input.Changed) -> None:
        self.on_input_blurred()
        if event.value == self.typed:
            return
        self.typed = event.value
        self._query_error = None
        try:
            self.read_query(event.value)
        except InvalidInput as error:
            self._query_error = str(error)
        if self.table.marks:  # Or a later key would act on what the list no longer shows.
            self.table.marks.clear()
            self.app.say("The list changed, so its marks were dropped.", "warning")
        self.load_another_list()

    def on_input_blurred(self) -> None:
        """Hide the box while it is empty and idle, unless the pane always shows it."""
        if self.first_focus is not self.box:
            self.box.bar.display = bool(self.box.value) or self.screen.focused is self.box

    def load_another_list(self) -> None:
        """Reload a list that will hold other items, and take no decision until it is up."""
        self.is_outdated = self.table.restarts = True
        self.reload()

    # What actions are made of.

    @property
    def person(self) -> Person:
        return self.app.writer()

    def require_writable(self) -> None:
        """End the action if the list is about to change, or the app is read-only."""
        if self.is_outdated:
            raise KeyIgnored("The list was still changing, so that key did nothing.", "warning")
        self.app.writer()

    def selected_item(self) -> Listed:
        """Return the item under the cursor, or end the action if there is none."""
        if self.table.section:
            self.refuse("That key takes one memory, and this is a section.")
        if self.table.current is None:
            raise KeyIgnored
        return self.table.current

    def selected_memory(self) -> Memory:
        memory = self.memory_of(self.selected_item())
        if memory is None:
            self.refuse("This item is not about one memory, so that key does nothing.")
        return memory

    def item_to_change(self) -> Listed:
        """Return the item under the cursor, or end the action if it cannot be changed now."""
        item = self.selected_item()
        self.require_writable()
        return item

    def refuse(self, advice: str) -> NoReturn:
        """End the action with a hint, in which `{approve}` and the like stand for keys."""
        raise KeyIgnored(self.app.keys.fill_in(advice))

    def confirm(
        self, question: str, body: Text, then: Callable[[], None], is_final: bool = False
    ) -> None:
        self.app.ask(Confirm(question, body, is_final), lambda _: then())

    def show_page(self, title: str, *parts: Text) -> None:
        self.app.push_screen(TextPage(title, paragraphs(*parts)))

    def erase(self, verb: str, act: Callable[[], Erasure]) -> None:
        """Purge or mask, and say where copies remain."""

        def job() -> Announcement:
            erasure = act()
            for memory_id in erasure.ids:
                self.app.drafts.pop(memory_id, None)
            self.app.record_final("Erasing")
            remains = outside_copies(erasure)
            if erasure.copies:
                copies = ", ".join(each[:SHORT_ID] for each in erasure.copies)
                remains.insert(0, f"A copy remains in {copies}: purge that too")
            return Announcement(". ".join([verb, *remains]) + ".", "warning" if remains else "good")

        self.app.say("Erasing…")
        self.app.change(job)

    def ask_to_purge(self, item_id: str, text: str, what: str, act: Callable[[], Erasure]) -> None:
        warning = Text(f"{what} from every file. There is no undo.")
        body = paragraphs(line(text, most=200), warning)
        purge = partial(self.erase, "Purged", act)
        self.confirm(f"Purge {item_id[:SHORT_ID]}?", body, purge, is_final=True)

    def ask_to_purge_runs(self, item_id: str, text: str, runs: int, all_projects: bool) -> None:
        def purge() -> Erasure:
            evidence = self.reader.run_history(all_projects=all_projects)
            return self.person.purge_runs(evidence.named(item_id))

        self.ask_to_purge(item_id, text, f"This erases {count(runs, 'captured run')}", purge)

    def share(self, memories: Sequence[Memory]) -> None:
        """Write memories into the repository's shared file."""

        def job() -> Announcement:
            shared = self.person.share(memories)
            if shared.added:
                done = self.app.undoable(
                    f"Wrote {count_memories(shared.added)} to {SHARED_FILE}, for you to commit.",
                    lambda: self.person.share(shared.added, remove=True).removed[0],
                )
            elif shared.changed:
                self.app.record_final("Rewording a shared memory")
                done = Announcement(f"Updated in {SHARED_FILE}.", "")
            else:
                done = Announcement(f"Already in {SHARED_FILE}.", "")
            if not shared.doubted:
                return done
            left = (
                f"Not shared, for a possible secret: {short_ids(shared.doubted, 3)}. "
                "Mask it or clear the doubt, in Secrets."
            )
            return Announcement(f"{done.message} {left}" if shared.added else left, "warning")

        self.app.change(job)

    def decision(self, verb: str, targets: list[Memory], act: Act) -> Change:
        """Make the job that applies `act` to the targets, and records it for undo."""

        def job() -> Announcement:
            seen = [self.app.newest_own(memory) for memory in targets]
            decision = act(*seen)
            subject = subject_of(targets)
            if decision.held:
                subject = f"{subject_of(decision.memories)}. {why_held(decision.held)}"
            summary = f"{verb}{doubt_remark(decision.memories)}: {subject}"
            return self.app.decided(summary, seen, decision)

        return job

    def open_editor(
        self, title: str, verb: str, act: Callable[[Memory, Draft, Sequence[int]], Decision]
    ) -> None:
        """Open the selected memory in the editor, which saves with `act`."""
        from memdesk.tui.editor import MemoryEditor  # Its widgets are slow to load.

        def save(draft: Draft, harmless: Sequence[int]) -> Announcement:
            seen = self.app.newest_own(memory)
            decision = act(seen, draft, harmless)
            saved = decision.memories[-1]
            remark = doubt_remark([saved])
            if saved.flagged and not memory.flagged:
                remark = ", with a secret masked"
            summary = f"{verb}{remark}: {subject_of([saved])}"
            return self.app.decided(summary, [seen], decision, saved)

        memory = self.selected_memory()
        self.require_writable()
        draft = Draft(
            text=memory.text,
            type=memory.type,
            tier=memory.tier,
            tags=memory.tags,
            is_global=memory.project is None,
            **memory.triggers,
        )
        project = memory.project.name if memory.project else self.reader.project_name
        editor = MemoryEditor(f"{title} {memory.short_id}", memory.id, draft, project, save)
        self.app.push_screen(editor)

    def save_edit(
        self, memory: Memory, draft: Draft, harmless: Sequence[int], approve: bool = False
    ) -> Decision:
        edit = Edit(
            text=draft.text,
            tags=draft.tags,
            type=draft.type,
            tier=draft.tier,
            is_global=draft.is_global,
        ).setting(draft)
        return self.person.edit(memory, edit=edit, approve=approve, harmless=harmless)

    # The keys.

    async def action_query(self) -> None:
        await self.open_box()
        self.screen.set_focus(self.box)

    def action_reset(self) -> None:
        if self.table.marks:
            self.table.toggle_marks(self.table.marks)
        elif self.typed:
            self.box.clear()
        self.table.focus()

    def action_all_projects(self) -> None:
        self.all_projects = not self.all_projects
        self.reload()

    def action_view(self) -> None:
        item = self.selected_item()
        text = self.text_of(item)
        self.show_page("", literal(text) if text else self.describe(item)[1])

    def action_copy(self) -> None:
        item = self.selected_item()
        self.app.copy_to_clipboard(visible(self.text_of(item) or self.describe(item)[1].plain))
        view = self.app.keys["view"]
        self.app.say(
            f"Sent to the terminal's clipboard. If it ignores that, {view} shows the text."
        )

    def action_history(self) -> None:
        def show(past: History) -> None:
            events = [(local(it.at), f"{it.actor.name}: {happened(it)}") for it in past.events]
            parts = [labelled(*events)]
            texts = [revision.text for revision in past.revisions] + [memory.text]
            for revision, later in zip(past.revisions, texts[1:], strict=True):
                heading = Text(f"Edited {local(revision.replaced_at)}", "quiet")
                parts.append(lines(heading, difference(revision.text, later)))
            self.show_page(f"History of {memory.short_id}", *parts, literal(memory.text))

        memory = self.selected_memory()
        self.app.store.run(partial(self.reader.history, memory), show)

    def action_why(self) -> None:
        def answer() -> str:
            here = self.reader.project_name or "global"
            last = next((it for it in self.reader.sessions(200) if it.scope == here), None)
            where = f"{last.agent}'s last session" if last else "a new session"
            return f"{self.reader.why(memory, '', '', last).sentence}  (for {where})"

        memory = self.selected_memory()
        self.app.store.run(answer, self.app.say)

    def action_purge(self) -> None:
        memory = self.selected_memory()
        self.require_writable()
        self.ask_to_purge(
            memory.id,
            memory.text,
            "Its text and earlier texts are erased",
            lambda: self.person.purge(self.app.newest_own(memory)),
        )


def has_words(text: str, words: Sequence[str]) -> bool:
    return all(word.casefold() in text.casefold() for word in words)


def count_memories(memories: Sequence[object]) -> str:
    return count(len(memories), "memory", "memories")


def subject_of(memories: Sequence[Memory]) -> str:
    """Name one memory by its text, or several by their number."""
    return count_memories(memories) if len(memories) > 1 else one_line(memories[0].text, 40)
