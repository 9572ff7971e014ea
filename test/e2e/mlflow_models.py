"""Real MLflow models, and a real MLflow to compare with. Run it to install and save them.

| Model | Is |
| --- | --- |
| forest | scikit-learn, 13 named columns, with an example |
| pipeline | scikit-learn, with text and an optional column, and no example |
| yearly, imputing | scikit-learn, with numbers for names; with text that may be missing |
| unsigned | scikit-learn's `predict_proba`, with no signature |
| boosted | XGBoost, one unnamed tensor |
| graph | The ONNX flavor, one tensor named X |
| network | PyTorch, with an environment of its own |
| mirror, unsigned-mirror, hinted, unruly, waiting | Custom code, from test/reference/pyfunc/ |
"""

import fcntl
import functools
import hashlib
import json
import os
import shutil
import subprocess

from harness import BUILD

REFERENCE = BUILD.parent / "test" / "reference"
ENVIRONMENT = BUILD / "mlflow-venv"
# It has mlflow, scikit-learn, XGBoost, PyTorch and ONNX Runtime.
MLFLOW_PYTHON = ENVIRONMENT / "bin" / "python"
MODELS = BUILD / "mlflow-models"
UV = BUILD / "uv" / "bin" / "uv"
# For MLFLOW_PYTHON. Without bytecode each start compiles all of MLflow, and it must not land in
# a model's folder.
VARIABLES = {
    "MLFLOW_DISABLE_TELEMETRY": "true",
    "PYTHONDONTWRITEBYTECODE": "",
    "PYTHONPYCACHEPREFIX": str(ENVIRONMENT / "bytecode"),
}


def mlflow_model(name):
    """Its folder. Copy it before changing it."""
    prepare()
    return MODELS / name


def known_answers(name):
    """Rows, and the answers that the library which trained the model gives them."""
    notes = json.loads(mlflow_model(name).with_suffix(".json").read_text())
    return notes["rows"], notes["answers"]


def renew(folder, sources, fill):
    """Fills the folder afresh unless it was filled from these very sources."""
    folder = folder.resolve()
    stamp = folder / "sources.sha256"
    wanted = hashlib.sha256(b"".join(source.read_bytes() for source in sources)).hexdigest()
    with folder.with_suffix(".lock").open("w") as lock:
        fcntl.flock(lock, fcntl.LOCK_EX)
        if not stamp.exists() or stamp.read_text() != wanted:
            shutil.rmtree(folder, ignore_errors=True)
            fill(folder)
            stamp.write_text(wanted)


def run(*command):
    subprocess.run(command, check=True, env=os.environ | VARIABLES)


@functools.cache
def prepare():
    pins = REFERENCE / "mlflow_requirements.txt"
    saver = REFERENCE / "mlflow_saved_models.py"

    def install(folder):
        run(UV, "venv", "--quiet", "--python", BUILD / "venv" / "bin" / "python", folder)
        run(UV, "pip", "install", "--quiet", "--python", MLFLOW_PYTHON, "--requirement", pins)

    renew(ENVIRONMENT, [pins], install)
    code = sorted((REFERENCE / "pyfunc").glob("*.py"))
    renew(MODELS, [pins, saver, *code], lambda folder: run(MLFLOW_PYTHON, saver, folder))


if __name__ == "__main__":
    prepare()
