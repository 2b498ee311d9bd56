import os
import stat
import sys

import pytest

from tests.codex_lines import codex_run
from tests.driving import shimpipe
from tests.ledger.ledgers import Ledger, call


def path_of(*options):
    return call("ledger", "path", *options).stdout.decode()


def test_the_default_ledger_is_in_the_state_folder_and_asking_does_not_make_it(home):
    assert path_of() == f"{home / '.local' / 'state' / 'shimpipe' / 'ledger.db'}\n"
    assert not list(home.iterdir())


def test_the_option_outranks_its_variable_which_outranks_xdg(tmp_path, monkeypatch):
    monkeypatch.setenv("XDG_STATE_HOME", str(tmp_path))
    assert path_of() == f"{tmp_path / 'shimpipe' / 'ledger.db'}\n"
    monkeypatch.setenv("SHIMPIPE_STATE", str(tmp_path / "a=b.db"))
    assert path_of() == f"{tmp_path / 'a=b.db'}\n"
    monkeypatch.chdir(tmp_path)
    assert path_of("--state", "here.db") == f"{tmp_path / 'here.db'}\n"


def test_a_folder_stands_for_the_ledger_in_it(home):
    assert path_of("--state", "~") == f"{home / 'ledger.db'}\n"
    assert path_of("--state", "~/new/") == f"{home / 'new' / 'ledger.db'}\n"


@pytest.mark.parametrize(
    "state",
    [
        "mysql://127.0.0.1/usage",
        "postgresql+psycopg://127.0.0.1/usage",
        "postgresql:/127.0.0.1/usage",
        "host=127.0.0.1 dbname=usage",
        "Host=127.0.0.1;Database=usage",
    ],
)
def test_a_mistyped_server_does_not_become_a_file(state):
    ran = call("ledger", "path", "--state", state)
    assert ran.code == 2
    assert "a file's path or a postgresql:// URL" in ran.stderr


@pytest.mark.skipif(os.name != "posix", reason="file modes")
def test_the_ledger_and_its_log_are_private_whatever_the_umask(tmp_path):
    folder = tmp_path / "new"
    before = os.umask(0)
    try:
        with Ledger(str(folder / "ledger.db")).meter(fresh=True) as meter:
            meter.feed(codex_run(1000))
            modes = {path.name: stat.S_IMODE(path.stat().st_mode) for path in folder.iterdir()}
    finally:
        os.umask(before)
    assert modes == dict.fromkeys(["ledger.db", "ledger.db-shm", "ledger.db-wal"], 0o600)
    assert stat.S_IMODE(folder.stat().st_mode) == 0o700


def test_no_state_leaves_no_file(home):
    ran = shimpipe("--no-state", "--fresh", stdin=codex_run(1000))
    assert ran.annotations[0]["tokens"]["input_tokens"] == 1000
    assert not list(home.iterdir())


def test_without_psycopg_the_error_says_how_to_install_it(monkeypatch):
    monkeypatch.setitem(sys.modules, "psycopg", None)
    monkeypatch.delitem(sys.modules, "shimpipe.ledger.postgres", raising=False)
    ledger = Ledger("postgresql://127.0.0.1/usage")
    ran = ledger.call("ledger", "export")
    assert ran.code == 1
    assert "pip install '.[postgres]'" in ran.stderr
    with pytest.warns(UserWarning, match="`postgres` extra.*waits in"):
        assert ledger.feed(codex_run(1000), fresh=True)[0]["tokens"]["input_tokens"] == 1000
