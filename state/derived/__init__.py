"""What is counted from the facts: timelines, sessions, tallies and pairs."""
