"""When a column's unit differs from the one that a model was trained on."""

import pytest

from boostrank.data.reading_record import _units_conflict


@pytest.mark.parametrize(
    ("unit", "other", "conflicts"),
    [("second", "seconds", False), ("second", "days", True), ("m", "ms", True)],
)
def test_only_the_plural_of_a_unit_is_the_same_unit(unit, other, conflicts):
    assert _units_conflict(unit, other) is conflicts
    assert _units_conflict(other, unit) is conflicts
