"""Finds the programs that a command line starts, and matches the start of a command against them.

Both sides are reduced to the same spelling first. This guards against slips: a variable, an alias
or a script can still hide a command.
"""

import fnmatch
import os
import re
from collections.abc import Iterator, Sequence
from functools import lru_cache
from itertools import chain
from typing import NamedTuple

from memdesk.core.errors import InvalidInput
from memdesk.core.text.shell_parser import (
    UNKNOWN,
    SimpleCommand,
    only_reads,
    parse,
    programs_of,
    resolved,
    script_of,
)

_DEEPEST = 16
"""How many wrappers, launchers and scripts may stand around a program."""
_LONGEST_WORD = 300
_SPACE = "␣"
"""Stands for the white space inside a word, so that a pattern can see where the word ends."""

# What is known of programs' options and subcommands, in entries parted by commas. An entry is the
# usual name and then the other names. "=" says that it takes a value, and "?" that a value may be
# joined to it. A subcommand's rows add to its program's, and those to the rows for "any".
# Whatever option moves a program to another folder is given the name --chdir.
_TABLE = """\
any: --force -f, --recursive -r, --all -a, --global -g, --yes -y, --quiet -q, --verbose -v
any: --interactive -i, --silent, --debug, --json, --offline, --dry-run, --frozen, --locked
any: --no-pager, --no-color, --chdir --cwd =, run, exec, help
rm, cp, chmod, chown, chgrp, grep: --recursive -r -R
sed: --in-place -i ?, --expression -e =
kill, pkill, killall: -9 -KILL -SIGKILL
curl: --insecure -k, --fail -f, --request -X =, --header -H =, --data -d =, --output -o =
env, go, make, ninja, tar: --chdir -C --directory =, --file -f =
make: --jobs -j ?, --always-make -B
make, just: --dry-run -n --just-print
mvn, mvnw: --define -D =, --activate-profiles -P =, --projects -pl =
gradle, gradlew: --chdir -p --project-dir =, --exclude-task -x =, --tests =, -P =, -D =
pytest: -k =, -m =, -p =, -r =, -W =, --numprocesses -n =, --exitfirst -x
git: --chdir -C --work-tree =, -c =, --paginate -p, -P, --bare
git blame, git branch, git diff, git grep, git log, git show, git switch: -C
git add: --all -A, --update -u, --patch -p
git branch, git push, git tag: --delete -d
git checkout, git switch: -b =, -B =, --create -c =
git clean, git push: --dry-run -n, --exclude -e =
git commit: --no-verify -n, --file -F =, --reuse-message -C =, --author =, --template -t =
git commit: --signoff -s, --untracked-files -u ?, --gpg-sign -S ?
git commit, git merge, git stash, git tag: --message -m =
git log: -S =, -G =, --grep =, --max-count -n =
git merge, git pull, git rebase: --strategy -s =, --strategy-option -X =, --rebase -r
git push: --set-upstream -u, --push-option -o =
git stash: --include-untracked -u
gh: --repo -R =, --title -t =, --body -b =, --base -B =, --label -l =, --method -X =, --fill -f
npm, pnpm, yarn, bun: --chdir --prefix -C --dir --cwd =, --filter -F =, --silent -s
npm, pnpm, yarn, bun: --save-dev -D --dev, view, info, why, ls
npm: --workspace -w =, --workspaces -ws, run run-script rum urn, test tst t, exec x, link ln
npm: install add i in ins inst insta instal isnt isnta isntal isntall, update u up upgrade udpate
npm: ci clean-install ic install-clean isntall-clean, uninstall unlink remove rm r un
pnpm: --workspace-root -w, install i, add, remove rm uninstall un, update up upgrade, test tst t
pnpm: link ln
bun: install i, add a, remove rm
pip, uv: --upgrade -U, --editable -e =, --requirement -r =, --package =
poetry, uv: --chdir --directory --project -C =
cargo: --package -p =, --chdir -C =, build b, check c, doc d, run r, test t, remove rm
composer: --chdir --working-dir -d =, install i, update u upgrade, require r, remove rm uninstall
mise: --chdir --cd -C =, run r, exec x, install i
brew: uninstall remove rm
conda: remove uninstall, update upgrade
docker, podman, docker-compose: --volumes -v, --tty -t, --detach -d
docker compose, docker build, docker-compose: --file -f =, --project-name -p =
docker rm: --force -f
docker logs, kubectl logs, journalctl, tail: --follow -f
helm, kubectl: --namespace -n =, --filename --values -f =, --all-namespaces -A, --output -o =
helm: uninstall delete del un"""
_ROWS = [row.split(": ") for row in _TABLE.splitlines()]

# Other ways to write a whole command, each with the usual one.
_SHORTHANDS = {
    r"^(?:ba|z|da|k)sh(?!\S| -[a-z]*c (?!\$\())": "sh",
    # A script is the same program whoever starts it. With these options, it is not started.
    r"^(?:sh|source|\.|python[\d.]*|node|tsx|ts-node|ruby|perl|php(?! -l)|pwsh)"
    r"(?: (?:-[a-z]*o|-[WXr]|--require|--import|--loader) [^-\s]\S*"
    r"| (?!-[a-z]*[cmn]|--check)-\S+)* (?!-)(?:\S*/)?": "",
    r"^docker-compose": "docker compose",
    r"^docker image rm\b": "docker rmi",
    r"^docker container (?!prune)": "docker ",
    r"^yarn workspace \S+": "yarn",
    r"^(yarn|bundle)((?: --(?!version)\S+)*)$": r"\1 install\2",
    r"^((?:pnpm|yarn|bun|mise)(?: \S+){0,4}?) r(?:un)? (?!(?:install|add|publish)(?!\S))": r"\1 ",
    r"^(npm(?: \S+){0,4}?) run(?:-script)? (?=(?:test|start|stop|restart)(?!\S))": r"\1 ",
    r"^(git(?: \S+){0,4}? push .*?)(?<= )\+": r"\1--force ",
    r"^(git(?: \S+){0,4}? push .*?)(?<= ):": r"\1--delete ",
    r"^(git(?: \S+){0,4}? push .*?)(?<= )[^\s:]+:(?:refs/heads/)?": r"\1",
    r"^(git(?: \S+){0,4}? branch .*?)(?<= )-D": r"\1-df",
    r"^(git(?: \S+){0,4}? (?:checkout|restore).*?) -- ": r"\1 ",
    r"^git stage\b": "git add",
    r"^(gradlew? .*?)(?<= ):(?:\S+:)?": r"\1",
}
_VERSION = re.compile(r"(?:(?<=^python)|(?<=^pip))[\d.]+$|@.*")
"""That of `pip3`, or of the `prisma@5` that npx is given."""
_ONE_DASH = ("find", "go", "java", "terraform", "tofu", "xcodebuild")
"""Programs whose long options have one dash."""
_SUBCOMMAND = re.compile(r"\w[\w:*-]*")
_WRITING = re.compile(r"tee|touch|mkdir|cp|mv|ln|truncate")
_NO_SUBCOMMANDS = re.compile(
    rf"{_WRITING.pattern}|rm|chmod|cat|kill|vim?|pytest|shellcheck|make|just|rake|gradlew?|mvnw?"
)
"""Programs that take several files or tasks, in any order."""

_LAUNCHER_OPTIONS = rf"""(?:
    \ (?: -[CFeopu] | (?<!pnpm\ ) -w | -[fiv] (?= \ \S*[.:/]\S*\ )
        | --(?: cd | config | cwd | dir | directory | entrypoint | env | env-file | file | filter
              | mount | name | network | platform | project | publish | user | volume | workdir )
        | -[st] (?= \ [\w-]+\ \S*{_SPACE} )
      ) \ [^-\s]\S*
  | \ -\S+ | \ \d[\d.]* (?!\S) )*+"""
"""A launcher's own options, with the values of those that commonly take one."""
# A command that a launcher starts. Nearly every tool that has `exec` or `run` is one.
_LAUNCHED = rf"""(?x)
    ^ (?! (?:git|gh|cargo|dotnet|pre-commit|vitest|{_NO_SUBCOMMANDS.pattern})\ )
    (?: # These are first told where.
        (?: ssh | flock | chroot | direnv\ exec | rustup\ run | tmux
          | (?P<container> (?:docker|podman) (?:[ -]compose|\ container)? {_LAUNCHER_OPTIONS}
            \ (?:run|exec) )
        ) {_LAUNCHER_OPTIONS} \ \S+
      # These mark where the command begins.
      | (?: (?:\S+\ ){{1,6}}? exec | mise\ x | doppler | op | infisical | dotenv ) \ (?:\S+\ )*? --
      | (?: su | script | nix | nix-shell | mise ) \ (?:\S+\ )*? (?: -c | --command | --run )
      # These give it the project's environment, as a container does.
      | (?P<environment>
            (?: yarn\ workspace\ \S+ | \S+ ) {_LAUNCHER_OPTIONS} \ (?:run|exec|dlx)
            (?!\ \S*{_SPACE})  # Such a tool may be an agent, and the word its prompt.
          | (?: bun | npm ) \ x
          | (?: yarn\ workspace\ \S+ | pnpm | yarn | bun ) (?!\ (?:install|link|patch|rm|test)\b) )
      | watch | watchexec | parallel | concurrently | hyperfine | strace | valgrind | xvfb-run
      | caffeinate | chronic | unbuffer | busybox | cross-env | dotenv | entr
    ) {_LAUNCHER_OPTIONS} \ (?P<command> .+ )"""
_FOUND_AND_RUN = r"""(?x) \ (?: -(?:exec|ok)(?:dir)? | --exec\S* | (?<!find\ )-[xX] )
    \ (?P<command> .+? ) (?= \ [;+](?!\S) | $ )"""

# How people and models dress up the start of a command, each with what is left of it.
_DRESSINGS = {
    r"^\s+|\s+$": "",
    r"^(`+|['\"])([^`'\"]*)\1$": r"\2",
    r"^(?:Bash|Shell|run_shell_command)\((.*)\)$": r"\1",
    r"^\s*[$%>] ": "",
    r"(?<= )(?:<\w[\w .|/-]*>|\[[\w .|<>-]+\]|\{\{?\w+\}\}?|\.\.\.|…)(?:\.\.\.)?(?!\S)": "*",
    r"^((?:\S+ run|rake|rails) \S+):\*$": r"\1*",  # The names of these tasks hold colons.
    r"(?::\*|(?: +\*)+|(?<=[a-z])\.)$": "",
    r"^([\w./-]+)\*$": r"\1",
}
# What keeps a start from ever matching. Whatever follows a quote is taken as it stands.
_FLAWS = {
    r"""(?x) ^\^ | ^/.*/$ | ^[^'"]* (?: \S\$$ | \\[sbwd] | (?<![$<]) \( [^()]* [|?] | \][*+] )
      | ^ (?! (?:rm|mv|cp|cat|chmod|chown|git\ add)\ ) [^'"]* \.[*+]
    """: "is a regular expression, but only * can stand for other text",
    r"(?i)^(?:never|always|avoid|do not) |^[\w -]+, ": "is a sentence or a list",
    r"^[-<]|^[^\s/=]*\*[^\s/]*(?!\S)": "does not begin with the name of a program",
}
_SETTING = re.compile(r"^\w+=[\w-]*|(?<=> )[\w.][\w./-]*$")
"""What must be on the line too, for a start such as `HUSKY=0 git commit` or `cat > .env`."""
_ONLY_A_SETTING = re.compile(r"\w+=[\w-]*")
"""A start such as `RUST_LOG=debug`, which stands for any command that is run so."""
_FED_TO_A_SHELL = re.compile(r"\bcat ([\w./-]+) *\| *(?:ba|z)?sh\b|\b(?:ba|z)?sh *<(?= *[\w./])")


class _Spelling(NamedTuple):
    """A program and its arguments, under their usual names."""

    program: str
    arguments: list[str]
    """An option that is known to take a value is there as `--name=value`."""
    leading: list[str]
    """The arguments that may be its subcommand, since any before them may be an option's value."""


class ProgramCall(NamedTuple):
    """One program that a command line starts."""

    words: list[str]
    """Its name without its folder, and then its arguments."""
    folder: str
    """Where it acts."""
    files: list[str]
    """The files and folders that it names and that exist, and those that it writes."""
    is_in_environment: bool
    """It is started by the likes of `uv run` or `bundle exec`."""
    line: str
    """The whole command line."""
    spellings: list[_Spelling]
    may_fail: bool = False
    """The line goes on even if it fails, as after `;` or `|`."""
    place: int = 0
    """Which of the line's commands it is, or is started by."""


def calls_in(line: str, folder: str) -> list[ProgramCall]:
    """List the programs that a line starts in a folder, those inside wrappers and scripts too."""
    start = ProgramCall([], folder, [], False, line, [])
    commands = enumerate(commands_in(line))
    return [
        call for at, it in commands for call in _calls([it], start._replace(place=at), _DEEPEST)
    ]


def commands_in(line: str) -> list[SimpleCommand]:
    """Parse a line, with `cat script | sh` read as `sh script`."""
    return parse(_FED_TO_A_SHELL.sub(r"sh \1 ", line).rstrip())


def operands(call: ProgramCall) -> list[str]:
    """The words that follow a call's subcommand and are no option, nor a known option's value."""
    words = [it for it in call.spellings[0].arguments if not it.startswith("-")]
    return [word.replace(_SPACE, " ") for word in words[1:]]


def _calls(commands: list[SimpleCommand], outer: ProgramCall, depth: int) -> Iterator[ProgramCall]:
    for command in commands if depth else ():
        folder = shell_folder = resolved(outer.folder, command.folder)
        written = [resolved(folder, target) for target in command.targets]
        may_fail = outer.may_fail or not (command.nested or command.operator[:2] in ("", "&&"))
        for words, is_in_environment in programs_of(command.words) or programs_of([":"]):
            spellings = _spellings(words)
            for argument in spellings[0].arguments:
                if moved := re.fullmatch(r"--chdir=([^$*]+)", argument):
                    folder = resolved(shell_folder, moved[1].replace(_SPACE, " "))
            is_in_environment |= outer.is_in_environment
            files = _files(words, folder) + written
            call = ProgramCall(
                words,
                folder,
                files,
                is_in_environment,
                outer.line,
                spellings,
                may_fail,
                outer.place,
            )
            yield call
        yield from _started_by(call, command.inputs, depth - 1)


def _started_by(call: ProgramCall, inputs: list[str], depth: int) -> Iterator[ProgramCall]:
    """The calls in a shell's script, or those that a launcher is given."""
    yield from _calls(parse(script_of(call.words, inputs)), call, depth)
    if only_reads(SimpleCommand(call.words)):
        return
    text = _joined(call.words)
    pattern = _FOUND_AND_RUN if call.words[0] in ("find", "fd") else _LAUNCHED
    for found in re.finditer(pattern, text):
        first, last = (text.count(" ", 0, at) for at in found.span("command"))
        words = call.words[first : last + 1]
        if any(map(found.groupdict().get, ("container", "environment"))):
            call = call._replace(is_in_environment=True)
        commands = parse(words[0]) if " " in words[0] else [SimpleCommand(words)]
        yield from _calls(commands, call, depth)


def _files(words: list[str], folder: str) -> list[str]:
    """The paths that a program writes or that exist, also in `HEAD:path` and `--file=path`."""
    named = [word for word in words[1:] if not word.startswith("-")]
    if _WRITING.fullmatch(words[0]):
        return [resolved(folder, word) for word in named]
    named += re.findall(r"(?<=[:=])[\w./-]+|(?<= )[\w./-]+(?=:)", _joined(words))
    return list(filter(os.path.exists, (resolved(folder, word) for word in named if word)))


def _joined(words: list[str]) -> str:
    return " ".join(re.sub(r"\s", _SPACE, word[:_LONGEST_WORD]) for word in words)


def _spellings(words: list[str]) -> list[_Spelling]:
    """Read a command as it is written, and also without its shorthands."""
    written = _joined(words)
    return [_read(text.split(" ")) for text in (written, _rewritten(written, _SHORTHANDS))]


def _rewritten(text: str, replacements: dict[str, str]) -> str:
    for pattern, replacement in replacements.items():
        text = re.sub(pattern, replacement, text)
    return text


@lru_cache
def _known(command: str) -> dict[str, list[str]]:
    """Map each name that is known for a program, or for its subcommand, to its entry."""
    rows = [row for commands, row in _ROWS if command in commands.split(", ")]
    return {name: names for names in map(str.split, ",".join(rows).split(",")) for name in names}


def _read(words: list[str]) -> _Spelling:
    """Tell a command's options, their values and its subcommand apart."""
    program = _VERSION.sub("", words[0]).replace(_SPACE, " ")
    known = _known("any") | _known(program)
    arguments: list[str] = []
    leading: list[str] = []
    has_subcommand = may_be_value = False
    rest = words[:0:-1]
    while rest:
        word = rest.pop()
        if word == "--":
            arguments += [word, *(each.lstrip("-") for each in rest)]
            break
        if word.startswith("-") and not (may_be_value and _SPACE in word):
            if program in _ONE_DASH:
                word = re.sub(r"^-(?=\w\w)", "--", word)
            arguments += _read_option(word, rest, known)
            may_be_value = word == arguments[-1] and word not in known
            continue
        if not has_subcommand and not re.match(r"\+|\w+=", word):  # As in `cargo +nightly`.
            has_subcommand = word in known or not may_be_value
            word = known.get(word, [word])[0]
            leading.append(word)
        known |= _known(f"{program} {word}")
        arguments.append(os.path.normpath(word))
        may_be_value = False
    return _Spelling(program, arguments, leading)


def _read_option(word: str, rest: list[str], known: dict[str, list[str]]) -> list[str]:
    """Return an option's usual name, and its value if it has one. `-rf` leaves `-f` in `rest`."""
    name, _, value = word.partition("=")
    is_cluster = name not in known and re.match(r"-[A-Za-z][^=]", word)
    if is_cluster:
        name, value = word[:2], word[2:]
    name, *others = known.get(name, [name])
    if "=" in others and rest and not value:
        value = rest.pop()
    if "=" in others or "?" in others:
        return [f"{name}={value or '*'}"]
    if is_cluster and value[0].isalpha():
        rest.append(f"-{value}")
        return [name]
    return [name, value] if value else [name]


def matching_calls(
    start: str, calls: Sequence[ProgramCall], *, as_stop: bool = False
) -> list[ProgramCall]:
    """Find the calls that a start matches. One such as `curl | sh` needs each of its commands."""
    if as_stop and "[masked " in start:  # Without its secret, it would stop more than was meant.
        return []
    if "=" in start and _ONLY_A_SETTING.fullmatch(start):
        setting = rf"(?:^|[;&|(\n]|\b(?:export|env) )\s*(?:\w+=\S*+ +){{0,20}}{re.escape(start)}"
        return list(calls) if calls and re.search(setting, calls[0].line) else []
    # Most starts are for another program, and need not even be parsed.
    if not [call for call in calls for each in call.spellings if each.program in start]:
        return []
    found = [[call for call in calls if _is_match(each, call, as_stop)] for each in _wanted(start)]
    if not all(found) or not all(each in calls[0].line for each in _SETTING.findall(start)):
        return []
    return list(chain(*found))


@lru_cache(maxsize=2048)
def _wanted(start: str) -> list[_Spelling]:
    """Each command of a start, in its usual spelling."""
    # The star in `rm -rf /*` is the shell's, and does not stand for every path.
    text = re.sub(r"(?<= )([.~/]+)\*(?!\S)", r"\1[*]", _rewritten(start, _DRESSINGS))
    programs = [program for command in parse(text) for program in programs_of(command.words)[:1]]
    return [
        # A bare `yarn` installs, but as a start it is the beginning of every other command too.
        _read(words) if words in (["yarn"], ["bundle"]) else _spellings(words)[-1]
        for words, _ in programs
        if words != [UNKNOWN]
    ]


def _is_match(wanted: _Spelling, call: ProgramCall, as_stop: bool) -> bool:
    first = "".join(wanted.arguments[:1])
    # Whoever stops a bare `pytest` is asking for `uv run pytest`. Not so with `deploy.py`.
    if as_stop and call.is_in_environment and not first and "." not in wanted.program:
        return False
    must_lead = _SUBCOMMAND.fullmatch(first) and not _NO_SUBCOMMANDS.fullmatch(wanted.program)
    return any(
        given.program == wanted.program
        and ("--help" in wanted.arguments or "--help" not in given.arguments)
        and (not must_lead or _is_among(first, given.leading))
        and all(_is_among(word, given.arguments) for word in wanted.arguments)
        for given in call.spellings
    )


def _is_among(word: str, given: list[str]) -> bool:
    return bool(fnmatch.filter(given, word)) if "*" in word else word in given


def normal_start(typed: str) -> str:
    """Return the start of a command as it is stored, or refuse one that could never match."""
    start = _rewritten(typed, _DRESSINGS)
    flaws = [flaw for pattern, flaw in _FLAWS.items() if re.search(pattern, start)]
    if not (_wanted(start) or _ONLY_A_SETTING.fullmatch(start)):
        flaws.append("names no program, or leaves a quote open")
    if flaws:
        raise InvalidInput(
            f"The start of a command {flaws[0]}. "
            'Give each command by itself, as it is typed, such as "git push --force".'
        )
    return start
