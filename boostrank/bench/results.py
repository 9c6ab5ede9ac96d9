"""What a benchmark measured, as a table, as text and as JSON."""

import json
from collections.abc import Hashable, Sequence
from dataclasses import asdict, dataclass, field
from functools import cached_property
from typing import NamedTuple

import numpy as np
import pandas as pd

from boostrank.bench.contenders import Contender
from boostrank.bench.measuring import FitRecord
from boostrank.bench.plan import MAIN_METRIC, METRICS, BenchmarkPlan, RankerParams
from boostrank.core.ids import group_ids, number_ids
from boostrank.data.folds import Folds, Split
from boostrank.estimators.training.label_scale import gain_for
from boostrank.evaluation.comparison import Comparison
from boostrank.evaluation.pages.notebook import notebook_html
from boostrank.evaluation.paired import Measured, PairedTest
from boostrank.evaluation.review.findings import Findings
from boostrank.metrics.metric import Metric, metric

DIFFERENCE_COLUMN = "vs built-in"

# The columns that a comparison gives, as they stand for a contender whose baseline did not finish.
_NOT_COMPARED = {
    "difference": np.nan,
    "low": np.nan,
    "high": np.nan,
    "p_value": np.nan,
    "p_holm": np.nan,
    "significant": False,
    "wins": np.nan,
    "ties": np.nan,
    "losses": np.nan,
    "seed_std": np.nan,
}


class FitId(NamedTuple):
    """Which fit of a run: its contender's name, its fold and its seed."""

    name: str
    fold: int
    seed: int


class FoldFacts(NamedTuple):
    """A fold's number of rows in each part, its number of features, and its untuned settings."""

    rows: dict[str, int]
    features: int
    settings: RankerParams


@dataclass(repr=False)  # A notebook stores the repr too, which would list every row of the data.
class Results:
    """Every fit of a run. ``problems`` says why a contender is missing from the table."""

    folds: Folds
    plan: BenchmarkPlan
    environment: dict[str, str]
    contenders: list[Contender]
    command: str = ""
    records: dict[FitId, FitRecord] = field(default_factory=dict)
    problems: dict[str, str] = field(default_factory=dict)
    fold_facts: list[FoldFacts] = field(default_factory=list)
    test_ids: list[Hashable] = field(default_factory=list)
    metrics: dict[str, Metric] = field(default_factory=dict)

    def add_fold(self, split: Split, settings: RankerParams) -> None:
        """Note a fold's test queries, sizes and settings."""
        if not self.metrics:  # The first fold's labels choose the gain for all.
            gain = gain_for(np.concatenate([part.y for part in split]))
            self.metrics = {name: metric(name, gain=gain) for name in METRICS}
        self.test_ids += group_ids(split.test.qid).ids.tolist()
        rows = {name: len(part.y) for name, part in split._asdict().items()}
        self.fold_facts.append(FoldFacts(rows, split.train.X.shape[1], settings))

    @property
    def finished(self) -> list[Contender]:
        """The contenders that have a fit for every fold and seed."""
        return [each for each in self.contenders if each.name not in self.problems]

    def test_values(self, name: str, metric_name: str = MAIN_METRIC) -> np.ndarray:
        """Return a contender's values: a row for each seed, with all folds' test queries."""
        by_seed = []
        for seed in range(self.plan.seeds):
            fits = [self.records[FitId(name, fold, seed)] for fold in range(len(self.fold_facts))]
            by_seed.append(np.concatenate([fit.test_values[metric_name] for fit in fits]))
        return np.array(by_seed)

    def compare(self, names: Sequence[str], baseline: str) -> Comparison:
        """Compare some contenders with one of them, by group if the data has groups."""
        values = {name: self.test_values(name) for name in names}
        weights = np.where(self._is_skipped, 0.0, 1.0)
        groups = None
        if self.folds.group_of_query is not None:
            groups, _ = number_ids([self.folds.group_of_query[qid] for qid in self.test_ids])
        measured = Measured(self.metrics[MAIN_METRIC], values, weights)
        test = PairedTest.checked(baseline, groups=groups)
        ids = pd.Index(self.test_ids, name="qid", tupleize_cols=False)
        return Comparison(Findings([measured], ids, test))

    @cached_property
    def _is_skipped(self) -> np.ndarray:
        """Mark the test queries with no relevant row. Every contender and seed skips the same."""
        if not self.finished:
            return np.zeros(len(self.test_ids), bool)
        first_seed = self.test_values(self.finished[0].name)[0]
        return np.isnan(first_seed)

    @cached_property
    def comparisons(self) -> dict[str, Comparison]:
        """One comparison for each baseline, of the contenders that are measured against it."""
        baselines = [each.name for each in self.finished if each.name == each.baseline]
        comparisons = {}
        for baseline in baselines:
            names = [each.name for each in self.finished if each.baseline == baseline]
            comparisons[baseline] = self.compare(names, baseline)
        return comparisons

    @cached_property
    def table(self) -> pd.DataFrame:
        """One row for each finished contender. Rounds and seconds are means per fit."""
        rows = {contender.name: self._row(contender) for contender in self.finished}
        return pd.DataFrame.from_dict(rows, orient="index")

    def _row(self, contender: Contender) -> dict[str, object]:
        compared = _NOT_COMPARED
        if contender.baseline in self.comparisons:
            table = self.comparisons[contender.baseline].table
            compared = table.loc[contender.name, list(_NOT_COMPARED)].to_dict()
        fits = [record for fit, record in self.records.items() if fit.name == contender.name]
        return {
            "objective": contender.objective,
            "backend": contender.backend,
            "baseline": contender.baseline,
            **{name: np.nanmean(self.test_values(contender.name, name)) for name in METRICS},
            **compared,
            "validation": np.mean([fit.validation for fit in fits]),
            "rounds": np.mean([fit.rounds for fit in fits]),
            "seconds": np.mean([fit.seconds for fit in fits]),
        }

    def display_table(self) -> pd.DataFrame:
        """Return the table as text cells, with NDCG in points."""
        has_seeds = self.plan.seeds > 1
        rows = {name: _text_cells(row, has_seeds) for name, row in self.table.iterrows()}
        return pd.DataFrame.from_dict(rows, orient="index")

    @property
    def summary(self) -> str:
        """What was measured, to go above the table."""
        n_skipped = np.count_nonzero(self._is_skipped)
        n_scored = len(self.test_ids) - n_skipped
        return (
            f"{self.folds.name}: {self.folds.protocol}; {self.plan.seeds} seed(s). "
            f"Test NDCG x 100 over {n_scored:,} queries, skipping {n_skipped:,} with no relevant "
            f"row ({self.metrics[MAIN_METRIC].conventions})."
        )

    @property
    def pairing(self) -> str:
        """What the tests and intervals take to be independent."""
        if self.folds.group_of_query is None:
            return "paired by query"
        return "paired by query and resampled by group"

    @property
    def legend(self) -> str:
        """How to read the differences, to go below the table."""
        return (
            f"Differences are in {MAIN_METRIC.upper()}, from each host's first row. "
            f"* is p < 0.05, {self.pairing}."
        )

    def __str__(self) -> str:
        table = self.display_table().to_string()
        return "\n".join([self.summary, "", table, "", *self._notes])

    def _repr_html_(self) -> str:
        return notebook_html(self.display_table(), *self._notes, heading=self.summary)

    @property
    def _notes(self) -> list[str]:
        return [self.legend, *(f"{name} {problem}" for name, problem in self.problems.items())]

    def to_json(self) -> str:
        """Return the table, unrounded and from 0 to 1, with what is needed to repeat it."""
        # pandas writes NaN as null, where the json module would write what is not JSON.
        rows = self.table.reset_index(names="name").to_json(orient="records", double_precision=15)
        document = {
            "command": self.command,
            "data": {
                "name": self.folds.name,
                "protocol": self.folds.protocol,
                "fingerprint": self.folds.fingerprint,
                "folds": [fold._asdict() for fold in self.fold_facts],
            },
            "plan": asdict(self.plan),
            "environment": self.environment,
            "conventions": self.metrics[MAIN_METRIC].conventions.options(),
            "results": json.loads(rows),
            "problems": self.problems,
        }
        return json.dumps(document, indent=2) + "\n"


def _text_cells(row: pd.Series, has_seeds: bool) -> dict[str, str]:
    """Format one row of `Results.table`."""
    cells = {name.upper(): f"{100 * row[name]:.2f}" for name in METRICS}
    difference = interval = p_value = "-"
    if not np.isnan(row["p_holm"]):
        star = "*" if row["significant"] else ""
        difference = f"{100 * row['difference']:+.2f}{star}"
        interval = f"{100 * row['low']:+.2f} to {100 * row['high']:+.2f}"
        p_value = f"{row['p_holm']:.3f}"
    cells[DIFFERENCE_COLUMN] = difference
    cells["95% interval"] = interval
    cells["p (Holm)"] = p_value
    if has_seeds:
        cells["seed sd"] = f"{100 * row['seed_std']:.2f}"
    cells["rounds"] = f"{row['rounds']:.0f}"
    cells["seconds"] = f"{row['seconds']:.2f}"
    return cells
