# /// script
# requires-python = ">=3.11"
# dependencies = [
#   "onnxruntime==1.32.0",
#   "onnxscript==0.7.2",
#   "torch==2.16.0",
#   "transformers==5.27.1",
#   # What those need. PyTorch picks its own CUDA libraries, which differ by platform.
#   "annotated-doc==0.0.7",
#   "annotated-types==0.8.0",
#   "anyio==4.16.0",
#   "click==8.5.1",
#   "filelock==4.7.0",
#   "flatbuffers==26.12.11",
#   "fsspec==2026.9.0",
#   "h11==0.16.0",
#   "hf-xet==1.8.2",
#   "httpcore2==2.18.2",
#   "httpx2==2.18.2",
#   "huggingface-hub==2.8.0",
#   "idna==3.22",
#   "jinja2==3.1.6",
#   "kernels==0.19.3",
#   "markdown-it-py==4.4.0",
#   "markupsafe==3.0.4",
#   "mdurl==0.1.2",
#   "ml-dtypes==0.7.0",
#   "mpmath==1.3.0",
#   "networkx==3.6.1",
#   "numpy==2.4.6",
#   "onnx==1.24.0",
#   "onnx-ir==1.2.0",
#   "packaging==26.4",
#   "protobuf==7.37.1",
#   "pydantic==2.14.4",
#   "pydantic-core==2.50.5",
#   "pygments==2.21.1",
#   "pyyaml==6.0.5",
#   "regex==2026.12.23",
#   "rich==15.0.0",
#   "safetensors==0.8.0",
#   "setuptools==84.2.1",
#   "shellingham==1.5.4",
#   "sympy==1.14.0",
#   "tokenizers==0.23.3",
#   "tomlkit==0.15.3",
#   "tqdm==4.70.2",
#   "truststore==0.10.5",
#   "typer==0.29.5",
#   "typing-extensions==4.16.0",
#   "typing-inspection==0.4.5",
# ]
# ///
"""Exports a Hugging Face encoder to ONNX, and checks the graph against PyTorch.

Usage: export_encoder.py MODEL_FOLDER OUTPUT_FOLDER

It writes OUTPUT_FOLDER/model.onnx, or else exits with 1 and leaves the reason in
OUTPUT_FOLDER/failure. None of the model's own code runs, and no pickle is read.
"""

import inspect
import json
import sys
from collections.abc import Iterator
from pathlib import Path
from typing import Any

import onnxruntime
import torch
import transformers

OPSET = 20
# Relative to the largest output. Another order of float32 sums stays a hundred times below it.
TOLERANCE = 1e-3
SENTENCE = "The quick brown fox, aged 3, jumps over a lazy dog. "

Batch = dict[str, torch.Tensor]


class ExportError(Exception):
    """Its text is for the user."""


class OneOutput(torch.nn.Module):  # type: ignore[misc]
    """The model, with inputs by position and nothing but the output that is served."""

    def __init__(self, model: Any, inputs: list[str], output: str) -> None:
        super().__init__()
        self.model, self.inputs, self.output = model, inputs, output

    def forward(self, values: list[torch.Tensor]) -> torch.Tensor:
        return self.model(**dict(zip(self.inputs, values, strict=True)))[self.output]


def has_scoring_head(folder: Path, config: Any) -> bool:
    """A model that lists a pooling module is an embedder, whatever it was trained as."""
    modules = folder / "modules.json"
    is_pooled = modules.exists() and len(json.loads(modules.read_text("utf-8-sig"))) > 1
    architecture: str = (config.architectures or [""])[0]
    return architecture.endswith("ForSequenceClassification") and not is_pooled


def load_config(folder: Path) -> Any:
    fields = json.loads((folder / "config.json").read_text("utf-8-sig"))
    if "AutoModel" in fields.get("auto_map", {}):
        raise ExportError("it needs code of its own (auto_map in config.json), which is never run")
    config = transformers.AutoConfig.from_pretrained(folder, trust_remote_code=False)
    config.use_cache = False
    config.return_dict = True
    return config


def load_model(folder: Path) -> tuple[Any, str]:
    """The model, and the name of its output."""
    config = load_config(folder)
    kind, output = transformers.AutoModel, "last_hidden_state"
    if has_scoring_head(folder, config):
        kind, output = transformers.AutoModelForSequenceClassification, "logits"
    elif type(config) in transformers.MODEL_FOR_TEXT_ENCODING_MAPPING:
        kind = transformers.AutoModelForTextEncoding
    model, report = kind.from_pretrained(
        folder,
        config=config,
        dtype=torch.float32,
        # Plain products and a softmax, which every provider of ONNX Runtime has.
        attn_implementation="eager",
        use_safetensors=True,
        trust_remote_code=False,
        output_loading_info=True,
    )
    # transformers fills missing weights at random. An embedder never uses its pooler.
    missing = sorted(key for key in report["missing_keys"] if not key.startswith("pooler."))
    if missing:
        raise ExportError(f"its weights lack {len(missing)} tensors, such as {missing[0]}")
    return model.eval(), output


def sample_batches(folder: Path, config: Any) -> Iterator[Batch]:
    """Of several sizes and lengths, so that a shape that was taken for a constant shows."""
    tokenizer = transformers.AutoTokenizer.from_pretrained(
        folder, trust_remote_code=False, padding_side="right"
    )
    tokenizer.pad_token = tokenizer.pad_token or tokenizer.eos_token
    # RoBERTa's kind keeps two positions to itself.
    longest = min(getattr(config, "max_position_embeddings", 512) - 2, 300)
    for texts, pairs in [
        ([SENTENCE, "Hello"], None),
        (["Yes"], None),
        (["Why?", SENTENCE, "Fine"], ["Because", SENTENCE * 40, "Größe"]),
    ]:
        yield dict(
            tokenizer(
                texts,
                pairs,
                padding=True,
                truncation=True,
                max_length=longest,
                return_attention_mask=True,
                return_tensors="pt",
            )
        )


def check(graph: Path, module: OneOutput, batches: list[Batch]) -> None:
    session = onnxruntime.InferenceSession(graph, providers=["CPUExecutionProvider"])
    for batch in batches:
        expected = module([batch[name] for name in module.inputs])
        feed = {each.name: batch[each.name].numpy() for each in session.get_inputs()}
        actual = torch.from_numpy(session.run([module.output], feed)[0])
        if expected.dim() == 3:
            is_token = batch["attention_mask"].bool()
            expected, actual = expected[is_token], actual[is_token]
        error = float((actual - expected).abs().max())
        limit = TOLERANCE * max(float(expected.abs().max()), 1)
        if not error <= limit:
            raise ExportError(
                f"for a batch of shape {list(batch['input_ids'].shape)} the graph differs from "
                f"PyTorch by {error:.3g}, and the limit is {limit:.3g}"
            )


def export(folder: Path, graph: Path) -> None:
    model, output = load_model(folder)
    batches = list(sample_batches(folder, model.config))
    accepted = inspect.signature(model.forward).parameters
    known = ["input_ids", "attention_mask", "token_type_ids"]
    module = OneOutput(
        model, [name for name in known if name in accepted and name in batches[0]], output
    ).eval()
    torch.onnx.export(
        module,
        ([batches[0][name] for name in module.inputs],),
        graph,
        input_names=module.inputs,
        output_names=[output],
        dynamic_shapes=([{0: "rows", 1: "tokens"} for _ in module.inputs],),
        opset_version=OPSET,
        dynamo=True,
        external_data=True,
        verbose=False,
    )
    check(graph, module, batches)


def main() -> None:
    folder, results = map(Path, sys.argv[1:])
    try:
        with torch.no_grad():
            export(folder, results / "model.onnx")
    except Exception as error:
        cause = error.__cause__ or error
        kind = "" if isinstance(cause, ExportError) else f"{type(cause).__name__}: "
        (results / "failure").write_text(kind + str(cause).strip().partition("\n")[0], "utf-8")
        raise


if __name__ == "__main__":
    main()
