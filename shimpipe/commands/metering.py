"""What the filter and `run` share: a session, its messages, and the clock that polls it."""

import os
from argparse import Namespace
from collections.abc import Callable

from msgspec import structs

from shimpipe import terminal
from shimpipe.accounting.settlement import Settings
from shimpipe.accounting.valuation import valuer_for
from shimpipe.agents.decoding import speed_of
from shimpipe.commands import outcome, shared_options
from shimpipe.display import wording
from shimpipe.errors import UsageError
from shimpipe.ledger.sqlite import MEMORY
from shimpipe.options import spelled
from shimpipe.pricing.entry import SPEEDS
from shimpipe.pump import Output
from shimpipe.session import Session
from shimpipe.terminal import say
from shimpipe.wire import Annotation, Verdict

POLL_SECONDS = 0.08
MOST_EXPLANATIONS = 3


class Metering:
    def __init__(
        self, options: Namespace, model: str | None = None, began_here: bool | None = None
    ) -> None:
        """`model` and `began_here` are what a wrapped command's arguments say."""
        self.options, self.output = options, Output()
        self.budget = budget = shared_options.budget(options)
        self.on_breach: Callable[[], None] = lambda: None
        self.on_blindness: Callable[[], None] = lambda: None  # polling has failed for good
        self.session = Session(
            _settings(options, budget.name if budget else None, model, began_here),
            valuer_for(shared_options.price_table(options)),
            state=MEMORY if shared_options.keeps_no_state(options) else options.state,
            use_records=not options.no_records,
            warn=say,
            budget=budget,
            provider=options.provider,
            stamp_all=options.annotate == "all",
        )
        self.meter = self.session.meter
        self.meter.annotator.on_unknown, self._explained = self._explain, 0
        self._announcer = None
        if budget is not None:
            from shimpipe.commands.announcer import Announcer

            self._announcer = Announcer(budget, lambda: self.on_breach())
            self.meter.on_verdict = self._announcer.hear
        self.stop_polling: Callable[[], None] = lambda: None

    def start_polling(self, each_time: Callable[[], None] | None = None) -> None:
        """Follows the records and the pool during a turn, if a budget or a person is watching."""
        live = None
        if _has_spectator() and not self.options.quiet:
            from shimpipe.display.live import LiveLine

            self.output = live = LiveLine()
        watched = live is not None or self.budget is not None
        if not watched and each_time is None:
            return
        import threading

        def poll() -> None:
            try:
                while not stopped.wait(POLL_SECONDS):
                    if watched:
                        usage = self.meter.poll()
                        if live is not None:
                            live.show(usage, self.meter.verdict, self.meter.in_turn)
                    if each_time is not None:
                        each_time()
            except Exception as error:
                terminal.set_status("")
                say(f"cannot follow the usage any longer: {type(error).__name__}: {error}")
                self.on_blindness()

        def stop() -> None:
            stopped.set()
            thread.join()
            terminal.set_status("")

        stopped, thread = threading.Event(), threading.Thread(target=poll, daemon=True)
        self.stop_polling = stop
        thread.start()

    def conclude(self, status: int, cut_off: bool = False, json_flag: str | None = None) -> int:
        self.stop_polling()
        self.output.write(self.meter.finish(cut_off))
        self.session.close()
        failed = outcome.of_output(self.output)
        status = status or failed
        summary, scanner = self.meter.summary(), self.meter.scanner
        quiet = self.options.quiet or cut_off
        if not self.meter.annotator.events and not cut_off and (scanner.opening or not quiet):
            say(wording.why_no_usage(scanner.opening, scanner.router.saw_json, json_flag))
        for line in () if quiet else wording.summary_lines(summary):
            say(line)
        if self._announcer is not None:
            summary = self._announcer.conclude(summary, cut_off, quiet)
        return outcome.publish(summary, self.options, status)

    def abandon(self, status: int, verdict: Verdict | None = None) -> int:
        """Ends a run that never started."""
        self.session.close()
        return outcome.publish(
            structs.replace(self.meter.summary(), budget=verdict), self.options, status
        )

    def _explain(self, annotation: Annotation) -> None:
        if self._explained < MOST_EXPLANATIONS and not self.output.error:
            self._explained += 1
            say(wording.why_unknown(annotation))


def _has_spectator() -> bool:
    return os.isatty(2) and not os.isatty(1) and os.environ.get("TERM") != "dumb"


def _settings(
    options: Namespace, pool: str | None, model: str | None, began_here: bool | None
) -> Settings:
    if options.fresh and options.resumed:
        raise UsageError("--fresh and --resumed contradict each other")
    if pool and shared_options.keeps_no_state(options):
        budget, no_state = spelled(options, "budget"), spelled(options, "no_state")
        raise UsageError(f"{budget} keeps its pool in the ledger, so it cannot go with {no_state}")
    speed = options.speed and speed_of(options.speed)
    if speed and speed not in SPEEDS:
        raise UsageError(
            f"{spelled(options, 'speed')} {options.speed!r}: use one of {', '.join(SPEEDS)}"
        )
    if began_here is not False and (options.fresh or options.resumed):
        began_here = options.fresh
    if options.model:
        model = model or shared_options.checked_name("--model", options.model)
    labels = shared_options.labels(options.label)
    return Settings(model, speed or None, began_here, (pool,) if pool else (), labels)
