"""The filter as an object, for programs."""

import warnings
from collections.abc import Iterable, Mapping
from os import PathLike, fspath
from types import TracebackType
from typing import Self

from msgspec import Struct

from shimpipe.accounting.settlement import Settings
from shimpipe.accounting.valuation import PricingFunction, valuer_for
from shimpipe.agents import PROVIDERS
from shimpipe.agents.decoding import speed_of
from shimpipe.ledger.sqlite import MEMORY
from shimpipe.pricing.entry import SPEEDS
from shimpipe.pricing.table import PriceTable, pinned_table
from shimpipe.scanner import Bytes
from shimpipe.session import Session
from shimpipe.wire import Annotation, Summary


class Metered(Struct, frozen=True):
    output: bytes  # what the filter would have written
    annotations: list[Annotation]


class Meter:
    """Meters one input. It touches no file unless `state` or `records` says so."""

    def __init__(
        self,
        *,
        provider: str | None = None,
        model: str | None = None,
        speed: str | None = None,
        fresh: bool = False,
        resumed: bool = False,
        state: str | PathLike[str] | None = None,
        records: bool = False,
        table: PriceTable | None = None,
        pricing: PricingFunction | None = None,
        labels: Mapping[str, str] | None = None,
        annotate_all: bool = False,
    ) -> None:
        if fresh and resumed:
            raise ValueError("fresh and resumed contradict each other")
        if provider not in (None, *PROVIDERS):
            raise ValueError(f"provider must be one of {', '.join(PROVIDERS)}")
        if speed and speed_of(speed) not in SPEEDS:
            raise ValueError(f"speed must be one of {', '.join(SPEEDS)}")
        labels = labels or {}
        if not all(isinstance(text, str) for text in (model or "", *labels, *labels.values())):
            raise ValueError("the model, and the labels' keys and values, must be strings")
        pairs = tuple(sorted(labels.items()))
        began_here = fresh if fresh or resumed else None
        self._session = Session(
            Settings(model, speed and speed_of(speed), began_here, (), pairs),
            valuer_for(table or pinned_table(), pricing),
            state=MEMORY if state is None else fspath(state),
            use_records=records,
            warn=warnings.warn,
            provider=provider,
            stamp_all=annotate_all,
        )
        self._meter, self._finished = self._session.meter, False

    def feed(self, data: bytes) -> Metered:
        """Any bytes, cut anywhere."""
        if self._finished:
            raise ValueError("this meter has finished")
        return self._collect(self._meter.feed(bytes(data)))

    def feed_line(self, line: str | bytes) -> Metered:
        """One whole line, with or without its line break."""
        data = line.encode(errors="surrogatepass") if isinstance(line, str) else line
        return self.feed(data if data.endswith(b"\n") else data + b"\n")

    def finish(self) -> Metered:
        """Ends the input, reports a turn that it ended inside, and closes the ledger."""
        if self._finished:
            return Metered(b"", [])
        self._finished = True
        try:
            return self._collect(self._meter.finish())
        finally:
            self._session.close()

    @property
    def summary(self) -> Summary:
        """The totals so far."""
        return self._meter.summary()

    def __enter__(self) -> Self:
        return self

    def __exit__(
        self,
        kind: type[BaseException] | None,
        error: BaseException | None,
        traceback: TracebackType | None,
    ) -> None:
        self.finish()

    def _collect(self, parts: Iterable[Bytes]) -> Metered:
        annotations: list[Annotation] = []
        self._meter.annotator.annotations = annotations
        return Metered(b"".join(parts), annotations)
