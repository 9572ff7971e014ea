"""Models that tell which version they are, and servers on loopback to fetch them from."""

import contextlib
import hashlib
import io
import json
import ssl
import subprocess
import sys
import tarfile
import urllib.request
from pathlib import Path
from urllib.parse import unquote, urlsplit

import numpy as np
import psutil
from classic_models import value, write_graph
from cluster import free_ports
from harness import PATIENCE, PROGRAMS, environment, wait_until
from hub_server import Site, reply_in_range
from mlflow_models import MLFLOW_PYTHON, prepare
from onnx import helper

BUCKET = "models"
REGISTER = """
import sys, mlflow, onnx
for file in sys.argv[1:]:
    with mlflow.start_run():
        mlflow.onnx.log_model(
            onnx.load(file), name="model", registered_model_name="scaler", pip_requirements=[]
        )
"""


def write_scaler(folder, factor, table_size=1024):
    """`scaler.onnx` multiplies by a factor that it reads from the far end of `scaler.data`."""
    folder.mkdir(parents=True, exist_ok=True)
    (folder / "scaler.data").unlink(missing_ok=True)
    return write_graph(
        folder / "scaler.onnx",
        [
            helper.make_node("Gather", ["table", "last"], ["factor"]),
            helper.make_node("Mul", ["x", "factor"], ["y"]),
        ],
        [value("x", [None, 1])],
        [value("y", [None, 1])],
        {"table": np.full(table_size, factor, np.float32), "last": [-1]},
        save_as_external_data=True,
        location="scaler.data",
    )


def scaler_files(folder, factor, **options):
    return files_in(write_scaler(folder, factor, **options).parent)


def files_in(folder):
    files = (file for file in folder.rglob("*") if file.is_file())
    return {str(file.relative_to(folder)): file.read_bytes() for file in files}


def ask_factor(server, name):
    row = {"name": "x", "shape": [1, 1], "datatype": "FP32", "data": [1]}
    return server.post(f"/v2/models/{name}/infer", {"inputs": [row]})


def factor_of(server, name=None):
    reply = ask_factor(server, name or server.name)
    assert reply.status == 200, reply.body
    return reply.json()["outputs"][0]["data"][0]


def tar_of(files, *further_entries):
    packed = io.BytesIO()
    with tarfile.open(fileobj=packed, mode="w:gz") as archive:
        for name, content in files.items():
            entry = tarfile.TarInfo(name)
            entry.size = len(content)
            archive.addfile(entry, io.BytesIO(content))
        for entry in further_entries:
            archive.addfile(entry)
    return packed.getvalue()


def loopback_only(folder):
    """Variables with which no client finds the user's keys or cache, or any other machine."""
    theirs = (name for name in environment() if name.startswith(("AWS_", "MLFLOW_")))
    return dict.fromkeys(theirs) | {
        "AWS_CONFIG_FILE": folder / "aws-config",
        "AWS_SHARED_CREDENTIALS_FILE": folder / "aws-credentials",
        "AWS_EC2_METADATA_DISABLED": "true",
        "AWS_ENDPOINT_URL": "http://127.0.0.1:1",
        "MLFLOW_DISABLE_TELEMETRY": "true",
        "TROUPE_CACHE_DIR": folder / "cache",
        "no_proxy": "*",
    }


class Resolver:
    """Finds a model's files as a node does, without serving them."""

    def __init__(self, variables, **options):
        self.variables = variables
        self.options = options

    def start(self, model):
        command = [PROGRAMS / "resolve_model", model]
        return subprocess.Popen(command, env=environment(self.variables), **self.options)

    def run(self, model, **variables):
        result = subprocess.run(
            [PROGRAMS / "resolve_model", model],
            env=environment(self.variables | variables),
            capture_output=True,
            text=True,
            timeout=PATIENCE,
            check=False,
            **self.options,
        )
        self.log = result.stderr
        return result

    def files(self, model, **variables):
        """Of the folder that holds the graph."""
        result = self.run(model, **variables)
        assert result.returncode == 0, self.log
        path = Path(result.stdout.strip())
        return files_in(path if path.is_dir() else path.parent)

    def refusal(self, model, **variables):
        assert self.run(model, **variables).returncode == 1, self.log
        return self.log


def etag_of(content):
    return {"ETag": f'"{hashlib.sha256(content).hexdigest()}"'}


class WebServer(Site):
    """Serves `files` over HTTPS, with ranges and ETags. `certificate` is its own authority."""

    def __init__(self, folder):
        self.certificate = folder / "server.pem"
        request = "openssl req -x509 -newkey ed25519 -nodes -subj /CN=models"
        names = ["-addext", "subjectAltName=IP:127.0.0.1"]
        places = ["-keyout", self.certificate, "-out", self.certificate]
        subprocess.run([*request.split(), *names, *places], check=True, capture_output=True)
        tls = ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER)
        tls.load_cert_chain(self.certificate)
        super().__init__(self.send_file, tls)
        self.files = {}
        # Each is called once, in place of the next download, with the handler and the file.
        self.faults = []

    def handle_error(self, *_):
        """Clients hang up once they know a file's size."""

    def send_file(self, http):
        content = self.files.get(unquote(urlsplit(http.path).path[1:]))
        if content is None:
            return http.reply(404)
        if self.faults and http.headers["Range"] != "bytes=0-0":
            return self.faults.pop(0)(http, content)
        return reply_in_range(http, content, etag_of(content))

    def ranges_downloaded(self):
        ranges = [each.headers.get("Range") for each in self.requests]
        return [each for each in ranges if each != "bytes=0-0"]


def call(url, body=None):
    opener = urllib.request.build_opener(urllib.request.ProxyHandler({}))
    is_json = isinstance(body, dict)
    request = urllib.request.Request(
        url,
        json.dumps(body).encode() if is_json else body,
        {"Content-Type": "application/json" if is_json else "text/plain"},
    )
    with opener.open(request, timeout=PATIENCE) as reply:
        return reply.read()


@contextlib.contextmanager
def running(command, folder, url, variables):
    """Waits until it answers at `url`, and ends it with all its children."""

    def answers():
        assert process.poll() is None, (folder / "server.log").read_text()
        with contextlib.suppress(OSError):
            return call(url) is not None
        return False

    with (folder / "server.log").open("wb") as log:
        process = psutil.Popen(
            command, cwd=folder, env=environment(variables), stdout=log, stderr=log
        )
    try:
        wait_until(answers, f"{url} answers")
        yield
    finally:
        for each in [*process.children(recursive=True), process]:
            with contextlib.suppress(psutil.NoSuchProcess):
                each.kill()
        process.wait()


class Bucket:
    """In moto's S3 server, which checks each request's signature."""

    def __init__(self, url):
        self.url = url
        iam = self.client("iam", "none", "none")
        iam.create_user(UserName="reader")
        rights = {"Effect": "Allow", "Action": "s3:*", "Resource": "*"}
        policy = json.dumps({"Version": "2012-10-17", "Statement": [rights]})
        iam.put_user_policy(UserName="reader", PolicyName="s3", PolicyDocument=policy)
        key = iam.create_access_key(UserName="reader")["AccessKey"]
        self.variables = {
            "AWS_ENDPOINT_URL": url,
            "AWS_ACCESS_KEY_ID": key["AccessKeyId"],
            "AWS_SECRET_ACCESS_KEY": key["SecretAccessKey"],
        }
        self.s3 = self.client("s3", key["AccessKeyId"], key["SecretAccessKey"])
        self.s3.create_bucket(Bucket=BUCKET)
        call(f"{url}/moto-api/reset-auth", b"0")

    def client(self, service, key, secret):
        import boto3  # It is slow to import, and few tests need it.
        from botocore.config import Config

        session = boto3.Session(key, secret, region_name="us-east-1")
        return session.client(service, endpoint_url=self.url, config=Config(proxies={}))

    def put(self, prefix, files):
        for name, content in files.items():
            self.s3.put_object(Bucket=BUCKET, Key=f"{prefix}/{name}", Body=content)
        return f"s3://{BUCKET}/{prefix}"


@contextlib.contextmanager
def s3_server(folder):
    port = free_ports()
    url = f"http://127.0.0.1:{port}"
    command = [sys.executable, "-m", "moto.server", "--host", "127.0.0.1", "--port", str(port)]
    # Small pages, so that a listing takes several.
    variables = loopback_only(folder) | {"MOTO_S3_DEFAULT_MAX_KEYS": 2}
    with running(command, folder, f"{url}/moto-api/", variables):
        yield Bucket(url)


@contextlib.contextmanager
def mlflow_server(folder):
    """Yields its URL. Version N of the model `scaler` has the factor N, for 1 and 2."""
    prepare()
    port = free_ports()
    url = f"http://127.0.0.1:{port}"
    variables = loopback_only(folder) | {
        "MLFLOW_TRACKING_URI": url,
        "MLFLOW_SERVER_ENABLE_JOB_EXECUTION": "false",
    }
    flags = f"--host 127.0.0.1 --port {port} --workers 1 --backend-store-uri sqlite:///store.db"
    command = [MLFLOW_PYTHON, "-m", "mlflow", "server", *flags.split()]
    with running(command, folder, f"{url}/health", variables):
        versions = [write_scaler(folder / f"v{factor}", factor) for factor in (1, 2)]
        subprocess.run(
            [MLFLOW_PYTHON, "-c", REGISTER, *versions],
            cwd=folder,
            env=environment(variables),
            check=True,
        )
        yield url


def point_alias(url, alias, version):
    body = {"name": "scaler", "alias": alias, "version": str(version)}
    call(f"{url}/api/2.0/mlflow/registered-models/alias", body)
