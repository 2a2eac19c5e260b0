import pytest

from memdesk.core.errors import InvalidInput
from memdesk.core.imports.formats.markdown_parser import blocks

PAGE = """\
---
title: Page
---
# Guide

Intro,
wrapped.

## Build
- one
  - nested

- two
<!-- a comment
of two lines -->
```sh
# no heading

• make
```

Other
=====
| a | b |
|---|---|
| 1 | 2 |
"""


def test_each_block_knows_its_lines_and_headings():
    read = [(b.text, b.line, b.last_line, b.headings) for b in blocks(PAGE)]

    assert read == [
        ("Guide", 4, 4, ("Guide",)),
        ("Intro,\nwrapped.", 6, 7, ("Guide",)),
        ("Build", 9, 9, ("Guide", "Build")),
        ("one\n- nested", 10, 11, ("Guide", "Build")),
        ("two", 13, 13, ("Guide", "Build")),
        ("```sh\n# no heading\n\n• make\n```", 16, 20, ("Guide", "Build")),
        ("Other", 22, 23, ("Other",)),
        ("| a | b |\n|---|---|\n| 1 | 2 |", 24, 26, ("Other",)),
    ]


@pytest.mark.parametrize(
    "marker", ["- ", "* ", "+ ", "1. ", "1) ", "• ", "•", "– ", "-\t", "1.\xa0"]
)
@pytest.mark.parametrize("gap", ["\n", "\n\n\n"])
def test_list_markers_and_blank_lines_change_nothing(marker, gap):
    read = blocks(f"<rules>{gap}{marker}one{gap}{marker}two  {gap}</rules>")

    assert [(block.kind, block.text) for block in read] == [
        ("tag", "<rules>"),
        ("item", "one"),
        ("item", "two"),
    ]


def test_nesting_past_the_parsers_limit_is_refused_and_not_dropped():
    with pytest.raises(InvalidInput, match="Line 2 is nested too deeply"):
        blocks("a\n" + "- " * 60 + "b\n\nthe rest")
