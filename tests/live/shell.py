"""Runs one shell command where the real CLIs talk to the model server, then prints the bill."""

import argparse
import json
import sys

from tests.live import sandbox
from tests.live.stage import Stage


def main():
    parser = argparse.ArgumentParser("python -m tests.live.shell", description=__doc__)
    parser.add_argument("--steps", type=json.loads, default=[], help="see model_server.py")
    parser.add_argument("command", help="such as 'codex exec --json hi | shimpipe'")
    options = parser.parse_args()
    sandbox.isolate()
    with Stage() as stage:
        stage.script(options.steps)
        status = stage.start(options.command, shell=True).wait()
    for row in stage.server.bill:
        print("billed:", json.dumps(row, default=float), file=sys.stderr)
    return status


if __name__ == "__main__":
    sys.exit(main())
