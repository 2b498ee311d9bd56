"""What every reader of record lines shares. The filter and `report` use the same ones."""

import re
from collections.abc import Callable, Iterable, Iterator
from itertools import filterfalse
from typing import ClassVar, Protocol, Self

from msgspec import Struct, structs

from shimpipe.agents.decoding import NEWLINE, NOT_JSON, moment, repaired
from shimpipe.agents.dialect import Dialect
from shimpipe.counts import INPUT, OUTPUT
from shimpipe.facts import SECOND, RecordedTurn, Report, Request, Tally, fingerprint, scoped

CLOCK_JITTER = 5 * SECOND
BLOCK_BYTES = 1 << 18


class Disk(Protocol):
    """The file system as layouts and readers see it: read-only, and empty where it fails."""

    def homes(self, variable: str, *defaults: str) -> list[str]: ...

    def working_directory(self) -> str: ...

    def names(self, folder: str) -> list[str]: ...

    def files_below(self, folder: str) -> list[str]: ...

    def modified(self, path: str) -> int: ...

    def lines(self, path: str) -> Iterator[bytes]: ...


class AnotherFile(Exception):
    """This line begins another thread's record; a new reader has to take it."""


class Reader(Struct, dict=True, omit_defaults=True):
    """Its fields are all that it needs to go on later from where it stopped."""

    provider: ClassVar[str]
    usage_word: ClassVar[bytes]  # a broken line that holds this has lost some usage
    quiet: ClassVar[bytes]  # a pattern: lines that begin so hold nothing

    path: str = ""  # empty where the lines come as input
    thread: str = ""
    project: str | None = None
    clock: int = 0
    prompted: int = 0  # when the next turn began, until it makes a request
    position: int = 0
    turn: RecordedTurn | None = None
    subagents: list[str] = []  # threads with files of their own

    def begin(self, disk: Disk | None, undated: int) -> None:
        """`undated` is the time of lines that give none."""
        self.disk, self.undated, self.skips = disk, undated, whole_line(self.quiet)
        self.requests: dict[str, Request] = {}
        self.turns: dict[str, RecordedTurn] = {}

    def read(self, line: bytes) -> None:
        raise NotImplementedError

    def may_correct(self) -> bool:
        """True while a later line may change the price of a request that it has stated."""
        return False

    def next_wanted(self, lines: Iterator[bytes]) -> list[bytes]:
        """Some lines, or none at the end. Only the last of them can lack its line break.

        Quiet lines go by without running any Python. Sifting and reading take turns in blocks,
        since each evicts the other from the processor's cache. A file's first line comes alone:
        it may say what is quiet.
        """
        wanted, room = [], BLOCK_BYTES if self.thread else 0
        for line in filterfalse(self.skips, lines):
            wanted.append(line)
            room -= len(line)
            if room < 0 or line[-1] != NEWLINE:
                break
        return wanted

    def read_lines(self, lines: Iterable[bytes], repair: bool = True) -> "Reader":
        """Gives the reader that goes on, which is a new one if another record has begun."""
        reader = self
        for line in lines:
            try:
                reader.read(line)
            except AnotherFile:
                reader = reader.following().read_lines([line])
            except NOT_JSON:
                if repair and (strict := repaired(line)):
                    reader = reader.read_lines([strict], repair=False)
                elif reader.usage_word in line:
                    reader.lose(line)
        return reader

    def following(self) -> Self:
        """For the next record in the same file or input."""
        reader = type(self)(path=self.path)
        reader.begin(self.disk, self.undated)
        reader.requests, reader.turns = self.requests, self.turns
        return reader

    def drain(self) -> tuple[list[RecordedTurn], list[Request]]:
        turns = [structs.replace(turn) for turn in self.turns.values()]
        requests = list(self.requests.values())
        self.turns, self.requests = {}, {}
        return turns, requests

    def advance(self, stamp: object) -> int:
        """A line's time, later than the line before: requests belong to turns by time."""
        return self.advance_to(moment(stamp))

    def advance_to(self, at: int) -> int:
        clock = self.clock
        at = at or clock or self.undated
        if at > clock:
            self.clock = at
        elif at > clock - CLOCK_JITTER:
            self.clock = at = clock + 1
        return at

    def open_turn(self, at: int, name: str = "") -> RecordedTurn:
        name = name or str(at)
        self.turn = RecordedTurn(scoped(self.thread, f"turn:{name}"), self.thread, at, self.project)
        self.turn.id, self.turn.start, self.turn.end = name, self.position, self.position
        self.prompted = 0
        return self.touch(self.turn, at)

    def current_turn(self, at: int) -> RecordedTurn:
        if (turn := self.turn) is None or self.prompted:
            turn = self.open_turn(min(self.prompted or at, at))
        return self.touch(turn, at)

    def touch(self, turn: RecordedTurn, at: int) -> RecordedTurn:
        if at > turn.last:
            turn.last = at
        self.turns[turn.key] = turn
        return turn

    def count(self, request: Request, tokens: int | None = None) -> None:
        """A request of the main conversation; `tokens` is its growth if it was stated before."""
        turn = self.current_turn(request.at)
        if turn.end == turn.start:
            request.opens_turn = True
        if tokens is None:
            tokens = request.counts[INPUT] + request.counts[OUTPUT]
        turn.end = self.position = self.position + tokens
        self.state(request)

    def state(self, request: Request) -> None:
        earlier = self.requests.setdefault(request.key, request)
        if earlier is not request and sum(request.counts) > sum(earlier.counts):
            earlier.counts = request.counts

    def lose(self, line: bytes) -> None:
        thread = self.thread or f"{self.provider}:?"
        key = f"{thread}:unreadable:{fingerprint(line.strip()):x}"
        self.state(Request(key, thread, self.advance(None), self.project, unreadable=True))


class RecordLines(Dialect):
    """A record file fed as input."""

    def __init__(self, reader: Reader) -> None:
        super().__init__()
        self.reader = reader

    def read(self, kind: str, event: bytes) -> Report | None:
        self.reader = reader = self.reader.read_lines([event])
        turn = reader.turn
        closed = turn is not None and turn.key in reader.turns and turn.lined is not None
        return self._report() if (reader.requests or closed) and not reader.may_correct() else None

    def torn(self, line: bytes) -> None:
        if self.reader.usage_word in line:
            self.reader.lose(line)
            self.abandoned.append(self._report())

    def finish(self) -> list[Report]:
        return [self._report()] if self.reader.turns or self.reader.requests else []

    def _report(self) -> Report:
        turns, requests = self.reader.drain()
        tally = Tally("", (requests or turns)[-1].thread, 0, turns=0)
        return Report(tally, tuple(requests), tuple(turns), from_records=True)


def whole_line(beginning: bytes) -> Callable[[bytes], object]:
    """Never one that lacks its end, which has to be read again from its start."""
    return re.compile(b"(?:%b)(?s:.*+)(?<=\\n)" % beginning).match


def request_key(thread: str, name: str) -> str:
    """A long id is unique by itself, so that a copy in another thread has the same key."""
    return scoped(thread.partition(":")[0] if len(name) >= 20 else thread, name)
