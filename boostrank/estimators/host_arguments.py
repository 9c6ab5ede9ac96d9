"""What to write in place of the arguments of ``LGBMRanker`` and ``XGBRanker``."""

import difflib
import functools
import inspect
from collections.abc import Callable, Collection
from typing import ParamSpec

P = ParamSpec("P")

_VALIDATION = "Pass the validation set to fit as X_val=, y_val= and qid_val=."
_EARLIER_MODEL = "To add rounds to a fitted Ranker, pass it to fit as init_model=."
_CATEGORIES = 'Give such columns text or the "category" type.'
_GAIN = "Give the objective a gain, as in LambdaRank(gain=)."
_TRUNCATION = "Give the objective a cut-off, as in LambdaRank(k=)."
_ROUNDS = "The model is cut to its best round. For fewer, fit with a lower n_estimators."
_ADVICE = {
    "group": "Pass one id per row as qid=, such as numpy.repeat(range(len(group)), group).",
    "eval_set": _VALIDATION,
    "eval_X": _VALIDATION,
    "eval_y": _VALIDATION,
    "eval_group": _VALIDATION,
    "eval_qid": _VALIDATION,
    "eval_names": 'There is one validation set, named "valid".',
    "eval_sample_weight": "Pass one weight per validation row to fit as sample_weight_val=.",
    "sample_weight_eval_set": "Pass one weight per validation row to fit as sample_weight_val=.",
    "eval_at": 'Put the cut-off in the metric, as in Ranker(eval_metric="ndcg@5").',
    "init_score": _EARLIER_MODEL,
    "eval_init_score": _EARLIER_MODEL,
    "base_margin": _EARLIER_MODEL,
    "base_margin_eval_set": _EARLIER_MODEL,
    "xgb_model": _EARLIER_MODEL,
    "feature_name": "Pass X as a data frame, whose columns name the features.",
    "categorical_feature": _CATEGORIES,
    "enable_categorical": _CATEGORIES,
    "label_gain": _GAIN,
    "ndcg_exp_gain": _GAIN,
    "lambdarank_truncation_level": _TRUNCATION,
    "lambdarank_num_pair_per_sample": _TRUNCATION,
    "lambdarank_unbiased": "Pass each row's display rank to fit as position=.",
    "subsample_freq": "Set subsample alone.",
    "importance_type": "feature_importances_ is always the share of the total gain.",
    "raw_score": "Scores are always raw.",
    "output_margin": "Scores are always raw.",
    "pred_contrib": "Call explain().",
    "num_iteration": _ROUNDS,
    "iteration_range": _ROUNDS,
}


def refuse_unknown(
    method: Callable[..., object], unknown: Collection[str], options: Collection[str]
) -> None:
    """Raise for arguments that a ranker's method does not take. ``options`` are the ranker's."""
    if not unknown:
        return
    advice = [_advice(method, name, options) for name in unknown]
    distinct_advice = " ".join(dict.fromkeys(advice))
    names = ", ".join(f"{name}=" for name in unknown)
    who = method.__qualname__.removesuffix(".__init__")
    who = who.removeprefix("BaseRanker.").removeprefix("Fitted")  # Users never see these classes.
    raise TypeError(f"{who} does not take {names}. {distinct_advice}")


def explains_unknown_arguments(constructor: Callable[P, None]) -> Callable[P, None]:
    """Make a constructor explain unknown arguments. scikit-learn forbids ``**kwargs`` there."""
    known = inspect.signature(constructor).parameters

    @functools.wraps(constructor)
    def checked(*args: P.args, **kwargs: P.kwargs) -> None:
        refuse_unknown(constructor, [name for name in kwargs if name not in known], ())
        constructor(*args, **kwargs)

    return checked


def _advice(method: Callable[..., object], name: str, options: Collection[str]) -> str:
    if name in _ADVICE:
        return _ADVICE[name]
    if name in options:
        return f"Set it on the ranker, as in Ranker({name}=...)."
    known = list(inspect.signature(method).parameters)
    close = difflib.get_close_matches(name, known, n=1, cutoff=0.85)
    if close:
        return f"Did you mean {close[0]}=?"
    if method.__name__ == "__init__":
        return f"A parameter of LightGBM or XGBoost goes in params={{{name!r}: ...}}."
    return "Its documentation lists the arguments that it takes."
