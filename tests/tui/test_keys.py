import re
import tomllib
from pathlib import Path

import pytest

from memdesk.config import locations
from memdesk.config.key_bindings import DEFAULT_KEYS, checked, in_effect
from memdesk.config.locations import SettingsError
from memdesk.config.settings import load_settings
from memdesk.core.person import Person
from tests.support import found, note, queued, repository

OPENING = [*"hbw", "ctrl+p"]
MOVING = [*"lHJKLMdjkGg$^{}+-<:", " ", "escape", "backspace", "delete", "tab", "shift+tab"]
MOVING += ["up", "down", "left", "right", "pageup", "pagedown", "home", "end"]
MOVING += [f"ctrl+{key}" for key in "abdefglnpuvwxy"] + [
    "alt+v",
    "alt+d",
    "f",
    "escape",
    "n",
    "escape",
]


async def test_swapped_keys_act_and_are_named_as_the_person_bound_them(use, person, agent):
    note(agent, "otter"), note(agent, "heron")
    keys = {"approve": "r", "reject": "a", "undo": "ctrl+z", "search": "J", "mark": ","}
    keys |= {"true_earlier": "<"}

    async with use(person, keys=keys) as user:
        assert "r Approve" in user.screen and "J Search" in user.screen
        await user.press("r")
        await user.press("u")
        assert "u does nothing here" in user.screen
        await user.press(",")
        assert "1 marked" in user.screen
        await user.press("a")
        assert "(ctrl+z undoes)" in user.screen
        await user.press("ctrl+z", "?")
        assert re.search(r"r +Approve it", user.screen)

    assert (found(person.search("")), queued(person)) == (["otter"], ["heron"])


async def test_the_editor_saves_with_its_new_key_alone(use, person):
    async with use(person, keys=checked({"save": "F2"})) as user:
        await user.press("n", *"otter", "ctrl+s")
        assert found(person.search("")) == [] and "f2 Save" in user.screen
        await user.press("f2")

    assert found(person.search("")) == ["otter"]


async def test_the_common_keys_work_in_every_pane(use, team):
    async with use(team) as user:
        for pane in "123456":
            await user.press(pane, "escape")
            before = user.screen
            if pane == "5":  # From the week to its events.
                await user.press("enter")
            await user.press("enter")
            assert "esc Close" in user.screen
            user.app.copy_to_clipboard("")
            await user.press("escape", "y")
            assert user.app.clipboard
            await user.press("D")
            assert "Purge" in user.screen
            await user.press("n", *"fzq", "enter")
            assert "Nothing matches" in user.screen or "Nothing found" in user.screen
            assert f"[{pane} " in user.screen
            await user.press("escape")
            assert user.screen.splitlines()[:8] == before.splitlines()[:8]


async def test_no_key_that_moves_or_leaves_changes_anything(use, team):
    note(team, "The pool size is 10"), note(team, "The pool size is 40")  # For Tidy.
    before = team.log(), team.findings()

    async with use(team) as user:
        for pane in "1234567":
            await user.press(pane, "escape")
            assert user.app.pane.table.current is not None
            await user.press(*MOVING)
            for key in OPENING:  # Enter would accept whatever the key had opened.
                await user.press(key)
                await user.press("enter")
                await user.press("escape")
            assert len(user.app.screen_stack) == 1
            assert f"[{pane} " in user.screen
        await user.press("0")
        await user.press(*MOVING)
        assert "[0 Start]" in user.screen
        await user.press("q")
    assert (team.log(), team.findings()) == before


async def test_g_and_capital_g_go_to_the_ends_of_a_list_a_text_and_a_menu(use, person, agent):
    memory = note(agent, "\n".join(f"line {n}." for n in range(500)))
    last = [note(agent, f"{animal} is fed") for animal in ("otter", "heron")][-1]

    async with use(person) as user:
        await user.type("Ga")
        await user.type("g")
        assert "↓ 49" in user.screen
        for opening in (["tab"], ["tab", "v"]):
            await user.press(*opening)
            await user.type("G")
            assert "line 499." in user.screen
            await user.type("g")
            assert "line 499." not in user.screen
        await user.press(" ")
        assert "line 30." in user.screen and "line 3." not in user.screen
        await user.press("q", "t", "G", "k", "enter")
    assert found(person.search("")) == [last.text]
    assert person.get(memory.id).type == "constraint"


@pytest.mark.parametrize("keys", ["n", "R", "t", "s", "D", "?", "v", "/", "3X", "3F", "6=", "^"])
async def test_ctrl_c_quits_from_every_dialog_and_saves_nothing(use, team, keys):
    before = team.log()
    async with use(team) as user:
        for key in keys:
            await user.press("ctrl+k" if key == "^" else key)
        assert len(user.app.screen_stack) == 2 or keys == "/"
        user.send(*"o" * (keys != "^"), "ctrl+c")
        await user.wait()
        assert user.app.return_code == 0
    assert team.log() == before


async def test_a_choice_that_a_newer_default_would_collide_with_wins(use, person, agent):
    """Each of these settings was valid when its key had no other use."""
    note(agent, "otter"), note(agent, "heron")
    chosen = {"approve": "P", "reject": "ctrl+n", "scope": "g", "share": "G", "skip": "7"}
    chosen |= {"palette": "ctrl+p", "copy": "C", "lock": "l", "save_harmless": "ctrl+g"}

    async with use(person, keys=checked(chosen)) as user:
        await user.type("7")
        await user.press("P", "ctrl+n", "?")
        assert "none" in user.screen
    assert (found(person.search("")), queued(person)) == (["heron"], [])


def test_any_key_that_a_released_setting_could_take_is_still_accepted():
    free = {*map(chr, range(33, 127)), *(f"ctrl+{it}" for it in "abdefklnoruvwxyz")}
    free -= set("123456/nuq?jkvyhfDaArReszt*TglxGpoSFmcHbw[],.N>")

    for key in free:
        assert in_effect(checked({"copy": key}))["copy"] == key


async def test_one_key_shares_a_memory_and_undo_takes_it_out(use, open_desk, home):
    person = Person(open_desk(repository(home / "api")))
    note(person, "otter")
    file = home / "api" / ".memdesk" / "shared.md"

    async with use(person) as user:
        await user.press("2", "escape")
        await user.press("C")
        assert "otter" in file.read_text()
        await user.press("u")

    assert "otter" not in file.read_text()


def test_no_default_key_has_two_names_and_the_manuals_example_is_sound():
    manual = (Path(__file__).parents[2] / "docs" / "app.md").read_text(encoding="utf-8")
    example = tomllib.loads(re.search(r"```toml\n(.*?)```", manual, re.DOTALL)[1])

    assert checked(DEFAULT_KEYS) == DEFAULT_KEYS
    assert checked(example["keys"])["reject"] == "r delete"


@pytest.mark.parametrize(
    ("line", "cause"),
    [
        ('approve = "r"', "both approve and reject"),
        ('lock = "Z"\nshare = "Z"', "both lock and share"),
        ('aprove = "Y"', "closest is approve"),
        ('approve = "yes"', "cannot have the key 'yes'"),
        ('approve = "ctrl+m"', "cannot have"),
        ("approve = []", "cannot have"),
        ('save = "Z"', "while typing"),
    ],
)
def test_a_bad_key_is_named_with_its_file(line, cause):
    file = locations.settings_file()
    file.parent.mkdir(parents=True)
    file.write_text(f"[keys]\n{line}\n")

    with pytest.raises(SettingsError, match=f"config.toml: .*{cause}"):
        load_settings()


async def test_a_filtered_list_starts_at_its_top(use, person, agent):
    for text in ("otter one", "otter two", "heron"):
        note(agent, text)

    async with use(person) as user:
        await user.press("end", "f", *"otter", "enter")
        await user.press("a")

    assert found(person.search("")) == ["otter one"]
