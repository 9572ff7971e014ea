"""A hosted model, which a second Troupe plays."""

import pytest
from api import COMPLETIONS
from cluster import Cluster
from harness import Server, bearer, run_troupe, tiny_model, wait_until
from outside import charged_tokens, complete, events_of, message_of

HOST_KEY = "the-key-of-the-host"
OWN_KEY = "the-key-of-our-client"
GREEDY = {"max_tokens": 12, "temperature": 0}


def start_host():
    return Server(tiny_model("llama"), "--name", "hosted", "--api-key", HOST_KEY)


def flags_for(host):
    return ["--runtime", "remote", "--url", f"{host.url}/v1", "--key-env", "HOST_KEY"]


def start_front(host, *flags):
    return Server("hosted", "--name", "front", *flags_for(host), *flags, env={"HOST_KEY": HOST_KEY})


@pytest.fixture(scope="module")
def host():
    with start_host() as server:
        yield server


def test_the_official_client_gets_the_host_s_answers_under_our_key_and_ledger(host):
    chat = {"messages": [{"role": "user", "content": "Hello"}], **GREEDY}
    expected = host.client(HOST_KEY).chat.completions.create(model="hosted", **chat)
    with start_front(host, "--api-key", OWN_KEY) as front:
        client = front.client(OWN_KEY)
        whole = client.chat.completions.create(model="front", **chat)
        assert (whole.model, whole.choices) == ("front", expected.choices)
        chunks = list(client.chat.completions.create(model="front", stream=True, **chat))
        text = "".join(chunk.choices[0].delta.content or "" for chunk in chunks)
        assert text == expected.choices[0].message.content
        usage = expected.usage
        assert charged_tokens(front) == (2 * usage.prompt_tokens, 2 * usage.completion_tokens)

        assert complete(front, "a", bearer(HOST_KEY)).status == 401
        refusal = complete(front, "a", bearer(OWN_KEY), temperature=-1)
        assert refusal.status == 400
        assert "'temperature' must be" in message_of(refusal)
        assert HOST_KEY not in front.log()


def test_a_tenant_s_limit_holds_and_only_the_remote_s_worker_has_the_key(host):
    remote = {"runtime": "remote", "url": f"{host.url}/v1", "key_env": "HOST_KEY"}
    endpoints = [
        {"name": "front", "model": "hosted"} | remote,
        {"name": "local", "model": tiny_model("llama")},
    ]
    tenants = [{"name": "few", "key_env": "OWN_KEY", "limits": {"requests": 2}}]
    env = {"HOST_KEY": HOST_KEY, "OWN_KEY": OWN_KEY}
    with Cluster({"a": {"controller": True}}, endpoints, tenants, env) as cluster:
        node = cluster.start()["a"]
        body = {"model": "front", "prompt": "a", **GREEDY}
        statuses = [node.post(COMPLETIONS, body, bearer(OWN_KEY)).status for _ in range(5)]
        assert (statuses[0], statuses[-1]) == (200, 429)
        assert ["HOST_KEY" in each.environ() for each in node.workers()] == [True, False]


def test_a_client_that_leaves_stops_the_host_s_work():
    slow = {"TROUPE_WORKER_FAULTS": "slow_step_ms=100"}
    with (
        Server(tiny_model("llama"), "--name", "hosted", env=slow) as host,
        start_front(host) as front,
    ):
        body = {"model": "front", "prompt": "a", "max_tokens": 4000, "ignore_eos": True}
        with front.stream(COMPLETIONS, body) as events:
            next(events)
            host.wait_for_replica(running=1)
        host.wait_idle()
        front.wait_idle()


def test_a_host_that_is_away_gives_503_and_an_event_but_no_restart():
    with start_host() as host, start_front(host) as front:
        host.process.kill()
        host.wait_exit()
        reply = complete(front, "a")
        assert reply.status == 503
        assert "the connection to the engine failed" in message_of(reply)
        notice = wait_until(lambda: events_of(front, "replica_notice"), "it is noticed")
        assert "keeps failing its probe" in notice[0]
        assert front.replicas()[0]["restarts"] == 0


@pytest.mark.parametrize(
    ("key", "code", "words"),
    [(None, 2, "HOST_KEY is not set"), ("another-key", 1, "refused the endpoint's key")],
)
def test_a_missing_or_wrong_key_fails_the_start(host, key, code, words):
    result = run_troupe("serve", "hosted", "--port", 0, *flags_for(host), env={"HOST_KEY": key})
    assert result.returncode == code
    assert words in result.stderr
