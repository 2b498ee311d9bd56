"""Hands each event to the dialect that it belongs to."""

from shimpipe import agents
from shimpipe.agents.decoding import NOT_JSON, Fields, decoder, repaired, text_of
from shimpipe.agents.dialect import Dialect
from shimpipe.facts import Report, Tally, now
from shimpipe.wire import UsageEvent

OWN_LINE = str(UsageEvent.__struct_config__.tag)


class NotAnObject(Exception):
    pass


class Router:
    def __init__(self, preferred: str | None) -> None:
        self.current = Dialect()
        self.provider = preferred
        self.saw_json = False
        self._preferred = preferred
        self._order = sorted(agents.PROVIDERS, key=lambda name: name != preferred)
        self._dialects: dict[tuple[str, str], Dialect] = {}
        self._fields = decoder(Fields).decode

    def read(self, event: bytes) -> Report | None:
        try:
            fields = self._fields(event)
            if not event.isascii():
                event.decode()
        except NOT_JSON:
            event = repaired(event) or b""
            try:
                fields = self._fields(event)
            except NOT_JSON:
                raise NotAnObject from None
        self.saw_json = True
        kind = text_of(fields, "type")
        if kind == OWN_LINE:  # this pass reports that turn itself
            return self.notice("duplicate")
        if not self._choose(kind, fields):
            return None
        try:
            return self.current.read(kind, event)
        except NOT_JSON:
            return self.current.unreadable(kind, fields)

    def open_turns(self) -> list[Report]:
        return [report for dialect in self._dialects.values() for report in dialect.open_turns()]

    def finish(self) -> list[Report]:
        return [report for dialect in self._dialects.values() for report in dialect.finish()]

    def notice(self, note: str, known: bool = True) -> Report:
        """A report with no counts, of no thread."""
        thread = f"{self.provider or 'unknown'}:?"
        return Report(Tally("", thread, 0, figure={} if known else None, notes=(note,), turns=0))

    def _choose(self, kind: str, fields: Fields) -> bool:
        for provider in self._order:
            if name := agents.part(provider).recognise(kind, fields):
                break
        else:
            if kind != "result" or self._preferred is None:
                return False
            provider, name = self._preferred, "stream"
        if (provider, name) not in self._dialects:
            self._dialects[provider, name] = _new_dialect(provider, name)
        self.current, self.provider = self._dialects[provider, name], provider
        return True


def _new_dialect(provider: str, name: str) -> Dialect:
    module = agents.part(provider, name)
    if name != "records":
        dialect: Dialect = module.Stream()
        return dialect
    from shimpipe.agents.reader import RecordLines

    reader = module.Reader()
    reader.begin(None, now())
    return RecordLines(reader)
