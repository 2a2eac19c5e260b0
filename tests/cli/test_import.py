import json
import os
import re

import pytest

from memdesk.core.text import limits
from tests.imports.samples import saved
from tests.support import files_holding, password, repository


def test_with_no_path_it_lists_and_asks_only_a_person(cli, home):
    api = repository(home / "api")
    saved(api / "CLAUDE.md", f"- Use pnpm\n- DB_PASSWORD={password()}")
    saved(home / ".claude/CLAUDE.md", "- Be brief")

    unattended = cli.run("import", person=False, cwd=api).stdout
    os.write(cli.keyboard, b"9\n1\n")
    asked = cli.run("import", cwd=api, expect=3)

    assert "CLAUDE.md  Claude Code, 2 notes" in unattended and "Nothing was imported" in unattended
    assert "Give numbers from 1 to 2" in asked.stderr
    assert "CLAUDE.md line 2: refused" in asked.stderr
    assert password() not in asked.stdout + asked.stderr
    assert cli.json("review", "--sources", cwd=api)["sources"] == [
        {"source": "CLAUDE.md", "project": "api", "waiting": 1}
    ]


def test_only_a_person_approves_a_source(cli, home):
    files = [str(saved(home / name, f"- From {name}")) for name in ("a.md", "b.md")]
    assert cli.json("import", *files, person=False)["added"] == 2

    cli.run("approve", "--source", "a.md", person=False, expect=3)

    reply = cli.json("approve", "--source", "a.md")
    assert reply == {"approved": 1, "left": [], "doubted": []}
    assert [item["text"] for item in cli.json("review")["items"]] == ["From b.md"]


def test_a_file_in_another_encoding_is_read_and_its_source_rejected(cli, home):
    (home / "a.md").write_bytes("- The café opens at nine\n".encode("cp1252"))
    assert "Unknown encoding" in cli.run("import", "a.md", "--encoding", "x", expect=2).stderr

    cli.run("import", "a.md", "--encoding", "cp1252")

    (item,) = cli.json("review", "--source", "a.md")["items"]
    assert item["text"] == "The café opens at nine"
    assert cli.json("reject", "--source", "a.md")["rejected"] == 1
    assert cli.json("review")["items"] == []


def test_a_secret_in_a_heading_is_masked_and_its_rule_kept(cli, home, settings):
    saved(home / "a.md", f"# DB_PASSWORD={password()}\n\n- Restart the pool after a deploy")

    cli.run("import", "a.md", "--approve", expect=3)

    (rule,) = cli.exported()
    assert rule["context"] == "DB_PASSWORD=[masked password]"
    assert files_holding(settings.store.parent, password()) == []


def test_a_removed_document_is_no_longer_found(cli, home):
    saved(home / "a.md", "The deploy takes ten minutes.")
    cli.run("add", "a.md", "--approve")

    assert cli.json("add", "a.md", "--remove", "--dry-run") == {"retired": 1}
    assert len(cli.json("search", "deploy")["hits"]) == 1
    assert cli.json("add", "a.md", "--remove") == {"retired": 1}
    assert cli.json("search", "deploy")["hits"] == []


def test_a_merged_project_still_follows_its_file(cli, home, api):
    web = repository(home / "web")
    saved(web / "CLAUDE.md", "- Indent with tabs")
    cli.run("import", "CLAUDE.md", "--approve", cwd=web)
    cli.run("remember", "the pool size is 40", cwd=api)

    assert cli.json("project", "merge", "web", ".", cwd=api)["moved"] == 1

    saved(web / "CLAUDE.md", "- Indent with tabs, always")
    (item,) = cli.json("review", cwd=web)["items"]
    assert (item["scope"], item["proposal"]["kind"]) == ("api", "replacement")


def test_an_export_longer_than_a_batch_is_merged_whole(cli, home):
    notes = (json.dumps({"text": f"note {number}"}) for number in range(limits.BATCH + 1))
    saved(home / "notes.jsonl", "\n".join(notes))
    cli.run("import", "notes.jsonl", "--approve")
    saved(home / "all.jsonl", cli.run("export").stdout)
    other = str(home / "other.db")

    cli.run("import", "all.jsonl", "--merge", MEMDESK_STORE=other)

    assert cli.exported(MEMDESK_STORE=other) == cli.exported()


def test_review_says_that_retiring_a_rule_ends_its_denial(cli, home):
    file = saved(home / "a.md", "- Use pnpm\n- Use tabs")
    cli.run("import", "a.md", "--approve")
    cli.run("edit", cli.json("search", "pnpm")["hits"][0]["id"], "--stops", "npm")
    saved(file, "- Use tabs")

    assert "Approving ends a denial: npm" in cli.run("review").stdout


@pytest.mark.parametrize("bulk", ["approve --source AGENTS.md", "import AGENTS.md --approve"])
def test_a_bulk_approval_says_how_to_mend_each_rule_in_the_other_file(cli, home, bulk):
    api, page = repository(home / "api"), "- The pool size is 10.\n- Wait for 10 seconds.\n"
    agents, claude = (saved(api / name, page) for name in ("AGENTS.md", "CLAUDE.md"))
    cli.run("import", "AGENTS.md", "CLAUDE.md", "--approve", cwd=api)
    saved(agents, page.replace("10", "40"))

    said = cli.run(*bulk.split(), cwd=api).stdout

    for memory_id in re.findall(r"memdesk\s+edit\s+(\w+)\s+--write-back", said):
        cli.run("edit", memory_id, "--write-back", cwd=api)
    assert claude.read_text() == agents.read_text()
