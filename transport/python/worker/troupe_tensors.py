"""Turns tensors into what MLflow's scoring server would give a model, and its results back.

The forms are those of transport/wire/prediction_messages.hpp.
"""

from __future__ import annotations

import json
from collections.abc import Sequence
from typing import Any, NamedTuple

import numpy as np
import pandas as pd
from mlflow.utils.proto_json_utils import NumpyEncoder

# As engine::data_layout and engine::element_type count them.
COLUMNS, ARRAYS, LIST, DOCUMENT = range(4)
NUMBERS = list(
    map(np.dtype, ["?", "i1", "i2", "i4", "i8", "u1", "u2", "u4", "u8", "f2", "f4", "f8"])
)
TEXT, BYTES, DATETIME, JSON = range(len(NUMBERS), len(NUMBERS) + 4)

_NUMBER_TYPES = {dtype: code for code, dtype in enumerate(NUMBERS)}
_TEXT_DTYPE = pd.Series([""]).dtype
_to_json = NumpyEncoder().encode


class Tensor(NamedTuple):
    name: str
    type: int
    shape: Sequence[int]
    numbers: bytes = b""
    strings: Sequence[Any] = ()
    gaps: Sequence[int] = ()


def model_input(layout: int, tensors: list[Tensor]) -> Any:
    if layout == COLUMNS:
        return pd.DataFrame(
            {tensor.name or position: _column(tensor) for position, tensor in enumerate(tensors)}
        )
    if layout == ARRAYS:
        if len(tensors) == 1 and not tensors[0].name:
            return _array(tensors[0])
        return {tensor.name: _array(tensor) for tensor in tensors}
    elements = _elements(tensors[0])
    return elements if layout == LIST else elements[0]


def _elements(tensor: Tensor) -> list[Any]:
    """Python's own values, with `None` in the gaps."""
    if tensor.type < TEXT:
        values: list[Any] = np.frombuffer(tensor.numbers, NUMBERS[tensor.type]).tolist()
    else:
        values = list(tensor.strings)
    for position in tensor.gaps:
        values[position] = None
    if tensor.type == JSON:
        return [None if text is None else json.loads(text) for text in values]
    return values


def _array(tensor: Tensor) -> Any:
    if tensor.type == JSON:
        flat = _objects(_elements(tensor))
    elif tensor.type >= TEXT:
        flat = np.array(_elements(tensor), "datetime64[ns]" if tensor.type == DATETIME else None)
    elif not tensor.gaps:
        # The copy is the model's to write to.
        flat = np.frombuffer(tensor.numbers, NUMBERS[tensor.type]).copy()
    else:
        dtype = NUMBERS[tensor.type]
        with_gaps = {"b": "object", "f": dtype.name}.get(dtype.kind, "float64")
        values = _elements(tensor)
        flat = np.array(values, with_gaps)
        if dtype.kind in "iu":
            _check_exact(tensor.name, values)
    return flat.reshape(tensor.shape)


def _check_exact(name: str, integers: list[Any]) -> None:
    for value in integers:
        if value is not None and float(value) != value:
            raise ValueError(
                f"{name!r} has gaps, so it is held as floats, which cannot hold {value} exactly; "
                "send the rows with gaps in a request of their own"
            )


def _objects(values: list[Any]) -> Any:
    """Has one dimension, even if the values are lists of equal length."""
    flat = np.empty(len(values), object)
    for position, value in enumerate(values):
        flat[position] = value
    return flat


def _column(tensor: Tensor) -> Any:
    if len(tensor.shape) > 1:
        return _array(tensor).tolist()
    if tensor.type < TEXT:
        return _array(tensor)
    if tensor.type == DATETIME:
        # One by one, since pandas would hold all the requests in a batch to the first one's format.
        return [pd.Timestamp(text) for text in _elements(tensor)]
    if tensor.type == TEXT and tensor.gaps:
        # Left to pandas, the type and the gap's value would depend on the other rows of the batch.
        texts = [np.nan if text is None else text for text in _elements(tensor)]
        return pd.Series(texts, dtype=_TEXT_DTYPE)
    return _elements(tensor)


def model_output(result: Any) -> tuple[int, list[Tensor]]:
    """Keeps its rows apart wherever it has any, so that a merged batch can be cut up again."""
    if isinstance(result, pd.Series):
        result = result.to_frame()
    if isinstance(result, pd.DataFrame):
        return _from_table(result)
    if _is_plain_array(result):
        return ARRAYS, [_from_array("", result)]
    if isinstance(result, dict) and _are_named_arrays(result):
        return ARRAYS, [_from_array(name, array) for name, array in result.items()]
    if isinstance(result, np.ndarray):
        result = result.tolist()
    if isinstance(result, (list, tuple)):
        return LIST, [_from_values("", [len(result)], result)]
    return DOCUMENT, [Tensor("", JSON, [1], strings=[_to_json(result)])]


def _is_plain_array(value: Any) -> bool:
    return type(value) is np.ndarray and value.ndim > 0


def _is_name(key: Any) -> bool:
    return isinstance(key, str) and key != ""


def _are_named_arrays(result: dict[Any, Any]) -> bool:
    return bool(result) and all(_is_name(key) and _is_plain_array(result[key]) for key in result)


def _from_table(table: Any) -> tuple[int, list[Tensor]]:
    names = [str(name) if type(name) is int else name for name in table.columns.tolist()]
    if not names or not all(map(_is_name, names)) or len(set(names)) < len(names):
        return model_output(table.to_dict(orient="records"))
    tensors = []
    for name, (_, column) in zip(names, table.items()):
        if isinstance(column.dtype, np.dtype) and column.dtype.kind in "biuf":
            tensors.append(_from_array(name, column.to_numpy()))
        else:
            values = [None if value is pd.NA else value for value in column.tolist()]
            tensors.append(_from_values(name, column.shape, values))
    return COLUMNS, tensors


def _from_array(name: str, array: Any) -> Tensor:
    code = _NUMBER_TYPES.get(array.dtype)
    if code is None:
        return _from_values(name, array.shape, array.ravel().tolist())
    return Tensor(name, code, array.shape, array.tobytes())


def _from_values(name: str, shape: Sequence[int], values: Sequence[Any]) -> Tensor:
    if all(isinstance(value, str) for value in values):
        return Tensor(name, TEXT, shape, strings=values)
    if all(isinstance(value, bytes) for value in values):
        return Tensor(name, BYTES, shape, strings=values)
    return Tensor(name, JSON, shape, strings=[_to_json(value) for value in values])
