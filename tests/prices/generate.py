"""Writes the pinned price table and its golden file, and reports where the sources disagree.

python -m tests.prices.generate                             from the stored snapshots
python -m tests.prices.generate --snapshot FILE VERSION     after taking new snapshots
"""

import argparse
import hashlib
from pathlib import Path

from shimpipe.money import encode_json
from shimpipe.pricing.catalog import today
from shimpipe.pricing.table import PINNED_PATH
from tests.prices import golden, snapshot
from tests.prices.merge import Merge


def table_text(merge: Merge) -> str:
    models = snapshot.json_lines(
        dict(sorted(merge.models.items())), lambda e: encode_json(e).decode()
    )
    aliases = snapshot.json_lines(dict(sorted(merge.aliases.items())))
    # The digest makes the version move whenever a rate or a name does.
    digest = hashlib.sha256((models + aliases).encode()).hexdigest()[:6]
    head = {"version": f'"{merge.date}.{digest}"', "date": f'"{merge.date}"'}
    return snapshot.json_lines(head | {"models": models, "aliases": aliases}, str) + "\n"


def main() -> None:
    parser = argparse.ArgumentParser(
        description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter
    )
    parser.add_argument(
        "--snapshot",
        nargs=2,
        metavar=("FILE", "VERSION"),
        help="LiteLLM's price file and its release; genai-prices is the installed one",
    )
    options = parser.parse_args()
    if options.snapshot:
        snapshot.take(Path(options.snapshot[0]), options.snapshot[1], today())
    merge = Merge()
    Path(PINNED_PATH).write_bytes(table_text(merge).encode())
    golden.PATH.write_bytes(golden.text().encode())
    print("Where the sources disagree (genai-prices, which is kept | LiteLLM):")
    print(*merge.disagreements, sep="\n")
    print(f"Wrote {len(merge.models)} models and {len(merge.aliases)} aliases.")


if __name__ == "__main__":
    main()
