"""The PCP shingles that are hashed.

A shingle is 30 profiles of a low and of a high register. What is hashed is its first temporal DCT
terms at unit norm: they hold nearly all of it, and forgive small slips in time. A track is indexed
as it is; the query supplies every key and tempo.
"""

from typing import NamedTuple

import numpy as np

from shingle.arrays import Doubles, Floats, Ints
from shingle.settings import CoverSettings
from shingle.shingler.pcp import CLASSES, Profiles, lowering, whiten
from shingle.shingler.shingles import shingles, unit
from shingle.units import SHINGLE_FRAMES

# The bass, middle and treble registers' shares in the low and the high one.
REGISTER_MIX = np.array([[1, 0.5, 0], [0, 1, 0.7]], np.float32)
# Less than for alignment: it spreads a piece over more directions than a sketch can tell apart.
WHITENING = 0.15
TERM_TILT = 0.1  # term k is weighted by k to this power: slow changes are much alike everywhere
QUERY_TEMPOS = (0.74, 0.86, 1.0, 1.16, 1.35)
QUERY_STEP_PROFILES = 2  # shares no factor with the index's step, so that phases meet
DENSE_QUERY_PROFILES = 130  # a shorter query uses every shingle


class Origins(NamedTuple):
    """Where each of a query's shingles was taken."""

    key: Ints
    position: Ints  # the profile at its centre
    tempo: Doubles


def track_shingles(profiles: Profiles, settings: CoverSettings) -> tuple[Floats, Ints]:
    """The unit vectors to index, and the profile on which each is centred."""
    return _shingles(_frames(profiles, settings), settings.index_step_profiles, 1, settings)


def query_shingles(
    profiles: Profiles, settings: CoverSettings, tempos: tuple[float, ...] = QUERY_TEMPOS
) -> tuple[Floats, Origins]:
    """A query's shingles at every tempo and in every key."""
    frames = _frames(profiles, settings)
    step = QUERY_STEP_PROFILES if len(frames) > DENSE_QUERY_PROFILES else 1
    parts = [_shingles(frames, step, tempo, settings) for tempo in tempos]
    vectors, centres = map(np.concatenate, zip(*parts, strict=True))
    tempo = np.repeat(tempos, [len(part) for part, _ in parts]).astype(float)
    in_every_key = vectors.take(lowering(settings.shingle_dimensions // CLASSES), axis=1)
    keys = np.tile(np.arange(CLASSES), len(vectors))
    origins = Origins(keys, centres.repeat(CLASSES), tempo.repeat(CLASSES))
    return in_every_key.reshape(-1, settings.shingle_dimensions), origins


def _frames(profiles: Profiles, settings: CoverSettings) -> Floats:
    mixed = REGISTER_MIX @ profiles.changes(settings)
    return whiten(mixed.reshape(len(mixed), len(REGISTER_MIX) * CLASSES), WHITENING)


def _shingles(
    frames: Floats, step: int, tempo: float, settings: CoverSettings
) -> tuple[Floats, Ints]:
    """Vectors and their centres. Shingles that are mostly silent or held are left out."""
    reach = round(SHINGLE_FRAMES / 2 / tempo)
    centres = np.arange(reach, len(frames) - reach + 1, step)
    sounding = np.append(0, np.cumsum(frames.any(axis=1)))
    centres = centres[sounding[centres + reach] - sounding[centres - reach] > reach]
    if not len(centres):
        return np.zeros((0, settings.shingle_dimensions), np.float32), centres
    vectors = shingles(frames[:, None], centres, tempo=tempo, terms=settings.shingle_terms)
    tilt = np.arange(1, settings.shingle_terms + 1, dtype=np.float32) ** TERM_TILT
    return unit(vectors[:, 0] * tilt.repeat(frames.shape[1])), centres
