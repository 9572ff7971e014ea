"""Traces, metrics and logs reach a collector, and no state of that harms a request."""

import contextlib
import json
import os
import signal
import socket
import subprocess
import uuid

import pytest
import requests
from api import CHAT, COMPLETIONS, chat, completion, samples
from classic_models import classifier
from cluster import Cluster, free_ports, tiny_endpoint
from encoder_models import CLASSIFIER
from harness import ADMIN_TOKEN, PATIENCE, Server, bearer, tiny_model, wait_until
from mlflow_models import MLFLOW_PYTHON
from mlflow_server import mlflow_variables
from otlp_receiver import Receiver, attributes
from paced import ask, paced_endpoint
from transfers import long_completion, worker_env

PARENT = "00f067aa0ba902b7"
KEY = "the-key-of-a-tenant"
SERVER, ERROR = 2, 2


def traced(flags="01"):
    """Returns a new trace's id, and the headers of a request that has it as its own id too."""
    trace = uuid.uuid4().hex
    return trace, {"traceparent": f"00-{trace}-{PARENT}-{flags}", "x-request-id": trace}


@pytest.fixture
def receiver():
    with Receiver() as started:
        yield started


def test_a_chat_is_one_trace_below_its_caller_with_none_of_its_words(receiver):
    variables = receiver.env | {
        "KEY": KEY,
        "OTEL_EXPORTER_OTLP_HEADERS": "x-team=a%20b",
        "OTEL_RESOURCE_ATTRIBUTES": "deployment.environment.name=test",
    }
    tenants = [{"name": "ads", "key_env": "KEY"}]
    with Cluster({"a": {"controller": True}}, [tiny_endpoint()], tenants, variables) as cluster:
        [node] = cluster.start()
        body = chat(messages=[{"role": "user", "content": "private words"}], temperature=0.7)
        unwanted, headers = traced("00")
        assert node.post(CHAT, body, headers | bearer(KEY)).status == 200
        trace, headers = traced()
        reply = node.post(CHAT, body, headers | bearer(KEY) | {"tracestate": "k=v"}).json()
        own, children = receiver.trace_of(trace)

    assert (own.name, own.kind, own.trace_state) == ("chat chat", SERVER, "k=v")
    assert (own.trace_id.hex(), own.parent_span_id.hex()) == (trace, PARENT)
    expected = {
        "gen_ai.operation.name": "chat",
        "gen_ai.request.model": "chat",
        "gen_ai.request.max_tokens": 12,
        "gen_ai.request.temperature": 0.7,
        "gen_ai.response.finish_reasons": ["length"],
        "gen_ai.usage.input_tokens": reply["usage"]["prompt_tokens"],
        "gen_ai.usage.output_tokens": 12,
        "http.response.status_code": 200,
        "troupe.tenant": "ads",
    }
    assert expected.items() <= attributes(own).items()
    assert [each.name for each in children] == ["queue", "prefill", "decode"]
    times = [time for it in children for time in (it.start_time_unix_nano, it.end_time_unix_nano)]
    times = [own.start_time_unix_nano, *times, own.end_time_unix_nano]
    assert times == sorted(times)
    assert receiver.headers["x-team"] == "a b"
    resource = {"service.name": "troupe", "troupe.node": "a", "deployment.environment.name": "test"}
    assert resource.items() <= receiver.resource.items()
    for secret in (unwanted, "private words", KEY, ADMIN_TOKEN):
        assert secret.encode() not in b"".join(receiver.bodies)


def test_one_trace_follows_a_stream_through_a_transfer_and_a_failover(receiver):
    endpoint = tiny_endpoint(None, prefill=1, decode=2, env=worker_env())
    with Cluster({"a": {"controller": True}}, [endpoint], env=receiver.env) as cluster:
        [node] = cluster.start()
        pids = {each["id"]: each["pid"] for each in node.wait_for_replicas(3)}
        trace, headers = traced()
        with node.stream(COMPLETIONS, long_completion(max_tokens=600), headers) as stream:
            next(stream)
            first = stream.headers["x-troupe-replica"]
            os.kill(pids[first], signal.SIGKILL)
            assert list(stream)[-1] == "[DONE]"
        own, children = receiver.trace_of(trace)

    names = [each.name for each in children]
    assert names[:6] == ["queue", "prefill", "transfer", "decode", "failover", "queue"]
    assert names[-1] == "decode"
    _, _, transfer, lost, failover, *_, resumed = children
    assert attributes(transfer)["troupe.transfer.bytes"] > 0
    assert (lost.status.code, own.status.code) == (ERROR, 0)
    assert attributes(lost)["troupe.replica"] == first != attributes(resumed)["troupe.replica"]
    assert failover.end_time_unix_nano == resumed.start_time_unix_nano


def test_predictions_and_refusals_are_traced_without_a_caller(receiver, serve, tmp_path):
    server = serve(classifier(tmp_path).path, env=receiver.env)
    good = server.post("/invocations", {"inputs": [[1, 2, 3, 4]]}, {"traceparent": "nonsense"})
    bad = server.post("/invocations", {"inputs": [[1]]})
    own, children = receiver.trace_of(good.headers["x-request-id"])
    assert (own.name, own.parent_span_id) == (f"predict {server.name}", b"")
    assert [each.name for each in children] == ["queue", "predict"]
    own, children = receiver.trace_of(bad.headers["x-request-id"])
    assert (attributes(own)["error.type"], own.status.code, children) == ("invalid", 0, [])


def test_what_a_failing_model_says_reaches_its_client_alone(receiver):
    """It may quote the request."""
    endpoint = paced_endpoint("--fails")
    with Cluster({"a": {"controller": True}}, [endpoint], env=receiver.env) as cluster:
        [node] = cluster.start()
        reply = ask(node)
        assert b"this revision is broken" in reply.body
        own, _ = receiver.trace_of(reply.headers["x-request-id"])
        assert own.status.message == "Replica paced-0 failed on this request"
        receiver.wait_for("logs", lambda it: own.status.message in it.body.string_value)
        assert "is broken" not in node.log()
    assert b"is broken" not in b"".join(receiver.bodies)


@pytest.mark.timeout(1800)
def test_a_guards_check_is_part_of_the_trace(receiver):
    with Server(CLASSIFIER).after_export():
        pass
    guard = {"endpoint": "mood", "on": "input", "label": "NEGATIVE", "threshold": 1}
    endpoints = [tiny_endpoint(guards=[guard]), {"name": "mood", "model": CLASSIFIER}]
    with Cluster({"a": {"controller": True}}, endpoints, env=receiver.env) as cluster:
        [node] = cluster.start()
        trace, headers = traced()
        assert node.post(CHAT, chat(model="chat"), headers).status == 200
        own, _ = receiver.trace_of(trace)
        check, children = receiver.trace_of(f"{trace}+mood")
    assert (check.name, check.trace_id, check.parent_span_id) == (
        "predict mood",
        own.trace_id,
        own.span_id,
    )
    assert [each.name for each in children] == ["queue", "predict"]


def test_metrics_and_logs_arrive_from_every_node(receiver):
    variables = receiver.env | {"OTEL_METRIC_EXPORT_INTERVAL": 1}
    endpoint = tiny_endpoint(node_labels={"runs": "chat"})
    nodes = {"a": {"controller": True}, "b": {"http": None, "labels": {"runs": "chat"}}}
    with Cluster(nodes, [endpoint], env=variables) as cluster:
        ingress = cluster.start()["a"]
        assert ingress.post(COMPLETIONS, completion()).status == 200
        requests_total = receiver.wait_for(
            "metrics",
            lambda it: (
                it.name == "troupe_requests_total"
                and any(point.as_double for point in it.sum.data_points)
            ),
        )
        first = receiver.wait_for(
            "metrics", lambda it: it.name == "gen_ai.server.time_to_first_token"
        )
        blocks = receiver.wait_for("metrics", lambda it: it.name == "troupe_replica_kv_blocks")
        placed = receiver.wait_for(
            "logs", lambda it: attributes(it).get("troupe.event") == "replica_placed"
        )

    assert requests_total.sum.is_monotonic
    [point] = (each for each in requests_total.sum.data_points if each.as_double)
    assert (point.as_double, attributes(point)["outcome"]) == (1, "completed")
    [point] = first.histogram.data_points
    assert (first.unit, attributes(point)["gen_ai.request.model"]) == ("s", "chat")
    assert point.count == sum(point.bucket_counts) == 1
    assert len(point.bucket_counts) == len(point.explicit_bounds) + 1
    assert {attributes(each)["use"] for each in blocks.gauge.data_points} == {
        "held",
        "cached",
        "free",
    }
    assert (placed.severity_text, placed.severity_number) == ("info", 9)
    assert "chat-0" in placed.body.string_value


def test_traces_outlast_an_outage_and_are_sent_as_the_node_stops(receiver, serve):
    receiver.status = 503
    server = serve(tiny_model("llama"), env=receiver.env)
    during = server.post(COMPLETIONS, completion()).headers["x-request-id"]
    server.wait_for_log("cannot send traces over OTLP: the collector answered with 503")
    receiver.status = 200
    receiver.trace_of(during)
    last = server.post(COMPLETIONS, completion()).headers["x-request-id"]
    server.process.terminate()
    assert server.wait_exit() == 0
    receiver.trace_of(last)
    receiver.wait_for("metrics", lambda it: it.name == "troupe_requests_total")


def test_what_a_collector_refuses_is_dropped_and_counted(receiver, serve):
    receiver.status = 400
    server = serve(tiny_model("llama"), env=receiver.env)
    assert server.post(COMPLETIONS, completion()).status == 200
    dropped = 'troupe_otlp_items_total{outcome="dropped",signal="traces"}'
    wait_until(lambda: samples(server)[dropped] == 1, "the trace is dropped")


def test_a_collector_that_never_answers_holds_up_no_request_and_no_exit(serve, tmp_path):
    """Its timeout is a day, so whatever waited for it would fail this test."""
    with socket.create_server(("127.0.0.1", 0)) as deaf:
        variables = {
            "OTEL_EXPORTER_OTLP_ENDPOINT": f"http://127.0.0.1:{deaf.getsockname()[1]}",
            "OTEL_EXPORTER_OTLP_TIMEOUT": 86_400_000,
            "OTEL_TRACES_SAMPLER": "always_on",
        }
        server = serve(classifier(tmp_path).path, env=variables)
        dropped = 'troupe_otlp_items_total{outcome="dropped",signal="traces"}'

        def overflows():
            with contextlib.closing(server.connect()) as connection:
                for _ in range(1000):
                    connection.request(
                        "POST",
                        "/invocations",
                        '{"inputs": [[1, 2, 3, 4]]}',
                        {"Content-Type": "application/json"},
                    )
                    assert "predictions" in json.load(connection.getresponse())
            return samples(server)[dropped] > 0

        wait_until(overflows, "the queue of traces is full")
        server.process.terminate()
        assert server.wait_exit() == 0


def test_a_protocol_that_is_not_built_is_only_a_warning(receiver, serve):
    server = serve(tiny_model("llama"), env=receiver.env | {"OTEL_EXPORTER_OTLP_PROTOCOL": "grpc"})
    assert server.log().count("OTEL_EXPORTER_OTLP_PROTOCOL: only http/protobuf is built") == 1


@contextlib.contextmanager
def tracking_server(folder):
    """Yields its URL, and a function that gets one of its paths, or `None`."""
    port = free_ports()
    url = f"http://127.0.0.1:{port}"
    flags = [f"--port={port}", "--workers=1", f"--backend-store-uri=sqlite:///{folder}/mlflow.db"]
    variables = mlflow_variables({"MLFLOW_SERVER_ENABLE_JOB_EXECUTION": "false"})
    command = [MLFLOW_PYTHON, "-m", "mlflow", "server", *flags]
    with (
        requests.Session() as session,
        subprocess.Popen(command, cwd=folder, env=variables, start_new_session=True) as process,
    ):
        session.trust_env = False

        def get(path, **query):
            with contextlib.suppress(requests.ConnectionError):
                return session.get(url + path, params=query, timeout=PATIENCE) or None
            return None

        try:
            wait_until(lambda: get("/health"), "MLflow listens")
            yield url, get
        finally:
            os.killpg(process.pid, signal.SIGKILL)


def test_mlflow_shows_a_trace_with_its_spans_and_tokens(tmp_path):
    with tracking_server(tmp_path) as (url, get):
        variables = {
            "OTEL_EXPORTER_OTLP_TRACES_ENDPOINT": f"{url}/v1/traces",
            "OTEL_EXPORTER_OTLP_TRACES_HEADERS": "x-mlflow-experiment-id=0",
        }
        with Server(
            tiny_model("llama"), "--request-log", "--state-dir", tmp_path, env=variables
        ) as server:
            usage = server.post(CHAT, chat()).json()["usage"]
            server.process.terminate()
            assert server.wait_exit() == 0
        [log] = tmp_path.glob("requests/llama/*.jsonl")
        trace_id = "tr-" + json.loads(log.read_text())["trace_id"]
        path = "/api/3.0/mlflow/traces/get"
        trace = wait_until(lambda: get(path, trace_id=trace_id), "MLflow has it").json()["trace"]

    assert trace["trace_info"]["state"] == "OK"
    assert {each["name"] for each in trace["spans"]} == {"chat llama", "queue", "prefill", "decode"}
    tokens = json.loads(trace["trace_info"]["trace_metadata"]["mlflow.trace.tokenUsage"])
    assert (tokens["input_tokens"], tokens["output_tokens"]) == (usage["prompt_tokens"], 12)
