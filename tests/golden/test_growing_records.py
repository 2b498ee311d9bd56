"""A replay finds the records finished. Live, they grow after shimpipe has read them."""

from tests.driving import GOLDEN
from tests.golden.bills import EXACT, Metered, judge
from tests.golden.cases import Machine, runs_of

FORK = "claude/fork@2.1.280"


def test_a_fork_starts_from_the_total_that_its_parent_saved_after_its_last_result(home):
    parent, fork = runs_of(FORK)
    first, second = ((GOLDEN / FORK / run["stream"]).read_bytes() for run in (parent, fork))
    machine = Machine(home, parent["day"])
    machine.add_records(FORK)
    transcripts = {path: path.read_bytes() for path in home.glob(".claude/projects/*/*.jsonl")}
    for path, text in transcripts.items():
        path.write_bytes(text[: text.index(b'{"type":"cost-state"')])
    machine.shimpipe([], first)
    for path, text in transcripts.items():
        with path.open("ab") as file:
            file.write(text[file.tell() :])
    verdict = judge(Metered(fork, second, machine.shimpipe([], second).stdout))
    assert verdict.grade == EXACT, verdict.detail
