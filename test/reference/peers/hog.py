"""An MLflow model that, asked for anything but 0, spins for ever and leaks 100 MB a second."""

import time

from mlflow.models import set_model
from mlflow.pyfunc import PythonModel

LEAKED = []


class Hog(PythonModel):
    def predict(self, context, model_input, params=None):
        began = time.monotonic()
        while model_input.any():
            if len(LEAKED) < 100 * (time.monotonic() - began):
                LEAKED.append(b"x" * 1_000_000)
        return model_input


set_model(Hog())
