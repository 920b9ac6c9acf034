"""A worker's dealings with Kafka: reading plays, and answering requests."""
