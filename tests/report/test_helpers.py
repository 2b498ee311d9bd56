"""A scan that is shared between processes."""

import json
import multiprocessing
import os
import subprocess
import sys

import pytest

from tests.report.transcripts import install, request, transcript

SCRIPT = """
import multiprocessing, os
from shimpipe import cli
from shimpipe.report import helpers

def refuse(_):
    raise BlockingIOError

multiprocessing.set_start_method({method!r})
helpers.SMALLEST_SHARE, helpers.MOST_PROCESSES = 1, 3
{mishap}
cli.console()
"""
needs_fork = pytest.mark.skipif(not sys.platform.startswith("linux"), reason="it forks")


def report(method="spawn", mishap=""):
    script = SCRIPT.format(method=method, mishap=mishap)
    command = [sys.executable, "-c", script, "report", "--format=json"]
    done = subprocess.run(command, capture_output=True, check=True)
    assert done.stderr == b""
    return json.loads(done.stdout)


@pytest.fixture
def output_tokens(home):
    shared = request()
    for _ in range(12):
        transcript(home, shared, request(), request())
    return 100 * (1 + 12 * 2)


@pytest.mark.parametrize("method", multiprocessing.get_all_start_methods())
def test_each_request_counts_once(output_tokens, method):
    assert report(method)["total"]["tokens"]["output_tokens"] == output_tokens


@needs_fork
@pytest.mark.parametrize(
    "mishap",
    [
        "helpers.perform = lambda *_, **__: os.kill(os.getpid(), 9)",
        "helpers.open_ledger = lambda *_, **__: 1 / 0",
        "multiprocessing.Process.start = refuse",
    ],
    ids=["killed", "failed", "not started"],
)
def test_what_a_helper_leaves_undone_is_done(output_tokens, mishap):
    total = report("fork", mishap)["total"]
    assert (total["tokens"]["output_tokens"], total["complete"]) == (output_tokens, True)


def test_every_unreadable_file_is_listed_whoever_met_it(home):
    wide = request().decode().encode("utf-16")
    paths = {str(transcript(home, wide * 2)) for _ in range(6)}
    install("gemini/json", home)
    [side_file] = home.glob(".gemini/tmp/*/.project_root")
    os.truncate(side_file, 129 << 20)
    paths.add(str(side_file))
    transcript(home, request() * 9999)  # so that the small files go to the helpers
    document = report()
    assert {one["path"] for one in document["unreadable_files"]} == paths
    assert not document["total"]["complete"]
