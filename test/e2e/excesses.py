"""For each stated limit on a request, one that is as far past it as the largest body allows."""

import gzip
import json
from dataclasses import dataclass, field

from api import CHAT, COMPLETIONS, HELLO

BODY_BYTES = 16 << 20
SCORING = "/serving-endpoints/iris/invocations"
INFERENCE = "/v2/models/iris/infer"
MANY = "MANY"


@dataclass
class Excess:
    path: str
    # The string MANY in it stands for `item`, repeated until the body is full.
    template: object
    item: str = "0,"
    last: str = "0"
    headers: dict = field(default_factory=dict)
    status: int = 400
    complaint: str = ""

    def body(self):
        if callable(self.template):
            return self.template()
        is_prediction = "iris" in self.path
        text = json.dumps(self.template if is_prediction else {"model": "chat"} | self.template)
        count = (BODY_BYTES - len(text) - len(self.last)) // len(self.item)
        return text.replace(f'"{MANY}"', self.item * count + self.last).encode()


def in_completion(name, value, item="0,", last="0"):
    return Excess(COMPLETIONS, {"prompt": "a", name: value}, item, last)


def long_text(template, path=COMPLETIONS, piece="ab "):
    def body():
        text = json.dumps({"model": "chat"} | template)
        return text.replace(MANY, piece * ((BODY_BYTES - len(text)) // len(piece))).encode()

    return Excess(path, body)


def nested(path):
    depth = BODY_BYTES // 2 - 10
    return Excess(path, lambda: b'{"inputs":%b%b}' % (b"[" * depth, b"]" * depth), complaint="64")


def with_schema(schema):
    wanted = {"type": "json_schema", "json_schema": {"name": "s", "schema": schema}}
    return {"messages": HELLO, "response_format": wanted}


def tensor(**fields):
    return {"inputs": [{"name": "X", "datatype": "FP32", "shape": [1, 4], "data": [0]} | fields]}


TURN = '{"role":"user","content":"a"}'
EXCESSES = {
    "headers": Excess(COMPLETIONS, {}, headers={"Cookie": "a" * 70_000}, status=431),
    "unpacked body": Excess(
        COMPLETIONS,
        lambda: gzip.compress(bytes(1 << 24)) * 64,
        headers={"Content-Encoding": "gzip"},
        status=413,
    ),
    "nesting": nested(COMPLETIONS),
    "prompt as ids": in_completion("prompt", [MANY]),
    "prompt as words": long_text({"prompt": MANY}),
    "prompt as one word": long_text({"prompt": MANY}, piece="a"),
    "prompt as spaces": long_text({"prompt": MANY}, piece=" "),
    "message": long_text({"messages": [{"role": "user", "content": MANY}]}, CHAT),
    "prompts": in_completion("prompt", [MANY], '"a",', '"a"'),
    "choices": in_completion("n", 2**31),
    "stop strings": in_completion("stop", [MANY], '"a",', '"a"'),
    "stop string": long_text({"prompt": "a", "stop": MANY}),
    "stop tokens": in_completion("stop_token_ids", [MANY]),
    "salt": long_text({"prompt": "a", "cache_salt": MANY}),
    "messages": Excess(CHAT, {"messages": [MANY]}, TURN + ",", TURN),
    "parts": Excess(CHAT, {"messages": [{"role": "user", "content": [MANY]}]}, "{},", "{}"),
    "tools": Excess(CHAT, {"messages": HELLO, "tools": [MANY]}, "{},", "{}"),
    "template's variables": Excess(
        CHAT, {"messages": HELLO, "max_tokens": 1, "chat_template_kwargs": {"a": [MANY]}}
    ),
    "schema": Excess(CHAT, with_schema({"enum": [MANY]})),
    "log probabilities": Excess(
        COMPLETIONS, {"prompt": "a", "n": 128, "max_tokens": 4000, "logprobs": 20}
    ),
    "Anthropic's messages": Excess(
        "/v1/messages", {"max_tokens": 1, "messages": [MANY]}, TURN + ",", TURN
    ),
    "Responses' items": Excess("/v1/responses", {"input": [MANY]}, TURN + ",", TURN),
    "row": Excess(SCORING, {"inputs": [[MANY]]}),
    "empty rows": Excess(SCORING, {"inputs": [MANY]}, "[],", "[]"),
    "empty records": Excess(SCORING, {"dataframe_records": [MANY]}, "{},", "{}"),
    "tensor's nesting": nested(SCORING),
    "columns": Excess(
        SCORING, lambda: b"a," * (BODY_BYTES // 2), headers={"Content-Type": "text/csv"}
    ),
    "lines": Excess(
        SCORING, lambda: b"1\n" * (BODY_BYTES // 2), headers={"Content-Type": "text/csv"}
    ),
    "claimed shape": Excess(INFERENCE, tensor(shape=[2**40, 4])),
    "empty shape": Excess(INFERENCE, tensor(shape=[2**60, 0], data=[])),
    "dimensions": Excess(INFERENCE, tensor(shape=[MANY]), "1,", "1"),
}
