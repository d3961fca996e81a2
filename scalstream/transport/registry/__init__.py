"""Avro, Protobuf and JSON Schema, by a Confluent-compatible registry. It needs its extra."""
