"""Splitters and the scorer, for scikit-learn's model selection."""
