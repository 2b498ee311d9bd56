"""shimpipe prices: look at the rates, price some counts, and refresh the estimates."""

from __future__ import annotations

from argparse import Namespace
from datetime import date
from difflib import get_close_matches
from typing import get_args

from msgspec import Struct, json, structs

from shimpipe import price_refresh, price_views
from shimpipe.amounts import parse_count
from shimpipe.dates import parse_date
from shimpipe.errors import PriceError, UsageError
from shimpipe.money import ZERO, encode_json
from shimpipe.options import Parser
from shimpipe.price_files import load_table, read_limited
from shimpipe.pricing.catalog import Catalog, bare_names, today
from shimpipe.pricing.entry import SPEED_SYNONYMS, SPEEDS
from shimpipe.pricing.estimates import Context, tariff_in
from shimpipe.pricing.names import ANY_DATE
from shimpipe.pricing.notes import MEANINGS, notes_that_apply
from shimpipe.pricing.unpriced import why_unpriced
from shimpipe.terminal import printable, say
from shimpipe.tokens import TokenUsage

EXAMPLES = """\
examples:
  shimpipe prices list claude
  shimpipe prices show gpt-6.2-sol
  shimpipe prices cost claude-sonnet-4-6 --uncached 2M --output 300k
  shimpipe prices export > my-prices.json
  shimpipe prices refresh && shimpipe prices show gpt-6.2-sol --current"""

COUNTS = {
    "--uncached": "input that was neither read from the cache nor written to it",
    "--cache-read": "input read from the cache",
    "--cache-write": "input written to the cache, other than for an hour",
    "--cache-write-1h": "input written to the cache for an hour",
    "--output": "output, other than what you give as --reasoning",
    "--reasoning": "reasoning output",
    "--web-searches": "searches run by the vendor",
}


class Chosen(Struct):
    """The rates that the options ask for: the table's, or the estimates'."""

    catalog: Catalog
    version: str
    dated: date
    on: date
    origin: str
    vendors: set[str]


def main(argv: list[str]) -> int:
    parser = build_parser()
    if not argv:
        parser.print_help()
        return 0
    options = parser.parse_args(argv)
    options.action(options)
    return 0


def build_parser() -> Parser:
    parser = Parser("shimpipe prices", "The list prices behind estimated API value.", EXAMPLES)
    commands = parser.add_subparsers(required=True, metavar="COMMAND")
    listing, showing, costing, exporting, refreshing = (
        commands.add_parser(name, help=summary, description=summary)
        for name, summary in {
            "list": "list the models and their standard rates",
            "show": "show one model's rates, tiers and source",
            "cost": "price token counts; no two of the counts overlap",
            "export": "print the rates as a file that --prices accepts",
            "refresh": "fetch LiteLLM's prices for --current; recorded costs never use them",
        }.items()
    )
    listing.set_defaults(action=list_models)
    listing.add_argument("text", nargs="?", default="", help="only names that contain this")
    showing.set_defaults(action=show_model)
    costing.set_defaults(action=price_counts)
    exporting.set_defaults(action=export_rates, as_of=None)
    refreshing.set_defaults(action=refresh)
    for command in (showing, costing):
        command.add_argument("model", metavar="MODEL")
        command.add_argument("--provider", metavar="NAME", help="a CLI or a vendor")
    for flag, meaning in COUNTS.items():
        costing.add_argument(flag, metavar="N", type=parse_count, default=0, help=meaning)
    costing.add_argument(
        "--speed",
        metavar="TIER",
        type=str.lower,
        choices=(*SPEEDS, *filter(None, SPEED_SYNONYMS)),
        default="standard",
        help="standard (default), fast, ultrafast or flex",
    )
    costing.add_argument("--region", metavar="NAME", help="a regional endpoint, such as us")
    costing.add_argument(
        "--context",
        choices=get_args(Context),
        default="unknown",
        help="whether the prompts were above the long-context threshold (default unknown)",
    )
    for command in (listing, showing, costing):
        command.add_argument("--as-of", metavar="DATE", type=parse_date, help="default today, UTC")
        command.add_argument("--format", choices=("table", "json"), default="table")
    for command in (listing, showing, costing, exporting):
        command.add_argument("--current", action="store_true", help="use the refreshed estimates")
        command.setting("--prices", metavar="FILE", help="your own table, over the pinned one")
    origin = refreshing.add_mutually_exclusive_group()
    origin.add_argument("--url", help="fetch from here instead")
    origin.add_argument("--from-file", metavar="FILE", help="read this copy instead")
    refreshing.add_argument("--force", action="store_true", help="even if not yet 24 hours old")
    return parser


def choose(options: Namespace) -> Chosen:
    table = load_table(options.prices)
    vendors = {key.partition("/")[0] for key in table.catalog.models}
    if not options.current:
        origin = f"price table {printable(table.version)}"
        on = options.as_of or today()
        return Chosen(table.catalog, table.version, table.date, on, origin, vendors)
    if options.as_of:
        raise UsageError("--current has today's rates only; leave out either it or --as-of")
    estimates = price_refresh.current_estimates(table)
    if estimates.status == "bundled":
        say("nothing has been fetched, so these are the table's rates; see `prices refresh`")
    version = f"estimates-{estimates.status}-{estimates.date}"
    origin = f"estimates of {estimates.date} ({estimates.status})"
    return Chosen(estimates.catalog, version, estimates.date, estimates.on, origin, vendors)


def list_models(options: Namespace) -> None:
    chosen, text = choose(options), options.text.strip().lower()
    periods = {
        key: period
        for key in sorted(chosen.catalog.models)
        if text in key and (period := chosen.catalog.entry(key).period(chosen.on))
    }
    if options.format == "json":
        print_json({"price_table": chosen.version, "as_of": chosen.on, "models": periods})
        return
    if not periods:
        raise PriceError(f"no model with a price on {chosen.on} has {text!r} in its name")
    # A fetched document holds thousands of resellers' rows.
    shown = {key: p for key, p in periods.items() if text or key.split("/")[0] in chosen.vendors}
    price_views.print_list(shown, chosen.origin)
    if hidden := len(periods) - len(shown):
        print(f"{hidden:,} models of other providers are listed by name or with --format json.")


def show_model(options: Namespace) -> None:
    chosen = choose(options)
    found = chosen.catalog.find(options.model, options.provider)
    period = chosen.catalog.entry(found[0]).period(chosen.on) if found else None
    if found is None or period is None:
        raise no_price(options, chosen)
    key, entry = found[0], chosen.catalog.entry(found[0])
    if options.format == "table":
        price_views.print_entry(key, entry, period, chosen.origin)
        return
    facts = {name: fact for name, fact in structs.asdict(entry).items() if name != "periods"}
    multiples = price_views.input_multiples(period.standard.filled(1, ZERO))
    head = {"model": key, "price_table": chosen.version, "as_of": chosen.on}
    print_json({**head, **facts, "rates": period, "multiples_of_input": multiples})


def price_counts(options: Namespace) -> None:
    chosen = choose(options)
    asked = (options.model, options.speed, options.region, options.provider)
    terms = chosen.catalog.terms(*asked)
    price = chosen.catalog.price(chosen.version, chosen.on, *asked)
    if terms is None or price is None:
        raise no_price(options, chosen)
    writes = options.cache_write + options.cache_write_1h
    tokens = TokenUsage(
        input_tokens=options.uncached + options.cache_read + writes,
        cache_read_input_tokens=options.cache_read,
        cache_write_input_tokens=writes,
        cache_write_1h_input_tokens=options.cache_write_1h,
        output_tokens=options.output + options.reasoning,
        reasoning_output_tokens=options.reasoning,
    )
    searches = options.web_searches
    tariff = tariff_in(price, options.context, tokens.input_tokens)
    cost, notes = tariff.cost(tokens, searches), notes_that_apply(tariff.notes, tokens, searches)
    key, speed, region = terms
    if options.format == "json":
        head = {"model": key, "speed": speed, "region": region or None, "as_of": chosen.on}
        figures = {"tokens": tokens, "web_searches": searches, "cost": cost}
        print_json({**head, **figures, "notes": notes, "price_table": chosen.version})
        return
    subject = ", ".join(filter(None, terms))
    price_views.print_cost(
        subject, chosen.on, (tokens, searches), tariff.rates, cost, chosen.origin
    )
    for note in notes:
        print(f"{note}: {MEANINGS[note]}")


def export_rates(options: Namespace) -> None:
    chosen = choose(options)
    entries = {key: chosen.catalog.entry(key) for key in sorted(chosen.catalog.models)}
    # A table refuses free models.
    models = {key: entry for key, entry in entries.items() if entry.periods[0].standard.input_mtok}
    implied = bare_names(models)
    aliases = {
        name: key
        for name, key in sorted(chosen.catalog.names.items())
        if key in models and implied.get(name) != key
    }
    # An edited copy must not pass for the table that it came from.
    version = chosen.version.removesuffix("+export")[:90] + "+export"
    print_json({"version": version, "date": chosen.dated, "models": models, "aliases": aliases})


def refresh(options: Namespace) -> None:
    if options.from_file is not None:
        price_refresh.store_document(read_limited(options.from_file))
        outcome = "refreshed"
    else:
        sources = None if options.url is None else [price_refresh.url_source(options.url)]
        outcome = price_refresh.refresh_estimates(sources, force=options.force)
    estimates = price_refresh.current_estimates()
    state = (
        f"{estimates.status}, of {estimates.date}, with {len(estimates.catalog.models):,} models"
    )
    wait = f"the last attempt was under {price_refresh.RETRY_SECONDS} seconds ago"
    if outcome == "too_soon" and estimates.status != "fresh":
        raise PriceError(f"not refreshed: {wait}. Estimates are {state}")
    news = {
        "refreshed": "Refreshed.",
        "not_due": "Not due: under 24 hours old (--force fetches anyway).",
        "too_soon": f"Not refreshed: {wait}.",
    }
    print(f"{news[outcome]} Estimates are {state}.")


def no_price(options: Namespace, chosen: Chosen) -> PriceError:
    name = options.model[:200]
    if found := chosen.catalog.find(options.model, options.provider):
        start = chosen.catalog.entry(found[0]).periods[0].start
        return PriceError(f"{found[0]} has no price on {chosen.on}: its rates start on {start}")
    if found := chosen.catalog.find(options.model):
        return PriceError(f"{name!r} has no price from {options.provider}; there is {found[0]}")
    if reason := why_unpriced(name):
        return PriceError(f"{name!r} has no price: {reason}")
    known = [known for known in chosen.catalog.names if not known.endswith(ANY_DATE)]
    close = get_close_matches(name.lower(), known, cutoff=0.8)
    hint = f"similar names are {', '.join(close)}" if close else "see `shimpipe prices list`"
    return PriceError(f"{name!r} has no price; {hint}. --prices FILE adds your own")


def print_json(value: object) -> None:
    print(json.format(encode_json(value), indent=2).decode())
