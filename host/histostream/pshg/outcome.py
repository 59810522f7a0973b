"""What was found, as a verdict, numbers, a table and regions."""

from collections.abc import Iterator
from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np
from numpy.typing import NDArray

from histostream.core.result import NO_SIGNAL, Category, Region, Verdict
from histostream.numerics.clustering import Flags, Floats
from histostream.numerics.contours import area_of, border_between
from histostream.numerics.neighbours import Neighbours
from histostream.numerics.segmentation import Split
from histostream.pshg.blocks import BlockTable, Status
from histostream.pshg.clusters import Unsupervised, iiod, occupancy
from histostream.pshg.names import COMPONENT_SUBSETS, FEATURES
from histostream.pshg.settings import PshgSettings

MIN_BLOCKS = 24
INCONSISTENT = "inconsistent"
_STRAY_SHARE = 0.04
_NOTABLY_BARE = 0.25
_NOISE_SHARE = 0.001
"""Of an empty field's pixels, noise lets through at most this many."""

LEGEND = {
    Status.NOT_MEASURED: Category("not measured", "#e9ecef"),
    Status.NO_COLLAGEN: Category("no collagen", "#000000"),
    Status.EXCLUDED: Category("excluded", "#868e96"),
    Status.BLURRED: Category("blurred", "#4dabf7"),
    Status.UNDIVIDED: Category("collagen", "#63b39b"),
    Status.CLUSTER_1: Category("cluster 1", "#f2b705"),
    Status.CLUSTER_2: Category("cluster 2", "#b5179e"),
}
MARGIN_COLOUR = "#00e5ff"


@dataclass(frozen=True)
class Outcome:
    table: BlockTable
    unsupervised: Unsupervised | None
    """None if there are too few blocks."""
    splits: dict[str, Split]
    tumour: Flags | None
    """For every block, by the user's outline."""
    settings: PshgSettings

    @cached_property
    def best(self) -> Split | None:
        return max(self.splits.values(), key=lambda split: split.evidence, default=None)

    @cached_property
    def subset(self) -> str | None:
        """The subset whose own filtered map follows the best split most closely."""
        if self.unsupervised is None or self.best is None:
            return None
        second, subsets = self.best.second, self.unsupervised.subsets
        return max(subsets, key=lambda name: _agreement(subsets[name].filtered > 1.5, second))

    @cached_property
    def margin(self) -> Split | None:
        return self.best if self.best and self.best.evidence >= self.settings.min_evidence else None

    @property
    def _along_seams(self) -> bool:
        if self.margin is None:
            return False
        second, tile = self.margin.second, self.table.blocks.tile[self.table.usable]
        shares = np.bincount(tile, second) / np.maximum(np.bincount(tile), 1)
        strays = np.count_nonzero((shares[tile] > 0.5) != second)
        return bool(strays < _STRAY_SHARE * min(second.sum(), (~second).sum()))

    @cached_property
    def status(self) -> NDArray[np.intp]:
        status = self.table.status.copy()
        if self.margin:
            status[self.table.usable] = Status.CLUSTER_1 + self.margin.second
        return status

    @cached_property
    def sides(self) -> Flags | None:
        """Which usable blocks the outline holds, if it parts them."""
        sides = None if self.tumour is None else self.tumour[self.table.usable]
        return sides if sides is not None and sides.any() and not sides.all() else None

    @cached_property
    def occupancies(self) -> dict[str, Floats]:
        if self.unsupervised is None or self.sides is None:
            return {}
        return {
            name: occupancy(each.continuous, self.sides) for name, each in self.unsupervised.subsets.items()
        }

    @cached_property
    def regions(self) -> list[Region]:
        """The two clusters, then the margin, which carries on through small gaps in the collagen."""
        if self.margin is None:
            return []
        blocks = self.table.blocks
        cells = blocks.cells[self.table.usable]
        clusters = [
            Region(
                LEGEND[each].name,
                LEGEND[each].colour,
                area_of(blocks.cells[self.status == each], blocks.lattice),
            )
            for each in (Status.CLUSTER_1, Status.CLUSTER_2)
        ]
        bridged, second = Neighbours(cells).bridged().cells, self.margin.across_gaps
        first_side, second_side = (area_of(bridged[side], blocks.lattice) for side in (~second, second))
        line = border_between(first_side, second_side, blocks.lattice)
        return clusters if line.is_empty else [*clusters, Region("margin", MARGIN_COLOUR, line)]

    def verdict(self) -> Verdict:
        count, needed = int(self.table.usable.sum()), self.settings.min_evidence
        if (
            self.table.features[:, 0].mean() < _NOISE_SHARE
            and np.isnan(self.table.features).any(axis=1).all()
        ):
            return Verdict(NO_SIGNAL, "Empty field: there is no SHG signal above the noise.")
        if 2 * (failed := int(self.table.inconsistent.sum())) >= (tiles := len(self.table.inconsistent)):
            text = f"No verdict: {failed} of {tiles} tiles fail the Stokes check, so their maps are wrong."
            return Verdict(INCONSISTENT, text)
        blurred = int(self.table.blurred.sum())
        unseen = f" Another {blurred:,} blocks are too blurred to judge." if blurred else ""
        if self.unsupervised is None:
            text = f"Too little collagen to look for a margin: {count} usable blocks, needs {MIN_BLOCKS}."
            return Verdict("too_little_data", text + unseen)
        if self.margin is None:
            evidence = self.best.evidence if self.best else 0
            return Verdict(
                "no_margin",
                f"No margin found: no split of the {count:,} blocks stands out from the tissue's own "
                f"patchiness (evidence {evidence:.1f}, needs {needed:g}).{unseen}",
            )
        second = int(self.margin.second.sum())
        return Verdict(
            "margin",
            f"Margin found between two kinds of collagen, of {count - second:,} and {second:,} blocks "
            f"(evidence {self.margin.evidence:.1f}, needs {needed:g}).{unseen}",
        )

    def notices(self) -> Iterator[str]:
        if self._along_seams:
            yield (
                "The margin runs along the edges of tiles. Unless they are separate specimens, "
                "check that power, exposure and focus were the same for all."
            )
        if self.unsupervised and (bare := np.mean(self.status == Status.NO_COLLAGEN)) > _NOTABLY_BARE:
            yield (
                f"{bare:.0%} of the blocks have too little collagen for texture, and are on neither side of "
                "any margin. They may be glass or fat, but tumour can be as bare."
            )
        if self.tumour is not None and self.sides is None and self.unsupervised:
            (x, y), (width, height) = self.table.mosaic.lattice.origin, self.table.mosaic.lattice.size
            share = "all" if self.tumour[self.table.usable].any() else "none"
            yield (
                f"The outline holds {share} of the blocks, so there is no IIOD. "
                f"The sample spans x {x:g} to {x + width:g} and y {y:g} to {y + height:g}; "
                'if the outline is in pixels of the mosaic, set region_units = "pixels".'
            )
        if self.settings.exclude and not (self.status == Status.EXCLUDED).any():
            yield "The excluded regions hold no block; check their coordinates and region_units."

    def metrics(self) -> dict[str, Any]:
        counts = np.bincount(self.status, minlength=len(Status))
        best = self.best
        metrics: dict[str, Any] = {
            "blocks": {
                each.name.lower(): int(counts[each]) for each in Status if each != Status.NOT_MEASURED
            },
            "flat_field": self.table.flat_field,
            "focus": list(self._tile_metrics()),
            "margin": {
                "found": self.margin is not None,
                "subset": self.subset,
                "evidence": best.evidence if best else 0.0,
                "contrast": best and best.contrast,
                "width_blocks": best and best.width,
            },
        }
        if self.unsupervised:
            components = self.unsupervised.components
            metrics["pca"] = {
                "kaiser_components": self.unsupervised.kaiser,
                "eigenvalues": components.variances.tolist(),
                "loadings": {
                    name: dict(zip(FEATURES, axis.tolist(), strict=True))
                    for name, axis in zip(COMPONENT_SUBSETS, components.axes.T, strict=False)
                },
            }
            metrics["subsets"] = {name: self._subset_metrics(name) for name in self.unsupervised.subsets}
        if self.occupancies:
            metrics["outline"] = {
                "best_subset": max(self.occupancies, key=lambda name: iiod(self.occupancies[name])),
                "agreement": self.agreement,
            }
        return metrics

    @property
    def agreement(self) -> float | None:
        """The share of blocks on the outline's side of the margin, whichever cluster is the tumour."""
        return _agreement(self.margin.second, self.sides) if self.margin and self.sides is not None else None

    def _tile_metrics(self) -> Iterator[dict[str, Any]]:
        table, tiles = self.table, self.table.mosaic.tiles
        starts = np.cumsum(np.bincount(table.blocks.tile, minlength=len(tiles)))[:-1]
        for tile, blocks in zip(tiles, np.split(np.argsort(table.blocks.tile), starts), strict=True):
            known = (values := table.sharpness[blocks])[np.isfinite(values)]
            yield {
                "name": tile.name,
                "sharpness": float(np.median(known)) if len(known) else None,
                "blurred_blocks": int(np.sum(table.status[blocks] == Status.BLURRED)),
            }

    def _subset_metrics(self, name: str) -> dict[str, Any]:
        assert self.unsupervised
        clusters = self.unsupervised.subsets[name]
        metrics: dict[str, Any] = {
            "silhouettes": list(clusters.mean_silhouettes),
            "harmonic_silhouette": clusters.harmonic_silhouette,
            "evidence": self.splits[name].evidence if name in self.splits else 0.0,
        }
        if name in self.occupancies:
            normal, tumour = self.occupancies[name].tolist()
            metrics |= {
                "occupancy": {"normal": normal, "tumour": tumour},
                "iiod": iiod(self.occupancies[name]),
            }
        return metrics

    def columns(self) -> dict[str, NDArray[Any]]:
        blocks, tiles = self.table.blocks, self.table.mosaic.tiles
        unit = "um" if tiles[0].pixel_size_um else "px"
        columns: dict[str, NDArray[Any]] = {
            "tile": np.array([tile.name for tile in tiles], object)[blocks.tile],
            "row": blocks.cells[:, 0],
            "column": blocks.cells[:, 1],
            f"x_{unit}": blocks.centres[:, 0],
            f"y_{unit}": blocks.centres[:, 1],
            "status": np.array([each.name for each in LEGEND.values()], object)[self.status],
            "sharpness": self.table.sharpness,
            "cluster": self.table.spread(self.best.second + 1 if self.best else np.nan),
        }
        if self.tumour is not None:
            columns["outline"] = np.array(["normal", "tumour"], object)[self.tumour.astype(int)]
        columns |= dict(zip(FEATURES, self.table.features.T, strict=True))
        if self.unsupervised:
            for name, scores in zip(COMPONENT_SUBSETS, self.unsupervised.scores.T, strict=True):
                columns[name] = self.table.spread(scores)
            for name, clusters in self.unsupervised.subsets.items():
                columns[f"{name}_continuous"] = self.table.spread(clusters.continuous)
                columns[f"{name}_filtered"] = self.table.spread(clusters.filtered)
        return columns


def _agreement(one: Flags, other: Flags) -> float:
    same = float(np.mean(one == other))
    return max(same, 1 - same)
