"""Chats to render, each as the arguments of `apply_chat_template`."""

from sample_strings import sample_strings

TOOLS = [
    {
        "type": "function",
        "function": {
            "name": "weather",
            "description": 'The "weather" <now> in Zürich\'s way.\n',
            "parameters": {
                "type": "object",
                "properties": {
                    "town": {"type": "string", "description": "A town.", "enum": ["東京", "Oslo"]},
                    "days": {"type": "number", "description": "How many.", "minimum": 0.5},
                },
                "required": ["town"],
                "additionalProperties": False,
            },
        },
    }
]


def says(role, content, **more):
    return {"role": role, "content": content, **more}


def calls(*all_arguments, content=""):
    functions = [{"name": "weather", "arguments": arguments} for arguments in all_arguments]
    tool_calls = [{"id": "abcdefghi", "type": "function", "function": each} for each in functions]
    return says("assistant", content, tool_calls=tool_calls)


def result(content):
    return says("tool", content, tool_call_id="abcdefghi", name="weather")


SYSTEM = says("system", "  Be brief.\n")
ASK = says("user", "Is it raining? {{ 1 + 1 }} {% if %}")
ANSWER = says("assistant", "It is ")
CONVERSATIONS = [
    [ASK],
    [SYSTEM, ASK],
    [SYSTEM, ASK, ANSWER],
    [ASK, ANSWER, says("user", "")],
    [ASK, ASK],
    [says("user", [{"type": "text", "text": "one"}, {"type": "text", "text": "two "}])],
    [ASK, says("assistant", "<think>\nWell.\n</think>\n\nYes.")],
    [ASK, says("assistant", "<think>\nWell.\n</think>\n\nYes."), ASK],
    [ASK, says("assistant", "Yes.", reasoning_content="\nWell.\n", tool_calls=None)],
    [ASK, says("assistant", "Yes.", reasoning="Well.")],
    [SYSTEM, ASK, calls({"town": "東京", "days": 1.0}), result("wet"), ANSWER, ASK],
    [ASK, calls({"town": "Oslo"}, content=None), result({"rain": [1e-7, None, True]})],
    [ASK, calls({}, {"town": "Oslo"}, content="Both."), result("dry"), result("wet")],
    [ASK, calls('{"town": "Oslo"}'), result({"content": 3})],
]
OPTIONS = [
    {},
    {"add_generation_prompt": True},
    {"add_generation_prompt": True, "tools": TOOLS},
    {"add_generation_prompt": True, "enable_thinking": False, "builtin_tools": ["shell", "web"]},
    {"continue_final_message": True},
]
CHATS = [(messages, options) for messages in CONVERSATIONS for options in OPTIONS] + [
    ([says("system", text), says("user", text), says("assistant", text)], {})
    for text in sample_strings(300)[::5]
]
