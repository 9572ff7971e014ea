"""Drives the model resolver, as a program of its own, against a hub on loopback."""

import contextlib
import fcntl
import os
import pty
import socket
import ssl
import subprocess
import threading
from pathlib import Path

import pytest
from hub_server import Hub, Site
from hub_user import MODEL, NAME, WEIGHTS, WEIGHTS_HASH, User, contents


@pytest.fixture
def hub():
    hub = Hub()
    hub.publish(NAME, MODEL | {"pytorch_model.bin": b"pickle", "README.md": b"# Small"})
    with hub.site, hub.cdn:
        yield hub


@pytest.fixture
def user(hub, tmp_path):
    return User(tmp_path, hub.site.url)


@pytest.fixture
def closed_port():
    with socket.socket() as reserved:
        reserved.bind(("127.0.0.1", 0))
        yield f"http://127.0.0.1:{reserved.getsockname()[1]}"


def ranges_asked(hub):
    return [each.headers.get("Range") for each in hub.cdn.requests if each.method == "GET"]


def hang_up_after(count):
    def fault(http, content):
        http.reply(200, content[:count], length=len(content))
        http.close_connection = True

    return fault


def send_damaged(http, content):
    http.reply(200, content[::-1])


def test_only_the_files_that_serving_needs_are_downloaded(user):
    assert contents(user.resolve()) == MODEL
    assert "downloaded acme/small/model.safetensors (300.0 kB)" in user.log
    assert "\r" not in user.log


def test_a_cached_model_costs_no_request(hub, user):
    folder = user.resolve()
    hub.forget_requests()
    assert user.resolve() == folder
    assert (hub.site.requests, user.log) == ([], "")


def test_huggingface_hub_uses_what_troupe_downloaded(hub, user):
    folder = user.resolve()
    offline = f"hf_hub_download('{NAME}', 'model.safetensors', local_files_only=True)"
    assert user.run_python_client(offline) == str(folder / "model.safetensors")
    assert user.run_python_client("scan_cache_dir().warnings") == "[]"
    hub.forget_requests()
    assert user.run_python_client(f"snapshot_download('{NAME}')") == str(folder)
    fetched = {each.path.rsplit("/", 1)[1] for each in hub.downloads() if "/resolve/" in each.path}
    assert fetched == {"pytorch_model.bin", "README.md"}


def test_troupe_uses_what_huggingface_hub_downloaded(hub, user):
    folder = user.run_python_client(f"snapshot_download('{NAME}')")
    hub.forget_requests()
    assert user.resolve() == Path(folder)
    assert hub.site.requests == []


def forget_absent_files(user):
    """Older clients leave no record of what a repository lacks."""
    (user.repository / ".no_exist").rename(user.home / "forgotten")


def test_a_cache_with_all_that_matters_needs_no_record_of_absent_files(hub, user):
    folder = user.resolve()
    forget_absent_files(user)
    hub.forget_requests()
    assert user.resolve() == folder
    assert hub.site.requests == []


@pytest.mark.parametrize("lacking", ["chat_template.jinja", "generation_config.json"])
def test_a_cached_model_is_completed_if_the_hub_answers(hub, user, closed_port, lacking):
    files = MODEL | {"tokenizer_config.json": b"{}", "chat_template.jinja": b"{{ messages }}"}
    hub.publish(NAME, files)
    folder = user.resolve()
    (folder / lacking).unlink()
    assert user.resolve(HF_ENDPOINT=closed_port) == folder
    assert user.log.startswith("using the cached acme/small: cannot fetch")
    assert contents(user.resolve()) == files


@pytest.mark.parametrize(
    ("variable", "value", "cache"),
    [
        ("HF_HOME", "elsewhere", "elsewhere/hub"),
        ("HF_HOME", "~/with tilde", "with tilde/hub"),
        ("HF_HOME", "", ".cache/huggingface/hub"),
        ("HF_HUB_CACHE", "models", "models"),
        ("XDG_CACHE_HOME", "caches", "caches/huggingface/hub"),
    ],
)
def test_the_cache_is_where_the_environment_says(user, variable, value, cache):
    assert user.resolve(**{variable: value}).parents[2] == user.home / cache


def test_offline_sends_nothing(hub, user):
    assert "unset HF_HUB_OFFLINE" in user.refusal(HF_HUB_OFFLINE=1)
    assert hub.site.requests == []
    folder = user.resolve(HF_HUB_OFFLINE=0)
    hub.forget_requests()
    assert user.resolve(f"{NAME}@main", HF_HUB_OFFLINE="True") == folder
    assert hub.site.requests == []


def test_a_gated_model_takes_a_token_which_only_the_hub_sees(hub, user):
    hub.publish("acme/gated", MODEL, token="hf_secret")
    assert "acme/gated is gated" in user.refusal("acme/gated")
    line = user.refusal("acme/gated", HF_TOKEN="hf_wrong")
    assert "the present token has no access" in line
    assert "hf_wrong" not in line
    assert contents(user.resolve("acme/gated", HF_TOKEN="hf_secret")) == MODEL
    assert [each.headers.get("Authorization") for each in hub.cdn.requests] == [None]


def test_the_token_of_a_login_is_used(hub, user):
    hub.publish("acme/gated", MODEL, token="hf_secret")
    (user.home / "token").write_text("hf_secret\n")
    assert contents(user.resolve("acme/gated", HF_HOME=user.home)) == MODEL


def test_a_proxy_is_used_unless_the_host_is_exempt(hub, user, closed_port):
    with Site(
        lambda http: (hub.answer if "acme" in http.path else hub.answer_as_cdn)(http)
    ) as proxy:
        assert contents(user.resolve(HF_ENDPOINT=closed_port, http_proxy=proxy.url)) == MODEL
        assert proxy.requests[0].path.startswith(f"{closed_port}/{NAME}/")
        assert hub.site.requests == hub.cdn.requests == []
        proxy.requests.clear()
        user.resolve(HF_HOME="other", http_proxy=proxy.url, NO_PROXY="127.0.0.1,localhost")
        assert proxy.requests == []


def test_a_proxy_may_be_named_in_capitals(hub, user, closed_port):
    with Site(hub.answer) as proxy:
        user.resolve(HF_ENDPOINT=closed_port, HTTP_PROXY=proxy.url, NO_PROXY="localhost")
        assert proxy.requests[0].path.startswith(f"{closed_port}/{NAME}/")


@pytest.mark.parametrize("variable", ["SSL_CERT_FILE", "REQUESTS_CA_BUNDLE", "CURL_CA_BUNDLE"])
def test_a_private_authority_is_trusted_only_when_named(hub, user, variable):
    pem = user.home / "hub.pem"
    request = "openssl req -x509 -newkey ed25519 -nodes -subj /CN=hub"
    names = ["-addext", "subjectAltName=IP:127.0.0.1", "-keyout", pem, "-out", pem]
    subprocess.run([*request.split(), *names], check=True, capture_output=True)
    tls = ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER)
    tls.load_cert_chain(pem)
    with Site(hub.answer, tls) as secure:
        assert "set SSL_CERT_FILE" in user.refusal(HF_ENDPOINT=secure.url)
        assert contents(user.resolve(HF_ENDPOINT=secure.url, **{variable: pem})) == MODEL


def test_a_broken_connection_resumes_where_it_broke(hub, user):
    hub.cdn_faults = [hang_up_after(100_000), lambda http, _: http.reply(503)]
    assert contents(user.resolve()) == MODEL
    assert ranges_asked(hub) == [None, "bytes=100000-", "bytes=100000-"]
    assert "retrying" in user.log


def test_a_server_that_ignores_ranges_is_read_from_the_start(hub, user):
    hub.cdn_faults = [hang_up_after(100_000), lambda http, content: http.reply(200, content)]
    assert contents(user.resolve()) == MODEL
    assert len(ranges_asked(hub)) == 2


def test_a_killed_download_shows_progress_and_is_resumed(hub, user):
    released = threading.Event()

    def stall(http, content):
        hang_up_after(150_000)(http, content)
        released.wait(60)

    hub.cdn_faults = [stall]
    screen, terminal = pty.openpty()
    with contextlib.ExitStack() as cleanup:
        cleanup.callback(os.close, screen)
        cleanup.callback(released.set)
        process = cleanup.enter_context(user.start(stderr=terminal))
        cleanup.callback(process.kill)
        os.close(terminal)
        shown = b""
        while b"\rdownloading model.safetensors: 50% of 300.0 kB" not in shown:
            shown += os.read(screen, 4096)
    assert "wholly cached" in user.refusal(HF_HUB_OFFLINE=1)
    assert contents(user.resolve()) == MODEL
    assert ranges_asked(hub) == [None, "bytes=150000-"]


@pytest.mark.parametrize("size", [1000, len(WEIGHTS), len(WEIGHTS) + 1])
def test_a_damaged_partial_file_is_downloaded_afresh(user, size):
    user.partial.parent.mkdir(parents=True)
    user.partial.write_bytes(bytes(size))
    assert contents(user.resolve()) == MODEL


def test_damaged_bytes_never_enter_the_cache(hub, user):
    hub.cdn_faults = [send_damaged] * 2
    assert "model.safetensors arrived damaged" in user.refusal()
    assert list(user.repository.glob(f"blobs/{WEIGHTS_HASH}*")) == []
    hub.cdn_faults = [send_damaged]
    assert contents(user.resolve()) == MODEL


def test_a_file_that_stays_truncated_is_refused_and_kept_for_later(hub, user):
    hub.cdn_faults = [lambda http, content: http.reply(200, content[:1000])] * 6
    assert "sent only 1000 of the 300000 bytes of model.safetensors" in user.refusal()
    assert user.partial.stat().st_size == 1000


def test_a_file_longer_than_announced_is_refused(hub, user):
    hub.cdn_faults = [lambda http, content: http.reply(200, content + b"more")]
    assert "more than the 300000 bytes" in user.refusal()


def test_a_model_too_large_for_the_disk_is_refused_before_any_download(hub, user):
    def exaggerate(http):
        if not http.path.endswith("/model.safetensors"):
            return hub.answer(http)
        commit = hub.repositories[NAME].refs["main"]
        headers = {"X-Repo-Commit": commit, "ETag": WEIGHTS_HASH}
        return http.reply(200, headers=headers, length=10**18)

    hub.site.answer = exaggerate
    assert "the download needs 1000000000.00 GB" in user.refusal()
    assert hub.downloads() == []


def test_a_second_downloader_waits_for_the_first(hub, user):
    lock = user.cache / ".locks/models--acme--small" / f"{WEIGHTS_HASH}.lock"
    lock.parent.mkdir(parents=True)
    with lock.open("w") as held:
        fcntl.flock(held, fcntl.LOCK_EX)
        process = user.start()
        assert any("waiting for another process" in line for line in process.stderr)
        user.partial.with_suffix("").write_bytes(WEIGHTS)
    folder, _ = process.communicate(timeout=60)
    assert contents(Path(folder.strip())) == MODEL
    assert hub.cdn.requests == []


def test_a_revision_is_a_branch_a_tag_or_a_commit(hub, user):
    newer = MODEL | {"model.safetensors": b"newer"}
    commit = hub.publish(NAME, newer, ref="refs/pr/1")
    assert contents(user.resolve(f"{NAME}@refs/pr/1")) == newer
    assert contents(user.resolve()) == MODEL
    hub.forget_requests()
    assert contents(user.resolve(f"{NAME}@{commit}")) == newer
    assert hub.site.requests == []


def test_only_a_named_branch_is_updated(hub, user, closed_port):
    user.resolve()
    newer = MODEL | {"model.safetensors": b"newer"}
    hub.publish(NAME, newer)
    assert contents(user.resolve()) == MODEL
    assert contents(user.resolve(f"{NAME}@main", HF_ENDPOINT=closed_port)) == MODEL
    hub.cdn_faults = [send_damaged] * 2
    assert "damaged" in user.refusal(f"{NAME}@main")
    assert contents(user.resolve()) == MODEL
    assert contents(user.resolve(f"{NAME}@main")) == newer
    assert contents(user.resolve()) == newer


def test_a_wrong_endpoint_gets_one_line(user, closed_port):
    assert "check the network" in user.refusal(HF_ENDPOINT=closed_port)
    assert "HF_ENDPOINT is 'mirror'" in user.refusal(HF_ENDPOINT="mirror")
    with Site(lambda http: http.reply(200, b"<html>Please log in")) as portal:
        assert "lead to a Hugging Face hub" in user.refusal(HF_ENDPOINT=portal.url)


def test_a_cache_that_cannot_be_written_gets_one_line(user):
    (user.home / "file").touch()
    assert "HF_HOME moves the cache" in user.refusal(HF_HOME="file")
