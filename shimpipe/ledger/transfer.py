"""Moving facts between ledgers: the export format, and merging."""

from collections.abc import Iterable, Iterator
from itertools import groupby
from operator import attrgetter, ne

from msgspec import Struct, json, structs

from shimpipe.accounting.book import Book
from shimpipe.accounting.booking import Booker
from shimpipe.accounting.reconciling import reconcile
from shimpipe.accounting.valuation import Valuer, tariff_id
from shimpipe.agents.decoding import BOM, LAST_MOMENT, NOT_JSON, is_utf_16
from shimpipe.counts import MOST_TOKENS, PICO, REPORTED, consistent
from shimpipe.errors import ShimpipeError
from shimpipe.facts import EXACT, INCOMPLETE, UNKNOWN, AnyFact, RecordedTurn, Request, Tally, now
from shimpipe.ledger.shapes import all_counts, is_well_formed
from shimpipe.ledger.store import Ledger
from shimpipe.ledger.upkeep import settle_forks
from shimpipe.pricing.cost import Tariff

FORMAT = 1
MOST_LINE_BYTES = 16 << 20
FACTS_AT_ONCE, THREADS_AT_ONCE = 2000, 25


class Head(Struct, tag_field="kind", tag="shimpipe.ledger"):
    version: int


class TariffLine(Struct, tag_field="kind", tag="tariff"):
    tariff: Tariff


class Foot(Struct, tag_field="kind", tag="end"):
    """Shows that the file was not cut short."""

    entries: int


def export(ledger: Ledger, batches: Iterable[list[AnyFact]]) -> Iterator[bytes]:
    encoder, written, entries = json.Encoder(), {0}, 0
    yield encoder.encode_lines([Head(FORMAT)])
    for facts in batches:
        needed = {share.tariff for fact in facts for share in fact.shares} - written
        written |= needed
        entries += len(facts)
        tariffs = [TariffLine(ledger.tariff(number)) for number in sorted(needed)]
        yield encoder.encode_lines([*tariffs, *facts])
    yield encoder.encode_lines([Foot(entries)])


def read_export(name: str, lines: Iterable[bytes], tariffs: dict[int, Tariff]) -> Iterator[AnyFact]:
    """Checks each line. Exports may follow each other in one file."""
    decode = json.Decoder(Head | TariffLine | Foot | Request | RecordedTurn | Tally).decode
    entries: int | None = None
    number, began, stated = 0, False, {0}
    for number, text in enumerate(lines, 1):
        if not text.removeprefix(BOM).strip():
            continue
        try:
            if len(text) >= MOST_LINE_BYTES:
                raise ValueError("it is longer than 16 MiB")
            if is_utf_16(text):
                raise ValueError("it is UTF-16; save the export as UTF-8")
            line = decode(text.removeprefix(BOM))
            if isinstance(line, Head) != (entries is None):
                raise ValueError("an export has one header, and its entries follow that")
            if isinstance(line, Head):
                if line.version != FORMAT:
                    raise ValueError(f"format {line.version} needs another release of shimpipe")
                entries, began = 0, True
            elif isinstance(line, Foot):
                if line.entries != entries:
                    raise ValueError(
                        f"{line.entries} entries were exported, and {entries} are here"
                    )
                entries = None
            elif isinstance(line, TariffLine):
                _check_tariff(line.tariff)
                stated.add(identity := tariff_id(line.tariff))
                tariffs[identity] = line.tariff
            else:
                _check(line, stated)
                entries = (entries or 0) + 1
                yield line
        except (*NOT_JSON, ValueError) as error:
            raise ShimpipeError(f"{name}, line {number}: {error}; nothing was imported") from None
    if entries is not None or not began:
        problem = "the export is cut short" if began else "there is no export in it"
        raise ShimpipeError(f"{name}, line {max(number, 1)}: {problem}; nothing was imported")


def merge(ledger: Ledger, valuer: Valuer, facts: Iterable[AnyFact]) -> int:
    """In short transactions, so that running jobs go on. Gives the number that changed."""
    booker, changed = Booker(Book(ledger), valuer), 0
    book = booker.book
    for batch in _whole_threads(facts):
        # Reconciled in the same commit: else a pool would count a turn twice for a moment.
        with book.transaction():
            book.prefetch([fact.key for fact in batch], {fact.thread for fact in batch})
            before = [_stored(book, fact) for fact in batch]
            for thread in booker.enter(batch, now()):
                reconcile(booker, thread)
            changed += sum(map(ne, before, [_stored(book, fact) for fact in batch]))
    if changed:
        settle_forks(ledger, valuer)
    return changed


def _stored(book: Book, fact: AnyFact) -> object:
    """Which runner saw it first is no change."""
    stored = book.get(fact.key, type(fact))  # type: ignore[type-var]
    return stored and structs.replace(stored, seen=0)


def _whole_threads(facts: Iterable[AnyFact]) -> Iterator[list[AnyFact]]:
    batch: list[AnyFact] = []
    for number, (_, of_thread) in enumerate(groupby(facts, attrgetter("thread")), 1):
        batch += of_thread
        if len(batch) >= FACTS_AT_ONCE or not number % THREADS_AT_ONCE:
            yield batch
            batch = []
    if batch:
        yield batch


def _check_tariff(tariff: Tariff) -> None:
    for rates in (tariff.rates, tariff.at_most, tariff.standard):
        if not all(rate.is_finite() and 0 <= rate < 10**9 for rate in structs.astuple(rates)):
            raise ValueError("a rate is negative or too large")


def _check(fact: AnyFact, tariffs: set[int]) -> None:
    if not is_well_formed(fact) or any(
        max(map(abs, counts[:REPORTED])) > 10**3 * MOST_TOKENS for counts in all_counts(fact)
    ):
        raise ValueError("its counts are malformed")
    times = [fact.at, fact.seen]
    if isinstance(fact, RecordedTurn):
        times += [fact.last, fact.process_at]
    elif isinstance(fact, Tally):
        times += [fact.clues.began, fact.clues.ended, fact.clues.during] if fact.clues else []
        if not 0 <= fact.turns <= 1:
            raise ValueError("a tally is of one turn at most")
    for share in fact.shares:
        sane = 0 <= share.turns <= 1 and share.counts[REPORTED] <= 10**6 * PICO
        sane = sane and share.gap in (EXACT, INCOMPLETE, UNKNOWN)
        if consistent(share.counts) is not share.counts or not sane:
            raise ValueError("its counts contradict each other")
        if share.tariff not in tariffs:
            raise ValueError("it refers to a price that is not in the file, or that was changed")
    if not all(0 <= at < LAST_MOMENT for at in times):
        raise ValueError("its time is out of range")
    names = (fact.key, fact.thread, *fact.budgets)
    if fact.thread.startswith("budget:") or not all(
        n.isprintable() and 0 < len(n) < 600 for n in names
    ):
        raise ValueError("its key, thread or budget is malformed")
