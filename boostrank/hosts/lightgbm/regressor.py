"""Trees in the shape of LightGBM's scikit-learn regressor, which is what eland asks for."""

from typing import Self

import lightgbm as lgb
import numpy as np

from boostrank.hosts.lightgbm.model import Model


class FittedRegressor(lgb.LGBMRegressor):
    """An ``LGBMRegressor`` around a finished model. LightGBM itself cannot load one from a file."""

    model_: Model
    export_: object  # The terms of its use, which the ranker adds

    @classmethod
    def from_text(cls, text: str) -> Self:
        """Wrap the text of a model whose score is the sum of its trees."""
        model = Model.from_bytes(text.encode())
        model.booster.params.update(objective="regression", boosting_type="gbdt")
        regressor = cls(n_estimators=model.n_rounds)
        regressor.model_ = model
        return regressor

    @property
    def booster_(self) -> lgb.Booster:
        """The model."""
        return self.model_.booster

    def predict(self, X: np.ndarray) -> np.ndarray:  # type: ignore[override]
        """Return the score of each row of a matrix."""
        return self.model_.plain_predict(X)
