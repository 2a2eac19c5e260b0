"""What a client loads by itself is not sent again, and all the rest is."""

import pytest

from memdesk.core.clients import Moment
from memdesk.core.model import Edit, MemoryType
from memdesk.core.model.imports import Options
from tests.support import in_use, note

RULE = "Never run `git commit --amend` on the heron fixtures."
FOR_TESTS = '---\npaths: "tests/**"\nglobs: tests/**\napplyTo: "tests/**"\n---\n'


def follow(person, top, name, content=f"- {RULE}\n", **others):
    for each, text in {**others, name: content}.items():
        (top / each).parent.mkdir(parents=True, exist_ok=True)
        (top / each).write_text(text)
    person.import_all([top / name], Options(approve=True))
    return next(hit.memory for hit in person.search("heron").hits)


def moments_with_the_rule(client, name="claude-code"):
    (client.desk.folder / "tests").mkdir(exist_ok=True)
    replies = {
        "start": client.start(client=name, session="a"),
        "file": client.open("tests/a.py", client=name, session="b"),
        "prompt": client.prompt("amend the heron fixtures commit", client=name, session="c"),
        "command": client.command("cd tests && git commit --amend", client=name, session="d"),
    }
    return {moment for moment, reply in replies.items() if "heron" in reply.context}


@pytest.mark.parametrize(
    ("file", "above", "others", "loads_it", "does_not"),
    [
        ("CLAUDE.md", "", {}, "claude-code", "gemini"),
        ("tests/CLAUDE.md", "", {}, "claude-code", "vscode"),
        (".claude/rules/deep/a.md", FOR_TESTS, {}, "claude-code", "codex"),
        ("tests/.claude/rules/a.md", "", {}, "claude-code", "cursor"),
        ("AGENTS.md", "", {"CLAUDE.md": "See `@AGENTS.md`"}, "codex", "claude-code"),
        ("AGENTS.md", "", {"CLAUDE.md": "@AGENTS.md"}, "claude-code", "gemini"),
        ("AGENTS.md", "", {"AGENTS.override.md": ""}, "cursor", "codex"),
        ("tests/AGENTS.md", "", {"tests/CLAUDE.md": "@AGENTS.md"}, "claude-code", "codex"),
        ("tests/AGENTS.md", "", {}, "opencode", "claude-code"),
        ("CLAUDE.md", "", {}, "vscode", "opencode"),
        ("tests/GEMINI.md", "", {}, "gemini", "claude-code"),
        (".cursor/rules/a.mdc", FOR_TESTS, {}, "cursor", "claude-code"),
        (".github/instructions/a.instructions.md", FOR_TESTS, {}, "vscode", "cursor"),
        ("AGENTS.md", f"<!-- {'filler ' * 5000}-->\n\n", {}, "cursor", "codex"),
    ],
    ids=lambda value: str(value)[:30],
)
def test_a_rule_goes_only_to_the_clients_that_do_not_load_its_file(
    api, person, client, file, above, others, loads_it, does_not
):
    follow(person, api, file, f"{above}- {RULE}\n", **others)

    assert moments_with_the_rule(client, loads_it) == set()
    assert len(moments_with_the_rule(client, does_not)) == 3


def test_a_nested_file_is_loaded_with_what_it_includes_from_elsewhere(api, person, client):
    follow(person, api, "tests/CLAUDE.md", "@../docs/a.md\n", **{"docs/a.md": f"- {RULE}\n"})

    assert moments_with_the_rule(client) == set()
    assert "file" in moments_with_the_rule(client, "codex")


def test_a_link_or_a_copy_is_as_good_as_the_file(api, person, client):
    follow(person, api, "AGENTS.md")
    (api / "CLAUDE.md").symlink_to("AGENTS.md")
    follow(person, api, "GEMINI.md")

    assert moments_with_the_rule(client) == moments_with_the_rule(client, "gemini") == set()


def test_the_users_own_file_counts_unless_another_hides_it(home, person, client):
    follow(person, home, ".codex/AGENTS.md")
    assert moments_with_the_rule(client, "codex") == set()

    (home / ".codex/AGENTS.override.md").write_text("- Answer briefly.\n")

    assert "start" in moments_with_the_rule(client, "codex")


@pytest.mark.parametrize(("kind", "is_sent"), [("Explore", True), ("general-purpose", False)])
def test_a_subagent_that_loads_no_rule_file_is_sent_its_rules(api, person, client, kind, is_sent):
    follow(person, api, "CLAUDE.md")

    reply = client.send(Moment.SUBAGENT_START, subagent="a1", subagent_kind=kind)

    assert ("heron" in reply.context) == is_sent


def test_a_corrected_rule_is_sent(api, person, client):
    rule = follow(person, api, "CLAUDE.md")

    person.edit(rule, edit=Edit(text=RULE.replace("Never", "Always")))

    assert moments_with_the_rule(client) == {"start", "prompt", "command"}


def test_a_rule_that_was_kept_after_it_left_its_file_is_sent(api, person, client):
    follow(person, api, "CLAUDE.md", f"- Use tabs.\n- {RULE}\n")
    (api / "CLAUDE.md").write_text("- Use tabs.\n")
    client.start()
    (retraction,) = person.at_rows(person.queue())

    person.reject(retraction)

    assert moments_with_the_rule(client) == {"start", "prompt", "command"}
    assert "tabs" not in client.start().context


def test_paths_that_a_person_chose_bring_it_back_for_those_files_alone(api, person, client):
    rule = follow(person, api, "CLAUDE.md")

    person.edit(rule, edit=Edit(paths=("tests/",)))

    assert moments_with_the_rule(client) == {"file"}


@pytest.mark.parametrize(("better", "moments"), [(0, {"prompt", "command"}), (3, set())])
def test_no_weaker_guess_takes_the_place_of_what_the_client_has(
    api, person, client, better, moments
):
    rules = [
        f"- Never `git commit --amend` the heron fixtures of kind {n}.\n" for n in range(better)
    ]
    follow(
        person, api, "docs/rules.md", "- Do not `--amend` a heron commit: it loses its signature"
    )
    (api / "CLAUDE.md").write_text("".join(rules))
    person.import_all([api / "CLAUDE.md"], Options(approve=True))

    assert moments_with_the_rule(client) == {"start", *moments}


@pytest.mark.parametrize("includes", ["@.memdesk/shared.md", "`@.memdesk/shared.md`"])
def test_an_included_shared_file_is_neither_imported_nor_delivered_again(person, client, includes):
    top = client.desk.folder
    rule = note(person, RULE, type=MemoryType.CONSTRAINT)
    person.share([rule])
    (top / "CLAUDE.md").write_text(f"{includes}\n")
    person.import_all([top / "CLAUDE.md"], Options(approve=True))

    assert [it for it in in_use(person) if "heron" in it] == [RULE]
    assert person.queue() == []
    assert bool(moments_with_the_rule(client)) == includes.startswith("`")
    assert "heron" in client.start(client="codex", session="e").context

    person.edit(rule, edit=Edit(text=RULE.removeprefix("Never ")))
    assert "heron" in client.start(client="claude-code", session="f").context
