"""Republishing a service's own topic as plays."""
