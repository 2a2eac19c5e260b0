"""Getting started: the demo, and connecting or disconnecting an agent's client."""

import tempfile
from pathlib import Path

import typer

from memdesk.agents.setup import installer
from memdesk.agents.setup.installer import PlannedChange
from memdesk.cli import options
from memdesk.cli.caller_and_errors import Invocation, OwnClients, require_terminal
from memdesk.cli.help_and_parsing import argument, command, flag
from memdesk.cli.output import out
from memdesk.core.clients import CLIENTS, Client, client_named
from memdesk.core.desk import Desk
from memdesk.core.display import count, from_home
from memdesk.core.errors import ModelUnavailable
from memdesk.core.person import Person
from memdesk.core.text.times import system_clock

_NAMES = list(CLIENTS)


@command()
def setup(
    call: Invocation,
    client: str | None = argument(
        "[CLIENT]",
        f"{', '.join(_NAMES)}. Default: ask about each that is here.",
        default=None,
        autocompletion=lambda: _NAMES,
    ),
    remove: bool = flag("--remove", "Undo it."),
    dry_run: bool = options.DRY_RUN,
) -> None:
    """Connect an agent's client to memdesk, or disconnect it."""
    found = installer.connected() if remove else installer.found_here()
    if client is None:
        chosen = _ask_which_clients(call, found, remove, dry_run)
    else:
        chosen = [client_named(client)]
    changes = [step for each in chosen for step in _set_up_client(call, each, remove, dry_run)]
    if chosen and not (remove or dry_run):
        try:
            with out.progress() as progress:
                call.reader.upkeep.warm_up(progress)
        except ModelUnavailable as error:
            out.note(str(error))
        for each in chosen:
            out.line(f"\n{each.last_step()}")
            out.line(f"To undo this: memdesk setup {each} --remove")
    named = {"found": list(map(str, found))} if client is None else {"client": chosen[0].name}
    out.json({**named, "changes": changes})


def _ask_which_clients(
    call: Invocation, found: list[Client], remove: bool, dry_run: bool
) -> list[Client]:
    """Ask which of the clients to connect or disconnect. A dry run takes them all."""
    suffix = " --remove" if remove else ""
    if not found:
        out.line(f"No client was found. Name one: memdesk setup {'|'.join(_NAMES)}{suffix}")
    elif not dry_run and not call.can_ask:
        out.line("Nothing was changed. Name the client that you want:")
        for each in found:
            out.line(f"  memdesk setup {each}{suffix}")
        return []
    verb = "Disconnect" if remove else "Connect"
    return [
        each
        for each in found
        if dry_run or typer.confirm(f"{verb} {each}?", default=True, err=True)
    ]


def _set_up_client(
    call: Invocation, client: Client, remove: bool, dry_run: bool
) -> list[dict[str, object]]:
    """Connect or disconnect one client. Print what changes, and return the same for JSON."""
    if remove:
        if not dry_run:
            call.require_person("disconnect a client")
        steps = installer.uninstall(client, dry_run=dry_run)
    else:
        steps = OwnClients(call).install(str(client), dry_run=dry_run)
    for step in steps:
        _print_change(step, dry_run)
    return [
        {"file": it.file, "added": it.added, "removed": it.removed, "remark": it.remark}
        for it in steps
    ]


def _print_change(step: PlannedChange, dry_run: bool) -> None:
    file = from_home(step.file, Path.home())
    names = [entry.name for entry in step.entries if entry.name]
    if hooks := len(step.entries) - len(names):
        names.insert(0, count(hooks, "hook"))
    what = " and ".join(names)
    if step.remark:
        out.line(f"{file}: {step.remark}.")
    elif dry_run:
        out.line((f"Would change {file}: {what}", "bold"))
        for sign, style, text in (("-", "bad", step.removed), ("+", "good", step.added)):
            for line in text.splitlines():
                out.line((f"{sign} {line}", style))
    elif step.added:
        out.line(f"Updated {what} in {file}" if step.removed else f"Added {what} to {file}")
    else:
        out.line(f"Removed {what} from {file}")


@command(prints=False)
def demo(call: Invocation) -> None:
    """Try the app on a throwaway store."""
    require_terminal()
    out.note("Filling a throwaway store. The first time takes a few seconds.")
    from memdesk.core.demo_and_doctor import demo as demo_content
    from memdesk.tui.app import MemdeskApp

    folder = Path(call.enter_context(tempfile.TemporaryDirectory(prefix="memdesk-demo-")))
    settings = call.settings.but(store=folder / "demo.db", name="you")
    demo_content.fill(settings, system_clock())
    desk = call.enter_context(Desk(settings, demo_content.make_work_tree(folder / "api")))
    demo_content.add_learning(desk)
    demo_content.add_a_week(desk)
    demo_content.add_untidiness(desk)
    MemdeskApp(Person(desk), settings, is_demo=True).run_in_terminal(call.close)
