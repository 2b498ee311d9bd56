"""A settlement as the `shimpipe` key of its event."""

from collections.abc import Callable

from msgspec import UNSET, UnsetType, structs

from shimpipe.accounting.settlement import Settlement
from shimpipe.counts import INPUT, OUTPUT, REPORTED, SEARCHES, consistent, fits, summed, token_usage
from shimpipe.facts import EXACT, UNKNOWN, split_thread
from shimpipe.pricing.cost import NO_COST, Cost, Tariff
from shimpipe.tokens import TokenUsage
from shimpipe.usage import Usage, reported_usd
from shimpipe.wire import SCHEMA, Annotation, CostSource, ModelUsage, Priced

PRICE_TABLE = CostSource.PRICE_TABLE


def annotate(settled: Settlement, tariff_of: Callable[[int], Tariff], table: str) -> Annotation:
    shares, notes, turns = settled.shares, settled.notes, settled.turns
    main_tokens: TokenUsage | UnsetType = UNSET
    thread_total: Priced | UnsetType = UNSET
    counts = summed([share.counts for share in shares])
    tokens = token_usage(counts, turns)
    cost: Cost | None = None
    rows: tuple[ModelUsage, ...] = ()
    tariff = tariff_of(shares[0].tariff) if len(shares) == 1 and shares[0].tariff else None
    if settled.gap == UNKNOWN:
        source = CostSource.NOT_REPORTED
        if settled.thread_total is not None:
            total = Usage(tariff_of, settled.thread_total)
            thread_total = Priced(total.tokens(), total.cost())
    elif tariff is not None and not tariff.notes:  # the usual turn: nothing to merge
        cost, source = tariff.cost(tokens, counts[SEARCHES]), PRICE_TABLE
        rows = (ModelUsage(shares[0].model, shares[0].speed, True, tokens, cost),)
    else:
        usage = Usage(tariff_of, shares)
        rows = _with_primary(usage.rows(), settled)
        cost, notes = usage.cost(), notes + usage.price_notes()
        source = CostSource.UNKNOWN_MODEL if cost is None else PRICE_TABLE
        if cost is not None and cost.output_usd is None:
            source = CostSource.PROVIDER_REPORTED
    main = settled.main
    if main and rows and fits(main, counts) and main[INPUT] + main[OUTPUT] < tokens.total_tokens:
        main_tokens = token_usage(consistent(main), turns)
    provider, thread_id = split_thread(settled.thread)
    return Annotation(
        SCHEMA,
        provider,
        thread_id,
        settled.gap != UNKNOWN,
        settled.gap == EXACT,
        settled.basis,
        notes if len(notes) < 2 else tuple(dict.fromkeys(notes)),
        tokens,
        cost,
        source,
        table,
        reported_usd(counts) if counts[REPORTED] else None,
        rows,
        main_tokens,
        thread_total,
    )


def _with_primary(rows: list[ModelUsage], settled: Settlement) -> tuple[ModelUsage, ...]:
    model, speed = settled.primary
    rows = rows or [ModelUsage(model, speed, cost=NO_COST)]
    order = list(dict.fromkeys(share.model for share in settled.shares)) or [model]
    rows.sort(key=lambda row: order.index(row.model) if row.model in order else 0)
    named = [row for row in rows if row.model == model] or rows
    primary = next((row for row in named if row.speed == speed), named[0])
    tokens = structs.replace(primary.tokens, turns=settled.turns)
    marked = structs.replace(primary, primary=True, tokens=tokens)
    return tuple(marked if row is primary else row for row in rows)
