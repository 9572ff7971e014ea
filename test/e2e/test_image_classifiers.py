"""ResNet takes images through its media pool, and answers as transformers does."""

import base64
import json
import shutil
from pathlib import Path

import numpy as np
import pytest
import tritonclient.http as triton
from harness import Server, run_troupe
from huggingface_hub import try_to_load_from_cache
from vision_models import RESNET, answers, data_url, vision_file

# The first run installs PyTorch, and exports the model.
pytestmark = pytest.mark.timeout(1800)


@pytest.fixture(scope="module")
def resnet():
    with Server(RESNET).after_export() as server:
        yield server


def classes(server, body, headers=None):
    reply = server.post("/invocations", body, headers)
    assert reply.status == 200, reply.body
    return reply.json()["predictions"]


def test_every_kind_of_image_gets_the_class_that_transformers_gives(resnet):
    expected = answers()["classes"]
    for name, (label, score) in expected.items():
        found = classes(resnet, {"inputs": [data_url(name)]})
        assert found["label"] == [label], name
        assert found["score"][0] == pytest.approx(score, abs=0.03), name
    assert len({label for label, _ in expected.values()}) > 2


def test_images_may_come_in_every_form(resnet):
    names = ["flower.jpg", "plain.png", "china.jpg", "lossy.webp", "flower.jpg", "animated.gif"]
    files = [vision_file(name).read_bytes() for name in names]
    encoded = [base64.b64encode(file).decode() for file in files]
    expected = [answers()["classes"][name][0] for name in names]
    assert classes(resnet, {"inputs": encoded})["label"] == expected
    records = [{"image": each} for each in encoded]
    assert classes(resnet, {"dataframe_records": records})["label"] == expected
    assert classes(resnet, files[0], {"Content-Type": "image/jpeg"})["label"] == expected[:1]

    with triton.InferenceServerClient(resnet.url.removeprefix("http://")) as client:
        assert client.get_model_metadata(resnet.name)["inputs"][0]["datatype"] == "BYTES"
        for values, is_binary in [(files, True), (encoded, False)]:
            images = triton.InferInput("image", [len(values)], "BYTES")
            images.set_data_from_numpy(np.array(values, object), binary_data=is_binary)
            result = client.infer(resnet.name, [images])
            assert [label.decode() for label in result.as_numpy("label")] == expected
            assert result.as_numpy("scores").shape == (len(values), 1000)


@pytest.mark.parametrize(
    ("images", "words"),
    [(["no picture"], "'image[0]' cannot be read"), (["AAAA"] * 53, "from 1 to 52")],
)
def test_bad_images_are_refused(resnet, images, words):
    reply = resnet.post("/invocations", {"inputs": images})
    assert (reply.status, words in reply.json()["message"]) == (400, True), reply.body


@pytest.mark.parametrize(
    ("body", "kind", "words"),
    [
        (b"", "image/jpeg", "is empty"),
        (b"II*\0\xff", "Image/TIFF", "not a JPEG, PNG, WebP or GIF"),
        (b"II*\0\xff", "application/octet-stream", "not a JPEG, PNG, WebP or GIF"),
        (b"{}", "text/plain", 'neither "application/json" nor "text/csv"'),
    ],
)
def test_a_body_that_is_no_image_is_blamed_and_not_its_type(resnet, body, kind, words):
    reply = resnet.post("/invocations", body, {"Content-Type": kind})
    assert (reply.status, words in reply.json()["message"]) == (415, True), reply.body


def test_an_unknown_processor_is_refused_before_any_export(tmp_path):
    real = Path(try_to_load_from_cache(RESNET, "config.json")).parent
    shutil.copy(real / "config.json", tmp_path)
    (tmp_path / "model.safetensors").symlink_to((real / "model.safetensors").resolve())
    fields = {"image_processor_type": "LevitImageProcessor", "do_normalize": False}
    (tmp_path / "preprocessor_config.json").write_text(json.dumps(fields))
    result = run_troupe("serve", tmp_path, "--port", 0)
    assert (result.returncode, "the supported processors are" in result.stderr) == (1, True)
