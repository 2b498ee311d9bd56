"""A PATH with fake agents on it, and the processes that a test starts there."""

import json
import os
import shlex
import subprocess
import sys
import time
from contextlib import suppress
from pathlib import Path

import psutil

from tests.driving import COMMAND, ROOT, Ran

CODEX = ("codex", "exec", "--json", "hello")
CLAUDE = ("claude", "-p", "--output-format", "stream-json", "--verbose", "hello")
PATIENCE_SECONDS = 60
# A fake agent starts faster than the filter, which a real one does not.
PIPED = (
    "(until [ -e ledger.db ]; do sleep 0.01; done; codex exec --json hello) "
    "| shimpipe --state ledger.db"
)


def wait_for(condition):
    deadline = time.monotonic() + PATIENCE_SECONDS
    while not (result := condition()):
        assert time.monotonic() < deadline, "the condition never held"
        time.sleep(0.01)
    return result


def is_alive(pid):
    try:
        return psutil.Process(pid).status() != psutil.STATUS_ZOMBIE
    except psutil.NoSuchProcess:
        return False


class Job:
    """In a session of its own, so that it has no terminal. Its output goes to files."""

    def __init__(self, command, stem, **more):
        self._out, self._err = stem.with_suffix(".out"), stem.with_suffix(".err")
        with self._out.open("wb") as out, self._err.open("wb") as err:
            streams = {"stdin": subprocess.DEVNULL, "stdout": out, "stderr": err}
            self.process = subprocess.Popen(command, start_new_session=True, **streams | more)

    @property
    def stderr(self):
        return self._err.read_text()

    def result(self):
        code = self.process.wait(PATIENCE_SECONDS)
        assert "Traceback" not in self.stderr, self.stderr
        return Ran(code, self._out.read_bytes(), self.stderr)


class Stage:
    def __init__(self, folder, monkeypatch):
        self.folder, self.jobs, self._monkeypatch = folder, [], monkeypatch
        self._log = folder / "agents.log"
        self._log.touch()
        (folder / "bin").mkdir()
        monkeypatch.setenv("PATH", f"{folder / 'bin'}{os.pathsep}{os.environ['PATH']}")
        monkeypatch.chdir(folder)
        monkeypatch.setenv("PYTHONPATH", str(ROOT))
        monkeypatch.setenv("AGENT_LOG", str(self._log))
        agent = [sys.executable, "-S", str(Path(__file__).with_name("fake_agent.py"))]
        for name in ("codex", "claude"):
            self.install(name, f'exec {shlex.join([*agent, name])} "$@"')
        for name in ("gemini", "opencode", "copilot"):  # never the real ones
            self.install(name, "echo All done.")
        self.install("shimpipe", f'exec {shlex.join(COMMAND)} "$@"')

    def install(self, name, script):
        path = self.folder / "bin" / name
        path.write_text(f"#!/bin/sh\n{script}\n")
        path.chmod(0o755)

    def plan(self, **fields):
        self._monkeypatch.setenv("AGENT_PLAN", json.dumps(fields))

    def start(self, *command, **more):
        stem = self.folder / f"job{len(self.jobs)}"
        self.jobs.append(Job([*map(str, command)], stem, **more))
        return self.jobs[-1]

    def start_run(self, *options, command=CODEX):
        return self.start(*COMMAND, "run", *options, "--", *command)

    def run(self, *options, command=CODEX):
        return self.start_run(*options, command=command).result()

    def pids(self, word):
        """Of the processes that logged this word."""
        lines = map(str.split, self._log.read_text().splitlines())
        return [int(pid) for pid, said in lines if said == word]

    def survivors(self):
        return [pid for pid in self.pids("started") + self.pids("tool") if is_alive(pid)]

    def let_go(self):
        """Agents that hang end their turn."""
        Path(f"{self._log}.go").touch()

    def clear(self):
        for job in self.jobs:
            job.process.kill()
            job.process.wait()
        for pid in self.survivors():
            with suppress(psutil.Error):
                psutil.Process(pid).kill()
