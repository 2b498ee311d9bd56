"""Dates as people type them."""

from __future__ import annotations

import re
from contextlib import suppress
from datetime import UTC, date, datetime, time, timedelta, timezone, tzinfo

from shimpipe.errors import UsageError

SPELLINGS = ("%Y %m %d", "%d %b %Y", "%d %B %Y", "%b %d %Y", "%B %d %Y", "%d %m %Y", "%m %d %Y")


def parse_date(text: str, today: date | None = None) -> date:
    """`7d` is the first of the last seven days, today included."""
    today = today or date.today()
    word = text.strip().lower()
    if word in ("today", "yesterday"):
        return today - timedelta(word == "yesterday")
    if back := re.fullmatch(r"([1-9]\d{0,3}) ?(d|days?|w|weeks?)", word):
        return today - timedelta(int(back[1]) * (7 if back[2][0] == "w" else 1) - 1)
    spaced = re.sub(r"^(\d{4})(\d\d)(\d\d)$", r"\1 \2 \3", word)
    spaced = re.sub(r"(?<=\d)(?:st|nd|rd|th)\b|[-/.,]", " ", spaced)
    readings = set()
    for spelling in SPELLINGS:
        with suppress(ValueError):
            readings.add(datetime.strptime(spaced.strip(), spelling).date())
    if len(readings) > 1:
        choices = " or ".join(sorted(map(str, readings)))
        raise UsageError(f"{text!r} is ambiguous: write {choices}")
    if not readings or not 1970 <= min(readings).year <= 9000:
        raise UsageError(f"{text!r} is not a date; write it like 2027-01-31, yesterday or 7d")
    return readings.pop()


def parse_zone(text: str | None) -> tzinfo | None:
    """None is the local zone."""
    word = (text or "local").strip().lower()
    if word in ("local", "utc", "z"):
        return None if word == "local" else UTC
    if offset := re.fullmatch(r"(?:utc)?([-+])(0?\d|1[0-4]):?(00|15|30|45)?", word):
        delta = timedelta(hours=int(offset[2]), minutes=int(offset[3] or 0))
        return timezone(-delta if offset[1] == "-" else delta)
    import zoneinfo

    with suppress(zoneinfo.ZoneInfoNotFoundError, ValueError, OSError):
        return zoneinfo.ZoneInfo((text or "").strip())
    for name in zoneinfo.available_timezones():
        if name.lower() == word.replace(" ", "_"):
            return zoneinfo.ZoneInfo(name)
    raise UsageError(f"{text!r} is not a time zone; write it like UTC, Europe/Paris or +02:00")


def today_in(zone: tzinfo | None) -> date:
    return datetime.now(zone).date()


def start_of(day: date, zone: tzinfo | None = None, days_later: int = 0) -> int:
    """Microseconds since the epoch."""
    return int(datetime.combine(day + timedelta(days_later), time(), zone).timestamp()) * 10**6
