"""ONNX files, and MLflow's ONNX flavor, answer as the libraries that made them do."""

import json
import shutil
import subprocess
from concurrent.futures import ThreadPoolExecutor

import classic_models as models
import numpy as np
import onnx
import psutil
import pytest
from classic_models import value, write_graph
from harness import environment, run_troupe
from mlflow_models import MLFLOW_PYTHON, prepare
from onnx import TensorProto
from onnx.helper import make_node

ALONE = "runs one request at a time"


def predict(server, body):
    reply = server.post("/invocations", body)
    assert reply.status == 200, reply.body
    return reply.json()["predictions"]


def refusal(server, body):
    reply = server.post("/invocations", body)
    assert reply.status == 400, reply.body
    return reply.json()["message"]


def at_once(ask, questions):
    with ThreadPoolExecutor(16) as clients:
        return list(clients.map(ask, questions))


def failure_to_serve(model, env=None):
    ended = run_troupe("serve", model, "--port", 0, env=env)
    assert ended.returncode == 1, ended.stderr
    return ended.stderr


def test_a_classifier_answers_as_scikit_learn(serve, tmp_path):
    model = models.classifier(tmp_path)
    server = serve(model.path)
    whole = predict(server, {"inputs": model.rows.tolist()})
    singly = at_once(lambda row: predict(server, {"inputs": [row]}), model.rows.tolist())
    joined = {name: [each[name][0] for each in singly] for name in whole}
    for answer in whole, joined:
        assert answer["label"] == model.estimator.predict(model.rows).tolist()
        wanted = model.estimator.predict_proba(model.rows)
        np.testing.assert_allclose(answer["probabilities"], wanted, atol=1e-5)
    assert ALONE not in server.log()


def test_a_zipmap_gives_an_object_for_each_row(serve, tmp_path):
    model = models.forest(tmp_path)
    server = serve(model.path)
    answer = predict(server, {"inputs": model.rows.tolist()})
    assert answer["output_label"] == model.estimator.predict(model.rows).tolist()
    assert answer["output_probability"] == [
        pytest.approx(dict(zip(model.estimator.classes_, row, strict=True)), abs=1e-5)
        for row in model.estimator.predict_proba(model.rows)
    ]
    assert ALONE not in server.log()


def test_a_pipeline_takes_columns_of_several_types(serve, tmp_path):
    model = models.postcode_regressor(tmp_path)
    server = serve(model.path)
    table = {"columns": ["area", "rooms", "code"], "data": model.rows[:, ::-1].tolist()}
    answer = predict(server, {"dataframe_split": table})["variable"]
    np.testing.assert_allclose(np.ravel(answer), model.estimator.predict(model.rows), rtol=1e-4)
    # Its encoder refuses all but its own codes, so those were found in the graph.
    assert ALONE not in server.log()
    unknown = {"dataframe_records": [{"code": "Atlantis", "rooms": 1, "area": 9.0}]}
    assert "Unknown Category" in refusal(server, unknown)


def test_every_element_type_comes_back_unchanged(serve, tmp_path):
    values = {
        name.upper(): [np.iinfo(name).min, np.iinfo(name).max]
        for name in (f"{sign}int{bits}" for sign in ("", "u") for bits in (8, 16, 32, 64))
    } | {
        "BOOL": [True, False],
        "FLOAT16": [65504.0, -0.25],
        "BFLOAT16": [2.0**100, -1.5],
        "FLOAT": [2.0**-100, 0.5],
        "DOUBLE": [0.1, 1e300],
        "STRING": ["00731\0é😀", ""],
    }
    server = serve(models.echo(tmp_path, {name: getattr(TensorProto, name) for name in values}))
    answer = predict(server, {"inputs": {name: [row] for name, row in values.items()}})
    assert answer == {f"{name}_out": [row] for name, row in values.items()}
    assert ALONE not in server.log()


def test_scalars_go_in_and_out(serve, tmp_path):
    nodes = [
        make_node("Mul", ["x", "factor"], ["scaled"]),
        make_node("ReduceSum", ["scaled"], ["sum"], keepdims=0),
    ]
    inputs, outputs = [value("x", [None]), value("factor", [])], [value("sum", [])]
    server = serve(write_graph(tmp_path / "sum.onnx", nodes, inputs, outputs))
    assert predict(server, {"inputs": {"x": [1, 2, 3], "factor": 0.5}}) == {"sum": 3.0}


def test_a_fixed_batch_takes_just_that_many_rows(serve, tmp_path):
    server = serve(models.echo(tmp_path, {"x": TensorProto.FLOAT}, [1, 2]))
    rows = [[[float(number), 1.0]] for number in range(40)]
    assert at_once(lambda row: predict(server, {"inputs": row})["x_out"], rows) == rows
    assert "[1, 2]" in refusal(server, {"inputs": [[1, 2], [3, 4]]})
    assert "`x` has the shape [1, 2], without a free first dimension" in server.log()


def test_sequences_and_optional_values_are_json(serve, tmp_path):
    floats = onnx.helper.make_tensor_type_proto(TensorProto.FLOAT, [None])
    maybe = onnx.helper.make_optional_type_proto(floats)
    nodes = [
        make_node("SequenceConstruct", ["x", "x"], ["twice"]),
        make_node("OptionalHasElement", ["hint"], ["is_hinted"]),
        make_node("Optional", [], ["nothing"], type=floats),
    ]
    inputs = [value("x", [None]), onnx.helper.make_value_info("hint", maybe)]
    outputs = [
        onnx.helper.make_tensor_sequence_value_info("twice", TensorProto.FLOAT, [None]),
        value("is_hinted", [], TensorProto.BOOL),
        onnx.helper.make_value_info("nothing", maybe),
    ]
    server = serve(write_graph(tmp_path / "odd.onnx", nodes, inputs, outputs))
    answer = predict(server, {"inputs": {"x": [1, 2.5]}})
    assert answer == {"twice": [[1.0, 2.5], [1.0, 2.5]], "is_hinted": False, "nothing": None}
    assert predict(server, {"inputs": {"x": [1], "hint": [1]}})["is_hinted"] is True


def test_rows_that_depend_on_each_other_are_never_merged(serve, tmp_path):
    server = serve(models.centring(tmp_path))
    assert "a row's `y` changes with the rows beside it" in server.log()
    pairs = [[[number, 0], [number + 2, 0]] for number in range(100)]
    for answer in at_once(lambda pair: predict(server, {"inputs": pair}), pairs):
        assert answer == {"y": [[-1, 0], [1, 0]]}


def test_rows_that_share_a_quantization_scale_are_not_independent(serve, tmp_path):
    nodes = [
        make_node("DynamicQuantizeLinear", ["x"], ["steps", "scale", "zero"]),
        make_node("DequantizeLinear", ["steps", "scale", "zero"], ["y"]),
    ]
    ends = [value("x", [None, 8])], [value("y", [None, 8])]
    assert ALONE in serve(write_graph(tmp_path / "rounded.onnx", nodes, *ends)).log()


def test_a_bad_row_fails_alone_and_ends_no_worker(serve, tmp_path):
    server = serve(models.lookup(tmp_path))
    workers = server.workers()
    keys = [number % 12 for number in range(120)]
    replies = at_once(lambda key: server.post("/invocations", {"inputs": [key]}), keys)
    for key, reply in zip(keys, replies, strict=True):
        if key < 10:
            assert reply.json() == {"predictions": {"found": [key * 10]}}
        else:
            assert reply.status == 400
            assert f"idx={key}" in reply.json()["message"]
    assert server.workers() == workers
    assert "idx=" not in server.log()


def with_external_data(folder, weights):
    folder.mkdir()
    return write_graph(
        folder / "product.onnx",
        [make_node("MatMul", ["x", "weights"], ["y"])],
        [value("x", [None, len(weights)])],
        [value("y", [None, weights.shape[1]])],
        {"weights": weights},
        save_as_external_data=True,
        location="weights.bin",
    )


def test_external_data_is_loaded_and_missed(serve, tmp_path):
    weights = np.arange(1024, dtype=np.float32).reshape(32, 32)
    model = with_external_data(tmp_path / "model", weights)
    server = serve(model)
    assert predict(server, {"inputs": np.eye(32).tolist()}) == {"y": weights.tolist()}
    assert server.replicas()[0]["weight_bytes"] > weights.nbytes
    (tmp_path / "bare").mkdir()
    assert "weights.bin" in failure_to_serve(shutil.copy(model, tmp_path / "bare"))


def test_only_the_worker_loads_the_library(serve, tmp_path):
    server = serve(models.lookup(tmp_path))

    def has_library(process):
        return any("libonnxruntime" in each.path for each in process.memory_maps())

    assert has_library(server.workers()[0])
    assert not has_library(psutil.Process(server.process.pid))


def test_a_missing_library_is_named_with_the_way_out(tmp_path):
    said = failure_to_serve(models.lookup(tmp_path), {"TROUPE_ONNXRUNTIME": tmp_path / "no.so"})
    assert f"TROUPE_ONNXRUNTIME={tmp_path / 'no.so'}" in said
    assert "unset it" in said


def test_a_file_that_cannot_run_ends_serve_with_the_cause(tmp_path):
    cut = models.lookup(tmp_path)
    cut.write_bytes(cut.read_bytes()[:60])
    assert "its 60 bytes are not an ONNX model, or only a part of one" in failure_to_serve(cut)
    ends = [value("x", [None])], [value("y", [None])]
    unknown = write_graph(tmp_path / "new.onnx", [make_node("Levitate", ["x"], ["y"])], *ends)
    assert "Levitate" in failure_to_serve(unknown)


def test_a_worker_that_loads_other_weights_than_the_last_is_reported(serve, tmp_path):
    path = models.lookup(tmp_path)
    server = serve(path)
    ends = [value("x", [None])], [value("y", [None])]
    write_graph(path, [make_node("Neg", ["x"], ["y"])], *ends)
    server.workers()[0].kill()
    server.wait_for_log("has loaded other weights than its last worker had")


# Saves each graph with MLflow, and notes how its scoring server's own handler answers each body.
ASK_MLFLOW = """
import json, sys, mlflow, onnx
from mlflow.models import ModelSignature
from mlflow.pyfunc.scoring_server import invocations

cases = json.load(sys.stdin)
for case in cases.values():
    inputs = case["inputs"] and ModelSignature.from_dict({"inputs": json.dumps(case["inputs"])})
    mlflow.onnx.save_model(
        onnx.load(case["graph"]), case["folder"], signature=inputs, pip_requirements=["onnx"]
    )
    model = mlflow.pyfunc.load_model(case["folder"])
    schema = model.metadata.get_input_schema()
    case["answers"] = [
        json.loads(invocations(json.dumps(body), "application/json", model, schema).response)
        for body in case["bodies"]
    ]
json.dump(cases, sys.stdout)
"""


@pytest.fixture(scope="module")
def flavors(tmp_path_factory):
    prepare()
    folder = tmp_path_factory.mktemp("flavors")
    rows = [[5.5, 3.5, 1.25, 0.25], [6.5, 3.0, 5.25, 2.0]]
    table = {"dataframe_split": {"columns": models.IRIS_COLUMNS, "data": rows}}
    columns = [{"name": name, "type": "double"} for name in models.IRIS_COLUMNS]
    matrix = {"type": "tensor", "tensor-spec": {"dtype": "float32", "shape": [-1, 4]}}
    forest, classifier = models.forest(folder).path, models.classifier(folder).path
    echo = models.echo(folder, {"x": TensorProto.FLOAT})
    cases = {
        "tensor": (classifier, [matrix], [{"inputs": rows}, {"instances": rows}, table]),
        "named": (classifier, [matrix | {"name": "X"}], [{"inputs": {"X": rows}}]),
        "columns": (forest, columns, [table]),
        "unsigned": (forest, None, [table, {"inputs": rows}]),
        "flattened": (echo, columns, [table] * 8),
    }
    asked = {
        name: {
            "graph": str(graph),
            "folder": str(folder / name),
            "inputs": inputs,
            "bodies": bodies,
        }
        for name, (graph, inputs, bodies) in cases.items()
    }
    command = [MLFLOW_PYTHON, "-c", ASK_MLFLOW]
    quiet = environment({"MLFLOW_DISABLE_TELEMETRY": "true"})
    said = subprocess.check_output(command, input=json.dumps(asked), text=True, env=quiet)
    return json.loads(said)


def rounded(answer):
    """MLflow has another release of ONNX Runtime."""
    return json.loads(json.dumps(answer), parse_float=lambda text: round(float(text), 4))


@pytest.mark.parametrize("name", ["tensor", "named", "columns", "unsigned", "flattened"])
def test_the_onnx_flavor_answers_as_mlflow(serve, flavors, name):
    case = flavors[name]
    server = serve(case["folder"])
    answers = at_once(lambda body: {"predictions": predict(server, body)}, case["bodies"])
    assert rounded(answers) == rounded(case["answers"])
    assert "ONNX Runtime" in server.log()
    assert (ALONE in server.log()) == (name == "flattened")
