"""Random weights under the names that transformers and PEFT use, and their safetensors files.

They are scaled to keep activations near 1 and attention far from uniform, so that a wrong rotation,
window, norm or bias shows plainly in the logits.
"""

import json
import math
import zlib

import numpy as np


class Weights(dict):
    """Tensors by name. Each depends on its own name and the model's alone."""

    def __init__(self, model):
        super().__init__()
        self.model = model

    def draw(self, name, shape, deviation, mean=0.0):
        # Unlike the newer generators, RandomState gives the same stream in every numpy release.
        seed = zlib.crc32(f"{self.model}/{name.removeprefix('transformer.')}".encode())
        uniform = np.random.RandomState(seed).random_sample(shape) * 2 - 1
        self[name] = (mean + uniform * (deviation * math.sqrt(3))).astype(np.float32)

    def linear(self, module, outputs, inputs, bias=False, gain=1.0):
        self.draw(f"{module}.weight", (outputs, inputs), gain / math.sqrt(inputs))
        if bias:
            self.draw(f"{module}.bias", (outputs,), 0.3 * gain)

    def conv1d(self, module, outputs, inputs, gain=1.0):
        self.linear(module, outputs, inputs, bias=True, gain=gain)
        self[f"{module}.weight"] = self[f"{module}.weight"].T

    def norm(self, module, size, bias=False):
        self.draw(f"{module}.weight", (size,), 0.3, mean=1.0)
        if bias:
            self.draw(f"{module}.bias", (size,), 0.2)

    def feed_forward(self, module, hidden, inner, bias=False):
        self.linear(f"{module}.gate_proj", inner, hidden, bias)
        self.linear(f"{module}.up_proj", inner, hidden, bias)
        self.linear(f"{module}.down_proj", hidden, inner, bias, gain=0.5)


def add_attention(weights, module, config):
    family = config["model_type"]
    hidden = config["hidden_size"]
    heads = config["num_attention_heads"]
    head_size = config.get("head_dim", 128 if family == "qwen3" else hidden // heads)
    key_size = config["num_key_value_heads"] * head_size
    output_bias = config.get("attention_bias", False)
    bias = output_bias or family == "qwen2"
    weights.linear(f"{module}.q_proj", heads * head_size, hidden, bias, gain=1.3)
    weights.linear(f"{module}.k_proj", key_size, hidden, bias)
    weights.linear(f"{module}.v_proj", key_size, hidden, bias)
    weights.linear(f"{module}.o_proj", hidden, heads * head_size, output_bias)
    if family.startswith("qwen3"):
        weights.norm(f"{module}.q_norm", head_size)
        weights.norm(f"{module}.k_norm", head_size)


def add_experts(weights, module, config, stacked):
    count = config.get("num_experts") or config["num_local_experts"]
    hidden = config["hidden_size"]
    inner = config["moe_intermediate_size"]
    weights.linear(f"{module}.gate", count, hidden)
    if stacked:
        weights.draw(f"{module}.experts.gate_up_proj", (count, 2 * inner, hidden), hidden**-0.5)
        weights.draw(f"{module}.experts.down_proj", (count, hidden, inner), inner**-0.5)
        return
    for expert in range(count):
        weights.feed_forward(f"{module}.experts.{expert}", hidden, inner)


def llama_weights(name, config, spare_output=None, stacked_experts=False):
    weights = Weights(name)
    hidden = config["hidden_size"]
    weights.linear("model.embed_tokens", config["vocab_size"], hidden, gain=2.0)
    for layer in range(config["num_hidden_layers"]):
        module = f"model.layers.{layer}"
        weights.norm(f"{module}.input_layernorm", hidden)
        add_attention(weights, f"{module}.self_attn", config)
        weights.norm(f"{module}.post_attention_layernorm", hidden)
        if (
            config["model_type"] == "qwen3_moe"
            and (layer + 1) % config.get("decoder_sparse_step", 1) == 0
            and layer not in config.get("mlp_only_layers", [])
        ):
            add_experts(weights, f"{module}.mlp", config, stacked_experts)
        else:
            inner = config["intermediate_size"]
            weights.feed_forward(f"{module}.mlp", hidden, inner, config.get("mlp_bias", False))
    weights.norm("model.norm", hidden)
    if spare_output == "equal":
        weights["lm_head.weight"] = weights["model.embed_tokens.weight"]
    elif spare_output or not config.get("tie_word_embeddings"):
        weights.linear("lm_head", config["vocab_size"], hidden, gain=2.0)
    return weights


def gpt2_weights(name, config, prefix, masks=False):
    weights = Weights(name)
    hidden = config["n_embd"]
    inner = config.get("n_inner", 4 * hidden)
    attention_gain = 1.2 if config.get("scale_attn_weights", True) else 0.6
    weights.linear(f"{prefix}wte", config["vocab_size"], hidden, gain=2.0)
    weights.linear(f"{prefix}wpe", config["n_positions"], hidden, gain=2.0)
    for layer in range(config["n_layer"]):
        module = f"{prefix}h.{layer}"
        weights.norm(f"{module}.ln_1", hidden, bias=True)
        weights.conv1d(f"{module}.attn.c_attn", 3 * hidden, hidden, attention_gain)
        weights.conv1d(f"{module}.attn.c_proj", hidden, hidden, gain=0.5)
        weights.norm(f"{module}.ln_2", hidden, bias=True)
        weights.conv1d(f"{module}.mlp.c_fc", inner, hidden)
        weights.conv1d(f"{module}.mlp.c_proj", hidden, inner, gain=0.5)
        if masks:
            weights[f"{module}.attn.bias"] = np.tri(config["n_positions"], dtype=bool)[None, None]
    weights.norm(f"{prefix}ln_f", hidden, bias=True)
    if not config.get("tie_word_embeddings", True):
        weights.linear("lm_head", config["vocab_size"], hidden, gain=2.0)
    return weights


def lora_weights(name, config, ranks, base):
    weights = Weights(name)
    shapes = {key.removesuffix(".weight"): value.shape for key, value in base.items()}
    shapes.setdefault("lm_head", shapes.get("model.embed_tokens"))
    for module, shape in shapes.items():
        saved = f"base_model.model.{module}"
        kind = module.rpartition(".")[2]
        rank = ranks.get(module, config["r"])
        if kind in config.get("modules_to_save", []):
            if len(shape) == 1:
                weights.norm(saved, *shape)
            else:
                weights.linear(saved, *shape, gain=2.0)
        elif kind in config["target_modules"] and kind == "embed_tokens":
            weights.draw(f"{saved}.lora_embedding_A", (rank, shape[0]), 0.3)
            weights.draw(f"{saved}.lora_embedding_B", (shape[1], rank), 0.3)
        elif kind in config["target_modules"]:
            outputs, inputs = reversed(shape) if config.get("fan_in_fan_out") else shape
            weights.linear(f"{saved}.lora_A", rank, inputs)
            weights.linear(f"{saved}.lora_B", outputs, rank, gain=0.25)
    return weights


def encode(values, dtype):
    if dtype == "BF16":
        return (np.ascontiguousarray(values).view("<u4") >> 16).astype("<u2").tobytes()
    return values.astype({"BOOL": "?", "F16": "<f2", "F32": "<f4"}[dtype]).tobytes()


def write_safetensors(path, weights, dtype):
    header = {"__metadata__": {"format": "pt"}}
    data = bytearray()
    for name, values in weights.items():
        stored_type = "BOOL" if values.dtype == bool else dtype
        start = len(data)
        data += encode(values, stored_type)
        offsets = [start, len(data)]
        header[name] = {"dtype": stored_type, "shape": values.shape, "data_offsets": offsets}
    text = json.dumps(header).encode()
    text += b" " * (-len(text) % 8)
    path.write_bytes(len(text).to_bytes(8, "little") + text + data)


def write_shards(folder, weights, dtype, count):
    weight_map = {}
    for shard in range(count):
        file = f"model-{shard + 1:05}-of-{count:05}.safetensors"
        part = dict(list(weights.items())[shard::count])
        write_safetensors(folder / file, part, dtype)
        weight_map |= dict.fromkeys(part, file)
    index = {"metadata": {}, "weight_map": weight_map}
    (folder / "model.safetensors.index.json").write_text(json.dumps(index, indent=2))
