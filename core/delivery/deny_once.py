"""Decides which breaches are denied: a locked rule's every time, and any other's once."""

from collections import defaultdict
from collections.abc import Sequence
from typing import NamedTuple

from memdesk.config.private_files import SessionMarker
from memdesk.core.desk import Desk
from memdesk.core.display.agent_text import Delivery, frame_rules
from memdesk.core.model import Memory
from memdesk.core.model.triggers import Breach, BreachKind
from memdesk.core.store import delivery_rows
from memdesk.core.store.database import Connection
from memdesk.core.text.limits import valid_text

_TOKENS = 1500
_MOST_FOR_A_RULE = 200
_LONGEST_TEXT = 1000


class _Denial(NamedTuple):
    rule: Memory
    breach: Breach
    marks: list[str]
    """Any of these says that it has been denied before. The first is the one to record."""


class Denials:
    """The breaches of one call, or of one turn's end."""

    def __init__(self, desk: Desk, audience: str, *, is_turn_end: bool) -> None:
        self._desk, self._audience, self._is_turn_end = desk, audience, is_turn_end
        self._all: list[_Denial] = []
        self.unchecked: tuple[Memory, ...] = ()

    def add(self, db: Connection, found: Sequence[tuple[Memory, Breach]]) -> None:
        """Take breaches in. Their texts are masked, since a hash of each is stored."""
        counts: dict[int, int] = defaultdict(int)
        for rule, breach in dict.fromkeys(found):
            counts[rule.row] += 1
            if breach.kind is BreachKind.UNCHECKED:
                self.unchecked += (rule,)
            elif counts[rule.row] <= _MOST_FOR_A_RULE:
                text = self._desk.guard.mask(db, valid_text(breach.text[:_LONGEST_TEXT]))
                # The line's number is left out: at the commit, the same line may stand elsewhere.
                subject = ascii([breach.occasion or breach.path, text.strip()])
                marks = [delivery_rows.denial_mark(subject)]
                if self._is_turn_end:  # Holding a turn does not let the commit through.
                    marks.insert(0, f"{marks[0]} held")
                self._all.append(_Denial(rule, breach._replace(text=text), marks))

    def framed(self, db: Connection) -> Delivery:
        """Frame the breaches that are to be denied now, those of locked rules first."""
        new = [each for each in self._all if self._is_due(db, each)]
        return _framed(sorted(new, key=lambda each: not each.rule.is_locked))

    def record_overridden(self, db: Connection) -> Delivery:
        """Mark the breaches that go through, and return the rules of those that do so first now."""
        new = []
        for denial in [] if self._is_turn_end else self._all:
            rule, mark = denial.rule, f"{denial.marks[0]} overridden"
            if rule.id not in delivery_rows.marks(db, self._audience, mark):
                delivery_rows.put_marks(db, self._audience, mark, {rule.id: rule.change})
                new.append(denial)
        return _framed(new)

    def record(self, db: Connection) -> None:
        """Mark every breach as denied, also those that did not fit, so that a retry passes."""
        for rule, _, marks in self._all:
            delivery_rows.put_marks(db, self._audience, marks[0], {rule.id: rule.change})

    def record_outside_the_store(self) -> None:
        """Do as `record` does, where the store cannot be written."""
        for rule, _, marks in self._all:
            self._marker(rule, marks[0]).put()

    def _is_due(self, db: Connection, denial: _Denial) -> bool:
        rule = denial.rule
        if rule.is_locked and not self._is_turn_end:
            return True
        return not any(
            delivery_rows.marks(db, self._audience, mark).get(rule.id) == rule.change
            or self._marker(rule, mark).exists()
            for mark in denial.marks
        )

    def _marker(self, rule: Memory, mark: str) -> SessionMarker:
        return SessionMarker(self._desk.database.path, self._audience, rule.id, rule.change, mark)


def _framed(denials: list[_Denial]) -> Delivery:
    breaches = defaultdict(list)
    for rule, breach, _ in denials:
        breaches[rule.row].append(breach)
    reasons = {row: str(found[0].kind) for row, found in breaches.items()}
    rules = list(dict.fromkeys(each.rule for each in denials))
    return frame_rules(rules, reasons, _TOKENS, breaches)
