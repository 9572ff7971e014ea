"""Saves the tests' MLflow models, as their users would, each in a folder under the one given.

It runs in the environment of mlflow_requirements.txt. Beside a model's folder, NAME.json holds
rows, and what the library that trained the model says of them.
"""

import json
import sys
from pathlib import Path

import mlflow
import numpy as np
import pandas as pd
import torch
import xgboost
from mlflow.models import ModelSignature, infer_signature
from mlflow.types import ColSpec, ParamSchema, ParamSpec, Schema, TensorSpec
from mlflow.types.schema import Array, Object, Property
from skl2onnx import to_onnx
from sklearn.compose import make_column_transformer
from sklearn.datasets import load_iris, load_wine
from sklearn.ensemble import RandomForestClassifier
from sklearn.impute import SimpleImputer
from sklearn.linear_model import LogisticRegression, Ridge
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import OneHotEncoder

HERE = Path(__file__).parent
PINS = f"-c {HERE / 'mlflow_requirements.txt'}"
# Models with equal requirements share an environment.
SHARED = ["mlflow", "scikit-learn", "skops", "xgboost-cpu", PINS]


def note_answers(path, rows, answers):
    notes = {"rows": rows, "answers": np.asarray(answers).tolist()}
    path.with_suffix(".json").write_text(json.dumps(notes))


def forest(path):
    table, kinds = load_wine(return_X_y=True, as_frame=True)
    model = RandomForestClassifier(random_state=0).fit(table, kinds)
    save_sklearn(model, path, input_example=table[:2])
    note_answers(path, table.to_dict("records"), model.predict(table))


def yearly(path):
    table = pd.DataFrame(np.random.default_rng(0).random((9, 3)), columns=[2019, 2020, 2021])
    model = Ridge().fit(table, table @ [100, 10, 1])
    save_sklearn(model, path, input_example=table[:2])
    note_answers(path, table.to_numpy().tolist(), model.predict(table))


def imputing(path):
    table = pd.DataFrame({"city": ["Oslo", "Lima", np.nan], "size": [1.0, 2.0, 3.0]})
    encoder = make_pipeline(SimpleImputer(strategy="constant"), OneHotEncoder())
    model = make_pipeline(make_column_transformer((encoder, ["city"])), Ridge())
    model.fit(table, [1, 2, 100])
    save_sklearn(model, path, signature=infer_signature(table, model.predict(table)))
    note_answers(path, json.loads(table.to_json(orient="records")), model.predict(table))


def pipeline(path):
    """Its postcodes look like numbers, and its sizes have gaps."""
    random = np.random.default_rng(0)
    table = pd.DataFrame(
        {
            "postcode": random.choice(["00731", "731", "2024-01-02", "Köln"], 60),
            "rooms": random.integers(1, 6, 60),
            "size": np.where(random.random(60) < 0.2, np.nan, random.uniform(30, 200, 60)),
        }
    )
    columns = make_column_transformer(
        (OneHotEncoder(), ["postcode"]), (SimpleImputer(), ["rooms", "size"])
    )
    model = make_pipeline(columns, Ridge()).fit(table, random.uniform(1, 9, 60))
    save_sklearn(model, path, signature=infer_signature(table, model.predict(table)))
    note_answers(path, json.loads(table.to_json(orient="records")), model.predict(table))


def unsigned(path):
    flowers, kinds = load_iris(return_X_y=True)
    model = LogisticRegression(max_iter=500).fit(flowers, kinds)
    save_sklearn(model, path, pyfunc_predict_fn="predict_proba")
    note_answers(path, flowers.tolist(), model.predict_proba(flowers))


def save_sklearn(model, path, **options):
    mlflow.sklearn.save_model(
        model, path, serialization_format="cloudpickle", pip_requirements=SHARED, **options
    )


def boosted(path):
    flowers, kinds = load_iris(return_X_y=True)
    model = xgboost.XGBRegressor(n_estimators=20, n_jobs=1).fit(flowers, kinds)
    mlflow.xgboost.save_model(model, path, input_example=flowers[:2], pip_requirements=SHARED)
    note_answers(path, flowers.tolist(), model.predict(flowers))


def graph(path):
    flowers, kinds = load_iris(return_X_y=True)
    flowers = flowers.astype(np.float32)
    model = LogisticRegression(max_iter=500).fit(flowers, kinds)
    answers = {"label": model.predict(flowers), "probabilities": model.predict_proba(flowers)}
    mlflow.onnx.save_model(
        to_onnx(model, flowers[:1], options={"zipmap": False}, target_opset=17),
        path,
        signature=infer_signature({"X": flowers}, answers),
        input_example={"X": flowers[:2]},
        pip_requirements=["mlflow", "onnx", "onnxruntime", PINS],
    )
    note_answers(path, flowers.tolist(), answers["label"])


def network(path):
    torch.manual_seed(0)
    model = torch.nn.Sequential(torch.nn.Linear(6, 16), torch.nn.Tanh(), torch.nn.Linear(16, 2))
    rows = torch.randn(20, 6)
    mlflow.pytorch.save_model(
        model,
        path,
        serialization_format="pickle",
        input_example=rows[:2].numpy(),
        pip_requirements=["mlflow", "torch", PINS],
    )
    note_answers(path, rows.tolist(), model(rows).detach())


def custom(name, **options):
    """One of the files in pyfunc/."""
    return lambda path: mlflow.pyfunc.save_model(
        path, python_model=str(HERE / "pyfunc" / f"{name}.py"), pip_requirements=SHARED, **options
    )


EVERY_TYPE = Schema(
    [
        ColSpec("string", "text"),
        *(
            ColSpec(kind, name, required=False)
            for name, kind in {
                "flag": "boolean",
                "small": "integer",
                "count": "long",
                "single": "float",
                "real": "double",
                "blob": "binary",
                "when": "datetime",
                "tags": Array("string"),
                "place": Object([Property("x", "double"), Property("y", "long", required=False)]),
            }.items()
        ),
    ]
)
FORM = ParamSchema(
    [
        ParamSpec("form", "string", "table"),
        ParamSpec("scale", "double", 1.0),
        ParamSpec("picks", "long", [1, 2], shape=(-1,)),
    ]
)
SAVERS = {
    "forest": forest,
    "pipeline": pipeline,
    "unsigned": unsigned,
    "yearly": yearly,
    "imputing": imputing,
    "boosted": boosted,
    "graph": graph,
    "network": network,
    "mirror": custom("mirror", signature=ModelSignature(EVERY_TYPE, params=FORM)),
    "unsigned-mirror": custom("mirror"),
    "hinted": custom("hinted"),
    "waiting": custom(
        "waiting",
        signature=ModelSignature(Schema([TensorSpec(np.dtype("float32"), (-1,))])),
        input_example=np.ones(1, dtype=np.float32),
    ),
    "unruly": custom(
        "unruly",
        signature=ModelSignature(Schema([ColSpec("string", "order")])),
        input_example={"order": "rest"},
    ),
}

if __name__ == "__main__":
    for name, save in SAVERS.items():
        save(Path(sys.argv[1]) / name)
