"""Puts the real models that the tests use into the Hugging Face cache."""

from huggingface_hub import snapshot_download, try_to_load_from_cache

MODELS = ["HuggingFaceTB/SmolLM2-135M-Instruct", "openai-community/gpt2"]
NEEDED = ["config.json", "tokenizer.json", "tokenizer_config.json", "model.safetensors"]
OPTIONAL = ["generation_config.json", "special_tokens_map.json", "chat_template.jinja"]

for model in MODELS:
    if not all(isinstance(try_to_load_from_cache(model, file), str) for file in NEEDED):
        snapshot_download(model, allow_patterns=NEEDED + OPTIONAL)
