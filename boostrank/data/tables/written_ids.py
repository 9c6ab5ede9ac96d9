"""Refuse ids that are only what a database or a spreadsheet left in place of one."""

import re
from collections.abc import Sequence

_PLACEHOLDER = re.compile(r"NULL|\\N|#?N/A|<NA>|#(REF|VALUE|NUM|DIV/0|NULL)!|#NAME\?")
_MAYBE_A_WORD = re.compile(r"null|none|nan|n/?a", re.IGNORECASE)
_ROUNDED = re.compile(r"\d(\.\d{1,14})?[eE]\+\d\d")


def refuse_lost_ids(ids: Sequence[str], where: str, has_nulls: bool = False) -> None:
    """Raise if one of these distinct ids would join rows that have nothing in common.

    ``has_nulls`` says that the file's format has its own mark for a missing value.
    """
    for name in ids:
        # Where ids are search terms or countries, "none" and "NA" are as good as any.
        is_stray_word = not has_nulls and _MAYBE_A_WORD.fullmatch(name) and _are_codes(ids)
        if _PLACEHOLDER.fullmatch(name) or is_stray_word:
            raise ValueError(
                f"{where} has the id {name!r}, which marks a missing value. Fill it in or drop "
                "those rows. If it is a real id, rename it."
            )
        if _ROUNDED.fullmatch(name):
            raise ValueError(
                f"{where} has the id {name!r}, which was rounded, so different ids may have "
                "merged. Export the ids as text."
            )


def _are_codes(ids: Sequence[str]) -> bool:
    """Whether at least half of the ids have a digit."""
    with_digit = [name for name in ids if re.search(r"\d", name)]
    return len(with_digit) >= len(ids) / 2
