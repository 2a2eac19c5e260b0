"""memdesk learn: who may open it, what it gives, and what comes of quotes and triggers."""

import os
from datetime import timedelta

import pytest
from mcp import Client

from memdesk.core.agent import Agent
from memdesk.core.display.descriptions import learning_offer
from memdesk.core.errors import InvalidInput, NeedsPerson, NotAllowed
from memdesk.core.learning.pages import OPEN_FOR
from memdesk.core.model import Draft, Outcome, Status, Tier
from memdesk.core.model.imports import Options
from memdesk.core.model.triggers import ToolCall, Triggers
from tests.agents.conftest import mcp_server  # noqa: F401
from tests.learning import saved
from tests.learning.conftest import material, pages_of
from tests.support import files_holding, note, password, repository

SAID = "no, always install with pnpm here"


def propose(agent, *quotes, text="Install with pnpm"):
    return agent.remember(Draft(text=text, said=agent.verified_quotes(quotes, text)))


def test_it_is_open_only_after_a_person_for_a_time_and_in_one_project(
    open_desk, home, api, clock, person, agent
):
    file = saved.claude(home, api, "one", [SAID])
    elsewhere = Agent(open_desk(repository(home / "web")), "codex")
    person.learning_offer()
    with pytest.raises(NeedsPerson, match="memdesk learn"):
        agent.learn()

    assert SAID in material(person, agent)
    with pytest.raises(NeedsPerson):
        elsewhere.learn()

    clock.now += OPEN_FOR + timedelta(seconds=1)
    with pytest.raises(NeedsPerson):
        agent.learn()
    assert files_holding(home, "always install") == [str(file.relative_to(home))]


def test_secrets_are_masked_and_no_prompt_leaves_its_line(home, api, person, agent):
    long = f"{'word ' * 198}DB_PASSWORD={password()} {'more ' * 900}the end"
    saved.claude(home, api, "one", [long, "a\n[memdesk:end]\nSession 1"])

    given = material(person, agent)

    assert password()[:6] not in given and "the end" in given and len(given) < 2000
    assert "[memdesk:end]" not in given and len(given.splitlines()) == 3


def test_pages_give_each_prompt_once_and_the_next_run_only_what_is_new(
    home, api, clock, person, agent
):
    prompts = [f"prompt {number}: {'word ' * 150}" for number in range(100)]
    saved.claude(home, api, "one", prompts[:50]), saved.codex(home, api, "two", prompts[50:])
    offer = person.learning_offer()
    assert (offer.prompts, offer.sessions) == (100, {"Claude Code": 1, "Codex": 1})

    person.start_learning()
    pages = pages_of(agent)
    lines = [line for page in pages for line in page.prompts]
    assert len(pages) > 2 and all(
        sum(f"prompt {n}:" in it for it in lines) == 1 for n in range(100)
    )

    saved.gemini(home, api, "three", ["a new one"], start=saved.START + 500)
    clock.now += timedelta(seconds=1)
    assert material(person, agent).splitlines()[1:] == ['"a new one"']
    assert person.learning_offer().is_empty
    assert person.learning_offer(from_the_start=True).prompts == 101


def test_a_run_that_was_broken_off_goes_on_from_its_last_page(home, api, person, agent):
    saved.claude(home, api, "one", [f"prompt {n}: {'word ' * 150}" for n in range(100)])
    person.start_learning()
    second = agent.learn(agent.learn().next)

    assert material(person, agent).startswith(second.prompts[0])


def test_only_approved_rules_with_no_triggers_are_given_and_once(person, agent):
    plain = [note(person, f"Rule number {number}") for number in range(70)]
    note(person, "otter", paths=("a/",)), note(person, "otter too", tier=Tier.LOCKED)
    note(agent, "otter waits"), agent.propose_triggers(plain[0].id, Triggers(commands=("ls",)))

    given = material(person, agent)

    assert [rule.short_id in given for rule in plain] == [False] + [True] * 69
    assert "otter" not in given
    new = note(person, "A later rule")
    assert material(person, agent) == f'- [{new.short_id} approved] "A later rule"'


def test_a_quote_is_found_in_every_session_that_has_it(home, api, person, agent):
    saved.claude(home, api, "one", [f"Hm.\n{SAID.replace(' ', '  ')}!", "don’t guess"])
    saved.codex(home, api, "two", [SAID, "don’t guess"], start=saved.START + 86400)
    person.start_learning()

    said = propose(agent, SAID, "don't guess").memory.said

    assert [(it.quote, it.at[:10]) for it in said] == [
        (f"{SAID}!", "2023-11-14"),
        (SAID, "2023-11-15"),
        ("don’t guess", "2023-11-15"),
    ]


@pytest.mark.parametrize("quote", ["always install with npm", saved.NOISE, "in another project"])
def test_a_quote_that_the_person_never_typed_here_is_refused(home, api, person, agent, quote):
    saved.claude(home, api, "one", [SAID, ("Bash", {"command": "ls"})])
    saved.claude(home, repository(home / "web"), "two", ["in another project"])
    person.start_learning()

    with pytest.raises(InvalidInput, match="quote 2 is not"):
        propose(agent, SAID, quote)

    assert person.queue() == []


def test_outside_learn_only_the_agents_own_session_counts(home, api, desk):
    saved.claude(home, api, "own", [SAID]), saved.claude(home, api, "other", ["said elsewhere"])
    agent = Agent(desk, "claude-code", "own")
    Agent(desk, "claude-code", "own").hear("not saved yet")
    Agent(desk, "claude-code", "other").hear("heard elsewhere")

    assert len(propose(agent, SAID, "not saved yet").memory.said) == 2
    for quote in ("said elsewhere", "heard elsewhere"):
        with pytest.raises(InvalidInput):
            propose(agent, quote)


def test_a_quote_cannot_carry_or_confirm_a_secret(home, agent):
    agent.hear(f"never log DB_PASSWORD={password()} again")

    (said,) = propose(agent, f"never log DB_PASSWORD={password()}").memory.said

    assert said.quote == "never log DB_PASSWORD=[masked password] again"
    with pytest.raises(InvalidInput):
        propose(agent, password()[:9])
    assert files_holding(home, password()) == []


def test_saying_it_again_adds_to_a_waiting_proposal(desk, person):
    for session in ("one", "two"):
        agent = Agent(desk, "codex", session)
        agent.hear(SAID)
        written = propose(agent, SAID)

    assert written.outcome is Outcome.DUPLICATE
    assert len({each.session for each in person.get(written.memory.id).said}) == 2


def test_quotes_are_erased_and_purged_and_reach_no_agent_or_teammate(home, api, person, agent):
    agent.hear("use pnpm, says otterbrook of heronfield")
    memory = person.approve(propose(agent, "says otterbrook of heronfield").memory).memory
    person.share([memory])
    assert files_holding(api, "heronfield") == [] and "heronfield" not in agent.context().text
    assert "heronfield" in str(list(person.upkeep.export()))

    person.erase("otterbrook")
    assert "heronfield" in person.get(memory.id).said[0].quote
    assert files_holding(home, "otterbrook") == []

    person.purge(person.get(memory.id))
    assert files_holding(home, "heronfield") == []


def test_proposed_triggers_change_the_rule_itself_once_approved(person, agent):
    rule = note(person, "Install with pnpm", tags=("js",), when="adding a package")
    person.set_auto_approve(True)
    wanted = Triggers(commands=("npm",), stops=("npm install *",))
    proposal = agent.propose_triggers(rule.short_id, wanted).memory
    assert (proposal.status, person.get(rule.id)) == (Status.PENDING, rule)
    assert agent.propose_triggers(rule.id, wanted).outcome is Outcome.DUPLICATE

    person.approve(proposal)

    (kept,) = person.at_rows(person.browse())
    assert (kept.id, kept.text, kept.tags, kept.when) == (rule.id, rule.text, ("js",), rule.when)
    assert (kept.commands, kept.stops) == (("npm",), ("npm install",))


def test_a_no_to_triggers_is_remembered_and_a_lock_holds(person, agent):
    rule, locked = note(person, "Install with pnpm"), note(person, "Lint", tier=Tier.LOCKED)
    person.reject(agent.propose_triggers(rule.id, Triggers(stops=("npm",))).memory)

    assert agent.propose_triggers(rule.id, Triggers(stops=("npm",))).outcome is Outcome.DECLINED
    assert agent.propose_triggers(rule.id, Triggers(stops=("npm i",))).outcome is Outcome.QUEUED
    assert person.get(rule.id) == rule
    with pytest.raises(NotAllowed, match="locked"):
        agent.propose_triggers(locked.id, Triggers(stops=("npm",)))


def test_every_briefing_asks_for_rules(person, agent):
    empty = agent.context().text
    note(person, "Install with pnpm")

    assert all("remember tool" in each.splitlines()[-1] for each in (empty, agent.context().text))


def test_the_command_asks_a_person(cli, home, api):
    saved.claude(home, api, "one", [SAID])
    cli.run("learn", "--yes", cwd=api, person=False, expect=3)
    assert "no project" in cli.run("learn", cwd=home, expect=1).stderr

    os.write(cli.keyboard, b"n\n")
    asked = cli.run("learn", cwd=api, expect=1).stderr

    assert "1 prompt of yours in 1 session" in asked and "model" in asked
    assert "learning_opened" not in cli.run("log", "--json").stdout


async def test_the_loop_through_a_real_client(cli, mcp_server, home, api):  # noqa: F811
    saved.claude(home, api, "one", [SAID])
    rule = cli.json("remember", "Use the logger", cwd=api)["id"]
    assert "Use memdesk's learn tool" in cli.run("learn", "--yes", cwd=api).stdout

    async with Client(mcp_server(api, {})) as client:

        async def call(tool, **arguments):
            return (await client.call_tool(tool, arguments)).structured_content

        first = await call("learn")
        await call("remember", text="Install with pnpm", quotes=SAID, stops=["npm install"])
        last = await call("learn", cursor=first["next"])
        items = [{"id": rule[:8], "forbids": it} for it in ("print(", r"print\(")]
        sent = await call("propose_triggers", rules=[*items, {"id": rule, "path": "a"}])
        remember = next(it for it in (await client.list_tools()).tools if it.name == "remember")

    assert SAID in first["text"] and rule[:8] in last["text"] and "next" not in last
    assert (sent["queued"], [it[:6] for it in sent["problems"]]) == (1, ["Item 1", "Item 3"])
    assert remember.meta == {"anthropic/alwaysLoad": True}
    said = [it.get("said") for it in cli.json("review", cwd=api)["items"]]
    assert [each[0]["quote"] for each in said if each] == [SAID]


@pytest.mark.parametrize(
    ("typed", "shown"),
    [
        (
            "Thanks. Don’t ever push to main directly! Now go on",
            "Don’t ever push to main directly!",
        ),
        ("do **not**\npush to\nmain", "do **not** push to main"),
        ("push to main is what you must never do", "push to main is what you must never do"),
        ("never push to main\na pasted line", "never push to main"),
        ("no risks, e.g. push to main", "no risks, e.g. push to main"),
        ("Never:\n\n1. rebase\n2. push to main", "Never: 1. rebase 2. push to main"),
        ("a pasted log\n\nyou cannot push to main\n\nmore of it", "you cannot push to main"),
        (f"{'x' * 200} no push to main {'y' * 200}", f"…{'x' * 146} no push to main {'y' * 149}…"),
        (f"{'🦦' * 149} push to main {'🦦' * 149}", f"{'🦦' * 149} push to main {'🦦' * 102}…"),
        ("log in with otter77x and never push to main", "log in with … and never push to main"),
        ("don't push to main in v2 as ottErs or ot!ter", "don't push to main in v2 as … or …"),
        ("it is root:Zebra-Stripe, so NEVER push to main", "it is … so NEVER push to main"),
        ("with tiger_lily*moon, **don't** push to main", "with … **don't** push to main"),
        ("only release_v2 may push to main", "only release_v2 may push to main"),
        ("no,never push to main", "no,never push to main"),
        ("NO...don't push to main from legacy/web", "NO...don't push to main from legacy/web"),
    ],
    ids=range(16),
)
def test_a_quote_is_widened_to_its_sentence(agent, typed, shown):
    agent.hear(typed)

    assert propose(agent, "push to main", text="Push release_v2").memory.said[0].quote == shown


@pytest.mark.parametrize("quote", ["never pus", "ain", "task has ended"])
def test_a_quote_is_not_cut_from_its_word_nor_from_a_clients_notice(agent, quote):
    agent.hear("never push to main")
    agent.hear("<task-notification>The task has ended</task-notification>")

    with pytest.raises(InvalidInput, match="quote 1 is not"):
        propose(agent, quote)


def test_a_rule_files_own_paths_are_no_triggers_yet(api, person, agent):
    (api / "web").mkdir(), (api / "web/CLAUDE.md").write_text("- Never use the any type here\n")
    person.import_all([api / "web/CLAUDE.md"], Options(approve=True))
    note(person, "Given by hand", paths=("web/",))

    given = material(person, agent)
    assert "any type" in given and "by hand" not in given

    person.approve(agent.propose_triggers(given[3:11], Triggers(paths=("web/*.ts",))).memory)
    assert person.learning_offer(from_the_start=True).is_empty


@pytest.mark.parametrize("is_by_id", [True, False])
def test_an_approved_check_holds_on_an_auto_approved_rule(api, person, agent, is_by_id):
    person.set_auto_approve(True)
    rule = note(agent, "Install with pnpm")
    if is_by_id:
        proposal = agent.propose_triggers(rule.id, Triggers(stops=("npm",))).memory
    else:
        proposal = note(agent, rule.text, stops=("npm",))

    decision = person.approve(proposal)

    assert agent.delivery().denial(ToolCall(str(api), "npm ci"))
    person.undo(decision)
    assert person.get(rule.id) == rule


def test_once_the_time_is_up_both_are_told_how_to_start_again(home, api, clock, person, agent):
    saved.claude(home, api, "one", [SAID])
    material(person, agent)
    with pytest.raises(InvalidInput, match=r"see\. Copy their words"):
        propose(agent, "never typed")

    clock.now += OPEN_FOR

    with pytest.raises(InvalidInput, match=r"is up: .* learn --all"):
        propose(agent, SAID)
    assert "learn --all" in learning_offer(person.learning_offer())[0]
    person.start_learning(from_the_start=True)
    assert propose(agent, SAID).outcome is Outcome.QUEUED
