"""The Typer program: how commands are declared, how their words are read, and how --help looks.

`TASKS` lists every command for --help. Only the module of the one that is wanted is imported.
"""

import inspect
import json
import re
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from difflib import get_close_matches
from importlib import import_module
from pathlib import Path
from typing import Any, NamedTuple

import typer.core

Handler = Callable[..., None]
"""A command's function. It takes the `Invocation` first."""

# No option's name holds a space or starts with a digit, so such a word is text.
_OPTION = r"--?[^\d\s]\S*"
_TAKE_FREE_TEXT = ("search", "remember", "edit")

COMMANDS: dict[str, typer.Typer] = {}
"""Those of the modules imported so far. Each stands alone, so that only the one in use is built."""

EXAMPLES = (
    "memdesk setup claude-code",
    'memdesk remember "The arm64 linker needs OPENSSL_DIR" --type lesson',
)

# What each command's --help ends with. A test parses every one.
COMMAND_EXAMPLES = {
    "setup": ["claude-code", "opencode --dry-run", "cursor --remove"],
    "remember": [
        '"The arm64 linker needs OPENSSL_DIR" --type lesson --tag build',
        '"Staging is down until noon" --tier working --ttl 4h',
        '"Run the migrations first" --fixes last',
        '"Install with pnpm" --path web/ --stops "npm install"',
        "'Use the logger' --path src/ --forbids 'console.log'",
    ],
    "search": ['"linker error on arm64"', "deploy --type decision --since 30d --json"],
    "fact add": ['api owner payments --valid-from "in March"'],
    "fact list": ['--subject api --as-of "last week"'],
    "import": ["CLAUDE.md --dry-run", "notes/ --approve", "-"],
    "export": ["--store other.db"],
    "add": ["docs/ talk.vtt --approve", "docs/old.md --remove"],
    "share": ["3fa9c2e1 77b01d4c", "--type decision --dry-run"],
    "review": ["--author codex --since 7d", "--sources"],
    "approve": ["3fa9c2e1 77b01d4c", "--source CLAUDE.md"],
    "reject": ['3fa9c2e1 --reason "We use pnpm"'],
    "edit": ['3fa9c2e1 "The pool size is 40"', "3fa9c2e1 --type constraint --global"],
    "tidy": ["--kind outdated --fix", "3fa9c2e1 --keep"],
    "run": ["-- make test"],
    "failures": ["linker", "--last"],
    "scan": ["--usual", "~/.claude CLAUDE.md"],
    "handoff": ['"Refunds work for cards" --task "Bank transfers"'],
    "project rename": [". billing"],
    "project merge": ["3fa9c2e1 acme/api --dry-run"],
    "project name": ["thesis ~/writing/thesis"],
    "log": ["3fa9c2e1", "--author codex --limit 0"],
    "backup": ["memory-backup.db"],
    "restore": ["3fa9c2e1", "memory-backup.db --dry-run"],
}


def flag(name: str, meaning: str) -> Any:
    """Declare an option that takes no value, as the default of a command's parameter."""
    return typer.Option(False, name, help=meaning)


def option(usage: str, meaning: str, default: object = None, **settings: Any) -> Any:
    """Declare an option by its names and its value's placeholder: "--tag TAG"."""
    *names, placeholder = usage.split()
    return typer.Option(default, *names, metavar=placeholder, help=meaning, **settings)


def argument(
    placeholder: str | None, meaning: str | None = None, default: object = ..., **settings: Any
) -> Any:
    """Declare an argument. Without a default, it is required."""
    return typer.Argument(default, metavar=placeholder, help=meaning, **settings)


_STORE = option("--store FILE", "Use this store file.", readable=False)


class _Commands(typer.core.TyperGroup):
    """The first word of the command line. Only that command's module is imported."""

    def list_commands(self, ctx: Any) -> list[str]:
        return list(MODULES)

    def get_command(self, ctx: Any, cmd_name: str) -> Any:
        if cmd_name not in MODULES:
            close = get_close_matches(cmd_name, MODULES)
            if close and not ctx.resilient_parsing:
                ctx.fail(f"No such command {cmd_name!r}. Did you mean {' or '.join(close)}?")
            return None
        import_module(f"memdesk.cli.commands.{MODULES[cmd_name]}")

        return typer.main.get_command(COMMANDS[cmd_name])

    def format_options(self, ctx: Any, formatter: Any) -> None:
        width = max(len(line.names) for lines in TASKS.values() for line in lines)
        formatter.write_paragraph()
        for task, lines in TASKS.items():
            formatter.write_heading(task)
            formatter.write("".join(f"  {line.names:<{width}}  {line.summary}\n" for line in lines))
        with formatter.section("Examples (memdesk COMMAND --help lists a command's options)"):
            formatter.write("".join(f"  {example}\n" for example in EXAMPLES))
        with formatter.section("Options"):
            shown = (each for each in self.get_params(ctx) if each.name != "show_completion")
            formatter.write_dl([each.get_help_record(ctx) for each in shown])

    def parse_args(self, ctx: Any, args: list[str]) -> list[str]:
        ctx.meta["json"] = "--json" in args[: args.index("--") if "--" in args else None]
        with _usage_errors_as_json(ctx):
            return super().parse_args(ctx, args)

    def invoke(self, ctx: Any) -> Any:
        with _usage_errors_as_json(ctx):
            return super().invoke(ctx)


@contextmanager
def _usage_errors_as_json(ctx: Any) -> Iterator[None]:
    try:
        yield
    except typer.TyperException as error:
        if ctx.meta["json"] and not ctx.resilient_parsing:
            typer.echo(json.dumps({"error": error.format_message()}))
        raise


app = typer.Typer(
    name="memdesk",
    cls=_Commands,
    pretty_exceptions_enable=False,
    rich_markup_mode=None,
    context_settings={"help_option_names": ["-h", "--help"], "max_content_width": 100},
)


@app.callback(invoke_without_command=True)
def root(
    context: typer.Context,
    store: Path | None = _STORE,
    version: bool = flag("--version", "Print the version."),
) -> None:
    """Decide what your coding agents remember. With no command, opens the app."""
    context.obj = store
    if version:
        typer.echo(f"memdesk {import_module('importlib.metadata').version('memdesk')}")
        raise typer.Exit
    if context.invoked_subcommand is None:
        from memdesk.cli.caller_and_errors import open_app, run_command

        raise typer.Exit(run_command(open_app, store, False, {}))


class Command(typer.core.TyperCommand):
    """A command with plain help: Typer's own shows Python types, ranges and doubled brackets."""

    def collect_usage_pieces(self, ctx: Any) -> list[str]:
        return ["[OPTIONS]", *map(_placeholder, self._arguments)]

    def format_options(self, ctx: Any, formatter: Any) -> None:
        options = [
            (record[0], _help_with_default(each))
            for each in self.get_params(ctx)
            if each not in self._arguments and (record := each.get_help_record(ctx))
        ]
        arguments = [(_placeholder(each), each.help) for each in self._arguments if each.help]
        for title, rows in (("Arguments", arguments), ("Options", options)):
            if rows:
                with formatter.section(title):
                    formatter.write_dl(rows)

    def format_epilog(self, ctx: Any, formatter: Any) -> None:
        if examples := COMMAND_EXAMPLES.get(ctx.command_path.partition(" ")[2]):
            with formatter.section("Examples"):
                formatter.write("".join(f"  {ctx.command_path} {each}\n" for each in examples))

    @property
    def _arguments(self) -> list[Any]:
        return [each for each in self.params if each.param_type_name == "argument"]


class TextCommand(Command):
    """A command whose arguments may start with a dash, as a note may: "--force is banned here"."""

    def parse_args(self, ctx: Any, args: list[str]) -> list[str]:
        from memdesk.core.display import one_line

        if ctx.resilient_parsing:  # The shell is asking for completions.
            return super().parse_args(ctx, args)
        takes_value = {
            name
            for parameter in self.params
            if parameter.param_type_name == "option" and not getattr(parameter, "is_flag", False)
            for name in parameter.opts
        }
        known = {name for each in self.get_params(ctx) for name in each.opts + each.secondary_opts}
        end = args.index("--") if "--" in args else len(args)
        options: list[str] = []
        texts: list[str] = []
        for previous, word in zip(["", *args], args[:end], strict=False):
            name = word.partition("=")[0]
            if name in known or previous in takes_value:
                options.append(word)
            # A word after erase may be the secret, which "No such option" would quote.
            elif self.name == "erase" or not re.fullmatch(_OPTION, word):
                texts.append(word)
            elif self.name in _TAKE_FREE_TEXT:
                ctx.fail(f"No such option: {one_line(name, 40)}. If it is text, put -- before it.")
            else:
                options.append(word)
        if takes_value.intersection(options[-1:]) and takes_value.isdisjoint(options[-2:-1]):
            ctx.fail(f"Option {options[-1]!r} requires an argument.")  # It would take the dashes.
        return super().parse_args(ctx, [*options, "--", *texts, *args[end + 1 :]])


def _placeholder(argument: Any) -> str:
    name = argument.metavar or argument.name.upper()
    return name if argument.required or name.startswith("[") else f"[{name}]"


def _help_with_default(option: Any) -> str:
    if option.default and not option.is_flag:
        return f"{option.help} Default: {option.default}."
    return option.help or ""


def top_level(name: str, **options: Any) -> typer.Typer:
    """Register a first word: one command, or a group. Give it a line in `TASKS` too."""
    COMMANDS[name] = typer.Typer(name=name, add_completion=False, rich_markup_mode=None, **options)
    return COMMANDS[name]


def command(
    name: str | None = None,
    *,
    prints: bool = True,
    group: typer.Typer | None = None,
    passes_through: bool = False,
) -> Callable[[Handler], Handler]:
    """Make a function a command, with --store and, if it `prints` a result, --json.

    With `passes_through`, everything from the first argument on belongs to another program.
    """

    def register(handler: Handler) -> Handler:
        def invoke(
            *,
            context: typer.Context,
            as_json: bool = flag("--json", "Print JSON."),
            store: Path | None = _STORE,
            **arguments: object,
        ) -> None:
            from memdesk.cli.caller_and_errors import run_command

            code = run_command(handler, store or context.obj, prints and as_json, arguments)
            raise typer.Exit(code)

        # Typer reads the options from the signature: the handler's own, then those of `invoke`.
        _, *own = inspect.signature(handler).parameters.values()
        context, as_json, store, _ = inspect.signature(invoke).parameters.values()
        added = [context, as_json, store] if prints else [context, store]
        invoke.__signature__ = inspect.Signature(own + added)  # type: ignore[attr-defined]
        invoke.__module__ = handler.__module__
        word = name or handler.__name__
        (group or top_level(word)).command(
            word,
            cls=Command if passes_through else TextCommand,
            help=handler.__doc__,
            context_settings={"allow_interspersed_args": not passes_through},
        )(invoke)
        return handler

    return register


class HelpLine(NamedTuple):
    """A line of `memdesk --help`, with the module of cli/commands that holds its commands."""

    names: str
    module: str
    summary: str


TASKS = {
    "Every day": [
        HelpLine("setup", "setup", "Connect an agent's client, or disconnect it"),
        HelpLine("import", "imports", "Bring in CLAUDE.md and other rule files"),
        HelpLine("learn", "learn", "Let your agent draw rules from past sessions"),
        HelpLine("review", "review", "List what waits for your decision"),
        HelpLine("approve, reject", "review", "Decide on it"),
        HelpLine("remember", "memories", "Save a rule or a note, with its triggers"),
        HelpLine("search", "memories", "Find memories"),
        HelpLine("context", "agents", "See what an agent is handed, or why it is not"),
        HelpLine("check", "check", "List the added lines that a rule forbids"),
    ],
    "Look after memories": [
        HelpLine("show", "memories", "Print one whole"),
        HelpLine("edit, lock, unlock, purge", "editing", "Change one, protect it, or erase it"),
        HelpLine("stale, expire, supersede", "editing", "Retire what is wrong, done or replaced"),
        HelpLine("tidy", "tidy", "Mend what is outdated, repeated or unused"),
        HelpLine("waiting, auto-approve", "review", "Count proposals, or let them in unreviewed"),
        HelpLine("fact", "facts", "Keep facts with the dates when they were true"),
        HelpLine("share", "sharing", "Put memories in the repository, for the team"),
        HelpLine("add, export", "imports", "Keep documents as passages; write all out"),
        HelpLine("scan, erase", "secrets", "Report secrets, or erase one that was missed"),
        HelpLine("mask, harmless, clear", "secrets", "Deal with an item of that report"),
    ],
    "Learn from failures": [
        HelpLine("run, record, shell-init", "failures", "Capture a command, a shell or a prompt"),
        HelpLine("failures, runs, compact", "failures", "List what was captured, or shrink it"),
        HelpLine("tie, dismiss", "failures", "Give a failure a stored memory, or hide it"),
    ],
    "For agents": [
        HelpLine("handoff, checkpoint, sessions", "agents", "Carry work onward; list sessions"),
        HelpLine("promote, dispute", "agents", "Propose to keep or to retire a memory"),
        HelpLine("mcp, hook", "agents", "Serve a client over MCP, or answer its hook"),
    ],
    "The store": [
        HelpLine("doctor, reindex, log, stats", "upkeep", "Check it, or see what memory did"),
        HelpLine("backup, restore", "upkeep", "Copy it; bring back a copy or a memory"),
        HelpLine("project", "projects", "List, rename or merge projects; name a folder"),
        HelpLine("demo", "setup", "Try the app on a throwaway one"),
    ],
}

MODULES = {
    name: line.module
    for lines in TASKS.values()
    for line in lines
    for name in line.names.split(", ")
}
