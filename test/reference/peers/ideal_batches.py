"""Prints, as JSON, the texts a second that ONNX Runtime embeds when called directly at its best.

The texts are already tokens, sorted by length and padded. Only the graph is timed: no pooling.
"""

import argparse
import json
import os
import statistics
import time
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path
from queue import SimpleQueue

import numpy as np
import onnxruntime

TOKENS_PER_BATCH = [1, 128, 256, 512, 1024, 4096]


def feed_of(texts):
    ids = np.zeros((len(texts), max(map(len, texts))), np.int64)
    mask = np.zeros_like(ids)
    for row, text in enumerate(texts):
        ids[row, : len(text)] = text
        mask[row, : len(text)] = 1
    return {"input_ids": ids, "attention_mask": mask, "token_type_ids": np.zeros_like(ids)}


def batches_of(texts, tokens):
    """Longest first, so that sessions side by side end together."""
    texts = sorted(texts, key=len, reverse=True)
    while texts:
        count = max(1, tokens // len(texts[0]))
        yield feed_of(texts[:count])
        texts = texts[count:]


class Sessions:
    def __init__(self, model, count, threads):
        options = onnxruntime.SessionOptions()
        options.intra_op_num_threads = threads
        self.name = f"{count} × {threads} threads"
        self.pool = ThreadPoolExecutor(count)
        self.free = SimpleQueue()
        for _ in range(count):
            self.free.put(onnxruntime.InferenceSession(model, options))

    def run(self, feed):
        session = self.free.get()
        session.run(None, feed)
        self.free.put(session)

    def rate(self, texts, tokens):
        feeds = list(batches_of(texts, tokens))
        began = time.perf_counter()
        list(self.pool.map(self.run, feeds))
        return len(texts) / (time.perf_counter() - began)


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("model")
    parser.add_argument("texts", type=Path, help="a JSON list of lists of tokens")
    parser.add_argument("rounds", type=int)
    arguments = parser.parse_args()
    texts = json.loads(arguments.texts.read_text())
    cores = len(os.sched_getaffinity(0))
    rates = {}
    for count in sorted({1, cores}):
        sessions = Sessions(arguments.model, count, cores // count)
        sessions.rate(texts, TOKENS_PER_BATCH[-1])
        best = max(TOKENS_PER_BATCH, key=lambda tokens: sessions.rate(texts, tokens))
        rounds = [sessions.rate(texts, best) for _ in range(arguments.rounds)]
        rates[f"{sessions.name}, {best} tokens a batch"] = statistics.median(rounds)
    print(json.dumps(rates))


if __name__ == "__main__":
    main()
