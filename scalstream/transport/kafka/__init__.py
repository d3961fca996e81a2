"""The Kafka transport, on kafka-python."""
