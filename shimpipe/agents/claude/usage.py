"""What Claude's streams and transcripts have in common. Its input counts leave the cache out."""

from functools import lru_cache

from msgspec import Struct

from shimpipe.agents.decoding import Count, Dollars, Name, picodollars
from shimpipe.counts import Counts
from shimpipe.facts import scoped

SYNTHETIC = "<synthetic>"
NAMELESS = "unknown"
FIRST_TO_CARRY_TOTALS = (2, 1, 277)


class Details(Struct, gc=False):
    """The nested objects of a usage, each of which has one of these."""

    ephemeral_1h_input_tokens: Count | None = None
    thinking_tokens: Count | None = None
    web_search_requests: Count | None = None


NO_DETAILS = Details()


class Tokens(Struct, gc=False):
    input_tokens: Count
    output_tokens: Count = 0
    cache_read_input_tokens: Count | None = None
    cache_creation_input_tokens: Count | None = None
    cache_creation: Details | None = None
    output_tokens_details: Details | None = None
    server_tool_use: Details | None = None

    def counts(self) -> Counts:
        read, write = self.cache_read_input_tokens or 0, self.cache_creation_input_tokens or 0
        return (
            self.input_tokens + read + write,
            read,
            write,
            (self.cache_creation or NO_DETAILS).ephemeral_1h_input_tokens or 0,
            self.output_tokens,
            (self.output_tokens_details or NO_DETAILS).thinking_tokens or 0,
            (self.server_tool_use or NO_DETAILS).web_search_requests or 0,
            0,
        )


class Iteration(Tokens, gc=False):
    type: str = ""
    model: Name | None = None


class Usage(Tokens, gc=False):
    speed: Name | None = None
    inference_geo: Name | None = None
    iterations: tuple[Iteration, ...] | None = None

    def extra_requests(self) -> list[Iteration]:
        """These are outside the usage's own counts."""
        return [
            one for one in self.iterations or () if one.type in ("compaction", "advisor_message")
        ]


class Message(Struct, gc=False):
    id: Name | None = None
    model: Name | None = None
    usage: Usage | None = None
    stop_reason: str | None = None


class ModelTotal(Struct, gc=False, rename="camel"):
    input_tokens: Count
    output_tokens: Count
    cache_read_input_tokens: Count | None = None
    cache_creation_input_tokens: Count | None = None
    cacheCreationEphemeral1hInputTokens: Count | None = None
    thinking_tokens: Count | None = None
    web_search_requests: Count | None = None
    costUSD: Dollars | None = None
    cost_basis: str | None = None
    canonical_model: Name | None = None

    def counts(self) -> Counts:
        read, write = self.cache_read_input_tokens or 0, self.cache_creation_input_tokens or 0
        return (
            self.input_tokens + read + write,
            read,
            write,
            self.cacheCreationEphemeral1hInputTokens or 0,
            self.output_tokens,
            self.thinking_tokens or 0,
            self.web_search_requests or 0,
            picodollars(self.costUSD),
        )


def totals_of(models: dict[str, ModelTotal]) -> dict[str, Counts]:
    return {name or NAMELESS: one.counts() for name, one in models.items() if name != SYNTHETIC}


@lru_cache(16)
def carries_totals(version: str | None) -> bool | None:
    """Whether this release's totals carry over a resume; None if the release is unknown."""
    try:
        return (
            tuple(map(int, (version or "").partition("-")[0].split("."))) >= FIRST_TO_CARRY_TOTALS
        )
    except ValueError:
        return None


class MessageKeys(Struct, omit_defaults=True, gc=False):
    """A message's lines and copies share one key, though gateways reuse ids."""

    id: str = ""
    request: str | None = None
    prompt: int = 0
    stopped: bool = False
    key: str = ""

    def key_for(self, name: str, request: str | None, prompt: int, stopped: bool) -> str:
        if name != self.id or not self.key:
            self.key = scoped("claude", name if len(name) >= 20 else f"{name}:{prompt}")
        elif prompt != self.prompt and (request is None or request != self.request):
            # Server tools add to one request's input between its start and its stop.
            completes = stopped and not self.stopped and request == self.request
            if not (completes and len(name) >= 20):
                self.key = scoped("claude", f"{name}:{prompt}")
        self.id, self.request, self.prompt, self.stopped = name, request, prompt, stopped
        return self.key
