"""One pass over a recording, which yields everything that is kept of it."""

from collections.abc import Iterator
from dataclasses import replace
from itertools import chain
from typing import NamedTuple

import numpy as np

from shingle import timbre
from shingle.arrays import Doubles, Floats
from shingle.copies import features
from shingle.copies.features import CONTEXT_FRAMES
from shingle.copies.indexing import TrackIndexer, sounding_centres
from shingle.covers.collecting import ProfileCollector, piecewise_shingles
from shingle.decoding import Recording, Source
from shingle.errors import AudioError
from shingle.records import PCP, Analysis, Feature
from shingle.settings import Settings
from shingle.shingles import shingles, unit
from shingle.spectrum import Spectra, spectra
from shingle.streams import Windower
from shingle.timbre import Timbre
from shingle.units import FRAME_RATE_HZ, MIN_FRAMES
from shingle.workers import heartbeat
from shingle_index.hashing import Hasher
from shingle_index.postings import join

MIN_SECONDS = MIN_FRAMES / FRAME_RATE_HZ


class Shingles(NamedTuple):
    """Those that are mostly silent are left out."""

    seconds: Doubles  # the centre of each, from the start of the file
    lfcc: Floats  # shingles × 600
    pcp: Floats  # shingles × 360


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


class Analyser:
    """Takes a track's band magnitudes in blocks."""

    def __init__(self, settings: Settings, hashers: list[Hasher]) -> None:
        self._settings, self._pcp_hasher = settings, hashers[PCP]
        self._audio = TrackIndexer(settings, *hashers)
        self._piece = ProfileCollector(settings.covers)
        self.timbre = Timbre()

    def push(self, bands: Floats) -> None:
        self._audio.push(bands)
        self._piece.push(bands)

    def finish(self, seconds: float) -> Analysis:
        audio, profiles, warnings = self._audio, self._piece.finish(), []
        audio.finish()
        spaces = [audio.lfcc, audio.pcp]
        if audio.is_featureless:
            spaces, profiles = [[], []], profiles.cut(0, 0)
            warnings = ["only silence, steady tones or noise: nothing will match it"]
        elif self._settings.aligned:
            parts = piecewise_shingles(profiles, self._settings.covers)
            spaces[PCP] = [self._pcp_hasher.postings(*part) for part in parts]
        stored: dict[Feature, bytes] = {
            "signs": b"".join(audio.signs),
            "profiles": profiles.to_bytes(),
            "timbres": self.timbre.to_bytes(),
        }
        return Analysis(seconds, stored, tuple(map(join, spaces)), {}, warnings)


def analyse(source: Source, settings: Settings, hashers: list[Hasher]) -> Analysis:
    listening, analyser = Listening(source, settings), Analyser(settings, hashers)
    for block in listening:
        analyser.push(block.bands)
        analyser.timbre += timbre_of(block)
    analysis, recording = analyser.finish(listening.seconds), listening.recording
    return replace(
        analysis, tags=recording.tags, warnings=[*recording.warnings, *analysis.warnings]
    )


def shingle_blocks(source: Source, settings: Settings | None = None) -> Iterator[Shingles]:
    """A recording's unit-norm LFCC and PCP shingles, one every 100 ms, in blocks of a minute."""
    settings = settings or Settings()
    windower = Windower(CONTEXT_FRAMES, 600, CONTEXT_FRAMES)
    pushed = (w for block in Listening(source, settings) for w in windower.push(block.bands))
    for window in chain(pushed, windower.finish()):
        bands, centres = window.frames, sounding_centres(window.frames, window.core, 1)
        cepstra = features.lfcc(
            features.cepstral_input(bands, features.relief(bands), settings), settings
        )
        lfcc, pcp = (unit(shingles(f, centres)[:, 0]) for f in (cepstra, features.log_pcp(bands)))
        yield Shingles((window.offset + centres) / FRAME_RATE_HZ, lfcc, pcp)


def timbre_of(block: Spectra) -> Timbre:
    middles = block.middles[block.sounding]
    if (factor := middles.shape[1] // timbre.WINDOW_SAMPLES) > 1:
        middles = np.mean(middles.reshape(-1, timbre.WINDOW_SAMPLES, factor), axis=2)
    return Timbre.from_windows(middles)
