"""From a source to its spectra and shingles, in one pass."""

from collections.abc import Iterator
from itertools import chain
from typing import NamedTuple

import numpy as np

from shingle.arrays import Doubles, Floats
from shingle.decoding import Recording, Source
from shingle.errors import AudioError
from shingle.runtime.workers import heartbeat
from shingle.settings import Settings
from shingle.shingler import timbre
from shingle.shingler.lfcc import CONTEXT_FRAMES, cepstra_of, cepstral_input, relief_of
from shingle.shingler.pcp import log_pcp
from shingle.shingler.shingles import shingles, unit
from shingle.shingler.spectrum import SILENT_RMS, Spectra, spectra
from shingle.shingler.timbre import Timbre
from shingle.shingler.track import sounding_centres
from shingle.shingler.windows import Windower
from shingle.units import FRAME_RATE_HZ, MIN_FRAMES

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
        self.is_silent = True
        self._settings = settings

    def __iter__(self) -> Iterator[Spectra]:
        return spectra(self.samples(), self._settings)

    def samples(self) -> Iterator[Floats]:
        samples = 0
        for block in self.recording.blocks():
            heartbeat()
            samples += len(block)
            self.seconds = round(samples / self._settings.rate_hz, 3)
            self.is_silent = self.is_silent and bool(np.abs(block).max() <= SILENT_RMS)
            yield block
        if self.seconds < MIN_SECONDS - 0.05:  # encoders trim a little
            raise AudioError(f"too short: {self.seconds:.1f} s, and {MIN_SECONDS:g} s are needed")


def shingle_blocks(source: Source, settings: Settings | None = None) -> Iterator[Shingles]:
    """A recording's unit-norm LFCC and PCP shingles, one every 100 ms, in blocks of a minute."""
    settings = settings or Settings()
    windower = Windower(CONTEXT_FRAMES, 600, CONTEXT_FRAMES)
    pushed = (w for block in Listening(source, settings) for w in windower.push(block.bands))
    for window in chain(pushed, windower.finish()):
        bands, centres = window.frames, sounding_centres(window.frames, window.core, 1)
        cepstra = cepstra_of(cepstral_input(bands, relief_of(bands), settings), settings)
        lfcc, pcp = (
            unit(shingles(frames, centres, standardised=settings.standardised)[:, 0])
            for frames in (cepstra, log_pcp(bands))
        )
        yield Shingles((window.offset + centres) / FRAME_RATE_HZ, lfcc, pcp)


def timbre_of(block: Spectra) -> Timbre:
    middles = block.middles[block.sounding]
    if (factor := middles.shape[1] // timbre.WINDOW_SAMPLES) > 1:
        middles = np.mean(middles.reshape(-1, timbre.WINDOW_SAMPLES, factor), axis=2)
    return Timbre.from_windows(middles)
