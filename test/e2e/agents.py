"""Schemas, tools and models that the tests of what agents need share."""

import json
import os
from pathlib import Path

from api import PAD, chat, edited_model
from harness import tiny_model
from jsonschema import Draft4Validator, Draft7Validator, validators

WEATHER = {
    "type": "object",
    "properties": {"city": {"enum": ["Paris", "Tōkyō"]}, "days": {"type": "boolean"}},
    "required": ["city"],
    "additionalProperties": False,
}
TOOLS = [
    {"type": "function", "function": {"name": "weather", "parameters": WEATHER}},
    {"type": "function", "function": {"name": "time", "description": "The time of day."}},
]
# A random model would otherwise go on and on in each string.
BRISK = {"logit_bias": {str(ord(mark)): 3 for mark in '"]},'}}


def following(schema, **fields):
    """A chat request whose answer must fit the schema."""
    wanted = {"type": "json_schema", "json_schema": {"name": "answer", "schema": schema}}
    return chat(response_format=wanted, max_tokens=1500) | fields


def validate(schema, text):
    """Iglu's schemas are of draft 4, and name a metaschema of their own."""
    usual = Draft4Validator if "self" in schema else Draft7Validator
    validators.validator_for(schema, default=usual)(schema).validate(json.loads(text))


def public_schemas():
    """Empty unless TROUPE_TEST_DATA has them."""
    files = sorted((Path(os.environ.get("TROUPE_TEST_DATA", "")) / "schemas").glob("*.jsonl"))
    return [json.loads(line)["schema"] for file in files for line in file.read_text().splitlines()]


def model_with(folder, template, mark):
    """The tiny Llama with that template, and `mark` as the special token `PAD`."""
    edited_model(folder)
    (folder / "chat_template.jinja").write_text(template)
    added = json.loads((tiny_model("llama") / "tokenizer.json").read_text())["added_tokens"]
    (pad,) = (token["content"] for token in added if token["id"] == PAD)
    file = folder / "tokenizer.json"
    file.write_text(file.read_text().replace(pad, mark))
    return folder
