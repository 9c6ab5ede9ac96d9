"""Read a model that XGBoost trained without boostrank."""

import codecs
import json
import math
import struct
import textwrap
from itertools import pairwise
from typing import Self

import numpy as np

from boostrank.forest.checks import require
from boostrank.forest.typing import JsonObject
from boostrank.forest.xgboost_json import read_document, read_forest, tree_model
from boostrank.hosts.forks import avoiding_lost_workers
from boostrank.hosts.plain_model import (
    HOW_TO_GIVE_CATEGORIES,
    Categories,
    Category,
    GivenCategories,
    PlainModel,
    check_codes_are_listed,
    checking,
    damage_error,
    mismatch_error,
    several_outputs_error,
)
from boostrank.hosts.xgboost.base_score import predicts_raw_scores
from boostrank.hosts.xgboost.library import xgb
from boostrank.hosts.xgboost.model import Model

_WITH_LOG_ODDS = {"binary:logistic", "binary:logitraw", "reg:logistic"}
_SQUARED_ERROR = {"name": "reg:squarederror", "reg_loss_param": {"scale_pos_weight": "1"}}
_LONGEST_REASON = 200  # XGBoost may quote the whole file.
_MAX_FEATURES = 2**24  # A few bytes can claim any number, and a ranker keeps a name for each.
# The first three would cut a training that continues the model. The last is a note of our own,
# which stays in an exported file however XGBoost goes on to train it.
_STALE_ATTRIBUTES = ("best_iteration", "best_score", "scikit_learn", "saw_missing_values")
_PARSING_ERRORS = (ValueError, LookupError, TypeError, struct.error, RecursionError)


class PlainXGBoost(PlainModel):
    """An XGBoost model, read from either of its formats. ``source`` names it in errors."""

    backend = "xgboost"
    model: Model

    def __init__(self, content: bytes, source: str, is_estimator: bool | None = None) -> None:
        document = _document(content, source)
        learner = document["learner"]
        _refuse_unsupported(document, source)
        with checking(source):
            self.n_features = int(learner["learner_model_param"]["num_feature"])
            self.names = list(learner.get("feature_names", [])) or None
            self.objective = learner["objective"]["name"]
            self.gives_log_odds = self.objective in _WITH_LOG_ODDS
            self._types = list(learner.get("feature_types", []))
            self._stored = tree_model(document).get("cats", {}).get("enc", [])
            for by_feature in (self.names or [], self._types, self._stored):
                require(len(by_feature) in (0, self.n_features), "its lists of features are uneven")
            _check_trees(document)
        if self.n_features > _MAX_FEATURES:
            raise ValueError(
                f"{source} has {self.n_features:,} features, and at most {_MAX_FEATURES:,} can be "
                "imported. Unless the file is damaged, train on fewer."
            )
        try:
            model = Model.from_bytes(_as_compact_json(document))
        except xgb.core.XGBoostError as error:
            reason = textwrap.shorten(str(error).splitlines()[0], _LONGEST_REASON)
            raise ValueError(f"XGBoost {xgb.__version__} cannot read {source}: {reason}") from None

        # An estimator predicts with its best rounds, and a booster with all of them.
        attributes = learner.get("attributes", {})
        if is_estimator is None:
            is_estimator = "scikit_learn" in attributes  # An estimator marks the files it saves.
        if is_estimator and "best_iteration" in attributes:
            with checking(source):
                n_rounds = int(attributes["best_iteration"]) + 1
                require(1 <= n_rounds <= model.n_rounds, "its best_iteration is none of its rounds")
            model = model.cut(n_rounds)
        self.model = _as_plain_sum(model)

    @classmethod
    @avoiding_lost_workers("xgboost")
    def from_object(cls, model: object) -> Self:
        """Copy a booster or an estimator."""
        if isinstance(model, xgb.Booster):
            return cls(bytes(model.save_raw("ubj")), "The model", is_estimator=False)
        if not isinstance(model, xgb.XGBModel):
            raise TypeError(
                f"A {type(model).__name__} is not one model. Pass a Booster or an estimator."
            )
        plain = cls(bytes(model.get_booster().save_raw("ubj")), "The model", is_estimator=True)
        if model.missing is not None and not math.isnan(model.missing):
            plain.missing_value = float(model.missing)
        return plain

    @classmethod
    def from_file(cls, content: bytes, source: str) -> Self:
        """Read a saved model. It predicts as the booster or the estimator that saved it did."""
        return cls(content.removeprefix(codecs.BOM_UTF8).lstrip(), source)

    def categories(self, given: GivenCategories, names: list[str]) -> Categories:
        n_codes = self._n_codes()
        lists = {}
        # Our own exports store categories for some features that the trees read as numbers.
        with_list = {
            feature for feature, stored in enumerate(self._stored) if len(stored["values"]) > 0
        }
        for feature in sorted(n_codes.keys() | given.keys() | with_list):
            name = names[feature]
            stored = self._stored[feature] if self._stored else {"values": []}
            if len(stored["values"]) > 0:
                lists[feature] = _stored_list(stored, given.get(feature), name)
            elif (categories := given.get(feature)) is not None:
                check_codes_are_listed(name, n_codes.get(feature, 0), categories)
                lists[feature] = categories
            elif feature not in given and self._was_given_a_frame():
                raise ValueError(
                    f"The model does not store the categories of {name!r}, as none did before "
                    f"XGBoost 3.1. {HOW_TO_GIVE_CATEGORIES} If the column holds the codes "
                    "themselves, give None for it."
                )
        return Categories(lists, n_codes)

    def _was_given_a_frame(self) -> bool:
        """Whether XGBoost named the types itself. Users write "q" for a numeric feature."""
        return self.names is not None and "q" not in self._types

    def _n_codes(self) -> dict[int, int]:
        """Return one more than the highest code that the trees name, by categorical feature."""
        n_codes = {feature: 1 for feature, kind in enumerate(self._types) if kind == "c"}
        if n_codes:
            forest = self.model.forest
            splits = forest.nodes.is_categorical
            features = forest.nodes.feature[splits].tolist()
            for feature, index in zip(features, forest.nodes.category_set[splits], strict=True):
                highest = int(forest.category_sets[index].max(initial=0))
                n_codes[feature] = max(n_codes.get(feature, 1), highest + 1)
        return n_codes


def _document(content: bytes, source: str) -> JsonObject:
    """Parse a model here first, since XGBoost reads past the end of one that is cut short."""
    try:
        document = read_document(content)
    except _PARSING_ERRORS:
        raise damage_error(source, "it is neither whole JSON nor whole UBJSON") from None
    if not isinstance(document, dict) or "learner" not in document:
        raise ValueError(f"{source} is not a model that save_model wrote.")
    with checking(source):
        booster = document["learner"].get("gradient_booster", {})
        has_trees = "model" in booster.get("gbtree", booster)
    if not has_trees:
        raise ValueError(f"{source} holds settings but no trees. Write it with save_model.")
    return document


def _refuse_unsupported(document: JsonObject, source: str) -> None:
    with checking(source):
        shape = document["learner"]["learner_model_param"]
        n_outputs = max(int(shape["num_class"]), int(shape.get("num_target", 1)))
        n_trees = len(tree_model(document)["trees"])  # Looking for them refuses gblinear.
    if n_outputs > 1:
        raise several_outputs_error(n_outputs)
    if n_trees == 0:
        raise ValueError(f"{source} has no trees. Train it first.")


def _check_trees(document: JsonObject) -> None:
    """Read the trees here first, since XGBoost follows their indices without checking them."""
    n_trees = read_forest(document, base_scores=np.zeros(1)).n_trees
    model = tree_model(document)
    require(int(model["gbtree_model_param"]["num_trees"]) == n_trees, "it miscounts its trees")
    require(int(model["gbtree_model_param"]["num_parallel_tree"]) > 0, "its rounds have no trees")
    round_starts = np.asarray(model.get("iteration_indptr", [0, n_trees]))
    is_in_order = round_starts[0] == 0 and (np.diff(round_starts) >= 0).all()
    require(is_in_order and round_starts[-1] == n_trees, "its rounds do not match its trees")


def _as_compact_json(document: JsonObject) -> bytes:
    text = json.dumps(document, separators=(",", ":"), default=np.ndarray.tolist)
    return text.encode()


def _as_plain_sum(model: Model) -> Model:
    """Return a model that takes a bare matrix of numbers and codes, and predicts raw scores."""
    document = json.loads(model.to_bytes("json"))
    learner = document["learner"]
    for name in _STALE_ATTRIBUTES:
        learner["attributes"].pop(name, None)
    learner["feature_names"] = []
    types = ["c" if kind == "c" else "q" for kind in learner["feature_types"]]
    learner["feature_types"] = types if "c" in types else []
    tree_model(document).pop("cats", None)
    if not predicts_raw_scores(learner["objective"]["name"]):
        (base_score,) = model.forest.base_scores
        learner["learner_model_param"]["base_score"] = str(np.float32(base_score))
        learner["objective"] = _SQUARED_ERROR
    return Model.from_bytes(_as_compact_json(document))


def _stored_list(stored: JsonObject, given: list[Category] | None, name: str) -> list[Category]:
    """Return a feature's categories, as XGBoost has stored them since 3.1."""
    categories: list[Category] = np.asarray(stored["values"]).tolist()
    if "offsets" in stored:  # They are words, whose bytes lie end to end.
        letters = np.asarray(stored["values"]).astype(np.uint8).tobytes()
        if not letters.isascii():
            return _unspoiled_words(letters, len(stored["offsets"]) - 1, given, name)
        categories = [letters[start:stop].decode() for start, stop in pairwise(stored["offsets"])]
    if given is not None and given != categories:
        raise mismatch_error(name)
    return categories


def _unspoiled_words(
    letters: bytes, n_words: int, given: list[Category] | None, name: str
) -> list[Category]:
    """Take the user's words, since XGBoost counts a pandas word's characters as its bytes.

    From the first accent on, its words therefore start in the wrong places, and the last are cut.
    """
    if given is None:
        raise ValueError(
            f"Some categories of {name!r} are not ASCII, and XGBoost does not store those "
            f"intact. {HOW_TO_GIVE_CATEGORIES}"
        )
    if len(given) != n_words or not "".join(map(str, given)).encode().startswith(letters):
        raise mismatch_error(name)
    return given
