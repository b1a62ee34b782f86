"""What unrelated music scores, which turns an alignment into a distance, evidence and a chance.

Long, slow and repetitive pieces align well with anything. So a pair's strength is counted in
deviations above what unrelated pairs of the same lengths and traits reach (`calibration.json`).
`cover_chance.json` weighs the evidence. `tools/fit_covers.py` fits both.
"""

import json
from dataclasses import asdict, dataclass
from functools import cache
from math import exp, log, log1p
from pathlib import Path

import numpy as np

from shingle.alignment.covers.sections import Alignment, Section
from shingle.arrays import Doubles
from shingle.verdict.chance import ChanceModel

CALIBRATION_FILE = Path(__file__).with_name("calibration.json")
CHANCE_FILE = Path(__file__).with_name("cover_chance.json")
CHAIN_SHARE = 0.4
AGREEMENT_WEIGHT = 0.5
TYPICAL_PROFILES = 200
# A distance falls by a factor of e over this many deviations. Unrelated tracks are about 1 apart.
DEVIATIONS_PER_FOLD = 4
ORDINARY_CONTROL = 2  # deviations; few controls of real music are higher


@dataclass(frozen=True)
class SecondOpinion:
    """What a closer look at a pair adds. The default says nothing either way."""

    notes: float = 0  # see `notes.agreement`
    contrast: float = 0  # the log of the best passage's score over the control's
    control: float = 0  # deviations of the control above unrelated pairs

    def evidence(self, distance: float) -> dict[str, float]:
        """Harmony counts only so far as the pair's own control does not account for it."""
        harmony = distance_to_deviations(distance) - max(self.control - ORDINARY_CONTROL, 0)
        return {"harmony": harmony, "notes": self.notes, "contrast": self.contrast}


def strength(alignment: Alignment) -> float:
    return (
        (1 - CHAIN_SHARE) * log1p(alignment.passage_score)
        + CHAIN_SHARE * log1p(alignment.chain_score)
        + AGREEMENT_WEIGHT * alignment.agreement
    )


def predictors(a: Section, b: Section) -> Doubles:
    """What a pair's chance strength depends on. The order of the two does not matter."""
    shorter, longer = sorted(log(section.sounding / TYPICAL_PROFILES) for section in (a, b))
    return np.array([1, shorter, longer, shorter**2, *np.add(a.traits, b.traits)])


def deviations_to_distance(deviations: float) -> float:
    return exp(-deviations / DEVIATIONS_PER_FOLD)


def distance_to_deviations(distance: float) -> float:
    return -DEVIATIONS_PER_FOLD * log(distance)


@dataclass(frozen=True)
class Calibration:
    mean_weights: list[float]  # of the predictors
    log_deviation_weights: list[float]
    distance_quantiles: list[float]  # of unrelated pairs, at the middles of equal shares

    def deviations(self, pair_strength: float, pair_predictors: Doubles) -> float:
        excess = pair_strength - float(pair_predictors @ self.mean_weights)
        return excess * exp(-float(pair_predictors @ self.log_deviation_weights))

    def typical_distances(self, count: int) -> Doubles:
        """The distances of an ordinary track to `count` unrelated references."""
        shares, known = ((np.arange(n) + 0.5) / n for n in (count, len(self.distance_quantiles)))
        distances: Doubles = np.interp(shares, known, self.distance_quantiles)
        return distances

    def to_json(self) -> str:
        rounded = json.loads(json.dumps(asdict(self)), parse_float=lambda x: round(float(x), 4))
        return json.dumps(rounded, indent=1) + "\n"


@cache
def shipped_calibration() -> Calibration:
    return Calibration(**json.loads(CALIBRATION_FILE.read_text()))


@cache
def shipped_chance() -> ChanceModel:
    return ChanceModel.read(CHANCE_FILE)
