"""Two people change the shared file apart, and real git puts their changes together."""

import random
from contextlib import suppress
from subprocess import CalledProcessError

import pytest

from memdesk.core.errors import InvalidInput
from memdesk.core.sharing import shared_file_format
from memdesk.core.sharing.shared_file_format import GIT_ATTRIBUTES, Content
from tests.support import git, repository

COMMON_LINES = ["Run:", "", "```sh", "make", "```", "- then test"]
WAYS = [(way, is_union) for way in ("merge", "rebase") for is_union in (False, True)]


def new_key(chance):
    return chance.randbytes(6).hex()


def new_content(chance):
    lines = [*chance.choices(COMMON_LINES, k=chance.choice([0, 3, 8])), str(chance.random())]
    chance.shuffle(lines)
    return Content(text="\n".join(lines).strip(), context=chance.choice([None, "Don't"]))


def additions(chance, count):
    return {new_key(chance): new_content(chance) for _ in range(count)}


def edits_and_removals(chance, keys):
    return {key: chance.choice([None, new_content(chance), new_content(chance)]) for key in keys}


def held(text):
    return sorted((item.key, item.content.digest) for item in shared_file_format.items(text))


def listed(*states):
    return sorted((key, it.digest) for state in states for key, it in state.items() if it)


def gap_of(base, added):
    """The line of the base that the additions come before."""
    text = shared_file_format.rewritten(base, added).split("\n")
    return next(at for at, line in enumerate(base.split("\n")) if line != text[at])


class Branches:
    def __init__(self, folder, way, is_union):
        self.folder, self.way = folder, way
        repository(folder)
        (folder / ".gitattributes").write_text(GIT_ATTRIBUTES if is_union else "")

    def commit(self, texts):
        for name, text in enumerate(texts):
            (self.folder / str(name)).mkdir(exist_ok=True)
            (self.folder / str(name) / "shared.md").write_text(text, encoding="utf-8")
        git(self.folder, "add", "-A")
        git(self.folder, "commit", "--allow-empty", "-m", "Share")

    def joined(self, bases, ours, theirs):
        """Each case is a file of its own, so that one run of git merges many."""
        self.commit(bases)
        git(self.folder, "switch", "-C", "theirs")
        self.commit(theirs)
        git(self.folder, "switch", "-C", "ours", "HEAD~")
        self.commit(ours)
        with suppress(CalledProcessError):  # A conflict stays in its file, which cannot be read.
            git(self.folder, self.way, "theirs")
        files = (self.folder / str(name) / "shared.md" for name in range(len(bases)))
        return [file.read_text(encoding="utf-8") for file in files]

    def changed(self, bases, ours, theirs):
        sides = (list(map(shared_file_format.rewritten, bases, side)) for side in (ours, theirs))
        return self.joined(bases, *sides)


@pytest.mark.parametrize(("way", "is_union"), WAYS)
def test_changes_of_different_items_merge_exactly_round_after_round(home, way, is_union):
    chance, branches = random.Random(f"{way} {is_union}"), Branches(home / "app", way, is_union)
    states = [additions(chance, chance.randint(1, 6)) for _ in range(15)]
    texts = [shared_file_format.rewritten("", state) for state in states]
    met = 0
    for _ in range(4):
        sides = [], []
        for state, text in zip(states, texts, strict=True):
            added = [additions(chance, chance.randint(0, 3)) for _ in sides]
            if all(added) and gap_of(text, added[0]) == gap_of(text, added[1]):
                met += 1
                added[1] = added[1] if is_union else {}
            # Removed keys are among them, so some items come back.
            owners = {key: chance.randrange(3) for key in state}
            for person, side in enumerate(sides):
                own = [key for key, owner in owners.items() if owner == person]
                side.append(edits_and_removals(chance, own) | added[person])
                state.update(side[-1])

        texts = branches.changed(texts, *sides)

        assert [held(text) for text in texts] == [listed(state) for state in states]
    assert met


@pytest.mark.parametrize(("way", "is_union"), WAYS)
def test_changes_that_meet_are_both_kept_whole_or_are_a_conflict(home, way, is_union):
    chance, cases = random.Random(way), []
    for _ in range(5):
        state = additions(chance, 4)
        base, (key, before, after, _) = shared_file_format.rewritten("", state), state
        ours = {key: new_content(chance)} | edits_and_removals(chance, [before])
        theirs = edits_and_removals(chance, [key, after])
        untouched = {key: it for key, it in state.items() if key not in ours | theirs}
        cases.append((base, ours, theirs, listed(untouched, ours, theirs)))
        ours, theirs = additions(chance, 2), additions(chance, 3)
        while gap_of(base, ours) != gap_of(base, theirs):
            theirs = additions(chance, 3)
        cases.append((base, ours, theirs, listed(state, ours, theirs)))
    *changes, expected = zip(*cases, strict=True)

    texts = Branches(home / "app", way, is_union).changed(*changes)

    for text, wanted in zip(texts, expected, strict=True):
        if is_union:
            assert held(text) == wanted
        else:
            with pytest.raises(InvalidInput, match="merge conflict"):
                held(text)


def test_an_item_typed_at_the_end_merges_with_an_edit_of_the_last(home):
    key, edited = "a" * 12, Content(text="Use bun")
    base = shared_file_format.rewritten("", {key: Content(text="Use pnpm")})
    ours, theirs = shared_file_format.rewritten(base, {key: edited}), f"{base}- typed in\n"

    (text,) = Branches(home / "app", "merge", is_union=False).joined([base], [ours], [theirs])

    assert [item.content for item in shared_file_format.items(text)] == [
        edited,
        Content(text="typed in"),
    ]


def test_two_people_seldom_add_in_one_gap_however_much_they_add():
    chance = random.Random(0)
    base = shared_file_format.rewritten("", additions(chance, 19))

    gaps = [gap_of(base, additions(chance, 8)) for _ in range(200)]

    assert len(set(gaps)) == 20
    assert sum(one == other for one in gaps for other in gaps) / len(gaps) ** 2 < 0.07
