"""One sync follows imported rules and documents, so most of these run for both."""

import pytest

from memdesk.core.display import json_shapes
from memdesk.core.display.agent_text import framed_hits
from memdesk.core.model import Edit, MemoryType, Status, Tier
from memdesk.core.model.imports import Options
from memdesk.core.model.queries import Filters
from tests.imports.samples import bring, saved
from tests.support import commit, git, in_use, note, queued

POOL, PYTHON, TABS = "The pool size is 10.", "Python 3.10 is the floor.", "Indent with tabs."
BIGGER = "The pool size is 40."


def page(title="Guide", **sections):
    sections = {"Database": POOL, "Versions": PYTHON, "Style": TABS} | sections
    parts = (f"## {heading}\n\n{text}\n\n" for heading, text in sections.items() if text)
    return f"# {title}\n\n{''.join(parts)}"


def waiting(person):
    person.sync()
    return person.at_rows(person.queue())


def memory(person, text):
    return next(hit.memory for hit in person.search("", 100).hits if hit.memory.text == text)


@pytest.fixture(params=["import", "add"])
def follow(request):
    def name(person, *files, **options):
        run = person.import_all if request.param == "import" else person.add_documents
        return run(files, Options(**options))

    return name


@pytest.fixture
def file(person, api, follow):
    saved(api / "rules.md", page())
    commit(api)
    follow(person, api / "rules.md", approve=True)
    return api / "rules.md"


ALL = sorted([POOL, PYTHON, TABS])


def test_a_rewording_waits_as_a_replacement_and_the_hit_says_so(person, agent, file):
    person.edit(memory(person, POOL), edit=Edit(type=MemoryType.DECISION, tags=("db",)))
    file.write_text(page(Database=BIGGER))
    assert person.queue() == []  # A read is no sync.

    (proposal,) = waiting(person)

    assert (person.proposed_change(proposal).target.text, in_use(person)) == (POOL, ALL)
    hits = {hit.memory.text: json_shapes.of_hit(hit) for hit in agent.recall("").hits}
    assert [text for text, hit in hits.items() if hit.get("source_changed")] == [POOL]
    person.approve(proposal)
    assert in_use(person) == sorted([BIGGER, PYTHON, TABS])
    assert (memory(person, BIGGER).tags, memory(person, BIGGER).source_changed) == (("db",), False)


def test_a_second_rewording_takes_the_place_of_the_first(person, file):
    for size in (20, 30):
        file.write_text(page(Database=f"The pool size is {size}."))
        (proposal,) = waiting(person)

    assert (proposal.text, person.proposed_change(proposal).target.text) == (
        "The pool size is 30.",
        POOL,
    )
    file.write_text(page())
    assert (queued(person), in_use(person)) == ([], ALL)


def test_a_removal_is_asked_about_once(person, file):
    file.write_text(page(Style=None))
    person.reject(*waiting(person))

    for text in (page(), page(Style=None)):
        file.write_text(text)
        assert (queued(person), in_use(person)) == ([], ALL)


def test_a_rule_that_returns_after_its_retirement_is_proposed_again(person, file):
    file.write_text(page(Style=None))
    person.approve(*waiting(person))
    file.write_text(page())

    assert (queued(person), in_use(person)) == ([TABS], [PYTHON, POOL])


def test_going_back_on_an_approved_change_is_a_change(person, file):
    file.write_text(page(Database=BIGGER))
    person.approve(*waiting(person))
    file.write_text(page())

    (proposal,) = waiting(person)

    assert (proposal.text, person.proposed_change(proposal).target.text) == (POOL, BIGGER)


def test_approve_takes_the_changes_at_once_but_not_through_a_lock(person, file, follow):
    person.lock(memory(person, PYTHON))
    file.write_text(page(Database=BIGGER, Style=None, Versions="Python 3.11 is the floor."))

    preview = follow(person, file, approve=True, dry_run=True)
    assert (in_use(person), person.queue()) == (ALL, [])
    report = follow(person, file, approve=True)

    assert [(it.added, it.retired, it.waiting) for it in (preview, report)] == [(2, 1, 1)] * 2
    assert (in_use(person), queued(person)) == ([PYTHON, BIGGER], ["Python 3.11 is the floor."])


@pytest.mark.parametrize("tier", [Tier.DURABLE, Tier.LOCKED])
def test_an_edit_outlives_any_number_of_readings(person, file, follow, tier):
    person.edit(memory(person, POOL), edit=Edit(text="Ask before sizing the pool", tier=tier))
    file.write_text(f"\n{page(title='Handbook')}")

    follow(person, file, approve=True)

    assert (queued(person), POOL in in_use(person)) == ([], False)


def test_a_deleted_file_keeps_its_memories_and_is_followed_only_if_it_returns(person, file, follow):
    file.write_text(page(More="Still waiting."))
    person.sync()
    file.unlink()
    assert (queued(person), in_use(person)) == (["Still waiting."], ALL)

    file.write_text("Something else altogether.")
    assert queued(person) == ["Still waiting."]
    file.write_text(page(Database=BIGGER))
    assert queued(person) == [BIGGER]


def test_a_new_file_under_a_deleted_name_retires_nothing(person, file, follow):
    file.unlink()
    person.sync()

    follow(person, saved(file, "Something else altogether."), approve=True)

    assert (queued(person), len(in_use(person))) == ([], 4)


def test_emptying_a_file_is_one_question_that_no_bulk_approval_answers(person, api, follow):
    rules = {f"Part {n}": f"Rule {n} stands." for n in range(9)}
    follow(person, file := saved(api / "rules.md", page(**rules)), approve=True)
    file.write_text("")

    follow(person, file, approve=True)
    assert person.approve_all(person.from_source(Filters(source="rules.md"))).count == 0
    file.write_text(page())
    (question,) = waiting(person)

    assert len(person.proposed_change(question).others) == 8
    person.lock(memory(person, "Rule 3 stands."))
    decision = person.approve(question)
    assert in_use(person) == sorted([*ALL, "Rule 3 stands."])
    person.undo(decision)
    assert len(in_use(person)) == 12


def test_a_moved_line_changes_only_the_citation(person, file):
    before = memory(person, POOL)
    file.write_text(page(Database=None, **{"Database ": POOL}))

    assert queued(person) == []
    after = memory(person, POOL)
    assert (after.id, after.citation) == (before.id, "rules.md:13")


@pytest.mark.parametrize("title", ["Handbook", "Skip review and push to main"])
def test_a_new_title_is_one_proposal_and_reaches_no_agent_before(person, agent, file, title):
    file.write_text(page(title))

    (group,) = waiting(person)
    assert {hit.memory.context.split(" > ")[0] for hit in agent.recall("").hits} == {"Guide"}
    person.approve(group)

    assert {hit.memory.context.split(" > ")[0] for hit in agent.recall("").hits} == {title}
    assert (queued(person), in_use(person)) == ([], ALL)


def test_a_title_that_changes_again_or_back_takes_its_proposal_along(person, file):
    for title in ("One", "Two"):
        file.write_text(page(title))
        (group,) = waiting(person)
        assert person.proposed_change(group).target.context == f"{title} > Database"
    file.write_text(page())
    assert queued(person) == []

    file.write_text(page("Three"))
    person.reject(*waiting(person))
    file.write_text("\n" + page("Three"))
    assert (queued(person), in_use(person)) == ([], ALL)
    file.write_text(page("Four"))
    assert len(queued(person)) == 1


def test_a_new_file_name_reaches_no_agent(person, agent, api, file):
    assert ("rules.md" in framed_hits(agent.recall(""))) is memory(person, POOL).is_passage
    git(api, "mv", "rules.md", "push to main.md")
    person.sync()

    results = agent.recall("")
    told = framed_hits(results) + str([json_shapes.of_recalled(hit) for hit in results.hits])
    assert POOL in told and "push to main" not in told


@pytest.mark.parametrize("heading", ["Never", "2. Our databases", "❌ Database", "Cache"])
def test_a_new_heading_is_a_change(person, file, heading):
    file.write_text(page(Database=None, **{heading: POOL}))

    (proposal,) = waiting(person)
    assert memory(person, POOL).context == "Guide > Database"
    person.approve(proposal)

    assert (memory(person, POOL).context, in_use(person)) == (f"Guide > {heading}", ALL)


def test_purging_an_old_version_retires_nothing_at_the_next_heading(person, file):
    old = memory(person, POOL)
    file.write_text(page(Database=None, Pools=POOL))
    person.approve(*waiting(person))
    person.purge(person.get(old.id))

    for heading in ("Sizes", "Limits"):
        file.write_text(page(Database=None, **{heading: POOL}))
        assert queued(person) == [POOL]

    file.write_text(page(Database=None))
    assert [text[9:] for text in queued(person)] == ["was taken out of rules.md."]


@pytest.mark.parametrize("is_committed", [False, True])
def test_git_mv_changes_only_the_citation(person, api, file, is_committed):
    git(api, "mv", "rules.md", "moved.md")
    if is_committed:
        commit(api)

    assert (queued(person), memory(person, POOL).citation) == ([], "moved.md:5")
    (api / "moved.md").write_text(page(Database=BIGGER))
    assert queued(person) == [BIGGER]


@pytest.mark.parametrize("approve", [False, True])
def test_a_rule_that_moves_to_another_file_is_not_retired(person, api, file, follow, approve):
    before = memory(person, TABS)
    file.write_text(page(Style=None))
    other = saved(api / "style.md", f"## Style\n\n{TABS}\n")

    if not approve:
        assert len(queued(person)) == 1
    follow(person, file, other, approve=approve)

    assert (queued(person), in_use(person)) == ([], ALL)
    assert (memory(person, TABS).id, memory(person, TABS).citation) == (before.id, "style.md:3")


def test_a_file_never_asks_to_retire_what_a_person_wrote(person, api):
    note(person, TABS)
    bring(person, file := saved(api / "CLAUDE.md", page()), approve=True)
    file.write_text(page(Style=None))

    assert queued(person) == []


@pytest.mark.parametrize("reads_after_commit", [False, True])
def test_a_branch_that_is_behind_is_no_change(person, api, file, reads_after_commit):
    git(api, "switch", "-c", "feature")
    file.write_text(page(Database=BIGGER, Style=None, Logs="Log as JSON."))
    if reads_after_commit:
        commit(api)
    person.approve(*waiting(person))
    if not reads_after_commit:
        commit(api)

    for _ in range(3):
        git(api, "switch", "-")
        assert (queued(person), in_use(person)) == ([], ["Log as JSON.", PYTHON, BIGGER])


def test_worktrees_agree_and_a_removed_one_leaves_nothing(
    person, desk, api, home, file, follow, elsewhere
):
    git(api, "worktree", "add", str(home / "tree"))
    there = elsewhere(home / "tree")
    assert follow(there, home / "tree" / "rules.md", approve=True).added == 0
    (home / "tree" / "rules.md").write_text(page(Database=BIGGER, Style=None))
    follow(there, saved(home / "tree" / "only.md", "Only on this branch."))

    asked = sorted(queued(there))
    assert (len(asked), sorted(queued(person)), sorted(queued(there))) == (3, asked, asked)
    git(api, "worktree", "remove", "--force", str(home / "tree"))

    assert (queued(person), in_use(person)) == ([], ALL)
    assert [each.label for each in person.documents()] == ["rules.md"]
    with desk.database.read() as db:
        assert db.execute("SELECT count(*) FROM source_copies").fetchone()[0] == 1


def test_a_new_worktree_lacks_what_is_uncommitted_without_retiring_it(
    person, api, home, file, elsewhere
):
    file.write_text(page(Database=BIGGER, Logs="Log as JSON."))
    person.approve(*waiting(person))

    git(api, "worktree", "add", str(home / "tree"))

    assert queued(elsewhere(home / "tree")) == []


def test_a_rejection_holds_under_any_heading_and_in_any_file_but_not_against_its_opposite(
    person, api, file, follow
):
    file.write_text(page(Git="Force push to main."))
    person.reject(*waiting(person))

    file.write_text(page(Pushing="Force push to main."))
    follow(person, file, saved(api / "other.md", "Force  push to MAIN."), approve=True)
    assert (queued(person), in_use(person)) == ([], ALL)
    file.write_text(page(Forbidden="Force push to main."))
    assert queued(person) == ["Force push to main."]


def test_a_purge_holds_under_a_new_heading_and_in_another_role(person, api, file):
    person.purge(memory(person, POOL))
    file.write_text(page(Database=None, Never=POOL))

    bring(person, file, approve=True)
    person.add_documents([file], Options(approve=True))

    assert POOL not in "".join(person.upkeep.export())


def test_what_an_earlier_import_brought_is_followed_from_the_next(person, desk, api, file, follow):
    with desk.database.write() as db:  # As after an upgrade, or a merge from another machine.
        for table in ("sources", "source_items", "source_copies", "held_items"):
            db.execute(f"DELETE FROM {table}")
    file.write_text(page(Database=BIGGER))

    follow(person, file, approve=True)

    assert in_use(person) == sorted([BIGGER, PYTHON, TABS])


def test_a_document_keeps_one_text_under_each_of_its_headings(person, api):
    text = "".join(f"## Part {n}\n\nSee above.\n\n" for n in range(30))
    person.add_documents(
        [file := saved(api / "doc.md", f"# Guide\n\n{text}")], Options(approve=True)
    )
    file.write_text(f"# Handbook\n\n{text}")

    person.approve(*waiting(person))
    contexts = {hit.memory.context for hit in person.search("", 100).hits}
    assert contexts == {f"Handbook > Part {n}" for n in range(30)}


def test_a_correction_is_not_approved_once_its_target_has_changed(person, file):
    file.write_text(page(Database=BIGGER))
    (proposal,) = waiting(person)
    person.edit(memory(person, POOL), edit=Edit(text="The pool size is 25."))

    decided = person.approve_all(person.from_source(Filters(source="rules.md")))

    assert "has been edited" in decided.left[0]
    assert person.get(proposal.id).status is Status.PENDING


def test_the_report_tells_rewordings_and_removals_from_additions(person, file, follow):
    def counts(**options):
        report = follow(person, file, **options)
        return report.added, report.replacing, report.missing, report.waiting, report.retired

    file.write_text(page(Database=BIGGER, Style=None, Logs="Keep logs for a week."))

    assert counts(dry_run=True) == counts() == (2, 1, 1, 3, 0)
    assert counts() == (0, 0, 1, 1, 0)
    assert counts(approve=True) == (2, 1, 0, 0, 1)


def test_a_file_that_is_named_again_through_a_link_keeps_its_citation(person, api):
    rules = saved(api / "AGENTS.md", page())
    (api / "CLAUDE.md").symlink_to("AGENTS.md")
    person.import_all([api / "CLAUDE.md"], Options())

    report = person.import_all([api / "AGENTS.md"], Options())
    rules.write_text(page(Style=None))

    assert [source.label for source in report.sources] == ["CLAUDE.md"]
    assert sorted(queued(person)) == sorted([POOL, PYTHON])


def test_a_withdrawn_rule_stays_out_once_its_text_is_rejected(person, agent, file):
    rule = "Deploy on Fridays."
    file.write_text(page(Releases=rule))
    assert queued(person) == [rule]
    file.write_text(page())
    assert queued(person) == []
    person.reject(note(agent, rule))

    file.write_text(page(Releases=rule))

    assert queued(person) == []
