"""Ranking metrics. Each is written once, for evaluation, scorers and early stopping alike.

`judgments` works out what the labels mean under some `conventions`, and `run` ranks the scores.
`definitions` then gives each metric as a ratio of the per-query `formulas`, and `metric` takes the
mean over queries. `parity` holds what it takes to reproduce another tool's figures.
"""
