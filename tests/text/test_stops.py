import pytest

from memdesk.core.text.command_matching import stops_command


@pytest.mark.parametrize(
    "line",
    [
        "npm install",
        "cd x && npm install y",
        "FOO=1 sudo -u me /usr/bin/npm install",
        "(cd web; npm install) | tee log",
        'echo "$(npm install)"',
        "bash -lc 'cd web && npm install'",
        """sh -c "bash -c 'npm install'" """,
        "bash <<EOF\nnpm install\nEOF",
        "eval 'npm install'",
        "npm --prefix web install",
        "npm --cache ./tmp install",
        "npm --silent --loglevel=warn install -D x",
        "if true; then npm 'install'; fi",
        "for d in a b; do timeout 60 npm \\\n install; done",
    ],
)
def test_the_command_is_stopped_however_it_is_reached(line):
    assert stops_command("npm install", line)


@pytest.mark.parametrize(
    "line",
    [
        "echo 'npm install'",
        "echo npm install",
        "ls # npm install",
        "cat <<EOF\nnpm install\nEOF",
        "npm installer",
        "pnpm install",
        "npm run install",
        "npm --silent run install",
        "npm --prefix install test",
        "npm install --help",
        "git commit -m 'drop npm install'",
        "bash -c 'echo npm install'",
        "bash script.sh 'npm install'",
        "command -v npm install",
        "npm install 'unclosed",
        "",
    ],
)
def test_a_mention_or_a_neighbour_is_not_stopped(line):
    assert not stops_command("npm install", line)


@pytest.mark.parametrize(
    ("stop", "stopped", "allowed"),
    [
        ("git push --force", "git -C x push origin main --force", "git push --force-with-lease"),
        ("git push origin main", "git push -u origin main", "git push origin topic"),
        ("rm -rf", "rm -f -r build", "rm -f -- -r"),
        ("pip install", "python3 -m pip install x", "uv pip install x"),
        ("pip install", "pip3 install x", "pip list"),
        ("pytest", "time pytest -q", "uv run pytest -q"),
        ("alembic downgrade", "uv run alembic downgrade -1", "uv run alembic upgrade"),
        ("sudo npm", "sudo -E npm ci", "npm ci"),
        ("terraform apply", "terraform -chdir=prod apply", "terraform plan -out apply"),
        ("deploy --env prod", "./deploy --env=prod", "./deploy --env=test"),
        ("cargo publish", "cargo +nightly publish", "cargo help publish"),
        ("curl | sh", "curl -s x | sh", "curl -s x"),
    ],
)
def test_options_and_operands_of_a_stop(stop, stopped, allowed):
    assert stops_command(stop, stopped)
    assert not stops_command(stop, allowed)


@pytest.mark.parametrize("stop", ["", "# x", "A=1", "'open"])
def test_a_stop_without_a_program_stops_nothing(stop):
    assert not stops_command(stop, stop)


@pytest.mark.parametrize(
    ("stop", "stopped", "allowed"),
    [
        ("npm install", "npm i -D zod", "npm run i"),
        ("npm install", "sudo env CI=1 npm --prefix web add zod", "npm ci"),
        ("npm i zod", "npm install zod", "npm install yup"),
        ("pnpm install", "pnpm i", "pnpm add zod"),
        ("cargo test", "cargo +nightly t", "cargo run t"),
        ("prisma db push", "npx -y prisma@5 db push", "npx prisma@5 db pull"),
        ("prisma db push", "npm exec -- prisma db push", "npm exec -- prisma db pull"),
        ("prisma db push", "pnpm dlx prisma db push", "pnpm add prisma db push"),
        ("yarn add", "corepack yarn add zod", "corepack enable yarn"),
        ("pip install", ".venv/bin/python -Im pip install x", ".venv/bin/python -m pip list"),
    ],
)
def test_a_documented_alias_or_a_launcher_is_the_same_command(stop, stopped, allowed):
    assert stops_command(stop, stopped)
    assert not stops_command(stop, allowed)


def test_a_stop_with_a_substitution_needs_the_command_inside_it():
    assert stops_command("kill $(pgrep node)", "sudo kill $(pgrep node)")
    assert not stops_command("kill $(pgrep node)", "kill $(cat app.pid)")
