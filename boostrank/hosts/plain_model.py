"""What a host tells of a model that it trained without boostrank."""

from abc import ABC, abstractmethod
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from typing import NamedTuple, TypeAlias

from boostrank.forest.checks import DamagedModelError, reading_fields
from boostrank.hosts.contract import TreeModel

Category: TypeAlias = str | int | float | bool
# By feature, the categories in the order of their codes. None says that a column holds the codes.
GivenCategories: TypeAlias = Mapping[int, list[Category] | None]

HOW_TO_GIVE_CATEGORIES = (
    "Give the categories in their order in training, as in Ranker.from_booster(model, "
    "categories={name: train[name].cat.categories})."
)


class Categories(NamedTuple):
    """How a model's features came to be codes, and how its trees read them."""

    lists: dict[int, list[Category]]  # By feature, the category that each code stands for.
    n_codes: dict[int, int]  # Of each feature that the trees split by sets of codes.


class PlainModel(ABC):
    """A copy of a user's model, with what the host knows of its input.

    Attributes
    ----------
    backend : str
        The host.
    model : TreeModel
        The rounds that the user's model predicts with. Nothing transforms their raw scores.
    n_features : int
        The number of columns that it takes.
    names : list of str or None
        Their names, unless the host only numbered them.
    objective : str or None
        The host's name for the objective, unless it was the user's own.
    gives_log_odds : bool
        Whether the sigmoid of a raw score is the host's probability.
    learned_float64 : bool
        Whether it shows signs of training values that float32 cannot hold.
    missing_value : float or None
        The number that the user's model takes for a missing value, if any.
    """

    backend: str
    model: TreeModel
    n_features: int
    names: list[str] | None
    objective: str | None
    gives_log_odds: bool
    learned_float64: bool = False
    missing_value: float | None = None

    @abstractmethod
    def categories(self, given: GivenCategories, names: list[str]) -> Categories:
        """Join the stored categories and the given ones. ``names`` are for the errors."""

    def too_fine(self) -> list[int]:
        """Return the features in which rounding to float32 would move rows across thresholds."""
        return []


def several_outputs_error(n_outputs: int) -> ValueError:
    """Return the error for a multiclass or multi-output model."""
    return ValueError(
        f"The model is multiclass or has several targets. It gives each row {n_outputs} scores, "
        "and a ranker needs one. To rank by the expected grade, fit Ranker('multiclass')."
    )


def mismatch_error(name: str) -> ValueError:
    """Return the error for given categories that contradict the model's own."""
    return ValueError(
        f"The categories given for {name!r} are not those that the model has stored. "
        f"{HOW_TO_GIVE_CATEGORIES}"
    )


def damage_error(source: str, cause: str) -> ValueError:
    """Return the error for a model file that must not reach a host's parser, which could crash."""
    return ValueError(f"{source} is cut short or damaged: {cause}. Copy it again, as binary.")


@contextmanager
def checking(source: str) -> Iterator[None]:
    """Name the file in the error for any damage that reading its fields brings to light."""
    try:
        with reading_fields():
            yield
    except DamagedModelError as error:
        raise damage_error(source, error.cause) from None


def check_codes_are_listed(name: str, n_codes: int, categories: list[Category]) -> None:
    """Raise if the trees use a code that the given categories do not reach."""
    if n_codes > len(categories):
        raise ValueError(
            f"The model knows at least {n_codes} categories of {name!r}, but categories= lists "
            f"{len(categories)}. {HOW_TO_GIVE_CATEGORIES}"
        )
