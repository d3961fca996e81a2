"""The tables of archived cases. They stand apart so that opening a state file imports no numpy."""

ARCHIVE_TABLES = """
    CREATE TABLE archived_cases (
        number INTEGER PRIMARY KEY, watch INTEGER NOT NULL, fingerprint INTEGER NOT NULL,
        known INTEGER, label INTEGER, last_used REAL NOT NULL, body BLOB NOT NULL
    );
    CREATE INDEX archived_by_text ON archived_cases (watch, fingerprint);
    CREATE INDEX archived_by_known ON archived_cases (watch, known, fingerprint);
    CREATE INDEX archived_by_label ON archived_cases (watch, label);
    CREATE INDEX archived_by_age ON archived_cases (last_used, watch, fingerprint);
    CREATE TABLE archived_ids (
        number INTEGER NOT NULL, kind INTEGER NOT NULL, id TEXT NOT NULL,
        PRIMARY KEY (number, kind, id)
    ) WITHOUT ROWID;
    CREATE INDEX archived_by_id ON archived_ids (id, kind);
"""
