"""Plays runs with the real CLIs against the model server."""

import json
import os
import signal
import subprocess
import sys
import tempfile
import time
from decimal import Decimal

from tests.driving import COMMAND, ROOT
from tests.golden.bills import Metered
from tests.live import sandbox
from tests.live.model_server import ModelServer

RECORDS_SETTLE_SECONDS = 1.5


class Stage:
    """One scratch home and one model server."""

    def __init__(self, seed=0, name=""):
        cli, version = name.partition("/")[0], name.partition("@")[2]
        self.server = ModelServer(seed)
        self.env = sandbox.prepare_home(self.server.url, version and f"{cli}-{version}")
        self.env["PYTHONPATH"] = str(ROOT)

    def __enter__(self):
        return self

    def __exit__(self, *error):
        sandbox.end_strays()
        self.server.shutdown()
        self.server.server_close()

    def script(self, steps):
        self.server.steps, self.server.bill = list(steps), []

    def start(self, command, **options):
        options = {"stdin": subprocess.DEVNULL, **options}
        return subprocess.Popen(command, env=self.env, cwd=sandbox.PROJECT, **options)

    def play(self, run, options=None):
        """Pipes the run through shimpipe with these options, or with None through nothing."""
        self.script(run["steps"])
        piped = {"stdout": subprocess.PIPE, "stderr": subprocess.DEVNULL}
        with tempfile.NamedTemporaryFile() as stream, tempfile.TemporaryFile() as output:
            agent = self.start(run["command"], shell=True, start_new_session=True, **piped)
            with agent.stdout:
                tee = self.start(["tee", stream.name], stdin=agent.stdout, **piped)
            with tee.stdout:
                reader = ["cat"] if options is None else [*COMMAND, *options]
                meter = self.start(reader, stdin=tee.stdout, stdout=output, stderr=subprocess.PIPE)
            if "kill_after" in run:
                self._kill(agent, run["kill_after"])
            _, messages = meter.communicate(timeout=120)
            if meter.returncode:
                sys.stderr.buffer.write(messages)
            for process in (agent, tee):
                process.wait(timeout=120)
            output.seek(0)
            facts = {key: value for key, value in run.items() if key != "steps"}
            facts |= {"exit_code": agent.returncode, "bill": self.server.bill}
            return Metered(facts, stream.read(), output.read(), meter.returncode)

    def report(self, *options):
        command = [*COMMAND, "report", "--format", "json", *options]
        output, _ = self.start(command, stdout=subprocess.PIPE).communicate()
        return json.loads(output, parse_float=Decimal)["total"]

    def _kill(self, agent, requests):
        deadline = time.monotonic() + 60
        while len(self.server.bill) < requests and time.monotonic() < deadline:
            if agent.poll() is not None:
                return
            time.sleep(0.05)
        time.sleep(RECORDS_SETTLE_SECONDS)
        os.killpg(agent.pid, signal.SIGKILL)
