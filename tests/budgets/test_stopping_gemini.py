import os
import sys

from tests.codex_lines import codex_run
from tests.driving import shimpipe

AGENT = """\
import os, signal, sys, time
signal.signal(signal.SIGINT, lambda *_: os.write(2, b"interrupted\\n") and os._exit(0))
os.write(1, open(sys.argv[1], "rb").read())
time.sleep(30)
"""


def test_gemini_is_killed_at_a_breach_since_an_interrupt_would_undo_its_turn(tmp_path):
    (tmp_path / "node").symlink_to(os.path.realpath(sys.executable))
    (tmp_path / "events").write_bytes(codex_run(2000, 200))
    interrupted = {}
    for name in ("gemini", "other"):
        (tmp_path / name).write_text(AGENT)
        command = [tmp_path / "node", "-S", tmp_path / name, tmp_path / "events"]
        ran = shimpipe("run", "--no-state", "--fresh", "--max-tokens", "1k", "--", *command)
        interrupted[name] = (ran.code, "interrupted" in ran.stderr)
    assert interrupted == {"gemini": (3, False), "other": (3, True)}
