"""Opens a node's web page in headless Chromium."""

import contextlib
import shutil

from harness import ADMIN_TOKEN, PATIENCE
from playwright.sync_api import expect, sync_playwright

expect.set_options(timeout=PATIENCE * 1000)


@contextlib.contextmanager
def chromium():
    """It can look up no name, and so reaches only loopback."""
    program = shutil.which("chromium")
    assert program, "these tests need chromium, which tools/test installs"
    flags = ["--host-resolver-rules=MAP * ~NOTFOUND, EXCLUDE 127.0.0.1", "--no-proxy-server"]
    with sync_playwright() as playwright:
        yield playwright.chromium.launch(executable_path=program, args=flags)


def sign_in(page, token=ADMIN_TOKEN):
    page.get_by_label("Admin token").fill(token)
    page.get_by_role("button", name="Sign in").click()


def say(page, message):
    page.get_by_label("Message").fill(message)
    page.get_by_role("button", name="Send").click()
