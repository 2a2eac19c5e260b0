"""Guesses which of the memories that have no triggers are about a command.

It needs no index and no model. A command line is cut into steps, and each step into terms. A memory
earns each term's weight times its rarity, which is 1 if no other memory holds it.
"""

import math
import re
from collections import defaultdict
from collections.abc import Iterator
from typing import NamedTuple

from memdesk.core.delivery.already_loaded import ClientRuleFiles
from memdesk.core.delivery.tool_calls import ReasonsByRow, Target, precedence
from memdesk.core.store import delivery_rows
from memdesk.core.store.database import Connection
from memdesk.core.store.delivery_rows import Candidate
from memdesk.core.text.shell_parser import SimpleCommand, only_reads, parse, programs_of
from memdesk.core.text.words import FIRM, NEGATION, TOOLS

_MOST_DELIVERED = 3
_LONGEST_COMMAND = 20_000
_MOST_STEPS = 8
_MOST_TERMS = 60
_NAME = re.compile(r"[a-z.:_][\w:.@-]+|-[\w-]{2,}")
_PROGRAM_AND_SUBCOMMAND = re.compile(r"^\S+(?: [a-z:][\w:-]*(?!\S))?")
# Stemming would load the keyword index's library, which a command does not wait for.
_ENDING = r"(?:e?[sd]|t?ing|ted)?(?![\w-])"

_SLIGHT = 0.7
"""For a part of a path, and for a program alone: a rule on `git push` is not about `git stash`."""
_STRONG = 1.5
_RIVAL = 1.8
_WARNING_FACTOR = 1.5
_LEAST_SCORE = 1.2
"""A short warning reaches it with one rare word of the command. Any other memory needs two."""
_USUAL_LENGTH = 400
_FEWEST_MEMORIES = 60
"""In a smaller store, a word that two memories hold would seem common."""

# The start of a command, and what a rule calls the thing that it makes or does.
_SYNONYMS = (
    ("git commit", ("commit message", "conventional commit", "commit title"), _STRONG),
    ("(gh pr|glab mr) (create|edit)", ("pr", "pull request", "merge request"), _STRONG),
    ("(gh pr|glab mr) (create|edit)", ("pr title", "pr description", "pr body"), _STRONG),
    (r"(?!git)\w+ (add|get|require|install) ", ("dependency", "dependencies"), _STRONG),
    ("(sed|perl|tee|echo|cat|cp|mv) ", ("edit", "modify"), _SLIGHT),
    ("rm ", ("delete", "remove"), _SLIGHT),
)

_Term = tuple[str, ...]
"""The spellings, in lower case, of one thing that a memory about a step may say."""


class _Step(NamedTuple):
    """One simple command that does more than look."""

    terms: dict[_Term, float]
    program: str
    rivals: _Term
    """The programs that a project might use in its place, as pnpm is for npm."""


def for_command(db: Connection, target: Target, rule_files: ClientRuleFiles) -> ReasonsByRow:
    """Find the few memories that are most about the command, less those that the client has."""
    commands = parse(target.command[:_LONGEST_COMMAND])
    commands = [it for it in commands if not only_reads(it) and "export" not in it.words[:1]]
    steps = list(map(_step, commands[:_MOST_STEPS]))
    words = [word for step in steps for term in step.terms for word in term if len(word) > 1]
    words = list(dict.fromkeys(words))[:_MOST_TERMS]
    if not words:
        return {}
    # Each word costs a pass over the texts, and "git" finds those with "git commit" too.
    words = [word for word in words if sum(other in word for other in words) == 1]
    found = delivery_rows.with_words(db, target.view, words)
    # Paths that somebody chose are a trigger. Those of a rule's file or folder are not.
    filed = rule_files.with_their_files_paths(db, [it.row for it in found if it.paths])
    found = [it for it in found if not it.paths or (it.row in filed and target.runs_within(it))]
    total = max(delivery_rows.count(db, target.view), _FEWEST_MEMORIES)
    scores: dict[Candidate, float] = defaultdict(float)
    # A person's own are scored apart, so that no import makes their words seem common.
    for is_own in (True, False):
        texts = {it: it.text.lower() for it in found if it.is_own == is_own}
        for step in steps:
            for memory, score in _matches(step, texts, total):
                scores[memory] = max(score, scores[memory])
    best = sorted(scores, key=lambda it: (precedence(it), -scores[it]))[:_MOST_DELIVERED]
    reasons = {it.row: f"it has the command's words ({scores[it]:.1f})" for it in best}
    return rule_files.not_loaded(db, reasons)


def _step(command: SimpleCommand) -> _Step:
    # A command that only redirects starts no program, and writes as echo does.
    starts = [it.words for it in programs_of(command.words)] or [["echo"]]
    program, *arguments = starts[-1]
    lines = [" ".join(words).lower() for words in starts]
    terms: dict[_Term, float] = {(program,): _SLIGHT}
    terms |= {tuple(_PROGRAM_AND_SUBCOMMAND.findall(line)): 1 for line in lines}
    terms |= {words: weight for start, words, weight in _SYNONYMS if re.match(start, lines[-1])}
    for word in (arguments + command.targets)[:_MOST_TERMS]:
        for name in filter(_NAME.fullmatch, word.lower().partition("=")[0].split("/")):
            terms.setdefault((name.removesuffix("s"),), _SLIGHT if "/" in word else 1)
    rivals = tuple(it for tools in TOOLS if program in tools for it in tools if it != program)
    return _Step(terms | {rivals: _RIVAL}, program, rivals)


def _matches(
    step: _Step, texts: dict[Candidate, str], total: int
) -> Iterator[tuple[Candidate, float]]:
    """Give the memories that score enough for a step, each with its score."""
    points: dict[Candidate, float] = defaultdict(float)
    holding = {term: _holding(term, texts) for term in step.terms}
    # Where this program is the project's own choice, its rivals are beside the point.
    if len(holding[step.rivals]) < len(holding[(step.program,)]):
        del holding[step.rivals]
    for term, memories in holding.items():
        for memory in memories:
            points[memory] += step.terms[term] * (1 - math.log(len(memories), total))
    for memory, earned in points.items():
        text = memory.text
        score = earned / math.sqrt(1 + len(text) / _USUAL_LENGTH)
        as_warning = score * _WARNING_FACTOR
        # Looking for a warning is slow, so it is done only where one could count.
        if as_warning >= _LEAST_SCORE and (NEGATION.search(text) or FIRM.search(text)):
            score = as_warning
        if score >= _LEAST_SCORE:
            yield memory, score


def _holding(term: _Term, texts: dict[Candidate, str]) -> set[Candidate]:
    """Find the memories that hold a spelling as a word, with any short ending."""
    holding: set[Candidate] = set()
    for word in term:
        search = re.compile(rf"(?<![\w-]){re.escape(word)}{_ENDING}").search
        holding.update(memory for memory, text in texts.items() if word in text and search(text))
    return holding
