from functools import partial

from tests.ledger.ordeals import Outcome, crowd, exact, kills, restart


def test_processes_that_write_at_once_count_each_stream_once(ledger):
    assert crowd(ledger, processes=4, turns=12) == Outcome(exact(4, 12), exact(4, 12))


def test_killed_processes_and_a_replay_give_the_exact_total(ledger):
    assert kills(ledger, threads=4, turns=8, seed=1) == Outcome(exact(4, 8), exact(4, 8))


def test_a_server_restart_in_mid_run_gives_the_exact_total(server, shared):
    outcome = crowd(shared, processes=4, turns=30, halfway=partial(restart, server))
    assert outcome.used == outcome.pooled == exact(4, 30)
    assert outcome.wrong == 0
