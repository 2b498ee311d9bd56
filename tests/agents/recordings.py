"""The recordings in golden/: their streams, record files and bills."""

import json
import shutil
from dataclasses import dataclass

from tests.driving import GOLDEN


@dataclass(frozen=True)
class Recording:
    name: str

    @property
    def home(self):
        return GOLDEN / self.name / "home"

    @property
    def runs(self):
        return json.loads((GOLDEN / self.name / "runs.json").read_bytes())

    @property
    def streams(self):
        return [(GOLDEN / self.name / run["stream"]).read_bytes() for run in self.runs]

    def bill(self, *numbers):
        """(input, output) of these runs, or of all."""
        runs = [self.runs[number] for number in numbers] or self.runs
        requests = [request for run in runs for request in run["bill"]]
        if self.name.startswith("opencode"):  # it reports its title request nowhere
            requests = [request for request in requests if not request["side_request"]]
        return tuple(sum(one[key] for one in requests) for key in ("input_tokens", "output_tokens"))

    def install(self, home):
        """Gives the copies of its record files."""
        shutil.copytree(self.home, home, dirs_exist_ok=True)
        return [home / path.relative_to(self.home) for path in self.record_files]

    @property
    def record_files(self):
        return sorted(path for path in self.home.rglob("*") if path.suffix in (".jsonl", ".db"))


RECORDINGS = [
    Recording(path.parent.relative_to(GOLDEN).as_posix())
    for path in sorted(GOLDEN.glob("*/*/runs.json"))
]
