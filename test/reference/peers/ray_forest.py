"""Serves an MLflow scikit-learn model with Ray Serve on port 8000, as MLflow's /invocations.

Each line of its input is a JSON object with `replicas`, and perhaps `batch` and `wait` (seconds).
It deploys that in place of the last, and then writes a line to the file descriptor `answers`.
"""

import argparse
import json
import os
import sys

import mlflow.sklearn
import numpy as np
import ray
from ray import serve


class Forest:
    def __init__(self, model):
        self.model = model
        self.columns = list(model.feature_names_in_)
        # It then takes a bare array, which spares each call a DataFrame and MLflow's checks.
        del model.feature_names_in_

    async def row_of(self, request):
        [record] = (await request.json())["dataframe_records"]
        return [record[name] for name in self.columns]


class Plain(Forest):
    async def __call__(self, request):
        return {"predictions": self.model.predict(np.array([await self.row_of(request)])).tolist()}


class Batched(Forest):
    def __init__(self, model, batch, wait):
        super().__init__(model)
        self.predict.set_max_batch_size(batch)
        self.predict.set_batch_wait_timeout_s(wait)

    @serve.batch
    async def predict(self, rows):
        return self.model.predict(np.array(rows)).tolist()

    async def __call__(self, request):
        return {"predictions": [await self.predict(await self.row_of(request))]}


def application(model, replicas, batch=None, wait=None):
    if batch is None:
        return serve.deployment(Plain, num_replicas=replicas).bind(model)
    tuned = serve.deployment(
        Batched,
        num_replicas=replicas,
        max_ongoing_requests=1024,
        logging_config={"enable_access_log": False},
    )
    return tuned.bind(model, batch, wait)


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("model")
    parser.add_argument("answers", type=int)
    parser.add_argument("folder", help="for Ray's own files")
    arguments = parser.parse_args()
    model = mlflow.sklearn.load_model(arguments.model)
    cores = len(os.sched_getaffinity(0))
    ray.init(address="local", num_cpus=cores, include_dashboard=False, _temp_dir=arguments.folder)
    for line in sys.stdin:
        serve.run(application(model, **json.loads(line)))
        os.write(arguments.answers, b"deployed\n")


if __name__ == "__main__":
    main()
