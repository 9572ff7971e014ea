"""Small ONNX models, made on the spot from scikit-learn estimators and from graphs."""

from dataclasses import dataclass
from pathlib import Path

import numpy as np
import onnx
from onnx import TensorProto, helper

OPSET = 21
IR_VERSION = 10
IRIS_COLUMNS = ["sepal_length", "sepal_width", "petal_length", "petal_width"]


@dataclass
class Converted:
    """The file, the estimator whose answers it must give, and rows to ask about."""

    path: Path
    estimator: object
    rows: object


def iris():
    """150 rows of 4 floats, and the name of each row's species."""
    from sklearn.datasets import load_iris  # scikit-learn takes a second to import.

    data = load_iris()
    return data.data.astype(np.float32), data.target_names[data.target]


def convert(path, estimator, rows, **options):
    from skl2onnx import to_onnx

    if "initial_types" not in options:
        options["X"] = rows[:1]
    onnx.save(to_onnx(estimator, target_opset={"": OPSET, "ai.onnx.ml": 3}, **options), path)
    return Converted(path, estimator, rows)


def classifier(folder):
    """`X` float32 [-1, 4] gives `label` int64 [-1] and `probabilities` float32 [-1, 3]."""
    from sklearn.linear_model import LogisticRegression

    rows, species = iris()
    classes = np.unique(species, return_inverse=True)[1]
    estimator = LogisticRegression(max_iter=1000).fit(rows, classes)
    return convert(folder / "iris.onnx", estimator, rows, options={"zipmap": False})


def forest(folder):
    """`X` gives `output_label` as text, and `output_probability` as a map for each row."""
    from sklearn.ensemble import RandomForestClassifier

    rows, species = iris()
    estimator = RandomForestClassifier(10, random_state=0).fit(rows, species)
    return convert(folder / "forest.onnx", estimator, rows)


def postcode_regressor(folder):
    """`code` text [-1, 1], `rooms` int64 [-1, 1] and `area` float32 [-1, 1] give `variable`.

    "00731" and "731" are different codes.
    """
    from skl2onnx.common.data_types import FloatTensorType, Int64TensorType, StringTensorType
    from sklearn.compose import make_column_transformer
    from sklearn.linear_model import Ridge
    from sklearn.pipeline import make_pipeline
    from sklearn.preprocessing import OneHotEncoder, StandardScaler

    rows = np.array(
        [["00731", 2, 40.5], ["731", 3, 62.0], ["2024-01-05", 1, 25.25], ["Zürich", 5, 120.0]],
        dtype=object,
    )
    columns = make_column_transformer(
        (OneHotEncoder(), [0]), (StandardScaler(), [1]), (StandardScaler(), [2])
    )
    estimator = make_pipeline(columns, Ridge(0.01)).fit(rows, [100, 900, 50, 400])
    types = [
        ("code", StringTensorType([None, 1])),
        ("rooms", Int64TensorType([None, 1])),
        ("area", FloatTensorType([None, 1])),
    ]
    return convert(folder / "postcodes.onnx", estimator, rows, initial_types=types)


def value(name, shape, element=TensorProto.FLOAT):
    """An input or output. A dimension that is `None` or a name is free."""
    return helper.make_tensor_value_info(name, element, shape)


def graph_model(nodes, inputs, outputs, constants=None):
    """`constants` maps names to arrays."""
    arrays = [
        onnx.numpy_helper.from_array(np.asarray(array), name)
        for name, array in (constants or {}).items()
    ]
    return helper.make_model(
        helper.make_graph(nodes, "graph", inputs, outputs, arrays),
        opset_imports=[helper.make_opsetid("", OPSET), helper.make_opsetid("ai.onnx.ml", 3)],
        ir_version=IR_VERSION,
    )


def write_graph(path, *parts, **options):
    onnx.save(graph_model(*parts), path, **options)
    return path


def echo(folder, elements, shape=(None, None)):
    """Gives each input NAME back as NAME_out. `elements` maps names to `TensorProto` types."""
    return write_graph(
        folder / "echo.onnx",
        [helper.make_node("Identity", [name], [f"{name}_out"]) for name in elements],
        [value(name, shape, element) for name, element in elements.items()],
        [value(f"{name}_out", shape, element) for name, element in elements.items()],
    )


def lookup(folder):
    """`key` int64 [-1] gives `found`, ten times it. A key past 9 fails the whole run."""
    return write_graph(
        folder / "lookup.onnx",
        [helper.make_node("Gather", ["table", "key"], ["found"])],
        [value("key", [None], TensorProto.INT64)],
        [value("found", [None])],
        {"table": np.arange(10, dtype=np.float32) * 10},
    )


def centring(folder):
    """`x` float32 [-1, 2] gives `y`, less the mean of the rows. So its rows are not independent."""
    return write_graph(
        folder / "centring.onnx",
        [
            helper.make_node("ReduceMean", ["x", "axes"], ["mean"]),
            helper.make_node("Sub", ["x", "mean"], ["y"]),
        ],
        [value("x", [None, 2])],
        [value("y", [None, 2])],
        {"axes": [0]},
    )
