"""What a benchmark measured, as a table, as text and as JSON."""

import json
from collections.abc import Sequence
from dataclasses import dataclass, field
from functools import cached_property
from typing import Any, NamedTuple

import numpy as np
import pandas as pd

from boostrank.bench.contenders import Contender
from boostrank.core.ids import group_ids, number_ids
from boostrank.data.folds import Folds, Split
from boostrank.estimators.training.label_scale import gain_for
from boostrank.evaluation.comparing import Comparison, compare_values
from boostrank.metrics.metric import Metric, metric

METRICS = ("ndcg@1", "ndcg@3", "ndcg@5", "ndcg@10")
HEADLINE = METRICS[-1]
_COMPARED = [
    "difference",
    "low",
    "high",
    "p_value",
    "p_holm",
    "significant",
    "wins",
    "ties",
    "losses",
    "seed_std",
]


class FitRecord(NamedTuple):
    """One fit: each metric per test query, and how the training went."""

    values: dict[str, list[float]]
    validation: float
    rounds: int
    seconds: float
    curve: list[float]
    clock: list[float]
    settings: dict[str, Any]


@dataclass
class Results:
    """Records by row name, fold and seed. ``problems`` says why a row is missing."""

    folds: Folds
    plan: dict[str, Any]
    environment: dict[str, str]
    rows: list[Contender]
    command: str = ""
    records: dict[tuple[str, int, int], FitRecord] = field(default_factory=dict)
    problems: dict[str, str] = field(default_factory=dict)
    fold_facts: list[dict[str, Any]] = field(default_factory=list)
    test_ids: list[Any] = field(default_factory=list)
    measures: dict[str, Metric] = field(default_factory=dict)

    def add_fold(self, split: Split, settings: dict[str, Any]) -> None:
        """Note a fold's test queries, sizes and settings."""
        if not self.measures:  # The first fold's labels choose the gain for all.
            gain = gain_for(np.concatenate([part.y for part in split]))
            self.measures = {name: metric(name, gain=gain) for name in METRICS}
        self.test_ids += group_ids(split.test.qid).ids.tolist()
        rows = {name: len(part.y) for name, part in split._asdict().items()}
        self.fold_facts.append(
            {"rows": rows, "features": split.train.X.shape[1], "settings": settings}
        )

    @property
    def finished(self) -> list[Contender]:
        return [row for row in self.rows if row.name not in self.problems]

    def values(self, name: str, measure: str = HEADLINE) -> np.ndarray:
        """Return one row per seed, with the test queries of all folds pooled."""
        folds, seeds = range(len(self.fold_facts)), range(self.plan["seeds"])
        return np.array(
            [
                np.concatenate([self.records[name, f, s].values[measure] for f in folds])
                for s in seeds
            ]
        )

    def compare(self, names: Sequence[str], baseline: str) -> Comparison:
        """Compare some rows with one of them, by group if the data has groups."""
        values = {name: self.values(name) for name in names}
        weights = np.where(np.isnan(values[baseline][0]), 0.0, 1.0)
        groups = None
        if self.folds.group_of_query is not None:
            groups, _ = number_ids([self.folds.group_of_query[qid] for qid in self.test_ids])
        return compare_values(
            values, weights, self.test_ids, baseline, self.measures[HEADLINE], groups=groups
        )

    @cached_property
    def comparisons(self) -> dict[str, Comparison]:
        """One for each baseline, over the rows that are measured against it."""
        found = {}
        for baseline in (row.name for row in self.finished if row.name == row.baseline):
            names = [row.name for row in self.finished if row.baseline == baseline]
            found[baseline] = self.compare(names, baseline)
        return found

    @property
    def pairing(self) -> str:
        """Say what the tests and intervals take to be independent."""
        if self.folds.group_of_query is None:
            return "paired by query"
        return "paired by query and resampled by group"

    @cached_property
    def table(self) -> pd.DataFrame:
        """One line per finished row. Rounds and seconds are means per fit."""
        lines = {}
        for row in self.finished:
            fits = [record for key, record in self.records.items() if key[0] == row.name]
            line: dict[str, Any] = {
                "objective": row.objective,
                "backend": row.backend,
                "baseline": row.baseline,
            }
            line |= {name: np.nanmean(self.values(row.name, name)) for name in METRICS}
            line |= dict.fromkeys(_COMPARED, np.nan) | {"significant": False}
            if row.baseline in self.comparisons:
                line |= self.comparisons[row.baseline].table.loc[row.name, _COMPARED].to_dict()
            lines[row.name] = line | {
                name: np.mean([getattr(fit, name) for fit in fits])
                for name in ("validation", "rounds", "seconds")
            }
        return pd.DataFrame.from_dict(lines, orient="index")

    def display_table(self) -> pd.DataFrame:
        """Return the table as text cells, with NDCG in points."""
        lines = {}
        for name, line in self.table.iterrows():
            cells = {measure.upper(): f"{100 * line[measure]:.2f}" for measure in METRICS}
            compared = not np.isnan(line["p_holm"])
            cells["vs built-in"] = (
                f"{100 * line['difference']:+.2f}" + "*" * line["significant"] if compared else "-"
            )
            cells["95% interval"] = (
                f"{100 * line['low']:+.2f} to {100 * line['high']:+.2f}" if compared else "-"
            )
            cells["p (Holm)"] = f"{line['p_holm']:.3f}" if compared else "-"
            if self.plan["seeds"] > 1:
                cells["seed sd"] = f"{100 * line['seed_std']:.2f}"
            lines[name] = cells | {
                "rounds": f"{line['rounds']:.0f}",
                "seconds": f"{line['seconds']:.2f}",
            }
        return pd.DataFrame.from_dict(lines, orient="index")

    @property
    def summary(self) -> str:
        """Say what was measured, in a sentence."""
        skipped = int(np.isnan(self.values(self.finished[0].name)[0]).sum()) if self.finished else 0
        return (
            f"{self.folds.name}: {self.folds.protocol}; {self.plan['seeds']} seed(s). Test NDCG x "
            f"100 over {len(self.test_ids) - skipped:,} queries, skipping {skipped:,} with no "
            f"relevant row ({self.measures[HEADLINE].conventions})."
        )

    def __str__(self) -> str:
        notes = [f"{name} {problem}" for name, problem in self.problems.items()]
        legend = (
            "Differences are in NDCG@10, from each host's first row. "
            f"* is p < 0.05, {self.pairing}."
        )
        return "\n".join([self.summary, "", self.display_table().to_string(), "", legend, *notes])

    def to_json(self) -> str:
        """Return the table, unrounded and from 0 to 1, with what is needed to repeat it."""
        data = {
            "name": self.folds.name,
            "protocol": self.folds.protocol,
            "fingerprint": self.folds.fingerprint,
        }
        document = {
            "command": self.command,
            "data": {**data, "folds": self.fold_facts},
            "plan": self.plan,
            "environment": self.environment,
            "conventions": self.measures[HEADLINE].conventions.options(),
            "results": json.loads(
                self.table.reset_index(names="name").to_json(orient="records", double_precision=15)
            ),
            "problems": self.problems,
        }
        return json.dumps(document, indent=2) + "\n"
