"""How a window of a query is searched: a cascade of sweeps, each of which looks it up once.

Tempo and pitch are searched on the query's side, so the index stays small: the query is hashed once
for each *warp*, a guess at how it was altered. Warps are numbered by tempo, and then by pitch.
"""

from collections.abc import Iterator
from dataclasses import dataclass, replace
from math import log2

import numpy as np

from shingle.arrays import Doubles
from shingle.settings import Mode
from shingle.shingler.readings import Hiding

TEMPO_STEP = 1.09
TEMPOS: Doubles = np.power(TEMPO_STEP, np.arange(-3, 4))  # their reach is 0.71 to 1.35
PITCHES = tuple(half / 2 for half in range(-10, 11))
UNWARPED = len(TEMPOS) * len(PITCHES) // 2
CLEAN_LIKENESS = 0.45  # above this, little but the track can be heard


def _warps(tempo_steps: int, *, semitones: float, resampled: bool = False) -> tuple[int, ...]:
    """Within so many steps and semitones of no change, and perhaps where resampling leads."""
    steps, pitches = np.arange(-3, 4)[:, None], np.array(PITCHES)
    step_semitones = 12 * log2(TEMPO_STEP)
    follows = np.abs(pitches - steps * step_semitones) <= step_semitones / 2 + 0.25
    chosen = (np.abs(steps) <= tempo_steps) & ((np.abs(pitches) <= semitones) | follows & resampled)
    return tuple(np.flatnonzero(chosen).tolist())


@dataclass(frozen=True)
class Sweep:
    warps: tuple[int, ...]
    step_frames: int  # odd, while the index's step is even, so that some shingles are in phase
    probe_share: float  # of what the settings give, for one warp or for many
    hits: int  # kept for each shingle
    tries_per_frame: float  # candidates that may fail to align, before the rest are given up
    screened_per_frame: float  # candidates, of the most voted
    hiding: Hiding = Hiding()  # noqa: RUF009 (it is frozen)
    skips_likeness: float = 0.25  # it leaves out what a track already explains so well
    rechecks_every: int = 0  # of the shingles there, every so many are still looked up
    tables: int | None = None
    whitened: bool = True
    min_votes: float = 0  # of a candidate's cell, or it is not even screened
    scans: bool = False  # the tracks with the highest counts are also compared at every offset

    @property
    def is_warped(self) -> bool:
        return self.warps != (UNWARPED,) or self.hiding.tempo != 1


_EVERY_WARP = tuple(w for w in _warps(3, semitones=3, resampled=True) if w != UNWARPED)
PLAIN = Sweep((UNWARPED,), 1, probe_share=1, hits=128, tries_per_frame=0.15, screened_per_frame=100)
WARPED = Sweep(_EVERY_WARP, 3, probe_share=1, hits=24, tries_per_frame=0.3, screened_per_frame=200)
_QUICK_PLAIN = Sweep((UNWARPED,), 1, 0.025, 128, 0.01, 10, rechecks_every=1, whitened=False)
_QUICK_WARPED = Sweep(_EVERY_WARP, 9, 0.5, 8, 0.05, 10, tables=2)
_UNMASKED = replace(PLAIN, probe_share=0.5, hits=64, hiding=Hiding(masked=True))
_FAST, _SLOW = 2**0.75, 2**-0.75
_DISGUISES = tuple(
    Sweep(warps, 3, 0.33 if warps[1:] else 0.025, 8, 0.02, 2, hiding, tables=2, min_votes=0.5)
    for hiding, warps in {
        Hiding(_FAST): _warps(2, semitones=0),
        Hiding(_SLOW): _warps(2, semitones=0),
        Hiding(_FAST, 9): _warps(2, semitones=-1, resampled=True),
        Hiding(_SLOW, -9): _warps(2, semitones=-1, resampled=True),
        Hiding(pitch=5): _warps(0, semitones=2),
        Hiding(pitch=-5): _warps(0, semitones=2),
        Hiding(-1): (UNWARPED,),
    }.items()
)
_HIDDEN = (
    *_DISGUISES,
    replace(_UNMASKED, scans=True),
    replace(_QUICK_WARPED, hiding=Hiding(masked=True)),
    Sweep(_warps(3, semitones=3, resampled=True), 1, 4, 48, 0.4, 200, Hiding(looped=True)),
)


def _beneath(every: int) -> Iterator[Sweep]:
    """Even a clean copy is searched on, since its track may hold a sample of another."""
    for sweep in (PLAIN, WARPED):
        yield replace(sweep, skips_likeness=CLEAN_LIKENESS, rechecks_every=every)


CASCADES: dict[Mode, tuple[Sweep, ...]] = {
    "auto": (_QUICK_PLAIN, *_beneath(every=3), *_HIDDEN),
    "remix": (*_beneath(every=1), *_HIDDEN),
    "copy": (_QUICK_PLAIN, _QUICK_WARPED, replace(PLAIN, probe_share=0.5, hits=64)),
    "cover": (_QUICK_PLAIN, _QUICK_WARPED),  # or a copy would be called a cover
}
