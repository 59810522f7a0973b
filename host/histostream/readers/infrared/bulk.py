"""A large table's rows through pandas, which is several times faster than we are but cannot name a fault."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path

import numpy as np
from numpy.typing import NDArray

from histostream.readers.tables import tidy


@dataclass(frozen=True)
class Body:
    rows: Sequence[int]
    """Each spectrum's number in the file."""
    values: NDArray[np.float64]
    texts: Mapping[int, Sequence[str]]
    """The cells of the other columns."""


def read_body(
    path: Path, first_row: int, numeric: list[int], others: list[int], delimiter: str, decimal_mark: str
) -> Body | None:
    """None unless it is UTF-8, the `numeric` columns hold only numbers, and no spectrum ends early."""
    import pandas as pd

    try:
        frame = pd.read_csv(
            path,
            header=None,
            skiprows=first_row - 1,
            sep=delimiter,
            decimal=decimal_mark,
            dtype=dict.fromkeys(numeric, "float64") | dict.fromkeys(others, "object"),
            na_values=[""],
            keep_default_na=False,
            skipinitialspace=True,
            skip_blank_lines=False,
        )
    except ValueError:
        return None
    if frame.shape[1] != len(numeric) + len(others):
        return None
    values = np.require(frame[numeric].to_numpy(), requirements="W")
    whole = ~np.isnan(values[:, -1])
    if not np.isnan(values[~whole]).all():
        return None
    texts = {index: list(map(tidy, frame[index][whole].fillna("").tolist())) for index in others}
    return Body((first_row + np.flatnonzero(whole)).tolist(), values if whole.all() else values[whole], texts)
