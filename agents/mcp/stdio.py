"""One MCP connection over stdin and stdout: JSON-RPC lines in, and a thread for each request.

The messages are the SDK's own types. Its server is not used, since importing any part of it loads
its client and an HTTP stack too, which doubles the start of every session's server.

A client either opens with `initialize`, or from 2026-07-28 on describes itself in each request.
"""

import json
import os
import re
import sys
import threading
import uuid
from collections.abc import Callable
from concurrent.futures import Future, ThreadPoolExecutor
from contextlib import suppress
from dataclasses import dataclass, replace
from typing import IO, Any

import mcp_types as types
from mcp_types.version import (
    HANDSHAKE_PROTOCOL_VERSIONS,
    LATEST_HANDSHAKE_VERSION,
    MODERN_PROTOCOL_VERSIONS,
)
from pydantic import BaseModel, ValidationError

from memdesk.core import errors
from memdesk.core.text import limits

_MOST_AT_ONCE = 40
_CAPABILITIES = types.ServerCapabilities(tools=types.ToolsCapability(list_changed=False))
_PIECE = 1024 * 1024
_EDGE = 1024
_SCALAR = rb'(?:"(?:[^"\\]|\\.)*"|-?\d+)'
_FIELD = rb'\s*"\w+"\s*:\s*' + _SCALAR + rb"\s*"
_ID = rb'\s*"id"\s*:\s*(' + _SCALAR + rb")\s*"
# Clients write a request's id before its parameters, or after them.
_ID_AT_START = re.compile(rb"\s*\{(?:" + _FIELD + rb",)*?" + _ID + rb",")
_ID_AT_END = re.compile(rb"," + _ID + rb"(?:," + _FIELD + rb")*\}\s*$")


@dataclass(frozen=True)
class McpRequest:
    """A request's parameters, and what is known of the client that sent it."""

    params: dict[str, Any]
    meta: dict[str, Any]
    client: str
    has_roots: bool
    is_stateless: bool
    """It came without a handshake, so the server may send no request of its own."""


class RpcError(Exception):
    """A JSON-RPC error. Its arguments are the code, the message and any data."""


Handler = Callable[[McpRequest], types.Result]

# No resource or prompt is offered, but some clients list them all the same.
_EMPTY_LISTS: dict[str, types.Result] = {
    "prompts/list": types.ListPromptsResult(prompts=[]),
    "resources/list": types.ListResourcesResult(resources=[]),
    "resources/templates/list": types.ListResourceTemplatesResult(resource_templates=[]),
}


class StdioConnection:
    """Reads a client's messages, and answers each request with the handler of its method."""

    def __init__(
        self,
        server: types.Implementation,
        instructions: str,
        handlers: dict[str, Handler],
        on_new_roots: Callable[[], None],
    ) -> None:
        self._server, self._instructions = server, instructions
        self._handlers, self._on_new_roots = handlers, on_new_roots
        self._handshake: McpRequest | None = None
        self._running: set[types.RequestId] = set()
        self._asked: dict[object, Future[dict[str, Any] | None]] = {}
        self._writing = threading.Lock()

    def run(self) -> None:
        """Serve until stdin closes, and then finish the calls that have begun or wait."""
        # What a library or a child process prints must not land between the messages.
        sys.stdout.flush()
        self._wire = os.dup(1)
        os.dup2(2, 1)
        with ThreadPoolExecutor(_MOST_AT_ONCE) as pool:
            while line := sys.stdin.buffer.readline(limits.MCP_MESSAGE_BYTES + 1):
                if len(line) > limits.MCP_MESSAGE_BYTES and not line.endswith(b"\n"):
                    self._refuse_long_line(line, sys.stdin.buffer)
                else:
                    self._receive(line, pool)

    def ask(self, method: str, seconds: float) -> dict[str, Any] | None:
        """The client's answer to a request of ours. None if it refuses, or is too slow."""
        request_id = uuid.uuid4().hex
        answer = self._asked[request_id] = Future()
        self._send(id=request_id, method=method)
        try:
            return answer.result(seconds)
        except TimeoutError:
            self._asked.pop(request_id, None)
            return None

    def _receive(self, line: bytes, pool: ThreadPoolExecutor) -> None:
        try:
            message = types.jsonrpc_message_adapter.validate_json(line.decode(errors="replace"))
        except ValidationError as error:
            request_id = _request_id(line[:_EDGE], line[-_EDGE:])
            if error.errors()[0]["type"] != "json_invalid" or request_id is not None:
                self._send(id=request_id, error=_error(types.INVALID_REQUEST, "Invalid request"))
            elif line.strip():
                self._send(id=None, error=_error(types.PARSE_ERROR, "Parse error"))
            return
        if isinstance(message, types.JSONRPCRequest):
            self._running.add(message.id)
            # The next line may depend on the one, and the other must not queue behind slow calls.
            if message.method in ("initialize", "ping"):
                self._answer(message)
            else:
                pool.submit(self._answer, message)
        elif isinstance(message, types.JSONRPCNotification):
            if message.method == "notifications/cancelled" and message.params:
                with suppress(TypeError):
                    self._running -= {message.params.get("requestId")}
            elif message.method == "notifications/roots/list_changed":
                self._on_new_roots()
        elif answer := self._asked.pop(message.id, None):
            answer.set_result(getattr(message, "result", None))

    def _answer(self, message: types.JSONRPCRequest) -> None:
        if message.id not in self._running:  # It was cancelled while it waited for a thread.
            return
        try:
            reply = {"result": self._result(message.method, message.params or {})}
        except RpcError as refusal:
            reply = {"error": _error(*refusal.args)}
        except ValidationError:  # Its own message quotes the value, which may be a secret.
            reply = {"error": _error(types.INVALID_PARAMS, "Invalid request parameters")}
        except Exception as error:
            reply = {"error": _error(types.INTERNAL_ERROR, errors.report_crash(error))}
        with suppress(KeyError):  # A request that was cancelled gets no reply.
            self._running.remove(message.id)
            self._send(id=message.id, **reply)

    def _result(self, method: str, params: dict[str, Any]) -> dict[str, Any]:
        if method == "initialize":
            return _dumped(self._initialize(params))
        if method == "ping":
            return {}
        request = self._request(params)
        if request.is_stateless and method == "server/discover":
            result: types.Result = types.DiscoverResult(
                supported_versions=list(MODERN_PROTOCOL_VERSIONS),
                capabilities=_CAPABILITIES,
                instructions=self._instructions,
            )
        elif method in self._handlers:
            result = self._handlers[method](request)
        elif method in _EMPTY_LISTS:
            result = _EMPTY_LISTS[method]
        else:
            raise RpcError(types.METHOD_NOT_FOUND, "Method not found", method)
        if not request.is_stateless:
            return _dumped(result)
        # The defaults are the fields that came with this version: the result's type and lifetime.
        signed = {"_meta": {types.SERVER_INFO_META_KEY: _dumped(self._server)}}
        return result.model_dump(mode="json", by_alias=True, exclude_none=True) | signed

    def _initialize(self, params: dict[str, Any]) -> types.InitializeResult:
        opening = types.InitializeRequestParams.model_validate(params)
        has_roots = opening.capabilities.roots is not None
        self._handshake = McpRequest(
            {}, {}, opening.client_info.name, has_roots, is_stateless=False
        )
        is_known = opening.protocol_version in HANDSHAKE_PROTOCOL_VERSIONS
        return types.InitializeResult(
            protocol_version=opening.protocol_version if is_known else LATEST_HANDSHAKE_VERSION,
            capabilities=_CAPABILITIES,
            server_info=self._server,
            instructions=self._instructions,
        )

    def _request(self, params: dict[str, Any]) -> McpRequest:
        """The request, with its client as the handshake or the request itself describes it."""
        meta = dict(types.RequestParams.model_validate(params).meta or {})
        if self._handshake:
            return replace(self._handshake, params=params, meta=meta)
        version = meta.get(types.PROTOCOL_VERSION_META_KEY)
        if not isinstance(version, str):
            raise RpcError(types.INVALID_PARAMS, "Send initialize first")
        if version not in MODERN_PROTOCOL_VERSIONS:
            versions = {"requested": version, "supported": MODERN_PROTOCOL_VERSIONS}
            raise RpcError(types.UNSUPPORTED_PROTOCOL_VERSION, "Unsupported version", versions)
        offered = meta.get(types.CLIENT_CAPABILITIES_META_KEY)
        has_roots = types.ClientCapabilities.model_validate(offered).roots is not None
        client = "agent"
        with suppress(ValidationError):  # A client need not name itself.
            client = types.Implementation.model_validate(meta.get(types.CLIENT_INFO_META_KEY)).name
        return McpRequest(params, meta, client, has_roots, is_stateless=True)

    def _refuse_long_line(self, piece: bytes, stdin: IO[bytes]) -> None:
        """Read past a line that is over the limit, and answer it with an error."""
        start, end = piece[:_EDGE], piece[-_EDGE:]
        while not end.endswith(b"\n") and (piece := stdin.readline(_PIECE)):
            end = (end + piece[-_EDGE:])[-_EDGE:]
        message = (
            f"The message is over the limit of {limits.MCP_MESSAGE_BYTES >> 20} MiB, and was not "
            f"read. Send less: a text may have {limits.TEXT_BYTES >> 10} KiB."
        )
        self._send(id=_request_id(start, end), error=_error(types.INVALID_REQUEST, message))

    def _send(self, **fields: object) -> None:
        line = json.dumps({"jsonrpc": "2.0", **fields}, separators=(",", ":")) + "\n"
        # A client that has gone closes stdin too, which ends the server.
        with self._writing, suppress(BrokenPipeError), open(self._wire, "w", closefd=False) as wire:
            wire.write(line)


def _dumped(model: BaseModel) -> dict[str, Any]:
    return model.model_dump(mode="json", by_alias=True, exclude_unset=True)


def _error(code: int, message: str, data: object = None) -> dict[str, Any]:
    return types.ErrorData(code=code, message=message, data=data).model_dump(exclude_none=True)


def _request_id(start: bytes, end: bytes) -> str | int | None:
    """The id in the two ends of a line that cannot be parsed, if there is one."""
    if found := _ID_AT_START.match(start) or _ID_AT_END.search(end):
        with suppress(ValueError):
            request_id: str | int = json.loads(found[1])
            return request_id
    return None
