"""The manual's keys are the real bindings, and its worked triage works.

`--snapshot-update` writes the table and the screen into the page.
"""

import re
from pathlib import Path

import pytest

from memdesk.config.key_bindings import DEFAULT_KEYS
from memdesk.core.demo_and_doctor import demo
from memdesk.tui.app import MemdeskApp
from memdesk.tui.editor import MemoryEditor
from memdesk.tui.keys import Keys, bindings_of, by_meaning
from memdesk.tui.panes.activity import ActivityPane
from memdesk.tui.panes.facts import FactsPane
from memdesk.tui.panes.failures import FailuresPane
from memdesk.tui.panes.memory_pane import MemoryPane, SectionedPane
from memdesk.tui.panes.pane import Pane
from memdesk.tui.panes.review import ReviewPane
from memdesk.tui.panes.search import SearchPane
from memdesk.tui.panes.secrets import SecretsPane
from memdesk.tui.panes.tidy import TidyPane
from memdesk.tui.widgets import PagedTable
from tests.support import found, queued

MANUAL = Path(__file__).parents[2] / "docs" / "app.md"
SECTIONS = {
    "Everywhere": [MemdeskApp, PagedTable, Pane],
    "Review, Search, Tidy": [MemoryPane],
    "Review, Search": [SectionedPane],
    "Review": [ReviewPane],
    "Search": [SearchPane],
    "[Secrets](secrets.md)": [SecretsPane],
    "[Facts](facts.md)": [FactsPane],
    "Activity": [ActivityPane],
    "[Failures](failures.md)": [FailuresPane],
    "[Tidy](tidy.md)": [TidyPane],
    "Editor": [MemoryEditor],
}


@pytest.fixture
def manual_shows(request):
    def check(name, block, pattern):
        page = MANUAL.read_text(encoding="utf-8")
        real, places = re.subn(f"(?s)(?<=<!-- {name} -->\n){pattern}", lambda _: block, page)
        if request.config.option.update_snapshots:
            MANUAL.write_text(page := real, encoding="utf-8")
        assert (places, page) == (1, real)

    return check


def key_table():
    lines = ["Key | Does | Name", "---|---|---"]
    for title, owners in SECTIONS.items():
        lines.append(f"**{title}**||")
        for owner in owners:
            common = {it.id for base in owner.__mro__[1:] for it in bindings_of(base)}
            own = [it for it in bindings_of(owner) if it.id and it.id not in common]
            for meaning, bindings in by_meaning(own).items():
                keys = " ".join(f"`{Keys({}).of(each)}`" for each in bindings)
                lines.append(f"{keys} | {meaning} | {', '.join(each.id for each in bindings)}")
    return "\n".join(lines)


def test_the_key_table_is_the_real_bindings_and_names_every_key(manual_shows):
    manual_shows("keys", table := key_table(), r".*?(?=\n\n)")

    names = {name for row in table.splitlines()[2:] for name in row.split("|")[-1].split(",")}
    assert {name.strip() for name in names} - {""} == DEFAULT_KEYS.keys()


async def test_the_worked_triage(use, team, manual_shows):
    demo.add_learning(team._desk)
    before = queued(team)
    async with use(team) as user:
        rows = user.screen.splitlines(keepends=True)
        top = "".join(rows[:4] + rows[8:20])
        manual_shows("screen", f"```text\n{top}```", "```text\n.*?```")
        await user.type("jjjjjs")
        await user.press("enter")
        await user.type("ra")
        assert found(team.search("pool size")) == ["The database pool size is 40"]
        assert queued(team) == [*before[:5], *before[8:]]
        await user.type("uuu")
    assert queued(team) == before
