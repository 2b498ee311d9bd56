"""The errors that reach users as one line, never as a traceback."""


class ShimpipeError(Exception):
    """shimpipe could not do its job (exit 1)."""


class UsageError(ShimpipeError):
    """An option or argument is wrong (exit 2)."""


class LedgerError(ShimpipeError):
    """The ledger cannot be opened, read or written."""


class PriceError(ShimpipeError, ValueError):
    """A price table or a fetched price document is not valid."""
