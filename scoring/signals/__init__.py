"""The signals of the papers, and their baselines."""
