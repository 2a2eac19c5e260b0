"""Tells an agent's shell from a person's, by the variables that clients set in it."""

from collections.abc import Mapping
from dataclasses import dataclass

# CLAUDECODE is left out on purpose: the IDE extensions also set it in the person's own terminal.
# So is AGENT, which people and build servers use for other things.
AGENT_MARKERS = {
    "CLAUDE_CODE_CHILD_SESSION": "claude-code",
    "CODEX_THREAD_ID": "codex",
    "CODEX_CI": "codex",
    "CODEX_SANDBOX": "codex",
    "CURSOR_AGENT": "cursor",
    "GEMINI_CLI": "gemini",
    "COPILOT_AGENT": "copilot",
    "COPILOT_CLI": "copilot",
    "OPENCODE": "opencode",
    "CLINE_ACTIVE": "cline",
    "ROO_ACTIVE": "roo-code",
    "GOOSE_TERMINAL": "goose",
    "QWEN_CODE": "qwen-code",
    "CRUSH": "crush",
    "PI_CODING_AGENT": "pi",
    "AI_AGENT": "agent",
}
# A terminal that the agent opens for the person inherits its marker, and has one of these too.
_PERSONS_TERMINAL = {"OPENCODE": ("OPENCODE_TERMINAL", "KILO_TERMINAL")}
# A subagent of Codex has a thread of its own. The last is set by memdesk's plugin.
SESSION_VARIABLES = (
    "CLAUDE_CODE_SESSION_ID",
    "CODEX_SESSION_ID",
    "CODEX_THREAD_ID",
    "COPILOT_AGENT_SESSION_ID",
    "OPENCODE_SESSION_ID",
)


@dataclass(frozen=True)
class AgentShell:
    name: str
    why: str
    session: str | None


def agent_shell(environ: Mapping[str, str], *, has_terminal: bool) -> AgentShell | None:
    """What marks the caller as an agent, or None for a person."""
    session = next(filter(None, map(environ.get, SESSION_VARIABLES)), None)
    for marker, name in AGENT_MARKERS.items():
        is_persons = has_terminal and any(map(environ.get, _PERSONS_TERMINAL.get(marker, ())))
        if environ.get(marker) and not is_persons:
            return AgentShell(name, f"{marker} is set", session)
    return None if has_terminal else AgentShell("script", "no terminal", session)
