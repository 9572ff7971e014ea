"""A disk that can really be full: a tmpfs, in a mount namespace of its own."""

import contextlib
import ctypes
import os
import shutil
import subprocess
from pathlib import Path

import pytest

CLONE_NEWNS = 0x20000
MOUNT = 'mount -t tmpfs -o size="$1" tmpfs "$2" && echo mounted && exec cat'
LIBC = ctypes.CDLL(None, use_errno=True)


class SmallDisk:
    """It is at `path` for a process started with `preexec_fn=enter`, and at `view` for the test."""

    def __init__(self, path, holder):
        self.path = path
        self.view = Path(f"/proc/{holder}/root{path}")
        self.namespace = f"/proc/{holder}/ns/mnt"

    def enter(self):
        if LIBC.setns(os.open(self.namespace, os.O_RDONLY), CLONE_NEWNS) != 0:
            raise OSError(ctypes.get_errno(), "cannot enter the disk's namespace")

    def fill(self, spare=0):
        """As another program would, with a file of its own."""
        with (self.view / "filler").open("ab", buffering=0) as filler:
            # If others write meanwhile, this takes what they leave.
            filler.write(bytes(shutil.disk_usage(self.view).free - spare))

    def make_room(self):
        (self.view / "filler").unlink()


@contextlib.contextmanager
def small_disk(path, size):
    """It ends with its holder, which ends when its input does."""
    path.mkdir()
    if not shutil.which("unshare"):
        pytest.skip("a really full disk needs unshare")
    command = ["unshare", "--mount", "sh", "-c", MOUNT, "sh", str(size), path]
    with subprocess.Popen(command, stdin=subprocess.PIPE, stdout=subprocess.PIPE) as holder:
        if not holder.stdout.readline():
            pytest.skip("a really full disk needs the right to mount a tmpfs in a new namespace")
        yield SmallDisk(path, holder.pid)
