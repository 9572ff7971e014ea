"""Drives build/text_probe, which answers for engine/text."""

import json
import os
import subprocess
from pathlib import Path

from huggingface_hub import try_to_load_from_cache

BUILD = Path(__file__).resolve().parents[3] / "build"
PROGRAM = Path(os.environ.get("TROUPE_SANITIZED", BUILD)) / "text_probe"


class ModelError(Exception):
    """The model's files were refused."""


class TextError(Exception):
    """A text or a chat was refused."""


def real_model(name):
    config = try_to_load_from_cache(name, "config.json")
    assert isinstance(config, str), f"this test needs {name}; tools/test downloads it"
    return Path(config).parent


def write_model(folder, tokenizer, **files):
    """Writes tokenizer.json, and each further argument as the JSON file of its name."""
    folder.mkdir(exist_ok=True)
    for name, content in {"tokenizer": tokenizer, "config": {}, **files}.items():
        (folder / f"{name}.json").write_text(json.dumps(content))
    return folder


class Probe(subprocess.Popen):
    def __init__(self):
        super().__init__(PROGRAM, stdin=subprocess.PIPE, stdout=subprocess.PIPE)

    def ask(self, **command):
        self.stdin.write(json.dumps(command).encode() + b"\n")
        self.stdin.flush()
        line = self.stdout.readline()
        assert line, f"the probe died with status {self.wait()}"
        reply = json.loads(line)
        if "model_error" in reply:
            assert "\n" not in reply["model_error"]
            raise ModelError(reply["model_error"])
        if "text_error" in reply:
            raise TextError(reply["text_error"])
        return reply["result"]

    def load(self, folder, adapter=None):
        return self.ask(folder=str(folder), adapter=adapter and str(adapter))

    def load_encoder(self, folder):
        return self.ask(encoder=str(folder))

    def frame(self, *texts):
        """The ids and the types of one text or a pair, from the encoder's tokenizer."""
        tokens = self.ask(texts=texts)
        return tokens["ids"], tokens["types"]

    def encode(self, text, framed=False):
        return self.ask(text=text, framed=framed)

    def decode(self, tokens, skip_special=False):
        return self.ask(tokens=tokens, skip_special=skip_special)

    def render(
        self,
        messages,
        chat_template=None,
        tools=None,
        add_generation_prompt=False,
        continue_final_message=False,
        **variables,
    ):
        """Takes the arguments of `apply_chat_template`."""
        return self.ask(
            messages=json.dumps(messages),
            tools=json.dumps(tools) if tools else "",
            variables=json.dumps(variables),
            add_generation_prompt=add_generation_prompt,
            continue_final_message=continue_final_message,
            **({} if chat_template is None else {"template": chat_template}),
        )
