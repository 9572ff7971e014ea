"""Models at s3://, https:// and models:/ addresses, and the runtime that their files call for."""

import hashlib
import io
import json
import shutil
import tarfile
import zipfile

import pytest
from cluster import Cluster
from harness import run_troupe, tiny_model, wait_until
from hub_server import Site
from operator_client import Operator
from source_servers import (
    Resolver,
    factor_of,
    files_in,
    mlflow_server,
    point_alias,
    s3_server,
    scaler_files,
    tar_of,
)


@pytest.fixture(autouse=True, scope="module")
def no_metadata_service():
    with pytest.MonkeyPatch.context() as patch:
        patch.setenv("AWS_EC2_METADATA_DISABLED", "true")
        yield


@pytest.fixture(scope="module")
def bucket(tmp_path_factory):
    with s3_server(tmp_path_factory.mktemp("s3")) as bucket:
        yield bucket


@pytest.fixture(scope="module")
def registry(tmp_path_factory):
    with mlflow_server(tmp_path_factory.mktemp("mlflow")) as url:
        yield url


@pytest.fixture
def resolver(variables):
    return Resolver(variables)


@pytest.fixture
def scaler(tmp_path):
    return scaler_files(tmp_path / "scaler", 3, table_size=50_000)


def test_an_object_in_s3_is_served_and_fetched_again_only_if_it_has_changed(
    bucket, serve, variables, scaler, tmp_path
):
    variables |= bucket.variables
    address = bucket.put("object", scaler) + "/scaler.onnx"
    assert factor_of(serve(address, env=variables)) == 3
    assert "downloaded" not in serve(address, env=variables).log()
    bucket.put("object", scaler_files(tmp_path / "newer", 4, table_size=50_000))
    assert factor_of(serve(address, env=variables)) == 4


@pytest.mark.parametrize("ending", ["", "/"])
def test_a_prefix_gives_only_the_files_that_the_runtime_needs(bucket, resolver, ending):
    model = files_in(tiny_model("llama"))
    address = bucket.put("llama", model | {"pytorch_model.bin": b"pickle"})
    bucket.put("llama-2", {"config.json": b"of another model"})
    assert resolver.files(address + ending, **bucket.variables) == model


def test_an_archive_in_s3_is_read_with_the_keys_of_a_profile(bucket, resolver, scaler, tmp_path):
    address = bucket.put("packed", {"model.tar.gz": tar_of(scaler)}) + "/model.tar.gz"
    lines = [f"{name.lower()} = {each}" for name, each in bucket.variables.items()]
    (tmp_path / "aws-credentials").write_text("\n".join(["[work]", *lines]))
    assert resolver.files(address, AWS_PROFILE="work", AWS_ENDPOINT_URL=bucket.url) == scaler


def test_a_refusal_of_s3_says_what_to_check_and_keeps_the_secrets(bucket, resolver, scaler):
    address = bucket.put("refused", scaler)
    line = resolver.refusal(address, **bucket.variables | {"AWS_SECRET_ACCESS_KEY": "hunter2"})
    assert "SignatureDoesNotMatch" in line
    assert "hunter2" not in line
    assert "nor the prefix of any" in resolver.refusal(address + "-typo", **bucket.variables)
    assert "NoSuchBucket" in resolver.refusal("s3://typo/model", **bucket.variables)
    assert "AWS_ENDPOINT_URL" in resolver.refusal(address)


def test_a_bucket_in_another_region_is_found_and_a_public_one_needs_no_keys(resolver, scaler):
    def answer(http):
        if "/eu-west-1/" not in http.headers.get("Authorization", "/eu-west-1/"):
            return http.reply(301, headers={"x-amz-bucket-region": "eu-west-1"})
        return http.reply(200, scaler[http.path.rsplit("/", 1)[1]], {"ETag": '"1"'})

    keys = {"AWS_ACCESS_KEY_ID": "a", "AWS_SECRET_ACCESS_KEY": "b", "AWS_SESSION_TOKEN": "c"}
    with Site(answer) as site:
        assert resolver.files("s3://far/scaler.onnx", AWS_ENDPOINT_URL=site.url, **keys) == scaler
        assert "x-amz-security-token" in site.requests[-1].headers["Authorization"]
        assert resolver.files("s3://open/scaler.onnx", AWS_ENDPOINT_URL=site.url) == scaler
        assert "Authorization" not in site.requests[-1].headers


def test_a_signed_url_is_served_and_its_signature_shown_nowhere(web, serve, variables, scaler):
    web.files = scaler
    server = serve(f"{web.url}/scaler.onnx?signature=hunter2", env=variables)
    assert factor_of(server) == 3
    assert all(each.path.endswith("?signature=hunter2") for each in web.requests)
    assert "hunter2" not in server.log() + json.dumps(server.replicas())
    refused = run_troupe("serve", f"{web.url}/x.onnx?signature=hunter2", "--port", 0, env=variables)
    assert "HTTP 404" in refused.stderr
    assert "hunter2" not in refused.stdout + refused.stderr


def test_a_download_resumes_and_stands_in_while_its_server_is_away(web, resolver, scaler):
    def hang_up(http, content):
        http.reply(200, content[:100], length=len(content))
        http.close_connection = True

    web.files = {"model.tgz": tar_of(scaler)}
    web.faults = [hang_up]
    assert resolver.files(f"{web.url}/model.tgz") == scaler
    assert resolver.files(f"{web.url}/model.tgz") == scaler
    assert web.ranges_downloaded() == [None, "bytes=100-"]
    web.shutdown()
    web.server_close()
    assert resolver.files(f"{web.url}/model.tgz") == scaler
    assert "using the cached" in resolver.log


def test_a_file_that_changes_meanwhile_or_has_another_hash_is_refused(web, resolver, scaler):
    packed = web.files["model.tgz"] = tar_of(scaler)
    address = f"{web.url}/model.tgz"
    web.faults = [lambda http, content: http.reply(200, content, {"ETag": '"newer"'})]
    assert "changed while it was being fetched" in resolver.refusal(address)
    digest = hashlib.sha256(packed).hexdigest()
    assert f"has the SHA-256 {digest}" in resolver.refusal(f"{address}#sha256={'0' * 64}")
    assert resolver.files(f"{address}#sha256={digest}") == scaler
    web.requests.clear()
    assert resolver.files(f"{address}#sha256={digest}") == scaler
    assert web.requests == []


def test_a_server_that_tells_no_versions_is_read_anew_each_time(web, resolver, tmp_path):
    for factor in (1, 2):
        files = scaler_files(tmp_path / "scaler", factor)
        web.answer = lambda http, files=files: http.reply(200, files[http.path[1:]])
        assert resolver.files(f"{web.url}/scaler.onnx") == files


def test_only_a_trusted_server_is_read_and_only_over_tls(web, resolver):
    assert "set SSL_CERT_FILE" in resolver.refusal(f"{web.url}/m.onnx", SSL_CERT_FILE=None)
    with Site(lambda http: http.reply(200)) as plain:
        web.answer = lambda http: http.reply(302, headers={"Location": f"{plain.url}/m.onnx"})
        assert "redirects to plain HTTP" in resolver.refusal(f"{web.url}/m.onnx")
        assert plain.requests == []


def test_a_zip_file_is_known_by_its_content_and_may_wrap_a_folder(web, resolver, scaler):
    files = scaler | {"Übersicht.txt": b"notes"}
    packed = io.BytesIO()
    with zipfile.ZipFile(packed, "w", zipfile.ZIP_DEFLATED) as archive:
        for name, content in files.items():
            archive.writestr(f"my model/{name}", content)
    web.files = {"download": packed.getvalue(), "page": b"<html>Please log in"}
    assert resolver.files(f"{web.url}/download", LANG="C") == files
    assert "cannot run the file page" in resolver.refusal(f"{web.url}/page")


def entry(name, kind, target=""):
    made = tarfile.TarInfo(name)
    made.type, made.linkname = kind, target
    return made


@pytest.mark.parametrize(
    ("odd", "message"),
    [
        (entry("../../../../escaped", tarfile.REGTYPE), "no path of up to 240 bytes inside it"),
        (entry("link", tarfile.SYMTYPE, "../.."), "a link or a device"),
        (entry("twin", tarfile.LNKTYPE, "../../../../server.pem"), "no path of up to 240 bytes"),
        (entry("pipe", tarfile.FIFOTYPE), "a link or a device"),
    ],
)
def test_an_archive_may_hold_only_files_inside_itself(resolver, scaler, tmp_path, odd, message):
    (tmp_path / "model.tgz").write_bytes(tar_of(scaler, odd))
    assert message in resolver.refusal(tmp_path / "model.tgz")
    assert list((tmp_path / "cache/models/folders").iterdir()) == []
    assert not (tmp_path / "escaped").exists()


def test_an_archive_that_is_cut_short_is_refused(resolver, tmp_path):
    packed = tar_of(files_in(tiny_model("llama")))
    (tmp_path / "model.tgz").write_bytes(packed[: len(packed) // 2])
    assert "is damaged" in resolver.refusal(tmp_path / "model.tgz")


@pytest.mark.parametrize(("version", "factor"), [("/1", 1), ("/latest", 2), ("@stable", 1)])
def test_a_registered_model_is_served(registry, serve, variables, version, factor):
    point_alias(registry, "stable", 1)
    server = serve(f"models:/scaler{version}", env=variables | {"MLFLOW_TRACKING_URI": registry})
    assert (server.name, factor_of(server)) == ("scaler", factor)


def test_a_refusal_of_the_registry_says_what_to_check(registry, resolver):
    assert "needs MLFLOW_TRACKING_URI" in resolver.refusal("models:/scaler/1")
    for address in ("models:/scaler/9", "models:/typo/latest", "models:/scaler@typo"):
        assert "not found" in resolver.refusal(address, MLFLOW_TRACKING_URI=registry)


def test_the_registrys_token_goes_to_no_other_origin_and_into_no_error(resolver):
    with (
        Site(lambda http: http.reply(401)) as other,
        Site(lambda http: http.reply(302, headers={"Location": other.url})) as server,
    ):
        secrets = {"MLFLOW_TRACKING_URI": server.url, "MLFLOW_TRACKING_TOKEN": "hunter2"}
        line = resolver.refusal("models:/scaler/1", **secrets)
    assert "set MLFLOW_TRACKING_TOKEN" in line
    assert "hunter2" not in line
    assert server.requests[0].headers["Authorization"] == "Bearer hunter2"
    assert "Authorization" not in other.requests[0].headers


def test_a_node_that_starts_after_an_alias_has_moved_serves_the_clusters_version(
    registry, variables
):
    point_alias(registry, "champion", 1)
    endpoint = {"name": "scaler", "model": "models:/scaler@champion", "replicas": 1}
    variables |= {"MLFLOW_TRACKING_URI": registry}
    with Cluster({"a": {"controller": True}}, [endpoint], env=variables) as cluster:
        first = cluster.start()["a"]
        point_alias(registry, "champion", 2)
        late = cluster.add("b", labels={"late": "yes"})
        late.start({"TROUPE_CACHE_DIR": cluster.folder / "cache-b"}).wait_ready()
        first.change("POST", "nodes/a/drain")
        late.wait_for_replicas(1, "scaler", lambda replica: replica["node"] == "b")
        assert factor_of(late, "scaler") == 1
        first.change("POST", "endpoints/scaler/restart")
        late.wait_for_replicas(1, "scaler", lambda replica: replica["revision"] > 1)
        assert factor_of(late, "scaler") == 2


def test_a_revision_keeps_its_weights_through_a_start_of_the_cluster_and_a_rollback(
    registry, variables
):
    point_alias(registry, "champion", 1)
    endpoint = {"name": "scaler", "model": "models:/scaler@champion"}
    variables |= {"MLFLOW_TRACKING_URI": registry}
    with Cluster({"a": {"controller": True}}, [endpoint], env=variables) as cluster:
        node, operator = cluster.start()["a"], Operator(cluster["a"])
        wait_until(lambda: operator.get("endpoints")[0]["weights"], "the store has the version")
        point_alias(registry, "champion", 2)
        node.kill()
        node.start().wait_ready()
        assert factor_of(node, "scaler") == 1
        for verb, factor in [("restart", 2), ("rollback", 1)]:
            node.change("POST", f"endpoints/scaler/{verb}")
            operator.wait_for_endpoint("scaler", state="ready", rollout=None)
            assert factor_of(node, "scaler") == factor


@pytest.mark.skipif(shutil.which("vllm") is not None, reason="it needs a machine without vLLM")
@pytest.mark.parametrize(
    ("change", "reason"),
    [
        ({"model_type": "gemma3"}, "lacks the family 'gemma3'"),
        ({"quantization_config": {"quant_method": "awq"}}, "lacks the quantization 'awq'"),
    ],
)
def test_an_llm_that_the_engine_lacks_asks_for_vllm_and_says_why(tmp_path, change, reason):
    folder = shutil.copytree(tiny_model("llama"), tmp_path / "model")
    config = json.loads((folder / "config.json").read_text())
    (folder / "config.json").write_text(json.dumps(config | change))
    result = run_troupe("serve", folder, "--port", 0)
    assert result.returncode == 1
    [line] = result.stderr.splitlines()
    assert f"Troupe's own engine {reason}" in line
    assert "`vllm` is not installed; run `pip install vllm`" in line
