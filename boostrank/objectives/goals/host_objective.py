"""Several goals through a host's own API."""

from collections.abc import Callable, Mapping
from functools import partial

import numpy as np

from boostrank.core.callbacks import traps, xgboost_traps
from boostrank.core.callbacks.host_call import HostCall, HostData, QueryCache
from boostrank.core.checks import choice
from boostrank.core.queries import Queries
from boostrank.objectives.base import Objective
from boostrank.objectives.callbacks.row_bound import RowBound, SampledGradientsAt
from boostrank.objectives.goals.goal_metric import GoalMetric, PlainMetric
from boostrank.objectives.goals.labels import (
    GoalWeights,
    LabelFrame,
    checked_weights,
    count_places,
    read_labels,
    with_goals,
)
from boostrank.objectives.goals.merging import Merger, for_merged_labels
from boostrank.objectives.registry import resolve


class _Labels:
    """Each goal's labels for the rows of one dataset."""

    def __init__(self, columns: Mapping[str, np.ndarray]) -> None:
        self.columns = columns
        self.n_rows = len(next(iter(columns.values())))

    def take(self, rows: np.ndarray | slice) -> "_Labels":
        """Return a copy of some rows."""
        return _Labels({goal: values[rows].copy() for goal, values in self.columns.items()})

    def include(self, host_labels: np.ndarray) -> bool:
        """Whether a host's labels are those of a goal. Nothing else shows that the rows agree."""
        wanted = host_labels.astype(np.float32)
        return any(
            np.array_equal(values.astype(np.float32), wanted) for values in self.columns.values()
        )


class Goals(RowBound):
    """An objective that ranks for several goals at once, for a host's own API.

    A weight means the same whatever its goal's unit or rarity. The object describes one training
    set. Give that set any one of the goals as its label, which shows that their rows agree. To
    correct for position, pass the object to `Debiased`.

    Parameters
    ----------
    goals : dict
        Each goal's weight, of 0 or more, by the name of its column. Only their ratios matter.
    y : data frame or dict of array-like
        A column of labels for each goal, in the host's row order. Higher is better.
    objective : Objective or str, default "auto"
        One that ranks by gains or by differences of labels, so not `RankNet`, `RankSVM` or a
        pointwise one.
    metric : {"ndcg", "dcg"}, default "ndcg"
        What to aim at. Under ``"ndcg"`` a query counts by its largest amount of a goal, so that a
        large booking outweighs a small one. Under ``"dcg"`` it counts by all its amounts, so that
        ten clicks also outweigh one.

    Examples
    --------
    >>> y = {"click": [1, 0, 0], "booking": [0, 1, 0]}
    >>> goals = Goals({"click": 1, "booking": 3}, y, objective="lambdarank")
    >>> grad, hess = goals(np.array(y["click"]), np.zeros(3), None, [3])
    >>> int(grad.argmin())
    1
    """

    def __init__(
        self,
        goals: GoalWeights,
        y: LabelFrame,
        *,
        objective: Objective | str = "auto",
        metric: str = "ndcg",
    ) -> None:
        self.goals = checked_weights("goals", goals)
        self._labels = self._read(y)
        given = resolve(objective)
        self._merger = Merger.of(self.goals, given, choice("metric", metric, ("ndcg", "dcg")))
        super().__init__(for_merged_labels(given), self._labels.n_rows)

    def eval_metric(self, metric: PlainMetric, *y_valid: LabelFrame) -> Callable[..., tuple]:
        """Return a metric's weighted mean over the goals, on which a host can stop early.

        Parameters
        ----------
        metric : Metric
            What to measure for each goal, such as ``boostrank.metric("ndcg@10")``.
        *y_valid : data frame or dict of array-like
            The goals' labels for each validation set. The training set, and the folds of
            ``lgb.cv``, need none.

        Returns
        -------
        callable
            What to pass as ``feval``, ``eval_metric`` or ``custom_metric``.
        """
        if not hasattr(metric, "conventions"):
            raise TypeError(
                'The first argument is the metric, as in eval_metric(boostrank.metric("ndcg@10"), '
                f"y_valid), not a {type(metric).__name__}."
            )
        measure = GoalMetric(metric=metric, weights=self.goals)
        return _HostMetric(measure, [self._labels, *map(self._read, y_valid)])

    def _read(self, y: LabelFrame) -> _Labels:
        return _Labels(read_labels(y, self.goals)).take(slice(None))

    def _bind(
        self, call: HostCall, queries: Queries, rows: np.ndarray | slice
    ) -> SampledGradientsAt:
        return partial(self.objective.for_host, self._merged(queries, rows))

    def _merged(self, queries: Queries, rows: np.ndarray | slice) -> Queries:
        """Return a host's queries, which hold these rows, with the goals merged into one."""
        labels = self._labels.take(rows)
        if not labels.include(queries.labels):
            raise ValueError(
                f"The data's label is none of the goals {list(self.goals)}, so their rows may not "
                "be its rows. Give it one of them as its label, with the rows in the same order."
            )
        labelled = with_goals(queries, labels.columns)
        for name, counts in count_places(labelled).items():
            counts.refuse_places(name)
        self._merger.check_learnable(labelled)
        return self._merger.merged(labelled)


class _HostMetric:
    """A `GoalMetric` that finds the labels of whichever dataset a host asks about."""

    def __init__(self, measure: GoalMetric, known: list[_Labels]) -> None:
        self._measure = measure
        self._known = known
        self._cache = QueryCache()

    def __call__(
        self,
        first: np.ndarray,
        second: "np.ndarray | HostData",
        weight: np.ndarray | None = None,
        group: np.ndarray | None = None,
    ) -> tuple[str, float, bool] | tuple[str, float]:
        xgboost_traps.refuse_xgbranker()
        call = HostCall.read(first, second, weight, group)
        traps.check_scoring(call)
        queries = self._cache.of_call(call, call.threads(None))
        # Two folds may have the same label and sizes, so each is known by its Dataset too.
        fold = None if call.fold_rows is None else call.dataset
        labelled = queries.derived(self._with_labels, fold)
        measure = self._measure
        value = measure.mean(labelled, call.on_its_device(call.scores), call.host)
        return traps.metric_result(call, self, measure.name, value, measure.higher_is_better)

    def _with_labels(self, queries: Queries, fold: "HostData | None") -> Queries:
        n_rows = queries.n_rows if fold is None else fold.reference.num_data()
        found = [labels for labels in self._known if labels.n_rows == n_rows]
        if fold is not None:
            found = [labels.take(np.asarray(fold.used_indices)) for labels in found]
        for labels in found:
            if labels.include(queries.labels):
                return with_goals(queries, labels.columns)
        raise ValueError(
            f"No frame of labels is that of this data, which has {n_rows} rows. Pass one for each "
            "validation set, as in goals.eval_metric(metric, y_valid), and give each set one of "
            "its goals as its label, with the rows in the same order."
        )

    def __reduce__(self) -> tuple[type, tuple[GoalMetric, list[_Labels]]]:
        return type(self), (self._measure, self._known)  # Copies leave the cache behind.
