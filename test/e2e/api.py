"""Requests and checks that the tests of the HTTP API share."""

import json
import shutil

from harness import tiny_model

CHAT = "/v1/chat/completions"
COMPLETIONS = "/v1/completions"

# The tiny models' tokens. Ids below 256 are the bytes themselves.
THE, ING, AND = 258, 274, 276
END, TURN, PAD = 288, 289, 290
VOCABULARY = 291
CONTEXT = 4096
BLOCK_TOKENS = 64

HELLO = [{"role": "user", "content": "Hello"}]


def chat(**fields):
    """A short chat request that always gets the same answer."""
    return {"messages": HELLO, "max_tokens": 12, "seed": 1, "ignore_eos": True} | fields


def completion(**fields):
    """The same for a completion."""
    return {"prompt": "Hello", "max_tokens": 12, "seed": 1, "ignore_eos": True} | fields


def endless(**fields):
    """A completion that no test waits for: half a million tokens."""
    return completion(n=128, max_tokens=4000) | fields


def saying(*tokens):
    """Fields that make a tiny model say these tokens, all different and none in the prompt.

    Each is favoured over the next by more than the model's logits differ, until it has been said.
    """
    assert len(set(tokens)) == len(tokens) <= 5
    return {
        "logit_bias": {str(token): 100 - 18 * place for place, token in enumerate(tokens)},
        "repetition_penalty": 100,
        "temperature": 0,
        "max_tokens": len(tokens),
    }


def path_for(body):
    return CHAT if "messages" in body else COMPLETIONS


def answer(server, body, path=None):
    reply = server.post(path or path_for(body), body)
    assert reply.status == 200, reply.body
    return reply.json()


def text_of(choice):
    if "text" in choice:
        return choice["text"]
    return (choice.get("message") or choice["delta"]).get("content", "")


def texts(server, body):
    return [text_of(choice) for choice in answer(server, body)["choices"]]


def chunks(server, body):
    """All events of a stream, which must end each choice once and then say `[DONE]`."""
    with server.stream(path_for(body), body) as stream:
        *events, last = stream
    assert last == "[DONE]"
    assert len({event["id"] for event in events}) == 1
    for parts in by_choice(events):
        assert [part for part in parts if part["finish_reason"]] == parts[-1:]
    return events


def by_choice(events):
    """The parts of each choice of a stream, by index."""
    parts = {}
    for event in events:
        for part in event["choices"]:
            parts.setdefault(part["index"], []).append(part)
    return [parts[index] for index in range(len(parts))]


def streamed_texts(server, body):
    return ["".join(map(text_of, parts)) for parts in by_choice(chunks(server, body))]


def cached_tokens(reply):
    return reply["usage"]["prompt_tokens_details"]["cached_tokens"]


def refusal(reply, *quoted, status=400):
    """Returns the error, once it has OpenAI's shape and its message has all of `quoted`."""
    assert reply.status == status, reply.body[:500]
    assert reply.headers["content-type"] == "application/json"
    assert reply.headers["x-request-id"]
    error = reply.json()["error"]
    assert error.keys() == {"message", "type", "param", "code"}
    for part in quoted:
        assert str(part) in error["message"], error
    return error


def edited_model(folder, **files):
    """Copies the tiny Llama, and sets fields in its JSON files, which are named without `.json`."""
    shutil.copytree(tiny_model("llama"), folder, dirs_exist_ok=True)
    for name, fields in files.items():
        path = folder / f"{name}.json"
        path.write_text(
            json.dumps((json.loads(path.read_text()) if path.exists() else {}) | fields)
        )
    return folder


def samples(server):
    """Its metrics, by name and labels as the text has them."""
    lines = server.get("/metrics").body.decode().splitlines()
    pairs = (line.rsplit(" ", 1) for line in lines if not line.startswith("#"))
    return {series: float(value) for series, value in pairs}
