"""Saves variants of encoders, and what sentence-transformers and transformers answer.

Usage: encoder_answers.py FOLDER
"""

import json
import sys
from pathlib import Path

import torch
import transformers
from huggingface_hub import try_to_load_from_cache
from sentence_transformers import CrossEncoder, SentenceTransformer
from sentence_transformers.sentence_transformer import modules

TEXTS = [
    "Hello",
    "A man is playing a guitar on a stage, and the crowd doesn't mind the rain.",
    "  Größere Füchse schlafen.\tL'été coûte 1 234,56 €!\n",
    "狐狸在树下睡觉。 여우가 자고 있어요 😀 Лиса спит",
    "This film was a dull, endless waste of an evening. [SEP]",
    "I loved every minute of it, " * 20,
]
LONG = "The council of Berlin counted 3,520,031 registered inhabitants in that year. " * 60
QUERY = "How many people live in Berlin?"
DOCUMENTS = [
    "Berlin is well known for its museums.",
    "Berlin had 3,520,031 registered inhabitants in an area of 891.82 square kilometers.",
    *TEXTS[2:4],
    LONG,
]


def cached(name, file="config.json"):
    return Path(try_to_load_from_cache(name, file))


def folder_of(name):
    return str(cached(name).parent)


def embedder():
    model = SentenceTransformer(folder_of("sentence-transformers/all-MiniLM-L6-v2"), device="cpu")
    answers = {
        "vectors": model.encode(TEXTS).tolist(),
        "tokens": model.tokenizer(TEXTS)["input_ids"],
        "long_at_256": model.encode(LONG).tolist(),
    }
    model.max_seq_length = 512
    return answers | {"long_at_512": model.encode(LONG).tolist()}


def every_module(folder):
    """MiniLM under all poolings and two Dense modules, with a default prompt."""
    modes = ("lasttoken", "cls", "max", "weightedmean", "mean_sqrt_len_tokens", "mean")
    model = SentenceTransformer(
        modules=[
            modules.Transformer(folder_of("sentence-transformers/all-MiniLM-L6-v2")),
            modules.Pooling(384, modes),
            modules.Dense(384 * len(modes), 64),
            modules.Normalize(),
            modules.Dense(64, 16, bias=False, activation_function=torch.nn.GELU()),
        ],
        prompts={"query": "query: "},
        default_prompt_name="query",
        device="cpu",
    )
    model.save(str(folder), create_model_card=False)
    (folder / "model.safetensors").unlink()
    (folder / "model.onnx").symlink_to(cached("Xenova/all-MiniLM-L6-v2", "onnx/model.onnx"))
    return model.encode(TEXTS).tolist()


def scores_of(folder):
    model = CrossEncoder(str(folder), device="cpu")
    return {
        name: model.predict([(query, document) for document in DOCUMENTS]).tolist()
        for name, query in [("short_query", QUERY), ("long_query", LONG[:3000])]
    }


def multilingual_reranker(folder):
    """A tiny random XLM-RoBERTa: Unigram, no token types, shifted positions and a sigmoid."""
    tokenizer = transformers.AutoTokenizer.from_pretrained(folder_of("FacebookAI/xlm-roberta-base"))
    config = transformers.XLMRobertaConfig(
        vocab_size=len(tokenizer),
        hidden_size=8,
        intermediate_size=16,
        num_attention_heads=2,
        num_hidden_layers=1,
        max_position_embeddings=66,
        type_vocab_size=1,
        num_labels=1,
        initializer_range=0.5,
    )
    transformers.XLMRobertaForSequenceClassification(config).save_pretrained(folder)
    tokenizer.model_max_length = 64
    tokenizer.save_pretrained(folder)
    return scores_of(folder)


def classifier():
    name = "distilbert/distilbert-base-uncased-finetuned-sst-2-english"
    classify = transformers.pipeline("text-classification", folder_of(name), device="cpu")
    return {
        "texts": classify(TEXTS, top_k=None),
        "pairs": classify([{"text": QUERY, "text_pair": text} for text in TEXTS], top_k=None),
        "long": classify([LONG], top_k=None, truncation=True),
    }


def main(folder):
    torch.manual_seed(0)
    folder.mkdir()
    answers = {
        "inputs": {"texts": TEXTS, "long": LONG, "query": QUERY, "documents": DOCUMENTS},
        "embedder": embedder(),
        "every-module": every_module(folder / "every-module"),
        "reranker": scores_of(folder_of("cross-encoder/ms-marco-MiniLM-L6-v2")),
        "multilingual": multilingual_reranker(folder / "multilingual"),
        "classifier": classifier(),
    }
    (folder / "answers.json").write_text(json.dumps(answers))


if __name__ == "__main__":
    main(Path(sys.argv[1]))
