"""Moving facts between ledgers: export files, and the outbox of a server that was away."""

import os
import time
from collections.abc import Iterable, Iterator
from itertools import islice

from msgspec import Struct, json, structs

from shimpipe.accounting.book import Book
from shimpipe.accounting.booking import Booker
from shimpipe.accounting.valuation import Valuer, tariff_id
from shimpipe.agents.decoding import BOM, LAST_MOMENT, NOT_JSON
from shimpipe.counts import MOST_TOKENS, NOTHING, PICO, REPORTED, Counts, consistent
from shimpipe.errors import ShimpipeError
from shimpipe.facts import EXACT, INCOMPLETE, UNKNOWN, AnyFact, RecordedTurn, Request, Tally
from shimpipe.ledger.location import outbox_path
from shimpipe.ledger.store import Ledger, open_ledger
from shimpipe.pricing.cost import Tariff

FORMAT = 1
MOST_LINE_BYTES = 16 << 20
BATCH = 2000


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
    number, began = 0, False
    for number, text in enumerate(lines, 1):
        if not text.removeprefix(BOM).strip():
            continue
        try:
            if len(text) >= MOST_LINE_BYTES:
                raise ValueError("it is longer than 16 MiB")
            if text.startswith((b"\xff\xfe", b"\xfe\xff")) or b"\0" in text[:2]:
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
                tariffs[tariff_id(line.tariff)] = line.tariff
            else:
                _check(line, tariffs)
                entries = (entries or 0) + 1
                yield line
        except (*NOT_JSON, ValueError) as error:
            raise ShimpipeError(f"{name}, line {number}: {error}; nothing was imported") from None
    if entries is not None or not began:
        problem = "the export is cut short" if began else "there is no export in it"
        raise ShimpipeError(f"{name}, line {max(number, 1)}: {problem}; nothing was imported")


def merge(ledger: Ledger, valuer: Valuer, facts: Iterator[AnyFact]) -> int:
    """In short transactions, so that running jobs go on. Gives the number that changed."""
    booker, threads, changed = Booker(Book(ledger), valuer), set[str](), 0
    while batch := list(islice(facts, BATCH)):
        with booker.book.transaction():
            booker.enter(batch, time.time_ns() // 1000)
            changed += booker.book.pending
        threads.update(fact.thread for fact in batch)
    remaining = iter(sorted(threads))
    while some := list(islice(remaining, 100)):
        with booker.book.transaction():
            for thread in some:
                booker.reconcile(thread)
    return changed


def deliver(url: str, server: Ledger, valuer: Valuer) -> None:
    """Merging is idempotent, so a delivery that is cut off or repeated does no harm."""
    if not os.path.exists(path := outbox_path(url)):
        return
    outbox = open_ledger(path)
    try:
        for facts in outbox.facts():
            numbers = {share.tariff for fact in facts for share in fact.shares} - {0}
            valuer.tariffs.update({number: outbox.tariff(number) for number in numbers})
            merge(server, valuer, map(structs.replace, facts))
            with outbox.transaction():
                waiting = {fact.key: fact for fact in outbox.fetch([fact.key for fact in facts])}
                outbox.write((fact, None) for fact in facts if waiting.get(fact.key) == fact)
                outbox.db.rows("DELETE FROM shimpipe_files")
    finally:
        outbox.close()


def _check_tariff(tariff: Tariff) -> None:
    for rates in (tariff.rates, tariff.at_most, tariff.standard):
        if not all(rate.is_finite() and 0 <= rate < 10**9 for rate in structs.astuple(rates)):
            raise ValueError("a rate is negative or too large")


def _check(fact: AnyFact, tariffs: dict[int, Tariff]) -> None:
    raw: list[Counts] = [share.counts for share in fact.shares]
    times = [fact.at, fact.seen]
    if isinstance(fact, Request):
        raw.append(fact.counts)
        if len(fact.shares) != 1:
            raise ValueError("a request has one share")
    else:
        if isinstance(fact, Tally):
            sums = [fact.total, fact.figure, fact.base, fact.floor]
            times += [fact.clues.began, fact.clues.ended, fact.clues.during] if fact.clues else []
        else:
            sums = [fact.before, fact.after, fact.lined]
            times += [fact.last, fact.process_at]
        raw += [counts for totals in sums for counts in (totals or {}).values()]
        raw += [sample.counts for sample in (fact.samples or {}).values()]
    for counts in raw:
        if len(counts) != len(NOTHING) or max(map(abs, counts[:REPORTED])) > 10**3 * MOST_TOKENS:
            raise ValueError("its counts are malformed")
    for share in fact.shares:
        sane = 0 <= share.turns <= 1 and share.counts[REPORTED] <= 10**6 * PICO
        if consistent(share.counts) is not share.counts or not sane:
            raise ValueError("its counts contradict each other")
        if share.gap not in (EXACT, INCOMPLETE, UNKNOWN) or (
            share.tariff and share.tariff not in tariffs
        ):
            raise ValueError("it refers to a price that is not in the file, or that was changed")
    if not all(0 <= at < LAST_MOMENT for at in times):
        raise ValueError("its time is out of range")
    names = (fact.key, fact.thread, *fact.budgets)
    if fact.thread.startswith("budget:") or not all(
        n.isprintable() and len(n) < 600 for n in names
    ):
        raise ValueError("its key, thread or budget is malformed")
