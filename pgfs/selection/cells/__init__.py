"""Buying the empty cells of a training table."""
