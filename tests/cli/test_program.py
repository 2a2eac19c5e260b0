"""The program as a whole: what it loads, how it fails, and how it installs."""

import json
import subprocess
import sys
import zipfile
from pathlib import Path

import pytest
from typer.testing import CliRunner

from memdesk.cli.caller_and_errors import run_command
from memdesk.cli.help_and_parsing import MODULES, app
from memdesk.cli.output import out
from memdesk.config import locations
from memdesk.core.errors import InvalidInput
from memdesk.core.memories import new_memories
from tests.support import PROGRAM, password

ROOT = Path(__file__).parents[2]
HEAVY = {
    "textual",
    "fastembed",
    "mcp_types",
    "kingfisher_sdk",
    "numpy",
    "tantivy",
    "pyte",
    "rapidfuzz",
}
PROBE = """
import atexit, json, os, sys
os._exit = sys.exit  # A hook ends so, which would skip the report.
atexit.register(lambda: print(json.dumps(sorted({name.split(".")[0] for name in sys.modules}))))
from memdesk.cli.main import main
main()
"""


@pytest.mark.parametrize(
    ("arguments", "heavy"),
    [(["--help"], set()), (["remember", "a note"], set()), (["search", "a"], {"numpy", "tantivy"})],
)
def test_a_command_loads_only_what_it_uses(arguments, heavy, home):
    done = subprocess.run(
        [sys.executable, "-c", PROBE, *arguments], capture_output=True, check=True, cwd=home
    )

    assert HEAVY & set(json.loads(done.stdout.splitlines()[-1])) == heavy


@pytest.mark.parametrize("store", [[], ["--store", "other.db"]])
def test_a_hook_loads_no_parser_and_help_no_core(store, home):
    def loaded(*arguments):
        event = b'{"hook_event_name": "SessionStart"}'
        done = subprocess.run(
            [sys.executable, "-c", PROBE, *arguments], input=event, capture_output=True, cwd=home
        )
        return set(json.loads(done.stdout.splitlines()[-1]))

    assert loaded("hook", *store) & {"sqlite3", "typer", "rich", *HEAVY} == {"sqlite3"}
    assert loaded("--help") & {"sqlite3", "typer", "rich", "pydantic"} == {"typer"}
    assert (home / "other.db").exists() == bool(store)


def test_cycles_are_still_collected_once_starting_is_over(home):
    script = """
import weakref
from memdesk.cli import main

class Cycle:
    def __init__(self):
        self.own = self

def run_for_long():
    kept = [[] for _ in range(300_000)]
    garbage = weakref.ref(Cycle())
    kept += [[] for _ in range(30_000)]
    print(garbage())

main._dispatch = run_for_long
main.main()
"""

    assert subprocess.check_output([sys.executable, "-c", script], cwd=home) == b"None\n"


def test_a_hook_spelled_another_way_still_answers(cli, home):
    done = cli.run("--store", "other.db", "hook", piped=b'{"hook_event_name": "SessionStart"}')

    assert "additionalContext" in done.stdout
    assert (home / "other.db").exists()


def test_a_bug_shows_no_traceback_and_its_report_holds_no_text(monkeypatch, home):
    def broken(desk, actor, draft, *_):
        raise ValueError(draft.text)

    monkeypatch.chdir(home)
    monkeypatch.setattr(new_memories, "remember", broken)

    result = CliRunner().invoke(app, ["remember", password()])

    report = locations.crash_report().read_text()
    assert (result.exit_code, "hit a bug (ValueError)" in result.output) == (1, True)
    assert "in broken" in report
    assert password() not in result.output + report


@pytest.mark.parametrize("command", {module: name for name, module in MODULES.items()}.values())
def test_each_module_of_commands_loads_by_itself(command, cli):
    """Most tests run a fork that has every module loaded, which would hide a circular import."""
    started = subprocess.check_output([PROGRAM, command, "--help"], text=True)

    assert started == cli.run(command, "--help").stdout


def test_the_wheel_holds_every_file_and_runs_outside_the_checkout(home):
    build = [sys.executable, "-m", "hatchling", "build", "-t", "wheel", "-d", home]
    subprocess.run(build, cwd=ROOT, check=True, capture_output=True)
    with zipfile.ZipFile(next(home.glob("*.whl"))) as wheel:
        wheel.extractall(home / "site")
    script = (
        "import sys; sys.path = ['site', *(p for p in sys.path if '.editable' not in p)]\n"
        "from memdesk.cli.main import main; main()"
    )

    done = subprocess.run(
        [sys.executable, "-c", script, "remember", "installed"], cwd=home, capture_output=True
    )

    assert b"saved" in done.stdout, done.stderr
    assert (home / "site" / "memdesk" / "tui" / "app.tcss").exists()


def test_an_error_after_a_result_joins_its_json_object(capsys, monkeypatch):
    def command(call):
        out.json({"items": []})
        raise InvalidInput("The file is gone.")

    monkeypatch.setattr(out, "as_json", False)
    assert run_command(command, None, True, {}) == 2
    assert json.loads(capsys.readouterr().out) == {"items": [], "error": "The file is gone."}
