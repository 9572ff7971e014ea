"""How a node and its workers start, fail and stop."""

import contextlib
import re
import shutil
import signal
from pathlib import Path

import psutil
import pytest
from harness import SMOLLM2, TROUPE, freeze, has_ended, tiny_model, wait_until

SHORT = {"prompt": "the", "max_tokens": 8, "seed": 1, "ignore_eos": True}
LONG = SHORT | {"max_tokens": 3000}


def complete(server, request):
    reply = server.post("/v1/completions", request | {"model": server.name})
    assert reply.status == 200, reply.body
    return reply


def text_of(reply):
    return reply.json()["choices"][0]["text"]


def is_draining(server):
    # Connections that are idle at the moment when draining begins are closed.
    with contextlib.suppress(ConnectionError):
        return server.get("/ready").status == 503
    return False


class FrozenStream:
    """A long stream whose worker has been stopped after some of its tokens."""

    def __init__(self, server):
        wait_until(lambda: self.try_to_catch(server), "a worker is stopped in mid-stream")

    def try_to_catch(self, server):
        self.stream = server.stream("/v1/completions", LONG | {"model": server.name})
        self.first_event = next(self.stream)
        self.index = int(self.stream.headers["x-troupe-replica"].rpartition("-")[2])
        self.worker = server.workers()[self.index]
        freeze(self.worker.pid)
        wait_until(lambda: self.worker.status() == psutil.STATUS_STOPPED, "the worker stops")
        if server.replicas()[self.index]["running"] == 1:
            return True
        self.worker.resume()
        self.stream.close()
        return False

    def read_text(self):
        with self.stream:
            *chunks, last = self.first_event, *self.stream
        assert last == "[DONE]"
        assert chunks[-1]["choices"][0]["finish_reason"] == "length"
        return "".join(chunk["choices"][0]["text"] for chunk in chunks)


def test_the_real_model_streams_a_chat_answer_to_the_official_client(smollm2):
    chunks = smollm2.client().chat.completions.create(
        model=SMOLLM2,
        messages=[{"role": "user", "content": "What is the capital of France?"}],
        temperature=0,
        max_tokens=16,
        stream=True,
    )
    pieces = [chunk.choices[0].delta.content or "" for chunk in chunks]
    assert len(pieces) > 3
    assert "Paris" in "".join(pieces)


def test_the_worker_is_a_process_of_its_own(tiny):
    (replica,) = tiny.replicas()
    expected = {"id": "llama-0", "endpoint": "llama", "role": "both", "state": "ready"}
    assert expected.items() <= replica.items()
    assert [child.pid for child in psutil.Process(tiny.process.pid).children()] == [replica["pid"]]


def test_a_killed_worker_is_restarted_each_time(serve):
    server = serve(tiny_model("llama"))
    expected = text_of(complete(server, SHORT))
    for restarts in (1, 2, 3):
        (worker,) = server.workers()
        worker.kill()
        assert text_of(complete(server, SHORT)) == expected
        replica = server.wait_for_replica(state="ready", restarts=restarts)
        assert replica["last_error"] == "its worker was killed by SIGKILL"
        assert not worker.is_running()


@pytest.mark.parametrize("replicas", [1, 2])
def test_a_stream_goes_on_unchanged_when_its_worker_is_killed(serve, replicas):
    server = serve(tiny_model("llama"), "--replicas", replicas)
    frozen = FrozenStream(server)
    frozen.worker.kill()
    assert frozen.read_text() == text_of(complete(server, LONG))
    server.wait_idle()


def test_a_worker_is_restarted_after_the_program_was_removed(serve, tmp_path):
    program = Path(shutil.copy(TROUPE, tmp_path))
    server = serve(tiny_model("llama"), executable=program)
    program.unlink()
    server.workers()[0].kill()
    server.wait_for_replica(state="ready", restarts=1)


def test_a_worker_that_cannot_start_is_reported_and_tried_again(serve, tmp_path):
    model = shutil.copytree(tiny_model("llama"), tmp_path / "model")
    server = serve(model, env={"TROUPE_CACHE_DIR": tmp_path})
    (model / "config.json").rename(tmp_path / "config.json")
    server.workers()[0].kill()
    wait_until(lambda: "config.json" in str(server.replicas()[0]["last_error"]), "it is reported")
    assert server.get("/ready/model").status == 503
    assert server.get("/health").status == 200

    (tmp_path / "config.json").rename(model / "config.json")
    server.wait_for_replica(state="ready")
    complete(server, SHORT)


@pytest.mark.parametrize("stop", [signal.SIGTERM, signal.SIGINT, signal.SIGHUP, signal.SIGKILL])
def test_workers_end_with_their_node_even_if_frozen(serve, stop):
    def heed_hang_ups():  # Under nohup, the node would inherit that they are ignored.
        signal.signal(signal.SIGHUP, signal.SIG_DFL)

    server = serve(tiny_model("llama"), "--replicas", 2, preexec_fn=heed_hang_ups)
    workers = server.workers()
    freeze(workers[0].pid)
    server.process.send_signal(stop)
    assert server.wait_exit() == (0 if stop in (signal.SIGTERM, signal.SIGINT) else -stop)
    wait_until(lambda: all(map(has_ended, workers)), "the workers have ended")


@pytest.mark.parametrize("workers_too", [False, True], ids=["node", "whole service"])
def test_sigterm_finishes_running_streams_first(serve, workers_too):
    server = serve(tiny_model("llama"))
    expected = text_of(complete(server, LONG))
    frozen = FrozenStream(server)
    server.process.terminate()
    if workers_too:
        frozen.worker.terminate()
    wait_until(lambda: is_draining(server), "the node drains")
    assert server.post("/v1/completions", SHORT | {"model": server.name}).status == 503

    frozen.worker.resume()
    assert frozen.read_text() == expected
    assert server.wait_exit() == 0
    # A worker that has left may be replaced before the node is gone, but none may end otherwise.
    ends = set(re.findall(r"its worker (.*)", server.log()))
    assert ends <= ({"was told to stop"} if workers_too else set())


def test_signals_that_come_together_count_as_one(serve):
    server = serve(tiny_model("llama"))
    frozen = FrozenStream(server)
    node = psutil.Process(server.process.pid)
    freeze(node.pid)
    node.send_signal(signal.SIGTERM)
    node.send_signal(signal.SIGINT)
    node.resume()
    server.wait_for_log("signal again")
    frozen.worker.resume()
    assert frozen.read_text()
    assert server.wait_exit() == 0


def test_a_second_signal_stops_at_once(serve):
    server = serve(tiny_model("llama"))
    frozen = FrozenStream(server)
    with frozen.stream:
        server.process.terminate()
        server.wait_for_log("signal again")
        wait_until(lambda: server.process.terminate() or server.process.poll(), "it stops")
        assert server.wait_exit() == 1
    assert server.log().endswith("troupe: stopped by a second signal, with requests unfinished\n")
    assert has_ended(frozen.worker)


def test_a_worker_told_to_stop_finishes_its_streams_and_is_replaced(serve):
    server = serve(tiny_model("llama"))
    frozen = FrozenStream(server)
    frozen.worker.terminate()
    frozen.worker.resume()
    text = frozen.read_text()
    replica = server.wait_for_replica(state="ready", restarts=1)
    assert replica["last_error"] == "its worker was told to stop"
    assert replica["steps"] == 0, "the stream was left to the next worker"
    assert text == text_of(complete(server, LONG))


def test_replicas_take_turns_and_agree(serve):
    server = serve(tiny_model("llama"), "--replicas", 2)
    replies = [complete(server, SHORT) for _ in range(4)]
    assert {reply.headers["x-troupe-replica"] for reply in replies} == {"llama-0", "llama-1"}
    assert len({text_of(reply) for reply in replies}) == 1


def test_requests_avoid_the_busy_replica(serve):
    server = serve(tiny_model("llama"), "--replicas", 2)
    frozen = FrozenStream(server)
    with frozen.stream:
        chosen = {complete(server, SHORT).headers["x-troupe-replica"] for _ in range(4)}
    assert chosen == {f"llama-{1 - frozen.index}"}


def test_replicas_map_one_copy_of_the_weights(serve):
    server = serve(SMOLLM2, "--replicas", 2)
    for _ in range(2):
        complete(server, SHORT)
    weight_bytes = server.replicas()[0]["weight_bytes"]
    files = set()
    for worker in server.workers():
        maps = worker.memory_maps()
        largest = max(maps, key=lambda each: each.rss)
        files.add(largest.path)
        assert largest.size >= weight_bytes
        assert sum(each.anonymous for each in maps) < weight_bytes / 2
    (file,) = files
    assert Path(file).is_file()


def test_several_servers_run_side_by_side_from_one_state_folder(serve, tmp_path):
    variables = {"TROUPE_ADMIN_TOKEN": None, "XDG_STATE_HOME": tmp_path}
    first, second, third = (
        serve(tiny_model(name), env=variables) for name in ("llama", "gpt2", "llama")
    )
    first.process.terminate()
    assert first.wait_exit() == 0
    for server, name in ((second, "gpt2"), (third, "llama")):
        assert [model["id"] for model in server.get("/v1/models").json()["data"]] == [name]
        complete(server, SHORT)


def test_the_port_is_free_at_once_after_a_crash(serve):
    crashed = serve(tiny_model("llama"))
    with contextlib.closing(crashed.send("GET", "/health")) as connection:
        connection.getresponse().read()
        crashed.process.kill()
        crashed.wait_exit()
    complete(serve(tiny_model("llama"), "--port", crashed.address[1]), SHORT)
