"""A window of a query, and the ways in which it can be read.

A *reading* undoes one thing that may hide a track: speech and noise, the music around a loop, or a
gross change of speed, pitch or direction. What is left is small enough for the search's own warps.
"""

from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from functools import cached_property

import numpy as np

from shingle.arrays import Doubles, Floats, Ints
from shingle.settings import Settings
from shingle.shingler.loops import Loop, clearest_loop
from shingle.shingler.spectrum import spectra
from shingle.shingler.unmasking import unmasked
from shingle.shingler.windows import Window, Windower, moving_mean
from shingle.units import BANDS, BANDS_PER_OCTAVE, FRAME_RATE_HZ, PHASES

LULL_EXPONENT = 0.6  # likeness under speech falls with about this power of the loudness


@dataclass(frozen=True)
class Hiding:
    """What a reading undoes. A negative tempo runs backwards."""

    tempo: float = 1
    pitch: int = 0  # semitones
    masked: bool = False  # by speech or noise
    looped: bool = False  # beneath other music

    def query_frames(self, ticks: Doubles | Ints, frames: int) -> Doubles:
        """Where the reading's ticks lie, in a window of so many frames."""
        origin = frames - 1 / PHASES if self.tempo < 0 else 0
        return np.asarray(origin + ticks / PHASES / self.tempo)


class Hearing:
    """One window of a query. `offset` and `core` count frames, as those of a `Window` do."""

    def __init__(self, window: Window, settings: Settings) -> None:
        self._samples, self._settings = window.frames, settings
        self._readings: dict[Hiding, Floats] = {}
        self.offset, start, stop = (
            samples * FRAME_RATE_HZ // settings.rate_hz
            for samples in (window.offset, window.core.start, window.core.stop)
        )
        is_last = window.core.stop == len(window.frames)
        self.core = range(start, stop + is_last)

    @cached_property
    def bands(self) -> Floats:
        """Frames × BANDS, as a track's are."""
        if self._settings.aligned:
            return self.reading(Hiding())[:, 0]
        return self._bands_of(self._samples, 1)[:, 0]

    def reading(self, hiding: Hiding) -> Floats:
        """Frames × PHASES × BANDS. Phase p lies p ticks after its frame."""
        if hiding not in self._readings:
            self._readings[hiding] = self._read(hiding)
        return self._readings[hiding]

    def trust(self, hiding: Hiding) -> Floats | None:
        """For each tick of an unmasked reading. Music is best heard in the lulls of speech."""
        if not hiding.masked:
            return None
        trust = np.exp(-LULL_EXPONENT * swells(self.reading(Hiding())).clip(-1.5, 1))
        return np.asarray(trust / np.sqrt(moving_mean(trust**2, 51))).ravel()

    @cached_property
    def loop(self) -> Loop | None:
        return clearest_loop(self.reading(Hiding()))

    def _read(self, hiding: Hiding) -> Floats:
        if hiding.looped:
            plain = self.reading(Hiding())
            return self.loop.alone(len(plain)) if self.loop else np.zeros_like(plain)
        if (hiding.tempo, hiding.pitch) == (1, 0):
            heard = unmasked(self._samples) if hiding.masked else self._samples
            return self._bands_of(heard, PHASES)
        plain = self.reading(Hiding(masked=hiding.masked))
        ticks = np.arange(PHASES * int(len(plain) * abs(hiding.tempo)))
        sources = np.rint(PHASES * hiding.query_frames(ticks, len(plain))).astype(np.int64)
        chosen = plain.reshape(-1, BANDS).take(sources, axis=0, mode="clip")
        shift = hiding.pitch * BANDS_PER_OCTAVE // 12
        lowered = np.pad(chosen, [(0, 0), (abs(shift),) * 2])[:, abs(shift) + shift :][:, :BANDS]
        return lowered.reshape(-1, PHASES, BANDS)

    def _bands_of(self, samples: Floats, phases: int) -> Floats:
        blocks = np.array_split(samples, 1 + len(samples) * phases // (20 * self._settings.rate_hz))
        ticks = np.concatenate([s.bands for s in spectra(blocks, self._settings, phases=phases)])
        whole = np.pad(ticks, [(0, -len(ticks) % phases), (0, 0)], mode="edge")
        return whole.reshape(-1, phases, BANDS)


def swells(bands: Floats) -> Floats:
    """Frames × …: the log of the loudness over that of the 2 s around, leaving out the bass."""
    loudness = np.log(bands[..., BANDS // 3 :].sum(axis=-1) + np.float32(1e-9))
    return np.asarray(np.clip(loudness - moving_mean(loudness, 21), -3, 3))


def hearings(
    blocks: Iterable[Floats], settings: Settings, seconds: tuple[int, int, float]
) -> Iterator[Hearing]:
    """Windows of samples, with so many seconds before the core, in it, and after it."""
    windower = Windower(*(round(part * settings.rate_hz) for part in seconds))
    for block in blocks:
        yield from (Hearing(window, settings) for window in windower.push(block))
    yield from (Hearing(window, settings) for window in windower.finish())
