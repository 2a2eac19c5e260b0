"""The Search pane: results as you type, and why each ranks where it does."""

import re
from collections.abc import Collection, Iterator, Mapping, Sequence
from functools import partial
from typing import Any

from rich.text import Text
from textual.app import ComposeResult
from textual.widget import Widget

from memdesk.core.display import count, one_line
from memdesk.core.display.descriptions import deliveries, negations, origins, provenance, standing
from memdesk.core.model import SHARED_FILE, Memory, Status, TagChange, Tier
from memdesk.core.model.queries import Hit, Query, Results, parse_query
from memdesk.tui.dialogs import Prompt
from memdesk.tui.keys import bind
from memdesk.tui.panes.memory_pane import SectionedPane, badge_cell, last_part, title_of
from memdesk.tui.panes.pane import count_memories, subject_of
from memdesk.tui.sections import Files
from memdesk.tui.text import (
    highlighted,
    labelled,
    lines,
    paragraphs,
    prose,
    with_applicability,
    with_code,
)
from memdesk.tui.widgets import OptionalCell, RowCells

_HITS = 100
_SHORT_TEXT = 300
_ROOM_FOR_A_RULE = 76
_BAR_CELLS_PER_POINT = 20
# A row shows a match that lies within this much of the text.
_SEARCHED = 4000
# Text without spaces is taken a few characters at a time.
_WORD = re.compile(r"[^\s\u0e00-\u0eff\u3000-\u9fff]{1,40}|\S{1,4}")
_SENTENCE_END = re.compile(r"[.!?][*_)\"']*$|[。！？]")
_OPENING_WORDS = 2
_DENIED_WORDS = 2

Span = tuple[int, int]


class SearchPane(SectionedPane[Hit]):
    NAME = "search"
    QUERY_HINT = "Words or a pasted error, and filters: type:lesson tag:db since:7d"
    BINDINGS = [
        bind("query", "Query", "Type a query", footer=True),
        bind("filter", "Type a query", action="query"),
        bind("edit", "Edit", "Edit it", footer=True),
        bind("retire", "Retire", "Retire it, or restore it", footer=True),
        bind("tags", "Tags", "Add or remove tags", footer=True),
        bind("share", "Share", "Share it with colleagues, by git", footer=True),
        bind("lock", "Protect it: lock or unlock"),
        bind("supersede", "Write its replacement"),
        bind("all_projects", "Show all projects, or this one"),
        bind("show_retired", "Show retired memories, or not"),
    ]

    def __init__(self) -> None:
        super().__init__()
        self._query = Query()
        self._shown_query: Query | None = None
        self._with_retired = False
        self._results: Results | None = None
        """None while browsing, which is what an empty query does."""

    def compose(self) -> ComposeResult:
        yield self.box.bar
        yield from super().compose()

    @property
    def first_focus(self) -> Widget:
        return self.box

    @property
    def is_filtered_out(self) -> bool:
        return False  # `when_empty` has more to say.

    @property
    def is_incomplete(self) -> bool:
        return bool(self._results and self._results.notice)

    def memory_of(self, item: Hit) -> Memory:
        return item.memory

    def read_query(self, typed: str) -> None:
        self._query = parse_query(typed, self.now)

    def targets(self) -> list[Memory]:
        targets = super().targets()
        # Marks last through several changes, so what is marked is read as it now stands.
        return self.reader.at_rows(list(self.table.marks)) or targets

    def reload(self) -> None:
        def show(rows: list[int], files: Files, results: Results | None = None) -> None:
            # Browsing runs on another thread than searching, so an answer can arrive out of turn.
            if query != self._query:
                return
            if results and results.notice and not self.is_incomplete:
                self.app.say(results.notice, "warning")
            at = self.wanted_row
            if query != self._shown_query:  # Another list starts at its top.
                self.table.keys, self.table.restarts, at = (), True, None
            self._results = results
            self._shown_query = query
            self.show_rows(rows, files, at)

        def found(results: Results) -> None:
            show([hit.memory.row for hit in results.hits], [], results)

        def browse() -> tuple[list[int], Files]:
            rows = self.reader.browse(**scope)
            return rows, self.reader.sections(rows)

        def say_if_slow() -> None:
            if self.app.searches.awaits(self.NAME) and self._results is None:
                self.set_title("Searching…")

        query = self._query
        scope: dict[str, Any] = {
            "filters": query.filters,
            "all_projects": self.all_projects,
            "retired": self._with_retired,
        }
        if query.text.strip():
            search = partial(self.reader.search, query.text, _HITS, **scope)
            self.app.searches.run(search, found, replaces=self.NAME)
            self.set_timer(0.3, say_if_slow)
        else:
            self.load(browse, lambda listed: show(*listed))

    def read(self, keys: Sequence[int]) -> Mapping[int, Hit]:
        if self._results is None:
            return {memory.row: Hit(memory) for memory in self.reader.at_rows(keys)}
        return {hit.memory.row: hit for hit in self._results.hits if hit.memory.row in keys}

    def row(self, item: Hit) -> RowCells:
        memory = item.memory
        scope = last_part(memory.scope) if self.all_projects else ""
        right = [
            badge_cell(" ".join(standing(memory)[:1])),
            Text(one_line(scope, 12), "quiet"),
        ]
        if item.reasons:
            score = Text("weak", "quiet") if item.is_weak else Text(f"{item.score:.2f}", "accent")
            top = "+".join(reason.brief for reason in item.reasons[:2] if reason.points > 0)
            right += [score, OptionalCell(top, "quiet")]
        else:
            right.append(self.age_cell(memory.created_at))
        return RowCells(
            self.left_cells(memory),
            lambda width: with_code(snippet(self.row_text(memory), item.terms, width)),
            right,
            _ROOM_FOR_A_RULE,
        )

    def describe(self, item: Hit) -> tuple[str, Text]:
        memory = item.memory
        title = title_of(memory)
        if memory.place:  # At 80x24 the reasons push a passage's source out of sight.
            title = f"{last_part(memory.citation)} · {title}"
        body = with_applicability(memory, highlighted(prose(memory.text), item.terms))
        why = _reasons(item, self.table.index + 1) if item.reasons else None
        facts = labelled(
            *origins(self.reader.runs_behind(memory)),
            *provenance(memory, self.now),
            ("Delivered", deliveries(self.reader.delivered(memory), self.now)),
        )
        if len(memory.text) < _SHORT_TEXT and memory.text.count("\n") < 3:
            return title, paragraphs(body, why, facts)
        return title, paragraphs(why, body, facts)  # A long text would push the reasons away.

    def when_empty(self) -> tuple[str, str]:
        query, results = self._query, self._results
        if results is None and self.app.overview and self.app.overview.is_empty:
            return "No memories yet", (
                "Esc leaves the box. Then {new} writes a memory, and {review} goes to Review.\n"
                "To bring some in, run:  memdesk import"
            )
        advice = ""
        if query.remark:
            advice += one_line(query.remark).replace("{", "{{").replace("}", "}}") + "\n\n"
        if query.applied:
            advice += "To search a filter as text, put it in double quotes.\n"
        if self.typed.strip():
            advice += "Try other words, or leave the box with Esc. Then:\n\n"
        if results and results.pending_matches:
            awaiting = count(results.pending_matches, "match awaits", "matches await")
            advice += f"{{review}} goes to Review, where {awaiting} a decision.\n"
        if not self.all_projects:
            advice += "{all_projects} looks in all projects.\n"
        if not self._with_retired:
            advice += "{show_retired} includes retired memories.\n"
        return "Nothing found", advice + "{new} writes a new memory."

    def selected(self, by_person: bool = False) -> None:
        super().selected()
        results, keys = self._results, self.rows
        if results is None:
            parts = [count_memories(keys)]
        else:
            parts = [f"Best {_HITS}" if len(keys) == _HITS else count(len(keys), "hit")]
        if self._query.applied:
            parts.append(f"only {self._query.applied}")
        if self._with_retired:
            parts.append("with retired")
        if results and results.pending_matches:
            parts.append(f"{results.pending_matches} in review")
        if results and results.is_keyword_only:
            parts.append("by keyword")
        elif self.is_incomplete:
            parts.append("some not embedded yet")
        self.set_title(*parts)

    def action_supersede(self) -> None:
        self.open_editor(
            "Write the replacement for", "Replaced by", lambda *it: self.person.rewrite(*it)
        )

    def action_lock(self) -> None:
        targets = self.targets()
        unlocked = [it for it in targets if self.app.newest_own(it).tier is not Tier.LOCKED]
        if unlocked:
            self.decide("Lock {}?", "Locked", unlocked, self.person.lock)
        else:
            self.decide("Unlock {}?", "Unlocked", targets, self.person.unlock)

    def action_retire(self) -> None:
        targets = self.targets()
        in_use = [it for it in targets if it.status is Status.ACTIVE]
        if in_use:
            self.decide("Retire {}?", "Retired", in_use, self.person.mark_stale)
        else:
            self.decide("Restore {}?", "Restored", targets, self.person.restore)

    def action_tags(self) -> None:
        def accept(typed: str, prompt: Prompt) -> None:
            retag = partial(self.person.retag, tags=TagChange.parse(typed))
            self.app.change(self.decision("Retagged", targets, retag), prompt.settle)

        targets = self.targets()
        tags = ", ".join(dict.fromkeys(tag for memory in targets for tag in memory.tags))
        hint = (
            f"To add db and remove old, write: db, -old. Tags now: {one_line(tags, 160) or 'none'}"
        )
        self.app.push_screen(Prompt(f"Tags of {subject_of(targets)}", hint, accept))

    def action_share(self) -> None:
        targets = self.targets()
        self.confirm_if_many(f"Write {{}} to {SHARED_FILE}?", targets, partial(self.share, targets))

    def action_show_retired(self) -> None:
        self._with_retired = not self._with_retired
        self.reload()


def _reasons(hit: Hit, rank: int) -> Text:
    """Show a hit's score as the sum of its reasons, each with a bar."""
    weak = ", a weak match" if hit.is_weak else ""
    rows = [Text(f"Why it ranks number {rank}: {hit.score:.2f}{weak}", "bold")]
    for reason in hit.reasons:
        cells = min(10, max(1, round(abs(reason.points) * _BAR_CELLS_PER_POINT)))
        block, tone = ("█", "accent") if reason.points > 0 else ("░", "warning")
        bar = (block * cells).ljust(11)
        rows.append(Text.assemble(f"{reason.points:+.2f} ", (bar, tone), one_line(reason.label)))
    return lines(*rows)


def snippet(text: str, terms: Collection[str], width: int) -> Text:
    """Fit a text into a row, so that the row still says what the text says.

    A cut never hides the opening words, the first match, or a "not" in the sentence that is shown.
    """
    line = highlighted(Text(one_line(text, _SEARCHED if terms else 400)), terms)
    if line.cell_len <= width:
        return line
    words = [match.span() for match in _WORD.finditer(line.plain)]
    kept: set[int] = set()
    for group in _most_telling_first(line, words, width):
        more = kept.union(at for at in group if 0 <= at < len(words))
        if more != kept and _cut(Text(line.plain), words, more).cell_len <= width:
            kept = more
    return _cut(line, words, kept) if kept else line[: width * 2]


def _most_telling_first(line: Text, words: Sequence[Span], width: int) -> Iterator[range]:
    """Yield runs of words, by their numbers. Each is shown whole or not at all."""
    plain = line.plain
    first_match = min((span[:2] for span in line.spans), default=(0, 1))
    match = _words_in(words, *first_match)
    ends = [at for at, (a, b) in enumerate(words) if _SENTENCE_END.search(plain[a:b])]
    first = max((at + 1 for at in ends if at < match.start), default=0)
    last = min((at for at in ends if at >= match.start), default=len(words) - 1)
    yield match[:1]
    denials = negations(plain, words[first][0], words[last][1])
    runs = [_words_in(words, *each.span()) for each in denials]
    nearest = sorted(runs, key=lambda run: abs(run.start - match.start))[:2]
    yield from nearest
    yield range(_OPENING_WORDS)
    yield from (range(run.start, run.stop + _DENIED_WORDS) for run in nearest)
    yield match
    # With room, all that leads up to the match. Otherwise, some of what stands around it.
    yield range(match.stop)
    yield range(first, match.stop)
    yield _words_in(words, 0, width // 4)
    for reach in range(1, width // 2):
        yield range(match.start, match.stop + reach)
        yield range(match.start - reach, match.stop)
    yield from (range(run.start, run.stop + n) for run in nearest for n in range(width // 4))
    yield from (range(reach) for reach in range(width // 4))


def _words_in(words: Sequence[Span], start: int, end: int) -> range:
    inside = [at for at, (a, b) in enumerate(words) if a < end and b > start] or [0]
    return range(inside[0], inside[-1] + 1)


def _cut(line: Text, words: Sequence[Span], kept: Collection[int]) -> Text:
    starts = (words[at][0] for at in sorted(kept) if at - 1 not in kept)
    ends = (words[at][1] for at in sorted(kept) if at + 1 not in kept)
    shown = Text(" … ").join(line[a:b] for a, b in zip(starts, ends, strict=True))
    before = "" if 0 in kept else "…"
    after = "" if len(words) - 1 in kept else "…"
    return Text.assemble(before, shown, after)
