"""Audio from the fixtures, and short forms of questions and answers."""

from functools import cache
from pathlib import Path

import numpy as np

from shingle import Catalogue, Samples
from shingle.decoding import Recording
from tests.conftest import FIXTURES
from tools.fixtures import rms

RATE = 11025


@cache
def audio(name, start=0, stop=None):
    path = next(FIXTURES.glob(f"*/{name}.*"))
    samples = np.concatenate(list(Recording(path, RATE).blocks()))
    return samples[round(start * RATE) : stop and round(stop * RATE)]


def level(samples):
    return 0.1 * samples / rms(samples)


def ask(catalogue, samples, **choices):
    return catalogue.query(Samples(np.asarray(samples, np.float32), RATE), **choices).matches


def verdicts(matches):
    return sorted((Path(match.track).stem, match.kind) for match in matches)


def spans(match):
    return np.array([(s.query_start, s.query_end, s.track_start) for s in match.segments])


def catalogue_of(folder, **tracks):
    catalogue = Catalogue(folder / "catalogue", create=True)
    for name, samples in tracks.items():
        catalogue.add(name, Samples(np.asarray(samples, np.float32), RATE))
    return catalogue


def talk(seconds, seed=0):
    """Syllables with a gliding pitch and a few formants, and pauses between them."""
    rng, syllables = np.random.default_rng(seed), []
    while sum(map(len, syllables)) < seconds * RATE:
        count = int(rng.uniform(0.12, 0.3) * RATE)
        hertz = np.linspace(*rng.uniform(100, 190, 2), count)
        harmonics = np.arange(1, 26)[:, None]
        formants = rng.uniform([300, 900, 2200], [800, 2000, 3200])
        gains = np.exp(-(((harmonics * hertz.mean() - formants) / 200) ** 2)).sum(axis=1) + 0.03
        voiced = gains @ np.sin(2 * np.pi * harmonics * np.cumsum(hertz) / RATE)
        pause = np.zeros(int(rng.choice([0.02, 0.05, 0.3]) * RATE))
        syllables += [np.hanning(count) * voiced, pause]
    return level(np.concatenate(syllables)[: round(seconds * RATE)])
