"""Manifests as Excel and people save them."""

import unicodedata

import openpyxl
import pytest

from histostream.readers.manifest import name_key, read_manifest
from histostream_protocol.errors import InputError

CLEAN = "path,label,group\nbiopsies/Müller 1.tif,normal,7\nbiopsies/b.tif,tumeur é,8\n"


@pytest.fixture
def read(tmp_path):
    (tmp_path / "biopsies").mkdir()
    for name in ("Müller 1.tif", "b.tif"):
        (tmp_path / "biopsies" / name).touch()

    def entries(content, name="manifest.csv"):
        if content is not None:
            (tmp_path / name).write_bytes(content.encode() if isinstance(content, str) else content)
        entries = read_manifest(tmp_path / name)
        for each in entries:
            if each.missing:
                raise InputError(each.missing)
        return [(each.path, each.label, each.group) for each in entries]

    return entries


@pytest.fixture
def expected(tmp_path):
    folder = tmp_path / "biopsies"
    return [(folder / "Müller 1.tif", "normal", "7"), (folder / "b.tif", "tumeur é", "8")]


SAVED = {
    "clean": CLEAN,
    "Excel in Germany": CLEAN.replace(",", ";").replace("\n", "\r\n").encode("cp1252"),
    "CSV UTF-8": CLEAN.encode("utf-8-sig"),
    "Unicode text": CLEAN.replace(",", "\t").encode("utf-16"),
    "old Mac": unicodedata.normalize("NFD", CLEAN).replace("\n", "\r"),
    "title and blank rows": "Cohort of May, 2026\n\n" + CLEAN.replace("\n", "\n,,\n"),
    "other headings": CLEAN.replace("path,label,group", " File Name ,DIAGNOSIS,Patient_ID"),
    "spaces": CLEAN.replace(",", " , "),
    "Windows paths": CLEAN.replace("biopsies/", "D:\\study\\Biopsies\\").replace("b.tif", "B.TIF"),
    "a note of two lines": CLEAN.replace("group", "group,note").replace("7", '7,"torn,\nfolded, dry"'),
    "a comma in a note": CLEAN.replace("group", "group;note")
    .replace(",", ";")
    .replace("7", "7;torn, folded"),
}


@pytest.mark.parametrize("content", SAVED.values(), ids=SAVED)
def test_each_way_to_save_a_manifest_gives_the_same_rows(read, expected, content):
    assert read(content) == expected


def test_a_workbook_with_a_cover_sheet_and_numbers_for_groups(read, expected, tmp_path):
    book = openpyxl.Workbook()
    book.active.append(["About this study"])
    sheet = book.create_sheet()
    for row in (
        ["Cohort"],
        [],
        [None, "Group", "Label", "Path"],
        [None, 7, "normal", "biopsies\\Müller 1.tif"],
    ):
        sheet.append(row)
    sheet.append([None, 8.0, "tumeur é", "biopsies/b.tif"])
    book.save(tmp_path / "manifest.xlsx")
    assert read(None, "manifest.xlsx") == expected

    book.copy_worksheet(sheet)["B4"] = 9
    book.save(tmp_path / "manifest.xlsx")
    with pytest.raises(InputError, match="several sheets"):
        read(None, "manifest.xlsx")


def test_one_patient_typed_in_several_ways_is_one_group(read):
    typed = ["P1", "p 1", "P-01", "P10", "1-12", "11-2", "P0"]
    entries = read("path,label,group\n" + "".join(f"biopsies/b.tif,x,{group}\n" for group in typed))
    groups = [group for *_, group in entries]
    assert list(map(groups.index, groups)) == [0, 0, 0, 3, 4, 5, 6]


def test_numbered_patients_and_files_are_not_taken_for_a_spectrum(read, tmp_path):
    for number in range(12):
        (tmp_path / str(number)).mkdir()
    assert len(read("group,label,path\n" + "".join(f"{1000 + 2 * n},{n % 2},{n}\n" for n in range(12)))) == 12


@pytest.mark.parametrize(
    ("content", "cause"),
    [
        ("", "headings path"),
        ("path,label,group\n", "no rows"),
        (CLEAN.replace("label", "kind"), "add a column 'label'"),
        (CLEAN.replace(",8", ","), "row 3: has no group"),
        (CLEAN.replace("normal", "#N/A"), "row 2: has no label"),
        (CLEAN.replace("b.tif", "c.tif"), "row 3: path 'biopsies/c.tif' does not exist"),
        (CLEAN.replace("normal", "normal, inflamed"), "row 2: has more cells than headings"),
        (CLEAN.replace("group", "patient,specimen"), "several columns could be 'group'"),
        (CLEAN.replace("group", "group,note").replace("7", '7,"torn'), "row 2: a quotation mark"),
        (CLEAN.replace("normal", "1=normal; 2=tumour"), "row 2: its label is a legend"),
        ("path,label,group,patient\na,x,slide 1,P7\nb,x,slide 2,p07\n", "'p07' is in the groups"),
        ("path;label;pixel_size_um\nbiopsies/b.tif;a;1,250\n", "decimals or thousands"),
    ],
)
def test_an_ambiguous_or_incomplete_manifest_names_the_cause(read, content, cause):
    with pytest.raises(InputError, match=cause):
        read(content)


def test_spellings_of_one_name_are_one():
    assert len({name_key(name) for name in ("Tumor stroma", "tumour_stroma", "TUMOUR  Stroma.")}) == 1
    assert [name_key(name) for name in ("007", "00", "100", "0.5", "07a")] == ["7", "0", "100", "0.5", "07a"]
