"""Token ids and decoded text equal those of `tokenizers`."""

import json
import random

import pytest
from sample_strings import sample_strings
from text_probe import ModelError, TextError, real_model, write_model
from tokenizers import AddedToken, Tokenizer
from trained_tokenizers import STYLES, trained

REAL = {"smollm2": "HuggingFaceTB/SmolLM2-135M-Instruct", "gpt2": "openai-community/gpt2"}


def load_both(probe, folder):
    probe.load(folder)
    return Tokenizer.from_file(str(folder / "tokenizer.json"))


@pytest.fixture(params=[*REAL, *STYLES])
def reference(request, probe, tmp_path):
    """One kind of tokenizer, which the probe has loaded too."""
    if request.param in REAL:
        return load_both(probe, real_model(REAL[request.param]))
    return load_both(probe, write_model(tmp_path, trained(request.param)))


def compare(probe, reference, count):
    added = [token.content for token in reference.get_added_tokens_decoder().values()]
    for index, text in enumerate(sample_strings(count, added)):
        framed, skip_special = bool(index & 1), bool(index & 2)
        tokens = reference.encode(text, add_special_tokens=framed).ids
        assert probe.encode(text, framed) == tokens, ascii(text)
        assert probe.decode(tokens, skip_special) == reference.decode(tokens, skip_special)


def test_varied_strings(probe, reference):
    compare(probe, reference, 2000)


def test_broken_characters_decode_alike(probe, tmp_path):
    reference = load_both(probe, write_model(tmp_path, trained("qwen")))
    chance = random.Random(0)
    for _ in range(1000):
        tokens = chance.choices(range(400), k=8)
        assert probe.decode(tokens) == reference.decode(tokens)


def test_a_stray_fallback_byte_spares_the_characters_beside_it(probe, tmp_path):
    """`tokenizers` replaces the whole run of bytes, which a stream has by then partly sent."""
    reference = load_both(probe, write_model(tmp_path, trained("sentencepiece")))
    tokens = [reference.token_to_id(f"<0x{byte:02X}>") for byte in "é😀".encode()[:-1]]
    assert probe.decode(tokens) == "é" + 3 * "\ufffd"


def test_long_runs(probe, reference):
    for unit in ["a", " ", "\n", " \n", "7", "A", "世", "!", "<|", "\u0323\u0307"]:
        short = unit * 300 + "x"
        assert probe.encode(short) == reference.encode(short, add_special_tokens=False).ids


@pytest.mark.timeout(120)
@pytest.mark.parametrize("reference", ["smollm2", "qwen", "tekken", "llama2"], indirect=True)
def test_huge_runs_take_no_quadratic_time(probe, reference):
    """One quadratic step on a megabyte would outlast the test's time limit."""
    for unit in ["e", " ", " \n", "A", "<|", "\u0307\u0323"]:
        times = 2**20 // len(unit.encode())
        assert probe.ask(round_trip=unit, times=times) == 2**20


def split(behavior, invert=False, **pattern):
    return {"type": "Split", "pattern": pattern, "behavior": behavior, "invert": invert}


def metaspace(scheme, splits):
    return {"type": "Metaspace", "replacement": "▁", "prepend_scheme": scheme, "split": splits}


BEHAVIORS = ["Removed", "Isolated", "MergedWithPrevious", "MergedWithNext", "Contiguous"]
BYTE_LEVEL = {"type": "ByteLevel", "add_prefix_space": True, "trim_offsets": True}
VARIANTS = [
    *({"normalizer": {"type": form}} for form in ["NFC", "NFD", "NFKC", "NFKD"]),
    *({"normalizer": {"type": kind}} for kind in ["Lowercase", "StripAccents"]),
    *(
        {"normalizer": {"type": "Strip", "strip_left": left, "strip_right": not left}}
        for left in [False, True]
    ),
    {"normalizer": {"type": "Replace", "pattern": {"Regex": r"\s{2,}"}, "content": " "}},
    *({"pre_tokenizer": split(behavior, String="e")} for behavior in BEHAVIORS),
    *(
        {"pre_tokenizer": split(behavior, invert, Regex=r"[aeiou\s]")}
        for behavior in BEHAVIORS
        for invert in [False, True]
    ),
    *({"pre_tokenizer": {"type": "Digits", "individual_digits": each}} for each in [False, True]),
    *(
        dict.fromkeys(["pre_tokenizer", "decoder"], metaspace(scheme, splits))
        for scheme in ["always", "first", "never"]
        for splits in [False, True]
    ),
    {"pre_tokenizer": BYTE_LEVEL},
    {"pre_tokenizer": {"type": "WhitespaceSplit"}},
]


@pytest.mark.parametrize("change", VARIANTS, ids=json.dumps)
def test_each_stage(probe, tmp_path, change):
    compare(probe, load_both(probe, write_model(tmp_path, trained("sentencepiece") | change)), 300)


@pytest.mark.parametrize("fuse", [False, True])
def test_unknown_characters(probe, tmp_path, fuse):
    fields = trained("sentencepiece")
    fields["model"] |= {"byte_fallback": False, "fuse_unk": fuse}
    compare(probe, load_both(probe, write_model(tmp_path, fields)), 300)


@pytest.mark.parametrize("style", ["qwen", "sentencepiece", "llama2"])
@pytest.mark.parametrize("normalized", [False, True])
def test_added_tokens(probe, tmp_path, style, normalized):
    tokenizer = Tokenizer.from_str(json.dumps(trained(style)))
    options = {"<l>": "lstrip", "<r>": "rstrip", "word": "single_word"}
    tokenizer.add_tokens(
        [AddedToken(text, normalized=normalized, **{name: True}) for text, name in options.items()]
    )
    tokenizer.add_tokens([AddedToken("<l><r>", normalized=normalized)])
    compare(probe, load_both(probe, write_model(tmp_path, json.loads(tokenizer.to_str()))), 600)


def test_truncation_and_padding_are_not_applied(probe, tmp_path):
    tokenizer = Tokenizer.from_str(json.dumps(trained("qwen")))
    whole = tokenizer.encode("one two three four").ids
    tokenizer.enable_truncation(2)
    tokenizer.enable_padding(length=64)
    probe.load(write_model(tmp_path, json.loads(tokenizer.to_str())))
    assert probe.encode("one two three four") == whole


SMALL = {
    "model": {"type": "BPE", "vocab": {"a": 0, "b": 1, "ab": 2}, "merges": ["a b"]},
    "decoder": {"type": "ByteLevel"},
}


def model_with(**fields):
    return {"model": SMALL["model"] | fields}


@pytest.mark.parametrize(
    ("change", "message"),
    [
        (model_with(type="WordLevel"), 'model "WordLevel" is not supported'),
        (model_with(type="Word\nPiece"), 'model "Word Piece" is not supported'),
        (model_with(type="x" * 5000), 'xxx..." is not supported'),
        (model_with(dropout=0.1), 'dropout "0.1"'),
        (model_with(end_of_word_suffix="</w>"), 'end_of_word_suffix "</w>"'),
        (model_with(continuing_subword_prefix="##"), 'continuing_subword_prefix "##"'),
        (model_with(merges=["a c"]), "merge 0 uses a token that the vocabulary lacks"),
        (model_with(merges=[["a"]]), "two parts"),
        (model_with(vocab={"a": 0, "b": 0}), "gives id 0 to two tokens"),
        (model_with(vocab={"a": 2**40}), "token id 1099511627776, and the limit is 4194303"),
        (model_with(vocab={"a": -1}), 'expected a token id in "vocab"'),
        (model_with(vocab=[]), 'expected an object in "vocab"'),
        ({"model": None}, '"model" is missing'),
        ({"normalizer": {"type": "Nmt"}}, 'normalizer "Nmt"'),
        ({"pre_tokenizer": {"type": "Whitespace"}}, 'pre_tokenizer "Whitespace"'),
        ({"pre_tokenizer": split("Sideways", String="a")}, 'behavior "Sideways"'),
        ({"pre_tokenizer": split("Isolated", String="")}, "a pattern is empty"),
        ({"pre_tokenizer": split("Isolated", Regex="(")}, "does not compile"),
        ({"pre_tokenizer": split("Isolated", Regex=r"\w+")}, r'syntax "\w"'),
        ({"pre_tokenizer": metaspace("twice", True)}, 'prepend_scheme "twice"'),
        ({"post_processor": {"type": "Sideways"}}, 'post_processor "Sideways"'),
        ({"decoder": {"type": "WordPiece"}}, 'decoder "WordPiece"'),
        ({"decoder": None}, '"decoder" is missing'),
    ],
    ids=lambda value: value[:40] if isinstance(value, str) else "",
)
def test_what_is_not_handled_is_refused_by_name(probe, tmp_path, change, message):
    with pytest.raises(ModelError, match=r"tokenizer\.json: ") as refusal:
        probe.load(write_model(tmp_path, SMALL | change))
    assert message in str(refusal.value)


@pytest.mark.parametrize(
    "content", [b"", b'{"model": {', b'"\xff"', b"[" * 100_000], ids=lambda content: content[:12]
)
def test_a_damaged_file_is_refused(probe, tmp_path, content):
    (write_model(tmp_path, SMALL) / "tokenizer.json").write_bytes(content)
    with pytest.raises(ModelError, match=r"tokenizer\.json is not valid JSON"):
        probe.load(tmp_path)


def test_a_normalizer_that_doubles_its_text_again_and_again_fails_only_that_text(probe, tmp_path):
    doubling = {"type": "Replace", "pattern": {"String": "b"}, "content": "bb"}
    normalizer = {"type": "Sequence", "normalizers": [doubling] * 60}
    probe.load(write_model(tmp_path, SMALL | {"normalizer": normalizer}))
    with pytest.raises(TextError, match="over 32 times as long"):
        probe.encode("b")
    assert len(probe.encode("a")) == 1


def test_a_pattern_that_backtracks_without_end_fails_only_its_text(probe, tmp_path):
    probe.load(
        write_model(tmp_path, SMALL | {"pre_tokenizer": split("Isolated", Regex="(a|aa)+$")})
    )
    with pytest.raises(TextError, match="cannot split the text"):
        probe.encode("a" * 100 + "b")
    assert probe.encode("ab") == [2]
