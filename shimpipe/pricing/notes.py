"""Which of a price's caveats matter for some usage."""

from collections.abc import Iterable

from shimpipe.tokens import TokenUsage

# With one of these, the figure stands in for a rate that is not known.
UNPRICED = frozenset(("tier_unpriced", "region_unpriced", "web_search_unpriced"))


def notes_that_apply(notes: Iterable[str], tokens: TokenUsage, web_searches: int) -> list[str]:
    """A missing rate is no caveat where nothing was used at that rate."""
    counts = {
        "cache_read_rate_missing": tokens.cache_read_input_tokens,
        "cache_write_rate_missing": tokens.cache_write_input_tokens,
        "web_search_unpriced": web_searches,
    }
    return [note for note in notes if counts.get(note, 1)]
