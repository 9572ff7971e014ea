"""What is read from the files around tokenizer.json."""

import pytest
from text_probe import ModelError, TextError, real_model, write_model

TOKENIZER = {
    "model": {"type": "BPE", "vocab": {name: i for i, name in enumerate("abcdef")}, "merges": []},
    "decoder": {"type": "ByteLevel"},
}
MESSAGES = [{"role": "user", "content": "hi"}]


@pytest.fixture
def load(probe, tmp_path):
    return lambda **files: probe.load(write_model(tmp_path, TOKENIZER, **files))


def test_a_template_of_many_megabytes_is_not_parsed(load):
    model = load(tokenizer_config={"chat_template": "{{ 1 }}" * 1_000_000})
    assert "the limit is 4194304" in model["why_no_chat"]


def test_the_real_models(probe, smollm2_folder):
    model = probe.load(smollm2_folder)
    assert (model["start_token"], model["end_tokens"], model["why_no_chat"]) == (1, [2], None)
    model = probe.load(real_model("openai-community/gpt2"))
    assert (model["start_token"], model["end_tokens"]) == (50256, [50256])
    with pytest.raises(TextError, match="has no chat template; send a prompt to /v1/completions"):
        probe.render(MESSAGES)


@pytest.mark.parametrize(
    ("files", "end_tokens"),
    [
        ({}, []),
        ({"config": {"eos_token_id": 0}}, [0]),
        ({"config": {"eos_token_id": [3, 1]}}, [1, 3]),
        ({"config": {"eos_token_id": [-1, 6]}}, []),
        ({"generation_config": {"eos_token_id": 2}}, [2]),
        ({"tokenizer_config": {"eos_token": "e"}}, [4]),
        ({"special_tokens_map": {"eos_token": {"content": "f"}}}, [5]),
        (
            {
                "config": {"eos_token_id": 1},
                "generation_config": {"eos_token_id": [2, 1]},
                "tokenizer_config": {"eos_token": {"content": "d"}},
            },
            [1, 2, 3],
        ),
    ],
)
def test_end_tokens_come_from_every_file(load, files, end_tokens):
    assert load(**files)["end_tokens"] == end_tokens


def test_generation_defaults(load):
    settings = {"temperature": 0.5, "top_p": 0.75, "top_k": 20, "repetition_penalty": 1.25}
    model = load(generation_config=settings | {"max_new_tokens": 9})
    assert model.items() >= (settings | {"max_tokens": 9}).items()
    model = load(generation_config={"top_k": 0, "temperature": None, "typical_p": 1.0})
    assert (model["top_k"], model["temperature"], model["max_tokens"]) == (None, 1, None)


@pytest.mark.parametrize(
    ("files", "message"),
    [
        ({"generation_config": {"top_p": 2}}, "top_p is 2, and must be a number from 0 to 1"),
        ({"generation_config": {"num_beams": 4}}, "num_beams is 4, and must be 1 or left out"),
        ({"generation_config": {"suppress_tokens": [5]}}, "suppress_tokens is array"),
        ({"generation_config": []}, "generation_config.json is not a JSON object"),
        ({"config": {"eos_token_id": "2"}}, 'config.json: eos_token_id is "2"'),
        ({"tokenizer_config": {"chat_template": 7}}, "chat_template is 7"),
    ],
)
def test_a_bad_setting_is_refused_by_name(load, files, message):
    with pytest.raises(ModelError, match=message):
        load(**files)


def test_a_deeply_nested_config_does_not_overflow_the_stack(probe, tmp_path):
    folder = write_model(tmp_path, TOKENIZER)
    nested = "[" * 500_000 + "]" * 500_000
    config = f'{{"eos_token_id": 1, "text_config": {{"notes": {nested}}}}}'
    (folder / "config.json").write_text(config)
    assert probe.load(folder)["end_tokens"] == [1]


def test_a_folder_without_a_tokenizer_says_how_to_get_one(probe, tmp_path):
    with pytest.raises(ModelError, match=r"has no tokenizer\.json; transformers writes one"):
        probe.load(tmp_path)


def test_where_the_template_comes_from(probe, load, tmp_path):
    named = [{"name": "tool_use", "template": "tools"}, {"name": "default", "template": "listed"}]
    load(tokenizer_config={"chat_template": named})
    assert (probe.render(MESSAGES), probe.render(MESSAGES, tools=[{}])) == ("listed", "tools")

    load(chat_template={"chat_template": "json"})
    assert probe.render(MESSAGES) == "json"

    (tmp_path / "chat_template.jinja").write_text("file {{ eos_token }}")
    load(tokenizer_config={"eos_token": "a"})
    assert probe.render(MESSAGES) == "file a"

    adapter = write_model(tmp_path / "adapter", TOKENIZER, tokenizer_config={"eos_token": "b"})
    assert probe.load(tmp_path, adapter)["end_tokens"] == [1]
    assert probe.render(MESSAGES) == "file b"

    (adapter / "chat_template.jinja").write_text("adapter")
    probe.load(tmp_path, adapter)
    assert probe.render(MESSAGES) == "adapter"


def test_a_template_that_does_not_parse_rules_out_only_chat(probe, load):
    model = load(tokenizer_config={"chat_template": "{% if %}"})
    assert "does not parse (line 1: " in model["why_no_chat"]
    assert probe.encode("fab") == [5, 0, 1]
