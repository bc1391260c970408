"""Models that give their opinion of a case from any subset of its values, beside the network."""
