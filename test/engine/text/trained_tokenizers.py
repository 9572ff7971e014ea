"""Small tokenizers with the pipelines of the model families, as tokenizer.json's fields."""

import functools
import json

from sample_strings import sample_strings
from tokenizers import (
    AddedToken,
    Regex,
    Tokenizer,
    decoders,
    models,
    normalizers,
    pre_tokenizers,
    processors,
    trainers,
)

CONTRACTION = r"(?i:'s|'t|'re|'ve|'m|'ll|'d)"
LEAD = r"[^\r\n\p{L}\p{N}]?"
PUNCTUATION = r" ?[^\s\p{L}\p{N}]+"
BLANKS = [r"\s*[\r\n]+", r"\s+(?!\S)", r"\s+"]
UPPER = r"[\p{Lu}\p{Lt}\p{Lm}\p{Lo}\p{M}]"
LOWER = r"[\p{Ll}\p{Lm}\p{Lo}\p{M}]"


def train(tokenizer, **options):
    trainer = trainers.BpeTrainer(vocab_size=3000, show_progress=False, **options)
    tokenizer.train_from_iterator(sample_strings(1500, seed=1), trainer)


def start_with(tokenizer, token):
    return processors.TemplateProcessing(
        single=f"{token} $A", special_tokens=[(token, tokenizer.token_to_id(token))]
    )


def byte_level(alternatives, normalizer=None, **options):
    tokenizer = Tokenizer(models.BPE(**options))
    tokenizer.normalizer = normalizer
    tokenizer.pre_tokenizer = pre_tokenizers.Sequence(
        [
            pre_tokenizers.Split(Regex("|".join(alternatives)), "isolated"),
            pre_tokenizers.ByteLevel(add_prefix_space=False, use_regex=False),
        ]
    )
    tokenizer.decoder = decoders.ByteLevel()
    train(tokenizer, initial_alphabet=pre_tokenizers.ByteLevel.alphabet())
    return tokenizer


def llama3():
    words = [CONTRACTION, LEAD + r"\p{L}+", r"\p{N}{1,3}", PUNCTUATION + r"[\r\n]*"]
    tokenizer = byte_level(words + BLANKS, ignore_merges=True)
    tokenizer.add_special_tokens(["<|begin_of_text|>", "<|eot_id|>", "<|start_header_id|>"])
    tokenizer.post_processor = processors.Sequence(
        [processors.ByteLevel(), start_with(tokenizer, "<|begin_of_text|>")]
    )
    fields = json.loads(tokenizer.to_str())
    # As in Llama 3, some words are then tokens that no merge leads to.
    del fields["model"]["merges"][-500:]
    return fields


def qwen():
    words = [CONTRACTION, LEAD + r"\p{L}+", r"\p{N}", PUNCTUATION + r"[\r\n]*"]
    tokenizer = byte_level(words + BLANKS, normalizers.NFC())
    tokenizer.add_special_tokens(["<|endoftext|>", "<|im_start|>", "<|im_end|>"])
    tokenizer.add_tokens([AddedToken(text, normalized=False) for text in ["<think>", "</think>"]])
    return json.loads(tokenizer.to_str())


def tekken():
    """Mistral's byte-level kind, which splits words where their case changes."""
    words = [f"{LEAD}{UPPER}*{LOWER}+", f"{LEAD}{UPPER}+{LOWER}*", r"\p{N}"]
    tokenizer = byte_level([*words, PUNCTUATION + r"[\r\n/]*", *BLANKS], ignore_merges=True)
    tokenizer.add_special_tokens(["<s>", "</s>", "[INST]", "[/INST]"])
    tokenizer.post_processor = start_with(tokenizer, "<s>")
    return json.loads(tokenizer.to_str())


def sentencepiece():
    """Mistral 7B's kind. Rare characters have no token, and fall back to bytes."""
    tokenizer = Tokenizer(models.BPE(unk_token="<unk>", fuse_unk=True, byte_fallback=True))
    tokenizer.pre_tokenizer = pre_tokenizers.Metaspace()
    specials = ["<unk>", "<s>", "</s>"]
    byte_tokens = [f"<0x{byte:02X}>" for byte in range(256)]
    train(tokenizer, special_tokens=specials + byte_tokens, limit_alphabet=300)
    tokenizer.pre_tokenizer = pre_tokenizers.Metaspace(prepend_scheme="first", split=False)
    tokenizer.post_processor = start_with(tokenizer, "<s>")
    tokenizer.decoder = decoders.Sequence(
        [
            decoders.Replace("▁", " "),
            decoders.ByteFallback(),
            decoders.Fuse(),
            decoders.Strip(" ", left=1),
        ]
    )
    fields = json.loads(tokenizer.to_str())
    del fields["added_tokens"][len(specials) :]
    return fields


def llama2():
    """The older form of the same: the normalizer marks spaces, and merges are single strings."""
    fields = trained("sentencepiece")
    fields["pre_tokenizer"] = None
    fields["normalizer"] = {
        "type": "Sequence",
        "normalizers": [
            {"type": "Prepend", "prepend": "▁"},
            {"type": "Replace", "pattern": {"String": " "}, "content": "▁"},
        ],
    }
    fields["model"]["merges"] = [" ".join(pair) for pair in fields["model"]["merges"]]
    return fields


STYLES = {style.__name__: style for style in [llama3, qwen, tekken, sentencepiece, llama2]}


@functools.cache
def trained_text(style):
    return json.dumps(STYLES[style]())


def trained(style):
    """A copy, which the caller may change."""
    return json.loads(trained_text(style))
