import threading
import time

import pytest

from memdesk.agents.hooks import answers
from memdesk.core.agent import Agent
from memdesk.core.clients import HookEvent, Moment, Reply
from memdesk.core.delivery import prompt_reminders
from memdesk.core.delivery.session import REAL_WORK
from memdesk.core.model import Draft, Edit, Tier, activity
from memdesk.core.model.queries import Hit, Reason
from memdesk.core.person import Person
from memdesk.core.store import visibility
from memdesk.core.store.visibility import View
from tests.delivery.conftest import Client
from tests.support import files_holding, git, note, repository

RULE = "Run the migrations before the seed script"
PROMPT = "add the seed script migrations"


def test_a_prompt_gets_only_this_projects_approved_memory(open_desk, home, person, agent, client):
    approved = note(person, RULE)
    note(agent, f"{RULE} twice"), note(agent, f"{RULE} once", tier=Tier.WORKING)
    note(Person(open_desk(repository(home / "web"))), f"{RULE} there")

    reply = client.prompt(PROMPT, session=agent.session_id)

    assert reply.context.splitlines()[2:-1] == [f'- [{approved.short_id} approved] "{RULE}"']
    assert reply.notice == f"memdesk: 1 memory: {RULE}"


def test_delivery_uses_the_one_visibility_rule():
    view = View(project="api", superprojects=("platform",))

    assert view.rule == visibility.DEFAULT_RULE


def test_a_memory_comes_once_and_again_after_an_edit(person, client):
    memory = note(person, RULE)
    assert [bool(client.prompt(PROMPT).context) for _ in range(3)] == [True, False, False]

    person.edit(memory, edit=Edit(text=f"{RULE}, always"))

    assert [bool(client.prompt(PROMPT).context) for _ in range(2)] == [True, False]


def test_what_the_start_gave_comes_again_only_to_a_subagent(person, client):
    note(person, "Never run `git commit --amend`")
    client.start()

    assert client.command("git commit --amend") == Reply()
    assert client.command("git commit --amend", subagent="a1").context


def test_compaction_makes_one_session_forget_and_not_another(person, client):
    note(person, RULE, paths=("db/**",))
    assert client.prompt(PROMPT).context and client.prompt(PROMPT, session="s2").context

    client.start("compact")

    assert RULE in client.prompt(PROMPT).context
    assert client.prompt(PROMPT, session="s2") == Reply()


@pytest.mark.parametrize(
    "prompt",
    [
        *("ok", "Yes, go on.", "oui, vas-y", "ja, mach weiter", "sí, continúa", "好的，继续吧"),
        *("はい、続けてください", "да, продолжай", "👍", "2"),
        *("How tall is a giraffe?", "Quelle est la capitale du Pérou ?"),
    ],
)
def test_small_talk_and_unrelated_questions_get_nothing(person, client, prompt):
    note(person, "Yes: go on with Go modules, ok"), note(person, RULE)

    assert client.prompt(prompt) == Reply()


def test_a_file_brings_the_rules_for_its_path(api, person, client):
    note(person, "Keep Python 2 syntax", paths=("legacy/**",))
    (api / "legacy").mkdir(), (api / "legacy/old.py").touch()

    assert client.open("src/new.py") == Reply()
    assert '"Keep Python 2 syntax" for "legacy/**"' in client.open("legacy/a.py").context
    assert client.open("legacy/b.py") == Reply()
    assert "Python 2" in client.command("cd legacy && cat old.py", session="s2").context
    assert "Python 2" in client.command("echo x > legacy/new.py", session="s3").context


def test_a_worktree_inside_the_project_has_the_same_paths(api, person, client):
    note(person, "Keep Python 2 syntax", paths=("legacy/**",))
    git(api, "worktree", "add", "-b", "tax", api / "trees/tax")

    assert client.open("trees/tax/legacy/a.py").context
    assert not client.open("../elsewhere/legacy/a.py", session="s2").context


def test_hundreds_of_rules_stay_whole_in_a_closed_frame_with_a_count(person, client):
    for number in range(200):
        note(person, f"Rule {number} says to keep the old syntax in every file.", paths=("*.py",))

    *_, last_rule, left_out, end = lines = client.open("a.py").context.splitlines()

    assert last_rule.endswith('every file." for "*.py"')
    assert (int(left_out.split()[0]), end) == (200 - (len(lines) - 4), "[memdesk:end]")


def test_a_text_too_long_for_any_reply_is_cut_and_says_so(person, client):
    note(person, "long " * 20_000, paths=("*.py",))

    assert "cut short" in client.open("a.py").context


@pytest.mark.parametrize(
    ("command", "word"),
    [
        ("npm install left-pad", "pnpm"),
        ("cd web && yarn add left-pad", "pnpm"),
        ("git commit --no-verify -m 'Fix it'", "hooks"),
        ("sed -i s/a/b/ src/gen/schema.ts", "generated"),
        *(("ls", ""), ("git status", ""), ("cat src/gen/schema.ts", ""), ("make docs", "")),
        *(("git stash", ""), ("cp /tmp/a.log /tmp/b.log", ""), ("> notes.txt", ""), ("''", "")),
        *(("echo 'npm install'", ""), ("export pnpm hooks", "")),
    ],
)
def test_a_command_brings_the_memories_about_it(person, client, command, word):
    note(person, "Use `pnpm`, not npm.")
    note(person, "Never skip the hooks with `git push --no-verify`.")
    note(person, "`src/gen/schema.ts` is generated: do not edit it.")

    entries = client.command(command).context.splitlines()[2:-1]

    assert [word in entry for entry in entries] == [True] * bool(word)


def test_a_rule_for_one_folder_is_not_about_a_command_elsewhere(person, client):
    note(person, "Never `npm install` here", paths=("legacy/**",), stops=("npm install",))

    assert client.command("npm install") == Reply()
    assert client.command("cd legacy && npm install").denial


def test_a_client_that_takes_no_context_before_a_tool_gets_it_after(person, client):
    note(person, "Never skip the hooks with `--no-verify`.")

    assert client.command("git commit --no-verify", client="gemini", takes_context=False) == Reply()
    assert client.ran("git commit --no-verify", client="gemini", is_catching_up=True).context


def test_a_stop_denies_once_even_if_its_memory_was_shown(person, client):
    note(person, "Install with pnpm", stops=("npm install",))
    assert "Install with pnpm" in client.start().context
    assert not client.command("echo 'npm install'").denial

    first, retry = (client.command("cd x && npm install y") for _ in range(2))

    assert "Install with pnpm" in first.denial and "again" in first.denial
    assert first.notice == "memdesk stopped a command: Install with pnpm"
    assert retry == Reply()
    assert client.command("npm install", session="s2").denial


def test_a_locked_stop_always_denies(person, client):
    note(person, "Install with pnpm", stops=("npm install",), tier=Tier.LOCKED)

    assert all("locked" in client.command("npm install").denial for _ in range(3))


def test_an_agents_stop_does_nothing_until_a_person_approves(person, agent, client):
    waiting = note(agent, "Wait", stops=("make deploy",))
    person.set_auto_approve(True)
    note(agent, "Automatic", stops=("make deploy",))
    assert not client.command("make deploy", session=agent.session_id).denial

    person.approve(waiting)

    denial = client.command("make deploy").denial
    assert ("Wait" in denial, "Automatic" in denial) == (True, False)


def test_a_stop_denies_once_while_another_process_writes(open_desk, person, client):
    note(person, "Use pnpm", stops=("npm install",))
    note(person, "Never deploy", stops=("make deploy",), tier=Tier.LOCKED)

    with open_desk().database.write():
        plain = [bool(client.command("npm install").denial) for _ in range(2)]
        locked = [bool(client.command("make deploy").denial) for _ in range(2)]

    assert (plain, locked) == ([True, False], [True, True])
    assert not client.command("npm install").denial
    assert client.command("npm install", session="s2").denial


def work(client, steps, **fields):
    replies = [client.send(Moment.AFTER_CHANGE, paths=("a.py",), **fields) for _ in range(steps)]
    return "".join(reply.context for reply in replies)


def test_a_handoff_is_asked_for_once_in_context_and_only_after_real_work(client):
    client.start()
    assert work(client, REAL_WORK - 1) + client.ran("git status").context == ""

    asked = client.ran("make test")

    assert "handoff" in asked.context and asked == Reply(asked.context)
    assert work(client, REAL_WORK) == ""
    assert client.send(Moment.TURN_END) == Reply()


def test_a_subagents_work_counts_but_it_is_not_asked_for_a_handoff(client):
    assert work(client, REAL_WORK, subagent="a1") == ""
    assert "handoff" in work(client, 1)


@pytest.mark.parametrize("writer", ["own", "other"])
def test_only_its_own_handoff_spares_a_session_the_request(desk, client, writer):
    Agent(desk, "codex", writer).hand_off("Half done")

    assert bool(work(client, REAL_WORK, session="own")) == (writer == "other")


def test_a_failure_that_was_cut_short_gets_no_other_failures_lesson(person, client):
    client.ran("make test", 2, output="error: the first step failed")
    person.remember_lesson(Draft(text="Start the database"), person.run_history().named("last")[0])

    cut = client.ran("make test", 2, output="error: the first step failed", is_output_cut=True)
    whole = client.ran("make test", 2, output="error: the first step failed")

    assert cut == Reply()
    assert "Start the database" in whole.context and "Start the database" in whole.notice


def test_a_failure_with_nothing_to_learn_from_it_gets_no_message(client):
    replies = [client.ran("make test", 2, output="error: the first step failed") for _ in range(3)]

    assert replies == [Reply()] * 3


SETTINGS = {
    "deliver_briefing": lambda client: client.start(session="new").context,
    "deliver_prompts": lambda client: client.prompt(PROMPT).context,
    "deliver_paths": lambda client: client.open("a.py").context,
    "deliver_commands": lambda client: client.command("git commit --no-verify").context,
    "deliver_lessons": lambda client: client.ran("make", 2, output="error: no").context,
    "enforce_stops": lambda client: client.command("npm ci").denial,
    "ask_for_handoff": lambda client: work(client, REAL_WORK, session="busy"),
}


@pytest.mark.parametrize("off", SETTINGS)
def test_one_setting_turns_each_moment_off(open_desk, api, person, client, off):
    note(person, RULE), note(person, "Tabs", paths=("*.py",)), note(person, "No", stops=("npm ci",))
    note(person, "Never skip the hooks with `--no-verify`.")
    client.ran("make", 2, output="error: no")
    person.remember_lesson(Draft(text="Say yes"), person.run_history().named("last")[0])

    changed = Client(open_desk(api, **{off: False}))

    assert [name for name, ask in SETTINGS.items() if not ask(changed)] == [off]


def test_activity_says_what_was_delivered_and_why_and_keeps_no_prompt(home, person, client):
    memory = note(person, RULE)

    client.prompt(f"{PROMPT} zebracorn")

    event = person.log()[-1]
    summary, (why,) = activity.summary_and_reasons(event)
    assert (event.action, summary) == ("delivered", "1 memory for a prompt")
    assert person.memories_in(event) == [memory] and "words" in why
    assert files_holding(home, "zebracorn") == []


def test_context_previews_each_moment_and_records_nothing(cli, api, person):
    rule, stop = note(person, RULE), note(person, "Use pnpm", stops=("npm install",))
    scoped = note(person, "Tabs", paths=("legacy/**",))
    before = person.log()

    def ids(*arguments):
        return cli.json("context", *arguments, cwd=api)["ids"]

    assert (ids(PROMPT), ids("yes, go on")) == ([rule.id], [])
    assert (ids("--command", "npm install"), ids("--file", "legacy/a")) == ([stop.id], [scoped.id])
    assert set(ids()) == {rule.id, stop.id}
    assert person.log() == before


def test_a_stop_lets_a_retry_through_without_a_session_id(person, client):
    note(person, "Install with pnpm", stops=("npm install",))

    denials = [client.command("npm install", session=None).denial for _ in range(2)]

    assert list(map(bool, denials)) == [True, False]


def test_a_model_that_does_not_load_in_time_leaves_keywords(desk, model, person, monkeypatch):
    note(person, RULE)
    released = threading.Event()
    monkeypatch.setattr(model, "load", released.wait)
    event = HookEvent("gemini", Moment.PROMPT, prompt=PROMPT)

    reply = answers.reply_to(event, desk, time.monotonic() + 0.5)

    released.set()
    assert RULE in reply.context


@pytest.mark.parametrize(
    ("prompt", "closeness", "scores", "chosen"),
    [
        ("tidy the parser", 0.4, (0.9, 0.9, 0.9, 0.9), 3),
        ("tidy the parser", 0.4, (0.9, 0.8, 0.7), 2),
        ("tidy the parser", 0.3, (0.9, 0.9, 0.9), 0),
        ("what does the parser do?", 0.4, (0.9,), 0),
        ("what does the parser do?", 0.7, (0.9,), 1),
    ],
)
def test_a_prompt_gets_a_strong_match_and_at_most_two_close_behind_it(
    person, prompt, closeness, scores, chosen
):
    memory = note(person, RULE)
    hits = [Hit(memory, (Reason("", score, ""),), closeness=closeness) for score in scores]

    assert prompt_reminders.relevant_hits(prompt, hits) == hits[:chosen]


@pytest.mark.parametrize(
    ("triggers", "chosen"), [({}, 2), ({"paths": ("db/**",)}, 1), ({"commands": ("make seed",)}, 1)]
)
def test_a_prompt_gets_only_the_best_where_rules_have_triggers(person, triggers, chosen):
    memories = (note(person, RULE), note(person, RULE.replace("seed", "demo"), **triggers))
    hits = [Hit(memory, closeness=0.5) for memory in memories]

    assert prompt_reminders.relevant_hits(PROMPT, hits) == hits[:chosen]


@pytest.mark.parametrize("moment", ["prompt", "command"])
def test_no_weaker_guess_takes_the_place_of_those_that_a_session_has_had(person, client, moment):
    for fixture in ("heron", "stork", "crane", "egret"):
        note(person, f"Never run `git commit --amend` on the {fixture} fixtures")
    send = getattr(client, moment)

    first, second = (send("git commit --amend fixtures").context for _ in range(2))

    assert (first.count("Never run"), second) == (3, "")
