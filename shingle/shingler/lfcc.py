"""LFCC frames, by which shared audio is found.

They come from the *relief*: how far each band stands out from its surroundings, an octave and a
half wide and 1.5 s long. Level, equalisation and compression leave the relief nearly as it was.
"""

from functools import cache

import numpy as np

from shingle.arrays import Doubles, Floats
from shingle.settings import Settings
from shingle.shingler.spectrum import BAND_HZ, triangles
from shingle.shingler.windows import moving_mean
from shingle.units import BANDS, semitones_to_ratio

COEFFICIENTS = 20
CONTEXT_FRAMES = 40  # how far the features of a frame or shingle look, either way

_NODES: Doubles = np.linspace(0, BANDS - 1, 17)
TO_NODES = triangles(np.arange(BANDS, dtype=np.float64)[:, None], _NODES, 36.0)
FROM_NODES = triangles(_NODES[:, None], np.arange(BANDS, dtype=np.float64), _NODES[1])


def relief_of(bands: Floats) -> Floats:
    """In the shape of the bands, frames × … × BANDS, and zero in silence."""
    nodes = moving_mean(np.tensordot(bands, TO_NODES, 1), 15)
    # The floor keeps bands that hold nothing, as above a telephone's range, from standing out.
    nodes += 0.15 * nodes.mean(axis=-1, keepdims=True) + np.float32(1e-20)
    ratios = np.tensordot(1.4 * nodes, FROM_NODES, 1)  # reused, as fresh arrays are dear
    np.divide(bands, ratios, out=ratios)
    ratios += 1  # log1p takes four times as long as log
    return np.asarray(np.log(ratios, out=ratios))


def cepstral_input(bands: Floats, levelled: Floats, settings: Settings) -> Floats:
    """What the cepstra are taken of: the relief, or log magnitudes as published."""
    return levelled if settings.levelled else np.log(bands + np.float32(1e-9))


def cepstra_of(spectra: Floats, settings: Settings, pitches: tuple[float, ...] = (0,)) -> Floats:
    """Frames × pitches × 20: the cepstra, had the audio been lower by each of `pitches`."""
    cepstra = spectra @ _cepstral_basis(settings, pitches)
    return cepstra.reshape(len(spectra), len(pitches), COEFFICIENTS)


def whitened(frames: Floats) -> Floats:
    """Turn down the directions in which the frames (… × time × dimensions) vary most.

    A held chord or a repeated note is then counted once, not once a frame.
    """
    variances, axes = np.linalg.eigh(frames.mT @ frames)
    shares = np.maximum(variances, 0) / (variances.mean(axis=-1, keepdims=True) + 1e-20)
    return np.asarray(frames @ ((axes / np.sqrt(shares + 0.7)[..., None, :]) @ axes.mT))


def frequency_axis(hertz: Doubles, knee_hz: float) -> Doubles:
    """Where frequencies lie, from 0 at the lowest band to 1 at the highest."""
    low, high = np.log(BAND_HZ[[0, -1]] + knee_hz)
    return np.asarray((np.log(hertz + knee_hz) - low) / (high - low))


@cache
def _cepstral_basis(settings: Settings, pitches: tuple[float, ...]) -> Floats:
    orders = settings.first_coefficient + settings.coefficient_step * np.arange(COEFFICIENTS)
    blocks = []
    for pitch in pitches:
        places = frequency_axis(BAND_HZ / semitones_to_ratio(pitch), settings.knee_hz)
        widths = np.gradient(places) * (BANDS - 1) * (np.abs(places - 0.5) < 0.501)
        phases = (places * (BANDS - 1) + 0.5) / BANDS
        blocks.append(np.cos(np.pi * np.outer(phases, orders)) * widths[:, None])
    return np.asarray(np.hstack(blocks) * np.sqrt(2 / BANDS), np.float32)
