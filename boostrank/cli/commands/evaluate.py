"""``boostrank evaluate``"""

from argparse import Namespace

from boostrank.cli.judging import judge_models, judge_runs, names_a_model, records, write_json
from boostrank.cli.options import flat
from boostrank.evaluation.evaluating import evaluate


def run(args: Namespace) -> None:
    """Print metrics with their intervals, for a model or for each of some TREC runs."""
    if not names_a_model(args.model):
        # Each run is joined on its own, so that its figures do not depend on the others.
        cases = {path: judge_runs(args, args.model, {path: path}) for path in args.data}
    elif len(args.data) == 1:
        cases = {args.model: judge_models(args, {args.model: args.model}, args.data[0])}
    else:
        raise ValueError("A model is evaluated on one data file at a time.")
    results = {}
    for name, case in cases.items():
        arguments = case.arguments
        if "retrieved" in arguments:
            arguments = arguments | {"retrieved": arguments["retrieved"][name]}
        metrics = flat(args.metric) or case.metric
        result = evaluate(case.labels, case.scores[name], metrics=metrics, **arguments)
        print(result if len(cases) == 1 else f"{name}\n{result}\n")
        results[name] = records(result.table)
    conventions = next(iter(result.conventions.values()))
    write_json(args.json, results if len(cases) > 1 else results[name], conventions)
