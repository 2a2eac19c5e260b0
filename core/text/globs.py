"""Whether a path lies within globs, read as rule files mean them.

A glob with no slash matches at any depth, and any other from the repository's top. A glob that
matches a folder covers all that is in it. One that starts with ! takes its paths out again.
Letter case counts only in a name with [brackets].
"""

import re
from collections.abc import Sequence
from fnmatch import fnmatchcase
from functools import lru_cache

MOST_ALTERNATIVES = 256
_BRACES = re.compile(r"(?<!\\)\{((?:[^{}\\,]|\\.)*+,(?:[^{}\\]|\\.)*+)\}")
_ESCAPED = re.compile(r"\\(.)")


def applies_to(paths: Sequence[str], relative_path: str) -> bool:
    """Whether a file or a folder, given from the top, lies within the globs."""
    lowered = relative_path.lower()
    # A path is held against hundreds of rules in each hook, and most fail this quick test.
    if not any(piece in lowered for piece in _telling_pieces(tuple(paths))):
        return False
    names = [name for name in relative_path.split("/") if name not in ("", ".")]
    if ".." in names or relative_path.startswith("/"):
        return False
    applies = all(glob.startswith("!") for glob in paths)
    for glob in paths:
        if any(_covers(steps, names) for steps in _readings(glob.removeprefix("!"))):
            applies = not glob.startswith("!")
    return applies


def split(listed: str) -> list[str]:
    """The globs of a list with commas. A comma inside braces parts nothing."""
    globs, start, depth = [], 0, 0
    for sign in re.finditer(r"[{},]", listed):
        depth = max(0, depth + (sign[0] == "{") - (sign[0] == "}"))
        if sign[0] == "," and not depth:
            globs.append(listed[start : sign.start()])
            start = sign.end()
    return [glob.strip() for glob in (*globs, listed[start:]) if glob.strip()]


def under(folder: str, glob: str) -> str:
    """A glob that was written for a folder, as one from the top."""
    if folder == ".":
        return glob
    sign, glob = "!" * glob.startswith("!"), glob.removeprefix("!")
    rest = glob.removeprefix("./").lstrip("/") if "/" in glob else f"**/{glob}"
    return f"{sign}{folder}/{rest}"


def alternatives(glob: str) -> list[str]:
    """The glob with its braces spelled out. It stops at one more than MOST_ALTERNATIVES."""
    spelled = [glob]
    while True:
        further: dict[str, None] = {}
        for each in spelled:
            group = _BRACES.search(each)
            if not group:
                further[each] = None
                continue
            before, after = each[: group.start()], each[group.end() :]
            further |= dict.fromkeys(before + choice + after for choice in group[1].split(","))
        following = list(further)[: MOST_ALTERNATIVES + 1]
        if following == spelled:
            return spelled
        spelled = following


@lru_cache(maxsize=4096)
def _telling_pieces(paths: tuple[str, ...]) -> list[str]:
    """Plain pieces of the globs, one of which any path within them holds."""
    included = [glob for glob in paths if not glob.startswith("!")] or ["*" for _ in paths]
    starts = (re.split(r"[\[{\\]", glob.lower())[0] for glob in included)
    return [max(re.split(r"[/*?.]", start), key=len) for start in starts]


@lru_cache(maxsize=4096)
def _readings(glob: str) -> list[list[str]]:
    readings = []
    for each in filter(None, alternatives(glob)):
        steps = [step for step in each.split("/") if step not in ("", ".")]
        readings.append(steps if "/" in each else ["**", *steps])
    return readings


def _covers(steps: list[str], names: list[str]) -> bool:
    """It keeps every place that the steps so far can reach, so it never has to go back."""
    reached = {0}
    for step in steps:
        if step == "**":
            reached = set(range(min(reached), len(names) + 1))
        else:
            reached = {at + 1 for at in reached if at < len(names) and _fits(step, names[at])}
        if not reached:
            return False
    return True


def _fits(step: str, name: str) -> bool:
    # Web frameworks name folders [slug], and people write those into globs as they are.
    if step == name:
        return True
    if "[" not in step:
        step, name = step.lower(), name.lower()
    if "\\" in step:
        step = _ESCAPED.sub(lambda found: f"[{found[1]}]" if found[1] in "*?[" else found[1], step)
    return fnmatchcase(name, step) if any(sign in step for sign in "*?[") else step == name
