"""Describe the queries that a system lost most on, as a report shows them."""

from __future__ import annotations

from collections.abc import Hashable, Mapping
from typing import TYPE_CHECKING, NamedTuple

import numpy as np
import pandas as pd

from boostrank.core.alignment import check_aligned
from boostrank.core.checks import check_length, choice
from boostrank.core.gains import relevance
from boostrank.core.ids import id_array
from boostrank.core.typing import Column, Features, Frame
from boostrank.evaluation.review.findings import ALL_QUERIES, WORSE, Findings, most_notable_first
from boostrank.evaluation.review.orders import (
    Order,
    RankedRows,
    Swap,
    costliest_swap,
    depth_to_show,
    places_to_show,
)
from boostrank.evaluation.review.segments import argument_name, named_columns
from boostrank.metrics.metric import Metric

if TYPE_CHECKING:
    from boostrank.evaluation.review.movers import Explainer, Mover

# Where the verdict finds other losses than the main metric's, so many get this many examples each.
_MOST_OTHER_LOSSES = 3
_QUERIES_PER_OTHER_LOSS = 3


class ListedRow(NamedTuple):
    """A row in one system's order. ``role`` is "fallen" or "risen" for the rows of the swap."""

    rank: str
    other_rank: str
    item: list[object]
    label: float
    is_relevant: bool
    role: str
    follows_a_gap: bool


class LostQuery(NamedTuple):
    """A query that a system lost. ``orders`` has the baseline's, and then the system's."""

    id: Hashable
    text: object
    segments: list[str]
    n_rows: int
    before: float
    after: float
    orders: dict[str, list[ListedRow]]
    swapped_items: tuple[list[object], list[object]] | None  # The fallen row's and the risen one's.
    explained_systems: list[str]
    movers: list[Mover]


class Losses(NamedTuple):
    """The largest of a system's losses by one metric, over all queries or in one segment."""

    metric: str
    segment: str | None
    n_lost: int
    queries: list[LostQuery]


class LostQueries:
    """Joins a comparison's rows to what `Comparison.report` was told of them."""

    def __init__(
        self,
        findings: Findings,
        rows: RankedRows,
        models: Mapping[str, object] | None,
        X: Features | Mapping[str, Features] | None,
        query_text: Column | None,
        items: Column | Frame | Mapping[str, Column] | None,
    ) -> None:
        self._findings = findings
        self._rows = rows
        self._query_text = None if query_text is None else self._column("query_text", query_text)
        if items is None:
            item_columns = named_columns(rows.row_id)
            argument = "row_id"
        else:
            item_columns = named_columns(items)
            argument = "items"
        self._items = [
            self._column(argument_name(argument, name), values)
            for name, values in item_columns.items()
        ]
        explainers = self._explainers_of(models, X)
        self.obstacles = [each.obstacle for each in explainers if each.obstacle]
        self._explainers = {each.system: each for each in explainers if not each.obstacle}
        self.has_models = bool(self._explainers)

    def of(self, system: str, n_queries: int) -> list[Losses]:
        """Return the main metric's largest losses, and examples of any other significant loss."""
        findings = self._findings
        main = (next(iter(findings.metrics)), ALL_QUERIES)
        rows = findings.rows
        significant = most_notable_first(
            rows[(rows["system"] == system) & (rows["outcome"] == WORSE)]
        )
        places = significant.drop_duplicates("segment")[["metric", "segment"]]
        others = [place for place in places.itertuples(index=False, name=None) if place != main]
        counts = dict.fromkeys(others[:_MOST_OTHER_LOSSES], min(n_queries, _QUERIES_PER_OTHER_LOSS))

        all_losses = []
        for (metric, segment), count in ({main: n_queries} | counts).items():
            lost = findings.largest_losses(system, metric, segment)
            queries = [self._describe(query, system, metric) for query in lost[:count]]
            name = None if segment == ALL_QUERIES else str(findings.segments[segment])
            all_losses.append(Losses(metric, name, len(lost), queries))
        return all_losses

    def _describe(self, query: int, system: str, metric_name: str) -> LostQuery:
        queries = self._rows.queries
        baseline = self._findings.test.baseline
        metric = self._findings.metrics[metric_name]
        span = slice(*queries.offsets[query : query + 2])
        rows = queries.rows[span]
        labels = queries.labels[span]
        before = Order.of(self._rows.scores[baseline][span], labels, metric.conventions.ties)
        after = Order.of(self._rows.scores[system][span], labels, metric.conventions.ties)
        positions = None if queries.positions is None else queries.positions[span]
        swap = costliest_swap(labels, positions, before, after, metric)

        explained = []
        swapped_items = None
        movers = []
        if swap is not None:
            swapped_items = (self._item(rows[swap.fallen]), self._item(rows[swap.risen]))
            explained = [name for name in (baseline, system) if name in self._explainers]
            movers = self._movers(explained, span, swap)
        values = self._findings.per_query[metric_name]
        return LostQuery(
            id=values.index[query],
            text=self._text_of(rows, span),
            segments=[str(each) for each in self._findings.segments if each.holds(query)],
            n_rows=len(rows),
            before=values[baseline].iloc[query],
            after=values[system].iloc[query],
            orders={
                baseline: self._listed(before, after, rows, labels, swap, metric),
                system: self._listed(after, before, rows, labels, swap, metric),
            },
            swapped_items=swapped_items,
            explained_systems=explained,
            movers=movers,
        )

    def _listed(
        self,
        order: Order,
        other: Order,
        rows: np.ndarray,
        labels: np.ndarray,
        swap: Swap | None,
        metric: Metric,
    ) -> list[ListedRow]:
        roles = {} if swap is None else {swap.fallen: "fallen", swap.risen: "risen"}
        places = places_to_show(order, other, labels, swap, depth_to_show(metric))
        is_relevant = relevance(labels, metric.conventions.threshold) > 0
        steps = np.diff(places, prepend=-1)
        return [
            ListedRow(
                rank=order.rank_text(row),
                other_rank=other.rank_text(row),
                item=self._item(rows[row]),
                label=labels[row],
                is_relevant=is_relevant[row],
                role=roles.get(row, ""),
                follows_a_gap=step > 1,
            )
            for row, step in zip(order.rows[places], steps, strict=True)
        ]

    def _movers(self, systems: list[str], span: slice, swap: Swap) -> list[Mover]:
        if not systems:
            return []
        from boostrank.evaluation.review.movers import movers

        queries = self._rows.queries
        accounts = {
            name: self._explainers[name].account(
                queries.rows[span], self._rows.scores[name][span], swap, queries.name_of(span.start)
            )
            for name in systems
        }
        return movers(accounts, self._findings.test.baseline)

    def _item(self, row: int) -> list[object]:
        return [column.iloc[row] for column in self._items] or [f"row {row}"]

    def _text_of(self, rows: np.ndarray, span: slice) -> object:
        if self._query_text is None:
            return None
        texts = self._query_text.iloc[rows]
        if texts.nunique(dropna=False) > 1:
            raise ValueError(
                "query_text must be the same for all rows of a query, but differs within "
                f"{self._rows.queries.name_of(span.start)}. Check the order of its rows."
            )
        return texts.iloc[0]

    def _column(self, name: str, values: Column) -> pd.Series:
        self._check_order(name, values)
        array = id_array(values, name)
        check_length(name, array, self._rows.queries.n_rows)
        return pd.Series(array, dtype=array.dtype if array.dtype == object else None, copy=False)

    def _check_order(self, name: str, values: object) -> None:
        index = self._rows.pandas_index
        compared = None if index is None else pd.DataFrame(index=index)
        check_aligned(**{"The compared rows": compared, name: values})

    def _explainers_of(
        self, models: Mapping[str, object] | None, X: Features | Mapping[str, Features] | None
    ) -> list[Explainer]:
        if models is None and X is None:
            return []
        if not isinstance(models, Mapping) or X is None:
            raise ValueError(
                "To show what moved the rows, pass both the models by their systems' names and "
                'the features, as in models={"new": ranker}, X=features.'
            )
        # It loads scikit-learn, which a report without models does not need.
        from boostrank.evaluation.review.movers import Explainer

        explainers = []
        for name, model in models.items():
            system = choice("Each name in models", name, self._findings.systems)
            if isinstance(X, Mapping) and system not in X:
                raise ValueError(f"X has no features for system {system!r}. Give them by its name.")
            features = X[system] if isinstance(X, Mapping) else X
            self._check_order("X", features)
            explainers.append(Explainer(system, model, features, self._rows.queries.n_rows))
        return explainers
