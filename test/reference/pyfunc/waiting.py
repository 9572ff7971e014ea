"""Waits half a millisecond for each row, as if it looked each up elsewhere, and doubles it."""

import time

from mlflow.models import set_model
from mlflow.pyfunc import PythonModel


class Waiting(PythonModel):
    def predict(self, context, model_input, params=None):
        time.sleep(0.0005 * len(model_input))
        return 2 * model_input


set_model(Waiting())
