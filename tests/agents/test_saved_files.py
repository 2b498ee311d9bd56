"""Streams and records as shells, editors and other tools save them."""

import json
import re
from decimal import Decimal

import pytest

from shimpipe import PriceError
from shimpipe.price_files import load_table
from tests.agents.metering import metered, reported
from tests.agents.recordings import Recording
from tests.agents.respelling import documents
from tests.codex_lines import codex_run
from tests.driving import shimpipe

BOM = "\ufeff".encode()
COUNTS = rb'((?:[tT]okens|"input|"output|"prompt|"cached)": ?)(\d+)'
LINES = {
    "a byte order mark": lambda content: BOM + content,
    "CRLF": lambda content: content.replace(b"\n", b"\r\n"),
    "blank lines": lambda content: content.replace(b"\n", b"\n\n"),
    "no last line break": bytes.rstrip,
    "counts with a point": lambda content: re.sub(COUNTS, rb"\1\2.0", content),
    "counts as text": lambda content: re.sub(COUNTS, rb'\1"\2"', content),
}
DOCUMENTS = {
    "jq .": lambda content: indented(documents(content), 2),
    "jq --tab .": lambda content: indented(documents(content), "\t"),
    "jq -s .": lambda content: indented([flattened(content)], 2),
    "jq -sc .": lambda content: indented([flattened(content)], None),
}
STREAMS = ["codex/resume", "codex/app-server", "claude/resume", "claude/json", "gemini/resume"]
STREAMS += ["gemini/json", "opencode/resume"]
RECORDS = ["codex/resume", "claude/resume", "gemini/resume", "copilot/resume"]


def indented(values, indent):
    return "".join(json.dumps(value, indent=indent) + "\n" for value in values).encode()


def flattened(content):
    return [
        one for value in documents(content) for one in (value if type(value) is list else [value])
    ]


@pytest.mark.parametrize("form", LINES | DOCUMENTS)
@pytest.mark.parametrize("name", STREAMS)
def test_a_saved_stream_gives_the_figures_of_the_original(name, form):
    streams = [stream.rstrip() + b"\n" for stream in Recording(name).streams]
    saved = b"".join(map((LINES | DOCUMENTS)[form], streams))
    assert metered(saved, fresh=True).each == metered(*streams, fresh=True).each


@pytest.mark.parametrize("form", LINES)
@pytest.mark.parametrize("name", RECORDS)
def test_a_saved_record_gives_the_bill(name, form, home):
    (path,) = Recording(name).install(home)
    path.write_bytes(LINES[form](path.read_bytes()))
    assert metered(path.read_bytes()).total == reported() == Recording(name).bill()


@pytest.mark.parametrize("encoding", ["utf-16", "utf-16-be"])
def test_utf_16_from_powershell_passes_through_with_a_message_that_says_so(encoding):
    saved = Recording("codex/fresh").streams[0].decode().replace("\n", "\r\n").encode(encoding)
    ran = shimpipe(stdin=saved)
    assert (ran.code, ran.stdout) == (0, saved)
    assert "UTF-16" in ran.stderr


def test_a_utf_16_file_among_good_ones_is_not_passed_over_in_silence(home):
    (home / "good").write_bytes(Recording("claude/fresh").streams[0])
    (home / "wide").write_text(Recording("codex/fresh").streams[0].decode(), "utf-16")
    ran = shimpipe("--max-tokens", "1M", home / "good", home / "wide")
    assert ran.code == 4
    assert "UTF-16" in ran.stderr


def test_plain_text_passes_through_with_a_message_that_names_the_json_flags():
    text = b"OpenAI Codex v0.177.4\n--------\ncodex\nAll three checks pass.\ntokens used\n24,606\n"
    ran = shimpipe(stdin=text)
    assert (ran.code, ran.stdout) == (0, text)
    assert "codex exec --json" in ran.stderr


def price_file(home, encoding="utf-8", date="2027-01-02", long_above=200_000):
    rates = {"input_mtok": 1, "output_mtok": 4}
    standard = {**rates, "long_above": long_above, "long": rates}
    entry = {"source": "a quote", "checked": "2027-01-02", "periods": [{"standard": standard}]}
    table = {"version": "own", "date": date, "models": {"acme/coder": entry}}
    (home / "prices.json").write_text(json.dumps(table, indent=2), encoding, newline="\r\n")
    return str(home / "prices.json")


@pytest.mark.parametrize(
    "form",
    [{"encoding": "utf-8-sig"}, {"long_above": 200_000.0}, {"long_above": "200000"}],
    ids=str,
)
def test_a_saved_price_file_gives_its_prices(home, form):
    table = load_table(price_file(home, **form))
    result = metered(codex_run(100_000, 1000), fresh=True, model="acme/coder", table=table)
    assert result.usd == Decimal("0.104")


@pytest.mark.parametrize(
    ("form", "cause"),
    [({"encoding": "utf-16"}, "it is UTF-16"), ({"date": "02/01/2027"}, "date: .* 2027-01-31")],
)
def test_a_price_file_is_refused_with_the_cause(home, form, cause):
    with pytest.raises(PriceError, match=cause):
        load_table(price_file(home, **form))
