"""MLflow models answer as the libraries that trained them, and as MLflow's own server, do."""

import csv
import io
import json
import subprocess
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest
from harness import PATIENCE
from mlflow_models import MLFLOW_PYTHON, known_answers, mlflow_model
from mlflow_server import mlflow_variables, side_by_side

CSV = {"Content-Type": "text/csv"}


def predictions(server, body, headers=None):
    reply = server.post("/invocations", body, headers)
    assert reply.status == 200, reply.body
    return reply.json()["predictions"]


def assert_alike(pair, body, headers=None):
    """Compares them as text, where 1 is not 1.0, NaN is NaN, and the keys' order counts."""
    ours, theirs = (server.post("/invocations", body, headers) for server in pair)
    assert (ours.status, theirs.status) == (200, 200), (ours.body, theirs.body)
    assert json.dumps(ours.json()) == json.dumps(theirs.json())


@pytest.mark.parametrize(
    ("name", "key"),
    [
        ("forest", "dataframe_records"),
        ("unsigned", "inputs"),
        ("boosted", "instances"),
        ("network", "inputs"),
    ],
)
def test_rows_get_their_library_s_answers_together_and_from_many_clients(serve, name, key):
    server = serve(mlflow_model(name))
    rows, answers = known_answers(name)
    with ThreadPoolExecutor(32) as clients:
        apart = clients.map(lambda row: predictions(server, {key: [row]})[0], rows)
        np.testing.assert_allclose(list(apart), answers, rtol=1e-5, atol=1e-7)
    np.testing.assert_allclose(predictions(server, {key: rows}), answers, rtol=1e-5, atol=1e-7)


def test_the_onnx_flavor_needs_no_python(serve):
    server = serve(mlflow_model("graph"))
    rows, labels = known_answers("graph")
    assert predictions(server, {"inputs": {"X": rows}})["label"] == labels
    assert "Python" not in server.log()
    assert server.workers()[0].children() == []


def test_a_model_with_a_type_hint_gets_its_list_as_it_was_sent(serve):
    server = serve(mlflow_model("hinted"))
    items = [{"name": "nut"}, {"name": "bolt", "count": 4}]
    answers = [{"name": "NUT", "count": 2}, {"name": "BOLT", "count": 8}]
    assert predictions(server, {"inputs": items}) == answers
    refused = server.post("/invocations", {"inputs": [{"count": 4}]})
    assert refused.status == 400
    assert "name" in refused.json()["message"]


def test_columns_whose_names_are_numbers_go_by_name(serve):
    server = serve(mlflow_model("yearly"))
    rows, answers = known_answers("yearly")
    backwards = {"columns": [2021, 2020, 2019], "data": [row[::-1] for row in rows]}
    assert predictions(server, {"dataframe_split": backwards}) == pytest.approx(answers)
    assert predictions(server, {"dataframe_split": {"data": rows}}) == pytest.approx(answers)
    refused = server.post("/invocations", b"1990,2020,2021\n1,2,3\n", CSV)
    assert 'The model needs "2019"' in refused.json()["message"]


def test_missing_text_is_answered_alike_whatever_shares_its_batch(serve):
    server = serve(mlflow_model("imputing"))
    rows, answers = known_answers("imputing")
    assert predictions(server, {"dataframe_records": rows}) == pytest.approx(answers)
    apart = [predictions(server, {"dataframe_records": [row]})[0] for row in rows]
    assert apart == pytest.approx(answers)


class TestPipeline:
    @pytest.fixture(scope="class")
    @classmethod
    def pair(cls):
        with side_by_side("pipeline") as servers:
            yield servers

    def test_every_form_of_request_gets_mlflow_s_answer(self, pair):
        rows, answers = known_answers("pipeline")
        names = list(reversed(rows[0]))
        columns = {name: [row[name] for row in rows] for name in names}
        split = {"columns": names, "data": [[row[name] for name in names] for row in rows]}
        sheet = io.StringIO()
        csv.writer(sheet).writerows([names, *split["data"]])

        assert predictions(pair[0], {"dataframe_split": split}) == pytest.approx(answers)
        assert_alike(pair, {"dataframe_split": split})
        assert_alike(pair, {"dataframe_records": rows})
        assert_alike(pair, {"instances": rows})
        assert_alike(pair, {"inputs": columns})
        ours, theirs = (predictions(server, sheet.getvalue().encode(), CSV) for server in pair)
        # pandas reads the last digit of a number in CSV inexactly.
        assert ours == pytest.approx(theirs, rel=1e-12)

    def test_a_bad_row_fails_its_own_request_alone(self, pair):
        rows, answers = known_answers("pipeline")
        bad = range(0, len(rows), 7)
        for place in bad:
            rows[place]["postcode"] = f"unheard-of-{place}!"
        with ThreadPoolExecutor(32) as clients:
            bodies = ({"dataframe_records": [row]} for row in rows)
            replies = list(clients.map(lambda body: pair[0].post("/invocations", body), bodies))
        for place, reply in enumerate(replies):
            if place in bad:
                assert reply.status == 400
                assert reply.json()["message"].count("unheard-of-") == 1
                assert f"unheard-of-{place}!" in reply.json()["message"]
            else:
                assert reply.json()["predictions"] == pytest.approx([answers[place]])

    def test_mlflow_s_own_clients_work(self, pair):
        program = """if True:
            import json, sys
            import pandas
            from mlflow.deployments import get_deploy_client
            from mlflow.pyfunc.scoring_server.client import ScoringServerClient

            rows = json.load(sys.stdin)
            local = ScoringServerClient(*sys.argv[1:])
            local.ping()
            table = local.invoke(pandas.DataFrame(rows)).get_predictions()
            client = get_deploy_client("databricks")
            hosted = client.predict(endpoint="pipeline", inputs={"dataframe_records": rows})
            print(json.dumps([table[0].tolist(), hosted["predictions"]]))
        """
        rows, answers = known_answers("pipeline")
        # Without the SDK, which would look for credentials of its own.
        hosting = {"DATABRICKS_HOST": pair[0].url, "DATABRICKS_TOKEN": "none"}
        hosting["MLFLOW_ENABLE_DB_SDK"] = "false"
        printed = subprocess.check_output(
            [MLFLOW_PYTHON, "-c", program, *map(str, pair[0].address)],
            input=json.dumps(rows).encode(),
            env=mlflow_variables(hosting),
            timeout=PATIENCE,
        )
        assert json.loads(printed) == [pytest.approx(answers)] * 2


FULL_ROW = {
    "text": "00731",
    "flag": True,
    "small": -7,
    "count": 2**53 + 1,
    "single": 0.1,
    "real": 0.1,
    "blob": "AP8=",
    "when": "2024-02-29T12:30:00.5",
    "tags": ["a", "b"],
    "place": {"x": 1.5, "y": 2},
}
FORMS = (
    "table, params, series, nameless series, nameless table, categories, nullable, mixed, "
    "no columns, matrix, transposed, big-endian, halves, not finite, strings, objects, arrays, "
    "list, texts, empty list, dict, number, no dimensions, string, nothing"
)


class TestCustomCode:
    @pytest.fixture(scope="class")
    @classmethod
    def pair(cls):
        with side_by_side("mirror") as servers:
            yield servers

    @pytest.mark.parametrize("form", ["description", "table"])
    @pytest.mark.parametrize(
        "rows",
        [
            [FULL_ROW, FULL_ROW | {"text": "Köln 🙂\n", "tags": ["c", "d"], "place": {"x": 0.5}}],
            [{"text": "x" * 70_000, "unasked": 1}],
            [{"text": "", "real": 1, "flag": False}, {"text": "b", "real": None, "flag": None}],
            [{"text": "a", "when": "2024-01-02"}, {"text": "b", "when": None}],
        ],
        ids=["every type", "long text", "gaps", "dates"],
    )
    def test_it_is_given_what_mlflow_gives_it(self, pair, rows, form):
        assert_alike(pair, {"dataframe_records": rows, "params": {"form": form}})

    @pytest.mark.parametrize("form", FORMS.split(", "))
    def test_whatever_it_returns_is_written_as_mlflow_writes_it(self, pair, form):
        params = {"form": form, "scale": 2, "picks": [3]}
        rows = [{"text": text} for text in ["one", "Köln", "three"]]
        assert_alike(pair, {"dataframe_records": rows, "params": params})

    def test_params_have_their_defaults(self, pair):
        assert_alike(pair, {"inputs": {"text": "a"}, "params": {"form": "params"}})
        # MLflow reads no CSV for a signature with arrays or objects.
        table = predictions(pair[0], b"text,real\n00731,1\n", CSV)
        assert table == [{"text": "00731", "real": 1.0}]

    def test_a_gap_in_an_optional_integer_is_never_zero(self, pair):
        gap = {"text": "a", "count": None}
        [alone] = predictions(pair[0], {"dataframe_records": [gap]})
        first, second = predictions(pair[0], {"dataframe_records": [gap, gap | {"count": 1}]})
        assert np.isnan([alone["count"], first["count"]]).all()
        assert second["count"] == 1
        inexact = [gap, gap | {"count": 2**53 + 1}]
        reply = pair[0].post("/invocations", {"dataframe_records": inexact})
        assert reply.status == 400
        assert "'count' has gaps" in reply.json()["message"]

    def test_a_whole_number_in_an_object_becomes_the_float_that_it_should_be(self, pair):
        row = {"text": "a", "place": {"x": 1}}
        [answer] = predictions(pair[0], {"dataframe_records": [row]})
        assert repr(answer["place"]["x"]) == "1.0"

    def test_a_breach_deep_in_a_cell_is_named_without_the_rest_of_the_input(self, pair):
        row = {"text": "private", "place": {"y": 1}}
        reply = pair[0].post("/invocations", {"dataframe_records": [row]})
        assert reply.status == 400
        assert "'x'" in reply.json()["message"]
        pair[0].wait_for_log("Missing required properties")
        assert "private" not in pair[0].log()

    def test_a_result_that_is_not_json_is_an_error(self, pair):
        reply = pair[0].post("/invocations", {"inputs": {"text": "a"}, "params": {"form": "set"}})
        assert reply.status == 400
        assert "set is not JSON serializable" in reply.json()["message"]


class TestNoSignature:
    @pytest.fixture(scope="class")
    @classmethod
    def pair(cls):
        with side_by_side("unsigned-mirror") as servers:
            yield servers

    @pytest.mark.parametrize(
        "body",
        [
            {"inputs": [[1, 2], [3, 4]]},
            {"inputs": [0.5, 1]},
            {"inputs": ["a", "bcd"]},
            {"inputs": {"a": [1, 2], "b": [[True], [False]]}},
            {"instances": [{"a": 1, "b": "x"}, {"a": 2, "b": "y"}]},
            {"dataframe_split": {"data": [[1, 0.5, "a"], [2, None, "b"]]}},
            {"dataframe_records": [{"a": 1, "b": [1]}, {"a": None, "b": "x"}]},
            {"messages": [{"role": "user", "content": "Hi"}]},
        ],
        ids=json.dumps,
    )
    def test_it_is_given_what_mlflow_gives_it(self, pair, body):
        assert_alike(pair, body)

    def test_csv_is_typed_as_pandas_types_it(self, pair):
        assert_alike(pair, b"a,b,c\n1,0.5,x\n2,,y\n", CSV)
