"""Runs a client against a model that follows a script, and prints what the model was sent.

Start it in a new network namespace, with `{"command", "script", "in_app"}` on stdin. A step of the
script is `[tool, arguments]`, or a text that ends the turn. It speaks Anthropic's, OpenAI's and
Google's API.
"""

import fcntl
import json
import os
import pty
import select
import socket
import struct
import subprocess
import sys
import threading
import uuid
from contextlib import suppress
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

PORT = 8700
CONTEXT_IS_FULL = "context is full"
"""After a step's arguments, it makes the client compact the conversation."""
# OpenCode 2 asks for a summary with these headings, and takes no other.
_SUMMARY = ("## Objective", "## Requirements", "## Decisions", "## Work State", "## Next Move")
_LAST_WORD = "Done."
_SET_INTERFACE_FLAGS, _UP = 0x8914, 1


def anthropic(step):
    if isinstance(step, str):
        block, stop = {"type": "text", "text": ""}, "end_turn"
        delta = {"type": "text_delta", "text": step}
    else:
        block = {"type": "tool_use", "id": _id("toolu"), "name": step[0], "input": {}}
        delta, stop = {"type": "input_json_delta", "partial_json": json.dumps(step[1])}, "tool_use"
    usage = {"input_tokens": _tokens(step), "output_tokens": 1}
    message = {"id": _id("msg"), "type": "message", "role": "assistant", "model": "scripted"}
    yield {"type": "message_start", "message": message | {"content": [], "usage": usage}}
    yield {"type": "content_block_start", "index": 0, "content_block": block}
    yield {"type": "content_block_delta", "index": 0, "delta": delta}
    yield {"type": "content_block_stop", "index": 0}
    yield {"type": "message_delta", "delta": {"stop_reason": stop}, "usage": usage}
    yield {"type": "message_stop"}


def openai(step):
    if isinstance(step, str):
        content = [{"type": "output_text", "text": step}]
        item = {"type": "message", "id": _id("msg"), "role": "assistant", "content": content}
    elif "." in step[0]:
        namespace, name = step[0].split(".")
        item = {"type": "function_call", "call_id": _id("call"), "namespace": namespace}
        item |= {"name": name, "arguments": json.dumps(step[1])}
    else:
        # Codex has its model call most tools from JavaScript.
        code = f"text(await tools.{step[0]}({json.dumps(step[1])}))"
        item = {"type": "custom_tool_call", "call_id": _id("call"), "name": "exec", "input": code}
    response = {"id": _id("resp")}
    yield {"type": "response.created", "response": response}
    yield {"type": "response.output_item.done", "item": item}
    usage = {"input_tokens": _tokens(step), "output_tokens": 0, "total_tokens": _tokens(step)}
    yield {"type": "response.completed", "response": response | {"usage": usage}}


def google(step):
    is_text = isinstance(step, str)
    part = {"text": step} if is_text else {"functionCall": {"name": step[0], "args": step[1]}}
    yield {"candidates": [{"content": {"role": "model", "parts": [part]}, "finishReason": "STOP"}]}


def _tokens(step):
    return 10**7 if step[-1] == CONTEXT_IS_FULL else 1


def _id(prefix):
    return f"{prefix}_{uuid.uuid4().hex}"


class Model(BaseHTTPRequestHandler):
    def do_POST(self):
        request = json.loads(self.rfile.read(int(self.headers["Content-Length"])))
        path = self.path.partition("?")[0]
        apis = {"/messages": anthropic, "/responses": openai, ":streamGenerateContent": google}
        api = next((api for ending, api in apis.items() if path.endswith(ending)), None)
        if api is None:
            return self.send_error(404)
        step = "A title"
        last = str(request.get("messages", ())[-1:])
        if "<template>" in last or "respond only with the summary text" in last:
            step = "".join(f"{heading}\n- None\n" for heading in _SUMMARY)
        # A client also asks for titles and summaries, and offers no tools for those.
        elif api is openai or any(
            t.get("functionDeclarations", t) for t in request.get("tools", ())
        ):
            self.server.requests.append(request)
            step = self.server.script.pop(0) if self.server.script else _LAST_WORD
        self.send_response(200)
        self.send_header("Content-Type", "text/event-stream")
        self.end_headers()
        for event in api(step):
            name = f"event: {event['type']}\n" if "type" in event else ""
            self.wfile.write(f"{name}data: {json.dumps(event)}\n\n".encode())
        return None

    def log_message(self, *_):
        pass


def run_app(command):
    """Run a client at a terminal, and type /exit once it shows the model's last word."""
    screen, terminal = pty.openpty()
    app = subprocess.Popen(command, stdin=terminal, stdout=terminal, stderr=terminal)
    os.close(terminal)
    shown = b""
    with suppress(OSError):  # The terminal closes with the app.
        while _LAST_WORD.encode() not in shown and select.select([screen], [], [], 60)[0]:
            shown += os.read(screen, 1 << 16)
        for keys in (b"/exit", b"\r"):  # Sent together, they would be taken for a paste.
            while select.select([screen], [], [], 0.5)[0]:
                shown += os.read(screen, 1 << 16)
            os.write(screen, keys)
        while select.select([screen], [], [], 30)[0]:
            shown += os.read(screen, 1 << 16)
        app.kill()
    sys.stderr.buffer.write(shown)
    return app.wait()


def main():
    with socket.socket() as control:
        if [name for _, name in socket.if_nameindex()] != ["lo"]:
            sys.exit("A client runs only in a network namespace that has nothing but loopback.")
        fcntl.ioctl(control, _SET_INTERFACE_FLAGS, struct.pack("16sH22x", b"lo", _UP))
    order = json.load(sys.stdin)
    server = ThreadingHTTPServer(("127.0.0.1", PORT), Model)
    server.script, server.requests = order["script"], []
    threading.Thread(target=server.serve_forever, daemon=True).start()
    if order["in_app"]:
        code = run_app(order["command"])
    else:
        code = subprocess.call(order["command"], stdin=subprocess.DEVNULL, stdout=sys.stderr)
    json.dump({"exit_code": code, "requests": server.requests}, sys.stdout)


if __name__ == "__main__":
    main()
