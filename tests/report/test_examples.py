import pytest

from tests import manual
from tests.report.transcripts import install

PAGE = "docs/reports.md"
EXAMPLES = [pair for block in manual.blocks(PAGE, "console") for pair in block.transcript()]


@pytest.mark.parametrize(("command", "output"), EXAMPLES, ids=[pair[0] for pair in EXAMPLES])
def test_an_example_prints_what_the_page_shows(home, stage, monkeypatch, command, output):
    monkeypatch.delenv("SHIMPIPE_PRICES")
    monkeypatch.setenv("PYTHONIOENCODING", "utf-8")
    for case in ("codex/subagent", "claude/resume", "gemini/resume"):
        install(case, home)
    ran = stage.start("bash", "-o", "pipefail", "-c", command).result()
    assert (ran.code, ran.stdout.decode()) == (0, output)
