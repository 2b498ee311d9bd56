"""Raw counts as plain tuples: they may be inconsistent, and they subtract before any clamping."""

from collections.abc import Collection

from shimpipe.tokens import TokenUsage, normalized_usage

# Input includes the cache and output includes reasoning. REPORTED is the CLI's own dollar
# figure in picodollars, so that it subtracts exactly, like the counts.
INPUT, READ, WRITE, HOUR, OUTPUT, REASONING, SEARCHES, REPORTED = range(8)
Counts = tuple[int, ...]
Totals = dict[str, Counts]  # by model; "" where the CLI names none

WIDTH = 8
NOTHING: Counts = (0,) * WIDTH
MOST_TOKENS = 10**12
PICO = 10**12


def plus(left: Counts, right: Counts) -> Counts:
    """Spelled out, like `minus`: it runs for every request, and a loop is far slower."""
    a, b, c, d, e, f, g, h = left
    s, t, u, v, w, x, y, z = right
    return (a + s, b + t, c + u, d + v, e + w, f + x, g + y, h + z)


def minus(left: Counts, right: Counts) -> Counts:
    a, b, c, d, e, f, g, h = left
    s, t, u, v, w, x, y, z = right
    return (a - s, b - t, c - u, d - v, e - w, f - x, g - y, h - z)


def summed(many: Collection[Counts]) -> Counts:
    if len(many) == 1:  # as most sums are, and far quicker
        [counts] = many
        return counts
    return tuple(map(sum, zip(*many, strict=True))) or NOTHING


def add_to(totals: Totals, model: str, counts: Counts) -> None:
    totals[model] = plus(totals[model], counts) if model in totals else counts


def size(totals: Totals) -> int:
    """Input plus output: a running total's position in its thread."""
    position = 0
    for counts in totals.values():
        position += counts[INPUT] + counts[OUTPUT]
    return position


def fits(part: Counts, whole: Counts) -> bool:
    """Judged on the counts that every source gives."""
    return all(part[index] <= whole[index] for index in (INPUT, READ, WRITE, OUTPUT))


def difference(total: Totals, base: Totals) -> Totals | None:
    """What was used between two running totals; None if a count fell."""
    used = total.copy()
    for model, before in base.items():
        used[model] = step = minus(total.get(model, NOTHING), before)
        if min(step) < 0:
            return None
    return used


def consistent(counts: Counts) -> Counts:
    """The same tuple where its parts fit their wholes, else a clamped one."""
    whole, read, write, hour, output, reasoning, searches, reported = counts
    in_order = 0 <= hour <= write and 0 <= read <= whole - write and 0 <= reasoning <= output
    if in_order and searches >= 0 and reported >= 0:
        return counts
    clamped = normalized_usage(*counts[:SEARCHES]).to_dict().values()
    return (*list(clamped)[:SEARCHES], max(counts[SEARCHES], 0), max(counts[REPORTED], 0))


def gaps_in(counts: Counts) -> tuple[bool, ...]:
    """Which are zero, of those whose mere presence can change what is said of a price."""
    whole, read, write, hour, _, _, searches, reported = counts
    return (not whole, not read, not write, not hour, not searches, not reported)


def token_usage(counts: Counts, turns: int = 0) -> TokenUsage:
    whole, read, write, hour, output, reasoning, _, _ = counts
    return TokenUsage(whole, read, write, hour, output, reasoning, turns, whole - read - write)
