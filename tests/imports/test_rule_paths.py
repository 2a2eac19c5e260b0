"""Import keeps the paths that a rule file gives, and a change to them waits for review."""

from pathlib import PurePath

import pytest

from memdesk.core.agent import Agent
from memdesk.core.imports import find_files
from memdesk.core.imports.formats import known_rule_files
from memdesk.core.model import Draft, Edit, Status
from memdesk.core.model.queries import Filters
from memdesk.core.model.triggers import Triggers
from memdesk.core.store.source_rows import FollowedFile
from memdesk.core.text.globs import applies_to
from tests.imports.samples import bring, json_lines, saved, waiting
from tests.support import git

RULE = "Indent the source with tabs."


@pytest.mark.parametrize(
    ("frontmatter", "globs"),
    [
        (
            'paths:\n  - "src/**/*.{ts,tsx}"\n  - lib/** # old\ntitle: x',
            "src/**/*.{ts,tsx} **/lib/**",
        ),
        ("paths:\r\n- **/*.ts\r\n\r\n- '*.md'\r\n", "**/*.ts *.md"),
        ("paths: {src,lib}/**, app/[id]/*", "**/{src,lib}/** app/[id]/*"),
        ("description: a: b\nglobs: *.ts,*.tsx\nalwaysApply: false", "*.ts *.tsx"),
        ("globs: [\"a/**\",\n  'b/**',\n]", "a/** b/**"),
        ('applyTo: "**/*.py, **/*.pyi"', "**/*.py **/*.pyi"),
        ("applyTo: >-\n  a/**,\n  b/**", "**/a/** **/b/**"),
        ("globs: *.ts\nalwaysApply: true", ""),
        ("globs:\nalwaysApply: false", ""),
        ("globs: []", ""),
        ("applyTo: '**'", ""),
        ("description: paths: none", ""),
    ],
)
def test_frontmatter_is_read_as_the_clients_write_it(frontmatter, globs):
    assert known_rule_files.conditions_of(
        known_rule_files.Frontmatter(frontmatter), PurePath("a.md"), None
    ).paths == tuple(globs.split())


@pytest.mark.parametrize(
    ("place", "frontmatter", "globs"),
    [
        ("CLAUDE.md", "", ""),
        (".claude/CLAUDE.md", "", ""),
        (".claude/rules/web/CLAUDE.md", "", ""),
        (".github/copilot-instructions.md", "", ""),
        ("docs/notes.md", "", ""),
        ("legacy/CLAUDE.md", "", "legacy/"),
        ("a/b/AGENTS.md", "", "a/b/"),
        (".github/workflows/GEMINI.md", "", ".github/workflows/"),
        ("web/.claude/CLAUDE.md", "", "web/"),
        ("web/.cursor/rules/a.mdc", "globs: *.ts\nalwaysApply: true", "web/"),
        ("web/.cursor/rules/x/a.mdc", "globs: *.ts, src/**", "web/*.ts web/src/**"),
        ("web/.kiro/steering/a.md", "fileMatchPattern: '*.ts'", "web/**/*.ts"),
        ("web/.clinerules", "", "web/"),
    ],
)
def test_a_nested_file_is_for_its_own_folder(place, frontmatter, globs):
    assert conditions(place, frontmatter).paths == tuple(globs.split())


CLAUDE, CURSOR, COPILOT = ".claude/rules/a.md", ".cursor/rules/a.mdc", ".github/instructions/a.md"
WINDSURF, CLINE, KIRO = ".windsurf/rules/a.md", ".clinerules/a.md", ".kiro/steering/a.md"


def conditions(place, frontmatter):
    return known_rule_files.conditions_of(
        known_rule_files.Frontmatter(frontmatter), PurePath("/srv", place), PurePath(place)
    )


@pytest.mark.parametrize(
    ("place", "frontmatter", "inside", "outside"),
    [
        (CLAUDE, "paths: db/", "apps/api/db/1.sql", "dbs/1.sql"),
        (CLAUDE, "paths: src/**", "pkg/src/x.ts", "pkg/x.ts"),
        (CLAUDE, "paths: src/**/*.ts", "src/a/x.ts", "pkg/src/x.ts"),
        (CLAUDE, "paths: /src/**", "src/x.ts", "pkg/src/x.ts"),
        (CLAUDE, "paths: '*.SQL'", "db/1.sql", "db/1.py"),
        (CLAUDE, "paths: ['*.go', '!gen/']", "a/x.go", "a/gen/x.go"),
        (COPILOT, "applyTo: src/**/*.ts", "pkg/src/x.ts", "pkg/x.ts"),
        (COPILOT, "applyTo: /src/*.ts", "src/x.ts", "pkg/src/x.ts"),
        (CURSOR, "globs: *.ts", "x.ts", "src/x.ts"),
        (CURSOR, "globs: src/**", "src/x.ts", "pkg/src/x.ts"),
        (CLINE, "paths: ['*.md']", "x.md", "docs/x.md"),
        (CLINE, "paths: [src/**]", "src/x.ts", "pkg/src/x.ts"),
        (WINDSURF, "trigger: glob\nglobs: *.js", "src/x.js", "src/x.ts"),
        (KIRO, "inclusion: fileMatch\nfileMatchPattern: ['*.py', 'a/*']", "b/x.py", "b/a/x"),
    ],
)
def test_a_glob_means_what_it_does_in_its_client(place, frontmatter, inside, outside):
    paths = conditions(place, frontmatter).paths
    assert (applies_to(paths, inside), applies_to(paths, outside)) == (True, False)


@pytest.mark.parametrize(
    ("place", "frontmatter", "when"),
    [
        (CURSOR, "description:\nglobs:\nalwaysApply: false", "asked for by name: a"),
        (CURSOR, 'description: "Release: notes, #2"', "Release: notes, #2"),
        (CURSOR, "description: x\nalwaysApply: true", None),
        (CURSOR, "description: x\nglobs: **/*\nalwaysApply: false", None),
        (CURSOR, "", None),
        (COPILOT, "description: >-\r\n  Writing\r\n  tests\r\n", "Writing tests"),
        (COPILOT, "description: x\napplyTo: '**'", None),
        (WINDSURF, "trigger: model_decision\ndescription: x\nglobs: *.js", "x"),
        (WINDSURF, "trigger: always_on\ndescription: x\nglobs: *.js", None),
        (KIRO, "Inclusion: 'Manual' # for now", "asked for by name: a"),
        (KIRO, "inclusion: auto\ndescription: " + "word " * 99 + "x" * 9, "word " * 98 + "word…"),
        (KIRO, "description: x", None),
        (CLINE, "paths: []", "asked for by name: a"),
        (CLAUDE, "description: x\npaths: []\nalwaysApply: false", None),
        ("notes.md", "description: x", None),
    ],
)
def test_a_rule_that_is_on_request_has_a_when_line_and_no_paths(place, frontmatter, when):
    assert conditions(place, frontmatter) == known_rule_files.Conditions((), when)


def briefed(agent):
    return [memory.text for memory in agent.context().memories]


def test_a_rule_is_briefed_only_while_its_file_says_always(person, agent, api):
    def marked(frontmatter):
        return saved(api / KIRO, f"---\n{frontmatter}\n---\n- {RULE}\n")

    bring(person, marked("inclusion: always"), approve=True)
    for frontmatter, when in [
        ("inclusion: auto\ndescription: writing C", "writing C"),
        ("inclusion: auto\ndescription: writing Go", "writing Go"),
        ("inclusion: always", None),
    ]:
        marked(frontmatter)
        (change,) = proposed(person)
        person.approve(change)
        assert [memory.when for memory in in_use(person)] == [when]
        assert briefed(agent) == ([] if when else [RULE])


@pytest.mark.parametrize("order", [1, -1])
def test_a_copy_that_is_on_request_takes_no_rule_out_of_the_briefing(person, agent, api, order):
    manual = saved(api / KIRO, f"---\ninclusion: manual\n---\n- {RULE}\n")
    bring(person, *[manual, saved(api / "GEMINI.md", f"- {RULE}\n")][::order], approve=True)
    assert briefed(agent) == [RULE]


def rule_file(api, globs, text=RULE):
    return saved(api / CLAUDE, f"---\npaths: {globs}\n---\n- {text}\n")


def in_use(person):
    return [hit.memory for hit in person.search("", 100).hits]


def proposed(person):
    person.sync()
    return waiting(person)


def test_the_same_words_in_two_folders_are_two_rules(person, api):
    files = [saved(api / name, f"- {RULE}\n") for name in ("a/CLAUDE.md", "b/AGENTS.md")]
    bring(person, *files, approve=True)
    assert sorted(memory.paths for memory in in_use(person)) == [("a/",), ("b/",)]
    assert bring(person, *files).added == 0


def test_each_change_of_paths_waits_as_a_replacement(person, api):
    bring(person, rule_file(api, "*.c"), approve=True)
    for globs, before, after in [("*.h", ("*.c",), ("*.h",)), ("", ("*.h",), ())]:
        rule_file(api, globs)
        (change,) = proposed(person)
        assert (change.paths, person.proposed_change(change).target.paths) == (after, before)
        assert [memory.paths for memory in in_use(person)] == [before]
        person.approve(change)
        assert [memory.paths for memory in in_use(person)] == [after]
    rule_file(api, "*.c")
    (change,) = proposed(person)
    person.reject(change)
    rule_file(api, "*.go")
    assert [memory.paths for memory in proposed(person)] == [("*.go",)]


def test_a_rule_that_was_imported_without_its_folder_is_offered_it(person, api, monkeypatch):
    file = saved(api / "legacy/CLAUDE.md", f"- {RULE}\n")
    with monkeypatch.context() as patch:
        patch.setattr(FollowedFile, "path_in_repository", None)
        bring(person, file, approve=True)
    bring(person, file)
    (change,) = waiting(person)
    assert (change.paths, person.proposed_change(change).target.paths) == (("legacy/",), ())


def test_what_a_person_added_outlasts_a_rewording(person, api):
    bring(person, rule_file(api, "*.c"), approve=True)
    edit = Edit(paths=("src/",), stops=("expand",), when="writing C")
    edited = person.edit(*in_use(person), edit=edit).memory
    rule_file(api, "*.c", "Indent the source with two tabs.")
    (change,) = proposed(person)
    assert change.triggers == edited.triggers


def test_json_lines_carry_them_and_a_stop_is_left_for_review(person, api):
    lines = json_lines(
        {"text": "one", "paths": "a/**, *.{c,h}", "when": "in C"},
        {"text": "two", "stops": ["npm install"]},
        {"text": "three", "paths": [1]},
    )
    report = bring(person, saved(api / "notes.jsonl", lines), approve=True)
    assert (report.added, report.held, report.failed) == (2, 1, 1)
    assert [it.triggers for it in in_use(person)] == [
        {"paths": ("a/**", "*.{c,h}"), "when": "in C"}
    ]
    decided = person.approve_all(person.from_source(Filters(source="notes.jsonl")))
    assert decided.count == 0 and "would change what is denied" in decided.left[0]


def test_approving_a_file_does_not_approve_an_agents_stop(person, agent, api):
    old = person.remember(Draft(text="Indent with spaces.")).memory
    asked = agent.propose_replacement(old.id, Draft(text=RULE, stops=("expand",))).memory
    file = saved(api / "CLAUDE.md", f"- {RULE}\n")
    bring(person, file)
    bring(person, file, approve=True)
    assert person.get(asked.id).status is Status.PENDING
    assert not any(memory.stops for memory in in_use(person))


def test_nested_rule_files_are_discovered(api):
    for name in ("a/b/AGENTS.md", "web/.cursor/rules/x.mdc", "vendor/lib/AGENTS.md", "c/NOTES.md"):
        saved(api / name, f"- {RULE}\n")
    git(api, "add", "-A")
    assert [it.label for it in find_files.discover(api)] == ["a/b/AGENTS.md", "web/.cursor/rules"]


def test_a_rule_that_leaves_its_file_and_returns_asks_for_its_denial_again(person, api):
    whole = "- Ship on Monday\n- Install with pnpm\n"
    file = saved(api / "CLAUDE.md", whole)
    bring(person, file, approve=True)
    rule = next(it for it in in_use(person) if "pnpm" in it.text)
    rule = person.edit(rule, edit=Edit(stops=("npm",), paths=("web/",))).memory

    bring(person, saved(file, "- Ship on Monday\n"), approve=True)
    assert person.get(rule.id).status == "active", "--approve ends no denial"
    assert person.approve(*proposed(person)).lifted == ("npm",)
    bring(person, saved(file, whole), approve=True)

    (returned,) = proposed(person)
    assert (returned.text, returned.triggers) == (rule.text, rule.triggers)
    assert [it.text for it in in_use(person)] == ["Ship on Monday"]


def test_a_rewording_that_returns_has_the_stop_that_was_added_while_it_was_away(person, api):
    old, new = "- Install it with pnpm\n", "- Install it with pnpm 9\n"
    file = saved(api / "CLAUDE.md", old)
    bring(person, file, approve=True)
    bring(person, saved(file, new))
    bring(person, saved(file, old))
    person.edit(*in_use(person), edit=Edit(stops=("npm",)))

    saved(file, new)

    assert [it.stops for it in proposed(person)] == [("npm",)]


@pytest.mark.parametrize(
    ("page", "waits"),
    [
        ("- Use npm, not pnpm.\n", True),
        ("- Never use pnpm, not npm.\n", True),
        ("- Use pnpm, not npm.\n  This no longer holds.\n", True),
        ("# Web\n\n- Use pnpm, not npm.\n", False),
        ("- Use **pnpm**, not npm\n", False),
        ("When you install:\n\n- Use pnpm, not npm.\n", False),
    ],
)
def test_approving_a_file_leaves_new_words_for_a_denial_waiting(person, api, page, waits):
    file = saved(api / "CLAUDE.md", "- Use pnpm, not npm.\n")
    bring(person, file, approve=True)
    old = person.edit(*in_use(person), edit=Edit(stops=("npm",))).memory

    report = bring(person, saved(file, page), approve=True)

    (rule,) = in_use(person)
    assert (rule.id == old.id, report.held, len(proposed(person))) == (waits, waits, waits)
    assert rule.stops == ("npm",)


@pytest.mark.parametrize("is_undone", [False, True])
def test_proposed_triggers_follow_their_rule_to_a_new_heading(person, open_desk, api, is_undone):
    file = saved(api / "CLAUDE.md", "# Old\n\n- Use pnpm.\n")
    bring(person, file, approve=True)
    agent = Agent(open_desk(api), "codex")
    asked = agent.propose_triggers(in_use(person)[0].id, Triggers(stops=("npm",))).memory
    saved(file, "# New\n\n- Use pnpm.\n")
    moved = person.approve(*(it for it in proposed(person) if it.source))
    if is_undone:
        person.undo(moved)

    person.approve(person.get(asked.id))

    heading = "Old" if is_undone else "New"
    assert [(it.context, it.stops) for it in in_use(person)] == [(heading, ("npm",))]
