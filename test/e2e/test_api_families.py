"""What a client scores with `echo` is what transformers computes from the same folder."""

import json
import math
from pathlib import Path

import pytest
from api import answer, completion, edited_model
from harness import GPT2, run_troupe, tiny_model

REFERENCES = Path(__file__).resolve().parents[1] / "reference" / "logprobs"
TINY = sorted(path.stem for path in REFERENCES.glob("*.json") if not path.stem.startswith("real-"))
# The bound on bf16 that test/engine/model/accuracy_test.cpp sets.
ROOT_MEAN_SQUARE = 0.03


def deviation(server, reference):
    passage = json.loads((REFERENCES / f"{reference}.json").read_text())["passages"][0]
    reply = answer(
        server, completion(prompt=passage["tokens"], echo=True, logprobs=0, max_tokens=0)
    )
    found = reply["choices"][0]["logprobs"]["token_logprobs"][1:]
    expected = passage["logprobs"]
    return math.dist(found, expected) / math.sqrt(len(expected))


@pytest.mark.parametrize("name", TINY)
def test_a_tiny_model(serve, name):
    assert deviation(serve(tiny_model(name)), name) < ROOT_MEAN_SQUARE


def test_smollm2(smollm2):
    assert deviation(smollm2, "real-smollm2") < ROOT_MEAN_SQUARE


def test_gpt2(serve):
    assert deviation(serve(GPT2), "real-gpt2") < ROOT_MEAN_SQUARE


def test_an_unknown_kind_of_rope_is_refused_by_name(tmp_path):
    folder = edited_model(tmp_path, config={"rope_scaling": {"rope_type": "spiral"}})
    result = run_troupe("serve", folder, "--port", 0)
    assert result.returncode == 1
    (line,) = result.stderr.splitlines()
    assert 'rope_scaling.rope_type is "spiral"' in line
