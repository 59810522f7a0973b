"""What is kept of each labelled sample between measuring it and joining the cohort."""

from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass
from functools import cached_property
from hashlib import sha256
from pathlib import Path
from typing import IO, Any

import numpy as np
from numpy.typing import NDArray
from xxhash import xxh3_64

from histostream.core.axis import Wavenumbers
from histostream.core.examples import Examples, Features
from histostream.readers.manifest import group_key
from histostream_protocol.errors import InputError

_NAMES_SHOWN = 5
_CHANNELS_DIGESTED = 16


@dataclass(frozen=True)
class Kind:
    """What a sample's features are."""

    form: str
    names: Sequence[str]
    wavenumbers: Wavenumbers | None
    dtype: np.dtype[Any]

    @classmethod
    def of(cls, examples: Examples) -> "Kind":
        dtype = np.result_type(examples.features, np.float32)
        return cls(examples.form, list(examples.names), examples.wavenumbers, dtype)


@dataclass(frozen=True)
class Part:
    """A sample's examples of one class. There may be none."""

    label: int
    size: int
    load: Callable[[], Features]

    @classmethod
    def on_disk(cls, label: int, features: Features, file: IO[bytes]) -> "Part":
        """Appended to `file`, so that joining all parts takes no more memory than the result."""
        start, size, shape, dtype = file.seek(0, 2), features.nbytes, features.shape, features.dtype
        file.write(features.ravel().data)

        def load() -> Features:
            file.seek(start)
            return np.frombuffer(file.read(size), dtype).reshape(shape)

        return cls(label, len(features), load)


@dataclass(frozen=True)
class Member:
    sample: str
    row: int
    group: str | None
    kind: Kind
    parts: Sequence[Part]
    digests: Sequence[str]
    """Of its tiles or spectra, by which a copy is known under any name and in any format."""
    notices: Sequence[str]
    annotations: Path | None = None

    @property
    def name(self) -> str:
        return f"{self.sample} (row {self.row})"

    @property
    def size(self) -> int:
        return sum(part.size for part in self.parts)

    @cached_property
    def group_digest(self) -> str | None:
        """The same however a manifest spells the group."""
        return (
            self.group and sha256(" ".join(group_key(self.group)).encode(errors="replace")).hexdigest()[:16]
        )


def digest(values: NDArray[Any]) -> bytes:
    """Of a spectrum, or of (channel, y, x). A blank has none, since any two blanks are alike."""
    planes = [values] if values.ndim == 1 else values[:: -(-len(values) // _CHANNELS_DIGESTED)]
    hashed, blank = xxh3_64(), True
    for plane in planes:
        flat = np.asarray(plane, np.float32).ravel()
        hashed.update(flat.data)
        blank = blank and not np.fmin.reduce(flat) < np.fmax.reduce(flat)
    return b"" if blank else hashed.digest()


@contextmanager
def within(place: object) -> Iterator[None]:
    try:
        yield
    except InputError as error:
        raise InputError(f"{place}: {error}") from None


def some(names: Sequence[str]) -> str:
    more = f" and {len(names) - _NAMES_SHOWN:,} more" if len(names) > _NAMES_SHOWN else ""
    return ", ".join(names[:_NAMES_SHOWN]) + more
