"""Writes tiny random checkpoints: one for each model family and each variation that Troupe reads.

Usage: tiny_models.py FOLDER

The weights are the same on every machine, since the fixtures in logprobs/ were computed from them.
After changing any, run write_logprobs.py.
"""

import json
import shutil
import sys
from dataclasses import dataclass, field
from pathlib import Path

from tiny_tokenizer import END_TOKEN, TOKENS, write_tokenizer
from tiny_weights import gpt2_weights, llama_weights, lora_weights, write_safetensors, write_shards

CLASSES = {
    "gpt2": "GPT2LMHeadModel",
    "llama": "LlamaForCausalLM",
    "mistral": "MistralForCausalLM",
    "qwen2": "Qwen2ForCausalLM",
    "qwen3": "Qwen3ForCausalLM",
    "qwen3_moe": "Qwen3MoeForCausalLM",
}


@dataclass
class Model:
    config: dict
    dtype: str = "BF16"
    shards: int = 1
    chat: bool = False
    # How the files differ from what the config implies: arguments for the family's weights.
    layout: dict = field(default_factory=dict)


@dataclass
class Adapter:
    base: str
    config: dict
    # The rank of each module that differs from the config's r.
    ranks: dict = field(default_factory=dict)


def llama_like(family, hidden, inner, heads, kv_heads, **fields):
    return {
        "model_type": family,
        "vocab_size": TOKENS + 10,
        "max_position_embeddings": 512,
        "num_hidden_layers": 2,
        "hidden_size": hidden,
        "intermediate_size": inner,
        "num_attention_heads": heads,
        "num_key_value_heads": kv_heads,
    } | fields


def gpt2(hidden, heads, **fields):
    return {
        "model_type": "gpt2",
        "vocab_size": TOKENS,
        "n_positions": 512,
        "n_layer": 2,
        "n_embd": hidden,
        "n_head": heads,
    } | fields


# The sizes are awkward on purpose: few of them fill a vector register or a tile.
# fmt: off
MODELS = {
    "llama": Model(
        llama_like("llama", 64, 176, 4, 2, vocab_size=TOKENS, max_position_embeddings=4096,
                   tie_word_embeddings=True, rms_norm_eps=1e-5, rope_theta=1000, rope_scaling=None),
        chat=True,
    ),
    "llama-biases": Model(
        llama_like("llama", 72, 100, 3, 1, attention_bias=True, mlp_bias=True, rms_norm_eps=0.05),
        dtype="F32",
    ),
    "llama-linear": Model(
        llama_like("llama", 50, 77, 1, 1, head_dim=80,
                   rope_scaling={"type": "linear", "factor": 4.0}),
        dtype="F16",
    ),
    "llama3": Model(
        llama_like("llama", 78, 130, 3, 1, head_dim=64, tie_word_embeddings=True, rope_theta=500.0,
                   rope_scaling={"rope_type": "llama3", "factor": 8.0, "low_freq_factor": 1.0,
                                 "high_freq_factor": 4.0, "original_max_position_embeddings": 96}),
        shards=3, layout={"spare_output": "equal"},
    ),
    "mistral": Model(llama_like("mistral", 72, 90, 3, 3, sliding_window=40)),
    "mistral-layer-types": Model(
        llama_like("mistral", 48, 70, 3, 1, head_dim=16, sliding_window=64,
                   layer_types=["sliding_attention", "full_attention"]),
    ),
    "qwen2": Model(
        llama_like("qwen2", 112, 75, 7, 1, use_sliding_window=True, sliding_window=70,
                   max_window_layers=1),
    ),
    "qwen2-yarn": Model(
        llama_like("qwen2", 72, 88, 3, 1, sliding_window=16, max_window_layers=0,
                   tie_word_embeddings=True,
                   rope_parameters={"rope_type": "yarn", "rope_theta": 1000.0, "factor": 4.0,
                                    "original_max_position_embeddings": 128}),
    ),
    "qwen3": Model(llama_like("qwen3", 52, 84, 2, 1, tie_word_embeddings=True)),
    "qwen3-yarn": Model(
        llama_like("qwen3", 60, 66, 6, 2, head_dim=24, attention_bias=True,
                   tie_word_embeddings=True, use_sliding_window=True, sliding_window=5,
                   layer_types=["sliding_attention", "full_attention"],
                   rope_scaling={"type": "yarn", "factor": 8.0, "beta_fast": 8, "beta_slow": 2,
                                 "mscale": 1.5, "mscale_all_dim": 0.5, "truncate": False,
                                 "original_max_position_embeddings": 64}),
        layout={"spare_output": "different"},
    ),
    "qwen3-moe": Model(
        llama_like("qwen3_moe", 48, 70, 3, 1, num_hidden_layers=4, num_experts=6,
                   num_experts_per_tok=2, moe_intermediate_size=44, norm_topk_prob=True,
                   decoder_sparse_step=2, mlp_only_layers=[3]),
    ),
    "qwen3-moe-stacked": Model(
        llama_like("qwen3_moe", 56, 70, 2, 2, head_dim=24, num_local_experts=5,
                   num_experts_per_tok=3, moe_intermediate_size=36, use_sliding_window=True,
                   sliding_window=100),
        layout={"stacked_experts": True},
    ),
    "gpt2": Model(gpt2(72, 3), dtype="F32", layout={"prefix": "", "masks": True}),
    "gpt2-prefixed": Model(
        gpt2(80, 5, n_inner=101, scale_attn_weights=False, tie_word_embeddings=False),
        dtype="F16", layout={"prefix": "transformer."},
    ),
}

ADAPTERS = {
    "llama-lora": Adapter(
        "llama",
        {"r": 4, "lora_alpha": 6, "target_modules": ["q_proj", "v_proj", "down_proj"],
         "rank_pattern": {r"layers\.[1-9]\..*v_proj": 7}, "alpha_pattern": {"down_proj": 2.5}},
        ranks={"model.layers.1.self_attn.v_proj": 7},
    ),
    "llama-lora-embeddings": Adapter(
        "llama",
        {"r": 3, "lora_alpha": 2, "use_rslora": True, "target_modules": ["embed_tokens", "o_proj"],
         "modules_to_save": ["lm_head", "post_attention_layernorm"]},
    ),
    "gpt2-lora": Adapter(
        "gpt2",
        {"r": 5, "lora_alpha": 8, "fan_in_fan_out": True, "target_modules": ["c_attn", "c_proj"]},
    ),
}
# fmt: on


def write_json(path, value):
    path.write_text(json.dumps(value, indent=2) + "\n")


def weights_of(name, **layout):
    model = MODELS[name]
    family_weights = gpt2_weights if model.config["model_type"] == "gpt2" else llama_weights
    return family_weights(name, model.config, **model.layout | layout)


def write_model(name, folder):
    model = MODELS[name]
    ends = {"bos_token_id": None, "eos_token_id": END_TOKEN}
    classes = {"architectures": [CLASSES[model.config["model_type"]]]}
    write_json(folder / "config.json", classes | model.config | ends)
    write_tokenizer(folder, chat=model.chat)
    if model.shards == 1:
        write_safetensors(folder / "model.safetensors", weights_of(name), model.dtype)
    else:
        write_shards(folder, weights_of(name), model.dtype, model.shards)


def write_adapter(name, folder):
    adapter = ADAPTERS[name]
    common = {
        "peft_type": "LORA",
        "task_type": "CAUSAL_LM",
        "base_model_name_or_path": str(folder.parent / adapter.base),
    }
    write_json(folder / "adapter_config.json", common | adapter.config)
    # PEFT names modules in full, whatever the base model's files do.
    layout = {"prefix": "transformer."} if "prefix" in MODELS[adapter.base].layout else {}
    weights = lora_weights(name, adapter.config, adapter.ranks, weights_of(adapter.base, **layout))
    write_safetensors(folder / "adapter_model.safetensors", weights, "F32")


def write_all(root):
    """Writes each model and adapter to the folder of its name under `root`."""
    for name in MODELS | ADAPTERS:
        folder = Path(root).resolve() / name
        shutil.rmtree(folder, ignore_errors=True)
        folder.mkdir(parents=True)
        (write_model if name in MODELS else write_adapter)(name, folder)


if __name__ == "__main__":
    if len(sys.argv) != 2 or sys.argv[1].startswith("-"):
        sys.exit(__doc__)
    write_all(sys.argv[1])
