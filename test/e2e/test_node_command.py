"""How `troupe node` starts: its ports, folder and secrets."""

import contextlib
import http.client
import socket
import stat
import subprocess
import threading
from urllib.parse import urlsplit

import psutil
import pytest
from harness import PATIENCE, TROUPE, bearer, environment, run_troupe, tiny_model


def write_file(folder):
    """A controller `a`, and a node `b` that takes no requests."""
    with socket.create_server(("127.0.0.1", 0)) as a, socket.create_server(("127.0.0.1", 0)) as b:
        (folder / "c.toml").write_text(f"""
            [[nodes]]
            name = "a"
            address = "127.0.0.1:{a.getsockname()[1]}"
            http = "127.0.0.1:0"
            controller = true
            [[nodes]]
            name = "b"
            address = "127.0.0.1:{b.getsockname()[1]}"
            [[endpoints]]
            model = "{tiny_model("llama")}"
            [[tenants]]
            name = "search"
            key_env = "SEARCH_KEY"
        """)
    return folder / "c.toml"


@contextlib.contextmanager
def ready_node(file, name, env):
    """Yields the process and its Ready line."""
    command = [TROUPE, "node", "--config", file, "--name", name]
    with subprocess.Popen(command, env=environment(env), stdout=subprocess.PIPE, text=True) as node:
        watchdog = threading.Timer(PATIENCE, node.kill)
        watchdog.start()
        try:
            yield node, next(line for line in node.stdout if line.startswith("Ready")).strip()
        finally:
            watchdog.cancel()
            node.kill()


def status_of(url, secret):
    with contextlib.closing(http.client.HTTPConnection(urlsplit(url).netloc)) as connection:
        connection.request("GET", urlsplit(url).path, headers=bearer(secret))
        return connection.getresponse().status


def test_a_node_keeps_its_folder_and_secrets_to_itself(tmp_path):
    file = write_file(tmp_path)
    env = {"TROUPE_ADMIN_TOKEN": None, "XDG_STATE_HOME": tmp_path, "SEARCH_KEY": "k1"}
    with ready_node(file, "a", env) as (node, line):
        url = line.split()[-1].removesuffix("/v1")
        token_file = tmp_path / "state/admin-token"
        assert stat.S_IMODE((tmp_path / "state/a").stat().st_mode) == 0o700
        assert stat.S_IMODE(token_file.stat().st_mode) == 0o600
        assert status_of(f"{url}/admin/v1/replicas", token_file.read_text().strip()) == 200
        assert status_of(f"{url}/v1/models", "k1") == 200
        (worker,) = psutil.Process(node.pid).children()
        assert "SEARCH_KEY" not in worker.environ()
        pointer = tmp_path / "troupe/ports" / urlsplit(url).netloc
        assert pointer.read_text() == str(token_file)

        with ready_node(file, "b", env | {"SEARCH_KEY": None}) as (_, joined):
            assert joined.endswith("Node b has joined")

        twin = run_troupe("node", "--config", write_file(tmp_path), "--name", "a", env=env)
        assert twin.returncode == 1
        assert f"another process is using {tmp_path}/state/a" in twin.stderr

        node.terminate()
        assert node.wait(PATIENCE) == 0
        assert not pointer.exists()


@pytest.mark.parametrize(
    ("name", "more", "error"),
    [
        ("x", "", "has no node 'x'; its nodes are a, b"),
        ("a", "", "SEARCH_KEY is not set"),
        ("b", '[cluster]\ntls_dir = "tls"', "troupe certs"),
        ("b", "colour = 1", "c.toml:15: tenants.colour"),
    ],
)
def test_a_refused_node_leaves_nothing_behind(tmp_path, name, more, error):
    file = write_file(tmp_path)
    file.write_text(file.read_text() + more)
    result = run_troupe("node", "--config", file, "--name", name, env={"SEARCH_KEY": None})
    assert result.returncode == 2
    assert error in result.stderr
    assert list(tmp_path.iterdir()) == [file]
