"""The whole program on emulated GPUs: real nodes, workers and kernels, on doubles of the driver."""

import signal

import pytest
from api import CHAT, COMPLETIONS
from cluster import Cluster, tiny_endpoint
from harness import BUILD, run_troupe, tiny_model, wait_until
from operator_client import Operator
from paced import messages, paced_endpoint
from ranks import STREAM, ranks_of, signal_rank, text_across
from transfers import Meter, content, let_routers_time, long_completion, worker_env
from vision_models import answers, chat_about, tiny_smolvlm

EMULATED = BUILD / "troupe_emulated"
SMALL = {"kv_blocks": 32, "max_context": 512}
SMALL_FLAGS = ("--name", "chat", "--kv-blocks", 32, "--max-context", 512)
SHORT_STREAM = STREAM | {"max_tokens": 24}
GIB = 1 << 30

pytestmark = pytest.mark.skipif(not EMULATED.exists(), reason="this build has no CUDA engine")


class GpuCluster(Cluster):
    program = EMULATED


@pytest.fixture
def machine(tmp_path):
    """Returns the variables of one with that many GPUs. A file in `tmp_path` is a fault."""
    return lambda gpus, **more: (
        {
            "ASAN_OPTIONS": "detect_leaks=0",
            "CUDA_VISIBLE_DEVICES": None,
            "LD_LIBRARY_PATH": BUILD / "emulated-driver",
            "TROUPE_EMULATED_GPUS": gpus,
            "TROUPE_EMULATED_GPU_MIB": 16 << 10,
            "TROUPE_EMULATION_DIR": tmp_path,
        }
        | more
    )


@pytest.fixture
def serve_on(serve, machine):
    def start(gpus, *flags, **env):
        return serve(
            tiny_model("llama"), *SMALL_FLAGS, *flags, env=machine(gpus, **env), program=EMULATED
        )

    return start


def one_node(machine, gpus, *endpoints):
    return GpuCluster({"a": {"controller": True}}, endpoints, env=machine(gpus))


def workers_by_gpu(ingress):
    return [each["workers"] for each in Operator(ingress).get("gpus")]


def scores(server):
    body = {"prompt": list(range(40, 120)), "max_tokens": 0, "echo": True, "logprobs": 0}
    return server.post(COMPLETIONS, body).json()["choices"][0]["logprobs"]["token_logprobs"][1:]


@pytest.mark.parametrize(
    ("flags", "numerics", "workers"),
    [
        ((), "cuda1-sm_90-bf16", [["chat-0"], []]),
        (("--device", "cuda", "--quantize", "int8"), "cuda1-sm_90-int8", [["chat-0"], []]),
        (("--tensor-parallel", 2), "cuda1-sm_90-bf16-tp2", [["chat-0"], ["chat-0.1"]]),
    ],
    ids=["auto", "int8", "ranks"],
)
def test_a_model_is_served_on_a_gpu_as_on_the_cpu(serve_on, tiny, flags, numerics, workers):
    server = serve_on(2, *flags)
    assert "GPU 0 (emulated)" in server.log()
    (replica,) = server.replicas()
    assert (replica["numerics_id"], replica["weights_id"]) == (
        numerics,
        tiny.replicas()[0]["weights_id"],
    )
    assert workers_by_gpu(server) == workers
    assert scores(server) == pytest.approx(scores(tiny), abs=0.6 if "int8" in flags else 0.2)


def test_the_cpu_is_used_when_it_is_asked_for(serve_on, tmp_path):
    (tmp_path / "mismatch-0").touch()
    assert serve_on(1, "--device", "cpu").replicas()[0]["numerics_id"].startswith("cpu")


@pytest.mark.parametrize(
    ("fault", "flags", "env", "words"),
    [
        ("mismatch-0", (), {}, "its NVIDIA driver does not work"),
        ("lost-0", (), {}, "GPU 0 is set aside: its driver says: GPU is lost"),
        ("ecc-0", (), {}, "2 uncorrected errors"),
        ("wrong-0", (), {}, "fails its self-check"),
        ("faulty-0", (), {}, "CUDA has failed"),
        ("old-0", ("--device", "cuda"), {}, "is sm_70"),
        ("none", (), {"TROUPE_EMULATED_GPU_MIB": 1000}, "but GPU 0 has 1000 MiB available"),
        ("none", ("--gpus", 0.01), {}, "but a replica has 164 MiB"),
        ("none", ("--tensor-parallel", 2), {}, "a replica needs 2, but the node has 1"),
        ("none", ("--device", "cuda"), {"CUDA_VISIBLE_DEVICES": ""}, "leaves it none"),
        ("no-nccl-1", ("--gpus", 2), {"TROUPE_EMULATED_GPUS": 2}, "rank 1: several GPUs need NCCL"),
    ],
)
def test_a_gpu_that_cannot_serve_is_reported_and_not_replaced(
    machine, tmp_path, fault, flags, env, words
):
    (tmp_path / fault).touch()
    arguments = ("serve", tiny_model("llama"), "--port", 0, *SMALL_FLAGS, *flags)
    result = run_troupe(*arguments, env=machine(1, **env), program=EMULATED)
    assert result.returncode == 1
    assert words in result.stderr.splitlines()[-1]


def test_a_gpu_that_keeps_failing_is_set_aside_and_its_stream_goes_on(machine, tmp_path):
    with one_node(machine, 2, tiny_endpoint(**SMALL)) as cluster:
        node = cluster.start()["a"]
        expected = text_across(node, lambda _: None, SHORT_STREAM)
        found = text_across(node, lambda _: (tmp_path / "faulty-0").touch(), SHORT_STREAM)
        assert found[:2] == expected[:2]
        node.wait_for_replicas(1)
        assert workers_by_gpu(node) == [[], ["chat-1"]]
        assert "has ended 5 workers" in messages(Operator(node), "gpu_set_aside")[0]
        shown = run_troupe("shell", "--url", node.url, "-c", "gpus", input="").stdout
        assert "set aside" in shown
        assert "chat-1" in shown


def test_the_driver_is_watched(machine, tmp_path):
    with one_node(machine, 2) as cluster:
        operator = Operator(cluster.start()["a"])
        for fault in ("busy-0", "lost-1"):
            (tmp_path / fault).touch()
        assert "GPU 1" in operator.wait_for_event("kind=gpu_set_aside")["message"]
        wait_until(lambda: operator.get("gpus")[0]["memory_busy"] == 0.95, "its use is known")
        metrics = cluster["a"].get("/metrics").body.decode()
        assert 'troupe_gpu_busy_ratio{gpu="0"} ' in metrics
        assert 'troupe_gpu_set_aside{gpu="0"} 0\n' in metrics
        aside = b'troupe_gpu_set_aside{gpu="1"} 1\n'
        wait_until(lambda: aside in cluster["a"].get("/metrics").body, "the metrics show it")
        (tmp_path / "lost-1").unlink()
        operator.wait_for_event("kind=gpu_returned")


def test_the_doctor_looks_at_each_gpu(machine, tmp_path):
    (tmp_path / "lost-1").touch()
    result = run_troupe("doctor", env=machine(2), program=EMULATED)
    lines = [line.split()[:4] for line in result.stdout.splitlines() if " gpu " in line]
    assert lines == [["ok", "gpu", "GPU", "0"], ["problem", "gpu", "GPU", "1"]]


def test_models_share_a_gpu_and_an_outside_engine_sees_only_its_own(machine):
    endpoints = (
        tiny_endpoint(**SMALL),
        tiny_endpoint(name="other", resources={"gpus": 0.25}, **SMALL),
        paced_endpoint(resources={"gpus": 1}),
    )
    with one_node(machine, 2, *endpoints) as cluster:
        node = cluster.start()["a"]
        node.wait_for_replicas(1, "other")
        node.wait_for_replicas(1, "paced")
        gpus = {tuple(sorted(each["workers"])): each for each in Operator(node).get("gpus")}
        assert gpus["chat-0", "other-0"]["granted_bytes"] == pytest.approx(8 * GIB, rel=0.01)
        assert node.workers()[2].environ()["CUDA_VISIBLE_DEVICES"] == gpus["paced-0",]["uuid"]


def test_a_rollout_on_one_gpu_waits_for_the_old_workers_memory(machine):
    endpoint = tiny_endpoint(model=str(tiny_model("llama")), resources={"gpus": 1}, **SMALL)
    with one_node(machine, 1, endpoint) as cluster:
        node = cluster.start()["a"]
        node.change("PUT", "endpoints/chat", endpoint | {"quantize": "int8"})
        node.wait_for_replicas(1, where=lambda each: each["numerics_id"].endswith("int8"))
        assert not messages(Operator(node), "rollout_failed")


@pytest.mark.parametrize("rank", [0, 1])
def test_a_group_of_gpus_comes_back_after_the_death_of_a_rank(serve_on, rank):
    server = serve_on(2, "--tensor-parallel", 2)
    pids = []
    text_across(
        server,
        lambda replica: pids.extend(signal_rank(server, replica, 2, rank, signal.SIGKILL)),
        SHORT_STREAM,
    )
    ranks_of(server, "chat-0", 2, other_than=pids)


def transports_of_prompts(server, until):
    """Sends prompts worth splitting, each answered as it is in one piece, until `until` holds."""
    meter = Meter(let_routers_time(server))

    def has_moved():
        body = long_completion(200, max_tokens=1, temperature=0)
        (moved,), _ = content(server, body)
        (own,), _ = content(server, body | {"echo": True, "cache_salt": "unsplit"})
        assert moved["logprobs"]["token_logprobs"] == pytest.approx(
            own["logprobs"]["token_logprobs"][-1:], abs=0.05
        )
        return until(meter)

    wait_until(has_moved, "blocks have moved")
    assert "prefill failed" not in meter.transfers()
    return set(meter.bytes())


@pytest.mark.parametrize(
    ("gpus", "flags", "env", "fault"),
    [
        (1, (), {}, "none"),
        (2, (), {"TROUPE_KV_TRANSPORT": "ucx"}, "none"),
        (2, (), {}, "no-nccl-0"),
        (2, (), {}, "old-nccl-0"),
        (2, (), {}, "nccl-error-1"),
        (4, ("--tensor-parallel", 2), {}, "none"),
    ],
    ids=["one GPU", "by choice", "without NCCL", "old NCCL", "broken NCCL", "groups"],
)
def test_blocks_are_staged_through_ucx(serve_on, tmp_path, gpus, flags, env, fault):
    (tmp_path / fault).touch()
    server = serve_on(gpus, "--prefill", 1, "--decode", 1, *flags, **env, **worker_env())
    assert transports_of_prompts(
        server, lambda meter: meter.transfers().get("prefill done", 0) > 1
    ) == {"ucx-shm"}


def test_blocks_go_between_two_gpus_through_nccl_even_after_a_peers_death(serve_on):
    server = serve_on(2, "--prefill", 1, "--decode", 1, **worker_env())
    for worker in (None, *server.workers()):
        if worker:
            worker.kill()
            wait_until(
                lambda gone=worker.pid: all(
                    each["state"] == "ready" and each["pid"] != gone and each["role"] != "both"
                    for each in server.replicas()
                ),
                "the worker has been replaced",
            )
        transports_of_prompts(server, lambda meter: "nccl" in meter.bytes())


@pytest.mark.timeout(1800)
def test_pictures_reach_the_gpu(serve, machine):
    server = serve(tiny_smolvlm(), *SMALL_FLAGS, env=machine(1), program=EMULATED)
    case = answers()["tiny"]["low"]
    options = {"logprobs": True, "top_logprobs": 5, "max_tokens": 2, "repetition_penalty": 1.1}
    reply = server.post(CHAT, chat_about(*case["parts"], detail="low", **options)).json()
    scores = reply["choices"][0]["logprobs"]["content"][0]["top_logprobs"]
    assert [each["logprob"] for each in scores] == pytest.approx(case["logprobs"], abs=0.05)
    assert "cuda" in server.log()
