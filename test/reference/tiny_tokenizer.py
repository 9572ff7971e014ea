"""The byte-level tokenizer of the tiny checkpoints. Ids below 256 are the bytes themselves."""

import json

PAIRS = (
    "Ġ t, h e, Ġt he, i n, Ġ a, e r, o n, r e, Ġ s, a t, e n, Ġ o, Ġ w, i s, o r, i t, a n, "
    "e s, in g, n d, Ġa nd, Ġo f, Ġt o, l l, Ã ©, Ġ Ġ, Ċ Ċ, o u, Ġ i, a r, e d, l e"
)
MERGES = [pair.split() for pair in PAIRS.split(", ")]
SPECIALS = ["<|end|>", "<|turn|>", "<|pad|>"]
END_TOKEN = 256 + len(MERGES)
TOKENS = END_TOKEN + len(SPECIALS)

CHAT_TEMPLATE = (
    "{% for message in messages %}"
    "<|turn|>{{ message.role }}\n{{ message.content }}<|end|>\n"
    "{% endfor %}"
    "{% if add_generation_prompt %}<|turn|>assistant\n{% endif %}"
)


def byte_characters():
    """Byte-level BPE spells a printable byte as itself and counts the others up from U+0100."""
    stand_ins = iter(range(256, 512))
    return [
        chr(byte if chr(byte).isprintable() and byte != ord(" ") else next(stand_ins))
        for byte in range(256)
    ]


def write_tokenizer(folder, chat):
    pieces = byte_characters() + ["".join(pair) for pair in MERGES]
    byte_level = {
        "type": "ByteLevel",
        "add_prefix_space": False,
        "trim_offsets": True,
        "use_regex": True,
    }
    matching = dict.fromkeys(["single_word", "lstrip", "rstrip", "normalized"], False)
    tokenizer = {
        "version": "1.0",
        "added_tokens": [
            {"id": index, "content": content, "special": True} | matching
            for index, content in enumerate(SPECIALS, END_TOKEN)
        ],
        "normalizer": None,
        "pre_tokenizer": byte_level,
        "post_processor": None,
        "decoder": byte_level,
        "model": {
            "type": "BPE",
            "vocab": {piece: index for index, piece in enumerate(pieces)},
            "merges": MERGES,
        },
    }
    config = {"tokenizer_class": "PreTrainedTokenizerFast", "eos_token": SPECIALS[0]}
    if chat:
        config["chat_template"] = CHAT_TEMPLATE
    (folder / "tokenizer.json").write_text(json.dumps(tokenizer))
    (folder / "tokenizer_config.json").write_text(json.dumps(config, indent=2))
