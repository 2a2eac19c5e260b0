"""docs/architecture.md names the layers and the files that there are."""

import re
import tomllib
from pathlib import Path

ROOT = Path(__file__).parents[1]
PAGE = (ROOT / "docs/architecture.md").read_text(encoding="utf-8")


def test_its_layers_are_those_that_the_linter_holds():
    contracts = tomllib.loads((ROOT / "pyproject.toml").read_text())["tool"]["importlinter"]
    (held,) = (each["layers"] for each in contracts["contracts"] if "containers" in each)
    rows = PAGE.partition("<!-- layers -->\n")[2].partition("\n\n")[0].splitlines()[2:]

    assert [" : ".join(re.findall(r"`(\w+)`", row.split("|")[0])) for row in rows] == held


def test_its_files_and_make_targets_exist():
    paths = re.findall(r"`(\w+/[\w/.]*)`", PAGE)
    targets = set(re.findall(r"`make ([\w-]+)", PAGE))

    assert paths and [path for path in paths if not (ROOT / path).exists()] == []
    assert targets <= set(re.findall(r"^([\w-]+):", (ROOT / "Makefile").read_text(), re.MULTILINE))
