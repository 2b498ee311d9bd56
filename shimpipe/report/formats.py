"""A report as JSON, CSV or Markdown."""

import csv
import io

from msgspec import Struct, json, structs

from shimpipe.display.escaping import csv_text, markdown_table, markdown_text
from shimpipe.display.wording import plural
from shimpipe.money import encode_json, format_usd
from shimpipe.pricing.cost import Cost
from shimpipe.pricing.notes import MEANINGS
from shimpipe.report.totals import UNNAMED_LEFT_OUT, Figures, Key, Totals
from shimpipe.tokens import TokenUsage
from shimpipe.wire import SCHEMA

CLASSES = ("Uncached", "Cache read", "Cache write", "1h write", "Output", "Reasoning")
MOST_LISTED = 10
NOTES = MEANINGS | {
    "speed_unknown": "a turn ran at several tiers; the value uses the cheapest",
    "cache_ttl_unknown": "some cache writes may have been for an hour, which costs more",
    UNNAMED_LEFT_OUT: "--model leaves out usage whose model is not named",
}


class Report(Struct):
    by: tuple[str, ...]
    totals: Totals
    unreadable: dict[str, str]
    repriced: str | None  # which list prices, where the recorded costs were set aside

    @property
    def value_heading(self) -> str:
        return "Estimated API value" + " at today's prices" * bool(self.repriced)

    @property
    def headings(self) -> list[str]:
        return [
            {"week": "Week of"}.get(name, name.capitalize() if name.isalpha() else name)
            for name in self.by
        ]

    def footnotes(self) -> list[str]:
        totals, cost, lines = self.totals, self.totals.total.cost, []
        if self.repriced:
            lines.append(
                f"Repriced at today's list prices ({self.repriced}). Recorded values are unchanged."
            )
        elif totals.tables:
            lines.append(f"Price table{'s' * (len(totals.tables) > 1)}: {', '.join(totals.tables)}")
        if cost and cost.output_usd is None:
            lines.append("Some of the value is a CLI's own figure, for a model that no table has.")
        if cost and cost.at_most_usd > cost.total_usd:
            lines.append(f"Some rates are not certain: at most {format_usd(cost.at_most_usd)}")
        for note in totals.notes:
            lines.append(f"Note: {NOTES[note]} ({note})" if note in NOTES else f"Note: {note}")
        if omissions := self._omissions():
            lines.append("Not in the value (+ marks a lower bound):")
        return lines + omissions

    def _omissions(self) -> list[str]:
        total = self.totals.total
        models = [
            f"Unpriced: {model or 'model not named'}, {plural(tokens, 'token')}"
            for model, tokens in sorted(self.totals.unpriced.items(), key=lambda item: -item[1])
        ]
        gaps = [
            f"{what}: {plural(number, 'increment')}"
            for what, number in (
                ("Unknown", total.unknown_increments),
                ("Counted only in part", total.incomplete_increments),
            )
            if number
        ]
        files = [f"Unreadable: {path}: {reason}" for path, reason in self.unreadable.items()]
        if (more := len(files) - MOST_LISTED) > 0:
            files[MOST_LISTED:] = [f"Unreadable: {more:,} more; --format json lists them all"]
        return models + gaps + files


def value_cell(figures: Figures) -> str:
    if figures.cost is None:
        return "unpriced" if figures.unpriced_tokens else "unknown"
    return format_usd(figures.cost.total_usd) + "+" * (not figures.complete)


def key_cells(key: Key) -> list[str]:
    return ["(none)" if part is None else part or "(empty)" for part in key]


def as_json(report: Report) -> str:
    totals = report.totals
    document = {
        "schema": SCHEMA,
        "rows": [
            {**dict(zip(report.by, key, strict=True)), **structs.asdict(figures)}
            for key, figures in totals.rows.items()
        ],
        "total": totals.total,
        "price_tables": [] if report.repriced else totals.tables,
        "repriced": report.repriced,
        "unpriced_models": [{"model": name, "tokens": n} for name, n in totals.unpriced.items()],
        "unreadable_files": [
            {"path": path.encode(errors="replace").decode(), "reason": reason}
            for path, reason in report.unreadable.items()
        ],
        "notes": totals.notes,
    }
    return json.format(encode_json(document)).decode() + "\n"


def as_csv(report: Report) -> str:
    """Rows only, so that a column can be summed."""
    text = io.StringIO()
    writer = csv.writer(text, lineterminator="\n")
    flags, prices = Figures.__struct_fields__[2:], ["repriced"] * bool(report.repriced)
    writer.writerow(
        [
            *map(csv_text, report.by),
            *TokenUsage.__struct_fields__,
            *Cost.__struct_fields__,
            *flags,
            *prices,
        ]
    )
    for key, figures in report.totals.rows.items():
        if report.unreadable:  # there is no total to say so
            figures = structs.replace(figures, complete=False)
        dollars = [getattr(figures.cost, name, None) for name in Cost.__struct_fields__]
        writer.writerow(
            [
                *(csv_text(part or "") for part in key),
                *structs.astuple(figures.tokens),
                *("" if usd is None else f"{usd:f}" for usd in dollars),
                *(str(getattr(figures, name)).lower() for name in flags),
                *(csv_text(report.repriced or "") for _ in prices),
            ]
        )
    return text.getvalue()


def as_markdown(report: Report) -> str:
    named = [(key_cells(key), figures) for key, figures in report.totals.rows.items()]
    named.append((["Total", *[""] * (len(report.by) - 1)], report.totals.total))
    rows = [
        [*cells, *(f"{count:,}" for count in figures.tokens.classes()), value_cell(figures)]
        for cells, figures in named
    ]
    headings = [*report.headings, *CLASSES, report.value_heading]
    footnotes = "".join(f"- {markdown_text(line)}\n" for line in report.footnotes())
    return f"{markdown_table(headings, rows, len(report.by))}\n{footnotes}"
