"""A model's code may misbehave, and its files or its environment may be broken."""

import contextlib
import shutil
import socket
import subprocess

import psutil
import pytest
from harness import PATIENCE, Server, has_ended, run_troupe, wait_until
from mlflow_models import mlflow_model


def order(server, words):
    return server.post("/invocations", {"inputs": {"order": [words]}})


def result(server, words):
    reply = order(server, words)
    assert reply.status == 200, reply.body
    return reply.json()["predictions"][0]


@pytest.fixture
def copy(tmp_path):
    return shutil.copytree(mlflow_model("unruly"), tmp_path / "unruly")


class TestUnrulyCode:
    @pytest.fixture(scope="class")
    @classmethod
    def server(cls):
        secrets = {"UV_INDEX_OURS_PASSWORD": "sesame", "PIP_PASSWORD": "sesame"}
        with Server(mlflow_model("unruly"), env=secrets) as running:
            yield running

    @pytest.fixture(autouse=True)
    def _leaves_the_interpreter_in_step(self, server):
        pid = result(server, "pid")
        yield
        assert result(server, "say next") == "next"
        assert result(server, "pid") == pid

    def test_an_exception_reaches_the_caller_in_short_and_the_log_in_full(self, server):
        for _ in range(3):
            reply = order(server, 'raise no "rooms"\nin Köln')
            assert reply.status == 400
            assert reply.json()["message"] == 'ValueError: no "rooms"\nin Köln'
        result(server, "print that was all")
        server.wait_for_log("that was all")
        assert server.log().count("in fail\n    raise ValueError(words)\nValueError: no") == 1

    def test_sys_exit_is_an_error_like_any_other(self, server):
        assert order(server, "quit enough").json()["message"] == "SystemExit: enough"

    def test_what_it_prints_goes_to_the_log(self, server):
        assert result(server, "print hello there") is None
        server.wait_for_log("hello there\n.*hello there")

    def test_its_standard_input_is_empty(self, server):
        assert result(server, "stdin") == ""

    def test_it_may_fork(self, server):
        assert result(server, "fork") == "original"
        assert result(server, "pool") == 6

    def test_a_program_that_it_runs_does_not_get_the_link(self, server):
        # The fourth is the folder that `ls` reads.
        assert result(server, "run").split() == ["0", "1", "2", "3"]

    def test_it_sees_no_password_of_a_package_index(self, server):
        assert "sesame" not in str(result(server, "variables"))


def test_thread_pools_follow_the_grant(serve):
    one_core = psutil.Process().cpu_affinity()[:1]
    server = serve(
        mlflow_model("unruly"),
        env={"OMP_NUM_THREADS": 8, "OPENBLAS_NUM_THREADS": 8},
        preexec_fn=lambda: psutil.Process().cpu_affinity(one_core),
    )
    assert result(server, "threads") == {"openblas": 1, "openmp": 1, "joblib": 1}


def test_a_crash_is_retried_and_nothing_outlives_its_worker(serve, tmp_path):
    server = serve(mlflow_model("unruly"), "--replicas", 2)
    assert result(server, f"crash-once {tmp_path / 'crashed'}") == "survived"
    assert (tmp_path / "crashed").exists()
    server.wait_for_log("Python interpreter was killed by SIGSEGV")
    assert "in crash_once" in server.log()

    lingerer = psutil.Process(result(server, "linger"))
    family = psutil.Process(server.process.pid).children(recursive=True)
    assert lingerer in family
    server.process.kill()
    wait_until(lambda: all(map(has_ended, family)), "all of the node's processes have ended")


def test_an_example_that_fails_does_not_stop_the_model(serve, copy):
    (copy / "serving_input_example.json").write_text('{"inputs": {"order": ["raise stale"]}}')
    files = sorted(copy.rglob("*"))
    server = serve(copy)
    assert "input example, which fails: ValueError: stale" in server.log()
    assert result(server, "rest") == "rested"
    assert sorted(copy.rglob("*")) == files


@pytest.mark.parametrize(
    ("file", "text", "reason"),
    [
        ("MLmodel", "flavors: [a, }", "MLmodel: line 1 is not YAML"),
        ("unruly.py", "import not_there", "No module named 'not_there'"),
        ("python_env.yaml", "python: 3.99.1", "cannot get Python 3.99"),
        ("requirements.txt", "--no-index\nmlflow==0.0.0", "cannot install the Python requirements"),
    ],
)
def test_a_model_that_cannot_start_says_why(copy, file, text, reason):
    (copy / file).write_text(text)
    ended = run_troupe("serve", copy, "--port", 0, env={"UV_PYTHON_DOWNLOADS": "never"})
    assert ended.returncode == 1
    assert reason in ended.stderr.splitlines()[-1]


def test_a_build_that_was_killed_is_done_again(tmp_path):
    cache = {"TROUPE_CACHE_DIR": tmp_path}
    with socket.create_server(("127.0.0.1", 0)) as index:
        index.settimeout(PATIENCE)
        silent = {"UV_DEFAULT_INDEX": f"http://127.0.0.1:{index.getsockname()[1]}"}
        doomed = Server(mlflow_model("unruly"), env=cache | silent | {"NO_PROXY": "127.0.0.1"})
        with contextlib.closing(doomed), index.accept()[0]:
            builders = psutil.Process(doomed.process.pid).children(recursive=True)
            assert "uv" in [process.name() for process in builders]
            doomed.process.kill()
            wait_until(lambda: all(map(has_ended, builders)), "uv has ended")
    (python,) = tmp_path.glob("python/*/bin/python")
    look_for_mlflow = [python, "-c", "import importlib.metadata as m; m.version('mlflow')"]
    assert subprocess.run(look_for_mlflow, check=False).returncode == 1

    with contextlib.closing(Server(mlflow_model("unruly"), env=cache)) as server:
        server.wait_for_log("built the Python environment")
    assert subprocess.run(look_for_mlflow, check=False).returncode == 0
