"""Accepts a change: writes each case's expected.txt anew, unless it contradicts the bill."""

import argparse
import fnmatch
import sys

from tests.golden import cases


def main():
    parser = argparse.ArgumentParser("python -m tests.golden", description=__doc__)
    parser.add_argument("only", nargs="?", default="*", metavar="GLOB", help="such as 'codex/*'")
    names = fnmatch.filter(cases.names(), parser.parse_args().only)
    if not names:
        parser.error("no case matches")
    refused = [name for name in names if not cases.accept(name)]
    return 1 if refused else 0


if __name__ == "__main__":
    sys.exit(main())
