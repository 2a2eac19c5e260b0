"""Guesses which of the memories that have no triggers are about a command.

It needs no index and no model. A command line is cut into steps, and each step into terms. A memory
earns each term's weight times its rarity, which is 1 if no other memory holds it.
"""

import math
import os
import re
import sqlite3
from collections import defaultdict
from collections.abc import Iterator, Sequence
from itertools import product
from pathlib import Path
from typing import NamedTuple

from memdesk.core.delivery.already_loaded import ClientRuleFiles
from memdesk.core.delivery.tool_calls import (
    ReasonsByRow,
    Target,
    precedence,
)
from memdesk.core.store import delivery_rows
from memdesk.core.store.delivery_rows import Candidate
from memdesk.core.text import shell_commands
from memdesk.core.text.shell_commands import SimpleCommand, parse
from memdesk.core.text.words import FIRM, NEGATION, TOOLS

_MOST_FOR_A_COMMAND = 3
_MOST_STEPS = 8
_LONGEST_COMMAND = 20_000
_MOST_WORDS = 30
_MOST_LOOKED_UP = 60
_LONGEST_WORD = 300
_NAME = re.compile(r"[A-Za-z:][\w:.@-]*+")
_FLAG = re.compile(r"-[\w-]{2,}+(?==|$)")
_FILE = re.compile(r"(?=.*[./])[\w@~./+*-]*\w/?|[A-Z]{4,}")
_IGNORED_PROGRAMS = ("export", "source", ".", "set", "unset", "memdesk")
# The programs that change files, and the verbs that a rule has for what they do.
_FILE_TOOLS = {
    "sed perl tee echo printf cat awk cp mv touch patch truncate": ("edit", "modify"),
    "rm rmdir unlink": ("delete", "deleting", "remove"),
    "mkdir chmod ln": (),
}
_INSTALLERS = "npm pnpm yarn bun pip pip3 uv poetry cargo bundle composer go"
_ADDING = r"(?:pip )?(?:add|get|require|install|i) .*(?<!\S)[\w@]"
# Programs, a pattern for their arguments, and what a rule calls the thing that they then make.
_SYNONYMS = (
    (_INSTALLERS, _ADDING, ("lockfile", "cargo.toml", "go.mod")),
    (_INSTALLERS, _ADDING, ("dependency", "dependencies")),
    ("gh glab", r"(?:pr|mr) (?:create|edit)", ("pr", "pull request", "merge request")),
    ("gh glab", r"(?:pr|mr) (?:create|edit)", ("pr title", "pr description", "pr body")),
    ("git", r"commit", ("commit message", "conventional commit", "commit title")),
    ("git", r"checkout -b|switch -c|branch \w", ("branch name",)),
)

_LEAST_SCORE = 1.2
_LEAST_SHARE_OF_THE_BEST = 0.9
_LEAST_SHARE_FOR_A_WARNING = 0.55
_WARNING_WEIGHT = 1.5
_HALVED_AT_CHARACTERS = 1200
_FEWEST_MEMORIES = 60
"""In a smaller store, a word that two memories hold would seem common."""
_WORD_START = re.compile(r"(?<![\w-])")
# Stemming would load the keyword index's library, which a command does not wait for.
_ENDING = re.compile(r"(?:e?[sd]|t?ing|ted)?(?![\w-])")


def for_command(
    db: sqlite3.Connection, target: Target, rule_files: ClientRuleFiles
) -> ReasonsByRow:
    """Find the few memories that are most about the command."""
    scope = target.scope
    steps = steps_of(target.command[:_LONGEST_COMMAND])
    words = words_of(steps)
    if not words:
        return {}
    memories = list(filter(target.runs_within, delivery_rows.with_words(db, scope, words)))
    # Paths that somebody chose are a trigger. Those of a rule's file or folder are not.
    filed = rule_files.with_their_files_paths(db, [it.row for it in memories if it.paths])
    memories = [it for it in memories if not it.paths or it.row in filed]
    total = delivery_rows.count(db, scope)
    best = []
    # A person's own are scored apart, so that no import makes their words seem common.
    for step, is_own in product(steps, (True, False)):
        matches = command_matches(step, [it for it in memories if it.is_own == is_own], total)
        loaded = rule_files.already_loaded(db, [match.memory.row for match in matches])
        best += near_the_best([it for it in matches if it.memory.row not in loaded])
    reasons: ReasonsByRow = {}
    for match in sorted(best, key=lambda match: (*precedence(match.memory), -match.score)):
        if len(reasons) < _MOST_FOR_A_COMMAND:
            reasons.setdefault(match.memory.row, f"it has the command's words ({match.score:.1f})")
    return reasons


class Term(NamedTuple):
    """Something that a memory about a step may say, in lower case, and its weight."""

    spellings: Sequence[str]
    in_backticks: float
    in_prose: float


class CommandStep(NamedTuple):
    """One simple command that does more than look."""

    programs: list[str]
    """The one that does the work last, after any that start it."""
    rivals: list[str]
    """The programs that a project might use in their place, as pnpm is for npm."""
    terms: list[Term]


class CommandMatch(NamedTuple):
    memory: Candidate
    score: float
    least_share: float
    """How close it must come to the best score. A warning need not come as close."""


def steps_of(command: str) -> list[CommandStep]:
    """Cut a command line into its steps."""
    steps, folder = [], ""
    for part in parse(command):
        if part.words[:1] == ["cd"]:
            folder = "".join(part.words[1:2]).lower()
        elif not shell_commands.only_reads(part) and (step := _step(part, folder)):
            steps.append(step)
    return steps[:_MOST_STEPS]


def words_of(steps: Sequence[CommandStep]) -> list[str]:
    """List the words of which a memory about these steps holds one, whole or within another."""
    words = {it for step in steps for term in step.terms for it in term.spellings}
    words.update(*(step.rivals for step in steps))
    needed: list[str] = []
    for word in sorted(sorted(words), key=len):
        if len(word) > 1 and not any(shorter in word for shorter in needed):
            needed.append(word)
    return needed[:_MOST_LOOKED_UP]


def command_matches(
    step: CommandStep, memories: Sequence[Candidate], total: int
) -> list[CommandMatch]:
    """Score memories against a step, and keep those that score enough.

    `total` counts all memories, also those that have none of its words.
    """
    texts = [memory.text.lower() for memory in memories]
    found = [_weights(term, texts) for term in step.terms]
    rivals = _weights(Term(step.rivals, 1.8, 1.8), texts)
    # Where this program is the project's own choice, its rivals are beside the point.
    if rivals and len(rivals) >= len(_weights(Term(step.programs, 1, 1), texts)):
        found.append(rivals)
    points: dict[int, float] = defaultdict(float)
    for weights in found:
        for at, weight in weights.items():
            points[at] += weight * (1 - math.log(len(weights), max(total, _FEWEST_MEMORIES)))
    kept = []
    for at, earned in points.items():
        text = texts[at]
        score = earned / math.sqrt(1 + 3 * len(text) / _HALVED_AT_CHARACTERS)
        as_warning = score * _WARNING_WEIGHT
        # Looking for a warning is slow, so it is done only where one could count.
        if as_warning >= _LEAST_SCORE and (NEGATION.search(text) or FIRM.search(text)):
            kept.append(CommandMatch(memories[at], as_warning, _LEAST_SHARE_FOR_A_WARNING))
        elif score >= _LEAST_SCORE:
            kept.append(CommandMatch(memories[at], score, _LEAST_SHARE_OF_THE_BEST))
    return kept


def near_the_best(found: Sequence[CommandMatch]) -> list[CommandMatch]:
    """Keep the matches that score nearly as well as the best one."""
    best = max((match.score for match in found), default=0)
    return [match for match in found if match.score >= match.least_share * best]


def _step(part: SimpleCommand, folder: str) -> CommandStep | None:
    starts = shell_commands.programs_of([word[:_LONGEST_WORD] for word in part.words[:_MOST_WORDS]])
    if not starts or starts[-1].words[0] in _IGNORED_PROGRAMS:
        return None
    programs = [start.words[0].lower() for start in starts]
    program, arguments = programs[-1], starts[-1].words[1:]
    files = [each for each in (*arguments, *part.targets) if _FILE.fullmatch(each[:_LONGEST_WORD])]
    verbs = [words for tools, words in _FILE_TOOLS.items() if program in tools.split()]
    if verbs:
        terms = [Term(verbs[0], 0.5, 0.7)]
    else:
        terms = list(_program_terms(program, [each for each in arguments if each not in files]))
        terms += [
            Term(words, 0.5, 1.5)
            for tools, pattern, words in _SYNONYMS
            if program in tools.split() and re.match(pattern, " ".join(arguments))
        ]
    for flag in (found[0].lower() for found in map(_FLAG.match, arguments) if found):
        terms.append(Term([flag], 2.0, 2.0))
        if flag.startswith("--"):
            terms.append(Term([flag[2:].replace("-", " ")], 0.4, 0.6))
    for file in [each for each in files if not each.startswith(("/tmp/", "/dev/"))][:6]:
        terms += _file_terms(os.path.normpath(Path(folder, file.lower())), 1.0 if verbs else 0.4)
    rivals = [it for group in TOOLS if program in group for it in group if it not in programs]
    return CommandStep(programs, rivals, terms)


def _program_terms(program: str, arguments: list[str]) -> Iterator[Term]:
    operands = [each.lower() for each in arguments if _NAME.fullmatch(each)]
    if not operands:
        yield Term([program], 1.4, 1.2)
        return
    # A rule about `git push` is not about `git stash`.
    yield Term([program], 0.6, 0.5)
    subcommand = operands[: 2 if program in ("gh", "glab") else 1]
    yield Term([" ".join([program, *subcommand])], 1.8, 1.8)
    for operand in operands[:6]:
        yield Term([operand], 1.0, 1.0)


def _file_terms(file: str, weight: float) -> Iterator[Term]:
    *folders, name = file.strip("/").split("/")
    yield Term([name], 2 * weight, weight)
    for at, folder in list(enumerate(folders))[-4:]:
        yield Term([folder.removesuffix("s")], 0.8 * weight, 0.8 * weight)
        if at:
            yield Term([f"{folders[at - 1]}/{folder}"], 0.8 * weight, 0.8 * weight)


def _weights(term: Term, texts: list[str]) -> dict[int, float]:
    """A term's weight in each text that holds it as a word, with any short ending."""
    weights: dict[int, float] = {}
    for spelling in (each for each in term.spellings if len(each) > 1):
        for at, text in enumerate(texts):
            start = text.find(spelling)
            while start >= 0:
                if _WORD_START.match(text, start) and _ENDING.match(text, start + len(spelling)):
                    weight = term.in_backticks if text.count("`", 0, start) % 2 else term.in_prose
                    weights[at] = max(weight, weights.get(at, 0))
                start = text.find(spelling, start + 1)
    return weights
