"""Gives a table what JSON and CSV cannot say, but the model's signature does."""

from __future__ import annotations

import contextlib
import copy
from collections.abc import Iterator
from typing import Any

import numpy as np
import pandas as pd
from mlflow.types import ColSpec, DataType, Schema

_INTEGERS = (DataType.integer, DataType.long)


class Columns:
    def __init__(self, metadata: Any) -> None:
        self._metadata = metadata
        schema = metadata.get_input_schema()
        is_named = schema is not None and not schema.is_tensor_spec() and schema.has_input_names()
        self._specs = list(schema.inputs) if is_named else []
        self._names = {
            str(spec.name): spec.name for spec in self._specs if not isinstance(spec.name, str)
        }
        self._nested = [spec for spec in self._specs if not isinstance(spec.type, DataType)]
        self._optional_integers = [
            spec.name for spec in self._specs if spec.type in _INTEGERS and not _is_required(spec)
        ]

    @contextlib.contextmanager
    def fitted(self, data: Any) -> Iterator[Any]:
        """Yields the data that MLflow's check, for as long as this lasts, will let through."""
        if not isinstance(data, pd.DataFrame):
            yield data
            return
        if self._names:
            data = data.rename(columns=self._names)
        for spec in self._nested:
            if spec.name in data:
                cells = [_typed(cell, spec.type) for cell in data[spec.name]]
                data[spec.name] = pd.Series(cells, dtype=object)
        with_gaps = [
            name for name in self._optional_integers if name in data and data[name].hasnans
        ]
        saved = self._metadata.signature
        if with_gaps:
            self._metadata.signature = self._with_floats(saved, with_gaps)
        try:
            yield data
        finally:
            self._metadata.signature = saved

    def _with_floats(self, signature: Any, names: list[Any]) -> Any:
        """pandas holds integers with gaps as floats, which MLflow refuses for an integer column."""
        wider = copy.copy(signature)
        wider.inputs = Schema(
            [_optional_double(spec.name) if spec.name in names else spec for spec in self._specs]
        )
        return wider


def _is_required(spec: Any) -> bool:
    # Releases before 2.10 say `optional`, and those before 2.4 nothing.
    return spec.required if hasattr(spec, "required") else not getattr(spec, "optional", False)


def _optional_double(name: Any) -> Any:
    if hasattr(ColSpec, "required"):
        return ColSpec(DataType.double, name, required=False)
    return ColSpec(DataType.double, name, optional=True)


def _typed(value: Any, kind: Any) -> Any:
    """What does not fit stays as it is, for MLflow to name."""
    if isinstance(kind, DataType):
        return _typed_scalar(value, kind)
    if isinstance(value, list) and hasattr(kind, "dtype"):
        return [_typed(item, kind.dtype) for item in value]
    if isinstance(value, dict) and hasattr(kind, "value_type"):
        return {key: _typed(item, kind.value_type) for key, item in value.items()}
    if isinstance(value, dict) and hasattr(kind, "properties"):
        kinds = {each.name: each.dtype for each in kind.properties}
        return {key: _typed(item, kinds.get(key)) for key, item in value.items()}
    return value


def _typed_scalar(value: Any, kind: Any) -> Any:
    # JavaScript has no way to write 1.0.
    if kind == DataType.double and type(value) is int:
        return float(value)
    if kind == DataType.float and type(value) in (int, float):
        return np.float32(value)
    if kind == DataType.integer and type(value) is int and -(2**31) <= value < 2**31:
        return np.int32(value)
    return value
