"""The state of a sharded deployment: what a worker holds, and how Kafka moves it."""
