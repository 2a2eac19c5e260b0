"""Checks the words that a proposal quotes against what the person really typed."""

import re
import string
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
# The stop in "e.g." or "1." ends no sentence, nor does the gap between a list and its heading.
_SENTENCE_END = re.compile(r"(?<=[^\s.\d]{2}[.!?])\s|(?<![:\s])\n\s*\n")
_REACH = 150
"""The most characters that are kept on each side of a quote. More is likely to be pasted."""
_LONG_WORD = re.compile(r"[!-~]{6,}")
_PLAIN_WORD = re.compile(r"(?:[A-Z]?[a-z]+|[A-Z]+)(?:['/-][a-z]+|'[A-Z]+|[,.]+[A-Z]?[a-z]+)*")
_COPY_EXACTLY = "Copy their words exactly, with no gaps, or leave it out."
_TIME_IS_UP = (
    "If it came from the learn tool, the time for that is up: ask them to run `memdesk learn "
    "--all`. If not, copy their words exactly from this session, or leave it out."
)


def verified(desk: Desk, session_id: str, given: Sequence[str], proposed: str) -> tuple[Quote, ...]:
    """Find where each quote was typed. Raises InvalidInput for one that never was.

    It looks in the agent's own session, and in the past ones only while they are open to it.
    Both sides are masked first, so that no quote can hold a secret or test a guess at one.
    """
    typed = limits.check_quotes(given)
    if not typed:
        return ()
    with desk.database.read() as db:
        wanted = [desk.guard.mask(db, each) for each in typed]
        own = [
            it._replace(text=desk.guard.mask(db, it.text)) for it in sessions.of_session(session_id)
        ]
    offered = pages.prompts_on_offer(desk)
    quotes: list[Quote] = []
    for number, words in enumerate(wanted, 1):
        uses = _uses(words, offered + own, proposed)
        if not uses:
            raise InvalidInput(
                f"Nothing was saved: quote {number} is not in what your user typed, as far as "
                f"memdesk can see. {_COPY_EXACTLY if offered else _TIME_IS_UP}"
            )
        quotes += uses if len(words) >= _TELLING else uses[-1:]
    return newest_quotes(quotes)


def _uses(words: str, prompts: Sequence[sessions.TypedPrompt], proposed: str) -> list[Quote]:
    """The last use of some words in each session, with the sentence around them."""
    pattern = r"\s+".join(map(re.escape, words.translate(_PLAIN_QUOTES).split()))
    search = re.compile(f"(?i)(?<![a-z]){pattern}(?![a-z])").search
    by_session = {}
    for at, _, session, text in prompts:
        if found := search(text.translate(_PLAIN_QUOTES)):
            when = times.iso(datetime.fromtimestamp(at, UTC))
            by_session[session] = Quote(_sentence(text, *found.span(), proposed), when, session)
    return list(by_session.values())


def _sentence(text: str, start: int, end: int, proposed: str) -> str:
    """Widen a part of a text to its sentence, since "push to main" may follow "don't ever"."""
    before = _only_plain_words(_SENTENCE_END.split(text[:start])[-1], proposed)
    if len(before) > _REACH:
        before = "…" + before[-_REACH:]
    stop = _SENTENCE_END.search(text, end)
    after = text[end : stop.start() if stop else None].partition("\n")[0]  # A paste may follow.
    after = _only_plain_words(after, proposed)
    if len(after) > _REACH:
        after = after[:_REACH] + "…"
    sentence = " ".join((before + text[start:end] + after).split())
    if len(sentence.encode()) > limits.QUOTE_BYTES:
        return sentence.encode()[: limits.QUOTE_BYTES - 3].decode(errors="ignore") + "…"
    return sentence


def _only_plain_words(text: str, proposed: str) -> str:
    """Leave out each long word that is neither plain nor in the proposal's own text.

    The agent did not choose the words around its quote, and the guard can miss a password there.
    """

    def kept(found: re.Match[str]) -> str:
        word = found[0].strip(string.punctuation)
        return found[0] if _PLAIN_WORD.fullmatch(word) or word in proposed else "…"

    return _LONG_WORD.sub(kept, text)
