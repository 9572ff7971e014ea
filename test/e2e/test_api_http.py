"""What HTTP libraries put on the wire, sent over raw sockets."""

import gzip
import http.client
import json
import socket
import zlib
from contextlib import closing

import pytest
from api import COMPLETIONS, completion, refusal, texts
from harness import PATIENCE, Reply

BODY_LIMIT = 16 << 20
TEXT = '{"prompt": "Zoë"}'
BODY = TEXT.encode()
TOKENS = list("Zoë".encode())
HEALTH = b"GET /health HTTP/1.1\r\nHost: a\r\n\r\n"


class Wire:
    """One connection, on which replies are read in turn."""

    def __init__(self, server):
        self.socket = socket.create_connection(server.address, PATIENCE)
        self.socket.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
        self.received = self.socket.makefile("rb")
        self.send = self.socket.sendall

    def close(self):
        self.received.close()
        self.socket.close()

    def read_head(self):
        status = int(self.received.readline().split()[1])
        return Reply(status, http.client.parse_headers(self.received), b"")

    def read(self):
        reply = self.read_head()
        reply.body = self.received.read(int(reply.headers["content-length"]))
        return reply

    def ask(self, request):
        self.send(request)
        return self.read()

    def is_closed(self):
        return self.received.read() == b""


@pytest.fixture
def wire(tiny):
    connection = Wire(tiny)
    yield connection
    connection.close()


def head(*headers, target="/tokenize", version="1.1"):
    return "\r\n".join([f"POST {target} HTTP/{version}", "Host: a", *headers, "", ""]).encode()


def post(body, *headers, **options):
    return head(f"Content-Length: {len(body)}", *headers, **options) + body


def chunked(*pieces):
    framed = b"".join(b"%x\r\n%b\r\n" % (len(piece), piece) for piece in [*pieces, b""])
    return head("Transfer-Encoding: chunked") + framed


def typed(charset):
    return f"Content-Type: application/json; {charset}"


FORMS = {
    "no content type": post(BODY),
    "curl's form type": post(BODY, "Content-Type: application/x-www-form-urlencoded"),
    "charset": post(BODY, typed("charset=UTF-8")),
    "byte order mark": post(TEXT.encode("utf-8-sig")),
    "UTF-16 with a mark": post(TEXT.encode("utf-16")),
    "UTF-16 by name": post(TEXT.encode("utf-16-be"), typed("charset=utf-16be")),
    "Latin-1": post(TEXT.encode("latin-1"), typed("charset=ISO-8859-1")),
    "Windows-1252": post(TEXT.encode("cp1252"), typed('Charset="windows-1252"')),
    "UTF-8 called Latin-1": post(BODY, typed("charset=ISO-8859-1")),
    "escapes and line ends": post(b'\r\n{\r\n\t"pr\\u006fmpt": "Zo\\u00EB"\r\n}\r\n'),
    "a repeated key": post(b'{"prompt": "first", ' + BODY[1:]),
    "chunks": chunked(BODY[:15], BODY[15:]),
    "chunk extension and trailer": head("transfer-encoding: Chunked")
    + b"%X;a=b\r\n%b\r\n0\r\nContent-Encoding: br\r\n\r\n" % (len(BODY), BODY),
    "gzip": post(gzip.compress(BODY), "Content-Encoding: gzip"),
    "gzip members": post(
        gzip.compress(BODY[:5]) + gzip.compress(BODY[5:]), "Content-Encoding: GZIP"
    ),
    "deflate": post(zlib.compress(BODY), "Content-Encoding: deflate"),
    "bare deflate": post(zlib.compress(BODY, wbits=-15), "Content-Encoding: deflate"),
    "identity": post(BODY, "Content-Encoding: identity", "Accept-Encoding: gzip, br, zstd"),
    "Java's offer of HTTP/2": post(
        BODY, "Connection: Upgrade, HTTP2-Settings", "Upgrade: h2c", "HTTP2-Settings: AAEAAEAA"
    ),
    "HTTP/1.0 kept alive": post(BODY, "Connection: Keep-Alive", version="1.0"),
    "query and spare slashes": post(BODY, target="//tokenize/?api-version=1"),
    "whole URL": post(BODY, target="http://a:1/tokenize"),
    "line break after the body": post(BODY) + b"\r\n",
    "large cookie": post(BODY, "Cookie: " + "a" * 30_000),
}


@pytest.mark.parametrize("form", FORMS)
def test_a_request_in_any_form_twice_on_one_connection(wire, form):
    for _ in range(2):
        reply = wire.ask(FORMS[form])
        assert reply.status == 200, reply.body
        assert reply.json()["tokens"] == TOKENS


@pytest.mark.parametrize("form", ["gzip", "chunks", "chunk extension and trailer"])
def test_a_request_byte_by_byte(tiny, wire, form):
    for byte in FORMS[form]:
        wire.send(bytes([byte]))
        # The server has had its turn, so it has seen this byte apart from the next.
        assert tiny.get("/health").status == 200
    assert wire.read().json()["tokens"] == TOKENS


def test_expect_continue(wire):
    wire.send(head(f"Content-Length: {len(BODY)}", "Expect: 100-continue"))
    assert wire.read_head().status == 100
    assert wire.ask(BODY).json()["tokens"] == TOKENS


def test_pipelined_requests_are_answered_in_order(tiny, wire):
    body = completion(max_tokens=200)
    wire.send(
        post(json.dumps(body).encode(), target=COMPLETIONS) + HEALTH + post(b"{") + post(BODY)
    )
    assert [wire.read().json()["choices"][0]["text"]] == texts(tiny, body)
    assert wire.read().json() == {"status": "ok"}
    refusal(wire.read(), "not valid JSON")
    assert wire.read().json()["tokens"] == TOKENS


def test_a_connection_outlives_a_stream(tiny):
    connection = tiny.send("POST", COMPLETIONS, completion(stream=True))
    first_socket = connection.sock
    assert connection.getresponse().read().endswith(b"data: [DONE]\n\n")
    connection.request("GET", f"/ready/{tiny.name}")
    assert connection.getresponse().status == 200
    assert connection.sock is first_socket
    connection.close()


@pytest.mark.parametrize("closing", [post(BODY, version="1.0"), post(BODY, "Connection: close")])
def test_a_connection_closes_when_asked(wire, closing):
    assert wire.ask(closing).headers["connection"] == "close"
    assert wire.is_closed()


def test_a_stream_in_http_1_0_has_no_chunks(wire):
    body = json.dumps(completion(stream=True)).encode()
    wire.send(post(body, "Connection: keep-alive", target=COMPLETIONS, version="1.0"))
    assert "transfer-encoding" not in wire.read_head().headers
    events = wire.received.read()
    assert events.startswith(b"data: {")
    assert events.endswith(b"data: [DONE]\n\n")


def test_head_has_no_body(wire):
    wire.send(HEALTH.replace(b"GET", b"HEAD"))
    assert wire.read_head().headers["content-length"] == str(len(wire.ask(HEALTH).body))


def test_a_probe_that_closes_its_sending_side_is_answered(tiny):
    # The end of the request races with its answer.
    for _ in range(500):
        with closing(Wire(tiny)) as wire:
            wire.send(HEALTH)
            wire.socket.shutdown(socket.SHUT_WR)
            assert wire.read().status == 200


MALFORMED = {
    "TLS": (b"\x16\x03\x01\x02\x00\x01\x00\x01\xfc\x03\x03", 400, "not valid HTTP"),
    "HTTP/2": (b"PRI * HTTP/2.0\r\n\r\nSM\r\n\r\n", 400, "not valid HTTP"),
    "negative length": (head("Content-Length: -1"), 400, "Content-Length"),
    "two lengths": (post(BODY, "Content-Length: 1"), 400, "Content-Length"),
    "length and chunks": (post(BODY, "Transfer-Encoding: chunked"), 400, "Transfer-Encoding"),
    "other transfer coding": (head("Transfer-Encoding: gzip"), 400, "chunked"),
    "bad chunk": (head("Transfer-Encoding: chunked") + b"xyz\r\n", 400, "chunk"),
    "large head": (head("Cookie: " + "a" * 70_000), 431, "65536"),
    "announced size": (head(f"Content-Length: {BODY_LIMIT + 1}"), 413, BODY_LIMIT + 1),
    "announced size, waiting": (
        head(f"Content-Length: {2**40}", "Expect: 100-continue"),
        413,
        BODY_LIMIT,
    ),
}


@pytest.mark.parametrize("form", MALFORMED)
def test_a_broken_request_is_refused_and_its_connection_closed(wire, form):
    request, status, quoted = MALFORMED[form]
    refusal(wire.ask(request), quoted, status=status)
    assert wire.is_closed()


def test_the_body_limit_holds_however_the_body_comes(tiny, wire):
    largest = BODY.ljust(BODY_LIMIT)
    assert tiny.post("/tokenize", largest).json()["tokens"] == TOKENS
    refusal(tiny.post("/tokenize", largest + b" "), BODY_LIMIT, status=413)
    packed = gzip.compress(largest + b" ", 1)
    refusal(wire.ask(post(packed, "Content-Encoding: gzip")), BODY_LIMIT, status=413)
    refusal(wire.ask(chunked(largest, b" ")), BODY_LIMIT, status=413)


def test_a_body_that_cannot_be_decoded(wire):
    refusal(wire.ask(post(BODY, "Content-Encoding: br")), "'br'", "gzip", status=415)
    refusal(wire.ask(post(BODY, "Content-Encoding: gzip")), "Content-Encoding")
    refusal(wire.ask(post(gzip.compress(BODY)[:-9], "Content-Encoding: gzip")), "ends too early")
    refusal(wire.ask(post(TEXT.encode("utf-16")[:-1])), "UTF-16", "byte 34")


def test_a_request_that_never_ends_is_timed_out(tiny, wire):
    wire.send(post(BODY)[:-1])
    assert tiny.post("/tokenize", BODY).status == 200
    refusal(wire.read(), "10 s", status=408)
    assert wire.is_closed()
