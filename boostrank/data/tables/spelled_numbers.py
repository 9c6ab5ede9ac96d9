"""Decide what a column of text holds, and read numbers that are not written the plain way."""

import re
from typing import NamedTuple

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from boostrank.core.tabular.numerals import FEW_CATEGORIES, is_missing_mark, numbers_dominate

_MISSING = ("", "NA", "N/A", "#N/A", "NaN", "NULL", "None", "<NA>", "\\N")
MISSING = sorted({form for word in _MISSING for form in (word, word.lower(), word.upper())})

_CURRENCY = r"[A-Z]{0,2}\p{Sc}|USD|EUR|GBP|CHF|JPY|CNY|INR|CAD|AUD|Rs\.?|kr\.?"
_SHORT_UNITS = "[kmµ]?g|[kcm]?m|m?l|m?s|min|h|lbs?|oz|ft|in|px|[kKMGT]B|[kMG]?Hz|k?W|°[CF]?"
_SCALES = "[kKMB]|bn"  # As in 750K.
# An amount is a number with any currency or unit, such as -$1,250.50, 12 kg or 40%.
_AMOUNT = (
    rf"^(?P<sign>[-+]?)(?P<before>{_CURRENCY})? ?(?P<late_sign>-?)"
    r"(?P<digits>[.,]?\d(?:[\d.,' ]*\d)?\.?)(?P<exponent>[eE][-+]?\d+)?"
    rf"(?P<after> ?(?:%|{_CURRENCY}|{_SHORT_UNITS}|{_SCALES})| [\pL/²]+)?$"
)
_OTHER_MARK = {".": ",", ",": "."}
_MONTH = r"(?i:jan|feb|mar|apr|may|jun|jul|aug|sep|oct|nov|dec)[a-z]*\.?"
_DAY = (
    r"\d{4}[-/.]\d\d?[-/.]\d\d?|\d\d?[-/.]\d\d?[-/.]\d{4}|\d\d?/\d\d?/\d\d|\d\d[-.]\d\d[-.]\d\d"
    rf"|\d\d?[- ]{_MONTH}[- ,]+\d{{2,4}}|{_MONTH} \d\d?,? \d{{4}}"
)
_TIME = r"(?:-?\d+ days?,? \+?)?\d\d?:\d\d:\d\d.*"  # With days, it is a timedelta.
_DATE = rf"(?:\pL+,? )?(?:{_DAY})(?:(?:T|,? )\d.*)?|{_TIME}"
_PLURAL = re.compile(r"(?<=ch)es$|(?<=[A-Za-z][a-z])s$")  # Of inches and days, but not ms.
_TRIAL_CELLS = 256
_EARLIEST_YEAR = 1800
_LATEST_YEAR = 2100


class Notation(NamedTuple):
    """A file's decimal mark. Once the user has stated it, the other mark separates thousands."""

    mark: str = "."
    separator: str | None = None  # Of the cells. It is empty for Parquet.
    is_stated: bool = False
    is_proven: bool = False  # Whether some cells could have no other mark.
    is_recalled: bool = False  # Whether only the model's training file settled it.


class TextColumn:
    """A column of text. All the work is done on its distinct values."""

    def __init__(self, cells: pa.Array) -> None:
        encoded = pc.dictionary_encode(pc.fill_null(cells, ""))
        self._codes = encoded.indices.to_numpy()
        self._written = encoded.dictionary
        self._counts = np.bincount(self._codes, minlength=len(self._written))
        self._text = _tidied(self._written)
        self._is_filled = ~_as_mask(pc.is_in(self._text, pa.array(MISSING)))
        self._is_infinite = _matches(self._text, r"[-+]?(?i:inf|infinity)")
        self._parts = pc.extract_regex(self._text, _AMOUNT)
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
        only_placeholders = all(
            _is_placeholder(word.as_py()) for word in self._text.filter(is_word)
        )
        may_be_codes = is_declared_text or (n_words > 1 and not only_placeholders)
        if may_be_codes and are_codes(self._text.filter(self._is_amount)):
            return False
        units = self._units(self._is_amount)
        if n_amounts <= FEW_CATEGORIES and _matches(pa.array(units), r".*\pL").any():
            return len(units) == 1 and only_placeholders  # Not "512 GB" beside "1 TB".
        if only_placeholders or self._mostly(self._is_amount):
            return True
        return numbers_dominate(n_amounts, n_words)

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
        may_be_grouped = notation.is_stated or self.proven_mark() == mark
        is_number = self._fits(mark, grouped=may_be_grouped)
        self._refuse_other_cells(is_number, mark, where, advice)
        unit = self._shared_unit(where, advice)

        ungrouped = pc.replace_substring_regex(self._digits, f"[{_OTHER_MARK[mark]}' ]", "")
        with_point = pc.replace_substring(ungrouped, ",", ".")
        plain = pc.binary_join_element_wise(with_point, self._part("exponent"), "")
        values = np.where(self._is_infinite, np.inf, np.nan)
        values[is_number] = pc.cast(plain.filter(is_number), pa.float64()).to_numpy()
        is_negative = _matches(self._text, r"-.*|[^\d]*-[.,]?\d.*")  # As in -$5, or $-5.
        values[is_negative] *= -1
        return values[self._codes], unit

    def _refuse_other_cells(
        self, is_number: np.ndarray, mark: str, where: str, advice: str
    ) -> None:
        """Raise for the first row that is neither a number nor missing."""
        is_stray = self._is_filled & ~is_number & ~self._is_infinite
        if not is_stray.any():
            return
        row = is_stray[self._codes].argmax()
        code = self._codes[row]
        cell = self._written[code].as_py()
        if self._fits(mark, grouped=True)[code]:
            raise ValueError(
                f"{where} has {cell!r} in data row {row + 1}, which may have a decimal mark or "
                f"a thousands separator. If it separates thousands, pass --decimal {mark!r}. "
                "If not, write the whole file with one decimal mark."
            )
        if self._is_amount[code]:
            advice = "State the decimal mark with --decimal, and use only that one."
        raise ValueError(
            f"{where} must hold numbers, but data row {row + 1} has {cell!r}. {advice}"
        )

    def _shared_unit(self, where: str, advice: str) -> str:
        """Return the amounts' unit, or an empty string. Raise if they are not all on one scale."""
        units = [unit for unit in self._units(self._is_amount) if unit]
        if len(units) > 1:
            raise ValueError(f"{where} mixes the units {units[0]!r} and {units[1]!r}. {advice}")
        if not units:
            return ""
        (unit,) = units
        # Beside 80% or 150 cm, a bare 0.8 may be on another scale. A price or a zero is not.
        if not _matches(pa.array([unit]), _CURRENCY).item():
            is_zero = _matches(self._digits, "[0.,]+")
            if "" in self._units(self._is_amount & ~is_zero):
                raise ValueError(
                    f"{where} mixes numbers in {unit!r} with bare ones, which may be on "
                    f"another scale. {advice}"
                )
        return unit

    def _part(self, name: str) -> pa.Array:
        """Return one named group of `_AMOUNT` for each distinct cell."""
        return pc.fill_null(pc.struct_field(self._parts, name), "")

    def _fits(self, mark: str, grouped: bool) -> np.ndarray:
        """Mark the cells that are numbers with this decimal mark.

        ``grouped`` lets the other mark separate thousands.
        """
        separators = "' " + (_OTHER_MARK[mark] if grouped else "")
        thousands = rf"[1-9]\d{{0,2}}(?:[{separators}]\d{{2,3}})*[{separators}]\d{{3}}"
        return _matches(self._digits, rf"(?:\d+|{thousands})(?:[{mark}]\d*)?|[{mark}]\d+")

    def _units(self, chosen: np.ndarray) -> list[str]:
        units = pc.binary_join_element_wise(self._part("before"), self._part("after"), "")
        written = pc.unique(pc.utf8_trim_whitespace(units.filter(chosen))).to_pylist()
        return list(dict.fromkeys(map(singular_unit, written)))

    def _mostly(self, chosen: np.ndarray) -> bool:
        """Whether over half of the filled rows hold one of the chosen distinct cells."""
        return bool(self._counts[chosen].sum() > self._counts[self._is_filled].sum() / 2)


def are_codes(numerals: pa.Array) -> bool:
    """Whether the numerals look like postcodes: padded with zeros, or all of one length."""
    if not pc.all(pc.ascii_is_decimal(numerals)).as_py():
        return False
    lengths = pc.binary_length(numerals).to_numpy()
    if (_as_mask(pc.starts_with(numerals, "0")) & (lengths > 1)).any():
        return True
    if lengths.min() < 3 or lengths.min() < lengths.max():
        return False
    values = pc.cast(numerals, pa.float64()).to_numpy()
    return bool(values.min() < _EARLIEST_YEAR or values.max() > _LATEST_YEAR)


def as_floats(cells: pa.Array) -> pa.Array | None:
    """Return the cells as float64, or None if Arrow cannot parse one of them."""
    try:
        cells[:_TRIAL_CELLS].cast(pa.float64())  # A cast is slow to fail on many cells.
        return cells.cast(pa.float64())
    except pa.ArrowInvalid:
        return None


def may_hold(cells: pa.Array, characters: bytes) -> bool:
    """Search all of a column's text at once, which is much quicker than cell by cell."""
    text = cells.buffers()[2].to_pybytes()
    return any(character in text for character in characters)


def _is_placeholder(word: str) -> bool:
    return is_missing_mark(word) or word.lower() == "missing"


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
    return _as_mask(pc.match_substring_regex(cells, f"^(?:{pattern})$"))


def _as_mask(flags: pa.Array) -> np.ndarray:
    return flags.to_numpy(zero_copy_only=False)


def singular_unit(unit: str) -> str:
    """Return the form in which units are compared, so that "1 day" goes with "2 days"."""
    return _PLURAL.sub("", unit)
