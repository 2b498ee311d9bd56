"""Times for made-up records. They are fixed, since prices depend on the date."""

from datetime import UTC, datetime, timedelta

START = datetime(2027, 1, 2, 17, 40, tzinfo=UTC)


def stamp(seconds):
    return (START + timedelta(seconds=seconds)).isoformat(timespec="milliseconds")[:-6] + "Z"


def milliseconds(seconds):
    return round((START.timestamp() + seconds) * 1000)


def uuid7(seconds, number=0):
    digits = f"{milliseconds(seconds):012x}"
    return f"{digits[:8]}-{digits[8:]}-7000-8000-{seconds:06x}{number:06x}"


def stamped(events, since=0):
    """A second apart."""
    return [{"timestamp": stamp(since + n), **event} for n, event in enumerate(events)]
