"""Whatever a server says, the terminal only shows it. No real node can be made to say all this."""

import json
import re
import threading
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

import pytest
from harness import run_troupe
from terminal import CTRL_U, Terminal

TEXT = "<\x1b]0;title\x07\x1b[2J\x9b31m\r\x08\x7f\u202e>"
SHOWN = r"<\x1b]0;title\x07\x1b[2J\x9b31m\x0d\x08\x7f\u202e>"
FIELDS = "name id node endpoint state model path strategy last_error kind subject message by text"
ENTRY = dict.fromkeys(FIELDS.split(), TEXT) | {"settings": {TEXT: TEXT}}
CHANGE = ENTRY | {"fields": [{"field": TEXT, "from": TEXT, "to": {TEXT: TEXT}}]}
PLAIN = {"name": "plain", "id": "plain", "endpoint": "plain", "state": "ready"}


def event_of(body):
    return f"data: {json.dumps(body)}\n\n".encode()


class Handler(BaseHTTPRequestHandler):
    def do_GET(self):
        route = self.path.split("?")[0].removeprefix("/admin/v1/")
        if route == "tokens":
            self.answer(502, TEXT.encode() + b"\xff")
        elif route == "tenants":
            self.answer(403, {"error": {"message": TEXT}})
        elif route == "cluster" or "/" in route:
            self.answer(200, ENTRY | {"text": f"first\r\n\t{TEXT}\nlast\n"})
        else:
            self.answer(200, [ENTRY, ENTRY | PLAIN])

    def do_POST(self):
        request = self.rfile.read(int(self.headers["Content-Length"]))
        if not self.path.startswith("/v1/chat"):
            self.answer(200, ENTRY | {"changes": [CHANGE]})
            return
        ending = {"choices": [{"finish_reason": "stop"}]}
        if b"fail" in request:
            ending = {"error": {"message": "no replica came"}}
        pieces = [event_of({"choices": [{"delta": {"content": letter}}]}) for letter in TEXT]
        self.answer(200, b"".join(pieces) + (b"" if b"break" in request else event_of(ending)))

    def answer(self, status, body):
        self.send_response(status)
        self.end_headers()
        self.wfile.write(body if isinstance(body, bytes) else json.dumps(body).encode())


@pytest.fixture(scope="module")
def url():
    with ThreadingHTTPServer(("127.0.0.1", 0), Handler) as server:
        threading.Thread(target=server.serve_forever, args=[0.01]).start()
        yield f"http://127.0.0.1:{server.server_port}"
        server.shutdown()


def shell(url, *arguments):
    return run_troupe("shell", "--url", url, *arguments, input="")


@pytest.mark.parametrize(
    "command",
    [
        *["status", "nodes", "endpoints", "replicas", "workers", "tree", "events", "top"],
        *["show plain", "logs plain", "deploy m", "undrain plain", "chat plain hello"],
        *[f"wait '{TEXT}' --timeout 1", "tenants", "capacity", f"'{TEXT}'"],
    ],
)
def test_control_characters_are_spelled_out(url, command):
    result = shell(url, "-c", command)
    said = result.stdout + result.stderr
    assert SHOWN in said
    assert not re.search("[\x00-\x08\x0b-\x1f\x7f-\x9f\u202e]", said)


def test_json_has_the_exact_text_in_plain_ascii(url):
    said = shell(url, "--json", "-c", "chat plain hello").stdout
    assert json.loads(said)["content"] == TEXT
    assert said.isascii()
    assert said.strip().isprintable()


def test_logs_keep_their_lines(url):
    assert shell(url, "-c", "logs plain").stdout == f"first\n\t{SHOWN}\nlast\n"
    assert shell(url, "-c", "logs plain -n 2").stdout == f"\t{SHOWN}\nlast\n"


@pytest.mark.parametrize(
    ("command", "error"),
    [
        ("tokens", r"the server answered 502: .*\\x9b.*\\xff"),
        ("chat plain fail", "no replica came"),
        ("chat plain break", "the answer broke off"),
    ],
)
def test_a_broken_reply_is_a_failure(url, command, error):
    result = shell(url, "-c", command)
    assert result.returncode == 1
    assert re.search(error, result.stderr)


def test_nor_do_the_prompt_completion_and_top_pass_it_on(url, tmp_path):
    with Terminal("shell", "--url", url, env={"XDG_STATE_HOME": tmp_path}) as terminal:
        terminal.wait_for(rf"^{re.escape(SHOWN)}>\Z")
        terminal.type("show \t")
        terminal.wait_for(r"show plain\Z")
        terminal.type(CTRL_U + "top\r")
        terminal.wait_for("q quits")
        for sequence in ["\x1b]", "\x1b[2J", "\x9b", "\u202e"]:
            assert sequence.encode() not in terminal.output
