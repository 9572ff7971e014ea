"""What the tests of outside engines share."""

import json
import shlex
import sys
import urllib.request

from api import COMPLETIONS
from harness import ADMIN_TOKEN, BUILD, Server, bearer

SMALL_ENGINE = BUILD.parent / "test" / "support" / "small_engine.py"


def small_engine(*flags, arguments=(), **options):
    line = shlex.join([sys.executable, str(SMALL_ENGINE), "{port}", *arguments])
    flags = ["--name", "outer", "--runtime", "command", "--command", line, *flags]
    return Server("inner", *flags, **options)


def engine_process(server, index=0):
    """The worker's other child is the guard of this one's process group."""
    children = server.workers()[index].children()
    (engine,) = [each for each in children if each.cmdline()[0] != "group-guard"]
    return engine


def ask_small_engine(server, path="/state"):
    port = engine_process(server).cmdline()[2]
    with urllib.request.urlopen(f"http://127.0.0.1:{port}{path}") as reply:
        return json.load(reply)


def complete(server, prompt, headers=None, **fields):
    return server.post(COMPLETIONS, {"model": server.name, "prompt": prompt, **fields}, headers)


def message_of(reply):
    return reply.json()["error"]["message"]


def admin(server, path):
    reply = server.get(f"/admin/v1/{path}", bearer(ADMIN_TOKEN))
    assert reply.status == 200, reply.body
    return reply.json()


def charged_tokens(server):
    total = admin(server, "usage")["total"]
    return total["input_tokens"], total["output_tokens"]


def events_of(server, kind):
    return [each["message"] for each in admin(server, "events") if each["kind"] == kind]
