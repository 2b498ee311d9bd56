"""GitHub Actions: the step summary, step outputs and an error annotation."""

import os

from shimpipe.display.escaping import markdown_table, markdown_text
from shimpipe.display.verdicts import verdict_lines
from shimpipe.display.wording import summary_lines, value
from shimpipe.terminal import printable, say, write_stderr
from shimpipe.wire import Summary

HEADINGS = (
    "Model",
    "Speed",
    "Uncached",
    "Cache read",
    "Cache write",
    "Output",
    "Estimated API value",
)


def publish(summary: Summary, failed: bool) -> None:
    verdict = summary.budget
    findings = verdict_lines(verdict) if verdict else []
    if verdict and verdict.verdict != "within":
        message = printable("; ".join(findings)).replace("%", "%25")
        write_stderr(f"::{'error' if failed else 'warning'} title=shimpipe::{message}\n")
    outputs = {
        "tokens": summary.tokens.total_tokens if summary.increment_known else "",
        "usd": f"{summary.cost.total_usd:f}" if summary.cost else "",
        "complete": str(summary.complete).lower(),
        "verdict": verdict.verdict if verdict else "none",
    }
    _append("GITHUB_OUTPUT", "".join(f"{name}={text}\n" for name, text in outputs.items()))
    _append("GITHUB_STEP_SUMMARY", _step_summary(summary, findings))


def _step_summary(summary: Summary, findings: list[str]) -> str:
    rows = []
    for row in summary.by_model:
        uncached, read, write, hour, output, reasoning = row.tokens.classes()
        counts = [f"{count:,}" for count in (uncached, read, write + hour, output + reasoning)]
        worth = value(row.cost) if row.cost else "unpriced"
        rows.append([row.model or "(not named)", row.speed, *counts, worth])
    labels = [f"label {key}={text}" for key, text in summary.labels.items()]
    lines = [*summary_lines(summary), *findings, *labels] or ["no usage was seen"]
    points = "".join(f"- {markdown_text(line)}\n" for line in lines)
    table = f"{markdown_table(HEADINGS, rows, 2)}\n" if rows else ""
    return f"\n### shimpipe\n\n{table}{points}"


def _append(variable: str, text: str) -> None:
    if not (path := os.environ.get(variable)):
        say(f"--github: {variable} is not set, so nothing was written there")
        return
    with open(path, "a", encoding="utf-8") as file:
        file.write(text)
