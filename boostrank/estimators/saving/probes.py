"""Made-up rows that show whether a model, once saved or exported, still gives the same scores."""

import math
from collections import defaultdict
from collections.abc import Callable, Collection, Mapping
from dataclasses import dataclass, replace
from typing import Self

import numpy as np

from boostrank.estimators.features.schema import Schema
from boostrank.estimators.saving.json_values import Json
from boostrank.forest.engines.numbers import AS_GOOD_AS_ZERO, short_decimals
from boostrank.hosts.contract import Model

EXPORT_ROWS = 2000

_SAVED_ROWS = 16
_SAVED_CELLS = 8192  # A wide model gets fewer rows, so that its file stays small.
_CELLS_AT_ONCE = 1 << 22
_SHARE_OF_GAPS = 0.05  # Of each feature's values, so many are missing, and as many are 0.
_EXPORT_TOLERANCE = 1e-5  # Of the largest score
_LARGEST_VALUE = 1e38  # Its neighbours are still finite in float32.
_TOLERANCE = 1e-4  # Another release or processor may add the trees up in another order.


@dataclass(frozen=True)
class Probes:
    """Rows on and beside a model's thresholds, with zeros, missing values and categories.

    They are drawn from the model alone, so they reveal no training row. Only the features that the
    model reads are listed. The others are 0.
    """

    width: int
    features: list[int]
    values: np.ndarray  # With one column for each of `features`. Saved ones are float32.

    @classmethod
    def draw(
        cls,
        model: Model,
        schema: Schema,
        n_rows: int | None = None,
        more_values: Mapping[int, np.ndarray] | None = None,
    ) -> Self:
        """Return the same rows each time. By default they are few enough to save.

        ``more_values`` are others to try, by feature. They make the rows float64.
        """
        width = len(model.importances())
        if n_rows is None:
            n_rows = min(max(_SAVED_CELLS // width, 2), _SAVED_ROWS)
        candidates = _values_to_try(model, schema)
        for feature, more in (more_values or {}).items():
            candidates[feature] = np.append(candidates.get(feature, []), more)
        features = sorted(candidates)
        rng = np.random.default_rng(0)
        values = np.empty((n_rows, len(features)), np.float64 if more_values else np.float32)
        for column, feature in enumerate(features):
            values[:, column] = rng.choice(candidates[feature], n_rows)
        for gap in (0, np.nan):
            values[rng.random(values.shape) < _SHARE_OF_GAPS] = gap
        return cls(width, features, values)

    def of(self, features: Collection[int]) -> Self:
        """Return the rows with 0 for all but these features."""
        is_kept = np.isin(self.features, list(features))
        kept = [feature for feature in self.features if feature in features]
        return replace(self, features=kept, values=self.values[:, is_kept])

    def with_decimals(self, model: Model) -> Self:
        """Return float64 rows, in which the float32 of a decimal threshold is that decimal."""
        values = self.values.astype(np.float64)
        split_features, thresholds = model.split_points()
        for column, feature in enumerate(self.features):
            for decimal in short_decimals(np.unique(thresholds[split_features == feature])):
                values[self.values[:, column] == np.float32(decimal), column] = decimal
        return replace(self, values=values)

    def matrix(self) -> np.ndarray:
        """Return the rows as the model takes them."""
        matrix = np.zeros((len(self.values), self.width), self.values.dtype)
        matrix[:, self.features] = self.values
        return matrix

    def scores(self, predict: Callable[[np.ndarray], np.ndarray]) -> np.ndarray:
        """Score the rows, a few at a time if the model is wide."""
        n_rows = max(_CELLS_AT_ONCE // self.width, 1)
        blocks = np.split(self.values, range(n_rows, len(self.values), n_rows))
        return np.concatenate([predict(replace(self, values=block).matrix()) for block in blocks])

    def to_json(self) -> Json:
        """Return plain lists, with None for a missing value."""
        values = [[_json_number(value) for value in row] for row in self.values]
        return {"width": self.width, "features": self.features, "values": values}

    @classmethod
    def from_json(cls, saved: Json) -> Self:
        """Undo `to_json`."""
        return cls(saved["width"], saved["features"], np.array(saved["values"], np.float32))


def model_scores(model: Model, backend: str, rows: np.ndarray) -> np.ndarray:
    """Return a model's raw scores for probe rows."""
    return model.predict(rows.astype(np.float64) if backend == "linear" else rows, 1)


def same_scores(found: np.ndarray, expected: np.ndarray) -> bool:
    """Whether two sets of scores differ by no more than rounding."""
    typical = np.median(np.abs(expected))
    return found.shape == expected.shape and np.allclose(
        found, expected, rtol=_TOLERANCE, atol=_TOLERANCE * typical, equal_nan=True
    )


def check_export(
    found: np.ndarray,
    ours: np.ndarray,
    runtime: str,
    *,
    shift: float = 0.0,
    n_terms: int = 1,
    share_of_range: float = 0.0,
) -> None:
    """Raise unless a runtime's scores are ours plus the shift, but for the rounding of its sum.

    The sum has ``n_terms``. ``share_of_range`` allows that much more, of the range of the scores.
    """
    expected = ours + shift
    # The error of a sum in float32 grows with the root of the number of its terms.
    rounding = 2 * float(np.finfo(np.float32).eps) * math.sqrt(n_terms)
    size = max(np.abs(expected).max(), np.abs(ours).max())
    tolerance = max(_EXPORT_TOLERANCE, rounding) * size + share_of_range * np.ptp(ours)
    largest_gap = np.abs(found - expected).max()
    if not largest_gap <= tolerance:
        raise ValueError(
            f"Nothing was written: {runtime} would give scores up to {largest_gap:.3g} away from "
            "the ranker's. Use save() and boostrank.load()."
        )


def _json_number(value: np.float32) -> float | None:
    """Return None for NaN. By way of text, any other float32 keeps its few digits."""
    return None if np.isnan(value) else float(str(value))


def _values_to_try(model: Model, schema: Schema) -> dict[int, np.ndarray]:
    """Return, for each feature that matters, the values at which a score may change."""
    thresholds_of = defaultdict(list)
    for feature, threshold in zip(*model.split_points(), strict=True):
        # LightGBM reads anything within 1e-35 of zero as zero, and has thresholds there.
        is_clear_of_zero = abs(threshold) > AS_GOOD_AS_ZERO
        thresholds_of[int(feature)].append(threshold if is_clear_of_zero else -1.0)
    candidates = {}
    for feature, thresholds in thresholds_of.items():
        points = np.clip(thresholds, -_LARGEST_VALUE, _LARGEST_VALUE).astype(np.float32)
        below = np.nextafter(points, np.float32(-np.inf))
        above = np.nextafter(points, np.float32(np.inf))
        candidates[feature] = np.concatenate([below, points, above, [1]])
    for feature, vocabulary in schema.vocabularies.items():
        if vocabulary:
            candidates[feature] = np.arange(len(vocabulary), dtype=np.float32)
    for feature, n_codes in schema.integer_categories.items():
        candidates[feature] = np.arange(n_codes + 1, dtype=np.float32)  # The last one is unseen.
    return candidates
