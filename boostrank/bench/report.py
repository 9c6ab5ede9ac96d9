"""A benchmark as one self-contained HTML page. ``templates/report.html`` has its layout."""

from collections.abc import Mapping
from functools import partial
from typing import NamedTuple

import numpy as np
from markupsafe import Markup

from boostrank.bench.plan import MAIN_METRIC
from boostrank.bench.results import DIFFERENCE_COLUMN, FitId, Results
from boostrank.evaluation.comparison import Comparison
from boostrank.evaluation.pages.page import can_draw_charts, inline_chart, render_page
from boostrank.evaluation.plots.curves import Curve, plot_learning_curves
from boostrank.evaluation.plots.differences import plot_differences, plot_query_differences

_N_WORST_QUERIES = 5


class _Charts(NamedTuple):
    """The charts of the contenders that share one baseline."""

    differences: Markup
    learning_curves: list[Markup]
    query_differences: dict[str, Markup]


def html_report(results: Results) -> str:
    """Return the page. It has charts only if matplotlib is installed."""
    charts = {}
    worst_queries = {}
    for baseline, comparison in results.comparisons.items():
        worst_queries[baseline] = _worst_queries(comparison)
        if can_draw_charts():
            charts[baseline] = _Charts(
                differences=_differences(comparison),
                learning_curves=_learning_curves(results, comparison),
                query_differences=_query_differences(comparison),
            )
    return render_page(
        "boostrank.bench",
        "report.html",
        title=f"Ranking benchmark: {results.folds.name}",
        summary=results.summary,
        problems=results.problems,
        table=results.display_table(),
        verdicts=_verdicts(results),
        difference_column=DIFFERENCE_COLUMN,
        legend=results.legend,
        pairing=results.pairing,
        has_charts=can_draw_charts(),
        charts=charts,
        worst_queries=worst_queries,
        facts=_facts(results),
    )


def _verdicts(results: Results) -> dict[str, str]:
    """Mark each baseline, and each contender that is significantly better or worse than its own."""
    verdicts = {}
    for name, row in results.table.iterrows():
        if name == row["baseline"]:
            verdicts[name] = "baseline"
        elif row["significant"]:
            verdicts[name] = "better" if row["difference"] > 0 else "worse"
    return verdicts


def _challengers(comparison: Comparison) -> list[str]:
    return [name for name in comparison.table.index if name != comparison.baseline]


def _differences(comparison: Comparison) -> Markup:
    if not _challengers(comparison):
        return Markup()
    description = f"Each contender's difference from {comparison.baseline}"
    return inline_chart(
        partial(plot_differences, comparison._findings, most_characters=None), description
    )


def _learning_curves(results: Results, comparison: Comparison) -> list[Markup]:
    """Draw the first fold and seed, by rounds and by seconds."""
    by_rounds = {}
    by_seconds = {}
    for name in comparison.table.index:
        fit = results.records[FitId(name, fold=0, seed=0)]
        if fit.curve:  # A linear model has none.
            values = 100 * np.array(fit.curve)
            by_rounds[name] = Curve(np.arange(1, len(fit.curve) + 1), values)
            by_seconds[name] = Curve(np.array(fit.round_seconds), values)
    if not by_rounds:
        return []
    y_label = f"Validation {MAIN_METRIC.upper()}"
    return [
        inline_chart(
            partial(plot_learning_curves, curves, unit.capitalize(), y_label),
            f"{y_label} by {unit}, beside {comparison.baseline}",
        )
        for unit, curves in [("rounds", by_rounds), ("seconds", by_seconds)]
    ]


def _query_differences(comparison: Comparison) -> dict[str, Markup]:
    """Draw one chart for each contender, all on one scale."""
    values = comparison.per_query.dropna()
    points = 100 * values.sub(values[comparison.baseline], axis=0)
    limit = np.abs(points.to_numpy()).max(initial=1)
    return {
        name: inline_chart(
            partial(plot_query_differences, points[name].to_numpy(), limit),
            f"Per-query differences of {name}",
        )
        for name in _challengers(comparison)
    }


def _worst_queries(comparison: Comparison) -> dict[str, str]:
    """List each contender's largest losses, as query ids with their points."""
    lists = {}
    for name in _challengers(comparison):
        losses = 100 * comparison.worst_queries(name, _N_WORST_QUERIES)["difference"]
        lists[name] = ", ".join(f"{qid} ({points:+.0f})" for qid, points in losses.items())
    return lists


def _facts(results: Results) -> dict[str, str]:
    """Return what is needed to repeat the run."""
    facts = {
        "Command": results.command,
        "Data": f"{results.folds.name}, {results.folds.protocol}",
        "Fingerprint": results.folds.fingerprint,
    }
    for number, fold in enumerate(results.fold_facts, 1):
        facts[f"Fold {number} rows"] = f"{_listed(fold.rows)}; {fold.features} features"
    distinct_settings = dict.fromkeys(_listed(fold.settings) for fold in results.fold_facts)
    facts["Settings"] = "; ".join(distinct_settings)
    facts["Settings tried per fit"] = str(results.plan.tune)
    facts["Versions"] = _listed(results.environment)
    return facts


def _listed(values: Mapping[str, object]) -> str:
    return ", ".join(f"{name}={value}" for name, value in values.items())
