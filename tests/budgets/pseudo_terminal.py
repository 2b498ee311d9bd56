"""A shell command on a terminal of its own, and what that terminal shows."""

import fcntl
import os
import re
import select
import signal
import struct
import subprocess
import sys
import termios
import time

TAKE_TERMINAL = (
    "import fcntl, os, sys, termios; fcntl.ioctl(0, termios.TIOCSCTTY, 0); "
    "os.execvp('bash', ['bash', '-c', sys.argv[1]])"
)
PATIENCE_SECONDS = 60


class Terminal:
    def __init__(self, script, columns=80, **variables):
        self._master, slave = os.openpty()
        self._received, self._deadline = b"", time.monotonic() + PATIENCE_SECONDS
        fcntl.ioctl(slave, termios.TIOCSWINSZ, struct.pack("4H", 24, columns, 0, 0))
        self.process = subprocess.Popen(
            [sys.executable, "-S", "-c", TAKE_TERMINAL, script],
            **dict.fromkeys(("stdin", "stdout", "stderr"), slave),
            env={**os.environ, "TERM": "xterm", "PYTHONIOENCODING": "utf-8", **variables},
            start_new_session=True,
        )
        os.close(slave)

    def __enter__(self):
        return self

    def __exit__(self, *failure):
        if self.process.poll() is None:
            os.killpg(self.process.pid, signal.SIGKILL)
        self.process.wait()
        os.close(self._master)

    @property
    def raw(self):
        return self._received.decode(errors="replace")

    @property
    def screen(self):
        """Its lines without colours, and without what has been erased."""
        lines = [re.split(r"\r\x1b\[2?K", line)[-1] for line in self.raw.split("\r\n")]
        return [re.sub(r"\x1b\[[?\d;]*[a-zA-Z]", "", line) for line in lines]

    def type(self, keys):
        os.write(self._master, keys)

    def wait_for(self, text):
        """Gives the line that shows it."""
        while not (found := [line for line in self.screen if text in line]):
            assert self._read(), self.raw
        return found[-1]

    def wait(self):
        while self._read():
            pass
        assert "Traceback" not in self.raw, self.raw
        return self.process.wait(PATIENCE_SECONDS)

    def _read(self):
        left = max(self._deadline - time.monotonic(), 0)
        assert left and select.select([self._master], [], [], left)[0], self.raw
        try:
            chunk = os.read(self._master, 1 << 16)
        except OSError:  # how Linux says that the other side has closed
            return False
        self._received += chunk
        return bool(chunk)
