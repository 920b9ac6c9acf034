"""What the log has said, as it was said: reports, the catalogue and people."""
