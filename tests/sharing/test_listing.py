from dataclasses import replace

import pytest
from hypothesis import given
from hypothesis import strategies as st

from memdesk.core.errors import InvalidInput
from memdesk.core.model import MemoryType
from memdesk.core.sharing import shared_file_format
from memdesk.core.sharing.shared_file_format import Content

KEY, OTHER = "a" * 12, "c" * 12
CLEAN = f"""# Shared

- Le café <!-- memdesk {KEY} {{"type": "lesson", "tags": ["a"]}} -->
- <!-- memdesk {OTHER} -->
  Run:

  ```sh
    make
  ```
  <!-- end {OTHER} -->
- typed in
"""
AWKWARD = [
    *("\n", "\n\n", " ", "  ", "\t", "\r\n", "- ", "1. ", "# ", "```", "---", "x", "é", "\u2028"),
    "\xa0",
    *("<!--", "-->", f"<!-- memdesk {OTHER} -->", f"<!-- end {KEY} -->", "<<<<<<< ", '"', "\\"),
    *(
        "`",
        "``",
        "<br>",
        "<",
        "br>",
        "&",
        "&#60;",
        "#10;",
        "**",
        ":",
        ":** ",
        "__",
        f"<!-- slot {KEY} -->",
    ),
]
awkward = st.lists(st.sampled_from(AWKWARD), min_size=1, max_size=10).map("".join)


def read(text):
    return [(item.key, item.content) for item in shared_file_format.items(text)]


@given(awkward.filter(str.strip), awkward.map(str.strip).filter(bool))
def test_any_text_comes_back_as_it_was_written(text, label):
    content = Content(text=shared_file_format._tidy(text), tags=(label,), context=label)
    listed = [(KEY, content), (OTHER, Content(text="next"))]

    assert read(shared_file_format.page("# Title\n", listed)) == listed
    assert dict(read(shared_file_format.rewritten("", dict(listed)))) == dict(listed)


@pytest.mark.parametrize(
    "saved",
    [
        CLEAN.replace("\n- ", "\n* "),
        CLEAN.replace("\n- ", "\n\n\n+ "),
        CLEAN.replace("\n- ", "\n1. ").replace("\n  ", "\n   "),
        CLEAN.replace("\n  ", "\n\t"),
        CLEAN.replace("\n", "  \n"),
        CLEAN.replace("\n- ", "\n\xa0-\xa0").replace("\n  ", "\n\xa0\xa0\xa0"),
        CLEAN.replace("\n- Le", "\n\u200b-\u202fLe")
        .replace('": ', '":\xa0')
        .replace(" <!", "\xa0<!"),
        CLEAN.replace("\n- Le", "\n  - Le"),
        CLEAN.replace("lesson", "Lesson").replace('"type"', '"Type"').replace(KEY, KEY.upper()),
        "Our notes\n=========\n\n---\n" + CLEAN + "\nThanks for reading.",
    ],
)
def test_a_list_reads_the_same_however_it_was_saved(saved):
    assert read(saved) == [
        (KEY, Content(text="Le café", type=MemoryType.LESSON, tags=("a",))),
        (OTHER, Content(text="Run:\n\n```sh\n  make\n```")),
        (None, Content(text="typed in")),
    ]


@pytest.mark.parametrize(
    "text", ["Use pnpm", "Run:\n\n```sh\nmake\n```", f"<!-- memdesk {OTHER} -->"]
)
@pytest.mark.parametrize("typed", [" in CI", "in CI", "\xa0in `CI`", " <!-- why? -->"])
def test_text_typed_after_the_comment_joins_the_item_and_keeps_its_labels(text, typed):
    content = Content(text=text, context="Web", stops=("npm install",))
    shared = shared_file_format.rewritten("", {KEY: content}).replace("} -->", "} -->" + typed)

    assert read(shared) == [(KEY, replace(content, text=f"{text} {typed.strip()}"))]


def test_a_rewrite_gives_slots_to_items_with_keys_and_keeps_every_other_line():
    text = f"{CLEAN}\nA closing remark.\n"

    assert shared_file_format.rewritten(text, {KEY: None}).splitlines() == [
        *("# Shared", ""),
        *(f"<!-- slot {KEY} -->", ""),
        f"<!-- slot {OTHER} -->",
        "- ` Run:<br><br>```sh<br>  make<br>``` ` "
        f'<!-- memdesk {OTHER} {{"br": true, "code": true}} -->',
        *("", "- typed in", "", "<!-- slot end -->", "", "A closing remark."),
    ]


def test_an_earlier_layout_is_read_literally_and_converted_with_no_change():
    earlier = f"""{CLEAN}\
- **Note:** a<br>b &#60; <!-- memdesk {"1" * 12} -->
- Commit it <!-- memdesk {"2" * 12} {{"context": "Git \\u003e Don't"}} -->
- Commit that <!-- memdesk {"2" * 12} -->
- Damaged <!-- memdesk {"3" * 12} {{ -->
"""
    converted = shared_file_format.rewritten(earlier, {})

    assert read(earlier)[3:5] == [
        ("1" * 12, Content(text="**Note:** a<br>b &#60;")),
        ("2" * 12, Content(text="Commit it", context="Git > Don't")),
    ]
    assert read(converted)[:-1] == read(earlier)[:-1]
    assert "- **Git > Don't:** Commit it <!--" in converted and "- Damaged <!--" in converted
    assert shared_file_format.rewritten(converted, {}) == converted


@pytest.mark.parametrize(
    ("typed", "heading"),
    [
        ("**Don't:** ", "Don't"),
        ("**Never:** ", "Never"),
        ("**Never**: ", "Never"),
        ("__Never:__ ", "Never"),
        ("", None),
    ],
)
def test_the_heading_in_sight_is_the_heading(typed, heading):
    text = shared_file_format.rewritten("", {KEY: Content(text="Commit it", context="Don't")})

    assert "\n- **Don't:** Commit it <!--" in text
    assert read(text.replace("**Don't:** ", typed)) == [
        (KEY, Content(text="Commit it", context=heading))
    ]


@pytest.mark.parametrize("heading", [None, "Don't"])
def test_a_bold_start_is_no_heading(heading):
    content = Content(text="**Note:** use <br> here", context=heading)

    assert read(shared_file_format.rewritten("", {KEY: content})) == [(KEY, content)]


@pytest.mark.parametrize(
    ("before", "after"),
    [
        (" two", "\n  two"),
        (" two", "\ntwo"),
        (" <!-- memdesk", "\n  <!-- memdesk"),
        ("-->\n- ", "-->\n\n* "),
        ("\n", "\r\n"),
        ("<!-- memdesk ", "<!--\xa0memdesk\xa0"),
    ],
)
def test_a_formatter_changes_nothing_in_the_shared_file(before, after):
    listed = {KEY: Content(text="one two"), OTHER: Content(text="one two\nthree", context="a two")}
    formatted = shared_file_format.rewritten("", listed).replace(before, after)

    assert dict(read(formatted)) == listed
    assert read(shared_file_format.rewritten(formatted, {KEY: None})) == [(OTHER, listed[OTHER])]


@pytest.mark.parametrize("span", ["` a<br>  b `", "`a<br>  b`", "``a<br>  b``"])
def test_indentation_stands_in_a_code_span_whose_ends_a_formatter_may_change(span):
    content = Content(text="a\n  b")
    before, _, after = shared_file_format.rewritten("", {KEY: content}).partition("` a<br>  b `")

    assert after and read(before + span + after) == [(KEY, content)]


def test_lines_typed_into_an_item_stay_lines():
    listed = {KEY: Content(text="one two")}
    sheet, shared = (
        shared_file_format.page("", listed.items()),
        shared_file_format.rewritten("", listed),
    )

    assert read(sheet.replace(" two", "\n  two")) == [(KEY, Content(text="one\ntwo"))]
    assert read(shared.replace(" two", "\n  - two")) == [(KEY, Content(text="one\n- two"))]


def test_an_item_that_comes_back_takes_its_own_slot():
    listed = {KEY: Content(text="one"), OTHER: Content(text="two")}
    text = shared_file_format.rewritten("", listed)
    without = shared_file_format.rewritten(text, {KEY: None})

    assert shared_file_format.keys_in(without) == {OTHER}
    assert shared_file_format.rewritten(without, {KEY: listed[KEY]}) == text


def test_a_damaged_comment_costs_only_its_own_item():
    first, *rest = read(CLEAN.replace('"lesson"', "lesson"))

    assert first[0] == KEY and isinstance(first[1], InvalidInput)
    assert rest == read(CLEAN)[1:]
