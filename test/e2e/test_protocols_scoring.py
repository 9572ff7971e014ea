"""MLflow's scoring protocol on ONNX files, with JSON and CSV as people send them."""

import io
import json

import numpy as np
import pytest
import requests
from classic_models import IRIS_COLUMNS, classifier, echo, postcode_regressor
from harness import PATIENCE, Server
from onnx import TensorProto

HOUSES = "code,rooms,area\n00731,2,40.5\n731,3,62\n2024-01-05,1,25.25\nZürich,5,120\n"


def served(make, tmp_path_factory):
    model = make(tmp_path_factory.mktemp("model"))
    with Server(model.path) as server:
        yield server, model


@pytest.fixture(scope="module")
def iris(tmp_path_factory):
    yield from served(classifier, tmp_path_factory)


@pytest.fixture(scope="module")
def houses(tmp_path_factory):
    yield from served(postcode_regressor, tmp_path_factory)


def score(server, body, content_type="text/csv"):
    sent = {"json": body}
    if isinstance(body, bytes):
        sent = {"data": body, "headers": {"Content-Type": content_type}}
    return requests.post(f"{server.url}/invocations", timeout=PATIENCE, **sent)


def saved_by_numpy(rows, **options):
    file = io.BytesIO()
    np.savetxt(file, rows, delimiter=",", comments="", **options)
    return file.getvalue()


def test_every_form_gives_scikit_learn_s_answer(iris):
    server, model = iris
    rows = model.rows.tolist()
    records = [dict(zip(IRIS_COLUMNS, row, strict=True)) for row in rows]
    first = score(server, {"inputs": rows})
    predictions = first.json()["predictions"]
    assert predictions["label"] == model.estimator.predict(model.rows).tolist()
    expected = model.estimator.predict_proba(model.rows)
    np.testing.assert_allclose(predictions["probabilities"], expected, atol=1e-5)
    for body in [
        {"instances": rows},
        {"inputs": {"X": rows}},
        {"dataframe_records": records},
        {"dataframe_split": {"columns": IRIS_COLUMNS, "data": rows}},
        saved_by_numpy(model.rows),
        saved_by_numpy(model.rows, header=",".join(IRIS_COLUMNS)),
    ]:
        assert score(server, body).text == first.text


def test_a_reply_is_python_s_json_byte_for_byte(serve, tmp_path):
    server = serve(echo(tmp_path, {"x": TensorProto.DOUBLE, "t": TensorProto.STRING}))
    any_floats = np.frombuffer(np.random.default_rng(0).bytes(8 * 2000), np.float64).tolist()
    floats = [[*any_floats, *(10.0**power for power in range(-8, 24)), np.nan, -np.inf, -0.0]]
    texts = [['é😀"\\/\n\t\x7f\x01', ""]]
    body = json.dumps({"inputs": {"x": floats, "t": texts}}).encode()
    reply = score(server, body, "application/json")
    assert reply.text == json.dumps({"predictions": {"x_out": floats, "t_out": texts}})


@pytest.mark.parametrize(
    ("body", "content_type"),
    [
        (HOUSES.encode(), "text/csv"),
        (HOUSES.replace("\n", "\r\n").encode("utf-8-sig"), "text/csv"),
        (HOUSES.replace(",", "\t").encode("utf-16"), "text/csv"),
        (
            HOUSES.replace(",", ";").replace(".", ",").encode("cp1252"),
            "text/csv; charset=windows-1252",
        ),
        (
            json.dumps(
                {
                    "inputs": {
                        "area": [40.5, 62, 25.25, 120],
                        "rooms": [2.0, 3.0, 1.0, 5.0],
                        "code": ["00731", 731, "2024-01-05", "Zürich"],
                    }
                },
                indent=2,
            ).encode("utf-16"),
            "application/json",
        ),
    ],
    ids=["plain", "excel", "unicode-text", "german-excel", "powershell"],
)
def test_columns_are_typed_by_the_signature(houses, body, content_type):
    server, model = houses
    prices = score(server, body, content_type).json()["predictions"]["variable"]
    np.testing.assert_allclose(np.ravel(prices), model.estimator.predict(model.rows), rtol=1e-4)


@pytest.mark.parametrize(
    ("body", "content_type", "status", "message"),
    [
        (HOUSES.replace(",3,", ",,").encode(), "text/csv", 400, 'Line 3, column "rooms"'),
        (HOUSES.encode("cp1252"), "text/csv", 400, "Line 5 is not UTF-8"),
        (HOUSES.encode(), "application/json", 400, "Content-Type"),
        (HOUSES.encode(), "application/x-www-form-urlencoded", 415, '"text/csv"'),
    ],
    ids=["gap", "undeclared-charset", "csv-as-json", "curl-s-default"],
)
def test_refusals_have_mlflow_s_shape(houses, body, content_type, status, message):
    reply = score(houses[0], body, content_type)
    assert (reply.status_code, reply.json()["error_code"]) == (status, "BAD_REQUEST")
    assert message in reply.json()["message"]
