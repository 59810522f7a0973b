"""The summary, for other programs."""

import platform
from functools import cache
from importlib.metadata import version
from typing import Any

from histostream.core.result import SIMULATED, Result
from histostream_protocol.release import software

FORMAT = 1

_LIBRARIES = ("numpy", "scipy", "numba", "scikit-learn", "shapely", "tifffile", "imagecodecs", "pillow")


def summary(result: Result) -> dict[str, Any]:
    sample, findings, aligned = result.sample, result.findings, result.alignment
    mark = f"{SIMULATED}. " if result.simulation else ""
    return {
        "format": FORMAT,
        "software": software(),
        "libraries": libraries(),
        "method": result.method,
        "paper": result.paper,
        "sample": sample.id,
        "simulated": bool(result.simulation),
        "verdict": {"code": findings.verdict.code, "text": mark + findings.verdict.text},
        "notices": [*sample.notices, *findings.notices],
        "tiles": len(sample.tiles),
        "units": result.units,
        "pixel_size_um": result.pixel_size_um,
        **findings.metrics,
        "model": result.model and dict(result.model),
        "landmarks": aligned and {"residual": aligned.residual, "misses": list(aligned.misses)},
        "settings": dict(result.settings),
        "provenance": dict(sample.provenance),
    }


@cache
def libraries() -> dict[str, str]:
    """The versions of those that have a part in the numbers."""
    return {"Python": platform.python_version()} | {name: version(name) for name in _LIBRARIES}
