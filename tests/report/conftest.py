import pytest

from tests.budgets.conftest import call, meter, prices, stage

__all__ = ["call", "meter", "prices", "stage"]


@pytest.fixture
def report(call):
    def document(*options):
        ran = call("report", "--tz", "UTC", "--format", "json", *options)
        assert ran.code == 0, ran.stderr
        return ran.json

    return document


@pytest.fixture
def requests(report):
    """How many hand-made requests a report counts."""
    return lambda *options: report(*options)["total"]["tokens"]["output_tokens"] / 100


@pytest.fixture
def rows(report):
    """The number of hand-made requests in each row, in order."""

    def by(keys, *options):
        found = report("--by", keys, *options)["rows"]
        return [
            (*(row[key] for key in keys.split(",")), row["tokens"]["output_tokens"] / 100)
            for row in found
        ]

    return by


@pytest.fixture
def text(call):
    def printed(*options):
        ran = call("report", "--tz", "UTC", *options)
        assert ran.code == 0, ran.stderr
        return ran.stdout.decode()

    return printed


@pytest.fixture(autouse=True)
def plain_80_columns(home, monkeypatch):
    monkeypatch.setenv("COLUMNS", "80")
    for name in ("FORCE_COLOR", "TTY_COMPATIBLE"):
        monkeypatch.delenv(name, raising=False)
