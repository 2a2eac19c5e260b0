import random
from contextlib import suppress
from pathlib import Path

import pytest

from memdesk.core.errors import InvalidInput
from memdesk.core.text.command_matching import calls_in, matching_calls, normal_start


def stops_command(stop, line):
    return bool(matching_calls(stop, calls_in(line, "/nowhere"), as_stop=True))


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


@pytest.mark.parametrize("stop", ["", "# x", "'open"])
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


# A stop, the lines that it denies, and similar lines that it lets through.
SPELLINGS = {
    "rm -rf": (
        ["rm -Rf a", "rm --recursive --force a", "rm a -vfR", "\\rm -r --force a", "/bin/rm -fr a"],
        ["rm -f a", "rm -r a", "git rm -rf a", "grep -rf rm .", "man rm -rf"],
    ),
    "rm --recursive": (
        [
            "find . -type d -exec rm -r {} +",
            "find . -exec ls {} \\; -execdir sudo rm -R {} ';'",
            "find . -exec sh -c 'rm -r \"$1\"' _ {} \\;",
            "find -x . -executable -exec rm +a -r {} +",
            "fd -t d cache -x rm -r",
            "ls | xargs -0 -n 1 -I {} rm -r {}",
            "ls | parallel -j 4 rm -r",
        ],
        ["find . -exec rm {} \\; -print", "find . -exec echo rm -r {} +", "ls | xargs grep rm -r"],
    ),
    "git push --force": (
        [
            "git push -f",
            "git push -uf origin x",
            "git push origin +main",
            "git -c a=b push o +x:y",
            "git --git-dir .git --no-pager push -f",
        ],
        [
            "git push --follow-tags",
            "git push -o -f",
            "git --no-pager stash push -f",
            "git fetch origin +main && git push",
            "git commit -m 'git push -f'",
        ],
    ),
    "git push -f": (["git push --force"], ["git push --force-with-lease"]),
    "git push origin main": (["git push origin HEAD:main"], ["git push origin main:topic"]),
    "git push --delete": (["git push -d origin x", "git push origin :x"], ["git push o a:b"]),
    "git branch -D": (["git branch --delete --force x"], ["git branch -d x"]),
    "git commit -n": (
        ["git commit --no-verify", "git commit -anm x", "git commit -S -n", "git commit -nm'a b'"],
        ["git commit -uno", "git commit -mnew", "git commit -m -n", "git commit -am '-n is off'"],
    ),
    "git commit --amend": (["git commit -a --amend"], ["git commit -a", "git commit -m --amend"]),
    "git switch -C": (["git switch -C x"], ["git -C api switch x"]),
    "git add -A": (["git add --all"], ["git add a"]),
    "git checkout -- .": (["git checkout ."], ["git checkout main"]),
    "git clean -fd": (["git clean -xdf", "git clean -d --force"], ["git clean -n -efd"]),
    "kubectl delete --force": (["kubectl -n a delete --force x"], ["kubectl delete -f x.yml"]),
    "kubectl delete -n prod": (
        ["kubectl --namespace=prod delete pod x", "kubectl delete x -nprod"],
        ["kubectl -n dev delete pod prod"],
    ),
    "docker compose down -v": (
        ["docker-compose down --volumes", "docker compose -f a.yml down -v"],
        ["docker compose down"],
    ),
    "docker rm -f": (["docker container rm --force x"], ["docker run --rm x rm -f y"]),
    "terraform apply -auto-approve": (["terraform apply --auto-approve"], ["terraform apply"]),
    "kill -9": (["kill -KILL 1"], ["kill -19 1"]),
    "npm publish": (
        ["npm --tag next publish", "npm --registry http://x --otp 1 publish", "npm -w a publish"],
        ["npm --silent run publish", "npm --long help publish", "npm --json view publish"],
    ),
    "npm install -g": (["npm i --global x", "npm -g add x"], ["npm install g"]),
    "helm uninstall": (["helm --kube-context a delete x"], ["helm --debug status uninstall"]),
    "terraform destroy": (
        [
            "mise x terraform@1 -- terraform destroy",
            "direnv exec infra terraform destroy",
            "aws-vault exec prod -- terraform destroy",
            "doppler run --config prd -- terraform destroy",
            "op run --env-file=.env -- terraform destroy",
            "dotenv -e .env -- terraform destroy",
            "asdf exec terraform destroy",
            "devbox run terraform destroy",
            "nix develop -c terraform destroy",
            "nix-shell -p terraform --run 'terraform destroy'",
            "flock -n /tmp/lock terraform destroy",
            "watch -n 5 terraform destroy",
            "ssh -i ~/.ssh/key -p 22 box 'cd infra && terraform destroy'",
            "tmux new -d -s job 'terraform destroy'",
            "su ops -c 'terraform destroy'",
            "docker run --rm -it -v a:b -e X=1 tools:1 terraform destroy",
            "docker compose -f a.yml exec -T ops sh -c 'terraform destroy'",
            "kubectl -n ops exec pod -- terraform destroy",
            "uv --directory infra run terraform destroy",
            "uv run --env-file .env terraform destroy",
            "cross-env A=1 terraform destroy",
        ],
        [
            "mise exec -- echo terraform destroy",
            "direnv exec . grep terraform destroy",
            "ssh box man terraform destroy",
            "echo run terraform destroy",
            "rg exec terraform destroy",
            "git grep -- terraform destroy",
            "agent run 'terraform destroy is slow'",
            "codex exec 'terraform destroy is slow'",
            "mise use terraform destroy",
        ],
    ),
    "prisma migrate reset": (
        [
            "yarn prisma migrate reset",
            "bun x prisma migrate reset",
            "pnpm -r exec prisma migrate reset",
            "pnpm -F db prisma migrate reset",
            "yarn workspace db prisma migrate reset",
            "npm -w db exec -- prisma migrate reset",
            "pnpm --package=prisma dlx prisma migrate reset",
            "pnpm -w prisma migrate reset",
        ],
        ["pnpm prisma migrate dev", "pnpm why prisma migrate reset"],
    ),
    "pnpm run deploy": (["pnpm deploy", "pnpm -F web run deploy"], ["pnpm run deploy:docs"]),
    "pnpm publish": (["pnpm -r publish"], ["pnpm run publish"]),
    "npm test": (["npm run test", "npm t", "docker exec web npm test -- a"], ["npm run test:e2e"]),
    "yarn install": (["yarn", "yarn --frozen-lockfile"], ["yarn build", "yarn --version"]),
    "yarn": (["yarn", "yarn add x"], ["npm add yarn"]),
    "rm": (["find . -ok rm {} +"], ["pnpm rm x"]),
    "yarn add": (["yarn workspace web add x"], ["yarn workspace add test"]),
    "./deploy.sh": (
        [
            "bash -x deploy.sh",
            "bash -euo pipefail bin/deploy.sh",
            "source deploy.sh",
            ". ./deploy.sh",
            "sh < deploy.sh",
            "cat deploy.sh | bash",
            "uv run ./deploy.sh",
            "docker exec web bash deploy.sh",
        ],
        [
            "bash -n deploy.sh",
            "cat deploy.sh",
            "shellcheck deploy.sh",
            "chmod +x deploy.sh",
            "bash lint.sh deploy.sh",
            "npm run lint -- deploy.sh",
            "pre-commit run --files deploy.sh",
            "docker exec -it web vim deploy.sh",
            "mv run deploy.sh",
        ],
    ),
    "python manage.py flush": (
        [
            "./manage.py flush",
            "python3 -u src/manage.py flush",
            "uv run manage.py flush",
            "python -W ignore manage.py flush",
        ],
        ["python manage.py test flush"],
    ),
    "make deploy": (["make build deploy", "make -j 4 X=1 deploy"], ["make -C deploy build"]),
    "gradlew test": (["./gradlew clean :app:test"], ["./gradlew build -x test", "gradle test"]),
    "psql": (["aws-vault exec a -- psql", "watch psql"], ["docker compose exec db psql"]),
    "curl | sh": (["curl x | sudo bash"], ["curl x | shasum", "bash -c 'curl -O x'"]),
    "rm -rf node_modules": (["rm -rf dist ./node_modules/"], ["rm -rf node_modules/.cache"]),
    "rm -rf /*": (["rm -rf /*"], ["rm -rf /tmp/x"]),
    "git push * release/*": (["git push origin release/2"], ["git push origin main"]),
    "HUSKY=0 git commit": (["export HUSKY=0; git commit -m x"], ["git commit -m x"]),
    "cat > .env": (["cat <<E >.env\nA=1\nE"], ["cat README.md"]),
}


@pytest.mark.parametrize("stop", SPELLINGS)
def test_a_stop_holds_in_its_spellings_and_denies_nothing_else(stop):
    denied, allowed = SPELLINGS[stop]

    assert normal_start(stop) == stop
    assert [line for line in denied + allowed if stops_command(stop, line)] == denied


def test_only_a_stop_lets_a_bare_program_through_in_its_environment():
    calls = calls_in("bundle exec rspec spec/a_spec.rb", "/nowhere")

    assert [call.words[0] for call in matching_calls("rspec", calls)] == ["rspec"]
    assert not matching_calls("rspec", calls, as_stop=True)


@pytest.mark.parametrize(
    "typed",
    [
        "git push *",
        "git push:*",
        "Bash(git push:*)",
        "Bash(git push *)",
        " $ git push",
        "`git push`",
        "`$ git push`",
        '"git push"',
        "git push <remote> <branch>",
        "git push [options]",
        "git push ...",
        "git push.",
    ],
)
def test_a_dressed_up_start_is_understood_also_if_it_was_stored_so(typed):
    assert normal_start(typed) == "git push"
    assert stops_command(typed, "git push")
    assert not stops_command(typed, "git pull origin main")


@pytest.mark.parametrize(
    ("typed", "denied", "allowed"),
    [
        ("Bash(npm run test:*)", "npm run test:e2e", "npm run lint"),
        ("rake db:*", "rake db:drop", "rake test"),
        ("git push --force*", "git push --force-with-lease", "git push"),
        ("git commit -m <text> -n", "git commit -n -m x", "git commit -m x"),
        ("pytest*", "pytest -q", "ruff"),
        ("rm *.sql", "rm db/1.sql", "rm db/1.txt"),
        ("grep -E 'a.*(b|c)$'", "grep -E 'a.*(b|c)$' x", "grep -E a x"),
        ("[ -f x ]", "[ -f x ]", "[ -d x ]"),
    ],
)
def test_a_star_or_a_placeholder_stands_for_any_text(typed, denied, allowed):
    assert stops_command(normal_start(typed), denied)
    assert not stops_command(normal_start(typed), allowed)


@pytest.mark.parametrize(
    ("typed", "reason"),
    [
        ("^git heron", "regular expression"),
        ("git heron$", "regular expression"),
        ("git heron.*--force", "regular expression"),
        (r"git\s+heron", "regular expression"),
        ("git (heron|pull)", "regular expression"),
        ("/git heron/", "regular expression"),
        ("git heron, git pull", "list"),
        ("Never run heron", "sentence"),
        ("--heron", "name of a program"),
        ("*heron*", "name of a program"),
        ("git 'heron", "quote open"),
        ("HERON=1 B=2", "no program"),
        ("Bash()", "no program"),
    ],
)
def test_a_start_that_could_never_match_is_refused_without_repeating_it(typed, reason):
    with pytest.raises(InvalidInput, match=reason) as refusal:
        normal_start(typed)

    assert "heron" not in str(refusal.value).lower()


@pytest.mark.parametrize(
    ("line", "folder"),
    [
        ("npm ci", "/a"),
        ("cd web && cd ../api; npm ci", "/a/api"),
        ("(cd web && ls); npm ci", "/a"),
        ("(cd web; (cd x); npm ci)", "/a/web"),
        ("x=$(cd web; pwd) npm ci", "/a"),
        ("cd web; echo `npm ci`", "/a/web"),
        ("cd web; cat <<E\n$(npm ci)\nE", "/a/web"),
        ("pushd web; pushd x; popd; npm ci", "/a/web"),
        ("cd web; cd -; npm ci", "/a"),
        ("if cd -P /b; then npm ci; fi", "/b"),
        ("cd web; cd $UNKNOWN; npm ci", "/a"),
        ('cd "$HOME/b"; npm ci', "~/b"),
        ("cd; npm ci", "~"),
        ("cd web; bash -c 'cd x && npm ci'", "/a/web/x"),
        ("bash -c 'cd web'; npm ci", "/a"),
        ("npm ci --prefix=web", "/a/web"),
        ("cd web; npm --prefix 'my app' ci", "/a/web/my app"),
        ("env -C web npm ci", "/a/web"),
        ("env npm -C .. ci", "/"),
        ("pnpm --dir web exec npm ci", "/a/web"),
        ("git -C ../b commit -C HEAD", "/b"),
        ("make -Cweb", "/a/web"),
        ("terraform -chdir=prod apply", "/a/prod"),
        ("pip install --prefix=/usr x", "/a"),
        ("grep -C 3 x", "/a"),
    ],
)
def test_a_call_knows_the_folder_where_it_acts(line, folder):
    calls = calls_in(line, "/a")
    call = (matching_calls("npm ci", calls) or calls)[-1]

    assert call.folder == str(Path(folder).expanduser())


@pytest.mark.parametrize(
    ("line", "files"),
    [
        ("cat db/old.sql db/absent.sql", ["db/old.sql"]),
        ("cd db && sed -i s/a/b/ old.sql", ["db", "db/old.sql"]),
        ("git show HEAD~1:db/old.sql", ["db/old.sql"]),
        ("pytest db/old.sql::test_a", ["db/old.sql"]),
        ("psql --file=db/old.sql", ["db/old.sql"]),
        ("echo x | sudo tee -a db/new.sql", ["db/new.sql"]),
        ("cp db/old.sql db/new.sql", ["db/new.sql", "db/old.sql"]),
        ("> db/new.sql", ["db/new.sql"]),
        ("git -C db log old.sql > log 2>/dev/null", ["db/old.sql", "log"]),
        ("git commit -m 'Mend db/old.sql' -m ''", []),
    ],
)
def test_a_call_knows_the_files_that_it_names_or_writes(line, files, tmp_path):
    (tmp_path / "db").mkdir()
    (tmp_path / "db/old.sql").touch()

    found = {file for call in calls_in(line, str(tmp_path)) for file in call.files}

    assert sorted(found) == [str(tmp_path / file) for file in files]


def test_any_text_is_a_line_and_an_accepted_start_matches_itself():
    pieces = """git push rm npm run exec pnpm docker ssh find -exec bash sh -c eval cd popd - --
        -f -rf -m -C= --a=b x.sh ~ ~x ~\0 ~\ud800 / . : + ; && | ( ) '' ' A=1 \0 \ud800 é"""
    chance = random.Random(1)
    accepted = 0
    for _ in range(2000):
        line = " ".join(chance.choices(pieces.split(), k=chance.randint(1, 7)))
        calls = calls_in(line, "/nowhere")
        with suppress(InvalidInput):
            if normal_start(line) == line:
                accepted += 1
                assert matching_calls(line, calls), line

    assert accepted > 500
