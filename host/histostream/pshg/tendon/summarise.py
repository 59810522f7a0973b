"""A tendon's measured tiles to the readings: first whether they can be judged, then states and beam."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

from histostream.core.check import Reading, judged, reading
from histostream.core.examples import Classifier
from histostream.core.method import Measurement
from histostream.core.result import Category, Curves, Findings, Image, Layer, Map, Patch, Scale, Section
from histostream.core.tile import Sample
from histostream.numerics.flatfield import enlarge
from histostream.numerics.mosaic import Mosaic
from histostream.numerics.shading import fit_shading
from histostream.numerics.stitching import place
from histostream.pshg.names import MAP_TITLES, MAPS
from histostream.pshg.notices import SOUND_STOKES_MISMATCH
from histostream.pshg.stokes import five_maps
from histostream.pshg.tendon.measure import overview_step
from histostream.pshg.tendon.retardance import errors_deg
from histostream.pshg.tendon.settings import TendonSettings
from histostream.pshg.tile_maps import tile_maps

_PROFILE_CELLS = 33
_WORST_PROFILE_ERROR = 0.05
_CALIBRATE = (
    "Stop the edge, run `histostream-edge calibrate`, start it again and repeat this check. If it then reads "
    "the same, the tendon is tilted or too thick: mount another, or state its `own` readings."
)


@dataclass(frozen=True)
class _Beam:
    """Over the field, each with the mean 1."""

    now: NDArray[np.float32]
    calibrated: NDArray[np.float32] | None


def summarise(
    sample: Sample, measured: Sequence[Measurement], settings: TendonSettings, model: Classifier | None
) -> Findings:
    mosaic, readings, beam = Mosaic(sample.tiles), list(_exposure(measured)), None
    assurance, notices = "The retarders, the handedness and R are right", []
    means = five_maps(np.array([each["frames"] for each in measured], np.float32).T[:, None])[0][:, 0]
    if all(each.passed for each in readings):
        readings += _polarisation(measured, settings)
        if beam := _beam(mosaic, measured, settings):
            readings += _illumination(beam, settings)
        else:
            notices.append(
                "To tell the beam's profile from the tendon's takes lit fields that overlap widely."
            )
        if exposure_s := sample.tiles[0].instrument.exposure_s:
            readings.append(reading("brightness", "Brightness", means[0].mean() / exposure_s, "counts/s"))
    text = "On a sound rig R is even, and SHG-CD changes sign from fibre to fibre and has the mean 0."
    return judged(
        readings,
        assurance + (", and so is the illumination." if beam else ". The illumination was not judged."),
        notices=notices,
        table={
            "tile": np.array([tile.name for tile in sample.tiles], object),
            **dict(zip(MAPS, means, strict=True)),
        },
        images=[_image(mosaic, measured, settings)],
        sections=[
            Section("Maps", text, [Map(name) for name in ("intensity", "r_ratio", "shg_cd")]),
            *([_beam_section(beam)] if beam else []),
        ],
    )


def _exposure(measured: Sequence[Measurement]) -> Iterator[Reading]:
    saturated, lit = (100 * np.mean([each[name] for each in measured]) for name in ("saturated", "lit"))
    yield reading(
        "saturated", "Saturated pixels", saturated, "%", high=0.1, remedy="Lower acquire.exposure_s."
    )
    remedy = "Check the laser, the place and the focus, or raise acquire.exposure_s."
    yield reading("lit", "Pixels with a clear signal", lit, "%", low=50, remedy=remedy)


def _polarisation(measured: Sequence[Measurement], settings: TendonSettings) -> Iterator[Reading]:
    """Ratios are those of the mean frames, which noise does not bias."""
    frames = np.sum([each["frames"] * each["lit"] for each in measured], axis=0)
    _, r_ratio, _, shg_cd, _ = five_maps(frames[:, None, None])[0].ravel().tolist()
    own, limit_deg = settings.own, settings.max_retarder_deg
    errors = errors_deg(np.sum([each["squares"] for each in measured], axis=0)) - (
        own.input_deg,
        own.analyser_deg,
    )
    for name, error_deg in zip(("input", "analyser"), errors.round(1), strict=True):
        title = f"Error of the {name} retarder"
        yield reading(f"{name}_deg", title, error_deg, "°", low=-limit_deg, high=limit_deg, remedy=_CALIBRATE)
    limit, false_cd = settings.max_shg_cd, round(shg_cd - own.shg_cd, 3)
    yield reading("shg_cd", "False SHG-CD", false_cd, low=-limit, high=limit, remedy=_CALIBRATE)
    mismatch = round(100 * float(np.fmax.reduce([each["stokes_mismatch"] for each in measured])), 1)
    title = "LCP + RCP against VLP + HLP"
    yield reading(
        "stokes_mismatch", title, mismatch, "%", high=100 * SOUND_STOKES_MISMATCH, remedy=_CALIBRATE
    )
    remedy = (
        "Left and right circular are swapped. In the rig file, change polarimetry.analyser_quarter_wave (or "
        "input_quarter_wave, if that cell was turned) and calibrate. For files, change swap_handedness."
    )
    yield reading("handedness", "Handedness", np.sign(r_ratio - 1), low=1, remedy=remedy)
    remedy = "Make sure that this is tendon, that no stray light gets in, and that no polariser has turned."
    low, high = sorted(settings.r_range)
    yield reading("r_ratio", "R", 1 + abs(r_ratio - 1), low=low, high=high, remedy=remedy)


def _beam(mosaic: Mosaic, measured: Sequence[Measurement], settings: TendonSettings) -> _Beam | None:
    """An overlap shows the same fibres at two places in the field, so its ratio is the beam's alone."""
    first, images = mosaic.tiles[0], [each["overview"] for each in measured]
    corners = mosaic.corners / overview_step(first.shape)
    pairs = place([image[None] for image in images], corners, reach=0).neighbours
    shading = fit_shading(images, np.ones(len(images)), np.rint(corners).astype(np.intp), pairs, alike=True)
    if shading.error > _WORST_PROFILE_ERROR:
        return None
    left = shading.field((_PROFILE_CELLS,) * 2)
    if first.instrument.illumination is None or not settings.flat_field:
        return _Beam(left, None)
    calibrated = enlarge(first.instrument.illumination, (_PROFILE_CELLS,) * 2)
    return _Beam(*(each / each.mean() for each in (left * calibrated, calibrated)))


def _illumination(beam: _Beam, settings: TendonSettings) -> Iterator[Reading]:
    dimmest, remedy = 100 * beam.now.min() / beam.now.max(), "Centre the beam on the field, or widen it."
    title = "Dimmest part of the field, over its brightest"
    yield reading("dimmest", title, dimmest, "%", low=settings.min_dimmest_percent, remedy=remedy)
    if beam.calibrated is not None:
        uneven = round(100 * float(np.abs(beam.now / beam.calibrated - 1).max()), 1)
        remedy = (
            "The beam has moved. Centre it, or run `histostream-edge calibrate` to record its new profile."
        )
        title = "Change of the beam's profile since the calibration"
        yield reading("uneven", title, uneven, "%", high=settings.max_uneven_percent, remedy=remedy)


def _beam_section(beam: _Beam) -> Section:
    profiles = {Category("now", "#3b5b92"): beam.now, Category("calibration", "#adb5bd"): beam.calibrated}
    places = np.linspace(-1, 1, _PROFILE_CELLS)
    figures = [
        Curves(
            f"Along {name}",
            ("place in the field", "signal over its mean"),
            {key: (places, each.mean(axis=axis)) for key, each in profiles.items() if each is not None},
        )
        for axis, name in enumerate("xy")
    ]
    return Section("Illumination", "From the overlaps, so the tendon's own pattern is not in it.", figures, 2)


def _image(mosaic: Mosaic, measured: Sequence[Measurement], settings: TendonSettings) -> Image:
    def patches() -> Iterator[Patch]:
        for index, (top, left) in enumerate(mosaic.corners.tolist()):
            yield Patch(top, left, tile_maps(mosaic.tiles[index], settings).maps, mosaic.owned(index))

    bright = max(float(np.quantile([each["overview"] for each in measured], 0.995)), 1)
    ratios = Scale(1, 2.4), Scale(0, 1), Scale(-0.4, 0.4, "diverging"), Scale(-1.6, 1.6, "diverging")
    layers = list(
        map(Layer, MAPS, MAP_TITLES, (Scale(0, bright, "glow"), *ratios), ("counts", "", "", "", ""))
    )
    return Image("maps", mosaic.lattice, layers, patches)
