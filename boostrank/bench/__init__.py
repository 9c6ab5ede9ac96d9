"""Train objectives and the built-ins on the same folds, and report the results."""
