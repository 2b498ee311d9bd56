"""What must hold for any bytes, for each kind of input, and where to start from."""

import io
import json
import os
import re
import sqlite3
import tempfile
from contextlib import closing, redirect_stderr, suppress
from datetime import UTC, date
from pathlib import Path
from random import Random
from unittest.mock import patch
from zlib import crc32

from shimpipe import TokenUsage, amounts, cost_usd, dates, pinned_table
from shimpipe.accounting.valuation import valuer_for
from shimpipe.errors import ShimpipeError
from shimpipe.ledger.store import open_ledger
from shimpipe.ledger.transfer import export, merge, read_export
from shimpipe.price_files import load_table
from shimpipe.pricing.litellm import parse_document
from shimpipe.pricing.overlay import overlaid
from tests.agents.metering import Metering, full_report, metered, put
from tests.agents.recordings import RECORDINGS
from tests.driving import ROOT
from tests.fuzz.mutation import encoded

DAY = date(2027, 1, 2)
NEXT_FILE = b"\n=====\n"
# Most lines of a recording hold nothing to count, and damage to them would be wasted.
BULK = re.compile(
    rb'(?m)^.*"type":"(?:api-request|attachment|world_state|'
    rb"session\.background|tool\.|model\.|system\.message).*\n"
)
TABLES = {
    "session": "id, parent_id, directory, time_created",
    "message": "id, session_id, time_created, data",
    "part": "id, message_id, session_id, time_created, time_updated, data",
}


def streams(data):
    """Any chunking gives the same bytes back, and the annotations add up to the summary."""
    cut = Random(crc32(data)).randrange(len(data) + 1)
    result = Metering(data[:cut], data[cut:])
    assert b"shimpipe" in data or result.passed_on(data)
    tokens = sum((one.tokens for one in result.annotations), TokenUsage())
    assert tokens == result.summary.tokens
    assert metered(data, annotate_all=True).summary.tokens == tokens
    for one in result.annotations:
        assert one.increment_known or (one.cost is None and not one.complete)
        if one.increment_known:
            assert sum((row.tokens for row in one.by_model), TokenUsage()) == one.tokens


def records(data):
    """A stream, then record files that each begin with their path below the home folder."""
    stream, *files = data.split(NEXT_FILE)
    with tempfile.TemporaryDirectory() as home, patch.dict(os.environ, {"HOME": home}, clear=True):
        for name, _, content in (file.partition(b"\n") for file in files):
            if name in RECORD_NAMES:
                put(Path(home, name.decode()), content)
        meter_and_report(stream)


def database(data):
    """A stream, then rows of opencode's tables as JSON arrays that begin with the table."""
    stream, _, rows = data.partition(NEXT_FILE)
    with tempfile.TemporaryDirectory() as home, patch.dict(os.environ, {"HOME": home}, clear=True):
        path = put(Path(home, ".local/share/opencode/opencode.db"), b"")
        with closing(sqlite3.connect(path)) as db, db:
            db.execute("PRAGMA synchronous = off")
            for table, columns in TABLES.items():
                db.execute(f"CREATE TABLE {table} ({columns})")
            for line in rows.splitlines():
                with suppress(Exception):  # no row that SQLite could hold
                    table, *cells = json.loads(line)
                    cells = [json.dumps(one) if isinstance(one, dict) else one for one in cells]
                    marks = re.sub(r"\w+", "?", TABLES[table])
                    db.execute(f"INSERT INTO {table} VALUES ({marks})", cells)
        meter_and_report(stream)


def meter_and_report(stream):
    with patch("shimpipe.records.follower.LAG_SECONDS", 0):  # nothing more will be written
        result = metered(stream, records=True)
    assert b"shimpipe" in stream or result.passed_on(stream)
    with redirect_stderr(io.StringIO()):
        assert full_report("--no-state")["total"]["tokens"]["input_tokens"] >= 0


def prices(data):
    """A table is refused with a message, or gives prices that are finite and not negative."""
    with suppress(ShimpipeError):
        overlaid(pinned_table(), parse_document(data, DAY), DAY)
    with tempfile.TemporaryDirectory() as folder:
        try:
            table = load_table(str(put(Path(folder, "prices.json"), data)))
        except ShimpipeError:
            return
    tokens = TokenUsage(10**6, 10, 10, 5, 100, 10)
    for name in table.own_keys:
        for speed, region in (("standard", None), ("fast", "us")):
            usd = cost_usd(
                name, tokens, prompt_tokens=10**6, speed=speed, region=region, table=table
            )
            assert usd is None or (usd.is_finite() and usd >= 0)


def imports(data):
    """An export is refused with a message, or makes a ledger that can be reported on."""
    valuer = valuer_for(pinned_table())
    try:
        facts = list(read_export("export", io.BytesIO(data), valuer.tariffs))
    except ShimpipeError:
        return
    with tempfile.TemporaryDirectory() as folder:
        with closing(open_ledger(place := os.path.join(folder, "ledger.db"))) as ledger:
            merge(ledger, valuer, iter(facts))
        with redirect_stderr(io.StringIO()):
            total = full_report("--state", place, "--no-records", "--by", "day,model")["total"]
    assert total["tokens"]["input_tokens"] >= 0


def typed(data):
    """An amount, date or time zone is refused with a message, or is usable."""
    text = os.fsdecode(data.replace(b"\0", b""))
    for parse in (amounts.parse_count, amounts.parse_usd, amounts.parse_percent):
        with suppress(ShimpipeError):
            assert 0 <= parse(text) <= amounts.LARGEST
    with suppress(ShimpipeError):
        assert TokenUsage(1).weighted_total(amounts.parse_weights(text)) >= 0
    with suppress(ShimpipeError):
        assert dates.start_of(dates.parse_date(text, DAY), UTC, days_later=1) < 2**62
    with suppress(ShimpipeError):
        assert dates.start_of(DAY, dates.parse_zone(text)) > 0


def record_files(recording):
    """By their paths below the home folder."""
    paths = [path for path in recording.record_files if path.suffix == ".jsonl"]
    return {os.fsencode(path.relative_to(recording.home)): path.read_bytes() for path in paths}


RECORD_NAMES = {name for recording in RECORDINGS for name in record_files(recording)}


def stream_seeds():
    for recording in RECORDINGS:
        for content in (b"".join(recording.streams), *record_files(recording).values()):
            yield BULK.sub(b"", content)


def record_seeds():
    for recording in RECORDINGS:
        files = map(b"\n".join, record_files(recording).items())
        yield BULK.sub(b"", NEXT_FILE.join([b"".join(recording.streams), *files]))


def database_seeds():
    for recording in RECORDINGS:
        for path in (path for path in recording.record_files if path.suffix == ".db"):
            with closing(sqlite3.connect(f"{path.as_uri()}?immutable=1", uri=True)) as db:
                rows = [
                    [table, *row[:-1], row[-1] if table == "session" else json.loads(row[-1])]
                    for table, columns in TABLES.items()
                    for row in db.execute(f"SELECT {columns} FROM {table}")
                ]
            yield b"".join(recording.streams) + NEXT_FILE + b"\n".join(map(encoded, rows))


def price_seeds():
    for key, entry in list(pinned_table().to_dict()["models"].items())[::8]:
        table = {"version": "own", "date": str(DAY), "models": {key: entry}, "aliases": {"a": key}}
        yield encoded(table)
    rows = json.loads((ROOT / "tests/prices/snapshots/litellm.json").read_bytes())
    yield from (encoded(dict([row])) for row in list(rows.items())[::12])


def import_seeds():
    for recording in RECORDINGS:
        with tempfile.TemporaryDirectory() as folder:
            place = os.path.join(folder, "ledger.db")
            stream = b"".join(recording.streams)
            with patch.dict(os.environ, {"HOME": str(recording.home)}, clear=True):
                metered(stream, state=place, records=True, labels={"job": "a"})
            with closing(open_ledger(place)) as ledger:
                yield b"".join(export(ledger, ledger.facts.batches()))


def typed_seeds():
    text = "200k|1.5M|1_000|$2.50|80%|1e6|output=5,uncached=1|1,2,3,4,5,6|7d|2027-01-31"
    return f"{text}|3rd Jan 2027|Europe/Paris|+02:00".encode().split(b"|")


TARGETS = {
    "streams": (streams, stream_seeds),
    "records": (records, record_seeds),
    "database": (database, database_seeds),
    "prices": (prices, price_seeds),
    "imports": (imports, import_seeds),
    "typed": (typed, typed_seeds),
}
