"""What the names of a model's classes say: the channel that parts two of them, and a sample's verdict."""

import re
from collections.abc import Iterator, Sequence
from dataclasses import dataclass

from histostream.cars.planes import SHG, TPF
from histostream.core.result import Verdict
from histostream.learning.findings import Classified

CANCER, HEALTHY, MIXED, UNKNOWN = "cancer", "healthy", "mixed", "unknown"

_CONNECTIVE = re.compile(r"connective|stroma|collagen", re.IGNORECASE)
_CELLS_OR_FAT = re.compile(r"cell|epitheli|\bfat|adipo", re.IGNORECASE)
_FAT = re.compile(r"\bfat|adipo", re.IGNORECASE)
_MALIGNANT = r"(cancer|tumou?r|carcinoma|malignan)"
_HEALTHY = re.compile(
    rf"(?<!un)health|\bnormal|benign|\bno[nt]?[\s_-]*{_MALIGNANT}|{_MALIGNANT}.?free", re.IGNORECASE
)
_CLOSE_CALL = 0.6
_NOTABLE = 0.1
_TOO_MUCH_FOR_HEALTHY = 0.2
_LEAST_SHARE = 0.05


def channels_for(first: str, second: str) -> set[str]:
    """The paper's Table 1: SHG where connective tissue is one of the two, and else TPF."""
    if not all(_CONNECTIVE.search(name) or _CELLS_OR_FAT.search(name) for name in (first, second)):
        return {SHG, TPF}
    return {SHG} if _CONNECTIVE.search(f"{first} {second}") else {TPF}


def side_of(name: str) -> str | None:
    words = name.replace("_", " ")
    if _FAT.search(words):
        return None
    return HEALTHY if _HEALTHY.search(words) else CANCER if re.search(_MALIGNANT, words, re.I) else None


def has_sides(classes: Sequence[str]) -> bool:
    """Whether several classes add up to cancer or to healthy tissue. Of two, each speaks for itself.

    Only fat and connective tissue may count for neither: any other name could be a tumour's.
    """
    neutral = (name.replace("_", " ") for name in classes if side_of(name) is None)
    harmless = all(_FAT.search(name) or _CONNECTIVE.search(name) for name in neutral)
    return len(classes) > 2 and harmless and {CANCER, HEALTHY} <= set(map(side_of, classes))


@dataclass(frozen=True)
class Tally:
    """The paper's verdict is the side with more bins, which would call a slide with a margin healthy."""

    classed: Classified

    def bins(self, side: str) -> int:
        return sum(self.classed.counts[name] for name in self.classed.classes if side_of(name) == side)

    @property
    def cancer_share(self) -> float | None:
        both = self.bins(CANCER) + self.bins(HEALTHY)
        return self.bins(CANCER) / both if both else None

    def verdict(self) -> Verdict:
        counts, total = self.classed.counts, len(self.classed.category)
        both, share = self.bins(CANCER) + self.bins(HEALTHY), self.cancer_share
        shares = ", ".join(f"{count / total:.0%} {name}" for name, count in counts.items() if count)
        if counts[UNKNOWN] >= max(both, 1):
            cause = f"{counts[UNKNOWN]:,} of {total:,} bins are unlike anything that the model was trained on"
            return Verdict(UNKNOWN, f"Unknown: {cause}.")
        if share is None or both < max(self.classed.min_examples, _LEAST_SHARE * total):
            return Verdict(
                UNKNOWN, f"Unknown: only {both} of {total:,} bins are cancer or healthy ({shares})."
            )
        side = CANCER if share >= 0.5 else MIXED if share >= _TOO_MUCH_FOR_HEALTHY else HEALTHY
        return Verdict(
            side,
            f"Classed as {side} on the whole: {share:.0%} of the cells and connective tissue are cancer. "
            f"Of {total:,} bins: {shares}.",
        )

    def notices(self) -> Iterator[str]:
        share, unknown = self.cancer_share, self.classed.counts[UNKNOWN]
        if share is None or self.verdict().code == UNKNOWN:
            return
        if _NOTABLE < share < _CLOSE_CALL:
            yield "There are bins of both sides, which no one word can sum up: go by the map."
        if unknown > _NOTABLE * len(self.classed.category):
            yield f"The verdict leaves out {unknown:,} bins that are unlike the training data."


def judged(classed: Classified, saturated: int) -> tuple[Verdict, list[str]]:
    """With its notices. Saturation removes the brightest class first, so those bins could all be of one."""
    judge: Tally | Classified = classed
    counts = [classed.counts[name] for name in classed.classes]
    if has_sides(classed.classes):
        judge = Tally(classed)
        counts = [judge.bins(CANCER), judge.bins(HEALTHY)]
    second, first = sorted(counts)[-2:]
    if (verdict := judge.verdict()).code != UNKNOWN and saturated > first - second:
        return Verdict(UNKNOWN, f"Unknown: {saturated:,} bins are saturated, enough to turn the verdict."), []
    return verdict, list(judge.notices())
