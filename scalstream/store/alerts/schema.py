"""The steps that give alerts their own tables, and move the recent ones of format 1 there."""

import sqlite3

from scalstream.messages import Alert
from scalstream.store.alerts.keys import campaign_key
from scalstream.store.alerts.search import entry

# Bodies lie apart, so that a search reads few pages as it checks its matches.
ALERT_TABLES = """
    CREATE TABLE alerts (
        number INTEGER PRIMARY KEY, id TEXT NOT NULL UNIQUE, watch TEXT NOT NULL,
        campaign INTEGER NOT NULL, group_id TEXT NOT NULL, document_id TEXT NOT NULL,
        state TEXT NOT NULL DEFAULT 'open', action INTEGER, trains INTEGER NOT NULL DEFAULT 0
    );
    CREATE INDEX alerts_by_watch ON alerts (watch, number, campaign);
    CREATE INDEX alerts_by_state ON alerts (state, number, campaign, watch);
    CREATE INDEX alerts_by_campaign ON alerts (campaign, state);
    CREATE INDEX alerts_that_train ON alerts (group_id) WHERE trains;
    CREATE INDEX campaigns_that_train ON alerts (campaign, state) WHERE trains;
    CREATE TABLE alert_bodies (number INTEGER PRIMARY KEY, body BLOB NOT NULL);
    CREATE VIRTUAL TABLE alert_search USING fts5 (
        text, about, content = '', columnsize = 0,
        tokenize = 'porter unicode61 remove_diacritics 2'
    );
    CREATE TABLE alert_actions (
        number INTEGER PRIMARY KEY AUTOINCREMENT, time REAL NOT NULL, analyst TEXT, state TEXT,
        note TEXT NOT NULL, alerts INTEGER NOT NULL, undone_at REAL, undone_by TEXT
    );
    CREATE TABLE alert_changes (
        alert INTEGER NOT NULL, action INTEGER NOT NULL, state_before TEXT NOT NULL,
        action_before INTEGER, trained_before INTEGER NOT NULL, PRIMARY KEY (alert, action)
    ) WITHOUT ROWID;
    CREATE INDEX alert_changes_by_action ON alert_changes (action);
    CREATE TABLE alert_counts (
        watch TEXT NOT NULL, state TEXT NOT NULL, high INTEGER NOT NULL, total INTEGER NOT NULL,
        PRIMARY KEY (watch, state, high)
    ) WITHOUT ROWID;
    CREATE TRIGGER alert_added AFTER INSERT ON alerts BEGIN
        INSERT INTO alert_counts VALUES (new.watch, new.state, new.number >> 62, 1)
        ON CONFLICT (watch, state, high) DO UPDATE SET total = total + 1;
    END;
    CREATE TRIGGER alert_changed AFTER UPDATE OF state ON alerts BEGIN
        UPDATE alert_counts SET total = total - 1
        WHERE watch = old.watch AND state = old.state AND high = old.number >> 62;
        INSERT INTO alert_counts VALUES (new.watch, new.state, new.number >> 62, 1)
        ON CONFLICT (watch, state, high) DO UPDATE SET total = total + 1;
    END;
    CREATE TRIGGER alert_deleted AFTER DELETE ON alerts BEGIN
        UPDATE alert_counts SET total = total - 1
        WHERE watch = old.watch AND state = old.state AND high = old.number >> 62;
        DELETE FROM alert_bodies WHERE number = old.number;
        DELETE FROM alert_changes WHERE alert = old.number;
    END;

    CREATE TABLE moved AS SELECT
        (1 << 62) + (CAST(time * 1000 AS INTEGER) << 20) + row_number() OVER (ORDER BY rowid)
        AS number, watch, body FROM recent_alerts;
    INSERT INTO alerts (number, id, watch, campaign, group_id, document_id)
    SELECT number, json_extract(body, '$.id'), watch,
        campaign_key(watch, json_extract(body, '$.group_id')),
        json_extract(body, '$.group_id'), json_extract(body, '$.document_id')
    FROM moved WHERE true ON CONFLICT (id) DO NOTHING;
    INSERT INTO alert_bodies
    SELECT number, CAST(body AS BLOB) FROM moved JOIN alerts USING (number);
    INSERT INTO alert_search (rowid, text, about)
    SELECT number, search_entry(body, 0), search_entry(body, 1) FROM alert_bodies ORDER BY number;
    DROP TABLE moved;
    DROP TABLE recent_alerts
"""

# Format 3 takes the random keys out of the indexes, as lookup.py explains. Merging the search
# index's segments less eagerly halves its cost, and slows no search much.
ALERTS_WITHOUT_RANDOM_KEYS = """
    DROP TRIGGER alert_added;
    DROP TRIGGER alert_deleted;
    CREATE TABLE new_alerts (
        number INTEGER PRIMARY KEY, id TEXT NOT NULL, watch TEXT NOT NULL,
        campaign INTEGER NOT NULL, group_id TEXT NOT NULL, document_id TEXT NOT NULL,
        state TEXT NOT NULL DEFAULT 'open', action INTEGER, trains INTEGER NOT NULL DEFAULT 0,
        repeated INTEGER NOT NULL
    );
    INSERT INTO new_alerts SELECT *, true FROM alerts;
    DROP TABLE alerts;
    ALTER TABLE new_alerts RENAME TO alerts;
    CREATE INDEX alerts_by_watch ON alerts (watch, number, campaign);
    CREATE INDEX alerts_by_state ON alerts (state, number, campaign, watch);
    CREATE INDEX alerts_by_campaign ON alerts (campaign, state, number, repeated) WHERE repeated;
    CREATE INDEX alerts_that_train ON alerts (group_id) WHERE trains;
    CREATE INDEX campaigns_that_train ON alerts (campaign, state) WHERE trains;
    CREATE TRIGGER alert_changed AFTER UPDATE OF state ON alerts BEGIN
        UPDATE alert_counts SET total = total - 1
        WHERE watch = old.watch AND state = old.state AND high = old.number >> 62;
        INSERT INTO alert_counts VALUES (new.watch, new.state, new.number >> 62, 1)
        ON CONFLICT (watch, state, high) DO UPDATE SET total = total + 1;
    END;
    INSERT INTO alert_search (alert_search) VALUES ('delete-all');
    INSERT INTO alert_search (alert_search, rank) VALUES ('automerge', 16), ('crisismerge', 40);
    INSERT INTO alert_search (rowid, text, about)
    SELECT number, search_entry(body, 0), search_entry(body, 1) FROM alert_bodies ORDER BY number;
"""


def add_functions(connection: sqlite3.Connection) -> None:
    """Those that the steps call."""
    connection.create_function("campaign_key", 2, campaign_key)
    connection.create_function("search_entry", 2, _search_entry)


def _search_entry(body: bytes, column: int) -> str:
    alert = Alert.model_validate_json(body)
    return entry(vars(alert), campaign_key(alert.watch, alert.campaign_id), True)[column]
