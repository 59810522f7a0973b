"""A table of labelled spectra in the place of a manifest."""

import numpy as np
import pytest
import toy_method
from commands import as_json, printed, refusal
from cores import evaluation, manifest

from histostream.workflows import analysis

AXIS = np.arange(1400, 1000.0, -4)
LABELS = ["normal", "tumour"] * 20
SPECTRA = [toy_method.spectra(label, AXIS, 1, np.random.default_rng(n))[0] for n, label in enumerate(LABELS)]
ROWS = [
    [f"p{n % 8}", label, *spectrum] for n, (label, spectrum) in enumerate(zip(LABELS, SPECTRA, strict=True))
]


@pytest.fixture(autouse=True)
def toy(monkeypatch):
    real = analysis.load_plugin
    monkeypatch.setattr(
        analysis, "load_plugin", lambda kind, name: toy_method.METHOD if name == "toy" else real(kind, name)
    )


def table(path, lines, headings="Patient,Class"):
    return manifest(path, lines, ",".join([headings, *map(str, AXIS)]))


def training(path, method="toy"):
    return "train", method, path, "--out", path.with_suffix(".model"), "--cache", path.parent, "--overwrite"


def test_groups_get_the_verdicts_and_the_order_of_rows_changes_nothing(tmp_path):
    trained = as_json(*training(table(tmp_path / "a.csv", ROWS)))
    assert (trained["n"], trained["folds"], trained["accuracy"], trained["examples"]["n"]) == (8, 8, 1, 40)
    again = as_json(*training(table(tmp_path / "b.csv", [*ROWS[::-1], ROWS[3]])))
    assert again["model"]["sha256"] == trained["model"]["sha256"]
    assert any("duplicate was left out: row 42" in notice for notice in again["notices"])


def test_spellings_of_a_group_are_one_and_no_patient_is_in_two(tmp_path):
    respelt = [[line[0].replace("p", "P-0"), *line[1:]] for line in ROWS[:8]]
    assert as_json(*training(table(tmp_path / "a.csv", respelt + ROWS[8:])))["folds"] == 8
    by_slide = table(
        tmp_path / "b.csv", [[n % 5, *line] for n, line in enumerate(ROWS)], "group,patient,label"
    )
    assert "the patient 'p0' is in the groups" in refusal(*training(by_slide))


def test_without_groups_the_model_says_so_and_a_rejected_spectrum_counts_as_wrong(tmp_path):
    lines = [*(line[1:] for line in ROWS), ["tumour", *0 * AXIS]]
    trained = as_json(*training(path := table(tmp_path / "a.csv", lines, "label")))
    assert trained["confusion"] == [[20, 0, 0], [0, 20, 1]]
    assert trained["samples"][-1]["row"] == 42
    assert "No groups are known" in printed("card", path.with_suffix(".model"))


def test_evaluation_knows_some_rows_of_the_training_table(tmp_path):
    printed(*training(table(tmp_path / "a.csv", ROWS[:30])))
    other = table(tmp_path / "b.csv", [line[1:] for line in ROWS[27:]], "label")
    scores = as_json(*evaluation(tmp_path / "a.model", other))
    assert (scores["n"], scores["accuracy"], scores["training_samples"]) == (13, 1, 3)


def test_finished_spectra_are_taken_as_they_are_with_the_channels_beside_them(tmp_path):
    brightness = np.random.default_rng(0).normal(1, 0.05, len(ROWS))
    lines = [[*line[:2], shg, *line[2:]] for line, shg in zip(ROWS, brightness, strict=True)]
    lines[0][2] = ""
    trained = as_json(*training(table(tmp_path / "a.csv", lines, "group,label,shg"), "cars"))
    assert trained["examples"]["n"] == 39
    assert trained["accuracy"] > 0.8
    assert "needs SHG, but" in refusal(*evaluation(tmp_path / "a.model", table(tmp_path / "b.csv", ROWS)))


def test_faults_name_their_row(tmp_path):
    def refused(lines, *headings):
        return refusal(*training(table(tmp_path / "a.csv", lines, *headings)))

    assert "row 2 and row 42 are the same spectrum" in refused([*ROWS, ["p1", *ROWS[0][1:]]])
    assert "row 3: has no group" in refused([ROWS[0], ["", *ROWS[1][1:]], *ROWS[2:]])
    assert "heading 'label'" in refused(ROWS, "patient,remark")
    assert "a table of spectra" in refusal(*training(table(tmp_path / "a.csv", ROWS), "pshg"))
