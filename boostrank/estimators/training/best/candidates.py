"""The models to try: a short fixed list, and then whatever Optuna suggests."""

from dataclasses import dataclass, replace
from math import ceil

from boostrank.estimators.training.plan import Plan
from boostrank.hosts.contract import ParameterValue

# XGBoost cannot draw a split's threshold at random, but it can draw the features to try.
RANDOMNESS_PARAMETERS = {"lightgbm": "extra_trees", "xgboost": "colsample_bynode"}
_FEWEST_LEAVES = 3
_FEWEST_FEATURES = 4  # Two that act together must often meet in a tree.
_NODE_FEATURE_SHARE = 0.4


@dataclass(frozen=True)
class Candidate:
    """How a model departs from the one of ``effort="balanced"``. None changes nothing."""

    objective: str | None = None
    is_linear: bool = False
    leaves_factor: float = 1.0
    rate_factor: float = 1.0
    penalty_factor: float = 1.0
    length_factor: float = 1.0  # On the usual rounds times the rate
    feature_share: float | None = None
    row_share: float | None = None
    splits_at_random: bool | None = None

    def applied_to(self, plan: Plan, n_features: int) -> Plan:
        """Return the plan with these trees. Whatever the user has set stays."""
        options = plan.options
        settings = plan.settings
        common = dict(settings.common)
        common["num_leaves"] = max(round(common["num_leaves"] * self.leaves_factor), _FEWEST_LEAVES)
        common["reg_lambda"] *= self.penalty_factor
        common["learning_rate"] *= self.rate_factor
        if self.feature_share is not None:
            common["colsample_bytree"] = max(self.feature_share, _least_feature_share(n_features))
        # The host's own ways of sampling rows do not go with this one.
        if self.row_share is not None and not options.params and options.sample is None:
            common["subsample"] = self.row_share
        host_defaults = {**settings.host_defaults, **self._randomness(options.backend)}
        varied = replace(
            plan,
            settings=replace(
                settings, common=common | options.trees.implied(), host_defaults=host_defaults
            ),
        )
        rounds_factor = self.length_factor * plan.learning_rate / varied.learning_rate
        smoothing = plan.smoothing
        if smoothing is not None and smoothing.usual_round is not None:
            usual_round = smoothing.usual_round * rounds_factor
            return replace(varied, smoothing=smoothing._replace(usual_round=usual_round))
        if plan.patience is not None or options.trees.n_estimators is not None:
            return varied
        return varied.with_rounds(max(round(common["n_estimators"] * rounds_factor), 1))

    def _randomness(self, backend: str) -> dict[str, ParameterValue]:
        if self.splits_at_random is None:
            return {}
        name = RANDOMNESS_PARAMETERS[backend]
        if backend == "lightgbm":
            return {name: self.splits_at_random}
        return {name: _NODE_FEATURE_SHARE if self.splits_at_random else 1.0}


def _least_feature_share(n_features: int) -> float:
    """Round up, since XGBoost rounds the number of features down."""
    percent = ceil(100 * _FEWEST_FEATURES / n_features)
    return min(percent / 100, 1.0)


# They err in different ways, which is what an average gains from. The most useful come first.
FIXED_LIST = (
    Candidate(),
    Candidate("xendcg", leaves_factor=0.5, length_factor=0.7, splits_at_random=False),
    Candidate("lambdarank", row_share=0.6, length_factor=0.7, splits_at_random=False),
    Candidate("lambdarank", leaves_factor=2, feature_share=0.5, splits_at_random=True),
    Candidate("listnet", is_linear=True),
    Candidate("auto", leaves_factor=0.4, length_factor=0.7, row_share=0.6, splits_at_random=False),
    Candidate("auto", leaves_factor=3, feature_share=0.4, splits_at_random=True),
    Candidate("yetirank"),
    Candidate("query_mse", feature_share=0.3, length_factor=0.5, splits_at_random=False),
)
