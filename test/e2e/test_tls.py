"""`troupe certs`, mutual TLS between real nodes, and HTTPS."""

import http.client
import shutil
import socket
import ssl
import stat
import subprocess

import pytest
from cluster import Cluster, Node, three_controllers, tiny_endpoint
from harness import PATIENCE, run_troupe
from peers import answer_to, connect, greeting, wait_until_linked

HTTPS = {"certificate": "tls/https.pem", "key": "tls/https.key"}


def make_certificates(cluster):
    done = run_troupe("certs", "--config", cluster.file)
    assert done.returncode == 0, done.stderr
    return done.stdout


def openssl(folder, arguments):
    command = ["openssl", *arguments.split()]
    return subprocess.run(command, cwd=folder, capture_output=True, text=True, check=True).stdout


def sign_again(tls, node, days=1, usage="serverAuth,clientAuth"):
    """As a user's own CA would."""
    names = f"subjectAltName=URI:troupe://test/{node}"
    (tls / "extensions").write_text(f"{names}\nextendedKeyUsage={usage}\n")
    openssl(tls, f"req -new -key {node}.key -subj /O=own -out request")
    terms = f"-CA ca.pem -CAkey ca.key -days {days} -extfile extensions"
    openssl(tls, f"x509 -req -in request {terms} -out {node}.pem")


def client_context(folder, holder=None):
    context = ssl.create_default_context(cafile=folder / "ca.pem")
    context.verify_flags |= ssl.VERIFY_X509_STRICT
    if holder:
        context.load_cert_chain(f"{holder}.pem", f"{holder}.key")
    return context


@pytest.fixture
def secured():
    with Cluster({"a": {"controller": True}, "b": {}}, tls_dir="tls") as cluster:
        make_certificates(cluster)
        yield cluster


@pytest.fixture
def tls(secured):
    return secured.folder / "tls"


@pytest.fixture
def foreign():
    """The certificates of another cluster, which has the same name and nodes."""
    with Cluster({"a": {"controller": True}, "b": {}}, tls_dir="tls") as cluster:
        make_certificates(cluster)
        yield cluster.folder / "tls"


def test_certs_adds_what_is_missing_and_changes_nothing(secured, tls):
    before = {file: file.read_bytes() for file in tls.iterdir()}
    secured.add("c", address="c.example.com:7400", http="[::1]:8000")
    secured["b"].fields["address"] = "192.0.2.7:7400"
    secured.write_file()
    said = make_certificates(secured)
    assert f"Kept {tls}/b.pem, which does not name 192.0.2.7" in said
    assert {file: file.read_bytes() for file in before} == before
    assert {file.name for file in tls.iterdir() if file not in before} == {"c.pem", "c.key"}
    assert {stat.S_IMODE(key.stat().st_mode) for key in tls.glob("*.key")} == {0o600}
    for purpose in ("sslserver", "sslclient"):
        checks = f"-x509_strict -purpose {purpose} -verify_hostname c.example.com -verify_ip ::1"
        assert openssl(tls, f"verify -CAfile ca.pem {checks} c.pem") == "c.pem: OK\n"


@pytest.mark.parametrize(
    ("lost", "complaint"),
    [("ca.key", "run this where that key is kept"), ("ca.pem", "a new CA would not vouch for")],
)
def test_certs_never_starts_a_second_ca(secured, tls, lost, complaint):
    (tls / lost).unlink()
    before = set(tls.iterdir())
    secured.add("c")
    done = run_troupe("certs", "--config", secured.file)
    assert (done.returncode, complaint in done.stderr) == (1, True)
    assert set(tls.iterdir()) == before


def test_certs_wants_a_folder():
    with Cluster({"a": {"controller": True}}) as cluster:
        done = run_troupe("certs", "--config", cluster.file)
    assert (done.returncode, "set tls_dir" in done.stderr) == (2, True)


def take_over(source, tls):
    for suffix in ("pem", "key"):
        shutil.copy(f"{source}.{suffix}", tls / f"a.{suffix}")


def encrypt_key(tls):
    (tls / "a.key").write_text(openssl(tls, "pkey -in a.key -aes128 -passout pass:word"))


FAULTS = {
    "a.key: No such file": lambda tls, _: (tls / "a.key").unlink(),
    "a.pem is not a certificate": lambda tls, _: (tls / "a.pem").write_text("words"),
    "without a passphrase": lambda tls, _: encrypt_key(tls),
    "a.key is not the key of": lambda tls, _: shutil.copy(tls / "b.key", tls / "a.key"),
    "a.pem expired at 20": lambda tls, _: sign_again(tls, "a", days=0),
    "both serverAuth and clientAuth": lambda tls, _: sign_again(tls, "a", usage="serverAuth"),
    "lack the URI troupe://test/a": lambda tls, _: take_over(tls / "b", tls),
    "a.pem is not vouched for by": lambda tls, foreign: take_over(foreign / "a", tls),
}


@pytest.mark.parametrize("complaint", FAULTS)
def test_a_bad_file_is_one_line_at_start(secured, tls, foreign, complaint):
    FAULTS[complaint](tls, foreign)
    done = run_troupe("node", "--config", secured.file, "--name", "a")
    assert (done.returncode, done.stdout, done.stderr.count("\n")) == (2, "", 1)
    assert complaint in done.stderr


def test_only_the_holder_of_a_nodes_certificate_gets_in(secured, tls, foreign):
    for name in "cde":
        secured.add(name)
    make_certificates(secured)
    sign_again(tls, "b")
    sign_again(tls, "e", days=0)
    a, b = secured.start("a", "b")["a"], secured["b"]
    wait_until_linked(a, b)

    def call(holder, name):
        context = client_context(tls, holder)
        return answer_to(
            context.wrap_socket(connect(a), server_hostname="127.0.0.1"), greeting(name)
        )

    for _ in range(2):
        assert b"greeting" not in answer_to(connect(a), greeting("c"))
        assert call(None, "c") == b""
        assert call(foreign / "b", "b") == b""
        assert call(tls / "e", "e") == b""
        assert b"does not name that node" in call(tls / "d", "c")
    assert b"greeting" in call(tls / "c", "c")
    a.wait_for_log("lost the link to node c")
    assert a.log().count("refused a caller") == 5
    assert "TLS failed: certificate has expired" in a.log()
    assert "lost the link to node b" not in a.log()


def test_a_node_does_not_take_an_answer_from_the_wrong_certificate(secured, tls):
    context = ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER)
    context.load_cert_chain(tls / "a.pem", tls / "a.key")
    with socket.create_server(("127.0.0.1", secured["b"].port)) as port_of_b:
        port_of_b.settimeout(PATIENCE)
        a = secured["a"].start()
        with context.wrap_socket(port_of_b.accept()[0], server_side=True) as caller:
            caller.sendall(greeting("b"))
            a.wait_for_log("cannot link to node b at .*: the certificate shown for node b does not")


def test_a_node_without_tls_is_told_apart(secured):
    a = secured.start("a")["a"]
    del secured.settings["tls_dir"]
    secured.write_file()
    secured["b"].start().wait_for_log("it uses TLS, and this node has no tls_dir")
    a.wait_for_log("refused a caller from 127.0.0.1: TLS failed")
    assert "node b is up" not in a.log()


class HttpsNode(Node):
    def connect(self):
        context = client_context(self.cluster.folder / "tls")
        return http.client.HTTPSConnection(*self.address, timeout=PATIENCE, context=context)


class HttpsCluster(Cluster):
    node_type = HttpsNode


@pytest.fixture(scope="module")
def front():
    """An ingress with HTTPS, whose replica is on another node."""
    nodes = {"a": {"controller": True}, "b": {"http": None, "labels": {"runs": "models"}}}
    endpoint = tiny_endpoint(node_labels={"runs": "models"})
    with HttpsCluster(nodes, [endpoint], tls_dir="tls", https=HTTPS) as cluster:
        make_certificates(cluster)
        node = cluster.start()["a"]
        node.url = node.url.replace("http:", "https:")
        yield node


def test_the_openai_client_streams_over_https_and_a_tls_link(front, monkeypatch):
    monkeypatch.setenv("SSL_CERT_FILE", str(front.cluster.folder / "tls" / "ca.pem"))
    ask = front.client().chat.completions.create
    request = {"model": "chat", "messages": [{"role": "user", "content": "Hi"}], "seed": 1}
    request |= {"max_tokens": 40, "extra_body": {"ignore_eos": True}}
    whole = ask(**request)
    pieces = [chunk.choices[0].delta.content or "" for chunk in ask(**request, stream=True)]
    assert whole.usage.completion_tokens == 40
    assert "".join(pieces) == whole.choices[0].message.content
    assert [replica["node"] for replica in front.replicas()] == ["b"]


def test_large_bodies_cross_https_in_both_directions(front):
    text = "the quick brown fox " * 20_000
    tokens = front.post("/tokenize", {"model": "chat", "prompt": text}).json()["tokens"]
    assert text in front.post("/detokenize", {"model": "chat", "tokens": tokens}).json()["prompt"]


def test_a_port_for_admins_speaks_https_too():
    with HttpsCluster({"a": {"controller": True}}, tls_dir="tls", https=HTTPS) as cluster:
        node = cluster["a"]
        node.fields["admin_http"] = "127.0.0.1:0"
        cluster.write_file()
        make_certificates(cluster)
        port = node.start().wait_for_log(r"admins on https://127.0.0.1:(\d+)\n").group(1)
        node.address = ("127.0.0.1", int(port))
        assert node.wait_for_leader() is node


def test_a_reply_that_ends_by_closing_is_ended_within_tls(front):
    context = client_context(front.cluster.folder / "tls")
    plain = socket.create_connection(front.address, PATIENCE)
    with context.wrap_socket(
        plain, server_hostname="localhost", suppress_ragged_eofs=False
    ) as line:
        line.sendall(b"GET /health HTTP/1.0\r\n\r\n")
        assert b" 200 " in line.makefile("rb").read()


def test_other_protocols_at_the_https_port_harm_no_client(front):
    kept = front.connect()
    kept.connect()
    plain = http.client.HTTPConnection(*front.address, timeout=PATIENCE)
    plain.request("GET", "/health")
    reply = plain.getresponse()
    assert (reply.status, b"https://" in reply.read()) == (400, True)
    with socket.create_connection(front.address, PATIENCE) as garbled:
        garbled.sendall(b"\x16\x03\x01\x00\x04\xff\x00\x00\x00")
        assert garbled.makefile("rb").read().startswith(b"\x15")
    kept.request("GET", "/health")
    assert kept.getresponse().status == 200
    kept.close()


def test_the_same_certificates_serve_an_etcd_of_three():
    with Cluster(three_controllers(), tls_dir="tls") as cluster:
        make_certificates(cluster)
        cluster.start()["b"].change("PUT", "tenants/stored", {})
        context = client_context(cluster.folder / "tls", cluster.folder / "tls" / "b")
        etcd = http.client.HTTPSConnection("127.0.0.1", cluster["a"].port + 1, context=context)
        etcd.request("GET", "/version")
        assert b"etcdserver" in etcd.getresponse().read()
        etcd.close()
