"""Every name that a model file uses for something in Python, declared here and nowhere else.

Each table maps a name in the file to the name in Python. The names in the file never change. After
renaming a field, give it its old name here, as in ``_same("k") | {"gain": "new_name"}``. A new
field needs a line here, and a default that does what files without it have always done.
"""

from typing import NamedTuple, TypeAlias

from boostrank.core.value import Value
from boostrank.metrics.conventions import Conventions
from boostrank.metrics.metric import Metric
from boostrank.objectives.auto import Auto
from boostrank.objectives.blend import Blend
from boostrank.objectives.goals.goal_metric import GoalMetric
from boostrank.objectives.listwise import XENDCG, ListNet, QueryMSE
from boostrank.objectives.pairs.presets import (
    LambdaLoss,
    LambdaRank,
    PairObjective,
    RankNet,
    RankSVM,
    YetiRank,
)
from boostrank.objectives.pairs.selections import (
    AllPairs,
    LambdaEx,
    NoisyNeighbours,
    SampledPairs,
    TopK,
)
from boostrank.objectives.pointwise import MSE, Logistic, Multiclass

FieldNames: TypeAlias = dict[str, str]


class Kind(NamedTuple):
    """The class of an objective, a selection or a metric, and the names of its options."""

    cls: type[Value]
    fields: FieldNames


def _same(*names: str) -> FieldNames:
    """Declare names that Python still spells as the file does."""
    return {name: name for name in names}


_OBJECTIVE = _same("n_jobs")
_SEEDED = _OBJECTIVE | _same("random_state")
_PAIRWISE = _SEEDED | _same("normalize", "selection")
_WEIGHTED = _PAIRWISE | _same("k", "gain", "noise")

KINDS = {
    "auto": Kind(Auto, _SEEDED | _same("k", "gain")),
    "blend": Kind(Blend, _OBJECTIVE | _same("parts")),
    "mse": Kind(MSE, _OBJECTIVE),
    "logistic": Kind(Logistic, _OBJECTIVE | _same("threshold")),
    "multiclass": Kind(Multiclass, _OBJECTIVE),
    "query_mse": Kind(QueryMSE, _OBJECTIVE | _same("normalize")),
    "listnet": Kind(ListNet, _OBJECTIVE | _same("gain")),
    "xendcg": Kind(XENDCG, _SEEDED | _same("gain", "newton")),
    "ranknet": Kind(RankNet, _PAIRWISE | _same("sigma")),
    "ranksvm": Kind(RankSVM, _PAIRWISE | _same("margin", "squared")),
    "lambdarank": Kind(LambdaRank, _WEIGHTED | _same("sigma", "metric", "threshold", "max_grade")),
    "lambdaloss": Kind(LambdaLoss, _WEIGHTED | _same("sigma", "mu")),
    "yetirank": Kind(YetiRank, _SEEDED | _same("draws", "decay")),
    "pair_objective": Kind(PairObjective, _WEIGHTED | _same("pair_loss", "weighting")),
    "all_pairs": Kind(AllPairs, {}),
    "top_k": Kind(TopK, _same("k")),
    "lambda_ex": Kind(LambdaEx, _same("k")),
    "sampled_pairs": Kind(SampledPairs, _same("per_row")),
    "noisy_neighbours": Kind(NoisyNeighbours, _same("draws", "decay")),
    "metric": Kind(Metric, _same("kind", "k", "conventions", "n_jobs")),
    "goal_metric": Kind(GoalMetric, _same("metric", "weights", "n_jobs")),
    "conventions": Kind(
        Conventions,
        _same("gain", "ties", "empty", "threshold", "max_grade", "propensities", "clip", "preset"),
    ),
}

# The parameters of `Ranker`, but for its callbacks, which are code.
PARAMETERS = _same(
    "objective",
    "goals",
    "backend",
    "effort",
    "time_budget",
    "n_estimators",
    "learning_rate",
    "num_leaves",
    "max_depth",
    "min_child_weight",
    "subsample",
    "sample",
    "colsample_bytree",
    "reg_alpha",
    "reg_lambda",
    "max_bin",
    "monotone_constraints",
    "C",
    "early_stopping_rounds",
    "validation_fraction",
    "eval_metric",
    "relative_features",
    "text_encoding",
    "qid_column",
    "time_column",
    "allow_perfect_features",
    "propensities",
    "propensity_clip",
    "params",
    "device",
    "n_jobs",
    "random_state",
    "verbose",
)

# The fields of `FitResult`, but for the model and the schema, which have places of their own, and
# the rounds' times, which are dropped.
RESULT_FIELDS = _same(
    "backend",
    "objective",
    "metric",
    "settings",
    "relative_features",
    "best_iteration",
    "evals_result",
    "propensities",
    "trials",
    "calibration",
)

# The fields of `Schema`, but for ``read_as``, which has a place of its own.
SCHEMA_FIELDS = _same(
    "names",
    "by_name",
    "indices",
    "input_width",
    "vocabularies",
    "input_names",
    "matches_spellings",
    "knots",
    "large",
    "deciles",
    "left_out",
    "still_numbered",
    "text_encodings",
    "imported_from",
    "missing_value",
    "integer_categories",
    "exact_text",
    "learned_float64",
    "category_types",
)

# The keys of ``Schema.read_as``, which are the fields of `ReadingRecord`.
READING_FIELDS = _same(
    "roles",
    "decimal",
    "found_decimal",
    "separator",
    "zero_based",
    "columns",
    "units",
    "absent",
    "places",
)
