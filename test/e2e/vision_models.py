"""Pictures, models that take them, and the answers of transformers. Run it to save them."""

import base64
import functools
import json
import subprocess

import encoder_models
import numpy as np
from harness import BUILD, PROGRAMS
from mlflow_models import REFERENCE, renew, run

RESNET = "microsoft/resnet-50"
SMOLVLM = "HuggingFaceTB/SmolVLM-256M-Instruct"
FILES = BUILD / "vision-models"
PROBE = PROGRAMS / "picture_probe"
IMAGE_ENDINGS = (".jpg", ".png", ".webp", ".gif", ".tiff")


@functools.cache
def answers():
    """What test/reference/vision_answers.py wrote, beside the pictures in `FILES`."""
    encoder_models.answers()
    scripts = [REFERENCE / "vision_answers.py", REFERENCE / "vision_files.py"]
    sources = [*scripts, encoder_models.ENVIRONMENT / "sources.sha256"]
    renew(FILES, sources, lambda folder: run(encoder_models.ENCODER_PYTHON, scripts[0], folder))
    return json.loads((FILES / "answers.json").read_text())


def vision_file(name):
    answers()
    return FILES / name


def tiny_smolvlm():
    return vision_file("smolvlm")


def data_url(file):
    """Of bytes, or of the file with that name. Its type says nothing."""
    contents = file if isinstance(file, bytes) else vision_file(file).read_bytes()
    return "data:application/octet-stream;base64," + base64.b64encode(contents).decode()


def another_file_of(name, number):
    """The same pixels, which no cache has seen."""
    return vision_file(name).read_bytes() + str(number).encode()


def image_part(url, detail="auto"):
    return {"type": "image_url", "image_url": {"url": url, "detail": detail}}


def video_part(url):
    return {"type": "video_url", "video_url": {"url": url}}


def chat_about(*parts, detail="auto", **fields):
    """A part that names a file is a picture, any other string is text, and the rest stay."""

    def content(part):
        if not isinstance(part, str):
            return part
        if not (len(part) < 30 and vision_file(part).is_file()):
            return {"type": "text", "text": part}
        is_image = part.endswith(IMAGE_ENDINGS)
        return image_part(data_url(part), detail) if is_image else video_part(data_url(part))

    messages = [{"role": "user", "content": [content(part) for part in parts]}]
    return {"messages": messages, "temperature": 0, "max_tokens": 8} | fields


def probe(folder, kind, file):
    """The numbers that a model gets for the file, flat."""
    command = [PROBE, folder, kind, vision_file(file)]
    return np.frombuffer(subprocess.run(command, capture_output=True, check=True).stdout, "<f4")


if __name__ == "__main__":
    answers()
