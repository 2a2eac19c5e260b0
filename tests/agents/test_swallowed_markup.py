import pytest

from memdesk.agents.mcp.swallowed_markup import ends_in_markup

ARGUMENTS = ("text", "stops", "when", "summary")


@pytest.mark.parametrize(
    "ending",
    [
        '</text>\n<parameter name="stops">["npm install"]',
        ' </text>\r\n<parameter name="when">running `npm`, or yarn',
        '</text>\n<parameter name="invented">a b',
        '</text>\n<parameter name="stops',
        '",\n<parameter name="stops">["npm"]',
        '</text>\n<stops>["npm"]</stops>',
        "</summary>",
        "</invoke>\n",
        "</parameter>\n</invoke>\n</function_calls>",
        "</vendor:parameter>",
        "\n</parameter>\n<parameter=when>\nalways\n</parameter>\n</function>\n</tool_call>",
        "</arg_value><arg_key>stops</arg_key><arg_value>npm",
        '"}\n</tool_call>',
        '"}<|tool_call_end|><|tool_calls_section_end|>',
        "<\uff5ctool\u2581call\u2581end\uff5c>",
        "</\uff5cDSML\uff5cparameter>",
        "<end_function_call>",
    ],
)
def test_swallowed_markup_is_found_unless_it_is_code(ending):
    assert ends_in_markup(f"Use `pnpm` here{ending}", ARGUMENTS)
    assert not ends_in_markup(f"A model once wrote\n```\n{ending}\n```", ARGUMENTS)


@pytest.mark.parametrize(
    "text",
    [
        "Strip a trailing `</invoke>`",
        'It ends in `</text><parameter name="stops">`',
        "A stray </invoke> means that arguments were lost",
        "The stray tag is </invoke>\nStrip it.",
        'It writes </text><parameter name="stops">["npm"] into the text, so retry.',
        "Look for </parameter></invoke></function_calls>, and retry",
        'The tag is <parameter name="stops">.',
        'Set <parameter name="pool">40</parameter>',
        "Label it with <text>Total</text>",
        "Write <details><summary>Why</summary></details>",
        "Templates end with </html>",
        "Prompts end with <|im_end|>",
        "It returns Vec<Callback>",
    ],
)
def test_a_text_about_markup_is_left_alone(text):
    assert not ends_in_markup(text, ARGUMENTS)
