"""Large files at s3:// and https:// addresses, which no hash guards against a bad join."""

import threading

import pytest
from harness import PATIENCE, wait_until
from hub_server import asked_span, reply_in_range
from source_servers import Resolver, WebServer, etag_of, loopback_only, s3_server, scaler_files

CHUNK = 4 << 20


@pytest.fixture
def web(tmp_path):
    with WebServer(tmp_path) as server:
        server.files = large_scaler(tmp_path, 3)
        server.address = f"{server.url}/scaler.onnx"
        yield server


@pytest.fixture
def resolver(tmp_path, web):
    return Resolver(loopback_only(tmp_path) | {"SSL_CERT_FILE": web.certificate})


def large_scaler(folder, factor):
    """Its table takes four chunks."""
    return scaler_files(folder / "scaler", factor, table_size=CHUNK)


def same(files, others):
    """A plain comparison would print megabytes."""
    return files == others


def starts_asked(web):
    requests = [each for each in web.requests if each.path == "/scaler.data"]
    spans = [asked_span(each, 4 * CHUNK) for each in requests]
    return sorted(first for first, end in spans if end > 1)


def kill_before_the_last_chunk(web, resolver):
    """With -9, when the others have been recorded: only then is the last one asked for again."""
    released = threading.Event()
    refused = []

    def answer(http):
        first, end = asked_span(http, 0)
        if http.path != "/scaler.data" or end == 1:
            return web.send_file(http)
        if first < 3 * CHUNK:
            return web.send_file(http)
        if len(refused) < 8:
            refused.append(first)
            return http.reply(503)
        return released.wait(PATIENCE)

    web.answer = answer
    with resolver.start(web.address) as process:
        try:
            wait_until(lambda: starts_asked(web).count(3 * CHUNK) > 8, "it waits for the last")
        finally:
            process.kill()
            released.set()
    web.answer = web.send_file
    web.requests.clear()


def test_a_killed_download_goes_on_with_the_chunks_that_it_lacks(web, resolver):
    kill_before_the_last_chunk(web, resolver)
    assert same(resolver.files(web.address), web.files)
    assert starts_asked(web) == [3 * CHUNK]


def test_chunks_from_before_a_file_changed_are_not_used(web, resolver, tmp_path):
    kill_before_the_last_chunk(web, resolver)
    web.files = large_scaler(tmp_path, 4)
    assert same(resolver.files(web.address), web.files)


def test_a_file_that_changes_between_two_chunks_is_refused(web, resolver, tmp_path):
    newer = large_scaler(tmp_path, 4)

    def change_after_the_first(http, content):
        if len(content) < CHUNK:
            web.faults.append(change_after_the_first)
        else:
            web.files = newer
        reply_in_range(http, content, etag_of(content))

    web.faults = [change_after_the_first]
    assert "changed while it was being fetched" in resolver.refusal(web.address)
    assert same(resolver.files(web.address), newer)


@pytest.mark.parametrize("lack", ["ranges", "versions", "versions of parts"])
def test_a_server_whose_parts_cannot_be_trusted_is_read_in_one_reply(web, resolver, lack):
    def answer(http):
        content = web.files[http.path[1:]]
        if lack == "ranges":
            return http.reply(200, content, etag_of(content))
        is_described = lack == "versions of parts" and http.headers["Range"] == "bytes=0-0"
        return reply_in_range(http, content, etag_of(content) if is_described else {})

    web.answer = answer
    assert same(resolver.files(web.address), web.files)
    assert set(starts_asked(web)) == {0}
    assert "Range" not in web.requests[-1].headers


def test_each_chunk_from_s3_is_signed(resolver, tmp_path):
    files = large_scaler(tmp_path, 5)
    with s3_server(tmp_path) as bucket:
        address = bucket.put("large", files)
        assert same(resolver.files(address, **bucket.variables), files)
    log = (tmp_path / "server.log").read_text().splitlines()
    assert sum("GET /models/large/scaler.data" in line and " 206 " in line for line in log) == 4
