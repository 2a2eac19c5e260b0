"""Plays a page from top to bottom, and gives it back with what the program really printed.

| In the page | Does |
|---|---|
| A `console` block | Runs each `$ line`, and puts its output under it. See PROMPTS for `agent$`. |
| A block opened with ```text file=NAME, in any language | Writes that file in the repository |
| `<!-- $ line -->` | Runs the line out of sight. It must succeed. |
| `<!-- 3 days later -->` | Moves the clock |
| `<!-- settings -->`, and the other names in TABLES | Makes the table under it anew |

`$DB_PASSWORD` holds a made-up secret.
"""

import re

from tests.manual.tables import TABLES

_STEP = re.compile(
    r"^```console\n(?P<console>.*?)^```$"
    r"|^```\w+ file=(?P<file>\S+)\n(?P<content>.*?)^```$"
    r"|^<!-- (?P<prompt>\w*)\$ (?P<hidden>.*?) -->$"
    r"|^<!-- (?P<days>\d+) days? later -->$"
    rf"|^<!-- (?P<table>{'|'.join(TABLES)}) -->$(?:\n[^\n]+)*",
    re.MULTILINE | re.DOTALL,
)
_COMMAND = re.compile(r"^(\w*)\$ ((?:.*\\\n)*.*)\n", re.MULTILINE)
_SCORE = re.compile(r"(?<![\d.])(\d\.\d\d)(?![\d])")
_DRIFT = 0.03


def played(page, terminal):
    def step(found):
        if found["console"] is not None:
            commands = list(_COMMAND.finditer(found["console"]))
            assert commands, f"A console block holds no command:\n{found[0]}"
            shown = "".join(each[0] + _lines(terminal.run(*each.groups())) for each in commands)
            return f"```console\n{shown}```"
        if found["table"]:
            return f"<!-- {found['table']} -->\n{TABLES[found['table']]()}"
        if found["file"]:
            terminal.write(found["file"], found["content"])
        elif found["days"]:
            terminal.clock.advance(days=int(found["days"]))
        else:
            printed = terminal.run(found["prompt"], found["hidden"])
            assert terminal.code == 0, f"{found[0]}\n{printed}"
        return found[0]

    return _STEP.sub(step, page)


def _lines(printed):
    return "".join(f"{line.rstrip()}\n" for line in printed.rstrip().splitlines())


def agree(page, real):
    """Equal, but for the last digit of a score: the model's arithmetic differs by processor."""
    ours, theirs = _SCORE.split(page), _SCORE.split(real)
    scores = zip(ours[1::2], theirs[1::2], strict=False)
    return ours[::2] == theirs[::2] and all(abs(float(a) - float(b)) < _DRIFT for a, b in scores)


def opens_with_an_example(page):
    """Whether a memdesk command and its output stand before the second section."""
    opening = "\n## ".join(page.split("\n## ")[:2])
    blocks = filter(None, (step["console"] for step in _STEP.finditer(opening)))
    return any("memdesk " in block and _COMMAND.sub("", block) for block in blocks)
