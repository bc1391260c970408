"""Beliefs on a network: a junction tree for any, and a method of its own for two-layer noisy-OR."""
