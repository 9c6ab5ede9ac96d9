"""``boostrank evaluate``"""

from argparse import Namespace

from boostrank.cli.options import flattened
from boostrank.cli.systems import (
    as_plain_data,
    names_a_model,
    systems_of_data,
    systems_of_runs,
    write_json,
)
from boostrank.evaluation.evaluating import evaluate
from boostrank.evaluation.files.scored_files import ScoredSystems


def run(args: Namespace) -> None:
    """Print metrics with their intervals, for a model or for each of some TREC runs."""
    scored_by_name = _score_each(args)
    is_one_system = len(scored_by_name) == 1
    tables = {}
    for name, scored in scored_by_name.items():
        metrics = flattened(args.metric) or scored.default_metric
        options = scored.options_for(name)
        result = evaluate(scored.labels, scored.scores[name], metrics=metrics, **options)
        print(result if is_one_system else f"{name}\n{result}\n")
        tables[name] = as_plain_data(result.table)
    if args.json:
        conventions = next(iter(result.conventions.values()))
        write_json(args.json, tables[name] if is_one_system else tables, conventions)


def _score_each(args: Namespace) -> dict[str, ScoredSystems]:
    """Take the files as MODEL DATA, or else as JUDGMENTS RUN [RUN ...]."""
    if not names_a_model(args.model):
        # Each run is joined on its own, so that its figures do not depend on the others.
        return {run: systems_of_runs(args, qrels=args.model, paths={run: run}) for run in args.data}
    if len(args.data) > 1:
        raise ValueError("A model is evaluated on one data file at a time.")
    return {args.model: systems_of_data(args, {args.model: args.model}, args.data[0])}
