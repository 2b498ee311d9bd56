"""`shimpipe report`: totals from the ledger and the CLIs' own records."""

import os
import sys
from argparse import Namespace
from collections.abc import Iterator

from shimpipe.accounting.book import FOREVER, Book
from shimpipe.accounting.booking import Booker
from shimpipe.accounting.valuation import Valuer
from shimpipe.agents import PROVIDERS
from shimpipe.commands import shared_options
from shimpipe.dates import parse_date, parse_zone, start_of, today_in
from shimpipe.errors import LedgerError, UsageError
from shimpipe.ledger.location import resolve, without_password
from shimpipe.ledger.sqlite import MEMORY
from shimpipe.ledger.store import Ledger, open_ledger
from shimpipe.ledger.upkeep import improve
from shimpipe.options import Parser
from shimpipe.report import formats, scan
from shimpipe.report.totals import Query, add_up, dimensions
from shimpipe.session import open_and_deliver, valuer_for
from shimpipe.terminal import say

DESCRIPTION = """\
Adds up the ledger and the records of all five CLIs on this machine, piped or
not, each request once. What it reads stays in the ledger.

examples:
  shimpipe report --since 7d
  shimpipe report --by month,model --format csv
  shimpipe report --by label:ticket --provider codex
"""
WRITERS = {"json": formats.as_json, "csv": formats.as_csv, "markdown": formats.as_markdown}


def main(argv: list[str]) -> int:
    options = _parser().parse_args(argv)
    zone = parse_zone(options.tz)
    start, end, today = 0, FOREVER, today_in(zone)
    if options.since:
        start = start_of(parse_date(options.since, today), zone)
    if options.until:
        end = start_of(parse_date(options.until, today), zone, days_later=1)
    if start >= end:
        raise UsageError("--since is later than --until")
    models = tuple(model.strip().lower() for model in options.model or ())
    labels = shared_options.labels(options.label)
    query = Query(dimensions(options.by), zone, tuple(options.provider or ()), models, labels)
    valuer = valuer_for(shared_options.price_table(options))
    place, ledger, unusable = _open(options, valuer)

    found = scan.survey(ledger, () if options.no_records else query.providers or PROVIDERS)
    if found.workers > 1 and place != MEMORY:
        ledger.close()
        _read(found, scan.in_parallel(found, place, options.prices))
        ledger = open_ledger(place, patient=True)
    else:
        booker = Booker(Book(ledger), valuer)
        _read(found, (scan.perform(task, booker) for task in found.tasks))
    sums = ledger.thread_sums(start, end)
    if improve(ledger, valuer, sums, records_changed=bool(found.tasks)):
        sums = ledger.thread_sums(start, end)
    if not found.files and not ledger.revision():
        say(f"no usage found. Looked in: {', '.join([*found.places, without_password(place)])}")

    if options.reprice:
        from shimpipe.price_refresh import current_estimates
        from shimpipe.report.reprice import Repricer

        repricer = Repricer(current_estimates(shared_options.price_table(options)), ledger.tariff)
        totals = add_up(ledger, sums, query, repricer.made.__getitem__, repricer.revalue)
    else:
        repricer, totals = None, add_up(ledger, sums, query, ledger.tariff)
    ledger.close()
    report = formats.Report(
        query.by, totals, unusable | found.problems, repricer.source if repricer else None
    )
    _print(report, options.format)
    return 0


def _parser() -> Parser:
    parser = Parser("shimpipe report", DESCRIPTION, usage="%(prog)s [OPTIONS]")
    add = parser.add_argument
    add(
        "--by",
        action="append",
        metavar="KEYS",
        help="day (default), week, month, model, provider, thread, project, "
        "budget or label:KEY; several with commas",
    )
    add("--since", metavar="DATE", help="from this day on: 2027-01-31, yesterday, 7d")
    add("--until", metavar="DATE", help="up to and including this day")
    parser.setting("--tz", metavar="ZONE", help="such as UTC or Europe/Paris (default: local)")
    add(
        "--provider",
        action="append",
        type=str.lower,
        choices=PROVIDERS,
        metavar="NAME",
        help="only this CLI; may repeat",
    )
    add("--model", action="append", metavar="NAME", help="only this model; may repeat")
    add("--label", action="append", metavar="KEY=VALUE", help="only usage with this label")
    add("--format", type=str.lower, choices=("table", *WRITERS), default="table")
    add("--reprice", action="store_true", help="at today's list prices; changes nothing stored")
    shared_options.add_state(parser)
    parser.setting("--no-state", action="store_true", help="the records alone; keep nothing")
    parser.setting("--no-records", action="store_true", help="the ledger alone")
    shared_options.add_prices(parser)
    return parser


def _open(options: Namespace, valuer: Valuer) -> tuple[str, Ledger, scan.Problems]:
    """If the default ledger is unusable, the records alone still make a report, which says so."""
    try:
        place = MEMORY if options.no_state else resolve(options.state)
        return place, open_and_deliver(place, valuer, patient=True), {}
    except LedgerError as error:
        if options.state:
            raise
        say(f"{error}. This report is of the records alone.")
        return MEMORY, open_ledger(MEMORY), {"the ledger": str(error)}


def _read(found: scan.Survey, results: Iterator[scan.Problems]) -> None:
    if len(found.tasks) > 8 and os.isatty(2):
        from rich.console import Console
        from rich.progress import track

        title = f"Reading {found.size / 1e6:,.0f} MB of records"
        shown = track(
            results, title, len(found.tasks), console=Console(stderr=True), transient=True
        )
        results = iter(shown)
    for problems in results:
        found.problems |= problems


def _print(report: formats.Report, style: str) -> None:
    if style == "table":
        from shimpipe.report.table import print_table

        print_table(report)
        return
    sys.stdout.buffer.write(WRITERS[style](report).encode(errors="replace"))
    for line in report.footnotes() if style == "csv" else ():
        say(line)
