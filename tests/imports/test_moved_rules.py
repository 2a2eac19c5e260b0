"""A rule with triggers is reworded and moved in one change."""

import pytest

from memdesk.core.model import Edit
from tests.imports.samples import bring, saved, waiting

OLD = "Never run npm install in this repository, since it breaks the lockfile."
NEW = "The lockfile belongs to pnpm, so avoid npm install."
START = {"AGENTS.md": "# Style\n- Use tabs.\n", "CLAUDE.md": "# Git\n- Rebase.\n"}


def in_use(person):
    return person.at_rows(person.browse())


@pytest.fixture
def write(person, api):
    """Starts with the rule and its stop in CLAUDE.md. Writes both files again, with additions."""

    def write_files(added):
        return [saved(api / name, text + added.get(name, "")) for name, text in START.items()]

    bring(person, *write_files({"CLAUDE.md": f"# Tools\n- {OLD}\n"}), approve=True)
    person.edit(next(it for it in in_use(person) if it.text == OLD), edit=Edit(stops=("npm",)))
    return write_files


def stops(person):
    return {it.text: it.stops for it in in_use(person) if it.stops}


@pytest.mark.parametrize("with_approve", [False, True])
@pytest.mark.parametrize("text", [OLD, NEW])
@pytest.mark.parametrize("file", START)
def test_it_keeps_its_triggers(person, write, file, text, with_approve):
    files = write({file: f"# Packages\n- Pin each version.\n- {text}\n"})
    if with_approve:
        bring(person, *files, approve=True)
    person.sync()
    assert list(stops(person).values()) == [("npm",)]

    for proposal in waiting(person):
        assert person.approve(proposal).lifted == ()

    assert stops(person) == {text: ("npm",)}
    assert (len(in_use(person)), bring(person, *files).waiting) == (4, 0)


def test_moving_it_back_leaves_nothing_to_decide(person, write):
    write({"AGENTS.md": f"# Packages\n- {NEW}\n"})
    person.sync()
    write({"CLAUDE.md": f"# Tools\n- {OLD}\n"})
    person.sync()

    assert (waiting(person), stops(person)) == ([], {OLD: ("npm",)})


@pytest.mark.parametrize("text", ["Ship on Mondays.", "Never commit secrets in this repository."])
def test_an_unrelated_rule_does_not_get_them(person, write, text):
    write({"AGENTS.md": f"# Releases\n- {text}\n"})
    person.sync()

    removal, new = waiting(person)

    assert not new.denies
    assert person.proposed_change(removal).ended_denials(removal) == ["npm"]


def test_a_file_is_not_read_while_it_has_a_conflict(person, write):
    ours = OLD.replace("breaks", "rewrites")
    conflict = f"<<<<<<< HEAD\n- {ours}\n=======\n- {NEW}\n>>>>>>> feature\n"
    files = write({"CLAUDE.md": f"# Tools\n{conflict}"})
    person.sync()
    assert waiting(person) == []
    assert "conflict markers" in str(bring(person, *files).problems)

    write({"CLAUDE.md": f"# Tools\n- {ours}\n# Merging\nRemove these:\n```\n{conflict}```\n"})
    person.sync()

    assert [(it.text, it.stops) for it in waiting(person) if it.denies] == [(ours, ("npm",))]
