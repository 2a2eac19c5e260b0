"""Checks the words that a proposal quotes against what the person really typed."""

from collections.abc import Sequence
from datetime import UTC, datetime
from itertools import chain

from memdesk.core import limits
from memdesk.core.desk import Desk
from memdesk.core.errors import InvalidInput
from memdesk.core.learning import material, sessions
from memdesk.core.model import Quote, newest_quotes
from memdesk.core.text import times

_TELLING = 20
"""A quote with fewer characters could stand in any session, so only its last use counts."""
_PLAIN_QUOTES = str.maketrans("‘’“”", "''\"\"")


def verified(desk: Desk, session_id: str, given: Sequence[str]) -> tuple[Quote, ...]:
    """Find where each quote was typed. Raises InvalidInput for one that never was.

    It looks in the agent's own session, and in the past ones only while they are open to it.
    Both sides are masked first, so that no quote can hold a secret or test a guess at one.
    """
    typed = limits.check_quotes(given)
    if not typed:
        return ()
    with desk.database.read() as db:
        wanted = [_spaced(desk.guard.mask(db, each)) for each in typed]
        own = (
            it._replace(text=desk.guard.mask(db, it.text)) for it in sessions.of_session(session_id)
        )
        found: list[dict[str, Quote]] = [{} for _ in wanted]
        for prompt in chain(material.prompts_on_offer(desk), own):
            text = _spaced(prompt.text)
            for words, by_session in zip(wanted, found, strict=True):
                start = text.translate(_PLAIN_QUOTES).find(words.translate(_PLAIN_QUOTES))
                if start >= 0:
                    at = times.iso(datetime.fromtimestamp(prompt.at, UTC))
                    quote = Quote(text[start : start + len(words)], at, prompt.session)
                    by_session[prompt.session] = quote
    quotes: list[Quote] = []
    for number, (words, by_session) in enumerate(zip(wanted, found, strict=True), 1):
        if not by_session:
            raise InvalidInput(
                f"Nothing was saved: quote {number} is not in what your user typed, as far as "
                "memdesk can see. Copy their words exactly, with no gaps, or leave it out."
            )
        uses = list(by_session.values())
        quotes += uses if len(words) >= _TELLING else uses[-1:]
    return newest_quotes(quotes)


def _spaced(text: str) -> str:
    return " ".join(text.split())
