"""A manifest: the table that lists labelled samples."""

import re
import unicodedata
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field, replace
from functools import lru_cache
from itertools import islice
from pathlib import Path, PureWindowsPath

from histostream.readers.files import Layout, parse_grid
from histostream.readers.infrared.cells import as_wavenumber
from histostream.readers.infrared.table import SUFFIXES, SpectraTable, holds_spectra, read_spectra
from histostream.readers.stack import reading
from histostream.readers.tables import (
    GROUP_HEADINGS,
    LABEL_HEADINGS,
    PATIENT_HEADINGS,
    TITLE_ROWS,
    Columns,
    Row,
    grids,
    places_of,
    read_table,
)
from histostream_protocol.errors import InputError
from histostream_protocol.settings import check

_COLUMNS: Columns = {
    "path": ("paths", "file", "file name", "file path", "image", "image path"),
    "label": LABEL_HEADINGS,
    "group": GROUP_HEADINGS,
    "patient": PATIENT_HEADINGS,
    "annotations": [
        f"{drawing} {suffix}"
        for drawing in ("annotation", "annotations", "mask", "masks", "outline", "geojson")
        for suffix in ("", "file", "path")
    ],
    "landmarks": ("landmark", "landmarks file", "landmarks path"),
    "paraffin": ("paraffin image",),
    "sample": (),
    "pixel_size_um": (),
    "grid": (),
    "overlap": (),
}
_OWN_FILES = ("paraffin",)
_MISSING = ("", "-", "na", "n/a", "#n/a", "nan", "null", "?")


@dataclass(frozen=True)
class Entry:
    row: Row
    path: Path
    label: str
    """A class, or with annotations perhaps a legend such as "1=normal; 2=tumour"."""
    group: str | None
    """None if the table has no such column."""
    annotations: Path | None
    landmarks: Path | None
    layout: Layout
    files: Mapping[str, Path] = field(default_factory=dict)
    """Settings that name a file of this sample's own, for the methods that have them."""
    missing: str = ""
    """Why one of its files is not to be found."""


Manifest = Sequence[Entry] | SpectraTable


def read_manifest(path: Path, pixel_size_um: float | None = None) -> Manifest:
    """Its rows name files, or are labelled spectra themselves."""
    if not _lists_files(path, least_columns=2) and holds_spectra(path):
        table = read_spectra(path)
        if "group" not in (columns := table.columns):
            return table
        found = places_of(headings := list(columns), _COLUMNS).get("patient")
        groups = _groups(path, columns["group"], columns[headings[found[0]]] if found else ())
        return replace(table, columns={**columns, "group": groups})
    rows = read_table(path, _COLUMNS, required=["path"])
    entries = [_entry(row, pixel_size_um) for row in rows]
    groups = _groups(path, [row["group"] for row in rows], [row["patient"] for row in rows])
    return [replace(entry, group=group or None) for entry, group in zip(entries, groups, strict=True)]


def listed_files(manifest: Manifest) -> list[Path]:
    entries = () if isinstance(manifest, SpectraTable) else manifest
    named = (
        (each.path, each.annotations, each.landmarks, *each.files.values())
        for each in entries
        if not each.missing
    )
    return [path for paths in named for path in paths if path]


def is_manifest(path: Path) -> bool:
    """Rather than a table of spectra, or an image."""
    return path.suffix.lower() in SUFFIXES and path.is_file() and _lists_files(path, least_columns=1)


def read_samples(path: Path, pixel_size_um: float | None) -> list[Entry]:
    """For an analysis, which needs neither labels nor groups."""
    return [_located(row, pixel_size_um, _OWN_FILES) for row in read_table(path, _COLUMNS, required=["path"])]


def _lists_files(path: Path, *, least_columns: int) -> bool:
    """Numbered patients may look like wavenumbers, and spectra may name the files that they came from."""
    with reading(path, "a table"):
        return any(
            "path" in (places := places_of(cells, _COLUMNS))
            and len(places) >= least_columns
            and not any(map(as_wavenumber, cells))
            for lines in grids(path)
            for cells in islice(lines, TITLE_ROWS)
        )


def is_missing(cell: str) -> bool:
    return cell.casefold() in _MISSING


def _groups(path: Path, typed: Sequence[str], patients: Sequence[str]) -> list[str]:
    """Each in one spelling. Validation would take P1 and p-01 for strangers, and test one on the other."""
    spellings = {group_key(name): name for name in sorted(set(typed), reverse=True)}
    groups, group_of = [spellings[group_key(name)] for name in typed], dict[tuple[str, ...], str]()
    for patient, group in zip(patients, groups, strict=False):
        if not is_missing(patient) and (other := group_of.setdefault(group_key(patient), group)) != group:
            raise InputError(
                f"{path}: the patient '{patient}' is in the groups '{other}' and '{group}', which validation "
                "would part; remove the column 'group' to group by patient, or name two patients apart"
            )
    return groups


def group_key(name: str) -> tuple[str, ...]:
    return tuple(re.findall(r"[1-9][0-9]*|0(?![0-9])|[^0-9\s.#/-]+", name_key(name))) or (name,)


def _entry(row: Row, pixel_size_um: float | None) -> Entry:
    given = _given(row)
    is_needed = {"path": True, "group": "group" in row.cells, "label": "annotations" not in given}
    for column, needed in is_needed.items():
        if needed and column not in given:
            remedy = "fill it in, or remove the row" if column in row.cells else f"add a column '{column}'"
            raise InputError(f"{row}: has no {column}; {remedy}")
    if "annotations" not in given and re.match(r"[^=]+=.+[;,].+=", row["label"]):
        raise InputError(f"{row}: its label is a legend, but of no drawing; name one under 'annotations'")
    if "landmarks" in given and "annotations" not in given:
        raise InputError(f"{row}: has landmarks but no annotations for them to carry; add those")
    return _located(row, pixel_size_um, ("annotations", "landmarks", *_OWN_FILES))


def _given(row: Row) -> dict[str, str]:
    return {column: text for column, text in row.cells.items() if not is_missing(text)}


def _located(row: Row, pixel_size_um: float | None, further_files: Sequence[str]) -> Entry:
    given, paths, missing = _given(row), {"path": Path(row["path"])}, ""
    layout = {
        "pixel_size_um": row.number("pixel_size_um") if "pixel_size_um" in given else pixel_size_um,
        "overlap": row.number("overlap") if "overlap" in given else 0.0,
        "grid": parse_grid(given.get("grid"), f"{row}: grid"),
    }
    try:
        if "path" not in given:
            raise InputError(f"{row}: has no path; fill it in, or remove the row")
        paths |= {column: _locate(row, column) for column in ("path", *further_files) if column in given}
    except InputError as error:
        missing = str(error)
    return Entry(
        row,
        paths["path"],
        given.get("label", ""),
        given.get("group"),
        paths.get("annotations"),
        paths.get("landmarks"),
        check(Layout, layout, row),
        {column: paths[column] for column in _OWN_FILES if column in paths},
        missing,
    )


def _locate(row: Row, column: str) -> Path:
    """From the manifest's folder. A path on another machine's drive is found by the end of it."""
    typed = row[column].strip("\"'")
    folder, windows = row.table.parent, PureWindowsPath(typed)
    direct = folder / Path(typed.replace("\\", "/").replace("~/", f"{Path.home()}/", typed.startswith("~/")))
    ends = [folder.joinpath(*windows.parts[start:]) for start in range(1, len(windows.parts))]
    try:
        for candidate in (direct, *(ends if windows.drive else ())):
            if found := _as_windows_would(candidate):
                return found
    except (OSError, ValueError) as error:
        raise InputError(f"{row}: {column} '{typed:.200}' cannot be opened ({error})") from None
    raise InputError(f"{row}: {column} '{typed}' does not exist; give it from the folder {folder.absolute()}")


def _as_windows_would(path: Path) -> Path | None:
    """Whatever the case of its letters, and however its accents are encoded."""
    if path.exists():
        return path
    folder = _as_windows_would(path.parent) if path.parent != path else None
    if folder is None or not folder.is_dir():
        return None
    matches = [entry for entry in folder.iterdir() if _folded(entry.name) == _folded(path.name)]
    return matches[0] if len(matches) == 1 else None


def _folded(text: str) -> str:
    return unicodedata.normalize("NFC", text).casefold()


@lru_cache(maxsize=1024)
def name_key(name: str) -> str:
    """The same for all ways to type one class or group. QuPath writes "Tumor", and Excel 7 for 007."""
    words = re.sub(r"[\s_\0]+", " ", unicodedata.normalize("NFKC", name).casefold()).strip()
    return re.sub(r"^0+(?=\d+$)|(?<=\w)\.$", "", words).replace("tumour", "tumor")
