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
    """Judge a system. Any significant loss counts against it. A segment's gain counts for less."""
    baseline = findings.test.baseline
    rows = findings.rows[findings.rows["system"] == system]
    gains = rows[rows["outcome"] == BETTER]
    losses = rows[rows["outcome"] == WORSE]
    gains_overall = (gains["segment"] == ALL_QUERIES).any()
    loses_overall = (losses["segment"] == ALL_QUERIES).any()
    where_better = _where(gains, findings)
    where_worse = _where(losses, findings)

    if gains_overall and losses.empty:
        return Verdict(BETTER, f"{system} is better than {baseline} {where_better}.")
    if gains_overall or (len(gains) and len(losses) and not loses_overall):
        sentence = f"{system} is better than {baseline} {where_better}, but worse {where_worse}."
        return Verdict(MIXED, sentence)
    though = f", though it is better {where_better}" if len(gains) else ""
    if len(losses):
        return Verdict(WORSE, f"{system} is worse than {baseline} {where_worse}{though}.")
    sentence = f"{system} shows no clear overall difference from {baseline}{though}."
    return Verdict(UNCLEAR, sentence + _room_for_doubt(rows.iloc[0]))


def _room_for_doubt(main: pd.Series) -> str:
    """Say how large a difference in the main metric could have gone unnoticed."""
    if not main["low"] < main["high"]:
        return ""
    interval = f"from {main['low']:+.4f} to {main['high']:+.4f}"
    excludes_zero = main["low"] > 0 or main["high"] < 0
    if excludes_zero and main["p_holm"] > main["p_value"]:
        interval += ", before allowing for the number of tests"
    return f" On {main['metric']} it could be {interval}."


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
