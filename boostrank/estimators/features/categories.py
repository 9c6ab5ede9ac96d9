"""The values of a text feature: their codes, their other spellings, and numbers posing as text."""

import re
import unicodedata
from collections import defaultdict
from collections.abc import Mapping, Sequence
from functools import cached_property
from numbers import Number, Real

import numpy as np

_WHOLE_NUMBER = re.compile(r"(?:\+|(-))?0*(\d+)(?:\.0*)?")
_FRACTION = re.compile(r"[-+]?\d*\.\d+")
_TRUTH_VALUES = {"false": "0", "true": "1"}

# A number as a spreadsheet may show it: 12, -0.5, 1e-05, 1,234.5, $ 3 or 40%.
_CURRENCY = r"[$\xa2-\xa5\u20a0-\u20bf]"
_NUMBER = re.compile(
    rf"[-+]?(?:{_CURRENCY} ?[-+]?)?(?:\d+(?:,\d+)*(?:\.\d*)?|\.\d+)(?:e[-+]\d+)?"
    rf"(?: ?(?:%|{_CURRENCY}))?",
    re.IGNORECASE,
)
# What files and spreadsheets put where a number is missing: ?, -, \N, #N/A or #DIV/0!.
_MISSING_MARK = re.compile(r"\W+|\\N|#.*[!?]|#N/A", re.IGNORECASE)
_CATCH_ALLS = {"other", "others", "rare"}  # Only categories get pooled under such a word.
_FEW_CATEGORIES = 20
_MANY_CATEGORIES = 1000
_MOSTLY = 0.9
_PADDED_SHARE = 0.02  # Of the numbers. Fewer with a leading zero are slips.
_STRAY_SHARE = 0.001  # Of the rows.
_LONG_CODE = 5  # Digits. Ages, years and many amounts are all of one shorter length.


def as_text(value: object) -> str:
    """Spell a category. 7, 7.0 and " 7" are one, since files and missing values change types."""
    if isinstance(value, float) and value.is_integer():
        return str(int(value))
    return str(value).strip()


class Vocabulary:
    """Finds the code of each value of one text feature.

    With ``matches_spellings``, a value that is not known takes the code of the one category that
    differs from it only in case or in how a number is written.
    """

    def __init__(self, name: str, categories: Sequence[str], matches_spellings: bool) -> None:
        self._name = name
        self._categories = categories
        self._matches_spellings = matches_spellings
        self._exact = {text: code for code, text in enumerate(categories)}

    def codes(self, values: Sequence[object]) -> list[float]:
        """Return the code of each distinct value, or NaN for a new category."""
        codes = [self._code(value) for value in values]
        if np.isnan(codes).all() and self._stand_for_words(values):
            raise ValueError(
                f"Column {self._name!r} holds {values[0]!r}, but the model was fitted on text such "
                f"as {self._categories[0]!r}. Pass the text itself, not codes or truth values."
            )
        return codes

    def has_codes(self, numbers: Sequence[float]) -> bool:
        """Whether each of these numbers is the code of some category."""
        return all(
            number.is_integer() and 0 <= number < len(self._categories) for number in numbers
        )

    def differ_as_codes(self, codes: Sequence[float]) -> bool:
        """Whether any of these codes would mean something else if it were read as a category."""
        return any(self._categories[int(code)] != as_text(code) for code in codes)

    def new_among(self, values: Sequence[object]) -> list[str]:
        """Return the categories to add for these values, sorted."""
        texts = {as_text(value) for value in values}
        new = set()
        for value in values:
            if as_text(value) in self._exact:
                continue
            code = self._code(value)
            # Data that uses both spellings may mean two things by them.
            if np.isnan(code) or self._categories[int(code)] in texts:
                new.add(as_text(value))
        return sorted(new)

    def _code(self, value: object) -> float:
        text = as_text(value)
        if text in self._exact:
            return self._exact[text]
        if not self._matches_spellings:
            return np.nan
        is_number = isinstance(value, Number)
        matches = self._by_spelling.get(_plain_spelling(text, is_number), [])
        if len(matches) > 1 and is_number:
            raise ValueError(
                f"Column {self._name!r} holds {value!r}, which could be any of the categories "
                f"{[self._categories[code] for code in matches]}. Read the column as text."
            )
        return matches[0] if len(matches) == 1 else np.nan

    def _stand_for_words(self, values: Sequence[object]) -> bool:
        """Whether unknown values are an encoding of this column, rather than new categories.

        A new category may be all digits, and a file's reader then makes a number of it.
        """
        numbers = [float(value) for value in values if isinstance(value, Real)]
        if not numbers or len(numbers) < len(values) or not self._holds_only_words:
            return False
        if all(isinstance(value, bool) for value in values):
            return True
        if not all(number.is_integer() for number in numbers):
            return len(numbers) > _FEW_CATEGORIES
        # Codes count from 0 or from 1, with -1 for a missing value.
        n_known = len(self._categories)
        could_be_codes = min(numbers) >= -1 and max(numbers) <= n_known
        return could_be_codes and len(numbers) >= min(3, n_known / 2)

    @cached_property
    def _by_spelling(self) -> dict[str | float, list[int]]:
        codes = defaultdict(list)
        for code, text in enumerate(self._categories):
            for spelling in {_plain_spelling(text, True), _plain_spelling(text, False)}:
                codes[spelling].append(code)
        return dict(codes)

    @cached_property
    def _holds_only_words(self) -> bool:
        if not self._categories:
            return False
        return not any(_NUMBER.fullmatch(text) for text in self._categories)


def _plain_spelling(text: str, as_number: bool) -> str | float:
    """Return what all the spellings of a category have in common.

    A fraction counts by its value only against a real number, since versions 3.1 and 3.10 differ.
    """
    if whole := _WHOLE_NUMBER.fullmatch(text):
        sign, digits = whole.groups("")
        return sign + digits
    if as_number and _FRACTION.fullmatch(text):
        return float(text)
    folded = unicodedata.normalize("NFC", text.casefold())
    return _TRUTH_VALUES.get(folded, folded)


def refuse_numbers_as_text(name: str, counts: Mapping[str, int]) -> None:
    """Raise if a text column is more likely a numeric one that was read badly.

    ``counts`` has the number of rows of each category. Codes made of digits, such as postcodes and
    item ids, are ordinary categories and pass.
    """
    numbers = sorted(text for text in counts if _NUMBER.fullmatch(text))
    words = sorted(counts.keys() - numbers)
    if not _are_quantities(numbers, words, counts):
        return
    if words:
        cause = f"holds numbers, but also {words[0]!r}"
    else:
        cause = f"holds numbers written as text, such as {numbers[0]!r}"
    raise ValueError(
        f"Column {name!r} {cause}, so it would become {len(counts):,} categories with no "
        'order. Convert it to numbers, as with pandas.to_numeric(column, errors="coerce"). If they '
        'are categories, say so with astype("category"), or --text on the command line.'
    )


def _are_quantities(numbers: list[str], words: list[str], counts: Mapping[str, int]) -> bool:
    if len(numbers) <= max(len(words), 1):
        return False
    n_padded = sum(1 for text in numbers if re.match(r"0\d", text))
    if n_padded >= _PADDED_SHARE * len(numbers):  # Only codes have leading zeros.
        return False
    only_marks = bool(words) and all(_MISSING_MARK.fullmatch(word) for word in words)
    if len(numbers) <= _FEW_CATEGORIES or len(numbers) < _MOSTLY * len(counts):
        return only_marks and not _are_long_codes(numbers)
    if not all(_WHOLE_NUMBER.fullmatch(text) for text in numbers):
        return True
    if not words:  # Nothing forced these whole numbers to be text, so someone chose it.
        return False

    # What is left are whole numbers beside a word. The more of them, the more it takes to pass.
    n_rows = sum(counts.values())
    n_word_rows = sum(counts[word] for word in words)
    are_stray = only_marks or n_word_rows <= max(_STRAY_SHARE * n_rows, 1)
    numbers_recur = n_rows - n_word_rows >= 2 * len(numbers)
    if len(numbers) <= _MANY_CATEGORIES:
        return are_stray and not (numbers_recur and _are_long_codes(numbers))
    if are_stray or not numbers_recur:
        return True
    are_pooled = any(word.casefold() in _CATCH_ALLS for word in words)
    return not (are_pooled or _are_long_codes(numbers) or _are_serial(numbers))


def _are_long_codes(numbers: list[str]) -> bool:
    lengths = {len(text.removesuffix(".0")) for text in numbers}
    are_whole = all(_WHOLE_NUMBER.fullmatch(text) for text in numbers)
    return are_whole and len(lengths) == 1 and min(lengths) >= _LONG_CODE


def _are_serial(numbers: list[str]) -> bool:
    """Whether whole numbers fill their range, as ids do. A measurement thins out at its ends."""
    values = [float(text) for text in numbers]
    return len(values) >= _MOSTLY * (max(values) - min(values))
