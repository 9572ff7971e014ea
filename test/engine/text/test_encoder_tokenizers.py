"""The ids and types that encoders get equal those of `tokenizers` and `transformers`."""

import base64
import itertools
import json
import shutil
import struct
import unicodedata

import pytest
from sample_strings import CHARACTERS, sample_strings
from text_probe import ModelError, TextError, real_model, write_model
from tokenizers import Tokenizer, models

REAL = {
    "uncased": "Xenova/all-MiniLM-L6-v2",
    "cased": "google-bert/bert-base-multilingual-cased",
    "mpnet": "sentence-transformers/all-mpnet-base-v2",
    "roberta": "FacebookAI/roberta-base",
    "xlm-roberta": "FacebookAI/xlm-roberta-base",
    "t5": "google-t5/t5-small",
}
VOCAB_ONLY = "distilbert/distilbert-base-uncased-finetuned-sst-2-english"
# Unicode has moved these to another category since the tables of `tokenizers` were made.
MOVED = "\u166d\u1734\u1885\u1886"


def whole(tokenizer):
    tokenizer.no_truncation()
    tokenizer.no_padding()
    return tokenizer


def load_both(probe, folder):
    probe.load_encoder(folder)
    text = (folder / "tokenizer.json").read_text()
    reference, model = Tokenizer.from_str(text), json.loads(text)["model"]
    if isinstance(reference.model, models.Unigram):
        # As transformers builds it. The parser of `tokenizers` may miss a score's last bit, which
        # decides between cuts of equal score.
        pieces = [tuple(piece) for piece in model["vocab"]]
        reference.model = models.Unigram(pieces, model["unk_id"], model.get("byte_fallback", False))
    return whole(reference)


def fields_of(kind):
    return json.loads((real_model(REAL[kind]) / "tokenizer.json").read_text())


def assert_equal(probe, reference, *texts):
    expected = reference.encode(*texts)
    assert probe.frame(*texts) == (expected.ids, expected.type_ids), ascii(texts)


def compare(probe, reference, count):
    added = [token.content for token in reference.get_added_tokens_decoder().values()]
    texts = [text for text in sample_strings(count, added[:8]) if set(text).isdisjoint(MOVED)]
    for text in texts:
        assert_equal(probe, reference, text)
    for pair in itertools.pairwise(texts[::10]):
        assert_equal(probe, reference, *pair)


@pytest.mark.parametrize("kind", REAL)
def test_real_tokenizers(probe, kind):
    reference = load_both(probe, real_model(REAL[kind]))
    compare(probe, reference, 2000)
    for unit, times in itertools.product(["a", " ", "-", "世", "\u0323", "ｷﾞ"], [99, 100, 101, 300]):
        assert_equal(probe, reference, unit * times)


@pytest.mark.parametrize("kind", ["uncased", "cased", "xlm-roberta"])
def test_every_old_character_inside_a_word_and_under_an_accent(probe, kind):
    reference = load_both(probe, real_model(REAL[kind]))
    characters = [each for each in CHARACTERS if each not in MOVED]
    for start in range(0, len(characters), 100):
        words = (f"a{each}b {each}\u0301" for each in characters[start : start + 100])
        assert_equal(probe, reference, " ".join(words))


@pytest.mark.parametrize("kind", ["uncased", "t5"])
def test_composed_and_decomposed_text(probe, kind):
    reference = load_both(probe, real_model(REAL[kind]))
    for form, text in itertools.product(["NFC", "NFD", "NFKD"], sample_strings(0)):
        assert_equal(probe, reference, unicodedata.normalize(form, text))


@pytest.mark.timeout(120)
@pytest.mark.parametrize("kind", ["uncased", "t5"])
def test_huge_runs_take_no_quadratic_time(probe, kind):
    """One quadratic step on a megabyte would outlast the test's time limit."""
    reference = load_both(probe, real_model(REAL[kind]))
    for unit in ["e", "\u0307\u0323", "\U000e0100", "\U0001f1e7"]:
        assert_equal(probe, reference, unit * (2**20 // len(unit.encode())))


@pytest.mark.parametrize(
    "change",
    [
        {"clean_text": False},
        {"handle_chinese_chars": False},
        {"strip_accents": False},
        {"strip_accents": True, "lowercase": False},
    ],
    ids=json.dumps,
)
def test_each_option_of_berts_normalizer(probe, tmp_path, change):
    fields = fields_of("cased")
    fields["normalizer"] |= {"lowercase": True} | change
    compare(probe, load_both(probe, write_model(tmp_path, fields)), 300)


@pytest.mark.parametrize(
    "processor", [None, {"type": "BertProcessing", "cls": ["[CLS]", 101], "sep": ["[SEP]", 102]}]
)
def test_other_frames_and_no_decoder(probe, tmp_path, processor):
    fields = fields_of("uncased") | {"post_processor": processor, "decoder": None}
    compare(probe, load_both(probe, write_model(tmp_path, fields)), 100)


def test_unigram_falls_back_to_bytes(probe, tmp_path):
    fields = fields_of("t5") | {"added_tokens": []}
    # Without the lead bytes of most ideographs, which so stay unknown.
    fields["model"]["vocab"] += [[f"<0x{byte:02X}>", 0] for byte in range(256) if byte != 0xE7]
    fields["model"] |= {"type": "Unigram", "byte_fallback": True}
    compare(probe, load_both(probe, write_model(tmp_path, fields)), 500)


def unigram(**fields):
    return {"model": {"type": "Unigram", "vocab": [["a", -1.0], ["aa", -1.5]]} | fields}


def test_without_an_unknown_token_a_strange_character_fails_only_its_text(probe, tmp_path):
    probe.load_encoder(write_model(tmp_path, unigram()))
    with pytest.raises(TextError, match=r"no token for U\+00E9"):
        probe.frame("aéa")
    assert probe.frame("aaaa") == ([1, 1], [0, 0])


def charsmap(data):
    encoded = base64.b64encode(data).decode() if isinstance(data, bytes) else data
    return unigram() | {"normalizer": {"type": "Precompiled", "precompiled_charsmap": encoded}}


def word_piece(**fields):
    usual = {"continuing_subword_prefix": "##", "max_input_chars_per_word": 100, "vocab": {"a": 0}}
    return {"model": {"type": "WordPiece"} | usual | fields}


@pytest.mark.parametrize(
    ("fields", "message"),
    [
        (unigram(vocab=[]), "the vocabulary is empty"),
        (unigram(vocab=[["a"]]), 'expected 2 items in "vocab"'),
        (unigram(unk_id=2), "unk_id is 2, and the vocabulary has 2 tokens"),
        (word_piece(unk_token="[UNK]"), 'lacks its unk_token "[UNK]"'),
        (charsmap("?"), "precompiled_charsmap is damaged"),
        (charsmap(b"\x01"), "precompiled_charsmap is damaged"),
        (charsmap(struct.pack("<II", 8, 0)), "precompiled_charsmap is damaged"),
        (charsmap(struct.pack("<II", 4, 0) + b"\xff"), "precompiled_charsmap is damaged"),
    ],
    ids=lambda value: value if isinstance(value, str) else "",
)
def test_a_broken_file_is_refused(probe, tmp_path, fields, message):
    with pytest.raises(ModelError, match=r"tokenizer\.json: ") as refusal:
        probe.load_encoder(write_model(tmp_path, fields))
    assert message in str(refusal.value)


def test_a_trie_that_points_outside_itself_replaces_nothing(probe, tmp_path):
    probe.load_encoder(write_model(tmp_path, charsmap(struct.pack("<II", 4, 0x7FFFFFFF))))
    assert probe.frame("aa") == ([1], [0])


def vocab_folder(folder, **files):
    for name in ["config.json", "vocab.txt"]:
        shutil.copyfile(real_model(VOCAB_ONLY) / name, folder / name)
    for name, content in files.items():
        (folder / f"{name}.json").write_text(json.dumps(content))
    return folder


ADDED = {"content": "Besançon", "normalized": True, "special": False, "lstrip": False}


@pytest.mark.parametrize(
    "files",
    [
        {},
        {"tokenizer_config": {"do_lower_case": False, "tokenize_chinese_chars": False}},
        {"tokenizer_config": {"strip_accents": False, "tokenizer_class": "BertTokenizerFast"}},
        {"tokenizer_config": {"added_tokens_decoder": {"30522": ADDED}}},
        {"added_tokens": {"camelcase": 30522}, "special_tokens_map": {"cls_token": "[unused5]"}},
    ],
    ids=json.dumps,
)
def test_vocab_txt_gives_what_transformers_makes_of_it(probe, tmp_path, files):
    from transformers import AutoTokenizer

    probe.load_encoder(vocab_folder(tmp_path, **files))
    compare(probe, whole(AutoTokenizer.from_pretrained(tmp_path).backend_tokenizer), 500)


def test_vocab_txt_as_windows_saves_it(probe, tmp_path):
    vocab = vocab_folder(tmp_path) / "vocab.txt"
    vocab.write_bytes(b"\xef\xbb\xbf" + vocab.read_bytes().replace(b"\n", b"\r\n"))
    probe.load_encoder(tmp_path)
    assert probe.frame("[PAD] hello")[0] == [101, 0, 7592, 102]


@pytest.mark.parametrize(
    ("files", "message"),
    [
        ({"tokenizer_config": {"tokenizer_class": "BertJapaneseTokenizer"}}, "BertJapanese"),
        ({"config": {"model_type": "esm"}}, 'model_type is "esm", but only BERT'),
        ({"tokenizer_config": {"sep_token": "</s>"}}, 'vocab.txt: it lacks the sep_token "</s>"'),
    ],
)
def test_a_vocab_txt_of_another_kind_is_refused(probe, tmp_path, files, message):
    with pytest.raises(ModelError, match=message):
        probe.load_encoder(vocab_folder(tmp_path, **files))
