"""Fetches and stores the document behind estimates: the only code that reaches the internet."""

from __future__ import annotations

import os
import tempfile
import time
from collections.abc import Callable, Sequence
from datetime import UTC, date, datetime
from typing import Literal, Protocol

from msgspec import DecodeError, Struct, json, structs

from shimpipe.errors import PriceError
from shimpipe.places import cache_dir
from shimpipe.price_files import MAX_BYTES
from shimpipe.pricing.estimates import Estimates
from shimpipe.pricing.litellm import Document, parse_document
from shimpipe.pricing.table import PriceTable

FILE_NAME = "model_prices_and_context_window.json"
URLS = (
    f"https://raw.githubusercontent.com/BerriAI/litellm/main/{FILE_NAME}",
    f"https://api.github.com/repos/BerriAI/litellm/contents/{FILE_NAME}",
)
DUE_SECONDS = 24 * 60 * 60
RETRY_SECONDS = 60
TIMEOUT_SECONDS = 20

# Returns a document in LiteLLM's format, or raises PriceError or OSError.
RateSource = Callable[[], bytes]
Outcome = Literal["refreshed", "not_due", "too_soon"]


class RateStore(Protocol):
    """Keeps one opaque value between runs."""

    def load(self) -> bytes | None: ...

    def save(self, content: bytes) -> None: ...


class Stored(Struct, frozen=True):
    """Times are seconds since the epoch."""

    attempted: float | None = None
    fetched: float | None = None
    document: Document | None = None

    def is_fresh(self, now: float) -> bool:
        # A time in the future means that the clock was set back, so the age is not known.
        return self.fetched is not None and 0 <= now - self.fetched < DUE_SECONDS


class FileStore:
    def __init__(self, path: str | None = None) -> None:
        self.path = os.path.abspath(path or os.path.join(cache_dir(), "estimates.json"))

    def load(self) -> bytes | None:
        try:
            with open(self.path, "rb") as file:
                return file.read()
        except FileNotFoundError:
            return None
        except OSError as error:
            raise PriceError(f"cannot read {self.path}: {error.strerror}") from None

    def save(self, content: bytes) -> None:
        folder = os.path.dirname(self.path)
        try:
            os.makedirs(folder, exist_ok=True)
            # Renamed into place, so that a reader never sees half of it.
            with tempfile.TemporaryDirectory(dir=folder) as scratch:
                draft = os.path.join(scratch, "draft")
                with open(draft, "wb") as file:
                    file.write(content)
                os.replace(draft, self.path)
        except OSError as error:
            raise PriceError(f"cannot write {self.path}: {error.strerror}") from None


def url_source(url: str, timeout: float = TIMEOUT_SECONDS) -> RateSource:
    if not url.lower().startswith(("http://", "https://")):
        raise PriceError(f"{url} is not an http:// or https:// address")
    return lambda: _download(url, timeout)


def _download(url: str, timeout: float) -> bytes:
    from http.client import HTTPException
    from urllib.request import Request, urlopen

    # The first type makes GitHub's API answer with the file itself.
    headers = {"Accept": "application/vnd.github.raw+json, */*;q=0.5", "User-Agent": "shimpipe"}
    deadline = time.monotonic() + timeout
    content = bytearray()
    try:
        with urlopen(Request(url, headers=headers), timeout=timeout) as response:
            while chunk := response.read1(2**16):
                content += chunk
                if len(content) > MAX_BYTES:
                    raise ValueError(f"larger than the limit of {MAX_BYTES >> 20} MiB")
                if time.monotonic() > deadline:  # urlopen's timeout starts again at each byte
                    raise TimeoutError("timed out")
    except (OSError, HTTPException, ValueError) as error:
        raise PriceError(f"cannot fetch {url}: {error}") from None
    return bytes(content)


def current_estimates(
    table: PriceTable | None = None, *, store: RateStore | None = None, now: float | None = None
) -> Estimates:
    """The stored document over `table`, by default the pinned one. Uses no network."""
    now = time.time() if now is None else now
    stored = _load(store or FileStore())
    return Estimates(table, stored.document, fresh=stored.is_fresh(now), on=_day(now))


def refresh_estimates(
    sources: Sequence[RateSource] | None = None,
    *,
    store: RateStore | None = None,
    force: bool = False,
    now: float | None = None,
) -> Outcome:
    """Stores the first good document. If there is none, raises PriceError and keeps the old one."""
    now = time.time() if now is None else now
    store = store or FileStore()
    stored = _load(store)
    if stored.is_fresh(now) and not force:
        return "not_due"
    if stored.attempted is not None and abs(now - stored.attempted) < RETRY_SECONDS:
        return "too_soon"
    # Saved first, so that an attempt which fails or is killed counts too.
    store.save(json.encode(structs.replace(stored, attempted=now)))
    failures = []
    for source in map(url_source, URLS) if sources is None else sources:
        try:
            document = parse_document(source(), _day(now))
        except (PriceError, OSError) as error:
            failures.append(str(error))
        else:
            store.save(json.encode(Stored(now, now, document)))
            return "refreshed"
    raise PriceError("; ".join(failures) or "no source of rates was given")


def store_document(
    content: bytes, *, store: RateStore | None = None, now: float | None = None
) -> None:
    """For a document that is at hand. It troubles no server, so it need not be due."""
    now = time.time() if now is None else now
    store = store or FileStore()
    document = parse_document(content, _day(now))
    store.save(json.encode(Stored(_load(store).attempted, now, document)))


def _load(store: RateStore) -> Stored:
    try:
        return json.decode(store.load() or b"{}", type=Stored)
    except (DecodeError, UnicodeError):  # only a cache: the next refresh replaces it
        return Stored()


def _day(moment: float) -> date:
    return datetime.fromtimestamp(moment, UTC).date()
