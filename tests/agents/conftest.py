import pytest


@pytest.fixture(autouse=True)
def records_never_catch_up(monkeypatch):
    """Nothing writes to them while these tests read, so waiting would only take time."""
    monkeypatch.setattr("shimpipe.records.follower.LAG_SECONDS", 0)
