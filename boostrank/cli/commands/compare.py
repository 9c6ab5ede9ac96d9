"""``boostrank compare``"""

from argparse import Namespace

from boostrank.cli.messages import say
from boostrank.cli.systems import (
    as_plain_data,
    names_a_model,
    systems_of_models,
    systems_of_runs,
    write_json,
)
from boostrank.evaluation.comparing import compare

_EXIT_WORSE = 3


def run(args: Namespace) -> int:
    """Print a paired comparison of two models, or of two TREC runs."""
    # The three files are BASELINE MODEL DATA, or else JUDGMENTS BASELINE_RUN RUN.
    are_models = names_a_model(args.baseline) or names_a_model(args.model)
    baseline = args.baseline if are_models else args.model
    candidate = args.model if are_models else args.data
    candidate_name = f"{candidate} (again)" if candidate == baseline else candidate
    paths = {baseline: baseline, candidate_name: candidate}
    if are_models:
        systems = systems_of_models(args, paths, data_path=args.data)
    else:
        systems = systems_of_runs(args, qrels=args.baseline, paths=paths)

    metric = args.metric or systems.default_metric
    result = compare(
        systems.scores, systems.labels, metric=metric, test=args.test, **systems.options
    )
    print(result)
    if args.json:
        write_json(args.json, as_plain_data(result.table), result.metric.conventions)
    if args.fail_if_worse and result.is_worse(candidate_name):
        say(f"boostrank: {candidate} is significantly worse than {baseline}.")
        return _EXIT_WORSE
    return 0
