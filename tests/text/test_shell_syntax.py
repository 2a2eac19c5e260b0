"""The parser is held against real bash, which runs each line with programs that only report."""

import shutil
import subprocess

import pytest

from memdesk.core.text.command_matching import calls_in, matching_calls
from memdesk.core.text.shell_parser import is_read_only, runs_memdesk

PROGRAMS = ("aa", "bb", "cc")
AWKWARD = [
    "echo $((1<<2))\naa x",
    "(( n = (1 + 1) << 2 ))\naa",
    "echo $(( $(aa) 1 + 1 ))",
    "((aa x) && bb)",
    "for ((i = 0; i < 1; i++)); do aa; done",
    "function f { aa; }; f",
    "bb() { aa; }; cc; alias=bb; $alias",
    "words=(aa bb); cc",
    "words=($(aa) x)",
    "[[ bb > aa && cc ]]; aa x",
    "[[ -z $(aa) ]] && bb",
    "case aa in bb|aa) cc;; esac",
    "case x in\n  aa) ;;\n  (bb | x) cc ;;\nesac",
    "echo $(case x in x) aa;; esac); bb",
    'cat <<E\n`aa` "$(bb x)" it\'s \\$(cc)\nE',
    "cat <<'E'\n$(aa)\nE\nbb",
    "cat <<\\E\n`aa`\nE\nbb",
    "cat <<E; aa\nbb\nE",
    "cat <<A <<B\nbb\nA\ncc\nB\naa",
    "cat <<-E\n\t$(aa)\n\tE\nbb",
    "cat <<E\n E\naa\nE\nbb",
    "cat <<E\none ` alone\nE\naa",
    "cat <<E | aa && bb\ncc\nE",
    "echo \"$(cat <<'E'\nit's (aa\nE\n)\"; bb",
    "a\\\na x \\\n y",
    "echo ${x:-$(aa)} ${x:-a;bb} ${#x}; cc",
    "echo `aa \\`bb\\``",
    'echo "`aa`" `bb` `cc`',
    "time aa 2>&1 x >/dev/null y",
    "aa &>/dev/null <>/dev/null; bb",
    "echo $'a\\'; aa'; bb",
    "aa 'x y' \"z\\\"\" '' a#b \\# # ; bb",
    "cat <(aa) <<< bb",
    "sh -ec 'aa; eval \"bb x\"' cc",
    "sh <<'E'\naa\nE",
]


@pytest.mark.skipif(not shutil.which("bash"), reason="bash is not installed")
@pytest.mark.parametrize("line", AWKWARD)
def test_the_same_programs_are_found_as_bash_runs(line, tmp_path):
    log = tmp_path / "log"
    for name in PROGRAMS:
        (tmp_path / name).write_text(
            f'#!/bin/sh\nIFS=\'|\'; set -- {name} "$@"; echo "$*" >>{log}\n'
        )
        (tmp_path / name).chmod(0o700)
    subprocess.run(
        [shutil.which("bash"), "-c", line],
        env={"PATH": f"{tmp_path}:/usr/bin:/bin"},
        cwd=tmp_path,
        stdin=subprocess.DEVNULL,
        capture_output=True,
    )

    found = [
        "|".join(call.words).removesuffix("|$()")
        for call in calls_in(line, str(tmp_path))
        if call.words[0] in PROGRAMS
    ]

    assert sorted(found) == sorted(log.read_text().splitlines())


@pytest.mark.parametrize(
    "nest", ["echo $({})", 'echo "$({})"', "cat <({})", "eval {}", "sudo {}", "cat <<E\n$({})"]
)
def test_a_line_that_is_nested_too_deep_is_in_doubt(nest):
    before, after = nest.split("{}")
    shallow, deep = (f"{before * depth}ls memdesk{after * depth}" for depth in (1, 3000))

    assert not runs_memdesk(shallow)
    assert runs_memdesk(deep)
    assert matching_calls("ls memdesk", calls_in(shallow, "/"))
    assert not is_read_only(deep)
