"""A server that is slow, restarts or goes away never harms the stream."""

import stat
import sys

import pytest

from tests.codex_lines import codex_run, lines, opening, thread_id
from tests.driving import annotations, shimpipe
from tests.ledger.ledgers import Ledger, add_records, as_billed, billed, increments, runs
from tests.ledger.relay import Relay
from tests.ledger.server import free_port

pytestmark = pytest.mark.filterwarnings("error::UserWarning")


@pytest.fixture
def relay(server, shared):
    with Relay(server, shared) as running:
        yield running


@pytest.fixture
def lose_patience(monkeypatch):
    return lambda: monkeypatch.setattr("shimpipe.ledger.postgres.ANSWER_SECONDS", 0.6)


def waiting():
    return pytest.warns(UserWarning, match="waits in .*outbox-.* for a later run")


def outbox_in(home):
    [path] = home.rglob("outbox-*.db")
    return path


def increment(meter, total):
    return meter.feed(codex_run(total)).annotations[0].tokens.input_tokens


def test_usage_waits_for_a_server_that_is_away_and_is_delivered_once(relay, shared, home):
    relay.down = True
    ran = relay.ledger.filter(codex_run(1000) + codex_run(2500), "--fresh", "--budget", "team")
    assert increments(ran.annotations) == [1000, 1500]
    assert ran.stderr.count("for a later run") == 1
    assert stat.S_IMODE(outbox_in(home).stat().st_mode) == 0o600
    assert shared.used() == (0, 0)

    relay.down = False
    assert increments(relay.ledger.feed(codex_run(2600))) == [100]
    assert (shared.used(), shared.pool("team")) == ((2600, 3), (2500, 2))
    assert Ledger(str(outbox_in(home))).used() == (0, 0)
    shared.forget("--before", "9000-01-01")
    assert relay.ledger.used() == (0, 0)


def test_a_resume_during_an_outage_is_unknown_until_it_meets_its_baseline(relay):
    relay.ledger.feed(codex_run(1000), fresh=True)
    relay.down = True
    with waiting():
        assert not relay.ledger.feed(codex_run(2500))[0]["increment_known"]
    relay.down = False
    assert relay.ledger.used() == (2500, 2)
    assert relay.ledger.total()["complete"]


def test_records_read_on_both_sides_of_an_outage_count_once(relay, home):
    cases = ("codex/resume", "claude/resume")
    add_records(home, *cases)
    for case in cases:
        first, *later = (run["stream"] for run in runs(case))
        relay.down = False
        relay.ledger.feed(first, records=True)
        relay.down = True
        with waiting():
            relay.ledger.feed(b"".join(later), records=True)
    relay.down = False
    assert as_billed(relay.ledger.total()) == billed(*cases)


@pytest.mark.parametrize("is_replay", [False, True])
def test_a_server_that_goes_away_in_mid_run_takes_no_baseline_with_it(relay, shared, is_replay):
    shared.feed(codex_run(1000) * is_replay, fresh=True)
    with relay.ledger.meter(fresh=True) as meter:
        assert increment(meter, 1000) == 1000
        shared.feed(codex_run(7, thread=thread_id(1)), fresh=True)
        meter.feed(codex_run(9, thread=thread_id(2)))
        relay.down = True
        with waiting():
            assert increment(meter, 2500) == 1500
    relay.down = False
    assert relay.ledger.used() == (2500 + 7 + 9, 4)


def test_a_delivery_leaves_a_running_job_its_baselines(relay, home):
    relay.down = True
    with waiting():
        meter = relay.ledger.meter(fresh=True)
    assert increment(meter, 1000) == 1000
    relay.down = False
    assert relay.ledger.used() == (1000, 1)
    assert increment(meter, 2500) == 1500
    meter.finish()
    assert relay.ledger.used() == (2500, 2)
    assert Ledger(str(outbox_in(home))).used() == (0, 0)


def test_a_commit_whose_answer_is_lost_counts_once(relay, shared):
    with relay.ledger.meter(fresh=True) as meter:
        relay.lose_answer_to = b"COMMIT\0"
        with waiting():
            assert increment(meter, 1000) == 1000
    assert shared.used() == (1000, 1)
    assert relay.ledger.used() == (1000, 1)


def test_a_failed_turn_whose_commit_is_not_answered_counts_once(relay):
    with relay.ledger.meter() as meter:
        relay.lose_answer_to = b"COMMIT\0"
        with waiting():
            meter.feed(opening() + lines({"type": "turn.failed", "error": {"message": "no"}}))
    assert relay.ledger.used() == (0, 1)


@pytest.mark.parametrize("statement", [b"INSERT INTO shimpipe_totals", b"COMMIT\0"])
def test_a_delivery_that_is_cut_off_is_finished_by_the_next(relay, statement):
    relay.ledger.feed(b"")
    relay.down = True
    with waiting():
        relay.ledger.feed(
            b"".join(codex_run(10, thread=thread_id(n)) for n in range(60)), fresh=True
        )
    relay.down, relay.lose_answer_to = False, statement
    assert relay.ledger.call("ledger", "export").code == 1
    assert relay.ledger.used() == (600, 60)


def test_a_restart_between_two_turns_goes_unnoticed(server, shared):
    with shared.meter(fresh=True) as meter:
        assert increment(meter, 1000) == 1000
        server.stop("fast")
        server.start()
        assert increment(meter, 2500) == 1500
    assert shared.used() == (2500, 2)


@pytest.mark.parametrize("fault", [{"frozen": True}, {"delay": 0.5}], ids=str)
def test_a_server_that_hangs_or_crawls_is_given_up(relay, lose_patience, fault):
    relay.ledger.feed(b"")
    lose_patience()
    with relay.ledger.meter(fresh=True) as meter:
        vars(relay).update(fault)
        with pytest.warns(UserWarning, match="kept us waiting.*for a later run"):
            assert increment(meter, 1000) == 1000
    relay.frozen, relay.delay = False, 0
    assert relay.ledger.used() == (1000, 1)


def test_a_server_that_never_greets_is_given_up(relay):
    relay.frozen = True
    with pytest.warns(UserWarning, match="timeout.*for a later run"):
        assert increments(relay.ledger.feed(codex_run(1000), fresh=True)) == [1000]
    relay.frozen = False
    assert relay.ledger.used() == (1000, 1)


def test_a_lock_that_is_never_released_is_given_up(shared, lose_patience):
    from shimpipe.ledger.store import open_ledger

    holder = open_ledger(shared.state)
    lose_patience()
    with holder.transaction(), waiting():
        assert increments(shared.feed(codex_run(1000), fresh=True)) == [1000]
    holder.close()
    assert shared.used() == (1000, 1)


def test_a_damaged_outbox_is_kept_and_does_not_shut_out_the_server(relay, home):
    relay.down = True
    with waiting():
        relay.ledger.feed(b"")
    outbox_in(home).write_text("damaged")
    with pytest.warns(UserWarning, match="Metering in memory"):
        assert increments(relay.ledger.feed(codex_run(1000), fresh=True)) == [1000]
    relay.down = False
    with pytest.warns(UserWarning, match="outbox.*has not been delivered"):
        relay.ledger.feed(codex_run(1000), fresh=True)
    assert relay.ledger.used() == (1000, 1)
    assert outbox_in(home).read_text() == "damaged"


def test_usage_waits_for_its_own_server_and_for_a_corrected_password(server, shared):
    other = Ledger(server.new_ledger())
    mistyped = Ledger(shared.state.replace(server.url(), server.url(password="mistyped")))
    with waiting():
        mistyped.feed(codex_run(1000), fresh=True)
    assert other.used() == (0, 0)
    assert shared.used() == (1000, 1)


def test_a_pool_that_cannot_be_read_is_unproven():
    absent = Ledger(f"postgresql://127.0.0.1:{free_port()}/usage")
    pool = ("--budget", "team", "--max-tokens", "1M")
    ran = absent.filter(codex_run(1000), "--fresh", *pool)
    assert (ran.code, increments(ran.annotations)) == (4, [1000])
    checked = absent.call("check", *pool, "--format", "json")
    assert (checked.code, checked.json["budget"]["reasons"]) == (4, ["pool_unreachable"])
    agent = [sys.executable, "-c", "print('started')"]
    refused = shimpipe("run", "--state", absent.state, *pool, "--", *agent)
    assert (refused.code, refused.stdout) == (4, b"")


def test_a_pool_that_goes_away_in_mid_run_is_unproven(relay):
    with relay.ledger.start("--fresh", "--budget", "team", "--max-tokens", "1M") as process:
        process.stdin.write(codex_run(1000))
        process.stdin.flush()
        assert b'"shimpipe"' in [process.stdout.readline() for _ in range(3)][-1]
        relay.down = True
        output, _ = process.communicate(codex_run(2500))
    assert (process.returncode, increments(annotations(output))) == (4, [1500])
    relay.down = False
    assert relay.ledger.pool("team") == (2500, 2)
