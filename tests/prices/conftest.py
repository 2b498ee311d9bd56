import importlib.util
import os
from pathlib import Path

import pytest

from tests.prices import snapshot


@pytest.fixture(autouse=True)
def own_cache(tmp_path, monkeypatch):
    """No test reads the user's files, or can reach the default addresses."""
    monkeypatch.setenv("XDG_CACHE_HOME", str(tmp_path / "cache"))
    monkeypatch.setenv("no_proxy", "*")
    monkeypatch.delenv("SHIMPIPE_PRICES", raising=False)
    monkeypatch.setattr("shimpipe.price_refresh.URLS", ())


@pytest.fixture(scope="session")
def litellm_file() -> Path:
    """LiteLLM's whole file where there is one, else the trimmed snapshot."""
    if path := os.environ.get("LITELLM_PRICE_FILE"):
        return Path(path)
    if package := importlib.util.find_spec("litellm"):
        return Path(package.origin).with_name("model_prices_and_context_window_backup.json")
    return snapshot.FOLDER / "litellm.json"
