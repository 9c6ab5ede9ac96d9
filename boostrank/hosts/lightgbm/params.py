"""Turn a ranker's settings into LightGBM's parameters, refusing any that would have no effect."""

import difflib
import re
from functools import cache

import lightgbm as lgb

from boostrank.core.runtime.threads import within_binding
from boostrank.hosts.contract import RANKING_BUILT_INS, TrainingSettings
from boostrank.hosts.typing import Params

# LightGBM's name for each of the ranker's own settings
NAMES = {
    "learning_rate": "learning_rate",
    "num_leaves": "num_leaves",
    "max_depth": "max_depth",
    "min_child_weight": "min_sum_hessian_in_leaf",
    "subsample": "bagging_fraction",
    "colsample_bytree": "feature_fraction",
    "reg_alpha": "lambda_l1",
    "reg_lambda": "lambda_l2",
    "max_bin": "max_bin",
}
# What params may not set, and the part of the ranker to use instead
_RESERVED = {
    "objective": "objective",
    "num_class": "objective",
    "metric": "eval_metric",
    "eval_at": "eval_metric",
    "num_iterations": "n_estimators",
    "early_stopping_round": "early_stopping_rounds",
    "early_stopping_min_delta": "early_stopping_rounds",
    "first_metric_only": "early_stopping_rounds",
    "seed": "random_state",
    "num_threads": "n_jobs",
    "monotone_constraints": "monotone_constraints",
    "categorical_feature": "own handling of text and category columns",
}
# Patterns of parameters that only built-in objectives read, and of the objectives that do.
_READ_BY_BUILT_INS = {
    "lambdarank_truncation_level|lambdarank_norm|label_gain": "lambdarank",
    "sigmoid": "lambdarank|binary",
    "(pos|neg)_bagging_fraction|is_unbalance|scale_pos_weight": "binary",
    "alpha": "huber|quantile",
    "fair_c": "fair",
    "poisson_max_delta_step": "poisson",
    "tweedie_variance_power": "tweedie",
    "reg_sqrt": "regression.*|l[12].*|.*_error|r?mse|mae|mape|fair|quantile",
    "boost_from_average": f"(?!{RANKING_BUILT_INS}).*",
    "objective_seed": ".*xe_?ndcg.*",
    "bagging_by_query": ".*",
}
# The parameters of files, of prediction, and of metrics and positions that a ranker handles itself
_NEVER_READ = (
    "task|config|data|valid|header|.*_column|two_round|.*_binary|.*put_(model|result)|predict_.*"
    "|pred_early_stop.*|.*_predict|convert_model.*|metric_freq|is_provide_training_metric"
    "|snapshot_freq|parser_config_file|precise_float_parser|refit_decay_rate|multi_error_top_k"
    "|auc_mu_weights|lambdarank_position_bias_regularization"
)
_BAGGING_FRACTIONS = ("bagging_fraction", "pos_bagging_fraction", "neg_bagging_fraction")


def parameters(settings: TrainingSettings, distributed: bool = False) -> Params:
    """Return LightGBM's parameters. ``distributed`` says that they are for a Dask cluster."""
    params = settings.merged(NAMES, canonical, _RESERVED)
    _refuse_idle(settings, params, distributed)
    _refuse_unsupported(settings, params, distributed)
    if _uses_goss(params) and "bagging_fraction" not in settings.given(NAMES, canonical):
        params["bagging_fraction"] = 1.0  # goss takes the place of the default subsample.
    _refuse_idle_bagging(params)
    if settings.monotone is not None:
        params["monotone_constraints"] = list(settings.monotone)
    defaults = {
        "verbosity": -1,
        "bagging_freq": 1 if _uses_bagging(params) else 0,
        "feature_pre_filter": False,
        "quant_train_renew_leaf": True,
        **repeatable(params),
    }
    if settings.rows_for_bins is not None:
        defaults["bin_construct_sample_cnt"] = settings.rows_for_bins
    fixed = {
        "objective": settings.objective,
        "num_class": settings.n_outputs,
        "metric": "None",
        "seed": settings.seed,
        "num_threads": within_binding("lightgbm", settings.n_threads),
    }
    return {**defaults, **params, **fixed}


def repeatable(params: Params) -> Params:
    """Return the defaults that make a training with these parameters repeat exactly."""
    # Left to choose a layout, LightGBM times both, and the two round differently.
    return {"deterministic": True, "force_col_wise": not _is_on(params, "force_row_wise")}


def canonical(key: str) -> str:
    """Return LightGBM's main name for a parameter."""
    names = main_names()
    if key not in names:
        close = difflib.get_close_matches(key, names, n=1)
        advice = f"Did you mean {close[0]!r}?" if close else "Remove it."
        raise ValueError(f"LightGBM has no parameter {key!r}. {advice}")
    return names[key]


def _refuse_unsupported(settings: TrainingSettings, params: Params, distributed: bool) -> None:
    if distributed and params.get("interaction_constraints"):
        raise ValueError(
            "LightGBM crashes or hangs on a cluster with interaction_constraints. Use "
            'backend="xgboost", or Ranker on one machine.'
        )
    boosting = _text_of(params, "boosting")
    if boosting == "dart":
        settings.refuse_dart()
    if boosting in ("rf", "random_forest") and settings.built_in is None:
        raise ValueError("LightGBM's rf takes only built-in objectives. Remove it from params.")


def _refuse_idle_bagging(params: Params) -> None:
    if not _uses_bagging(params):
        return
    if _uses_goss(params) or int(params.get("bagging_freq", 1)) <= 0:
        raise ValueError(
            "subsample and the bagging fractions have no effect with goss, or with bagging_freq=0. "
            "Remove one or the other."
        )


def _refuse_idle(settings: TrainingSettings, params: Params, distributed: bool) -> None:
    """Raise if the user gave a parameter that this training would not read."""
    idle = _idle_patterns(settings, params, distributed)
    for key in settings.params:
        for pattern, circumstance in idle.items():
            if re.fullmatch(pattern, canonical(key)):
                raise ValueError(f"{key!r} has no effect {circumstance}. Remove it.")


def _idle_patterns(settings: TrainingSettings, params: Params, distributed: bool) -> dict[str, str]:
    """Return patterns of the parameters that this training would not read, each with the reason."""
    idle = {_NEVER_READ: "in a Ranker"}
    for pattern, readers in _READ_BY_BUILT_INS.items():
        if settings.built_in is None:
            idle[pattern] = "with a boostrank objective"
        elif not re.fullmatch(readers, settings.built_in, re.IGNORECASE):
            idle[pattern] = f"with lightgbm:{settings.built_in}"
    if _text_of(params, "boosting") != "dart":
        idle["drop_.*|.*_drop|xgboost_dart_mode"] = "without dart"
    if not _uses_goss(params):
        idle["top_rate|other_rate"] = "without goss"
    if not _is_on(params, "linear_tree"):
        idle["linear_lambda"] = "without linear_tree"
    if not _is_on(params, "use_quantized_grad"):
        of_quantizing = "num_grad_quant_bins|quant_train_renew_leaf|stochastic_rounding"
        idle[of_quantizing] = "without use_quantized_grad"
    if settings.monotone is None:
        idle["monotone_constraints_method|monotone_penalty"] = "without monotone_constraints"
    if not any(name.startswith("cegb_penalty") for name in params):
        idle["cegb_tradeoff"] = "without a cegb penalty"
    if _text_of(params, "device_type") in ("", "cpu"):
        idle["gpu_.*|num_gpu"] = "on the CPU"
    if not _text_of(params, "tree_learner").startswith("voting"):
        idle["top_k"] = "without the voting tree learner"
    if not distributed:
        of_the_network = "num_machines|machines|machine_list_filename|local_listen_port|time_out"
        idle[of_the_network] = "on one machine"
        if _text_of(params, "tree_learner") != "serial":
            idle["tree_learner"] = "on one machine"
    return idle


def _text_of(params: Params, name: str) -> str:
    """Read a value as LightGBM does, whatever its case."""
    return str(params.get(name, "")).strip().lower()


def _is_on(params: Params, name: str) -> bool:
    return _text_of(params, name) in ("true", "+", "1")


def _uses_bagging(params: Params) -> bool:
    return any(float(params.get(name, 1)) < 1 for name in _BAGGING_FRACTIONS)


def _uses_goss(params: Params) -> bool:
    return "goss" in (_text_of(params, "boosting"), _text_of(params, "data_sample_strategy"))


@cache
def main_names() -> dict[str, str]:
    """Map every name that LightGBM takes for a parameter to its main name."""
    table = lgb.basic._ConfigAliases._get_all_param_aliases()  # LightGBM has no public list.
    return {alias: name for name, aliases in table.items() for alias in (name, *aliases)}
