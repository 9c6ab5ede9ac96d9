"""Made-up rows that show whether a model, once saved or exported, still gives the same scores."""

from collections import defaultdict
from dataclasses import dataclass
from typing import Self

import numpy as np

from boostrank.estimators.features.schema import Schema
from boostrank.estimators.saving.json_values import Json
from boostrank.hosts.contract import Model

EXPORT_ROWS = 2000

_SAVED_ROWS = 16
_SAVED_CELLS = 8192  # A wide model gets fewer rows, so that its file stays small.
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
    values: np.ndarray  # Float32, with one column for each of `features`.

    @classmethod
    def draw(cls, model: Model, schema: Schema, n_rows: int | None = None) -> Self:
        """Return the same rows each time. By default they are few enough to save."""
        width = len(model.importances())
        if n_rows is None:
            n_rows = min(max(_SAVED_CELLS // width, 2), _SAVED_ROWS)
        candidates = _values_to_try(model, schema)
        features = sorted(candidates)
        rng = np.random.default_rng(0)
        values = np.empty((n_rows, len(features)), np.float32)
        for column, feature in enumerate(features):
            choices = np.append(candidates[feature], [0, np.nan])
            values[:, column] = rng.choice(choices, n_rows)
        return cls(width, features, values)

    def matrix(self) -> np.ndarray:
        """Return the rows as the model takes them."""
        matrix = np.zeros((len(self.values), self.width), np.float32)
        matrix[:, self.features] = self.values
        return matrix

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


def _json_number(value: np.float32) -> float | None:
    """Return None for NaN. By way of text, any other float32 keeps its few digits."""
    return None if np.isnan(value) else float(str(value))


def _values_to_try(model: Model, schema: Schema) -> dict[int, np.ndarray]:
    """Return, for each feature that matters, the values at which a score may change."""
    thresholds_of = defaultdict(list)
    for feature, threshold in zip(*model.split_points(), strict=True):
        # LightGBM reads anything within 1e-35 of zero as zero, and has thresholds there.
        is_clear_of_zero = abs(threshold) > 1e-30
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
