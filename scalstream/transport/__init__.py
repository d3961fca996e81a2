"""Records in and messages out, over Kafka or files."""
