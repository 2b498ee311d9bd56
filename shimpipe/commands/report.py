"""`shimpipe report`: totals from the ledger and the CLIs' own records."""

import sys
from argparse import Namespace
from collections.abc import Iterable
from datetime import date

from shimpipe.accounting.book import FOREVER, Book
from shimpipe.accounting.booking import Booker
from shimpipe.accounting.valuation import Valuer, valuer_for
from shimpipe.agents import PROVIDERS
from shimpipe.commands import shared_options
from shimpipe.dates import parse_date, parse_zone, start_of, today_in
from shimpipe.errors import LedgerError, UsageError
from shimpipe.ledger.location import resolve, without_password
from shimpipe.ledger.sqlite import MEMORY
from shimpipe.ledger.store import Ledger, open_and_deliver, open_ledger
from shimpipe.ledger.upkeep import improve, settle_forks
from shimpipe.options import Parser
from shimpipe.report import formats, helpers, scan
from shimpipe.report.progress import progress
from shimpipe.report.totals import Query, add_up, comparable, dimensions
from shimpipe.terminal import say

DESCRIPTION = """\
Adds up the ledger and the records of all five CLIs on this machine, piped or
not, each request once. What it reads stays in the ledger. Dollars are
estimated API value at list prices.

examples:
  shimpipe report --since 7d
  shimpipe report --by month,model --format csv
  shimpipe report --by label:ticket --provider codex
"""
WRITERS = {"json": formats.as_json, "csv": formats.as_csv, "markdown": formats.as_markdown}


def main(argv: list[str]) -> int:
    options = _parser().parse_args(_with_offsets_attached(argv))
    zone = parse_zone(options.tz)
    start, end, today = 0, FOREVER, today_in(zone)
    if options.since is not None:
        start = start_of(_day("--since", options.since, today), zone)
    if options.until is not None:
        end = start_of(_day("--until", options.until, today), zone, days_later=1)
    if start >= end:
        raise UsageError("--since is later than --until")
    models = tuple(map(comparable, options.model or ()))
    labels = shared_options.labels(options.label)
    query = Query(dimensions(options.by), zone, tuple(options.provider or ()), models, labels)
    table = shared_options.price_table(options)
    valuer = valuer_for(table)
    place, ledger, unusable = _open(options, valuer)

    providers = () if options.no_records else query.providers or PROVIDERS
    found = scan.survey(ledger, providers)
    own, *others = [found.tasks] if place == MEMORY else helpers.shares_of(found.tasks)
    if others:
        ledger.close()
        with helpers.helped(others, place, options.prices) as answers:
            ledger = open_ledger(place, patient=True)
            all_is_read = _read(found, own, ledger, valuer, answers)
        own = [] if all_is_read else scan.survey(ledger, providers).tasks
    if own:
        _read(found, own, ledger, valuer)
    if found.tasks:
        settle_forks(ledger, valuer)
    sums = ledger.thread_sums(start, end)
    # Trying out prices must not leave them on the entries that had none.
    if not options.reprice and improve(ledger, valuer, sums):
        sums = ledger.thread_sums(start, end)

    if options.reprice:
        from shimpipe.price_refresh import current_estimates
        from shimpipe.report.reprice import Repricer

        repricer = Repricer(current_estimates(table), table.version, ledger.tariff)
        totals = add_up(ledger, sums, query, repricer.made.__getitem__, repricer.revalue)
    else:
        repricer, totals = None, add_up(ledger, sums, query, ledger.tariff)
    if not totals.rows:
        _say_why_empty(options, found, place, has_usage=ledger.revision() > 0)
    ledger.close()
    unreadable = unusable | found.problems
    totals.total.complete &= not unreadable
    source = repricer.source if repricer else None
    _print(formats.Report(query.by, totals, unreadable, source), options.format)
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
        help=f"only this CLI ({', '.join(PROVIDERS)}); may repeat",
    )
    add("--model", action="append", metavar="NAME", help="only this model; may repeat")
    add("--label", action="append", metavar="KEY=VALUE", help="only usage with this label")
    add(
        "--format",
        type=str.lower,
        choices=("table", *WRITERS),
        default="table",
        metavar="NAME",
        help="table (default), json, csv or markdown",
    )
    add("--reprice", action="store_true", help="at today's list prices; changes nothing stored")
    shared_options.add_state(parser)
    parser.setting("--no-state", action="store_true", help="the records alone; keep nothing")
    parser.setting("--no-records", action="store_true", help="the ledger alone")
    shared_options.add_prices(parser)
    return parser


def _with_offsets_attached(argv: list[str]) -> list[str]:
    """argparse would take the value in `--tz -03:30` for an option."""
    words: list[str] = []
    for word in argv:
        if words[-1:] == ["--tz"] and word[:1] == "-" and word[1:2].isdigit():
            word = f"{words.pop()}={word}"
        words.append(word)
    return words


def _day(option: str, text: str, today: date) -> date:
    try:
        return parse_date(text, today)
    except UsageError as error:
        raise UsageError(f"{option}: {error}") from None


def _open(options: Namespace, valuer: Valuer) -> tuple[str, Ledger, scan.Problems]:
    """If the default ledger is unusable, the records alone still make a report, which says so."""
    try:
        place = MEMORY if shared_options.keeps_no_state(options) else resolve(options.state)
        return place, open_and_deliver(place, valuer, patient=True), {}
    except LedgerError as error:
        if options.state:
            raise
        say(f"{error}. This report is of the records alone.")
        return MEMORY, open_ledger(MEMORY), {"the ledger": str(error)}


def _read(
    found: scan.Survey,
    tasks: list[scan.Task],
    ledger: Ledger,
    valuer: Valuer,
    answers: Iterable[scan.Problems | None] = (),
) -> bool:
    """Then waits for the helpers' `answers`. False if one of them failed."""
    with progress(scan.size_of(tasks), scan.size_of(found.tasks)) as advance:
        each = [scan.perform(tasks, Booker(Book(ledger), valuer), advance), *answers]
    for problems in filter(None, each):
        found.problems |= problems
    return None not in each


def _say_why_empty(options: Namespace, found: scan.Survey, place: str, has_usage: bool) -> None:
    narrowed = options.since or options.until or options.provider or options.model or options.label
    if has_usage and narrowed:
        say("no usage matches these dates and filters")
        return
    places = [*found.places, *[f"{without_password(place)} (the ledger)"] * (place != MEMORY)]
    say(f"no usage found{'. Looked in:' if places else ': both sources are turned off'}")
    for one in places:
        say(f"  {one}")


def _print(report: formats.Report, style: str) -> None:
    if style == "table" and report.totals.rows:
        from shimpipe.report.table import print_table

        print_table(report)
        return
    if style in WRITERS:
        sys.stdout.buffer.write(WRITERS[style](report).encode(errors="replace"))
        sys.stdout.flush()
    for line in report.footnotes() if style in ("csv", "table") else ():
        say(line)
