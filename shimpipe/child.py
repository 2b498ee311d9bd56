"""The command that `run` wraps, and everything that it starts.

It stays in our process group: it keeps the terminal, and a runner that kills the group gets it.
"""

import os
import signal
import subprocess
import sys
import threading
import time
from contextlib import suppress
from types import FrameType
from typing import TYPE_CHECKING

from shimpipe.agents.launch import inspect

if TYPE_CHECKING:
    from psutil import Process

# An agent that is slow to exit keeps its request alive, and the request would be billed.
GRACE_SECONDS = 2.0
SIGNAL_GRACE_SECONDS = 5.0
PR_SET_CHILD_SUBREAPER = 36
FORWARDED = [
    getattr(signal, name) for name in ("SIGINT", "SIGTERM", "SIGHUP") if hasattr(signal, name)
]


class Child:
    def __init__(self, command: list[str], environment: dict[str, str]) -> None:
        self.signalled = 0
        self._stopper: threading.Thread | None = None
        self._deadline = float("inf")
        self._known: set[Process] = set()
        self._process: subprocess.Popen[bytes] | None = None
        self._bystanders = _inherited_processes()
        _adopt_orphans()
        for number in FORWARDED:
            if number == signal.SIGINT or signal.getsignal(number) != signal.SIG_IGN:
                signal.signal(number, self._forward)
        if sys.platform == "win32":  # where npm installs a CLI as a .cmd file
            import shutil

            command = [shutil.which(command[0]) or command[0], *command[1:]]
        self._process = subprocess.Popen(
            command, 0, stdout=subprocess.PIPE, env=environment, close_fds=False
        )
        assert self._process.stdout is not None
        self.output = self._process.stdout.fileno()
        if self.signalled:
            self._process.send_signal(self.signalled)

    def stop(self) -> None:
        """Interrupts it so that it can be resumed, then kills whatever is left."""
        self._stop_in_background(signal.SIGINT, GRACE_SECONDS)

    def wait(self) -> int:
        assert self._process is not None
        status = self._process.wait()
        if self._stopper is not None:
            self._stopper.join()
        return 128 - status if status < 0 else status

    def reap_orphans(self) -> None:
        """Those that we adopted, and that have ended."""
        if sys.platform == "linux" and self._process is not None:
            with suppress(ChildProcessError):
                flags = os.WEXITED | os.WNOHANG | os.WNOWAIT
                while (
                    ended := os.waitid(os.P_ALL, 0, flags)
                ) and ended.si_pid != self._process.pid:
                    os.waitpid(ended.si_pid, 0)

    def _forward(self, number: int, frame: FrameType | None) -> None:
        self.signalled = number
        if self._process is None:
            return
        if number == signal.SIGINT and _in_foreground():
            self._stop_in_background(None, None)  # the terminal has told the whole group
        elif self._stopper is None:
            self._stop_in_background(
                number, None if number == signal.SIGINT else SIGNAL_GRACE_SECONDS
            )
        else:
            _send(self._descendants(), number)

    def _stop_in_background(self, number: int | None, grace: float | None) -> None:
        if grace is not None:
            self._deadline = min(self._deadline, time.monotonic() + grace)
        if self._stopper is None:
            self._stopper = threading.Thread(target=self._see_out, args=(number,), daemon=True)
            self._stopper.start()
        elif number is not None:
            _send(self._descendants(), number)

    def _see_out(self, number: int | None) -> None:
        """Shell tools run in sessions of their own, so each process is told by itself."""
        assert self._process is not None
        told = self._descendants()
        if number is not None:
            _send(told, number, keep_work=not self.signalled)
        while alive := self._descendants():
            if self._process.poll() is not None:  # its helpers get a moment to save their work
                self._deadline = min(self._deadline, time.monotonic() + 0.5)
            if time.monotonic() > self._deadline + SIGNAL_GRACE_SECONDS:
                return  # not ours to kill
            if time.monotonic() > self._deadline:
                _send(alive, None)
            elif not self.signalled:  # a script may go on to start its next agent
                _send(alive - told, None)
            time.sleep(0.01)

    def _descendants(self) -> "set[Process]":
        import psutil

        found = {*psutil.Process().children(True)}
        for bystander in list(self._bystanders):
            with suppress(psutil.Error):
                self._bystanders.update(bystander.children(True))
        self._known = {one for one in (self._known | found) - self._bystanders if _runs(one)}
        return set(self._known)


def _inherited_processes() -> "set[Process]":
    """A shell hands on its jobs when it becomes us, as with `exec` or `> >(tee log)`."""
    if sys.platform == "win32":
        return set()
    try:
        os.waitpid(-1, os.WNOHANG)
    except ChildProcessError:  # as is usual, and saves importing psutil
        return set()
    import psutil

    return {*psutil.Process().children(True)}


def _runs(process: "Process") -> bool:
    import psutil

    try:
        return process.is_running() and process.status() != psutil.STATUS_ZOMBIE
    except psutil.Error:
        return False


def _forgets_if_interrupted(process: "Process") -> bool:
    """Interrupted in a request, Gemini CLI undoes its whole turn. Killed, it keeps it."""
    import psutil

    try:
        words = [word for word in process.cmdline() if not word.startswith("-")]
    except psutil.Error:
        return False
    in_node = bool(words) and os.path.basename(words[0]).startswith(("node", "bun"))
    return any(inspect([word]).provider == "gemini" for word in words[: 1 + in_node])


def _send(processes: "set[Process]", number: int | None, keep_work: bool = False) -> None:
    """None kills. Parents go first, so that a script does not react to its child's end."""
    import psutil

    for process in sorted(processes, key=lambda one: (one.create_time(), one.pid)):
        with suppress(psutil.Error):
            forgets = keep_work and _forgets_if_interrupted(process)
            if number is None or forgets or sys.platform == "win32":
                process.kill()
            else:
                process.send_signal(number)


def _adopt_orphans() -> None:
    """On Linux, a descendant whose parent has ended stays our descendant."""
    if sys.platform == "linux":
        import ctypes

        ctypes.CDLL(None).prctl(PR_SET_CHILD_SUBREAPER, 1, 0, 0, 0)


def _in_foreground() -> bool:
    if sys.platform == "win32":
        return True
    try:
        with open("/dev/tty", "rb", 0) as terminal:
            return os.tcgetpgrp(terminal.fileno()) == os.getpgrp()
    except OSError:
        return False
