from functools import partial

import pytest

from tests.budgets import acme, in_process
from tests.budgets.stage import Stage


@pytest.fixture(autouse=True)
def prices(home, tmp_path, monkeypatch):
    monkeypatch.setenv("SHIMPIPE_PRICES", str(acme.price_table(tmp_path / "prices.json")))


@pytest.fixture
def call(capfdbinary):
    return partial(in_process.call, capfdbinary)


@pytest.fixture
def meter(call, tmp_path):
    """The filter, on a stream whose model is acme's unless `model` says otherwise."""

    def run(stream, *options, model=acme.MODEL):
        (path := tmp_path / "stream.jsonl").write_bytes(stream)
        return call(*(["--model", model] if model else []), *options, path)

    return run


@pytest.fixture
def stage(home, tmp_path, monkeypatch):
    stage = Stage(tmp_path, monkeypatch)
    yield stage
    stage.clear()
