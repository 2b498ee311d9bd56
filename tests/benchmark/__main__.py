"""Times shimpipe beside its peers: python -m tests.benchmark [PART...] (see docs/performance.md)"""

import argparse
import itertools
import shutil
import sys
import tempfile
from pathlib import Path

from tests.benchmark import inputs
from tests.benchmark.inputs import MB, Maker
from tests.benchmark.timing import SHIMPIPE, Job, piped, race, round_trips
from tests.codex_lines import opening
from tests.driving import GOLDEN

PRICED = "if .usage then . + {cost: (.usage.input_tokens * 2e-6 + .usage.output_tokens * 1e-5)}"
JQ = ["jq", "-c", f"{PRICED} else . end"]
FILTER = [SHIMPIPE, "--fresh", "--model", "gpt-6.2-sol"]
IMPORTS = [sys.executable, "-c", "import msgspec, sqlite3, argparse, decimal"]
SIX_LINES = GOLDEN / "codex/fresh/1.jsonl"
LIBRARY = """
import sys, shimpipe
with shimpipe.Meter(fresh=True, model="gpt-6.2-sol") as meter:
    while chunk := sys.stdin.buffer.read(1 << 18):
        sys.stdout.buffer.write(meter.feed(chunk).output)
"""


def show(work, ours, **peers):
    """A ratio above 1 means that shimpipe is the faster."""
    others = [
        f"{name} {job.seconds * 1000:,.0f} ms ({job.seconds / ours.seconds:.2f}x)"
        for name, job in peers.items()
    ]
    print(
        f"{work:46}{ours.seconds * 1000:8,.0f} ms {ours.megabytes:4.0f} MB  {', '.join(others)}",
        flush=True,
    )


def streams(folder, options):
    maker = Maker(options.seed)
    bare_turns = inputs.codex_stream(maker, tools_per_turn=0, turns_per_thread=22_000)
    (folder / "turns").write_bytes(next(bare_turns))
    threads = inputs.codex_stream(Maker(options.seed), tools_per_turn=0, turns_per_thread=1)
    (folder / "threads").write_bytes(b"".join(itertools.islice(threads, 22_000)))
    for work, cli, path in (
        (
            "60 MB Codex",
            "codex",
            inputs.write(folder / "codex", inputs.codex_stream(maker), 60 * MB),
        ),
        (
            "60 MB Claude",
            "claude",
            inputs.write(folder / "claude", inputs.claude_stream(maker), 60 * MB),
        ),
        (
            "40 MB Claude, partial messages",
            "claude",
            inputs.write(folder / "partial", inputs.claude_stream(maker, True), 40 * MB),
        ),
        ("22,000 Codex turns", "codex", folder / "turns"),
        ("22,000 Codex threads of one turn", "codex", folder / "threads"),
    ):
        loop = [options.agentshim, str(Path(__file__).with_name("agentshim_loop.py")), cli]
        jobs = race(
            options.rounds, *(Job(command, path) for command in (FILTER, JQ, loop, ["cat"]))
        )
        show(work, jobs[0], jq=jobs[1], agentshim=jobs[2], cat=jobs[3])


def interfaces(folder, options):
    path = inputs.write(folder / "codex", inputs.codex_stream(Maker(options.seed)), 60 * MB)
    ways = {
        "between two pipes": piped(FILTER),
        "run": [SHIMPIPE, "run", *FILTER[1:], "--", "cat"],
        "run with a pool": [
            SHIMPIPE,
            "run",
            *FILTER[1:],
            "--budget=b",
            "--max-usd=1M",
            "--",
            "cat",
        ],
        "a limit": [*FILTER, "--max-usd=1M"],
        "--annotate all": [*FILTER, "--annotate=all"],
        "library": [sys.executable, "-c", LIBRARY],
    }
    for size, stdin, peer, rounds in (("60 MB", path, JQ, 1), ("six lines", SIX_LINES, IMPORTS, 4)):
        jobs = [Job(command, stdin) for command in (peer, *ways.values())]
        race(options.rounds * rounds, *jobs)
        for way, job in zip(ways, jobs[1:], strict=True):
            show(f"{size} Codex, {way}", job, **{"jq" if peer is JQ else "imports": jobs[0]})
    cost = [SHIMPIPE, "prices", "cost", "claude-sonnet-4-6", "--output=1M"]
    others = {
        "prices cost": cost,
        "prices list": [SHIMPIPE, "prices", "list"],
        "check": [SHIMPIPE, "check", "--budget=b", "--max-usd=1"],
    }
    for name, command in others.items():
        ours, floor = race(options.rounds * 2, Job(command), Job(IMPORTS))
        show(name, ours, imports=floor)


def start(folder, options):
    """Each run adds a new thread to a ledger that exists."""
    stream, numbers = folder / "stream", itertools.count()

    def next_thread():
        stream.write_bytes(
            SIX_LINES.read_bytes().replace(b"19855c6c47eb", b"%012d" % next(numbers))
        )

    ours = Job(FILTER, stream, state=folder, before=next_thread)
    _, new, floor, jq = race(
        options.rounds * 10, ours, Job(FILTER, SIX_LINES), Job(IMPORTS), Job(JQ, SIX_LINES)
    )
    show("six lines", ours, imports=floor, jq=jq)
    print(f"{'six lines, as a multiple of the imports':46}{ours.seconds / floor.seconds:8.2f}")
    show("six lines, and making the ledger", new, imports=floor)
    for case in sorted(GOLDEN.glob("*/resume")):
        jobs = [
            Job([SHIMPIPE, *flags], case / "1.jsonl", case / "home")
            for flags in ([], ["--no-records"])
        ]
        *_, floor = race(options.rounds * 3, *jobs, Job(IMPORTS))
        show(f"a {case.parent.name} run with records", jobs[0], without=jobs[1], imports=floor)


def delay(folder, options):
    event = SIX_LINES.read_bytes().splitlines(keepends=True)[3]
    for name, command in (
        ("cat", ["cat"]),
        ("filter", FILTER),
        ("a pool", [*FILTER, "--budget=b", "--max-usd=9"]),
    ):
        delays = round_trips(command, opening(), event, 3000)
        median, slow = (delays[int(len(delays) * part)] * 1000 for part in (0.5, 0.99))
        print(f"round trip of an event, {name:22}median {median:.3f} ms, p99 {slow:.3f} ms")


def memory(folder, options):
    for cli, size in itertools.product(("codex", "claude"), (100, 1000)):
        parts = getattr(inputs, f"{cli}_stream")(Maker(options.seed))
        job = Job(FILTER, inputs.write(folder / "stream", parts, size * MB))
        job.run()
        show(f"{size:,} MB of {cli}", job)


def records(folder, options):
    """What other threads, or a thread's own past, add to a run."""
    maker, runs = Maker(options.seed), {}
    for name, others, size in (
        ("a new thread", 0, 0),
        ("20,000 other threads", 20_000, 0),
        ("a resumed 500 MB rollout", 0, 500 * MB),
    ):
        home, thread = folder / name, maker.uuid7()
        path, turns = inputs.rollout_path(home, maker, thread), inputs.codex_rollout(maker, thread)
        inputs.write(path, (lines for lines, _ in turns), size)
        for other in map(Maker, range(others)):
            inputs.write(inputs.rollout_path(home, other, other.uuid7()), None, 0)

        def one_more_turn(path=path, turns=turns, home=home):
            lines, printed = next(turns)
            with path.open("ab") as file:
                file.write(lines)
            (home / "stream").write_bytes(printed)

        runs[name] = Job([SHIMPIPE], home / "stream", home, home, one_more_turn)
    race(options.rounds * 3, *runs.values())
    for name, job in runs.items():
        show(f"Codex with records, {name}", job)


def report(folder, options):
    inputs.write_records(folder, 300 * options.scale, 600 * MB * options.scale, options.seed)
    ours, peer = (
        [SHIMPIPE, "report", "--format=json"],
        [options.ccusage, "daily", "--json", "--offline"],
    )
    jobs = [Job(ours, home=folder), Job(ours, home=folder, state=folder), Job(peer, home=folder)]
    first, again, ccusage, table = race(
        options.rounds, *jobs, Job(ours[:2], home=folder, state=folder)
    )
    show(f"report on {600 * options.scale:,} MB, first scan", first, ccusage=ccusage)
    show("report again", again, ccusage=ccusage)
    show("report again, as a table", table, ccusage=ccusage)
    show("ccusage", ccusage)


def main():
    parts = {
        part.__name__: part for part in (streams, interfaces, start, delay, memory, records, report)
    }
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("parts", nargs="*", metavar="PART", help=", ".join(parts))
    parser.add_argument("--agentshim", default=sys.executable, help="a Python that has agentshim")
    parser.add_argument("--ccusage", default=shutil.which("ccusage"))
    parser.add_argument("--rounds", type=int, default=5)
    parser.add_argument("--scale", type=int, default=1, help="multiplies the report's input")
    parser.add_argument("--seed", type=int, default=1)
    options = parser.parse_args()
    for name in options.parts or parts:
        with tempfile.TemporaryDirectory() as folder:
            parts[name](Path(folder), options)


main()
