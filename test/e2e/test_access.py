"""Who gets in: the admin token, the API key, and what listens where."""

import re
import socket
import stat

import psutil
import pytest
from harness import ADMIN_TOKEN, BUILD, bearer, run_troupe, tiny_model

NO_TOKEN = {"TROUPE_ADMIN_TOKEN": None}


def admin_status(server, headers=None):
    return server.get("/admin/v1/replicas", headers).status


def test_the_admin_api_always_wants_its_token(tiny):
    assert admin_status(tiny) == 401
    for wrong in ("", ADMIN_TOKEN[:-1], ADMIN_TOKEN + "x"):
        assert admin_status(tiny, bearer(wrong)) == 401
    assert admin_status(tiny, bearer(ADMIN_TOKEN)) == 200


def test_a_token_is_made_once_and_only_its_owner_can_read_it(serve, tmp_path):
    file = tmp_path / "state" / "admin-token"
    first = serve(tiny_model("llama"), "--state-dir", file.parent, env=NO_TOKEN, umask=0)
    token = file.read_text().strip()
    assert len(token) >= 32
    assert stat.S_IMODE(file.stat().st_mode) == 0o600
    assert str(file) in first.log()
    assert token not in first.log()

    second = serve(tiny_model("llama"), "--state-dir", file.parent, env=NO_TOKEN)
    assert admin_status(first, bearer(token)) == admin_status(second, bearer(token)) == 200


@pytest.mark.parametrize(
    ("text", "mode", "complaint"), [("secret\n", 0o644, "other users"), ("\n", 0o600, "empty")]
)
def test_an_unfit_token_file_is_refused_and_kept(tmp_path, text, mode, complaint):
    file = tmp_path / "admin-token"
    file.write_text(text)
    file.chmod(mode)
    result = run_troupe(
        "serve", tiny_model("llama"), "--port", 0, "--state-dir", tmp_path, env=NO_TOKEN
    )
    assert result.returncode == 1
    assert complaint in result.stderr
    assert file.read_text() == text


@pytest.mark.parametrize(
    ("flags", "variables"), [(["--api-key", "sesame"], {}), ([], {"TROUPE_API_KEY": "sesame"})]
)
def test_a_key_guards_inference_and_opens_nothing_else(serve, flags, variables):
    server = serve(tiny_model("llama"), *flags, env=variables)
    request = {"model": "llama", "prompt": "a", "max_tokens": 1}
    assert server.post("/v1/completions", request).status == 401
    assert server.post("/v1/completions", request, bearer("sesam")).status == 401
    assert server.post("/v1/completions", request, bearer("sesame")).status == 200
    assert admin_status(server, bearer("sesame")) == 401
    assert server.get("/health").status == 200
    assert "sesame" not in server.log()


def routes_in(pattern):
    """The method and path of each route in the tables of these sources, so that none is missed."""
    sources = (BUILD.parent / "actors" / "ingress").glob(pattern)
    text = "".join(each.read_text() for each in sources).replace("model_route(", '"POST", ')
    entries = re.findall(r'"([A-Z]{3,6})",\s*"(/[^"]*)"', text)
    return [(method, path.replace("*", "llama")) for method, path in entries]


def test_no_route_but_those_of_health_answers_without_its_own_secret(serve):
    server = serve(tiny_model("llama"), "--api-key", "sesame")

    def open_routes(routes, wrong_secret):
        return {
            path
            for method, path in routes
            for headers in (None, bearer(""), bearer(wrong_secret), {"x-api-key": wrong_secret})
            for spelling in (path, f"/{path}/")
            if server.request(method, spelling, b"", headers).status != 401
        }

    admin = [(method, f"/admin/v1{path}") for method, path in routes_in("*_routes.cpp")]
    assert len(admin) > 40
    assert open_routes([*admin, ("POST", "/admin/v1/chat")], "sesame") == set()
    inference = routes_in("routes.cpp")
    assert ("POST", "/v1/chat/completions") in inference
    assert open_routes(inference, ADMIN_TOKEN) == {
        *("/health", "/ping", "/ready", "/ready/llama"),
        *("/v2/health/live", "/v2/health/ready", "/v2/models/llama/ready"),
    }


@pytest.mark.parametrize("host", ["0.0.0.0", "::", "0"])
def test_listening_beyond_loopback_needs_a_key(tmp_path, host):
    result = run_troupe("serve", tmp_path / "never-opened", "--port", 0, "--host", host)
    assert result.returncode == 2
    assert "--api-key" in result.stderr


def test_the_http_port_is_all_that_can_be_connected_to(serve):
    server = serve(tiny_model("llama"))
    node_sockets = psutil.Process(server.process.pid).net_connections("all")
    assert {each.laddr for each in node_sockets if each.laddr} == {("127.0.0.1", server.address[1])}

    # A worker's link is an inherited socket with no address, so holding it proves who started it.
    (worker,) = server.workers()
    worker_sockets = worker.net_connections("all")
    assert {(each.family, each.laddr) for each in worker_sockets} == {(socket.AF_UNIX, "")}


def test_a_worker_holds_no_secret(serve):
    variables = {"TROUPE_API_KEY": "secret-1", "HF_TOKEN": "secret-2", "CUDA_HOME": "kept"}
    variables["UNHEARD_OF"] = "secret-4"
    server = serve(tiny_model("llama"), "--api-key", "secret-3", env=variables)
    (worker,) = server.workers()
    inherited = {*worker.cmdline(), *worker.environ().values()}
    assert "kept" in inherited
    assert not inherited & {"secret-1", "secret-2", "secret-3", "secret-4", ADMIN_TOKEN}
