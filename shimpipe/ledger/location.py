"""Where the ledger is: a path or a URL."""

import os
import re

from shimpipe.errors import LedgerError, UsageError
from shimpipe.facts import fingerprint
from shimpipe.places import state_dir


def is_postgres(place: str) -> bool:
    return place.lower().startswith(("postgresql://", "postgres://"))


def resolve(state: str | None) -> str:
    if not state:
        return _in_state_dir("ledger.db")
    if is_postgres(state):
        scheme, _, rest = state.partition("://")
        return f"{scheme.lower()}://{rest}"
    if "://" in state or "password=" in state:
        raise UsageError("--state takes a file's path or a postgresql:// URL")
    path = os.path.abspath(os.path.expanduser(state))
    is_folder = os.path.isdir(path) or state.endswith(("/", os.sep))
    return os.path.join(path, "ledger.db") if is_folder else path


def outbox_path(url: str) -> str:
    """The local ledger in which entries wait for this server."""
    return _in_state_dir(f"outbox-{fingerprint(os.fsencode(without_password(url))):x}.db")


def without_password(place: str) -> str:
    if "://" not in place and "password" not in place:
        return place
    place = re.sub(r"(?i)([?&\s]\w*pass\w*=)[^&]*", r"\1***", place)
    return re.sub(r"(?s)(://[^:/@]*):.*@", r"\1:***@", place)


def _in_state_dir(name: str) -> str:
    if not os.path.isabs(state_dir()):
        raise LedgerError("there is no home folder for the ledger; set HOME, or give --state")
    return os.path.join(state_dir(), name)
