import json
import random
import signal
import subprocess
import sys
from datetime import UTC, datetime

import pytest

from memdesk.core import errors
from memdesk.core.secrets import file_scan
from memdesk.core.secrets.file_passages import _CHUNK_BYTES, MARGIN, WINDOW, passages
from tests.imports.samples import json_lines, saved
from tests.secrets import transcripts
from tests.secrets.fakes import armour
from tests.secrets.transcripts import claude, codex, gemini, noise, opencode
from tests.support import PROGRAM, files_holding, password

if sys.version_info >= (3, 14):
    from compression import zstd
else:
    from backports import zstd


def leak(seed=0):
    return f"DB_PASSWORD={password(seed)}"


def day(number):
    return datetime(2026, 1, number, 10, tzinfo=UTC)


def scan_usual(person):
    return person.upkeep.scan_files([place.path for place in person.upkeep.usual_places()])


def secrets_in(person, home, content):
    return person.upkeep.scan_files([saved(home / "file", content)]).secrets


@pytest.mark.parametrize(
    ("variables", "name", "client"),
    [
        ({}, ".claude/projects/-api/s.jsonl", "Claude Code"),
        ({}, ".claude/projects/-api/s/subagents/agent-1.jsonl", "Claude Code"),
        ({}, ".claude/projects/-api/s/tool-results/1.txt", "Claude Code"),
        ({}, ".claude/paste-cache/1.txt", "Claude Code"),
        ({"CLAUDE_CONFIG_DIR": "moved"}, "moved/history.jsonl", "Claude Code"),
        ({}, ".codex/sessions/2026/01/01/rollout-1.jsonl", "Codex"),
        ({}, ".codex/archived_sessions/rollout-1.jsonl", "Codex"),
        ({"CODEX_HOME": "moved"}, "moved/history.jsonl", "Codex"),
        ({}, ".gemini/tmp/api/chats/session-1.jsonl", "Gemini CLI"),
        ({}, ".gemini/tmp/api/tool-outputs/session-1/1.txt", "Gemini CLI"),
        ({"GEMINI_CLI_HOME": "moved"}, "moved/.gemini/tmp/api/logs.json", "Gemini CLI"),
        ({}, ".local/share/opencode/tool-output/tool_1", "OpenCode"),
        ({}, ".local/share/opencode/shell/global/sh_1.out", "OpenCode"),
        ({}, ".codex/thread_history_1.sqlite", "Codex"),
        ({}, ".copilot/session-state/1/events.jsonl", "Copilot CLI"),
        ({"XDG_DATA_HOME": "moved"}, "moved/opencode/opencode-dev.db", "OpenCode"),
        ({"OPENCODE_DB": "moved.db"}, "moved.db", "OpenCode"),
    ],
)
def test_transcripts_are_scanned_and_never_offered_for_import(
    person, home, monkeypatch, variables, name, client
):
    for variable, folder in variables.items():
        monkeypatch.setenv(variable, str(home / folder))
    saved(home / name, json_lines({"text": leak()}))
    saved(home / ".codex/auth.json", json_lines({"text": leak(1)}))

    (secret,) = scan_usual(person).secrets

    assert (secret.latest.path, secret.clients) == (home / name, [client])
    assert person.upkeep.find_sources() == []


def test_one_value_is_one_item_across_clients_and_escapes(person, home):
    setting = f'password = "{password()}/\u00e9"'
    saved(
        home / ".claude/projects/-api/s.jsonl",
        json_lines(claude(f"ok\n{setting}", 5), claude(setting, 2), claude(leak(1), 9)),
    )
    rollout = json_lines(codex(f"cat > db.toml <<END\n{setting}\nEND", 3))
    saved(home / ".codex/sessions/rollout-1.jsonl.zst", zstd.compress(rollout.encode()))
    legacy = json.dumps({"messages": [gemini(setting, 1), gemini("fine", 20)]}, indent=2)
    saved(home / ".gemini/tmp/api/chats/session-1.json", legacy)
    opencode(home / ".local/share/opencode/opencode.db", setting, password(2), day(4))

    newer, older = scan_usual(person).secrets

    assert (newer.times, newer.latest.last_seen) == (1, day(9))
    assert [(it.client, it.times, it.last_seen) for it in older.sightings] == [
        ("Claude Code", 2, day(5)),
        ("OpenCode", 1, day(4)),
        ("Codex", 1, day(3)),
        ("Gemini CLI", 1, day(1)),
    ]


def test_ordinary_files_are_listed_and_of_transcripts_only_the_latest(person, home):
    for name, number in [(".codex/sessions/a", 3), (".codex/sessions/b", 2), ("notes/c", 1)]:
        saved(home / name, json_lines(codex(leak(), number)))

    (secret,) = person.upkeep.scan_files([home / ".codex", home / "notes"]).secrets

    assert [each.path.name for each in secret.listed] == ["a", "c"]


def test_a_time_in_a_tools_result_is_not_when_it_was_seen(person, home):
    record = claude(json.dumps({"timestamp": "2020-01-01T00:00:00Z", "env": leak()}), 7)
    record["toolUseResult"] = {"timestamp": "2021-01-01T00:00:00Z", "env": leak()}

    assert secrets_in(person, home, json_lines(record))[0].latest.last_seen == day(7)


def test_the_guard_reads_no_id_signature_or_image_and_no_string_twice(
    person, desk, home, monkeypatch
):
    def turns(number):
        return json_lines(*(make("Tests pass") for make in [claude, codex, gemini] * number))

    read, find = [], desk.guard.detector.find
    monkeypatch.setattr(
        desk.guard.detector, "find", lambda text, **how: read.append(text) or find(text, **how)
    )
    assert secrets_in(person, home, turns(1)) == []
    for_one = read.copy()
    read.clear()

    assert secrets_in(person, home, turns(30)) == []
    assert read == for_one and "Tests pass" in read


@pytest.mark.parametrize(
    "record",
    [
        {"id": leak()},
        {"signature": leak()},
        {"env": {"DB_PASSWORD": password()}},
        {"password": 48213977},
        {"headers": {"Authorization": f"Bearer {password()}{password(1)}"}},
        {"argv": ["deploy", "--password", password()]},
        {"output": json.dumps({"output": json.dumps({"password": password()})})},
        {"output": "Exit code 0\n" + json.dumps({"password": password()}, indent=2)},
        {"content": f"     1\tStaging password:\n     2\t{password()}\n"},
        {"content": password(), "title": "Staging password"},
        {f"ghp_{password(1)[:18]}{password(2)[:18]}": True},
        {"cmd": f"""echo 'x' && export DB_PASSWORD="{password()}" """},
    ],
)
def test_a_secret_is_found_once_wherever_json_puts_it(person, home, record):
    for indent in (None, 2):
        (secret,) = secrets_in(person, home, json.dumps(record, indent=indent))

        assert secret.times == 1 and password() not in repr(secret)


def test_a_value_that_holds_another_is_a_secret_of_its_own(person, home):
    record = {"cmd": leak(), "password": f"{password()}2", "old_password": f"{password()}23"}

    assert len(secrets_in(person, home, json_lines(record))) == 3


def test_an_excerpt_hides_a_value_that_only_another_file_gives_away(person, home):
    saved(home / "both/a", "DB_PASSWORD=marmalade")
    saved(home / "both/b", f"marmalade and {leak()}")

    report = person.upkeep.scan_files([home / "both"])

    assert len(report.secrets) == 2 and "marmalade" not in repr(report)


@pytest.mark.parametrize(
    "damage",
    [
        '{"text": "cut',
        '{"a": [{"b": 1',
        '{"a": "\\q\\u12", b',
        "no JSON",
        "[" * 5000,
        '{"a":' * 5000,
    ],
    ids=lambda damage: damage[:12],
)
def test_damaged_json_hides_nothing(person, home, damage):
    content = f'{{"a": 1}}\n{damage} {leak(1)}\n{json_lines(claude(leak(2)))}'

    assert sorted(it.latest.find.line for it in secrets_in(person, home, content)) == [2, 3]


@pytest.mark.parametrize("wrap", [str, lambda text: json.dumps({"text": text})])
@pytest.mark.parametrize("short_by", [1, 20, 900])
def test_no_value_is_lost_cut_or_counted_twice_at_a_border(person, home, wrap, short_by):
    key = f"{armour('BEGIN')}\n{transcripts.wrapped(1200)}\n{armour('END')}"
    text = f"{leak()}\n{key}\n"
    lines, rest = divmod(WINDOW - short_by, 100)
    filler = ("." * 99 + "\n") * lines + "\n" * rest
    saved(home / "both/alone", text)
    saved(home / "both/long", wrap(filler + text + "." * 2 * MARGIN))

    secrets = person.upkeep.scan_files([home / "both"]).secrets

    assert [[each.times for each in it.sightings] for it in secrets] == [[1, 1], [1, 1]]
    for secret in secrets:
        line = {each.path.name: each.find.line for each in secret.sightings}
        assert line["long"] == (line["alone"] + lines + rest if wrap is str else 1)


@pytest.mark.parametrize("seed", range(5))
def test_passages_do_not_depend_on_where_chunks_end(seed):
    draw = random.Random(seed)
    texts = ["".join(draw.choices('ab "\\\n\t\u00e9{', k=draw.randrange(9000))) for _ in range(8)]
    content = "\n".join(draw.choice([text, json.dumps(claude(text))]) for text in texts)
    size = draw.randrange(1, 50)

    def read(chunks):
        return [(it.text, list(it.lines)) for it in passages(chunks)]

    assert read(content[at : at + size] for at in range(0, len(content), size)) == read([content])


@pytest.mark.parametrize(
    ("start", "piece"), [("", "word "), ('{"a": "', "word\\n"), ('["a"', ', "some word"')]
)
def test_an_endless_line_is_read_as_it_comes(start, piece):
    def endless():
        yield start
        for _ in range(4):
            yield piece * (WINDOW // len(piece))
        raise AssertionError("It read far ahead.")

    assert any("word" in passage.text for passage in passages(endless()))


def test_a_blob_is_passed_over_and_what_follows_is_not(person, home):
    huge = {"image_url": f"data:image/png;base64,{noise(300_000)}", "text": leak()}

    assert len(secrets_in(person, home, f"{json_lines(huge)}{noise(300_000)}\n{leak(1)}")) == 2


def test_a_damaged_archive_is_scanned_as_far_as_it_goes(person, home):
    packed = zstd.compress(f"{leak()}\n{noise(300_000)}".encode())

    report = person.upkeep.scan_files([saved(home / "a.zst", packed[:-9])])

    assert len(report.secrets) == 1 and "damaged" in report.unread[home / "a.zst"]


def test_progress_is_by_size_and_a_stopped_scan_reports_what_it_has(person, home, monkeypatch):
    monkeypatch.setattr(file_scan, "_MEGABYTE", _CHUNK_BYTES)
    file = saved(home / "s.jsonl", json_lines(*map(claude, [leak(), *["ok"] * 200, leak(1)])))
    told = []

    def progress(_, done, total):
        told.append((done, total))
        if done == 3:
            raise errors.ScanStopped

    report = person.upkeep.scan_files([file], progress)

    total = file.stat().st_size // _CHUNK_BYTES + 1
    assert told == sorted(told) and told[-2:] == [(2, total), (3, total)]
    assert report.summary == "Stopped early. 1 secret found so far"


def test_a_scan_ends_at_its_limit_and_says_so(person, home, monkeypatch):
    monkeypatch.setattr(file_scan, "MOST_SIGHTINGS", 3)

    report = person.upkeep.scan_files([saved(home / "a", "\n".join(map(leak, range(5))))])

    assert len(report.secrets) == 3 and "limit" in report.unread[home / "a"]


def test_the_command_scans_them_only_when_asked_and_keeps_nothing(cli, home):
    file = saved(home / ".claude/projects/-api/s.jsonl", json_lines(claude(leak()), claude(leak())))
    before = file.read_bytes()

    assert cli.json("scan") == {"findings": []}
    assert "memdesk scan --usual" in cli.run("scan").stderr
    shown = cli.run("scan", "--usual", expect=1).stdout
    (found,) = cli.json("scan", "--usual", expect=1)["findings"]

    assert "2 times · Claude Code" in shown and "Rotate it" in shown
    assert (found["kind"], found["times"], found["clients"]) == ("password", 2, ["Claude Code"])
    assert password() not in f"{shown}{found}"
    assert file.read_bytes() == before and len(files_holding(home, password())) == 1


def test_ctrl_c_prints_what_was_found(home):
    pipes = dict.fromkeys(("stdin", "stdout", "stderr"), subprocess.PIPE)
    with subprocess.Popen([PROGRAM, "scan", "/dev/stdin"], **pipes) as process:
        # Far more than a pipe holds, so the first record has been scanned when this returns.
        process.stdin.write(json_lines(claude(leak()), *[claude("ok")] * 500).encode())
        process.stdin.flush()
        process.send_signal(signal.SIGINT)

        assert process.wait(30) == 130
        assert b"Stopped early. 1 secret" in process.stdout.read()
