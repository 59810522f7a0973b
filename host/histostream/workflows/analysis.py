"""A method with its settings and model, driven tile by tile. Live and offline analysis are both this."""

import shutil
from collections.abc import Callable, Container, Mapping, Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from pathlib import Path
from typing import Any

import numpy as np
from xxhash import xxh3_128_hexdigest

from histostream.core.examples import Examples
from histostream.core.method import Measured, Measurement, Method, MethodSettings, Regressor
from histostream.core.result import Result
from histostream.core.tile import Sample, Tile
from histostream.learning.model import Model
from histostream.learning.model_file import damaged, find_model, load_model
from histostream.readers.landmarks import Landmarks, read_landmarks
from histostream.workflows import cache as stored
from histostream_protocol.errors import InputError
from histostream_protocol.files import make_folder, write_atomic
from histostream_protocol.plan import Analyse
from histostream_protocol.plugins import load_plugin
from histostream_protocol.release import software
from histostream_protocol.settings import Locate, check

_PINNED_MODEL = "inputs/classifier.model"


@dataclass(frozen=True)
class Analysis:
    method: Method[Any]
    settings: MethodSettings
    fingerprint: str
    """Of all that a measurement depends on, besides its tile."""
    model: Model | None
    landmarks: Landmarks | None

    def pin(self, folder: Path) -> Analyse:
        """Copy the model and the files that the settings name into `folder`, and state every setting."""
        table = self.settings.model_dump(mode="json", exclude_none=True)
        for key, path in _files(self.settings).items():
            table[key] = f"inputs/{key}{path.suffix}"
            make_folder(folder / "inputs")
            if path.resolve() != (folder / table[key]).resolve():
                shutil.copyfile(path, folder / table[key])
        if self.model:
            make_folder(folder / "inputs")
            write_atomic(folder / _PINNED_MODEL, self.model.content)
        return Analyse(method=self.method.name, model=_PINNED_MODEL if self.model else None, **table)

    def given(self) -> dict[str, Any]:
        """The model and the settings that were set, with paths that hold from any folder."""
        model = {"model": str(self.model.path.absolute())} if self.model else {}
        return self.settings.model_dump(mode="json", exclude_unset=True) | model

    def over(self, own: Analyse, folder: Path) -> "Analysis":
        """For a stored run, which keeps those of its own settings that were not given."""
        kept = own.model_dump() if own.method == self.method.name else {}
        return prepare_offline(self.method.name, merge(kept, self.given()), folder)

    @cached_property
    def digest(self) -> str:
        """Of all that a result depends on, besides its sample."""
        settings = self.settings.model_dump() | _contents(self.settings, _files(self.settings))
        model = self.model and xxh3_128_hexdigest(self.model.content)
        return xxh3_128_hexdigest(ascii((software(), self.fingerprint, settings, model)).encode())

    def check_source(
        self,
        *,
        pixel_size_um: float | None,
        exposure_s: float | None,
        simulated: bool | None,
        wavenumbers: Sequence[float] | None = None,
    ) -> None:
        """Refuse a rig that the model does not fit, by what is known before the run."""
        if pixel_size_um:
            self.settings.check_pixel_size(pixel_size_um)
        if wavenumbers:
            self.settings.check_wavenumbers(np.unique(wavenumbers))
        if self.model:
            self.model.check_source(pixel_size_um, exposure_s, simulated)
            if wavenumbers is not None:
                self.model.check_wavenumbers(np.unique(wavenumbers))

    def check_sample(self, sample: Sample) -> None:
        if not sample.tiles:
            raise InputError(f"the sample '{sample.id}' has no complete tile")
        if self.model:
            self.model.check_scale_is_known(sample)
            for conditions in {(tile.pixel_size_um, tile.instrument.exposure_s) for tile in sample.tiles}:
                self.model.check_source(*conditions, sample.simulated)

    def warm(self) -> None:
        self.method.warm()

    def measure(self, tile: Tile, cache: Path) -> None:
        self.measurement(tile, cache)

    def measurement(self, tile: Tile, cache: Path) -> Measurement:
        return stored.cached(
            cache, f"{self.fingerprint} {tile.key}", lambda: self.method.measure(tile, self.settings)
        )

    def examples(self, sample: Sample, measured: Sequence[Measurement]) -> tuple[Examples, list[str]]:
        """What a model takes, and what could not be checked about their fit."""
        examples = self.method.require_learner().examples(sample, measured, self.settings)
        if self.model is None:
            return examples, []
        self.model.check_examples(examples)
        pixel_size_um = None if self.settings.resamples else sample.tiles[0].pixel_size_um
        return examples, list(self.model.doubts(pixel_size_um, examples))

    def summarise(
        self, sample: Sample, cache: Path, *, on_tile: Callable[[], object] = lambda: None
    ) -> Result:
        self.check_sample(sample)
        measured = Measured()
        for tile in sample.tiles:
            measured.append(self.measurement(tile, cache))
            on_tile()
        model = self.model
        doubts = [*self.examples(sample, measured)[1], *model.header.card.notices] if model else []
        findings = self.method.summarise(sample, measured, self.settings, model.classifier if model else None)
        image, in_um = findings.pixels, bool(sample.tiles[0].pixel_size_um)
        if "run" not in sample.provenance:  # a run's mosaic may have yet to grow into its regions
            self.settings.check_regions(image)
        return Result(
            self.method.name,
            self.settings.model_dump(mode="json"),
            sample,
            replace(findings, notices=[*findings.notices, *doubts]),
            model.identity() if model else None,
            self.landmarks.alignment(image, in_um=in_um) if self.landmarks else None,
            paper=self.method.paper,
        )


def prepare(analyse: Analyse, folder: Path, *, live: bool = True, locate: Locate | None = None) -> Analysis:
    """Check the method, its model, its settings and the files that they name, taken from `folder`."""
    method: Method[Any] = load_plugin("method", analyse.method)
    model = None if analyse.model is None else _model_for(method, find_model(analyse.model, folder))
    table = merge(model.header.settings if model else {}, analyse.settings)
    settings = check(method.settings, table, f"{method.name} settings", folder=folder, locate=locate)
    if model:
        model.check_settings(settings)
    settings.check_files(live=live)
    measuring = settings.model_dump(exclude=set(settings.summary_only))
    contents = _contents(settings, measuring)
    landmarks = read_landmarks(settings.landmarks) if settings.landmarks else None
    return Analysis(
        method, settings, repr((method.name, method.version, measuring | contents)), model, landmarks
    )


def prepare_offline(method: str, table: Mapping[str, Any], folder: Path = Path()) -> Analysis:
    return prepare(check(Analyse, {**table, "method": method}, "settings"), folder, live=False)


def merge(base: Mapping[str, Any], changes: Mapping[str, Any]) -> dict[str, Any]:
    """`base` with `changes`, table by table."""
    merged = dict(base)
    for key, value in changes.items():
        both_tables = isinstance(value, Mapping) and isinstance(merged.get(key), Mapping)
        merged[key] = merge(merged[key], value) if both_tables else value
    return merged


def _model_for(method: Method[Any], path: Path) -> Model:
    model = load_model(path)
    header = model.header
    if header.method != method.name:
        raise InputError(f"{path}: a model for the method {header.method}, not {method.name}; name another")
    if header.method_version != method.version:
        raise InputError(
            f"{path}: trained on version {header.method_version} of the {method.name} features, while this "
            f"release computes version {method.version}; train it again"
        )
    try:  # now, and not after an hour's run
        if isinstance(learner := method.require_learner(), Regressor):
            learner.predict(model.fitted.model, model.trial)
        elif any(
            each.probabilities.shape != (1, len(header.classes))
            for each in model.fitted.predict(learner, model.trial)
        ):
            raise ValueError("its arrays do not match its classes")
        model.identity()
    except (LookupError, ValueError, TypeError) as error:
        raise damaged(path, error) from None
    return model


def _files(settings: MethodSettings) -> dict[str, Path]:
    return {
        key: value for key in type(settings).model_fields if isinstance(value := getattr(settings, key), Path)
    }


def _contents(settings: MethodSettings, keys: Container[str]) -> dict[str, str]:
    return {
        key: xxh3_128_hexdigest(path.read_bytes()) for key, path in _files(settings).items() if key in keys
    }
