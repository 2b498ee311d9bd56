"""Readers that leave, signals, full disks and missing homes."""

import os
import signal
import subprocess
import sys

import pytest

from tests.codex_lines import codex_run, opening, thread_id
from tests.driving import COMMAND, annotations, report_total, shimpipe

pytestmark = pytest.mark.skipif(sys.platform != "linux", reason="uses signals and /dev/full")
PIPES = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE, "stderr": subprocess.PIPE}
QUIET_LINE = b'{"type":"item.completed","item":{"text":"' + b"x" * 1000 + b'"}}\n'


def counted():
    return report_total()["tokens"]["input_tokens"]


def test_a_closed_stdout_ends_quietly_with_the_ledger_saved():
    with subprocess.Popen([*COMMAND, "--fresh"], 0, **PIPES) as process:
        process.stdout.close()
        process.stdin.write(codex_run(700))
        assert (process.stderr.read(), process.wait()) == (b"", 0)
    assert counted() == 700


def test_head_gets_its_line(tmp_path):
    (tmp_path / "in").write_bytes(opening() + QUIET_LINE * 5000 + codex_run(700))
    script = ["bash", "-o", "pipefail", "-c", '"$@" | head -1', "bash", *COMMAND, tmp_path / "in"]
    done = subprocess.run(script, capture_output=True, timeout=60, check=True)
    assert (done.stdout, done.stderr) == (opening().splitlines(keepends=True)[0], b"")


@pytest.mark.parametrize("number", [signal.SIGINT, signal.SIGTERM])
def test_a_signal_ends_quietly_with_the_ledger_saved(number):
    def unignored():
        signal.signal(signal.SIGINT, signal.SIG_DFL)

    with subprocess.Popen([*COMMAND, "--fresh"], 0, preexec_fn=unignored, **PIPES) as process:
        process.stdin.write(codex_run(700))
        for _ in range(3):
            process.stdout.readline()
        process.send_signal(number)
        assert (process.stderr.read(), process.wait()) == (b"", 128 + number)
    assert counted() == 700


def test_a_slow_reader_of_a_non_blocking_pipe_gets_every_byte(tmp_path):
    stream = opening() + QUIET_LINE * 600
    (tmp_path / "in").write_bytes(stream + codex_run(700).removeprefix(opening()))
    reading, writing = os.pipe()
    os.set_blocking(writing, False)
    with subprocess.Popen([*COMMAND, "--fresh", "--quiet", tmp_path / "in"], stdout=writing):
        os.close(writing)
        output = b"".join(iter(lambda: os.read(reading, 61), b""))
    os.close(reading)
    assert output.startswith(stream)
    assert annotations(output)[0]["tokens"]["input_tokens"] == 700


def test_a_full_disk_under_stdout_is_an_error():
    with open("/dev/full", "wb") as full:
        done = subprocess.run(
            COMMAND, input=codex_run(700), stdout=full, stderr=subprocess.PIPE, check=False
        )
    assert done.returncode == 1
    assert done.stderr == b"shimpipe: cannot write the output: No space left on device\n"


def test_a_full_or_closed_stderr_does_not_harm_the_stream():
    for redirection in ("2>/dev/full", "2>&-"):
        script = ["sh", "-c", f'"$@" {redirection}', "sh", *COMMAND, "--fresh"]
        done = subprocess.run(script, input=codex_run(700), capture_output=True, check=True)
        assert len(done.stdout.splitlines()) == 3
    assert counted() == 700


def test_a_ledger_whose_disk_fills_keeps_the_stream_and_its_baselines():
    import resource

    def small_disk():
        resource.setrlimit(resource.RLIMIT_FSIZE, (200_000, 200_000))

    threads = [thread_id(number) for number in range(1500)]
    stream = b"".join(codex_run(total, thread=one) for total in (100, 130) for one in threads)
    done = subprocess.run(
        [*COMMAND, "--fresh"], input=stream, capture_output=True, preexec_fn=small_disk, check=True
    )
    increments = [one["tokens"]["input_tokens"] for one in annotations(done.stdout)]
    assert increments == [100] * 1500 + [30] * 1500
    assert done.stderr.count(b"Metering in memory") == 1


def test_a_home_that_cannot_be_written_warns_once():
    ran = shimpipe("--fresh", stdin=codex_run(700) + codex_run(900), env={"HOME": "/dev/null"})
    assert [one["tokens"]["input_tokens"] for one in ran.annotations] == [700, 200]
    assert (ran.code, ran.stderr.count("Metering in memory")) == (0, 1)


def test_with_no_home_at_all_nothing_is_written_to_the_working_folder(tmp_path, monkeypatch):
    """As in a container that runs under a user id with no entry in /etc/passwd."""
    monkeypatch.delenv("HOME")
    (folder := tmp_path / "project").mkdir()
    program = "import pwd, shimpipe.cli; pwd.getpwuid = {}.__getitem__; shimpipe.cli.console()"
    done = subprocess.run(
        [sys.executable, "-c", program, "--fresh"],
        input=codex_run(700),
        capture_output=True,
        cwd=folder,
        check=True,
    )
    assert annotations(done.stdout)[0]["tokens"]["input_tokens"] == 700
    assert (done.stderr.count(b"Metering in memory"), list(folder.iterdir())) == (1, [])


def test_a_summary_that_cannot_be_written_fails_after_the_stream_has_passed():
    ran = shimpipe("--fresh", "--summary", "/dev/full", stdin=codex_run(700))
    assert (ran.code, len(ran.annotations)) == (1, 1)
    assert "No space left" in ran.stderr


def test_the_summary_never_overwrites_an_input(tmp_path):
    (path := tmp_path / "saved").write_bytes(codex_run(700))
    ran = shimpipe("--summary", path, path)
    assert (ran.code, ran.stdout, path.read_bytes()) == (2, b"", codex_run(700))
    assert "would overwrite" in ran.stderr


def test_a_command_after_an_option_is_told_its_place():
    assert "the command comes first" in shimpipe("--quiet", "report").stderr


@pytest.mark.parametrize("start", [b"\x1f\x8b\x08\0", b"\x28\xb5\x2f\xfd"], ids=["gzip", "zstd"])
def test_a_compressed_input_is_named_as_such(start):
    ran = shimpipe(stdin=start + b"...")
    assert (ran.stdout, "is compressed" in ran.stderr) == (start + b"...", True)
