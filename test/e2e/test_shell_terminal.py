"""`troupe shell` as a person uses it, against a real node."""

import contextlib
import signal
import stat

import pytest
from cluster import Cluster, tiny_endpoint, toml_table
from harness import tiny_model, wait_until
from terminal import CTRL_C, CTRL_D, CTRL_R, CTRL_U, DOWN, LEFT, UP, Terminal

PROMPT = r"^test>\Z"


def idle_endpoint(name):
    """No node may run it."""
    return {"name": name, "model": str(tiny_model("llama")), "node_labels": {"disk": "none"}}


@pytest.fixture(scope="module")
def node():
    nodes = {"a": {"controller": True, "rack": "東京"}}
    endpoints = [tiny_endpoint(), idle_endpoint("charts")]
    with Cluster(nodes, endpoints) as cluster:
        yield cluster.start()["a"].wait_for_leader()


@pytest.fixture
def open_shell(node, tmp_path):
    with contextlib.ExitStack() as terminals:

        def start(*flags, url=node.url, **options):
            env = {"XDG_STATE_HOME": tmp_path, "HOME": tmp_path}
            terminal = Terminal("shell", "--url", url, *flags, env=env, cwd=tmp_path, **options)
            terminals.enter_context(terminal)
            if "-c" not in flags:
                terminal.wait_for(r"^\w+>\Z")
            return terminal

        yield start


def endpoint_names(node):
    return [each["name"] for each in node.list("endpoints")]


def test_tab_completes_commands_flags_live_names_and_files(open_shell, node, tmp_path):
    (tmp_path / "my files").mkdir()
    (tmp_path / "my files" / "été.toml").touch()
    [replica] = node.wait_for_replicas(1)
    terminal = open_shell()
    for keys, line in [
        ("repl\t", "replicas"),
        ("token a\tops o\t", "token add ops operate"),
        ("drain \t--f\t", "drain a --force"),
        ("nodes; logs chat\t", f"nodes; logs {replica['id']}"),
        ("restart a router\t", "restart a router_shard"),
        ("help undr\t", "help undrain"),
        ("apply m\té\t", r"apply my\\ files/été.toml"),
        ("apply 'my f\t\t", "apply 'my files/été.toml'"),
        ("scale c 3" + LEFT * 2 + "\t", "scale cha 3"),
    ]:
        terminal.type(CTRL_U + keys)
        terminal.wait_for(rf"^test> {line}\Z")
    terminal.type("\t")
    terminal.wait_for(r"^charts +chat\ntest> scale cha 3\Z")


def test_history_returns_in_the_next_shell_without_secrets(open_shell, tmp_path):
    first = open_shell()
    for line in [
        "nodes",
        "chat chat --max-tokens 1 my-secret-prompt",
        "deploy m --dry-run --set env.KEY=my-secret",
        "chat chat --api-kye my-secret",
        "my-secret-pasted",
        " tenants",
        "show chat",
    ]:
        first.run(line)
    first.type(UP * 3)
    first.wait_for(r"^test> my-secret-pasted\Z")
    file = tmp_path / "troupe" / "shell-history"
    assert file.read_text() == "nodes\nshow chat\n"
    assert stat.S_IMODE(file.stat().st_mode) == 0o600

    second = open_shell()
    second.type(UP)
    second.wait_for(r"^test> show chat\Z")
    second.type(DOWN + CTRL_R + "nod\r")
    second.wait_for(r"^NODE +STATE")


def test_columns_line_up_after_wide_characters_and_long_ones_wrap(open_shell):
    terminal = open_shell(columns=80)
    header, row = terminal.run("nodes")
    assert header.index("HTTP") == row.index("127.0.0.1") + len("東京")
    assert terminal.screen.buffer[2][header.index("STATE")].fg == "green"

    header, *rows = terminal.run("events")
    assert any(row.startswith(" ") for row in rows)
    assert all(row[0].isdigit() or row.startswith("    ") for row in rows)


def test_destructive_commands_ask_first(open_shell, node):
    node.change("PUT", "endpoints/doomed", idle_endpoint("doomed"))
    version = node.list("cluster")["version"]
    terminal = open_shell()
    for line, answer in [
        ("delete doomed", "\r"),
        ("delete doomed", CTRL_C),
        ("drain a --force", CTRL_D),
        ("restart chat", "no\r"),
        ("forget a", "yesterday\r"),
        ("deploy another --name chat", "n\r"),
    ]:
        terminal.type(line + "\r")
        terminal.wait_for(r"\? \[y/N\]\Z")
        terminal.type(answer)
        terminal.wait_for(r"nothing has changed\ntest>\Z")
    assert node.list("cluster")["version"] == version

    once = open_shell("-c", "delete doomed")
    once.wait_for(r"^Delete endpoint doomed .* \[y/N\]\Z")
    once.type("y\r")
    assert once.wait_exit() == 0
    terminal.run("deploy m --name doomed; delete doomed --yes")
    assert "doomed" not in endpoint_names(node)


def test_apply_makes_no_change_but_the_one_that_it_showed(open_shell, node, tmp_path):
    (tmp_path / "more.toml").write_text(toml_table("[[endpoints]]", idle_endpoint("more")))
    terminal = open_shell("-c", "apply more.toml")
    terminal.wait_for(r"^\+ endpoint more\n(.*\n)+Make 1 change\? \[y/N\]\Z")
    node.change("POST", "endpoints/charts/restart")
    terminal.type("y\r")
    assert terminal.wait_exit() == 1
    assert "more" not in endpoint_names(node)


def test_ctrl_c_ends_a_line_or_a_command_and_ctrl_d_the_shell(open_shell, node):
    terminal = open_shell()
    terminal.type("delete chat --yes")
    terminal.wait_for(r"--yes\Z")
    terminal.type(CTRL_C)
    terminal.wait_for(r"--yes\^C\ntest>\Z")

    terminal.type("events --follow --subject watched\r")
    node.change("POST", "tokens", {"name": "watched", "role": "read"})
    terminal.wait_for(r"^\d\d:\d\d:\d\d .* watched ")
    terminal.type(CTRL_C)
    terminal.wait_for(PROMPT)

    terminal.type(CTRL_D)
    assert terminal.wait_exit() == 0
    assert terminal.modes() == terminal.first_modes
    assert "chat" in endpoint_names(node)


def test_top_follows_the_cluster_and_the_terminals_size(open_shell, node):
    terminal = open_shell(rows=40)
    terminal.type("top\r")
    terminal.wait_for(r"\Atest +\S+ +leader a(.*\n)+chat +ready +1/1(.*\n)+q quits\Z")
    node.change("PUT", "endpoints/late", idle_endpoint("late"))
    terminal.wait_for(r"^late +unavailable")
    node.change("DELETE", "endpoints/late")

    terminal.resize(50, 8)
    terminal.wait_for(r"\Atest .*\n\nNODE .*…\n(.*\n){4}q quits; arrows scroll \(0 above")
    terminal.type(DOWN * 2)
    terminal.wait_for(r"\Atest .*\na +up (.*\n)+.*\(2 above")
    terminal.resize(1, 1)
    terminal.wait_for(r"\A…\Z")
    terminal.resize(100, 40)
    terminal.wait_for(r"\Atest .*\n\nNODE .* HTTP\n(.*\n)+q quits\Z")

    terminal.type("q")
    wait_until(lambda: terminal.lines() and b"\x1b[?1049l" in terminal.output, "top has left")
    assert not terminal.screen.cursor.hidden


@pytest.mark.parametrize("ending", [CTRL_C, CTRL_D, signal.SIGTERM])
def test_however_top_ends_the_terminal_is_as_it_was(open_shell, ending):
    terminal = open_shell("-c", "top")
    terminal.wait_for(r"q quits")
    assert terminal.modes() != terminal.first_modes
    if isinstance(ending, str):
        terminal.type(ending)
    else:
        terminal.process.send_signal(ending)
    assert terminal.wait_exit() == (0 if isinstance(ending, str) else -ending)
    assert terminal.modes() == terminal.first_modes
    assert terminal.output.endswith(b"\x1b[?1049l")
    assert not terminal.screen.cursor.hidden


def test_a_signal_at_the_prompt_restores_the_terminal(open_shell):
    terminal = open_shell()
    assert terminal.modes() != terminal.first_modes
    terminal.process.terminate()
    assert terminal.wait_exit() == -signal.SIGTERM
    assert terminal.modes() == terminal.first_modes


def test_ctrl_c_stops_an_answer_and_the_chat_goes_on(open_shell, smollm2):
    terminal = open_shell(url=smollm2.url)
    terminal.type(f"chat {smollm2.name} --temperature 0\r")
    terminal.wait_for(r"^you>\Z")
    terminal.type("Write a very long story about a dragon.\r")
    terminal.wait_for(r"dragon\.\n\w+ \w+")
    terminal.type(CTRL_C)
    terminal.wait_for(r"^\[stopped\]\nyou>\Z")
    smollm2.wait_idle()

    terminal.run("/clear", "you>")
    *answer, footer = terminal.run("What is the capital of France?", "you>")
    assert "Paris" in answer[0]
    assert " tokens in " in footer
    terminal.type(CTRL_D)
    terminal.wait_for(r"^serve>\Z")
