"""Random sequences of everything on two stores, held to the eight promises after each step."""

from dataclasses import replace

import hypothesis
import pytest
from hypothesis.stateful import run_state_machine_as_test

from memdesk.core.memories import rejections
from memdesk.core.model import Status
from memdesk.core.model.activity import Action
from memdesk.core.model.queries import Hit
from memdesk.core.secrets.detection.detector import Detector
from memdesk.core.sharing import merge_conflicts
from memdesk.core.store import memory_rows, merge_rows, visibility
from memdesk.core.store.audit import Transaction
from tests.durability import promises
from tests.durability.machine import SESSIONS, VERBS, TwoStores
from tests.durability.sites import FILES, make_repositories


@pytest.fixture
def seen_events():
    return set()


@pytest.fixture
def new_machine(settings, tmp_path, seen_events):
    repositories = make_repositories(tmp_path / "repositories")
    return lambda: TwoStores(settings, repositories, tmp_path, seen_events)


def run(new_machine, examples=12, steps=25):
    chosen = hypothesis.settings(
        max_examples=examples,
        stateful_step_count=steps,
        suppress_health_check=list(hypothesis.HealthCheck),
        phases=[hypothesis.Phase.generate],
        report_multiple_bugs=False,
    )
    run_state_machine_as_test(new_machine, settings=chosen)


def tour(machine):
    """Every rule once, since which of them a random run reaches varies with Hypothesis."""
    steps = [
        (machine.start, True),
        (machine.remember, 0, "clone", "working", 9),
        (machine.decide, 0, ["reject"], 0),
        (machine.propose, 0, "clone", SESSIONS[0], "durable", 1, True),
        (machine.edit, 0, 1, True),
        (machine.exchange_everything, 0),
        (machine.back_up_or_restore, 1),
        (machine.decide, 1, VERBS, 0),
        (machine.undo, 1),
        (machine.decide, 0, ["lock", "unlock"], 1),
        (machine.correct, 0, 1, True),
        (machine.supersede, 0, 3, 4),
        (machine.switch_branch, 0),
        (machine.edit_file, 0, "clone", FILES[0], "reword", 0),
        (machine.switch_branch, 0),
        (machine.switch_branch, 0),
        (machine.add_or_remove_worktree, 1, False),
        (machine.edit_file, 1, "tree", FILES[1], "remove", 0),
        (machine.add_or_remove_worktree, 1, True),
        (machine.remember, 0, "clone", "durable", 1),
        (machine.share, 0, 0, False),
        (machine.review, 1, "clone", 0),
        (machine.purge, 1, 9),
        (machine.back_up_or_restore, 1),
        (machine.come_back_later, 0, 24 * 7, True),
        (machine.exchange_everything, 1),
    ]
    try:
        for rule, *arguments in steps:
            rule(*arguments)
            machine.the_store_keeps_its_promises()
    finally:
        machine.teardown()


@pytest.mark.parametrize("examples", [3, pytest.param(12, marks=pytest.mark.slow)])
def test_random_steps_keep_the_promises(new_machine, examples):
    run(new_machine, examples)


def test_a_tour_of_every_rule_keeps_the_promises(new_machine, seen_events):
    tour(new_machine())

    reached = "remembered proposed imported merged approved rejected declined edited locked "
    reached += "unlocked expired marked_stale superseded restored undone purged withdrawn "
    reached += "reinstated folded shared"
    assert set(map(Action, reached.split())) - seen_events == set()


def _loosened(**fields):
    sound = visibility.View.rule.fget
    return visibility.View, "rule", property(lambda view: sound(replace(view, **fields)))


def _approving():
    """An agent's proposal is stored as active."""
    put = memory_rows.put

    def store(change, memory, *rest, **named):
        status = Status.ACTIVE if memory.status is Status.PENDING else memory.status
        put(change, replace(memory, status=status), *rest, **named)

    return memory_rows, "put", store


def _unrecorded():
    log = Transaction.log
    return (
        Transaction,
        "log",
        lambda change, action, memory=None, *rest, **named: log(change, action),
    )


BREAKS = {
    "approval": ("promise 1", _approving()),
    "guard": ("promise 2", (Detector, "find", lambda *_, **__: [])),
    "scratch": ("promise 3", _loosened(all_scratch=True)),
    "scope": ("promise 3", _loosened(all_projects=True)),
    "status": ("promise 3", _loosened(statuses=(Status.ACTIVE, Status.PENDING))),
    "score": ("promise 4", (Hit, "score", property(lambda hit: 1))),
    "tombstone": ("promise 5", (rejections, "earlier_rejection", lambda *_: None)),
    "lost edit": ("promise 6", (merge_conflicts, "propose_lost_edit", lambda *_: 0)),
    "record": ("promise 7", _unrecorded()),
    "escape": ("promise 8", (promises.display, "visible", lambda text: text)),
    "version": ("agreement", (merge_rows, "advance_versions", lambda *_: None)),
}


@pytest.mark.parametrize("name", BREAKS)
def test_a_broken_promise_is_noticed(new_machine, monkeypatch, name):
    promise, patch = BREAKS[name]
    monkeypatch.setattr(*patch)

    with pytest.raises(AssertionError, match=promise):
        tour(new_machine())


def test_random_steps_notice_a_broken_promise(new_machine, monkeypatch):
    monkeypatch.setattr(*_loosened(all_scratch=True))

    with pytest.raises(AssertionError, match="promise 3"):
        run(new_machine)
