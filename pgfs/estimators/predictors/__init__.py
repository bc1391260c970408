"""Models that predict the target from any subset of a table's columns."""
