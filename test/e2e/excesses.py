"""For each stated limit on a request, one that is as far past it as the largest body allows."""

import contextlib
import gzip
import json
from dataclasses import dataclass, field

import psutil
from api import CHAT, COMPLETIONS, HELLO
from classic_models import classifier
from cluster import Cluster, tiny_endpoint
from harness import ADMIN_TOKEN, SANITIZED, bearer
from vision_models import chat_about, data_url, image_part, tiny_smolvlm

SPARE_BYTES = 768 << 20
BODY_BYTES = 16 << 20
SCORING = "/serving-endpoints/iris/invocations"
INFERENCE = "/v2/models/iris/infer"
MANY = "MANY"


@dataclass
class Excess:
    path: str
    # The string MANY in it stands for `item`, repeated until the body is full.
    template: object
    # Words of the refusal, which show that it is this limit's.
    complaint: str
    item: str = "0,"
    last: str = "0"
    headers: dict = field(default_factory=dict)
    status: int = 400

    def body(self):
        if callable(self.template):
            return self.template()
        is_prediction = "iris" in self.path
        text = json.dumps(self.template if is_prediction else {"model": "chat"} | self.template)
        count = (BODY_BYTES - len(text) - len(self.last)) // len(self.item)
        return text.replace(f'"{MANY}"', self.item * count + self.last).encode()


def in_completion(name, value, complaint, item="0,", last="0"):
    return Excess(COMPLETIONS, {"prompt": "a", name: value}, complaint, item, last)


def long_text(template, complaint, path=COMPLETIONS, piece="ab "):
    def body():
        text = json.dumps({"model": "chat"} | template)
        return text.replace(MANY, piece * ((BODY_BYTES - len(text)) // len(piece))).encode()

    return Excess(path, body, complaint)


def many_turns(path, template):
    turn = '{"role":"user","content":"a"}'
    return Excess(path, template, "limit of 16384", turn + ",", turn)


def nested(path):
    depth = BODY_BYTES // 2 - 10
    return Excess(path, lambda: b'{"inputs":%b%b}' % (b"[" * depth, b"]" * depth), "64 levels")


def with_schema(schema):
    wanted = {"type": "json_schema", "json_schema": {"name": "s", "schema": schema}}
    return {"messages": HELLO, "response_format": wanted}


def tensor(**fields):
    return {"inputs": [{"name": "X", "datatype": "FP32", "shape": [1, 4], "data": [0]} | fields]}


def table(piece, complaint):
    headers = {"Content-Type": "text/csv"}
    return Excess(SCORING, lambda: piece * (BODY_BYTES // 2), complaint, headers=headers)


def pictures(name, count, complaint):
    def body():
        return json.dumps(chat_about(*[image_part(data_url(name))] * count, model="eyes")).encode()

    return Excess(CHAT, body, complaint)


def many_biases():
    biases = dict.fromkeys(range(BODY_BYTES // 14), 0)
    return json.dumps({"model": "chat", "prompt": "a", "logit_bias": biases}).encode()


CONTEXT = "maximum context length"
EXCESSES = {
    "headers": Excess(COMPLETIONS, {}, "65536 bytes", headers={"Cookie": "a" * 70_000}, status=431),
    "unpacked body": Excess(
        COMPLETIONS,
        lambda: gzip.compress(bytes(1 << 24)) * 64,
        "16777216 bytes",
        headers={"Content-Encoding": "gzip"},
        status=413,
    ),
    "admin's body": Excess(
        "/admin/v1/apply",
        {"endpoints": [MANY]},
        "2097152 bytes",
        headers=bearer(ADMIN_TOKEN),
        status=413,
    ),
    "admin's unpacked body": Excess(
        "/admin/v1/apply",
        lambda: gzip.compress(bytes(1 << 24)) * 64,
        "2097152 bytes",
        headers=bearer(ADMIN_TOKEN) | {"Content-Encoding": "gzip"},
        status=413,
    ),
    "nesting": nested(COMPLETIONS),
    "prompt as ids": in_completion("prompt", [MANY], CONTEXT),
    "prompt as words": long_text({"prompt": MANY}, CONTEXT),
    "prompt as one word": long_text({"prompt": MANY}, CONTEXT, piece="a"),
    "prompt as spaces": long_text({"prompt": MANY}, CONTEXT, piece=" "),
    "message": long_text({"messages": [{"role": "user", "content": MANY}]}, CONTEXT, CHAT),
    "prompts": in_completion("prompt", [MANY], "limit of 128", '"a",', '"a"'),
    "choices": in_completion("n", 2**31, "from 1 to 128"),
    "stop strings": in_completion("stop", [MANY], "limit of 32", '"a",', '"a"'),
    "stop string": long_text({"prompt": "a", "stop": MANY}, "limit of 1024"),
    "stop tokens": in_completion("stop_token_ids", [MANY], "limit of 256"),
    "biases": Excess(COMPLETIONS, many_biases, "limit of 4096"),
    "salt": long_text({"prompt": "a", "cache_salt": MANY}, "limit of 1024"),
    "messages": many_turns(CHAT, {"messages": [MANY]}),
    "parts": Excess(
        CHAT, {"messages": [{"role": "user", "content": [MANY]}]}, "limit of 1024", "{},", "{}"
    ),
    "tools": Excess(CHAT, {"messages": HELLO, "tools": [MANY]}, "limit of 512", "{},", "{}"),
    "template's variables": Excess(
        CHAT,
        {"messages": HELLO, "max_tokens": 1, "chat_template_kwargs": {"a": [MANY]}},
        "1000000 values",
    ),
    "schema": Excess(CHAT, with_schema({"enum": [MANY]}), "limit of 262144"),
    "log probabilities": Excess(
        COMPLETIONS,
        {"prompt": "a", "n": 128, "max_tokens": 4000, "logprobs": 20},
        "limit of 4000000",
    ),
    "pixels": pictures("vast.png", 1, "9000 by 9000 pixels"),
    "pictures": pictures("one-pixel.png", 1024, CONTEXT),
    "Anthropic's messages": many_turns("/v1/messages", {"max_tokens": 1, "messages": [MANY]}),
    "Responses' items": many_turns("/v1/responses", {"input": [MANY]}),
    "row": Excess(SCORING, {"inputs": [[MANY]]}, "takes [-1, 4]"),
    "empty rows": Excess(SCORING, {"inputs": [MANY]}, "takes [-1, 4]", "[],", "[]"),
    "empty records": Excess(SCORING, {"dataframe_records": [MANY]}, "no rows", "{},", "{}"),
    "tensor's nesting": nested(SCORING),
    "columns": table(b"a,", "65536 columns"),
    "lines": table(b"1\n", "has 1 column"),
    "claimed shape": Excess(INFERENCE, tensor(shape=[2**40, 4]), "16777216 elements"),
    "empty shape": Excess(INFERENCE, tensor(shape=[2**60, 0], data=[]), "16777216 elements"),
    "dimensions": Excess(INFERENCE, tensor(shape=[MANY]), "up to 32 sizes", "1,", "1"),
}


@contextlib.contextmanager
def capped_node(folder):
    """It has an endpoint for each kind of excess, and `nowhere`, which has no replica."""
    iris = {"name": "iris", "model": classifier(folder).path}
    endpoints = [
        tiny_endpoint(),
        iris,
        {"name": "eyes", "model": tiny_smolvlm()},
        iris | {"name": "nowhere", "node_labels": {"zone": "none"}},
    ]
    # The cap is on mapped memory, which jemalloc would otherwise keep from one request to the next.
    frugal = {"MALLOC_CONF": "retain:false,dirty_decay_ms:0"}
    with Cluster({"a": {"controller": True}}, endpoints, env=frugal) as cluster:
        node = cluster.start()["a"]
        process = psutil.Process(node.process.pid)
        # A sanitizer's allocator holds on to what is freed.
        if not SANITIZED:
            process.rlimit(psutil.RLIMIT_DATA, (process.memory_info().data + SPARE_BYTES,) * 2)
        yield node
