"""Shows a long scan's progress on a terminal."""

import os
from collections.abc import Callable, Iterator
from contextlib import contextmanager

LONG_SCAN_BYTES = 16 << 20


@contextmanager
def progress(size: int, whole: int) -> Iterator[Callable[[int], None]]:
    """Gives the function that takes the bytes just read, of this process's part of the whole."""
    if whole < LONG_SCAN_BYTES or not os.isatty(2):
        yield lambda read: None
        return
    from rich.console import Console
    from rich.progress import BarColumn, Progress, TaskProgressColumn, TimeElapsedColumn

    with Progress(
        f"Reading {whole / 1e6:,.0f} MB of records",
        BarColumn(),
        TaskProgressColumn(),
        TimeElapsedColumn(),
        console=Console(stderr=True),
        transient=True,
    ) as shown:
        task = shown.add_task("", total=size)
        yield lambda read: shown.advance(task, read)
