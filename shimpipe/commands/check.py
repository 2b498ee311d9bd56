"""`shimpipe check`: judges a named budget from the ledger."""

from shimpipe.accounting.valuation import valuer_for
from shimpipe.commands import outcome, shared_options
from shimpipe.display import verdicts, wording
from shimpipe.errors import LedgerError
from shimpipe.facts import now
from shimpipe.ledger.location import resolve
from shimpipe.ledger.pool import Pool
from shimpipe.ledger.store import open_and_deliver
from shimpipe.money import encode_json
from shimpipe.options import Parser
from shimpipe.pump import Output
from shimpipe.summary import summarize
from shimpipe.terminal import printable, say
from shimpipe.usage import Usage
from shimpipe.wire import Summary, Verdict

DESCRIPTION = """\
Prints what a pool has used and has left. The limits are not stored: give the
same ones as the runs do.

example:
  shimpipe check --budget nightly --per day --max-usd 20
"""
EPILOG = "Exit: 0 within the budget, 3 over it, 4 not proven."


def main(argv: list[str]) -> int:
    parser = Parser("shimpipe check", DESCRIPTION, EPILOG, usage="%(prog)s --budget NAME [OPTIONS]")
    shared_options.add_state(parser)
    shared_options.add_prices(parser)
    parser.add_argument(
        "--format",
        type=str.lower,
        choices=("text", "json"),
        default="text",
        help="json: as --summary writes it",
    )
    shared_options.add_github(parser)
    shared_options.add_limits(parser)
    options = parser.parse_args(argv)
    budget = shared_options.budget(options)
    if budget is None or budget.name is None:
        parser.error("name the pool with --budget NAME")
    valuer = valuer_for(shared_options.price_table(options))
    try:
        ledger = open_and_deliver(resolve(options.state), valuer)
        usage = Pool(ledger, valuer, budget).usage(now())
        ledger.close()
        verdict = budget.judge(usage)
    except LedgerError as error:
        say(str(error))
        usage = Usage(valuer.tariffs.__getitem__)
        verdict = budget.judge(usage, ("pool_unreachable",))
    reachable = "pool_unreachable" not in verdict.reasons
    summary = summarize(usage, int(reachable), valuer.version, usage.price_notes(), (), verdict)
    output = Output()  # a reader that leaves must not change the exit code
    if options.format == "json":
        output.write([encode_json(summary) + b"\n"])
    elif reachable:
        output.write(f"{printable(line)}\n".encode() for line in _standing(summary, verdict))
    for line in verdicts.verdict_lines(verdict) if verdict.verdict != "within" else ():
        say(line)
    if verdict.verdict != "over" and (warning := verdicts.warning(verdict, budget.warn_at)):
        say(warning)
    return outcome.publish(summary, options, outcome.of_output(output))


def _standing(summary: Summary, verdict: Verdict) -> list[str]:
    word = {"unproven": "not proven"}.get(verdict.verdict, verdict.verdict)
    lines = [f"{verdicts.budget_name(verdict)}: {word if verdict.limits else 'no limit was given'}"]
    least, most = ("at least ", "at most ") if verdict.reasons else ("", "")
    for use in verdict.limits:
        left = f"{most}{verdicts.amount(use, use.left)}" if use.left else "nothing"
        lines.append(f"  used {least}{verdicts.used_of(use)}; {left} left")
    if summary.complete and not (summary.tokens.total_tokens or summary.tokens.turns):
        return [*lines, f"  the ledger has no usage for it{' in this period' * bool(verdict.per)}"]
    return [*lines, *(f"  {line}" for line in wording.summary_lines(summary))]
