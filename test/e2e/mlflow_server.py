"""A real `mlflow models serve`, to compare answers with."""

import contextlib
import os
import signal
import subprocess
import tempfile
from pathlib import Path

from harness import Server, environment
from mlflow_models import ENVIRONMENT, MLFLOW_PYTHON, VARIABLES, mlflow_model


def mlflow_variables(changes=None):
    path = f"{ENVIRONMENT / 'bin'}:{os.environ['PATH']}"
    return environment({"PATH": path, **VARIABLES, **(changes or {})})


class MlflowServer(Server):
    """Takes the same requests as a `Server`, and like one is ready inside a `with`."""

    def __init__(self, name):
        self._folder = tempfile.TemporaryDirectory(prefix="mlflow-test-")
        self._log = Path(self._folder.name) / "log"
        serve = ["models", "serve", "--env-manager=local", "-m", mlflow_model(name)]
        with self._log.open("wb") as log:
            self.process = subprocess.Popen(
                [MLFLOW_PYTHON, "-m", "mlflow", *serve, "--port=0"],
                # MLflow leaves out a port of 0, and uvicorn then reads this.
                env=mlflow_variables({"UVICORN_PORT": 0}),
                cwd=self._folder.name,
                stdin=subprocess.DEVNULL,
                stdout=log,
                stderr=log,
                start_new_session=True,
            )

    def wait_ready(self):
        listening = self.wait_for_log(r"running on http://([\d.]+):(\d+)")
        self.address = (listening[1], int(listening[2]))
        assert self.get("/ping").status == 200
        return self

    def close(self):
        with contextlib.suppress(ProcessLookupError):
            os.killpg(self.process.pid, signal.SIGKILL)
        super().close()


@contextlib.contextmanager
def side_by_side(name):
    """Troupe and MLflow on one model, started at the same time."""
    with contextlib.ExitStack() as servers:
        theirs = servers.push(MlflowServer(name))
        ours = servers.enter_context(Server(mlflow_model(name)))
        yield ours, theirs.wait_ready()
