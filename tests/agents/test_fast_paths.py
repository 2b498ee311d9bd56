"""Lines that are skipped or decoded by how they begin give the figures of full decoding.

For a longer search, set FAST_PATH_SEEDS=20.
"""

import os
import re
from functools import cache
from random import Random

import pytest

from tests.agents import respelling
from tests.agents.metering import Metering, full_report
from tests.agents.recordings import RECORDINGS

SEEDS = range(int(os.environ.get("FAST_PATH_SEEDS", "2")))
each_recording = pytest.mark.parametrize("recording", RECORDINGS, ids=lambda one: one.name)


def line_files(recording):
    return [path for path in recording.record_files if path.suffix == ".jsonl"]


@cache
def lookalikes():
    streams = [stream for one in RECORDINGS for stream in one.streams]
    records = [path.read_bytes() for one in RECORDINGS for path in line_files(one)]
    return respelling.one_of_each_kind(streams + records)


def spellings(recording):
    yield "as recorded", lambda content: content
    for seed in SEEDS:
        random = Random(f"{recording.name} {seed}")

        def planted(content, random=random):
            return respelling.with_lookalikes(content, random, lookalikes())

        yield f"lookalikes {seed}", planted
        yield f"order {seed}", lambda content, r=random: respelling.reordered(content, r)
        yield f"spacing {seed}", lambda content, r=random: respelling.respaced(planted(content), r)


def figures(content, seed="", **options):
    """Where a chunk ends decides which path its lines take, too."""
    cuts = [0, *sorted(Random(seed).choices(range(len(content)), k=3)), len(content)]
    result = Metering(*map(content.__getitem__, map(slice, cuts, cuts[1:])), **options)
    assert result.passed_on(content)
    return result.annotations


@each_recording
def test_a_stream_gives_the_same_figures_however_it_is_spelled(recording):
    stream = b"".join(recording.streams)
    expected = figures(respelling.past_every_fast_path(stream))
    assert expected
    for name, spell in spellings(recording):
        assert figures(spell(stream), name) == expected, name


@each_recording
def test_a_stream_that_is_cut_short_gives_the_same_figures_as_full_decoding(recording):
    events = [respelling.spelled(one) for one in respelling.documents(recording.streams[0])]
    for seed in SEEDS:
        for length in Random(seed).sample(range(len(events)), min(len(events), 3)):
            stream = b"".join(events[: length + 1])
            assert figures(stream) == figures(respelling.past_every_fast_path(stream)), length


@each_recording
def test_records_give_the_bill_and_the_same_report_however_they_are_spelled(recording, home):
    recording.install(home)
    # Without the lines that name subagents, so that the records have to.
    stream = re.sub(rb'(?m)^.*"collab_tool_call".*\n', b"", b"".join(recording.streams))

    def results(spell):
        for path in line_files(recording):
            (home / path.relative_to(recording.home)).write_bytes(spell(path.read_bytes()))
        return figures(stream, records=True), full_report("--no-state", "--by", "thread,model")

    expected = results(respelling.past_every_fast_path)
    tokens = [one.tokens for one in expected[0]]
    used = (sum(one.input_tokens for one in tokens), sum(one.output_tokens for one in tokens))
    assert used == recording.bill()
    for name, spell in spellings(recording):
        assert results(spell) == expected, name


@pytest.mark.parametrize("recording", [*filter(line_files, RECORDINGS)], ids=lambda one: one.name)
def test_a_record_file_as_input_gives_the_same_figures_however_it_is_spelled(recording):
    content = line_files(recording)[-1].read_bytes()
    expected = figures(respelling.past_every_fast_path(content))
    assert expected
    for name, spell in spellings(recording):
        assert figures(spell(content), name) == expected, name
