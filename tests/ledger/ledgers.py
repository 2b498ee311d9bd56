"""A ledger as the tests use it. In this process where it can be, since psycopg is slow to load."""

import io
import json
import os
import shutil
import sqlite3
import subprocess
import tempfile
from contextlib import closing, contextmanager, redirect_stderr, redirect_stdout
from decimal import Decimal
from pathlib import Path

from shimpipe import Meter, cli
from tests.driving import COMMAND, GOLDEN, Ran, annotations, shimpipe

FROZEN = Path(__file__).with_name("format-1")
MODEL = "gpt-6.2-sol"
TABLES = (
    "shimpipe_meta",
    "shimpipe_facts",
    "shimpipe_keys",
    "shimpipe_tariffs",
    "shimpipe_files",
    "shimpipe_totals",
)


def call(*arguments):
    """A command that reads no stream."""
    stderr, real_stdout = io.StringIO(), os.dup(1)
    with tempfile.TemporaryFile("w+", encoding="utf-8") as stdout:
        os.dup2(stdout.fileno(), 1)  # some commands write to the descriptor
        try:
            with redirect_stdout(stdout), redirect_stderr(stderr):
                code = cli.main(list(map(str, arguments)))
        finally:
            os.dup2(real_stdout, 1)
            os.close(real_stdout)
        stdout.seek(0)
        return Ran(code, stdout.buffer.read(), stderr.getvalue())


class Ledger:
    def __init__(self, state):
        self.state = state

    def meter(self, **options):
        return Meter(state=self.state, **{"model": MODEL, **options})

    def feed(self, stream, **options):
        """Gives the annotations."""
        meter = self.meter(**options)
        return annotations(meter.feed(stream).output + meter.finish().output)

    def filter(self, stream, *options):
        return shimpipe("--state", self.state, "--model", MODEL, *options, stdin=stream)

    def start(self, *options, **pipes):
        pipes = dict.fromkeys(("stdin", "stdout", "stderr"), subprocess.PIPE) | pipes
        command = [*COMMAND, "--state", self.state, "--model", MODEL, *map(str, options)]
        return subprocess.Popen(command, **pipes)

    def call(self, *arguments):
        return call(*arguments, "--state", self.state)

    def succeed(self, *arguments):
        ran = self.call(*arguments)
        assert ran.code == 0, ran.stderr
        return ran

    def export(self, *options):
        return self.succeed("ledger", "export", "--tz", "utc", *options).stdout

    def forget(self, *options):
        return self.succeed("ledger", "forget", "--tz", "utc", *options).stdout.decode()

    def merge(self, *exports):
        with tempfile.TemporaryDirectory() as folder:
            paths = [Path(folder, f"{number}.jsonl") for number in range(1, len(exports) + 1)]
            for path, export in zip(paths, exports, strict=True):
                path.write_bytes(export)
            return self.call("ledger", "import", *paths)

    def report(self, *options):
        return self.succeed("report", "--format", "json", "--tz", "utc", *options).json

    def total(self):
        return self.report("--no-records")["total"]

    def used(self):
        """Input tokens and turns."""
        tokens = self.total()["tokens"]
        return tokens["input_tokens"], tokens["turns"]

    def pool(self, name):
        tokens = self.call("check", "--budget", name, "--format", "json").json["tokens"]
        return tokens["input_tokens"], tokens["turns"]

    @contextmanager
    def connection(self):
        """Straight to the database."""
        if "://" in self.state:
            import psycopg

            connection = psycopg.connect(self.state, autocommit=True)
        else:
            connection = sqlite3.connect(self.state, isolation_level=None)
        with closing(connection):
            yield connection

    def sql(self, statement):
        with self.connection() as connection:
            cursor = connection.execute(statement)
            return cursor.fetchall() if cursor.description else []

    def contents(self):
        with self.connection() as connection:
            return {name: sorted(connection.execute(f"SELECT * FROM {name}")) for name in TABLES}


def runs(case):
    found = json.loads((GOLDEN / case / "runs.json").read_bytes(), parse_float=Decimal)
    return [{**run, "stream": (GOLDEN / case / run["stream"]).read_bytes()} for run in found]


def billed(*cases):
    """Input tokens, output tokens and dollars."""
    bill = [request for case in cases for run in runs(case) for request in run["bill"]]
    return tuple(
        sum(one[name] for one in bill) for name in ("input_tokens", "output_tokens", "usd")
    )


def as_billed(total):
    tokens = total["tokens"]
    return tokens["input_tokens"], tokens["output_tokens"], total["cost"]["total_usd"]


def add_records(home, *cases):
    for case in cases:
        shutil.copytree(GOLDEN / case / "home", home, dirs_exist_ok=True)


def entries(export):
    lines = map(json.loads, export.splitlines())
    return [line for line in lines if line["kind"] in ("request", "turn", "tally")]


def increments(shown):
    return [annotation["tokens"]["input_tokens"] for annotation in shown]
