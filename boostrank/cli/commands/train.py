"""``boostrank train``"""

import sys
from argparse import Namespace

from boostrank.cli.arguments import TREE_OPTIONS
from boostrank.cli.options import given, layout_of, say
from boostrank.estimators.ranker import Ranker
from boostrank.evaluation.model_runs import train_on_file

_RANKER_OPTIONS = ("objective", "backend", "relative_features", "propensities", "n_jobs", "device")


def run(args: Namespace) -> None:
    """Fit, save, and print the features that were used."""
    options = given(args, *_RANKER_OPTIONS, *TREE_OPTIONS)
    ranker = Ranker(**options, random_state=args.seed, verbose=sys.stderr.isatty())
    ranker.set_params(**dict(args.set))
    train_on_file(ranker, args.data, layout_of(args), args.validation, say).save(args.output)
    text = set(ranker.categories_)
    names = [f"{name} (text)" if name in text else name for name in ranker.feature_names_]
    print(f"Features ({len(names)}): {', '.join(names)}")
    if ranker.propensities_ is not None:
        curve = ", ".join(f"{propensity:.3f}" for propensity in ranker.propensities_[:50])
        print(f"Propensities by display rank: {curve}")
    if args.validation:
        for name, values in ranker.evals_result_["valid"].items():
            print(f"{name} on {args.validation}: {values[ranker.best_iteration_ - 1]:.4f}")
    say(f"Saved {ranker.best_iteration_} rounds to {args.output}.")
