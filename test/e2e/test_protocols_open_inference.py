"""The Open Inference Protocol, through Triton's own client."""

import numpy as np
import pytest
import tritonclient.http as triton
from classic_models import echo, forest
from harness import Server
from onnx import helper
from tritonclient.utils import InferenceServerException, np_to_triton_dtype

ARRAYS = {
    "truth": np.array([[True, False]]),
    "half": np.array([[0.1, -65504]], np.float16),
    "single": np.array([[0.1, np.nan]], np.float32),
    "double": np.array([[0.1, -np.inf]], np.float64),
    "words": np.array([["Zürich", ""]], object),
} | {
    name: np.array([[np.iinfo(name).min, np.iinfo(name).max]], name)
    for bits in (8, 16, 32, 64)
    for name in (f"int{bits}", f"uint{bits}")
}


@pytest.fixture(scope="module")
def client(tmp_path_factory):
    elements = {name: helper.np_dtype_to_tensor_dtype(data.dtype) for name, data in ARRAYS.items()}
    with (
        Server(echo(tmp_path_factory.mktemp("echo"), elements), "--name", "echo") as server,
        triton.InferenceServerClient(server.url.removeprefix("http://")) as connected,
    ):
        yield connected


def inputs(arrays, *, binary=True):
    return [
        triton.InferInput(name, data.shape, np_to_triton_dtype(data.dtype)).set_data_from_numpy(
            data, binary
        )
        for name, data in arrays.items()
    ]


def test_health_and_metadata(client):
    assert client.is_server_live()
    assert client.is_server_ready()
    assert client.is_model_ready("echo")
    assert not client.is_model_ready("other")
    assert "binary_tensor_data" in client.get_server_metadata()["extensions"]
    assert client.get_model_metadata("echo")["inputs"] == [
        {"name": name, "datatype": np_to_triton_dtype(data.dtype), "shape": [-1, -1]}
        for name, data in ARRAYS.items()
    ]


@pytest.mark.parametrize("binary_in", [True, False])
@pytest.mark.parametrize("binary_out", [True, False])
def test_every_type_comes_back_exactly(client, binary_in, binary_out):
    outputs = [triton.InferRequestedOutput(f"{name}_out", binary_out) for name in ARRAYS]
    result = client.infer("echo", inputs(ARRAYS, binary=binary_in), outputs=outputs, request_id="7")
    assert result.get_response()["id"] == "7"
    for name, data in ARRAYS.items():
        is_bytes = name == "words" and binary_out
        expected = np.array([[word.encode() for word in data[0]]], object) if is_bytes else data
        np.testing.assert_array_equal(result.as_numpy(f"{name}_out"), expected, strict=True)


def test_only_the_outputs_asked_for_come_back(client):
    outputs = [
        triton.InferRequestedOutput("int8_out", binary_data=False),
        triton.InferRequestedOutput("half_out"),
    ]
    result = client.infer(
        "echo", inputs(ARRAYS), outputs=outputs, request_compression_algorithm="gzip"
    )
    assert [each["name"] for each in result.get_response()["outputs"]] == ["int8_out", "half_out"]
    assert result.as_numpy("half_out").tobytes() == ARRAYS["half"].tobytes()


@pytest.mark.parametrize(
    ("model", "changes", "outputs", "status", "message"),
    [
        ("other", {}, [], "404", "other"),
        ("echo", {"extra": np.zeros(1)}, [], "400", 'no input "extra"'),
        ("echo", {"half": np.zeros((1, 1, 2))}, [], "400", "the model takes [-1, -1]"),
        ("echo", {"int8": np.array([[1, 300]])}, [], "400", "300 is not a whole number from -128"),
        ("echo", {}, [("none",)], "400", 'no output "none"'),
        ("echo", {}, [("half_out", True, 1)], "400", '"classification" is not supported'),
    ],
)
def test_refusals_reach_the_client(client, model, changes, outputs, status, message):
    requested = [triton.InferRequestedOutput(*each) for each in outputs]
    with pytest.raises(InferenceServerException) as refusal:
        client.infer(model, inputs(ARRAYS | changes), outputs=requested)
    assert refusal.value.status() == status
    assert message in refusal.value.message()


def test_a_classifier_takes_numpy_s_default_type(serve, tmp_path):
    model = forest(tmp_path)
    server = serve(model.path)
    with triton.InferenceServerClient(server.url.removeprefix("http://")) as connected:
        result = connected.infer(server.name, inputs({"X": model.rows.astype(np.float64)}))
    labels = [label.decode() for label in result.as_numpy("output_label")]
    assert labels == list(model.estimator.predict(model.rows))
