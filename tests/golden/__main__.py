"""Accepts a change: writes each case's expected.txt anew, unless it contradicts the bill."""

import argparse
import fnmatch
import sys

from tests.driving import GOLDEN
from tests.golden import cases
from tests.golden.bills import WRONG, judge_all


def accept(name):
    wrong = [
        f"{name} {verdict.run['stream']}{' blind' * blind}: {verdict.detail}"
        for blind in (False, True)
        for verdict in judge_all(cases.replay(name, blind).metered, blind)
        if verdict.grade == WRONG
    ]
    for line in wrong:
        print("not accepted:", line)
    path = GOLDEN / name / cases.EXPECTED
    text = "".join(line + "\n" for line in cases.annotation_lines(name)).encode()
    if not wrong and (not path.exists() or path.read_bytes() != text):
        path.write_bytes(text)
        print("wrote", path.relative_to(GOLDEN.parent))
    return not wrong


def main():
    parser = argparse.ArgumentParser("python -m tests.golden", description=__doc__)
    parser.add_argument("only", nargs="?", default="*", metavar="GLOB", help="such as 'codex/*'")
    names = fnmatch.filter(cases.names(), parser.parse_args().only)
    if not names:
        parser.error("no case matches")
    refused = [name for name in names if not accept(name)]
    return 1 if refused else 0


if __name__ == "__main__":
    sys.exit(main())
