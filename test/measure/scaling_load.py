"""The load of measure_scaling.py: requests at a set rate, whether or not the server keeps up."""

import json
import resource
import select
import socket
import time
from dataclasses import dataclass

# Just under what an ingress takes. A request that finds none free counts as refused.
MOST_CONNECTIONS = 8_000


@dataclass
class Second:
    served: int = 0
    in_time: int = 0
    refused: int = 0
    failed: int = 0
    unsent: int = 0


class OpenLoad:
    """It takes each reply to come in one piece, which small ones do on loopback."""

    def __init__(self, address, path, body, due_seconds=5):
        text = json.dumps(body)
        self.request = (
            f"POST {path} HTTP/1.1\r\nHost: load\r\nContent-Type: application/json\r\n"
            f"Content-Length: {len(text)}\r\n\r\n{text}"
        ).encode()
        self.address = address
        self.due_seconds = due_seconds
        self.poller = select.epoll()
        self.sockets = {}
        self.sent_at = {}
        self.idle = []
        _, most = resource.getrlimit(resource.RLIMIT_NOFILE)
        resource.setrlimit(resource.RLIMIT_NOFILE, (most, most))

    def run(self, phases):
        """Each phase is its seconds and its rate. Returns what happened in each second."""
        seconds = []
        began = time.monotonic()
        for rate in (rate for length, rate in phases for _ in range(length)):
            tally, sent = Second(), 0
            while (elapsed := time.monotonic() - began - len(seconds)) < 1 or sent < rate:
                for _ in range(min(int(elapsed * rate) + 1, rate) - sent):
                    self.send(tally)
                    sent += 1
                time.sleep(0.002)
                self.receive(tally)
            seconds.append(tally)
        for each in self.sockets.values():
            each.close()
        return seconds

    def send(self, tally):
        if not self.idle and len(self.sockets) < MOST_CONNECTIONS:
            opened = socket.create_connection(self.address)
            self.sockets[opened.fileno()] = opened
            self.poller.register(opened, select.EPOLLIN)
            self.idle.append(opened.fileno())
        if not self.idle:
            tally.unsent += 1
            return
        number = self.idle.pop()
        self.sent_at[number] = time.monotonic()
        self.sockets[number].send(self.request)

    def receive(self, tally):
        now = time.monotonic()
        for number, _ in self.poller.poll(0, MOST_CONNECTIONS):
            reply = self.sockets[number].recv(4096)
            sent_at = self.sent_at.pop(number, None)
            if not reply:
                self.sockets.pop(number).close()
                if sent_at is None:
                    self.idle.remove(number)
                    continue
            else:
                self.idle.append(number)
            status = reply[9:12]
            tally.served += status == b"200"
            tally.in_time += status == b"200" and now - sent_at <= self.due_seconds
            tally.refused += status == b"429"
            tally.failed += status not in (b"200", b"429")
