"""The entry point. Importing a command module registers its commands."""

import io
import os
import sys
from importlib import import_module
from typing import Annotated

import typer

from memdesk.cli.registry import StoreOption, app, run

# In the order in which --help lists them.
_GROUPS = (
    "memories",
    "review",
    "lifecycle",
    "facts",
    "agents",
    "capture",
    "evidence",
    "secrets",
    "exchange",
    "upkeep",
    "recovery",
    "launch",
)
for _group in _GROUPS:
    import_module(f"memdesk.cli.{_group}")


@app.callback(invoke_without_command=True)
def root(
    context: typer.Context,
    store: StoreOption = None,
    version: Annotated[bool, typer.Option("--version", help="Print the version.")] = False,
) -> None:
    """Decide what your coding agents remember. With no command, opens the app."""
    context.obj = store
    if version:
        typer.echo(f"memdesk {import_module('importlib.metadata').version('memdesk')}")
        raise typer.Exit
    if context.invoked_subcommand is None:
        run(import_module("memdesk.cli.launch").open_app, store, False, {})


def main() -> None:
    # A closed stream's number would go to the next file that is opened, such as the store.
    while (spare := os.open(os.devnull, os.O_RDWR)) <= 2:
        os.set_inheritable(spare, True)
    os.close(spare)
    sys.stdin = sys.stdin or io.TextIOWrapper(io.BytesIO())
    for stream in (sys.stdout, sys.stderr):
        if isinstance(stream, io.TextIOWrapper):
            stream.reconfigure(errors="backslashreplace")
    app(prog_name="memdesk")
