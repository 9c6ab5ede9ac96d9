"""``boostrank train``"""

import sys
from argparse import Namespace

from boostrank.cli.arguments import TREE_OPTIONS
from boostrank.cli.messages import say
from boostrank.cli.options import given, layout_of
from boostrank.estimators.ranker import Ranker
from boostrank.evaluation.files.model_runs import train_on_file

_RANKER_OPTIONS = (
    "objective",
    "backend",
    "effort",
    "time_budget",
    "relative_features",
    "propensities",
    "n_jobs",
    "device",
)
_MAX_PRINTED_RANKS = 50
_TEXT_NOTES = {"categories": "text", "statistics": "text", "drop": "text, left out"}


def run(args: Namespace) -> None:
    """Fit, save, and print the features that were used."""
    options = given(args, *_RANKER_OPTIONS, *TREE_OPTIONS)
    if args.goals is not None:
        options["goals"] = dict(args.goals)
        if len(options["goals"]) < len(args.goals):
            raise ValueError("--goals names a column twice. Give each one weight.")
    ranker = Ranker(**options, random_state=args.seed, verbose=sys.stderr.isatty())
    ranker.set_params(**dict(args.set))
    train_on_file(ranker, args.data, layout_of(args), args.validation, say)
    ranker.save(args.output)
    _print_summary(ranker, args.validation)
    say(f"Saved {ranker.best_iteration_} rounds to {args.output}.")


def _print_summary(ranker: Ranker, validation_path: str | None) -> None:
    text = ranker.text_encodings_
    names = [
        f"{name} ({_TEXT_NOTES[text[name]]})" if name in text else name
        for name in ranker.feature_names_
    ]
    print(f"Features ({len(names)}): {', '.join(names)}")
    if ranker.propensities_ is not None:
        shown = ranker.propensities_[:_MAX_PRINTED_RANKS]
        curve = ", ".join(f"{propensity:.3f}" for propensity in shown)
        print(f"Propensities by display rank: {curve}")
    if ranker.effort == "best":
        print(ranker.trials_.to_string(float_format="{:.4g}".format, na_rep=""))
    elif validation_path:
        for metric, values in ranker.evals_result_["valid"].items():
            print(f"{metric} on {validation_path}: {values[ranker.best_iteration_ - 1]:.4f}")
