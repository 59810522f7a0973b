"""What a reader must know before trusting the maps, the gravest first."""

from collections.abc import Iterator

import numpy as np

from histostream.numerics.clustering import Flags
from histostream.numerics.flatfield import MIN_TILES
from histostream.pshg.blocks import BlockTable
from histostream.pshg.settings import PshgSettings

SOUND_STOKES_MISMATCH = 0.08
_NAMES_SHOWN = 5
_MIN_VALID_PIXELS = 1000


def faults(table: BlockTable, settings: PshgSettings) -> Iterator[str]:
    """Signs that the maps are wrong."""
    facts = table.facts
    if table.inconsistent.any():
        yield (
            f"The frames fail the Stokes check in {_named(table, table.inconsistent)}: LCP + RCP differs "
            f"from VLP + HLP by up to {np.nanmax(facts['stokes_mismatch']):.0%}, so the maps there are "
            "wrong, and their blocks were excluded. Either the frames are in another order (set state_order "
            "and outer_loop), or the retarders had not settled or need calibrating."
        )
    if (doubtful := (facts["stokes_mismatch"] > SOUND_STOKES_MISMATCH) & ~table.inconsistent).any():
        yield (
            f"The Stokes check finds a mismatch of up to {facts['stokes_mismatch'][doubtful].max():.0%} in "
            f"{_named(table, doubtful)}, and the maps there may err by as much. Either the laser's power "
            "changed between frames, or the retarders need calibrating."
        )
    if facts["r_below_one"].sum() > max(facts["valid"].sum(), _MIN_VALID_PIXELS) / 2:
        yield (
            "R is below 1 in most pixels, while collagen has about 1.9. Unless this is muscle, left and "
            f"right circular are swapped: set swap_handedness = {str(not settings.swap_handedness).lower()}."
        )


def notices(table: BlockTable, settings: PshgSettings) -> Iterator[str]:
    yield from faults(table, settings)
    facts = table.facts
    if table.blurred.any():
        yield (
            f"{table.blurred.sum():,} blocks were left out because they look out of focus: "
            f"{_named(table, np.bincount(table.blocks.tile, table.blurred) > 0)}. Focus and take those tiles "
            "again. If the tissue itself is that smooth, min_sharpness = 0 keeps them."
        )
    if saturated := int(np.nansum(facts["saturated"])):
        yield f"Saturated pixels were left out: {saturated:,}. A shorter exposure would keep them."
    if (estimated := np.isfinite(facts["dark_from_empty_pixels"])).any():
        low, high = (f"{each(facts['dark'][estimated]):.1f}" for each in (np.min, np.max))
        sure = facts["dark_from_empty_pixels"][estimated].any()
        source = "the darkest pixels" if sure else "the polarisation, roughly, since no pixel is empty"
        yield (
            f"There are no dark frames, so the camera's offset was estimated from {source}: "
            f"{low if low == high else f'{low} to {high}'} counts. Set dark or dark_file if you know it."
        )
    if settings.flat_field and table.flat_field == "none" and table.usable.any():
        yield (
            "Intensity is not corrected for the beam's profile: there is no calibration, and a fit needs "
            f"at least {MIN_TILES} tiles with collagen."
        )


def _named(table: BlockTable, tiles: Flags) -> str:
    names = [table.mosaic.tiles[index].name for index in np.flatnonzero(tiles).tolist()]
    more = f" and {len(names) - _NAMES_SHOWN} more" if len(names) > _NAMES_SHOWN else ""
    return ", ".join(names[:_NAMES_SHOWN]) + more
