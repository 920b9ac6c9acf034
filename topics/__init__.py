"""Messages, topic names and the Kafka client."""
