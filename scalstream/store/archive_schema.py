"""The tables of archived cases. They stand apart so that opening a state file imports no numpy."""

ARCHIVE_TABLES = """
    CREATE TABLE archived_cases (
        number INTEGER PRIMARY KEY, watch INTEGER NOT NULL, fingerprint INTEGER NOT NULL,
        label INTEGER, last_used REAL NOT NULL, body BLOB NOT NULL
    );
    CREATE INDEX archived_by_text ON archived_cases (fingerprint, watch);
    CREATE INDEX archived_by_label ON archived_cases (watch, label);
    CREATE INDEX archived_by_age ON archived_cases (last_used, fingerprint);
    CREATE TABLE archived_ids (
        number INTEGER NOT NULL, of_request INTEGER NOT NULL, id TEXT NOT NULL,
        PRIMARY KEY (number, of_request, id)
    ) WITHOUT ROWID;
    CREATE INDEX archived_by_id ON archived_ids (id, of_request);
"""
