"""Answers with what it was given, in the form that its params ask for."""

import numpy as np
import pandas as pd
from mlflow.models import set_model
from mlflow.pyfunc import PythonModel


def describe(data):
    if isinstance(data, pd.DataFrame):
        return {"table": [[name, str(data[name].dtype), repr(list(data[name]))] for name in data]}
    if isinstance(data, np.ndarray):
        return {"array": [str(data.dtype), data.tolist()]}
    if isinstance(data, dict):
        return {"dict": {name: describe(value) for name, value in data.items()}}
    return {"other": repr(data)}


class Mirror(PythonModel):
    def predict(self, context, model_input, params=None):
        if not params:
            return describe(model_input)
        texts = model_input["text"]
        lengths = texts.str.len().to_numpy() * params["scale"]
        forms = {
            "table": lambda: model_input,
            "description": lambda: describe(model_input),
            "params": lambda: params,
            "series": lambda: texts,
            "nameless series": lambda: pd.Series(lengths),
            "nameless table": lambda: pd.DataFrame(np.outer(lengths, [1, 2])),
            "categories": lambda: pd.DataFrame({"kind": texts.astype("category")}),
            "nullable": lambda: pd.DataFrame({"n": pd.array([None, *range(1, len(texts))])}),
            "mixed": lambda: pd.DataFrame({"cell": [[1, None], *texts[1:]], "n": lengths}),
            "no columns": lambda: model_input[[]],
            "matrix": lambda: np.outer(lengths, [1, 0.1]).astype(np.float32),
            "transposed": lambda: np.outer([1, 2, 3], lengths).T,
            "big-endian": lambda: lengths.astype(">i4"),
            "halves": lambda: (lengths / 3).astype(np.float16),
            "not finite": lambda: np.array([np.nan, np.inf, -np.inf]),
            "strings": lambda: np.array(list(texts)),
            "objects": lambda: np.array([None, *texts], dtype=object),
            "arrays": lambda: {"length": lengths, "is_long": lengths > 3},
            "list": lambda: [{"text": text, "length": np.int64(len(text))} for text in texts],
            "texts": lambda: list(texts),
            "empty list": list,
            "dict": lambda: {"total": lengths.sum(), "lengths": lengths},
            "number": lengths.sum,
            "no dimensions": lambda: np.array(3),
            "string": lambda: "".join(texts),
            "nothing": lambda: None,
            "set": lambda: set(texts),
        }
        return forms[params["form"]]()


set_model(Mirror())
