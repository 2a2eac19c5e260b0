"""The same thing, done on two machines that have not yet merged."""

from datetime import UTC, datetime

import pytest

from memdesk.core import model
from memdesk.core.model import Claim, Edit, Statement, Status
from memdesk.core.model.imports import Options
from memdesk.core.model.queries import Question
from tests.sharing.machines import sync
from tests.support import files_holding, found, note, queued, repository


@pytest.fixture
def pair(machine):
    return machine("laptop"), machine("server")


@pytest.mark.parametrize("approve", [False, True])
def test_a_file_imported_on_both_is_recalled_once(pair, home, approve):
    (file := home / "CLAUDE.md").write_text("# Otters\n\n- otter one\n- otter two\n")
    pair[0].import_all([file], Options(approve=True))
    pair[1].import_all([file], Options(approve=approve))

    report = pair[0].take(pair[1])
    sync(*pair)

    assert (report.twins, report.waiting) == (2, 0)
    for each in pair:
        assert (sorted(found(each.search("otter"))), queued(each)) == (
            ["otter one", "otter two"],
            [],
        )
        assert each.import_all([file], Options()).added == 0
    assert pair[0].records("memory") == pair[1].records("memory")


def test_only_exact_copies_are_folded(pair):
    note(pair[0], "run with -d"), note(pair[1], "run with -D")
    note(pair[0], "run it"), note(pair[1], "run it", tags=("ci",))

    assert pair[0].take(pair[1]).twins == 0


@pytest.mark.parametrize("change", ["edit", "lock"])
def test_a_change_to_a_copy_outlives_its_folding_elsewhere(pair, clock, change):
    laptop, server = pair
    note(laptop, "pool size is 10")
    clock.advance(hours=1)
    copy = note(server, "pool size is 10")
    assert laptop.take(server).twins == 1
    server.edit(copy, edit=Edit(text="pool size is 40")) if change == "edit" else server.lock(copy)

    sync(*pair)

    for each in pair:
        assert queued(each) == ["pool size is 40"] * (change == "edit")
        assert each.own(copy).is_locked == (change == "lock")


@pytest.mark.parametrize("first", [0, 1])
def test_a_text_rejected_on_one_leaves_the_queue_of_both(pair, first):
    laptop, server = pair
    laptop.reject(note(laptop.agent, "use npm"), reason="pnpm")
    twin, _ = note(server.agent, "Use  NPM"), note(server.agent, "use yarn")

    pair[first].take(pair[1 - first])

    assert queued(pair[first]) == ["use yarn"]
    sync(*pair)
    server.restore(server.own(twin))
    sync(*pair)
    assert [each.own(twin).status for each in pair] == [Status.PENDING] * 2


def test_a_tombstone_does_not_undo_a_persons_approval_of_its_twin(pair):
    laptop, server = pair
    laptop.reject(note(laptop.agent, "use npm"))
    twin = note(server.agent, "use npm")
    laptop.take(server)
    server.approve(twin)

    sync(*pair)

    assert [(found(each.search("npm")), queued(each)) for each in pair] == [(["use npm"], [])] * 2


@pytest.mark.parametrize("months", [(5, 7), (7, 5), (5, 5)])
def test_two_updates_of_a_fact_leave_one_value_for_each_day(pair, clock, months):
    def day(month):
        return datetime(2025, month, 1, tzinfo=UTC)

    claim = Claim(statement=Statement.of("api", "owner", "a"), valid_from=day(3))
    fact = pair[0].assert_fact(claim).memory
    sync(*pair)
    for each, value, month in zip(pair, "bc", months, strict=True):
        clock.advance(hours=1)
        each.update_fact(each.own(fact), model.updated_claim(fact, value, day(month), None))
    sync(*pair)
    pair[0].approve(*pair[0].waiting())
    sync(*pair)

    for each, month in ((each, month) for each in pair for month in (4, 6, 8)):
        values = [it.statement.value for it in each.facts(Question(valid_at=day(month)))]
        assert values == ["a" if month < months[1] else "c"]


def test_a_purge_takes_the_folded_copy_with_it(pair, home):
    for each in pair:
        note(each, "walrus")
    sync(*pair)
    laptop, server = pair

    assert laptop.purge(laptop.search("walrus").hits[0].memory).copies == ()
    server.take(laptop)

    assert files_holding(home, "walrus") == []


def test_a_copy_that_was_brought_back_outlives_the_purge_of_its_original(pair, clock):
    laptop, server = pair
    first = note(laptop, "walrus")
    clock.advance(hours=1)
    copy = note(server, "walrus")
    sync(*pair)
    laptop.edit(laptop.restore(laptop.own(copy)).memory, edit=Edit(text="otter"))
    laptop.purge(laptop.own(first))

    server.take(laptop)

    assert found(server.search("")) == ["otter"]


def test_copies_that_each_gave_way_to_the_other_leave_one_in_use(pair):
    copies = [note(each.agent, "use pnpm") for each in pair]
    sync(*pair)
    for each, order in zip(pair, (copies, copies[::-1]), strict=True):
        each.approve(*map(each.own, order))

    sync(*pair)

    assert [(found(each.search("")), queued(each)) for each in pair] == [(["use pnpm"], [])] * 2


def test_three_copies_name_the_first_in_any_order(machine, clock):
    machines, copies = [machine(name) for name in "abc"], []
    for each in machines:
        clock.advance(hours=1)
        copies.append(note(each, "use pnpm"))
    first, second, third = machines

    third.take(second), third.take(first)

    assert [third.own(copy).superseded_by for copy in copies] == [None, *[copies[0].id] * 2]


KEPT, OLD, NEW = ["Indent with tabs.", "Use pnpm."], "The pool size is 10.", "The pool size is 40."


def rules(*texts):
    return "".join(f"- {text}\n" for text in (*KEPT, *texts))


@pytest.fixture
def followers(machine, home):
    folder = repository(home / "api")
    (folder / "rules.md").write_text(rules(OLD))
    pair = machine("laptop", folder), machine("server", folder)
    for each in pair:
        each.import_all([folder / "rules.md"], Options(approve=True))
    return pair


@pytest.mark.parametrize("now", [[NEW], []], ids=["reworded", "removed"])
@pytest.mark.parametrize(
    ("verb", "merges"),
    [(verb, when) for verb in ("approve", "reject") for when in ("before", "between")]
    + [("both", "before")],
)
def test_one_decision_settles_a_change_that_both_machines_proposed(
    followers, home, clock, now, verb, merges
):
    laptop, server = followers
    if merges == "before":
        sync(*followers)
    (home / "api" / "rules.md").write_text(rules(*now))
    assert len(laptop.waiting()) == len(server.waiting()) == 1
    if merges == "between":
        sync(*followers)
    clock.advance(hours=1)

    for each in followers if verb == "both" else [server]:
        (item,) = each.waiting()
        each.reject(item) if verb == "reject" else each.approve(item)
    laptop.take(server), server.take(laptop)

    wanted = sorted([*KEPT, *([OLD] if verb == "reject" else now)])
    for each in followers:
        assert (sorted(found(each.search(""))), queued(each)) == (wanted, [])


@pytest.mark.parametrize("now", [[NEW], []], ids=["reworded", "removed"])
def test_a_change_to_rules_that_were_never_merged_is_decided_for_each(followers, home, now):
    laptop, server = followers
    (home / "api" / "rules.md").write_text(rules(*now))
    assert len(laptop.waiting()) == 1
    server.approve(*server.waiting())
    sync(*followers)

    laptop.approve(*laptop.waiting())
    sync(*followers)

    for each in followers:
        assert (sorted(found(each.search(""))), queued(each)) == (sorted([*KEPT, *now]), [])


def test_either_machine_withdraws_the_change_that_both_proposed(followers, home):
    sync(*followers)
    (home / "api" / "rules.md").write_text(rules(NEW))
    assert list(map(queued, followers)) == [[NEW]] * 2
    sync(*followers)

    (home / "api" / "rules.md").write_text(rules(OLD))

    assert list(map(queued, followers)) == [[]] * 2


def test_a_correction_that_arrives_by_file_and_then_by_merge_is_asked_about_no_more(
    followers, home
):
    laptop, server = followers
    sync(*followers)
    edited = laptop.edit(laptop.search(OLD).hits[0].memory, edit=Edit(text=NEW))
    laptop.write_back(*laptop.write_backs(edited.corrected))
    assert queued(server) == [NEW]

    sync(*followers)

    assert list(map(queued, followers)) == [[]] * 2
    (home / "api" / "rules.md").write_text(rules("The pool size is 70."))
    server.approve(*server.waiting())
    assert sorted(found(server.search(""))) == sorted([*KEPT, "The pool size is 70."])
