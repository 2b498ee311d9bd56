"""The ledger under load, on both databases: python -m tests.ledger.stress [NAME...]"""

import argparse
import os
import statistics
import sys
import tempfile
import time
from functools import partial
from itertools import count

from msgspec import structs

from shimpipe.accounting.valuation import valuer_for
from shimpipe.facts import DAY, SECOND, Request, now
from shimpipe.ledger.store import open_ledger
from shimpipe.pricing.table import pinned_table
from tests.codex_lines import codex_run, thread_id
from tests.driving import shimpipe
from tests.ledger import ordeals
from tests.ledger.ledgers import MODEL, Ledger
from tests.ledger.server import Server, programs

PROCESSES, TURNS, KILLS = 32, 50, 100
ROUNDS, MOST_RATIO = 31, 1.5
MODELS = (MODEL, "claude-sonnet-4-5", "gemini-2.5-pro")
REQUESTS_IN_A_THREAD = 50


def judged(outcome, expected):
    is_exact = outcome.used == outcome.pooled == expected and not (outcome.wrong or outcome.lost)
    return is_exact, f"expected {expected}; {outcome}"


def crowd(new_ledger, server, options):
    outcome = ordeals.crowd(new_ledger(), PROCESSES, TURNS)
    yield judged(outcome, ordeals.exact(PROCESSES, TURNS))


def kill(new_ledger, server, options):
    outcome = ordeals.kills(new_ledger(), KILLS, 20, options.seed)
    yield judged(outcome, ordeals.exact(KILLS, 20))


def restart(new_ledger, server, options):
    if server:
        outcome = ordeals.crowd(new_ledger(), PROCESSES, TURNS, partial(ordeals.restart, server))
        yield judged(outcome, ordeals.exact(PROCESSES, TURNS))


def size(new_ledger, server, options):
    empty, full, threads = new_ledger(), new_ledger(), count()
    fill(full, options.entries)
    yield full.pool(ordeals.POOL)[0] == 1000 * options.entries, f"{options.entries:,} entries"
    pool = ("--budget", ordeals.POOL, "--max-usd", 1_000_000)

    def turn(ledger, *more):
        return ledger.filter(codex_run(1000, thread=thread_id(next(threads))), "--fresh", *more)

    works = {
        "a filter run": turn,
        "a filter run in the pool": lambda ledger: turn(ledger, *pool),
        "a pool check": lambda ledger: shimpipe("check", "--state", ledger.state, *pool),
    }
    for name, work in works.items():
        # In turns, so that a busy moment hits both alike.
        pairs = [(seconds(work, empty), seconds(work, full)) for _ in range(ROUNDS)]
        small, large = map(statistics.median, zip(*pairs, strict=True))
        figures = f"{small * 1000:.0f} ms empty, {large * 1000:.0f} ms full, {large / small:.2f}x"
        yield large / small <= MOST_RATIO, f"{name}: {figures}"


def seconds(work, ledger):
    began = time.perf_counter()
    ran = work(ledger)
    assert ran.code == 0, ran.stderr
    return time.perf_counter() - began


def fill(ledger, entries):
    """A year of requests, all in the one pool that is then checked."""
    valuer, store = valuer_for(pinned_table()), open_ledger(ledger.state, patient=True)
    store.tariffs, end = valuer.tariffs, now() - DAY

    def request(number):
        thread, place = divmod(number, REQUESTS_IN_A_THREAD)
        name = f"codex:{thread * 2654435761 % 2**32:08x}{thread_id(thread)[8:]}"
        at = end - 365 * DAY * (number - place) // entries + place * 20 * SECOND
        fact = Request(f"{name}:{place}", name, at, f"/project{thread % 20}", at, (ordeals.POOL,))
        fact.model, fact.counts = MODELS[thread % 3], (1000, 800, 0, 0, 50, 0, 0, 0)
        # At today's price, since a year ago these models may have had none.
        fact.shares = (valuer.request_share(structs.replace(fact, at=end)),)
        return fact

    for first in range(0, entries, 10_000):
        with store.transaction():
            store.write([], [*map(request, range(first, min(first + 10_000, entries)))])
    store.close()


CHECKS = {"crowd": crowd, "kill": kill, "restart": restart, "size": size}


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("names", nargs="*", metavar="NAME", help=f"of {', '.join(CHECKS)}")
    parser.add_argument("--only", choices=("sqlite", "postgres"))
    parser.add_argument("--entries", type=int, default=1_000_000)
    parser.add_argument("--seed", type=int, default=1)
    options = parser.parse_args()
    if unknown := set(options.names) - set(CHECKS):
        parser.error(f"there is no check named {min(unknown)}")
    if options.only != "sqlite" and not programs():
        parser.error("install PostgreSQL, or give --only sqlite")
    passed = []

    def run_checks(backend, new_ledger, server=None):
        for name in options.names or CHECKS:
            for good, text in CHECKS[name](new_ledger, server, options):
                print(f"{'ok' if good else 'FAILED':7}{backend:9}{name:8}{text}", flush=True)
                passed.append(good)

    with tempfile.TemporaryDirectory() as home:
        path, files = os.environ["PATH"], count()
        os.environ.clear()
        os.environ.update(PATH=path, HOME=home)
        if options.only != "postgres":
            run_checks("sqlite", lambda: Ledger(f"{home}/{next(files)}.db"))
        if options.only != "sqlite":
            with Server() as server:
                run_checks("postgres", lambda: Ledger(server.new_ledger()), server)
    return 0 if all(passed) else 1


if __name__ == "__main__":
    sys.exit(main())
