"""A benchmark as one self-contained HTML page. All text passes through `escape`."""

from collections.abc import Mapping
from html import escape
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

from boostrank.bench.results import Results
from boostrank.evaluation import charts
from boostrank.evaluation.comparing import Comparison


def html_report(results: Results) -> str:
    """Return the page."""
    title, comparisons = (
        escape(f"Ranking benchmark: {results.folds.name}"),
        results.comparisons.values(),
    )
    body = [
        f"<h1>{title}</h1><p>{escape(results.summary)}</p>",
        *(
            f'<p class="problem">{escape(f"{name} {why}")}</p>'
            for name, why in results.problems.items()
        ),
        _table(
            results.display_table(),
            {name: _verdict(name, line) for name, line in results.table.iterrows()},
        ),
        _section(
            "Difference from the built-in",
            f"With 95% intervals, {results.pairing}. Colour and * mark a difference that is "
            "significant after Holm's correction. Grey ones may be noise.",
            [differences_chart(results, baseline) for baseline in results.comparisons],
        ),
        _section(
            "Learning curves",
            "The best validation NDCG@10 so far, on the first fold and seed. Seconds include "
            "building the dataset. Point at a line for its name.",
            [_curves(results, comparison) for comparison in comparisons],
        ),
        _section(
            "Query by query",
            "Each query's difference in NDCG@10, from the largest gain to the largest loss.",
            list(map(_queries, comparisons)),
        ),
        _section(
            "How to repeat it", "Every row had the same data and settings.", [_facts(results)]
        ),
    ]
    style = Path(__file__).with_suffix(".css").read_text()
    return (
        '<!doctype html>\n<html lang="en"><head><meta charset="utf-8">'
        '<meta name="viewport" content="width=device-width, initial-scale=1">'
        f"<title>{title}</title><style>{style}</style></head><body>\n"
        + "\n".join(body)
        + "\n</body></html>\n"
    )


def differences_chart(results: Results, baseline: str) -> str:
    """Return the SVG of differences from one baseline."""
    return charts.differences(
        results.comparisons[baseline].table,
        f"NDCG@10 points against {baseline} on {results.folds.name}",
    )


def _section(heading: str, note: str, parts: list[str]) -> str:
    return f"<h2>{heading}</h2><p>{note}</p>{''.join(parts)}"


def _verdict(name: Any, line: pd.Series) -> str:
    if name == line["baseline"]:
        return "baseline"
    return ("better" if line["difference"] > 0 else "worse") if line["significant"] else ""


def _table(cells: pd.DataFrame, classes: Mapping[Any, str] | None = None) -> str:
    head = "".join(f"<th>{escape(str(name))}</th>" for name in ["", *cells.columns])
    rows = [
        f'<tr class="{(classes or {}).get(name, "")}"><th>{escape(str(name))}</th>'
        + "".join(f"<td>{escape(str(cell))}</td>" for cell in line)
        + "</tr>"
        for name, line in cells.iterrows()
    ]
    table = f"<table><thead><tr>{head}</tr></thead><tbody>{''.join(rows)}</tbody></table>"
    return f'<div class="scroll">{table}</div>'


def _curves(results: Results, comparison: Comparison) -> str:
    fits = {
        name: fit for name in comparison.table.index if (fit := results.records[name, 0, 0]).curve
    }
    if not fits:
        return ""
    colours = charts.colours(list(fits))
    best = {name: np.maximum.accumulate(fit.curve).tolist() for name, fit in fits.items()}
    by_round = {name: (range(1, len(fit.curve) + 1), best[name]) for name, fit in fits.items()}
    by_second = {name: (fit.clock, best[name]) for name, fit in fits.items()}
    legend = "".join(
        f'<span><i style="background:{c}"></i>{escape(name)}</span>' for name, c in colours.items()
    )
    plots = charts.curves(by_round, colours, "rounds") + charts.curves(
        by_second, colours, "seconds"
    )
    heading = f"<h3>Beside {escape(comparison.baseline)}</h3>"
    return f'{heading}<div class="grid wide">{plots}</div><div class="legend">{legend}</div>'


def _queries(comparison: Comparison) -> str:
    values = comparison.per_query.dropna()
    gaps = values.drop(columns=comparison.baseline).sub(values[comparison.baseline], axis=0)
    reach = np.abs(gaps.to_numpy()).max(initial=0.01)
    plots = "".join(charts.query_differences(name, gaps[name].to_numpy(), reach) for name in gaps)
    worst = {
        name: ", ".join(
            f"{qid} ({100 * gap:+.0f})"
            for qid, gap in comparison.worst_queries(name, 5)["difference"].items()
        )
        for name in gaps
    }
    return (
        f"<h3>Against {escape(comparison.baseline)}, on a scale of ±{100 * reach:.0f} points</h3>"
        f'<div class="grid">{plots}</div>'
        f"<details><summary>The worst queries</summary>{_fact_table(worst)}</details>"
    )


def _facts(results: Results) -> str:
    def listed(facts: Mapping[str, Any]) -> str:
        return ", ".join(f"{name}={value}" for name, value in facts.items())

    facts = {
        "Command": results.command,
        "Data": f"{results.folds.name}, {results.folds.protocol}",
        "Fingerprint": results.folds.fingerprint,
    }
    for number, fold in enumerate(results.fold_facts, 1):
        facts[f"Fold {number} rows"] = f"{listed(fold['rows'])}; {fold['features']} features"
    facts["Settings"] = "; ".join(
        dict.fromkeys(listed(fold["settings"]) for fold in results.fold_facts)
    )
    facts["Settings tried per fit"] = str(results.plan["tune"])
    facts["Versions"] = listed(results.environment)
    return _fact_table(facts)


def _fact_table(facts: Mapping[str, str]) -> str:
    rows = "".join(
        f"<tr><th>{escape(name)}</th><td>{escape(fact)}</td></tr>" for name, fact in facts.items()
    )
    return f'<table class="facts"><tbody>{rows}</tbody></table>'
