import os

from tests.imports.samples import saved
from tests.support import password, repository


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
