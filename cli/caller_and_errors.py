"""One run of a command or of the app: who is calling, which store it uses, and how errors print.

The app starts from here without Typer.
"""

import os
import shutil
import sys
from collections.abc import Callable, Iterable
from contextlib import ExitStack, suppress
from datetime import datetime
from functools import cached_property
from pathlib import Path
from typing import TYPE_CHECKING

from memdesk.cli.output import FAILED, REFUSED, USAGE, out
from memdesk.config.agent_shells import AgentShell, agent_shell
from memdesk.config.locations import SettingsError
from memdesk.config.settings import Settings, load_settings
from memdesk.core import errors
from memdesk.core.clients import Launch, client_named
from memdesk.core.desk import Desk
from memdesk.core.errors import (
    InvalidInput,
    MemdeskError,
    NeedsPerson,
    NotFound,
    Refused,
    SecretRefused,
    StoreForbidden,
)
from memdesk.core.model import Memory
from memdesk.core.model.activity import ClientState, Run
from memdesk.core.person import Person
from memdesk.core.reader import Reader
from memdesk.core.text.times import ago

if TYPE_CHECKING:
    from memdesk.agents.setup.installer import PlannedChange
    from memdesk.core.agent import Agent


# The usual advice would have an agent loosen permissions, or write where nobody will look.
_IN_A_SANDBOX = (
    "An agent's shell is often in a sandbox that forbids it. Use memdesk's MCP tools, such as "
    "remember, which run outside it. Do not change permissions or name another store."
)


class Invocation(ExitStack):
    """What every command is handed. The store opens on first use, and closes when it ends."""

    def __init__(self, store: Path | None) -> None:
        super().__init__()
        self.named_store = store
        self.exit_code = 0
        self.push(_print_json)

    @cached_property
    def settings(self) -> Settings:
        return load_settings(self.named_store)

    @cached_property
    def shell(self) -> AgentShell | None:
        """Why the caller counts as an agent, or None for a person."""
        return agent_shell(os.environ, has_terminal=os.isatty(0) or os.isatty(2))

    @cached_property
    def desk(self) -> Desk:
        desk = self.enter_context(Desk(self.settings, working_folder()))
        if desk.database.is_new and self.named_store:
            out.note(f"Started a new store at {desk.database.path}.")
        if warning := desk.warning:
            out.note(warning)
        return desk

    @cached_property
    def agent(self) -> "Agent":
        from memdesk.core.agent import Agent

        assert self.shell
        return Agent(self.desk, self.shell.name, self.shell.session)

    @cached_property
    def writer(self) -> "Person | Agent":
        """The caller, for what both a person and an agent may do."""
        return self.agent if self.shell else Person(self.desk)

    @cached_property
    def reader(self) -> Reader:
        writer = self.writer
        return writer if isinstance(writer, Person) else Reader(self.desk, writer.actor)

    def require_person(self, to: str) -> None:
        """Refuse an agent. `to` completes the sentence "Only a person can"."""
        if self.shell:
            raise NeedsPerson(
                f"Only a person can {to}, and this looks like an agent or a script: "
                f"{self.shell.why}. Run it yourself in a terminal (over SSH, with ssh -t)."
            )

    def person(self, to: str) -> Person:
        self.require_person(to)
        return Person(self.desk)

    def rehearse(self, dry_run: bool) -> None:
        """In a dry run, make every later change to a private copy of the store."""
        self.desk = self.enter_context(self.desk.rehearsed(dry_run))

    def memory_or_runs(self, id_or_prefix: str) -> Memory | list[Run]:
        """Find the memory, or the captured runs, that an id names."""
        found: list[Memory | list[Run]] = []
        with suppress(NotFound):
            found.append(self.reader.run_history(all_projects=True).named(id_or_prefix))
        try:
            found.append(self.reader.get(id_or_prefix))
        except NotFound:
            if not found:
                raise
        if len(found) > 1:
            raise NotFound("A memory and a run both have that id's start. Give more of it.")
        return found[0]

    def memories(self, ids: Iterable[str]) -> list[Memory]:
        return [self.reader.get(each) for each in ids]

    def ago(self, moment: datetime) -> str:
        return ago(moment, self.reader.now())

    @property
    def can_ask(self) -> bool:
        """Whether a person is there to answer a question."""
        return not self.shell and not out.as_json and sys.stdin.isatty()


def own_program() -> str:
    """The path of this program. A link is not followed: pipx's outlives what it points to."""
    return str(Path(shutil.which(sys.argv[0]) or sys.argv[0]).absolute())


def working_folder() -> Path | None:
    with suppress(FileNotFoundError):  # The shell's folder may have been deleted under it.
        return Path.cwd()
    return None


def text_argument(words: list[str], limit: int) -> str:
    """The words as one text, or standard input for a lone dash."""
    if words != ["-"]:
        return " ".join(words)
    raw = sys.stdin.buffer.read(2 * limit)
    if len(raw) == 2 * limit:  # The input may be endless.
        raise InvalidInput(f"The text is over the limit of {limit // 1024} KiB. Shorten it.")
    # Core reports bad bytes, with their place.
    return raw.decode("utf-8-sig", errors="surrogateescape").rstrip("\r\n")


def _print_json(_kind: object, error: BaseException | None, _traceback: object) -> None:
    """Report what a command has done, also if it was interrupted. An error joins that object."""
    if not isinstance(error, MemdeskError | SettingsError):
        out.finish()


def run_command(
    handler: Callable[..., None],
    store: Path | None,
    as_json: bool,
    arguments: dict[str, object],
) -> int:
    """Run a command's function, print any error that it raises, and return the exit code."""
    out.as_json = as_json
    try:
        with Invocation(store) as call:
            handler(call, **arguments)
    except (MemdeskError, SettingsError) as error:
        from memdesk.core.display import json_shapes

        if isinstance(error, StoreForbidden) and agent_shell(os.environ, has_terminal=True):
            error = StoreForbidden(error.fault, _IN_A_SANDBOX)
        out.json(json_shapes.of_error(error))
        out.finish()
        out.prose(f"memdesk: {error}")
        if isinstance(error, SecretRefused) and "harmless" in arguments and not error.stored_in:
            flags = " ".join(f"--harmless {find.number}" for find in error.finds[:5])
            out.prose(f"If it is no secret, a person can repeat the command with {flags}")
        return _exit_code(error)
    except BrokenPipeError:
        raise
    except OSError as error:
        message = f"Cannot use {error.filename or 'the output'}: {error.strerror}."
        out.note(f"memdesk: {message} Check the path, its permissions and the free space.")
        return FAILED
    except Exception as error:
        import typer

        if isinstance(error, typer.Exit | typer.Abort):
            raise
        out.note(errors.report_crash(error))
        return FAILED
    return call.exit_code


def _exit_code(error: Exception) -> int:
    if isinstance(error, Refused):
        return REFUSED
    if isinstance(error, InvalidInput):
        return USAGE
    return FAILED


def open_app(call: Invocation) -> None:
    """Run the app until it is closed. In an agent's shell it is read-only."""
    require_terminal()
    from memdesk.tui.app import MemdeskApp

    banner = call.desk.warning
    if call.shell:
        banner = f"Read-only: {call.shell.why}, so this looks like an agent's shell."
    app = MemdeskApp(call.reader, call.settings, banner, clients=OwnClients(call))
    app.run_in_terminal(call.close)


def require_terminal() -> None:
    if not (os.isatty(0) and os.isatty(2)):
        raise InvalidInput(
            "The app needs a terminal. Over SSH, use ssh -t. For scripts, see: memdesk --help"
        )


class OwnClients:
    """This user's agent clients, for `setup` and for the app's first steps.

    The installer is slow to load, so the methods that need it import it.
    """

    def __init__(self, call: Invocation) -> None:
        self._call = call

    def states(self) -> list[ClientState]:
        from memdesk.agents.setup import installer

        return installer.states(self._call.settings.store, load_settings().store)

    def learn_commands(self) -> dict[str, str]:
        connected = [client_named(each.name) for each in self.states() if each.is_connected]
        return {each.title: each.learn_command for each in connected if each.learn_command}

    def files_to_change(self, name: str) -> list[Path]:
        return [it.file for it in self.install(name, dry_run=True) if it.after != it.before]

    def connect(self, name: str) -> str:
        self.install(name)
        return client_named(name).last_step()

    def install(self, name: str, *, dry_run: bool = False) -> list["PlannedChange"]:
        from memdesk.agents.setup import installer

        store, is_named = self._call.settings.store, bool(self._call.named_store)
        launch = Launch.like_this_process(own_program(), store, store_is_named=is_named)
        client = client_named(name)
        planned = installer.install(client, launch, dry_run=True)
        if dry_run:
            return planned
        # Pointed at another store or other settings, the hooks would hold no rule.
        if any(step.removed for step in planned):
            self._call.require_person("change a client's set-up")
        return installer.install(client, launch)
