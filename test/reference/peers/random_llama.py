"""Saves a Llama of 0.54 billion random weights, with the tokenizer of another model.

Its layers are ten of the 28 of Qwen2.5-1.5B, so its matrices and heads are those of a larger model.
Usage: random_llama.py OTHER_MODEL_FOLDER FOLDER
"""

import shutil
import sys
from pathlib import Path

import torch
from transformers import AutoConfig, LlamaForCausalLM

other, folder = map(Path, sys.argv[1:])
config = AutoConfig.from_pretrained(
    other,
    hidden_size=1536,
    intermediate_size=8960,
    num_hidden_layers=10,
    num_attention_heads=12,
    num_key_value_heads=2,
    head_dim=128,
    initializer_range=0.02,
)
torch.manual_seed(0)
LlamaForCausalLM(config).to(torch.bfloat16).save_pretrained(folder)
for file in other.glob("tokenizer*.json"):
    shutil.copyfile(file, folder / file.name)
