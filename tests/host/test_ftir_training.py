"""Models of both infrared methods: on simulated patients that they have not seen, and on real tables."""

import json

import numpy as np
import pandas as pd
import pytest
from commands import as_json, printed, refusal
from infrared import AXIS, SPOTLIGHT, analyze, refused, save

from histostream.core.examples import Examples
from histostream.core.result import Lattice
from histostream.ftir.subtype.names import tumour_classes
from histostream.ftir.subtype.regions import purify
from histostream.ftir.subtype.settings import SubtypeSettings
from histostream.learning.model_file import load_model
from histostream_sim.infrared import Core, Spotlight, patient_core, write_cohort

SHAPE = (32, 32)


@pytest.fixture(scope="module", autouse=True)
def _cache(tmp_path_factory):
    with pytest.MonkeyPatch.context() as patch:
        patch.setenv("HISTOSTREAM_CACHE", str(tmp_path_factory.mktemp("cache")))
        yield


def cohort(folder, method, patients, **options):
    return write_cohort(folder, method, patients, shape=SHAPE, spotlight=SPOTLIGHT, **options)


def changed(manifest, change):
    change(pd.read_csv(manifest)).to_csv(path := manifest.with_name("changed.csv"), index=False)
    return path


def train(method, manifest, folder, *options):
    return as_json("train", method, manifest, "--out", folder / "model", *options), folder / "model"


def core_file(folder, **core):
    return SPOTLIGHT.save(made := Core(patient=77, shape=(36, 40), **core), folder / "core.fsm"), made.section


@pytest.fixture(scope="module")
def scored(tmp_path_factory):
    return cohort(tmp_path_factory.mktemp("scored"), "ftir-score", 9)


@pytest.fixture(scope="module")
def scorer(scored):
    return train("ftir-score", scored, scored.parent)


@pytest.fixture(scope="module")
def typed(tmp_path_factory):
    """Without BAC, which three patients cannot tell from ADC."""
    manifest = cohort(tmp_path_factory.mktemp("typed"), "ftir-subtype", 15)
    return changed(manifest, lambda table: table[~table.label.str.contains("BAC")]).replace(manifest)


@pytest.fixture(scope="module")
def typer(typed):
    return train("ftir-subtype", typed, typed.parent, "--set", "spectra_per_class=200")


def test_scores_are_recovered_for_patients_left_out(scorer):
    figures, model = scorer
    misses = [each["predicted"] - each["label"] for each in figures["samples"]]
    assert (figures["n"], figures["unknown"], figures["folds"]) == (9, 0, 9)
    assert figures["rmse"] == pytest.approx(np.sqrt(np.mean(np.square(misses))))
    assert figures["rmse"] < 1.2
    assert figures["baseline"]["rmse"] == pytest.approx(np.std(range(1, 10)) * 9 / 8)
    assert min(figures["selection"].values()) > 0.9
    assert f"{figures['rmse']:.3f}" in printed("card", model)


def test_validation_does_not_see_the_patient(scored, tmp_path):
    """Scores that have nothing to do with the tissue cannot be predicted, however many pixels share one."""
    shuffled = changed(
        scored, lambda table: table.drop(columns="annotations").assign(label=[5, 5, 9, 1, 1, 9, 3, 7, 4])
    )
    figures, _ = train("ftir-score", shuffled, tmp_path)
    assert figures["r2"] < 0.2
    assert any("better than the mean score" in each for each in figures["notices"])


def test_a_new_core_gets_a_map_of_its_epithelium(scorer, tmp_path):
    path, truth = core_file(tmp_path, kind="bronchus", score=7)
    summary, table, out = analyze("ftir-score", path, tmp_path, "--model", scorer[1])
    assert summary["score"]["mean"] == pytest.approx(7, abs=1.3)
    assert summary["score"]["mean"] == pytest.approx(table.score.mean())
    assert sum(summary["score"]["histogram"]["counts"]) == table.score.count()
    assert np.mean((table.score.notna() == truth.has("epithelium").ravel())[table.quality == "tissue"]) > 0.9
    assert "Regression vector" in (out / "report.html").read_text()

    blank = SPOTLIGHT.save(Core(kind="paraffin", patient=77, shape=(12, 12)), tmp_path / "blank.fsm")
    own = analyze("ftir-score", path, tmp_path, "--model", scorer[1], "--set", f"paraffin={blank}")[0]
    assert own["score"]["mean"] == pytest.approx(summary["score"]["mean"], abs=0.15)

    (tmp_path / "test.csv").write_text('path,label,group\ncore.fsm,"6,5",new\n')
    figures = as_json("evaluate", scorer[1], tmp_path / "test.csv")
    assert figures["bias"] == pytest.approx(summary["score"]["mean"] - 6.5)


def test_evaluate_knows_its_training_data(scorer, scored):
    figures = as_json("evaluate", scorer[1], scored)
    assert figures["training_samples"] == 9
    assert figures["rmse"] < scorer[0]["rmse"]


def test_the_order_of_the_rows_and_a_repeated_row_change_nothing(scored, tmp_path):
    models = []
    for number, rows in enumerate(([0, 1, 2, 3], [3, 1, 1, 0, 2])):
        manifest = changed(scored, lambda table, rows=rows: table.iloc[rows])
        models.append(train("ftir-score", manifest, tmp_path / str(number), "--unvalidated")[1].read_bytes())
    assert models[0] == models[1]


def test_dewaxed_sections_and_a_blank_core(tmp_path):
    manifest = cohort(tmp_path, "ftir-score", 4, dewaxed=True)
    SPOTLIGHT.save(Core(kind="paraffin", shape=SHAPE), tmp_path / "cores/blank.fsm")
    blank = pd.DataFrame([{"path": "cores/blank.fsm", "label": 4, "group": "blank"}])
    manifest = changed(manifest, lambda table: pd.concat([table, blank]))
    figures, model = train("ftir-score", manifest, tmp_path)
    assert (figures["n"], figures["samples"][-1]["predicted"]) == (5, None)
    assert "5 samples, 1 unknown" in printed("evaluate", model, manifest, "--table", tmp_path / "each.csv")
    assert pd.read_csv(tmp_path / "each.csv").predicted.count() == 4
    waxed = core_file(tmp_path, kind="bronchus")[0]
    assert analyze("ftir-score", waxed, tmp_path, "--model", model)[0]["score"]["mean"] is None


def test_outlines_on_a_stained_picture_name_the_epithelium(tmp_path):
    """The picture is turned, and has four pixels to one of ours."""
    rows = []
    (tmp_path / "marks.csv").write_text("he_x,he_y,x_px,y_px\n128,0,0,0\n128,128,32,0\n0,0,0,32\n")
    for patient in range(6):
        core = patient_core("ftir-score", patient, SHAPE)
        SPOTLIGHT.save(core, tmp_path / f"{patient}.fsm")
        squares = [
            [[[128 - 4 * (y + dy), 4 * (x + dx)] for dx, dy in ((0, 0), (1, 0), (1, 1), (0, 1), (0, 0))]]
            for y, x in np.argwhere(core.section.has("epithelium")).tolist()
        ]
        drawn = {
            "geometry": {"type": "MultiPolygon", "coordinates": squares},
            "properties": {"name": "Epithelium"},
        }
        (tmp_path / f"{patient}.geojson").write_text(json.dumps([drawn]))
        rows.append(f"{patient}.fsm,{core.score},{patient},{patient}.geojson,marks.csv\n")
    (tmp_path / "all.csv").write_text("path,label,group,annotations,landmarks\n" + "".join(rows))
    assert min(train("ftir-score", tmp_path / "all.csv", tmp_path)[0]["selection"].values()) > 0.75


@pytest.mark.parametrize(
    ("change", "words"),
    [
        (lambda table: table.drop(columns="annotations").assign(label="high"), "plain number"),
        (lambda table: table.drop(columns="annotations").assign(label=3), "only one score"),
        (lambda table: table.assign(label="7=5,500; 1=stroma"), "no plain number"),
        (lambda table: table[:2], "too few groups"),
        (lambda table: table.assign(paraffin="nowhere.fsm"), "does not exist"),
        (lambda table: pd.concat([table[:4], table[:1].assign(label="7=4")]), "same data twice"),
    ],
)
def test_bad_manifests_of_scores_are_refused(change, words, scored, tmp_path):
    assert words in refusal("train", "ftir-score", changed(scored, change), "--out", tmp_path / "model")


def test_subtypes_are_recovered_for_patients_left_out(typer):
    figures, _ = typer
    assert figures["accuracy"] > 0.9
    assert figures["examples"]["balanced_accuracy"] > 0.85
    assert figures["baseline"]["examples"]["balanced_accuracy"] < 0.5


@pytest.mark.parametrize("kind", ["SCLC", "normal"])
def test_a_new_spot_gets_its_verdict_and_a_map_for_each_level(kind, typer, tmp_path):
    path, truth = core_file(tmp_path, kind=kind)
    summary, table, out = analyze("ftir-subtype", path, tmp_path, "--model", typer[1])
    assert summary["verdict"]["code"] == kind
    assert (
        np.mean(((table["class"] == "SCLC") == truth.has("SCLC").ravel())[truth.cover.ravel() > 0.9]) > 0.88
    )
    assert (table.filter(like="level_")[table["class"] == kind] == kind).sum(axis=1).eq(1).all()
    page = (out / "report.html").read_text()
    assert all(words in page for words in ("Level 4", "Likeness of the class means", "over the largest t"))


def test_a_little_tumour_names_the_spot(typer, tmp_path):
    tumour, normal = (SPOTLIGHT.cube(Core(kind=kind, patient=78, shape=SHAPE)) for kind in ("SCLC", "normal"))
    path = save(tmp_path / "a.mat", np.vstack([normal, tumour[8:20]]))
    found = analyze("ftir-subtype", path, tmp_path, "--model", typer[1])[0]["classification"]
    assert found["counts"]["normal"] > 2 * found["counts"]["SCLC"]
    assert found["class"] == "SCLC"


def test_whole_cores_a_given_tree_and_the_other_options(typed, tmp_path):
    def whole(table):
        kinds = [patient_core("ftir-subtype", int(name[-3:])).kind for name in table.group]
        return table.drop(columns="annotations").assign(label=kinds)

    settings = ("tree=Normal, (sclc, (SqCC, ADC))", "inputs=t-test,pca", "scatter=phase")
    options = [word for each in settings for word in ("--set", each)]
    model = train("ftir-subtype", changed(typed, whole), tmp_path, "--unvalidated", *options)[1]
    assert load_model(model).fitted.model["sides"].tolist() == [[-1, 1, 1, 1], [0, 1, -1, 1], [0, 1, 0, -1]]
    for kind in ("normal", "SCLC"):
        path, truth = core_file(tmp_path, kind=kind)
        summary, table, _ = analyze("ftir-subtype", path, tmp_path, "--model", model)
        assert summary["verdict"]["code"] == kind
        assert np.mean(table["class"][(truth.has("stroma") & (truth.cover > 0.9)).ravel()] == "normal") > 0.8
    assert np.mean(table["class"][truth.has("necrosis").ravel()] == "necrotic") > 0.7
    wrong = ("--out", tmp_path / "other", "--set", "tree=normal, SCLC")
    assert "must name each" in refusal("train", "ftir-subtype", typed, *wrong)


def test_training_learns_from_the_majority_clusters_alone(typed, tmp_path):
    few = changed(typed, lambda table: table[table.label.str.contains("SCLC")])
    sizes = [
        train("ftir-subtype", few, tmp_path / cut, "--set", f"annotation_clusters={cut}")[0]["examples"]["n"]
        for cut in ("1", "12")
    ]
    assert sizes[1] < 0.8 * sizes[0] == 0.8 * as_json("evaluate", tmp_path / "12/model", few)["examples"]["n"]


def test_tumour_classes_are_known_by_their_names():
    tumours = ["ADC", "Non-small cell carcinoma", "mucinous adenocarcinoma", "Glioblastoma", "Tumour"]
    others = [
        "Normal lung",
        "non-tumour",
        "NOT cancer",
        "Tumor stroma",
        "necrosis",
        "lymphocytes",
        "blood vessel",
    ]
    assert tumour_classes([*tumours, *others], None).tolist() == [True] * 5 + [False] * 7
    assert not tumour_classes(tumours, None).any()
    assert tumour_classes(["a", "B"], ["b"]).tolist() == [False, True]


def test_a_loose_outline_keeps_its_majority_cluster():
    core = Core(kind="SCLC", shape=SHAPE, necrosis=0)
    cells = np.argwhere(core.section.cover > 0.9)
    spectra = -np.log10(SPOTLIGHT.cube(core)[tuple(cells.T)] / 100)[:, 499:49:-1]
    examples = Examples(spectra, (), cells[:, ::-1] + 0.5, Lattice((0, 0), 1, SHAPE), "", (), AXIS[499:49:-1])
    tumour, stroma = (core.section.has(name)[tuple(cells.T)] for name in ("SCLC", "stroma"))
    assert stroma.mean() > 0.2
    kept = purify(examples, np.zeros(len(cells), int), SubtypeSettings()) == 0
    assert kept[stroma].mean() < 0.15 < 0.85 < kept[tumour].mean()


def test_a_model_meets_other_data(typer, scorer, data, tmp_path):
    core = Core(kind="SCLC", patient=77, shape=SHAPE)
    shifted = Spotlight(first=1901.3, last=800, step=1.93).save(core, tmp_path / "shifted.fsm")
    assert analyze("ftir-subtype", shifted, tmp_path, "--model", typer[1])[0]["verdict"]["code"] == "SCLC"
    short = Spotlight(first=1900, last=1100).save(core, tmp_path / "short.fsm")
    noisy = Spotlight(first=1900, last=800, cutoff=1050).save(core, tmp_path / "noisy.fsm")
    real = data / "ftir/perkinelmer/paraffin_tissue_a.fsm"
    for method, (_, model) in (("ftir-subtype", typer), ("ftir-score", scorer)):
        assert "the model needs" in refused(method, short, tmp_path, "--model", model)
        assert "only noise" in refused(method, noisy, tmp_path, "--model", model)
        summary = analyze(method, real, tmp_path, "--model", model)[0]
        assert summary["verdict"]["code"] == "unknown"


def test_a_model_takes_an_axis_that_steps_over_its_last_point(typer, scorer, tmp_path):
    path = Spotlight(first=1902, last=800, step=4).save(
        Core(kind="bronchus", shape=SHAPE), tmp_path / "a.fsm"
    )
    assert analyze("ftir-subtype", path, tmp_path, "--model", typer[1])[0]["pixels"]["tissue"] > 500
    assert analyze("ftir-score", path, tmp_path, "--model", scorer[1])[0]["verdict"]["code"] == "scored"


def test_no_epithelium_is_said_only_of_familiar_tissue(scorer, tmp_path):
    core = Core(kind="bronchus", patient=3, shape=SHAPE)
    cube = SPOTLIGHT.cube(core)
    stroma = np.where((core.section.has("stroma") | (core.section.cover < 1e-3))[..., None], cube, np.nan)
    for values, axis, code in ((stroma, AXIS, "no_epithelium"), (cube, AXIS + 8, "unknown")):
        path = save(tmp_path / "a.mat", values, axis)
        assert analyze("ftir-score", path, tmp_path, "--model", scorer[1])[0]["verdict"]["code"] == code


def test_wild_pixels_change_no_other(typer, tmp_path):
    cube = SPOTLIGHT.cube(Core(kind="SCLC", patient=77, shape=SHAPE))
    wild = 10 ** np.random.default_rng(0).uniform(-3, 0, (32, 6, len(AXIS)))  # as behind the slide's holder
    tables = [
        analyze(
            "ftir-subtype", save(tmp_path / "a.mat", np.hstack([cube, side])), tmp_path, "--model", typer[1]
        )[1]
        for side in (wild, wild * np.nan)
    ]
    inside = tables[0].column < 32
    assert np.mean(tables[0]["class"][inside] == tables[1]["class"][inside]) > 0.99


def test_the_real_collagen_table(data, tmp_path):
    figures, model = train("ftir-subtype", table := data / "ftir/labelled/collagen.csv", tmp_path)
    assert figures["accuracy"] >= 0.97
    assert any("No groups are known" in each for each in figures["notices"])
    classes = analyze("ftir-subtype", table, tmp_path, "--model", model)[1]["class"]
    assert np.mean(classes == pd.read_csv(table, skiprows=[1, 2])["type"]) > 0.97
    assert "from images" in refusal("train", "ftir-score", table, "--out", tmp_path / "other")


def test_the_real_brain_table_is_split_by_specimen(data, tmp_path):
    figures, _ = train("ftir-subtype", data / "ftir/labelled/brain_atr_a.csv", tmp_path)
    assert (figures["groups"], figures["examples"]["n"]) == (15, 300)
    assert figures["examples"]["accuracy"] < 0.9  # a shuffled split gives 99 %
