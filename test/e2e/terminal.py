"""Runs the real binary on a pseudo-terminal, and keeps its screen with a terminal emulator."""

import contextlib
import fcntl
import os
import pty
import re
import select
import struct
import subprocess
import termios

import pyte
from harness import PATIENCE, TROUPE, environment, wait_until

UP, DOWN, LEFT = "\x1b[A", "\x1b[B", "\x1b[D"
CTRL_C, CTRL_D, CTRL_R, CTRL_U = "\x03", "\x04", "\x12", "\x15"


class Terminal:
    def __init__(self, *arguments, env=None, columns=100, rows=50, cwd=None):
        self._keyboard, self._device = pty.openpty()
        self.screen = pyte.Screen(columns, rows)
        self._emulator = pyte.ByteStream(self.screen)
        # Every byte that the program has written.
        self.output = b""
        self.resize(columns, rows)
        self.first_modes = self.modes()
        self.process = subprocess.Popen(
            # Keys become signals only on a controlling terminal.
            ["setsid", "--ctty", TROUPE, *map(str, arguments)],
            env=environment({"TERM": "xterm", "NO_COLOR": None, "LC_ALL": "C"} | (env or {})),
            stdin=self._device,
            stdout=self._device,
            stderr=self._device,
            cwd=cwd,
        )

    def __enter__(self):
        return self

    def __exit__(self, *_):
        self.process.kill()
        self.process.wait()
        print(self.text())  # pytest shows it if the test has failed.
        os.close(self._keyboard)
        os.close(self._device)

    def modes(self):
        return termios.tcgetattr(self._keyboard)

    def resize(self, columns, rows):
        self.screen.resize(rows, columns)
        fcntl.ioctl(self._keyboard, termios.TIOCSWINSZ, struct.pack("4H", rows, columns, 0, 0))

    def type(self, keys):
        os.write(self._keyboard, keys.encode())

    def lines(self):
        with contextlib.suppress(OSError):
            while select.select([self._keyboard], [], [], 0)[0]:
                piece = os.read(self._keyboard, 65536)
                self.output += piece
                self._emulator.feed(piece)
        return [line.rstrip() for line in self.screen.display]

    def text(self):
        return "\n".join(self.lines()).rstrip()

    def wait_for(self, pattern):
        """In the pattern, `\\Z` is the end of the last line that has text."""
        return wait_until(
            lambda: re.search(pattern, self.text(), re.MULTILINE), f"the screen shows {pattern}"
        )

    def run(self, line, prompt="test>"):
        """Types a line at the prompt, and returns the lines between it and the next prompt."""
        self.wait_for(rf"^{prompt}\Z")
        self.screen.reset()
        self.type(line + "\r")
        return self.wait_for(rf"\A.*\n((?:.*\n)*){prompt}\Z")[1].splitlines()

    def wait_exit(self):
        wait_until(lambda: self.lines() and self.process.poll() is not None, "it exits")
        self.lines()
        return self.process.wait(PATIENCE)
