"""Give a start score to a model that is trained through a host's own API.

The hosts work out a start only for their built-in objectives. As for those, there is none here if
the user chose one: with ``init_score``, ``base_margin``, ``base_score``, an earlier model, or
``boost_from_average=False``. The start ends up inside the model, so that it predicts rightly.
"""

import sys
from typing import Any
from weakref import WeakKeyDictionary

import numpy as np

from boostrank.core.callbacks.caller import Booster, reset_running
from boostrank.core.callbacks.host_call import HostCall
from boostrank.core.queries import Queries
from boostrank.objectives.callbacks.host_callback import Gradients, GradientsAt
from boostrank.objectives.start_score import Parts, best_constant, target_sums

# Each of these would shrink a leaf that holds the start score, or forbid its split.
_LIGHTGBM_PENALTIES = (
    "lambda_l1",
    "lambda_l2",
    "cat_l2",
    "max_delta_step",
    "path_smooth",
    "min_gain_to_split",
)
_GROWS_A_TREE = "_Booster__boost"
_LEAST_DAMPING = 1e-3  # A smaller step would be lost beside the start score, in float32.
# For these objectives, XGBoost takes base_score as a probability or as a rate.
_XGBOOST_LOGIT_LINK = ("binary:logistic", "reg:logistic")
_XGBOOST_LOG_LINK = ("count:poisson", "reg:gamma", "reg:tweedie")


def started_gradients(
    call: HostCall, parts: Parts, queries: Queries, gradients: GradientsAt
) -> Gradients:
    """Return what to hand the host, having given its model a start score if it needs one."""

    def gradients_at(scores: np.ndarray) -> Gradients:
        return gradients(call.on_its_device(scores))

    if not parts or call.booster is None or call.params.get("boost_from_average") != "1":
        return gradients_at(call.scores)
    first_part, _ = parts[0]
    if np.ndim(call.scores) != first_part.score_dimensions:
        return gradients_at(call.scores)  # It explains what is wrong with num_class.
    if call.host == "xgboost":
        return gradients_at(_xgboost_scores(call, parts, queries))
    if call.booster.current_iteration() == 0 and not np.any(call.scores):
        start = best_constant(parts, _sums(call, parts, queries))
        first_tree = _first_trees[call.booster] = _FirstTree(call, start)
        return first_tree.begin(call, gradients_at)
    if call.booster in _first_trees:
        return gradients_at(_first_trees[call.booster].true_scores(call))
    return gradients_at(call.scores)


def _sums(call: HostCall, parts: Parts, queries: Queries) -> np.ndarray:
    return target_sums(parts, queries, np.size(call.scores) // queries.n_rows)


def _xgboost_scores(call: HostCall, parts: Parts, queries: Queries) -> np.ndarray:
    """Set ``base_score`` before the first round, and return the scores that then hold."""
    booster = call.booster
    matrix = call.matrix
    if booster.num_boosted_rounds() or len(matrix.get_base_margin()):
        return call.scores
    if np.ndim(call.scores) == 2 and not call.params["base_score"].startswith("["):
        return call.scores  # Before 3.1 all classes share one base_score, for the built-in too.
    sums = _sums(call, parts, queries)
    collective = sys.modules["xgboost"].collective
    if collective.is_distributed():
        sums = collective.allreduce(sums, collective.Op.SUM)
    start = best_constant(parts, sums)
    if call.params["objective"] in _XGBOOST_LOGIT_LINK:
        start = np.clip(1 / (1 + np.exp(-start)), 1e-7, 1 - 1e-7)
    elif call.params["objective"] in _XGBOOST_LOG_LINK:
        start = np.exp(start)
    booster.set_param("base_score", str(start.tolist()))
    return booster.predict(matrix, output_margin=True, training=True)


class _FirstTree:
    """Has LightGBM learn the start score as part of its first tree.

    A running LightGBM cannot be told a start. But with no penalty a leaf's value is
    ``-learning_rate * sum(grad) / sum(hess)``, so taking ``hess * start / learning_rate`` from each
    gradient adds the start to every leaf and changes no split. The penalties are lifted for that
    one round, and the tree's own steps are damped to make up for them.
    """

    def __init__(self, call: HostCall, start: np.ndarray) -> None:
        # Only differences between classes matter. A class with no rows has nothing to split on,
        # so it is the one that stays at 0.
        self._start = start - start.min() if start.ndim else start
        self._lifted = {
            name: call.params[name] for name in _LIGHTGBM_PENALTIES if float(call.params[name]) > 0
        }
        self._users_params = dict(call.booster.params)
        self._unseen: np.ndarray | None = None

    def begin(self, call: HostCall, gradients_at: GradientsAt) -> Gradients:
        """Return the gradients of the first round."""
        grad, hess = gradients_at(call.scores + self._start)
        reset_running(call.booster, dict.fromkeys(self._lifted, "0"))
        self._finish_after_tree(call.booster)
        to_start = hess * (self._start / float(call.params["learning_rate"]))
        return (_damping(call, grad, hess) * grad - to_start).astype(np.float32), hess

    def true_scores(self, call: HostCall) -> np.ndarray:
        """Return the model's scores in a later round."""
        unseen = self._finish(call.booster)
        return call.scores + unseen if unseen.any() else call.scores

    def _finish_after_tree(self, booster: Booster) -> None:
        """Finish as soon as the tree is grown, since there may be no second round.

        The method that grows it is private. Should it be renamed, the second round still finishes.
        """
        grow = getattr(booster, _GROWS_A_TREE, None)
        if grow is None:
            return

        def grow_and_finish(*args: Any, **kwargs: Any) -> bool:
            delattr(booster, _GROWS_A_TREE)  # This uncovers the class's own method again.
            is_finished = grow(*args, **kwargs)
            self._finish(booster)
            return is_finished

        setattr(booster, _GROWS_A_TREE, grow_and_finish)

    def _finish(self, booster: Booster) -> np.ndarray:
        """Undo what `begin` changed, once. Return what LightGBM's own scores lack."""
        if self._unseen is None:
            self._restore_penalties(booster)
            self._unseen = self._fill_unsplit_trees(booster)
        return self._unseen

    def _restore_penalties(self, booster: Booster) -> None:
        not_rescheduled = {
            name: value
            for name, value in self._lifted.items()
            if booster.params.get(name) == self._users_params.get(name)
        }
        reset_running(booster, not_rescheduled)

    def _fill_unsplit_trees(self, booster: Booster) -> np.ndarray:
        """LightGBM gives 0 to a tree with no split. Return what its own scores now lack."""
        starts = np.atleast_1d(self._start)
        unseen = np.zeros(len(starts))
        for output, tree in enumerate(booster.dump_model(num_iteration=1)["tree_info"]):
            if tree["num_leaves"] == 1:
                booster.set_leaf_output(output, 0, starts[output])
                unseen[output] = starts[output]
        return unseen


_first_trees: WeakKeyDictionary[Booster, _FirstTree] = WeakKeyDictionary()


def _damping(call: HostCall, grad: np.ndarray, hess: np.ndarray) -> np.ndarray:
    """Return the factor by which the user's penalties would shrink the smallest leaf allowed."""
    params = call.params
    mean_hess = np.maximum(hess.mean(axis=0, dtype=np.float64), 1e-30)
    least_hess = np.maximum(
        max(int(params["min_data_in_leaf"]), 1) * mean_hess,
        float(params["min_sum_hessian_in_leaf"]),
    )
    damping = least_hess / (least_hess + float(params["lambda_l2"]))
    longest_allowed = float(params["max_delta_step"])
    if longest_allowed > 0:
        longest = np.abs(grad).max(axis=0) / mean_hess
        damping = np.minimum(damping, longest_allowed / np.maximum(longest, longest_allowed))
    return np.maximum(damping, _LEAST_DAMPING)
