"""Whether a command line runs the command that a memory stops."""

import os
import re
from collections.abc import Sequence
from functools import lru_cache
from itertools import takewhile
from pathlib import Path
from typing import NamedTuple

from memdesk.core.errors import InvalidInput
from memdesk.core.text.shell_commands import (
    OPTIONS_WITH_VALUES,
    UNKNOWN,
    all_commands,
    parse,
    programs_of,
)

_VERSION = re.compile(r"(?:(?<=^python)|(?<=^pip))[\d.]+$|@.*")
"""That of `pip3`, or of the `prisma@5` that npx is given."""
_SHORT_OPTIONS = re.compile(r"-[A-Za-z]{1,4}")

# A subcommand's own name, and then the other names that its program documents for it.
_ALIASES = {
    "npm": (
        "install add i in ins inst insta instal isnt isnta isntal isntall",
        "ci clean-install ic install-clean isntall-clean",
        "uninstall unlink remove rm r un",
        "update u up upgrade udpate",
        "run run-script rum urn",
        "test tst t",
        "exec x",
        "link ln",
    ),
    "pnpm": ("install i", "remove rm uninstall un", "update up upgrade", "test tst t", "link ln"),
    "bun": ("install i", "add a", "remove rm"),
    "cargo": ("build b", "check c", "doc d", "run r", "test t", "remove rm"),
    "composer": ("install i", "update u upgrade", "require r", "remove rm uninstall"),
    "brew": ("uninstall remove rm",),
    "conda": ("remove uninstall", "update upgrade"),
}


class _Operand(NamedTuple):
    """An argument that is no option."""

    word: str
    option: str
    """The option before it, whose value it may be. This is "=" if it surely is a value."""


class ProgramCall(NamedTuple):
    """One program that a command line starts."""

    words: list[str]
    """Its name without its folder, and then its arguments."""
    folder: str
    """Where it acts."""
    files: list[str]
    """The files and folders that it names and that exist, and those that it writes."""
    is_in_environment: bool
    """It is started by the likes of `uv run` or `bundle exec`."""


def calls_in(line: str, folder: str) -> list[ProgramCall]:
    """List the programs that a line starts in a folder, those inside wrappers too."""
    calls = []
    for command in all_commands(line):
        for words, is_in_environment in programs_of(command.words):
            named = [os.path.normpath(Path(folder, word)) for word in words[1:]]
            files = list(filter(os.path.exists, named))
            files += [os.path.normpath(Path(folder, target)) for target in command.targets]
            calls.append(ProgramCall(words, folder, files, is_in_environment))
            if words[0] == "cd" and named:
                folder = named[0]
    return calls


def matching_calls(
    start: str, calls: Sequence[ProgramCall], *, as_stop: bool = False
) -> list[ProgramCall]:
    """Find the calls that a start matches. One such as `curl | sh` needs each of its commands."""
    found = [
        [call for call in calls if _matches(words, call, as_stop)] for words in commands_in(start)
    ]
    return [call for each in found for call in each] if all(found) else []


def normal_start(typed: str) -> str:
    """Return the start of a command as it is stored, or refuse one that could never match."""
    if not commands_in(typed):
        raise InvalidInput(
            "A command names no program, or leaves a quote open. "
            'Give the start of a command, as in "npm install".'
        )
    return typed.strip()


def stops_command(stop: str, command_line: str) -> bool:
    """Whether the line runs the stop's command."""
    return bool(matching_calls(stop, calls_in(command_line, "/"), as_stop=True))


@lru_cache(maxsize=4096)
def commands_in(stop: str) -> list[list[str]]:
    """The words of each command in a stop. Empty if it names no program, or cannot be read."""
    commands = [command for command in parse(stop) if command.words != [UNKNOWN]]
    return [program.words for command in commands for program in programs_of(command.words)[:1]]


def _matches(wanted: list[str], program: ProgramCall, as_stop: bool) -> bool:
    name, *arguments = program.words
    if _VERSION.sub("", name) != _VERSION.sub("", wanted[0]):
        return False
    # Whoever stops a bare `pytest` is asking for `uv run pytest`.
    if as_stop and len(wanted) == 1 and program.is_in_environment:
        return False
    options = _options(arguments)
    if "--help" in options and "--help" not in wanted:
        return False
    if not _options(wanted[1:]) <= options:
        return False
    return _has_operands(name, _operands(arguments), _operands(wanted[1:]))


def _is_option(word: str) -> bool:
    return word.startswith("-") and word not in ("-", "--")


def _options(arguments: list[str]) -> set[str]:
    """The options' names, without their values. `-rf` is `-r` and `-f`."""
    names: set[str] = set()
    for word in takewhile(lambda word: word != "--", arguments):
        if _SHORT_OPTIONS.fullmatch(word):
            names.update(f"-{letter}" for letter in word[1:])
        elif _is_option(word):
            names.add(word.partition("=")[0])
    return names


def _operands(arguments: list[str]) -> list[_Operand]:
    """The arguments that are no options, and the values after an option's equals sign."""
    operands: list[_Operand] = []
    option = ""
    for word in arguments:
        if word.startswith("+") and not operands and not option:  # As in `cargo +nightly`.
            operands.append(_Operand(word, "="))
        elif not word.startswith("-") or word == "-":
            operands.append(_Operand(word, option))
        elif "=" in word:
            operands.append(_Operand(word.partition("=")[2], "="))
        option = word if _is_option(word) and "=" not in word else ""
    return operands


def _has_operands(program: str, given: list[_Operand], wanted: list[_Operand]) -> bool:
    """Whether the stop's operands are all given: its subcommand first, the rest in any order."""
    words = [operand.word for operand in wanted]
    if wanted and not wanted[0].option and not _has_subcommand(program, given, words.pop(0)):
        return False
    return set(words) <= {operand.word for operand in given}


def _has_subcommand(program: str, given: list[_Operand], subcommand: str) -> bool:
    """Whether the subcommand or an alias of it comes first. Only options' values may precede it."""
    aliases = map(str.split, _ALIASES.get(program, ()))
    names = next((names for names in aliases if subcommand in names), [subcommand])
    with_values = OPTIONS_WITH_VALUES.get(program, set())
    for word, option in given:
        if option in with_values:
            continue
        if word in names:
            return True
        # Where a program's options are known, a plain word after any other is its subcommand.
        if not option or (option != "=" and with_values and word.isalpha()):
            return False
    return False
