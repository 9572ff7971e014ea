"""A server that stands for a user's own engine. It speaks just enough of both protocols.

It answers with what it was sent, unless the prompt is one of the orders in `obey`.
"""

import json
import os
import subprocess
import sys
import threading
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from typing import Any

USAGE = {
    "prompt_tokens": 11,
    "completion_tokens": 7,
    "prompt_tokens_details": {"cached_tokens": 3},
}
JSON_LENGTH = "Inference-Header-Content-Length"
FOREVER = threading.Event()


class State:
    is_stuck = False
    is_broken = False
    held: set[int] = set()  # noqa: RUF012 (there is one state for the process)
    most_held = 0
    probes = 0
    released = threading.Event()
    may_go_on = threading.Semaphore(0)


class Handler(BaseHTTPRequestHandler):
    protocol_version = "HTTP/1.1"
    disable_nagle_algorithm = True

    def log_message(self, *_: Any) -> None:
        pass

    def reply(self, status: int, body: Any, binary: bytes = b"") -> None:
        text = json.dumps(body).encode()
        self.send_response(status)
        self.send_header("Content-Length", str(len(text + binary)))
        if binary:
            self.send_header(JSON_LENGTH, str(len(text)))
        self.end_headers()
        self.wfile.write(text + binary)

    def begin_stream(self) -> None:
        self.send_response(200)
        self.send_header("Connection", "close")
        self.end_headers()

    def event(self, data: Any) -> None:
        self.wfile.write(f": a comment\r\ndata: {json.dumps(data)}\r\n\r\n".encode())

    def do_GET(self) -> None:
        if self.path == "/release":
            State.released.set()
        if self.path == "/go-on":
            State.may_go_on.release()
        state = {"held": len(State.held), "most_held": State.most_held, "probes": State.probes}
        self.reply(200, {"name": "inner", "path": self.path, **state})

    def do_POST(self) -> None:
        body = self.rfile.read(int(self.headers["Content-Length"]))
        length = int(self.headers.get(JSON_LENGTH, len(body)))
        request = json.loads(body[:length])
        if State.is_stuck:
            FOREVER.wait()
        if State.is_broken:
            self.reply(500, {"error": "broken"})
        elif self.path.endswith("/infer"):
            self.reply(200, {"model_name": "inner", "outputs": request["inputs"]}, body[length:])
        elif self.path == "/v1/chat/completions":
            State.probes += 1
            self.reply(200, {})
        elif not self.obey(str(request.get("prompt"))):
            self.answer(request)

    def answer(self, request: Any) -> None:
        seen = {"request": request, "headers": dict(self.headers), "arguments": sys.argv[1:]}
        whole = {"model": request["model"], "choices": [{"text": "a"}], "seen": seen}
        if not request.get("stream"):
            self.reply(200, whole | {"usage": USAGE})
            return
        self.begin_stream()
        self.event(whole | {"usage": None})
        if request["stream_options"]["include_usage"]:
            self.event({"model": request["model"], "choices": [], "usage": USAGE})
        self.wfile.write(b"data: [DONE]\n\n")

    def hold(self) -> None:
        """Until it is released, or its client leaves."""
        State.held.add(id(self))
        State.most_held = max(State.most_held, len(State.held))
        self.connection.settimeout(0.01)
        while not State.released.is_set():
            try:
                if not self.connection.recv(1):
                    break
            except TimeoutError:
                pass
        self.connection.settimeout(None)
        State.held.remove(id(self))

    def obey(self, order: str) -> bool:
        """Returns whether it has answered."""
        verb, _, rest = order.partition(" ")
        if verb == "status":
            message = f"as ordered by {self.headers['Authorization']}"
            self.reply(int(rest), {"error": {"message": message}})
        elif verb in ("cut", "fail-in-stream"):
            self.begin_stream()
            self.event({"choices": [{"text": "a"}]})
            State.may_go_on.acquire()
            if verb == "fail-in-stream":
                self.event({"error": {"message": "as ordered", "code": 500}})
        elif verb == "hold":
            self.hold()
        elif verb == "crash":
            os.abort()
        State.is_stuck |= verb == "stick"
        State.is_broken |= verb == "break"
        return verb in ("status", "cut", "fail-in-stream")


if __name__ == "__main__":
    # Real engines have processes of their own too.
    subprocess.Popen(["sleep", "600"])
    ThreadingHTTPServer.request_queue_size = 128
    ThreadingHTTPServer(("127.0.0.1", int(sys.argv[1])), Handler).serve_forever()
