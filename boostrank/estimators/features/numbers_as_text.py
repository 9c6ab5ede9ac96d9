"""Refuse a numeric column that came as text, and would become categories with no order.

Codes made of digits, such as postcodes and item ids, are ordinary categories, and must pass.
"""

import re
from collections.abc import Mapping

from boostrank.core.tabular.numerals import is_missing_mark, numbers_dominate
from boostrank.estimators.features.categories import WHOLE_NUMBER, WRITTEN_NUMBER

_CATCH_ALLS = {"other", "others", "rare"}  # Only categories get pooled under such a word.
_MANY_CATEGORIES = 1000
_PADDED_SHARE = 0.02  # Of the numbers. Fewer with a leading zero are slips.
_STRAY_SHARE = 0.001  # Of the rows.
_SERIAL_DENSITY = 0.9  # Of the whole numbers between the least and the greatest.
_LONG_CODE_DIGITS = 5  # Ages, years and many amounts are all of one shorter length.


def refuse_numbers_as_text(name: str, counts: Mapping[str, int]) -> None:
    """Raise if a text column is more likely a numeric one that was read badly.

    ``counts`` has the number of rows of each category.
    """
    numbers = sorted(text for text in counts if WRITTEN_NUMBER.fullmatch(text))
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
    """Whether the numbers measure something, rather than name it."""
    if len(numbers) <= max(len(words), 1) or _are_padded(numbers):
        return False
    if not numbers_dominate(len(numbers), len(words)):
        return _are_missing_marks(words) and not _are_long_codes(numbers)
    if not _are_whole(numbers):
        return True
    if not words:  # Nothing forced these whole numbers to be text, so someone chose it.
        return False
    return _are_quantities_beside_words(numbers, words, counts)


def _are_quantities_beside_words(
    whole_numbers: list[str], words: list[str], counts: Mapping[str, int]
) -> bool:
    """Decide the doubtful case. The more numbers there are, the more it takes to pass as codes."""
    n_rows = sum(counts.values())
    n_word_rows = sum(counts[word] for word in words)
    words_are_stray = _are_missing_marks(words) or n_word_rows <= max(_STRAY_SHARE * n_rows, 1)
    numbers_recur = n_rows - n_word_rows >= 2 * len(whole_numbers)
    if len(whole_numbers) <= _MANY_CATEGORIES:
        return words_are_stray and not (numbers_recur and _are_long_codes(whole_numbers))
    if words_are_stray or not numbers_recur:
        return True
    are_pooled = any(word.casefold() in _CATCH_ALLS for word in words)
    return not (are_pooled or _are_long_codes(whole_numbers) or _are_serial(whole_numbers))


def _are_missing_marks(words: list[str]) -> bool:
    return bool(words) and all(map(is_missing_mark, words))


def _are_whole(numbers: list[str]) -> bool:
    return all(map(WHOLE_NUMBER.fullmatch, numbers))


def _are_padded(numbers: list[str]) -> bool:
    """Whether they have leading zeros, as only codes do."""
    padded = [text for text in numbers if re.match(r"0\d", text)]
    return len(padded) >= _PADDED_SHARE * len(numbers)


def _are_long_codes(numbers: list[str]) -> bool:
    lengths = {len(text.removesuffix(".0")) for text in numbers}
    return _are_whole(numbers) and len(lengths) == 1 and min(lengths) >= _LONG_CODE_DIGITS


def _are_serial(whole_numbers: list[str]) -> bool:
    """Whether they fill their range, as ids do. A measurement thins out at its ends."""
    values = [float(text) for text in whole_numbers]
    return len(values) >= _SERIAL_DENSITY * (max(values) - min(values))
