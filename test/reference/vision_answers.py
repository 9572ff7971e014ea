"""Writes pictures, a tiny random SmolVLM, and what transformers makes of them.

Usage: vision_answers.py FOLDER
"""

import json
import sys
from pathlib import Path

import numpy as np
import torch
import transformers
from huggingface_hub import try_to_load_from_cache
from PIL import Image, ImageOps
from transformers.video_utils import VideoMetadata
from vision_files import read_video, write_images, write_videos

# A patch does not divide a tile, and a tile's 324 patches fill neither blocks nor spans.
TILE = 74
# As the first SmolVLM's, it writes nothing for content that is a string.
TEMPLATE = (
    "<|im_start|>{% for turn in messages %}{{ turn.role | capitalize }}"
    "{{ ':' if turn.content[0].type == 'image' else ': ' }}"
    "{% for part in turn.content %}{% if part.type == 'text' %}{{ part.text }}"
    "{% elif part.type == 'image' %}<image>{% elif part.type == 'video' %}<video>{% endif %}"
    "{% endfor %}<end_of_utterance>\n{% endfor %}{{ 'Assistant:' if add_generation_prompt }}"
)
HALVES = {"image_mean": [0.5, 0.4, 0.3], "image_std": [0.5, 0.6, 0.7]}
# Each leaves out all that its class has a default for, as old files do.
PROCESSORS = {
    "bit": {"image_processor_type": "BitImageProcessor", "size": 50, "crop_size": 43},
    "clip": {"feature_extractor_type": "CLIPFeatureExtractor", "size": 48, "crop_size": 48},
    "convnext-384": {"image_processor_type": "ConvNextImageProcessor", "size": 384},
    "deit": {"image_processor_type": "DeiTImageProcessor", "size": 51, "crop_size": 44},
    "mobilenet": {"image_processor_type": "MobileNetV2ImageProcessor", "size": 50, "crop_size": 40},
    "siglip": {"image_processor_type": "SiglipImageProcessor", "size": {"height": 40, "width": 56}},
    "vit": {"feature_extractor_type": "ViTFeatureExtractor", "size": 48},
}


def cached(name):
    return Path(try_to_load_from_cache(name, "config.json")).parent


def opened(file):
    return ImageOps.exif_transpose(Image.open(file))


def pixel_values(processor, file):
    return processor(opened(file), do_convert_rgb=True, return_tensors="np")["pixel_values"][0]


def classify(folder, images):
    """Saves each processor's tensors, and returns ResNet's best class and its score."""
    resnet = cached("microsoft/resnet-50")
    tensors, classes = {}, {}
    for name, fields in PROCESSORS.items():
        (folder / name).mkdir()
        (folder / name / "preprocessor_config.json").write_text(json.dumps(fields | HALVES))
        kind = fields.get("image_processor_type") or fields["feature_extractor_type"]
        kind = kind.replace("FeatureExtractor", "ImageProcessor") + "Pil"
        processor = getattr(transformers, kind).from_pretrained(folder / name)
        tensors[name] = pixel_values(processor, folder / "plain.png")
    processor = transformers.ConvNextImageProcessorPil.from_pretrained(resnet)
    model = transformers.AutoModelForImageClassification.from_pretrained(resnet)
    for name in images:
        tensors[name] = pixel_values(processor, folder / name)
        scores = model(torch.from_numpy(tensors[name])[None]).logits[0].softmax(0)
        classes[name] = [model.config.id2label[int(scores.argmax())], float(scores.max())]
    np.savez(folder / "crops.npz", **tensors)
    return classes


def write_tiny_model(folder, real):
    torch.manual_seed(0)
    small = {"num_hidden_layers": 2, "initializer_range": 0.15}
    config = transformers.SmolVLMConfig(
        text_config={
            "model_type": "llama",
            "vocab_size": 49280,
            "hidden_size": 48,
            "intermediate_size": 72,
            "num_attention_heads": 4,
            "num_key_value_heads": 2,
            "max_position_embeddings": 2048,
            **small,
        },
        vision_config={
            "hidden_size": 72,
            "intermediate_size": 100,
            "num_attention_heads": 3,
            "image_size": TILE,
            "patch_size": 4,
            **small,
        },
        scale_factor=3,
        image_token_id=49190,
        pad_token_id=2,
    )
    model = transformers.SmolVLMForConditionalGeneration(config)
    for weights in model.parameters():
        if weights.dim() == 1:
            weights.add_(0.2 * torch.randn_like(weights))
    model.model.connector.modality_projection.proj.weight.normal_(std=0.02)
    model.to(torch.bfloat16).save_pretrained(folder)
    sizes = {"max_image_size": {"longest_edge": TILE}, **HALVES}
    transformers.SmolVLMProcessor(
        transformers.SmolVLMImageProcessorPil(size={"longest_edge": 3 * TILE}, **sizes),
        transformers.AutoTokenizer.from_pretrained(real),
        transformers.SmolVLMVideoProcessor(
            size={"longest_edge": 160}, fps=1, num_frames=32, **sizes
        ),
        image_seq_len=36,
        chat_template=TEMPLATE,
    ).save_pretrained(folder)


class Chat:
    def __init__(self, model, files):
        self.files = files
        self.processor = transformers.AutoProcessor.from_pretrained(model)
        images = transformers.AutoImageProcessor.from_pretrained(model, backend="pil")
        self.processor.image_processor = images
        kind = transformers.AutoModelForImageTextToText
        self.model = kind.from_pretrained(model, dtype=torch.float32)

    def inputs(self, parts, **options):
        """A part that names a file is a picture, and any other is text."""
        content, images = [], []
        for part in parts:
            if not (self.files / part).is_file():
                content.append({"type": "text", "text": part})
            elif part.endswith(("jpg", "png", "webp", "gif")):
                content.append({"type": "image"})
                images.append(opened(self.files / part))
            else:
                content.append({"type": "video"})
                frames = read_video(self.files / part)
                facts = VideoMetadata(len(frames), fps=10, duration=len(frames) / 10)
                options |= {"videos": [frames], "video_metadata": [facts], "do_sample_frames": True}
        text = self.processor.apply_chat_template(
            [{"role": "user", "content": content}], add_generation_prompt=True
        )
        return self.processor(text=text, images=images or None, return_tensors="pt", **options)

    def answer(self, parts, tokens=1, **options):
        inputs = self.inputs(parts, **options)
        result = self.model.generate(
            **inputs,
            max_new_tokens=tokens,
            do_sample=False,
            output_logits=True,
            return_dict_in_generate=True,
        )
        best = result.logits[0][0].log_softmax(0).topk(5)
        prompt = inputs["input_ids"][0].tolist()
        return {
            "parts": parts,
            "detail": "auto" if options.get("do_image_splitting", True) else "low",
            "prompt": prompt,
            "text": self.processor.decode(result.sequences[0, len(prompt) :]),
            "logprobs": best.values.tolist(),
        }


def chat(folder, videos):
    real = cached("HuggingFaceTB/SmolVLM-256M-Instruct")
    write_tiny_model(folder / "smolvlm", real)
    tiny = Chat(folder / "smolvlm", folder)
    pictures = ["china.jpg", "faded.png", "turned-6.jpg", "banner.png", "column.png", *videos]
    tiles = {name: tiny.inputs([name])["pixel_values"][0].numpy() for name in pictures}
    np.savez(folder / "tiles.npz", **tiles)
    question = ["flower.jpg", "What is in this picture?"]
    return {
        "tiny": {
            "text": tiny.answer(["Hello"]),
            "image": tiny.answer(question),
            "low": tiny.answer(question, do_image_splitting=False),
            "several": tiny.answer(["Compare ", "faded.png", " with ", "column.png", "banner.png"]),
            "video": tiny.answer(["clip.mp4", "What happens?"]),
            "long": tiny.answer(["Sum up: ", "long.mp4"]),
        },
        "real": Chat(real, folder).answer(question, tokens=8, do_image_splitting=False),
    }


def main():
    folder = Path(sys.argv[1])
    folder.mkdir(parents=True)
    images, videos = write_images(folder), write_videos(folder)
    with torch.no_grad():
        answers = {"classes": classify(folder, images), **chat(folder, videos)}
    (folder / "answers.json").write_text(json.dumps(answers))


if __name__ == "__main__":
    main()
