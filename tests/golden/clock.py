"""Runs the command as if it were another time: clock.py SECONDS ARGUMENT...

A Codex stream has no timestamps, so it is priced on the day that it is read.
"""

import sys
import time

if __name__ == "__main__":
    real = time.time_ns
    shift = int(sys.argv.pop(1)) * 10**9 - real()
    time.time_ns = lambda: real() + shift
    time.time = lambda: time.time_ns() / 1e9

    from shimpipe.cli import console

    console()
