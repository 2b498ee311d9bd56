"""Counts one input's settlements, and gives the text of their annotations."""

from collections.abc import Callable, Iterator
from functools import cached_property
from typing import TYPE_CHECKING

from msgspec import structs

from shimpipe.accounting.settlement import Settlement
from shimpipe.accounting.valuation import Valuer
from shimpipe.annotation import annotate
from shimpipe.counts import summed
from shimpipe.money import encode_json
from shimpipe.usage import Usage
from shimpipe.wire import Annotation

if TYPE_CHECKING:
    from shimpipe.frames import Frames


class Annotator:
    def __init__(self, valuer: Valuer, usage: Usage) -> None:
        self._valuer, self._usage = valuer, usage
        self.events = 0
        self.notes: dict[str, None] = {}
        self.annotations: list[Annotation] | None = None  # collected, if it is a list
        self.on_unknown: Callable[[Annotation], None] = lambda annotation: None

    def spelled(
        self, settlements: list[Settlement | None], in_step: bool
    ) -> Iterator[bytes | None]:
        """One for each report. `in_step`: the usage is never ahead of what has been given."""
        for settled in settlements:
            yield None if settled is None else self._count(settled)
            if settled is not None and settled.sequels:
                yield from self._count_sequels(settled, in_step)

    @cached_property
    def _frames(self) -> "Frames":
        from shimpipe.frames import Frames

        return Frames(self._valuer.tariffs)

    def _count(self, settled: Settlement) -> bytes:
        self._usage.add_turn(settled.shares, settled.primary, settled.turns, settled.gap)
        self.events += 1
        if self.events == 1:  # most inputs have no other
            return encode_json(self._annotate(settled))
        frame = self._frames.find(settled)
        if frame is None or self.annotations is not None:
            annotation = self._annotate(settled)
            if (frame := frame or self._frames.learn(settled, annotation)) is None:
                return encode_json(annotation)
        [text] = frame.filled(settled, (settled.shares[0].counts,))
        return text

    def _count_sequels(self, settled: Settlement, in_step: bool) -> Iterator[bytes]:
        share, each = settled.shares[0], settled.sequels
        frame = self._frames.find(settled)
        if frame is None or in_step or self.annotations is not None:
            shares = ([structs.replace(share, counts=counts)] for counts in each)
            return (self._count(structs.replace(settled, shares=one)) for one in shares)
        self._usage.add(structs.replace(share, counts=summed(each), turns=len(each)))
        self.events += len(each)
        return frame.filled(settled, each)

    def _annotate(self, settled: Settlement) -> Annotation:
        annotation = annotate(settled, self._valuer.tariffs.__getitem__, self._valuer.version)
        self.notes.update(dict.fromkeys(annotation.notes))
        if self.annotations is not None:
            self.annotations.append(annotation)
        if not annotation.increment_known:
            self.on_unknown(annotation)
        return annotation
