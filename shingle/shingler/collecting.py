"""A track's profiles from its spectra, in memory that does not follow the track's length."""

from collections.abc import Iterator

import numpy as np

from shingle.arrays import Floats, Ints
from shingle.settings import CoverSettings
from shingle.shingler.pcp import Profiles, pitch_classes
from shingle.shingler.pcp_shingles import track_shingles
from shingle.shingler.windows import Window, Windower
from shingle.units import SHINGLE_FRAMES

PIECE_PROFILES = 1000


class ProfileCollector:
    """The tuning of a track's first ten minutes holds for all of it."""

    def __init__(self, settings: CoverSettings) -> None:
        self._settings = settings
        self._windower = Windower(before=0, core=PIECE_PROFILES * settings.pooled_spectra, after=0)
        self._pieces: list[Profiles] = []

    def push(self, bands: Floats) -> None:
        for window in self._windower.push(pitch_classes(bands, self._settings)):
            self._add(window)

    def finish(self) -> Profiles:
        for window in self._windower.finish():
            self._add(window)
        values = np.concatenate([piece.values for piece in self._pieces])
        return Profiles(values, self._pieces[0].tuning_semitones)

    def _add(self, window: Window) -> None:
        tuning = self._pieces[0].tuning_semitones if self._pieces else None
        self._pieces.append(Profiles.from_pitch_classes(window.frames, self._settings, tuning))


def piecewise_shingles(
    profiles: Profiles, settings: CoverSettings
) -> Iterator[tuple[Floats, Ints]]:
    """A track's shingles and their centres, half an hour at a time."""
    step = settings.index_step_profiles
    margin, length = step * SHINGLE_FRAMES, step * PIECE_PROFILES
    for start in range(0, len(profiles), length):
        first = max(start - margin, 0)
        vectors, centres = track_shingles(profiles.cut(first, start + length + margin), settings)
        own = (first + centres >= start) & (first + centres < start + length)
        yield vectors[own], first + centres[own]
