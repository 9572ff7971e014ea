"""A small model, and a user who runs the model resolver as a program of its own."""

import json
import random
import subprocess
import sys
from pathlib import Path

from hub_server import blob_hash

RESOLVER = Path(__file__).resolve().parents[3] / "build" / "resolve_model"
NAME = "acme/small"
WEIGHTS = random.Random(1).randbytes(300_000)
TEXT_FILES = {
    "config.json": b'{"model_type": "llama"}',
    "generation_config.json": b'{"eos_token_id": 2}',
    "tokenizer.json": b'{"model": {}}',
    "tokenizer_config.json": b'{"chat_template": "{{ messages }}"}',
}
MODEL = TEXT_FILES | {"model.safetensors": WEIGHTS}
WEIGHTS_HASH = blob_hash("model.safetensors", WEIGHTS)


class User:
    """Someone with an empty home folder, whose only hub is the test's."""

    def __init__(self, home, endpoint):
        self.home = home
        self.cache = home / ".cache/huggingface/hub"
        self.repository = self.cache / "models--acme--small"
        self.partial = self.repository / "blobs" / f"{WEIGHTS_HASH}.incomplete"
        self.environment = {"HOME": str(home), "HF_ENDPOINT": endpoint}

    def start(self, model=NAME, stderr=subprocess.PIPE, **variables):
        return subprocess.Popen(
            [RESOLVER, model],
            env=self.environment | {name: str(value) for name, value in variables.items()},
            cwd=self.home,
            stdout=subprocess.PIPE,
            stderr=stderr,
            text=True,
        )

    def resolve(self, model=NAME, **variables):
        """Returns the model's folder. `self.adapter` and `self.log` have the rest."""
        process = self.start(model, **variables)
        output, self.log = process.communicate(timeout=60)
        assert process.returncode == 0, self.log
        folder, *adapter = map(Path, output.splitlines())
        self.adapter = adapter[0] if adapter else None
        return folder

    def refusal(self, model=NAME, **variables):
        """Returns the one line that is not progress."""
        process = self.start(model, **variables)
        output, log = process.communicate(timeout=60)
        assert (process.returncode, output) == (1, "")
        progress = ("download", "retrying", "verifying", "waiting")
        [line] = [line for line in log.splitlines() if not line.startswith(progress)]
        return line

    def run_python_client(self, call, **variables):
        """In a process of its own, since the library reads its settings on import."""
        program = f"import huggingface_hub; print(huggingface_hub.{call})"
        # It would otherwise report to the real hub's telemetry.
        environment = self.environment | {"HF_HUB_DISABLE_TELEMETRY": "1"} | variables
        command = [sys.executable, "-c", program]
        return subprocess.check_output(command, env=environment, text=True).strip()


def contents(folder):
    return {file.name: file.read_bytes() for file in folder.iterdir()}


def sharded(shards, names):
    index = {"weight_map": {f"tensor.{number}": name for number, name in enumerate(names)}}
    return TEXT_FILES | shards | {"model.safetensors.index.json": json.dumps(index).encode()}
