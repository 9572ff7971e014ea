"""Writes SmolLM2 as a GGUF file, once, for llama.cpp to serve."""

import json
import os
from pathlib import Path

import gguf
import numpy as np
from harness import BUILD, SMOLLM2
from huggingface_hub import hf_hub_download


def source_file(name):
    return Path(hf_hub_download(SMOLLM2, name, local_files_only=True))


def source_json(name):
    return json.loads(source_file(name).read_text())


def source_tensors():
    """NumPy has no bfloat16, which is the upper half of a float32."""
    data = source_file("model.safetensors").read_bytes()
    start = 8 + int.from_bytes(data[:8], "little")
    for name, entry in json.loads(data[8:start]).items():
        if name != "__metadata__":
            first, last = entry["data_offsets"]
            halves = np.frombuffer(data[start + first : start + last], np.uint16)
            yield name, (halves.astype(np.uint32) << 16).view(np.float32).reshape(entry["shape"])


def with_rotary_pairs_adjacent(weight, head_size):
    """Hugging Face turns row i of a head with row i + half; llama.cpp turns neighbours."""
    order = np.arange(head_size).reshape(2, -1).T.ravel()
    return weight.reshape(-1, head_size, weight.shape[1])[:, order].reshape(weight.shape)


def add_vocabulary(writer, config):
    tokenizer = source_json("tokenizer.json")
    vocabulary = tokenizer["model"]["vocab"]
    tokens = sorted(vocabulary, key=vocabulary.get)
    special = {each["content"] for each in tokenizer["added_tokens"]}
    kinds = gguf.TokenType
    writer.add_tokenizer_model("gpt2")
    writer.add_tokenizer_pre("smollm")
    writer.add_token_list(tokens)
    writer.add_token_types([kinds.CONTROL if each in special else kinds.NORMAL for each in tokens])
    writer.add_token_merges(tokenizer["model"]["merges"])
    writer.add_bos_token_id(config["bos_token_id"])
    writer.add_eos_token_id(config["eos_token_id"])
    writer.add_add_bos_token(False)
    writer.add_chat_template(source_json("tokenizer_config.json")["chat_template"])


def write(file):
    config = source_json("config.json")
    head_size = config["hidden_size"] // config["num_attention_heads"]
    writer = gguf.GGUFWriter(file, "llama")
    writer.add_block_count(config["num_hidden_layers"])
    writer.add_context_length(config["max_position_embeddings"])
    writer.add_embedding_length(config["hidden_size"])
    writer.add_feed_forward_length(config["intermediate_size"])
    writer.add_head_count(config["num_attention_heads"])
    writer.add_head_count_kv(config["num_key_value_heads"])
    writer.add_rope_freq_base(config["rope_theta"])
    writer.add_layer_norm_rms_eps(config["rms_norm_eps"])
    add_vocabulary(writer, config)

    names = gguf.get_tensor_name_map(gguf.MODEL_ARCH.LLAMA, config["num_hidden_layers"])
    int8 = gguf.GGMLQuantizationType.Q8_0
    for source_name, source in source_tensors():
        name = names.get_name(source_name, try_suffixes=[".weight"])
        is_rotated = ".attn_q." in name or ".attn_k." in name
        weight = with_rotary_pairs_adjacent(source, head_size) if is_rotated else source
        if weight.ndim == 1:
            writer.add_tensor(name, weight)
        else:
            writer.add_tensor(name, gguf.quantize(weight, int8), raw_dtype=int8)
    writer.write_header_to_file()
    writer.write_kv_data_to_file()
    writer.write_tensors_to_file()
    writer.close()


def smollm2_gguf():
    file = BUILD / "gguf-models" / "smollm2.gguf"
    if not file.exists():
        file.parent.mkdir(parents=True, exist_ok=True)
        draft = file.with_suffix(f".{os.getpid()}")
        write(draft)
        draft.rename(file)
    return file
