"""Kafka's record batches, read and written in bulk."""
