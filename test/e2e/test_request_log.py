"""A request log is a table of what was asked and answered, and its disk cannot harm serving."""

import base64
import gzip
import json
import struct
import subprocess

import duckdb
import pytest
from api import CHAT, COMPLETIONS, chat, completion, endless, samples, streamed_texts
from classic_models import classifier
from cluster import Cluster, tiny_endpoint
from harness import bearer, tiny_model, wait_until
from mlflow_models import MLFLOW_PYTHON
from operator_client import Operator
from paced import ask, paced_endpoint
from small_disk import small_disk

KEY = "the-key-of-a-tenant"
ONE_NODE = {"a": {"controller": True}}


def counted(server, outcome, endpoint):
    series = f'troupe_request_log_records_total{{endpoint="{endpoint}",outcome="{outcome}"}}'
    return samples(server).get(series, 0)


def wait_for_records(server, count, endpoint):
    wait_until(lambda: counted(server, "written", endpoint) == count, f"{count} are written")


def table(folder):
    found = duckdb.connect().execute(
        "FROM read_json(?, sample_size = -1) ORDER BY time", [f"{folder}/*.jsonl"]
    )
    names = [column[0] for column in found.description]
    return [dict(zip(names, row, strict=True)) for row in found.fetchall()]


@pytest.fixture
def logged(serve, tmp_path):
    """Starts a server with a log, and gives it with the log's folder."""

    def start(model, state=tmp_path, **options):
        server = serve(model, "--request-log", "--state-dir", state, **options)
        return server, state / "requests" / server.name

    return start


def test_duckdb_and_pandas_read_it_as_a_table():
    endpoints = [tiny_endpoint(request_log=True), tiny_endpoint(name="other")]
    tenants = [{"name": "ads", "key_env": "KEY"}]
    with Cluster(ONE_NODE, endpoints, tenants, {"KEY": KEY}) as cluster:
        [node] = cluster.start()
        wait_until(lambda: node.list("capacity")[0]["calibrated"], "chat has prices")
        body = chat(model="chat", messages=[{"role": "user", "content": 'a "line"\n\x1b 语'}])
        assert node.post(CHAT, body | {"model": "other"}, bearer(KEY)).status == 200
        packed = gzip.compress(json.dumps(body).encode())
        reply = node.post(CHAT, packed, bearer(KEY) | {"Content-Encoding": "gzip"})
        wait_for_records(node, 1, "chat")
        refusal = node.post(CHAT, body | {"max_tokens": 10**6}, bearer(KEY))
        wait_for_records(node, 2, "chat")

        [folder] = (cluster.folder / "state" / "a" / "requests").iterdir()
        served, refused = table(folder)
        [file] = folder.iterdir()
        assert (folder.name, file.stat().st_mode & 0o777) == ("chat", 0o600)
        assert KEY not in file.read_text()
        script = "import pandas, sys; print(pandas.read_json(sys.argv[1], lines=True).status.sum())"
        assert subprocess.check_output([MLFLOW_PYTHON, "-c", script, file]) == b"600\n"

    assert (json.loads(served["request"]), served["reply"]) == (body, reply.body.decode())
    expected = {
        "request_id": reply.headers["x-request-id"],
        "node": "a",
        "route": CHAT,
        "revision": 1,
        "replica": "chat-0",
        "tenant": "ads",
        "outcome": "completed",
        "attempts": 1,
        "input_tokens": reply.json()["usage"]["prompt_tokens"],
        "output_tokens": 12,
        "text": reply.json()["choices"][0]["message"]["content"],
    }
    assert expected.items() <= served.items()
    assert 0 < served["queued_seconds"] < served["first_token_seconds"] <= served["seconds"]
    assert served["model_units"] > 0
    assert (refused["outcome"], refused["reply"]) == ("invalid", refusal.body.decode())


def test_a_stream_is_logged_with_its_text_even_if_its_client_leaves(logged):
    server, folder = logged(tiny_model("llama"))
    [text] = streamed_texts(server, completion())
    wait_for_records(server, 1, "llama")
    with server.stream(COMPLETIONS, endless()) as stream:
        next(stream)
    wait_for_records(server, 2, "llama")
    whole, left = table(folder)
    assert (whole["text"], whole["reply"][-14:]) == (text, "data: [DONE]\n\n")
    assert (left["outcome"], left["status"]) == ("cancelled", 200)


def test_a_binary_body_is_logged_in_base64(logged, tmp_path):
    server, folder = logged(classifier(tmp_path).path)
    tensor = {
        "name": "X",
        "datatype": "FP32",
        "shape": [1, 4],
        "parameters": {"binary_data_size": 16},
    }
    head = json.dumps({"inputs": [tensor]}).encode()
    body = head + struct.pack("<4f", 1, 2, 3, 4)
    headers = {"Inference-Header-Content-Length": str(len(head))}
    assert server.post(f"/v2/models/{server.name}/infer", body, headers).status == 200
    wait_for_records(server, 1, server.name)
    [row] = table(folder)
    assert (row["request_encoding"], base64.b64decode(row["request"])) == ("base64", body)


def test_it_is_sampled_turned_on_and_expired_without_a_restart(serve, tmp_path):
    server = serve(tiny_model("llama"), "--state-dir", tmp_path)
    operator = Operator(server)
    settings = operator.get("endpoints/llama")

    def set_log(log):
        outcome = operator.do("PUT", "endpoints/llama", settings | {"request_log": log})
        assert not outcome["changes"][0]["restarts"]

    assert server.post(COMPLETIONS, completion(prompt="before")).status == 200
    set_log({"sample": 0.5})
    for _ in range(200):
        assert server.post(COMPLETIONS, completion(max_tokens=1)).status == 200
    set_log(True)
    assert server.post(COMPLETIONS, completion(), {"x-request-id": "last"}).status == 200
    folder = tmp_path / "requests" / "llama"
    wait_until(
        lambda: any('"last"' in each.read_text() for each in folder.glob("*")), "it is written"
    )
    rows = table(folder)
    # Seven standard deviations.
    assert 50 < len(rows) < 150
    assert not any("before" in row["request"] for row in rows)
    set_log({"keep": "1s"})
    wait_until(lambda: not any(folder.iterdir()), "the files have expired")


def test_a_record_that_is_too_large_for_its_log_takes_no_other_along():
    with Cluster(ONE_NODE, [tiny_endpoint(request_log={"max_size": "1MiB"})]) as cluster:
        [node] = cluster.start()
        for size in (1, 1 << 20, 1):
            assert node.post(COMPLETIONS, completion(user="x" * size)).status == 200
        wait_for_records(node, 2, "chat")
        assert counted(node, "dropped", "chat") == 1
        assert len(table(cluster.folder / "state/a/requests/chat")) == 2


def test_a_request_to_an_endpoint_that_cannot_be_served_counts_for_it():
    with Cluster(ONE_NODE, [tiny_endpoint(model="/no/such/model", request_log=True)]) as cluster:
        [node] = cluster.start()
        assert node.post(COMPLETIONS, completion(model="chat")).status == 503
        wait_for_records(node, 1, "chat")
        assert node.list("usage?endpoint=chat")["total"]["failed"] == 1


def test_a_second_try_in_a_rollout_is_one_record():
    with Cluster(ONE_NODE, [paced_endpoint(request_log=True)]) as cluster:
        [node] = cluster.start()
        node.change(
            "PUT", "endpoints/paced", paced_endpoint("--fails", request_log=True, traffic=99)
        )
        Operator(node).wait_for_endpoint("paced", state="split")
        for _ in range(5):
            assert ask(node).status == 200
        wait_for_records(node, 5, "paced")
        rows = table(cluster.folder / "state/a/requests/paced")
    assert {(row["outcome"], row["revision"]) for row in rows} == {("completed", 1)}
    assert 2 in {row["attempts"] for row in rows}


def test_a_full_disk_drops_whole_records_and_counts_them(logged, tmp_path):
    with small_disk(tmp_path / "disk", 4 << 20) as disk:
        server, _ = logged(tiny_model("llama"), disk.path, preexec_fn=disk.enter)

        def send(label):
            body = completion(user="x" * 20_000)
            assert server.post(COMPLETIONS, body, {"x-request-id": label}).status == 200

        send("before")
        wait_for_records(server, 1, "llama")
        disk.fill(spare=8192)
        send("lost")
        wait_until(lambda: counted(server, "dropped", "llama") == 1, "the record is dropped")
        assert "drops records: No space left on device" in server.log()
        disk.make_room()
        send("after")
        wait_for_records(server, 2, "llama")
        [file] = (disk.view / "requests" / "llama").iterdir()
        rows = map(json.loads, file.read_text().splitlines())
        assert [row["request_id"] for row in rows] == ["before", "after"]


def test_serve_keeps_its_ledger_in_a_state_folder_that_it_is_given(serve, tmp_path):
    for run in (1, 2):
        server = serve(tiny_model("llama"), "--state-dir", tmp_path)
        assert server.post(COMPLETIONS, completion()).status == 200
        assert Operator(server).get("usage")["total"]["completed"] == run
        server.process.terminate()
        assert server.wait_exit() == 0
