"""Meters bytes and reports on a home folder, in this process."""

import io
import json
import re
from contextlib import redirect_stdout
from decimal import Decimal
from pathlib import Path

from shimpipe import Cost, Meter
from shimpipe.commands import report
from shimpipe.money import encode_json, tidy

DOLLARS = re.compile(
    rb'("(?:%b)":)(-?\d[-\d.e]*)(?=[,}])' % "|".join(Cost.__struct_fields__).encode()
)


class Metering:
    """The output, annotations and summary of one input."""

    def __init__(self, *chunks, **options):
        with Meter(**options) as meter:
            parts = [*map(meter.feed, chunks), meter.finish()]
            self.summary = meter.summary
        self.output = b"".join(part.output for part in parts)
        self.annotations = [one for part in parts for one in part.annotations]

    @property
    def only(self):
        (annotation,) = self.annotations
        return annotation

    @property
    def each(self):
        return [figure(one) for one in self.annotations]

    @property
    def total(self):
        return figure(self.summary)

    @property
    def usd(self):
        return self.summary.cost and self.summary.cost.total_usd

    def passed_on(self, given):
        """Whether the output is these bytes, but for our keys and lines."""
        # A frame spells 0.000002 as 2e-6, and 2 as 2.0.
        rest = DOLLARS.sub(lambda m: m[1] + encode_json(tidy(Decimal(m[2].decode()))), self.output)
        for value in map(encode_json, self.annotations):
            own_line = b'{"type":"shimpipe.usage","shimpipe":%b}\n' % value
            rest = rest.replace(own_line, b"", 1)
        for value in map(encode_json, self.annotations):
            rest = rest.replace(b',"shimpipe":' + value, b"", 1)
        return rest == given or (rest == given + b"\n" and not given.endswith(b"\n"))


def figure(usage):
    """(input, output) if it is exact, else how it falls short."""
    pair = (usage.tokens.input_tokens, usage.tokens.output_tokens)
    if not usage.increment_known and not any(pair):
        return "unknown"
    return pair if usage.complete else ("at least", *pair)


def metered(*parts, **options):
    return Metering(b"".join(parts), **options)


def with_records(*parts, **options):
    return metered(*parts, records=True, **options)


def full_report(*arguments):
    with redirect_stdout(io.TextIOWrapper(io.BytesIO())) as out:
        assert report.main(["--format", "json", *map(str, arguments)]) == 0
    return json.loads(out.buffer.getvalue(), parse_float=Decimal)


def reported(*arguments):
    """The report's total, in the form of `figure`."""
    document = full_report(*arguments)
    total = document["total"]
    short = total["unknown_increments"] or total["incomplete_increments"]
    pair = (total["tokens"]["input_tokens"], total["tokens"]["output_tokens"])
    return ("at least", *pair) if short or document["unreadable_files"] else pair


def put(path: Path, content: bytes):
    path.parent.mkdir(parents=True, exist_ok=True)
    path.write_bytes(content)
    return path


def append(path: Path, content: bytes):
    with path.open("ab") as file:
        file.write(content)


def reported_usd():
    return full_report()["total"]["cost"]["total_usd"]
