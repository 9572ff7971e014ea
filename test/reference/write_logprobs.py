"""Writes logprobs/*.json: what transformers computes, in float32, for each test model.

Usage: write_logprobs.py

It needs torch, transformers and peft, which the tests do not, so it is run by hand.
"""

import json
import math
import random
import tempfile
from pathlib import Path

import peft
import torch
import transformers
from tiny_models import ADAPTERS, MODELS, write_all

HERE = Path(__file__).resolve().parent
REAL_MODELS = {
    "real-smollm2": "HuggingFaceTB/SmolLM2-135M-Instruct",
    "real-gpt2": "openai-community/gpt2",
}
# Reaches into a fourth KV block, and past every tiny model's sliding window.
TINY_PASSAGE_TOKENS = 200
LIKELIEST = 5
# A token this close to a tie between two experts could rightly go to either after rounding.
ROUTER_MARGIN = 0.15


def load(source):
    model, report = transformers.AutoModelForCausalLM.from_pretrained(
        source, dtype=torch.float32, attn_implementation="eager", output_loading_info=True
    )
    assert not report["missing_keys"], report
    assert all(key.endswith(".attn.bias") for key in report["unexpected_keys"]), report
    return model.eval()


def first_near_tie(model, tokens):
    if model.config.model_type != "qwen3_moe":
        return None
    active = model.config.num_experts_per_tok
    routers = model(torch.tensor([tokens]), output_router_logits=True).router_logits
    ranked = torch.stack(routers).sort(descending=True).values
    margins = (ranked[..., active - 1] - ranked[..., active]).min(dim=0).values
    return next((index for index, gap in enumerate(margins) if gap < ROUTER_MARGIN), None)


def random_passage(name, model):
    draws = random.Random(name)
    tokens = [draws.randrange(model.config.vocab_size) for _ in range(TINY_PASSAGE_TOKENS)]
    while (position := first_near_tie(model, tokens)) is not None:
        tokens[position] = draws.randrange(model.config.vocab_size)
    return tokens


def rounded(values):
    return [round(value, 4) for value in values.tolist()]


def score(model, tokens):
    logprobs = model(torch.tensor([tokens])).logits[0, :-1].log_softmax(dim=-1)
    positions = range(len(logprobs))
    top = logprobs.topk(LIKELIEST)
    return {
        "tokens": tokens,
        # Entry p is of token p + 1, given the tokens up to p.
        "logprobs": rounded(logprobs[positions, tokens[1:]]),
        "likeliest": [
            {
                "position": at,
                "tokens": top.indices[at].tolist(),
                "logprobs": rounded(top.values[at]),
            }
            for at in positions
            if at % 64 in (0, 63) or at == positions[-1]
        ],
    }


def write_fixture(name, origin, model, passages):
    scored = [score(model, tokens) for tokens in passages]
    logprobs = [value for passage in scored for value in passage["logprobs"]]
    perplexity = math.exp(-sum(logprobs) / len(logprobs))
    fixture = origin | {
        "transformers": transformers.__version__,
        "perplexity": round(perplexity, 4),
        "passages": scored,
    }
    text = json.dumps(fixture, separators=(",", ":"))
    (HERE / "logprobs" / f"{name}.json").write_text(text + "\n")
    print(f"{name}: {len(logprobs)} tokens, perplexity {perplexity:.3f}")


def write_tiny_fixtures(root):
    write_all(root)
    for name in MODELS:
        model = load(root / name)
        write_fixture(name, {"tiny": name}, model, [random_passage(name, model)])
    for name, adapter in ADAPTERS.items():
        model = peft.PeftModel.from_pretrained(load(root / adapter.base), root / name).eval()
        origin = {"tiny": adapter.base, "adapter": name}
        write_fixture(name, origin, model, [random_passage(name, model)])


def write_real_fixtures():
    text = (HERE / "perplexity.txt").read_text(encoding="utf-8")
    for name, model_id in REAL_MODELS.items():
        model = load(model_id)
        tokens = transformers.AutoTokenizer.from_pretrained(model_id)(text).input_ids
        context = model.config.max_position_embeddings
        passages = [tokens[start : start + context] for start in range(0, len(tokens), context)]
        write_fixture(name, {"real": model_id}, model, passages)


if __name__ == "__main__":
    (HERE / "logprobs").mkdir(exist_ok=True)
    with torch.inference_mode(), tempfile.TemporaryDirectory() as folder:
        write_tiny_fixtures(Path(folder))
        write_real_fixtures()
