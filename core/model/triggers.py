"""A rule's triggers: when it is recalled, and what it denies."""

from collections.abc import Callable, Iterable
from dataclasses import dataclass, fields, replace
from enum import StrEnum
from typing import Any, NamedTuple, Self

from memdesk.core.errors import InvalidInput
from memdesk.core.text import limits


@dataclass(frozen=True, kw_only=True)
class Triggers:
    """The fields that a memory, a draft and an item of the shared file all have."""

    paths: tuple[str, ...] = ()
    """Globs from the repository's top. They also narrow `stops`, `forbids` and `requires`."""
    commands: tuple[str, ...] = ()
    """Starts of the commands for which it is recalled, wherever its paths lie."""
    stops: tuple[str, ...] = ()
    """Starts of the commands that it denies."""
    forbids: str | None = None
    """A pattern for the added lines that it denies, and for command lines among `commands`."""
    unless: str | None = None
    """A pattern for the lines and command lines that are let through."""
    requires: str | None = None
    """The start of a command that must pass once its paths have changed."""
    when: str | None = None
    """A line that says when it applies. It is searched and shown with the text."""

    @property
    def all_triggers(self) -> dict[str, Any]:
        """Every trigger by name, also the empty ones."""
        return {name: getattr(self, name) for name in TRIGGERS}

    @property
    def triggers(self) -> dict[str, Any]:
        """The triggers that it has, by name."""
        return {name: value for name, value in self.all_triggers.items() if value}

    @property
    def denials(self) -> list[str]:
        """Its stops, its pattern and the command that it requires."""
        return [each for each in (*self.stops, self.forbids, self.requires) if each]

    @property
    def denies(self) -> bool:
        """Whether it can deny a call, and so must never be approved unseen."""
        return bool(self.denials)

    @property
    def forbids_lines(self) -> bool:
        """Whether its pattern is held against edits. With commands and no paths, it is not."""
        return bool(self.forbids and (self.paths or not self.commands))

    @property
    def forbids_commits(self) -> bool:
        """Whether git's changes are checked too. Not where a required command writes the files."""
        return self.forbids_lines and not (self.forbids == "^" and self.requires)

    def with_triggers(self, given: dict[str, Any]) -> Self:
        """A copy with these triggers, each checked. One that could never fire is refused."""
        new = {name: it for name, it in given.items() if it not in (None, getattr(self, name))}
        if not new:
            return self
        changed = replace(self, **{name: _CHECKS[name](it) for name, it in new.items()})
        if changed.unless and not (changed.stops or changed.forbids or changed.commands):
            raise InvalidInput(
                "An unless pattern makes an exception, and nothing is denied here. "
                "Give commands, stops or forbids with it, or leave it out."
            )
        return changed

    def denies_beyond(self, other: "Triggers") -> bool:
        """Whether it may deny a call that the other lets through."""
        return self.denies and not (
            set(self.stops) <= set(other.stops)
            and self.requires in (None, other.requires)
            and (
                not self.forbids or (self.forbids, self.commands) == (other.forbids, other.commands)
            )
            and (self.paths, self.unless) == (other.paths, other.unless)
        )

    def clashes_with(self, other: "Triggers") -> bool:
        """Whether each has a trigger of its own, and joining them could change what one denies."""
        has_pattern = any(each.forbids or each.unless for each in (self, other))
        is_fragile = has_pattern or len({self.requires, other.requires} - {None}) > 1
        return is_fragile and self.lacks_triggers_of(other) and other.lacks_triggers_of(self)

    def joined_with(self, other: "Triggers") -> Self:
        """A copy that has the other's triggers too, but only its own paths."""
        singles = {name: getattr(other, name) for name in (*SINGLE_CHECKS, "when")}
        return replace(
            self,
            commands=limits.check_commands(self.commands + other.commands),
            stops=limits.check_commands(self.stops + other.stops),
            **{name: value for name, value in singles.items() if value},
        )

    def lacks_triggers_of(self, other: "Triggers") -> bool:
        """Whether the other has a trigger that this one has not, paths aside."""
        return self.joined_with(other) != self


TRIGGERS = tuple(each.name for each in fields(Triggers))
TRIGGER_LISTS = ("paths", "commands", "stops")
_ANY_LINE = (".", ".*", ".+", "^.*", "^.*$")
SINGLE_CHECKS = ("forbids", "unless", "requires")
NO_TRIGGERS = Triggers().all_triggers


def _checked_starts(starts: Iterable[str]) -> tuple[str, ...]:
    from memdesk.core.text.command_matching import normal_start  # Most writes have no trigger.

    return limits.check_commands(map(normal_start, limits.check_commands(starts)))


def _checked_pattern(pattern: str, is_exception: bool = False) -> str | None:
    from memdesk.core.text import patterns

    if not pattern.strip():
        return None
    if pattern in _ANY_LINE and not is_exception:
        return "^"
    checked = patterns.checked(limits.check_size("pattern", pattern, limits.PATTERN_BYTES))
    if (is_exception or checked != "^") and patterns.matches_every_line(checked):
        raise InvalidInput(
            "A pattern matches every line. Narrow it, and put a backslash before each | or * that "
            "stands for itself. To forbid any change to the files, forbid ^ alone."
        )
    return checked


_CHECKS: dict[str, Callable[[Any], Any]] = {
    "paths": limits.check_paths,
    "commands": _checked_starts,
    "stops": _checked_starts,
    "forbids": _checked_pattern,
    "unless": lambda pattern: _checked_pattern(pattern, is_exception=True),
    "requires": lambda start: next(iter(_checked_starts([start])), None),
    "when": limits.check_when,
}


class FileEdit(NamedTuple):
    """A change that an agent's tool is about to make to a file."""

    path: str
    new: str
    old: str | None = None
    """The text that `new` replaces. None if it replaces the whole file, as a deletion does too."""
    replaces_all: bool = False


class ToolCall(NamedTuple):
    """A command that an agent runs, or the files that it reads or edits."""

    folder: str
    command: str = ""
    files: tuple[str, ...] = ()
    edits: tuple[FileEdit, ...] = ()


class BreachKind(StrEnum):
    """How a rule is broken, in the words that the log keeps."""

    STOPPED = "it stops the command"
    COMMAND_LINE = "it forbids the command line"
    LINE = "it forbids a line"
    PROTECTED = "it protects the file"
    NOT_RUN = "it requires a command"
    UNCHECKED = "its pattern was too slow"


class Breach(NamedTuple):
    """One place where a rule is broken."""

    kind: BreachKind
    path: str = ""
    line: int = 0
    """0 where it is not known."""
    text: str = ""
    """The line or the command. It may hold a secret."""
    occasion: str = ""
    """What tells it from a like breach: a command's folder, or the last edit's or pass's time."""


@dataclass(frozen=True)
class BrokenRule:
    """A breach that `memdesk check` has found, with its rule's id and text."""

    id: str
    text: str
    path: str
    line: int


@dataclass(frozen=True)
class CheckReport:
    """What `memdesk check` held against what, and what it found."""

    rules: int
    files: int
    breaches: list[BrokenRule]
    source: str = "the store"
    """Where the rules came from."""
    unapproved: int = 0
    """How many of the shared file's patterns were not used, since the store has not got them."""
