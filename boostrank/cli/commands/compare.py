"""``boostrank compare``"""

import json
from argparse import Namespace

from boostrank.cli.arguments import flag_of
from boostrank.cli.messages import say
from boostrank.cli.options import given
from boostrank.cli.systems import as_plain_data, systems_of_data, systems_of_runs, write_json
from boostrank.data.file_kinds import is_model, require_exists
from boostrank.evaluation.comparing import compare
from boostrank.evaluation.comparison import Comparison
from boostrank.evaluation.files.score_columns import names_a_column
from boostrank.evaluation.files.scored_files import ScoredSystems

_EXIT_WORSE = 3


def run(args: Namespace) -> int:
    """Print a paired comparison of two models or columns of scores, or of two TREC runs."""
    for option in given(args, "query_text", "items"):
        if not args.report:
            raise ValueError(f"{flag_of(option)} is for the report. Pass --report FILE.html too.")
    systems = _score_both(args)
    baseline, candidate = systems.scores
    metrics = args.metric or [systems.default_metric]
    segments = [systems.kept[name] for name in args.segments or ()]
    result = compare(
        systems.scores,
        systems.labels,
        metric=metrics if len(metrics) > 1 else metrics[0],
        segments={column.name: column for column in segments},
        test=args.test,
        **systems.options,
    )
    print(result)
    if args.json:
        _write_json(args, result, candidate)
    if args.report:
        _write_report(args, result, systems)
    if args.fail_if_worse and result.is_worse(candidate):
        where = " on a metric or in a segment" if segments or len(metrics) > 1 else ""
        say(f"boostrank: {candidate} is significantly worse than {baseline}{where}.")
        return _EXIT_WORSE
    return 0


def _score_both(args: Namespace) -> ScoredSystems:
    """Take the arguments as BASELINE MODEL DATA, or else as JUDGMENTS BASELINE_RUN RUN."""
    first_two = (args.baseline, args.model)
    if not any(map(is_model, first_two)) and not all(map(names_a_column, first_two)):
        for path in first_two:
            require_exists(path)
        return systems_of_runs(args, qrels=args.baseline, paths=_by_name(args.model, args.data))
    shown = [*(args.segments or ()), *(args.items or ()), *given(args, "query_text").values()]
    return systems_of_data(args, _by_name(*first_two), args.data, shown, _holds_ranks(args))


def _holds_ranks(args: Namespace) -> dict[str, bool]:
    """Return whether each column that ``--ranks`` or ``--scores`` names has its lowest first."""
    columns = [name for name in (args.baseline, args.model) if names_a_column(name)]
    holds_ranks = {}
    for option, names in given(args, "ranks", "scores").items():
        for name in names:
            if name not in columns:
                raise ValueError(
                    f"{flag_of(option)} takes a column that is given as BASELINE or MODEL, which "
                    f"{name!r} is not."
                )
            if name in holds_ranks:
                raise ValueError(f"Name {name!r} once, in either --ranks or --scores.")
            holds_ranks[name] = option == "ranks"
    return holds_ranks


def _by_name(baseline: str, candidate: str) -> dict[str, str]:
    candidate_name = f"{candidate} (again)" if candidate == baseline else candidate
    return {baseline: baseline, candidate_name: candidate}


def _write_json(args: Namespace, result: Comparison, candidate: str) -> None:
    table = result.table
    if table.index.nlevels == 1:
        results = as_plain_data(table)
    else:
        results = {each.name: as_plain_data(table.loc[each.name]) for each in result.metrics}
    more = {"verdict": result.verdict(candidate)}
    if args.segments:
        records = result.by_segment.reset_index().to_json(
            orient="records", double_precision=15, date_format="iso", default_handler=str
        )
        more["segments"] = json.loads(records)
    write_json(args.json, results, result.metric.conventions, **more)


def _write_report(args: Namespace, result: Comparison, systems: ScoredSystems) -> None:
    options = dict(systems.for_report)
    if args.items:
        options["items"] = {name: systems.kept[name] for name in args.items}
    if args.query_text:
        options["query_text"] = systems.kept[args.query_text]
    result.report(args.report, **options)
