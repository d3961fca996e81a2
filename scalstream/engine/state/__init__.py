"""The engine's records and what marks them for saving, and its jobs."""
