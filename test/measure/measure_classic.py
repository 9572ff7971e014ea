"""Measures classic models with wrk against their peers. Run it as root on a quiet machine.

It needs wrk, nginx and iproute2, and installs the other peers under build/.
Usage: tools/measure classic [ROW...]
"""

import argparse
import contextlib
import http.client
import itertools
import json
import random
import shutil
import subprocess
import tempfile
import threading
import time
from pathlib import Path

import numpy as np
import psutil
from classic_peers import (
    CORES,
    PEERS,
    ask,
    default_ray_servers,
    mlflow_servers,
    nginx_proxies,
    peers_python,
    tuned_ray_servers,
)
from cluster import Cluster
from harness import Server
from huggingface_hub import hf_hub_download
from measuring import logs_only_on_failure, say
from mlflow_models import MLFLOW_PYTHON, REFERENCE, known_answers, mlflow_model, run
from tokenizers import Tokenizer
from wrk_load import Load

CLIENTS = 64
EMBEDDING_CLIENTS = 32
MINILM = "Xenova/all-MiniLM-L6-v2"
SAVE_HOG = """
import sys, mlflow, numpy
path, code, requirements = sys.argv[1:]
needs = [f"-r {requirements}"]
example = numpy.zeros(1)
mlflow.pyfunc.save_model(path, python_model=code, pip_requirements=needs, input_example=example)
"""


def troupe_servers(model, route="/invocations", env=None):
    for replicas in sorted({1, CORES}):
        with Server(model, "--replicas", replicas, "--name", "model", env=env) as server:
            yield replicas, server.url + route


def best_of(name, servers, load, clients, check):
    """Returns the best setting and its rate. `check` sees that a server's answers are right."""
    rates = {}
    with contextlib.closing(servers):
        for setting, url in servers:
            check(url)
            result = load.peak(url, clients)
            rates[setting] = result.rate
            words = f"{setting} replicas" if isinstance(setting, int) else setting
            say(f"  {name}, {words}: {result.rate:,.0f}/s, p99 {result.p99_ms:.2f} ms")
    return max(rates.items(), key=lambda item: item[1])


def compare(ours, name, theirs, target):
    say(f"{ours:,.0f}/s is {ours / theirs:.2f} × {name} at {theirs:,.0f}/s (target: {target} ×)")


class Classifier:
    """Logistic regression on four features, saved with MLflow's ONNX flavor."""

    def __init__(self, arguments):
        self.model = mlflow_model("graph")
        rows, self.labels = known_answers("graph")
        bodies = [{"inputs": {"X": [row]}} for row in rows]
        self.load = Load(bodies, arguments.seconds, arguments.rounds)
        self.best = None

    def check(self, url):
        for body, label in list(zip(self.load.bodies, self.labels, strict=True))[::30]:
            self.reply = ask(url, body)
            assert self.reply["predictions"]["label"] == [label], self.reply

    def best_of(self, name, servers):
        return best_of(name, servers, self.load, CLIENTS, self.check)

    def peak(self):
        self.best = self.best or self.best_of("Troupe", troupe_servers(self.model))
        return self.best


def measure_classifier(_, classifier):
    say(f"A small ONNX classifier, one row a request, {CLIENTS} clients")
    _, ours = classifier.peak()
    proxies = nginx_proxies(classifier.reply)
    _, nginx = best_of("nginx", proxies, classifier.load, CLIENTS, lambda url: ask(url, {}))
    _, mlflow = classifier.best_of("MLflow", mlflow_servers(classifier.model))
    compare(ours, "mlflow models serve", mlflow, 20)
    compare(ours, "nginx proxying a constant", nginx, 0.7)


def describe(result):
    return f"{result.rate:,.0f}/s, median {result.median_ms:.2f} ms, p99 {result.p99_ms:.2f} ms"


def measure_latency(_, classifier):
    say("The classifier at half its peak rate")
    replicas, peak = classifier.peak()
    with Server(classifier.model, "--replicas", replicas) as server:
        url = f"{server.url}/invocations"
        result = classifier.load.medians(url, *classifier.load.pace(url, peak / 2))
    say(f"At {result.rate / peak:.0%} of its peak: {describe(result)} (target: p99 under 2 ms)")
    with contextlib.closing(nginx_proxies(classifier.reply)) as proxies:
        for setting, url in proxies:
            result = classifier.load.medians(url, *classifier.load.pace(url, peak / 2))
            say(f"  nginx at that rate, {setting}: {describe(result)}")


def measure_forest(arguments, _):
    say(f"A scikit-learn forest through MLflow, one row a request, {CLIENTS} clients")
    model = mlflow_model("forest")
    rows, labels = known_answers("forest")
    load = Load([{"dataframe_records": [row]} for row in rows], arguments.seconds, arguments.rounds)

    def check(url):
        for body, label in list(zip(load.bodies, labels, strict=True))[::40]:
            assert ask(url, body) == {"predictions": [label]}

    _, ours = best_of("Troupe", troupe_servers(model), load, CLIENTS, check)
    peers = [
        ("mlflow models serve", mlflow_servers(model), 10),
        ("Ray Serve at its defaults", default_ray_servers(model), 10),
        ("Ray Serve with tuned batching", tuned_ray_servers(model, CLIENTS), 2),
    ]
    for name, servers, target in peers:
        compare(ours, name, best_of(name, servers, load, CLIENTS, check)[1], target)


class Neighbour:
    """Keeps the hog at work, through its restarts, and notes what it takes."""

    def __init__(self, node):
        self.node = node
        self.is_over = threading.Event()
        self.first_cpu, self.last_cpu, self.peak_bytes, self.workers = {}, {}, 0, set()

    def __enter__(self):
        self.began = time.monotonic()
        threading.Thread(target=self.provoke, daemon=True).start()
        self.watcher = threading.Thread(target=self.watch)
        self.watcher.start()
        return self

    def __exit__(self, *_):
        self.is_over.set()
        self.watcher.join()
        spent = sum(self.last_cpu[pid] - first for pid, first in self.first_cpu.items())
        self.cores = spent / (time.monotonic() - self.began)

    def provoke(self):
        # A request that has ended a worker is not tried again, so each is a new one.
        for number in itertools.count(1):
            with contextlib.suppress(OSError, http.client.HTTPException):
                self.node.post("/serving-endpoints/hog/invocations", {"inputs": [number]})
            if self.is_over.wait(0.1):
                return

    def watch(self):
        while not self.is_over.wait(0.25):
            [pid] = (each["pid"] for each in self.node.replicas() if each["endpoint"] == "hog")
            if not pid:
                continue
            self.workers.add(pid)
            with contextlib.suppress(psutil.NoSuchProcess):
                for each in psutil.Process(pid).children(recursive=True):
                    self.last_cpu[each.pid] = sum(each.cpu_times()[:2])
                    self.first_cpu.setdefault(each.pid, self.last_cpu[each.pid])
                    self.peak_bytes = max(self.peak_bytes, each.memory_info().rss)


def measure_neighbour(arguments, classifier):
    say("The classifier beside a model that spins and leaks, each granted one core")
    with tempfile.TemporaryDirectory(prefix="troupe-hog-") as folder:
        hog, requirements = Path(folder, "hog"), mlflow_model("unruly") / "requirements.txt"
        run(MLFLOW_PYTHON, "-c", SAVE_HOG, hog, PEERS / "hog.py", requirements)
        grant = {"cpus": 1, "memory": "1GiB"}
        endpoints = [
            {"name": name, "model": model, "resources": grant}
            for name, model in [("classifier", classifier.model), ("hog", hog)]
        ]
        with Cluster({"a": {"controller": True}}, endpoints) as cluster:
            node = cluster.start()["a"]
            node.wait_for_replicas(1, "hog")
            url = f"{node.url}/serving-endpoints/classifier/invocations"
            classifier.check(url)
            pace = classifier.load.pace(url, arguments.neighbour_rate)
            alone = classifier.load.medians(url, *pace)
            with Neighbour(node) as neighbour:
                beside = classifier.load.medians(url, *pace)
    say(f"  Alone: {describe(alone)}")
    say(f"  Beside it: {describe(beside)}")
    say(
        f"  The hog took {neighbour.cores:.2f} cores and up to {neighbour.peak_bytes / 1e6:.0f} MB,"
        f" in {len(neighbour.workers)} workers"
    )
    say(f"Its p99 is {beside.p99_ms / alone.p99_ms:.2f} × that alone (target: at most 1.5 ×)")


def mixed_texts(count):
    """From a few words to a paragraph, and none so long that the model would cut it."""
    words = (REFERENCE / "perplexity.txt").read_text().split()
    draw = random.Random(0)
    for _ in range(count):
        length = min(max(round(draw.lognormvariate(3, 0.8)), 2), 85)
        start = draw.randrange(len(words) - length)
        yield " ".join(words[start : start + length])


def measure_embeddings(arguments, _):
    say(f"MiniLM embeddings of mixed lengths, one text a request, {EMBEDDING_CLIENTS} clients")
    tokenizer = Tokenizer.from_file(hf_hub_download(MINILM, "tokenizer.json"))
    tokenizer.no_padding()
    tokenizer.no_truncation()
    texts = list(mixed_texts(arguments.texts))
    tokens = [each.ids for each in tokenizer.encode_batch(texts)]
    lengths = list(map(len, tokens))
    say(f"  Tokens of a text: {min(lengths)} to {max(lengths)}, {np.mean(lengths):.0f} on average")

    def check(url):
        reply = ask(url, {"model": "model", "input": texts})
        assert reply["usage"]["prompt_tokens"] == sum(lengths), reply["usage"]

    # OpenAI's client asks for base64. The run is longer, so that it goes through all texts often.
    bodies = [{"model": "model", "input": text, "encoding_format": "base64"} for text in texts]
    load = Load(bodies, 2 * arguments.seconds, arguments.rounds)
    servers = troupe_servers(MINILM, "/v1/embeddings", env={"HF_HUB_OFFLINE": None})
    _, ours = best_of("Troupe", servers, load, EMBEDDING_CLIENTS, check)
    with tempfile.NamedTemporaryFile("w", prefix="troupe-texts-") as file:
        json.dump(tokens, file)
        file.flush()
        graph = hf_hub_download(MINILM, "onnx/model.onnx")
        command = [peers_python(), PEERS / "ideal_batches.py", graph, file.name, str(load.rounds)]
        rates = json.loads(subprocess.check_output(command))
    for setting, rate in rates.items():
        say(f"  ONNX Runtime, {setting}: {rate:,.0f}/s")
    compare(ours, "ONNX Runtime on ideal batches", max(rates.values()), 0.9)


ROWS = {
    "classifier": measure_classifier,
    "latency": measure_latency,
    "forest": measure_forest,
    "neighbour": measure_neighbour,
    "embeddings": measure_embeddings,
}


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("rows", nargs="*", metavar="ROW", help=f"of {', '.join(ROWS)}; else all")
    parser.add_argument("--seconds", type=int, default=3, help="of one round")
    parser.add_argument("--rounds", type=int, default=3, help="of a latency; joined for a rate")
    parser.add_argument("--neighbour-rate", type=int, default=2000, help="requests a second")
    parser.add_argument("--texts", type=int, default=256, help="to embed in turn")
    arguments = parser.parse_args()
    if unknown := set(arguments.rows) - set(ROWS):
        parser.error(f"no row is named {', '.join(sorted(unknown))}")
    if not all(shutil.which(program) for program in ("wrk", "nginx", "ip")):
        parser.error("install Debian's wrk, nginx-light and iproute2 first")
    classifier = Classifier(arguments)
    for row in arguments.rows or ROWS:
        with logs_only_on_failure():
            ROWS[row](arguments, classifier)
        say("")


if __name__ == "__main__":
    main()
