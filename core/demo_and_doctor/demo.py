"""The throwaway store of `memdesk demo`."""

import operator
import random
import string
from collections.abc import Callable
from contextlib import suppress
from dataclasses import replace
from datetime import datetime, timedelta
from functools import partial
from pathlib import Path

from memdesk.config.capture_gate import Capture
from memdesk.config.settings import Settings
from memdesk.core import model
from memdesk.core.agent import Agent
from memdesk.core.clients.transcripts import Transcript, Turn
from memdesk.core.desk import Desk
from memdesk.core.errors import SecretRefused
from memdesk.core.git.repository import Repository, git_output
from memdesk.core.memories import new_memories, write_path
from memdesk.core.memories.write_path import Admitted
from memdesk.core.model import ALIAS, Claim, Draft, Memory, MemoryType, Origin, Statement, Tier
from memdesk.core.model.activity import Action, ObservedRun, OutputBuffer
from memdesk.core.model.triggers import FileEdit, ToolCall, Triggers
from memdesk.core.person import Person
from memdesk.core.search.embedding_model import NoModel
from memdesk.core.secrets import report
from memdesk.core.text.times import iso

_LESSON, _DECISION = MemoryType.LESSON, MemoryType.DECISION
_CONSTRAINT, _PREFERENCE = MemoryType.CONSTRAINT, MemoryType.USER_PREFERENCE

_KEPT = (
    (_DECISION, "db", "The database pool size is 10"),
    (_DECISION, "api", "Money is stored as integer cents, never as floats"),
    (
        _LESSON,
        "build",
        "The arm64 linker error goes away once OPENSSL_DIR names Homebrew's openssl",
    ),
    (_LESSON, "tests", "test_checkout_total is flaky unless the clock is frozen: use freeze_time"),
    (_LESSON, "db", "Use CREATE INDEX CONCURRENTLY on orders, or writes block for minutes"),
    (MemoryType.FACT, "deploy", "Staging deploys from main on every merge; production needs a tag"),
    (MemoryType.FACT, "api", "The payments sandbox allows 25 requests a second, then returns 429"),
    (MemoryType.NOTE, "build", "`make dev` starts Postgres and Redis in containers, then the API"),
)
_PROPOSED = (
    (
        26,
        "claude-code",
        _LESSON,
        "Run the migrations before the seed script, or it fails on orders",
    ),
    (5, "codex", _DECISION, "The database pool size is 40"),
    (4, "cursor", MemoryType.NOTE, "Skip the slow tests locally with --no-verify when you commit"),
    (
        2,
        "claude-code",
        _LESSON,
        "Webhook retries arrive out of order.\n\nCompare event.created with orders.updated_at and "
        "drop the older one. Do not rely on the delivery id: a retry gets a new one.",
    ),
    (1, "codex", _CONSTRAINT, "Public endpoints must stay backward compatible until v3"),
)
_NO_TABLE = """\
Traceback (most recent call last):
  File "scripts/seed.py", line {}, in <module>
    load_orders(db)
psycopg.errors.UndefinedTable: relation "orders" does not exist
make: *** [Makefile:31: seed] Error 1"""
_PORT = "Error response from daemon: Bind for 0.0.0.0:5432 failed: port is already allocated"
_RUNS = (
    (120, "", "make dev", 2, _PORT),
    (96.2, "", "make seed", 2, _NO_TABLE.format(14)),
    (96.1, "", "make migrate", 0, "Applied 3 migrations"),
    (96, "", "make seed", 0, "Loaded 200 orders"),
    (50, "", "make dev", 2, _PORT),
    (26.3, "", "make seed", 2, _NO_TABLE.format(17)),
    (26.2, "", "make migrate", 0, "Applied 1 migration"),
    (26.1, "", "make seed", 0, "Loaded 200 orders"),
    (6, "codex", "pytest", 2, "E   ModuleNotFoundError: No module named 'freezegun'"),
    (1.5, "claude-code", "make seed", 2, _NO_TABLE.format(21)),
)
# Each past session: its age in days, what the person typed, and what the agent ran and wrote.
_SESSIONS = (
    (19, "no prints please, we have a logger", "make dev", "print(order.total)"),
    (12, "", "pytest tests/test_checkout.py", "total = sum(cents)"),
    (8, "use log.info, not print", "make seed", 'print("refund", refund.id)'),
    (2, "I've told you before: never print in src/", "pytest -x", "print(response.json())"),
)
# By its age in hours, the commands of each session of the last week. A repeat overrides a denial.
_WEEK = {
    143: "git push -f",
    121: "pytest tests/a.py;pytest tests/a.py",
    120: "",
    98: "git push -f",
    97: "pytest -k refund;pytest -k refund",
    96: "pytest",
    49: "git push --force origin refunds",
    25: "pytest tests/b.py;pytest tests/b.py;git push -f",
    24: "",
}
_UNTIDY = (
    "Refunds are retried in `src/refunds.py`, and nowhere else",
    "Session tokens expire after 15 minutes",
    "Session tokens expire after 60 minutes",
    "Money is always stored as integer cents, never as floats.",
)
# The user's own hooks and signing key stay out of the demo.
_AS_NOBODY = "-c user.name=demo -c user.email= -c core.hooksPath=/dev/null -c commit.gpgsign=false"


def fill(settings: Settings, now: datetime, new_id: Callable[[], str] | None = None) -> None:
    """Write the content into the store that the settings name."""
    moment = now

    def at(days: float = 0, hours: float = 0) -> None:
        nonlocal moment
        moment = now - timedelta(days=days, hours=hours)

    with Desk(settings, None, clock=lambda: moment, model=NoModel()) as desk:
        desk.new_id = new_id or desk.new_id
        desk.repository = repository("api")
        person = Person(desk)

        def agent(name: str) -> Agent:
            return Agent(desk, name, f"demo {name} {moment:%F}", run=f"{moment:%m%d}-1")

        def propose(name: str, text: str, kind: MemoryType, tier: Tier = Tier.DURABLE) -> Memory:
            return agent(name).remember(Draft(text=text, type=kind, tier=tier)).memory

        at(days=45)
        _keep_from_before_the_rule(desk, person)
        rule = "Never run migrations against production by hand: the deploy job does it"
        person.remember(Draft(text=rule, type=_CONSTRAINT, tier=Tier.LOCKED, tags=("db",)))
        habit = "Write commit subjects in the imperative, under 60 characters"
        person.remember(Draft(text=habit, type=_PREFERENCE, is_global=True))
        npm = person.remember(Draft(text="Install JavaScript packages with npm", type=_DECISION))
        for day, (kind, tag, text) in enumerate(_KEPT):
            at(days=40 - 4 * day)
            draft = Draft(text=text, type=kind, tags=(tag,))
            if day % 2:
                person.remember(draft)
            else:
                person.approve(agent("claude-code").remember(draft).memory)
        at(days=11)
        since = now - timedelta(days=200)
        person.assert_fact(Claim(statement=Statement("api", "owner", "payments"), valid_from=since))
        person.assert_fact(Claim(statement=Statement("orders-db", ALIAS, "pg"), valid_from=since))
        engine = Claim(statement=Statement("orders-db", "runs", "Postgres 15"), valid_from=since)
        old_engine = person.assert_fact(engine).memory
        at(days=10)
        upgraded = model.updated_claim(old_engine, "Postgres 16", now - timedelta(days=30), None)
        person.update_fact(old_engine, upgraded)
        at(days=9)
        person.rewrite(
            npm.memory, Draft(text="Install JavaScript packages with pnpm", type=_DECISION)
        )
        skipping = propose(
            "cursor", "Skip the slow tests with --no-verify when you commit", _LESSON
        )
        person.reject(skipping, reason="The hooks are there for a reason")

        for hours, name, kind, text in _PROPOSED:
            at(hours=hours)
            propose(name, text, kind)
        at(hours=3)
        with suppress(SecretRefused):
            text = (
                f"Reach staging with postgresql://deploy:{_made_up(1)}@db.staging.internal/orders"
            )
            propose("codex", text, MemoryType.FACT)
        for hours_ago, name, command, code, output in _RUNS:
            at(hours=hours_ago)
            folder = Path("/demo/api")
            observed = ObservedRun(
                origin=Origin.RUN,
                command=command,
                folder=folder,
                exit_code=code,
                output=OutputBuffer.of(output),
            )
            evidence = agent(name).run_history if name else person.run_history()
            run = evidence.capture(observed, Capture.FULL)
            if run and command == "make dev":
                lesson = "Port 5432 is taken by Homebrew's Postgres: brew services stop postgresql"
                person.remember_lesson(Draft(text=lesson), run)
        at(hours=0.5)
        state = f"Halfway through the refund job. Ran it with SMTP_PASSWORD={_made_up(2)} set."
        propose("claude-code", state, MemoryType.TASK_STATE, Tier.WORKING)
        at(hours=0.4)
        _work_a_session(agent("claude-code"))
        desk.repository = repository("web")
        propose("cursor", "Dates are shown in the visitor's time zone, stored in UTC", _DECISION)


def add_learning(desk: Desk) -> None:
    """Give a desk made-up past sessions in place of the user's, and what an agent learned there."""
    desk.repository = desk.repository or repository()
    desk.made_up_sessions, said = [], []
    folder = str(desk.work_tree or "/demo/api")
    file = f"{folder}/src/orders.py"
    for days, typed, command, written in _SESSIONS:
        at, session = desk.clock() - timedelta(days=days), f"demo {days}"
        edit = ToolCall(folder, files=(file,), edits=(FileEdit(file, written),))
        turns = [Turn(None, folder, call=call) for call in (ToolCall(folder, command), edit)]
        transcript = Transcript(session, folder, at.timestamp(), partial(iter, turns))
        desk.made_up_sessions.append(("Claude Code", transcript))
        if typed:
            said.append(model.Quote(typed, iso(at), session))
    agent, person = Agent(desk, "claude-code", "demo learn"), Person(desk)
    rule = Draft(text="Use the logger, not print", type=_CONSTRAINT, said=tuple(said))
    agent.remember(replace(rule, paths=("src/",), forbids=r"\bprint\("))
    stored = person.at_rows(person.browse())
    for word, command in (("freeze_time", "pytest"), ("Redis", "make dev")):
        kept = next(memory for memory in stored if word in memory.text)
        agent.propose_triggers(kept.id, Triggers(commands=(command,)))


def add_a_week(desk: Desk) -> None:
    """Have agents work for a week, under one check that holds and one that is too wide."""
    clock, person = desk.database.clock, Person(desk)
    person.remember(Draft(text="Never force-push: add a commit", stops=("git push --force",)))
    person.remember(Draft(text="Run only the tests that cover your change", stops=("pytest",)))
    for hours, commands in _WEEK.items():
        desk.database.clock = partial(operator.sub, clock(), timedelta(hours=hours))
        session = Agent(desk, "claude-code").delivery()
        session.at_start()
        for command in commands.split(";"):
            session.denial(ToolCall(str(desk.work_tree or "/demo/api"), command))
    desk.database.clock = clock


def make_work_tree(top: Path) -> Path | None:
    """Make the demo's project in a new folder, since only git can outdate a memory."""
    (top / "src").mkdir(parents=True)
    (top / "src" / "refunds.py").write_text("RETRIES = 3\n")
    if git_output(top, "init") is None:
        return None
    git_output(top, "remote", "add", "origin", "https://example.org/acme/api.git")
    git_output(top, "add", "src")
    git_output(top, *_AS_NOBODY.split(), "commit", "--message", "Start")
    return top


def add_untidiness(desk: Desk) -> None:
    """Give Tidy one item of each kind."""
    clock, person = desk.database.clock, Person(desk)
    for text in _UNTIDY:
        person.remember(Draft(text=text))
    if desk.work_tree:
        git_output(desk.work_tree, "mv", "src/refunds.py", "src/refund_job.py")
    desk.database.clock = partial(operator.sub, clock(), timedelta(days=100))
    person.remember(Draft(text="The Heroku review apps sleep after half an hour"))
    Agent(desk, "codex").recall("Heroku")
    desk.database.clock = clock
    Agent(desk, "codex").recall("session tokens")


def _work_a_session(agent: Agent) -> None:
    agent.context()
    scratch = "Refund webhooks must be idempotent: key them on the refund id"
    agent.remember(Draft(text=scratch, tier=Tier.WORKING))
    for query in ("refund webhooks", "idempotent refund", "refund id key"):
        agent.recall(query)
    agent.hand_off(
        "The refund job works for cards.", ["Handle partial refunds", "Add a retry test"]
    )


def repository(name: str = "api") -> Repository:
    return Repository(Path(f"/demo/{name}"), (f"example.org/acme/{name}",))


def _made_up(seed: int) -> str:
    return "".join(random.Random(seed).choices(string.ascii_letters + string.digits, k=15)) + "7"


def _keep_from_before_the_rule(desk: Desk, person: Person) -> None:
    """A rescan finds only what older rules let in, so this one made-up value skips the guard."""
    text = f"The old metrics box still takes ssh as ops, with password: {_made_up(3)}"
    with desk.change(person.actor) as change:
        memory = new_memories.from_draft(desk, person.actor, Draft(text=text))
        unscreened = Admitted(replace(memory, project=desk.record_current_project(change)), ())
        write_path.apply(change, Action.REMEMBERED, unscreened)
        report.refresh(change, desk.guard, memory.id)
