"""Option checks, names, seeds, threads, folds and progress."""
