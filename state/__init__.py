"""What the log has taught: the tables, and their store."""
