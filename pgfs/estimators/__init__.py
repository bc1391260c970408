"""`AcquisitionClassifier` and `AcquisitionRegressor`: acquirers that are learned from a table."""
