import pytest
from hypothesis import given
from hypothesis import strategies as st

from memdesk.core.text.shell_parser import command_name, is_read_only, runs_memdesk


@pytest.mark.parametrize(
    ("command", "expected"),
    [
        ("cd app && RUST_LOG=1 sudo -u dev env A=b time cargo +nightly test -q", "cargo test"),
        ("git -C ../shop push origin main", "git push"),
        ("source .venv/bin/activate; python -m pytest tests -x | tail", "pytest"),
        ("timeout 30s uv run --with x pytest", "pytest"),
        ("python3 -m pip install x", "pip install"),
        ("python tools/load.py --all", "python load.py"),
        ("npm run build -- --watch", "npm run build"),
        ("make -j 4 CC=clang check", "make check"),
        ("echo start; (cd a; /usr/bin/gcc $(pkg-config --libs x) a.c)", "gcc"),
        ("cd shop && grep -r total .", "grep"),
        ("cd shop", "cd"),
        ("git commit -m 'unclosed", "git commit"),
        ("", ""),
    ],
)
def test_the_stem_is_the_program_and_its_subcommand(command, expected):
    assert command_name(command) == expected


@pytest.mark.parametrize(
    ("looks", "changes"),
    [
        ("cd a && ls -l | grep x", "cd a && ls -l | xargs rm"),
        ("echo a 2>&1 >/dev/null", "echo a 2>&1 >notes"),
        ("echo 'a > b; rm c'", "echo a > b"),
        ('echo "$(pwd)"', 'echo "$(make)"'),
        ("echo `pwd`", "echo `make`"),
        ("diff <(ls a) <(ls b)", "diff <(ls a) <(make)"),
        ("cat <<END\nrm a\nEND", "cat <<END\na\nEND\nrm a"),
        ("ls # then; rm a", "ls a#b; rm a"),
        ("git -C a --no-pager log", "git -C log pull"),
        ("git diff", "git diff --output=a"),
        ("git branch -a", "git branch -D a"),
        ("git stash list", "git stash"),
        ("git config --get a.b", "git config a.b c"),
        ("find . -name a", "find . -name a -delete"),
        ("sed -n 1,5p a", "sed -ni 1,5p a"),
        ("sort a", "sort -o a a"),
        ("command -v make", "command make"),
        ("node --version", "node a.js"),
        ("if [ -f a ]; then cat a; fi", "if [ -f a ]; then rm a; fi"),
        ("cat 'a'", "cat 'a"),
        ("env", "export A=b"),
    ],
)
def test_a_command_is_read_only_when_every_part_only_looks(looks, changes):
    assert is_read_only(looks)
    assert not is_read_only(changes)


@pytest.mark.parametrize(
    "line",
    [
        "{} purge a",
        "~/.local/bin/{} purge a",
        "A=b sudo -u dev env -i nice -n 5 {}",
        "echo a | {} remember -",
        "make && {}; ls",
        "ls\n{} status",
        'echo "a $({} recall b)"',
        "echo `{} status`",
        "if {} doctor; then :; fi",
        "python3.11 -I -m {}.cli.main",
        "uvx --from . {}@latest",
        "uv run --project a {}",
        "uv --quiet run {}",
        "uvx --cache-dir a {}",
        "python .venv/bin/{} status",
        "pipx run {}",
        "ssh -p 22 far {} mcp",
        "ssh far 'cd a && {} mcp'",
        "bash -lc \"sh -c '{} status'\"",
        "bash <<END\n{} status\nEND",
        "echo '{} status' | sh",
        "cat <<END\n$({} status)\nEND",
        "find . -exec {} import a ;",
        "docker exec box {} status",
        "env -S '{} status'",
        "$(which {}) status",
        ">log {} status",
        "case a in a) {} status;; esac",
        "echo 'unclosed {}",
    ],
)
def test_every_way_to_start_memdesk_is_seen(line):
    assert runs_memdesk(line.format("memdesk"))
    assert not runs_memdesk(line.format("other"))


def test_quotes_inside_the_name_do_not_hide_it():
    assert runs_memdesk("mem'desk' status")


@pytest.mark.parametrize(
    "command",
    [
        "cd memdesk",
        "cd ~/memdesk && make test",
        "git commit -m 'Start memdesk; then stop'",
        "pip install memdesk",
        "~/memdesk/.venv/bin/pytest",
        "$HOME/memdesk/.venv/bin/pytest",
        "python -m pytest memdesk",
        "bash -c 'cd memdesk'",
        "memdesk-helper",
        "cat <<END\nmemdesk status\nEND",
    ],
)
def test_a_mention_of_memdesk_is_not_a_run(command):
    assert not runs_memdesk(command)


FRAGMENTS = st.sampled_from(
    [*" \n'\"`\\;|()<>#", "$(", "<<", "memdesk", "sh ", "python ", "-m", "-W ", "sudo ", "git "]
)


@given(st.lists(FRAGMENTS | st.text(max_size=2), max_size=20).map("".join))
def test_no_text_raises(command):
    assert len(command_name(command)) <= 80
    assert not is_read_only(f"make; {command}")
    assert runs_memdesk(f"memdesk {command}")


@pytest.mark.parametrize("unit", ["$(", "(", "sudo ", "ssh a ", "'", "a;", "<<a ", "sh|"])
def test_long_repetitive_lines_end(unit):
    command = unit * 5000 + "\nmemdesk"

    assert len(command_name(command)) <= 80
    assert runs_memdesk(f"memdesk;{command}")


def test_a_masked_variable_is_not_taken_for_the_program():
    assert command_name("PGPASSWORD=[masked password] psql -h db") == "psql"
