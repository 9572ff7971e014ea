"""Large files of the hub, which come in chunks over several connections."""

import random
import struct
import threading
import time

import pytest
from hub_server import Hub, asked_span, blob_hash, reply_in_range
from hub_user import NAME, TEXT_FILES, User, contents, sharded

CHUNK = 4 << 20
LARGE = random.Random(2).randbytes(10 * CHUNK + 5)
MODEL = TEXT_FILES | {"model.safetensors": LARGE}
HASH = blob_hash("model.safetensors", LARGE)
STARTS = range(0, len(LARGE), CHUNK)
# Only a failing test waits this long, in seconds.
PATIENCE = 30


@pytest.fixture
def hub():
    hub = Hub()
    hub.publish(NAME, MODEL, token="hf_secret")
    with hub.site, hub.cdn:
        yield hub


@pytest.fixture
def user(hub, tmp_path):
    user = User(tmp_path, hub.site.url)
    user.environment["HF_TOKEN"] = "hf_secret"
    user.partial = user.repository / "blobs" / f"{HASH}.incomplete"
    user.chunks = user.partial.with_suffix(".chunks")
    return user


def has_model(folder, files=MODEL):
    """A plain comparison would print megabytes."""
    return contents(folder) == files


def starts_asked(hub):
    return sorted(asked_span(each, 0)[0] for each in hub.cdn.requests)


def start_of(http):
    return asked_span(http, len(LARGE))[0]


def send_rest_after(http, content, wait):
    reply_in_range(http, content, cut_after=1)
    wait()
    first, end = asked_span(http, len(content))
    http.wfile.write(content[first + 1 : end])


def test_eight_connections_share_a_file_and_the_token_stays_at_the_hub(hub, user):
    together = threading.Barrier(8, timeout=PATIENCE)
    hub.cdn_faults = [lambda http, content: send_rest_after(http, content, together.wait)] * 8
    assert has_model(user.resolve())
    assert not together.broken
    assert starts_asked(hub) == list(STARTS)
    assert not any("Authorization" in each.headers for each in hub.cdn.requests)
    assert list(user.partial.parent.glob(f"{HASH}.*")) == []
    assert user.run_python_client("scan_cache_dir().warnings") == "[]"


def test_the_shards_of_a_model_come_side_by_side(hub, user):
    shards = {f"model-{number}.safetensors": b"shard %d" % number for number in range(4)}
    files = sharded(shards | {"twin.safetensors": b"shard 0"}, [*shards, "twin.safetensors"])
    hub.publish(NAME, files)
    together = threading.Barrier(4, timeout=PATIENCE)
    hub.cdn_faults = [lambda http, content: send_rest_after(http, content, together.wait)] * 4
    assert contents(user.resolve()) == files
    assert not together.broken
    assert len(hub.cdn.requests) == 4


def kill_while_lacking(hub, user, lacking):
    """Kills a download with -9 once it has recorded all chunks but those at these offsets."""
    released = threading.Event()

    def answer(http):
        stalls = start_of(http) in lacking
        reply_in_range(http, LARGE, cut_after=0 if stalls else None)
        released.wait(PATIENCE if stalls else 0)

    def has_the_rest():
        if not user.chunks.exists() or user.chunks.stat().st_size <= len(LARGE):
            return False
        with user.chunks.open("rb") as file:
            file.seek(-8 * len(STARTS), 2)
            recorded = sum(struct.unpack(f"{len(STARTS)}Q", file.read()))
        return recorded == len(LARGE) - len(lacking) * CHUNK

    hub.cdn.answer = answer
    with user.start() as process:
        try:
            deadline = time.monotonic() + PATIENCE
            while not has_the_rest():
                assert time.monotonic() < deadline
                time.sleep(0.01)
        finally:
            process.kill()
            released.set()
    hub.cdn.answer = hub.answer_as_cdn
    hub.forget_requests()


def test_a_kill_loses_only_the_unfinished_chunks(hub, user):
    kill_while_lacking(hub, user, [CHUNK, 6 * CHUNK])
    assert "wholly cached" in user.refusal(HF_HUB_OFFLINE=1)
    assert has_model(user.resolve())
    assert starts_asked(hub) == [CHUNK, 6 * CHUNK]


def test_huggingface_hub_never_finds_a_file_with_holes(hub, user):
    kill_while_lacking(hub, user, [CHUNK])
    assert list(user.cache.rglob("*.incomplete")) == []
    user.run_python_client(f"hf_hub_download('{NAME}', 'model.safetensors')")
    hub.forget_requests()
    assert has_model(user.resolve())
    assert hub.cdn.requests == []


def test_a_partial_file_of_one_stream_is_resumed(hub, user):
    user.partial.parent.mkdir(parents=True)
    user.partial.write_bytes(LARGE[: 8 * CHUNK + 77])
    assert has_model(user.resolve())
    assert starts_asked(hub) == [8 * CHUNK + 77, 9 * CHUNK, 10 * CHUNK]


@pytest.mark.parametrize("was_begun", [False, True])
def test_a_server_without_ranges_is_read_in_one_stream(hub, user, was_begun):
    if was_begun:
        kill_while_lacking(hub, user, [CHUNK])
    hub.cdn.answer = lambda http: http.reply(200, LARGE)
    assert has_model(user.resolve())
    assert ["Range" in each.headers for each in hub.cdn.requests] == [True, False]
    assert not user.chunks.exists()


def test_one_bad_reply_costs_only_what_it_did_not_bring(hub, user):
    faults = {
        CHUNK: lambda http: reply_in_range(http, LARGE, cut_after=1000),
        2 * CHUNK: lambda http: http.reply(503),
        3 * CHUNK: lambda http: http.reply(200, LARGE),
        4 * CHUNK: lambda http: http.reply(206, b"odd", {"Content-Range": "bytes 7-9/*"}),
    }
    hub.cdn.answer = lambda http: faults.pop(start_of(http), hub.answer_as_cdn)(http)
    assert has_model(user.resolve())
    assert starts_asked(hub) == sorted([*STARTS, CHUNK + 1000, 2 * CHUNK, 3 * CHUNK, 4 * CHUNK])


def test_a_server_that_allows_one_connection_is_read_over_one(hub, user):
    only = threading.Lock()

    def answer(http):
        if not only.acquire(blocking=False):
            return http.reply(429)
        try:
            return hub.answer_as_cdn(http)
        finally:
            only.release()

    hub.cdn.answer = answer
    assert has_model(user.resolve())


def test_the_hub_is_asked_again_only_for_a_signed_url_that_has_expired(hub, user):
    user.partial.parent.mkdir(parents=True)

    def hub_requests_for_two_chunks(cdn_faults):
        user.partial.with_suffix("").unlink(missing_ok=True)
        user.partial.write_bytes(LARGE[: 10 * CHUNK])
        hub.forget_requests()
        hub.cdn_faults = [send_one_byte, *cdn_faults]
        assert has_model(user.resolve())
        return sum(each.path.endswith(".safetensors") for each in hub.downloads())

    def send_one_byte(http, content):
        first = start_of(http)
        http.reply(206, content[first : first + 1], {"Content-Range": f"bytes {first}-{first}/*"})

    assert hub_requests_for_two_chunks([]) == 1
    assert hub_requests_for_two_chunks([lambda http, _: http.reply(403)]) == 2


def test_a_damaged_chunk_never_enters_the_cache(hub, user):
    damaged = LARGE[: 5 * CHUNK] + b"?" * 9 + LARGE[5 * CHUNK + 9 :]
    hub.cdn.answer = lambda http: reply_in_range(http, damaged)
    assert "model.safetensors arrived damaged" in user.refusal()
    assert list(user.partial.parent.glob(f"{HASH}*")) == []


def test_a_server_that_stays_down_gets_one_line_and_the_rest_is_kept(hub, user):
    hub.cdn.answer = lambda http: (
        http.reply(503) if start_of(http) == 7 * CHUNK else hub.answer_as_cdn(http)
    )
    assert "answered HTTP 503 for model.safetensors" in user.refusal()
    hub.cdn.answer = hub.answer_as_cdn
    hub.forget_requests()
    assert has_model(user.resolve())
    assert 7 * CHUNK in starts_asked(hub)
    assert 0 not in starts_asked(hub)
