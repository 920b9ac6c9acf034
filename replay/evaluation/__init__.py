"""Scoring models on a history: protocols, metrics, tuning and the report."""
