"""Checks that an installed command prices a Codex recording as its bill does.

Usage: main_job.py COMMAND RECORDING
"""

import json
import os
import subprocess
import sys
from decimal import Decimal
from pathlib import Path


def main(command, recording):
    home = (recording / "home").resolve()
    for run in json.loads((recording / "runs.json").read_text(), parse_float=Decimal):
        output = subprocess.run(
            [command],
            input=(recording / run["stream"]).read_bytes(),
            stdout=subprocess.PIPE,
            env={"HOME": str(home), "PATH": os.defpath},
            check=True,
        ).stdout
        last = json.loads(output.splitlines()[-1], parse_float=Decimal)
        priced = last["shimpipe"]["cost"]["total_usd"]
        billed = sum(request["usd"] for request in run["bill"])
        if priced != billed:
            sys.exit(f"{run['stream']}: priced at ${priced}, and the bill says ${billed}")


if __name__ == "__main__":
    main(sys.argv[1], Path(sys.argv[2]))
