"""Pair objectives: a pair loss, a pair weighting and a pair selection."""
