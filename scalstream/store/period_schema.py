"""The tables of periods. They stand apart so that opening a state file imports no numpy."""

PERIOD_TABLES = """
    CREATE TABLE period_segments (
        hour INTEGER NOT NULL, watch INTEGER NOT NULL, body BLOB NOT NULL, PRIMARY KEY (watch, hour)
    );
    CREATE TABLE period_counts (
        hour INTEGER NOT NULL, watch INTEGER NOT NULL, ranker TEXT NOT NULL, cells BLOB NOT NULL,
        PRIMARY KEY (hour, watch, ranker)
    );
    CREATE TABLE period_answers (
        hour INTEGER NOT NULL, watch INTEGER NOT NULL, outcome INTEGER NOT NULL,
        worth REAL NOT NULL, cells BLOB NOT NULL, PRIMARY KEY (hour, watch, outcome, worth)
    );
    CREATE TABLE period_sightings (
        hour INTEGER NOT NULL, watch INTEGER NOT NULL, case_number INTEGER NOT NULL,
        slice INTEGER NOT NULL, cell INTEGER NOT NULL,
        copies REAL NOT NULL, variance REAL NOT NULL, chance REAL,
        PRIMARY KEY (hour, watch, case_number, slice, cell)
    ) WITHOUT ROWID;
    CREATE INDEX period_sightings_by_case ON period_sightings (case_number, slice);
    CREATE TABLE period_outcomes (
        case_number INTEGER PRIMARY KEY, score REAL NOT NULL, ranker TEXT NOT NULL,
        votes BLOB NOT NULL, answer_hour INTEGER, answer_cell INTEGER, answer INTEGER
    );
    CREATE TABLE period_marks (watch TEXT NOT NULL, time REAL NOT NULL, change TEXT NOT NULL);
"""
