"""Cursor, as its documentation describes it. No test runs it."""

from pathlib import Path

from memdesk.core.clients.base import (
    Client,
    ClientEntry,
    Fields,
    Launch,
    LoadedFiles,
    hook_entries,
)
from memdesk.core.clients.events import (
    CommandResult,
    HookEvent,
    Payload,
    Reply,
    field,
    parse_json,
    printed,
    text,
)


class Cursor(Client):
    name = program = "cursor"
    title = "Cursor"
    mcp_name = "cursor-vscode"
    trust_step = "It asks before it first runs each of memdesk's tools."

    shell = ("Shell",)
    reading = ("Read",)
    changing = ("Write", "Delete")
    folder_argument = "working_directory"
    event_names = {
        "sessionStart": "SessionStart",
        "preToolUse": "PreToolUse",
        "postToolUse": "PostToolUse",
        "postToolUseFailure": "PostToolUseFailure",
    }
    sends_prompts = takes_context_before_a_tool = False

    rule_files = LoadedFiles(
        ("AGENTS.md", ".cursorrules", ".cursor/rules/**/*.mdc"), loads_nested=True
    )

    def folder(self) -> Path:
        return Path.home() / ".cursor"

    def entries(self, launch: Launch) -> list[ClientEntry]:
        hooks = self.folder() / "hooks.json"
        hook = launch.hook("--client", self.name)
        del hook["type"]
        # Cursor starts a user's servers in the home folder, and expands this in arguments.
        in_workspace = launch._replace(options=(*launch.options, "--project", "${workspaceFolder}"))
        return [
            in_workspace.server(self.folder() / "mcp.json"),
            ClientEntry(
                hooks, (), "version", 1, "the setting version", is_shared=True, needed_by="hooks"
            ),
            *hook_entries(
                hooks,
                hook,
                sessionStart=None,
                preToolUse=[*self.shell, *self.changing],
                postToolUse=[*self.shell, *self.reading, *self.changing],
                postToolUseFailure=[*self.shell],
            ),
            self.learn_entry(),
        ]

    def read(self, payload: Payload, own_folder: str = "") -> HookEvent:
        roots = payload.get("workspace_roots")
        if roots and isinstance(roots, list):
            own_folder = str(Path(own_folder, str(roots[0])))
        return super().read(payload, own_folder)

    def result(self, payload: Payload) -> CommandResult | None:
        if "error_message" in payload:
            if payload.get("failure_type") != "error" or payload.get("is_interrupt"):
                return None
            return CommandResult(None, text(payload, "error_message"))
        response = parse_json(text(payload, "tool_output"))
        code = field(response, "exitCode")
        output = printed(response) or text(response, "output")
        return CommandResult(code, output) if isinstance(code, int) else None

    def output(self, event: HookEvent, reply: Reply) -> Fields:
        if reply.denial:
            shown = reply.notice or reply.denial
            return {"permission": "deny", "agent_message": reply.denial, "user_message": shown}
        return {"additional_context": reply.context} if reply.context else {}
