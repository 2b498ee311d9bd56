"""Token counts, with the same meaning for every CLI."""

from __future__ import annotations

from collections.abc import Mapping
from decimal import Decimal

from msgspec import Struct, structs


class TokenWeights(Struct, frozen=True):
    """A weight for each of the six classes that partition a turn."""

    uncached_input: Decimal | int = 1
    cache_read: Decimal | int = 1
    cache_write: Decimal | int = 1
    cache_write_1h: Decimal | int = 1
    output: Decimal | int = 1
    reasoning: Decimal | int = 1

    def __post_init__(self) -> None:
        for name, weight in structs.asdict(self).items():
            exact = Decimal(str(weight))
            if not exact.is_finite() or exact < 0:
                raise ValueError(f"the weight of {name} must be finite and not negative")
            structs.force_setattr(self, name, exact)


class TokenUsage(Struct, frozen=True, gc=False):
    """Input includes cache reads and writes, writes include 1h writes, output includes reasoning.

    `uncached_input_tokens` is derived: leave it out.
    """

    input_tokens: int = 0
    cache_read_input_tokens: int = 0
    cache_write_input_tokens: int = 0
    cache_write_1h_input_tokens: int = 0
    output_tokens: int = 0
    reasoning_output_tokens: int = 0
    turns: int = 0
    uncached_input_tokens: int = -1

    def __post_init__(self) -> None:
        read, write = self.cache_read_input_tokens, self.cache_write_input_tokens
        uncached = self.input_tokens - read - write
        if read < 0 or self.input_tokens < 0 or self.turns < 0:
            raise ValueError("counts cannot be negative")
        if not 0 <= self.cache_write_1h_input_tokens <= write:
            raise ValueError("1h cache writes must lie between 0 and cache writes")
        if not 0 <= self.reasoning_output_tokens <= self.output_tokens:
            raise ValueError("reasoning must lie between 0 and output")
        if uncached < 0:
            raise ValueError("cache reads plus writes cannot exceed input")
        if self.uncached_input_tokens != uncached:
            structs.force_setattr(self, "uncached_input_tokens", uncached)

    def __add__(self, other: TokenUsage) -> TokenUsage:
        pairs = zip(structs.astuple(self), structs.astuple(other), strict=True)
        return TokenUsage(*(ours + theirs for ours, theirs in pairs))

    @property
    def total_tokens(self) -> int:
        return self.input_tokens + self.output_tokens

    def classes(self) -> tuple[int, int, int, int, int, int]:
        """The six disjoint classes, in the order of `TokenWeights`."""
        hour, reasoning = self.cache_write_1h_input_tokens, self.reasoning_output_tokens
        return (
            self.uncached_input_tokens,
            self.cache_read_input_tokens,
            self.cache_write_input_tokens - hour,
            hour,
            self.output_tokens - reasoning,
            reasoning,
        )

    def weighted_total(self, weights: TokenWeights) -> Decimal:
        pairs = zip(self.classes(), structs.astuple(weights), strict=True)
        return Decimal(sum(count * weight for count, weight in pairs))

    def to_dict(self) -> dict[str, int]:
        return structs.asdict(self)

    @classmethod
    def from_dict(cls, data: Mapping[str, object]) -> TokenUsage:
        """The inverse of `to_dict`. Bad counts raise ValueError, as do a CLI's own field names."""
        from msgspec import ValidationError, convert

        if unknown := data.keys() - cls.__struct_fields__:
            raise ValueError(f"unknown fields: {', '.join(sorted(map(str, unknown)))}")
        try:
            return convert(dict(data), cls)
        except ValidationError as error:
            raise ValueError(str(error)) from None


def normalized_usage(
    input_tokens: int = 0,
    cache_read_input_tokens: int = 0,
    cache_write_input_tokens: int = 0,
    cache_write_1h_input_tokens: int = 0,
    output_tokens: int = 0,
    reasoning_output_tokens: int = 0,
    turns: int = 0,
) -> TokenUsage:
    """Counts as a CLI gave them, with each part clamped to the whole that holds it."""
    whole, output = max(input_tokens, 0), max(output_tokens, 0)
    read = min(max(cache_read_input_tokens, 0), whole)
    write = min(max(cache_write_input_tokens, 0), whole - read)
    hour = min(max(cache_write_1h_input_tokens, 0), write)
    reasoning = min(max(reasoning_output_tokens, 0), output)
    return TokenUsage(whole, read, write, hour, output, reasoning, max(turns, 0))
