"""The totals of one input, or of a pool, as `--summary` writes them."""

from msgspec import structs

from shimpipe.facts import Labels
from shimpipe.usage import Usage
from shimpipe.wire import SCHEMA, Summary, Verdict


def summarize(
    usage: Usage,
    events: int,
    table: str,
    notes: tuple[str, ...],
    labels: Labels,
    verdict: Verdict | None,
) -> Summary:
    """With no usage events, nothing is known. The model of most turns is the primary one."""
    rows, tokens = usage.rows(), usage.tokens()
    if rows:
        most = max(rows, key=lambda row: (usage.turns_of(row), row.tokens.total_tokens))
        with_turns = structs.replace(most.tokens, turns=tokens.turns)
        rows[rows.index(most)] = structs.replace(most, primary=True, tokens=with_turns)
    known = events > 0 and not usage.unknown
    return Summary(
        schema=SCHEMA,
        increment_known=known,
        complete=known and not usage.incomplete,
        tokens=tokens,
        cost=usage.cost() if known else None,
        priced_cost=usage.priced_cost() if events else None,
        by_model=tuple(rows),
        unknown_increments=usage.unknown,
        unpriced_models=tuple(usage.unpriced()),
        price_table=table,
        notes=notes,
        labels=dict(labels),
        budget=verdict,
    )
