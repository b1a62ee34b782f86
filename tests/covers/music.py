"""Profiles for the cover tests: of samples, of composed pieces, and of random chords."""

from functools import cache

import numpy as np

from shingle.settings import Settings
from shingle.shingler.pcp import Profiles, pitch_classes
from shingle.shingler.spectrum import spectra
from tools.fixtures import compose, other_band, perform

RATE = Settings().rate_hz
SETTINGS = Settings().covers


def classes_of(samples):
    blocks = spectra([np.asarray(samples, np.float32)], Settings())
    return np.concatenate([pitch_classes(block.bands, SETTINGS) for block in blocks])


def profiles_of(samples):
    return Profiles.from_pitch_classes(classes_of(samples), SETTINGS)


@cache
def original(seed):
    return profiles_of(perform(compose(seed, 70), RATE))


@cache
def cover(seed, tempo, semitones):
    piece = compose(seed, 70)
    changes = {"tempo": tempo, "semitones": semitones, "rubato": 0.08}
    return profiles_of(perform(piece, RATE, take=1, band=other_band(piece.band), **changes))


def chords(seed, length=150):
    """A piece that never repeats itself, at no cost of synthesis."""
    values = np.random.default_rng(seed).normal(0, 25, (length // 2 + 1, 3, 12))
    return Profiles(values.repeat(2, axis=0)[:length].astype(np.int8), 0.0)


def replayed(*parts, semitones=0, tempo=1.0, seed=0):
    """The parts one after another, transposed and stretched, in noise as strong as they are."""
    values = np.roll(np.concatenate([part.values for part in parts]), semitones, axis=2)
    values = values[np.arange(0, len(values) - 1, tempo).astype(int)]
    noise = np.random.default_rng([seed, 1]).normal(0, 25, values.shape)
    return Profiles((values + noise).clip(-127, 127).astype(np.int8), 0.0)
