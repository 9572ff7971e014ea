"""Sampling fields and log probabilities, checked against the model's own distribution."""

import math
from collections import Counter

import pytest
from api import (
    AND,
    BLOCK_TOKENS,
    ING,
    THE,
    VOCABULARY,
    answer,
    by_choice,
    cached_tokens,
    chat,
    chunks,
    completion,
    saying,
    texts,
)


def scored(server, **fields):
    """The tokens of each choice of a chat, with their 20 likeliest alternatives."""
    reply = answer(server, chat(logprobs=True, top_logprobs=20, **fields))
    return [choice["logprobs"]["content"] for choice in reply["choices"]]


def first_draws(server, **fields):
    """How often each token begins 128 choices, and the probabilities of the likeliest."""
    firsts = [tokens[0] for tokens in scored(server, n=128, max_tokens=1, **fields)]
    likeliest = {top["token"]: math.exp(top["logprob"]) for top in firsts[0]["top_logprobs"]}
    return Counter(first["token"] for first in firsts), likeliest


@pytest.mark.parametrize("seed", [0, -1, 2**64 - 1])
def test_a_seed_fixes_choices_that_differ_from_each_other(tiny, seed):
    reply = answer(tiny, chat(n=4, seed=seed))
    assert [choice["index"] for choice in reply["choices"]] == [0, 1, 2, 3]
    four = [choice["message"]["content"] for choice in reply["choices"]]
    assert len(set(four)) == 4
    assert texts(tiny, chat(n=4, seed=seed)) == four
    assert texts(tiny, chat(seed=seed)) == four[:1]
    assert texts(tiny, chat(seed=5)) != four[:1]
    assert reply["usage"]["prompt_tokens"] == answer(tiny, chat())["usage"]["prompt_tokens"]
    assert reply["usage"]["completion_tokens"] == 4 * 12


def test_requests_without_a_seed_differ(tiny):
    body = chat(seed=None, max_tokens=64, temperature=2)
    assert texts(tiny, body) != texts(tiny, body)


@pytest.mark.parametrize(
    "fields",
    [
        {"temperature": 0},
        {"temperature": 1e-6},
        {"temperature": 1e-44},
        {"top_k": 1},
        {"top_p": 0},
        {"top_p": 1e-30},
        {"min_p": 1},
    ],
    ids=str,
)
def test_ways_to_ask_for_the_likeliest_token(tiny, fields):
    (tokens,) = scored(tiny, **fields)
    assert [token["logprob"] for token in tokens] == [
        token["top_logprobs"][0]["logprob"] for token in tokens
    ]


def test_top_k_keeps_that_many_tokens(tiny):
    drawn, likeliest = first_draws(tiny, top_k=3)
    assert drawn.keys() == set(list(likeliest)[:3])


def test_top_p_keeps_the_fewest_tokens_that_reach_it(tiny):
    first, second, third, *_ = first_draws(tiny)[1].values()
    drawn, likeliest = first_draws(tiny, top_p=first + second + third / 2)
    assert drawn.keys() == set(list(likeliest)[:3])


def test_min_p_is_relative_to_the_likeliest_token(tiny):
    first, _, third, fourth, *_ = first_draws(tiny)[1].values()
    drawn, likeliest = first_draws(tiny, min_p=(third + fourth) / 2 / first)
    assert drawn.keys() == set(list(likeliest)[:3])


@pytest.mark.parametrize("temperature", [0.3, 1, 2])
def test_temperature_sets_the_odds(tiny, temperature):
    drawn, likeliest = first_draws(tiny, top_k=20, temperature=temperature)
    weights = [probability ** (1 / temperature) for probability in likeliest.values()]
    share = weights[0] / sum(weights)
    deviation = math.sqrt(128 * share * (1 - share))
    assert drawn[next(iter(likeliest))] == pytest.approx(128 * share, abs=3 * deviation + 1)


@pytest.mark.parametrize(("presence", "frequency"), [(0.5, 0), (0, 0.3), (-1, 0.4)])
def test_penalties_are_subtracted_from_the_tokens_said(tiny, presence, frequency):
    fields = {"temperature": 0, "max_tokens": 40}
    (tokens,) = scored(tiny, presence_penalty=presence, frequency_penalty=frequency, **fields)
    assert [tokens] != scored(tiny, **fields)
    said = Counter()

    def penalized(entry):
        count = said[entry["token"]]
        return entry["logprob"] - presence * (count > 0) - frequency * count

    for token in tokens:
        assert penalized(token) >= max(map(penalized, token["top_logprobs"])) - 1e-4
        said[token["token"]] += 1


def test_logit_bias_forces_and_bans(tiny):
    assert texts(tiny, completion(logit_bias={ord("Z"): 100})) == ["Z" * 12]
    all_but_two = dict.fromkeys(set(range(VOCABULARY)) - set(b"XY"), -100)
    assert set("".join(texts(tiny, completion(logit_bias=all_but_two, n=16)))) == {"X", "Y"}


def test_repetition_penalty_counts_the_prompt_too(tiny):
    assert texts(tiny, completion(**saying(THE, ING, AND))) == [" theing and"]
    fields = saying(THE, ING, AND) | {"max_tokens": 2}
    assert texts(tiny, completion(prompt=[ING], **fields)) == [" the and"]


def test_chat_logprobs_hold_the_true_bytes(tiny):
    body = chat(**saying(*"é".encode(), THE), logprobs=True)
    tokens = answer(tiny, body)["choices"][0]["logprobs"]["content"]
    assert [bytes(token["bytes"]) for token in tokens] == [b"\xc3", b"\xa9", b" the"]
    assert [token["token"] for token in tokens] == [r"\xc3", r"\xa9", " the"]
    assert all(token["top_logprobs"] == [] and token["logprob"] < 0 for token in tokens)
    (parts,) = by_choice(chunks(tiny, body))
    scored_parts = [part["logprobs"]["content"] for part in parts if part["logprobs"]]
    assert scored_parts == [tokens[:2], tokens[2:]]


def test_logprobs_are_the_models_own(tiny):
    (plain,) = scored(tiny, max_tokens=1)
    (bent,) = scored(tiny, max_tokens=1, temperature=0.2, top_k=2, logit_bias={THE: 50})
    assert bent[0]["top_logprobs"] == plain[0]["top_logprobs"]


def test_logprobs_leave_out_a_stop_string(tiny):
    body = completion(**saying(THE, ING, AND), stop="ing a", logprobs=0)
    assert answer(tiny, body)["choices"][0]["logprobs"]["tokens"] == [" the"]


def test_completion_logprobs_count_offsets_in_characters(tiny):
    body = completion(prompt="é€", **saying(THE, ING), echo=True, logprobs=2)
    (choice,) = answer(tiny, body)["choices"]
    assert choice["text"] == "é€ theing"
    logprobs = choice["logprobs"]
    assert logprobs["tokens"] == ["é", r"bytes:\xe2", r"bytes:\x82", r"bytes:\xac", " the", "ing"]
    assert logprobs["text_offset"] == [0, 1, 1, 1, 2, 6]
    assert logprobs["token_logprobs"][0] is logprobs["top_logprobs"][0] is None
    for place in range(1, 6):
        alternatives = logprobs["top_logprobs"][place]
        assert len(alternatives) in {2, 3}
        assert alternatives[logprobs["tokens"][place]] == logprobs["token_logprobs"][place]
    (parts,) = by_choice(chunks(tiny, body))
    for name, values in logprobs.items():
        assert [value for part in parts for value in part["logprobs"][name]] == values


def test_echo_scores_every_token_of_a_cached_prompt(tiny):
    prompt = [32 + place * 7 % 90 for place in range(4 * BLOCK_TOKENS + 5)]
    body = completion(prompt=prompt, echo=True, logprobs=1, max_tokens=0)
    first = answer(tiny, body)
    assert cached_tokens(answer(tiny, completion(prompt=prompt))) == 4 * BLOCK_TOKENS
    assert answer(tiny, body)["choices"] == first["choices"]
    assert len(first["choices"][0]["logprobs"]["token_logprobs"]) == len(prompt)
    assert first["choices"][0]["text"] == bytes(prompt).decode()
    assert first["usage"]["completion_tokens"] == 0


def test_a_token_scores_the_same_generated_and_echoed(tiny):
    said = [THE, ING, AND]
    generated = answer(tiny, completion(prompt=[72], **saying(*said), echo=True, logprobs=5))
    echoed = answer(tiny, completion(prompt=[72, *said], max_tokens=0, echo=True, logprobs=5))
    assert generated["choices"] == echoed["choices"]
