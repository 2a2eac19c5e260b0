"""What agents and their clients run: context, handoffs, promotion, the MCP server and the hook."""

import os
from pathlib import Path

from memdesk.cli import options
from memdesk.cli.caller_and_errors import Invocation, text_argument, working_folder
from memdesk.cli.help_and_parsing import argument, command, option
from memdesk.cli.output import out
from memdesk.cli.print_memories import details, print_table, print_written
from memdesk.config.settings import usable_settings
from memdesk.core.clients import ToolCall, client_named
from memdesk.core.display import count, json_shapes, one_line
from memdesk.core.display.descriptions import evidence
from memdesk.core.errors import InvalidInput, NotFound
from memdesk.core.model import id_prefix
from memdesk.core.text import limits


@command()
def context(
    call: Invocation,
    prompt: list[str] = argument("[PROMPT]", "A prompt, or the task.", default=()),
    line: str = option("--command COMMAND", "Before this command.", default=""),
    file: str = option("--file PATH", "Before this file is opened.", default=""),
    client: str = option("--client NAME", "Leave out the rules that it loads itself.", default=""),
    budget: int | None = option("--budget TOKENS", "A briefing of this size, for the task."),
    why: str = option("--why ID", "Say whether this memory comes, and why not.", default=""),
    session: str = option("--session HANDLE", "With --why: in this session.", default=""),
) -> None:
    """Print what an agent is handed: at the start, or for a prompt, a command or a file."""
    call.reader.sync()
    text = limits.check_query(" ".join(prompt))
    client = client and client_named(client).name
    tool = ToolCall(str(call.desk.folder or ""), line, (file,) if file else ())
    if (why and budget) or (session and not why):
        raise InvalidInput("Give --session only with --why, and --budget only without it.")
    if why:
        known = call.reader.session(id_prefix(session, "session")) if session else None
        if session and not known:
            raise NotFound("No session's handle starts so. List them with: memdesk sessions")
        answer = call.reader.why(
            call.reader.get(why), tool if line or file else text, client, known
        )
        out.result(answer.sentence, reason=answer.reason, why=answer.sentence)
        return
    preview = call.reader.preview(client)
    # An agent that runs this is asking for its briefing, as with the tool of the same name.
    wants_briefing = call.shell or budget is not None or not text
    if line or file:
        if shown := preview.denial(tool):
            out.line(("The command would be denied.", "bold"))
        shown = shown or preview.before_tool(tool)
    elif wants_briefing and not client:
        shown = call.writer.context(text, limits.CONTEXT_TOKENS if budget is None else budget)
    else:
        shown = preview.for_prompt(text) if text else preview.at_start()
    out.result(
        shown.text or "Nothing would be delivered.",
        text=shown.text,
        ids=[memory.id for memory in shown.memories],
        reasons=shown.reasons,
        omitted=shown.omitted,
        tokens=shown.tokens,
    )
    if line or file or (text and not call.shell):
        for memory, reason in zip(shown.memories, shown.reasons, strict=True):
            out.line((memory.short_id, "id"), (f"  {reason}", "dim"))


@command()
def handoff(
    call: Invocation,
    summary: list[str] = options.TEXT,
    tasks: list[str] = option("--task TEXT", "An open task. Repeat it.", default=()),
) -> None:
    """Brief the next session in this project."""
    print_written(call, call.writer.hand_off(text_argument(summary, limits.TEXT_BYTES), tasks))


@command()
def checkpoint(call: Invocation, state: list[str] = options.TEXT) -> None:
    """Save where an agent's task stands, for its own session."""
    if not (call.shell and call.shell.session):
        raise InvalidInput(
            "A checkpoint belongs to an agent's session, and this shell has none. "
            "Use: memdesk handoff"
        )
    print_written(call, call.agent.checkpoint(text_argument(state, limits.TEXT_BYTES)))


@command()
def promote(call: Invocation, memory_id: str = options.ID) -> None:
    """Propose that scratch be kept, with the evidence for it."""
    promotion = call.writer.promote(memory_id)
    print_written(call, promotion.written)
    out.json(json_shapes.of_advice(promotion.advice))
    print_table(evidence(promotion.advice, call.reader.now()))


@command()
def dispute(
    call: Invocation, memory_id: str = options.ID, reason: list[str] = options.TEXT
) -> None:
    """Propose, as an agent, that a memory is wrong."""
    if call.shell is None:
        raise InvalidInput(f"You need nobody's approval. Retire it: memdesk stale {memory_id}")
    print_written(call, call.agent.dispute(memory_id, text_argument(reason, limits.REASON_BYTES)))


@command()
def sessions(call: Invocation, limit: int = options.limit(20)) -> None:
    """List agents' sessions. memdesk log --session shows one's history."""
    found = call.reader.sessions(limit or -1)
    for each in found:
        last = f"last {call.ago(each.last_at)}"
        facts = [each.scope, f"run {each.run}", count(each.events, "event"), last]
        out.line((each.short_id, "id"), f"  {one_line(each.agent)}", details(facts))
    out.end_list("sessions", found, "No agent has connected yet. Connect one with: memdesk setup")


@command(prints=False)
def mcp(
    call: Invocation,
    project: Path | None = option("--project FOLDER", "Default: the working folder."),
) -> None:
    """Serve agents over MCP, on stdin and stdout."""
    from memdesk.agents.mcp.server import serve
    from memdesk.agents.mcp.sessions import Workspace

    settings, _ = usable_settings(call.named_store)  # The hooks tell the person what is wrong.
    named = project or os.environ.get("CLAUDE_PROJECT_DIR")
    folder = Path(named).expanduser() if named else working_folder()
    # A client with no folder open leaves its variable unexpanded.
    if project and folder and not folder.is_dir() and "${" not in str(project):
        raise InvalidInput(
            f"There is no folder {folder}. Correct --project in the client's settings."
        )
    workspace = Workspace(folder, is_named=bool(named) and "${" not in str(named))
    # Where Claude Code names its session, the server, the hook and the shell all share it.
    serve(settings, workspace, os.environ.get("CLAUDE_CODE_SESSION_ID"))


@command(prints=False)
def hook(
    call: Invocation, client: str = option("--client NAME", "As for setup.", default="claude-code")
) -> None:
    """Answer a client's hook event on stdin. It always exits 0."""
    from memdesk.cli.main import answer_hook

    store = {"--store": str(call.named_store)} if call.named_store else {}
    answer_hook({"--client": client, **store})
