"""``boostrank compare``"""

from argparse import Namespace

from boostrank.cli.judging import judge_models, judge_runs, names_a_model, records, write_json
from boostrank.cli.options import say
from boostrank.evaluation.comparing import compare

WORSE = 3


def run(args: Namespace) -> int:
    """Print a paired comparison of two models, or of two TREC runs."""
    are_models = names_a_model(args.baseline) or names_a_model(args.model)
    old, new = (args.baseline, args.model) if are_models else (args.model, args.data)
    name = f"{new} (again)" if new == old else new
    if are_models:
        case = judge_models(args, {old: old, name: new}, args.data)
    else:
        case = judge_runs(args, args.baseline, {old: old, name: new})
    metric = args.metric or case.metric
    result = compare(case.scores, case.labels, metric=metric, test=args.test, **case.arguments)
    print(result)
    write_json(args.json, records(result.table), result.metric.conventions)
    if args.fail_if_worse and result.is_worse(name):
        say(f"boostrank: {new} is significantly worse than {old}.")
        return WORSE
    return 0
