"""The peer: agentshim's parser in a read-and-write loop. Runs in agentshim's own environment."""

import importlib
import sys

cli = sys.argv[1]
module = importlib.import_module(f"agentshim.providers.{cli}.parser")
parser = getattr(module, f"{cli.capitalize()}StreamParser")(lambda event: None)
for line in sys.stdin:
    parser.feed_stdout(line)
    sys.stdout.write(line)
