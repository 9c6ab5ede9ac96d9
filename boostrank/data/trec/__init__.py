"""Read TREC relevance judgments and runs."""

from boostrank.data.trec.joining import TrecRun, TrecRuns, read_trec

__all__ = ["TrecRun", "TrecRuns", "read_trec"]
