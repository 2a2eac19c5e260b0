"""The manual names what exists, and its links lead somewhere. tests/manual runs its examples."""

import re
import subprocess
import sys
from pathlib import Path
from urllib.parse import unquote

from typer.main import get_command

from memdesk.cli.help_and_parsing import MODULES, app
from memdesk.core.agent import Agent
from memdesk.core.person import Person
from memdesk.core.reader import Upkeep

ROOT = Path(__file__).parents[1]


def page(name):
    return (ROOT / name).read_text(encoding="utf-8")


def test_every_command_is_documented():
    names = []
    for name in MODULES:
        parts = getattr(get_command(app).get_command(None, name), "commands", None)
        names += [f"{name} {part}" for part in parts] if parts else [name]

    manual = "".join(map(page, ROOT.glob("docs/*.md")))
    assert [name for name in names if not re.search(rf"(`|memdesk ){name}\b", manual)] == []


def test_every_link_leads_somewhere():
    for file in [ROOT / "README.md", *ROOT.glob("docs/*.md")]:
        for path, anchor in re.findall(r"\]\((?!https:)([^)#]*)#?([^)]*)\)", page(file)):
            target = file.parent / unquote(path) if path else file
            headings = re.findall(r"^#+ (.*)", page(target), re.MULTILINE)
            slugs = [re.sub(r"[^\w -]", "", each).lower().replace(" ", "-") for each in headings]
            assert not anchor or anchor in slugs, f"{file.name}: {path}#{anchor}"


def test_the_python_page_names_only_methods_that_exist():
    owners = {"`Agent(": Agent, "`Person(": Person, "`person.upkeep`": Upkeep}
    for start, owner in owners.items():
        (line,) = (each for each in page("docs/python.md").splitlines() if each.startswith(start))
        names = re.findall(r"`(\w+)`", line)

        assert names and [name for name in names if not hasattr(owner, name)] == []


def test_the_python_example_runs(home):
    example, output = re.findall(r"```\w+\n(.*?)```", page("docs/python.md"), re.DOTALL)

    done = subprocess.run([sys.executable, "-c", example], cwd=home, capture_output=True, text=True)

    assert done.stdout == output, done.stderr
