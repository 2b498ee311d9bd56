import os
from importlib.util import find_spec
from itertools import count

import pytest

from tests.ledger.ledgers import Ledger
from tests.ledger.server import Server, programs


@pytest.fixture(scope="session")
def server():
    if not (programs() and find_spec("psycopg")):
        give_up = pytest.fail if os.environ.get("REQUIRE_POSTGRES") else pytest.skip
        give_up("PostgreSQL or psycopg is not installed")
    with Server() as running:
        yield running


@pytest.fixture
def new_file(tmp_path):
    numbers = count()
    return lambda: Ledger(str(tmp_path / f"ledger{next(numbers)}.db"))


@pytest.fixture(params=["sqlite", "postgres"])
def new_ledger(request, new_file):
    if request.param == "sqlite":
        return new_file
    server = request.getfixturevalue("server")
    return lambda: Ledger(server.new_ledger())


@pytest.fixture
def ledger(new_ledger):
    return new_ledger()


@pytest.fixture
def shared(server):
    return Ledger(server.new_ledger())
