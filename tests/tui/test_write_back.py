from memdesk.core.person import Person
from tests.imports.samples import bring, saved

PAGE = "# Rules\n\n- Use pnpm.\n- The pool size is 10.\n"


async def test_an_edit_is_offered_to_each_file_and_undone_step_by_step(
    use, open_desk, api, picture
):
    person = Person(open_desk(api))
    agents, claude = (saved(api / name, PAGE) for name in ("AGENTS.md", "CLAUDE.md"))
    bring(person, agents, claude, approve=True)
    async with use(person) as user:
        await user.search("pool")
        await user.press("e", "end")
        await user.paste(" Never [bold]more.")
        await user.press("ctrl+s")
        assert user.screen == picture
        await user.press("n", "y")
        assert agents.read_text() == PAGE
        assert claude.read_text() == PAGE.replace("10.", "10. Never [bold]more.")
        await user.press("u")
        assert claude.read_text() == PAGE
        await user.press("u")
    assert (person.queue(), person.write_backs(person.at_rows(person.browse()))) == ([], [])


async def test_each_file_that_must_be_edited_by_hand_is_named(use, open_desk, api):
    person = Person(open_desk(api))
    bring(person, *(saved(api / name, PAGE) for name in ("AGENTS.md", "CLAUDE.md")), approve=True)
    async with use(person) as user:
        await user.search("pool")
        await user.press("e", "end")
        await user.paste(" @docs/pool.md")
        await user.press("ctrl+s")
        assert "AGENTS.md:4" in user.screen.rpartition("╯")[2]
        assert "CLAUDE.md:4" in user.screen.rpartition("╯")[2]


async def test_approving_a_whole_source_offers_its_change_to_the_other_file(use, open_desk, api):
    person = Person(open_desk(api))
    agents, claude = (saved(api / name, PAGE) for name in ("AGENTS.md", "CLAUDE.md"))
    bring(person, agents, claude, approve=True)
    saved(agents, PAGE.replace("10", "40"))
    person.sync()
    async with use(person) as user:
        await user.press("A", "y")
        await user.press("y")
    assert claude.read_text() == agents.read_text()
