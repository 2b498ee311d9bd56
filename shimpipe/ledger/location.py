"""Where the ledger is: a path or a URL."""

import os
import re

from shimpipe.errors import LedgerError, UsageError
from shimpipe.facts import fingerprint
from shimpipe.places import state_dir

NAMES_A_SERVER = r"(?i)^postgres(ql)?:|(^|[\s;])(host|hostaddr|service|dbname|user|password)\s*="


def is_postgres(place: str) -> bool:
    return place.lower().startswith(("postgresql://", "postgres://"))


def resolve(state: str | None) -> str:
    if not state:
        return _in_state_dir("ledger.db")
    if is_postgres(state):
        scheme, _, rest = state.partition("://")
        return f"{scheme.lower()}://{rest}"
    # As a file's name, a mistyped server would quietly give each runner a pool of its own.
    if "://" in state or ((":" in state or "=" in state) and re.search(NAMES_A_SERVER, state)):
        raise UsageError("--state takes a file's path or a postgresql:// URL")
    path = os.path.abspath(os.path.expanduser(state))
    is_folder = os.path.isdir(path) or state.endswith(("/", os.sep))
    return os.path.join(path, "ledger.db") if is_folder else path


def outbox_path(url: str) -> str:
    """The local ledger in which entries wait for this server."""
    return _in_state_dir(f"outbox-{fingerprint(os.fsencode(without_password(url))):x}.db")


def existing_outbox(url: str) -> str | None:
    has_a_home = os.path.isabs(state_dir())
    return path if has_a_home and os.path.exists(path := outbox_path(url)) else None


def without_password(text: str) -> str:
    """Where a password's end is in doubt, more is hidden."""
    text = re.sub(r"(?is)((?:^|[?&;\s])\w*(?:pass|%)[\w%]*\s*=)(?:(?!&\w+=).)*", r"\1***", text)
    return re.sub(r"(?s)(://[^:/]*):.*@", r"\1:***@", text)


def _in_state_dir(name: str) -> str:
    if not os.path.isabs(state_dir()):
        raise LedgerError("there is no home folder for the ledger; set HOME, or give --state")
    return os.path.join(state_dir(), name)
