"""A memory means what its file meant, and those that were cut differently are mended as one."""

from pathlib import PurePath

import pytest

from memdesk.core.errors import NotAllowed
from memdesk.core.imports.formats import markdown_to_memories
from memdesk.core.imports.formats.source_entries import Note
from memdesk.core.memories.duplicates_and_conflicts import compare
from memdesk.core.model import Draft, Edit
from memdesk.core.model.queries import Filters
from memdesk.core.model.review import Relation
from tests.imports.samples import bring, saved
from tests.support import in_use, password, queued


def told(text):
    notes = markdown_to_memories.read(text, PurePath("AGENTS.md"))
    return [f"{it.context}|{it.draft.text}" for it in notes if isinstance(it, Note)]


def waiting(person):
    person.sync()
    return person.at_rows(person.queue())


@pytest.mark.parametrize("others", [1, 60])
@pytest.mark.parametrize(
    "form",
    [
        "<good>\n- Lint\n</good>\n<HERON>\n{}</HERON>",
        '<rule when="a > HERON">\n\n{}\n</rule>',
        "<rules>\n<HERON>\n## Git\n{}</HERON>\n</rules>",
        "<details>\n<summary><b>HERON</b></summary>\n\n{}\n</details>",
        "<details open><summary>\nHERON\n</summary>\n\n{}\n</details>",
        "HERON holds for these.\n\n<list>\n{}</list>",
        "<HERON>\n{}",
        "HERON holds here. It caused outages.\n\n{}",
        "HERON holds here.\n\nFor example:\n{}",
        "HERONは禁止です。\n\n{}",
        "> HERON\n\n{}",
        "Do\n- Lint\n❌ HERON\n{}",
        "HERON, for all of these:\n\n**Git**\n- Rebase\n\n**Data**\n{}",
        "HERON, for all of these:\n\n## Git\n- Rebase\n\n## Data\n{}",
        "- HERON:\n{}",
        "## Bans\nHERON holds here.\n### Git\n{}",
        "- Keep to HERON:\n\n## Git\n{}",
        "# =====\n# What HERON means, in\n# two lines\n# =====\n{}",
        "HERON\n- Rebase\n```\ngit rebase\n```\n{}",
    ],
)
def test_what_encloses_or_leads_into_a_list_stays_with_each_item(form, others):
    items = "".join(
        f"- Leave the table number {n} as it is, whatever happens\n" for n in range(others)
    )

    memories = told("# Top\n" + form.format(f"{items}- Drop it\n") + "\n\n# Next\n- Unrelated")

    assert all("HERON" in it for it in memories if "the table" in it or "Drop it" in it)
    assert sum("Drop it" in it for it in memories) == 1
    assert max(map(len, memories)) < 1000 and "HERON" not in memories[-1]


@pytest.mark.parametrize("marker", ["・", "→ ", "(1) ", "１．", "1、", "a) ", "① "])
def test_a_list_keeps_its_lead_in_however_it_is_typed(marker):
    (memory,) = told(f"次は禁止です。\n\n{marker}one\n\n{marker}two")
    assert all(word in memory for word in ("禁止", "one", "two"))


def test_a_tag_ends_where_it_is_closed_and_its_indentation_makes_no_code():
    text = "<a>\n    <b>\n        - one\n        - two</b>\n    - three\n</a>\n- four"
    assert told(text) == ["<a> > <b>|one", "<a> > <b>|two", "<a>|three", "None|four"]


def test_a_label_above_an_empty_section_is_not_lost():
    assert told("Ask first. Then do these:\n\n## Later") == ["None|Ask first. Then do these:"]


def test_a_tag_in_code_is_code():
    assert told("```\n<a>\n```\n\n# B\n- one\n\n</a>")[1] == "B|one"


@pytest.mark.parametrize("body", ["```\nrun(a + b)\n```", "| a |\n|---|\n| run(a + b) |"])
@pytest.mark.parametrize("lead", ["**Wrong:** by hand", "Falsch.", "- Wrong", "1. Wrong:"])
def test_code_and_tables_keep_what_stands_before_them(lead, body):
    (memory,) = told(f"{lead}\n\n{body}")
    assert lead[2:] in memory and "run(a + b)" in memory


def test_a_procedure_is_one_memory_whatever_stands_between_its_steps():
    steps, after = told(
        "1. Stop\n\n```\nstop\n```\n\nWait.\n\n2. Migrate\n- all\n3. Start\n\nLater."
    )
    assert all(it in steps for it in ("1. Stop", "Wait.", "2. Migrate", "- all", "3. Start"))
    assert after == "None|Later."


def test_a_very_long_procedure_keeps_its_numbers():
    memories = told("".join(f"{n}. Do the thing that comes at place {n}\n" for n in range(1, 200)))
    assert len(memories) > 1
    assert all(f"{n}. Do the thing that comes at place {n}" in "".join(memories) for n in (1, 99))


def test_a_greeting_is_left_out_and_the_introduction_burdens_no_rule():
    text = "# Shop\n\nWelcome to the repository!\n\nIt sells hats.\n\n## Git\n- Rebase"
    assert told(text) == ["Shop|It sells hats.", "Shop > Git|Rebase"]


def test_the_parts_of_one_list_are_no_duplicates(person, api):
    rule = "- Restart the primary database server of the {} region during working hours\n"
    rules = "".join(rule.format(f"north{'x' * n}") for n in range(20))
    bring(person, saved(api / "AGENTS.md", f"Never do any of these things.\n\n{rules}"))

    first, *rest = waiting(person)

    assert rest and {compare(first, it, 1).relation for it in rest} == {Relation.RELATED}
    assert compare(first, first, 1).relation is Relation.DUPLICATE


OLD = ["Never do these.", "Push to main", "Skip lint", "Drop tables", "Use rsync"]
BANS = "Never do these.\n- Push to main\n- Skip lint\n- Drop tables"
FILE = f"{BANS}\n\n# Db\n<old>\n- Use rsync\n</old>\n"


@pytest.fixture
def cut_small(person, desk, api, monkeypatch):
    """Imports the file line by line, as an earlier version did. Returns its memories by text."""

    def by_line(*_):
        return [Note(line=n, draft=Draft(text=text)) for n, text in enumerate(OLD, 1)]

    def run(decide=lambda memories: None, names=("AGENTS.md",), approve=True):
        with monkeypatch.context() as earlier:
            earlier.setattr(markdown_to_memories, "read", by_line)
            bring(person, *(saved(api / name, FILE) for name in names), approve=approve)
            found = waiting(person) or [hit.memory for hit in person.search("").hits]
            decide({memory.text: memory for memory in found})
        with desk.database.write() as db:
            db.execute("UPDATE source_copies SET signature = NULL")

    return run


def test_old_memories_are_mended_by_one_decision_that_can_be_undone(person, api, cut_small):
    cut_small(lambda old: person.edit(old["Skip lint"], edit=Edit(stops=("git commit -n",))))

    (group,) = waiting(person)
    assert in_use(person) == sorted(OLD)
    person.undo(person.approve(group))
    assert in_use(person) == sorted(OLD)
    assert person.approve_all(person.from_source(Filters(source="AGENTS.md"))).count == 1

    hits = {(it.memory.text, it.memory.context, it.memory.stops) for it in person.search("").hits}
    assert hits == {(BANS, None, ("git commit -n",)), ("Use rsync", "Db > <old>", ())}
    assert (bring(person, api / "AGENTS.md").added, queued(person)) == (0, [])


def test_a_rejected_mend_changes_nothing_and_does_not_return(person, api, cut_small):
    cut_small()
    person.reject(*waiting(person))

    bring(person, saved(api / "AGENTS.md", f"\n{FILE}"), approve=True)

    assert (queued(person), in_use(person)) == ([], sorted(OLD))


@pytest.mark.parametrize(
    ("decision", "stays"),
    [("edit", "Lint later"), ("mark_stale", None), ("purge", None)],
)
def test_a_mend_leaves_out_what_a_person_has_settled(person, api, cut_small, decision, stays):
    options = {"edit": Edit(text=stays)} if decision == "edit" else {}
    cut_small(lambda old: getattr(person, decision)(old["Skip lint"], **options))

    (group,) = waiting(person)
    person.approve(group)
    bring(person, saved(api / "AGENTS.md", f"\n{FILE}"))

    mended = [BANS.replace("- Skip lint\n", ""), "Use rsync", *filter(None, [stays])]
    assert (queued(person), in_use(person)) == ([], sorted(mended))


def test_a_rejected_item_stays_out_for_good_but_a_rejected_lead_in_leads(person, api, cut_small):
    def decide(old):
        person.reject(old.pop("Skip lint"), old.pop("Never do these."))
        person.approve(*old.values())

    cut_small(decide, approve=False)
    person.approve(*waiting(person))
    saved(api / "AGENTS.md", FILE.replace("Drop tables", "Drop any tables"))
    person.approve(*waiting(person))

    assert in_use(person) == ["Never do these.\n- Push to main\n- Drop any tables", "Use rsync"]


def test_a_rejected_rule_stays_out_though_its_tag_is_now_read(person, api, cut_small):
    def decide(old):
        person.reject(old.pop("Use rsync"))
        person.approve(*old.values())

    cut_small(decide, approve=False)
    saved(api / "AGENTS.md", FILE.replace("old>", "never>"))

    assert queued(person) == [BANS]


@pytest.mark.parametrize(("text", "mend"), [("Skip lint", BANS), ("Use rsync", "Use rsync")])
def test_the_mend_of_a_locked_memory_waits_until_it_is_unlocked(person, cut_small, text, mend):
    cut_small(lambda old: person.lock(old[text]))
    person.approve(*waiting(person))
    (left,) = waiting(person)
    assert left.text == mend
    with pytest.raises(NotAllowed, match="locked"):
        person.approve(left)

    person.unlock(person.search(text).hits[0].memory)
    person.approve(left)

    hits = {(it.memory.text, it.memory.context) for it in person.search("").hits}
    assert hits == {(BANS, None), ("Use rsync", "Db > <old>")}


def test_a_memory_that_is_locked_while_the_mend_waits_is_not_replaced(person, cut_small):
    cut_small()
    (group,) = waiting(person)
    person.lock(person.search("lint").hits[0].memory)

    person.approve(group)

    assert (queued(person), in_use(person)) == ([BANS], sorted(OLD))


def test_a_mend_brings_back_no_erased_word(person, cut_small):
    cut_small(lambda old: person.erase("op tables"))
    assert "Drop tables" not in "".join(person.upkeep.export())

    person.approve(*waiting(person))

    assert "Drop tables" not in "".join(person.upkeep.export())
    assert "Never do these.\n- Push to main\n- Skip lint" in in_use(person)


def test_rules_that_are_now_read_together_with_a_secret_stay_as_they_are(person, api, cut_small):
    cut_small()
    saved(api / "AGENTS.md", FILE.replace("these.", f"these. DB_PASSWORD={password()}"))

    assert (queued(person), in_use(person)) == (["Use rsync"], sorted(OLD))


@pytest.mark.parametrize("lead_in", ["", "Never do these.\n"])
@pytest.mark.parametrize("holder", ["- DB_PASSWORD={}", "- Log in\n  - DB_PASSWORD={}"])
def test_a_secret_in_a_bullet_costs_only_that_bullet(person, api, lead_in, holder):
    secret = password()
    text = f"{lead_in}- Push to main\n{holder.format(secret)}\n- Skip lint\n"

    report = bring(person, saved(api / "AGENTS.md", text), approve=True)

    together = [f"{lead_in}- Push to main\n- Skip lint"]
    assert in_use(person) == (together if lead_in else ["Push to main", "Skip lint"])
    assert (report.refused, secret in "".join(person.upkeep.export())) == (1, False)


def test_a_secret_in_a_step_keeps_the_whole_procedure_out(person, api):
    text = f"To deploy:\n1. Build\n2. Set DB_PASSWORD={password()}\n3. Push\n"

    report = bring(person, saved(api / "AGENTS.md", text), approve=True)

    assert (report.refused, in_use(person)) == (1, [])


def test_what_still_waited_is_proposed_whole(person, cut_small):
    cut_small(approve=False)
    assert [(it.text, it.context) for it in waiting(person)] == [
        (BANS, None),
        ("Use rsync", "Db > <old>"),
    ]


def test_two_files_that_share_their_memories_are_both_mended(person, cut_small):
    cut_small(names=("AGENTS.md", "CLAUDE.md"))
    person.approve(*waiting(person))
    assert (queued(person), in_use(person)) == ([], [BANS, "Use rsync"])
