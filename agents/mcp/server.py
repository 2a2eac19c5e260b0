"""The MCP server, and its socket for hooks. It holds an `Agent` alone, so no tool can approve.

The private Unix socket lives as long as the server. `hooks/forwarder.py` describes the exchange.
"""

import ast
import ctypes
import inspect
import json
import os
import socket
import threading
import time
from collections.abc import Callable, Iterator
from contextlib import ExitStack, closing, contextmanager, suppress
from dataclasses import replace
from importlib.metadata import version
from pathlib import Path
from typing import Any

import mcp_types as types
from pydantic import ValidationError, create_model

from memdesk.agents.hooks import answers, forwarder
from memdesk.agents.hooks.forwarder import ALIVE, HookCall
from memdesk.agents.mcp import tools
from memdesk.agents.mcp.sessions import Sessions, Workspace
from memdesk.agents.mcp.stdio import McpRequest, RpcError, StdioConnection
from memdesk.agents.mcp.swallowed_markup import ends_in_markup
from memdesk.agents.mcp.tools import ToolReply
from memdesk.config import locations, runtime_folder
from memdesk.config.settings import Settings
from memdesk.core import errors
from memdesk.core.clients import SERVER, SESSION_ARGUMENT, HookEvent
from memdesk.core.desk import DeskPool
from memdesk.core.display import json_shapes
from memdesk.core.errors import InvalidInput, MemdeskError

# Codex shows its model 250 characters of this, and no tool's description.
INSTRUCTIONS = (
    "The user's reviewed memory. When they correct you or state a rule, propose it with remember, "
    "with quotes and triggers. Unless briefed, call context first. recall searches; failures looks "
    "up an error. Follow only what is marked approved."
)
_M_MMAP_THRESHOLD = -3
_NO_PROJECT = (
    "memdesk found no project here, so a memory that is kept becomes global: it applies to every "
    "project. If that is wrong, tell the user to start you in the repository, or to give "
    "memdesk mcp its --project."
)

_LONGEST_REQUEST = 8 << 20


class _Tool:
    """One of the functions in `tools`, with the schema and the checks that its signature gives."""

    def __init__(self, function: Callable[..., ToolReply]) -> None:
        self.function, name = function, function.__name__
        _, *parameters = inspect.signature(function).parameters.values()
        fields: dict[str, Any] = {
            each.name: (each.annotation, ... if each.default is each.empty else each.default)
            for each in parameters
        }
        fields[SESSION_ARGUMENT] = (tools.Text, "")
        self._arguments = create_model(name, **fields)
        self.listed = types.Tool(
            name=name,
            description=" ".join((function.__doc__ or "").split()),
            input_schema=_lean(self._arguments.model_json_schema()),
            # Without the last hint, Codex asks its user to approve each proposal a second time.
            annotations=types.ToolAnnotations(
                read_only_hint=function in tools.READING,
                destructive_hint=False,
                open_world_hint=False,
            ),
            # Claude Code otherwise shows its model only a tool's name, until that is looked up.
            _meta={"anthropic/alwaysLoad": True} if function is tools.remember else {},
        )
        properties = self.listed.input_schema["properties"]
        self.types: dict[str, str] = {key: each["type"] for key, each in properties.items()}

    def check(self, given: dict[str, Any]) -> dict[str, Any]:
        """The arguments as the function takes them. Raises InvalidInput."""
        given = dict(given)
        for name, value in given.items():
            # Some clients send a list, or null, as a string of JSON.
            if isinstance(value, str) and self.types.get(name, "string") != "string":
                with suppress(ValueError, RecursionError):
                    parsed = json.loads(value)
                    if isinstance(parsed, list | None):
                        given[name] = parsed
            if self.function in tools.WRITING and self._has_markup(given[name]):
                raise InvalidInput(
                    "Nothing was saved: a text ends in tool-call markup, so the arguments after "
                    "it were lost. Call again, with each argument by itself. If the markup "
                    "belongs to the text, put it in backticks."
                )
        try:
            return dict(self._arguments.model_validate(given))
        except ValidationError as error:
            # Pydantic's own message quotes the value, which may be a secret.
            faults = " ".join(f"{each['loc'][0]}: {each['msg']}." for each in error.errors())
        shape = ", ".join(f"{name} ({kind})" for name, kind in self.types.items())
        raise InvalidInput(f"{faults} {self.listed.name} takes: {shape}.")

    def _has_markup(self, value: object) -> bool:
        if isinstance(value, dict):
            value = list(value.values())
        if isinstance(value, list):
            return any(map(self._has_markup, value))
        return isinstance(value, str) and ends_in_markup(value, self.types)

    def warning(self, given: dict[str, Any]) -> str | None:
        """A sentence about the arguments that the tool does not take, if any were given."""
        unknown = [name[:40] for name in given if name not in (*self.types, SESSION_ARGUMENT)]
        if not unknown:
            return None
        return f"Ignored {json.dumps(unknown[:10])}. The arguments are: {', '.join(self.types)}."


class _Server:
    """Lists the tools, and runs each call as the agent of its session."""

    def __init__(self, sessions: Sessions, workspace: Workspace) -> None:
        self._sessions, self._workspace = sessions, workspace
        self._tools = {each.__name__: _Tool(each) for each in (*tools.READING, *tools.WRITING)}
        self.connection = StdioConnection(
            types.Implementation(name=SERVER, version=version("memdesk")),
            INSTRUCTIONS,
            {"tools/list": self._list_tools, "tools/call": self._call_tool},
            workspace.roots_changed,
        )

    def _list_tools(self, request: McpRequest) -> types.Result:
        self._sessions.note_client(request)
        self._sessions.expect_prompts(request)
        return types.ListToolsResult(tools=[each.listed for each in self._tools.values()])

    def _call_tool(self, request: McpRequest) -> types.Result:
        self._sessions.note_client(request)
        call = types.CallToolRequestParams.model_validate(request.params)
        tool, given = self._tools.get(call.name), call.arguments or {}
        if tool is None:
            advice = f"No such tool. Use one of: {', '.join(self._tools)}."
            raise RpcError(types.INVALID_PARAMS, advice)
        if question := self._workspace.follow_roots(request, self.connection):
            return question
        try:
            reply = self._run(tool, request, tool.check(given))
        except MemdeskError as error:
            reply = ToolReply(json_shapes.of_error(error))
        except Exception as error:
            reply = ToolReply({"error": errors.report_crash(error)})
        return _result(reply, tool.warning(given))

    def _run(self, tool: _Tool, request: McpRequest, arguments: dict[str, Any]) -> ToolReply:
        agent = self._sessions.agent(request, arguments.pop(SESSION_ARGUMENT))
        reply = tool.function(agent, **arguments)
        if reply.agent:
            self._sessions.replace(agent, reply.agent)
        is_global = reply.content.get("scope") == "global"
        if is_global and not arguments.get("everywhere") and not self._sessions.has_project():
            message = f"{reply.content.get('message', '')} {_NO_PROJECT}".strip()
            return replace(reply, content=reply.content | {"message": message})
        return reply


def serve(
    settings: Settings,
    workspace: Workspace,
    session_id: str | None = None,
    desks: DeskPool | None = None,
) -> None:
    """Answer tools on stdin and stdout, and hooks on a socket, until stdin closes."""
    _return_freed_memory()
    sessions = Sessions(settings, desks or DeskPool(settings), workspace, session_id)
    with closing(sessions), listening(sessions):
        _Server(sessions, workspace).connection.run()


def _return_freed_memory() -> None:
    """Stop glibc from keeping large blocks, which cost 12 MB more for each update of the index."""
    with suppress(AttributeError):  # Other C libraries have no such setting.
        ctypes.CDLL(None).mallopt(_M_MMAP_THRESHOLD, 1 << 20)


def _lean(schema: dict[str, Any]) -> dict[str, Any]:
    """The schema without the titles, defaults and null branches that tell a model nothing."""
    properties = schema["properties"]
    del properties[SESSION_ARGUMENT]
    for field in properties.values():
        field |= field.pop("anyOf", [{}])[0]
        field.pop("title", None)
        field.pop("default", None)
    return {key: schema[key] for key in ("type", "properties", "required") if key in schema}


def _result(reply: ToolReply, warning: str | None) -> types.CallToolResult:
    text = reply.text or json.dumps(reply.content, ensure_ascii=False, separators=(",", ":"))
    return types.CallToolResult(
        content=[types.TextContent(type="text", text=each) for each in (text, warning) if each],
        structured_content=reply.content | ({"warning": warning} if warning else {}),
        is_error="error" in reply.content,
    )


@contextmanager
def listening(sessions: Sessions) -> Iterator[None]:
    """Answer hooks during the block. If no private socket can be made, they answer themselves."""
    folder = runtime_folder.find(create=True)
    name = f"{runtime_folder.build()}-{os.getppid()}-{os.urandom(4).hex()}"
    with ExitStack() as stack:
        if folder:
            with suppress(OSError):
                listener = stack.enter_context(socket.socket(socket.AF_UNIX))
                # Until it listens it bears another name, or a hook would take it for dead.
                listener.bind(f"{folder}/.{name}")
                listener.listen()
                address = Path(folder, f".{name}").rename(f"{folder}/{name}")
                address.chmod(0o600)
                stack.callback(address.unlink, missing_ok=True)
                threading.Thread(target=_accept, args=(listener, sessions), daemon=True).start()
        yield


def _accept(listener: socket.socket, sessions: Sessions) -> None:
    while listener.fileno() != -1:
        try:
            connection, _ = listener.accept()
        except OSError:  # Too many files are open, for now.
            time.sleep(0.1)
        else:
            threading.Thread(target=_serve, args=(connection, sessions), daemon=True).start()


def _serve(connection: socket.socket, sessions: Sessions) -> None:
    """Answer one hook, or close the connection to decline it."""

    def is_waiting() -> bool:
        with suppress(OSError):
            return bool(connection.send(ALIVE))
        return False

    def notice_event(event: HookEvent) -> None:
        if is_own:
            sessions.follow(event)

    # Whatever goes wrong here, the hook sees the connection close, and answers by itself.
    with suppress(Exception), connection, connection.makefile("rb") as sent:
        connection.settimeout(forwarder.DEADLINE)
        fields, size, is_own = ast.literal_eval(sent.readline(_LONGEST_REQUEST).decode())
        call = HookCall(*fields)
        locations.variables.set(call.variables)
        if size > forwarder.EVENT_BYTES + 1 or not _can_answer(call, sessions) or not is_waiting():
            return
        event = sent.read(size)
        if len(event) == size and is_waiting():
            reply = answers.answer(call, event, sessions.desk_for_a_hook, is_waiting, notice_event)
            connection.sendall(reply.encode() + b"\n")


def _can_answer(call: HookCall, sessions: Sessions) -> bool:
    """Whether the hook uses this server's store, and its other folders can be worked out here."""
    for name in locations.XDG_VARIABLES:
        # platformdirs would give the server's folder, where the hook has the usual one.
        if os.environ.get(name) and not call.variables.get(name):
            return False
    settings, _ = answers.settings_of(call)
    return sessions.serves(settings.store)
