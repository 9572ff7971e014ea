"""The official client, on the real model where the words matter."""

import openai
import pytest
from api import HELLO
from harness import SMOLLM2

QUESTION = [{"role": "user", "content": "What is the capital of France?"}]


def test_chat_answers_and_ends_its_turn(smollm2):
    reply = smollm2.client().chat.completions.create(
        model=SMOLLM2, messages=QUESTION, temperature=0
    )
    (choice,) = reply.choices
    assert choice.message.role == "assistant"
    assert choice.message.content.startswith("The capital of France is Paris.")
    assert "<|im_end|>" not in choice.message.content
    assert choice.finish_reason == "stop"
    assert reply.model == "SmolLM2-135M-Instruct"
    assert reply.usage.prompt_tokens == 37
    assert reply.usage.total_tokens == 37 + reply.usage.completion_tokens


def test_the_stream_helper_gathers_the_unstreamed_reply(smollm2):
    request = {"model": smollm2.name, "messages": QUESTION, "seed": 7, "n": 2, "max_tokens": 12}
    request |= {"logprobs": True, "top_logprobs": 2}
    completions = smollm2.client().chat.completions
    whole = completions.create(**request)
    with completions.stream(**request, stream_options={"include_usage": True}) as stream:
        stream.until_done()
        gathered = stream.current_completion_snapshot
    for streamed, unstreamed in zip(gathered.choices, whole.choices, strict=True):
        assert streamed.message.content == unstreamed.message.content
        assert streamed.logprobs.content == unstreamed.logprobs.content
        assert streamed.finish_reason == unstreamed.finish_reason
    assert gathered.usage.completion_tokens == whole.usage.completion_tokens


def test_a_returned_message_can_be_sent_back(tiny):
    completions = tiny.client().chat.completions
    request = {"model": tiny.name, "max_tokens": 8, "seed": 1}
    said = completions.create(messages=HELLO, **request).choices[0].message
    plain = {"role": "assistant", "content": said.content}
    replies = [
        completions.create(messages=[*HELLO, message, *HELLO], **request).choices
        for message in (plain, said, said.model_dump())
    ]
    assert replies[0] == replies[1] == replies[2]


@pytest.mark.filterwarnings("ignore:deprecated")
def test_completions_continue_a_text_up_to_a_stop_string(smollm2):
    request = {"model": smollm2.name, "prompt": "1, 2, 3, 4,", "temperature": 0, "stop": ", 8"}
    completions = smollm2.client().completions
    assert completions.create(**request).choices[0].text == " 5, 6, 7"
    parts = [chunk.choices[0] for chunk in completions.create(**request, stream=True)]
    assert "".join(part.text for part in parts) == " 5, 6, 7"
    assert parts[-1].finish_reason == "stop"


def test_models_are_listed_and_found_by_either_name(smollm2):
    models = smollm2.client().models
    (listed,) = models.list()
    assert (listed.id, listed.max_model_len) == ("SmolLM2-135M-Instruct", 8192)
    assert models.retrieve(listed.id) == models.retrieve(SMOLLM2) == listed


def test_refusals_arrive_as_the_clients_exceptions(tiny):
    completions = tiny.client().chat.completions
    with pytest.raises(openai.NotFoundError, match=r"gpt-4o.*llama") as unknown:
        completions.create(model="gpt-4o", messages=HELLO)
    assert unknown.value.code == "model_not_found"
    with pytest.raises(openai.BadRequestError) as invalid:
        completions.create(model=tiny.name, messages=HELLO, temperature=3, stream=True)
    assert invalid.value.param == "temperature"
    assert invalid.value.request_id
