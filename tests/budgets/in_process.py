"""Runs a command in the test's own process, which is several times quicker."""

import gc
import signal

from shimpipe import cli
from tests.driving import Ran


def call(capture, *arguments):
    """`capture` is pytest's `capfdbinary`."""
    handlers = {number: signal.getsignal(number) for number in (signal.SIGINT, signal.SIGTERM)}
    thresholds = gc.get_threshold()
    try:
        code = cli.main([*map(str, arguments)])
    finally:
        gc.unfreeze()
        gc.set_threshold(*thresholds)
        for number, handler in handlers.items():
            signal.signal(number, handler)
    out, err = capture.readouterr()
    return Ran(code, out, err.decode())
