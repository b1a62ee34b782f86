"""Every tunable of the pipeline, in one frozen record that a catalogue stores."""

from dataclasses import dataclass, field
from typing import Literal, TypedDict, get_args

from shingle.units import FRAME_RATE_HZ

Preset = Literal["default", "paper"]
Mode = Literal["auto", "copy", "remix", "cover"]
Search = Literal["auto", "lsh", "exact"]
Rerank = Literal["none", "ndist", "occurrence", "proximity"]
TIMBRE_RERANK: Rerank = "occurrence"


@dataclass(frozen=True)
class CoverSettings:
    """A profile is one pooled frame of pitch classes."""

    # Stored with a track, or hashed: changing these means indexing again.
    pooled_spectra: int = 6  # per profile
    level_bands: int = 31  # peaks stand out from a mean over this many bands
    centring_profiles: int = 51  # the moving average that is removed
    shingle_terms: int = 10  # temporal DCT terms that are hashed
    index_step_profiles: int = 3
    tables: int = 3

    # Search.
    false_positive_rate: float = 0.2  # per query shingle and unrelated track; sets x_thresh
    references: int = 32  # tracks that the reranker compares with

    @property
    def profile_seconds(self) -> float:
        return self.pooled_spectra / FRAME_RATE_HZ

    @property
    def shingle_dimensions(self) -> int:
        """The size of the vectors that are hashed."""
        return 2 * 12 * self.shingle_terms  # a low and a high register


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
    standardised: bool = False  # within a shingle, each coefficient has mean 0 and equal variance
    index_step_frames: int = 4
    tables: int = 4

    # Search.
    false_positive_rate: float = 0.5  # per query shingle and unrelated track; sets x_thresh
    plain_probes: float = 320  # buckets a table, for a query as it is
    warped_probes: float = 24  # the same for each change of tempo and pitch; 0 tries none
    aligned: bool = True  # verdicts from alignment, not from plain counts
    false_alarm_rate: float = 1e-3  # per query, over the whole catalogue and every kind

    covers: CoverSettings = field(default_factory=CoverSettings)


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
        standardised=True,
        index_step_frames=1,
        false_positive_rate=1e-5,
        warped_probes=0,
        aligned=False,
        covers=CoverSettings(false_positive_rate=1e-3),
    ),
}


@dataclass(frozen=True)
class Options:
    """What one query asks for."""

    mode: Mode = "auto"
    search: Search = "auto"
    rerank: Rerank = "ndist"
    nearest: int = 0
    false_alarm_rate: float | None = None  # None takes the catalogue's
    min_seconds: float = 0  # a match whose segments are shorter in all is left out

    def __post_init__(self) -> None:
        if self.false_alarm_rate is not None and not 0 < self.false_alarm_rate < 1:
            raise ValueError(f"false_alarm_rate lies between 0 and 1, not {self.false_alarm_rate}")
        for name, kind in (("mode", Mode), ("search", Search), ("rerank", Rerank)):
            if (value := getattr(self, name)) not in get_args(kind):
                raise ValueError(f"{name} is one of {', '.join(get_args(kind))}, not {value!r}")

    @property
    def seeks_covers(self) -> bool:
        return self.mode in ("auto", "cover")


class Choices(TypedDict, total=False):
    """`Options` as keyword arguments."""

    mode: Mode
    search: Search
    rerank: Rerank
    nearest: int
    false_alarm_rate: float | None
    min_seconds: float
