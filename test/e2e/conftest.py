import contextlib

import pytest
from harness import SMOLLM2, Server, tiny_model
from source_servers import WebServer, loopback_only


@pytest.fixture
def serve():
    """Starts servers, with the arguments of `Server`, that are ready and end with the test."""
    with contextlib.ExitStack() as servers:
        yield lambda *arguments, **options: servers.enter_context(Server(*arguments, **options))


@pytest.fixture(scope="session")
def tiny():
    """A tiny random Llama with a chat template, shared by tests that leave it as they found it."""
    with Server(tiny_model("llama")) as server:
        yield server


@pytest.fixture(scope="session")
def smollm2():
    """The real model, shared likewise."""
    with Server(SMOLLM2) as server:
        yield server


@pytest.fixture
def web(tmp_path):
    with WebServer(tmp_path) as server:
        yield server


@pytest.fixture
def variables(tmp_path, web):
    """For a server that may fetch from `web`, and from nothing beyond this machine."""
    return loopback_only(tmp_path) | {"SSL_CERT_FILE": web.certificate}
