"""Real encoders, and the answers of their own libraries. Run it to install and save them."""

import functools
import json

from harness import BUILD
from mlflow_models import REFERENCE, UV, renew, run

EMBEDDER = "Xenova/all-MiniLM-L6-v2"
RERANKER = "cross-encoder/ms-marco-MiniLM-L6-v2"
CLASSIFIER = "distilbert/distilbert-base-uncased-finetuned-sst-2-english"
EXPORTER = BUILD.parent / "transport" / "export" / "export_encoder.py"
ENVIRONMENT = BUILD / "encoder-venv"
# It has sentence-transformers, PyTorch and ONNX Runtime.
ENCODER_PYTHON = ENVIRONMENT / "bin" / "python"
MODELS = BUILD / "encoder-models"


@functools.cache
def answers():
    """What test/reference/encoder_answers.py wrote, beside the folders in `MODELS`."""
    pins = REFERENCE / "encoder_requirements.txt"
    script = REFERENCE / "encoder_answers.py"

    def install(folder):
        run(UV, "venv", "--quiet", "--python", BUILD / "venv" / "bin" / "python", folder)
        run(UV, "pip", "install", "--quiet", "--python", ENCODER_PYTHON, "-r", EXPORTER, "-r", pins)

    renew(ENVIRONMENT, [EXPORTER, pins], install)
    renew(MODELS, [EXPORTER, pins, script], lambda folder: run(ENCODER_PYTHON, script, folder))
    return json.loads((MODELS / "answers.json").read_text())


if __name__ == "__main__":
    answers()
