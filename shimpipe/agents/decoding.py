"""Reading the JSON that CLIs write."""

from datetime import UTC, datetime
from typing import Annotated, Any, TypeVar

from msgspec import DecodeError, Meta, Raw, json

from shimpipe.counts import MOST_TOKENS, PICO
from shimpipe.facts import SECOND

T = TypeVar("T")
Count = Annotated[int, Meta(ge=0, le=MOST_TOKENS)]
Dollars = float | str  # as text, NaN: no reason to lose the counts beside it
Name = Annotated[str, Meta(max_length=2048)]
Fields = dict[str, Raw]

MOST_USD = 10**5
MOST_LINE_BYTES = 128 << 20
EPOCH, NAIVE_EPOCH = datetime(1970, 1, 1, tzinfo=UTC), datetime(1970, 1, 1)
LAST_MOMENT = 200_000_000_000 * SECOND
BOM = b"\xef\xbb\xbf"
NEWLINE = ord("\n")
UTF_16_MARKS = (b"\xff\xfe", b"\xfe\xff")
NOT_JSON = (DecodeError, UnicodeDecodeError, RecursionError)  # ValidationError is a DecodeError


_decoders: dict[object, json.Decoder[Any]] = {}


def decoder(kind: type[T]) -> json.Decoder[T]:
    """Built when first needed: a run meets few of the types. 12.0 and "12" are 12."""
    if kind not in _decoders:
        _decoders[kind] = json.Decoder(kind, strict=False)
    return _decoders[kind]


def repaired(line: bytes) -> bytes | None:
    """Strict JSON for what JavaScript and Python also print: NaN, lone surrogates, bad UTF-8."""
    import json as lenient

    try:
        value = lenient.loads(line.decode("utf-8-sig", "replace"), strict=False)
        text = lenient.dumps(value, ensure_ascii=False)
        return json.encode(lenient.loads(text.encode(errors="replace"), parse_constant=str))
    except (ValueError, RecursionError, OverflowError):
        return None


def is_utf_16(opening: bytes) -> bool:
    """Of JSON, by its mark or by the zero beside its first character."""
    return opening.startswith(UTF_16_MARKS) or b"\0" in opening[:2]


def text_of(fields: Fields, name: str) -> str:
    """A field's text; empty if it is anything else."""
    try:
        return decoder(str).decode(fields[name]) if name in fields else ""
    except NOT_JSON:
        return ""


def moment(stamp: object) -> int:
    """Microseconds from ISO 8601 or from milliseconds; 0 if it is neither."""
    at = 0
    if isinstance(stamp, str):
        try:
            parsed = datetime.fromisoformat(stamp)
        except ValueError:
            return 0
        since = parsed - (EPOCH if parsed.tzinfo else NAIVE_EPOCH)
        at = (since.days * 86_400 + since.seconds) * SECOND + since.microseconds
    elif isinstance(stamp, int):
        at = stamp * 1000
    return at if 0 < at < LAST_MOMENT else 0


def picodollars(usd: Dollars | None) -> int:
    """0 where the CLI has no figure, or an impossible one."""
    return round(usd * PICO) if isinstance(usd, float) and 0 < usd <= MOST_USD else 0


def speed_of(tier: str | None) -> str:
    word = (tier or "").lower()
    return {"priority": "fast", "default": "standard", "auto": "standard"}.get(
        word, word or "standard"
    )
