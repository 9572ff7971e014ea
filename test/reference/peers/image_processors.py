"""Prints the seconds that transformers takes from a JPEG's bytes to a model's input.

Usage: image_processors.py MODEL_FOLDER FILE
"""

import io
import json
import statistics
import sys
import time
from pathlib import Path

import torch
import transformers
from PIL import Image, ImageOps
from torchvision.io import decode_image

torch.set_num_threads(1)
folder, file = sys.argv[1], Path(sys.argv[2]).read_bytes()


def with_pillow():
    image = Image.open(io.BytesIO(file))
    ImageOps.exif_transpose(image, in_place=True)
    return image


def with_torchvision():
    contents = torch.frombuffer(bytearray(file), dtype=torch.uint8)
    return decode_image(contents, apply_exif_orientation=True)


def seconds(backend, decode):
    processor = transformers.AutoImageProcessor.from_pretrained(folder, backend=backend)
    times = []
    for _ in range(7):
        began = time.perf_counter()
        processor(decode(), return_tensors="pt")
        times.append(time.perf_counter() - began)
    return statistics.median(times)


ways = {
    "pil": ("pil", with_pillow),
    "torchvision": ("torchvision", with_pillow),
    "torchvision, decoding too": ("torchvision", with_torchvision),
}
print(json.dumps({name: seconds(*way) for name, way in ways.items()}))
