"""Streams requests without pause, and holds each answer against that of an undisturbed run."""

import itertools
import threading
import time
from collections import defaultdict
from dataclasses import dataclass

from harness import wait_until

PATH = "/v1/completions"


def varied_requests(max_tokens, model="chat"):
    """Greedy, sampled, and with several choices."""
    common = {"model": model, "max_tokens": max_tokens, "ignore_eos": True}
    return [
        common | {"prompt": "The river", "temperature": 0},
        common | {"prompt": "Once upon a time", "seed": 1, "top_p": 0.9},
        common | {"prompt": "In the beginning", "seed": 2, "n": 2},
        common | {"prompt": "To make bread,", "seed": 3, "frequency_penalty": 0.5},
    ]


@dataclass
class Answer:
    texts: dict
    endings: list
    usage: list
    # In seconds, after the first event.
    longest_pause: float

    def content(self):
        return self.texts, sorted(self.endings), self.usage


def read_answer(stream):
    answer = Answer(defaultdict(str), [], [], 0.0)
    last = None
    with stream:
        for event in stream:
            now = time.monotonic()
            answer.longest_pause = max(answer.longest_pause, now - (last or now))
            last = now
            if event == "[DONE]":
                return answer
            assert "error" not in event, event
            for choice in event["choices"]:
                answer.texts[choice["index"]] += choice["text"]
                if choice["finish_reason"]:
                    answer.endings.append((choice["index"], choice["finish_reason"]))
            if usage := event.get("usage"):
                answer.usage.append((usage["prompt_tokens"], usage["completion_tokens"]))
    raise AssertionError("the stream ended without [DONE]")


def open_stream(ingress, request):
    return ingress.stream(PATH, request | {"stream_options": {"include_usage": True}})


class SteadyLoad:
    """As a context manager, it asserts at the end that no request failed and no answer changed."""

    def __init__(self, ingresses, requests, clients=4):
        self.requests = requests
        self.expected = [read_answer(open_stream(ingresses[0], each)) for each in requests]
        # Clients take the next request to one of these. A test may change the list.
        self.ingresses = list(ingresses)
        self.failed = []
        self.changed = []
        self._finished = [0] * clients
        self._stopping = threading.Event()
        self._threads = [
            threading.Thread(target=self._run, args=(n,), daemon=True) for n in range(clients)
        ]

    def __enter__(self):
        for thread in self._threads:
            thread.start()
        return self

    def __exit__(self, error, *_):
        self.stop(wait=error is None)
        assert (self.failed, self.changed) == ([], [])

    def stop(self, wait=True):
        self._stopping.set()
        for thread in self._threads if wait else []:
            thread.join()

    def count(self):
        return sum(self._finished)

    def wait_for_each_client(self):
        """Until every request that is now under way has ended."""
        before = list(self._finished)
        wait_until(
            lambda: all(now > then for now, then in zip(self._finished, before, strict=True)),
            "each client has had another answer",
        )

    def _run(self, client):
        for turn in itertools.count(client):
            if self._stopping.is_set():
                return
            index = turn % len(self.requests)
            ingresses = self.ingresses
            try:
                stream = open_stream(ingresses[client % len(ingresses)], self.requests[index])
                if (answer := read_answer(stream)).content() != self.expected[index].content():
                    self.changed.append(answer)
            except Exception as error:
                self.failed.append(repr(error))
                self._stopping.wait(0.1)
            self._finished[client] += 1
