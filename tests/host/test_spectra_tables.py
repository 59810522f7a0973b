"""Tables of spectra, as people save them."""

import numpy as np
import openpyxl
import pytest
from hypothesis import given
from hypothesis import strategies as st

import histostream
from histostream.readers.infrared.table import holds_spectra, read_spectra
from histostream_protocol.errors import InputError

AXIS = (1800.5 - 3.86 * np.arange(12)).round(2)
VALUES = np.random.default_rng(0).uniform(-0.1, 1.5, (7, 12)).round(4)
LABELS = ["tumour, grade 2", "normal", "nécrose", "normal", "T", "T", "normal"]
GROUPS = [str(number) for number in range(1001, 1008)]
ROWS = [
    ["Patient ID", "Class", *AXIS.tolist()],
    *([group, label, *values] for group, label, values in zip(GROUPS, LABELS, VALUES.tolist(), strict=True)),
]
COLUMNS = [list(column) for column in zip(*ROWS, strict=True)]


def text(rows, delimiter=",", decimal=".", ending="\n"):
    def cell(value):
        if isinstance(value, str):
            return f'"{value}"' if delimiter in value else value
        return str(value).replace(".", decimal)

    return "".join(delimiter.join(map(cell, row)) + ending for row in rows)


@pytest.fixture
def read(tmp_path):
    def run(content, encoding="utf-8"):
        (tmp_path / "t.csv").write_bytes(content.encode(encoding))
        return read_spectra(tmp_path / "t.csv")

    return run


def assert_is_the_table(table):
    np.testing.assert_array_equal(table.values, VALUES)
    np.testing.assert_array_equal(table.wavenumbers, AXIS)
    assert (list(table.columns["label"]), list(table.columns["group"])) == (LABELS, GROUPS)


@pytest.mark.parametrize("rows", [ROWS, COLUMNS], ids=["rows", "columns"])
@pytest.mark.parametrize(
    ("delimiter", "decimal", "encoding"),
    [(",", ".", "utf-8-sig"), (";", ",", "cp1252"), ("\t", ",", "utf-16"), (" ", ".", "utf-8")],
)
@pytest.mark.parametrize("dressed", [False, True])
def test_any_way_of_saving_gives_the_same(read, rows, delimiter, decimal, encoding, dressed):
    if dressed:
        rows = [["Run 3 of 2026"], [], *rows[:4], [""] * len(rows[0]), *rows[4:], ["# checked by 2"]]
    table = read(text(rows, delimiter, decimal, "\r\n"), encoding)
    assert_is_the_table(table)
    assert table.units is None


@pytest.mark.parametrize("rows", [ROWS, COLUMNS], ids=["rows", "columns"])
def test_a_workbook_with_a_cover_sheet_and_a_margin(tmp_path, rows):
    book = openpyxl.Workbook()
    book.active.append(["Notes", 2026])
    sheet = book.create_sheet()
    for row in [["Units: absorbance"], [], *rows]:
        sheet.append([None, *row])
    book.save(tmp_path / "t.xlsx")
    assert_is_the_table(table := read_spectra(tmp_path / "t.xlsx"))
    assert table.units == "absorbance"
    book.copy_worksheet(sheet)
    book.save(tmp_path / "t.xlsx")
    with pytest.raises(InputError, match="several sheets hold spectra"):
        read_spectra(tmp_path / "t.xlsx")


@pytest.mark.parametrize("heading", ["X{}", "{} cm-1", "wn_{}", "{} cm⁻¹"])
def test_wavenumbers_as_headings(read, heading):
    assert_is_the_table(read(text([[*ROWS[0][:2], *map(heading.format, AXIS)], *ROWS[1:]])))


@given(st.permutations(range(len(AXIS))), st.booleans())
def test_bare_percentages_in_any_order(tmp_path_factory, order, in_rows):
    grid = np.vstack([AXIS, 100 + VALUES])[:, order]
    np.savetxt(path := tmp_path_factory.getbasetemp() / "bare.txt", grid if in_rows else grid.T)
    table = histostream.read(path).sortby("wavenumber", ascending=False)
    np.testing.assert_array_equal(table, 100 + VALUES)


@pytest.mark.parametrize(
    ("above", "spectra", "units"),
    [
        ("Created as New Dataset,Sample 001\ncm-1,%T", 1, "%T"),
        ("cm-1,A", 1, "absorbance"),
        ("Wavenumber (cm-1),Absorbance (a.u.)", 1, "absorbance"),
        ("Wavenumber,Transmittance [%]", 1, "%T"),
        ("wavenumber,s1 (Abs),s2 (Abs)", 2, "absorbance"),
        ("XUNITS,1/CM\nYUNITS,ABSORBANCE\nNPOINTS,12\nXYDATA", 1, "absorbance"),
        ("wavenumber,T,T", 2, None),
        ("wavenumber,Absorbance,%T", 2, None),
        ("Mode,Transmission", 1, None),
    ],
)
def test_units_are_never_guessed(read, above, spectra, units):
    table = read(f"{above}\n" + text(np.vstack([AXIS, VALUES[:spectra]]).T.tolist()))
    np.testing.assert_array_equal(table.values, VALUES[:spectra])
    assert table.units == units


@pytest.mark.parametrize(("unit", "per_cm"), [("nm", 1e7), ("µm", 1e4)])
def test_wavelengths_become_wavenumbers(read, unit, per_cm):
    table = read(text([[f"Wavelength ({unit})", "a"], *zip(per_cm / AXIS, VALUES[0], strict=True)]))
    np.testing.assert_allclose(table.wavenumbers, AXIS)


def test_a_numbered_heading_is_no_wavenumber(read):
    assert_is_the_table(read(text([["X1", *ROWS[0]], *([n, *row] for n, row in enumerate(ROWS[1:]))])))


def test_wavenumbers_repeated_beside_each_spectrum(read):
    rows = np.vstack([AXIS, VALUES[0], AXIS, VALUES[1]]).T.tolist()
    np.testing.assert_array_equal(read(text([["cm-1", "a", "cm-1", "b"], *rows])).values, VALUES[:2])
    rows[3][2] += 1
    with pytest.raises(InputError, match="column 3 has other wavenumbers"):
        read(text([["cm-1", "a", "cm-1", "b"], *rows]))


@pytest.mark.parametrize("order", [(0, 1, 2, 3, 4), (0, 4, 2, 1, 3), (2, 3, 4, 1)])
def test_row_numbers_and_notes_beside_columns_of_spectra(read, order):
    rows = [
        ["", "wavenumber", "a", "b", "note"],
        *zip(range(12), AXIS, *VALUES[:2], ["ok"] * 12, strict=True),
    ]
    table = read(text([[row[index] for index in order] for row in rows]))
    np.testing.assert_array_equal(table.values, VALUES[:2])
    assert table.columns == {"name": ["a", "b"]}


@pytest.mark.parametrize("rows", [ROWS, COLUMNS], ids=["rows", "columns"])
@pytest.mark.parametrize("point", [0, 5, -1])
@pytest.mark.parametrize("typed", ["", "#REF!", "ca. 1800"])
def test_a_spoilt_wavenumber_is_not_passed_over(read, rows, point, typed):
    with pytest.raises(InputError, match=r"(row|column) \d+.*(no wavenumber|is no number)"):
        read(text(rows).replace(str(AXIS[point]), typed))


def test_an_export_with_a_blanked_start_and_settings_at_its_end(read):
    values = np.r_[np.nan, VALUES[0, 1:]]
    export = text(np.c_[AXIS, values].tolist()).replace("nan", "#NaN")
    table = read(f"{export}\n[Comments]\nAccumulation,16\nSpeed,2.5\n")
    np.testing.assert_array_equal(table.values, [values])


def test_an_empty_cell_is_nan(read):
    table = read(text(ROWS).replace(f",{VALUES[2, 3]},", ",,").replace(f",{VALUES[4, 1]},", ",N/A,"))
    assert np.argwhere(np.isnan(table.values)).tolist() == [[2, 3], [4, 1]]


@pytest.mark.parametrize(
    ("content", "message"),
    [
        (text(ROWS)[:-30], "row 8: ends after"),
        (text(COLUMNS)[:-30], "row 14: ends after"),
        (text(ROWS).replace(str(VALUES[1, 1]), "#DIV/0!"), "row 3, column 4: '#DIV/0!' is no number"),
        (text(ROWS).replace('"', ""), "row 2.*(more cells|is no number)"),
        (text(ROWS).replace(str(AXIS[3]), str(AXIS[2])), "more than once"),
        (text(ROWS[:1]), "no spectra"),
        (text(ROWS, ";").replace("1005", '"1005'), "row 6: a quotation mark"),
        (text(COLUMNS, ";").replace(str(AXIS[8]), f'"{AXIS[8]}'), "row 11: a quotation mark"),
        (text(ROWS).replace("Patient ID", "diagnosis"), "could each be the label"),
        (
            text([["", *AXIS], *([200 * n, *row] for n, row in enumerate(VALUES, 1))]),
            "could be the wavenumbers",
        ),
        (text([AXIS.tolist(), ["12,345"] * 12], ";"), "decimals or thousands"),
        (text([[f"{each:,}" for each in range(1100, 400, -50)], [0.5] * 14], ";"), "thousands"),
        (text([["Wavelength", "a"], *zip(AXIS, VALUES[0], strict=True)]), "without a unit"),
        (text(np.c_[AXIS, VALUES[0]].tolist(), ",", ","), "both decimals and columns"),
        ("a,b\n1,2\n", "no row or column of wavenumbers"),
        ("", "no row or column of wavenumbers"),
    ],
    ids=lambda value: value[:20],
)
def test_faults_are_named(tmp_path, content, message):
    (tmp_path / "t.csv").write_text(content, "utf-8")
    with pytest.raises(InputError, match=f"t.csv.*{message}"):
        histostream.read(tmp_path / "t.csv")


LONG = text([ROWS[0], *ROWS[1:] * 50], ";")
LAST = text(ROWS[-1:], ";")


@pytest.mark.parametrize(
    ("content", "is_plain"),
    [
        (LONG, True),
        (f"Run 3\n\n{LONG}\n;;\n{LAST}A note\n".replace("\n", "\r\n"), True),
        (LONG.replace(".", ","), True),
        (LONG + LAST.replace(str(VALUES[-1, 2]), "").replace("normal", '"NA"'), True),
        (LONG + LONG, False),
        (LONG + LAST.replace(GROUPS[-1], "Total"), False),
        (LONG + LAST.replace(str(VALUES[-1, 2]), "#DIV/0!"), False),
        (LONG + LAST.replace("\n", ";1\n"), False),
        (LONG + LAST.replace(".", ","), False),
        (LONG[:-30], False),
        (LONG + 2 * LAST.replace("normal", '"normal'), False),
    ],
    ids=range(11),
)
def test_a_large_table_gives_what_a_small_one_would(read, monkeypatch, content, is_plain):
    def outcome():
        try:
            table = read(content)
        except InputError as error:
            return str(error)
        return table.values.tobytes(), table.values.flags.writeable, table.columns, table.places

    small = outcome()
    monkeypatch.setattr("histostream.readers.infrared.table._LARGE_BYTES", 0)
    if is_plain:
        monkeypatch.delattr("histostream.readers.infrared.cells.Numbers.array")
    assert outcome() == small


def test_a_manifest_is_no_table_of_spectra(tmp_path):
    rows = [["group", "label", "path"], *([1000 + n, n % 9, f"core {n}.fsm"] for n in range(20))]
    (tmp_path / "m.csv").write_text(text(rows))
    (tmp_path / "t.csv").write_text(text(ROWS), "utf-8")
    assert [holds_spectra(tmp_path / name) for name in ("m.csv", "t.csv")] == [False, True]


CELLS = st.sampled_from(["", "a", "class", "wavenumber", "1650", "1600", "1550,5", "900", "0.5", "-1", "nan"])


@given(st.lists(st.lists(CELLS, max_size=6), max_size=7))
def test_any_table_is_read_or_refused_with_its_cause(tmp_path_factory, rows):
    (path := tmp_path_factory.getbasetemp() / "any.csv").write_text(text(rows, ";"))
    try:
        table = histostream.read(path)
    except InputError as error:
        message = str(error)
    else:
        message = ""
        assert table.sizes["wavenumber"] >= 3
    assert "damaged" not in message
