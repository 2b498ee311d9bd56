"""docs/ledger.md, run with a fake agent. Each job has a home of its own, as on a new runner."""

import os
import shlex
import subprocess
import tempfile

import pytest

from tests import manual
from tests.codex_lines import codex_run
from tests.driving import COMMAND, ROOT, annotations
from tests.ledger.ledgers import increments
from tests.ledger.relay import Relay

PAGE = "docs/ledger.md"
pytestmark = pytest.mark.skipif(os.name != "posix", reason="the recipes are for sh")


@pytest.fixture(autouse=True)
def programs(tmp_path, monkeypatch):
    folder = tmp_path / "bin"
    folder.mkdir()
    scripts = {"shimpipe": f'exec {shlex.join(COMMAND)} "$@"', "codex": "exec cat stream"}
    for name, script in scripts.items():
        (folder / name).write_text(f"#!/bin/sh\n{script}\n")
        (folder / name).chmod(0o755)
    monkeypatch.setenv("PATH", f"{folder}{os.pathsep}{os.environ['PATH']}")


def job(script, folder, stream=b"", **variables):
    folder.mkdir(parents=True, exist_ok=True)
    (folder / "stream").write_bytes(stream)
    with tempfile.TemporaryDirectory() as home:
        environment = {**os.environ, "HOME": home, **variables}
        return subprocess.run(["sh", "-c", script], cwd=folder, env=environment).returncode


def recipes(heading):
    return [block.text for block in manual.blocks(PAGE, "sh", heading)]


def test_the_commands_print_what_is_shown():
    for command, output in manual.block(PAGE, "console").transcript():
        done = subprocess.run(["sh", "-c", command], cwd=ROOT, capture_output=True, text=True)
        assert (done.returncode, done.stdout, done.stderr) == (0, output, "")


def test_an_artifact_hands_on_the_baseline_and_the_pool_even_from_a_failed_job(tmp_path):
    each, _ = recipes("With an artifact")
    assert job(each, tmp_path, codex_run(1_500_000)) == 0
    assert job(each, tmp_path, codex_run(2_000_001)) == 3
    assert increments(annotations((tmp_path / "events.jsonl").read_bytes())) == [500_001]
    assert job(each, tmp_path, codex_run(2_000_002)) == 3
    assert (tmp_path / "events.jsonl").read_bytes() == b""


def test_a_last_job_judges_parallel_jobs_together(tmp_path):
    each, last = recipes("With an artifact")
    for name, verdict in (("one", 0), ("two", 3)):
        assert job(each, tmp_path / "jobs" / name, codex_run(1_500_000, thread=name)) == 0
        assert job(last, tmp_path) == verdict


def test_jobs_share_a_server_and_keep_what_they_could_not_deliver(server, shared, tmp_path):
    [each] = recipes("With PostgreSQL")
    assert job(each, tmp_path, codex_run(1_500_000), SHIMPIPE_STATE=shared.state) == 0
    assert job(each, tmp_path, codex_run(2_000_001), SHIMPIPE_STATE=shared.state) == 3
    with Relay(server, shared) as relay:
        relay.down = True
        settings = {"SHIMPIPE_STATE": relay.ledger.state, "SHIMPIPE_ON_UNKNOWN": "warn"}
        assert job(each, tmp_path, codex_run(99, thread="other"), **settings) == 0
    shared.merge((tmp_path / "undelivered.jsonl").read_bytes())
    assert shared.pool("nightly") == (2_000_100, 3)
