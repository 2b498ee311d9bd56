"""Hand-made records. A request has 1,000 input and 100 output tokens, and is worth $0.02."""

import json
import shutil
from decimal import Decimal
from itertools import count

from tests.budgets.acme import MODEL
from tests.codex_lines import lines
from tests.driving import GOLDEN

NOON = "2026-06-10T12:00:00Z"
_numbers = count()


def request(at=NOON, model=MODEL, project="/src/app", name=None, **usage):
    """A prompt and its answer, as Claude Code records them."""
    usage = {"input_tokens": 1000, "output_tokens": 100, **usage}
    answer = {"id": name or f"msg_{next(_numbers):06}", "model": model, "usage": usage}
    common = {"timestamp": at, "cwd": project}
    return lines(
        {"type": "user", **common, "message": {"role": "user", "content": "hello"}},
        {"type": "assistant", **common, "message": answer},
    )


def transcript(home, *requests, thread=None, folder=".claude"):
    path = home / folder / "projects" / "app" / f"{thread or f'thread-{next(_numbers)}'}.jsonl"
    path.parent.mkdir(parents=True, exist_ok=True)
    path.write_bytes(b"".join(requests))
    return path


def install(case, home):
    """Copies a recording's records. Gives the tokens and the dollars of its bill."""
    shutil.copytree(GOLDEN / case / "home", home, dirs_exist_ok=True)
    runs = json.loads((GOLDEN / case / "runs.json").read_text(), parse_float=Decimal)
    bill = [one for run in runs for one in run["bill"]]
    tokens = sum(one["input_tokens"] + one["output_tokens"] for one in bill)
    return tokens, sum(one["usd"] for one in bill)
