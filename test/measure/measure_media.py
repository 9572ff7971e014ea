"""Measures what docs/media.md reports. Run it on a quiet machine with two cores or more.

Usage: tools/measure media [decoding] [flood] [tiles]
"""

import base64
import json
import multiprocessing
import os
import statistics
import subprocess
import sys
import threading
import time
from concurrent.futures import ThreadPoolExecutor
from itertools import pairwise
from pathlib import Path

import psutil
from api import CHAT, COMPLETIONS
from cluster import Cluster
from encoder_models import ENCODER_PYTHON
from harness import SMOLLM2, Server
from huggingface_hub import try_to_load_from_cache
from mlflow_models import REFERENCE
from vision_models import (
    PROBE,
    RESNET,
    SMOLVLM,
    another_file_of,
    chat_about,
    data_url,
    image_part,
    vision_file,
)

ROUNDS = 3
FLOOD_ROUNDS = 5
PHOTOGRAPHS = ["camera-flower.jpg", "camera-china.jpg"]


def spread(values):
    return f"{statistics.median(values):.2f} ({min(values):.2f} to {max(values):.2f})"


def on_one_core(*command):
    return subprocess.run(
        ["taskset", "-c", "0", *map(str, command)], capture_output=True, text=True, check=True
    ).stdout


def decoding():
    folder = Path(try_to_load_from_cache(RESNET, "config.json")).parent
    for name in PHOTOGRAPHS:
        file = vision_file(name)
        ratios = {"pil": [], "torchvision": [], "torchvision, decoding too": []}
        for _ in range(ROUNDS):
            own = statistics.median(
                map(float, on_one_core(PROBE, folder, "crop", file, 15).split())
            )
            peers = on_one_core(
                ENCODER_PYTHON, REFERENCE / "peers/image_processors.py", folder, file
            )
            for peer, seconds in json.loads(peers).items():
                ratios[peer].append(seconds / own)
        print(f"{name}, {file.stat().st_size / 1e6:.1f} MB: {1000 * own:.0f} ms")
        for peer, values in ratios.items():
            print(f"  against {peer}: {spread(values)}")


def pin(pid, core):
    for thread in psutil.Process(pid).threads():
        os.sched_setaffinity(thread.id, {core})


def slow_gap(node):
    """The p95 between the tokens of four streams."""
    body = {"model": "chat", "prompt": "Once", "max_tokens": 300, "ignore_eos": True}
    gaps = []

    def listen(seed):
        with node.stream(COMPLETIONS, body | {"seed": seed}) as stream:
            times = [time.perf_counter() for _ in stream]
        gaps.extend(later - earlier for earlier, later in pairwise(times[5:-2]))

    listeners = [threading.Thread(target=listen, args=[seed]) for seed in range(4)]
    for listener in listeners:
        listener.start()
    for listener in listeners:
        listener.join()
    return statistics.quantiles(gaps, n=20)[-1]


def send_images(node, path, template, stop, statuses):
    """Eight clients, each of which sends a new 12-megapixel image as soon as it has an answer."""
    os.sched_setaffinity(0, {1})
    # Real clients have machines of their own, and would take no time from the node.
    os.nice(19)
    photograph = vision_file(PHOTOGRAPHS[0]).read_bytes()
    # What follows a whole number of base64's groups can be encoded by itself.
    url = data_url(photograph + bytes(-len(photograph) % 3))
    before, after = json.dumps(template).replace("IMAGE", url + "|").encode().split(b"|")

    def client():
        while not stop.is_set():
            status = node.post(path, before + base64.b64encode(os.urandom(12)) + after).status
            statuses.put(status)
            stop.wait(0 if status == 200 else 1)

    with ThreadPoolExecutor(8) as pool:
        for _ in range(8):
            pool.submit(client)


def gap_in_a_flood(node, path, template):
    """Also returns the status of each image."""
    stop, statuses = multiprocessing.Event(), multiprocessing.SimpleQueue()
    sender = multiprocessing.Process(
        target=send_images, args=[node, path, template, stop, statuses]
    )
    sender.start()
    try:
        time.sleep(2)
        gap = slow_gap(node)
    finally:
        stop.set()
        sender.join()
    return gap, [statuses.get() for _ in iter(statuses.empty, True)]


def flood():
    for node_core in [1, 0]:
        flood_with(node_core)


def flood_with(node_core):
    """Core 0 has the text's worker and its clients, and core 1 all other workers and the flood."""
    one = {"resources": {"cpus": 1}}
    chat = {"name": "chat", "model": SMOLLM2, "env": {"TROUPE_SPECULATION": "off"}} | one
    for model, path, template in [
        (RESNET, "/serving-endpoints/pictures/invocations", {"inputs": ["IMAGE"]}),
        (SMOLVLM, CHAT, chat_about(image_part("IMAGE", "low"), "What?", model="pictures")),
    ]:
        pictures = {"name": "pictures", "model": model, "media": {"replicas": 1, "cpus": 1}} | one
        with Cluster({"a": {"controller": True}}, [chat, pictures]) as cluster:
            [node] = cluster.start()
            for replica in node.replicas():
                pin(replica["pid"], 0 if replica["endpoint"] == "chat" else 1)
            pin(node.process.pid, node_core)
            os.sched_setaffinity(0, {0})
            slow_gap(node)
            ratios, statuses = [], []
            for _ in range(FLOOD_ROUNDS):
                quiet = slow_gap(node)
                gap, more = gap_in_a_flood(node, path, template)
                ratios.append(gap / quiet)
                statuses += more
            os.sched_setaffinity(0, range(os.cpu_count()))
        answered = f"{statuses.count(200)} of {len(statuses)} images answered"
        gaps = f"p95 gap {spread(ratios)} of {1000 * quiet:.1f} ms"
        print(f"FLOOD {model}, node on core {node_core}: {gaps}; {answered}")


def tiles():
    with Server(SMOLVLM) as server:
        for detail in ["low", "high"]:
            part = image_part(data_url(another_file_of("flower.jpg", detail)), detail)
            for question in ["What is it?", "Which colour?"]:
                began = time.perf_counter()
                usage = server.post(CHAT, chat_about(part, question, max_tokens=1)).json()["usage"]
                seconds = time.perf_counter() - began
                print(f"TILES {detail}, {usage['prompt_tokens']} tokens: {seconds:.3f} s")


if __name__ == "__main__":
    measures = {"decoding": decoding, "flood": flood, "tiles": tiles}
    for measure in sys.argv[1:] or measures:
        measures[measure]()
