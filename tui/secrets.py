"""The Secrets pane. It is given kinds, places and masked excerpts, so it has no secret to draw."""

from collections.abc import Callable, Mapping, Sequence

from rich.text import Text
from textual.binding import Binding

from memdesk.core.display import count, one_line
from memdesk.core.errors import MemdeskError
from memdesk.core.guard.findings import Finding, State
from memdesk.core.model import Memory
from memdesk.core.person import Person
from memdesk.core.times import age, ago, local
from memdesk.tui import text
from memdesk.tui.pane import Pane
from memdesk.tui.table import Row

_NEXT_STEPS = {
    State.FOUND: "Rotate it if it is live. Then m masks it, or D purges the whole memory. "
    "If it is no secret, H declares it harmless.",
    State.FLAGGED: "Rotate it if it is live: its author has seen it. Then c clears the flag, "
    "or D purges the memory.",
    State.CAPTURED: "Rotate it if it is live: it was on a screen, or in an agent's context. "
    "Then c clears this item, or D purges the latest run that had it.",
    State.REFUSED: "Rotate it if it is live: its author has seen it. Then c clears this item. "
    "If it is no secret, write the memory yourself with n, and say so there.",
}


class SecretsPane(Pane[Finding]):
    TITLE = "Secrets"
    BINDINGS = [
        Binding("S", "rescan", "Rescan", tooltip="Rescan the whole store under today's rules"),
        Binding("m", "mask", "Mask", tooltip="Erase the found value, and keep the rest"),
        Binding("D", "purge", "Purge", tooltip="Purge the memory: erase it for good"),
        Binding("c", "clear", "Clear", tooltip="Clear the flag, or the refusal"),
        Binding("H", "harmless", "Harmless", tooltip="Declare the found value harmless"),
    ]

    def __init__(self) -> None:
        super().__init__()
        self._findings: dict[int, Finding] = {}

    def reload(self, focus: Memory | None = None) -> None:
        def loaded(findings: list[Finding]) -> None:
            self._findings = {finding.row: finding for finding in findings}
            self.is_loaded, self.is_outdated = True, self.desk.is_undoing
            self.table.show(list(self._findings))
            self.set_title(f"Open: {len(findings):,}")

        self.desk.store.run(self.desk.reader.findings, loaded, replaces=self.TITLE)

    def read(self, keys: Sequence[int]) -> Mapping[int, Finding]:
        return {key: self._findings[key] for key in keys}

    def row(self, item: Finding) -> Row:
        palette = self.desk.palette
        return Row(
            [
                Text(item.state, palette.bad if item.state is State.FOUND else palette.warning),
                Text(one_line(item.find.kind)),
            ],
            lambda _: Text(one_line(item.place), palette.quiet),
            [
                Text(one_line(item.author, 12), palette.quiet),
                Text(age(item.at, self.desk.reader.now()).rjust(3), palette.quiet),
            ],
        )

    def describe(self, item: Finding) -> tuple[str, Text]:
        when = f"{ago(item.at, self.desk.reader.now())} ({local(item.at)})"
        facts = [
            ("Where", f"{item.place} · {item.scope}"),
            ("Author", item.author),
            (item.state.capitalize(), when + (f", {item.times} times" if item.times > 1 else "")),
        ]
        return f"{item.state} · {item.find.kind} · {item.short_id}", text.paragraphs(
            Text(one_line(item.find.excerpt)),
            text.facts(facts, self.desk.palette),
            Text(f"{item.state.meaning} {_NEXT_STEPS[item.state]}"),
        )

    def when_empty(self) -> tuple[str, str]:
        return "No secrets", (
            "A durable write that holds a secret is refused, and in scratch the value is masked. "
            "Both are listed here.\n\nPress S to rescan the whole store under today's rules."
        )

    def action_rescan(self) -> None:
        desk = self.desk

        def job() -> int:
            try:
                desk.reader.rescan(desk.progress_on(desk.scans))
            finally:
                desk.tasks.pop(desk.scans, None)
            return sum(finding.state is State.FOUND for finding in desk.reader.findings())

        def done(found: int) -> None:
            outcome = f"{count(found, 'secret is', 'secrets are')}" if found else "no secret is"
            desk.say(f"Scan complete: {outcome} stored.", "warning" if found else "good")
            desk.store_changed()

        if not desk.scans.is_busy:
            desk.say("Rescanning the whole store.")
            desk.scans.run(job, done)

    def action_mask(self) -> None:
        if (finding := self.table.current) and (person := self.writer()):
            self.erase("Masked", lambda: person.mask(finding))

    def action_purge(self) -> None:
        if (finding := self.table.current) and (person := self.writer()):
            if finding.run:
                self.ask_to_purge_runs(person, finding.run, finding.find.excerpt, 1)
                return
            if finding.memory is None:
                self.desk.say("Nothing was stored, so there is nothing to purge. c clears it.")
                return
            try:
                self.ask_to_purge(person, person.get(finding.memory))
            except MemdeskError as error:
                self.failed(error)

    def action_clear(self) -> None:
        def clear(person: Person, finding: Finding) -> None:
            person.clear(finding)
            self.desk.record_final("Clearing a finding")

        self._act("Cleared.", clear)

    def action_harmless(self) -> None:
        def declare(person: Person, finding: Finding) -> None:
            declared = person.declare_harmless(finding)
            self.desk.record_undo("Declared harmless", lambda by: by.withdraw_harmless(declared))

        self._act("That value now counts as harmless.  (u undoes)", declare)

    def _act(self, outcome: str, act: Callable[[Person, Finding], None]) -> None:
        def done(_: None) -> None:
            self.desk.say(outcome, "good")
            self.desk.store_changed()

        if (finding := self.table.current) and (person := self.writer()):
            self.desk.store.run(lambda: act(person, finding), done, self.failed)
