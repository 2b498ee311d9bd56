"""The ledger's tables. Migrations are only ever appended.

They run under the write lock, which other runs wait only seconds for: none may rewrite every row.
"""

from shimpipe.errors import LedgerError
from shimpipe.ledger.database import Database

MIGRATIONS = (
    (
        "CREATE TABLE shimpipe_meta (version INTEGER NOT NULL, revision BIGINT NOT NULL)",
        "INSERT INTO shimpipe_meta VALUES (0, 0)",
        """CREATE TABLE shimpipe_facts (key {text} PRIMARY KEY, thread {text} NOT NULL,
            kind SMALLINT NOT NULL, at BIGINT NOT NULL, body {bytes} NOT NULL)""",
        "CREATE INDEX shimpipe_facts_by_thread ON shimpipe_facts (thread, kind, at)",
        "CREATE TABLE shimpipe_tariffs (id BIGINT PRIMARY KEY, body {bytes} NOT NULL) {keyed}",
        "CREATE TABLE shimpipe_files (name {text} PRIMARY KEY, body {bytes} NOT NULL)",
        """CREATE TABLE shimpipe_totals (scope {text}, slot BIGINT, profile_id BIGINT,
            profile {bytes} NOT NULL, entries BIGINT NOT NULL, turns BIGINT NOT NULL,
            input BIGINT NOT NULL, cache_read BIGINT NOT NULL, cache_write BIGINT NOT NULL,
            cache_write_1h BIGINT NOT NULL, output BIGINT NOT NULL, reasoning BIGINT NOT NULL,
            web_searches BIGINT NOT NULL, reported_picodollars BIGINT NOT NULL,
            PRIMARY KEY (scope, slot, profile_id)) {keyed}""",
    ),
    (  # a row may be a page of many facts
        "ALTER TABLE shimpipe_facts ADD COLUMN earliest BIGINT",
        "ALTER TABLE shimpipe_facts ADD COLUMN keys TEXT",
        "ALTER TABLE shimpipe_facts ADD COLUMN steps {bytes}",
        "CREATE TABLE shimpipe_keys (key {text} PRIMARY KEY, page {text} NOT NULL) {keyed}",
    ),
)


def migrate(db: Database) -> None:
    if _version(db) == len(MIGRATIONS):
        return
    db.begin()
    for statements in MIGRATIONS[_version(db) :]:  # another process may have been first
        for statement in statements:
            db.rows(statement.format_map(db.spellings))
    db.rows("UPDATE shimpipe_meta SET version = ?", (len(MIGRATIONS),))
    db.commit()


def revision_of(db: Database) -> int:
    """A newer release may migrate the ledger while we have it open."""
    return _meta(db)[1]


def _version(db: Database) -> int:
    return _meta(db)[0] if db.has_table("shimpipe_meta") else 0


def _meta(db: Database) -> tuple[int, int]:
    match db.rows("SELECT version, revision FROM shimpipe_meta"):
        case [(int(version), int(revision))] if version > 0:
            if version > len(MIGRATIONS):
                raise LedgerError(f"{db.name} was written by a newer shimpipe; upgrade this one")
            return version, revision
    raise LedgerError(f"the ledger {db.name} is damaged: it does not state its version")
