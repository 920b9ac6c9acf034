"""`mode=radio`: a queue to play in order, near its seeds, without repeats or runs of one artist."""
