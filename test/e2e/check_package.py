"""Installs the Debian package in a new Debian 12, and boots that. .ci/package runs it."""

import contextlib
import json
import shutil
import subprocess
from pathlib import Path

import psutil
import pytest
from classic_models import classifier
from harness import BUILD, PATIENCE, SMOLLM2, wait_until
from huggingface_hub import hf_hub_download

pytestmark = pytest.mark.timeout(1200)

CONTAINER = ["systemd-nspawn", "--quiet", "--register=no", "--keep-unit", "--link-journal=no"]
PLAIN = {"PATH": "/usr/sbin:/usr/bin:/sbin:/bin", "DEBIAN_FRONTEND": "noninteractive"}
DOCTOR = "troupe doctor --config /etc/troupe/cluster.toml --name a"


def run(*command):
    result = subprocess.run(
        command, env=PLAIN, stdin=subprocess.DEVNULL, capture_output=True, text=True, check=False
    )
    assert result.returncode == 0, result.stdout + result.stderr
    return result.stdout


@pytest.fixture(scope="module")
def root(tmp_path_factory):
    """A minimal system with the package, and without what that only recommends."""
    folder = tmp_path_factory.mktemp("debian")
    folder.chmod(0o755)
    subprocess.run(["debootstrap", "--variant=minbase", "bookworm", folder], check=True)
    [package] = (BUILD / "package").glob("*.deb")
    shutil.copy(package, folder / "srv" / "troupe.deb")
    shutil.copy("/etc/hosts", folder / "etc")
    install = [*CONTAINER, "-D", folder, "apt-get", "install", "-y", "--no-install-recommends"]
    run(*install, "/srv/troupe.deb")
    # With its own dependencies alone, all that it has finds its libraries.
    libraries = "cd /usr/lib/troupe; LD_LIBRARY_PATH=onnxruntime/newer ldd troupe */*/*"
    assert "not found" not in run("chroot", folder, "sh", "-c", libraries)
    assert run(*CONTAINER, "-D", folder, "troupe", "--version").startswith("troupe 0.")
    run(*install, "systemd-sysv", "curl", "fish", "zsh")
    yield folder
    shutil.rmtree(folder)


@pytest.fixture(scope="module")
def machine(root):
    """Runs a shell command there, once it has booted with no network but loopback."""
    model = Path(hf_hub_download(SMOLLM2, "config.json", local_files_only=True)).parent
    shutil.copytree(model, root / "srv" / "smol")
    classifier(root / "srv")
    run("chmod", "-R", "a+rX", root / "srv")

    command = [*CONTAINER, "-D", root, "--boot", "--private-network", "--console=passive"]
    with subprocess.Popen(command, env=PLAIN) as container:

        def booted():
            assert container.poll() is None
            for child in psutil.Process(container.pid).children():
                with contextlib.suppress(psutil.NoSuchProcess, OSError):
                    if (
                        child.name() == "systemd"
                        and Path(f"/proc/{child.pid}/root/run/systemd/private").exists()
                    ):
                        return child.pid
            return None

        try:
            init = str(wait_until(booted, "systemd runs"))

            def inside(line):
                return run(
                    "nsenter",
                    "--all",
                    "--target",
                    init,
                    "sh",
                    "-c",
                    line,
                )

            inside.findings = json.loads(inside(f"runuser -u troupe -- {DOCTOR} --json"))
            inside("systemctl enable --now troupe")
            wait_ready(inside)
            yield inside
            print(inside("journalctl --unit troupe"))
        finally:
            container.terminate()
            container.wait(PATIENCE)


def wait_ready(machine):
    wait_until(lambda: "ready" in machine("curl -sf 127.0.0.1:8000/ready || true"), "it is ready")


def post(machine, path, body):
    flags = f"-sS --fail-with-body --json '{json.dumps(body)}'"
    return json.loads(machine(f"curl {flags} 127.0.0.1:8000{path}"))


def shell(machine, commands):
    """As the service's user, it finds the admin token by itself."""
    return machine(f"runuser -u troupe -- troupe shell -c '{commands}'")


def service(machine, name):
    return machine(f"systemctl show --value --property {name} troupe").strip()


def test_the_service_serves_an_llm_and_an_onnx_model(machine):
    shell(machine, "deploy /srv/smol --prefill 1 --decode 1")
    shell(machine, "deploy /srv/iris.onnx --name iris")
    shell(machine, "wait smol --timeout 120; wait iris --timeout 120")
    question = "Some words. " * 100 + "What is the capital of France?"
    body = {
        "model": "smol",
        "messages": [{"role": "user", "content": question}],
        "temperature": 0,
        "max_tokens": 20,
    }
    assert (
        "Paris" in post(machine, "/v1/chat/completions", body)["choices"][0]["message"]["content"]
    )
    assert 'troupe_kv_transfers_total{outcome="done",purpose="prefill"} 1' in machine(
        "curl -s 127.0.0.1:8000/metrics"
    )
    reply = post(machine, "/serving-endpoints/iris/invocations", {"inputs": [[5.1, 3.5, 1.4, 0.2]]})
    assert reply["predictions"]["label"] == [0]
    assert "<title>Troupe</title>" in machine("curl -s 127.0.0.1:8000/ui")
    assert machine(f"stat -c %U /proc/{service(machine, 'MainPID')}") == "troupe\n"


def test_the_doctor_finds_all_that_the_package_brings(machine):
    states = {each["topic"]: each["state"] for each in machine.findings}
    assert {states[topic] for topic in ("cpu", "ucx", "uv", "port")} == {"ok"}


@pytest.mark.parametrize(
    ("typed", "offered"),
    [("troupe do", "doctor"), ("troupe serve x --quant", "--quantize"), ("troupe sim sc", "scale")],
)
def test_each_shell_completes(machine, root, typed, offered):
    scripts = {
        "bash": f"""
            source /usr/share/bash-completion/completions/troupe
            COMP_WORDS=({typed}); COMP_CWORD=$((${{#COMP_WORDS[@]}} - 1))
            _troupe; echo "${{COMPREPLY[@]}}"
        """,
        "fish": f"complete --do-complete '{typed}' | cut -f1",
        "zsh": f"""
            zmodload zsh/zpty; zpty inner TERM=dumb zsh -f
            zpty -w inner 'autoload compinit; compinit -D'
            zpty -w inner $'{typed}\\t\\C-aprint -l \\C-e; print the-$((1 + 1))-end'
            zpty -r inner output '*the-2-end*'
            print -r $output | tr -d '\\r' | tail -n 2 | head -n 1
        """,
    }
    for program, script in scripts.items():
        (root / "srv" / "script").write_text(script)
        assert machine(f"HOME=/root timeout 60 {program} /srv/script").split() == [offered], program


def test_an_upgrade_leaves_the_node_running_and_a_purge_leaves_its_state(machine):
    shell(machine, "token add kept read")
    first = service(machine, "MainPID")
    machine("dpkg --install /srv/troupe.deb")
    assert service(machine, "MainPID") == first
    machine("systemctl restart troupe")
    wait_ready(machine)
    assert service(machine, "MainPID") != first
    assert "kept" in shell(machine, "tokens")
    assert "Failed" not in machine("journalctl --unit troupe")

    machine("dpkg --purge troupe")
    assert service(machine, "MainPID") == "0"
    machine(
        "test -f /var/lib/troupe/state/a/store.sqlite -a ! -e /usr/lib/troupe -a ! -e /etc/troupe"
    )
