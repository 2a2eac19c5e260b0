"""How the guard's time grows on long and repetitive text.

Each shape is built at two sizes, the larger being the most that a memory may hold. The figure is
the processor time per character at the larger over that at the smaller: 1 if time is linear, and 8
if it is quadratic. A shape that seems to grow is timed up to five times, and the median counts.
The shapes repeat syntax that a rule reads, or follow an opening with a run that never closes it.
"""

import statistics
import sys
import time
from collections.abc import Callable, Iterator
from functools import partial

from benchmarks.bench import Bench
from benchmarks.figures import Figure
from benchmarks.guard_templates import Draw
from memdesk.core.secrets.detection.detector import Detector
from memdesk.core.text.limits import TEXT_BYTES

_SMALL = TEXT_BYTES // 8
_MOST_GROWTH = 2
_NOISE = 1.3
_MOST_TURNS = 5

_BEGIN, _END = (f"{'-' * 5}{edge} PRIVATE KEY{'-' * 5}\n" for edge in ("BEGIN", "END"))
# A slot is drawn afresh each time, so that no two finds are alike.
_REPEATED = (
    *("a", "A1", " ", "\n", "\\", '"', "|", "é", "\u200b", "\x1b[", "\x1b[1ma", "[masked ", "%41"),
    *("password", "password ", "password=", "password: '", "key.", "token-", "secret_", "pass("),
    *("the password is ", "password for a1b2c3 ", "login a/", "PIN for ", "mnemonic: abc ", "密码"),
    *("://a:", "http://a:b@", "?sig=", "Bearer ", "Authorization: ", "Cookie: sid", "a:b@tcp("),
    *(" -p", " -u a:", "mysql -pa ", " --token ", "echo a |stdin ", "login -u a a1b2c3d4 "),
    *("<password>", "<a></", "name: key value", 'variable "key" {', "| key ", "|--|\n|a1b2c3|\n"),
    *('auth("a", ', "grant identified ", "db:5432:", "eyJ", "AKIA", "sk-", "ghp_", _BEGIN, _END),
    *("secrets:\n a: B1 ", "secrets: {a: ", "[secrets]\na = ", "a,password\n", ",a1b2c3d4"),
    *("log in with Ab1 ", "x login Ab12cd34 ", 'connect("a1b2c3d4",', "echo a1b2c3d4 >", "a:b/c@"),
    *("‹an32›", "‹an32› ", "‹hex32›.", "‹b48›\n", "key ‹an8› ", "password=«an12» ", "admin:"),
    *(
        "token=‹uuid›&",
        "A_B=‹an24› ",
        "tokens: {Ab1Cd2Ef3 ",
        "secret set -b ",
        "a_‹an40› ",
        "user=a:",
    ),
    *(
        "value: ",
        "name: key\nvalue: a\n",
        "{name: a, ",
        "https://a/‹an24›/",
        "/‹an12›",
        "aB(",
        "a=",
    ),
    *(
        "password: abc def ",
        "pw is abc ",
        "пароль ",
        "«cap» ",
        "password «snake»\n",
        "key ‹hex32› ",
    ),
    *("PASSWORD=a b ", "password='a''", "«wild» ", "Ab1c ", "a-", "aB", "Abc_", "-----BEGIN A"),
    *("key | token\n", "token  ", "-- ", "data:\n ", "kind: Secret\n", '"data": {', "a$(", "a_"),
    *("«dapi|hex32» ", "the password is «hum». ", "password=«an12»password=", "AKIA«b32x16» "),
)
_OPENINGS = (
    "passwords:\n",
    "password=",
    'token: "',
    "the password is ",
    "https://a:",
    "<secret>",
    "sk-",
    "id | token\n---+---\n1 | ",
    "kind: Secret\ndata:\n  a: ",
    _BEGIN,
)
_RUNS_ON = ("a", " ", "a.", "a-1/", "‹an32›", "‹an16›\n", "Ab1!", "«an16», ")


def shapes() -> dict[str, Callable[[int], str]]:
    pairs = [("", unit) for unit in _REPEATED]
    pairs += [(opening, unit) for opening in _OPENINGS for unit in _RUNS_ON]
    return {f"{opening + unit!r}…": partial(_text, opening, unit) for opening, unit in pairs}


def _text(opening: str, unit: str, size: int) -> str:
    draw = Draw(0)
    count = size // len(draw.fill(unit)[0]) + 1
    return (opening + draw.fill(unit * count)[0])[:size]


def seconds(detector: Detector, text: str) -> float:
    started = time.process_time()
    detector.find(text, doubts=True)
    return time.process_time() - started


def _growth(turns: list[list[float]]) -> float:
    return statistics.median(large / TEXT_BYTES / (small / _SMALL) for small, large in turns)


def run(bench: Bench) -> Iterator[Figure]:
    detector = Detector(bench.cache / "rules")
    detector.warm()
    growth, longest = {}, {}
    for name, make in shapes().items():
        texts = make(_SMALL), make(TEXT_BYTES)
        turns: list[list[float]] = []
        while not turns or (len(turns) < _MOST_TURNS and _growth(turns) > _NOISE):
            turns.append([seconds(detector, text) for text in texts])
        longest[name] = min(large for _, large in turns)
        growth[name] = _growth(turns)
    what = f"Growth in time per character, {_SMALL // 1024} to {TEXT_BYTES // 1024} KiB"
    yield Figure(f"{what}: median of {len(growth)} shapes", statistics.median(growth.values()), "×")
    yield Figure(f"{what}: worst shape", max(growth.values()), "×", most=_MOST_GROWTH)
    notes = "\n".join(bench.notes(3000))[:TEXT_BYTES]
    usual = ("as many characters of notes", 1000 * min(seconds(detector, notes) for _ in range(3)))
    yield Figure("The slowest shape", 1000 * max(longest.values()), "ms", usual)
    for title, figures in (("Steepest", growth), ("Slowest", longest)):
        worst = sorted(figures, key=figures.__getitem__)[:-6:-1]
        print(title, *(f"{name} {figures[name]:.2f}" for name in worst), file=sys.stderr)
