from functools import partial

import numpy as np
import pytest
from scipy.ndimage import gaussian_filter

from histostream import pshg
from histostream.core.tile import Dark, Instrument, Pixels, Tile
from histostream.pshg.settings import PshgSettings
from histostream.pshg.tile_maps import tile_maps
from histostream_protocol.calibration import POLARIMETRIC_CHANNELS, SnrCurve
from histostream_protocol.errors import InputError
from histostream_sim.optics import Fibres, gaussian_beam, pixel_centres
from histostream_sim.phantom import Phantom
from histostream_sim.tiles import render_tile

SHAPE = (96, 128)


class Sheet:
    """Fibres that all run one way, so that no frame need be dark anywhere."""

    def __init__(self, degrees, r_ratio=1.8):
        self.degrees, self.r_ratio = degrees, r_ratio

    def fibres(self, x_um, y_um):
        values = (20_000, np.radians(self.degrees), self.r_ratio, 0)
        return Fibres(*(np.full((len(y_um), len(x_um)), value, np.float32) for value in values))


def frames_of(specimen, *, noisy=True, **options):
    rng = np.random.default_rng(0) if noisy else None
    return render_tile(specimen, (0, 0), shape=SHAPE, rng=rng, **options).reshape(16, *SHAPE)


def made(frames, *, instrument=None, channels=None, dark=None, conditions=(), **settings):
    read = partial(Pixels, frames, channels, dark, conditions)
    return tile_maps(
        Tile("t", "", (0, 0), SHAPE, 1, read, instrument or Instrument()), PshgSettings(**settings)
    )


def test_five_maps_follow_the_equations():
    frames = np.random.default_rng(0).uniform(110, 900, (4, 4, 20, 33))
    frames[:2, :, :2] = np.array([[900, 101, 101, 101], [101, 900, 101, 101]])[..., None, None]  # |d| > 1
    left, right, upright, level = np.moveaxis(frames - 100, 1, 0)
    s0, s3 = (left + right + upright + level) / 2, right - left
    d = (s3[1] - s3[0]) / (s0[1] + s0[0])
    expected = {
        "intensity": frames[:2].mean(axis=(0, 1)) - 100,
        "r_ratio": np.where(abs(d) > 1, 1 + 2 / d, 1 + 2 * d / (1 + np.sqrt(abs(1 - d**2)))),
        "dcp": (abs(s3[1]) / s0[1] + abs(s3[0]) / s0[0]) / 2,
        "shg_cd": 2 * (s0[1] - s0[0]) / (s0[1] + s0[0]),
        "shg_ld": 2 * (s0[2] - s0[3]) / (s0[2] + s0[3]),
    }
    maps = pshg.polarimetry(frames, dark=100)
    assert list(maps) == list(expected)
    for name, values in expected.items():
        assert maps[name].dtype == np.float32
        np.testing.assert_allclose(getattr(maps, name), values, rtol=1e-3, atol=1e-5)


@pytest.mark.parametrize("r_ratio", [0.6, 1.4, 1.8, 2.4])
@pytest.mark.parametrize("degrees", [0, 30, 90])
def test_a_fibre_gives_its_own_ratio_at_any_angle(r_ratio, degrees):
    maps = pshg.polarimetry(frames_of(Sheet(degrees, r_ratio), noisy=False), dark=100)
    np.testing.assert_allclose(maps.r_ratio, r_ratio, atol=0.01)
    np.testing.assert_allclose(maps.dcp, 4 * abs(r_ratio - 1) / ((r_ratio - 1) ** 2 + 4), atol=0.005)
    np.testing.assert_allclose(maps.shg_cd, 0, atol=0.005)


@pytest.mark.parametrize("dtype", ["<u2", ">u2", "i4", "f4", "f8"])
def test_the_type_of_the_frames_changes_nothing(dtype):
    frames = frames_of(Phantom())
    np.testing.assert_array_equal(
        pshg.polarimetry(frames.astype(dtype), 100).stack, pshg.polarimetry(frames, 100).stack
    )


def test_an_empty_field_stays_empty():
    frames = frames_of(Phantom(brightness=0))
    for stack in (pshg.polarimetry(frames, dark=100).stack, made(frames).maps):
        assert np.isfinite(stack).mean() < 0.001


def test_saturated_and_missing_pixels_are_invalid():
    frames = frames_of(Sheet(30))
    frames[11, 3, 4:9] = 4095
    assert frames.max() > 4095
    assert made(frames).facts["saturated"] == 0
    twelve_bits = made(np.minimum(frames, 4095))
    assert twelve_bits.facts["saturated"] == (frames.max(axis=0) >= 4095).sum()
    assert np.isnan(twelve_bits.maps[:, 3, 4:9]).all()
    gappy = frames.astype(np.float32)
    gappy[15, 7, 7] = np.nan
    assert np.isnan(made(gappy).maps).sum(axis=(1, 2)).tolist() == [1] * 5


@pytest.mark.parametrize("offset", [0, 100, 1600])
@pytest.mark.parametrize("noisy", [False, True])
@pytest.mark.parametrize(
    "specimen", [Phantom(), Phantom(background=1, contrast="order"), Sheet(30), Sheet(90)]
)
def test_an_unknown_offset_does_not_bias_r(specimen, noisy, offset):
    frames = frames_of(specimen, noisy=noisy).astype(np.float32) + (offset - 100)
    estimated = made(frames)
    known = pshg.polarimetry(frames, dark=offset).r_ratio
    assert abs(np.nanmedian(estimated.maps[1] - known)) < 0.01


def hot_pixels(frames, rng):
    return frames + rng.choice([0, 4000], SHAPE, p=[0.98, 0.02]) + rng.normal(0, 1, SHAPE)


def speckle(frames, rng):
    return rng.permutation(frames.reshape(16, -1), axis=1).reshape(frames.shape)


def padding(frames, rng):
    return frames * (np.arange(SHAPE[1]) > 20)


@pytest.mark.parametrize("flaw", [hot_pixels, speckle, padding])
def test_flawed_pixels_do_not_move_the_estimated_offset(flaw):
    facts = made(flaw(frames_of(Phantom()), np.random.default_rng(0))).facts
    assert facts["dark"] == pytest.approx(100, abs=1)
    assert facts["noise"] == pytest.approx(3.05, abs=0.6)


def test_dark_frames_remove_a_fixed_pattern():
    frames, pattern = frames_of(Phantom()), np.random.default_rng(1).integers(0, 60, SHAPE, np.uint16)
    flat, patterned = (
        Dark(np.float32(100) + each.astype(np.float32), 3, 8) for each in (0 * pattern, pattern)
    )
    np.testing.assert_array_equal(made(frames + pattern, dark=patterned).maps, made(frames, dark=flat).maps)


def test_the_snr_curve_and_every_frame_narrow_the_valid_pixels():
    frames = frames_of(Phantom())
    strict = made(frames, instrument=Instrument(snr=SnrCurve(scale=0.1, exponent=0.5))).maps[0]
    assert np.nanmin(strict) == pytest.approx(100, abs=1)
    every = np.isfinite(made(frames, every_frame=True, dark_noise=5).maps[0])
    assert frames[:, every].min() >= 105 > frames[:, np.isfinite(made(frames).maps[0])].min()


def test_illumination_and_power_are_divided_out():
    beam = gaussian_beam(SHAPE, 0.35)
    profile = beam.reshape(12, 8, 16, 8).mean(axis=(1, 3)) / beam.mean()
    powers_w = np.random.default_rng(0).uniform(0.9, 1.1, 16)
    frames = (frames_of(Sheet(30), noisy=False) - 100.0) * powers_w[:, None, None] ** 2
    dark, conditions = Dark(np.zeros(SHAPE, np.float32), 1, 8), [{"power_w": each} for each in powers_w]
    maps = made(frames, dark=dark, conditions=conditions, instrument=Instrument(illumination=profile)).maps
    np.testing.assert_allclose(maps[0], maps[0].mean(), rtol=0.02)
    np.testing.assert_allclose(maps[1], 1.8, atol=0.01)
    np.testing.assert_allclose(maps[3], 0, atol=0.005)


def test_any_order_of_frames_can_be_stated():
    frames, order = frames_of(Phantom()), np.random.default_rng(0).permutation(16)
    square, names = frames.reshape(4, 4, *SHAPE), tuple(POLARIMETRIC_CHANNELS[each] for each in order)
    for found in (
        made(frames[order], channels=names),
        made(frames[order], channels=tuple(f"s1_{name[:3]}_{name[4:]}".lower() for name in names)),
        made(frames[order], state_order=",".join(names)),
        made(square[::-1, ::-1].reshape(frames.shape), state_order="hlp, vlp, rcp, lcp"),
        made(square.swapaxes(0, 1).reshape(frames.shape), outer_loop="analyser"),
        made(square[:, [1, 0, 2, 3]].reshape(frames.shape), swap_handedness=True),
    ):
        np.testing.assert_array_equal(found.maps, made(frames).maps)


@pytest.mark.parametrize("exposure_s", [0.005, 0.3])
def test_the_stokes_check_sees_a_wrong_order_but_not_noise(exposure_s):
    frames = frames_of(Phantom(background=0.5), exposure_s=exposure_s)
    assert made(frames).facts["stokes_mismatch"] < 0.02
    for wrong in ({"outer_loop": "analyser"}, {"state_order": "LCP,VLP,RCP,HLP"}):
        assert made(frames, **wrong).facts["stokes_mismatch"] > 0.15


@pytest.mark.parametrize("top", [4095, 65520])
def test_saturated_pixels_do_not_fail_the_stokes_check(top):
    light = frames_of(Phantom(background=0.5), noisy=False) - 100.0
    frames = np.minimum(100 + light * top / np.quantile(light.max(axis=0), 0.8), top).astype(np.uint16)
    facts = made(frames).facts
    assert facts["saturated"] == pytest.approx(0.2 * light[0].size, rel=0.1)
    assert facts["stokes_mismatch"] < 0.02
    assert made(frames, state_order="LCP,VLP,RCP,HLP").facts["stokes_mismatch"] > 0.15
    assert np.isnan(made(np.full_like(frames, top)).maps).all()


def test_noise_that_neighbours_share_does_not_fail_the_stokes_check():
    light = np.maximum(frames_of(Phantom(background=0.5), noisy=False) - 100.0, 0)
    photons = np.random.default_rng(0).poisson(light / light.mean())
    intensified = gaussian_filter(30.0 * photons, (0, 0.8, 0.8))
    assert made(intensified, dark=0, dark_noise=1).facts["stokes_mismatch"] < 0.04


def test_features_keep_rows_and_columns_apart():
    phantom = Phantom(background=1)
    truth = phantom.fibres(pixel_centres(0, 128, 1.3), pixel_centres(0, 96, 1.3)).r_ratio
    table = pshg.features(pshg.polarimetry(frames_of(phantom, noisy=False), 100), block=32)
    assert table.shape == (12, 36)
    np.testing.assert_allclose(
        table["r_ratio_mean"].unstack(), truth.reshape(3, 32, 4, 32).mean((1, 3)), atol=0.02
    )


@pytest.mark.parametrize(
    ("call", "message"),
    [
        (lambda: pshg.polarimetry(np.ones((4, 3, 8, 8))), r"\(4, 3, 8, 8\)"),
        (lambda: pshg.polarimetry(np.ones((4, 4, 8, 8)), dark=np.ones((4, 4))), "dark"),
        (lambda: pshg.features(np.ones((4, 8, 8))), "five maps"),
        (lambda: pshg.features(np.ones((5, 8, 8))), "smaller than one block"),
        (lambda: pshg.features(np.ones((5, 8, 8)), block=0), "block"),
    ],
)
def test_bad_arrays_are_named(call, message):
    with pytest.raises(InputError, match=message):
        call()
