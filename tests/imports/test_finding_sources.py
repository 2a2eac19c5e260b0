import io
import json
import re

import pytest

from memdesk.core.errors import InvalidInput
from memdesk.core.model.imports import Options
from memdesk.core.person import Person
from memdesk.core.text import limits
from tests.imports.samples import bring, json_lines, saved, scopes, waiting, whale
from tests.support import found, note, piped_in, queued, repository

ENTITY = {"type": "entity", "name": "CI", "entityType": "note", "observations": ["graph"]}


def auto_memory(home, project, text):
    slug = re.sub("[^A-Za-z0-9]", "-", str(project))
    return saved(home / ".claude/projects" / slug / "memory/MEMORY.md", text)


@pytest.mark.parametrize(
    ("content", "kind"),
    [
        ('# Notes\n- one\n- two\n```json\n{"text": "an example"}\n```', "Markdown"),
        ('{"text": "one"}', "JSON Lines"),
        (json.dumps(ENTITY), "server-memory"),
        ('{"version": "0.1.0", "exported_at": "x", "observations": null}', "engram"),
    ],
)
def test_a_pipe_is_recognised_by_its_content(person, content, kind):
    report = piped_in(person, io.BytesIO(content.encode()), "stdin", Options())

    assert (report.sources[0].formats, report.problems) == ((kind,), ())


def test_a_bad_file_is_an_error_alone_and_stops_no_other(person, api):
    bad, good = saved(api / "a.png", b"\x89PNG\0\0\0\r"), saved(api / "b.md", "good")

    with pytest.raises(InvalidInput, match="not text"):
        bring(person, bad)
    with pytest.raises(InvalidInput, match="no file or folder"):
        bring(person, good, api / "typo.md")
    report = bring(person, bad, good)

    assert (report.added, report.failed) == (1, 1)


def test_a_walk_stays_inside_and_passes_over_what_is_not_memory(person, api, home):
    read = ["a.md", ".claude/rules/b.md", "docs/build/c.md"]
    passed = [".memdesk/d.md", "node_modules/e.md", ".tox/f.md", "build/g.md", "h.txt"]
    for name in (*read, *passed, ".claude/commands/i.md", "../outside/j.md"):
        saved(api / name, f"Text of {name}")
    saved(api / "package.json", '{\n  "version": "1.0"\n}')
    saved(api / "events.jsonl", '{"level": "info"}')
    for name, target in {"k.md": "../outside/j.md", "l": "../outside", "A.md": "a.md"}.items():
        (api / name).symlink_to(target)

    report = bring(person, api)

    assert sorted(memory.source for memory in waiting(person)) == sorted(read)
    assert (report.skipped, report.problems) == (0, ())
    assert [it.message.split()[2] for it in report.left] == ["~/api/k.md", "~/api/l"]


def test_a_symbolic_link_is_followed_within_the_repository_or_else_named(person, api, home):
    rules = api / ".claude/rules"
    for name in ("docs/one.md", "team/two.md", ".env", ".memdesk/shared.md", "../away/three.md"):
        saved(api / name, f"Text of {name}")
    followed = {"one.md": api / "docs/one.md", "team": api / "team", "again": api / "team"}
    named = {"away": home / "away", "env.md": api / ".env", "gone": home / "gone"}
    named |= {"loop.md": "loop.md", "shared.md": api / ".memdesk/shared.md", "up": api}
    rules.mkdir(parents=True)
    for name, target in (followed | named).items():
        (rules / name).symlink_to(target)
    (api / "AGENTS.md").symlink_to(home / "away/three.md")

    survey = person.upkeep.find_sources()
    report = bring(person, *(each.place for each in survey))

    assert sorted(queued(person)) == ["Text of docs/one.md", "Text of team/two.md"]
    links = [*(f"~/api/.claude/rules/{name}" for name in named), "~/api/AGENTS.md"]
    assert [it.message.split()[2] for it in report.left] == links
    assert " ".join(each.unread for each in survey) == " ".join(it.message for it in report.left)


def test_each_clients_rules_are_offered_and_its_other_files_are_not(person, api, home):
    places = [".windsurf/rules/a.md", ".windsurfrules", ".clinerules/a.txt", ".kiro/steering/a.md"]
    places += [".serena/memories/a.md", "web/.clinerules", "../.kiro/steering/a.md"]
    for name in (*places, ".clinerules/workflows/a.md", ".kiro/specs/a.md", ".serena/cache/a.md"):
        saved(api / name, f"Text of {name}")

    bring(person, *(each.place for each in person.upkeep.find_sources()))

    assert sorted(queued(person)) == sorted(f"Text of {name}" for name in places)
    assert scopes(person)["Text of ../.kiro/steering/a.md"] == "global"
    assert bring(person, api).added == 0


def test_only_an_export_that_is_merged_brings_its_decisions(person, api, home, open_desk):
    other = Person(open_desk(repository(home / "web"), store=home / "other.db"))
    note(other, "for web")
    note(other, "for all", is_global=True)
    other.mark_stale(note(other, "retired"))
    file = saved(api / "memory.jsonl", "\n".join(other.upkeep.export()))

    bring(person, api, approve=True)
    assert bring(person, file, approve=True).unmerged == 1
    bring(person, *(each.place for each in person.upkeep.find_sources()))

    assert scopes(person) == {"for web": "web", "for all": "global"}
    assert person.upkeep.statistics().by_status == {"pending": 2}
    trusting = Person(open_desk(api, store=home / "third.db"))
    assert (bring(trusting, file, merge=True).carried, queued(trusting)) == (2, [])


def test_the_usual_places_are_found_and_each_keeps_its_scope(person, api, home):
    web = repository(home / "my_web.app")
    saved(api / "CLAUDE.md", "- project rule\n- another")
    (api / "AGENTS.md").symlink_to("CLAUDE.md")
    (api / "GEMINI.md").symlink_to(saved(home / "diary.md", "private"))
    saved(home / ".claude/CLAUDE.md", "personal rule")
    saved(home / ".codex/AGENTS.md", "")
    saved(home / "basic-memory/n.md", "basic")
    auto_memory(home, web, "web note")
    auto_memory(home, home / "gone", "lost note")
    graph = saved(home / "graph.json", json.dumps(ENTITY))
    saved(home / ".claude.json", json.dumps({"env": {"MEMORY_FILE_PATH": str(graph)}}))
    whale(home / ".local/share/MemoryWhale/memorywhale.sqlite3", [{"label": "whale"}]).close()

    survey = person.upkeep.find_sources()
    bring(person, *(each.place for each in survey))

    assert [(each.place.label, each.notes) for each in survey[:3]] == [
        ("CLAUDE.md", 2),
        ("GEMINI.md", 0),
        ("~/.claude/CLAUDE.md", 1),
    ]
    assert scopes(person) == {
        **dict.fromkeys(["project rule", "another"], "api"),
        **dict.fromkeys(["personal rule", "basic", "graph", "whale"], "global"),
        "web note": "my_web.app",
        "lost note": "gone",
    }


@pytest.mark.parametrize(
    "name",
    [".codex/AGENTS.override.md", ".config/opencode/AGENTS.md", ".copilot/copilot-instructions.md"],
)
def test_a_users_rule_file_that_a_client_loads_is_offered(name, person, home):
    (home / name).parent.mkdir(parents=True)
    (home / name).write_text("- Always answer briefly.\n")

    assert [each.place.path for each in person.upkeep.find_sources()] == [home / name]


def test_another_repositorys_file_stays_with_it(person, home, elsewhere):
    web = repository(home / "web")

    bring(person, saved(web / "CLAUDE.md", "its"), saved(home / "n.md", "loose"), approve=True)

    assert found(person.search("")) == ["loose"]
    assert [hit.memory.source for hit in elsewhere(web).search("").hits] == ["~/web/CLAUDE.md"]


def test_an_interrupted_import_is_finished_by_the_next(person, api):
    file = saved(api / "long.md", "\n".join(f"- note {n}" for n in range(900)))

    def interrupt(task, done, total):
        if done > 400:
            raise KeyboardInterrupt

    with pytest.raises(KeyboardInterrupt):
        person.import_all([file], Options(), interrupt)
    again = bring(person, file)

    assert (again.skipped, again.added, len(person.queue())) == (400, 500, 900)


def test_agents_imports_share_one_limit_and_a_persons_have_none(person, agent, api, monkeypatch):
    monkeypatch.setattr(limits, "WAITING_IMPORTED", 3)
    first, second = (
        saved(api / f"{name}.jsonl", json_lines({"text": f"{name} 1"}, {"text": f"{name} 2"}))
        for name in "ab"
    )

    reports = [agent.propose_all([file], Options()) for file in (first, second, first)]

    assert [(each.added, each.refused) for each in reports] == [(2, 0), (1, 1), (0, 0)]
    assert "limit" in reports[1].problems[0].message
    assert bring(person, second).added == 1
