from tests.support import repository


def test_they_are_written_from_a_subfolder_reviewed_and_edited(cli, home):
    web = repository(home / "api") / "web"
    web.mkdir()
    asked = ("--path", "*.{ts,tsx}", "--stops", "npm install", "--when", "adding a package")
    memory = cli.json("remember", "Install with pnpm", *asked, person=False, cwd=web)["id"]

    shown = cli.run("review").stdout
    assert "command: npm install\n  Paths: web/**/*.{ts,tsx}\n  When: adding a package" in shown
    assert "Stops the command: npm install" in cli.run("approve", memory).stdout

    (edited,) = cli.json("edit", memory, "--stops", "", "--path", ".", cwd=web)["items"]
    assert (edited["paths"], "stops" in edited) == (["web/"], False)


def test_a_glob_that_the_shell_spelled_out_is_refused(cli, home):
    for name in ("a.ts", "b.ts"):
        (home / name).touch()
    done = cli.run("remember", "Use tabs", "--path", "a.ts", "b.ts", expect=2)
    assert "Quote it" in done.stderr
