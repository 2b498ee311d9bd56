import doctest
import json
from decimal import Decimal

import pytest

import shimpipe
from shimpipe import Meter
from tests import driving
from tests.codex_lines import codex_run, opening
from tests.driving import GOLDEN, ROOT


def test_the_examples_in_the_manual_run(monkeypatch):
    monkeypatch.chdir(ROOT)
    result = doctest.testfile(str(ROOT / "docs/library.md"), module_relative=False)
    assert (result.failed, result.attempted > 20) == (0, True)


def test_every_export_loads():
    assert all(getattr(shimpipe, name) for name in shimpipe.__all__)
    with pytest.raises(AttributeError):
        shimpipe.nothing  # noqa: B018


def test_lines_give_what_the_filter_gives_and_the_bill():
    stream = (GOLDEN / "claude/subagent/1.jsonl").read_bytes()
    with Meter() as meter:
        output = b"".join(meter.feed_line(line.decode()).output for line in stream.splitlines())
    assert output == driving.shimpipe(stdin=stream).stdout
    runs = json.loads((GOLDEN / "claude/subagent/runs.json").read_text(), parse_float=Decimal)
    assert meter.summary.cost.total_usd == sum(request["usd"] for request in runs[0]["bill"])


def test_it_touches_no_file_unless_told_to(home):
    with Meter(fresh=True) as meter:
        meter.feed(codex_run(700))
    assert (meter.summary.tokens.input_tokens, list(home.iterdir())) == (700, [])


def test_it_shares_baselines_with_the_command(tmp_path):
    driving.shimpipe("--fresh", "--state", tmp_path / "ledger", stdin=codex_run(700))
    with Meter(state=tmp_path / "ledger") as meter:
        (annotation,) = meter.feed(codex_run(1000)).annotations
    assert (annotation.basis, annotation.tokens.input_tokens) == ("baseline", 300)


def test_finish_reports_an_open_turn_once():
    meter = Meter()
    meter.feed(opening())
    assert [one.notes for one in meter.finish().annotations] == [("unfinished",)]
    assert meter.finish().output == b""
    with pytest.raises(ValueError, match="finished"):
        meter.feed(b"\n")


def test_a_ledger_that_fails_is_a_warning(tmp_path):
    (ledger := tmp_path / "ledger").write_text("no database")
    with pytest.warns(UserWarning, match="in memory"), Meter(fresh=True, state=ledger) as meter:
        assert meter.feed(codex_run(700)).annotations[0].tokens.input_tokens == 700


@pytest.mark.parametrize(
    "options", [{"fresh": True, "resumed": True}, {"provider": "cursor"}, {"speed": "warp"}]
)
def test_wrong_arguments_are_refused(options):
    with pytest.raises(ValueError):
        Meter(**options)


@pytest.mark.parametrize("options", [{"labels": {"build": 42}}, {"labels": {1: "a"}}, {"model": 5}])
def test_what_is_no_text_is_refused_before_it_reaches_the_ledger(options, tmp_path):
    with pytest.raises(ValueError, match="must be strings"):
        Meter(state=tmp_path / "ledger", **options)
    assert not (tmp_path / "ledger").exists()
