"""`troupe sim route`, from files to figures."""

import gzip
import json

import pytest
from harness import run_troupe

POLICIES = ["troupe", "round-robin", "p2c", "dynamo", "sglang", "llm-d"]
CALIBRATION = {
    "description": "a toy",
    "step_seconds": 0.01,
    "token_seconds": 0.001,
    "readout_seconds": 0,
    "attended_seconds": 0,
    "context_seconds": 0,
    "step_tokens": 128,
    "kv_blocks": 256,
    "max_context": 4096,
    "measured_by": {"a worker": "which stores more keys"},
}


@pytest.fixture
def chats(tmp_path):
    """Five chats of four turns, each turn a block longer than the last."""
    lines = [
        json.dumps(
            {
                "timestamp": 1000 * (5 * turn + chat),
                "input_length": 512 * (turn + 1),
                "output_length": 10 + chat,
                "hash_ids": [10 * chat + block for block in range(turn + 1)],
            }
        )
        for turn in range(4)
        for chat in range(5)
    ]
    file = tmp_path / "chats.jsonl.gz"
    file.write_bytes(gzip.compress("\n".join(lines).encode()))
    return file


@pytest.fixture
def toy(tmp_path):
    file = tmp_path / "toy.json"
    file.write_text(json.dumps(CALIBRATION))
    return file


def route(trace, flags, *more):
    return run_troupe("sim", "route", "--trace", str(trace), *flags.split(), *map(str, more))


def figures(trace, flags, *more):
    result = route(trace, flags, *more, "--json")
    assert result.returncode == 0, result.stderr
    return json.loads(result.stdout)


def assert_wrong_usage(result, *words):
    assert (result.returncode, result.stdout) == (2, "")
    assert len(result.stderr.splitlines()) == 1
    for word in words:
        assert word in result.stderr


@pytest.mark.parametrize("policy", POLICIES)
def test_the_figures_at_the_goodput_are_those_of_that_rate(chats, toy, policy):
    flags = f"--replicas 2 --policy {policy} --seed 7 --calibration"
    found = figures(chats, flags, toy)
    assert found["simulated"] is True
    assert found["goodput_rps"] == found["rate_rps"] > 0
    assert found["met_share"] >= 0.9
    assert 0 <= found["prefix_hit_rate"] <= 0.6
    assert 1 <= found["max_over_mean_load"] <= 2
    again = figures(chats, flags, toy, "--rate", found["rate_rps"])
    assert again == found | {"goodput_rps": None}


def test_an_azure_trace_at_its_own_timing(tmp_path, toy):
    trace = tmp_path / "azure.csv"
    trace.write_text(
        "TIMESTAMP,ContextTokens,GeneratedTokens\n"
        "2023-11-16 18:15:46.5,200,3\n2023-11-16 18:15:48.5,100,1\n"
    )
    flags = "--replicas 1 --policy p2c --time-scale 1 --first-token 0.2 --tokens-per-second 10"
    found = figures(trace, flags, "--calibration", toy)
    assert found["targets"] == {"first_token_s": 0.2, "token_gap_s": 0.1}
    assert (found["ttft_p50_s"], found["ttft_p95_s"]) == pytest.approx((0.11, 0.22))
    assert (found["met_share"], found["late_share"]) == (0.5, 0.5)
    assert found["met_token_share"] == pytest.approx(101 / 304)
    assert found["total_tokens_per_second"] == pytest.approx(304 / 2.11)
    assert found["profile"]["description"] == "a toy"


def test_the_report_is_labelled_and_repeats_byte_for_byte(chats):
    first, second = (route(chats, "--replicas 3 --ingresses 2 --rate 5").stdout for _ in range(2))
    assert first == second
    for words in ("Simulated: troupe", "computed from published figures", "ttft_p95_s"):
        assert words in first


def test_prompts_that_do_not_fit_are_misses_with_a_way_out(chats, toy):
    flags = "--replicas 2 --input-scale 3 --first-token 10 --calibration"
    found = figures(chats, flags, toy)
    assert (found["goodput_rps"], found["too_long_share"]) == (0, 0.5)
    assert "--max-context" in found["warnings"][1]
    assert figures(chats, flags, toy, "--max-context", 4096)["goodput_rps"] > 0


@pytest.mark.parametrize(
    ("flags", "words"),
    [
        ("", ["--replicas", "troupe sim route --help"]),
        ("--replicas 0", ["--replicas", "1 to 4096"]),
        ("--replicas 2 --policy best", ["'best'", *POLICIES]),
        ("--replicas 2 --rate nan", ["--rate", "'nan'"]),
        ("--replicas 2 --rate 1 --time-scale 1", ["--rate", "--time-scale"]),
        ("--replicas 2 --calibration nowhere.json", ["nowhere.json", "No such file"]),
    ],
)
def test_wrong_flags(chats, flags, words):
    assert_wrong_usage(route(chats, flags), *words)


@pytest.mark.parametrize(
    ("text", "words"),
    [
        ("step_seconds = 1", ["not JSON"]),
        ("[]", ["JSON object"]),
        (json.dumps({"costs": CALIBRATION}), ["lacks step_seconds"]),
        (json.dumps(CALIBRATION | {"token_seconds": -1}), ["-1 as token_seconds"]),
        (json.dumps(CALIBRATION | {"kv_blocks": "9"}), ["kv_blocks", "whole number"]),
        (json.dumps(CALIBRATION | {"step_tokens": 1}), ["step_tokens", "from 2"]),
        (json.dumps(CALIBRATION | {"step_seconds": 0, "token_seconds": 0}), ["steps of 0"]),
        (json.dumps(CALIBRATION | {"attended_seconds": 1}), ["3600", "in seconds"]),
    ],
)
def test_wrong_calibrations(chats, toy, text, words):
    toy.write_text(text)
    assert_wrong_usage(route(chats, "--replicas 2 --calibration", toy), "toy.json", *words)


@pytest.mark.parametrize(
    ("text", "words"),
    [
        ('{"timestamp": 0, "input_length": 5}', "output_length"),
        ("timestamp,rate\n0,1\n600,2\n", "only rates"),
    ],
)
def test_wrong_traces(tmp_path, text, words):
    trace = tmp_path / "trace.txt"
    trace.write_text(text)
    assert_wrong_usage(route(trace, "--replicas 2"), "trace.txt", words)


def test_help():
    assert "route" in run_troupe("sim", "--help").stdout
    result = run_troupe("sim", "route", "--help")
    assert result.returncode == 0
    assert all(policy in result.stdout for policy in POLICIES)
