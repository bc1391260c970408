"""Acquiring with a model that was learned from a table."""
