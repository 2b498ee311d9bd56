"""`shimpipe ledger path|export|import|forget`"""

import os
import sys
import tempfile
from argparse import Namespace
from contextlib import closing
from functools import partial

from msgspec import json

from shimpipe.accounting.book import FOREVER
from shimpipe.accounting.valuation import valuer_for
from shimpipe.agents import PROVIDERS
from shimpipe.commands import shared_options
from shimpipe.dates import parse_date, parse_zone, start_of, today_in
from shimpipe.display.wording import entries
from shimpipe.errors import ShimpipeError, UsageError
from shimpipe.facts import RecordedTurn, Request, Tally, scoped
from shimpipe.ledger import transfer
from shimpipe.ledger.location import resolve, without_password
from shimpipe.ledger.selection import selected
from shimpipe.ledger.store import Ledger, open_and_deliver
from shimpipe.options import Parser
from shimpipe.pricing.table import pinned_table
from shimpipe.terminal import printable

DESCRIPTION = """\
The ledger holds baselines and usage, and never prompts or tool output.

examples:
  shimpipe ledger export --since 7d > ledger.jsonl
  shimpipe ledger import ledger.jsonl
  shimpipe ledger forget --before 2027-01-01
"""


def main(argv: list[str]) -> int:
    parser = Parser("shimpipe ledger", DESCRIPTION)
    actions = parser.add_subparsers(dest="action", required=True, metavar="ACTION")
    path = actions.add_parser("path", help="print where the ledger is")
    export = actions.add_parser("export", help="write entries to stdout as JSON lines")
    export.add_argument(
        "--thread", action="append", metavar="ID", help="only this thread; may repeat"
    )
    export.add_argument("--since", metavar="DATE", help="from this day on")
    export.add_argument("--until", metavar="DATE", help="up to and including this day")
    merge = actions.add_parser("import", help="merge exports, in any order, any number of times")
    merge.add_argument("files", nargs="*", metavar="FILE", help="exports (default: stdin)")
    forget = actions.add_parser("forget", help="remove entries")
    which = forget.add_mutually_exclusive_group(required=True)
    which.add_argument("--before", metavar="DATE", help="those before this day")
    which.add_argument("--thread", action="append", metavar="ID", help="those of this thread")
    for action in (export, forget):
        action.setting("--tz", metavar="ZONE", help="of the dates (default: local)")
    for action in (path, export, merge, forget):
        shared_options.add_state(action)
    options = parser.parse_args(argv)
    place = resolve(options.state)
    if options.action == "path":
        print(printable(without_password(place)))
    else:
        {"export": _export, "import": _import, "forget": _forget}[options.action](place, options)
    return 0


def _open(place: str) -> "closing[Ledger]":
    return closing(open_and_deliver(place, valuer_for(pinned_table()), patient=True))


def _threads(ids: list[str] | None) -> list[str] | None:
    if ids is None:
        return None
    names = dict.fromkeys(name.strip().encode(errors="replace").decode() for name in ids)
    return [scoped(provider, name) for name in names for provider in PROVIDERS]


def _midnight(text: str, options: Namespace, days_later: int = 0) -> int:
    zone = parse_zone(options.tz)
    return start_of(parse_date(text, today_in(zone)), zone, days_later)


def _export(place: str, options: Namespace) -> None:
    start = 0 if options.since is None else _midnight(options.since, options)
    end = FOREVER if options.until is None else _midnight(options.until, options, days_later=1)
    if start >= end:
        raise UsageError("--since is later than --until")
    if sys.stdout is None:
        raise ShimpipeError("cannot write the export: stdout is closed")
    with _open(place) as ledger:
        batches = selected(ledger, _threads(options.thread), start, end)
        sys.stdout.buffer.writelines(transfer.export(ledger, batches))


def _import(place: str, options: Namespace) -> None:
    if not options.files and os.isatty(0):
        raise UsageError("name the exports to import, or pipe one in")
    valuer, read = valuer_for(pinned_table()), 0
    with tempfile.TemporaryFile() as checked:  # nothing is merged until every line has passed
        for path in options.files or ["-"]:
            try:
                with open(0 if path == "-" else path, "rb", closefd=path != "-") as file:
                    lines = iter(partial(file.readline, transfer.MOST_LINE_BYTES), b"")
                    for fact in transfer.read_export(
                        "stdin" if path == "-" else path, lines, valuer.tariffs
                    ):
                        checked.write(json.encode(fact) + b"\n")
                        read += 1
            except OSError as error:
                raise ShimpipeError(f"{path}: {error.strerror}; nothing was imported") from None
        checked.seek(0)
        with _open(place) as ledger:
            facts = map(json.Decoder(Request | RecordedTurn | Tally).decode, checked)
            changed = transfer.merge(ledger, valuer, facts)
    print(f"imported {entries(read)}, {changed:,} of them new or changed")


def _forget(place: str, options: Namespace) -> None:
    end = FOREVER if options.before is None else _midnight(options.before, options)
    removed = 0
    with _open(place) as ledger:
        for facts in selected(ledger, _threads(options.thread), 0, end):
            with ledger.transaction():
                current = ledger.facts.fetch([fact.key for fact in facts])
                ledger.write(current, [])
            removed += len(current)
    print(f"forgot {entries(removed)}")
