"""The soak's clients: those that check every answer, and those that vanish."""

import contextlib
import socket
import struct
import threading
from collections import Counter
from dataclasses import dataclass

from harness import bearer
from steady_load import PATH, read_answer, varied_requests

TENANTS = ["gold", "silver", "bronze"]


@dataclass
class Question:
    path: str
    body: dict
    is_streamed: bool = False

    def ask(self, node, tenant):
        """What must not change: texts and counts, or a label. The load is too light for a 429."""
        key = bearer(f"{tenant}-key")
        if self.is_streamed:
            body = self.body | {"stream_options": {"include_usage": True}}
            return read_answer(node.stream(self.path, body, key)).content()
        reply = node.post(self.path, self.body, key)
        assert reply.status == 200, reply.body
        answer = reply.json()
        return answer.get("choices") or answer["predictions"]["label"]


def questions(rows):
    long = {"prompt": list(range(10, 250)) * 2}
    requests = varied_requests(16) + varied_requests(8, "split")
    requests += [each | long for each in varied_requests(8, "split")]
    return [
        *(Question(PATH, each, is_streamed=True) for each in requests),
        *(Question(PATH, each) for each in varied_requests(4)),
        *(Question("/serving-endpoints/iris/invocations", {"inputs": [row]}) for row in rows),
    ]


class Clients:
    """Each works in a thread of its own, through the nodes that are not under a fault."""

    def __init__(self, nodes, asked, operator, draw):
        self.nodes = list(nodes)
        self.questions = asked
        self.expected = [each.ask(self.nodes[0], "gold") for each in asked]
        self.draw = draw
        self.counts = Counter()
        self.sent_to = Counter()
        self.faults = []
        self._operator = operator
        self._harms = Counter()
        self._harmed = None
        self._lock = threading.Lock()

    @contextlib.contextmanager
    def avoiding(self, node):
        """What is under way through it meanwhile may be lost with it."""
        self._harmed = node
        self._harms[node.name] += 1
        yield
        self._harmed = None

    @contextlib.contextmanager
    def working(self, askers=6):
        is_over = threading.Event()

        def repeat(step, pause):
            while not is_over.wait(pause):
                self._through_a_node(step)

        steps = [(self._ask, 0.05)] * askers
        steps += [(self._vanish, 0.1), (self._operator.operate, 0.5)]
        threads = [threading.Thread(target=repeat, args=each, daemon=True) for each in steps]
        for thread in threads:
            thread.start()
        try:
            yield
        finally:
            is_over.set()
        for thread in threads:
            thread.join()

    def _count(self, node, outcome):
        with self._lock:
            self.sent_to[node.name] += 1
            self.counts[outcome] += 1

    def _through_a_node(self, step):
        harms = self._harms.copy()
        node = self.draw.choice([each for each in self.nodes if each is not self._harmed])
        try:
            self._count(node, step(node))
        except Exception as error:
            if self._harms[node.name] > harms[node.name]:
                self._count(node, "lost with their ingress")
            else:
                self.faults.append(f"failed at node {node.name}: {error!r:.400}")

    def _ask(self, node):
        index = self.draw.randrange(len(self.questions))
        answer = self.questions[index].ask(node, self.draw.choice(TENANTS))
        if answer != self.expected[index]:
            self.faults.append(f"changed at node {node.name}: {self.questions[index]}: {answer}")
        return "answered"

    def _vanish(self, node):
        request = self.draw.choice(varied_requests(400, self.draw.choice(["chat", "split"])))
        connection = node.send("POST", PATH, request | {"stream": True}, bearer("bronze-key"))
        with contextlib.closing(connection):
            if self.draw.random() < 0.5:
                connection.sock.recv(self.draw.choice([1, 4096]))
            if self.draw.random() < 0.5:
                reset = struct.pack("ii", 1, 0)
                connection.sock.setsockopt(socket.SOL_SOCKET, socket.SO_LINGER, reset)
        return "left by their clients"
