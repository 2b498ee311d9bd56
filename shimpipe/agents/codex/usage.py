"""What Codex's streams and rollouts have in common."""

from msgspec import Struct

from shimpipe.agents.decoding import Count
from shimpipe.counts import INPUT, OUTPUT, Counts
from shimpipe.facts import scoped


class Usage(Struct, gc=False):
    input_tokens: Count
    output_tokens: Count = 0
    cached_input_tokens: Count | None = None
    cache_write_input_tokens: Count | None = None
    reasoning_output_tokens: Count | None = None

    def counts(self) -> Counts:
        read, write = self.cached_input_tokens or 0, self.cache_write_input_tokens or 0
        reasoning = self.reasoning_output_tokens or 0
        return (self.input_tokens, read, write, 0, self.output_tokens, reasoning, 0, 0)


def created_at(name: str) -> int:
    """The time in a UUIDv7; 0 for any other id."""
    if len(name) == 36 and name[8] == name[13] == "-" and name[14] == "7":
        try:
            return max(int(name[:8] + name[9:13], 16), 0) * 1000
        except ValueError:
            pass
    return 0


def request_key(thread_id: str, turn_id: str, counts: Counts, seen: dict[str, int]) -> str:
    """By its place and size: the app-server and older rollouts give a request no id."""
    name = f"{counts[INPUT]}+{counts[OUTPUT]}"
    seen[name] = number = seen.get(name, 0) + 1
    return scoped("codex", f"{thread_id}:{turn_id[-12:]}:{name}:{number}")
