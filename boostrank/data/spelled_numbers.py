"""Decide what a column of text holds, and read numbers that are not written the plain way."""

from collections import Counter
from collections.abc import Iterable
from typing import NamedTuple

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

_MISSING = ("", "NA", "N/A", "#N/A", "NaN", "NULL", "None", "<NA>", "\\N")
MISSING = sorted({form for word in _MISSING for form in (word, word.lower(), word.upper())})

_CURRENCY = r"[A-Z]{0,2}\p{Sc}|USD|EUR|GBP|CHF|JPY|CNY|INR|CAD|AUD|Rs\.?|kr\.?"
_SHORT_UNITS = "[kmµ]?g|[kcm]?m|m?l|m?s|min|h|lbs?|oz|ft|in|px|[kKMGT]B|[kMG]?Hz|k?W|°[CF]?"
_AMOUNT = (
    rf"^(?P<sign>[-+]?)(?P<before>{_CURRENCY})? ?(?P<late_sign>-?)"
    r"(?P<digits>[.,]?\d(?:[\d.,' ]*\d)?\.?)(?P<exponent>[eE][-+]?\d+)?"
    rf"(?P<after> ?(?:%|{_CURRENCY}|{_SHORT_UNITS})| [\pL/²]+)?$"
)
_OTHER_MARK = {".": ",", ",": "."}
_MONTH = r"(?i:jan|feb|mar|apr|may|jun|jul|aug|sep|oct|nov|dec)[a-z]*\.?"
_DAY = (
    r"\d{4}[-/.]\d\d?[-/.]\d\d?|\d\d?[-/.]\d\d?[-/.]\d{4}|\d\d?/\d\d?/\d\d|\d\d[-.]\d\d[-.]\d\d"
    rf"|\d\d?[- ]{_MONTH}[- ,]+\d{{2,4}}|{_MONTH} \d\d?,? \d{{4}}"
)
_DATE = rf"(?:\pL+,? )?(?:{_DAY})(?:(?:T|,? )\d.*)?|\d\d?:\d\d:\d\d.*"
_PLACEHOLDER = r"[^\pL\d]+|#.*[!?]|(?i:missing)"
_FEW_CATEGORIES = 20
_YEARS = (1800, 2100)


class AmbiguousMarkError(ValueError):
    """The cells that were seen do not tell a decimal mark from a thousands separator."""


class Notation(NamedTuple):
    """A file's decimal mark. Once the user has stated it, the other mark separates thousands."""

    mark: str = "."
    is_stated: bool = False


class TextColumn:
    """A column of text. All the work is done on its distinct values."""

    def __init__(self, cells: pa.Array) -> None:
        encoded = pc.dictionary_encode(pc.fill_null(cells, ""))
        self._codes = encoded.indices.to_numpy()
        self._written = encoded.dictionary
        self._counts = np.bincount(self._codes, minlength=len(self._written))
        text = _tidied(self._written)
        self._text = text
        self._is_filled = ~_flags(pc.is_in(text, pa.array(MISSING)))
        self._is_infinite = _matches(text, r"[-+]?(?i:inf|infinity)")
        self._parts = pc.extract_regex(text, _AMOUNT)
        self._digits = self._part("digits")
        self._is_amount = self._fits(".", grouped=True) | self._fits(",", grouped=True)

    def holds_dates(self) -> bool:
        """Whether most cells are dates or times."""
        return self._mostly(_matches(self._text, _DATE))

    def holds_numbers(self, is_declared_text: bool = False) -> bool:
        """Whether the column is meant as numbers, even if some cells are not.

        ``is_declared_text`` says that the file itself stores the column as text.
        """
        is_word = self._is_filled & ~self._is_amount & ~self._is_infinite
        n_amounts = self._is_amount.sum()
        n_words = is_word.sum()
        if not n_amounts:
            return not n_words
        only_placeholders = _matches(self._text, _PLACEHOLDER)[is_word].all()
        if self._are_codes() and (is_declared_text or (n_words > 1 and not only_placeholders)):
            return False
        units = self._units()
        if n_amounts <= _FEW_CATEGORIES and _matches(pa.array(units), r".*\pL").any():
            return len(units) == 1 and only_placeholders  # Not "512 GB" beside "1 TB".
        if only_placeholders or self._mostly(self._is_amount):
            return True
        return n_amounts > max(_FEW_CATEGORIES, 9 * n_words)

    def proven_mark(self) -> str | None:
        """Return the decimal mark that most of the cells which leave no doubt have."""
        with_point = self._fits(".", grouped=True)
        with_comma = self._fits(",", grouped=True)
        points = self._counts[with_point & ~with_comma].sum()
        commas = self._counts[with_comma & ~with_point].sum()
        if not points and not commas:
            return None
        return "," if commas > points else "."

    def doubtful_cell(self, mark: str) -> str | None:
        """Return a cell such as 1,250, in which this mark may separate thousands."""
        doubtful = _matches(self._digits, rf"[1-9]\d{{0,2}}[{mark}]\d{{3}}")
        return self._written[doubtful.argmax()].as_py() if doubtful.any() else None

    def mixes_formats(self) -> bool:
        """Whether a cell such as 950 stands beside one such as 12.000, as no decimals would."""
        is_padded = _matches(self._digits, r"\d+\.\d\d0")
        return bool(is_padded.any() and _matches(self._digits, r"[1-9]\d*").any())

    def numbers(self, notation: Notation, where: str, advice: str) -> tuple[np.ndarray, str]:
        """Return each row's number, and the unit that they share. Raise for any other cell."""
        mark = notation.mark
        is_number = self._fits(mark, grouped=notation.is_stated or self.proven_mark() == mark)
        is_stray = self._is_filled & ~is_number & ~self._is_infinite
        if is_stray.any():
            row = is_stray[self._codes].argmax()
            cell = self._written[self._codes[row]].as_py()
            if self._is_amount[self._codes[row]]:
                advice = "State the decimal mark with --decimal, and use only that one."
            raise ValueError(
                f"{where} must hold numbers, but data row {row + 1} has {cell!r}. {advice}"
            )
        units = [unit for unit in self._units() if unit]
        if len(units) > 1:
            raise ValueError(f"{where} mixes the units {units[0]!r} and {units[1]!r}. {advice}")
        digits = pc.replace_substring_regex(self._digits, f"[{_OTHER_MARK[mark]}' ]", "")
        plain = pc.binary_join_element_wise(
            pc.replace_substring(digits, ",", "."), self._part("exponent"), ""
        )
        values = np.where(self._is_infinite, np.inf, np.nan)
        values[is_number] = pc.cast(plain.filter(is_number), pa.float64()).to_numpy()
        values[_matches(self._text, r"-.*|[^\d]*-[.,]?\d.*")] *= -1
        return values[self._codes], "".join(units)

    def _part(self, name: str) -> pa.Array:
        return pc.fill_null(pc.struct_field(self._parts, name), "")

    def _fits(self, mark: str, grouped: bool) -> np.ndarray:
        """Mark the cells that are numbers with this decimal mark."""
        separators = "' " + (_OTHER_MARK[mark] if grouped else "")
        thousands = rf"[1-9]\d{{0,2}}(?:[{separators}]\d{{2,3}})*[{separators}]\d{{3}}"
        return _matches(self._digits, rf"(?:\d+|{thousands})(?:[{mark}]\d*)?|[{mark}]\d+")

    def _units(self) -> list[str]:
        units = pc.binary_join_element_wise(self._part("before"), self._part("after"), "")
        return pc.unique(pc.utf8_trim_whitespace(units.filter(self._is_amount))).to_pylist()

    def _are_codes(self) -> bool:
        """Whether the numerals look like postcodes: padded with zeros, or all of one length."""
        numerals = self._text.filter(self._is_amount)
        if not _matches(numerals, r"\d+").all():
            return False
        if _matches(numerals, r"0\d+").any():
            return True
        lengths = pc.unique(pc.utf8_length(numerals)).to_pylist()
        values = pc.cast(numerals, pa.float64()).to_numpy()
        are_years = _YEARS[0] <= values.min() and values.max() <= _YEARS[1]
        return len(lengths) == 1 and lengths[0] >= 3 and not are_years

    def _mostly(self, chosen: np.ndarray) -> bool:
        return bool(self._counts[chosen].sum() > self._counts[self._is_filled].sum() / 2)


def decimal_mark(
    columns: Iterable[tuple[str, pa.Array]], suspects: str, usual: str | None, source: object
) -> str | None:
    """Return the mark that most columns prove, or ``usual``, or None if no cell has a mark.

    ``suspects`` are the marks that may separate thousands in this kind of file. If a cell has one,
    and neither the other cells nor ``usual`` settle the matter, this raises.
    """
    votes: Counter[str] = Counter()
    doubt = None
    for name, cells in columns:
        if not pc.any(pc.match_substring_regex(cells, "[.,]")).as_py():
            continue
        column = TextColumn(cells)
        if not column.holds_numbers():
            continue
        if mark := column.proven_mark():
            votes[mark] += 1
            if votes[mark] >= 3:  # A column that disagrees is reported when it is read.
                break
        for suspect in ",." if column.mixes_formats() else suspects:
            if cell := column.doubtful_cell(suspect):
                doubt = f"{cell!r} in column {name!r}"
    if votes:
        return votes.most_common(1)[0][0]
    if doubt and not usual:
        raise AmbiguousMarkError(
            f"{source}: {doubt} may have a decimal mark or a thousands separator. "
            "Pass --decimal , or --decimal ."
        )
    return usual if doubt else None


def _tidied(cells: pa.Array) -> pa.Array:
    """Undo a spreadsheet's typography: its minus sign, spaces, brackets and truth values."""
    cells = pc.utf8_trim_whitespace(cells.cast(pa.string()))
    for pattern, plain in (
        ("\N{MINUS SIGN}", "-"),
        ("[\N{NO-BREAK SPACE}\N{NARROW NO-BREAK SPACE}]", " "),
        ("\N{RIGHT SINGLE QUOTATION MARK}", "'"),
        (r"^\((\p{Sc}?[\d.,]+)\)$", r"-\1"),
        (r"^(\d+[.,]\d+)-$", r"-\1"),
        ("^(?i:true)$", "1"),
        ("^(?i:false)$", "0"),
        ("^(?i:null|none|nan|n/?a)$", ""),
    ):
        cells = pc.replace_substring_regex(cells, pattern, plain)
    return cells


def _matches(cells: pa.Array, pattern: str) -> np.ndarray:
    return _flags(pc.match_substring_regex(cells, f"^(?:{pattern})$"))


def _flags(flags: pa.Array) -> np.ndarray:
    return flags.to_numpy(zero_copy_only=False)
