import itertools
import json
import re
from datetime import timedelta
from functools import partial

import pytest

from memdesk.config.capture_gate import Capture
from memdesk.core.errors import InvalidInput, NotAllowed
from memdesk.core.model import (
    Claim,
    Draft,
    Edit,
    MemoryType,
    Origin,
    Outcome,
    Statement,
    Status,
    Tier,
)
from memdesk.core.model.activity import ObservedRun, OutputBuffer
from memdesk.core.model.imports import Options
from memdesk.core.model.queries import Question
from memdesk.core.model.review import ProposalKind
from tests.sharing.machines import sync
from tests.support import files_holding, found, git, note, password, plant, queued, repository

MEMORIES = ("memory", "purged")


@pytest.fixture
def pair(machine):
    return machine("laptop"), machine("server")


@pytest.fixture
def pool(pair):
    """One memory that both machines hold."""
    memory = note(pair[0], "pool size is 10")
    sync(*pair)
    return memory


def fail(machine, home, output="error: linker not found"):
    observed = ObservedRun(
        origin=Origin.RUN, command="make", folder=home, exit_code=2, output=OutputBuffer.of(output)
    )
    return machine.run_history().capture(observed, Capture.FULL)


def test_an_export_comes_back_whole(machine, home, clock):
    folder = repository(home / "api")
    old, new = machine("old", folder), machine("new", folder)
    old.rewrite(note(old, "first"), Draft(text="second\n\u2028\x1b", type=MemoryType.FACT))
    old.edit(note(old, "draft"), edit=Edit(text="final"))
    note(old, "everywhere", is_global=True, tier=Tier.LOCKED, tags=("a",))
    note(old.agent, "waiting", confidence=0.5)
    note(old.agent, f"DB_PASSWORD={password()}", tier=Tier.WORKING)
    old.reject(note(old.agent, "turned down"), reason="no")
    old.purge(old.reject(note(old.agent, "turned down and erased")).memory)
    old.remember(Draft(text=f"API_TOKEN={password(1)}"), harmless=[1])
    old.remember_lesson(Draft(text="install lld"), fail(old, home))
    fact = old.assert_fact(Claim(statement=Statement.of("api", "owner", "payments"))).memory
    old.agent.recall("final")
    clock.advance(days=2)
    old.mark_stale(fact)
    clock.advance(days=2)

    report = new.take(old)

    assert (report.added, report.runs, report.harmless, report.problems) == (10, 1, 1, ())
    kinds = (*MEMORIES, "session", "run", "harmless")
    assert new.records(*kinds) == old.records(*kinds)
    assert [e for e in old.records("event") if e not in new.records("event")] == []
    for text in ("Turned down", "turned down and erased"):
        assert new.agent.remember(Draft(text=text)).outcome is Outcome.DECLINED
    assert len(new.facts(Question(as_of=clock.now - timedelta(days=3)))) == 1
    (failure,) = new.run_history().failures(new.run_history().failure_ids())
    assert [lesson.text for lesson in failure.lessons] == ["install lld"]


def test_a_merged_link_to_a_failure_reaches_the_keyword_index(pair, home):
    laptop, server = pair
    lesson = note(laptop, "install lld", type=MemoryType.LESSON)
    sync(*pair)
    laptop.remember_lesson(Draft(text=lesson.text), fail(laptop, home))
    assert found(server.search("linker")) == []

    server.take(laptop)

    assert found(server.search("linker")) == [lesson.text]


def test_merging_again_changes_nothing(pair, pool, home):
    laptop, server = pair
    laptop.edit(laptop.own(pool), edit=Edit(text="pool size is 20"))
    fail(laptop, home)
    sync(*pair)
    before = list(server.upkeep.export())

    report = server.take(laptop)

    assert (report.added, report.updated, report.skipped) == (0, 0, 1)
    assert list(server.upkeep.export()) == before


def test_a_dry_run_counts_the_same_and_writes_nothing(pair, pool):
    laptop, server = pair
    laptop.purge(laptop.own(pool))
    note(laptop, "new")
    before = list(server.upkeep.export())

    preview = server.take(laptop, dry_run=True)

    assert list(server.upkeep.export()) == before
    assert preview == server.take(laptop)
    assert (preview.added, preview.purged) == (1, 1)


def test_decisions_travel_and_an_older_export_undoes_none(pair):
    laptop, server = pair
    yes, no = note(laptop.agent, "otter yes"), note(laptop.agent, "otter no")
    older = list(laptop.upkeep.export())
    server.take(older)
    server.approve(server.own(yes))
    server.reject(server.own(no), reason="wrong")

    assert laptop.take(server).updated == 2
    laptop.take(older)

    assert found(laptop.search("otter")) == ["otter yes"]
    again = laptop.agent.remember(Draft(text="otter no"))
    assert (again.outcome, again.memory.review_reason) == (Outcome.DECLINED, "wrong")


def test_an_edit_and_an_approval_both_hold(pair):
    laptop, server = pair
    proposal = note(laptop.agent, "teh pool")
    sync(*pair)
    laptop.edit(laptop.own(proposal), edit=Edit(text="the pool"))
    server.approve(server.own(proposal))

    sync(*pair)

    assert [found(each.search("pool")) for each in pair] == [["the pool"]] * 2
    assert queued(laptop) == []


def test_a_no_stands_against_a_later_yes(pair, clock):
    laptop, server = pair
    proposal = note(laptop.agent, "use npm")
    sync(*pair)
    laptop.reject(laptop.own(proposal))
    clock.advance(hours=1)
    server.approve(server.own(proposal))

    sync(*pair)

    assert [each.own(proposal).status for each in pair] == [Status.REJECTED] * 2


def test_a_later_change_wins_though_its_machines_clock_is_behind(pair, pool, clock):
    laptop, server = pair
    laptop.edit(laptop.own(pool), edit=Edit(text="pool size is 20"))
    sync(*pair)
    clock.advance(days=-30)
    server.edit(server.own(pool), edit=Edit(text="pool size is 30"))

    assert laptop.take(server).conflicts == 0
    assert laptop.own(pool).text == "pool size is 30"


@pytest.mark.parametrize(("decide", "kept"), [("approve", "20"), ("reject", "30")])
def test_two_edits_become_one_review_item_that_either_machine_settles(
    pair, pool, clock, decide, kept
):
    laptop, server = pair
    laptop.edit(laptop.own(pool), edit=Edit(text="pool size is 20"))
    clock.advance(hours=1)
    server.edit(server.own(pool), edit=Edit(text="pool size is 30"))
    exports = list(laptop.upkeep.export()), list(server.upkeep.export())

    assert (laptop.take(exports[1]).conflicts, server.take(exports[0]).conflicts) == (1, 1)
    sync(*pair)
    (item,) = server.waiting()
    assert (item.text, server.proposed_change(item).kind) == ("pool size is 20", ProposalKind.EDIT)
    getattr(server, decide)(item)
    sync(*pair)

    for each in pair:
        assert (found(each.search("pool")), queued(each)) == ([f"pool size is {kept}"], [])


def test_two_replacements_of_one_memory_become_a_review_item(pair, pool, clock):
    laptop, server = pair
    laptop.rewrite(laptop.own(pool), Draft(text="pool size is 20"))
    clock.advance(hours=1)
    server.rewrite(server.own(pool), Draft(text="pool size is 30"))
    sync(*pair)

    laptop.approve(*laptop.waiting())

    assert found(laptop.search("pool")) == ["pool size is 30"]


@pytest.mark.parametrize("change", ["edit", "stale"])
def test_a_change_to_a_locked_memory_waits_for_a_person(pair, pool, clock, change):
    laptop, server = pair
    laptop.lock(laptop.own(pool))
    clock.advance(hours=1)
    if change == "edit":
        server.edit(server.own(pool), edit=Edit(text="pool size is 99"))
    else:
        server.mark_stale(server.own(pool))

    sync(*pair)

    for each in pair:
        assert (each.own(pool).text, each.own(pool).is_locked) == ("pool size is 10", True)
        assert len(each.waiting()) == 1
    with pytest.raises(NotAllowed, match="locked"):
        laptop.approve(*laptop.waiting())
    laptop.unlock(laptop.own(pool))
    laptop.approve(*laptop.waiting())
    sync(*pair)
    assert found(server.search("pool")) == ["pool size is 99"] * (change == "edit")


def test_an_unlock_travels_with_the_edit_that_followed_it(pair, pool):
    laptop, server = pair
    laptop.lock(laptop.own(pool))
    sync(*pair)
    server.edit(server.unlock(server.own(pool)).memory, edit=Edit(text="pool size is 99"))

    laptop.take(server)

    assert (laptop.own(pool).text, laptop.own(pool).is_locked) == ("pool size is 99", False)
    assert queued(laptop) == []


def test_two_locked_edits_leave_one_locked_and_one_waiting(pair, pool, clock):
    for each, size in zip(pair, (20, 40), strict=True):
        clock.advance(hours=1)
        each.lock(each.edit(each.own(pool), edit=Edit(text=f"pool size is {size}")).memory)

    sync(*pair)

    for each in pair:
        assert (each.own(pool).text, each.own(pool).is_locked) == ("pool size is 40", True)
        assert queued(each) == ["pool size is 20"]


def test_a_lock_that_loses_to_an_unlock_waits_in_review(pair, pool):
    laptop, server = pair
    laptop.lock(laptop.own(pool))
    server.unlock(server.lock(server.own(pool)).memory)
    sync(*pair)
    assert not laptop.own(pool).is_locked

    server.approve(*server.waiting())
    laptop.take(server)

    assert (laptop.own(pool).is_locked, queued(laptop)) == (True, [])


def test_a_purge_erases_what_another_machine_has_locked(pair, pool, home):
    laptop, server = pair
    laptop.lock(laptop.own(pool))
    server.purge(server.own(pool))

    assert laptop.take(server).purged == 1
    assert (files_holding(home, "pool size"), queued(laptop)) == ([], [])


def test_three_edits_leave_two_items_that_any_machine_can_approve(machine, pair, pool, clock):
    machines = (*pair, machine("desktop"))
    sync(*machines)
    for each, size in zip(machines, (20, 30, 40), strict=True):
        clock.advance(hours=1)
        each.edit(each.own(pool), edit=Edit(text=f"pool size is {size}"))

    sync(*machines)

    for each in machines:
        assert sorted(queued(each)) == ["pool size is 20", "pool size is 30"]
        each.approve(next(item for item in each.waiting() if "20" in item.text))
        assert each.own(pool).text == "pool size is 20"


def test_each_edit_that_has_lost_waits_until_a_person_decides(pair, pool, clock):
    laptop, server = pair
    laptop.edit(laptop.own(pool), edit=Edit(text="pool size is 20"))
    clock.advance(hours=1)
    server.edit(server.own(pool), edit=Edit(text="pool size is 30"))
    server.take(laptop)
    assert queued(server) == ["pool size is 20"]
    clock.advance(hours=1)
    laptop.edit(laptop.own(pool), edit=Edit(text="pool size is 21"))

    server.take(laptop)

    assert (server.own(pool).text, queued(server)) == (
        "pool size is 21",
        ["pool size is 20", "pool size is 30"],
    )


def test_a_purge_travels_with_every_version_and_keeps_the_text_out(machine, pair, pool, home):
    laptop, server = pair
    laptop.edit(laptop.own(pool), edit=Edit(text="walrus one"))
    server.edit(server.own(pool), edit=Edit(text="walrus two"))
    sync(*pair)
    older = list(server.upkeep.export())
    assert len(found(server.search("walrus"))) == 1 and files_holding(home / "server", "walrus")
    laptop.purge(laptop.own(pool))
    newcomer = machine("newcomer")

    for each in (server, newcomer):
        each.take(laptop)
        each.take(older)

    for name in ("laptop", "server", "newcomer"):
        assert files_holding(home / name, "walrus") == []


def test_a_dispute_of_a_memory_that_was_purged_here_is_merged(pair, pool):
    laptop, server = pair
    dispute = server.agent.dispute(pool.id, "it grew")
    laptop.purge(laptop.own(pool))

    laptop.take(server)

    assert laptop.own(pool).status is Status.PURGED
    assert laptop.own(dispute.memory).text == dispute.memory.text


def test_a_purged_run_stays_purged(pair, home):
    laptop, server = pair
    run = fail(laptop, home, "error: walrus")
    older = list(laptop.upkeep.export())
    server.take(older)
    assert files_holding(home / "server", "walrus")
    laptop.purge_runs([run])

    assert server.take(laptop).purged == 1
    server.take(older)

    assert files_holding(home / "server", "walrus") == []


def test_a_masked_secret_is_erased_from_the_other_machine_too(pair, home):
    laptop, server = pair
    leak = plant(laptop.desk, laptop, f"DB_PASSWORD={password()}")
    server.desk.guard, guard = laptop.desk.guard, server.desk.guard
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(laptop.desk.guard.detector, "find", lambda text, doubts=False: [])
        server.take(laptop)
        server.lock(server.own(leak))
    server.desk.guard = guard
    assert files_holding(home / "server", password())
    laptop.upkeep.rescan()
    laptop.mask(*laptop.findings())

    sync(*pair)

    assert files_holding(home, password()) == []
    assert server.own(leak).is_locked and queued(server) == []


def test_every_text_in_an_export_meets_the_guard(pair, pool, home):
    laptop, server = pair
    laptop.edit(laptop.own(pool), edit=Edit(text="pool size is 20"))
    laptop.reject(note(laptop.agent, "turned down"), reason="no")
    fail(laptop, home)
    leak = f"DB_PASSWORD={password()}"
    lines = [json.loads(line) for line in laptop.upkeep.export()]

    def spoiled(value):
        if isinstance(value, dict):
            for key in value:
                yield from (value | {key: each} for each in spoiled(value[key]))
        elif isinstance(value, list):
            yield from ([each] for item in value[:1] or [""] for each in spoiled(item))
        elif value is None or isinstance(value, str):
            yield leak

    fresh = (f"{number:032x}" for number in itertools.count(1))
    for line in lines[1:-1]:
        for bad in spoiled(line):
            renamed = {key: next(fresh) for key in ("id", "handle") if bad.get(key, leak) != leak}
            report = server.take(map(json.dumps, [lines[0], bad | renamed, bad, lines[-1]]))
            assert password() not in repr(report)

    assert files_holding(home / "server", password()) == []
    assert len(server.findings()) > 1


def test_an_edit_made_in_the_file_becomes_a_review_item(pair, pool):
    laptop, server = pair
    edited = [line.replace("is 10", "is 11") for line in laptop.upkeep.export()]

    assert (server.take(edited).conflicts, server.take(edited).conflicts) == (1, 0)
    assert (server.own(pool).text, queued(server)) == ("pool size is 10", ["pool size is 11"])


def test_a_date_that_could_not_be_read_back_is_not_stored(pair, pool):
    laptop, server = pair
    laptop.edit(pool, edit=Edit(text="pool size is 20"))
    spoil = partial(re.sub, r'(?<="replaced_at": ")[^"]+', "0001-01-01T00:00:00+23:00")

    assert server.take(map(spoil, laptop.upkeep.export())).failed == 1
    assert len(server.records("memory")) == 1


@pytest.mark.parametrize(
    ("kind", "field"), [("run", "origin"), ("event", "action"), ("memory", "superseded_by")]
)
def test_a_bad_field_is_named_and_its_value_is_not(pair, home, kind, field):
    laptop, server = pair
    note(laptop, "otter"), fail(laptop, home)
    lines = [json.loads(line) for line in laptop.upkeep.export()]
    next(line for line in lines if line["record"] == kind)[field] = password()

    (problem,) = server.take(map(json.dumps, lines)).problems

    assert f'"{field}"' in problem.message and password() not in problem.message


def test_a_merge_does_not_advise_approving_by_the_exports_name(pair, cli, home):
    note(pair[0].agent, "waiting")
    (home / "export.jsonl").write_text("\n".join(pair[0].upkeep.export()))

    said = cli.run("import", "export.jsonl").stdout

    assert "1 waiting for review" in said and "--source" not in said


def test_a_cut_export_says_so_and_is_completed_by_the_next(pair):
    laptop, server = pair
    for number in range(3):
        note(laptop, f"note {number}")

    report = server.take(list(laptop.upkeep.export())[:-2])

    assert (report.added, report.failed) == (2, 1)
    assert "stops before its end" in report.problems[0].message
    assert server.take(laptop).added == 1


@pytest.mark.parametrize("merge", [True, False])
def test_an_export_from_another_release_is_refused_whole(pair, home, merge):
    note(pair[0], "otter")
    lines = ['{"record": "export", "format": 99}', *pair[0].upkeep.export()]
    (home / "export.jsonl").write_text("\n".join(lines))

    with pytest.raises(InvalidInput, match="Upgrade"):
        pair[1].import_all([home / "export.jsonl"], Options(merge=merge))

    assert pair[1].records("memory") == []


def test_a_withdrawn_declaration_does_not_come_back(pair):
    laptop, server = pair
    laptop.remember(Draft(text=f"API_TOKEN={password()}"), harmless=[1])
    sync(*pair)
    laptop.withdraw_harmless()

    assert laptop.take(server).harmless == 0


def test_clones_in_different_folders_are_one_project(machine, home):
    origin = repository(home / "a" / "api", "git@example.org:acme/api.git")
    git(home, "clone", str(origin), "b")
    git(home / "b", "remote", "set-url", "origin", "https://example.org/acme/api")
    laptop, server = machine("laptop", origin), machine("server", home / "b")
    note(laptop, "otter one"), note(server, "otter two")

    sync(laptop, server)

    assert [len(found(each.agent.recall("otter"))) for each in (laptop, server)] == [2, 2]
    assert found(machine("laptop", repository(home / "web")).search("otter")) == []


def test_projects_from_one_template_stay_apart_on_a_new_machine(machine, home):
    repository(home / "template")
    for name in ("api", "web"):
        git(home, "clone", "template", name)
        git(home / name, "remote", "set-url", "origin", f"git@example.org:acme/{name}.git")
        note(machine("old", home / name), f"otter {name}")
    for name in ("api", "web"):
        (home / name).rename(home / f"new-{name}")

    machine("new").take(machine("old"))

    assert found(machine("new", home / "new-web").search("otter")) == ["otter web"]


def test_two_repositories_at_one_path_stay_apart(machine, home):
    laptop = machine("laptop", repository(home / "api", "git@example.org:acme/api.git"))
    server = machine("server", repository(home / "web", "git@example.org:acme/web.git"))
    note(laptop, "otter api"), note(server, "otter web")

    server.take(
        line.replace(str(home / "api"), str(home / "web")) for line in laptop.upkeep.export()
    )

    assert found(server.search("otter")) == ["otter web"]


def test_a_no_that_loses_to_a_change_of_mind_becomes_a_review_item(pair, clock):
    laptop, server = pair
    proposal = note(laptop.agent, "use npm")
    sync(*pair)
    server.reject(server.own(proposal))
    clock.advance(hours=1)
    laptop.undo(laptop.reject(laptop.own(proposal)))
    laptop.approve(laptop.own(proposal))
    sync(*pair)

    server.approve(*server.waiting())

    assert found(server.search("npm")) == []


def test_no_reader_gets_a_hash_of_a_secret_that_a_rescan_found(pair, home, monkeypatch):
    laptop, _ = pair
    (file := home / "notes.md").write_text(f"- DB_PASSWORD={password()}\n")
    with monkeypatch.context() as patch:
        patch.setattr(laptop.desk.guard.detector, "find", lambda text, doubts=False: [])
        laptop.import_all([file], Options())
    (leak,) = laptop.waiting()

    laptop.upkeep.rescan()

    assert leak.source_hash not in "".join(laptop.upkeep.export())
    assert laptop.get(leak.id).source_hash is None


def test_a_set_aside_edit_does_not_overwrite_a_later_one(pair):
    laptop, server = pair
    memory = note(laptop, "pool size is 10")
    sync(laptop, server)
    for machine, size in ((laptop, 20), (server, 30)):
        machine.edit(machine.own(memory), edit=Edit(text=f"pool size is {size}"))
    sync(laptop, server)

    laptop.edit(laptop.own(memory), edit=Edit(text="pool size is 50"))
    sync(laptop, server)

    for machine in (laptop, server):
        with pytest.raises(NotAllowed, match="edited"):
            machine.approve(*machine.waiting())
