"""The servers that measure_classic.py compares with. Each yields its settings' names and URLs."""

import contextlib
import functools
import json
import os
import socket
import subprocess
import sys
import tempfile
import urllib.request
import uuid
from pathlib import Path

import psutil
from harness import BUILD, PATIENCE, wait_until
from mlflow_models import REFERENCE, UV, renew, run
from namespaces import inside, ip

CORES = len(os.sched_getaffinity(0))
PEERS = REFERENCE / "peers"
ENVIRONMENT = BUILD / "peers-venv"
# Each peer has a network to itself, so no port is ever taken.
URL = "http://127.0.0.1:8000/invocations"
STAY_LOCAL = {
    "MLFLOW_DISABLE_TELEMETRY": "true",
    "RAY_USAGE_STATS_ENABLED": "0",
    # On any system, this has Ray take loopback for its address instead of looking for a route out.
    "RAY_ENABLE_WINDOWS_OR_OSX_CLUSTER": "0",
}

NGINX = """
daemon off;
worker_processes {workers};
pid {folder}/{port}.pid;
events {{ worker_connections 4096; }}
http {{
  access_log off;
  keepalive_requests 100000000;
  upstream constant {{ server 127.0.0.1:8001; keepalive 256; keepalive_requests 100000000; }}
  server {{ listen 127.0.0.1:{port} reuseport; location / {{ {action} }} }}
}}
"""
PROXYING = 'proxy_pass http://constant; proxy_http_version 1.1; proxy_set_header Connection "";'


@functools.cache
def peers_python():
    python, pins = ENVIRONMENT / "bin" / "python", PEERS / "requirements.txt"

    def install(folder):
        run(UV, "venv", "--quiet", "--python", BUILD / "venv" / "bin" / "python", folder)
        run(UV, "pip", "install", "--quiet", "--python", python, "--requirement", pins)

    renew(ENVIRONMENT, [pins], install)
    return python


def ask(url, body):
    headers = {"Content-Type": "application/json"}
    request = urllib.request.Request(url, json.dumps(body).encode(), headers)
    direct = urllib.request.build_opener(urllib.request.ProxyHandler({}))
    with direct.open(request, timeout=PATIENCE) as reply:
        return json.load(reply)


@contextlib.contextmanager
def private_network():
    """Ray listens on every interface, wants no key, and looks for a cloud's metadata service."""
    name = f"troupe-{uuid.uuid4().hex[:8]}"
    ip(f"netns add {name}")
    try:
        ip(f"-n {name} link set lo up")
        with inside(name):
            yield
    finally:
        # A peer that has failed leaves orphans, and nothing else is in this namespace.
        for pid in subprocess.check_output(["ip", "netns", "pids", name]).split():
            with contextlib.suppress(psutil.NoSuchProcess):
                psutil.Process(int(pid)).kill()
        ip(f"netns delete {name}")


@contextlib.contextmanager
def running(command, env=None, **options):
    """Yields the process and a function that reads its output. Its descendants end with it."""
    path = f"{ENVIRONMENT / 'bin'}:{os.environ['PATH']}:/usr/sbin"
    with tempfile.NamedTemporaryFile(prefix="troupe-peer-") as log:
        process = subprocess.Popen(
            list(map(str, command)),
            env=os.environ | STAY_LOCAL | {"PATH": path} | (env or {}),
            stdout=log,
            stderr=log,
            **options,
        )

        def output():
            return Path(log.name).read_text(errors="replace")

        try:
            yield process, output
        except Exception:
            sys.stderr.write(output()[-5000:])
            raise
        finally:
            end_tree(process)


def end_tree(process):
    if process.poll() is None:
        parent = psutil.Process(process.pid)
        for each in [parent, *parent.children(recursive=True)]:
            with contextlib.suppress(psutil.NoSuchProcess):
                each.kill()
    process.wait()


def wait_for(process, condition, what):
    def holds():
        assert process.poll() is None, f"{process.args[0]} has ended with {process.returncode}"
        return condition()

    wait_until(holds, what)


def mlflow_servers(model):
    peers_python()
    for workers in sorted({1, CORES, 2 * CORES}):
        flags = f"--env-manager local --port 8000 --workers {workers}".split()
        command = ["mlflow", "models", "serve", "--model-uri", model, *flags]
        with private_network(), running(command, {"UVICORN_ACCESS_LOG": "false"}) as (server, log):
            wait_for(
                server,
                lambda count=workers: log().count("Application startup complete") == count,
                "every worker of MLflow has loaded",
            )
            wait_for(server, lambda: is_listening(8000), "MLflow listens")
            yield f"{workers} workers", URL


def is_listening(port):
    with socket.socket() as probe:
        return probe.connect_ex(("127.0.0.1", port)) == 0


@contextlib.contextmanager
def nginx(folder, port, workers, action):
    config = Path(folder, f"{port}.conf")
    config.write_text(NGINX.format(folder=folder, port=port, workers=workers, action=action))
    with running(["nginx", "-e", "stderr", "-c", config]) as (server, _):
        wait_for(server, lambda: is_listening(port), "nginx listens")
        yield


def nginx_proxies(reply):
    constant = f"default_type application/json; return 200 '{json.dumps(reply)}';"
    for workers in sorted({1, CORES}):
        with (
            private_network(),
            tempfile.TemporaryDirectory(prefix="troupe-nginx-") as folder,
            nginx(folder, 8001, workers, constant),
            nginx(folder, 8000, workers, PROXYING),
        ):
            yield f"{workers} workers", URL


def ray_servers(model, settings, env=None, label=""):
    python = peers_python()
    reading, writing = os.pipe()
    with (
        private_network(),
        tempfile.TemporaryDirectory(prefix="ray-") as folder,
        running(
            [python, PEERS / "ray_forest.py", model, writing, folder],
            env,
            stdin=subprocess.PIPE,
            pass_fds=[writing],
        ) as (ray, _),
        os.fdopen(reading, "rb", buffering=0) as deployed,
    ):
        os.close(writing)
        os.set_blocking(reading, False)
        for setting in settings:
            ray.stdin.write(json.dumps(setting).encode() + b"\n")
            ray.stdin.flush()
            wait_for(ray, deployed.read, "Ray Serve has deployed")
            wait_for(ray, lambda: is_listening(8000), "Ray Serve listens")
            yield ", ".join(f"{key} {value}" for key, value in setting.items()) + label, URL


def default_ray_servers(model):
    return ray_servers(model, [{"replicas": count} for count in sorted({1, CORES})])


def tuned_ray_servers(model, clients):
    settings = [
        {"replicas": replicas, "batch": clients // replicas // parts, "wait": wait}
        for replicas in sorted({1, CORES})
        for parts, wait in [(1, 0.01), (2, 0.002)]
    ]
    fast = {"RAY_SERVE_THROUGHPUT_OPTIMIZED": "1"}
    yield from ray_servers(model, settings, fast)
    yield from ray_servers(model, settings, fast | {"RAY_SERVE_ENABLE_HA_PROXY": "1"}, ", HAProxy")
