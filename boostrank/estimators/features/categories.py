"""The values of a text feature: their codes, and their other spellings."""

import math
import re
import unicodedata
from collections import defaultdict
from collections.abc import Sequence
from functools import cached_property
from numbers import Number, Real

import numpy as np

from boostrank.core.tabular.numerals import FEW_CATEGORIES

WHOLE_NUMBER = re.compile(r"(?:\+|(?P<minus>-))?0*(?P<digits>\d+)(?:\.0*)?")
_FRACTION = re.compile(r"[-+]?\d*\.\d+")
_TRUTH_VALUES = {"false": "0", "true": "1"}
_CONVINCING_CODES = 3  # One or two small numbers may be new categories.

# A number as a spreadsheet may show it: 12, -0.5, 1e-05, 1,234.5, $ 3 or 40%.
_CURRENCY = r"[$\xa2-\xa5\u20a0-\u20bf]"
WRITTEN_NUMBER = re.compile(
    rf"[-+]?(?:{_CURRENCY} ?[-+]?)?(?:\d+(?:,\d+)*(?:\.\d*)?|\.\d+)(?:e[-+]\d+)?"
    rf"(?: ?(?:%|{_CURRENCY}))?",
    re.IGNORECASE,
)


def as_text(value: object) -> str:
    """Spell a category. 7, 7.0 and " 7" are one, since files and missing values change types."""
    if isinstance(value, float) and value.is_integer():
        return str(int(value))
    return str(value).strip()


class Vocabulary:
    """Finds the code of each value of one text feature.

    With ``matches_spellings``, a value that is not known takes the code of the one category that
    differs from it only in case or in how a number is written. With ``is_exact``, a value that is
    text has to match letter for letter, spaces included, as it does for a host.
    """

    def __init__(
        self, name: str, categories: Sequence[str], matches_spellings: bool, is_exact: bool = False
    ) -> None:
        self._name = name
        self._categories = categories
        self._matches_spellings = matches_spellings
        self.is_exact = is_exact
        self._code_of = {text: code for code, text in enumerate(categories)}

    def codes(self, values: Sequence[object]) -> list[float]:
        """Return the code of each distinct value, or NaN for a new category."""
        if not self._categories:
            return [np.nan] * len(values)
        codes = [self._code(value) for value in values]
        if all(map(math.isnan, codes)) and self._are_encoded_words(values):
            raise self._code_error(values[0])
        return codes

    def refuse_any_code(self, values: Sequence[object]) -> None:
        """Raise for even one number that could be a code, if the categories are all words.

        `codes` needs several to be sure, since a file's reader makes a number of a new category of
        digits. That does not happen to a dict, and a host refuses such a column.
        """
        if not self._categories or not self._holds_only_words:
            return
        for value in values:
            if not isinstance(value, int | float):
                continue
            if self._could_be_code(value) and math.isnan(self._code(value)):
                raise self._code_error(value)

    def are_codes(self, numbers: Sequence[float]) -> bool:
        """Whether each of these numbers is the code of some category."""
        return all(
            number.is_integer() and 0 <= number < len(self._categories) for number in numbers
        )

    def codes_differ_from_categories(self, codes: Sequence[float]) -> bool:
        """Whether any of these codes would mean something else if it were read as a category."""
        return any(self._categories[int(code)] != as_text(code) for code in codes)

    def new_among(self, values: Sequence[object]) -> list[str]:
        """Return the categories to add for these values, sorted."""
        texts = {self._text(value) for value in values}
        new = set()
        for value in values:
            if self._text(value) in self._code_of:
                continue
            code = self._code(value)
            # Data that uses both spellings may mean two things by them.
            if np.isnan(code) or self._categories[int(code)] in texts:
                new.add(self._text(value))
        return sorted(new)

    def _text(self, value: object) -> str:
        return value if self.is_exact and isinstance(value, str) else as_text(value)

    def _code(self, value: object) -> float:
        """Return a value's code, or NaN for a new category."""
        text = self._text(value)
        if text in self._code_of:
            return self._code_of[text]
        if not self._matches_spellings or (self.is_exact and isinstance(value, str)):
            return np.nan
        is_number = isinstance(value, Number)
        matches = self._by_spelling.get(_plain_spelling(text, is_number), [])
        if len(matches) > 1 and is_number:
            raise ValueError(
                f"Column {self._name!r} holds {value!r}, which could be any of the categories "
                f"{[self._categories[code] for code in matches]}. Read the column as text."
            )
        return matches[0] if len(matches) == 1 else np.nan

    def _are_encoded_words(self, values: Sequence[object]) -> bool:
        """Whether unknown values are an encoding of this column, rather than new categories.

        A new category may be all digits, and a file's reader then makes a number of it.
        """
        numbers = [float(value) for value in values if isinstance(value, Real)]
        if not numbers or len(numbers) < len(values) or not self._holds_only_words:
            return False
        if all(isinstance(value, bool) for value in values):
            return True
        if not all(number.is_integer() for number in numbers):
            return len(numbers) > FEW_CATEGORIES
        could_be_codes = all(map(self._could_be_code, numbers))
        return could_be_codes and len(numbers) >= min(_CONVINCING_CODES, len(self._categories) / 2)

    def _could_be_code(self, number: float) -> bool:
        """Codes count from 0 or from 1, with -1 for a missing value."""
        return -1 <= number <= len(self._categories) and number == int(number)

    def _code_error(self, value: object) -> ValueError:
        return ValueError(
            f"Column {self._name!r} holds {value!r}, but the model was fitted on text such as "
            f"{self._categories[0]!r}. Pass the text itself, not codes or truth values. A category "
            "that is all digits must be text too."
        )

    @cached_property
    def _by_spelling(self) -> dict[str | float, list[int]]:
        """The codes of the categories that have each plain spelling."""
        codes = defaultdict(list)
        for code, text in enumerate(self._categories):
            as_number = _plain_spelling(text, as_number=True)
            as_word = _plain_spelling(text, as_number=False)
            for spelling in {as_number, as_word}:
                codes[spelling].append(code)
        return dict(codes)

    @cached_property
    def _holds_only_words(self) -> bool:
        return not any(WRITTEN_NUMBER.fullmatch(text) for text in self._categories)


def _plain_spelling(text: str, as_number: bool) -> str | float:
    """Return what all the spellings of a category have in common.

    A fraction counts by its value only against a real number, since versions 3.1 and 3.10 differ.
    """
    if whole := WHOLE_NUMBER.fullmatch(text):
        return (whole["minus"] or "") + whole["digits"]
    if as_number and _FRACTION.fullmatch(text):
        return float(text)
    folded = unicodedata.normalize("NFC", text.casefold())
    return _TRUTH_VALUES.get(folded, folded)
