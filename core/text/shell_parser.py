"""Parses a command line: which programs it runs, whether it only reads, and what a pipe hides.

No library serves. tree-sitter has no wheel for Alpine on Arm from Python 3.14 on, and shlex loses
the substitutions inside quotes and takes here-documents for commands.
"""

import os
import re
from itertools import dropwhile, takewhile
from typing import NamedTuple

_ASSIGNMENT = re.compile(r"[A-Za-z_]\w*\+?=")
_PYTHON = re.compile(r"(?:python|pypy)[\d.]*|py")
_PYTHON_MODULE = re.compile(  # A null character parts the words, since none can hold one.
    rf"(?s)(?:{_PYTHON.pattern})(?:\0-[WX]\0[^-\0][^\0]*|\0-[^\0]*)*?\0-[a-zA-Z]*?m\0?(.+)"
)
_SCRIPT_OPTION = re.compile(r"-[a-z]*c[a-z]*|--command")
_MEMDESK = re.compile(r"(?<![\w.-])memdesk(?![\w/-])", re.IGNORECASE)
_HOME = re.compile(r"^(?:~|\$HOME|\$\{HOME\})(?![^/])")
_SUBCOMMAND = re.compile(r"[a-z][a-z\d:_-]{0,30}")
_MOST_WRAPPERS = 16
_LAUNCHING = re.compile(
    r"(?:docker|podman|kubectl|uv|pipx|poetry|find) (?:.* )?(?:run|exec|-exec\w*|-ok\w*) ",
    re.DOTALL,
)
# Programs that only read, unless an argument matches.
_READ_ONLY_UNLESS = {
    "find": r"-(?:delete|exec|ok|fprint|fls)",
    "fd": r"-\w*[xX]|--exec",
    "rg": r"--pre\b",
    "sort": r"-\w*o|--output",
    "tree": r"-\w*o",
    "date": r"-s|--set|\d",
    "sed": r"-\w*[if]|--in-place|--file|(?:.*[\d/$;{ gp])?[wWe](?:\s|$)",
    "awk": r"-[if]|.*(?:system|[>|])",
}
_GIT_LISTING = re.compile(
    r"""(?: branch | tag | remote | reflog ) (?: \s (?: -[arvl]+ | --(?:all|list|show-current) ) )*
      | (?: stash | worktree | remote | reflog ) \s (?: list | show | get-url ) (?: \s.* )?
      | config \s (?: --\w+ \s )? (?: -l | --list | --get\S* ) (?: \s.* )?""",
    re.VERBOSE,
)

_FILTERS = ("tee", "sed", "awk", "sort", "uniq", "rg", "ts", "fold", "exit")
_READERS = "cat tac head tail less more bat grep egrep rg sed awk".split()  # noqa: SIM905
_KEEPING_THE_END = ("tail", "tee", "cat", "true", ":", "echo", "exit")
_ENDING_LENGTH = 400
_TROUBLE = (
    r"(?i)(?<!\b0 )(?<!\bno )(?<![\w./-])(?:errors?|fail(?:ed|ing|ures?)?)\b(?!:? 0\b|[./-]\w)"
)
_SUCCESS = r"(?i)\bbuild success|\b\d+ pass(?:ed|ing)\b|result: ok|^ok\b|^\s*finished\b|^success"

MAX_DEPTH = 8
"""How deep substitutions and scripts may be nested."""
UNKNOWN = "$()"
"""Stands for text that is known only when the line runs."""

# What may stand between two words and runs nothing.
_SKIPPED = re.compile(
    r"""(?: [^\S\n]++ | \\\n | \#[^\n]*+
          | (?<=\[\[\ ) (?= [^\[\]]*? [&|<>(] )                       # the rest of [[ a > b ]]
            (?: [^\[\]`$;\n] | \$(?!\() )*+ \]\]
          | (?: function\ ++ )? [\w-]++ \ *+ \(\) | function\ ++ [\w-]++ (?=\s*+\{)
          | (?: case\ ++ [^\s(`]++ \s++ in\s | (?<=;;) ) \s*+         # a pattern of a case
            \(? (?!esac\b) [^()`;\n]{1,200}+ \)
        )""",
    re.VERBOSE,
)
_REDIRECT = re.compile(r"([\d&]?(?:<<<|<<-?|>>|>\||[<>]&|<>|[<>](?!\()))[^\S\n]*+")
_LINE = re.compile(r"(\t*+)([^\n]*+)\n?")
_ESCAPED = re.compile(r"\\([`$\\])")
_NO_FILES = ("/dev/null", "/dev/stdout", "/dev/stderr")

# The pieces of a word. Each group's name says how its text is read.
_EXPANSION = r"""
      (?P<arithmetic> \$?\(\( (?: [^()`] | (?<!\$) \( [^()`]*+ \) )*+ \)\) )
    | (?P<substitution> \$\( )
    | ` (?P<backticks> (?: [^`\\] | \\. )*+ ) `
    | \\ (?P<continuation>) \n
"""
_UNQUOTED = re.compile(
    rf"""{_EXPANSION}
    | (?P<process> [<>]\( )
    | ' (?P<single> [^']*+ ) '
    | \$' (?P<ansi> (?: [^'\\] | \\. )*+ ) '
    | (?P<double> " )
    | \\ (?P<escaped> . )
    | (?P<array> (?<==) \( [^()`]*+ \) )
    | (?P<variable> \$\{{ [^{{}}()`'"]*+ \}} )
    | (?P<text> [^\s;&|()<>'"`\\$]++ | \$ )""",
    re.VERBOSE | re.DOTALL,
)
_QUOTED = re.compile(
    rf"""{_EXPANSION} | \\ (?P<escaped> ["$`\\] ) | (?P<text> [^"$`\\]++ | [$\\] )""",
    re.VERBOSE | re.DOTALL,
)
_HERE_DOCUMENT = re.compile(rf"{_EXPANSION} | \\. | [^$`\\]++ | \$", re.VERBOSE | re.DOTALL)


def _set(words: str) -> set[str]:
    return set(words.split())


def _table(rows: dict[str, str]) -> dict[str, set[str]]:
    return {name: _set(words) for names, words in rows.items() for name in names.split(",")}


# Programs that start the rest of the line, each with its options that take a value.
_WRAPPERS = _table({
    "if,then,else,elif,while,until,do,!,{,command,builtin,nohup,setsid,noglob,corepack": "",
    "npx,bunx,npm exec,pnpm dlx,yarn dlx": "-p --package",
    "sudo,doas": "-u -g -h -p -C -D -R -T -U --user --group --chdir",
    "env": "-u -C --unset --chdir",
    "exec": "-a",
    "time": "-f -o --format --output",
    "nice,ionice": "-n -c",
    "timeout": "-s -k --signal --kill-after",
    "stdbuf": "-i -o -e",
    "xargs": "-I -J -n -P -L -d -a -s -E --arg-file --delimiter",
    "uvx,uv run,uv tool run": "--from --with --python -p --project --directory --extra --group "
    "--package --env-file --with-requirements --with-editable --only-group --no-group --index",
    "pipx run": "--spec --python",
    "poetry run,pdm run,hatch run,pipenv run,bundle exec,pnpm exec": "",
    "conda run,micromamba run": "-n -p --name --prefix",
})  # fmt: skip
_SHELLS = _set("sh bash zsh dash ksh fish")
# Programs of which some argument may be a command. Which one depends on options that differ.
_LAUNCHERS = _set("""ssh mosh su runuser watch script tmux screen flock parallel strace ltrace gdb
    hyperfine chroot nix-shell direnv mise trap uvx""")
_SHELL_SETUP = _set("cd pushd popd export unset set source . for fi done esac }")
# Programs that have subcommands, each with the options before them that take a value.
_OPTIONS_WITH_VALUES = _table({
    "git": "-C -c --git-dir --work-tree",
    "make,just": "-C -f -I --directory --file",
    "npm,pnpm,yarn,bun": "--prefix -w --workspace --filter --cwd -C",
    "docker,podman,kubectl,helm": "-H -n --context --namespace",
    "cargo,rustup,go,pip,pip3,uv,pipx,poetry,conda,apt,apt-get,dnf,brew,gh,systemctl,terraform,"
    "dotnet,mvn,gradle,gradlew,bundle,rake,rails,deno,ruff,aws,gcloud,az,memdesk": "",
})  # fmt: skip
_READ_ONLY = _set("""ls ll la cat tac head tail less more bat grep egrep fgrep ag cd pushd popd
    pwd echo printf wc which whereis type file stat du df diff cmp comm cut tr nl od hexdump strings
    jq column basename dirname realpath readlink whoami id uname uptime printenv ps pgrep lsof top
    htop free man true false test [ [[ : sleep clear history md5sum sha1sum sha256sum nm ldd
    for fi done esac }""")
_READ_ONLY_SUBCOMMANDS = _table({
    "git": "status diff log show blame grep ls-files ls-tree ls-remote rev-parse rev-list "
    "describe shortlog cat-file merge-base check-ignore show-ref",
    "pip,pip3": "list show freeze",
    "npm,pnpm": "ls list view outdated why",
    "docker,podman": "ps images logs inspect",
    "kubectl": "get describe logs",
    "systemctl": "status is-active",
})  # fmt: skip


class Program(NamedTuple):
    words: list[str]
    """Its name without its folder, and then its arguments."""
    is_in_environment: bool
    """It is started by the likes of `uv run` or `bundle exec`."""


def programs_of(words: list[str]) -> list[Program]:
    """Each program that a simple command starts, from the outermost wrapper inwards."""
    programs: list[Program] = []
    is_in_environment = False
    while words := list(dropwhile(_ASSIGNMENT.match, words)):
        if len(programs) == _MOST_WRAPPERS:
            words = [UNKNOWN]
        words[0] = _base_name(words[0])
        programs.append(Program(words, is_in_environment))
        wrapper = _wrapper(words)
        if words[:2] in (["command", "-v"], ["command", "-V"]):
            words = ["which", *words[2:]]
        elif wrapper:
            is_in_environment |= " " in wrapper
            words = _after_options(words[len(wrapper.split()) :], _WRAPPERS[wrapper])
        else:
            words = _python_module(words)
    return programs


class SimpleCommand:
    """A program with its arguments. It is no dataclass, since those are slow for a hook to load."""

    def __init__(self, words: list[str], *, nested: bool = False) -> None:
        self.words = words
        """Without their quotes."""
        self.nested = nested
        """Whether it stands inside a substitution."""
        self.targets: list[str] = []
        """The files that it redirects its output into."""
        self.appends = False
        """Whether it adds to their ends."""
        self.folder = ""
        """Where `cd` has taken its shell, from where the line began. Empty if that is unknown."""
        self.inputs: list[str] = []
        """The lines of its here-documents and here-strings."""
        self.operator = ""
        """What stands between it and the next command, such as `|` or `&&`."""


def main_program(command: SimpleCommand) -> list[str]:
    """The name and arguments of the program that does the work. Empty if there is none."""
    programs = programs_of(command.words)
    if not programs or _wrapper(programs[-1].words):
        return []
    return programs[-1].words


def outer_commands(line: str) -> list[SimpleCommand]:
    """The line's simple commands, without those inside substitutions."""
    return [command for command in parse(line) if not command.nested]


def resolved(folder: str, word: str) -> str:
    """The path that a word names in a folder, as the shell reads it."""
    word = _HOME.sub(lambda _: os.path.expanduser("~"), word)
    return os.path.normpath(os.path.join(folder, word))


def _base_name(word: str) -> str:
    return word.rpartition("/")[2]


def _wrapper(words: list[str]) -> str:
    """The name of the wrapper that these words start with, if any."""
    names = (" ".join(words[:length]) for length in (1, 2, 3))
    return next((name for name in names if name in _WRAPPERS), "")


def _after_options(words: list[str], with_values: set[str]) -> list[str]:
    """Skip the leading options, their values, and durations such as that of `timeout`."""
    at = 0
    while at < len(words) and re.match(r"[-+]|\d[\d.]*[smhd]?$", words[at]):
        at += 2 if words[at] in with_values else 1
    return words[at:]


def _python_module(words: list[str]) -> list[str]:
    """The module and its arguments, if the words are those of `python -m`."""
    found = _PYTHON_MODULE.match("\0".join(words))
    return found[1].split("\0") if found else []


def script_of(words: list[str], inputs: list[str]) -> str:
    """The command line that `eval` or a shell is given to run, if any."""
    program, *arguments = words
    if program == "eval":
        return " ".join(arguments)
    if program not in _SHELLS:
        return ""
    after_option = list(dropwhile(lambda word: not _SCRIPT_OPTION.fullmatch(word), arguments))
    for word in after_option or arguments:
        if not word.startswith("-"):
            return word if after_option else ""  # Without -c, it is a file.
    return "\n".join(inputs)


def _subcommand(words: list[str]) -> list[str]:
    """The words from the subcommand on, for a program that is known to have subcommands."""
    if words[0] not in _OPTIONS_WITH_VALUES:
        return []
    rest = _after_options(words[1:], _OPTIONS_WITH_VALUES[words[0]])
    return [word for word in rest if not _ASSIGNMENT.match(word)]


def only_reads(command: SimpleCommand) -> bool:
    """Whether it changes nothing. A program that is not known is taken to change things."""
    if command.targets:
        return False
    words = main_program(command)
    if not words:
        return True
    program, *arguments = words
    if program in _READ_ONLY or arguments in (["--version"], ["--help"]):
        return True
    if program == "uniq":  # It writes to its second file.
        return sum(not each.startswith("-") for each in arguments) < 2
    if program in _READ_ONLY_UNLESS:
        return not any(re.match(_READ_ONLY_UNLESS[program], each) for each in arguments)
    rest = _subcommand(words)
    if not rest or any(each.startswith("--output") for each in rest):
        return False
    if program == "git" and _GIT_LISTING.fullmatch(" ".join(rest)):
        return True
    return rest[0] in _READ_ONLY_SUBCOMMANDS.get(program, ())


def is_read_only(line: str) -> bool:
    """Whether every command on the line only reads."""
    return all(map(only_reads, parse(line)))


def command_name(line: str) -> str:
    """The first program on the line that does more than read, with its subcommand or script."""
    line = re.sub(r"(?<==)\[masked [^]]*\]", "", line)  # Its space would split the value.
    commands = list(filter(main_program, outer_commands(line) or [SimpleCommand(line.split())]))
    if not commands:
        return next((_base_name(word) for word in line.split() if "=" not in word), "")[:80]
    words = main_program(
        min(commands, key=lambda each: (main_program(each)[0] in _SHELL_SETUP, only_reads(each)))
    )
    program, rest = words[0], _subcommand(words)
    named = []
    if rest and _SUBCOMMAND.fullmatch(rest[0]):
        length = 2 if rest[0] in ("run", "compose", "pip") and program != "cargo" else 1
        named = [word for word in rest[:length] if _SUBCOMMAND.fullmatch(word)]
    elif _PYTHON.fullmatch(program) or program in (*_SHELLS, "node", "ruby"):
        named = [_base_name(word) for word in words[1:2] if re.fullmatch(r"[\w./][\w./-]*", word)]
    return " ".join([program, *named])[:80]


def runs_memdesk(line: str) -> bool:
    """Whether the line starts memdesk. In doubt it does, as it may hold text to be purged."""
    if "memdesk" not in re.sub(r"""['"\\]""", "", line).lower():
        return False
    return _may_start_memdesk(line, MAX_DEPTH)


def _may_start_memdesk(line: str, depth: int) -> bool:
    return depth < 0 or any(
        _may_be_memdesk(words, command.inputs)
        or _may_start_memdesk(script_of(words, command.inputs), depth - 1)
        for command in parse(line)
        for words, _ in programs_of(command.words)
    )


def _may_be_memdesk(words: list[str], inputs: list[str]) -> bool:
    program = words[0]
    if program.startswith("$"):  # The shell works it out as it goes, as in $(which memdesk).
        return True
    if program in _SHELLS and len(words) == 1 and not inputs:  # It runs what a pipe gives it.
        return True
    if program in _LAUNCHERS or _LAUNCHING.match(" ".join(words)):
        suspects = words + inputs
    elif program in _SHELLS or _PYTHON.fullmatch(program):
        suspects = words[:2]
    else:
        suspects = [program]
    return any(map(_MEMDESK.search, suspects))


class PipedCommand(NamedTuple):
    command: str
    """The one whose exit code is lost."""
    shows_the_end: bool
    """Nothing after it drops its last lines."""


def piped_command(line: str) -> PipedCommand | None:
    """The command whose exit code the line loses, unless the output may be that of some file."""
    commands = outer_commands(line)
    at = _last_working(commands)
    if at is None or at == len(commands) - 1:
        return None
    operators = [command.operator.rstrip("\n") for command in commands[:-1]]
    if operators[at] == "&" or set(operators[at:]) == {"&&"}:
        return None
    written = {name for command in commands for name in command.targets}
    written |= {name for command in commands if _name(command) == "tee" for name in command.words}
    for before, command in zip(["", *operators], commands, strict=True):
        reads_a_file = _name(command) in _READERS and before not in ("|", "|&")
        if reads_a_file and only_reads(command) and written.isdisjoint(command.words):
            return None
    shows_the_end = all(_name(command) in _KEEPING_THE_END for command in commands[at + 1 :])
    return PipedCommand(_text_of(commands[at]), shows_the_end)


def unpiped(line: str) -> str:
    """The command that does the work: `make` for `make 2>&1 | tail` or `cd app && make || true`."""
    commands = outer_commands(line)
    at = _last_working(commands)
    return line if at is None else _text_of(commands[at])


def may_have_failed(line: str, output: str) -> PipedCommand | None:
    """The hidden command of a line that exited 0, unless its output ends in a report of success."""
    found = piped_command(line)
    if not found or not output.strip():
        return None
    ending = output.rstrip()[-_ENDING_LENGTH:]
    if re.search(r"\b\d+ passed\b.* in \d.*\Z", ending):
        # Tests that pass may log errors on the way, so only their summary counts.
        ending = ending.rpartition("\n")[2]
    is_success = re.search(_SUCCESS, ending, re.MULTILINE) and not re.search(_TROUBLE, ending)
    return None if is_success and found.shows_the_end else found


def has_passed(line: str, output: str) -> bool:
    """Whether a line that exited 0 really passed. What `head` or `grep` lets through cannot say."""
    found = piped_command(line)
    if not found or (output.strip() and not may_have_failed(line, output)):
        return True
    from memdesk.core.text.error_parsing import has_error

    return found.shows_the_end and not re.search(_TROUBLE, output) and not has_error(output)


def first_has_passed(commands: list[SimpleCommand], output: str, *, may_fail: bool) -> bool:
    """Whether the first of these commands has passed, if they end a line that exited 0.

    With `may_fail`, its exit code is lost already, perhaps inside a script that it runs.
    """
    first, *later = [commands[0], *(each for each in commands[1:] if not each.nested)]
    operators = [each.operator.rstrip("\n") for each in (first, *later)]
    if operators[0] == "&":
        return False
    if not may_fail and {*operators[:-1]} <= {"&&", "|"}:
        return True
    echoed = " ".join(later[0].words[1:]) if later and _name(later[0]) == "echo" else ""
    if "$?" in echoed:  # A later echo may read alike, so each such line must say 0.
        pattern = re.escape(echoed.removeprefix("-e ")).replace(r"\$\?", r"(\d+)")
        return set(re.findall(f"(?m)^{pattern}$", output)) == {"0"}
    shown = [word for each in later if _name(each) in _KEEPING_THE_END for word in each.words]
    if first.targets and first.targets[0] not in shown:
        return False  # Neither its exit code nor its output is to be seen.
    pipes = len(list(takewhile(lambda operator: operator in ("|", "|&"), operators)))
    pipeline = " | ".join(map(_text_of, [first, *later[:pipes]]))
    # With `; true` after it, its exit code counts as lost, and only the output is judged.
    return has_passed(f"{pipeline}; true", output)


def _last_working(commands: list[SimpleCommand]) -> int | None:
    """The place of the last command that does more than read or filter.

    On a line that only reads, it is the last with a subcommand, since `kubectl get` can fail too.
    """
    programs = [(at, each) for at, each in enumerate(commands) if _name(each) not in _FILTERS]
    working = [at for at, each in programs if not only_reads(SimpleCommand(each.words))]
    asking = (at for at, each in programs if " " in command_name(_text_of(each)))
    return max(working or asking, default=None)


def _name(command: SimpleCommand) -> str:
    return "".join(main_program(command)[:1])


def _text_of(command: SimpleCommand) -> str:
    return " ".join(
        word if re.fullmatch(r"[^\s;&|()<>'\"]+", word) else repr(word) for word in command.words
    )


def parse(line: str) -> list[SimpleCommand]:
    """The line's simple commands. One that cannot be read has a single, unknown command."""
    commands: list[SimpleCommand] = []
    try:
        _Parser(line, commands, [""]).read_commands(0)
    except _Unreadable:
        return [SimpleCommand([UNKNOWN], nested=True)]
    return commands


class _Unreadable(Exception):
    """A quote, a bracket or a substitution is left open, or is nested too deep."""


class _Parser:
    def __init__(self, text: str, found: list[SimpleCommand], folders: list[str]) -> None:
        self._text, self._at, self._found = text, 0, found
        self._folders = folders
        """The shell's folder, and then those that it was in before."""
        self._here_documents: list[tuple[str, str, bool, SimpleCommand]] = []
        """Those that start on the next line: sign, end marker, whether that is quoted, reader."""

    def read_commands(self, depth: int, closer: str = "") -> None:
        """Read up to the closing bracket, or else to the end of the text."""
        if depth > MAX_DEPTH:
            raise _Unreadable
        outer_folders = [self._folders]  # A subshell's `cd` ends with it.
        last = SimpleCommand([])
        while True:
            command = self._read_command(depth)
            if command.words or command.targets:
                self._found.append(command)
                self._follow_cd(main_program(command))
                last = command
            end = self._take_character()
            if end == closer and len(outer_folders) == 1:
                self._folders = outer_folders[0]
                return
            if end == "(":
                outer_folders.append(self._folders)
            elif end == ")":
                if len(outer_folders) > 1:
                    self._folders = outer_folders.pop()
            elif end in (";", "&", "|", "\n"):
                last.operator += end
            else:
                raise _Unreadable
            if end == "\n":
                self._read_here_documents(depth)

    def _follow_cd(self, words: list[str]) -> None:
        match words:
            case ["popd"] | ["cd", "-"]:
                self._folders = self._folders[1:] or [""]
            case ["cd" | "pushd", *arguments]:
                folder = resolved(self._folders[0], (arguments or ["~"])[-1])
                self._folders = ["" if "$" in folder else folder, *self._folders[:MAX_DEPTH]]

    def _read_command(self, depth: int) -> SimpleCommand:
        command = SimpleCommand([], nested=depth > 0)
        command.folder = self._folders[0]
        while True:
            if self._take(_SKIPPED):
                continue
            redirect = self._take(_REDIRECT)
            start = self._at
            word = self._read_word(_UNQUOTED, depth)
            typed = self._text[start : self._at]
            if not typed:
                return command
            if not redirect:
                command.words.append(word)
            elif redirect[1].endswith("<<<"):
                command.inputs.append(word)
            elif "<<" in redirect[1]:
                self._here_documents.append((redirect[1], word, typed != word, command))
            elif ">" in redirect[1] and word not in _NO_FILES:
                is_stream = redirect[1].endswith("&") and (word.isdigit() or word == "-")
                if not is_stream:
                    command.targets.append(word)
                    command.appends = ">>" in redirect[1]

    def _read_word(self, pieces: re.Pattern[str], depth: int) -> str:
        word = ""
        while piece := self._take(pieces):
            kind = piece.lastgroup
            text = piece[kind or 0]
            if kind in ("substitution", "process"):
                self.read_commands(depth + 1, ")")
                text = UNKNOWN
            elif kind == "backticks":
                script = _ESCAPED.sub(r"\1", text)
                _Parser(script, self._found, self._folders).read_commands(depth + 1)
                text = UNKNOWN
            elif kind == "double":
                text = self._read_word(_QUOTED, depth)
                if self._take_character() != '"':
                    raise _Unreadable
            word += text
        return word

    def _read_here_documents(self, depth: int) -> None:
        for sign, marker, is_quoted, command in self._here_documents:
            lines = []
            while (line := self._take(_LINE)) and line[0] and line[2].rstrip("\r") != marker:
                lines.append(line[2] if sign.endswith("-") else line[1] + line[2])
            if is_quoted:
                command.inputs += lines
            else:
                command.inputs += [_ESCAPED.sub(r"\1", each) for each in lines]
                # Its substitutions run. A broken one does not keep the shell from going on.
                try:
                    parser = _Parser("\n".join(lines), self._found, self._folders)
                    parser._read_word(_HERE_DOCUMENT, depth)
                except _Unreadable:
                    self._found.append(SimpleCommand([UNKNOWN], nested=True))
        self._here_documents.clear()

    def _take(self, pattern: re.Pattern[str]) -> re.Match[str] | None:
        match = pattern.match(self._text, self._at)
        if match:
            self._at = match.end()
        return match

    def _take_character(self) -> str:
        self._at += 1
        return self._text[self._at - 1 : self._at]
