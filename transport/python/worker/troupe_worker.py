"""Loads the MLflow model in a folder, and answers batches until its link closes.

A message on the link is its payload's length (four bytes, little-endian), a byte for its kind, and
the payload. The first names the folder. Each gets one reply: `ANSWER`, or `ERROR` with a text for
the user.
"""

from __future__ import annotations

import gc
import inspect
import json
import os
import socket
import struct
import sys
import time
import traceback
import warnings
from collections.abc import Callable
from typing import Any

from troupe_packing import pack, unpack

LINK_DESCRIPTOR = 3
HEADER = struct.Struct("<IB")
# As in interpreter.hpp.
PREDICT, PING, ANSWER, ERROR = range(4)
MAX_PAYLOAD_BYTES = 1 << 30
MAX_ERROR_CHARACTERS = 2000
QUIET_SECONDS = 10


class Link:
    def __init__(self) -> None:
        self._socket = socket.socket(fileno=LINK_DESCRIPTOR)
        self._socket.set_inheritable(False)
        self._reader = self._socket.makefile("rb")
        self._owner = os.getpid()

    def receive(self) -> tuple[int, bytes] | None:
        header = self._reader.read(HEADER.size)
        if len(header) < HEADER.size:
            return None
        size, kind = HEADER.unpack(header)
        return kind, self._reader.read(size)

    def send(self, kind: int, payload: bytes | bytearray = b"") -> None:
        if os.getpid() != self._owner:
            # The model has forked, and its copy has come back here. Two answers would put all the
            # later ones out of step.
            os._exit(0)
        self._socket.sendall(HEADER.pack(len(payload), kind) + payload)


class ErrorLog:
    """A client may repeat a bad request without end, so each place that raises gets a pause."""

    def __init__(self) -> None:
        self._quiet_until: dict[tuple[Any, ...], float] = {}

    def add(self, error: BaseException) -> None:
        calls = traceback.walk_tb(error.__traceback__)
        place = (type(error), *((frame.f_code.co_filename, line) for frame, line in calls))
        now = time.monotonic()
        self._quiet_until = {known: end for known, end in self._quiet_until.items() if end > now}
        if place not in self._quiet_until:
            self._quiet_until[place] = now + QUIET_SECONDS
            lines = traceback.format_exception(type(error), error, error.__traceback__)
            sys.stderr.write("".join(lines))


def true_cause(error: BaseException) -> BaseException:
    """MLflow wraps a breach of the signature in an error that quotes all of the input."""
    if error.__context__ and summary(error).startswith("MlflowException: Failed to enforce schema"):
        return error.__context__
    return error


def summary(error: BaseException) -> str:
    try:
        words = str(error).strip()
    except Exception:
        words = ""
    if len(words) > MAX_ERROR_CHARACTERS:
        words = words[:MAX_ERROR_CHARACTERS] + "..."
    return f"{type(error).__name__}: {words}" if words else type(error).__name__


def shorten_warning_filters() -> None:
    """scikit-learn sets each filter anew for each tree, which takes much of a forest's time.

    The ones that go only repeat a warning in the log, or hide one that comes with an import.
    """
    filters: Any = warnings.filters
    if all(action != "error" for action, *_ in filters):
        filters[:] = [
            (action, text, *rest)
            for action, text, *rest in filters
            if action not in ("always", "default") and not (text and "size changed" in text.pattern)
        ]


def load(link: Link) -> Callable[[bytes], bytearray]:
    # Here, so that an environment that cannot import them is reported as any other failure is.
    import mlflow.pyfunc
    from troupe_signature import Columns
    from troupe_tensors import Tensor, model_input, model_output

    # A spare worker waits here, with the slow imports behind it.
    _, folder = link.receive() or sys.exit()
    model = mlflow.pyfunc.load_model(os.fsdecode(folder))
    columns = Columns(model.metadata)
    # Releases before 2.6 have none.
    takes_params = "params" in inspect.signature(model.predict).parameters
    os.environ["_MLFLOW_IS_IN_SERVING_ENVIRONMENT"] = "true"
    # Spares each full collection the million objects that the imports have made.
    gc.freeze()
    shorten_warning_filters()

    def predict(request: bytes) -> bytearray:
        layout, tensors, params, *_ = unpack(request)
        with columns.fitted(model_input(layout, [Tensor(*fields) for fields in tensors])) as data:
            if params and takes_params:
                result = model.predict(data, params=json.loads(params))
            else:
                result = model.predict(data)
        answer = bytearray()
        pack(model_output(result), answer)
        if len(answer) > MAX_PAYLOAD_BYTES:
            raise OverflowError(
                f"the answer has {len(answer)} bytes, and the limit is {MAX_PAYLOAD_BYTES}; "
                "send fewer rows"
            )
        return answer

    return predict


def serve() -> None:
    link = Link()
    log = ErrorLog()

    def report(error: BaseException) -> None:
        error = true_cause(error)
        log.add(error)
        link.send(ERROR, summary(error).encode(errors="replace"))

    try:
        predict = load(link)
    except BaseException as error:
        report(error)
        return
    link.send(ANSWER)

    while message := link.receive():
        kind, payload = message
        try:
            answer = predict(payload) if kind == PREDICT else b""
        except BaseException as error:
            report(error)
        else:
            link.send(ANSWER, answer)
