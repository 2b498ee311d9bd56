"""Reads what is new in one record file."""

import os
import time
from collections.abc import Iterator
from typing import IO

from msgspec import Raw, Struct, json

from shimpipe import agents
from shimpipe.agents.decoding import BOM, MOST_LINE_BYTES, NOT_JSON, UTF_16_MARKS, decoder
from shimpipe.agents.reader import Reader
from shimpipe.facts import AnyFact, fingerprint, scoped
from shimpipe.records.disk import (
    LocalDisk,
    lines_of,
    open_record,
    read_errors,
    reason_for,
    within_limit,
)

# Raise this when a reader learns to see more, and every file is read again.
READERS_VERSION = 1
MARK_BYTES = 1024
ABANDONED_NS = 600 * 10**9  # a line that has stood half-written for so long is torn
FACTS_AT_ONCE = 4000


class Source(Struct, frozen=True):
    provider: str
    path: str
    thread_id: str | None = None  # for a database: the one thread to read, or all

    @property
    def is_database(self) -> bool:
        return self.path.endswith(".db")

    @property
    def name(self) -> str:
        path = os.fsencode(self.path).decode("latin-1")
        return scoped(self.provider, f"{path}#{self.thread_id}" if self.is_database else path)

    def signature(self) -> tuple[int, ...]:
        """Changes whenever the content does. Empty if the file is not there."""
        marks: tuple[int, ...] = ()
        for path in (self.path, self.path + "-wal")[: 1 + self.is_database]:
            try:
                status = os.stat(path)
            except (OSError, ValueError):
                break
            marks += (status.st_ino % 2**63, status.st_size, status.st_mtime_ns)
        return marks


class Cursor(Struct):
    version: int = 0
    signature: tuple[int, ...] = ()
    offset: int = 0  # in a database, a time
    mark: int = 0  # of the first bytes and those before the offset
    subagents: list[str] = []
    reader: Raw = Raw(b"{}")


class Batch(Struct):
    """To be committed whole: the cursor stands just after these facts."""

    name: str
    facts: list[AnyFact]
    cursor: Cursor | None = None
    problem: str | None = None


def cursor_from(stored: bytes | None) -> Cursor:
    try:
        cursor = decoder(Cursor).decode(stored) if stored else Cursor()
    except NOT_JSON:
        return Cursor()
    return cursor if cursor.version == READERS_VERSION else Cursor()


def read_new(source: Source, cursor: Cursor, disk: LocalDisk) -> Iterator[Batch]:
    signature = source.signature()
    if not signature or signature == cursor.signature:
        return
    try:
        if source.is_database:
            yield _read_database(source, cursor, signature)
        else:
            with open_record(source.path) as file:
                yield from _read_lines(source, file, cursor, signature, disk)
    except read_errors() as error:
        yield Batch(source.name, [], problem=reason_for(error))


def _read_lines(
    source: Source, file: IO[bytes], cursor: Cursor, signature: tuple[int, ...], disk: LocalDisk
) -> Iterator[Batch]:
    kind: type[Reader] = agents.part(source.provider, "records").Reader
    appendable = source.path.endswith(".jsonl")
    grew = cursor.signature[:1] == signature[:1] and cursor.signature[1] < signature[1]
    if appendable and grew and _mark(file, cursor.offset) == cursor.mark:
        reader, offset = decoder(kind).decode(cursor.reader), cursor.offset
    elif file.read(2) in UTF_16_MARKS:
        raise OSError("it is UTF-16; convert it to UTF-8")
    else:
        reader, offset = kind(path=os.fsencode(source.path).decode(errors="replace")), 0
    reader.begin(disk, signature[2] // 1000)
    file.seek(offset)

    def batch(offset: int, more_to_read: bool) -> Batch:
        upto = (signature[0], offset, 0) if more_to_read else signature
        turns, requests = reader.drain()
        mark, state = _mark(file, offset) if appendable else 0, Raw(json.encode(reader))
        after = Cursor(READERS_VERSION, upto, offset, mark, list(reader.subagents), state)
        return Batch(source.name, [*turns, *requests], after)

    if source.path.endswith(".json"):
        if signature[1] > MOST_LINE_BYTES:
            raise OSError("the document is larger than 128 MiB")
        reader = reader.read_lines([_whole_json(file.read())])
    lines, is_abandoned = lines_of(file), time.time_ns() - signature[2] > ABANDONED_NS
    while wanted := reader.next_wanted(lines):
        unended = b"" if wanted[-1].endswith(b"\n") else wanted.pop()
        reader = reader.read_lines(wanted)
        if unended:
            if _is_json(within_limit(unended)) or is_abandoned:
                reader = reader.read_lines([unended])
                break
            # Still being written. If it has usage, look again even if it never grows.
            yield batch(file.tell() - len(unended), more_to_read=kind.usage_word in unended)
            return
        if len(reader.requests) > FACTS_AT_ONCE:
            yield batch(file.tell(), more_to_read=True)
    yield batch(file.tell(), more_to_read=False)


def _whole_json(text: bytes) -> bytes:
    if not _is_json(text):
        raise OSError("it is not valid JSON")
    return text


def _is_json(text: bytes) -> bool:
    try:
        decoder(Raw).decode(text.removeprefix(BOM))
    except NOT_JSON:
        return False
    return True


def _mark(file: IO[bytes], offset: int) -> int:
    here, length = file.tell(), min(offset, MARK_BYTES)
    file.seek(0)
    first = file.read(length)
    file.seek(offset - length)
    last = file.read(length)
    file.seek(here)
    return fingerprint(first + last)


def _read_database(source: Source, cursor: Cursor, signature: tuple[int, ...]) -> Batch:
    import sqlite3
    from contextlib import closing
    from pathlib import Path

    # Opening an idle WAL database, even read-only, would leave files in the CLI's folder.
    in_use = len(signature) > 3 or os.path.exists(source.path + "-journal")
    uri = Path(source.path).as_uri() + ("?mode=ro" if in_use else "?immutable=1")
    since = cursor.offset if cursor.signature[:1] == signature[:1] else 0
    try:
        with closing(sqlite3.connect(uri, timeout=0.25, uri=True)) as database:
            database.text_factory = lambda text: text.decode(errors="replace")
            read = agents.part(source.provider, "records").read
            facts, since = read(database.execute, source.thread_id, since)
    except sqlite3.Error as error:
        raise OSError(str(error)) from None
    return Batch(source.name, facts, Cursor(READERS_VERSION, signature, since))
