"""A password never shows, however it is written. Each one here is made of XYZ and PLUGH."""

import sys

import pytest

from tests.codex_lines import codex_run
from tests.driving import shimpipe
from tests.ledger.ledgers import Ledger, call
from tests.ledger.server import free_port

# The host is always the query's, so that no misreading of a password sends us elsewhere.
AT = f"127.0.0.1/usage?hostaddr=127.0.0.1&port={free_port()}"
FORMS = [
    f"postgresql://me:XYZPLUGH@{AT}",
    f"POSTGRES://me:XYZ%40%2FPLUGH@{AT}",
    f"postgresql://me:XYZ@PLUGH@{AT}",
    f"postgresql://me@corp:XYZPLUGH@{AT}",
    f"postgresql://me:XYZ:#PLUGH@{AT}",
    f"postgresql://me:XYZ PLUGH@{AT}",
    f"postgresql://me:XYZ%PLUGH@{AT}",
    f"postgresql://me:XYZ%FFPLUGH@{AT}",
    f"postgresql://:XYZ\nPLUGH@{AT}",
    f"postgresql://me:XYZPLUGH@[{AT}",
    f"postgresql://{AT}&password=XYZPLUGH&user=me",
    f"postgresql://{AT}&password=XYZ&PLUGH",
    f"postgresql://{AT}&password=XYZ@PLUGH",
    f"postgresql://{AT}&pass%77ord=XYZPLUGH",
    f"postgresql://{AT}&sslpassword=XYZPLUGH",
    f"mysql://me:XYZPLUGH@{AT}",
    "host=127.0.0.1 password=XYZPLUGH",
    "password = 'XYZ PLUGH' host=127.0.0.1",
    "Host=127.0.0.1;Password=XYZPLUGH",
]
PRINT_STATE = [sys.executable, "-c", "import os; print(os.environ.get('SHIMPIPE_STATE'))"]


def shows_password(text):
    return "XYZ" in text.upper() or "PLUGH" in text.upper()


def said(ran):
    return ran.stdout.decode() + ran.stderr


@pytest.mark.parametrize("state", FORMS, ids=range(len(FORMS)))
@pytest.mark.parametrize("command", ["ledger path", "ledger export", "report", "check --budget b"])
def test_no_command_shows_a_password(command, state):
    text = said(call(*command.split(), "--state", state))
    assert text
    assert not shows_password(text)


def test_the_path_of_a_server_keeps_all_but_the_password():
    ran = call("ledger", "path", "--state", "postgresql://me:XYZ@db:5433/usage?sslmode=require")
    assert ran.stdout == b"postgresql://me:***@db:5433/usage?sslmode=require\n"


def test_a_password_with_a_slash_is_hidden_too():
    ran = call("ledger", "path", "--state", "postgresql://me:XYZ/PLUGH@db/usage")
    assert ran.stdout == b"postgresql://me:***@db/usage\n"


@pytest.mark.parametrize("before", ["", "check", "report", "ledger path", "ledger --state"])
def test_a_url_in_the_wrong_place_is_not_echoed_with_its_password(before):
    ran = shimpipe(*before.split(), FORMS[0])
    assert ran.code == 2
    assert not shows_password(said(ran))


def test_a_refused_password_is_in_no_summary_and_no_file(server, tmp_path):
    github = {name: str(tmp_path / name) for name in ("GITHUB_STEP_SUMMARY", "GITHUB_OUTPUT")}
    ran = shimpipe(
        *("--fresh", "--budget", "team", "--max-tokens", "1M", "--github"),
        *("--summary", tmp_path / "summary.json"),
        stdin=codex_run(1000),
        env={"SHIMPIPE_STATE": server.url(password="XYZPLUGH"), **github},
    )
    assert ran.code == 4
    assert "password authentication failed" in ran.stderr
    files = [path for path in tmp_path.rglob("*") if path.is_file()]
    assert len(files) == 4
    written = [path.name + path.read_text("latin-1") for path in files]
    assert not any("PLUGH" in text for text in [said(ran), *written])


def test_a_percent_encoded_password_logs_in(server):
    server.execute("CREATE ROLE encoded LOGIN PASSWORD 'XYZ@/%?PLUGH'")
    server.execute("CREATE SCHEMA AUTHORIZATION encoded")
    ledger = Ledger(server.url("encoded", "XYZ%40%2F%25%3FPLUGH"))
    empty = ledger.succeed("report")
    assert "Looked in" in empty.stderr
    assert not shows_password(said(empty))
    ledger.feed(codex_run(1000), fresh=True)
    assert ledger.used() == (1000, 1)


@pytest.mark.parametrize("form", [0, 10, 17])
def test_run_keeps_a_state_with_a_password_from_the_agent(form):
    ran = shimpipe("run", "--no-state", "--", *PRINT_STATE, env={"SHIMPIPE_STATE": FORMS[form]})
    assert ran.stdout.strip() == b"None"


def test_run_hands_on_a_state_without_a_password():
    state = f"postgresql://me@{AT}"
    ran = shimpipe("run", "--no-state", "--", *PRINT_STATE, env={"SHIMPIPE_STATE": state})
    assert ran.stdout.strip() == state.encode()
