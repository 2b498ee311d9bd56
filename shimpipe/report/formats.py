"""A report as JSON, CSV or Markdown."""

import csv
import io

from msgspec import Struct, json, structs

from shimpipe.display.escaping import csv_text, markdown_table, markdown_text
from shimpipe.display.wording import plural
from shimpipe.money import encode_json, format_usd
from shimpipe.pricing.cost import Cost
from shimpipe.report.totals import Figures, Key, Totals
from shimpipe.tokens import TokenUsage
from shimpipe.wire import SCHEMA

CLASSES = ("Uncached", "Cache read", "Cache write", "1h write", "Output", "Reasoning")
MOST_LISTED = 10


class Report(Struct):
    by: tuple[str, ...]
    totals: Totals
    unreadable: dict[str, str]
    repriced: str | None  # which list prices, where the recorded costs were set aside

    @property
    def value_heading(self) -> str:
        return "Estimated API value" + " at today's prices" * bool(self.repriced)

    def footnotes(self) -> list[str]:
        totals, total, lines = self.totals, self.totals.total, []
        if self.repriced:
            lines.append(
                f"Repriced at today's list prices ({self.repriced}); recorded costs are unchanged."
            )
        elif totals.tables:
            lines.append(f"Price table{'s' * (len(totals.tables) > 1)}: {', '.join(totals.tables)}")
        if not total.complete:
            lines.append("+ marks a lower bound. Not in the value:")
        for model, tokens in totals.unpriced.items():
            lines.append(f"Unpriced: {model or 'model not named'}, {tokens:,} tokens")
        if total.unknown_increments:
            lines.append(f"Unknown: {plural(total.unknown_increments, 'increment')}")
        if total.incomplete_increments:
            lines.append(
                f"Counted only in part: {plural(total.incomplete_increments, 'increment')}"
            )
        if total.cost and total.cost.at_most_usd > total.cost.total_usd:
            lines.append(
                f"Some rates are not certain: at most {format_usd(total.cost.at_most_usd)}"
            )
        if totals.notes:
            lines.append(f"Notes: {', '.join(totals.notes)}")
        files = [f"Unreadable: {path}: {reason}" for path, reason in self.unreadable.items()]
        more = len(files) - MOST_LISTED
        return lines + files[:MOST_LISTED] + [f"Unreadable: {more} more files"] * (more > 0)


def value_cell(figures: Figures) -> str:
    if figures.cost is None:
        return "unpriced" if figures.unpriced_tokens else "unknown"
    return format_usd(figures.cost.total_usd) + "+" * (not figures.complete)


def key_cells(key: Key) -> list[str]:
    return ["(none)" if part is None else part for part in key]


def as_json(report: Report) -> str:
    totals = report.totals
    total = structs.replace(totals.total, complete=totals.total.complete and not report.unreadable)
    document = {
        "schema": SCHEMA,
        "rows": [
            {**dict(zip(report.by, key, strict=True)), **structs.asdict(figures)}
            for key, figures in totals.rows.items()
        ],
        "total": total,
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
        dollars = [getattr(figures.cost, name, None) for name in Cost.__struct_fields__]
        writer.writerow(
            [
                *(csv_text(part or "") for part in key),
                *structs.astuple(figures.tokens),
                *("" if usd is None else f"{usd:f}" for usd in dollars),
                *(str(getattr(figures, name)).lower() for name in flags),
                *(report.repriced for _ in prices),
            ]
        )
    return text.getvalue()


def as_markdown(report: Report) -> str:
    total: Key = ("Total", *[""] * (len(report.by) - 1))
    rows = [
        [
            *key_cells(key),
            *(f"{count:,}" for count in figures.tokens.classes()),
            value_cell(figures),
        ]
        for key, figures in (*report.totals.rows.items(), (total, report.totals.total))
    ]
    headings = [
        *(name.capitalize() if name.isalpha() else name for name in report.by),
        *CLASSES,
        report.value_heading,
    ]
    footnotes = "".join(f"- {markdown_text(line)}\n" for line in report.footnotes())
    return f"{markdown_table(headings, rows, len(report.by))}\n{footnotes}"
