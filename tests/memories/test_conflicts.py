from dataclasses import dataclass

import pytest

from memdesk.core.memories import duplicates_and_conflicts
from memdesk.core.memories.duplicates_and_conflicts import Comparison, are_near_copies
from memdesk.core.model.review import Relation


@dataclass(frozen=True)
class Rule:
    text: str
    context: str | None = None
    paths: tuple[str, ...] = ()
    source: str | None = None


def compare(old, new, closeness=None):
    rules = (Rule(it) if isinstance(it, str) else it for it in (old, new))
    return duplicates_and_conflicts.compare(*rules, closeness)


@pytest.mark.parametrize(
    ("old", "new", "difference"),
    [
        ("The pool size is 10", "The pool size is 40", "10 → 40"),
        ("Indent YAML with two spaces", "YAML is indented with 4 spaces", "two → 4"),
        ("Python 3.11 is the oldest supported", "The oldest supported is 3.13", "3.11 → 3.13"),
        ("Install packages with npm", "Packages are installed with pnpm here", "npm → pnpm"),
        ("Delete branches with git branch -d", "Delete branches with git branch -D", "-d → -D"),
        ("Run the linter before the tests", "Run the linter after the tests", "before → after"),
        ("Use `Locale.ROOT` for case", "Use `Locale.US` for case", "Locale.ROOT → Locale.US"),
        ("Deploy from the blue cluster", "Deploy from the green cluster", "blue → green"),
        ("Squash the commits", "Don't squash the commits", "squash commits → Don't squash commits"),
        ("Prefer fakes over mocks", "Prefer mocks over fakes", "over mocks → mocks"),
        ("Exports need a docstring", "Exports no longer need a docstring", "no longer"),
        ("Tracing is on by default", "Tracing is off by default", "on → off"),
        ("A merge needs two approvals", "One approval is enough for a merge", "two → One"),
        ("Prefer `attrs` to `pydantic` here", "Use `pydantic` here", "to pydantic"),
        ("Indent 2 spaces, wrap 4 spaces", "Indent 4 spaces, wrap 8 spaces", "2 4 → 4 8"),
        ("Run the hooks", "Skip the hooks", "hooks → Skip hooks"),
    ],
)
def test_a_conflict_is_named_by_the_words_that_differ(old, new, difference):
    for closeness in (None, 0.95):
        found = compare(old, new, closeness)
        assert found.relation is Relation.CONFLICT
        assert difference in found.difference


@pytest.mark.parametrize(
    ("plain", "negated"),
    [
        ("Commit the lockfile", "Never commit the lockfile"),
        ("The cache is shared between workers", "The cache isn’t shared between workers"),
        ("Die Tests laufen parallel", "Die Tests laufen nicht parallel"),
        ("Le cache est partagé", "Le cache n'est pas partagé"),
        ("Usamos Docker en producción", "No usamos Docker en producción"),
        ("Usamos Docker em produção", "Não usamos Docker em produção"),
        ("Запускайте тесты параллельно", "Не запускайте тесты параллельно"),
        ("提交前运行测试", "提交前不要运行测试"),
        ("本番でキャッシュを使う", "本番でキャッシュを使わない"),
        ("운영 서버에 직접 배포", "운영 서버에 직접 배포 금지"),
    ],
)
def test_a_negated_sentence_is_a_conflict_however_close_the_model_finds_it(plain, negated):
    assert compare(plain, f"{plain}.", 1).relation is Relation.DUPLICATE
    assert compare(plain, negated, 1).relation is Relation.CONFLICT
    assert compare(negated, plain, None).relation is Relation.CONFLICT


@pytest.mark.parametrize(
    ("old", "new"),
    [
        ("Run the hooks", "Never skip the hooks"),
        ("Use pnpm", "Use pnpm, not npm"),
        ("It is published on npm. Add it with bun.", "Install with bun, never npm"),
        ("`make test` runs all tests", "`make test-unit` runs unit tests only"),
        ("Prefer named exports over default exports", "Avoid default exports"),
        ("Never edit the generated client", "The generated client is in `gen/`"),
        ("api listens on the public port", "web listens on the public port"),
        ("Billing: retry 3 times", "Search: retry 5 times"),
        ("Tests run on Python 3.11", "Tests also run on Python 3.13"),
        ("Commit with `--no-verify` in CI", "In CI, commit with `--no-verify`"),
        ("Ask before adding a dependency", "Don't add a dependency without asking"),
        ("Unit tests time out after 10s", "Browser tests time out after 60s"),
        ("The api uses port 80", "The dashboard uses port 81"),
        ("The timeout is 30s for uploads", "The timeout is 60s for reports"),
        ("Mock the clock in unit tests", "Never mock the clock in browser tests"),
        ("**Linux**: a build takes 3 minutes", "**Windows**: a build takes 5 minutes"),
        ("Write tests for the parser", "Write tests for the lexer"),
        ("Run `make lint` before a commit", "Run `make test` before a commit"),
        ("Ids are fresh for each reply, see #3325", "Ids are fresh for each reply, see #6659"),
        ("Ids are fresh since pull request 3325", "Ids are fresh since pull request 6659"),
        ("The cache was measured on 2026-08-17", "The cache was measured on 2025-03-02"),
        ("Pad a card:\n```\npadding: 24px\n```", "Pad a card:\n```\npadding: 12px\n```"),
        ("Do not use the any type", "Use `import type` for what is only a type"),
        ("Don't use the any type", "Maximum type safety"),
    ],
)
def test_rules_that_can_both_hold_do_not_conflict(old, new):
    assert compare(old, new, 0.7).relation is not Relation.CONFLICT


def test_long_rules_that_only_share_a_subject_do_not_conflict():
    old = "The ranker trains with a rate of 0.05 and 500 trees, on the processor alone, pairwise"
    new = "The ranker refits nightly, and rejects a model whose held-out rate drifts by 0.1 or more"
    assert compare(old, new, 0.7).relation is Relation.RELATED
    assert compare(old, old.replace("500", "800"), 0.7).relation is Relation.CONFLICT


def test_items_of_one_list_are_not_alike_for_their_lead_in():
    lead_in = "Before acting on any task, the three reviewers write a summary in this format: "
    one, other = f"{lead_in}risks", f"{lead_in}the plan"
    assert compare(one, other, 0.95).relation is Relation.RELATED
    assert compare(one, f"{one}.", 0.95).relation is Relation.DUPLICATE


def test_a_heading_forbids_only_what_it_says():
    listed = Rule("`setup.cfg`: lint settings", "Configuration files (do not modify)")
    assert compare(listed, Rule(listed.text, "Layout")).relation is Relation.RELATED


def test_a_difference_in_texts_on_other_subjects_is_no_conflict():
    texts = "The docs site is built with npm and served by nginx", "Audit the api's yarn lockfile"
    assert compare(*texts, 0.6).relation is Relation.CONFLICT
    assert compare(*texts, 0.2) == compare(*texts) == Comparison(Relation.RELATED)


def test_a_rewording_is_a_duplicate_unless_it_brings_a_number_or_a_name():
    old = "Run the migrations before the seed script"
    assert compare(old, "Always run migrations before the seed script.").relation == "duplicate"
    assert compare(old, "Migrations must be run before seeding", 0.9).relation == "duplicate"
    assert compare(old, "Run the 3 migrations before the seed script", 0.9).relation == "related"


def test_a_heading_that_forbids_turns_its_rule_around():
    wanted = Rule("Force push to shared branches", "Git")
    forbidden = Rule("Force push to shared branches", "Git > Don't")
    assert compare(wanted, Rule(wanted.text, "Branches")).relation is Relation.DUPLICATE
    assert compare(wanted, forbidden).relation is Relation.CONFLICT
    spelled_out = Rule("Never force push to shared branches")
    assert compare(forbidden, spelled_out).relation is Relation.DUPLICATE


@pytest.mark.parametrize(
    ("ours", "theirs", "relation"),
    [
        ({"paths": ("web/**",)}, {"paths": ("api/**",)}, Relation.RELATED),
        ({"paths": ("*.py",)}, {"paths": ("src/**/*.ts",)}, Relation.RELATED),
        ({"paths": ("web/**",)}, {"paths": ("web/admin/**",)}, Relation.CONFLICT),
        ({"paths": ("web/**",)}, {"paths": ("*.ts",)}, Relation.CONFLICT),
        ({"paths": ("web/**",)}, {}, Relation.CONFLICT),
        ({"context": "Staging"}, {"context": "Production"}, Relation.RELATED),
        ({"context": "Staging"}, {"context": "Staging > Style"}, Relation.CONFLICT),
    ],
)
def test_rules_for_different_places_do_not_conflict(ours, theirs, relation):
    old, new = Rule("Indent by 2 spaces", **ours), Rule("Indent by 4 spaces", **theirs)
    assert compare(old, new).relation is relation


@pytest.mark.parametrize("text", ["", "…", "not", "`", "1 " * 50_000, "no a, " * 20_000], ids=len)
def test_any_text_can_be_compared(text):
    assert compare(text, text, 1).relation is not Relation.CONFLICT
    assert compare(text, "Use 2 workers", 0.1).relation is not Relation.DUPLICATE


@pytest.mark.parametrize(
    ("other", "is_copy"),
    [
        ("Always copy the seed data from staging to local with `make sync`.", True),
        ("In this project, copy seed data from staging to local with make sync", True),
        ("Never copy the seed data from staging to local with make sync", False),
        ("You may copy the seed data from staging to local with make sync", False),
        ("Copy the seed data from local to staging with make sync", False),
        ("Copy the seed data from staging to local with make sync -n", False),
        ("Copy the user data from staging to local with make sync", False),
        ("Delete the seed data from staging to local with make sync", False),
    ],
)
def test_a_near_copy_adds_a_word_or_two_and_changes_none(other, is_copy):
    text, other = Rule("Copy the seed data from staging to local with make sync"), Rule(other)
    assert are_near_copies(text, other) is are_near_copies(other, text) is is_copy


@pytest.mark.parametrize(
    ("source", "relation"),
    [
        ("AGENTS.md", Relation.RELATED),
        (".memdesk/shared.md", Relation.CONFLICT),
        ("notes.jsonl", Relation.CONFLICT),
        (None, Relation.CONFLICT),
    ],
)
def test_a_rule_and_its_exception_in_one_rule_file_are_no_conflict(source, relation):
    rule = Rule("Prefer real services over mocks, also for queues and storage", source=source)
    exception = Rule("Outgoing HTTP calls get mocks, written with the usual helper", source=source)

    assert compare(rule, exception, 0.6).relation is relation


@pytest.mark.parametrize(
    ("old", "new"),
    [
        ("Install packages with npm", "Here pnpm is what fetches every dependency"),
        ("Squash commits before a merge", "Never squash commits before a merge"),
    ],
)
def test_one_rule_file_can_still_contradict_itself(old, new):
    both = (Rule(text, source="AGENTS.md") for text in (old, new))

    assert compare(*both, 0.6).relation is Relation.CONFLICT


@pytest.mark.parametrize(
    ("source", "relation"),
    [
        ("web/CLAUDE.md", Relation.RELATED),
        ("~/.claude/CLAUDE.md", Relation.CONFLICT),
        (".memdesk/shared.md", Relation.CONFLICT),
    ],
)
def test_the_rule_files_of_one_repository_hold_together(source, relation):
    rule = Rule("Prefer real services over mocks, also for queues and storage", source="AGENTS.md")
    exception = Rule("Outgoing HTTP calls get mocks, written with the usual helper", source=source)

    assert compare(rule, exception, 0.6).relation is relation


@pytest.mark.parametrize(
    ("old", "new"),
    [
        ("The pool size is 10", "The pool size is 40"),
        ("Lint before the tests", "Lint after the tests"),
        ("Squash commits before a merge", "Never squash commits"),
    ],
)
def test_two_rule_files_conflict_where_they_differ_in_little_else(old, new):
    one, other = Rule(old, source="AGENTS.md"), Rule(new, source="CLAUDE.md")

    assert compare(one, other, 0.8).relation is Relation.CONFLICT


@pytest.mark.parametrize(
    ("paths", "relation"), [(("web/",), Relation.RELATED), ((), Relation.CONFLICT)]
)
def test_a_folders_rule_file_may_pick_another_tool(paths, relation):
    everywhere = Rule("Run the unit tests with Jest", source="CLAUDE.md")
    nested = Rule("Run the unit tests with Vitest", paths=paths, source="web/CLAUDE.md")

    assert compare(everywhere, nested, 0.8).relation is relation
