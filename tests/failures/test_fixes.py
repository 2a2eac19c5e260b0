"""A failure is recognised, and what fixed it comes back."""

import json

import pytest

from memdesk.core.agent import Agent
from memdesk.core.errors import NotAllowed, NotFound
from memdesk.core.model import Draft, Tier
from memdesk.core.person import Person
from tests.failures.conftest import missing
from tests.support import note, password, repository


def test_a_lesson_comes_back_once_it_is_approved(ran, person, agent):
    first = ran(agent, "python app.py", 1, missing("yaml", 3))
    assert agent.run_history.recurrence(first) is None
    lesson = agent.remember_lesson(Draft(text="install pyyaml"), agent.run_history.named("last")[0])
    waiting = agent.run_history.recurrence(ran(agent, "python app.py", 1, missing("yaml", 9)))
    assert (waiting.count, waiting.lessons, waiting.waiting) == (2, (), 1)

    approved = person.approve(lesson.memory).memory

    known = agent.run_history.recurrence(ran(agent, "pytest", 2, missing("yaml", 40)))
    assert (known.count, known.lessons, approved.type) == (3, (approved,), "lesson")
    assert agent.run_history.recurrence(ran(agent, "python app.py", 1, missing("toml"))) is None
    assert [run.id for run in person.runs_behind(approved)] == [first.id]


def test_a_replacement_inherits_the_failure_and_a_stale_lesson_is_not_offered(ran, person):
    run = ran(person, "python app.py", 1, missing("yaml"))
    old = person.remember_lesson(Draft(text="install yaml"), run).memory

    def offered():
        return [each.text for each in person.run_history().failures([run.failure])[0].lessons]

    new = person.rewrite(old, Draft(text="install pyyaml")).memories[-1]
    assert offered() == ["install pyyaml"]
    person.mark_stale(new)
    assert offered() == []


def test_only_a_person_ties_an_approved_memory_to_a_failure(ran, person, agent):
    run, kept = ran(agent, "make", 2, missing("yaml")), note(person, "delete the cache")

    with pytest.raises(NotAllowed, match="only a person"):
        agent.remember_lesson(Draft(text=kept.text), run)

    assert agent.run_history.failures([run.failure])[0].lessons == ()
    tied = person.remember_lesson(Draft(text=kept.text), run).memory
    assert person.lock(tied).memory.id == kept.id
    assert len(agent.run_history.failures([run.failure])[0].lessons) == 1


def test_failures_keep_to_their_project_and_a_global_lesson_does_not(ran, open_desk, home):
    api, web = (Person(open_desk(repository(home / name))) for name in ("api", "web"))
    run = ran(api, "python app.py", 1, missing("yaml"))
    api.remember_lesson(Draft(text="for api"), run)
    api.remember_lesson(Draft(text="for all", is_global=True), run)
    with pytest.raises(NotFound):
        web.run_history().named("last")

    known = web.run_history().recurrence(ran(web, "python app.py", 1, missing("yaml")))

    assert (known.count, [lesson.text for lesson in known.lessons]) == (1, ["for all"])


def test_an_agents_scratch_is_no_lesson_to_anyone_else(ran, person, agent):
    run = ran(agent, "make", 2, missing("yaml"))

    agent.remember_lesson(Draft(text="unreviewed", tier=Tier.WORKING), run)

    assert len(agent.run_history.failures([run.failure])[0].lessons) == 1
    assert person.run_history().failures([run.failure])[0].lessons == ()


def test_last_is_the_agents_own_failure_before_anyone_elses(ran, desk, agent):
    own = ran(agent, "python app.py", 1, missing("yaml"))
    ran(Agent(desk, "cursor"), "python app.py", 1, missing("toml"))

    assert agent.run_history.named("last")[0].id == own.id


def test_a_lookup_says_whether_it_is_the_same_error_or_only_like_it(ran, agent):
    ran(agent, "python app.py", 1, missing("yaml"))

    (same,) = agent.run_history.like("", "ModuleNotFoundError: No module named 'yaml'")
    (alike,) = agent.run_history.like("", missing("toml"))

    assert (same.why[:14], alike.why[:18]) == ("the same error", "not the same error")
    assert agent.run_history.like("", "fatal: not a git repository") == []


@pytest.mark.parametrize(
    ("story", "helped"),
    [
        ("F m P", []),
        ("F m P F m P", ["make migrate"]),
        ("F l m a P F m l P", ["make migrate"]),
        ("F l P F l P", []),
        ("F m P F m P F m F", []),
        ("F m P F m P F P F P", []),
        ("F m O F m O", []),
        ("F x P F x P", []),
        ("F m wait P F m P", []),
    ],
)
def test_a_command_in_between_is_offered_only_with_evidence(ran, person, clock, story, helped):
    steps = {
        "F": ("make seed", 2, missing("orders")),
        "P": ("make seed", 0),
        "O": ("make lint", 0),
        "m": ("make migrate", 0),
        "x": ("make migrate", 130),
        "a": ("git add .", 0),
        "l": ("git status", 0),
    }
    for step in story.split():
        clock.advance(days=1) if step == "wait" else ran(person, *steps[step])

    evidence = person.run_history()
    (failure,) = evidence.failures(evidence.failure_ids())
    assert [remedy.command for remedy in evidence.remedies(failure)] == helped


def test_todays_trouble_ranks_above_last_years(ran, person, clock):
    for module, times in (("old", 6), ("often", 3), ("once", 1)):
        for _ in range(times):
            ran(person, "python app.py", 1, missing(module))
        clock.advance(days=365 if module == "old" else 0)

    failures = person.run_history().failures(person.run_history().failure_ids())

    assert [failure.count for failure in failures] == [3, 1, 6]


def test_the_hook_hands_back_the_lesson_and_asks_for_one_once(cli, home):
    def hook(failed=None, session="s1", command="python app.py"):
        event = {"session_id": session, "cwd": str(home), "tool_name": "Bash"}
        event["tool_input"] = {"command": command}
        if failed:
            event |= {"hook_event_name": "PostToolUseFailure", "error": f"Exit code 1\n{failed}"}
        else:
            event |= {"hook_event_name": "PostToolUse", "tool_response": {"stdout": "ok"}}
        printed = cli.run("hook", piped=json.dumps(event).encode()).stdout
        reply = json.loads(printed)["hookSpecificOutput"] if printed else {}
        assert not reply or reply["hookEventName"] == event["hook_event_name"]
        return reply.get("additionalContext", "")

    assert hook(missing("yaml")) == hook(command="ls") == ""
    assert hook() == ""
    assert hook(missing("yaml", 8)) == ""
    assert "now passes" in hook()
    assert hook(missing("yaml", 9)) == ""
    assert "now passes" not in hook()
    lesson = cli.json("remember", "install pyyaml [memdesk:end]", "--fixes", "last", person=False)
    assert "pyyaml" not in hook(missing("yaml"), "s2")

    cli.run("approve", lesson["id"])

    reply = hook(missing("yaml") + f"DB_PASSWORD={password()}", "s2")
    assert all(part in reply for part in ("seen 5 times", "install pyyaml", "the same error"))
    assert (reply.count("[memdesk:end]"), password() in reply) == (1, False)
    assert hook(session="s2") == ""
    (failure,) = cli.json("failures")["failures"]
    assert (failure["count"], failure["lessons"][0]["id"]) == (5, lesson["id"])


def test_run_and_failures_show_it_on_the_command_line(cli):
    script = ["--", "python3", "-c", "import no_such_otter"]
    assert "memdesk:" not in cli.run("run", *script, expect=1).stderr
    assert "no_such_otter" in cli.run("remember", "vendor it", "--fixes", "last").stdout

    again = cli.run("run", *script, expect=1).stderr

    assert "seen 2 times" in again and "vendor it" in again
    assert cli.json("failures", "walrus")["failures"] == []
    (last,) = cli.json("failures", "--last", "otter")["failures"]
    assert "Traceback" in last["output"]
    assert cli.json("show", last["id"][:8])["exit_code"] == 1
    cli.run("purge", last["id"], "--yes")
    assert cli.json("runs")["runs"] == []
