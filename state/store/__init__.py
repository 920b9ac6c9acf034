"""The durable store: a journal and a checkpoint in RocksDB, and backups of them."""
