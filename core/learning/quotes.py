"""Checks the words that a proposal quotes against what the person really typed."""

import re
from collections.abc import Sequence
from datetime import UTC, datetime

from memdesk.core.desk import Desk
from memdesk.core.errors import InvalidInput
from memdesk.core.learning import pages, sessions
from memdesk.core.model import Quote, newest_quotes
from memdesk.core.text import limits, times

_TELLING = 20
"""A quote with fewer characters could stand in any session, so only its last use counts."""
_PLAIN_QUOTES = str.maketrans("‘’“”", "''\"\"")
# Cut from a word or from its negation, a quote would show the person what they never said.
_WHOLE = r"(?i)(?<![a-z])(?<!n't )(?<!\bnot )(?<!\bnever )(?<!\bdont ){}(?![a-z])"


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
        own = [
            it._replace(text=desk.guard.mask(db, it.text)) for it in sessions.of_session(session_id)
        ]
    prompts = [it._replace(text=_spaced(it.text)) for it in pages.prompts_on_offer(desk) + own]
    quotes: list[Quote] = []
    for number, words in enumerate(wanted, 1):
        uses = _uses(words, prompts)
        if not uses:
            raise InvalidInput(
                f"Nothing was saved: quote {number} is not in what your user typed, as far as "
                "memdesk can see. Copy their words exactly and whole, with any negation and no "
                "gaps, or leave it out."
            )
        quotes += uses if len(words) >= _TELLING else uses[-1:]
    return newest_quotes(quotes)


def _uses(words: str, prompts: Sequence[sessions.TypedPrompt]) -> list[Quote]:
    """The last use of some words in each session, as they were typed."""
    search = re.compile(_WHOLE.format(re.escape(words.translate(_PLAIN_QUOTES)))).search
    by_session = {}
    for at, _, session, text in prompts:
        if found := search(text.translate(_PLAIN_QUOTES)):
            when = times.iso(datetime.fromtimestamp(at, UTC))
            by_session[session] = Quote(text[found.start() : found.end()], when, session)
    return list(by_session.values())


def _spaced(text: str) -> str:
    return " ".join(text.split())
