"""The result of `compare`."""

from __future__ import annotations

from collections.abc import Mapping
from functools import cached_property
from typing import TYPE_CHECKING

import pandas as pd

from boostrank.core.atomic_write import PathLike, check_writable, write_atomically
from boostrank.core.checks import choice, whole_number
from boostrank.core.typing import Column, Features, Frame
from boostrank.evaluation.pages.notebook import notebook_html
from boostrank.evaluation.plots.differences import plot_differences
from boostrank.evaluation.review.findings import Findings, most_notable_first
from boostrank.evaluation.review.orders import RankedRows
from boostrank.evaluation.review.segments import index_values
from boostrank.evaluation.review.verdicts import verdict_on
from boostrank.metrics.metric import Metric

if TYPE_CHECKING:
    from matplotlib.axes import Axes

_COLUMNS = [
    "mean",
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
_MOST_SEGMENTS_PRINTED = 10


class Comparison:
    """The result of `compare`: how each system differs from the baseline.

    Print it, or show it in a notebook, to see the table, the test and the verdict.

    Attributes
    ----------
    table : DataFrame
        The figures over all queries, with one row for each system. If ``metric`` was a list, there
        is one for each metric and system. The columns are these:

        - ``mean`` is the metric's mean over queries.
        - ``difference`` is the mean difference from the baseline, and ``low`` and ``high`` are the
          ends of its interval.
        - ``p_value`` is the paired test's, and ``p_holm`` is the same after Holm's correction for
          all the systems, metrics and segments. The baseline has NaN.
        - ``significant`` says whether ``p_holm`` is below ``1 - confidence``.
        - ``wins``, ``ties`` and ``losses`` count queries.
        - ``seed_std`` is the standard deviation of the mean over seeds, or NaN for one seed.
    per_query : DataFrame
        One row for each query id, and one column for each row of ``table``. A system's values are
        averaged over its seeds. A skipped query has NaN.
    baseline : str
        The name of the system that the others are compared with.
    metrics : list of Metric
        What was measured, with its conventions.
    metric : Metric
        The first of the ``metrics``.
    test : {"t", "randomization"}
        The paired test that gave the p-values.
    confidence : float
        The level of the intervals.
    n_groups : int or None
        How many groups the tests and intervals rest on, if `compare` was given ``groups=``.
    """

    def __init__(
        self, findings: Findings, rows: RankedRows | None = None, is_by_metric: bool = False
    ) -> None:
        self._findings = findings
        self._rows = rows
        self.baseline = findings.test.baseline
        self.metrics = list(findings.metrics.values())
        self.metric = self.metrics[0]
        self.test = findings.test.kind
        self.confidence = findings.test.confidence
        self.n_groups = findings.n_groups
        if is_by_metric:
            self.table = findings.overall.set_index(["metric", "system"])[_COLUMNS]
            self.per_query = pd.concat(findings.per_query, axis=1, names=["metric", "system"])
        else:
            self.table = findings.overall.set_index("system")[_COLUMNS]
            self.per_query = findings.per_query[self.metric.name].copy()

    @cached_property
    def by_segment(self) -> pd.DataFrame:
        """The figures within each segment.

        Returns
        -------
        DataFrame
            The columns of `table`, with one row for each segment, metric and system. If
            ``segments`` was a frame or a dict, the index begins with the name of the column. A
            segment of fewer than 10 queries, or groups, is not tested and has no p-value. If one
            column holds 0 or 1, another's True and False are text, which keeps them apart.

        Raises
        ------
        ValueError
            If `compare` was not given ``segments=``.
        """
        if not self._findings.segments:
            raise ValueError("Pass segments= to compare for a breakdown by segment.")
        return self._segment_table(self._findings.in_segments)

    def verdict(self, system: str) -> str:
        """Sum up all of a system's tests in one word.

        Parameters
        ----------
        system : str
            The name of one of the systems.

        Returns
        -------
        {"better", "worse", "mixed", "unclear"}
            It is "better" if the system is significantly ahead overall on some metric, and behind
            nowhere. It is "worse" if it is behind on any metric, overall or in any segment, unless
            a lead makes that "mixed". A lead in a segment does not offset an overall loss.
            Otherwise it is "unclear", which does not show that the two are as good.
        """
        return verdict_on(self._system(system), self._findings).word

    def is_worse(self, system: str) -> bool:
        """Say whether a system is significantly behind the baseline, on any metric or segment.

        Parameters
        ----------
        system : str
            The name of one of the systems.

        Returns
        -------
        bool
            True if its `verdict` is "worse" or "mixed". False does not show that the system is as
            good, since the queries may be too few to tell.
        """
        return verdict_on(self._system(system), self._findings).has_a_loss

    def worst_queries(
        self, system: str, n: int = 10, metric: str | Metric | None = None
    ) -> pd.DataFrame:
        """Return the queries on which a system falls furthest behind the baseline.

        Parameters
        ----------
        system : str
            The name of one of the systems.
        n : int, default 10
            The most queries to return. Only queries that the system loses are returned.
        metric : str or Metric, optional
            One of the metrics. By default it is the first.

        Returns
        -------
        DataFrame
            One row for each query id, with the largest loss first. The columns are the metric's
            value for the ``baseline`` and for the ``system``, and their ``difference``.
        """
        system = self._system(system)
        name = self._metric_name(self.metric if metric is None else metric)
        lost = self._findings.largest_losses(system, name)[: whole_number("n", n, least=0)]
        values = self._findings.per_query[name].iloc[lost]
        both = pd.DataFrame({"baseline": values[self.baseline], "system": values[system]})
        return both.assign(difference=both["system"] - both["baseline"])

    def plot(self, metric: str | Metric | None = None, *, ax: Axes | None = None) -> Axes:
        """Plot each difference from the baseline with its interval, overall and by segment.

        Parameters
        ----------
        metric : str or Metric, optional
            One of the metrics. By default all are drawn.
        ax : matplotlib.axes.Axes, optional
            Where to draw. By default a new figure is made.

        Returns
        -------
        matplotlib.axes.Axes
            The axes. A significant difference is coloured and starred. Of many segments, only
            those with the strongest evidence of a difference are drawn, losses first. A segment
            that is too small to test, or in which every query ties, is left out.
        """
        name = None if metric is None else self._metric_name(metric)
        return plot_differences(self._findings, name, ax=ax)

    def report(
        self,
        path: PathLike,
        *,
        models: Mapping[str, object] | None = None,
        X: Features | Mapping[str, Features] | None = None,
        query_text: Column | None = None,
        items: Column | Frame | Mapping[str, Column] | None = None,
        n_queries: int = 10,
        title: str | None = None,
    ) -> None:
        """Write one self-contained HTML page: the verdict, the segments and the largest losses.

        Parameters
        ----------
        path : str or path
            Where to write. A file that is already there is replaced only by a complete one.
        models : dict, optional
            The models behind some of the systems, by name. Each is a `Ranker`, or a plain model of
            LightGBM or XGBoost. The page then says which features moved the rows of lost queries.
            For a system with several seeds, give the first seed's.
        X : array-like, data frame or dict, optional
            The features of the rows that were compared, in the same order, which ``models`` needs.
            If the models take different features, give each system's by its name.
        query_text : array-like, optional
            One value per row, such as the search words, to show beside each query's id.
        items : array-like, data frame or dict, optional
            What to show of each row, such as a title, in one column or several. By default it is
            the ``row_id`` that `compare` was given, or else the row's number from 0.
        n_queries : int, default 10
            How many of each system's largest losses to show.
        title : str, optional
            The page's heading. By default it is "Launch review".

        Raises
        ------
        ValueError
            If a model does not order the rows of ``X`` as its system's scores do.
        """
        # Jinja takes a while to load, and nothing else here needs it.
        from boostrank.evaluation.review.lost_queries import LostQueries
        from boostrank.evaluation.review.report import html_report

        check_writable(path)
        if self._rows is None:
            raise ValueError("Only a result of compare has the rows that a report needs.")
        lost = LostQueries(self._findings, self._rows, models, X, query_text, items)
        n_queries = whole_number("n_queries", n_queries, least=0)
        write_atomically(path, html_report(self._findings, lost, n_queries, title))

    def __repr__(self) -> str:
        lines = [_as_text(self.table), self._footnote]
        if self._findings.segments:
            lines += ["", self._segments_summary]
            lines.append(_as_text(self._notable_segments))
        return "\n".join([*lines, "", *self._verdict_sentences])

    def _repr_html_(self) -> str:
        html = notebook_html(self.table, self._footnote, heading=" ".join(self._verdict_sentences))
        if self._findings.segments:
            html += notebook_html(self._notable_segments, heading=self._segments_summary)
        return html

    @property
    def _footnote(self) -> str:
        findings = self._findings
        metrics = ", ".join(findings.metrics)
        return f"{metrics} against {self.baseline}; {findings.method}; {findings.conventions}"

    @property
    def _verdict_sentences(self) -> list[str]:
        findings = self._findings
        return [verdict_on(system, findings).sentence for system in findings.challengers]

    @property
    def _segments_summary(self) -> str:
        rows = self._findings.in_segments
        n_different = rows.loc[rows["significant"], "segment"].nunique()
        n_tested = rows.loc[rows["p_value"].notna(), "segment"].nunique()
        n_untested = len(self._findings.segments) - n_tested
        untested = f", and {n_untested:,} too small to test" if n_untested else ""
        return (
            f"Significant differences in {n_different:,} of {n_tested:,} segments{untested}. "
            "Any significant losses come first, and then the strongest evidence:"
        )

    @cached_property
    def _notable_segments(self) -> pd.DataFrame:
        rows = self._findings.in_segments
        notable = most_notable_first(rows[rows["system"] != self.baseline])
        table = self._segment_table(notable.head(_MOST_SEGMENTS_PRINTED), as_text=True)
        return table.drop(columns=["p_value", "seed_std"])

    def _segment_table(self, rows: pd.DataFrame, as_text: bool = False) -> pd.DataFrame:
        segments = [self._findings.segments[number] for number in rows["segment"]]
        labelled = rows.assign(
            column=[segment.column for segment in segments],
            segment=[each.value_text for each in segments] if as_text else index_values(segments),
        )
        levels = ["segment", "metric", "system"]
        if self._findings.segments[0].column is not None:
            levels.insert(0, "column")
        return labelled.set_index(levels)[_COLUMNS]

    def _system(self, system: str) -> str:
        return choice("system", system, self._findings.systems)

    def _metric_name(self, metric: str | Metric) -> str:
        name = metric.name if isinstance(metric, Metric) else str(metric).lower()
        return choice("metric", name, self._findings.metrics)


def _as_text(table: pd.DataFrame) -> str:
    return table.to_string(float_format="{:.4f}".format, index_names=False, na_rep="-")
