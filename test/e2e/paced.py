"""What the tests of scaling and rollouts share: an engine of known speed, and steady clients."""

import contextlib
import json
import sys
import threading
from collections import Counter

from harness import BUILD, wait_until

PACED_ENGINE = BUILD.parent / "test" / "support" / "paced_engine.py"
EMBEDDINGS = "/v1/embeddings"


def paced_command(*options):
    return [sys.executable, str(PACED_ENGINE), "{port}", *map(str, options)]


def paced_endpoint(*options, **fields):
    return {
        "name": "paced",
        "model": "inner",
        "runtime": "command",
        "command": paced_command(*options),
        "slots": 5,
        "resources": {"memory": "256MiB"},
    } | fields


def ask(server, name="paced"):
    return server.post(EMBEDDINGS, {"model": name, "input": "x"})


def scaling_of(operator, name="paced"):
    def reported():
        reply = operator.ask("GET", "scaling")
        return reply.status == 200 and [each for each in reply.json() if each["endpoint"] == name]

    return wait_until(reported, "the leader has reported")[-1]


def messages(operator, kind):
    return [each["message"] for each in operator.get(f"events?kind={kind}")]


class Clients:
    """Each asks again as soon as it has its answer. At the end, it asserts that none has failed."""

    def __init__(
        self, server, count, path=EMBEDDINGS, body=None, label=lambda reply: reply["label"]
    ):
        self.answers = Counter()
        self.failed = []
        self._request = path, json.dumps(body or {"model": "paced", "input": "x"})
        self._label = label
        self._stopping = threading.Event()
        self._threads = [threading.Thread(target=self._run, args=(server,)) for _ in range(count)]
        self._lock = threading.Lock()

    def __enter__(self):
        for thread in self._threads:
            thread.start()
        return self

    def __exit__(self, *_):
        self._stopping.set()
        for thread in self._threads:
            thread.join()
        assert self.failed == []

    def sample(self, count):
        """The labels of about the next `count` answers."""
        with self._lock:
            before = self.answers.copy()
        wait_until(
            lambda: self.failed or self._since(before).total() >= count, "clients are answered"
        )
        return self._since(before)

    def _since(self, before):
        with self._lock:
            return self.answers - before

    def _run(self, server):
        with contextlib.closing(server.connect()) as connection:
            while not self._stopping.is_set():
                try:
                    connection.request("POST", *self._request, {"Content-Type": "application/json"})
                    response = connection.getresponse()
                    body = response.read()
                    assert response.status == 200, (response.status, body)
                    with self._lock:
                        self.answers[self._label(json.loads(body))] += 1
                except Exception as error:
                    self.failed.append(repr(error))
                    return
