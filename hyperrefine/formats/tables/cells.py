"""Inferring a column's type from the text of its cells."""

import re
import unicodedata
from collections.abc import Callable, Collection, Iterable, Sequence

import numpy as np

from hyperrefine.formats.tables.table import Column, Fault, Kind
from hyperrefine.numerics.arithmetic import Floats, Mask

BOOLEANS = {"false": False, "true": True}
# So few levels may be categories even in a table that has hardly more rows.
FEW_LEVELS = 10

_NUMBER = re.compile(r"[-+−]?([0-9]+([.,][0-9]+|\.)?|[.,][0-9]+)([eE][-+−]?[0-9]+)?")
_THOUSANDS = re.compile(r"[-+−]?[1-9]\d{0,2}[.,]\d{3}")
_WHOLE = re.compile(r"[-+−]?((0|[1-9][0-9]*)([.,]0*)?|[0-9]\.[0-9]+[eE][-+][0-9]+)")
# How R, pandas, databases and spreadsheets write a value that they do not have.
_MISSING = re.compile(r"|NA|N/A|n/a|<NA>|NaN|nan|NaT|NULL|null|\\N|\?|#N/A|#[A-Z/0]+[!?]|#{3,}")
# Among words these could be levels, such as none or the element Na. Among numbers they cannot.
_MISSING_NUMBER = re.compile(r"na|n/a|nan|null|none|[-–—.]", re.IGNORECASE)
# A number that is formatted for people: with a currency, a percent sign, a bound, or marks between thousands.
_FORMATTED = re.compile(
    r"[-+−(']?(inf(inity)?|[$€£¥₹]? ?[-+−]?(\d+|\d{1,3}([,.'’\s]\d{2,3})*[,.'’\s]\d{3})([.,]\d+)? ?[%$€£¥₹)-]?)", re.I
)
_WITH_UNIT = re.compile(r"[-+−<>~]? ?\d+([.,]\d+)? ?[a-zA-Zµ°/²³]{0,5}")
_VECTOR = re.compile(r"(?:array\(|tensor\()?\[+([-+\d.\sn].*?)\]+(?:[,)].*)?|[({]([-+\d.\s][^\[]*,[^\[]*)[)}]", re.S)
_SPARK_VECTOR = re.compile(r"\(\d+, ?\[[\d, ]*\], ?\[.*\]\)")
SPARK_FAULT = Fault("holds Spark ML vectors, which must be saved as lists by pyspark.ml.functions.vector_to_array")

# Given the mark in numbers such as 1,250, whether the rest of the table shows that it is the decimal mark.
IsDecimal = Callable[[str], bool]


def is_number(cell: str) -> bool:
    return _NUMBER.fullmatch(cell) is not None


def is_missing(cell: str) -> bool:
    return _MISSING.fullmatch(cell) is not None


def is_missing_number(cell: str) -> bool:
    return is_missing(cell) or _MISSING_NUMBER.fullmatch(cell) is not None


def is_value(cell: str) -> bool:
    """Whether a cell holds a number, a boolean or a vector, and so is no column's name."""
    return is_number(cell) or cell.lower() in BOOLEANS or _VECTOR.fullmatch(cell) is not None


def as_number(cell: str) -> int | float:
    """The value of a cell that `is_number`."""
    plain = cell.replace(",", ".").replace("−", "-")
    return int(plain) if plain.lstrip("+-").isdecimal() and len(plain) < 19 else float(plain)


def decimal_marks(cells: Iterable[str]) -> set[str]:
    """The marks that these cells use where they cannot be separating thousands."""
    marked = (cell for cell in cells if ("," in cell or "." in cell) and is_number(cell))
    return {"," if "," in cell else "." for cell in marked if not _THOUSANDS.fullmatch(cell)}


def standard_spelling(cell: str) -> str:
    """One spelling for all the ways to write a value: 1 for +1 and 1.0, True for TRUE, and one Unicode form.

    A code such as 007 or 250.10 stays as it is.
    """
    is_whole = _WHOLE.fullmatch(cell) and not _THOUSANDS.fullmatch(cell.replace(".", ""))
    if is_whole and abs(value := as_number(cell)) < 2**53 and value == int(value):
        return str(int(value))
    return str(BOOLEANS[cell.lower()]) if cell.lower() in BOOLEANS else unicodedata.normalize("NFC", cell)


def cleaned(column: Column) -> Column:
    """A column as text without padding, in which words such as NA are missing cells."""
    text = column.as_text()
    return text.renamed(None if is_missing(level) else level for level in map(str.strip, text.levels))


def as_categories(column: Column) -> Column:
    """A column as text in standard spellings, which is how levels and row keys are compared."""
    text = cleaned(column)
    return text.renamed(map(standard_spelling, text.levels))


def is_mostly_distinct(text: Column) -> bool:
    """Whether text holds names or prose. As categories, they would let a hyperplane separate any labels."""
    counts = np.bincount(text.values[text.values >= 0])
    cells, levels = counts.sum(), np.count_nonzero(counts)
    return bool(2 * (counts == 1).sum() > cells or (2 * levels > cells and levels > FEW_LEVELS))


def typed(column: Column, is_decimal: IsDecimal = ".".__eq__) -> Column:
    """Text as numbers, booleans or vectors if that is what its cells hold. If only most do, it gets a fault."""
    if column.kind is not Kind.TEXT:
        return column
    text = cleaned(column)
    numbers = [level for level in text.levels if is_number(level)]
    others = [level for level in text.levels if not is_number(level) and not is_missing_number(level)]
    if not others and (numbers or not text.levels):
        return _numbers(text, numbers, is_decimal)
    if others and set(numbers) <= {"0", "1"} and all(level.lower() in BOOLEANS for level in others):
        value = BOOLEANS | {"0": False, "1": True}
        values = np.array([*(value.get(level.lower(), np.nan) for level in text.levels), np.nan])
        return Column(Kind.NUMBERS, values[text.values])
    if others and _SPARK_VECTOR.fullmatch(others[0]):
        return text._replace(fault=SPARK_FAULT)
    if 2 * sum(_VECTOR.fullmatch(level) is not None for level in others[:100]) > len(others[:100]):
        return _vectors(text)
    if others and _is_meant_as_numbers(text, numbers, others):
        return _faulty(text, others, "which is not a finite number")
    return text


def _is_meant_as_numbers(text: Column, numbers: list[str], others: list[str]) -> bool:
    words = [level for level in others if not _FORMATTED.fullmatch(level)]
    with_units = [level for level in words if _WITH_UNIT.fullmatch(level)]
    # A few levels such as 1st and 2nd are categories. Many, or ones with fractions, are measurements.
    if len(with_units) > FEW_LEVELS or any("." in level for level in with_units):
        words = sorted(set(words) - set(with_units))
    # A cell such as None or - could be a level or a gap, so it is no sign of either type.
    share = _holding(text, words).sum() / _holding(text, numbers + others).sum()
    # Codes such as ticket numbers are often digits alone, but a good share of them have letters as well.
    if len(words) > 2 and share > 0.1 and all(map(str.isdecimal, numbers)) and is_mostly_distinct(text):
        return 2 * sum(any(map(str.isdecimal, word)) for word in words) < len(words) and bool(share <= 0.5)
    return bool(share <= 0.5) or 2 * len(words) < len(numbers) + len(others)


def _numbers(text: Column, numbers: list[str], is_decimal: IsDecimal) -> Column:
    commas, points = ([level for level in numbers if mark in level] for mark in ",.")
    if commas and points:
        fewer, more = sorted((commas, points), key=len)
        return _faulty(text, fewer, f"so its numbers have both commas and points, as in {more[0]!r}")
    marked, mark = (commas, ",") if commas else (points, ".")
    if marked and all(map(_THOUSANDS.fullmatch, marked)) and not is_decimal(mark):
        return _faulty(text, marked, f"in which the {mark!r} could mark decimals or thousands")
    value = dict(zip(numbers, map(as_number, numbers), strict=True))
    values = [value.get(level, np.nan) for level in text.levels] + [np.nan] * bool(text.gaps.any())
    if infinite := [level for level in numbers if abs(value[level]) == np.inf]:
        return _faulty(text, infinite, "which is not a finite number")
    return Column(Kind.NUMBERS, np.array(values, dtype=np.float64)[text.values])


def _vectors(text: Column) -> Column:
    vectors: list[list[float] | None] = []
    for level in text.levels:
        if "..." in level:
            return _faulty(text, [level], "a vector that was printed with ... in place of most of its numbers")
        match = _VECTOR.fullmatch(re.sub(r"np\.\w+\(([^)]*)\)", r"\1", level) if "np." in level else level)
        try:
            vectors.append(list(map(float, (match[1] or match[2] if match else level).replace(",", " ").split())))
        except ValueError:
            if not is_missing_number(level):
                return _faulty(text, [level], "which is not a list of numbers")
            vectors.append(None)
    return of_vectors([vectors[code] if code >= 0 else None for code in text.values.tolist()])


def of_vectors(cells: Sequence[list[float] | Floats | None]) -> Column:
    """A column of vectors, which must be of one length. None is a missing one."""
    length = next(len(cell) for cell in cells if cell is not None)
    for row, cell in enumerate(cells):
        if cell is not None and (len(cell) != length or not length):
            return Column(Kind.OTHER, np.empty(0), fault=uneven_fault(len(cell), length, row))
    gap = np.full(length, np.nan, np.float32)
    return Column(Kind.VECTORS, np.array([gap if cell is None else cell for cell in cells]))


def uneven_fault(length: int, first: int, row: int) -> Fault:
    return Fault(f"has {length} values, but the first row has {first}" if first else "is an empty list", row)


def _holding(text: Column, levels: Collection[str]) -> Mask:
    wanted = set(levels)
    return np.array([*(level in wanted for level in text.levels), False])[text.values]


def _faulty(text: Column, levels: Collection[str], cause: str) -> Column:
    rows = np.flatnonzero(_holding(text, levels))
    more = f" ({len(rows):,} such cells)" * (len(rows) > 1)
    return text._replace(fault=Fault(f"holds {text.levels[text.values[rows[0]]][:40]!r}, {cause}{more}", int(rows[0])))
