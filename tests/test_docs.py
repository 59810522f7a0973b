"""The docs' links lead somewhere, and their commands work."""

import re
import shlex
import shutil
from pathlib import Path

import cores
import numpy as np
import pytest
import tifffile
import typer
from commands import printed
from pages import PAGES, ROOT, shell_lines
from PIL import Image

from histostream import cli
from histostream_edge import cli as edge_cli
from histostream_sim import cars_cohort, stained
from histostream_sim import cli as sim_cli

APPS = {"histostream": cli.app, "histostream-edge": edge_cli.app, "histostream-sim": sim_cli.app}
ON_FILES = ("analyze", "train", "evaluate", "card", "export", "init")
SQUARE = '{"type": "Polygon", "coordinates": [[[0, 0], [99, 0], [99, 99], [0, 99], [0, 0]]]}'


def commands(page):
    lines = (line.removeprefix("sudo -iu histostream ") for line in shell_lines(page))
    return [shlex.split(line) for line in lines if line.startswith("histostream")]


def anchors(page):
    headings = re.findall("^#+ (.*)", page.read_text("utf-8"), re.MULTILINE)
    return {re.sub(r"[^\w -]", "", each).lower().replace(" ", "-") for each in headings}


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.stem)
def test_links_lead_somewhere_and_commands_have_these_options(page):
    for file, anchor in re.findall(r"\]\((?!http)([^)#]*)#?([^)]*)\)", page.read_text("utf-8")):
        assert (target := page.parent / file if file else page).exists(), file
        assert not anchor or anchor in anchors(target), f"{file}#{anchor}"
    for program, *words in commands(page):
        command = typer.main.get_command(APPS[program])
        while hasattr(command, "commands"):
            command = command.commands[words.pop(0)]
        command.make_context(program, words)


def copies(file, folder, count):
    Path(folder).mkdir()
    for number in range(count):
        shutil.copy(file, Path(folder, f"{number}{Path(file).suffix}"))


def pshg_files():
    for name, seeds in {"manifest": range(8), "cohort": range(8), "new-patients": range(8, 12)}.items():
        lines = [
            [cores.save(f"{seed}.tif", np.tile(cores.maps(seed % 2, seed), (1, 6, 4))), "ab"[seed % 2], seed]
            for seed in seeds
        ]
        cores.manifest(Path(f"{name}.csv"), lines)
    for name in ("tile", "core", "slide"):
        shutil.copy("0.tif", f"{name}.tif")
    copies("0.tif", "cores", 2)
    copies("0.tif", "tiles", 12)
    Path("tumour.geojson").write_text(SQUARE)
    printed("analyze", "pshg", "0.tif", "--out", "results")


def cars_files():
    imaging = cars_cohort.Imaging(np.arange(2700, 3201, 10.0), 3.0)
    cars_cohort.write_cohort(Path(), imaging, pixels=64)
    planes = tifffile.imread(next(Path().glob("*[0-9].tif")))
    tifffile.imwrite("sweep.tif", planes + 205)
    tifffile.imwrite("one.tif", planes[15])
    copies("one.tif", "tiles", 35)
    Path("planes.csv").write_text("\n".join(["wavenumber", *map(str, range(2700, 3201, 10)), "SHG", "TPF"]))


def check_files():
    cars_files()
    tifffile.imwrite("sweep.tif", tifffile.imread("sweep.tif")[:-2])
    Path("glass").mkdir()
    Path("glass/features.csv").write_text("wavenumber,signal\n2700,1\n3200,1\n")


def he_files():
    stained.write_cohort(Path(), patients=3)
    picture = Image.fromarray(tifffile.imread(min(Path().glob("*.tif"))))
    picture.save("field.jpg")
    copies("field.jpg", "pictures", 2)
    copies("field.jpg", "tiles", 12)
    tifffile.imwrite(
        "slide.svs", np.asarray(picture), tile=(256, 256), description="Aperio |MPP = 0.5", metadata=None
    )


FILES = {"cars": cars_files, "checks": check_files, "he": he_files}


@pytest.mark.parametrize(
    "page",
    [page for page in PAGES if any(words[1] in ON_FILES for words in commands(page))],
    ids=lambda page: page.stem,
)
def test_commands_on_files_run_as_written(page, tmp_path, monkeypatch):
    """Those that need a microscope or a cluster are run by hil_tests and test_cohorts."""
    monkeypatch.chdir(tmp_path)
    monkeypatch.setenv("HISTOSTREAM_CACHE", str(tmp_path / "cache"))
    FILES.get(page.stem, pshg_files)()
    shutil.unpack_archive(ROOT / "tests/formats/1.zip", "stored")
    shutil.copytree("stored/cars" if page.stem == "cars" else "stored/pshg", "runs/20270102-101500-000000")
    for _, *words in commands(page):
        if words[0] in ON_FILES and "--scheduler" not in words:
            if words[0] == "analyze":
                shutil.rmtree("results", ignore_errors=True)
            assert printed(*words)
