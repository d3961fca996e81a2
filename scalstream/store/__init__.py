"""One SQLite file: the engine's records, input offsets, the outbox and the last status."""
