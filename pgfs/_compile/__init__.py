"""Compiling hot loops with Numba."""
