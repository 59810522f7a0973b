"""A morning in the browser: an unknown, tilted slide becomes a run, and the rig is checked."""

import json
import re
import time
import zipfile

import numpy as np
import pytest
from browsing import Pane, button
from playwright.sync_api import expect
from support import SIDE_PX, listed, small

from histostream_sim.holder import TENDON_UM
from histostream_sim.launcher import Microscope
from histostream_sim.surface import Surface

SURFACE = {"height_um": 7.0, "tilt": [0.015, -0.02]}


@pytest.fixture(scope="module")
def scope(tmp_path_factory):
    options = small(
        rig={
            "optics.field_px": [2 * SIDE_PX] * 2,
            "optics.pixel_size_um": 0.5,
            "devices.focus.driver": "stage",
            "limits.z_um": [-200, 200],
            "focusing.auto": False,
        },
        host={"checks.tendon": {"position_um": TENDON_UM, "acquire": {"exposure_s": 0.02}}},
        setup={"surface": SURFACE, "noise": True},
    )
    with Microscope(tmp_path_factory.mktemp("bench"), **options) as system:
        yield system.start()


def go_to(page, x_um, y_um):
    page.get_by_label("x, µm").fill(str(x_um))
    page.get_by_label("y, µm").fill(str(y_um))
    button(page, "Go").click()
    expect(page.get_by_text(f"x {x_um:.0f}, y {y_um:.0f} µm")).to_be_visible()


def finish(page, task):
    button(page, task).click()
    expect(button(page, task)).to_have_attribute("aria-pressed", "true")
    expect(button(page, task)).to_have_attribute("aria-pressed", "false")
    expect(page.locator(".problem")).to_have_count(0)


def test_one_marked_field_is_one_tile(scope, visit):
    page = visit("bench")
    go_to(page, 250.35, 300)  # the nearest tenths to its sides lie more than a field apart
    button(page, "Mark this field").click()
    button(page, "Make the plan").click()
    expect(page.get_by_text(re.compile("^1 tile,"))).to_be_visible()


def test_from_an_unknown_tilted_slide_to_a_run_in_focus_and_its_figures(scope, visit):
    page = visit("bench")
    go_to(page, 400, 300)
    expect(page.get_by_text(re.compile("% saturated"))).to_be_visible()
    for _ in range(5):
        if (suggestion := page.get_by_role("button", name=re.compile("^Use "))).count():
            before = suggestion.text_content()
            suggestion.click()
            expect(page.get_by_text(before, exact=True)).to_have_count(0)
            page.wait_for_timeout(700)
    expect(page.get_by_text("Not saturated")).to_be_visible()

    scope.api("/api/bench", {"to_um": [368, 300]})  # behind the page's back
    for _ in range(2):
        button(page, "Right").click()
    expect(page.get_by_text("x 432, y 300 µm")).to_be_visible()
    finish(page, "Take an overview")
    slide = Pane(page, "Slide", np.add([432, 300] * 2, np.multiply([-1.5, -1.5, 1.5, 1.5], SIDE_PX)))
    assert slide.painted_area() == pytest.approx(9 * SIDE_PX**2, rel=0.02)
    slide.click((400, 280))
    expect(page.get_by_text("x 400, y 280 µm")).to_be_visible()
    button(page, "Draw the region").click()
    slide.drag([(340, 210), (520, 210), (520, 390), (340, 390)])
    finish(page, "Focus across the region")

    button(page, "Make the plan").click()
    expect(page.get_by_text(re.compile("^9 tiles"))).to_be_visible()
    button(page, "Start the run").click()
    with page.expect_download(timeout=90_000) as download:
        page.get_by_role("link", name="Figures and maps for a paper").click(timeout=60_000)
    assert {name.rpartition(".")[2] for name in zipfile.ZipFile(download.value.path()).namelist()} >= {
        "svg",
        "pdf",
        "tif",
    }

    (run,) = scope.folder.glob("runs/2*")
    lit = [frame for frame in listed(run) if frame["capture"]["kind"] == "tile"]
    heights_um = [Surface(**SURFACE).height_at(*frame["capture"]["position_um"]) for frame in lit]
    assert np.ptp(heights_um) > 4
    assert np.abs(np.subtract([frame["conditions"]["z_um"] for frame in lit], heights_um)).max() < 2
    assert not any(
        "focus" in each for each in json.loads((run / "results/summary.json").read_text())["notices"]
    )


def test_closing_the_browser_during_live_view_closes_the_shutter(scope, visit):
    page, before = visit("bench"), len(scope.sim.log().light_spells)
    button(page, "Live view").click()
    scope.wait_until(lambda: page.wait_for_timeout(20) or len(scope.sim.log().light_spells) > before + 3)
    page.close()
    time.sleep(2)
    closed = scope.sim.log()
    time.sleep(1)
    assert (closed.light_on, scope.sim.log().light_spells) == (False, closed.light_spells)


def test_a_check_is_run_and_its_trend_shows_a_drift(scope, visit):
    scope.api("/api/bench", {"z_um": Surface(**SURFACE).height_at(*TENDON_UM)})
    page = visit("checks")
    for drift_deg, outcome in [(0, "Passed"), (10, "Failed")]:
        scope.sim.drift_retarder("input_retarder", drift_deg)
        button(page, "Run this check").click()
        button(page, "Start").click()
        expect(page.get_by_text(outcome, exact=True)).to_be_visible()
    expect(page.get_by_role("img", name="Error of the input retarder, °")).to_be_visible()
