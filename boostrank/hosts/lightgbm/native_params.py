"""Parameters for LightGBM's own API, with a boostrank objective and sampled rows."""

from dataclasses import dataclass

from boostrank.core.callbacks.host_call import HostCall
from boostrank.core.callbacks.lightgbm_traps import ignored_parameters
from boostrank.core.checks import number
from boostrank.hosts.lightgbm.params import canonical, main_names, repeatable
from boostrank.hosts.lightgbm.sampling import GOSS_PARAMS, conflict_with_sampling, sampler_for
from boostrank.hosts.typing import Params
from boostrank.objectives.base import Objective
from boostrank.objectives.callbacks.host_callback import Gradients, HostCallback
from boostrank.objectives.registry import resolve
from boostrank.objectives.sampling import RowSampler, checked_share


def lightgbm_params(
    objective: HostCallback | str, sample: float | None = 0.1, **params: object
) -> Params:
    """Return parameters for ``lgb.train`` or ``lgb.cv`` with which each tree sees few rows.

    In every round the rows are sampled by the size of their gradients, and weighted so that a
    tree's sums are unbiased. On large, wide data a round is several times faster. Any LightGBM can
    load the model, and it is the same at any number of threads.

    As with any custom objective, pass a metric such as ``feval=boostrank.metric("ndcg@10")`` to
    stop early, and give ``lgb.cv`` whole queries with ``folds=GroupKFold(5)``.

    Parameters
    ----------
    objective : Objective, Debiased, WithPairs or str
        Any of boostrank's objectives, or its name.
    sample : float or None, default 0.1
        The share of the rows that each tree sees, from 0.01 to 0.9. Small data keeps more, so that
        a tree sees at least 5,000 rows or nearly all. With 1 or None, every tree sees every row.
    **params : object
        LightGBM's other parameters, under any of their names. They mean what they always do, except
        that limits such as ``min_data_in_leaf`` count sampled rows. One that is unknown, repeated,
        at odds with sampling, or replaced by an option of the objective raises a ``ValueError``.

    Returns
    -------
    dict
        The parameters that you gave, with the objective and those that sampling needs.

    Notes
    -----
    While it samples, boostrank applies the learning rate to the gradients. So a saved model's text
    shows a rate of 1, and all its split gains are smaller by the square of the rate. Predictions,
    SHAP values and each feature's share of the gain are not affected.

    Examples
    --------
    >>> import boostrank as br, lightgbm as lgb
    >>> data = br.make_ranking(200, n_features=10)
    >>> params = br.lightgbm_params(br.LambdaRank(), sample=0.1, learning_rate=0.05, verbose=-1)
    >>> lgb.train(params, lgb.Dataset(data.X, data.y, group=data.group), 20).num_trees()
    20
    """
    if isinstance(sample, dict) or "params" in params:
        raise TypeError("Pass LightGBM's parameters as keywords, or a dict of them as **params.")
    callback = objective if isinstance(objective, HostCallback) else resolve(objective)
    own_options = callback.options() if isinstance(callback, Objective) else {}
    for key in params:
        if key in own_options and key not in main_names():
            raise ValueError(f"{key!r} is an option of the objective. Set it on {callback!r}.")
    given = _under_main_names(params)
    for name, message in ignored_parameters(given).items():
        if name != "label_gain":  # LightGBM's ndcg metric reads it too.
            raise ValueError(message)
    # The user's own spellings stay, so that setting one of them again takes effect.
    chosen = {key: value for key, value in params.items() if value is not None}
    result = {"objective": callback, **repeatable(given), **chosen}
    share = 1.0 if sample is None else checked_share(sample)
    if share == 1:
        return result
    _refuse_conflicts(given)
    return {**result, "objective": SampledRows(callback, share), **GOSS_PARAMS}


def _under_main_names(params: Params) -> Params:
    renamed: Params = {}
    spelled_as: dict[str, str] = {}
    for key, value in params.items():
        name = canonical(key)
        if name == "objective":
            raise ValueError(f"{key!r} is LightGBM's name for the objective, which is given first.")
        if name in renamed:
            raise ValueError(f"{key!r} repeats {spelled_as[name]!r}. Keep one of them.")
        if value is not None:  # LightGBM, too, reads None as not given.
            renamed[name] = value
            spelled_as[name] = key
    if "learning_rate" in renamed:
        number("learning_rate", renamed["learning_rate"])
    return renamed


def _refuse_conflicts(params: Params) -> None:
    conflict = conflict_with_sampling(params)
    if conflict:
        raise ValueError(f"{conflict} Remove it, or pass sample=1.")
    for name in GOSS_PARAMS:
        if name in params:
            raise ValueError(f"sample= sets {name} itself. Remove it, or pass sample=1.")


@dataclass(frozen=True)
class SampledRows(HostCallback):
    """An objective that keeps the gradients of only a share of the rows."""

    objective: HostCallback
    share: float

    def _respond(self, call: HostCall, sampler: RowSampler | None) -> Gradients:
        if call.host != "lightgbm":
            raise ValueError(
                "The objective from lightgbm_params works only in LightGBM. Give XGBoost the "
                "objective itself."
            )
        if call.booster is None:  # The user is calling, and no learning rate is involved.
            sampler = RowSampler.of(self.share, len(call.labels), gradient_scale=1.0, seed=0)
        else:
            sampler = sampler_for(call.booster, self.share)
        return self.objective._respond(call, sampler)
