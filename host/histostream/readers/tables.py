"""Tables as Excel and people save them."""

import csv
import re
import unicodedata
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass
from itertools import islice
from pathlib import Path

from histostream.readers.stack import reading
from histostream_protocol.errors import InputError

MAX_TABLE_BYTES = 16 * 2**20
MAX_ROWS = 100_000
LABEL_HEADINGS = ("labels", "class", "diagnosis")
PATIENT_HEADINGS = ("patient", "patient id")
GROUP_HEADINGS = ("groups", "group id", *PATIENT_HEADINGS, "specimen", "specimen id")

WORKBOOKS = (".xlsx", ".xlsm", ".xls", ".ods")
TITLE_ROWS = 30

Columns = Mapping[str, Sequence[str]]
"""Each wanted column, with the other headings that it goes by."""


@dataclass(frozen=True)
class Row:
    table: Path
    line: int
    cells: Mapping[str, str]
    """By the columns that the table has."""

    def __str__(self) -> str:
        return f"{self.table}, row {self.line}"

    def __getitem__(self, column: str) -> str:
        return self.cells.get(column, "")

    def number(self, column: str) -> float:
        text = self[column].replace("−", "-")
        if re.fullmatch(r"[+-]?[1-9]\d{0,2},\d{3}", text):
            raise InputError(
                f"{self}: the comma in {column} '{text}' may mark decimals or thousands; use a point"
            )
        if not re.fullmatch(r"[+-]?(\d+[.,]?\d*|[.,]\d+)([eE][+-]?\d{1,2})?", text, re.ASCII):
            raise InputError(f"{self}: {column} is '{text:.40}'; write a plain number, such as 1234.5")
        return float(text.replace(",", "."))


def read_table(path: Path, columns: Columns, *, required: Sequence[str]) -> list[Row]:
    """The rows under the first line that has the required headings. Other columns are ignored."""
    with reading(path, "a table"):
        if path.stat().st_size > MAX_TABLE_BYTES:
            raise InputError(f"{path}: over the limit of {MAX_TABLE_BYTES >> 20} MiB for a table")
        tables = filter(None, (_rows(path, lines, columns, required) for lines in grids(path)))
        if (rows := next(tables, None)) is None:
            raise InputError(
                f"{path}: has no rows under the headings {', '.join(required)}; put those above their columns"
            )
        if path.suffix.lower() in WORKBOOKS and any(
            other[0].cells.keys() == rows[0].cells.keys() and other != rows for other in tables
        ):
            raise InputError(f"{path}: several sheets have these columns; join them, or hide all but one")
    return rows


def grids(path: Path, delimiters: str = ",;\t|") -> Iterator[Iterator[list[str]]]:
    """Each sheet, or the text split by each delimiter: what is found in them tells which is right."""
    return _sheets(path) if path.suffix.lower() in WORKBOOKS else _splittings(path, delimiters)


def _rows(path: Path, lines: Iterator[list[str]], columns: Columns, required: Sequence[str]) -> list[Row]:
    numbered = enumerate(lines, 1)
    for _, header in islice(numbered, TITLE_ROWS):
        if (places := places_of(header, columns)).keys() >= set(required):
            break
    else:
        return []
    if twice := [column for column, found in places.items() if len(found) > 1]:
        raise InputError(f"{path}: several columns could be '{twice[0]}'; give that heading to one alone")
    rows, swallowed_row = [], re.compile(rf"[\r\n]([^,;\t|\r\n]*[,;\t|]){{{max(len(header) - 2, 2)}}}")
    for number, cells in numbered:
        if path.suffix.lower() not in WORKBOOKS and any(map(swallowed_row.search, cells)):
            raise InputError(
                f"{path}, row {number}: a quotation mark takes in what look like the rows below it; "
                "close it, or put that cell on one line"
            )
        if any(map(str.strip, cells[len(header) :])):
            raise InputError(
                f"{path}, row {number}: has more cells than headings; quote text that has a comma"
            )
        padded = [tidy(cell) for cell in cells] + [""] * len(header)
        row = Row(path, number, {column: padded[index] for column, (index,) in places.items()})
        if any(row.cells.values()) and cells != header and not re.match("#( |$)", padded[0]):
            rows.append(row)
        if len(rows) > MAX_ROWS:
            raise InputError(f"{path}: over the limit of {MAX_ROWS:,} rows")
    return rows


def places_of(cells: list[str], columns: Columns) -> dict[str, list[int]]:
    headings = [_bare(cell) for cell in cells]

    def find(*names: str) -> list[int]:
        wanted = set(map(_bare, names))
        return [index for index, heading in enumerate(headings) if heading in wanted]

    return {column: found for column, others in columns.items() if (found := find(column) or find(*others))}


def _bare(heading: str) -> str:
    return re.sub(r"[\W_]", "", heading.casefold().replace("μ", "u"))


def tidy(cell: str) -> str:
    if cell.isascii():
        return cell.strip()
    return unicodedata.normalize("NFC", re.sub("[\u200b\ufeff]", "", cell).replace("\xa0", " ")).strip()


def _sheets(path: Path) -> Iterator[Iterator[list[str]]]:
    from python_calamine import CalamineWorkbook, SheetVisibleEnum

    def text(cell: object) -> str:
        return f"{cell:.15g}" if isinstance(cell, float) else str(cell)

    with CalamineWorkbook.from_path(path) as book:
        for sheet in book.sheets_metadata:
            if sheet.visible == SheetVisibleEnum.Visible:
                cells = book.get_sheet_by_name(sheet.name, load_merged_cells=False)
                yield ([text(cell) for cell in row] for row in cells.to_python(skip_empty_area=False))


def _splittings(path: Path, delimiters: str) -> Iterator[Iterator[list[str]]]:
    encoding = _encoding(path)
    for delimiter in delimiters:
        yield csv.reader(_lines(path, encoding), delimiter=delimiter, skipinitialspace=True)


def _lines(path: Path, encoding: str) -> Iterator[str]:
    with path.open(encoding=encoding, newline="") as file:
        yield from file


def _encoding(path: Path) -> str:
    from charset_normalizer import from_path

    text = from_path(path, cp_isolation=["utf_8", "utf_16", "cp1252"], threshold=1).best()
    if text is None:
        raise InputError(f"{path}: not a table; save it as CSV UTF-8 or xlsx")
    return "utf_8_sig" if text.encoding == "utf_8" else text.encoding
