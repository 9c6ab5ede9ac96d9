"""Sum up a system's tests in one word and one sentence."""

from collections.abc import Sequence
from typing import NamedTuple

import pandas as pd

from boostrank.evaluation.review.findings import (
    ALL_QUERIES,
    BETTER,
    WORSE,
    Findings,
    most_notable_first,
)

MIXED = "mixed"
UNCLEAR = "unclear"

_MOST_SEGMENTS_NAMED = 3


class Verdict(NamedTuple):
    """`BETTER`, `WORSE`, `MIXED` or `UNCLEAR`, and the reason."""

    word: str
    sentence: str

    @property
    def has_a_loss(self) -> bool:
        return self.word in (WORSE, MIXED)


def verdict_on(system: str, findings: Findings) -> Verdict:
    """Judge a system. Any significant loss counts against it, but only an overall gain for it."""
    baseline = findings.test.baseline
    rows = findings.rows[findings.rows["system"] == system]
    gains = rows[rows["outcome"] == BETTER]
    losses = rows[rows["outcome"] == WORSE]
    if len(gains) and len(losses):
        better = f"{system} is better than {baseline} {_where(gains, findings)}"
        return Verdict(MIXED, f"{better}, but worse {_where(losses, findings)}.")
    if len(losses):
        return Verdict(WORSE, f"{system} is worse than {baseline} {_where(losses, findings)}.")
    if (gains["segment"] == ALL_QUERIES).any():
        return Verdict(BETTER, f"{system} is better than {baseline} {_where(gains, findings)}.")
    unclear = f"{system} shows no clear difference from {baseline}"
    if len(gains):
        return Verdict(
            UNCLEAR, f"{unclear} overall, though it is better {_where(gains, findings)}."
        )
    return Verdict(UNCLEAR, f"{unclear}.{_room_for_doubt(rows.iloc[0])}")


def _room_for_doubt(main: pd.Series) -> str:
    """Say how large a difference in the main metric could have gone unnoticed."""
    if not main["low"] < main["high"]:
        return ""
    return f" On {main['metric']} it could be from {main['low']:+.4f} to {main['high']:+.4f}."


def _where(rows: pd.DataFrame, findings: Findings) -> str:
    """Name the metrics that differ over all queries, and the segments where any other does."""
    overall = rows.loc[rows["segment"] == ALL_QUERIES, "metric"].tolist()
    places = [f"on {_listed(overall)}"] if overall else []
    others = most_notable_first(rows[~rows["metric"].isin(overall)])
    numbers = others["segment"].unique()
    if len(numbers):
        names = [str(findings.segments[number]) for number in numbers[:_MOST_SEGMENTS_NAMED]]
        if len(numbers) > len(names):
            names.append(f"{len(numbers) - len(names):,} more")
        noun = "segment" if len(numbers) == 1 else "segments"
        metrics = [name for name in findings.metrics if name in others["metric"].to_numpy()]
        places.append(f"in the {noun} {_listed(names)} ({', '.join(metrics)})")
    return ", and ".join(places)


def _listed(names: Sequence[str]) -> str:
    *earlier, last = names
    return f"{', '.join(earlier)} and {last}" if earlier else last
