"""The app's keys, by name. A key has one name, and so does the same thing in every pane."""

import re
from collections.abc import Mapping
from difflib import get_close_matches

# None that changes data is a key with which vi, less, emacs or readline moves or leaves.
DEFAULT_KEYS = {
    "review": "1",
    "search": "2",
    "secrets": "3",
    "facts": "4",
    "activity": "5",
    "failures": "6",
    "tidy": "7",
    "start": "0",
    "query": "/",
    "new": "n",
    "learn": "L",
    "undo": "u",
    "theme": "ctrl+t",
    "palette": "ctrl+k",
    "help": "?",
    "quit": "q",
    "next": "j ctrl+n",
    "previous": "k ctrl+p",
    "next_page": "ctrl+d ctrl+f",
    "previous_page": "ctrl+u ctrl+b",
    "first": "g",
    "last": "G",
    "view": "enter v",
    "copy": "y",
    "history": "h",
    "why": "W",
    "filter": "f",
    "purge": "D",
    "approve": "a",
    "approve_source": "A",
    "reject": "r",
    "reject_why": "R",
    "edit": "e",
    "supersede": "s",
    "skip": "z",
    "mark": "space",
    "mark_page": "*",
    "fold": "-",
    "unfold": "+",
    "type": "t",
    "tier": "T",
    "scope": "@",
    "tags": "#",
    "lock": "P",
    "retire": "x",
    "swap": "i",
    "share": "C",
    "all_projects": "p",
    "show_retired": "o",
    "rescan": "S",
    "scan_files": "F",
    "mask": "m",
    "erase": "X",
    "clear": "c",
    "harmless": "!",
    "believed_at": "b",
    "true_at": "w",
    "believed_earlier": "[",
    "believed_later": "]",
    "true_earlier": ",",
    "true_later": ".",
    "new_fact": "N",
    "follow": ">",
    "tie": "=",
    "save": "ctrl+s",
    "save_harmless": "ctrl+o",
}
# A terminal sends ctrl with h, i, j or m as another key, and ctrl+c and ctrl+q always quit.
_CHORD = re.compile(r"ctrl\+[abd-gklnopr-z]|f[1-9]|f1[0-2]")
_NAMED = ("enter", "space", "backspace", "delete", "insert")
_WHILE_TYPING = ("save", "save_harmless")
_ESSENTIAL = {"review", "search", "secrets", "approve", "reject", "undo", "help", "quit", "save"}


def checked(written: object) -> dict[str, str]:
    """Check the `[keys]` table and normalise its spelling. Raises ValueError on a mistake."""
    if not isinstance(written, Mapping):
        raise ValueError('Write it as a table: [keys], and under it approve = "y"')
    named = {_name(str(name)): keys for name, keys in written.items()}
    chosen = {name: _keys(name, keys) for name, keys in named.items()}
    owners: dict[str, str] = {}
    for name, keys in (DEFAULT_KEYS | chosen).items():
        if name in chosen or name in _ESSENTIAL:
            for key in keys.split():
                other = owners.setdefault(key, name)
                if other != name:
                    raise ValueError(
                        f"{key} is the key of both {other} and {name}. Move one of them"
                    )
    return chosen


def in_effect(chosen: Mapping[str, str]) -> dict[str, str]:
    """Return every name's keys. A default gives way to a chosen key, and may be left with none."""
    taken = {key for keys in chosen.values() for key in keys.split()}
    return {
        name: chosen.get(name) or " ".join(key for key in keys.split() if key not in taken)
        for name, keys in DEFAULT_KEYS.items()
    }


def _name(written: str) -> str:
    name = written.lower().replace("-", "_")
    if name not in DEFAULT_KEYS:
        close = get_close_matches(name, DEFAULT_KEYS, n=1)
        hint = f"The closest is {close[0]}" if close else "The manual's page on the app names them"
        raise ValueError(f"No key is named {name}. {hint}")
    return name


def _keys(name: str, written: object) -> str:
    """Check the keys that are given for one name, and join them in one spelling."""
    parts = written if isinstance(written, list) else [written]
    words = " ".join("space" if part == " " else str(part) for part in parts).split()
    keys = [
        word if len(word) == 1 else re.sub(r"^ctrl-|^\^", "ctrl+", word.lower()) for word in words
    ]
    for key in keys or [""]:
        if name in _WHILE_TYPING and not _CHORD.fullmatch(key):
            raise ValueError(f"{name} is pressed while typing. Give it one such as ctrl+r or f2")
        if not (_CHORD.fullmatch(key) or key in _NAMED or (len(key) == 1 and key.isprintable())):
            raise ValueError(
                f"{name} cannot have the key '{key}'. Give one character, f1 to f12, "
                f"{', '.join(_NAMED)}, or ctrl+ a letter other than c, h, i, j, m and q"
            )
    return " ".join(dict.fromkeys(keys))
