"""The first steps: connect a client, import the rules, learn from past sessions, and review."""

from collections.abc import Iterable, Sequence
from datetime import datetime
from enum import StrEnum
from functools import partial
from pathlib import Path
from typing import NamedTuple

from rich.text import Text

from memdesk.core.display import count, from_home, one_line
from memdesk.core.display.descriptions import first_few, learning_offer, learning_steps
from memdesk.core.errors import MemdeskError
from memdesk.core.model.activity import ClientState
from memdesk.core.model.imports import FirstRunState, ImportReport, Options, Problem, SourceLocation
from memdesk.core.model.review import LearningOffer
from memdesk.core.person import Person
from memdesk.core.text.times import ago
from memdesk.tui.base_app import Announcement, BaseApp, Change, JobThread, KeyIgnored
from memdesk.tui.dialogs import Confirm, Menu, TextPage
from memdesk.tui.keys import bind
from memdesk.tui.panes.pane import Pane
from memdesk.tui.panes.review import approve_all
from memdesk.tui.text import line, literal, paragraphs
from memdesk.tui.widgets import RowCells

# The steps' keys in the list.
_CONNECT, _IMPORT, _LEARN, _APPROVE = range(4)

_NO_LEARNING = "The demo reads none of your sessions. Review shows what learning brings."

_Found = tuple[Sequence[ClientState] | None, FirstRunState, int]
"""The clients, the rule files, and how many proposals wait."""


class Checkbox(StrEnum):
    TO_DO = "[ ]"
    DONE = "[x]"
    NOT_NEEDED = "[-]"


class FirstStep(NamedTuple):
    title: str
    box: Checkbox
    state: str
    paragraphs: list[str]
    warnings: Sequence[str] = ()
    offer: str = ""
    """What its key does, as in "Enter imports them"."""


class StartPane(Pane[FirstStep]):
    NAME = "start"
    QUERY_HINT = "Words of a step"
    BINDINGS = [bind("view", "Take this step", action="step", footer=True)]

    def __init__(self) -> None:
        super().__init__()
        self._clients: Sequence[ClientState] | None = None
        self._standing: FirstRunState
        self._previews: dict[tuple[str, ...], ImportReport] = {}
        """What importing would do, by the stamp of the files as they were then."""
        self._left_out: Sequence[str] = ()
        self._moves_on = True
        self._is_working = False

    def reload(self) -> None:
        def read() -> _Found:
            clients = self.app.clients.states() if self.app.clients else None
            return clients, self.reader.first_steps(), self.reader.overview().waiting

        def loaded(found: _Found) -> None:
            self._clients, standing, waiting = found
            self._standing = standing
            preview = self._previews.get(standing.stamp)
            is_connected = any(each.is_connected for each in self._clients or ())
            steps = self.items = {
                _CONNECT: _connecting(self._clients),
                _IMPORT: _importing(standing, preview),
                _LEARN: _learning(standing, is_demo=self._clients is None),
                _APPROVE: _approving(standing, waiting, is_connected, self.now),
            }
            keys = [key for key in steps if self.matches(steps[key].title)]
            at = None
            if self._moves_on:
                self._moves_on = False
                due = (
                    it for it in keys if it >= self.table.index and steps[it].box is Checkbox.TO_DO
                )
                at = next(due, len(keys) - 1)
            self.show(keys, at)
            if standing.new and preview is None and not self.app.scans.awaits("preview"):
                self._preview_import(standing)

        if not self._is_working:  # A step that is half done would show as done.
            self.load(read, loaded)

    def row(self, item: FirstStep) -> RowCells:
        box = Text(item.box, "good" if item.box is Checkbox.DONE else "")
        title = item.title.ljust(max(len(step.title) for step in self.items.values()) + 2)
        return RowCells([box], Text.assemble(title, line(item.state, "quiet")), [])

    def describe(self, item: FirstStep) -> tuple[str, Text]:
        if not item.offer:
            offer = ""
        elif isinstance(self.reader, Person):
            offer = f"{self.app.keys['view']} {item.offer}."
        else:
            offer = "To take this step, open memdesk in your own terminal."
        warnings = item.warnings
        if not warnings and self.table.key == _IMPORT:
            warnings = self._left_out
        first, *rest = map(literal, item.paragraphs)
        return item.title, paragraphs(
            first, literal("\n".join(warnings), "warning"), literal(offer, "bold accent"), *rest
        )

    def selected(self, by_person: bool = False) -> None:
        super().selected()
        if self.items:
            left = sum(step.box is Checkbox.TO_DO for step in self.items.values())
            back = f"{self.app.keys['start']} brings them back"
            self.set_title("First steps", f"{left} to go" if left else "all done", back)

    def action_step(self) -> None:
        if self._is_working:
            self.refuse("The last step is still under way.")
        if self.table.key == _IMPORT and self.app.scans.awaits("preview"):
            self.refuse("The files are still being read. Try again when their rules are counted.")
        if self.table.current is None or not self.table.current.offer:
            self.refuse("There is nothing to do for this step now.")
        self.require_writable()
        if self.table.key == _CONNECT:
            self._choose_a_client()
        elif self.table.key == _IMPORT:
            self._ask_to_import()
        elif self.table.key == _LEARN:
            offer_to_learn(self.app)
        else:
            self._ask_to_approve()

    def action_copy(self) -> None:
        self.refuse("A step has no text to copy.")

    def _preview_import(self, standing: FirstRunState) -> None:
        def done(report: ImportReport) -> None:
            self._previews = {standing.stamp: report}
            self.reload()

        def failed(error: MemdeskError) -> None:
            done(ImportReport(failed=1, problems=(Problem(0, str(error)),)))

        job = partial(self.reader.preview_import, standing.new, self.app.scans.report_progress)
        self.app.scans.run(job, done, failed, replaces="preview")

    def _choose_a_client(self) -> None:
        assert self._clients
        choices = [each for each in self._clients if not each.is_connected]
        found = [each.name for each in choices if each.is_found]
        if len(choices) == len(self._clients) and len(found) == 1:
            self._ask_to_connect(found[0])
            return
        labels = {name: name for name in found}
        for each in choices:
            labels.setdefault(each.name, f"{each.name} (not found here)")
        self.app.ask(Menu("Connect which?", labels), self._ask_to_connect)

    def _ask_to_connect(self, name: str) -> None:
        def connect() -> Announcement:
            last_step = clients.connect(name)
            self.app.record_final("Connecting")
            # As set-up does, so that the agent's first call is quick.
            warm_guard = self.reader.upkeep.warm_guard
            self.app.call_later(self.app.upkeep.run, warm_guard, lambda _: None)
            return Announcement(last_step)

        assert self.app.clients
        clients = self.app.clients
        try:
            files = clients.files_to_change(name)
        except MemdeskError as error:
            self.app.complain(error)
            return
        if not files:
            why = "Its memdesk entries are your own, so they stay. See: memdesk doctor"
            self.app.say(why, "warning")
            return
        listed = "".join(f"\n  {from_home(file, Path.home())}" for file in files)
        body = (
            f"This adds the entries for memdesk's tools and hooks to:{listed}\n\n"
            f"memdesk setup {name} --dry-run shows them, and --remove undoes this."
        )
        self.confirm(
            f"Connect {name}?", literal(body), partial(self._take, connect, self.app.store)
        )

    def _ask_to_import(self) -> None:
        def import_rules() -> Announcement:
            report = self.person.import_all(places, Options(), thread.report_progress)
            self.app.record_final("Importing")
            self._left_out = _left_out(report)
            message = " ".join([f"Imported {count(report.added, 'rule')}.", *self._left_out])
            return Announcement(message, "warning" if self._left_out else "good")

        # On the sync's own thread, or the sync would read the file a second time meanwhile.
        thread = self.app.files
        places = self._standing.new
        rules = count(self._previews[self._standing.stamp].added, "rule")
        body = f"From {_files(places)}. No agent is given one until you approve it."
        self.confirm(f"Import {rules}?", literal(body), partial(self._take, import_rules, thread))

    def _ask_to_approve(self) -> None:
        def picked(approves_all: bool) -> None:
            if not approves_all:
                self.app.open_pane("review")
                return
            body = self.app.keys.fill_in(
                "Agents are given them from now on. Afterwards, {undo} takes it all back."
            )
            if standing.doubted:
                body = f"{standing.doubted:,} of them may hold a secret. {body}"
            approve = partial(approve_all, self, rules, _files(standing.imported))
            self.confirm(f"Approve {count(total, 'rule')}?", literal(body), approve)

        standing = self._standing
        rules = standing.waiting_rules
        total = len(rules.rows)
        if total:
            labels = {False: "Review them, by file and heading", True: f"Approve all {total:,}"}
            self.app.ask(Menu(f"{count(total, 'rule')} to decide", labels), picked)
        else:
            self.app.open_pane("review")

    def _take(self, step: Change, thread: JobThread) -> None:
        def settled(error: MemdeskError | None) -> None:
            self._is_working = False
            self._moves_on = error is None

        self._is_working = True
        self.app.change(step, settled, thread)


def offer_to_learn(app: BaseApp) -> None:
    """Say what `learn` would hand an agent, ask, and then say what to type in it."""

    def counted(offer: LearningOffer) -> None:
        if app.screen is not counting:  # The person has left.
            return
        body = paragraphs(*map(literal, learning_offer(offer)))
        if offer.is_empty:
            app.switch_screen(TextPage("Learn", body))
        else:
            app.pop_screen()
            question = Confirm("Let your agent read these?", body, is_final=False)
            app.ask(question, lambda _: app.store.run(start, started))

    def failed(error: MemdeskError) -> None:
        if app.screen is counting:
            app.switch_screen(TextPage("Learn", literal(str(error))))

    def start() -> list[str]:
        until = person.start_learning()
        app.record_final("Opening your sessions")
        return learning_steps(until, clients.learn_commands())

    def started(steps: list[str]) -> None:
        app.push_screen(TextPage("Learn", literal("\n".join(steps))))
        app.store_changed()

    person = app.writer()
    if app.clients is None:
        raise KeyIgnored(_NO_LEARNING)
    clients = app.clients
    # The question takes this page's place, so that no key meant for a pane can answer it.
    counting = TextPage("Learn", Text("Counting this project's past sessions…"))
    app.push_screen(counting)
    app.files.run(person.learning_offer, counted, failed)


def _connecting(clients: Sequence[ClientState] | None) -> FirstStep:
    step = partial(FirstStep, "Connect a client")
    if clients is None:
        why = "The demo leaves your clients alone. Outside it, this step connects them."
        return step(Checkbox.NOT_NEEDED, "not in the demo", [why])
    connected = [each.name for each in clients if each.is_connected]
    found = [each.name for each in clients if each.is_found and not each.is_connected]
    warnings = [f"{each.name}: {each.problem}" for each in clients if each.problem]
    if connected:
        said = [f"Connected: {', '.join(connected)}."]
        if found:
            said.append(f"Also found on this machine: {', '.join(found)}.")
        offer = "connects another" if len(connected) < len(clients) else ""
        return step(Checkbox.DONE, f"{first_few(connected)} connected", said, warnings, offer)
    why = "A connected client is given your approved memories, and can propose new ones."
    if found:
        said = [f"Found on this machine: {', '.join(found)}.", why]
        offer = f"connects {found[0] if len(found) == 1 else 'the one that you pick'}"
        return step(Checkbox.TO_DO, f"{first_few(found)} found", said, warnings, offer)
    none = f"None was found on this machine. memdesk knows {', '.join(it.name for it in clients)}."
    return step(Checkbox.TO_DO, "none found", [none, why], warnings, "connects one all the same")


def _importing(standing: FirstRunState, preview: ImportReport | None) -> FirstStep:
    """Word the second step. `preview` is of the new files, and is None while they are read."""
    if standing.is_in_a_project:
        step = partial(FirstStep, "Import this project's rules")
        rest = "For notes, decision records and other tools' memory, run: memdesk import"
        reach = ""
    else:
        step = partial(FirstStep, "Import your own rules")
        rest = "This folder is in no repository. For a project's rules, open memdesk inside it."
        reach = " They will hold in every project."
    new, imported = _files(standing.new), _files(standing.imported)
    if standing.new and preview is None:
        return step(
            Checkbox.TO_DO, f"reading {new}…", [f"Looking for rules, and for secrets, in {new}."]
        )
    warnings = _left_out(preview) if preview else []
    if preview and preview.added:
        state = f"{count(preview.added, 'rule')} in {new}"
        clean = "" if warnings else " No secret was found."
        said = f"Found {state}.{clean} Imported rules wait for your review, and no file is changed."
        return step(Checkbox.TO_DO, state, [said + reach, rest], warnings, "imports them")
    if standing.imported:
        said = f"Imported {imported}. Later changes there arrive in Review."
        return step(Checkbox.DONE, f"{imported} imported", [said, rest], warnings)
    if preview and preview.skipped and not warnings:
        return step(Checkbox.DONE, "all are stored", [f"Nothing in {new} is new.", rest])
    said = f"No rule was found in {new or 'a CLAUDE.md, an AGENTS.md or the like'}."
    return step(Checkbox.NOT_NEEDED, "none found", [said, rest], warnings)


def _learning(standing: FirstRunState, is_demo: bool) -> FirstStep:
    step = partial(FirstStep, "Learn from past sessions")
    if is_demo:
        return step(Checkbox.NOT_NEEDED, "not in the demo", [_NO_LEARNING])
    said = [
        "Your agent reads what you typed in this project's sessions, and proposes the rules that "
        "you have had to state. It also proposes triggers for the rules that you have approved."
    ]
    if not standing.is_in_a_project:
        return step(Checkbox.NOT_NEEDED, "needs a repository", said)
    if standing.has_learned:
        return step(Checkbox.DONE, "started", said, offer="looks for what is new")
    return step(Checkbox.TO_DO, "not yet", said, offer="counts them, and asks first")


def _approving(
    standing: FirstRunState, waiting: int, is_connected: bool, now: datetime
) -> FirstStep:
    rules = len(standing.waiting_rules.rows)
    said, offer = [], ""
    if rules:
        state = count(rules, "rule waits", "rules wait")
        said.append(f"{count(rules, 'imported rule waits', 'imported rules wait')} for you.")
        offer = "lets you review them, or approve them all"
    elif waiting:
        state = count(waiting, "proposal waits", "proposals wait")
        said.append(f"{state} for you.")
        offer = "opens Review"
    else:
        state = "nothing waits yet"
    if event := standing.last_delivery:
        name, when = one_line(event.actor.name, 40), ago(event.at, now)
        state = f"delivered to {name} {when}"
        said.append(f"It works: {name} was last given your memories {when}.")
    elif standing.has_approved:
        state = "approved, and not yet delivered"
        next_step = "Start your agent" if is_connected else "Connect a client, then start it"
        said.append(f"{next_step}, and give it a task. When it is given a memory, that shows here.")
        if standing.imported:
            said.append(
                "A briefing leaves out the rules of a file that the client reads by itself."
            )
    else:
        said.append("No agent is given a proposal until you approve it.")
        if not waiting:
            said.append('Tell a connected agent "remember that …", and its proposal arrives here.')
    is_done = standing.has_approved or standing.last_delivery
    box = Checkbox.DONE if is_done else Checkbox.TO_DO
    return FirstStep("Review the proposals", box, state, said, offer=offer)


def _left_out(report: ImportReport) -> list[str]:
    """Say what is wrong in the imported files. It names places, and never values."""
    secrets = [each.origin for each in report.problems if each.finds]
    others = [each.explained for each in report.problems if not each.finds]
    said = []
    if secrets:
        what = count(len(secrets), "secret is", "secrets are")
        said.append(f"{what} left out, and should be rotated: {first_few(secrets)}.")
    if report.doubted:
        said.append(f"{count(len(report.doubted), 'rule')} may hold a secret. Review marks it.")
    if others:
        more = f" And {len(others) - 1:,} more." if len(others) > 1 else ""
        said.append(f"Left out: {others[0]}{more}")
    return said


def _files(places: Iterable[SourceLocation]) -> str:
    return first_few([one_line(place.label, 80) for place in places])
