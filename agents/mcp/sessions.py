"""Which folder and which session a call is for, and the desks that the server keeps open."""

import os
import secrets
import threading
import time
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path
from urllib.parse import unquote, urlsplit

from mcp_types import InputRequiredResult, ListRootsRequest, ListRootsResult
from pydantic import ValidationError

from memdesk.agents.hooks import answers, error_log
from memdesk.agents.mcp.stdio import McpRequest, StdioConnection
from memdesk.config.settings import Settings
from memdesk.core.agent import Agent
from memdesk.core.clients import CLIENTS, HookEvent, Moment
from memdesk.core.desk import Desk, DeskPool, work_tree_of

_PATIENCE_SECONDS = 2
_SECONDS_BETWEEN_TRIES = 60

_CLIENTS = {client.mcp_name: client for client in CLIENTS.values()}


class Workspace:
    """The folder that the server works for: where it was started, or else its client's root.

    VS Code starts a user's servers in the home folder, and names its own only as a root.
    """

    def __init__(self, folder: Path | None, *, is_named: bool) -> None:
        self.folder = self._started_in = folder
        self._is_fixed = is_named or bool(
            folder and folder != Path.home().resolve() and work_tree_of(folder)
        )
        self._next_try = 0.0
        self._asking = threading.Condition()
        self._is_awaited = False

    def roots_changed(self) -> None:
        self._next_try = 0.0

    def follow_roots(
        self, request: McpRequest, connection: StdioConnection
    ) -> InputRequiredResult | None:
        """Bring `folder` up to date, or return a question that must be the call's result."""
        if self._is_fixed or not request.has_roots:
            return None
        with self._asking:
            if request.is_stateless:
                return self._ask_by_returning(request.params.get("inputResponses"))
            if time.monotonic() >= self._next_try:
                self._next_try = time.monotonic() + _SECONDS_BETWEEN_TRIES
                self._settle(connection.ask("roots/list", _PATIENCE_SECONDS))
        return None

    def _ask_by_returning(self, answers: dict[str, object] | None) -> InputRequiredResult | None:
        """Ask for the roots in a call's result. The client calls again with the answer.

        Nothing announces a change here, so each call asks, until a question goes unanswered.
        A client that cannot answer gives up that call by itself. It is never asked again.
        """
        if answers is not None:
            self._settle(answers.get("roots"))
            self._is_awaited = False
            self._asking.notify_all()
        elif self._is_awaited:
            self._asking.wait(self._next_try - time.monotonic())
        else:
            self._is_awaited, self._next_try = True, time.monotonic() + _PATIENCE_SECONDS
            return InputRequiredResult(input_requests={"roots": ListRootsRequest()})
        return None

    def _settle(self, answer: object) -> None:
        """Take the folder from the client's list of roots. A repository is preferred."""
        with suppress(ValidationError):
            roots = ListRootsResult.model_validate(answer).roots
            # A client at the far end of an SSH connection lists folders that are not here.
            paths = (unquote(urlsplit(str(root.uri)).path) for root in roots)
            here = [Path(path) for path in paths if os.path.isdir(path)]  # noqa: PTH112
            self.folder = next(filter(work_tree_of, here), here[0] if here else self._started_in)


class Sessions:
    """The server's agents, one for each session, and the desks that they share with hooks.

    A store opens on first use, so that its faults reach the client.
    """

    def __init__(
        self, settings: Settings, desks: DeskPool, workspace: Workspace, session_id: str | None
    ) -> None:
        self._settings = settings
        self._workspace = workspace
        self._desks = desks
        self._unnamed = session_id or secrets.token_hex(16)
        self._announced = ""
        self._has_noted_client = False
        self._agents: dict[tuple[Path | None, str], Agent] = {}
        self._mutex = threading.Lock()

    def agent(self, request: McpRequest, injected: str) -> Agent:
        """The agent of a call's session. `injected` is the session that its hook added."""
        name, session = request.client, self._unnamed
        if client := _CLIENTS.get(name):
            name = client.hooks_name
            session = client.session_of_call(request.meta, injected, self._announced) or session
        with self._mutex:
            folder = self._workspace.folder
            key = (folder and (work_tree_of(folder) or folder), session)
            if key not in self._agents:
                self._agents[key] = Agent(self._desks.open(self._settings, folder), name, session)
            self._agents[key].look_again()
            return self._agents[key]

    def replace(self, earlier: Agent, resumed: Agent) -> None:
        """Give later calls to the agent that has resumed another session."""
        with self._mutex:
            self._agents |= {key: resumed for key, it in self._agents.items() if it is earlier}

    def has_project(self) -> bool:
        return self._desks.open(self._settings, self._workspace.folder).repository is not None

    def serves(self, store: Path) -> bool:
        return store.resolve() == self._settings.store.resolve()

    def follow(self, event: HookEvent) -> None:
        """Take the session from a hook of our own client: after /clear, its variable is stale."""
        if event.moment in (Moment.SESSION_START, Moment.PROMPT):
            self._announced = event.session or ""

    @contextmanager
    def desk_for_a_hook(self, settings: Settings, folder: Path) -> Iterator[Desk]:
        """An open desk. After the hook, its index catches up in the background."""
        desk = self._desks.open(settings, folder, answers.PATIENCE)
        yield desk
        self._desks.index_ahead(desk)

    def note_client(self, request: McpRequest) -> None:
        """Note once that a client has started this server, so `doctor` can expect its hooks."""
        if request.client in _CLIENTS and not self._has_noted_client:
            self._has_noted_client = True
            error_log.note_run(_CLIENTS[request.client].name, "server")

    def expect_prompts(self, request: McpRequest) -> None:
        """Load the model while the person types, so that the first prompt need not wait."""
        client = _CLIENTS.get(request.client)
        if client and client.sends_prompts:
            threading.Thread(target=self._desks.load_model).start()

    def close(self) -> None:
        for agent in self._agents.values():
            agent.record_usage()
        self._desks.close()
