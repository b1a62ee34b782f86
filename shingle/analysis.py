"""One pass over a recording, which yields everything that is kept of it."""

from collections.abc import Iterator

import numpy as np

from shingle import timbre
from shingle.arrays import Floats
from shingle.copies.indexing import TrackIndexer
from shingle.covers.collecting import ProfileCollector
from shingle.covers.shortlist import track_shingles
from shingle.decoding import Recording, Source
from shingle.errors import AudioError
from shingle.records import PCP, Analysis
from shingle.settings import Settings
from shingle.spectrum import Spectra, spectra
from shingle.timbre import Timbre
from shingle.units import FRAME_RATE_HZ, MIN_FRAMES
from shingle.workers import heartbeat
from shingle_index.hashing import Hasher
from shingle_index.postings import join

MIN_SECONDS = MIN_FRAMES / FRAME_RATE_HZ


class Listening:
    """The spectra of a source, and what else is known once they have all been read."""

    def __init__(self, source: Source, settings: Settings) -> None:
        self.recording = Recording(source, settings.rate_hz)
        self.seconds = 0.0
        self._settings = settings

    def __iter__(self) -> Iterator[Spectra]:
        yield from spectra(self._counted(), self._settings)
        if self.seconds < MIN_SECONDS - 0.05:  # encoders trim a little
            raise AudioError(f"too short: {self.seconds:.1f} s, and {MIN_SECONDS:g} s are needed")

    def _counted(self) -> Iterator[Floats]:
        samples = 0
        for block in self.recording.blocks():
            heartbeat()
            samples += len(block)
            self.seconds = round(samples / self._settings.rate_hz, 3)
            yield block


def analyse(source: Source, settings: Settings, hashers: list[Hasher]) -> Analysis:
    listening = Listening(source, settings)
    audio, piece = TrackIndexer(settings, *hashers), ProfileCollector(settings.covers)
    sound = Timbre()
    for block in listening:
        audio.push(block.bands)
        piece.push(block.bands)
        sound += timbre_of(block)
    audio.finish()
    profiles = piece.finish()
    spaces, warnings = [audio.lfcc, audio.pcp], listening.recording.warnings
    if audio.is_featureless:
        spaces, profiles = [[], []], profiles.cut(0, 0)
        warnings = [*warnings, "only silence, steady tones or noise: nothing will match it"]
    elif settings.aligned:
        spaces[PCP] = [hashers[PCP].postings(*track_shingles(profiles, settings.covers))]
    return Analysis(
        listening.seconds,
        {
            "signs": b"".join(audio.signs),
            "profiles": profiles.to_bytes(),
            "timbres": sound.to_bytes(),
        },
        tuple(map(join, spaces)),
        listening.recording.tags,
        warnings,
    )


def timbre_of(block: Spectra) -> Timbre:
    middles = block.middles[block.sounding]
    if (factor := middles.shape[1] // timbre.WINDOW_SAMPLES) > 1:
        middles = np.mean(middles.reshape(-1, timbre.WINDOW_SAMPLES, factor), axis=2)
    return Timbre.from_windows(middles)
