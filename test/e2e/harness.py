"""Runs the real binary for the tests, and talks to it as a client does."""

import contextlib
import http.client
import json
import os
import re
import subprocess
import tempfile
import time
from dataclasses import dataclass
from pathlib import Path
from urllib.parse import urlsplit

import psutil

BUILD = Path(__file__).resolve().parents[2] / "build"
# The folder of the programs that tools/sanitize has built, if it runs the tests.
SANITIZED = os.environ.get("TROUPE_SANITIZED")
PROGRAMS = Path(SANITIZED or BUILD)
TROUPE = PROGRAMS / "troupe"
SMOLLM2 = "HuggingFaceTB/SmolLM2-135M-Instruct"
GPT2 = "openai-community/gpt2"
ADMIN_TOKEN = "the-admin-token-of-the-tests"
# Only a failing test waits this long, in seconds.
PATIENCE = 120


def tiny_model(name):
    """The folder of a random checkpoint that test/reference/tiny_models.py wrote."""
    folder = BUILD / "test-models" / name
    assert folder.is_dir(), f"this test needs {folder}; build the target test_models"
    return folder


def wait_until(condition, what):
    """Returns the first true value of `condition()`."""
    deadline = time.monotonic() + PATIENCE
    while not (value := condition()):
        assert time.monotonic() < deadline, f"gave up waiting until {what}"
        time.sleep(0.01)
    return value


def has_ended(process):
    """An orphan stays a zombie where the container's first process reaps nothing."""
    try:
        return not process.is_running() or process.status() == psutil.STATUS_ZOMBIE
    except psutil.NoSuchProcess:
        return True


def freeze(pid):
    """Waits for it, since a process's other threads run on until one has taken the signal."""
    process = psutil.Process(pid)
    process.suspend()
    wait_until(
        lambda: has_ended(process) or process.status() == psutil.STATUS_STOPPED, f"{pid} is frozen"
    )


def environment(changes=None):
    """Keeps the user's keys, caches, GPUs and collector out of a test, and the network.

    `None` unsets.
    """
    variables = {
        **{name: value for name, value in os.environ.items() if not name.startswith("OTEL_")},
        "CUDA_VISIBLE_DEVICES": "",
        "HF_HUB_OFFLINE": "1",
        "TROUPE_ADMIN_TOKEN": ADMIN_TOKEN,
        "TROUPE_API_KEY": None,
        # Step costs are kept there, and a sanitized program's are its own.
        "TROUPE_CACHE_DIR": PROGRAMS / "test-cache",
        **(changes or {}),
    }
    return {name: str(value) for name, value in variables.items() if value is not None}


def run_troupe(*arguments, env=None, program=TROUPE, **options):
    """Runs a command that ends by itself."""
    return subprocess.run(
        [program, *map(str, arguments)],
        env=environment(env),
        capture_output=True,
        text=True,
        timeout=PATIENCE,
        check=False,
        **options,
    )


def bearer(secret):
    return {"Authorization": f"Bearer {secret}"}


@dataclass
class Reply:
    status: int
    headers: http.client.HTTPMessage
    body: bytes

    def json(self):
        return json.loads(self.body)


class Stream:
    """Yields each event's data: parsed JSON, and at the end the string `[DONE]`."""

    def __init__(self, connection):
        self.connection = connection
        self.response = connection.getresponse()
        self.headers = self.response.headers
        assert self.response.status == 200, self.response.read()

    def __iter__(self):
        return self

    def __next__(self):
        for line in self.response:
            if line.startswith(b"data: "):
                data = line.removeprefix(b"data: ").strip().decode()
                return data if data == "[DONE]" else json.loads(data)
        raise StopIteration

    def __enter__(self):
        return self

    def __exit__(self, *_):
        self.close()

    def close(self):
        self.response.close()
        self.connection.close()


class Server:
    """`troupe serve MODEL FLAGS...` on a free port. As a context manager it waits for /ready."""

    def __init__(self, model, *flags, env=None, program=TROUPE, **options):
        self._folder = tempfile.TemporaryDirectory(prefix="troupe-test-")
        self._log = Path(self._folder.name) / "log"
        with self._log.open("wb") as log:
            self.process = subprocess.Popen(
                [program, "serve", str(model), "--port", "0", *map(str, flags)],
                env=environment(env),
                stdin=subprocess.DEVNULL,
                stdout=log,
                stderr=log,
                **options,
            )

    def __enter__(self):
        try:
            return self.wait_ready()
        except BaseException:
            self.close()
            raise

    def __exit__(self, *_):
        self.close()

    def close(self):
        self.process.kill()
        self.process.wait()
        print(self.log())  # pytest shows it if the test has failed.
        self._folder.cleanup()

    def log(self):
        """Standard output and standard error so far."""
        return self._log.read_text(errors="replace")

    def wait_for_log(self, pattern):
        def search():
            is_running = self.process.poll() is None
            found = re.search(pattern, self.log())
            assert found or is_running, f"exit code {self.process.returncode}: {self.log()}"
            return found

        return wait_until(search, f"the log says {pattern}")

    def after_export(self):
        """Waits for an export for as long as it takes."""
        try:
            while "Ready in" not in self.log() and self.process.poll() is None:
                time.sleep(0.01)
        except BaseException:
            self.close()
            raise
        return self

    def wait_ready(self):
        """Sets `url`, `address` (host and port) and `name` (of the model)."""
        ready = r"Ready in .* (http://\S+?)(?:/v1, model |/v2/models/)(\S+)\n"
        self.url, self.name = self.wait_for_log(ready).groups()
        parts = urlsplit(self.url)
        self.address = (parts.hostname, parts.port)
        assert self.get("/ready").status == 200
        return self

    def wait_exit(self):
        return self.process.wait(PATIENCE)

    def connect(self):
        return http.client.HTTPConnection(*self.address, timeout=PATIENCE)

    def send(self, method, path, body=None, headers=None):
        """Returns the connection with its reply unread. A body that is not bytes goes as JSON."""
        if body is not None and not isinstance(body, bytes):
            body = json.dumps(body).encode()
        content_type = {} if body is None else {"Content-Type": "application/json"}
        connection = self.connect()
        connection.request(method, path, body, content_type | (headers or {}))
        return connection

    def request(self, method, path, body=None, headers=None):
        with contextlib.closing(self.send(method, path, body, headers)) as connection:
            response = connection.getresponse()
            return Reply(response.status, response.headers, response.read())

    def get(self, path, headers=None):
        return self.request("GET", path, None, headers)

    def post(self, path, body, headers=None):
        return self.request("POST", path, body, headers)

    def stream(self, path, body, headers=None):
        return Stream(self.send("POST", path, body | {"stream": True}, headers))

    def client(self, api_key="none"):
        """The official client, which does not retry."""
        import openai  # It takes a second to import, and few tests need it.

        return openai.OpenAI(
            base_url=f"{self.url}/v1", api_key=api_key, max_retries=0, timeout=PATIENCE
        )

    def bench(self, *flags, model=None):
        """The report of `troupe bench`."""
        target = ["--url", self.url, "--model", model or self.name]
        return json.loads(run_troupe("bench", *target, "--json", "--quiet", *flags).stdout)

    def replicas(self):
        reply = self.get("/admin/v1/replicas", bearer(ADMIN_TOKEN))
        assert reply.status == 200, reply.body
        return reply.json()

    def wait_for_replica(self, index=0, **fields):
        """Returns the replica's entry once it has these values."""

        def matching():
            replica = self.replicas()[index]
            return replica if fields.items() <= replica.items() else None

        return wait_until(matching, f"replica {index} has {fields}")

    def wait_idle(self):
        for index in range(len(self.replicas())):
            self.wait_for_replica(index, running=0, waiting=0, kv_blocks_held=0)

    def workers(self):
        """The process of each replica that has one."""
        return [psutil.Process(each["pid"]) for each in self.replicas() if each["pid"]]
