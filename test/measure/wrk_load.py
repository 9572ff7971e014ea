"""The load of measure_classic.py: wrk, posting JSON bodies in turn."""

import json
import statistics
import subprocess
import tempfile
import time
from dataclasses import dataclass
from pathlib import Path

SCRIPT = """
local requests, turn, mean_pause = {}, 0, 0

function init(arguments)
  for body in io.lines(arguments[1]) do
    requests[#requests + 1] = wrk.format("POST", nil, {["Content-Type"] = "application/json"}, body)
  end
  mean_pause = tonumber(arguments[2])
end

function request()
  turn = turn % #requests + 1
  return requests[turn]
end

function done(summary, latency)
  local errors = summary.errors
  io.write(string.format("\\n[%f, %f, %f, %d]\\n", summary.requests / summary.duration * 1e6,
    latency:percentile(50) / 1000, latency:percentile(99) / 1000,
    errors.connect + errors.read + errors.write + errors.status + errors.timeout))
end
"""
# wrk has no setting for a rate. Many clients that pause at random come close to Poisson arrivals.
PAUSES = """
function delay()
  return math.floor(-mean_pause * math.log(1 - math.random()) + 0.5)
end
"""
MEAN_PAUSE_MS = 10


@dataclass
class Result:
    rate: float
    median_ms: float
    p99_ms: float


class Load:
    def __init__(self, bodies, seconds, rounds):
        self.bodies = bodies
        self.seconds = seconds
        self.rounds = rounds

    def run(self, url, clients, seconds, pause_ms=0):
        with tempfile.TemporaryDirectory(prefix="troupe-wrk-") as name:
            script, bodies = Path(name, "script.lua"), Path(name, "bodies")
            script.write_text(SCRIPT + (PAUSES if pause_ms else ""))
            bodies.write_text("".join(json.dumps(body) + "\n" for body in self.bodies))
            flags = f"--threads 1 --connections {clients} --duration {seconds}s --timeout 60s"
            command = ["wrk", *flags.split(), "--script", script, url, "--", bodies, str(pause_ms)]
            report = subprocess.check_output(command, text=True)
        *figures, failures = json.loads(report.splitlines()[-1])
        assert failures == 0, f"{failures} requests to {url} have failed:\n{report}"
        return Result(*figures)

    def medians(self, url, clients, pause_ms=0):
        runs = [self.run(url, clients, self.seconds, pause_ms) for _ in range(self.rounds)]
        return Result(
            *map(statistics.median, zip(*(vars(it).values() for it in runs), strict=True))
        )

    def peak(self, url, clients):
        """Each client asks again as soon as it has its answer.

        Requests that are open when a run ends never count, which costs a slow server the most. So
        this is one run as long as all rounds, and it starts once those of the warm-up are done.
        """
        warm_up = self.run(url, clients, min(self.seconds, 2))
        time.sleep(min(2 * clients / max(warm_up.rate, 1), 5))
        return self.run(url, clients, self.seconds * self.rounds)

    def pace(self, url, rate):
        """The clients, and their mean pause, that make this many requests a second."""
        clients = max(1, round(rate * MEAN_PAUSE_MS / 1000))
        for _ in range(2):
            reached = self.run(url, clients, 1, MEAN_PAUSE_MS).rate
            clients = max(1, round(clients * rate / reached))
        return clients, MEAN_PAUSE_MS
