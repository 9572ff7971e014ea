"""Times one download from a hub on loopback that limits each connection, with and without ranges.

Usage: tools/measure downloads
"""

import argparse
import random
import statistics
import tempfile
import time
from pathlib import Path

from harness import tiny_model
from hub_server import Hub, asked_span, reply_in_range
from source_servers import Resolver, files_in, loopback_only

PIECE = 256 << 10


def send_slowly(http, content, bytes_a_second, has_ranges):
    if not has_ranges:
        del http.headers["Range"]
    reply_in_range(http, content, cut_after=0)
    http.close_connection = False
    first, end = asked_span(http, len(content))
    began = time.monotonic()
    for offset in range(first, end, PIECE):
        piece = content[offset : min(offset + PIECE, end)]
        due = began + (offset + len(piece) - first) / bytes_a_second
        time.sleep(max(due - time.monotonic(), 0))
        http.wfile.write(piece)


def seconds_to_download(hub):
    with tempfile.TemporaryDirectory() as folder:
        online = {"HF_ENDPOINT": hub.site.url, "HF_HUB_OFFLINE": None, "HF_HUB_CACHE": folder}
        resolver = Resolver(loopback_only(Path(folder)) | online)
        began = time.monotonic()
        assert resolver.run("acme/large").returncode == 0, resolver.log
        return time.monotonic() - began


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--mebibytes", type=int, default=128)
    parser.add_argument("--megabytes-a-second", type=float, default=10, help="of each connection")
    parser.add_argument("--runs", type=int, default=3)
    arguments = parser.parse_args()
    weights = random.Random(1).randbytes(1 << 20) * arguments.mebibytes
    rate = arguments.megabytes_a_second * 1e6
    hub = Hub()
    hub.publish("acme/large", files_in(tiny_model("llama")) | {"model.safetensors": weights})
    medians = {}
    with hub.site, hub.cdn:
        for label, has_ranges in (("one stream", False), ("chunks", True)):
            hub.cdn.answer = lambda http, ranges=has_ranges: send_slowly(
                http, weights, rate, ranges
            )
            times = [seconds_to_download(hub) for _ in range(arguments.runs)]
            medians[label] = statistics.median(times)
            print(f"{label}: {', '.join(f'{each:.2f} s' for each in times)}")
    print(f"ratio of the medians: {medians['one stream'] / medians['chunks']:.1f}")


if __name__ == "__main__":
    main()
