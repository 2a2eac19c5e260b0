"""Machines come to agree on dismissed failures and on merged projects."""

import json
import random

import pytest

from memdesk.core.person import restore_backup
from tests.failures.conftest import ran  # noqa: F401
from tests.sharing.machines import sync
from tests.support import note, repository


def test_the_later_choice_on_a_failure_wins_whatever_the_clocks_say(machine, ran, clock):  # noqa: F811
    one, two = machine("one"), machine("two")
    run = ran(one, "make lint", 1, "Error: the linter is grumpy")
    sync(one, two)
    first = list(one.upkeep.export())

    for decider, undo in ((one, False), (two, True), (two, False), (one, True)):
        clock.advance(days=-1)
        assert decider.dismiss_failure(run, undo=undo)
        sync(one, two), two.take(first)

        assert [bool(it.run_history().failure_ids()) for it in (one, two)] == [undo, undo]


def test_a_dismissal_in_an_export_without_counts_is_taken(machine, ran):  # noqa: F811
    one, two = machine("one"), machine("two")
    run = ran(one, "make lint", 1, "Error: the linter is grumpy")
    sync(one, two), one.dismiss_failure(run)

    two.take([line.replace(', "dismissals": 1', "") for line in one.upkeep.export()])

    assert two.run_history().failure_ids() == []


def projects_of(machine):
    """Each project's remotes, with the texts of its memories."""
    lines = [json.loads(line) for line in machine.upkeep.export()]
    return sorted(
        (
            sorted(key for kind, key in project["keys"] if kind == "remote"),
            sorted({it["text"] for it in lines if "text" in it and it["project"] == project["id"]}),
        )
        for project in lines
        if project["record"] == "project"
    )


@pytest.mark.parametrize("seed", range(12))
def test_they_agree_after_project_merges_and_restores(machine, home, seed):
    chance, names = random.Random(seed), ("one", "two")
    machines, backups = [machine(name) for name in names], []
    for name, each in zip(names, machines, strict=True):
        for project in chance.sample(["api", "web", "docs"], 3):
            backups.append((each, each.upkeep.backup(home / f"{len(backups)}.db")))
            folder = repository(home / f"{name}-{project}", f"https://git.example/a/{project}.git")
            note(machine(name, folder), f"Of {project} on {name}")

    for _ in range(6):
        each, step = chance.choice(machines), chance.choice(["join", "restore", "take"])
        backups.append((each, each.upkeep.backup(home / f"{len(backups)}.db")))
        ids = [it["id"] for it in each.records("project")]
        if step == "join" and len(ids) > 1:
            each.merge_projects(*chance.sample(ids, 2))
        elif step == "restore":
            owner, backup = chance.choice(backups)
            restore_backup(owner.desk.settings, backup)
        else:
            each.take(chance.choice(machines))
    sync(*machines)

    assert projects_of(machines[0]) == projects_of(machines[1])
