import os
import random
import shutil

import pytest
from PIL import Image, ImageDraw, ImageFont

from memdesk.core.agent import Agent
from memdesk.core.display import agent_text
from memdesk.core.errors import NeedsPerson
from memdesk.core.imports import changed_files, import_files
from memdesk.core.imports.formats import document_passages
from memdesk.core.model import Status
from memdesk.core.model.imports import FileRole, Options
from memdesk.core.person import Person
from memdesk.core.text import limits
from tests.sharing.machines import sync
from tests.support import files_holding, found, git, note, password, queued, repository

GUIDE = """\
# Deploying

## Staging

Staging deploys from the otter branch.

## Production

Production needs two walrus approvals.
"""
TALK = """\
1
00:00:01,000 --> 00:00:03,000
<i>Welcome</i> to the talk.

2
01:02:03,500 --> 01:02:05,000
The heron cache lives in
C:\\new\\{id} as a Vec<T>

3
01:02:05,000 --> 01:02:07,000
42
"""


@pytest.fixture
def desk(open_desk, api):
    return open_desk(api)


@pytest.fixture
def guide(person, api):
    file = api / "guide.md"
    file.write_text(GUIDE)
    person.add_documents([file], Options(approve=True))
    return file


def cited(reader, query):
    return [hit.memory.citation for hit in reader.search(query).hits]


def test_a_passage_cites_its_file_line_and_heading_to_an_agent_too(guide, agent):
    results = agent.recall("walrus")

    assert found(results) == ["Production needs two walrus approvals."]
    assert 'under "Deploying > Production" from "guide.md:9"' in agent_text.framed_hits(results)


def test_a_document_waits_for_review_unless_a_person_approves_it(person, agent, api):
    (file := api / "guide.md").write_text(GUIDE)
    person.set_auto_approve(True)
    with pytest.raises(NeedsPerson):
        agent.propose_documents([file], Options(approve=True))

    assert agent.propose_documents([file], Options()).waiting == 2
    assert person.add_documents([file], Options()).skipped == 2
    assert cited(person, "walrus") == []
    assert person.add_documents([file], Options(approve=True)).added == 2
    assert cited(person, "walrus") == ["guide.md:9"]


def test_a_change_to_the_file_only_proposes(guide, person, agent):
    guide.write_text("Read me first.\n\n" + GUIDE.replace("two walrus", "no walrus"))

    assert queued(person) == ["Production needs no walrus approvals.", "Read me first."]
    assert found(agent.recall("walrus")) == ["Production needs two walrus approvals."]
    assert cited(person, "otter") == ["guide.md:7"]


def test_a_file_that_comes_back_brings_back_nothing_that_a_person_retired(guide, person):
    person.mark_stale(person.search("otter").hits[0].memory)
    for text in ("", GUIDE):
        guide.write_text(text)
        person.sync()

    assert (cited(person, "walrus"), cited(person, "otter")) == (["guide.md:9"], [])
    assert queued(person) == []


def test_a_withdrawn_proposal_is_restored_to_the_queue_and_not_into_use(guide, person):
    guide.write_text(f"{GUIDE}\n## New\n\nplanted\n")
    person.sync()
    (proposal,) = person.at_rows(person.queue())
    guide.write_text(GUIDE)
    assert queued(person) == []

    assert person.restore(person.get(proposal.id)).memory.status is Status.PENDING


def test_a_store_on_a_machine_without_the_folder_keeps_its_passages(person, home):
    (home / "notes").mkdir()
    (home / "notes" / "guide.md").write_text(GUIDE)
    person.add_documents([home / "notes"], Options(approve=True))

    shutil.rmtree(home / "notes")

    assert cited(person, "walrus") == ["~/notes/guide.md:9"]


def test_a_removed_document_is_retired_and_no_longer_followed(guide, person):
    own = note(person, "Production needs two walrus approvals.")

    assert person.remove_documents([guide.parent], Options()).retired == 2
    guide.write_text(f"{GUIDE}\nMore.\n")

    assert [hit.memory.id for hit in person.search("walrus").hits] == [own.id]
    assert (person.documents(), queued(person)) == ([], [])


def test_a_purged_or_rejected_passage_stays_out(guide, person):
    erasure = person.purge(person.search("walrus").hits[0].memory)
    guide.write_text(f"{GUIDE}\n## New\n\nplanted\n")
    person.sync()
    person.reject(*person.at_rows(person.queue()))

    person.add_documents([guide], Options(approve=True))

    assert erasure.files == (guide,)
    assert (cited(person, "walrus"), cited(person, "planted")) == ([], [])


def test_a_secret_costs_its_own_passage_even_when_cut_from_its_label(person, api, home):
    body = [password(seed) * 3 for seed in range(60)]
    key = "\n".join(
        ["-----BEGIN " + "RSA PRIVATE KEY-----", *body, "-----END RSA PRIVATE KEY-----"]
    )
    (file := api / "guide.md").write_text(f"{GUIDE}\n## Access\n\n{key}\n")

    report = person.add_documents([file], Options(approve=True))

    assert (report.added, report.problems[0].origin) == (2, "guide.md line 14")
    assert [value for value in body if files_holding(home / "store", value)] == []


def test_a_secret_that_is_written_into_a_followed_file_stays_out(guide, person, home):
    guide.write_text(GUIDE.replace("two walrus approvals.", f"DB_PASSWORD={password()}"))

    assert [text[9:] for text in queued(person)] == ["was taken out of guide.md."]
    assert len(person.findings()) == 1
    assert files_holding(home / "store", password()) == []


def test_a_file_that_becomes_a_link_is_not_followed_to_its_target(guide, person, home):
    (home / "diary.md").write_text("private")
    guide.unlink()
    guide.symlink_to(home / "diary.md")

    assert queued(person) == []
    assert "link" in person.documents()[0].problem


def test_a_dry_run_writes_nothing_and_a_bad_file_stops_no_other(person, api):
    (api / "a.txt").write_bytes(b"caf\xe9 au lait")
    (api / "b.md").write_text(GUIDE)
    (api / "c.srt").write_text("no cues")

    preview = person.add_documents([api], Options(dry_run=True))

    assert (person.log(), person.documents()) == ([], [])
    assert preview == person.add_documents([api], Options())
    assert [problem.message[:5] for problem in preview.problems] == ["a.txt", "c.srt"]
    assert preview.added == 2


def test_another_projects_document_is_not_found(guide, open_desk, home):
    elsewhere = open_desk(repository(home / "web"))

    assert found(Agent(elsewhere, "codex").recall("walrus")) == []
    assert Person(elsewhere).documents() == []


@pytest.mark.parametrize("cut", [document_passages.of_markdown, document_passages.of_plain_text])
@pytest.mark.parametrize("seed", range(5))
def test_passages_hold_every_word_and_an_insertion_changes_few(cut, seed):
    chance = random.Random(seed)
    sizes = (chance.choice([3, 8, 20, 60, 500]) for _ in range(120))
    lines = [" ".join(f"w{chance.getrandbits(24)}" for _ in range(size)) for size in sizes]
    text = "".join(line + chance.choice(["\n", "\n\n"]) for line in lines)

    before, after = (cut(each).passages for each in (text, f"A new line.\n\n{text}"))

    assert " ".join(each.draft.text for each in before).split() == text.split()
    assert all(
        each.draft.text.split()[0] in text.split("\n")[int(each.place) - 1] for each in before
    )
    assert max(len(each.draft.text) for each in before) < 1600
    assert len({each.draft.text for each in after} - {each.draft.text for each in before}) <= 3


@pytest.mark.parametrize(
    "saved",
    [
        TALK,
        TALK.replace("\n\n", "\n"),
        TALK.replace("\n", " \n\n"),
        "My talk\n\n" + TALK.replace(",", "."),
        "WEBVTT\nKind: captions\n\n"
        + TALK.replace(",", ".")
        .replace("<T>", "&lt;T&gt;")
        .replace("\n\n2\n", "\n\nNOTE not\nspoken\n\nthe cache\n")
        .replace("00:00:0", "00:0")
        .replace("\n42", "\nC:\\new\\{id} as a Vec&lt;T&gt;\n<c>42</c><01:02:06.000>"),
    ],
    ids=["clean", "tight", "loose", "title", "webvtt"],
)
def test_subtitles_read_the_same_however_they_were_saved(saved):
    assert [
        (each.place, each.draft.text) for each in document_passages.of_subtitles(saved).passages
    ] == [
        ("00:00:01", "Welcome to the talk."),
        ("01:02:03", "The heron cache lives in C:\\new\\{id} as a Vec<T> 42"),
    ]


def test_a_hit_in_subtitles_gives_its_time(cli, api):
    (api / "talk.srt").write_text(TALK, "utf-16", newline="\r\n")

    assert cli.json("add", "talk.srt", "--approve", cwd=api)["added"] == 2

    assert "talk.srt at 01:02:03" in cli.run("search", "heron", cwd=api).stdout
    assert cli.json("add", cwd=api)["documents"][0]["in_use"] == 2


@pytest.mark.skipif(
    not (document_passages.can_read_pictures() or os.environ.get("CI")), reason="no tesseract"
)
def test_a_screenshot_is_read_and_guarded(person, api):
    lines = {"a.png": "error: the walrus linker failed", "b.png": "DB_PASSWORD=" + "Kx7Rw4Tz9Pm3"}
    for name, line in lines.items():
        picture = Image.new("RGB", (600, 80), "#1e1e1e")
        ImageDraw.Draw(picture).text((10, 20), line, "#d0d0d0", ImageFont.load_default(18))
        picture.save(api / name)
    (api / "c.png").write_text("not a picture")

    report = person.add_documents([api], Options(approve=True))

    assert (report.added, report.refused, report.failed) == (1, 1, 1)
    assert cited(person, "walrus linker") == ["a.png"]


def test_without_ocr_a_screenshot_says_what_to_install(person, api, monkeypatch):
    Image.new("RGB", (10, 10)).save(api / "a.png")
    monkeypatch.setattr(shutil, "which", lambda _: None)

    (problem,) = person.add_documents([api / "a.png"], Options()).problems

    assert "tesseract-ocr" in problem.message


@pytest.mark.parametrize("was_withdrawn", [False, True])
def test_an_agent_cannot_bring_back_a_removed_document(guide, person, agent, was_withdrawn):
    if was_withdrawn:
        guide.write_text("")
        person.sync()
    person.remove_documents([guide], Options())
    guide.write_text(GUIDE)

    assert agent.propose_documents([guide], Options()).waiting == 2
    assert found(agent.recall("walrus")) == []
    person.add_documents([guide], Options(approve=True))
    assert len(found(agent.recall("walrus"))) == 1


def test_a_refresh_that_began_before_a_removal_does_not_undo_it(guide, desk, person):
    copies = changed_files.copies_here(desk, FileRole.DOCUMENT)
    person.remove_documents([guide], Options())
    guide.write_text(GUIDE + "\n")

    import_files.sync_changed(desk, copies, [])

    assert (person.documents(), queued(person)) == ([], [])


def test_an_agent_cannot_retire_passages_by_naming_an_encoding(person, agent, api):
    (file := api / "menu.txt").write_text("otter café")
    person.add_documents([file], Options(approve=True))

    agent.propose_documents([file], Options(encoding="cp1252"))

    assert (found(agent.recall("otter")), queued(person)) == (["otter café"], [])


def test_a_withdrawn_proposal_is_not_among_the_retired_that_an_agent_finds(guide, person, agent):
    for word in ("unseen", "later"):
        guide.write_text(GUIDE.replace("two", word))
        person.sync()

    assert found(agent.recall("walrus", retired=True)) == ["Production needs two walrus approvals."]
    assert len(found(person.search("walrus", retired=True))) == 2


def test_agents_and_growing_files_fill_the_queue_only_so_far(person, agent, api, monkeypatch):
    monkeypatch.setattr(limits, "WAITING_IMPORTED", 3)
    for name in "ab":
        (api / f"{name}.md").write_text(GUIDE.replace(".\n", f" in {name}.\n"))

    report = agent.propose_documents([api], Options())
    (api / "a.md").write_text(f"{(api / 'a.md').read_text()}\n## More\n\nAnd more.\n")

    assert (report.waiting, report.refused, len(queued(person))) == (3, 1, 3)
    assert all("import it again" in each.problem for each in person.documents())
    assert person.add_documents([api], Options()).waiting == 2


def test_a_moved_repository_keeps_its_passages_and_follows_them(guide, api, open_desk):
    moved = api.rename(api.with_name("moved"))
    person = Person(open_desk(moved))

    assert person.add_documents([moved / "guide.md"], Options()).added == 0
    (moved / "guide.md").write_text("")
    assert [text[:10] for text in queued(person)] == ["2 memories"]


@pytest.mark.parametrize("merges_first", [False, True])
def test_a_document_on_two_machines_is_one(machine, api, home, clock, merges_first):
    (api / "guide.md").write_text(GUIDE)
    git(api, "add", "-A"), git(api, "commit", "-m", "Guide"), git(home, "clone", "api", "b")
    laptop, server = machine("laptop", api), machine("server", home / "b")
    laptop.add_documents([api / "guide.md"], Options(approve=True))
    clock.advance(hours=1)
    if merges_first:
        server.take(laptop)
        assert server.own_memories() == []
    server.add_documents([home / "b" / "guide.md"], Options(approve=True))

    sync(laptop, server)

    assert [len(found(each.search("walrus"))) for each in (laptop, server)] == [1, 1]
    (home / "b" / "guide.md").write_text("")
    server.approve(*server.waiting())
    assert found(server.search("walrus")) == []


@pytest.mark.parametrize("decision", ["approve", "mark_stale"])
def test_switching_branches_undoes_no_decision_of_another_machine(machine, api, clock, decision):
    laptop, server = machine("laptop", api), machine("server", api)
    (file := api / "a.txt").write_text("walrus")
    laptop.add_documents([file], Options(approve=decision != "approve"))
    sync(laptop, server)
    (passage,) = server.at_rows(server.queue() + server.browse())
    clock.advance(hours=1)
    decided = getattr(server, decision)(passage).memory
    clock.advance(hours=1)
    for text in ("", "walrus"):
        file.write_text(text)
        laptop.sync()

    sync(laptop, server)

    assert [each.own(passage).status for each in (laptop, server)] == [decided.status] * 2
    assert queued(laptop) == []


def test_a_key_that_ocr_split_with_spaces_is_refused(desk, person, api, monkeypatch):
    read = f"postgres://app: {password()}@db. internal/app"
    assert desk.guard.passes(read)
    Image.new("L", (9, 9)).save(api / "shot.png")
    (program := api / "tesseract").write_text(f"#!/bin/sh\ncat >/dev/null; echo '{read}'\n")
    program.chmod(0o700)
    monkeypatch.setenv("PATH", f"{api}:{os.environ['PATH']}")

    report = person.add_documents([api / "shot.png"], Options())

    assert (report.added, report.refused) == (0, 1)
