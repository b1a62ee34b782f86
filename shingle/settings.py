"""Every tunable of the pipeline, in one frozen record that a catalogue stores."""

from dataclasses import dataclass, field, replace
from typing import Any, Literal, TypedDict, get_args

from shingle.covers.settings import CoverSettings

Preset = Literal["default", "paper"]
Mode = Literal["auto", "copy", "remix", "cover"]
Search = Literal["auto", "lsh", "exact"]
Rerank = Literal["none", "ndist", "occurrence", "proximity"]
TIMBRE_RERANK: Rerank = "occurrence"


@dataclass(frozen=True)
class Settings:
    # Spectra: a 186 ms window.
    rate_hz: int = 11_025
    window_samples: int = 2048
    fft_samples: int = 2048

    # LFCC shingles.
    levelled: bool = True  # cepstra of how bands stand out locally, not of their log magnitudes
    first_coefficient: int = 8
    coefficient_step: int = 3
    knee_hz: float = 100  # the cepstral axis is logarithmic above this, and linear below
    temporal_terms: int = 8  # DCT terms 1 to n over time are hashed; 0 hashes the whole shingle
    index_step_frames: int = 4
    tables: int = 4

    # Search.
    false_positive_rate: float = 0.5  # per query shingle and unrelated track; sets x_thresh
    plain_probes: float = 320  # buckets a table, for a query as it is
    warped_probes: float = 24  # the same for each change of tempo and pitch; 0 tries none
    aligned: bool = True  # verdicts from alignment, not from plain counts
    false_alarm_rate: float = 1e-3  # per query, over the whole catalogue

    covers: CoverSettings = field(default_factory=CoverSettings)

    @classmethod
    def from_dict(cls, stored: dict[str, Any]) -> "Settings":
        """The inverse of `dataclasses.asdict` followed by a trip through JSON."""
        covers: dict[str, Any] = {
            name: tuple(value) if isinstance(value, list) else value
            for name, value in stored["covers"].items()
        }
        return replace(cls(**stored), covers=CoverSettings(**covers))


def first_difference(ours: object, theirs: object) -> str | None:
    """The first setting on which two records disagree, in words."""
    for name, value in vars(ours).items():
        if value != (other := getattr(theirs, name)):
            if isinstance(value, CoverSettings):
                return f"covers.{first_difference(value, other)}"
            return f"{name} is {value}, not {other}"
    return None


PRESETS: dict[Preset, Settings] = {
    "default": Settings(),
    "paper": Settings(
        rate_hz=44_100,
        window_samples=8192,
        fft_samples=16_384,
        levelled=False,
        first_coefficient=1,
        coefficient_step=1,
        knee_hz=0,
        temporal_terms=0,
        index_step_frames=1,
        false_positive_rate=0.01,
        plain_probes=8,
        warped_probes=0,
        aligned=False,
        covers=CoverSettings(false_positive_rate=0.01),
    ),
}


@dataclass(frozen=True)
class Options:
    """What one query asks for."""

    mode: Mode = "auto"
    search: Search = "auto"
    rerank: Rerank = "ndist"
    nearest: int = 0

    def __post_init__(self) -> None:
        for name, kind in (("mode", Mode), ("search", Search), ("rerank", Rerank)):
            if (value := getattr(self, name)) not in get_args(kind):
                raise ValueError(f"{name} is one of {', '.join(get_args(kind))}, not {value!r}")


class Choices(TypedDict, total=False):
    """`Options` as keyword arguments."""

    mode: Mode
    search: Search
    rerank: Rerank
    nearest: int
