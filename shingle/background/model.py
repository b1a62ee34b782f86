"""The chi-squared model of distances between shingles of unrelated tracks (Casey et al., 2008).

A distance is x = 2 − 2·cos. A scaled chi-squared with d degrees of freedom is a gamma distribution
of shape d/2. SciPy is imported late: the presets ship with their thresholds.
"""

import json
from dataclasses import dataclass
from math import expm1, log, log1p
from pathlib import Path
from typing import Any

import numpy as np

from shingle.arrays import Doubles
from shingle.settings import Settings

SHIPPED_FILE = Path(__file__).with_name("backgrounds.json")


@dataclass(frozen=True)
class Background:
    """The distances of random pairs, and how many shingles a typical track has in the index."""

    mean: float
    degrees_of_freedom: float
    track_shingles: float

    @classmethod
    def fit(cls, distances: Doubles, *, track_shingles: float) -> "Background":
        """The maximum-likelihood model: its shape a solves ln a − ψ(a) = ln mean − mean ln."""
        from scipy.optimize import brentq
        from scipy.special import digamma

        mean = float(np.mean(distances))
        gap = log(mean) - float(np.mean(np.log(distances)))
        # 1/(2a) < ln a − ψ(a) < 1/a brackets the root.
        shape = brentq(lambda a: log(a) - digamma(a) - gap, 0.49 / gap, 1 / gap)
        return cls(mean, 2 * float(shape), track_shingles)

    def quantile(self, share: float) -> float:
        """The distance that this share of random pairs falls below."""
        from scipy.special import gammaincinv

        shape = self.degrees_of_freedom / 2
        return float(self.mean / shape * gammaincinv(shape, share))

    def x_thresh(self, false_positive_rate: float) -> float:
        """The distance within which a shingle meets an unrelated track at the given rate."""
        return self.quantile(-expm1(log1p(-false_positive_rate) / self.track_shingles))


@dataclass(frozen=True)
class Gate:
    """The distance that admits candidates in one space of shingles, and where it came from."""

    background: Background
    false_positive_rate: float
    x_thresh: float

    @classmethod
    def at_rate(cls, background: Background, false_positive_rate: float) -> "Gate":
        if not 0 < false_positive_rate < 1:
            raise ValueError(
                f"a false-positive rate lies between 0 and 1, not {false_positive_rate}"
            )
        return cls(background, false_positive_rate, background.x_thresh(false_positive_rate))


@dataclass(frozen=True)
class Thresholds:
    """A catalogue's calibration."""

    lfcc: Gate
    pcp: Gate

    @classmethod
    def from_dict(cls, stored: dict[str, Any]) -> "Thresholds":
        gates = (stored["lfcc"], stored["pcp"])
        return cls(*(Gate(**g | {"background": Background(**g["background"])}) for g in gates))


def shipped_thresholds(settings: Settings) -> Thresholds:
    """From the models that `tools/fit_backgrounds.py` fitted to the benchmark's music."""
    stored = json.loads(SHIPPED_FILE.read_text())["default" if settings.levelled else "paper"]
    gates = vars(Thresholds.from_dict(stored)).values()
    rates = settings.false_positive_rate, settings.covers.false_positive_rate
    return Thresholds(*(
        gate if gate.false_positive_rate == rate else Gate.at_rate(gate.background, rate)
        for gate, rate in zip(gates, rates, strict=True)
    ))  # fmt: skip
