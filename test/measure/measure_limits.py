"""Measures the time and the memory that each limit takes to refuse its worst request."""

import re
import tempfile
import time
from pathlib import Path

from excesses import EXCESSES, capped_node
from measuring import logs_only_on_failure, say


def peak_bytes(process_folder):
    return 1024 * int(re.search(r"VmHWM:\s*(\d+)", (process_folder / "status").read_text())[1])


def main():
    with (
        logs_only_on_failure(),
        tempfile.TemporaryDirectory() as folder,
        capped_node(Path(folder)) as node,
    ):
        process = Path("/proc", str(node.process.pid))
        for name, excess in EXCESSES.items():
            body = excess.body()
            # This starts the peak anew.
            (process / "clear_refs").write_text("5")
            began = time.monotonic()
            status = node.post(excess.path, body, excess.headers).status
            seconds = time.monotonic() - began
            say(f"{name}: {status} in {seconds:.2f} s, at {peak_bytes(process) / 1e6:.0f} MB")


if __name__ == "__main__":
    main()
