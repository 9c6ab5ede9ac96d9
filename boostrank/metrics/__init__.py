"""Ranking metrics. Each is written once, for evaluation, scorers and early stopping alike."""
