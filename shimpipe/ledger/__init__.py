"""The ledger: the same SQL on SQLite and PostgreSQL."""
