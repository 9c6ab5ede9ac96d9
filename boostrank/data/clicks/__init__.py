"""Turn logs of what users did into training data, and simulate such logs."""

from boostrank.data.clicks.logs import grades_from_events, skip_above_pairs
from boostrank.data.clicks.simulation import simulate_clicks

__all__ = ["grades_from_events", "simulate_clicks", "skip_above_pairs"]
