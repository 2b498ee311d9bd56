"""One line on a terminal that shows the usage so far."""

import os

from shimpipe import terminal
from shimpipe.budget import fullest
from shimpipe.display.wording import used_of, value
from shimpipe.usage import Usage
from shimpipe.wire import Verdict

BAR = 16
GREEN, YELLOW, RED = 32, 33, 31


def show(usage: Usage, verdict: Verdict | None) -> None:
    cost = usage.cost()
    more = "+" if usage.unknown or usage.incomplete else ""
    worth = value(cost) + more if cost else "unpriced"
    text = f"{usage.tokens().total_tokens:,}{more} tokens  {worth}"
    bar, colour = "", GREEN
    if verdict and verdict.limits:
        use, part = fullest(verdict)
        filled = min(int(part * BAR), BAR)
        bar = "█" * filled + "░" * (BAR - filled)
        colour = RED if part > 1 else YELLOW if part * 5 >= 4 else GREEN
        text += f"  {bar} {part:.0%}  {used_of(use)}"
    text = text[: (os.get_terminal_size(2).columns or 80) - 1]  # a wrapped line cannot be redrawn
    if bar and not os.environ.get("NO_COLOR"):
        text = text.replace(bar, f"\x1b[{colour}m{bar}\x1b[0m")
    terminal.set_status(text)
