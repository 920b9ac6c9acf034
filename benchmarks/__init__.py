"""Speed, memory and disk, each beside its yardstick. Run `python -m benchmarks --help`."""
