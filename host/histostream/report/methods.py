"""What the methods section of a paper needs, as text to paste. Only what was recorded is stated."""

import platform
from collections import Counter
from collections.abc import Iterator, Mapping
from pathlib import PurePath
from typing import Any

from histostream.core.result import SIMULATED, Result
from histostream.learning.model import span
from histostream.report.exports import libraries
from histostream_protocol.release import software

METHODS = "methods.txt"

_HEADINGS = {
    "devices": "Instruments, as they identified themselves",
    "rig": "Optics and device settings",
    "acquire": "Acquisition settings",
    "measured": "Measured during the run",
    "calibration": "Calibration",
    "checks": "The rig's last checks",
}
_TOLD_IN_WORDS = ("run", "edge", "software", "files")


def methods_text(result: Result) -> str:
    provenance = result.sample.provenance
    mark = [f"{SIMULATED}: {result.simulation}."] if result.simulation else []
    paragraphs = [*mark, " ".join(_acquisition(result)), " ".join(_analysis(result))]
    tables = {_HEADINGS[key]: provenance[key] for key in _HEADINGS if key in provenance}
    if measured := provenance.get("measured"):
        tables[_HEADINGS["measured"]] = {key: span(ends) for key, ends in measured.items()}
    others = {key: value for key, value in provenance.items() if key not in (*_HEADINGS, *_TOLD_IN_WORDS)}
    tables |= {"Source": others, "Analysis settings": result.settings}
    for heading, table in tables.items():
        if lines := [f"- {key}: {text}" for key, text in _entries(table)]:
            paragraphs.append("\n".join([heading, *lines]))
    unknown = "" if "rig" in provenance else "the instrument and its settings, "
    paragraphs.append(f"For the authors to add: {unknown}the objective, and how the specimen was prepared.")
    return "\n\n".join(paragraphs) + "\n"


def _acquisition(result: Result) -> Iterator[str]:
    provenance, tiles = result.sample.provenance, result.sample.tiles
    if run := provenance.get("run"):
        day = f"{run[:4]}-{run[4:6]}-{run[6:8]}"
        yield f"The data were acquired with {provenance['software']} (run {run}, submitted on {day} UTC)."
    if files := provenance.get("files"):
        kinds = Counter(PurePath(file).suffix.lower() or "folder" for file in files)
        listed = ", ".join(f"{count} {kind}" for kind, count in kinds.items())
        yield f"The data were read from files ({listed})."
    (height, width), size = result.findings.pixels.shape, result.pixel_size_um
    pixels = f"{width:,} × {height:,} pixels"
    if size:
        yield f"The image has {pixels} of {size:.4g} µm ({width * size:,.0f} × {height * size:,.0f} µm)."
    else:
        yield f"The image has {pixels} of unknown size."
    if len(tiles) > 1:
        yield "It was analysed in {:,} tiles of {:,} × {:,} pixels.".format(len(tiles), *tiles[0].shape[::-1])
    if exposures := [tile.instrument.exposure_s for tile in tiles if tile.instrument.exposure_s]:
        yield f"Each frame was exposed for {span((min(exposures), max(exposures)))} s."


def _analysis(result: Result) -> Iterator[str]:
    yield f'The analysis used the method "{result.method}" of {software()}.'
    if result.paper:
        yield f"With the departures that its manual lists, that method follows: {result.paper}."
    versions = ", ".join(f"{name} {version}" for name, version in libraries().items())
    yield f"It ran on {platform.system()} ({platform.machine()}) with {versions}."
    if model := result.model:
        kind = f"a classifier of {', '.join(model['classes'])}" if model["classes"] else "a regression"
        yield f"The model (SHA-256 {model['sha256']}) is {kind}, trained on {model['trained_on']}."
        checked = model["cross_validation"]
        yield f"Its cross-validation gave {checked}." if checked else "It was not cross-validated."
    if result.alignment:
        yield f"It was registered to a stained section: {result.alignment.describe(result.units)}"


def _entries(table: Mapping[str, Any], prefix: str = "") -> Iterator[tuple[str, str]]:
    """A table of tables gives a line for each."""
    for key, value in table.items():
        if isinstance(value, Mapping) and any(isinstance(each, Mapping) for each in value.values()):
            yield from _entries(value, f"{prefix}{key}.")
        elif text := _worded(value):
            yield f"{prefix}{key}", text


def _worded(value: Any) -> str:
    """Empty for what is not set. A path loses its folders, which are nothing to publish."""
    match value:
        case None:
            return ""
        case bool():
            return "yes" if value else "no"
        case float():
            return f"{value:.6g}"
        case Mapping():
            return ", ".join(f"{key} = {text}" for key, text in _entries(value))
        case list() | tuple():
            return f"[{', '.join(map(_worded, value))}]" if value else ""
    return PurePath(value).name if isinstance(value, str) and PurePath(value).is_absolute() else str(value)
