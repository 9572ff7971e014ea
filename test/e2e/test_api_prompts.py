"""How prompts become tokens, and what the model's files add to a request."""

import pytest
from api import (
    AND,
    CHAT,
    COMPLETIONS,
    CONTEXT,
    END,
    HELLO,
    ING,
    PAD,
    THE,
    TURN,
    answer,
    chat,
    completion,
    edited_model,
    refusal,
    saying,
    streamed_texts,
    texts,
)
from harness import Server, tiny_model


def tokenize(server, **fields):
    return answer(server, fields, "/tokenize")["tokens"]


def detokenize(server, tokens):
    return answer(server, {"tokens": tokens}, "/detokenize")["prompt"]


def test_tokenize_answers_as_vllm_does(tiny):
    assert answer(tiny, {"prompt": "A the<|end|>", "return_token_strs": True}, "/tokenize") == {
        "count": 3,
        "max_model_len": CONTEXT,
        "tokens": [65, THE, END],
        "token_strs": ["A", "Ġthe", "<|end|>"],
    }


@pytest.mark.parametrize(
    "text", ["", ' "a"\\ \t\r\n\0\x7f', "नमस्ते 世界 👩‍👩‍👧", "<|im_end|>", "long " * 20_000], ids=len
)
def test_detokenize_undoes_tokenize(smollm2, text):
    assert detokenize(smollm2, tokenize(smollm2, prompt=text)) == text


@pytest.mark.parametrize(
    ("fields", "rendered"),
    [
        ({}, "<|turn|>user\nHello<|end|>\n<|turn|>assistant\n"),
        ({"add_generation_prompt": False}, "<|turn|>user\nHello<|end|>\n"),
        ({"continue_final_message": True}, "<|turn|>user\nHello"),
        (
            {"messages": [{"role": "developer", "content": "{{ 1 }}"}, {"role": "assistant"}]},
            "<|turn|>system\n{{ 1 }}<|end|>\n<|turn|>assistant\n<|end|>\n<|turn|>assistant\n",
        ),
    ],
)
def test_a_chat_is_its_rendered_template(tiny, fields, rendered):
    tokens = tokenize(tiny, **{"messages": HELLO} | fields)
    assert detokenize(tiny, tokens) == rendered
    assert texts(tiny, chat(**fields)) == texts(tiny, completion(prompt=tokens))


def test_prompts_are_texts_or_token_ids_alone_or_in_a_list(tiny):
    first, second = (texts(tiny, completion(prompt=text, n=2)) for text in ("AB", "C the"))
    assert first != second
    for prompt in (["AB"], [65, 66], [[65, 66]]):
        assert texts(tiny, completion(prompt=prompt, n=2)) == first
    for prompt in (["AB", "C the"], [[65, 66], [67, THE]]):
        body = completion(prompt=prompt, n=2)
        assert texts(tiny, body) == streamed_texts(tiny, body) == first + second
        assert answer(tiny, body)["usage"]["prompt_tokens"] == 4


def test_an_answer_of_open_length(tiny):
    assert answer(tiny, completion(max_tokens=None))["usage"]["completion_tokens"] == 16
    reply = answer(tiny, chat(messages=[{"role": "user", "content": "X" * 4050}], max_tokens=None))
    assert reply["usage"]["total_tokens"] == CONTEXT
    assert reply["choices"][0]["finish_reason"] == "length"


def test_a_model_without_a_template_serves_only_completions(serve):
    server = serve(tiny_model("qwen3"))
    refusal(server.post(CHAT, chat()), "no chat template", COMPLETIONS)
    assert texts(server, completion(**saying(THE))) == [" the"]
    # Like real Qwen models, it has more ids than its tokenizer can spell.
    assert texts(server, completion(**saying(295, THE), logprobs=20)) == [" the"]
    refusal(server.post(COMPLETIONS, completion(prompt="")), "empty")


@pytest.fixture(scope="module")
def opinionated(tmp_path_factory):
    """A model whose files set sampling defaults, three end tokens and a start token."""
    start = {"SpecialToken": {"id": "<|pad|>", "type_id": 0}}
    text = {"Sequence": {"id": "A", "type_id": 0}}
    adds_start = {
        "type": "TemplateProcessing",
        "single": [start, text],
        "pair": [start, text],
        "special_tokens": {"<|pad|>": {"id": "<|pad|>", "ids": [PAD], "tokens": ["<|pad|>"]}},
    }
    template = (
        "{{ bos_token }}{{ greeting }}{% for message in messages %}"
        "{% if message.role == 'system' %}{{ raise_exception('No system role here') }}{% endif %}"
        "{{ message.content }}{% endfor %}"
    )
    folder = edited_model(
        tmp_path_factory.mktemp("opinionated"),
        config={"eos_token_id": TURN},
        generation_config={"eos_token_id": [ING, AND], "max_new_tokens": 9} | DEFAULTS,
        tokenizer={"post_processor": adds_start},
        tokenizer_config={"bos_token": "<|pad|>", "chat_template": template},
    )
    with Server(folder) as server:
        yield server


DEFAULTS = {"temperature": 0.6, "top_k": 7, "top_p": 0.8, "repetition_penalty": 1.3}


def test_the_generation_config_gives_defaults_that_a_request_overrides(tiny, opinionated):
    body = completion(prompt=[65], n=8)
    assert texts(opinionated, body) == texts(tiny, body | DEFAULTS) != texts(tiny, body)
    neutral = {"temperature": 1, "top_k": 0, "top_p": 1, "repetition_penalty": 1}
    assert texts(opinionated, body | neutral) == texts(tiny, body)
    assert answer(opinionated, chat(max_tokens=None))["usage"]["completion_tokens"] == 9


@pytest.mark.parametrize("end", [END, TURN, ING, AND])
def test_an_end_token_from_any_file_ends_the_turn(opinionated, end):
    (choice,) = answer(opinionated, chat(**saying(THE, end, 65), ignore_eos=False))["choices"]
    assert (choice["message"]["content"], choice["finish_reason"]) == (" the", "stop")


def test_there_is_one_start_token(opinionated):
    messages = [{"role": "user", "content": "A"}]
    assert tokenize(opinionated, messages=messages) == [PAD, 65]
    assert answer(opinionated, chat(messages=messages))["usage"]["prompt_tokens"] == 2
    assert tokenize(opinionated, prompt="A") == [PAD, 65]
    assert tokenize(opinionated, prompt="A", add_special_tokens=False) == [65]
    start_alone = texts(opinionated, completion(prompt=[PAD]))
    assert texts(opinionated, completion(prompt="", add_special_tokens=False)) == start_alone


def test_an_added_start_token_is_scored_but_not_echoed(opinionated):
    body = completion(prompt="AB", echo=True, logprobs=0, max_tokens=0)
    (choice,) = answer(opinionated, body)["choices"]
    assert choice["text"] == "AB"
    assert choice["logprobs"]["tokens"] == ["<|pad|>", "A", "B"]
    assert choice["logprobs"]["text_offset"] == [0, 0, 1]


def test_the_template_gets_variables_and_can_refuse(opinionated):
    tokens = tokenize(opinionated, messages=HELLO, chat_template_kwargs={"greeting": "Hi. "})
    assert detokenize(opinionated, tokens) == "<|pad|>Hi. Hello"
    reply = opinionated.post(CHAT, chat(messages=[{"role": "system", "content": "A"}]))
    assert refusal(reply, "No system role here")["param"] == "messages"
