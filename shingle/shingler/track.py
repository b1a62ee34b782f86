"""What a catalogue keeps of a track in order to find its audio again."""

import numpy as np

from shingle.arrays import Floats, Ints
from shingle.settings import Settings
from shingle.shingler.details import DETAIL_BANDS, details_of, signs_of
from shingle.shingler.lfcc import CONTEXT_FRAMES, cepstra_of, cepstral_input, relief_of
from shingle.shingler.pcp import log_pcp
from shingle.shingler.shingles import norms, shingles, unit
from shingle.shingler.windows import Window, Windower
from shingle.units import BANDS, MIN_FRAMES, SHINGLE_FRAMES
from shingle_index.hashing import Hasher, Postings

# Norms of LFCC shingles before they are scaled. Music's are 3 to 9; steady noise of any colour
# gives 2.4 ± 0.15, and hum and test tones a tenth of that.
STEADY_NORM = 0.7
NOISE_NORM = 3.15
NOISE_FRAMES = 100  # a shorter track has too few shingles to tell music from noise
NOISE_SWING = 1.35  # of loud frames over soft ones; drums can pass for noise in all but this


class TrackIndexer:
    """Takes a track's band magnitudes in blocks."""

    def __init__(self, settings: Settings, lfcc_hasher: Hasher, pcp_hasher: Hasher) -> None:
        self._settings, self._lfcc_hasher, self._pcp_hasher = settings, lfcc_hasher, pcp_hasher
        self._windower = Windower(before=CONTEXT_FRAMES, core=600, after=CONTEXT_FRAMES)
        self._highest_norm = self._widest_swing = 0.0
        self.signs: list[bytes] = []  # of every detail frame
        self.lfcc: list[Postings] = []
        self.pcp: list[Postings] = []  # as published; aligned covers have shingles of their own

    @property
    def is_featureless(self) -> bool:
        """Whether there was nothing but silence, tones or steady noise."""
        if sum(map(len, self.signs)) < NOISE_FRAMES * DETAIL_BANDS // 8:
            return self._highest_norm <= STEADY_NORM
        return self._highest_norm <= NOISE_NORM and self._widest_swing <= NOISE_SWING

    def push(self, bands: Floats) -> None:
        for window in self._windower.push(bands):
            self._add(window)

    def finish(self) -> None:
        for window in self._windower.finish():
            self._add(window)

    def _add(self, window: Window) -> None:
        settings, bands, core = self._settings, window.frames, window.core
        relief = relief_of(bands)
        self.signs.append(signs_of(details_of(relief)[core.start : core.stop]).tobytes())
        step, whole = settings.index_step_frames, settings.standardised
        centres = sounding_centres(bands, core, step, whole=whole)
        vectors = lfcc_shingles(bands, relief, centres, settings)
        lengths = norms(vectors)
        self._highest_norm = lengths.max(initial=self._highest_norm)
        vectors, centres = vectors[lengths > STEADY_NORM], centres[lengths > STEADY_NORM]
        if len(centres):
            levels = bands[:, BANDS // 2 :].sum(axis=1)
            soft, loud = np.quantile(levels[centres], [0.1, 0.9])
            self._widest_swing = max(self._widest_swing, loud / soft if soft else 0)
        self.lfcc.append(self._lfcc_hasher.postings(unit(vectors), window.offset + centres))
        if not settings.aligned:
            vectors = pcp_shingles(bands, centres, settings)
            self.pcp.append(self._pcp_hasher.postings(unit(vectors), window.offset + centres))


def lfcc_shingles(bands: Floats, relief: Floats, centres: Ints, settings: Settings) -> Floats:
    """As they are hashed, but not yet at unit norm."""
    cepstra = cepstra_of(cepstral_input(bands, relief, settings), settings)
    terms, standardised = settings.temporal_terms, settings.standardised
    return shingles(cepstra, centres, terms=terms, standardised=standardised)[:, 0]


def pcp_shingles(bands: Floats, centres: Ints, settings: Settings) -> Floats:
    """The published ones, not yet at unit norm."""
    return shingles(log_pcp(bands), centres, standardised=settings.standardised)[:, 0]


def sounding_centres(bands: Floats, core: range, step: int, *, whole: bool = False) -> Ints:
    """Every `step`th frame of the core whose shingle is two thirds sound, or the `whole` of it.

    Standardised shingles have to be whole: every step out of silence would make the same one.
    """
    sounding = np.concatenate([[0], np.cumsum(bands.any(axis=1))])
    centres: Ints = np.arange(core.start, core.stop, step)
    starts = np.maximum(centres - SHINGLE_FRAMES // 2, 0)
    stops = np.minimum(centres + SHINGLE_FRAMES // 2, len(bands))
    return centres.compress(
        sounding[stops] - sounding[starts] >= (SHINGLE_FRAMES if whole else MIN_FRAMES)
    )
