"""Each stated limit refuses what is far past it, in a node that has little memory to spare."""

import psutil
import pytest
from classic_models import classifier
from cluster import Cluster, tiny_endpoint
from excesses import EXCESSES
from harness import SANITIZED

SPARE_BYTES = 768 << 20


@pytest.fixture(scope="module")
def capped(tmp_path_factory):
    iris = {"name": "iris", "model": classifier(tmp_path_factory.mktemp("iris")).path}
    # The cap is on mapped memory, which jemalloc would otherwise keep from one request to the next.
    frugal = {"MALLOC_CONF": "retain:false,dirty_decay_ms:0"}
    with Cluster({"a": {"controller": True}}, [tiny_endpoint(), iris], env=frugal) as cluster:
        node = cluster.start()["a"]
        process = psutil.Process(node.process.pid)
        # A sanitizer's allocator holds on to what is freed.
        if not SANITIZED:
            process.rlimit(psutil.RLIMIT_DATA, (process.memory_info().data + SPARE_BYTES,) * 2)
        yield node


@pytest.mark.parametrize("name", EXCESSES)
def test_an_excess_is_refused_and_harms_nothing(capped, name):
    excess = EXCESSES[name]
    workers = capped.workers()
    reply = capped.post(excess.path, excess.body(), excess.headers)
    assert reply.status == excess.status, reply.body[:500]
    assert excess.complaint in reply.body.decode()
    assert len(reply.body) < 2000
    assert capped.post("/v1/completions", {"model": "chat", "prompt": "a"}).status == 200
    assert capped.workers() == workers
