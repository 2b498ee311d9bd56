"""Reads the user's own price table."""

from __future__ import annotations

from shimpipe.errors import PriceError
from shimpipe.pricing.table import PriceTable, pinned_table

MAX_BYTES = 32 * 2**20


def read_limited(path: str) -> bytes:
    try:
        with open(path, "rb") as file:
            content = file.read(MAX_BYTES + 1)
    except OSError as error:
        raise PriceError(f"cannot read {path}: {error.strerror}") from None
    if len(content) > MAX_BYTES:
        raise PriceError(f"{path} is larger than the limit of {MAX_BYTES >> 20} MiB")
    return content


def load_table(path: str | None) -> PriceTable:
    """The pinned table, with the file at `path` laid over it."""
    if path is None:
        return pinned_table()
    import orjson

    content = read_limited(path).removeprefix(b"\xef\xbb\xbf")
    try:
        return pinned_table().with_entries(orjson.loads(content))
    except orjson.JSONDecodeError as error:
        is_wide = b"\0" in content[:4]
        cause = "it is UTF-16, as Windows PowerShell's > saves it" if is_wide else error
        raise PriceError(f"{path} is not JSON in UTF-8: {cause}") from None
    except PriceError as error:
        raise PriceError(f"{path}: {error}") from None
