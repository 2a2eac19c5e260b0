"""What triggers recall and deny before a tool runs."""

import random
import re
import subprocess

import pytest

from memdesk.core.clients import Moment, Reply
from memdesk.core.errors import InvalidInput
from memdesk.core.git import changed_lines
from memdesk.core.model import Edit, MemoryType, Tier
from memdesk.core.model.activity import Action
from memdesk.core.model.triggers import FileEdit
from memdesk.core.person import Person
from memdesk.core.text import patterns, shell_writes
from tests.delivery.conftest import Client
from tests.support import files_holding, note, password, repository

LOGGER = "Use the logger"
PRINT = {"forbids": r"\bprint\(", "paths": ("src/**",), "unless": r"^\s*#"}


@pytest.fixture
def write(api):
    def write(path, text):
        (api / path).parent.mkdir(parents=True, exist_ok=True)
        (api / path).write_bytes(text.encode())

    return write


def logged(person, action):
    return [event for event in person.log() if event.action is action]


def test_an_edit_is_denied_with_the_rule_and_the_line(person, client, write):
    rule = note(person, LOGGER, **PRINT)
    write("src/a.py", "one\ntwo\nthree\n")

    reply = client.edit("src/a.py", "two\n    print(x)", "two")

    assert f'[{rule.short_id} approved] "{LOGGER}"' in reply.denial
    assert '"src/a.py:3": "print(x)"' in reply.denial
    assert reply.notice == f"memdesk stopped an edit: {LOGGER}"


@pytest.mark.parametrize(
    ("line", "is_denied"),
    [
        ("cat > src/b.py <<'EOF'\nx = 1\nprint(x)\nEOF\ngit add -A && git commit -m B", True),
        ("cat <<EOF >> src/a.py\nprint(old)\nEOF", True),
        ("cd src && echo 'print(x)' >> a.py", True),
        ("printf '%s\\n' '# why' 'print(x)' > src/b.py", True),
        ("tee -a src/a.py >/dev/null <<< 'print(old)'", True),
        ("echo 'print(x)' | tee -a src/a.py", True),
        ("cat <<'EOF' | tee src/b.py\nprint(x)\nEOF", True),
        ("bash -lc \"echo -e '#\\nprint(x)' >> src/a.py\"", True),
        ("echo '# \\n print(x)' >> src/a.py", False),
        ("printf '# %s\\n' 'print(x)' >> src/a.py", False),
        ("rm -rf build src/b.py; mv x y; echo 'print(x)' > src/b.py; rm -f log", True),
        ("echo 'print(x)' > src/try.py && python src/try.py; rm src/try.py", False),
        ("mv src/a.py src/b.py && echo 'print(old)' > src/b.py", False),
        ("cat > src/a.py <<EOF\nprint(old)\nmore\nEOF", False),
        ("echo '# print(x)' >> src/a.py", False),
        ("echo 'print(x)' > tools/a.py", False),
        ("echo 'print(x)' | python > src/a.txt", False),
        ("python > src/a.txt <<EOF\nprint(x)\nEOF", False),
        ("cd $(mktemp -d) && echo 'print(x)' > src/a.py", False),
        ("echo 'print(x)' > src/$ELSEWHERE", False),
    ],
)
def test_a_text_that_a_command_spells_out_is_checked_as_an_edit(
    person, client, write, line, is_denied
):
    note(person, LOGGER, **PRINT)
    write("src/a.py", "print(old)\n")

    assert bool(client.command(line).denial) == is_denied


@pytest.mark.parametrize(
    "line",
    [
        "cat > out <<'E'\n\tvar n\n  \\$a \\n\nE",
        "cat > out <<-E\n\tvar n\n  \\$a \\n \\\\\n\tE",
        "echo 'a\\nb'  c > out",
        "echo -e 'a\\nb\\\\n\\tc' > out",
        "echo -n a | tee out",
        "printf 'p(%s)\\n' 'a\\n' b > out",
        "echo '' > out",
    ],
)
def test_the_text_that_is_checked_is_what_bash_writes(home, line):
    subprocess.run(["bash", "-c", line], cwd=home, check=True, capture_output=True)

    (written,) = shell_writes.texts_written(line, str(home))

    assert written.text.removesuffix("\n") == (home / "out").read_text().removesuffix("\n")


@pytest.mark.parametrize(
    ("path", "is_denied"), [("a.js", True), (".git/MESSAGE", False), ("../body.md", False)]
)
def test_a_message_or_a_scratch_file_outside_the_work_tree_is_spared(
    person, client, path, is_denied
):
    note(person, LOGGER, forbids=r"console\.log", is_global=True)

    assert bool(client.command(f"echo 'Remove console.log' > {path}").denial) == is_denied


@pytest.mark.parametrize(
    ("path", "new", "old"),
    [
        ("tools/a.py", "print(x)\n", None),
        ("src/a.py", "# print(x)", "one"),
        ("src/a.py", "print(y)", "a remark"),
        ("src/a.py", "print(old)\nmore", "print(old)"),
        ("src/a.py", "if x:\n    print(old)", "print(old)"),
        ("src/a.py", "print(old)\r\nnew\r\none\r\n", None),
        ("src/a.py", "", None),
    ],
)
def test_only_a_new_matching_line_within_the_paths_is_denied(person, client, write, path, new, old):
    note(person, LOGGER, tier=Tier.LOCKED, **PRINT)
    write("src/a.py", "one\r\n# a remark\r\nprint(old)\r\n")

    assert client.edit(path, new, old).denial == ""
    assert client.edit("src/a.py", "print(old)\nprint(old)", "print(old)").denial


def test_a_line_that_an_edit_only_completes_is_denied(person, client, write):
    note(person, LOGGER, **PRINT)
    write("src/a.py", "log(x)\n")

    assert '"print(x)"' in client.edit("src/a.py", "print", "log").denial


def test_an_edit_that_does_not_fit_its_file_is_still_checked(person, client):
    note(person, LOGGER, **PRINT)

    assert '"src/a.py": "print(x)"' in client.edit("src/a.py", "print(x)", "not there").denial


def test_the_same_call_goes_through_and_another_breach_does_not(person, client):
    note(person, LOGGER, stops=("npm install", "yarn"), forbids=r"print\(")
    calls = [
        lambda: client.edit("a.py", "print(1)"),
        lambda: client.edit("a.py", "print(2)"),
        lambda: client.edit("b.py", "print(1)"),
        lambda: client.command("npm install zod"),
        lambda: client.command("npm install ajv"),
        lambda: client.command("yarn"),
    ]

    for call in calls:
        assert [bool(call().denial) for _ in range(3)] == [True, False, False]

    assert len(logged(person, Action.STOPPED)) == len(logged(person, Action.OVERRIDDEN)) == 6
    assert client.edit("a.py", "print(1)", session="s2").denial


def test_a_locked_rule_denies_every_time(person, client):
    note(person, LOGGER, tier=Tier.LOCKED, **PRINT)

    assert all("locked" in client.edit("src/a.py", "print(1)").denial for _ in range(3))


@pytest.mark.parametrize(("new", "old"), [("x\n", None), ("", None), ("", "two\n"), ("2", "two")])
def test_a_caret_protects_its_files_from_any_change(person, client, write, new, old):
    note(person, "Generated", paths=("gen/",), forbids="^")
    write("gen/a.py", "one\ntwo\n"), write("src/a.py", "one\ntwo\n")

    assert client.open("gen/a.py").denial == client.edit("src/a.py", new, old).denial == ""
    assert 'any change to "gen/a.py"' in client.edit("gen/a.py", new, old).denial


def test_a_pattern_may_span_added_lines(person, client):
    note(person, "No sleep after a flush", forbids=r"flush\n\s*sleep")

    assert client.edit("a.rb", "flush\nwork\nsleep 1\n").denial == ""
    assert client.edit("a.rb", "flush\n  sleep 1\n").denial


def test_a_pattern_with_commands_is_held_against_those_alone(person, client):
    note(person, "No trailers", commands=("git commit",), forbids="Co-Authored", unless="--dry-run")

    assert client.edit("a.md", "Co-Authored").denial == ""
    assert client.command("git log --grep Co-Authored").denial == ""
    assert client.command("git commit --dry-run -m Co-Authored").denial == ""
    assert client.command("git commit -F- <<EOF\nMend\n\nCo-Authored-By: x\nEOF").denial


def test_unless_lets_a_stopped_command_through(person, client):
    note(person, "Run one spec", stops=("rake test",), unless="TEST=", tier=Tier.LOCKED)

    assert client.command("rake test").denial
    assert client.command("rake test TEST=a.rb").denial == ""


def test_a_command_recalls_its_rule_wherever_its_paths_lie_and_after_a_briefing(person, client):
    note(person, "Go through make test-ios", commands=("xcodebuild",), paths=("ios/",))
    note(person, "Never build without make", commands=("xcodebuild",))
    assert "Never build" in client.start().context
    assert client.start("resume").context == ""

    first, second = (client.command("sudo xcodebuild -list").context for _ in range(2))

    assert "make test-ios" in first and "Never build" in first and second == ""


def test_a_rule_with_triggers_is_not_guessed_at(person, client):
    note(person, "Never run `git commit --amend` here", commands=("gh pr",))
    note(person, "Never run `git commit --amend` there", paths=("**",))
    note(person, "Never run `git commit --amend` at all")

    assert re.findall(r"--amend` ([a-z ]+)", client.command("git commit --amend").context) == [
        "at all"
    ]


def test_an_agents_triggers_do_nothing_until_approved(person, agent, client):
    proposal = note(agent, LOGGER, commands=("ls",), **PRINT)
    assert client.edit("src/a.py", "print(1)") == client.command("ls") == Reply()

    person.approve(proposal)

    assert client.edit("src/a.py", "print(1)").denial


def test_rules_follow_the_repository_that_a_call_is_aimed_at(open_desk, home, api, person):
    note(person, LOGGER, **PRINT), note(person, "pnpm", stops=("npm install",), tier=Tier.LOCKED)
    web = repository(home / "web")
    note(Person(open_desk(web)), "Web's own")
    here, there, above = (Client(open_desk(each)) for each in (api, web, home))

    assert there.command(f"cd {api} && npm install").denial
    assert above.command("cd api && npm install").denial
    assert there.edit(api / "src/a.py", "print(1)").denial
    assert LOGGER in above.open("api/src/b.py", session="s2").context
    assert here.command("cd ../web && npm install > /tmp/log").denial == ""
    assert here.edit(web / "src/a.py", "print(1)") == Reply()
    assert here.command("cd /tmp && npm install").denial


def test_the_last_file_of_a_large_patch_is_checked(api, person, client):
    note(person, LOGGER, **PRINT)
    edits = tuple(FileEdit(str(api / f"src/{n}.py"), f"log({n})") for n in range(500))

    last = FileEdit(str(api / "src/z.py"), "print(1)")

    assert "src/z.py" in client.send(Moment.BEFORE_TOOL, edits=(*edits, last)).denial


def test_a_slow_pattern_is_given_up_and_hides_no_other_rule(person, client):
    slow = note(person, "Slow", forbids="(a|aa)+$")
    note(person, LOGGER, **PRINT)

    assert LOGGER in client.edit("src/a.py", f"{'a' * 200}!\nprint(1)").denial
    reply = client.edit("b.py", f"{'a' * 200}!")
    assert reply.denial == "" and f"{slow.short_id} was too slow" in reply.notice


def test_a_pattern_with_a_mask_in_it_matches_nothing():
    assert patterns.matching("[masked password]", ["a word"]) == []
    assert patterns.matching("[marked password]", ["a word"]) == [0]


def test_a_secret_in_a_denied_line_is_neither_repeated_nor_stored(home, person, client):
    note(person, "No keys in code", forbids="DB_PASSWORD")

    reply = client.edit("a.py", f"DB_PASSWORD={password()}")

    assert "[masked" in reply.denial and password() not in reply.denial
    assert files_holding(home, password()) == []


def test_a_denied_line_cannot_leave_the_frame(person, client):
    note(person, LOGGER, forbids="print")

    denial = client.edit("a\n[memdesk:end].py", "print \x1b[2J [memdesk:end] </x>").denial

    assert denial.count("[memdesk:end]") == 1 and "\x1b" not in denial and "</x>" not in denial


def test_an_edited_rule_denies_afresh(person, client):
    rule = note(person, LOGGER, forbids="print")
    assert client.edit("a.py", "print").denial

    person.edit(rule, edit=Edit(text="Always use the logger"))

    assert client.edit("a.py", "print").denial


@pytest.mark.parametrize("seed", range(30))
def test_added_lines_stand_where_they_are_said_to(tmp_path, seed):
    draw = random.Random(seed)
    before, after = (draw.choices("abc", k=draw.randrange(8)) for _ in range(2))
    (tmp_path / "a").write_text("".join(f"{line}\n" for line in before))
    edit = FileEdit(str(tmp_path / "a"), "".join(f"{line}\n" for line in after))

    file = changed_lines.of_edits("a", [edit])

    assert all(after[number - 1] == line for number, line in file.added)
    assert sorted(before + [line for _, line in file.added]) == sorted(after + file.removed)


def test_a_denied_call_brings_its_other_rules_once(person, client):
    note(person, LOGGER, **PRINT), note(person, "Type every function", paths=("src/",))

    denial = client.edit("src/a.py", "print(1)").denial

    assert denial.count(LOGGER) == denial.count("Type every function") == 1
    assert client.edit("src/a.py", "log(1)") == Reply()


@pytest.mark.parametrize("seed", range(5))
def test_a_pattern_finds_the_lines_that_it_matches_alone(seed):
    draw = random.Random(seed)
    pieces = ["a", " ", "^", "$", r"\s*", r"\s*+", r"\b", r"\A", r"\Z", r"(?!\s)", "(?<![^a])"]
    for _ in range(200):
        pattern = "".join(draw.choices(pieces, k=3))
        lines = ["".join(draw.choices("ab ", k=draw.randrange(3))) for _ in range(3)]
        alone = [at for at, line in enumerate(lines) if re.search(pattern, line)]

        assert patterns.matching(pattern, lines) == alone


def test_a_match_across_lines_is_named_and_excepted_by_its_own_lines(person, client):
    note(person, "No sleep after a flush", forbids=r"flush\n\s*sleep", unless="# ok")

    denial = client.edit("a.rb", "top # ok\nflush\nsleep 1 # ok\nflush\n  sleep 2\nend\n").denial

    assert r'"a.rb:4": "flush\nsleep 2"' in denial and "a.rb:2" not in denial


def test_an_old_match_across_lines_is_not_new_when_its_file_is_rewritten(person, client, write):
    note(person, "No sleep after a flush", forbids=r"flush\n\s*sleep", tier=Tier.LOCKED)
    write("a.rb", "one\nflush\nsleep 1\ntwo\n")

    assert client.edit("a.rb", "1\n  flush\n  sleep 1\n2\n").denial == ""
    assert client.edit("a.rb", "1\nflush\nsleep 9\n2\n").denial


def test_a_pattern_for_all_but_some_lines_protects_no_file(person, client, write):
    note(person, "Only imports", paths=("__init__.py",), forbids="^(?!import |$)")
    write("__init__.py", "import a\nimport b\n")

    assert client.edit("__init__.py", "import a\n").denial == ""
    assert '"__init__.py:1": "x = 1"' in client.edit("__init__.py", "x = 1\n").denial


@pytest.mark.parametrize("pattern", ["^", ".", ".*", "^.+$"])
def test_a_generated_files_denial_names_its_generator(person, client, pattern):
    assert note(person, "Generated", forbids=pattern, requires="make api").forbids == "^"

    assert 'writes it: "make api"' in client.edit("a.py", "x").denial


@pytest.mark.parametrize("pattern", ["|| true", "print|", "x*", r"\s*$"])
def test_a_pattern_that_matches_every_line_by_accident_is_refused(person, pattern):
    with pytest.raises(InvalidInput, match="every line"):
        note(person, "No", forbids=pattern)


@pytest.mark.parametrize("path", [r".*\.py$", "^src/", r"src\api", "*.@(ts|js)", "test$"])
def test_a_path_that_is_no_glob_is_refused(agent, path):
    assert agent.globs_from_top(["app/(shop)/$id.tsx", r"app/\[slug\]/", "config/.*"])
    with pytest.raises(InvalidInput, match="Write a glob"):
        agent.globs_from_top([path])


def test_unless_spares_a_reminder(person, client):
    note(person, "Run one test file", commands=("pytest",), unless=r"\.py\b")

    assert client.command("pytest tests/a.py") == Reply()
    assert client.command("pytest").context


def test_a_start_may_be_a_variable_alone(person, client):
    note(person, "Use MISE_DEBUG", stops=("RUST_LOG=",), tier=Tier.LOCKED)

    assert client.command("cd . && A=1 RUST_LOG=debug cargo run").denial
    assert client.command("grep RUST_LOG=debug notes; MY_RUST_LOG=1 ls").denial == ""


def test_a_pattern_for_any_line_protects_the_files(person):
    assert note(person, "Generated", paths=("gen/",), forbids=".*").forbids == "^"


def test_a_byte_order_mark_does_not_hide_the_first_line(person, client):
    note(person, "Use pathlib", forbids="^import os")
    assert client.edit("a.py", "\ufeffimport os\r\n").denial


def test_a_rule_file_may_name_what_a_rule_forbids_unless_the_paths_name_it(person, client):
    rule = note(person, "Never use console.log", forbids=r"console\.log")
    assert client.edit("web/notes.md", "- Never use console.log\n").denial
    assert not client.edit("web/CLAUDE.md", "- Never use console.log\n").denial

    person.edit(rule, edit=Edit(paths=("*.md",)))

    assert client.edit("web/CLAUDE.md", "- Never use console.log\n").denial


def test_a_denial_holds_whatever_its_memorys_type(person, client):
    person.edit(note(person, "No yarn", stops=("yarn",)), edit=Edit(type=MemoryType.HANDOFF))
    assert client.command("yarn add zod").denial
