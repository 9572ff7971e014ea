"""`troupe sim scale`, from files to figures."""

import json
import math
from xml.etree import ElementTree

import pytest
from harness import run_troupe

POLICIES = ["troupe", "apa", "hpa", "knative", "ray", "static"]


def write_rates(path, rates, window=600):
    rows = (f"{window * index},{rate}" for index, rate in enumerate(rates))
    path.write_text("\n".join(["timestamp,rate", *rows]))
    return path


def simulate(trace, *flags):
    result = run_troupe("sim", "scale", "--trace", trace, "--json", *flags)
    assert result.returncode == 0, result.stderr
    return json.loads(result.stdout)


@pytest.fixture
def waves(tmp_path):
    rates = [6 - 4 * math.cos(2 * math.pi * window / 144) for window in range(288)]
    return write_rates(tmp_path / "waves.csv", rates)


@pytest.mark.parametrize("policy", POLICIES)
def test_each_policy_lies_between_the_oracle_and_static_peak(waves, policy):
    report = simulate(waves, "--policy", policy)
    assert report["static_peak_replica_hours"] == 4800
    assert report["oracle_replica_hours"] == pytest.approx(2880, rel=0.02)
    assert report["oracle_replica_hours"] < report["replica_hours"] <= 4800.001
    assert report["miss_rate"] < 0.01


def test_a_seed_repeats_a_run(waves):
    assert simulate(waves, "--seed", 1) == simulate(waves, "--seed", 1) != simulate(waves)


def test_a_policy_sees_only_the_past(tmp_path):
    report = simulate(write_rates(tmp_path / "step.csv", [1] * 6 + [10]))
    # Nine tenths of a minute's requests at the new rate, less what can wait.
    assert report["miss_rate"] == pytest.approx(0.9 * 60 * 10 / (600 * 16), rel=0.15)


def test_a_daily_step_is_missed_only_on_the_first_day(tmp_path):
    day = [1] * 54 + [10] * 6 + [1] * 84
    missed = [
        (report := simulate(write_rates(tmp_path / "days.csv", day * days)))["miss_rate"]
        * report["requests"]
        for days in (1, 5)
    ]
    assert missed[1] < 1.2 * missed[0]


def test_minutes_without_a_row_have_no_requests(tmp_path):
    trace = tmp_path / "minutes.csv"
    trace.write_text("minute,count\n2026-01-01 00:00:00,60\n2026-01-01 00:59:00,30\n")
    report = simulate(trace, "--peak", 10)
    assert (report["hours"], report["oracle_replica_hours"]) == (1, pytest.approx(15 / 60))


def test_it_draws_demand_and_replicas(waves, tmp_path):
    simulate(waves, "--svg", tmp_path / "waves.svg")
    drawing = ElementTree.parse(tmp_path / "waves.svg").getroot()
    assert len(drawing.find("{*}polyline").get("points").split()) == 1200
    assert "simulated" in drawing.find("{*}text").text


@pytest.mark.parametrize(
    ("flags", "words"),
    [
        (["--policy", "best"], "one of troupe, apa"),
        (["--peak", 0], "from 1"),
        (["--min", 101], "at most --peak"),
        (["--deadline", "nan"], "--deadline"),
    ],
)
def test_wrong_usage(waves, flags, words):
    result = run_troupe("sim", "scale", "--trace", waves, *flags)
    assert (result.returncode, result.stdout) == (2, "")
    assert words in result.stderr


def test_timestamps_in_milliseconds_are_noticed(tmp_path):
    trace = write_rates(tmp_path / "long.csv", [1] * 144, window=600_000)
    assert "in seconds?" in run_troupe("sim", "scale", "--trace", trace).stderr
