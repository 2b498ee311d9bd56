"""A `step-finish` part, which the stream and the database hold alike."""

from msgspec import Struct, field

from shimpipe.agents.decoding import Count, Dollars, picodollars
from shimpipe.facts import Request


class Cache(Struct):
    read: Count = 0
    write: Count = 0


class Tokens(Struct):
    input: Count
    output: Count
    reasoning: Count = 0
    total: Count | None = None
    cache: Cache = field(default_factory=Cache)


class Step(Struct):
    type: str = ""
    tokens: Tokens | None = None
    cost: Dollars | None = None


def step_request(key: str, thread: str, at: int, tokens: Tokens, cost: Dollars | None) -> Request:
    read, write = tokens.cache.read, tokens.cache.write
    whole, output = tokens.input + read + write, tokens.output
    if tokens.total != whole + output:  # before 1.3.16, output included reasoning
        output += tokens.reasoning
    usd = picodollars(cost)
    counts = (whole, read, write, 0, output, tokens.reasoning, 0, usd)
    return Request(key, thread, at, counts=counts, vouched=usd > 0)  # 0 can mean unpriced
