"""The numbers in a table's cells, with either decimal mark."""

import math
import re
from collections.abc import Iterable, Sequence
from operator import itemgetter
from pathlib import Path

import numpy as np
from numpy.typing import NDArray

from histostream.readers.tables import tidy
from histostream_protocol.errors import InputError

_EMPTY = frozenset(("", "-", "?", "na", "n/a", "#n/a", "nan", "#nan", "null", "none"))
_NUMBER = re.compile(r"[+-]?(\d+\.?\d*|\.\d+)(e[+-]?\d+)?|[+-]?inf", re.IGNORECASE)
_GROUPED = re.compile(r"[+-]?\d{1,3}(?:([., '’\u202f])\d{3})(?:\1\d{3})*((?!\1)[.,]\d+)?")
_EITHER = re.compile(r"[+-]?[1-9]\d{0,2},\d{3}")
"""Decimals, or thousands."""
_HEADING = re.compile(
    r"(?:(?:x|w|wn|v|wavenumber|c#)[ _]?(?=\d{3}))?(\d[\d.,'’ e+]*?)[ _]?\(?(?:cm.{0,3}[1¹]|nm)?\)?", re.I
)


def as_number(cell: str) -> float | None:
    text = tidy(cell).replace("−", "-")
    grouped = _GROUPED.fullmatch(text)
    if grouped and (grouped[2] or grouped[1] not in ".,"):
        text = text.replace(grouped[1], "")
    text = text.replace(",", ".")
    return float(text) if _NUMBER.fullmatch(text) else None


def is_text(cell: str) -> bool:
    return as_number(cell) is None and tidy(cell).casefold() not in _EMPTY


def is_spoilt_wavenumber(heading: str, cells: Iterable[str]) -> bool:
    """Whether `cells` are measurements whose wavenumber has been lost or mistyped."""
    suspect = not is_text(heading) or re.search(r"\b\d{3}|^#", tidy(heading))
    return bool(suspect) and any((as_number(cell) or 0) % 1 for cell in cells)


def as_wavenumber(cell: str) -> float | None:
    """Also as a heading: R writes X1650, and people 1650 cm-1."""
    match = _HEADING.fullmatch(tidy(cell))
    return as_number(match[1]) if match else None


class Numbers:
    """Collects some columns of a table, row by row."""

    def __init__(self, path: Path, columns: Sequence[int]) -> None:
        self._path, self._columns = path, columns
        is_run = columns[-1] - columns[0] + 1 == len(columns)
        self._pick = itemgetter(slice(columns[0], columns[-1] + 1)) if is_run else itemgetter(*columns)
        self._values = bytearray()
        self._doubt: str | None = None
        self._has_decimal_commas = False

    @property
    def decimal_mark(self) -> str:
        """By the rows so far."""
        return "," if self._has_decimal_commas else "."

    def add(self, line: int, cells: list[str], width: int) -> bool:
        """False for a row with no number in those columns, such as a note."""
        picked = self._pick(cells if len(cells) >= width else cells + [""] * width)
        values = self._plain(picked)
        if values is None and (values := self._spelt(line, picked)) is None:
            return False
        if len(cells) <= self._columns[-1]:
            raise InputError(
                f"{self._path}, row {line}: ends after {len(cells)} of {width} cells; "
                "if the file is truncated, copy or save it again"
            )
        if any(map(str.strip, cells[width:])):
            raise InputError(
                f"{self._path}, row {line}: has more cells than headings; quote what has a comma in it"
            )
        self._values += values.data
        return True

    def array(self) -> NDArray[np.float64]:
        if not self._values:
            raise InputError(f"{self._path}: has wavenumbers but no spectra; put those under them")
        if self._doubt and not self._has_decimal_commas:
            raise InputError(self._doubt)
        return np.frombuffer(self._values).reshape(-1, len(self._columns))

    def _plain(self, cells: Sequence[str]) -> NDArray[np.float64] | None:
        try:
            if self._has_decimal_commas:
                cells = "\0".join(cells).replace(",", ".").split("\0")
            return np.fromiter(map(float, cells), np.float64, len(cells))
        except ValueError:
            return None

    def _spelt(self, line: int, cells: Sequence[str]) -> NDArray[np.float64] | None:
        found = [as_number(cell) for cell in cells]
        if all(number is None for number in found):
            return None
        for column, cell, number in zip(self._columns, map(tidy, cells), found, strict=True):
            if number is None and is_text(cell):
                raise InputError(
                    f"{self._path}, row {line}, column {column + 1}: '{cell:.40}' is no number; "
                    "correct it, or leave the cell empty"
                )
            if _EITHER.fullmatch(cell):
                self._doubt = self._doubt or (
                    f"{self._path}, row {line}: the comma in '{cell}' may mark decimals or thousands; "
                    "save the numbers with a point and without separators"
                )
            elif re.search(r",\d*(e.*)?$", cell, re.IGNORECASE):
                self._has_decimal_commas = True
        return np.array([math.nan if number is None else number for number in found])
