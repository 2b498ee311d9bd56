"""What streams and records state, in one form for every CLI. The ledger stores these.

Times are microseconds since the epoch. A thread is `<provider>:<id>`. Fields are only ever
added, with defaults, so that old ledgers and exports still decode.
"""

import time
from zlib import adler32, crc32

from msgspec import Struct, structs

from shimpipe.counts import NOTHING, Counts, Totals

Labels = tuple[tuple[str, str], ...]

# Who stated a request; the higher rank wins.
PLACEHOLDER, STREAMED, COPIED, RECORDED, CORRECTED = range(5)
# How a share falls short of the truth.
EXACT, INCOMPLETE, UNKNOWN = "", "incomplete", "unknown"
# How a turn ended.
OPEN, COMPLETED, FAILED = "open", "completed", "failed"

SECOND = 1_000_000
DAY = 86_400 * SECOND
# Totals are kept by slot: every time zone's days begin on a quarter of an hour.
SLOT = 900 * SECOND


class Share(Struct, frozen=True, array_like=True, gc=False):
    """Consistent counts at one model, tier and tariff: the unit that totals are summed from."""

    model: str | None
    speed: str
    tariff: int  # 0: unpriced
    counts: Counts = NOTHING
    turns: int = 0
    vouched: bool = False  # unpriced, but the CLI stands by its own dollar figure
    gap: str = EXACT


class Fact(Struct, omit_defaults=True, tag_field="kind", gc=False):
    key: str
    thread: str
    at: int
    project: str | None = None
    seen: int = 0
    budgets: tuple[str, ...] = ()
    labels: Labels = ()
    shares: tuple[Share, ...] = ()  # what this fact adds to the ledger's totals


class Request(Fact, tag="request"):
    """One model request. Every source gives the same request the same key."""

    model: str | None = None
    counts: Counts = NOTHING
    speed: str | None = None
    region: str | None = None
    main: bool = True
    opens_turn: bool = False
    rank: int = RECORDED
    unreadable: bool = False  # a record of usage whose counts could not be read
    lump: bool = False  # several requests, known only by their sum
    prompt: int = 0  # its whole input, where `counts` holds only a part
    vouched: bool = False


class Sample(Struct, omit_defaults=True, gc=False):
    """What is known of the requests behind one model's sum."""

    speeds: tuple[str, ...] = ()
    region: str | None = None
    shortest: int = 0
    longest: int = 0
    counts: Counts = NOTHING  # of the requests that were seen one by one
    has_hour: bool = True  # the sum says how many cache writes were for an hour
    vouched: bool = False
    priced_as: str | None = None


class RecordedTurn(Fact, tag="turn"):
    """A turn in the CLI's records. It holds the thread's requests up to the next turn."""

    id: str = ""
    status: str = OPEN
    last: int = 0  # its latest line
    start: int = 0  # tokens of the main conversation before and after it, counted by us
    end: int = 0
    before: Totals | None = None  # the CLI's own running totals
    after: Totals | None = None
    streamed: bool = False
    # Where `after` closes a process and may hold requests that have no line of their own:
    process_at: int = 0
    lined: Totals | None = None
    samples: dict[str, Sample] | None = None
    origin: str | None = None  # of a fork: the last request that it copied


class Clues(Struct, omit_defaults=True, gc=False):
    """How to find a stream's turn in the records."""

    turn: str | None = None
    requests: tuple[str, ...] = ()
    began: int = 0  # turns that began between these two times
    ended: int = 0
    during: int = 0  # the turn that was under way at this time
    size: int = 0  # turns whose main conversation used this many tokens
    status: str | None = None  # a turn that ended so and printed nothing to tell it by


class Tally(Fact, tag="tally"):
    """A stream's own account of a turn. It adds only what the known requests lack."""

    total: Totals | None = None  # the running total that it printed
    figure: Totals | None = None  # its increment; None if unknown
    base: Totals | None = None  # the baseline that it was taken from
    floor: Totals | None = None  # a closer baseline that turned up later
    main_only: bool = False  # the CLI's totals leave subagents out
    lane: int = 0  # totals are comparable only between two resets
    ceiling: int = 0  # the size of the next higher total of this lane, if one was seen earlier
    notes: tuple[str, ...] = ()
    model: str | None = None
    speed: str | None = None
    turns: int = 1
    clues: Clues | None = None
    samples: dict[str, Sample] | None = None


AnyFact = Request | RecordedTurn | Tally


class Report(Struct, gc=False):
    """One usage event or end of a turn, as a parser hands it to the accountant."""

    tally: Tally
    requests: tuple[Request, ...] = ()  # stated by the event itself
    turns: tuple[RecordedTurn, ...] = ()
    previous: Totals | None = None  # an earlier total that the stream shows to be its baseline
    looks_new: bool = False  # evidence of a zero baseline that --resumed outranks
    main: Counts | None = None
    subagents: tuple[str, ...] = ()
    rivals: tuple[str, ...] = ()  # other threads that the event may belong to
    anchor: str | None = None  # text that only this thread's record holds, where it has no name
    from_records: bool = False


def now() -> int:
    return time.time_ns() // 1000


def fingerprint(data: bytes) -> int:
    """53 bits, which any JSON tool keeps. hashlib would add milliseconds to every start."""
    return (crc32(data) << 21 | adler32(data) % 2_097_143) or 1


def scoped(provider: str, name: str) -> str:
    """A key or thread name that any database can index."""
    if len(name) > 200 or not name.isprintable():
        name = f"#{fingerprint(name.encode()):x}"
    return f"{provider}:{name}"


def split_thread(thread: str) -> tuple[str, str | None]:
    """The provider and its id for the thread. A name that starts with ? is ours."""
    provider, _, name = thread.partition(":")
    return provider, None if name[:1] in "?" else name


def tagged(fact: AnyFact, budgets: tuple[str, ...], labels: Labels) -> AnyFact:
    """The same object if it has these already. Of two values for a label, the greater stays."""
    if (not budgets and not labels) or (fact.budgets, fact.labels) == (budgets, labels):
        return fact
    all_budgets = tuple(sorted({*fact.budgets, *budgets}))
    all_labels = tuple(dict(sorted((*fact.labels, *labels))).items())
    if (all_budgets, all_labels) == (fact.budgets, fact.labels):
        return fact
    return structs.replace(fact, budgets=all_budgets, labels=all_labels)
