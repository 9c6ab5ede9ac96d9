"""Signs that a column of text is meant as numbers, although some of its values are words."""

import re

FEW_CATEGORIES = 20  # So few distinct numbers may well be categories, such as sizes.
_NUMBERS_PER_WORD = 9
_MISSING_MARK = re.compile(r"[\W_]+|\\N|#.*[!?]|#N/A", re.IGNORECASE)


def is_missing_mark(text: str) -> bool:
    r"""Whether this is what files put where a number is missing: ?, -, \N, #N/A or #DIV/0!."""
    return _MISSING_MARK.fullmatch(text) is not None


def numbers_dominate(n_numbers: int, n_words: int) -> bool:
    """Whether a column has many distinct numbers, and few distinct words beside them."""
    return n_numbers > FEW_CATEGORIES and n_numbers >= _NUMBERS_PER_WORD * n_words
