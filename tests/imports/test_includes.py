import pytest

from memdesk.core.imports import import_files
from memdesk.core.imports.changed_files import changed_copies
from memdesk.core.imports.formats import known_rule_files
from memdesk.core.model.imports import Options
from tests.imports.samples import bring, saved, waiting
from tests.support import found, git, queued


@pytest.mark.parametrize(
    ("text", "names"),
    [
        ("See @docs/a.md, and @README.", ["docs/a.md", "README"]),
        (r"- @Design\ Docs/a.md#part", ["Design Docs/a.md"]),
        ("Mail a@b.md or `x @a.md` or ``x ` @a.md ``", []),
        ("````\n```\n@a.md\n````\n@b.md", ["b.md"]),
        ("- Like so:\n  ~~~\n  @a.md\n  ~~~\n\n    @b.md", ["b.md"]),
        ("Like so:\n\n    @a.md\n\n    @b.md\n@c.md", ["c.md"]),
        ("<!--\n@a.md\n-->\n`<!--` @b.md", ["b.md"]),
    ],
)
def test_what_is_an_include(text, names):
    assert [name for _, name in known_rule_files.included_in(text)] == names


@pytest.mark.parametrize(
    ("text", "names"),
    [
        ('See [a](docs/a.md#part) and [b](../b.MD "B").', ["docs/a.md", "../b.MD"]),
        ("[a]: a.md\n[b](<b c.md>) [d](d%20e.md)", ["a.md", "b c.md", "d e.md"]),
        ("[a](mdc:docs/a.md) #[[file:b.md]] <a href='c.md'>", ["docs/a.md", "b.md", "c.md"]),
        ("Read `docs/a.md`, then b.md or @c.md.", ["docs/a.md", "b.md", "c.md"]),
        ("[a](https://example.org/a.md) a@b.md *.md c.md5 d.md.bak <!-- [e](e.md) -->", []),
        ("```\n[a](a.md)\n```", []),
    ],
)
def test_what_is_a_link(text, names):
    assert [name for _, name, _ in known_rule_files.linked_in(text)] == names


@pytest.mark.parametrize(
    ("linking", "paths"),
    [
        (["web/CLAUDE.md"], ("web/",)),
        (["web/a/CLAUDE.md", "web/b/.claude/rules/b.md"], ("web/",)),
        (["web/CLAUDE.md", "AGENTS.md"], ()),
        ([], ()),
    ],
)
def test_a_guide_is_for_the_folder_whose_rule_files_link_to_it(person, api, linking, paths):
    for name in linking:
        saved(api / name, "- Follow [the guide](/docs/style.md)")

    bring(person, saved(api / "docs/style.md", "- Test with Vitest"))

    assert [memory.paths for memory in waiting(person)] == [paths]


def test_a_subagents_prompt_or_a_roadmap_is_no_guide(person, api):
    names = (".claude/agents/pm.md", ".claude/commands/go.md", "ROADMAP.md", ".claude/docs/db.md")
    for name in names:
        saved(api / name, f"- Text of {name}")
    saved(api / "CLAUDE.md", "".join(f"- See `{name}`\n" for name in names))

    assert [it.place.label for it in person.upkeep.find_sources()] == [
        "CLAUDE.md",
        ".claude/docs/db.md",
    ]


def test_an_include_is_on_request_while_all_that_include_it_are(person, agent, api):
    def is_briefed():
        person.sync()
        person.approve(*waiting(person))
        return "Drop the staging tables" in agent.context().text

    manual = "---\ndescription: Release day\nalwaysApply: false\n---\n@../../release.md"
    saved(api / "release.md", "- Drop the staging tables")
    rule_file = saved(api / ".cursor/rules/release.mdc", manual)
    bring(person, rule_file)
    assert not is_briefed()
    assert person.search("staging tables").hits[0].memory.when == "Release day"

    saved(rule_file, manual.replace("false", "true"))
    assert is_briefed()
    saved(rule_file, manual)
    saved(api / "release.md", "\n- Drop the staging tables")
    assert not is_briefed()
    bring(person, saved(api / "GEMINI.md", "@release.md"))
    assert is_briefed()


def test_a_linked_guide_is_offered_and_is_named_until_it_is_read(person, api, home):
    for name in ("docs/style.md", "docs/tests.md", "CHANGELOG.md", "README.md", "../private.md"):
        saved(api / name, f"- Text of {name}")
    saved(api / "web/more.md", "- Read @docs/tests.md first, and README.md or other.md later")
    links = ("../docs/style.md", "../CHANGELOG.md", "gone.md", "../../private.md", "more.md")
    text = "".join(f"- Follow [this]({name}) closely\n" for name in links)
    rules = saved(api / "web/CLAUDE.md", f"{text}\n@more.md")

    offered = [(it.place.label, it.place.tool) for it in person.upkeep.find_sources()]
    left = [it.explained for it in bring(person, rules).left]

    assert offered[1:] == [
        ("docs/style.md", "linked from web/CLAUDE.md"),
        ("docs/tests.md", "linked from web/more.md"),
    ]
    assert left == [
        "web/CLAUDE.md line 2: ../CHANGELOG.md is not read: it is not a file of rules.",
        "web/CLAUDE.md line 3: gone.md is not read: it leads to no file.",
        "web/CLAUDE.md line 4: ../../private.md is not read: it leads outside the repository.",
        "Linked, and not read: docs/style.md and 1 more. Import any with rules.",
    ]
    assert not any("Text of" in text for text in queued(person))
    assert len(bring(person, rules, api / "docs").left) == 3


def test_includes_go_four_deep_and_round_no_cycle(person, api):
    saved(api / "CLAUDE.md", "@docs/1.md\n")
    for at in range(1, 6):
        saved(api / f"docs/{at}.md", f"- Rule {at}\n\n@{at + 1}.md\n@1.md\n")
    saved(api / "docs/1.md", "- Rule 1\n\n@2.md\n@../CLAUDE.md\n")

    report = bring(person, api / "CLAUDE.md")

    assert sorted((it.text, it.source) for it in waiting(person)) == [
        (f"Rule {at}", f"docs/{at}.md") for at in range(1, 5)
    ]
    assert "docs/4.md line 3: @5.md is not followed" in report.left[0].explained
    assert bring(person, api / "CLAUDE.md").added == 0


def test_what_leads_outside_or_is_no_prose_is_listed_and_not_read(person, api, home):
    saved(home / "private.md", "- Private")
    saved(api / ".env", "- Private")
    saved(api / "inside.md", "- Inside")
    (api / "link.md").symlink_to(home / "private.md")
    names = ["~/private.md", "../private.md", str(home / "private.md"), "link.md", ".env"]
    text = "\n".join(f"@{name}" for name in (*names, "inside.md", "types/node"))

    report = bring(person, saved(api / "CLAUDE.md", text))

    assert queued(person) == ["Inside"]
    assert [it.message.split()[0][1:] for it in report.left] == names
    assert not report.failed


def test_only_a_rule_file_includes(person, api):
    saved(api / "b.md", "- Included")

    bring(person, saved(api / "notes.md", "@b.md"))

    assert queued(person) == []


def test_an_included_file_is_followed_and_a_later_include_only_proposes(person, api):
    saved(api / "a.md", "- Lint first\n")
    saved(api / "b.md", "- Sign commits\n")
    bring(person, saved(api / "CLAUDE.md", "@a.md\n"), approve=True)

    saved(api / "a.md", "- Lint first\n\n@b.md\n\n- Deploy on Mondays\n")

    assert sorted(queued(person)) == ["Deploy on Mondays", "Sign commits"]
    assert found(person.search("")) == ["Lint first"]


@pytest.mark.parametrize("approve", [False, True])
def test_included_rules_are_for_the_folders_that_include_them(person, api, approve):
    saved(api / "docs/web.md", "- Use pnpm")
    saved(api / "docs/both.md", "- Lint first")
    web = saved(api / "apps/web/CLAUDE.md", "@../../docs/web.md\n@../../docs/both.md")
    shop = saved(api / "apps/shop/CLAUDE.md", "@../../docs/both.md")

    bring(person, web, shop, approve=approve)

    stored = [*waiting(person), *(hit.memory for hit in person.search("").hits)]
    assert sorted((it.text, it.paths) for it in stored) == [
        ("Lint first", ("apps/",)),
        ("Use pnpm", ("apps/web/",)),
    ]


def test_a_file_that_only_includes_is_discovered(desk, api):
    saved(api / "docs/rules.md", "- Lint first")
    saved(api / "web/CLAUDE.md", "@../docs/rules.md")

    surveyed = import_files.survey(desk, lambda *_: None)

    assert [(it.place.label, it.notes) for it in surveyed] == [("web/CLAUDE.md", 1)]


@pytest.fixture
def including(person, api):
    """CLAUDE.md includes a.md, which includes b.md. All is committed and approved."""
    saved(api / "a.md", "- Lint first\n\n@b.md\n")
    saved(api / "b.md", "- Sign commits\n")
    saved(api / "CLAUDE.md", "- Use pnpm\n\n@a.md\n")
    git(api, "add", ".")
    git(api, "commit", "-m", "Rules")
    bring(person, api / "CLAUDE.md", approve=True)
    return api / "CLAUDE.md"


def test_a_file_whose_include_is_taken_out_is_followed_no_more(person, api, including):
    saved(including, "- Use pnpm\n")
    asked = sorted(queued(person), key=lambda text: text[9:])
    saved(api / "b.md", "- Sign commits\n- Deploy on Mondays\n")

    assert [text[9:] for text in asked] == [
        f"was read from {name}, which no rule file includes now." for name in ("a.md", "b.md")
    ]
    assert set(queued(person)) == set(asked)
    saved(including, "- Use pnpm\n\n@a.md\n")
    assert queued(person) == ["Deploy on Mondays"]


def test_importing_again_with_approval_retires_what_is_no_longer_included(person, including):
    bring(person, saved(including, "- Use pnpm\n\n@b.md\n"), approve=True)

    assert sorted(found(person.search(""))) == ["Sign commits", "Use pnpm"]


def test_an_included_file_that_was_also_named_stays_followed(person, api, including):
    bring(person, api / "a.md")
    saved(including, "- Use pnpm\n")
    saved(api / "b.md", "- Sign commits\n- Deploy on Mondays\n")

    assert queued(person) == ["Deploy on Mondays"]


def test_deleting_the_rule_file_ends_its_includes_and_retires_nothing(person, api, including):
    including.unlink()
    saved(api / "b.md", "- Deploy on Mondays\n")

    assert queued(person) == []
    assert len(found(person.search(""))) == 3


def test_an_include_of_another_branch_raises_no_question(person, api, including):
    saved(api / "c.md", "- Deploy on Mondays\n")
    git(api, "add", ".")
    git(api, "commit", "-m", "More")
    git(api, "switch", "-c", "topic")
    bring(person, saved(including, "- Use pnpm\n\n@a.md @c.md\n"), approve=True)
    git(api, "commit", "-am", "Include")
    git(api, "switch", "-")

    assert queued(person) == []
    assert "Deploy on Mondays" in found(person.search(""))


def test_removing_a_rule_file_removes_what_only_it_includes(person, api, including):
    bring(person, saved(api / "AGENTS.md", "@b.md\n"))

    person.remove_documents([including], Options())

    assert found(person.search("")) == ["Sign commits"]


def test_approving_one_file_approves_no_change_of_anothers_includes(person, api, including):
    saved(api / "c.md", "- Deploy on Mondays\n")
    saved(including, "- Use pnpm\n\n@c.md\n")

    bring(person, saved(api / "AGENTS.md", "- Tag releases\n"), approve=True)

    in_use = ["Lint first", "Sign commits", "Tag releases", "Use pnpm"]
    assert sorted(found(person.search(""))) == in_use
    assert len(queued(person)) == 3


def test_a_changed_file_that_is_no_longer_included_is_looked_at_once(desk, person, api, including):
    saved(including, "- Use pnpm\n")
    person.sync()
    saved(api / "a.md", "- Lint last\n")
    assert changed_copies(desk) != ([], [])

    person.sync()

    assert changed_copies(desk) == ([], [])
