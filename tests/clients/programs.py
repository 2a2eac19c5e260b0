"""The real clients: how each is pointed at the scripted model, and what it calls its tools."""

import json
import os
import shutil
import subprocess
import sys
from dataclasses import dataclass
from pathlib import Path

from tests.clients import scripted_model

MODULES = Path(__file__).parents[2] / ".clients" / "node_modules"
URL = f"http://127.0.0.1:{scripted_model.PORT}"
KEY = "made-up"


@dataclass
class Conversation:
    requests: list
    printed: str
    """What the client showed its user."""

    def sent(self, turn=-1):
        """Every text in one request to the model. The last holds the whole conversation."""
        return "\n".join(_texts(self.requests[turn]))

    def first_turn_with(self, text):
        return next((at for at in range(len(self.requests)) if text in self.sent(at)), None)


def _texts(value):
    if isinstance(value, str):
        yield value
    elif isinstance(value, dict | list):
        for inner in value.values() if isinstance(value, dict) else value:
            yield from _texts(inner)


class Program:
    name = own_tools = ""
    options = ()
    """Added to its command line, as to resume or to fork the last session."""

    def __init__(self, home, project, cache):
        self.home, self.project = home, project
        # Only Node is linked in, since its folder may hold clients of the machine's own.
        (home / "bin").mkdir(exist_ok=True)
        (home / "bin" / "node").symlink_to(shutil.which("node"))
        (home / "tmp").mkdir()
        self.variables = {
            "HOME": str(home),
            "TMPDIR": str(home / "tmp"),
            "PATH": os.pathsep.join([str(home / "bin"), "/usr/bin", "/bin"]),
            "SHELL": "/bin/bash",
            "LANG": "C.UTF-8",
        }
        (home / ".cache").mkdir()
        (home / ".cache" / "memdesk").symlink_to(cache)
        self.configure()

    def run(self, prompt, *script, in_app=False):
        command = self.app_command(prompt) if in_app else self.command(prompt)
        # The new process namespace ends whatever the client leaves running.
        isolated = ["unshare", "--net", "--pid", "--fork", "--kill-child", "--mount-proc"]
        isolated += ["--map-root-user"] * (os.geteuid() != 0)
        done = subprocess.run(
            [*isolated, sys.executable, "-I", scripted_model.__file__],
            input=json.dumps({"command": command, "script": script, "in_app": in_app}),
            env=self.variables,
            cwd=self.project,
            capture_output=True,
            text=True,
            errors="replace",
            timeout=240,
        )
        assert done.returncode == 0, done.stderr
        result = json.loads(done.stdout)
        assert result["exit_code"] == 0 and result["requests"], done.stderr
        return Conversation(result["requests"], done.stderr)

    def memdesk(self, tool, **arguments):
        return [self.own_tools + tool, arguments]

    def write(self, name, content):
        (file := self.home / name).parent.mkdir(parents=True, exist_ok=True)
        file.write_text(content if isinstance(content, str) else json.dumps(content))


def _installed(pattern):
    found = sorted(MODULES.glob(pattern))
    assert found, "The clients are not installed. Run: make test-clients"
    return str(found[-1])


class ClaudeCode(Program):
    name, own_tools = "claude-code", "mcp__memdesk__"

    def configure(self):
        self.variables |= {"ANTHROPIC_BASE_URL": URL, "ANTHROPIC_API_KEY": KEY}
        self.variables["CLAUDE_CODE_DISABLE_NONESSENTIAL_TRAFFIC"] = "1"
        # What the app would ask a person at its first start.
        answers = {"hasCompletedOnboarding": True, "customApiKeyResponses": {"approved": [KEY]}}
        trust = {str(self.project): {"hasTrustDialogAccepted": True}}
        self.write(".claude.json", answers | {"projects": trust})

    def app_command(self, prompt):
        program, *_ = self.command(prompt)
        return [program, prompt, "--permission-mode", "acceptEdits"]

    def command(self, prompt):
        program = _installed("@anthropic-ai/claude-code-linux-*64/claude")
        shown = ["--output-format", "stream-json", "--verbose"]
        return [program, "-p", prompt, *shown, "--allowedTools", "Bash,Write,Edit"]

    def shell(self, command):
        return ["Bash", {"command": command}]

    def create(self, path, line="new"):
        return ["Write", {"file_path": str(self.project / path), "content": f"{line}\n"}]

    def replace(self, path, old, new):
        file = {"file_path": str(self.project / path)}
        return ["Edit", file | {"old_string": old, "new_string": new}]

    def delegate(self, task):
        return [["Agent", {"description": "Help", "prompt": task, "run_in_background": False}]]


class Codex(Program):
    name, own_tools = "codex", "mcp__memdesk__"
    trusts_hooks = True

    def configure(self):
        self.variables["SCRIPTED_KEY"] = KEY
        self.write(
            ".codex/config.toml",
            'model_provider = "scripted"\n\n[model_providers.scripted]\nname = "scripted"\n'
            f'base_url = "{URL}/v1"\nenv_key = "SCRIPTED_KEY"\nwire_api = "responses"\n'
            # This home is under /tmp, and a real one is outside the sandbox.
            "[sandbox_workspace_write]\nexclude_slash_tmp = true\n",
        )

    def command(self, prompt):
        # The flag stands for the person, whom the app asks once to trust the hooks.
        trust = ["--dangerously-bypass-hook-trust"] * self.trusts_hooks
        program = _installed("@openai/codex/bin/codex.js")
        return [
            "node",
            program,
            "exec",
            *trust,
            "--sandbox",
            "workspace-write",
            *self.options,
            prompt,
        ]

    def shell(self, command):
        return ["exec_command", {"cmd": command}]

    def create(self, path, line="new"):
        return ["apply_patch", f"*** Begin Patch\n*** Add File: {path}\n+{line}\n*** End Patch"]

    def replace(self, path, old, new):
        hunk = f"*** Update File: {path}\n@@\n-{old}\n+{new}"
        return ["apply_patch", f"*** Begin Patch\n{hunk}\n*** End Patch"]

    def delegate(self, task):
        fields = {"task_name": "helper", "message": task, "fork_turns": "none"}
        # Whichever of the two agents asks first is told to wait, so the other is surely heard.
        return [["collaboration.spawn_agent", fields], self.shell("sleep 5")]


class Gemini(Program):
    name, own_tools = "gemini", "mcp_memdesk_"

    def configure(self):
        self.variables |= {"GOOGLE_GEMINI_BASE_URL": URL, "GEMINI_API_KEY": KEY}
        self.write(".gemini/trustedFolders.json", {str(self.project): "TRUST_FOLDER"})
        self.write(
            ".gemini/settings.json",
            {
                "security": {"auth": {"selectedType": "gemini-api-key"}},
                "privacy": {"usageStatisticsEnabled": False},
                "tools": {
                    "allowed": ["run_shell_command", "write_file", "replace", "invoke_agent"]
                },
            },
        )

    def command(self, prompt):
        program = _installed("@google/gemini-cli/bundle/gemini.js")
        return ["node", program, "-m", "gemini-2.5-pro", *self.options, "-p", prompt]

    def shell(self, command):
        return ["run_shell_command", {"command": command}]

    def create(self, path, line="new"):
        return ["write_file", {"file_path": path, "content": f"{line}\n"}]

    def replace(self, path, old, new):
        fields = {"file_path": path, "instruction": "Change it"}
        return ["replace", fields | {"old_string": old, "new_string": new}]


class OpenCode(Program):
    name, own_tools = "opencode", "memdesk_"
    path_argument = "filePath"

    def configure(self):
        self.variables |= {"OPENCODE_DISABLE_MODELS_FETCH": "1", "npm_config_offline": "true"}
        provider = {"anthropic": {"options": {"baseURL": f"{URL}/v1", "apiKey": KEY}}}
        self.write(
            ".config/opencode/opencode.json",
            {"model": "anthropic/claude-sonnet-4-5", "provider": provider},
        )

    def command(self, prompt):
        return [_installed("opencode-linux-*64/bin/opencode"), "run", *self.options, prompt]

    def shell(self, command):
        return ["bash", {"command": command, "description": "Run it"}]

    def create(self, path, line="new"):
        return ["write", {self.path_argument: str(self.project / path), "content": f"{line}\n"}]

    def replace(self, path, old, new):
        file = {self.path_argument: str(self.project / path)}
        return ["edit", file | {"oldString": old, "newString": new}]

    def delegate(self, task):
        return [["task", {"description": "Help", "prompt": task, "subagent_type": "general"}]]


class OpenCode2(OpenCode):
    path_argument = "path"

    def command(self, prompt):
        return [_installed("@opencode/cli-linux-*64/bin/opencode"), "run", *self.options, prompt]

    def shell(self, command):
        return ["shell", {"command": command}]

    def delegate(self, task):
        return [["subagent", {"description": "Help", "prompt": task, "agent": "general"}]]

    def memdesk(self, tool, **arguments):
        return ["execute", {"code": f"return await tools.memdesk.{tool}({json.dumps(arguments)})"}]


class Copilot(Program):
    name, own_tools = "copilot", "memdesk-"

    def configure(self):
        self.variables |= {
            "COPILOT_OFFLINE": "true",
            "COPILOT_MODEL": "claude-sonnet-4.5",
            "COPILOT_PROVIDER_TYPE": "anthropic",
            "COPILOT_PROVIDER_BASE_URL": URL,
            "COPILOT_PROVIDER_API_KEY": KEY,
        }

    def command(self, prompt):
        program = _installed("@github/copilot-linux-*64/copilot")
        return [program, "--allow-all-tools", *self.options, "-p", prompt]

    def shell(self, command):
        return ["bash", {"command": command, "description": "Run it"}]

    def create(self, path, line="new"):
        return ["create", {"path": str(self.project / path), "file_text": f"{line}\n"}]

    def replace(self, path, old, new):
        return ["edit", {"path": str(self.project / path), "old_str": old, "new_str": new}]

    def delegate(self, task):
        fields = {"name": "helper", "description": "Help", "agent_type": "explore"}
        return [["task", fields | {"prompt": task}]]


PROGRAMS = (ClaudeCode, Codex, Copilot, Gemini, OpenCode, OpenCode2)
