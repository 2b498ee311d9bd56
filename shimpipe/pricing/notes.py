"""Which of a price's caveats matter for some usage."""

from collections.abc import Iterable

from shimpipe.tokens import TokenUsage

MEANINGS = {
    "tier_unpriced": "the tier has no rate, so the standard rates were used",
    "region_unpriced": "the region has no multiplier, so none was applied",
    "estimated_price": "the entry is an estimate and no published price",
    "cache_read_rate_missing": "cache reads have no rate, so the input rate was used",
    "cache_write_rate_missing": "cache writes have no rate, so the input rate was used",
    "cache_write_1h_rate_missing": "1h writes have no rate, so that of other writes was used",
    "web_search_unpriced": "web searches have no rate, so they are left out",
    "context_tier_unknown": "a request may have been long; the total uses short-context rates",
}
# With one of these, the figure stands in for a rate that is not known.
UNPRICED = frozenset(("tier_unpriced", "region_unpriced", "web_search_unpriced"))


def notes_that_apply(notes: Iterable[str], tokens: TokenUsage, web_searches: int) -> list[str]:
    """A missing rate is no caveat where nothing was used at that rate."""
    counts = {
        "cache_read_rate_missing": tokens.cache_read_input_tokens,
        "cache_write_rate_missing": tokens.cache_write_input_tokens,
        "cache_write_1h_rate_missing": tokens.cache_write_1h_input_tokens,
        "web_search_unpriced": web_searches,
    }
    return [note for note in notes if counts.get(note, 1)]
