"""Two machines change one memory before they merge."""

import json

import pytest

from memdesk.core.model import Edit, MemoryType
from tests.sharing.machines import sync
from tests.support import files_holding, note


class Apart:
    """One memory on two machines, which each change it and then merge."""

    def __init__(self, machines, clock, order):
        self.one, self.two = self.machines = machines
        self.clock, self.order = clock, order

    def start(self, **fields):
        self.memory = note(self.one, "Install with pnpm", **fields)
        sync(*self.machines)

    def edit(self, first, second):
        """Make one edit on each machine, and return the report of each one's merge."""
        for each, fields in zip(self.machines, (first, second)[:: self.order], strict=True):
            self.clock.advance(hours=1)
            each.edit(each.own(self.memory), edit=Edit(**fields))
        return self.merge()

    def merge(self):
        exports = [list(each.upkeep.export()) for each in self.machines]
        reports = self.one.take(exports[1]), self.two.take(exports[0])
        assert self.one.records("memory") == self.two.records("memory")
        return reports

    def has(self, **fields):
        return all(getattr(self.two.own(self.memory), name) == it for name, it in fields.items())


@pytest.fixture(params=[1, -1], ids=["in this order", "in the other order"])
def apart(machine, clock, request):
    return Apart([machine("one"), machine("two")], clock, request.param)


@pytest.mark.parametrize(
    ("first", "second"),
    [
        ({"stops": ("npm",)}, {"tags": ("web",)}),
        ({"forbids": "npm run"}, {"text": "Always install with pnpm"}),
        ({"stops": ("npm",)}, {"requires": "pnpm lint"}),
        ({"stops": ("npm",)}, {"when": "adding a package"}),
        ({"paths": ("web/",)}, {"commands": ("pnpm add",)}),
        ({"type": MemoryType.DECISION}, {"tags": ("web",)}),
    ],
)
def test_changes_to_different_fields_both_hold(apart, first, second):
    apart.start()

    apart.edit(first, second)

    assert apart.has(**first, **second)
    assert apart.two.waiting() == []


def test_two_new_stops_both_hold_and_either_can_be_removed(apart):
    apart.start()
    apart.edit({"stops": ("npm",)}, {"stops": ("yarn",)})
    assert sorted(apart.two.own(apart.memory).stops) == ["npm", "yarn"]

    apart.one.edit(apart.one.own(apart.memory), edit=Edit(stops=("npm",)))
    apart.merge()

    assert apart.has(stops=("npm",)) and apart.two.waiting() == []


def test_a_removed_stop_does_not_come_back_with_a_tag(apart):
    apart.start(stops=("npm",))

    apart.edit({"stops": ()}, {"tags": ("web",)})

    assert apart.has(stops=(), tags=("web",))


@pytest.mark.parametrize("paths", [(), ("web/", "api/"), ("api/",)])
def test_a_new_stop_holds_just_where_it_was_approved(apart, paths):
    apart.start(paths=("web/",))

    apart.edit({"stops": ("npm",)}, {"paths": paths})

    assert apart.has(stops=("npm",), paths=("web/",))
    assert [it.paths for it in apart.two.waiting()] == [paths]


def test_a_stop_holds_during_a_conflict_over_the_text_and_after_it(apart):
    apart.start()

    apart.edit({"stops": ("npm",), "text": "Use pnpm 9"}, {"text": "Use pnpm 10"})
    assert apart.has(stops=("npm",))
    (lost,) = apart.two.waiting()
    apart.two.approve(lost)

    assert apart.has(stops=("npm",), text=lost.text)


def test_each_merge_names_a_denial_that_has_to_wait(apart):
    apart.start()

    reports = apart.edit({"forbids": "npm run"}, {"forbids": "yarn run"})

    (lost,) = apart.two.waiting()
    for report in (*reports, *apart.merge()):
        assert [it.explained for it in report.left] == [
            f"A denial is off until you approve {lost.short_id}. See: memdesk review"
        ]
    apart.two.reject(lost)
    assert apart.one.take(apart.two).left == ()


def test_a_stop_that_meets_a_lock_is_named(apart):
    apart.start()
    apart.one.lock(apart.one.own(apart.memory))
    apart.two.edit(apart.two.own(apart.memory), edit=Edit(stops=("npm",)))

    for report in apart.merge():
        assert "A denial is off" in report.left[0].explained
    assert apart.has(stops=(), is_locked=True)


@pytest.mark.parametrize("edit", [Edit(tags=("web",)), Edit(paths=("web/",))])
def test_an_agents_stop_that_was_struck_before_approval_stays_off(machine, clock, edit):
    one, two = machine("one"), machine("two")
    proposal = note(one.agent, "Install with pnpm", stops=("npm",))
    sync(one, two)
    one.approve(one.edit(one.own(proposal), edit=Edit(stops=())).memory)
    clock.advance(hours=1)
    two.edit(two.own(proposal), edit=edit)

    sync(one, two)

    assert [it.own(proposal).stops for it in (one, two)] == [(), ()]


@pytest.mark.parametrize("order", [1, -1])
@pytest.mark.parametrize(
    ("approved", "unapproved"),
    [
        (Edit(stops=("npm",)), Edit(stops=("git push",))),
        (Edit(paths=("web/",)), Edit(paths=("api/",))),
        (Edit(tags=("web",)), Edit(paths=("api/",))),
        (Edit(tags=("web",)), Edit(text="Install with npm", stops=("pnpm",))),
    ],
)
def test_an_approval_covers_only_the_denial_that_it_showed(
    machine, clock, approved, unapproved, order
):
    one, two = machines = machine("one"), machine("two")
    proposal = note(one.agent, "Install with pnpm", stops=("npm", "git push"))
    sync(one, two)
    rule = one.approve(one.edit(one.own(proposal), edit=approved).memory).memory
    clock.advance(hours=1)
    other = two.edit(two.own(proposal), edit=unapproved).memory

    sync(*machines[::order])

    for each in machines:
        assert (each.own(proposal).text, each.own(proposal).triggers) == (rule.text, rule.triggers)
        assert [(it.text, it.triggers) for it in each.waiting()] == [(other.text, other.triggers)]


@pytest.mark.parametrize("order", [1, -1])
def test_an_erasure_brings_back_no_struck_stop_and_keeps_no_secret(machine, home, order):
    one, two = machines = machine("one"), machine("two")
    stops = ("git push", "npm", "login otterlantern")
    proposal = note(one.agent, "Deploy as otterlantern", stops=stops)
    sync(one, two)
    one.approve(one.edit(one.own(proposal), edit=Edit(stops=stops[1:])).memory)
    two.erase("otterlantern")

    sync(*machines[::order])

    for each in machines:
        assert "npm" in each.own(proposal).stops and "git push" not in each.own(proposal).stops
    assert files_holding(home, "otterlantern") == []


def test_each_of_three_machines_edits_holds_or_waits_on_all(machine, clock):
    one, two, three = machines = machine("one"), machine("two"), machine("three")
    rule = note(one, "Install with pnpm", stops=("npm",))
    sync(*machines)
    three.edit(three.own(rule), edit=Edit(stops=("npm", "yarn")))
    clock.advance(hours=1)
    one.edit(one.own(rule), edit=Edit(paths=("web/",)))
    two.lock(two.own(rule))

    three.take(one), one.take(two), two.take(three)
    sync(*machines)

    assert one.records("memory") == two.records("memory") == three.records("memory")
    waiting = {(it.stops, it.paths) for it in one.waiting()}
    assert waiting == {(("npm", "yarn"), ()), (("npm",), ("web/",))}


def test_three_machines_agree_on_a_proposal_that_one_approved_and_two_edited(machine, clock):
    one, two, three = machines = machine("one"), machine("two"), machine("three")
    proposal = note(one.agent, "Install with pnpm", stops=("npm",))
    sync(*machines)
    three.edit(three.own(proposal), edit=Edit(text="Use pnpm 9", paths=("web/",)))
    one.approve(one.own(proposal))
    clock.advance(hours=1)
    two.edit(two.own(proposal), edit=Edit(text="Use pnpm 10"))

    three.take(one)
    sync(*machines)

    assert one.records("memory") == two.records("memory") == three.records("memory")


def test_no_denial_is_called_off_while_only_its_narrowing_waits(apart):
    apart.start(stops=("npm",))

    reports = apart.edit({"stops": ("npm", "yarn")}, {"paths": ("web/",)})

    assert len(apart.two.waiting()) == 1
    assert [report.left for report in reports] == [(), ()]


def without_parts(machine):
    """Its export, as a release that has no version for each part would write it."""
    for line in map(json.loads, machine.upkeep.export()):
        line.get("versions", {}).get("content", {}).pop("parts", None)
        yield json.dumps(line)


def test_an_earlier_releases_copy_of_a_known_edit_undoes_nothing(apart):
    apart.start()
    apart.one.edit(apart.one.own(apart.memory), edit=Edit(stops=("npm",)))
    apart.clock.advance(hours=apart.order)
    apart.two.edit(apart.two.own(apart.memory), edit=Edit(tags=("web",)))
    older = list(without_parts(apart.two))
    apart.merge()

    assert apart.two.take(older).conflicts == 0
    assert apart.has(stops=("npm",), tags=("web",))
