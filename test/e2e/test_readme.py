"""Runs the README's commands as they stand, in a network namespace where their ports are free."""

import contextlib
import os
import re
import signal
import subprocess
import sys
import uuid
from pathlib import Path

import pytest
from harness import BUILD, PATIENCE, environment, wait_until
from namespaces import ip, needs_namespaces

pytestmark = needs_namespaces

ROOT = BUILD.parent
BLOCKS = re.findall(
    r"^```(?:sh|python)\n(.*?)^```$", (ROOT / "README.md").read_text(), re.MULTILINE | re.DOTALL
)
SERVE, CLIENT, CLUSTER = BLOCKS


@pytest.fixture
def terminal(tmp_path):
    """Starts a command as a new user would, and ends all that it has started with the test."""
    # What it still has to install, it must install while it has a network.
    subprocess.run([ROOT / "tools" / "run", "--version"], check=True)
    namespace = f"troupe-{uuid.uuid4().hex[:8]}"
    variables = environment(
        {
            "HOME": tmp_path,
            "HF_HOME": os.environ.get("HF_HOME", Path.home() / ".cache" / "huggingface"),
            "TROUPE_ADMIN_TOKEN": None,
            "XDG_STATE_HOME": None,
        }
    )
    log = tmp_path / "log"
    with contextlib.ExitStack() as stack:
        ip(f"netns add {namespace}")
        stack.callback(ip, f"netns delete {namespace}")
        ip(f"-n {namespace} link set lo up")
        output = stack.enter_context(log.open("ab"))
        stack.callback(lambda: print(log.read_text()))

        def start(*command):
            process = subprocess.Popen(
                ["ip", "netns", "exec", namespace, *command],
                cwd=ROOT,
                env=variables,
                stdin=subprocess.PIPE,
                stdout=output,
                stderr=output,
                start_new_session=True,
            )
            stack.enter_context(process)
            stack.callback(end_group, process)
            return process

        start.log = log.read_text
        yield start


def end_group(process):
    with contextlib.suppress(ProcessLookupError):
        os.killpg(process.pid, signal.SIGKILL)


def test_the_quick_start_answers(terminal):
    terminal("bash", "-c", SERVE)
    wait_until(lambda: "Ready in" in terminal.log(), "it serves")
    before = len(terminal.log())
    assert terminal(sys.executable, "-c", CLIENT).wait(PATIENCE) == 0
    assert terminal.log()[before:].strip()


def test_the_cluster_starts_and_its_shell_finds_it(terminal):
    shell = terminal("bash", "-c", CLUSTER)
    wait_until(lambda: terminal.log().count("Ready in") == 3, "all three are ready")
    shell.communicate(b"wait chat; nodes\n", timeout=PATIENCE)
    assert shell.returncode == 0
    assert re.findall(r"^([abc]) +up ", terminal.log(), re.MULTILINE) == ["a", "b", "c"]
