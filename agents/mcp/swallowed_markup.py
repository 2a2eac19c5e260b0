"""Recognises an argument that has swallowed the rest of a model's tool call.

A model that closes an argument with the wrong tag sends all that follows as a part of its text.
"""

import re
from collections.abc import Collection

_CODE = re.compile(r"(?s)```.*?```|``[^\n]{1,2000}?``|`[^`\n]+`")
_PREFIX = r"(?:[\w\uff5c]{1,20}[:\uff5c])?"
_TAG = re.compile(rf"<(?P<slash>/?){_PREFIX}(?P<name>\w+)[^<>\n]{{0,80}}>")
_CALL_TAGS = re.compile(r"param(?:eter)?s?|invoke|arg_value|arguments|(?:function|tool)(?:_\w+)?")
# Words that go on after the tags make them part of a sentence.
_NO_SENTENCE = r"(?!(?:\[[^\]\n]{0,200}\])?(?:[,.;:)]\s|\.\Z| \w))"
_END_OR_MORE_TAGS = re.compile(rf"""[\s"}}\]]*\Z|(?:\s*<[^<>\n]{{1,80}}>){{1,20}}+{_NO_SENTENCE}""")
_NEXT_ARGUMENT = re.compile(
    rf"""<{_PREFIX}parameter(?: name)?=["']?(\w+)(?:["']?>{_NO_SENTENCE}|\Z)"""
)
# As in <|tool_call_end|>, <tool_call|> or <end_function_call>.
_LAST_TOKEN = re.compile(r"<(?=[^<>]{0,40}call)(?:[|\uff5c]|end_|\w{1,40}\|)[^<>]{0,40}>\s*\Z")


def ends_in_markup(text: str, arguments: Collection[str]) -> bool:
    """Whether a text ends in the markup of a call with these arguments. Code spans do not count."""
    prose = _CODE.sub("code", text)
    opened = set()
    for tag in _TAG.finditer(prose):
        name = tag["name"]
        is_of_a_call = name in arguments or _CALL_TAGS.fullmatch(name)
        if not tag["slash"]:
            opened.add(name)
        elif is_of_a_call and name not in opened and _END_OR_MORE_TAGS.match(prose, tag.end()):
            return True
    has_argument = any(name in arguments for name in _NEXT_ARGUMENT.findall(prose))
    return has_argument or bool(_LAST_TOKEN.search(prose))
