"""Exports a Hugging Face image classifier to ONNX, and checks the graph against PyTorch.

Usage: export_image_classifier.py MODEL_FOLDER OUTPUT_FOLDER

It runs in the environment that export_encoder.py pins, and reports as that one does. It imports
nothing from it, since the text of each script is part of the key of what it has exported.
"""

import json
import sys
from pathlib import Path
from typing import Any

import onnxruntime
import torch
import transformers

# Relative to the largest logit.
TOLERANCE = 1e-3


class Logits(torch.nn.Module):  # type: ignore[misc]
    def __init__(self, model: Any) -> None:
        super().__init__()
        self.model = model

    def forward(self, pixel_values: torch.Tensor) -> torch.Tensor:
        return self.model(pixel_values=pixel_values, return_dict=True).logits


def read_json(file: Path) -> Any:
    return json.loads(file.read_text("utf-8-sig"))


def input_size(folder: Path) -> tuple[int, int]:
    """The height and width of what the model's processor makes."""
    fields = read_json(folder / "preprocessor_config.json")
    crops = fields.get("do_center_crop") is not False and fields.get("crop_size")
    size = crops or fields["size"]
    if isinstance(size, int):
        return size, size
    edge = size.get("shortest_edge")
    return (edge, edge) if edge else (size["height"], size["width"])


def load_classifier(folder: Path) -> Logits:
    if "AutoModelForImageClassification" in read_json(folder / "config.json").get("auto_map", {}):
        raise ValueError("it needs code of its own (auto_map in config.json), which is never run")
    model, report = transformers.AutoModelForImageClassification.from_pretrained(
        folder,
        dtype=torch.float32,
        attn_implementation="eager",
        use_safetensors=True,
        trust_remote_code=False,
        output_loading_info=True,
    )
    if missing := sorted(report["missing_keys"]):
        raise ValueError(f"its weights lack {len(missing)} tensors, such as {missing[0]}")
    classifier: Logits = Logits(model).eval()
    return classifier


def export(folder: Path, graph: Path) -> None:
    classifier = load_classifier(folder)
    torch.manual_seed(0)
    images = torch.randn(3, 3, *input_size(folder))
    torch.onnx.export(
        classifier,
        (images[:2],),
        graph,
        input_names=["pixel_values"],
        output_names=["logits"],
        dynamic_shapes=({0: "rows"},),
        opset_version=20,
        dynamo=True,
        external_data=True,
        verbose=False,
    )
    session = onnxruntime.InferenceSession(graph, providers=["CPUExecutionProvider"])
    for batch in (images[:1], images):
        expected = classifier(batch)
        actual = torch.from_numpy(session.run(None, {"pixel_values": batch.numpy()})[0])
        error = float((actual - expected).abs().max())
        if not error <= TOLERANCE * max(float(expected.abs().max()), 1):
            raise ValueError(f"for {len(batch)} images the graph is {error:.3g} off PyTorch")


if __name__ == "__main__":
    source, results = map(Path, sys.argv[1:])
    try:
        with torch.no_grad():
            export(source, results / "model.onnx")
    except Exception as failure:
        reason = str(failure.__cause__ or failure).strip().partition("\n")[0]
        (results / "failure").write_text(reason, "utf-8")
        raise
