"""The running worker: its Faust app, the Kafka feeds, and what it tells an operator."""
