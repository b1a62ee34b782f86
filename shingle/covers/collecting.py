"""A track's profiles from its spectra, in memory that does not follow the track's length."""

import numpy as np

from shingle.arrays import Floats
from shingle.covers.profiles import Profiles, pitch_classes
from shingle.covers.settings import CoverSettings
from shingle.streams import Window, Windower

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
