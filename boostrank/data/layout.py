"""What is known about a file before it is read."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field

# The roles that a column can have, and the names by which each is found without being asked for.
USUAL_NAMES = {
    "qid": ("qid", "query_id"),
    "label": ("label", "grade", "relevance"),
    "position": ("position",),
    "weight": (),
    "fold": ("fold",),
    "groups": (),
    "time": (),
    "row_id": (),
}


@dataclass(frozen=True)
class Remembered:
    """How models' training files were read. It applies where the user and the file do not say."""

    roles: Mapping[str, Sequence[str]] = field(default_factory=dict)  # A name from each model.
    decimal: str | None = None  # The mark that --decimal gave in training.
    columns: Sequence[str] = ()  # The names given to the columns of a file with no header.
    found_decimal: str | None = None  # The mark that the training file's cells proved.
    separator: str | None = None  # Between the training file's cells.
    place_columns: Sequence[str] = ()  # Labels that held places. Those of LETOR text are named "".

    @property
    def mark(self) -> str | None:
        """The training file's decimal mark."""
        return self.decimal or self.found_decimal


@dataclass(frozen=True)
class Layout:
    """What the user said about a file. ``roles`` maps qid, label and the like to columns."""

    roles: dict[str, str] = field(default_factory=dict)
    features: Sequence[str] | None = None
    exclude: Sequence[str] = ()
    include: Sequence[str] = ()  # Features that would be left out, or refused, by default.
    text: Sequence[str] = ()
    keep: Sequence[str] = ()  # Columns to return exactly as they are written.
    # Further columns of numbers to return, such as live scores, each with advice if it is absent.
    measures: Mapping[str, str] = field(default_factory=dict)
    places: bool | None = None  # Whether the labels are finishing places, if the user said.
    decimal: str | None = None
    zero_based: bool | None = None
    header: bool | None = None
    column_description: str | None = None
    n_jobs: int | None = None
    # The rest comes from a model.
    is_for_model: bool = False  # Whether ``features`` are a model's, and so never column numbers.
    numbers: Sequence[str] = ()  # Features that cannot be text.
    float64: Sequence[str] | bool = ()  # Features that float32 will not do for, or True for all.
    trusted: Sequence[str] | bool = False  # Features that may follow the labels, or True for all.
    remembered: Remembered = Remembered()
    is_format_1: bool = False  # Such a model's files were read less strictly.

    def holds_places(self, label_column: str = "") -> bool | None:
        """Whether these labels are finishing places, or None if no user or model has said."""
        remembered = map(str.casefold, self.remembered.place_columns)
        if self.places is None and label_column.casefold() in remembered:
            return True
        return self.places
