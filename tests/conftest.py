import os

import pytest

OUTSIDE = ("SHIMPIPE_", "XDG_", "GITHUB_", "CODEX_HOME", "CLAUDE_CONFIG_DIR", "COPILOT_HOME")


@pytest.fixture(autouse=True)
def home(tmp_path, monkeypatch):
    """Every test has a home of its own, and so its own ledger and records."""
    for name in list(os.environ):
        if name.startswith(OUTSIDE) or name in ("GEMINI_CLI_HOME", "NO_COLOR", "COLUMNS"):
            monkeypatch.delenv(name)
    folder = tmp_path / "home"
    folder.mkdir()
    monkeypatch.setenv("HOME", str(folder))
    monkeypatch.setenv("USERPROFILE", str(folder))
    monkeypatch.setenv("TZ", "UTC")
    return folder
