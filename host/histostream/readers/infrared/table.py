"""Tables of spectra, one in each row or in each column, as instruments, Excel and people save them."""

import re
from collections.abc import Iterable, Iterator, Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass
from itertools import chain, islice
from pathlib import Path

import numpy as np
from numpy.typing import NDArray

from histostream.readers.infrared.bulk import Body, read_body
from histostream.readers.infrared.cells import (
    Numbers,
    as_number,
    as_wavenumber,
    is_spoilt_wavenumber,
    is_text,
)
from histostream.readers.infrared.table_layout import Line, TableLayout, find_layout
from histostream.readers.stack import Stack, reading, spectra_stack
from histostream.readers.tables import GROUP_HEADINGS, LABEL_HEADINGS, WORKBOOKS, grids, places_of, tidy
from histostream_protocol.errors import InputError

MAX_SPECTRA_TABLE_BYTES = 2 * 2**30
SUFFIXES = (".csv", ".tsv", *WORKBOOKS, ".txt")

_HEAD_LINES, _LINES_SAMPLED = 300, 10
_LARGE_BYTES = 8 * 2**20
"""A smaller table is read in less time than importing pandas takes."""
_SWALLOWED_ROW = re.compile(r"\n[^\0]*\d[,;\t| ]-?\d+[.,]\d")
_HEADINGS = {
    "label": (*LABEL_HEADINGS, "class name", "type", "subtype", "tissue", "tissue type", "category"),
    "group": (*GROUP_HEADINGS, "subject", "subject id", "donor", "case", "case id"),
}


@dataclass(frozen=True)
class SpectraTable:
    path: Path
    values: NDArray[np.float64]
    """(spectrum, point); NaN for an empty cell."""
    wavenumbers: NDArray[np.float64]
    units: str | None
    columns: Mapping[str, Sequence[str]]
    """All else that it says of each spectrum, by heading. "label" and "group" have those names."""
    places: Sequence[str]
    """Of each spectrum, for messages: "row 5" or "column 3"."""

    def stack(self) -> Stack:
        return spectra_stack(self.path, self.values, self.wavenumbers, self.units, self.columns)


def open_table(path: Path) -> Stack:
    return read_spectra(path).stack()


def holds_spectra(path: Path) -> bool:
    """By its first lines, so that a manifest is told from a table of spectra at once."""
    with reading(path, "a table"):
        return any(find_layout(path, list(islice(_lines(grid), _HEAD_LINES))) for grid in _grids(path))


def read_spectra(path: Path) -> SpectraTable:
    with reading(path, "a table"):
        tables = filter(None, (_read(path, grid) for grid in _grids(path)))
        if (table := next(tables, None)) is None:
            raise InputError(
                f"{path}: has no row or column of wavenumbers; put them above the spectra, or beside them "
                "in the first column, as plain numbers. If it lists files, head that column 'path'"
            )
        if path.suffix.lower() in WORKBOOKS and _has_more(table, tables):
            raise InputError(f"{path}: several sheets hold spectra; join them, or hide all but one")
        return table


def _grids(path: Path) -> Iterator[Iterator[list[str]]]:
    if path.stat().st_size > MAX_SPECTRA_TABLE_BYTES:
        raise InputError(f"{path}: over the limit of {MAX_SPECTRA_TABLE_BYTES >> 30} GiB for a table")
    return grids(path, delimiters=";\t|, ")  # commas and spaces also occur inside cells


def _lines(grid: Iterable[list[str]]) -> Iterator[Line]:
    return (line for line in enumerate(grid, 1) if any(map(str.strip, line[1])))


def _read(path: Path, grid: Iterator[list[str]]) -> SpectraTable | None:
    head = list(islice(lines := _lines(grid), _HEAD_LINES))
    if (layout := find_layout(path, head)) is None:
        return None
    lines = chain(head[layout.first :], lines)
    if delimiter := grid.dialect.delimiter if hasattr(grid, "dialect") else None:  # a sheet has none
        lines = _with_closed_quotes(path, lines)
    return _in_rows(path, layout, lines, delimiter) if layout.in_rows else _in_columns(path, layout, lines)


def _has_more(first: SpectraTable, others: Iterator[SpectraTable]) -> bool:
    """Sheets of notes may hold anything."""
    with suppress(InputError):
        return any(np.array_equal(each.wavenumbers, first.wavenumbers) for each in others)
    return False


def _with_closed_quotes(path: Path, lines: Iterable[Line]) -> Iterator[Line]:
    for number, cells in lines:
        if "\n" in (text := "\0".join(cells)) and _SWALLOWED_ROW.search(text):
            raise InputError(f"{path}, row {number}: a quotation mark takes in the rows below it; close it")
        yield number, cells


def _in_rows(path: Path, layout: TableLayout, lines: Iterator[Line], delimiter: str | None) -> SpectraTable:
    _, header = layout.headings[0]
    axis = {index: found for index, cell in enumerate(header) if (found := as_wavenumber(cell)) is not None}
    others = [index for index in range(len(header)) if index not in axis]
    headings = {index: heading for index in others if (heading := tidy(header[index]))}
    beside = [index for index in others if {index - 1, index + 1} & axis.keys()]
    numbers, rows = Numbers(path, list(axis)), list[int]()
    texts: dict[int, list[str]] = {index: [] for index in others}

    def take(some: Iterable[Line]) -> None:
        for number, cells in some:
            if cells == header or _is_remark(cells) or not numbers.add(number, cells, len(header)):
                text = {_cell(cells, index): index for index in headings}
                if not rows and "class" in text and text.keys() <= {"class", "meta", "ignore", ""}:
                    headings[text["class"]] = "label"  # Orange's row of roles
                continue
            for index in beside * (len(rows) < _LINES_SAMPLED):
                if is_spoilt_wavenumber(header[index], [_cell(cells, index)]):
                    raise _no_wavenumber(path, f"column {index + 1}")
            rows.append(number)
            for index, column in texts.items():
                column.append(_cell(cells, index))

    take(islice(lines, _HEAD_LINES))
    body = None
    if delimiter and len(rows) >= _LINES_SAMPLED and path.stat().st_size >= _LARGE_BYTES:
        body = read_body(path, rows[0], list(axis), others, delimiter, numbers.decimal_mark)
    if body is None or not _is_plain(body, list(axis.values())):
        take(lines)
        body = Body(rows, numbers.array(), texts)
    columns = _named(path, list(headings.values()), [body.texts[index] for index in headings])
    wavenumbers, places = layout.wavenumbers(path, list(axis.values())), [f"row {row}" for row in body.rows]
    return SpectraTable(path, body.values, wavenumbers, layout.units(columns), columns, places)


def _is_plain(body: Body, axis: Sequence[float]) -> bool:
    """Whether no remark or repeated row of headings has been taken for a spectrum, and no row for a text."""
    if any("\n" in "".join(cells) for cells in body.texts.values()):
        return False
    repeats = (body.values[body.values[:, 0] == axis[0]] == axis).all(axis=1)
    return not repeats.any() and not any(_is_remark([cell]) for cell in set(body.texts.get(0, ())))


def _in_columns(path: Path, layout: TableLayout, lines: Iterable[Line]) -> SpectraTable:
    lines, at = iter(lines), layout.axis_column
    head, above = list(islice(lines, _LINES_SAMPLED)), [row for _, row in layout.headings]
    width = max(index for row in (head[0][1], *above) for index, cell in enumerate(row) if tidy(cell)) + 1
    for number, row in layout.headings:
        if is_spoilt_wavenumber(_cell(row, at), row[:at] + row[at + 1 :]):
            raise _no_wavenumber(path, f"row {number}")
    numeric = [index for index in range(width) if not _is_notes([_cell(row, index) for _, row in head])]
    grid = _down_to_footer(
        path, numeric, at, width, (line for line in chain(head, lines) if line[1] not in above)
    )
    if not above and width == 4 and (grid == grid.round()).all():
        raise InputError(
            f"{path}: its commas may mark both decimals and columns; save it with decimal points"
        )
    found = dict(zip(numeric, grid.T, strict=True))
    axis = found.pop(at)
    spectra = {index: values for index, values in found.items() if _is_spectrum(values, axis, index < at)}
    if not spectra:
        raise InputError(f"{path}: has wavenumbers but no spectra; put those in the columns beside them")
    for index in spectra:
        if any(_cell(row, at) == _cell(row, index) and layout.names_axis(row[at]) for row in above):
            raise InputError(
                f"{path}: column {index + 1} has other wavenumbers than column {at + 1}; "
                "save the spectra on one axis, or in a file each"
            )
    headings = [_cell(row, at) or "name" for row in above]
    columns = _named(path, headings, [[_cell(row, index) for index in spectra] for row in above])
    values, places = np.array(list(spectra.values())), [f"column {index + 1}" for index in spectra]
    return SpectraTable(path, values, layout.wavenumbers(path, axis), layout.units(columns), columns, places)


def _down_to_footer(
    path: Path, columns: Sequence[int], at: int, width: int, lines: Iterable[Line]
) -> NDArray[np.float64]:
    """Under the last wavenumber, an instrument may list its settings. `at` is the wavenumbers' column."""
    numbers, stray = Numbers(path, columns), None
    for number, cells in lines:
        if as_number(heading := _cell(cells, at)) is not None:
            if stray:
                raise _no_wavenumber(path, f"row {stray}")
            numbers.add(number, cells, width)
        elif not _is_remark(cells) and any(as_number(cell) is not None for cell in cells):
            if is_spoilt_wavenumber(heading, cells):
                raise _no_wavenumber(path, f"row {number}")
            stray = stray or number
    return numbers.array()


def _is_spectrum(values: NDArray[np.float64], axis: NDArray[np.float64], comes_first: bool) -> bool:
    """Some programs number the rows, or repeat the wavenumbers beside each spectrum."""
    counts = comes_first and (np.diff(values) == 1).all()
    return not (counts or np.isnan(values).all() or np.allclose(values, axis, rtol=1e-4))


def _is_notes(cells: Sequence[str]) -> bool:
    return all(as_number(cell) is None for cell in cells) and any(map(is_text, cells))


def _cell(row: Sequence[str], index: int) -> str:
    return tidy(row[index]) if index < len(row) else ""


def _no_wavenumber(path: Path, place: str) -> InputError:
    return InputError(f"{path}, {place}: has values but no wavenumber; fill that in, or give it a name")


def _is_remark(cells: Sequence[str]) -> bool:
    return bool(re.match(r"\s*([#;%]\s|//|(grand )?total\s*$)", cells[0], re.IGNORECASE))


def _named(path: Path, headings: list[str], cells: Sequence[Sequence[str]]) -> dict[str, Sequence[str]]:
    headings = ["name" if TableLayout.names_axis(heading) else heading for heading in headings]
    for name, found in places_of(headings, _HEADINGS).items():
        if len(found) > 1:
            rivals = " and ".join(f"'{headings[index]}'" for index in found)
            raise InputError(f"{path}: {rivals} could each be the {name}; head the right one '{name}'")
        headings[found[0]] = name
    # histostream.read gives that name to the axis along which the spectra lie.
    return {
        "name" if each == "spectrum" else each: column for each, column in zip(headings, cells, strict=False)
    }
