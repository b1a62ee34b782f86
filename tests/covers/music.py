"""Band magnitudes for the cover tests: of samples, of composed pieces, and of random notes."""

from functools import cache

import numpy as np

from shingle.settings import Settings
from shingle.shingler.pcp import Profiles, pitch_classes
from shingle.shingler.spectrum import spectra
from shingle.units import BANDS
from tools.fixtures import compose, other_band, perform

RATE = Settings().rate_hz
SETTINGS = Settings().covers


def bands_of(samples):
    blocks = spectra([np.asarray(samples, np.float32)], Settings())
    return np.concatenate([block.bands for block in blocks])


def profiles_of(bands):
    return Profiles.from_pitch_classes(pitch_classes(bands, SETTINGS), SETTINGS)


@cache
def original(seed):
    return bands_of(perform(compose(seed, 70), RATE))


@cache
def cover(seed, tempo, semitones):
    piece = compose(seed, 70)
    changes = {"tempo": tempo, "semitones": semitones, "rubato": 0.08}
    return bands_of(perform(piece, RATE, take=1, band=other_band(piece.band), **changes))


def piece(seed, seconds=90, *, tune=None):
    """Frames × voices, in semitones above 55 Hz: random triads, and a quicker tune over them.

    It never repeats itself, and costs no synthesis.
    """
    frames = 10 * seconds

    def line(rng, pitches, shortest, longest):
        return rng.choice(pitches, frames).repeat(rng.integers(shortest, longest, frames))[:frames]

    root = line(np.random.default_rng([seed, 0]), np.arange(12, 24), 10, 25)
    melody = line(np.random.default_rng([seed if tune is None else tune, 1]), range(36, 50), 2, 6)
    return np.column_stack([root, root + 12, root + 15 + root % 2, root + 19, melody])


def played(*parts, semitones=0, tempo=1.0, take=0, noise=0.5):
    """The parts one after another. `tempo` is one number, or one for each frame that is played."""
    score = np.concatenate(parts) + semitones
    places = np.arange(0, len(score), tempo) if np.isscalar(tempo) else np.cumsum(tempo) - tempo[0]
    notes = score[places[places < len(score)].astype(int)]
    rng = np.random.default_rng([take, int(score.sum())])
    bands = noise * rng.rayleigh(size=(len(notes), BANDS))
    for above, level in (0, 3), (36, 2), (57, 1):  # the first three partials
        for voice in notes.T:
            bands[np.arange(len(notes)), 3 * voice + above] += level * rng.rayleigh(size=len(notes))
    return bands.astype(np.float32)
