"""OpenVINO GenAI's continuous batching, with no server around it.

It reads a workload from each line of its input, and answers with a line of the figures that
`troupe bench --json` has under the same names.
Usage: openvino_engine.py FOLDER bf16|int8 THREADS
"""

import json
import random
import statistics
import sys
import time

import numpy as np
import openvino
import openvino_genai as genai


def load(folder, precision, threads):
    scheduler = genai.SchedulerConfig()
    scheduler.cache_size = 1
    scheduler.max_num_batched_tokens = 2048
    # It would otherwise keep keys and values in eight bits, which Troupe does not.
    has_bf16 = "BF16" in openvino.Core().get_property("CPU", "OPTIMIZATION_CAPABILITIES")
    properties = {
        "INFERENCE_NUM_THREADS": threads,
        "KV_CACHE_PRECISION": "bf16" if has_bf16 else "f16",
        "DYNAMIC_QUANTIZATION_GROUP_SIZE": 64 if precision == "int8" else 0,
    }
    return genai.ContinuousBatchingPipeline(folder, scheduler, "CPU", properties)


def run_together(pipeline, prompts, output_tokens):
    """Returns the seconds of the first step, and of all."""
    config = genai.GenerationConfig(max_new_tokens=output_tokens, ignore_eos=True)
    began = time.monotonic()
    handles = [
        pipeline.add_request(index, openvino.Tensor(np.array([prompt], np.int64)), config)
        for index, prompt in enumerate(prompts)
    ]
    pipeline.step()
    first = time.monotonic() - began
    while pipeline.has_non_finished_requests():
        pipeline.step()
    whole = time.monotonic() - began
    for handle in handles:
        assert len(handle.read_all()[0].generated_ids) == output_tokens
    return first, whole


def measure(pipeline, seed, requests, concurrency, input_tokens, output_tokens):
    draw = random.Random(seed)

    def run(count):
        prompts = [draw.choices(range(1000, 10000), k=input_tokens) for _ in range(count)]
        return run_together(pipeline, prompts, output_tokens)

    run(1)
    times = [run(concurrency) for _ in range(requests // concurrency)]
    seconds = sum(whole for _, whole in times)
    decoding = statistics.median(whole - first for first, whole in times)
    return {
        "input_tokens_per_second": requests * input_tokens / seconds,
        "total_tokens_per_second": requests * (input_tokens + output_tokens) / seconds,
        "decode_tokens_per_second": {"p50": (output_tokens - 1) / decoding},
    }


if __name__ == "__main__":
    engine = load(sys.argv[1], sys.argv[2], int(sys.argv[3]))
    for line in sys.stdin:
        print(json.dumps(measure(engine, **json.loads(line))), flush=True)
