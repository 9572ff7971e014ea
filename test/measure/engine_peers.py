"""The models and the engines that Troupe's is compared with.

An engine is a context manager that yields a function from a workload and a seed to tokens a second.
"""

import contextlib
import functools
import json
import operator
import subprocess
from pathlib import Path

import compare
from classic_peers import CORES, PEERS, is_listening, running, wait_for
from cluster import free_ports
from harness import BUILD, SMOLLM2, TROUPE, Server
from huggingface_hub import hf_hub_download
from measuring import calibrated
from mlflow_models import UV, renew, run

ENVIRONMENT = BUILD / "llm-peers-venv"
MODELS = BUILD / "llm-peers-models"
PINS = PEERS / "llm_requirements.txt"
# OpenVINO's converter reports its use unless it has no network.
OFFLINE = ["unshare", "--net", "--map-root-user", "env", "CI=true", "HF_HUB_OFFLINE=1"]


@functools.cache
def peers_program(name):
    def install(folder):
        run(UV, "venv", "--quiet", "--python", BUILD / "venv" / "bin" / "python", folder)
        run(UV, "pip", "install", "--quiet", "--python", folder, "--requirement", PINS)

    renew(ENVIRONMENT, [PINS], install)
    return ENVIRONMENT / "bin" / name


def made_once(name, command_for, *sources):
    """The folder that `command_for(folder)` has filled."""

    def fill(folder):
        folder.mkdir()
        subprocess.run([*OFFLINE, *command_for(folder)], check=True, stdout=2)

    MODELS.mkdir(exist_ok=True)
    renew(MODELS / name, [PINS, *sources], fill)
    return MODELS / name


def smollm2():
    return Path(hf_hub_download(SMOLLM2, "config.json", local_files_only=True)).parent


def half_billion():
    saver = PEERS / "random_llama.py"
    python = peers_program("python")
    return made_once("random-0.5b", lambda folder: [python, saver, smollm2(), folder], saver)


def over_http(url):
    def measure(workload, seed):
        return compare.measure(url, "model", workload, [TROUPE, "bench", "--seed", str(seed)])

    return measure


@contextlib.contextmanager
def troupe(model, precision):
    flags = ["--name", "model", "--env", "TROUPE_SPECULATION=off"]
    with Server(model, *flags, *(["--quantize", "int8"] if precision == "int8" else [])) as server:
        calibrated(server)
        yield over_http(server.url)


@contextlib.contextmanager
def llama_cpp(source, model, precision):
    """`source` is a checkout of llama.cpp, with a native build in its folder `build`."""
    kind = "q8_0" if precision == "int8" else "bf16"
    convert = [peers_program("python"), source / "convert_hf_to_gguf.py", model, "--outtype", kind]
    folder = made_once(
        f"{model.name}-{kind}", lambda it: [*convert, "--outfile", it / "model.gguf"]
    )
    port = free_ports()
    flags = f"--port {port} -t {CORES} -np 16 -c 16384 -fa on --cache-ram 0".split()
    command = [source / "build" / "bin" / "llama-server", "-m", folder / "model.gguf", *flags]
    with running(command) as (server, log):
        wait_for(server, lambda: is_listening(port) and "model loaded" in log(), "llama.cpp loads")
        yield over_http(f"http://127.0.0.1:{port}")


@contextlib.contextmanager
def openvino(model, precision):
    export = [peers_program("optimum-cli"), "export", "openvino", "--model", model]
    export += ["--task", "text-generation-with-past"]
    export += ["--weight-format", "int8"] if precision == "int8" else []
    folder = made_once(f"{model.name}-openvino-{precision}", lambda it: [*export, it])
    command = [peers_program("python"), PEERS / "openvino_engine.py", folder, precision, str(CORES)]
    pipes = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE, "text": True}
    with subprocess.Popen([*OFFLINE, *command], **pipes) as engine:

        def measure(workload, seed):
            print(json.dumps(workload.sizes | {"seed": seed}), file=engine.stdin, flush=True)
            report = json.loads(engine.stdout.readline())
            return functools.reduce(operator.getitem, workload.figure, report)

        yield measure
