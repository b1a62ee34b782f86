"""The chi-squared model of distances between shingles of unrelated tracks (Casey et al., 2008).

A distance is x = 2 − 2·cos. A scaled chi-squared with d degrees of freedom is a gamma distribution
of shape d/2. SciPy is imported late: the presets ship with their thresholds.
"""

import json
from dataclasses import dataclass, replace
from math import expm1, log, log1p
from pathlib import Path
from typing import Any

import numpy as np

from shingle.arrays import Doubles
from shingle.settings import PRESETS, CoverSettings, Settings

SHIPPED_FILE = Path(__file__).with_name("backgrounds.json")
OTHERS_FILE = Path(__file__).with_name("others.json")
# What shapes the LFCC shingles that are hashed, from what matters most to their distances.
SHAPING = ("standardised", "temporal_terms", "levelled", "first_coefficient")
# Those with models of their own. Release 0.1's `paper` was the last, and its catalogues still are.
RECIPES = {
    "default": PRESETS["default"],
    "paper": PRESETS["paper"],
    "uncentred": replace(
        PRESETS["paper"],
        standardised=False,
        false_positive_rate=0.01,
        plain_probes=8,
        covers=CoverSettings(false_positive_rate=0.01),
    ),
}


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

    @classmethod
    def fit_minima(cls, minima: Doubles, partners: Doubles, start: "Background") -> "Background":
        """The maximum-likelihood model of the least distances, each of so many partners.

        Music's tail is heavier than that of a model of all distances. This one describes the
        tail alone, so its mean and its degrees of freedom are effective ones.
        """
        from scipy.optimize import minimize
        from scipy.stats import gamma

        def loss(logs: Doubles) -> float:
            mean, freedom = np.exp(logs)
            model = gamma(freedom / 2, scale=2 * mean / freedom)
            return -float(np.mean(model.logpdf(minima) + (partners - 1) * model.logsf(minima)))

        best = minimize(loss, np.log([start.mean, start.degrees_of_freedom]), method="Nelder-Mead")
        mean, freedom = np.exp(best.x).tolist()
        return cls(mean, freedom, start.track_shingles)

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
    counted = "paper" if settings.standardised else "uncentred"
    recipe = "default" if settings.aligned else counted
    shipped = Thresholds.from_dict(json.loads(SHIPPED_FILE.read_text())[recipe])
    lfcc, pcp = shipped.lfcc, shipped.pcp
    if any(getattr(settings, name) != getattr(RECIPES[recipe], name) for name in SHAPING):
        lfcc = Gate.at_rate(_other_background(settings), settings.false_positive_rate)
    rates = settings.false_positive_rate, settings.covers.false_positive_rate
    return Thresholds(*(
        gate if gate.false_positive_rate == rate else Gate.at_rate(gate.background, rate)
        for gate, rate in zip((lfcc, pcp), rates, strict=True)
    ))  # fmt: skip


def _other_background(settings: Settings) -> Background:
    """That of the nearest LFCC shingles in a grid of settings."""

    def gaps(row: dict[str, float]) -> list[float]:
        return [abs(row[name] - getattr(settings, name)) for name in SHAPING]

    row = min(json.loads(OTHERS_FILE.read_text()), key=gaps)
    shingles = row["track_frames"] / settings.index_step_frames
    return Background(row["mean"], row["degrees_of_freedom"], shingles)
