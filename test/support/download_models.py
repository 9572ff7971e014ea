"""Puts the real models that the tests use into the Hugging Face cache."""

from huggingface_hub import snapshot_download, try_to_load_from_cache

MODELS = ["HuggingFaceTB/SmolLM2-135M-Instruct", "openai-community/gpt2"]
NEEDED = ["config.json", "tokenizer.json", "tokenizer_config.json", "model.safetensors"]
OPTIONAL = ["generation_config.json", "special_tokens_map.json", "chat_template.jinja"]

for model in MODELS:
    if not all(isinstance(try_to_load_from_cache(model, file), str) for file in NEEDED):
        snapshot_download(model, allow_patterns=NEEDED + OPTIONAL)

TOKENIZER = ["config.json", "tokenizer.json"]
OTHERS = {
    "Xenova/all-MiniLM-L6-v2": [*TOKENIZER, "onnx/model.onnx"],
    "sentence-transformers/all-MiniLM-L6-v2": [*TOKENIZER, "model.safetensors"],
    "cross-encoder/ms-marco-MiniLM-L6-v2": [*TOKENIZER, "model.safetensors"],
    "distilbert/distilbert-base-uncased-finetuned-sst-2-english": ["model.safetensors"],
    "microsoft/resnet-50": ["preprocessor_config.json", "model.safetensors"],
    "HuggingFaceTB/SmolVLM-256M-Instruct": [*TOKENIZER, "model.safetensors"],
    # Only their tokenizers are tested.
    "FacebookAI/roberta-base": TOKENIZER,
    "FacebookAI/xlm-roberta-base": TOKENIZER,
    "google-bert/bert-base-multilingual-cased": TOKENIZER,
    "google-t5/t5-small": TOKENIZER,
    "sentence-transformers/all-mpnet-base-v2": TOKENIZER,
}

for model, files in OTHERS.items():
    if not all(isinstance(try_to_load_from_cache(model, file), str) for file in files):
        snapshot_download(model, allow_patterns=[*files, "*.json", "vocab.txt"])
