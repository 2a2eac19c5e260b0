from dataclasses import replace

from tests.support import files_holding, note, password


def first(reader):
    evidence = reader.run_history()
    return evidence.failures(evidence.failure_ids())[0]


async def test_empty(use, person, picture):
    async with use(person) as user:
        await user.press("6", "e", "v", "D", "=", "x")
        assert user.screen == picture
    assert person.log() == []


async def test_filled(use, team, picture):
    async with use(team) as user:
        await user.press("6")
        assert user.screen == picture
        await user.press("e", *"Migrate first", "ctrl+s")
        assert "Lesson   Migrate first" in user.screen
    assert [lesson.text for lesson in first(team).lessons] == ["Migrate first"]


async def test_refused(use, team, picture, home):
    async with use(team) as user:
        await user.press("6")
        await user.press("e")
        await user.paste(f"Set DB_PASSWORD={password()}")
        await user.press("ctrl+s")
        assert user.screen.replace(password(), "#" * 20) == picture
    assert (first(team).lessons, files_holding(home, password())) == ((), [])


async def test_output_is_viewed_filtered_and_purged(use, team, home):
    async with use(team) as user:
        await user.press("6", "f", *"freezegun", "enter")
        assert "─ 1 failure ─" in user.screen
        await user.press("v")
        assert "$ pytest" in user.screen
        assert files_holding(home, "freezegun") != []
        await user.press("q", "D", "y")
    assert files_holding(home, "freezegun") == []


async def test_a_memory_is_found_tied_and_untied(use, team, picture):
    kept = note(team, "Walruses need the schema to be loaded first")
    async with use(team) as user:
        await user.press("6")
        await user.press("=", *"walruses")
        assert user.screen == picture
        await user.press("enter")
        assert first(team).lessons == (team.get(kept.id),)
        assert "Lesson   Walruses" in user.screen
        await user.press("u")
        await user.press("=", *"zzzxxx", "enter")
        assert "No memory in use matches" in user.screen
    assert first(team).lessons == ()


async def test_a_failure_is_dismissed_and_brought_back(use, team):
    failure = first(team)
    async with use(team) as user:
        await user.press("6")
        await user.press("x")
        assert first(team).id != failure.id
        await user.press("u")
        assert first(team) == replace(failure, latest=replace(failure.latest, dismissals=2))
        await user.press("k", "x", "o")
        assert "1 dismissed failure" in user.screen
        await user.press("x")
        assert "No failure is dismissed" in user.screen
    assert first(team) == replace(failure, latest=replace(failure.latest, dismissals=4))
