"""Every option of every public objective, selection and metric is checked when it is given."""

from dataclasses import fields

import numpy as np
import pytest

import boostrank as br
from boostrank.core.value import Value
from boostrank.metrics.conventions import Conventions
from boostrank.metrics.metric import Metric

REQUIRED = {"Blend": {"parts": [(br.MSE(), 1)]}, "Metric": {"kind": "ndcg"}}
NAMED_IN_ERRORS = {"kind": "metric", "parts": "Blend"}
EXPORTS = [Metric, Conventions, *(getattr(br, name) for name in br.__all__)]
VALUES = [kind for kind in EXPORTS if isinstance(kind, type) and issubclass(kind, Value)]
OPTIONS = [(kind, option.name) for kind in VALUES for option in fields(kind)]


def make(kind, /, **options):
    return kind(**{**REQUIRED.get(kind.__name__, {}), **options})


def test_the_public_values_are_found():
    assert {br.Auto, br.LambdaLoss, br.SampledPairs, br.Blend} <= set(VALUES)


@pytest.mark.parametrize("bad", ["nonsense", "", -2000, float("nan"), object()])
@pytest.mark.parametrize(("kind", "option"), OPTIONS)
def test_every_option_refuses_a_bad_value(kind, option, bad):
    with pytest.raises((ValueError, TypeError), match=NAMED_IN_ERRORS.get(option, option)):
        make(kind, **{option: bad})


@pytest.mark.parametrize("kind", VALUES)
def test_numpy_numbers_are_stored_as_plain_ones(kind):
    """Otherwise they would print differently, and could not be written as JSON."""
    default = make(kind)
    for name, value in default.options().items():
        if isinstance(value, int | float):
            made = make(kind, **{name: np.array(value)[()]})
            assert made == default
            assert type(getattr(made, name)) is type(value)
