"""The table of commands, the help that it gives, and a malformed command line."""

import json
import pkgutil
import shlex
from importlib import import_module

import pytest
from typer.main import get_command

import memdesk.cli.commands
from memdesk.cli.help_and_parsing import COMMAND_EXAMPLES, COMMANDS, EXAMPLES, MODULES, TASKS, app


def test_the_table_names_every_command_once_with_its_module():
    for module in pkgutil.iter_modules(memdesk.cli.commands.__path__):
        import_module(f"memdesk.cli.commands.{module.name}")
    defined = {
        name: each.registered_commands[0].callback.__module__.rpartition(".")[2]
        for name, each in COMMANDS.items()
    }

    listed = [name for rows in TASKS.values() for row in rows for name in row.names.split(", ")]

    assert (sorted(listed), defined) == (sorted(defined), MODULES), "Update cli/help_and_parsing.py"


def test_help_fits_two_screens_and_names_every_command(cli):
    lines = cli.run("--help").stdout.splitlines()

    assert len(lines) <= 48
    assert max(map(len, lines)) <= 80
    assert set(MODULES) <= set(" ".join(lines).replace(",", " ").split())


def commands():
    root = get_command(app)
    for name in MODULES:
        command = root.get_command(None, name)
        inner = getattr(command, "commands", None)
        yield from ((f"{name} {n}", c) for n, c in inner.items()) if inner else [(name, command)]


def test_the_examples_parse():
    by_name = dict(commands())
    listed = [example.split(" ", 2)[1:] for example in EXAMPLES]
    listed += [(name, each) for name, own in COMMAND_EXAMPLES.items() for each in own]

    for name, words in listed:
        assert any(by_name[name].make_context(name, shlex.split(words)).params.values())


def test_an_option_takes_the_same_kind_of_value_everywhere():
    kinds = {}
    for _, command in commands():
        for each in (each for each in command.params if each.param_type_name == "option"):
            bounds = vars(getattr(each, "type", each))  # Typer has kept them in either place.
            kind = (each.metavar, each.is_flag, bounds.get("min"), bounds.get("max"))
            kinds.setdefault(each.opts[0], set()).add(kind)

    assert {name: kind for name, kind in kinds.items() if len(kind) > 1} == {}


def test_a_commands_help_has_examples_and_no_python_in_it(cli):
    lines = cli.run("fact", "add", "--help").stdout + cli.run("import", "--help").stdout

    assert "memdesk import [OPTIONS] [PATH...]\n" in lines and "<" not in lines
    assert "Examples:\n  memdesk fact add api owner" in lines


@pytest.mark.parametrize(
    ("line", "cause"),
    [
        ("search --json --limit many", "--limit"),
        ("remember --json", "TEXT"),
        ("serch --json", "Did you mean search"),
        ("fact add --json", "Missing argument"),
        ("--json", "--json"),
    ],
)
def test_a_malformed_command_line_honours_json(cli, line, cause):
    done = cli.run(*line.split(), expect=2)

    assert cause in json.loads(done.stdout)["error"]
    assert cause in done.stderr


def test_json_as_text_asks_for_no_json(cli):
    assert cli.run("search", "--limit", "many", "--", "--json", expect=2).stdout == ""
