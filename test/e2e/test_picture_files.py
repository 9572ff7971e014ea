"""Each kind of file becomes the numbers that the model's own processor makes of it."""

import subprocess
from pathlib import Path

import numpy as np
import pytest
from huggingface_hub import try_to_load_from_cache
from vision_models import PROBE, RESNET, answers, probe, tiny_smolvlm, vision_file

pytestmark = pytest.mark.timeout(1800)

# What one step of a byte comes to at most, for ResNet and for the other processors.
RESNET_STEP = 1 / 255 / 0.224
STEP = 1 / 255 / 0.5


def resnet_folder():
    return Path(try_to_load_from_cache(RESNET, "config.json")).parent


def errors(found, archive, name):
    expected = np.load(vision_file(archive))[name].ravel()
    assert found.shape == expected.shape, name
    return np.abs(found - expected)


def test_images_of_every_kind_match_pillows():
    for name in answers()["classes"]:
        off = errors(probe(resnet_folder(), "crop", name), "crops.npz", name) / RESNET_STEP
        # Releases of libjpeg round colours differently, and a camera's is decoded at a quarter.
        usual, worst = (0.1, 3.5) if name.endswith(".jpg") else (0.3, 1.01)
        if name.startswith("camera"):
            usual, worst = 0.6, 12
        assert off.mean() < usual, name
        assert off.max() < worst, name


def test_sixteen_bits_of_grey_are_scaled_down():
    deep, plain = (probe(resnet_folder(), "crop", name) for name in ["deep-grey.png", "grey.png"])
    assert np.array_equal(deep, plain)


@pytest.mark.parametrize(
    "processor", ["bit", "clip", "convnext-384", "deit", "mobilenet", "siglip", "vit"]
)
def test_each_processor_has_its_own_defaults(processor):
    found = probe(vision_file(processor), "crop", "plain.png")
    assert errors(found, "crops.npz", processor).max() < 1e-5


@pytest.mark.parametrize(
    ("name", "steps"), [("faded.png", 1), ("banner.png", 1), ("column.png", 2)]
)
def test_tiles_match(name, steps):
    """Pillow filters a tall image down first and then across, which rounds differently."""
    off = errors(probe(tiny_smolvlm(), "image", name), "tiles.npz", name)
    assert off.max() < 1.01 * steps * STEP


@pytest.mark.parametrize("name", ["china.jpg", "turned-6.jpg"])
def test_tiles_of_a_jpeg_match(name):
    assert errors(probe(tiny_smolvlm(), "image", name), "tiles.npz", name).mean() < STEP


@pytest.mark.parametrize(
    "name",
    ["clip.mp4", "phone.mov", "recording.webm", "vp9.mkv", "old.avi", "broadcast.ts", "long.mp4"],
)
def test_videos_give_the_same_frames(name):
    off = errors(probe(tiny_smolvlm(), "video", name), "tiles.npz", name) / STEP
    assert off.reshape(-1, 3 * 74 * 74).mean(axis=1).max() < 3


@pytest.mark.parametrize(
    ("name", "kind"),
    [
        *[(name, "image") for name in ["progressive.jpg", "faded.png", "lossy.webp", "clear.gif"]],
        *[(name, "video") for name in ["clip.mp4", "recording.webm", "old.avi", "broadcast.ts"]],
    ],
)
def test_a_damaged_file_is_read_or_refused(tmp_path, name, kind):
    whole = np.frombuffer(vision_file(name).read_bytes(), np.uint8)
    random = np.random.default_rng(0)
    for round_number in range(4):
        damaged = whole[: random.integers(20, len(whole))] if round_number == 0 else whole.copy()
        reach = 400 if round_number % 2 else len(damaged)
        damaged = damaged.copy()
        damaged[random.integers(4, reach, 10)] = random.integers(0, 256, 10)
        (tmp_path / name).write_bytes(damaged.tobytes())
        result = subprocess.run(
            [PROBE, tiny_smolvlm(), kind, tmp_path / name], capture_output=True, check=False
        )
        is_read = result.returncode == 0 and result.stdout
        assert is_read or result.stderr.splitlines()[-1].startswith((b"it ", b"its "))
