"""The learn command: a person lets their agent read past sessions, to propose rules from them."""

import sys
from dataclasses import asdict

import typer

from memdesk.cli.caller_and_errors import Invocation, OwnClients
from memdesk.cli.help_and_parsing import command, flag
from memdesk.cli.output import out
from memdesk.core.display.descriptions import learning_offer, learning_steps
from memdesk.core.errors import InvalidInput


@command()
def learn(
    call: Invocation,
    yes: bool = flag("--yes", "Do not ask."),
    from_the_start: bool = flag("--all", "Also what an earlier run has read."),
) -> None:
    """Have your agent propose rules from what you typed in this project's past sessions.

    It also proposes triggers for the approved rules that have none. You review all of it.
    """
    person = call.person("open past sessions to an agent")
    person.sync()
    offer = person.learning_offer(from_the_start=from_the_start)
    for sentence in learning_offer(offer):
        out.prose(sentence)
    if offer.is_empty:
        out.json(asdict(offer) | {"open_until": None})
        return
    if not yes:
        if not sys.stdin.isatty():
            raise InvalidInput("Nobody is here to ask. Agree with --yes.")
        typer.confirm("Go on?", abort=True, err=True)
    until = person.start_learning(from_the_start=from_the_start)
    out.json(asdict(offer) | {"open_until": until})
    out.line()
    for line in learning_steps(until, OwnClients(call).learn_commands()):
        out.line(line)
