"""Many samples' results as one table, one summary and one page."""

import json
import re
from collections import Counter
from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any, Literal

import numpy as np
from numpy.typing import NDArray

from histostream.core.result import SIMULATED
from histostream.report.exports import FORMAT
from histostream.report.tables import write_table
from histostream_protocol.errors import InputError
from histostream_protocol.files import replace, write_atomic
from histostream_protocol.pixels import checksum
from histostream_protocol.release import software

COHORT_FILES = COHORT_SUMMARY, COHORT_TABLE, COHORT_PAGE = "cohort.json", "cohort.csv", "cohort.html"

_NO_METRICS = {
    "format",
    "software",
    "method",
    "sample",
    "simulated",
    "verdict",
    "model",
    "settings",
    "provenance",
    "libraries",
    "paper",
}
_DEEPEST = 3
_MOST_PICTURES = 2000
_WIDEST_ARRAY = 40


@dataclass(frozen=True)
class Brief:
    """What a cohort keeps of one sample's results."""

    verdict: str
    text: str
    notices: list[str]
    simulated: bool
    model: dict[str, Any] | None
    metrics: dict[str, Any]
    """Each number or word of its summary, by its dotted name."""
    thumbnail: dict[str, Any] | None = None

    @classmethod
    def of(cls, summary: Mapping[str, Any], thumbnail: dict[str, Any] | None = None) -> "Brief":
        metrics = dict(_flattened({key: summary[key] for key in summary if key not in _NO_METRICS}, _DEEPEST))
        code, text = summary["verdict"]["code"], summary["verdict"]["text"]
        return cls(code, text, summary["notices"], summary["simulated"], summary["model"], metrics, thumbnail)


@dataclass(frozen=True)
class Line:
    id: str
    folder: str
    """Of its results, beside the cohort's."""
    path: str = ""
    label: str = ""
    group: str = ""
    status: Literal["waiting", "analysed", "failed", "not measured"] = "waiting"
    brief: Brief | None = None
    error: str = ""

    @property
    def outcome(self) -> str:
        return self.brief.verdict if self.brief else self.status


def write_cohort(method: str, lines: Sequence[Line], folder: Path) -> None:
    rows = list(map(_row, lines))
    names = dict.fromkeys(name for row in rows for name in row)
    columns = {name: _column([row.get(name) for row in rows]) for name in names}
    write_table(columns, draft := folder / f".{COHORT_TABLE}", simulated=False)
    summary = {
        "format": FORMAT,
        "software": software(),
        "method": method,
        "simulated": any(line.brief and line.brief.simulated for line in lines),
        "statuses": Counter(line.status for line in lines),
        "verdicts": Counter(line.brief.verdict for line in lines if line.brief),
        "table_checksum": checksum(draft.read_bytes()),
        "samples": rows,
    }
    write_atomic(folder / COHORT_SUMMARY, (json.dumps(summary, indent=1, allow_nan=False) + "\n").encode())
    replace(draft, folder / COHORT_TABLE)
    write_atomic(folder / COHORT_PAGE, _page(summary, lines).encode(errors="replace"))


def read_cohort(summary: Path) -> tuple[list[str], bool]:
    """The folders of the analysed samples, and whether the table has been edited."""
    try:
        found, table = json.loads(summary.read_bytes()), summary.with_name(COHORT_TABLE)
        folders = [Path(each["folder"]).name for each in found["samples"] if each["status"] == "analysed"]
        return folders, table.exists() and checksum(table.read_bytes()) != found["table_checksum"]
    except (OSError, ValueError, LookupError, TypeError):
        raise InputError(
            f"{summary}: missing or damaged; analyse the cohort again with --overwrite"
        ) from None


def notices_of(lines: Sequence[Line]) -> dict[str, list[str]]:
    """The commonest first."""
    told = samples_by_notice((line.id, line.brief.notices) for line in lines if line.brief)
    return dict(sorted(told.items(), key=lambda pair: -len(pair[1])))


def samples_by_notice(samples: Iterable[tuple[str, Sequence[str]]]) -> dict[str, list[str]]:
    """From each sample's name and notices."""
    told: dict[str, list[str]] = {}
    for name, notices in samples:
        for notice in dict.fromkeys(notices):
            told.setdefault(notice, []).append(name)
    return told


def _flattened(table: Mapping[str, Any], depth: int) -> Iterator[tuple[str, Any]]:
    for key, value in table.items():
        if isinstance(value, Mapping) and depth > 1:
            yield from ((f"{key}.{inner}", each) for inner, each in _flattened(value, depth - 1))
        elif isinstance(value, str | int | float):
            yield key, value


def _row(line: Line) -> dict[str, Any]:
    brief = line.brief or Brief("", "", [], False, None, {})
    return {
        "sample": line.id,
        "label": line.label,
        "group": line.group,
        "status": line.status,
        "verdict": brief.verdict,
        "text": brief.text,
        "error": line.error,
        "notices": " ".join(brief.notices),
        "source": SIMULATED * brief.simulated,
        "model": brief.model["sha256"] if brief.model else "",
        "path": line.path,
        "folder": line.folder if line.brief else "",
        **brief.metrics,
    }


def _column(cells: Sequence[Any]) -> NDArray[Any]:
    if all(cell is None or type(cell) in (int, float) for cell in cells):
        return np.array(cells, float)
    return np.array(["" if cell is None else str(cell) for cell in cells], object)


def _page(summary: Mapping[str, Any], lines: Sequence[Line]) -> str:
    from histostream.report.svg import templates

    briefs = [line.brief for line in lines if line.brief]
    pictured = [brief.thumbnail for brief in briefs if brief.thumbnail] * (len(lines) <= _MOST_PICTURES)
    colours = {pair for each in pictured for pair in each["colours"].items()}
    labels = Counter(line.label for line in lines)
    return (
        templates()
        .get_template("cohort.html.jinja")
        .render(
            summary=summary,
            lines=lines,
            outcomes=Counter(line.outcome for line in lines).most_common(),
            labels=sorted(labels) if any(labels) and len(labels) <= _WIDEST_ARRAY else [],
            pairs=Counter((line.label, line.outcome) for line in lines),
            notices=notices_of(lines),
            models=list({brief.model["sha256"]: brief.model for brief in briefs if brief.model}.values()),
            titles=list(dict.fromkeys(each["title"] for each in pictured)),
            # Clusters are each sample's own, and one name may then have several colours.
            legend=sorted(colours) if len(dict(colours)) == len(colours) else [],
            places=_places([line.id for line in lines]),
        )
    )


def _places(ids: Sequence[str]) -> list[tuple[int, int]]:
    """Row and column, if the ids are those of one microarray's cores, such as B7 or TMA3-B07."""
    found = [match for name in ids if (match := re.fullmatch(r"(.*[\W_])?([A-Z])0?([1-9]\d?)", name))]
    places = [(ord(match[2]) - ord("A") + 1, int(match[3])) for match in found]
    if len(set(places)) < len(ids) or len({match[1] for match in found}) > 1:
        return []
    rows, columns = map(set, zip(*places, strict=True))
    is_array = len(rows) > 1 and max(columns) <= _WIDEST_ARRAY and max(rows) * max(columns) <= 4 * len(ids)
    return places if is_array else []
