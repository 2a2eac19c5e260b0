"""The Secrets pane, with its dialogs that scan files and erase a value.

It draws kinds, places and masked excerpts. Only a doubt is shown as it is.
"""

import os
import threading
from collections import Counter
from contextlib import suppress
from functools import partial
from pathlib import Path

from rich.text import Text

from memdesk.core.display import count, one_line
from memdesk.core.display.descriptions import (
    erased,
    first_few,
    mark_doubts,
    outside_copies,
    secret_lines,
    when,
)
from memdesk.core.errors import InvalidInput, MemdeskError, ScanStopped
from memdesk.core.model import Memory
from memdesk.core.model.secrets import (
    ROTATE_ADVICE,
    Erasure,
    FileReport,
    Finding,
    FindingState,
    Secret,
)
from memdesk.tui.base_app import Announcement
from memdesk.tui.dialogs import Prompt
from memdesk.tui.keys import bind
from memdesk.tui.panes.pane import Pane
from memdesk.tui.text import labelled, line, lines, literal, paragraphs, with_doubts
from memdesk.tui.widgets import LineInput, OptionalCell, RowCells

_MOST_SECRETS_LISTED = 500
_MOST_PLACES_NAMED = 6
_MOST_OCCURRENCES_LISTED = 5
_NEXT_STEPS = {
    FindingState.FOUND: "Rotate it if it is live. Then {mask} masks it, or {purge} purges the "
    "whole memory. If it is no secret, {harmless} declares it harmless.",
    FindingState.DOUBTED: "If it is a secret, rotate it, and {mask} masks it. If "
    "not, {clear} clears the doubt. {history} shows the text.",
    FindingState.FLAGGED: "Rotate it if it is live: its author has seen it. Then "
    "{clear} clears the flag, or {purge} purges the memory.",
    FindingState.CAPTURED: "Rotate it if it is live: it was on a screen, or in an agent's context. "
    "Then {clear} clears this item, or {purge} purges the latest run that had it.",
    FindingState.REFUSED: "Rotate it if it is live: its author has seen it. Then "
    "{clear} clears this item. If it is no secret, write the memory yourself with {new}, and say "
    "so there.",
}
_NEXT_STEPS_FOR_A_FILE = (
    "It is still in that file. Rotate it if it is live, and take it out. Then {clear} clears this "
    "item. If it is no secret, write the memory yourself with {new}, and say so there."
)


class SecretsPane(Pane[Finding]):
    NAME = "secrets"
    QUERY_HINT = "Words in its state, kind, place or author"
    BINDINGS = [
        bind("mask", "Mask", "Erase the value, and keep the rest", footer=True),
        bind("clear", "Clear", "Clear the doubt, flag or refusal", footer=True),
        bind("rescan", "Rescan", "Rescan the whole store", footer=True),
        bind("scan_files", "Files", "Scan transcripts or other files", footer=True),
        bind("erase", "Erase", "Erase a secret that was missed", footer=True),
        bind("harmless", "Declare the value harmless"),
    ]

    def reload(self) -> None:
        def loaded(findings: list[Finding]) -> None:
            self.items = {
                each.row: each
                for each in findings
                if self.matches(each.state, each.find.kind, each.place, each.author)
            }
            self.show(list(self.items))
            self.set_title(f"Open: {len(self.items):,}")

        self.load(self.reader.findings, loaded)

    def memory_of(self, item: Finding) -> Memory | None:
        if item.memory:
            with suppress(MemdeskError):
                return self.reader.get(item.memory)
        return None

    def row(self, item: Finding) -> RowCells:
        return RowCells(
            [
                Text(item.state, "bad" if item.state is FindingState.FOUND else "warning"),
                line(item.find.kind),
            ],
            line(item.place, "quiet"),
            [OptionalCell(one_line(item.author, 12), "quiet"), self.age_cell(item.at)],
            wanted=20,
        )

    def describe(self, item: Finding) -> tuple[str, Text]:
        times = f", {item.times} times" if item.times > 1 else ""
        is_in_a_file = item.state is FindingState.REFUSED and item.origin
        steps = _NEXT_STEPS_FOR_A_FILE if is_in_a_file else _NEXT_STEPS[item.state]
        return f"{item.state} · {item.find.kind} · {item.short_id}", paragraphs(
            self._doubt_as_written(item) or line(item.find.excerpt),
            labelled(
                ("Where", f"{item.place} · {item.scope}"),
                ("Author", item.author),
                (item.state.capitalize(), when(item.at, self.now) + times),
            ),
            Text(f"{item.state.meaning} {self.app.keys.fill_in(steps)}"),
        )

    def _doubt_as_written(self, item: Finding) -> Text | None:
        """Show a doubt unmasked in its text, since a person must read it to decide on it."""
        is_a_doubt = item.state is FindingState.DOUBTED and item.find.field == "text"
        memory = self.memory_of(item) if is_a_doubt else None
        if memory is None:
            return None
        text, spans = memory.text, self.reader.doubts(memory)
        if len({text[it.start : it.end] for it in spans}) != 1:
            return None  # Among several, only the excerpt says which one this is.
        start, end = max(0, spans[0].start - 30), spans[0].end + 40
        shown = one_line(mark_doubts(text, spans)[start:], end - start)
        return with_doubts(f"…{shown}" if start else shown)

    def when_empty(self) -> tuple[str, str]:
        return "No secrets", (
            "A durable write that holds a secret is refused, and in scratch the value is masked. "
            "Both are listed here.\n\nPress {rescan} to rescan the whole store, "
            "or {scan_files} to scan agents' transcripts and other files."
        )

    def action_mask(self) -> None:
        finding = self.item_to_change()
        self.erase("Masked", partial(self.person.mask, finding))

    def action_purge(self) -> None:
        finding = self.selected_item()
        if finding.memory:
            super().action_purge()
        elif finding.run:
            self.require_writable()
            self.ask_to_purge_runs(finding.run, finding.find.excerpt, 1, all_projects=True)
        else:
            self.refuse("Nothing was stored, so there is nothing to purge. {clear} clears it.")

    def action_clear(self) -> None:
        def clear() -> Announcement:
            self.person.clear(finding)
            self.app.record_final("Clearing a finding")
            return Announcement("Cleared.")

        finding = self.item_to_change()
        if finding.state is FindingState.DOUBTED:
            self.action_harmless()  # It is the same act, and can be undone.
        else:
            self.app.change(clear)

    def action_harmless(self) -> None:
        def declare() -> Announcement:
            declared = self.person.declare_harmless(finding)
            withdraw = partial(self.person.withdraw_harmless, declared)
            return self.app.undoable("Declared that value harmless.", withdraw)

        finding = self.item_to_change()
        self.app.change(declare)

    def action_rescan(self) -> None:
        def rescan() -> Announcement:
            self.reader.upkeep.rescan(scans.report_progress)
            states = Counter(finding.state for finding in self.reader.findings())
            found, doubts = states[FindingState.FOUND], states[FindingState.DOUBTED]
            secrets = count(found, "secret is", "secrets are") if found else "no secret is"
            message = f"Scan complete: {secrets} stored."
            if doubts:
                message += f" {count(doubts, 'doubt is', 'doubts are')} open."
            return Announcement(message, "warning" if found or doubts else "good")

        scans = self.app.scans
        if not scans.is_busy:
            self.app.say("Rescanning the whole store.")
            self.app.change(rescan, thread=scans)

    def action_scan_files(self) -> None:
        """Ask which files to scan for secrets, and show the report."""

        def accept(typed: str, prompt: Prompt) -> None:
            paths = [place.path for place in places]
            if typed.strip():
                paths = [Path(os.path.expanduser(typed.strip()))]  # noqa: PTH111
            if not paths:
                raise InvalidInput("Nothing is in the usual places. Type a path.")
            prompt.hint.update("Scanning. Press esc to stop early.")
            app.scans.run(
                partial(self.reader.upkeep.scan_files, paths, progress), show, prompt.settle
            )

        def progress(task: str, done: int, total: int) -> None:
            if is_closed.is_set() or not app.is_running:
                raise ScanStopped
            app.scans.report_progress(task, done, total)

        def show(report: FileReport) -> None:
            if dialog.is_active or report.secrets:
                dialog.close()
                self._show_scan(report)
            else:
                app.say(f"{report.summary}.")

        app, is_closed = self.app, threading.Event()
        # Found on this thread: a path typed before the prompt is up would be taken for commands.
        places = self.reader.upkeep.usual_places()
        labels = list(dict.fromkeys(place.label for place in places))
        hint = "A file or a folder. Nothing in it is changed. "
        if places:
            hint += f"Leave it empty to scan {one_line(first_few(labels, _MOST_PLACES_NAMED))}"
        dialog = Prompt("Scan files", hint, accept)
        app.push_screen(dialog, lambda _: is_closed.set())

    def _show_scan(self, report: FileReport) -> None:
        lead = report.advice or f"{report.summary}."
        if len(report.secrets) > _MOST_SECRETS_LISTED:
            lead += f" These are the first {_MOST_SECRETS_LISTED}: memdesk scan lists them all."
        secrets = map(self._secret_text, report.secrets[:_MOST_SECRETS_LISTED])
        reasons = list(report.unread.values())[:_MOST_SECRETS_LISTED]
        unread = (line(f"Not scanned. {why}", "warning") for why in reasons)
        self.show_page(report.summary, Text(lead), *secrets, *unread)

    def _secret_text(self, secret: Secret) -> Text:
        heading, *facts = secret_lines(secret, self.now)
        return lines(Text(heading, "warning"), *map(Text, facts))

    def action_erase(self) -> None:
        """Ask for a secret that the guard missed, and look for it."""

        def accept(value: str, prompt: Prompt) -> None:
            def located(found: Erasure) -> None:
                if prompt.is_active:
                    prompt.close()
                    self._ask_to_erase(value, found)

            self.app.store.run(partial(self.person.locate, value), located, prompt.settle)

        self.require_writable()
        hint = "Type or paste it. You will see where it occurs before anything is erased."
        self.app.push_screen(Prompt("Value to erase", hint, accept, HiddenInput()))

    def _ask_to_erase(self, value: str, found: Erasure) -> None:
        def erase() -> None:
            self.app.say("Erasing…")
            self.app.store.run(job, self._show_erased)

        def job() -> Erasure:
            try:
                return self.person.erase(value)
            finally:
                self.app.forget_texts()

        if not found.occurrences:
            erase()  # A hash of it, or a free page, may be left.
            return
        places = found.lines(_MOST_OCCURRENCES_LISTED)
        body = paragraphs(
            lines(*(Text(each, "quiet" if each.startswith(" ") else "") for each in places)),
            Text("The text around it stays. There is no undo."),
        )
        self.confirm(f"Erase it from {found.amount}?", body, erase, is_final=True)

    def _show_erased(self, found: Erasure) -> None:
        summary, copies = erased(found), outside_copies(found)
        self.app.announce(Announcement(summary, "warning" if copies else "good"))
        remains = literal("\n".join(copies), "warning")
        self.show_page("Erase a value", Text(summary), remains, Text(ROTATE_ADVICE))


class HiddenInput(LineInput):
    """A one-line input that shows dots in place of what is typed."""

    def __init__(self) -> None:
        super().__init__()
        self.password = True

    def pasted(self, text: str) -> str:
        """Keep a paste whole, as a key may have several lines. A terminal ends each in a return."""
        return text.replace("\r\n", "\n").replace("\r", "\n")
