"""Moves bytes from file descriptors through a meter to stdout."""

import os
from collections.abc import Iterable

CHUNK = 1 << 21
SMALL_PIPE, WIDEST_PIPE = 1 << 16, 1 << 20


def read_chunk(descriptor: int) -> bytes:
    while True:
        try:
            chunk = os.read(descriptor, CHUNK)
        except BlockingIOError:  # a Node.js process may share it and have made it non-blocking
            import select

            select.select([descriptor], [], [])
            continue
        if len(chunk) == SMALL_PIPE:
            _widen(descriptor)
        return chunk


class Output:
    """stdout, unbuffered. After a failure it drops what it is given, so metering can end well."""

    def __init__(self) -> None:
        self.error: OSError | None = None

    def write(self, parts: Iterable[bytes | memoryview]) -> None:
        for part in parts:
            rest = memoryview(part)
            while rest and self.error is None:
                try:
                    rest = rest[os.write(1, rest) :]
                except BlockingIOError:
                    import select

                    select.select([], [1], [])
                except OSError as error:
                    self.error = error


def _widen(pipe: int) -> None:
    """A producer that fills the pipe is a file or a burst: fewer, larger reads are faster."""
    try:
        import fcntl

        fcntl.fcntl(pipe, fcntl.F_SETPIPE_SZ, WIDEST_PIPE)
    except (ImportError, AttributeError, OSError):  # only Linux can
        pass
