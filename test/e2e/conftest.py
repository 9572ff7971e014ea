import contextlib

import pytest
from harness import SMOLLM2, Server, tiny_model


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
