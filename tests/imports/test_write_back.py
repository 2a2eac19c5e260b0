"""A correction reaches the rule file, and nothing else in the file changes."""

import random
import re
from itertools import islice

import pytest

from memdesk.core.agent import Agent
from memdesk.core.errors import ChangedMeanwhile, InvalidInput
from memdesk.core.imports.formats import markdown_to_memories
from memdesk.core.model import Draft, Edit
from memdesk.core.model.activity import Action
from memdesk.core.model.imports import Options
from tests.imports.samples import bring, saved
from tests.support import commit, git, in_use, note, password, plant

OLD, NEW = "The pool size is 10.", "Keep 40 connections open."
PAGE = f"# Rules\n\n- Use pnpm.\n- {OLD}\n- Indent with tabs.\n"


def rule(person, words="pool size"):
    return next(it for it in person.at_rows(person.browse()) if words in it.text)


def follow(person, api, content=PAGE, name="CLAUDE.md", **options):
    file = saved(api / name, content)
    bring(person, file, approve=True, **options)
    return file


def correct(person, text=NEW, words="pool size"):
    """Reword a rule, or with no text retire it, and return the plans for its files."""
    memory = rule(person, words)
    done = person.edit(memory, edit=Edit(text=text)) if text else person.mark_stale(memory)
    return person.write_backs(done.corrected)


def assert_settled(person, *files):
    before = in_use(person)
    person.sync()
    bring(person, *files)
    assert (person.queue(), in_use(person)) == ([], before)
    assert person.write_backs(person.at_rows(person.browse())) == []


@pytest.mark.parametrize(
    ("before", "text", "after"),
    [
        (f"* A\n*   {OLD}  \n* B", NEW, f"* A\n*   {NEW}  \n* B"),
        (f"• A\n• {OLD}", NEW, f"• A\n• {NEW}"),
        (f"- A\n- {OLD}", "", "- A"),
        (f"- [x] {OLD}\n", NEW, f"- [x] {NEW}\n"),
        (f"3) {OLD}\n", NEW, f"3) {NEW}\n"),
        (f"1. A\n1. {OLD}\n", f"1. A\n2. {NEW}\n3. B", f"1. A\n1. {NEW}\n3. B\n"),
        ("- The pool size\n  is 10.\n- B\n", NEW, f"- {NEW}\n- B\n"),
        (f"- {OLD}\n- B\n", "One\ntwo", "- One\n  two\n- B\n"),
        (f"> {OLD}\n", "One\ntwo", "> One\n> two\n"),
        (f"A.\n\n{OLD}\n\nB.\n", "", "A.\n\nB.\n"),
        (f"A.\n\n{OLD}\n", "", "A.\n"),
        (f"{OLD}\n", "", ""),
        (f"Db:\n- {OLD}\n\nDb:\n- B\n", "", "Db:\n- B\n"),
        (f"* Db:\n\t+ {OLD}\n\t+ B\n", f"Db:\n- {NEW}\n- B", f"* Db:\n\t+ {NEW}\n\t+ B\n"),
        (f"Db:\n\n* {OLD}\n\n* B\n", "Db:\n- B", "Db:\n\n* B\n"),
        (
            f"Db:\n* {OLD}\n<!-- why -->\n* B\n",
            f"Db:\n- {NEW}\n- B",
            f"Db:\n* {NEW}\n<!-- why -->\n* B\n",
        ),
        (
            " a | b\n -- | --\n pool size | 10\n",
            "a | b\n-- | --\npool | 40",
            " a | b\n -- | --\n pool | 40\n",
        ),
        (f"<db>\n  {OLD}\n</db>\n", NEW, f"<db>\n  {NEW}\n</db>\n"),
        (f"- {OLD}\n- {NEW}\n", NEW, f"- {NEW}\n"),
    ],
)
def test_only_the_rules_own_words_change(person, api, before, text, after):
    file = follow(person, api, before)
    (planned,) = correct(person, text)
    assert file.read_text() == before

    person.write_back(planned)

    assert file.read_text() == after
    assert_settled(person, file)


@pytest.mark.parametrize("end", ["\n", "\r\n", "\r"])
@pytest.mark.parametrize("codec", ["utf-8", "utf-16-le", "utf-16-be", "cp1252"])
def test_the_file_stays_as_it_was_saved(person, api, codec, end):
    def content(text):
        mark = "" if codec == "cp1252" else "\ufeff"
        return f"{mark}- {text}\n- Café".replace("\n", end).encode(codec)

    file = saved(api / "AGENTS.md", content(OLD))
    file.chmod(0o640)
    (api / "CLAUDE.md").symlink_to("AGENTS.md")
    bring(person, api / "CLAUDE.md", approve=True, encoding=codec if codec == "cp1252" else None)

    person.write_back(*correct(person, "Über\nall"))

    assert file.read_bytes() == content("Über\n  all")
    assert (file.stat().st_mode & 0o777, (api / "CLAUDE.md").is_symlink()) == (0o640, True)


@pytest.mark.parametrize(
    ("content", "text", "why"),
    [
        (PAGE, "# Pools", "read differently"),
        (PAGE, "Pools\n===", "read differently"),
        (PAGE, "```\nopen", "read differently"),
        (PAGE, "See @docs/pool.md", "@include"),
        (PAGE, "Pools <!-- are big -->", "comment"),
        (f"{OLD}\n", "---\npaths: a\n---\nPools", "read differently"),
        (f"{OLD}\n", "Two\n\nparagraphs", "read differently"),
        (f"- {OLD}\n\n# Again\n\n- {OLD}\n", NEW, "read differently"),
        (f"Db:\n- {OLD}\n<!-- why -->\n- B\n", "", "more than the rule"),
    ],
)
def test_what_would_not_stay_that_text_is_refused_with_its_place(person, api, content, text, why):
    file = follow(person, api, content)
    line = rule(person).place
    (planned,) = correct(person, text)

    assert why in planned.problem
    assert f"Edit CLAUDE.md:{line} by hand" in planned.problem
    with pytest.raises(InvalidInput):
        person.write_back(planned)
    assert file.read_text() == content


def test_a_doubt_is_not_written(person, api):
    follow(person, api)
    (planned,) = correct(person, f"The pool opens with {password()}")
    assert rule(person, "opens").doubted
    assert "secret" in planned.problem


def test_a_hard_link_and_a_text_that_the_code_page_lacks_are_refused(person, api):
    file = follow(person, api, encoding="cp1252")
    assert "hold that text" in correct(person, "pool size → 40")[0].problem
    (api / "AGENTS.md").hardlink_to(file)
    person.sync()
    assert "hard link" in correct(person)[0].problem


def test_a_file_that_has_changed_is_left_alone(person, api):
    file = follow(person, api)
    (planned,) = correct(person)
    file.write_text(f"- First.\n\n{PAGE}")

    with pytest.raises(ChangedMeanwhile):
        person.write_back(planned)
    assert "has changed" in person.write_backs([rule(person, NEW)])[0].problem
    assert file.read_text() == f"- First.\n\n{PAGE}"
    assert Action.WRITTEN_BACK not in [event.action for event in person.log()]

    person.sync()
    person.write_back(*person.write_backs([rule(person, NEW)]))
    assert NEW in file.read_text()


def test_a_memory_that_was_purged_after_the_diff_is_not_written(person, api):
    file = follow(person, api)
    (planned,) = correct(person)
    person.purge(rule(person, NEW))
    with pytest.raises(ChangedMeanwhile):
        person.write_back(planned)
    assert file.read_text() == PAGE


def test_a_rule_in_two_files_is_written_to_both_and_is_on_record(person, api):
    files = [follow(person, api), follow(person, api, name="AGENTS.md")]
    plans = correct(person)
    person.lock(rule(person, NEW))
    for planned in plans:
        person.write_back(planned)

    assert [file.read_text() for file in files] == [PAGE.replace(OLD, NEW)] * 2
    assert [event.action for event in person.log()].count(Action.WRITTEN_BACK) == 2
    assert_settled(person, *files)
    person.unlock(rule(person, NEW))
    person.purge(rule(person, NEW))
    assert_settled(person, *files)


@pytest.mark.parametrize("text", [NEW, ""])
def test_undo_puts_the_file_back_and_then_the_memory(person, api, text):
    file, memory = follow(person, api), rule(person)
    done = person.edit(memory, edit=Edit(text=text)) if text else person.mark_stale(memory)

    person.write_back(person.write_back(*person.write_backs(done.corrected)))
    assert (file.read_text(), person.queue()) == (PAGE, [])
    person.undo(done)

    assert OLD in in_use(person)
    assert_settled(person, file)


def test_an_agents_correction_and_dispute_are_offered_once_approved(person, desk, api):
    file, agent = follow(person, api), Agent(desk, "codex")
    correction = agent.propose_replacement(rule(person).id, Draft(text=NEW)).memory
    dispute = agent.dispute(rule(person, "pnpm").id, "We left it.").memory
    assert person.write_backs([rule(person), rule(person, "pnpm")]) == []

    person.write_back(*person.write_backs(person.approve(correction, dispute).corrected))

    assert file.read_text() == f"# Rules\n\n- {NEW}\n- Indent with tabs.\n"
    assert rule(person, "tabs").place == "4"
    assert_settled(person, file)


@pytest.mark.parametrize("text", [NEW, "The pool size is 40.", ""])
def test_other_branches_and_work_trees_propose_nothing(person, api, elsewhere, text):
    file = follow(person, api)
    commit(api)
    git(api, "branch", "behind")
    git(api, "worktree", "add", "-b", "beside", api.parent / "beside")
    git(api, "switch", "-c", "ahead")
    person.sync()
    old = rule(person)
    done = person.rewrite(old, Draft(text=text)) if text else person.mark_stale(old)
    person.write_back(*person.write_backs(done.corrected))
    commit(api)

    for branch in ("behind", "ahead"):
        git(api, "switch", branch)
        person.sync()
        assert person.queue() == []
    beside = elsewhere(api.parent / "beside")
    assert beside.write_backs([old])[0].diff
    git(api.parent / "beside", "merge", "ahead")
    beside.sync()
    assert (beside.queue(), beside.write_backs([old])) == ([], [])
    assert_settled(person, file)


def test_documents_and_the_shared_file_are_not_written(person, api):
    person.add_documents([saved(api / "guide.md", f"{OLD}\n")], Options(approve=True))
    person.share([note(person, "Use pnpm.")])
    assert correct(person) == correct(person, words="pnpm") == []


@pytest.mark.parametrize("seed", range(4))
def test_importing_the_written_file_gives_the_same_rules(person, api, seed):
    dice = random.Random(seed)
    shapes = ["- {}", "* [ ] {}", "{}", "> {}", "1. {}\n1. {}", "+ {}\n  {}", "{}:\n- {}\n    * {}"]
    shapes += ["## {}", "<!-- {} -->", "| {} |\n|--|\n| {} |", "{}:\n~~~\n{}\n~~~"]
    pieces = [
        "",
        "`a`",
        "\nb",
        "\n\nmore",
        "\n- more",
        "\n# more",
        "\n---",
        " @a.md",
        "<!--",
        ":",
    ]
    words = (f"Rule {number}" for number in range(10_000))
    blocks = (dice.choice(shapes).format(*islice(words, 3)) for _ in range(14))
    file = follow(person, api, "\n\n".join(blocks) + "\n")

    def read():
        notes = markdown_to_memories.read(file.read_text(), file)
        return [(it.draft.text.split(), it.context) for it in notes]

    written = 0
    for memory in person.at_rows(person.browse()) * 4:
        before, memory = read(), person.get(memory.id)
        word = dice.choice(re.findall(r"Rule \d+", memory.text))
        text = memory.text.replace(word, next(words) + dice.choice(pieces), 1)
        done = person.edit(memory, edit=Edit(text=text))
        (planned,) = person.write_backs(done.corrected)
        if planned.problem:
            person.undo(done)
            continue
        person.write_back(planned)
        written += 1
        old = memory.text.split()
        assert read() == [(text.split() if it == old else it, under) for it, under in before]
        assert "@" not in file.read_text() or "~~~" in file.read_text()
    assert written >= 3
    assert_settled(person, file)


def test_the_command_line_says_how_to_mend_previews_and_writes(cli, api):
    file, cli.folder = saved(api / "CLAUDE.md", PAGE), api
    cli.run("import", "CLAUDE.md", "--approve")
    ids = {line["text"]: line["id"][:8] for line in cli.exported()}
    pool, pnpm = ids[OLD], ids["Use pnpm."]

    assert f"-- {OLD}\n+- {NEW}\n" in cli.run("edit", pool, NEW, "--dry-run").stdout
    assert NEW not in [line["text"] for line in cli.exported()]
    assert f"memdesk edit {pool} --write-back" in cli.run("edit", pool, NEW).stdout
    cli.run("edit", pool, "--write-back", person=False, expect=3)
    cli.run("remember", "Use bun.", "--replaces", pnpm, "--write-back", person=False, expect=3)
    assert file.read_text() == PAGE

    assert cli.json("edit", pool, "--write-back")["files"][0]["file"] == "CLAUDE.md"
    cli.run("remember", "Use bun.", "--replaces", pnpm, "--write-back")
    cli.run("stale", ids["Indent with tabs."], "--write-back")
    assert "by hand" in cli.run("edit", pool, "# Pools", "--write-back", expect=1).stderr
    assert file.read_text() == f"# Rules\n\n- Use bun.\n- {NEW}\n"
    cli.run("expire", pool, "--write-back")
    assert file.read_text() == "# Rules\n\n- Use bun.\n"
    assert cli.json("review")["items"] == []


@pytest.mark.parametrize("how", ["erase", "purge", "mask"])
def test_undo_does_not_write_back_what_was_erased_since(person, desk, api, how):
    value = password()
    file = follow(person, api, f"- Log in to staging as {value} first.\n")
    old = rule(person, "staging")
    correction = Agent(desk, "codex").propose_replacement(old.id, Draft(text=NEW)).memory
    undo = person.write_back(*person.write_backs(person.approve(correction).corrected))

    if how == "erase":
        person.erase(value)
    elif how == "purge":
        person.purge(person.get(old.id))
    else:
        plant(desk, person, f"DB_PASSWORD={value}")
        person.upkeep.rescan()
        person.mask(person.findings()[0])

    with pytest.raises(ChangedMeanwhile, match="erased since"):
        person.write_back(undo)
    assert file.read_text() == f"- {NEW}\n"


@pytest.mark.parametrize("gap", ["", "\n"])
@pytest.mark.parametrize("place", [0, 1, 3])
def test_retiring_part_of_a_long_list_keeps_its_lead_in(person, api, place, gap):
    items = [f"- Mind rule {number}, {'and so on, ' * 30}to the end.\n" for number in range(4)]
    file = follow(person, api, f"In this service:\n{gap}{''.join(items)}")

    person.write_back(*correct(person, "", f"rule {place}"))

    del items[place]
    assert file.read_text() == f"In this service:\n{gap}{''.join(items)}"
    assert_settled(person, file)
