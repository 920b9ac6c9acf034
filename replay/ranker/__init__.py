"""Fitting the weights of the `hybrid` model."""
