"""A JSON log is JSON in every line, whoever has written it, and holds no secret."""

import contextlib
import json
import re

from api import COMPLETIONS, PAD
from cluster import Cluster, tiny_endpoint
from harness import ADMIN_TOKEN, bearer, run_troupe, tiny_model, wait_until

JSON = {"TROUPE_LOG_FORMAT": "json"}
KEY = "a-key-that-no-log-may-have"


def entries(node):
    """Without a last line that is still being written."""
    return [json.loads(line) for line in node.log().split("\n")[:-1]]


def wait_for_entry(node, **members):
    def matching():
        return [each for each in entries(node) if members.items() <= each.items()]

    return wait_until(matching, f"the log has {members}")[0]


def test_events_and_workers_lines_have_their_members():
    endpoint = tiny_endpoint(env={"TROUPE_WORKER_FAULTS": f"crash_on={PAD}"})
    variables = JSON | {"TROUPE_API_KEY": KEY}
    with Cluster({"a": {"controller": True}}, [endpoint], env=variables) as cluster:
        [node] = cluster.start()
        wait_for_entry(node, event="replica_placed", subject="chat-0", level="info")
        wait_for_entry(node, message="Node a of cluster test, a controller")
        with contextlib.closing(node.send("POST", COMPLETIONS, {"prompt": [PAD]}, bearer(KEY))):
            said = wait_for_entry(node, message=f"crashing on token {PAD}, as told")
        assert (said["source"], said["replica"]) == ("worker", "chat-0")
        assert KEY not in node.log()
        assert ADMIN_TOKEN not in node.log()
        for entry in entries(node):
            assert re.fullmatch(r"\d{4}-\d\d-\d\dT\d\d:\d\d:\d\d\.\d{3}Z", entry["time"])


def test_a_request_that_fails_is_logged_with_its_id():
    """An LLM cannot be a guard, and a guard that fails is closed."""
    guarded = tiny_endpoint(guards=[{"endpoint": "other", "label": "bad"}])
    endpoints = [guarded, tiny_endpoint(name="other")]
    with Cluster({"a": {"controller": True}}, endpoints, env=JSON) as cluster:
        [node] = cluster.start()
        label = 'odd "id" {} %s'
        body = {"model": "chat", "prompt": "private"}
        assert node.post(COMPLETIONS, body, {"x-request-id": label}).status == 503
        entry = wait_for_entry(node, request_id=label, endpoint="chat", level="warning")
        assert entry["message"].startswith(f"request {label} failed: ")
        assert "private" not in node.log()


def test_a_fault_at_the_start_is_json_too():
    result = run_troupe("serve", "/no/such\x1b[2J/módel", env=JSON)
    assert (result.returncode != 0, result.stdout, result.stderr.isascii()) == (True, "", True)
    [entry] = map(json.loads, result.stderr.splitlines())
    assert entry["level"] == "error"


def test_an_unknown_format_is_refused():
    result = run_troupe("serve", tiny_model("llama"), env={"TROUPE_LOG_FORMAT": "xml"})
    assert result.returncode == 2
    assert "'xml' is not a format; use text or json" in result.stderr
