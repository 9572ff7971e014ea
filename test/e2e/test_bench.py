"""`troupe bench` and the comparison script, against the real server."""

import json
import os
import signal
import socket
import subprocess
import sys
from pathlib import Path

import pytest
from harness import PATIENCE, TROUPE, environment, run_troupe, tiny_model, wait_until

COMPARE = Path(__file__).resolve().parents[2] / "tools/bench/compare.py"
# The tiny model's vocabulary ends before the default range begins.
TOKEN_RANGE = ["--token-range", "32:250"]


def bench_arguments(server, flags):
    return ["bench", "--url", server.url, "--model", server.name, *TOKEN_RANGE, *flags.split()]


def measure(server, flags, *more, exit_code=0):
    result = run_troupe(*bench_arguments(server, flags), *more, "--json")
    assert result.returncode == exit_code, result.stdout + result.stderr
    return json.loads(result.stdout)


def test_a_fixed_concurrency_does_exactly_the_work_asked(tiny):
    report = measure(tiny, "--concurrency 4 --requests 10 --input-tokens 100 --output-tokens 20")
    assert (report["succeeded"], report["failed"], report["warnings"]) == (10, 0, [])
    assert (report["input_tokens"], report["output_tokens"]) == (1000, 200)
    assert report["cached_tokens"] == 0
    assert report["total_tokens_per_second"] == pytest.approx(1200 / report["duration_seconds"])
    first, whole = report["time_to_first_token_ms"], report["request_time_ms"]
    assert 0 < first["p50"] <= first["p90"] <= first["p99"] <= first["max"] <= whole["max"]


def test_the_report_for_people_has_rates_and_percentiles(tiny):
    result = run_troupe(*bench_arguments(tiny, "--requests 2 --input-tokens 8"))
    assert result.returncode == 0
    for text in ["2 succeeded and 0 failed", "tokens/s", "p99", "Time to first token (ms)"]:
        assert text in result.stdout


def test_requests_at_a_rate_wait_for_their_arrival(tiny):
    report = measure(tiny, "--rate 50 --requests 20 --input-tokens 8 --output-tokens 2 --seed 1")
    assert report["succeeded"] == 20
    assert report["duration_seconds"] >= report["workload"]["last_arrival_seconds"] > 0.1


def test_a_shared_prefix_is_found_in_the_cache(tiny):
    report = measure(tiny, "--requests 3 --input-tokens 300 --shared-prefix 256 --output-tokens 1")
    assert report["cached_tokens"] == 2 * 256


@pytest.mark.parametrize("prompts", ["text", "chat"])
def test_prompts_may_be_words(tiny, prompts):
    report = measure(tiny, f"--prompts {prompts} --requests 2 --input-tokens 10 --output-tokens 3")
    assert report["output_tokens"] == 6
    assert report["input_tokens"] >= 20


def test_a_trace_is_replayed_with_its_lengths_and_shared_blocks(tiny, tmp_path):
    rows = [
        {"timestamp": 0, "input_length": 600, "output_length": 5, "hash_ids": [0, 1]},
        {"timestamp": 10, "input_length": 700, "output_length": 7, "hash_ids": [0, 2]},
    ]
    trace = tmp_path / "trace.jsonl"
    trace.write_text("\n".join(map(json.dumps, rows)))
    report = measure(tiny, "--concurrency 1 --trace", trace)
    assert (report["input_tokens"], report["output_tokens"]) == (1300, 12)
    assert report["cached_tokens"] == 512


@pytest.mark.skipif("TROUPE_TEST_DATA" not in os.environ, reason="TROUPE_TEST_DATA is not set")
@pytest.mark.parametrize(
    "name",
    ["azure_llm_2023_conv.csv", "mooncake_conversation.jsonl.gz", "mooncake_synthetic.jsonl.gz"],
)
def test_a_published_trace_is_scaled_to_fit(tiny, name):
    trace = Path(os.environ["TROUPE_TEST_DATA"]) / "traces" / name
    scales = "--time-scale 0.01 --input-scale 0.02 --output-scale 0.05 --max-context 256"
    report = measure(tiny, f"--requests 20 {scales} --trace", trace)
    assert report["succeeded"] == 20
    assert report["input_tokens"] == report["workload"]["input_tokens"]
    assert report["output_tokens"] == report["workload"]["output_tokens"]


def test_a_series_of_rates_is_followed(tiny, tmp_path):
    trace = tmp_path / "rates.csv"
    trace.write_text("timestamp,rate\n0,1\n600,4\n")
    flags = "--rate-scale 0.01 --time-scale 0.0005 --input-tokens 8 --output-tokens 2 --seed 1"
    report = measure(tiny, f"{flags} --trace", trace)
    assert 15 < report["succeeded"] < 45
    assert report["duration_seconds"] >= report["workload"]["last_arrival_seconds"] > 0.5


def test_refusals_are_counted_with_the_servers_reason(tiny):
    report = measure(tiny, "--requests 3 --input-tokens 5000 --warm-up 0", exit_code=1)
    [failure] = report["failures"]
    assert (report["succeeded"], report["failed"], failure["count"]) == (0, 3, 3)
    assert failure["example"].startswith("HTTP 400: ")
    assert "4096" in failure["example"]


def test_the_key_is_sent(serve):
    server = serve(tiny_model("llama"), "--api-key", "the-key-of-this-test")
    flags = "--requests 1 --input-tokens 4"
    assert "HTTP 401" in run_troupe(*bench_arguments(server, flags)).stderr
    assert measure(server, flags, "--api-key", "the-key-of-this-test")["succeeded"] == 1


def test_a_server_that_is_down_or_silent_gets_one_line():
    with socket.socket() as port:
        port.bind(("127.0.0.1", 0))
        arguments = ["bench", "--url", f"127.0.0.1:{port.getsockname()[1]}", "--model", "any"]
        down = run_troupe(*arguments)
        port.listen()
        silent = run_troupe(*arguments, "--timeout", "0.2")
    assert (down.returncode, down.stdout, down.stderr.count("\n")) == (1, "", 1)
    assert "connect" in down.stderr
    assert silent.returncode == 1
    assert "within the --timeout of 0.2 s" in silent.stderr


@pytest.mark.parametrize("flags", ["--rate 0", "--trace no-such-file", "--extra-body [] --dry-run"])
def test_wrong_usage_gets_one_line(tiny, flags):
    result = run_troupe(*bench_arguments(tiny, flags))
    assert (result.returncode, result.stdout, result.stderr.count("\n")) == (2, "", 1)


def test_an_interrupted_run_has_shown_progress_and_still_reports(tiny):
    screen, terminal = os.openpty()
    command = [TROUPE, *bench_arguments(tiny, "--requests 1000000 --input-tokens 4 --json")]
    variables = environment({"TERM": "xterm"})
    with subprocess.Popen(command, env=variables, stdout=subprocess.PIPE, stderr=terminal) as bench:
        os.close(terminal)
        try:
            wait_until(lambda: b"/1000000 done, 0 failed" in os.read(screen, 4096), "it shows")
        finally:
            bench.send_signal(signal.SIGINT)
        report = json.loads(bench.communicate(timeout=PATIENCE)[0])
    os.close(screen)
    assert bench.returncode == 1
    assert report["warnings"] == [f"interrupted after {report['succeeded']} of 1000000 requests"]
    tiny.wait_idle()


def compare(first, second, *flags):
    command = [sys.executable, COMPARE, first.url, second.url, "--model", first.name]
    command += ["--program", TROUPE, *flags, "--", *TOKEN_RANGE]
    return subprocess.run(
        command, env=environment(), capture_output=True, text=True, timeout=PATIENCE, check=False
    )


def test_two_servers_are_compared_in_rounds(tiny, serve):
    result = compare(
        tiny, serve(tiny_model("llama")), "--rounds", "2", "--only", "batch", "prefill"
    )
    assert result.returncode == 0, result.stderr
    rounds = [line.split(":")[0] for line in result.stderr.splitlines()]
    assert rounds == ["round 1, batch", "round 1, prefill", "round 2, batch", "round 2, prefill"]
    rows = [line.split(" | ") for line in result.stdout.splitlines()[2:]]
    assert [row[0] for row in rows] == [
        "| 16 at once, 512 tokens in, 64 out",
        "| Prefill of 512 tokens",
    ]
    for *_, ratio, spread in rows:
        lowest, highest = map(float, spread.removesuffix(" |").split(" to "))
        assert 0 < lowest <= float(ratio) <= highest


def test_a_comparison_refuses_figures_that_a_cache_inflated(tiny):
    result = compare(tiny, tiny, "--rounds", "1", "--only", "prefill")
    assert (result.returncode, result.stdout) == (1, "")
    assert "had the prompts in its cache" in result.stderr
