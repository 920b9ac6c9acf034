"""The engine and its models."""
