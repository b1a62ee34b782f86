"""What audibly differs between two files that play one recording.

Both are framed at the same moments of the music, to the sample. An encoder adds noise, but keeps
the loudness of each band that the ear resolves. A voice, a bleep or a gap changes it.
"""

from collections.abc import Iterable
from dataclasses import dataclass
from functools import cache
from itertools import chain

import numpy as np

from shingle.arrays import Flags, Floats, Words
from shingle.settings import Settings
from shingle.shingler.details import details_of, signs_of
from shingle.shingler.lfcc import CONTEXT_FRAMES, relief_of
from shingle.shingler.listening import Listening
from shingle.shingler.spectrum import BAND_HZ, spectra, triangles
from shingle.shingler.windows import Windower, moving_mean
from shingle.storage.sameness import advanced
from shingle.units import FRAME_RATE_HZ

EXCERPT_SECONDS = 12  # on which the delay is found
REACH_SECONDS = 0.6  # of that search
EAR_BANDS = 32
EAR_HZ = 100, 4800  # every encoder keeps this range
EAR_KNEE_HZ = 230
LOUDNESS_POWER = 0.6  # of a magnitude
TOLERANCE = 0.15  # of a band's loudness: 2.4 dB
QUIET_SHARE = 0.25  # of the usual loudness; encoders take liberties with what is fainter
SMOOTHING_FRAMES = 3
AUDIBLE_CHANGE = 0.02  # encoders at 32 kb/s and more stay below 0.012, and a word makes 0.05
SILENT_SHARE = 0.1  # of the other file's loudness


@dataclass(frozen=True, eq=False)
class Sound:
    """A file's frames."""

    loudness: Floats  # frames × EAR_BANDS
    signs: Words


def sound_of(path: str, settings: Settings, delay_frames: float = 0) -> Sound:
    """Without that much of its start, or after that much silence if the delay is negative."""
    windower = Windower(CONTEXT_FRAMES, 600, CONTEXT_FRAMES)
    blocks = spectra(
        advanced(Listening(path, settings).samples(), delay_frames, settings), settings
    )
    loudness, signs = [], []
    for window in chain((w for b in blocks for w in windower.push(b.bands)), windower.finish()):
        core = slice(window.core.start, window.core.stop)
        loudness.append((np.square(window.frames[core]) @ _ear()) ** (LOUDNESS_POWER / 2))
        signs.append(signs_of(details_of(relief_of(window.frames))[core]).view("<u8"))
    return Sound(np.concatenate(loudness), np.concatenate(signs))


def delay_frames(paths: tuple[str, str], seconds: tuple[float, float], settings: Settings) -> float:
    """How much later the first file plays than the second. `seconds` are about one moment."""
    starts = [round(second * settings.rate_hz) for second in seconds]
    reach = round(REACH_SECONDS * settings.rate_hz)
    length = EXCERPT_SECONDS * settings.rate_hz
    ours, theirs = (
        _excerpt(Listening(path, settings).samples(), start - margin, length + 2 * margin)
        for path, start, margin in zip(paths, starts, (reach, 0), strict=True)
    )
    size = 1 << len(ours).bit_length()
    cross = np.fft.rfft(ours, size) * np.fft.rfft(theirs, size).conj()
    # Whitening sharpens the peak, which a bass note would spread over its every period.
    fits = np.fft.irfft(cross / (np.abs(cross) ** 0.7 + 1e-20))[: 2 * reach + 1]
    lag = int(np.abs(fits).argmax()) - reach
    return (starts[0] - starts[1] + lag) / settings.rate_hz * FRAME_RATE_HZ


def changes(ours: Floats, theirs: Floats, starts: tuple[int, int]) -> tuple[Flags, Flags, Flags]:
    """The frames whose loudness audibly differs; and those where only we, or only they, sound.

    Each file begins at its frame of `starts`.
    """
    # Encoders pad or drop a little at either end, so the frames that reach past one do not count.
    ends = [0, *starts, *(len(own) - back for own in (ours, theirs) for back in (1, 2))]
    frames = max(len(ours), len(theirs))
    ours, theirs = (np.pad(own, [(0, frames - len(own)), (0, 0)]) for own in (ours, theirs))
    here, there = ours.sum(axis=1), theirs.sum(axis=1)
    both = (here > SILENT_SHARE * here.mean()) & (there > SILENT_SHARE * there.mean())
    gain = np.median(there[both] / here[both]) if both.any() else np.float32(1)
    louder, softer = np.maximum(gain * ours, theirs), np.minimum(gain * ours, theirs)
    excess = np.maximum((1 - TOLERANCE) * louder - softer, 0).sum(axis=1)
    totals = louder.sum(axis=1)
    shares = excess / (totals + QUIET_SHARE * np.median(totals[both] if both.any() else 1))
    shares[ends] = 0
    is_changed = moving_mean(shares, SMOOTHING_FRAMES) > AUDIBLE_CHANGE
    return is_changed, there < SILENT_SHARE * gain * here, gain * here < SILENT_SHARE * there


def _excerpt(blocks: Iterable[Floats], start: int, length: int) -> Floats:
    """With silence for what lies outside the file."""
    excerpt, offset = np.zeros(length, np.float32), -start
    for block in blocks:
        part = block[max(-offset, 0) : length - offset]
        excerpt[max(offset, 0) :][: len(part)] = part
        if (offset := offset + len(block)) >= length:
            break
    return excerpt


@cache
def _ear() -> Floats:
    """From the bands' power to that of bands about as wide as the ear's."""
    low, high = np.log(np.add(EAR_HZ, EAR_KNEE_HZ))
    places = (np.log(BAND_HZ + EAR_KNEE_HZ) - low) / (high - low) * (EAR_BANDS - 1)
    weights = triangles(places[:, None], np.arange(EAR_BANDS, dtype=np.float64), 1.0)
    widths_hz = np.exp(np.linspace(low, high, EAR_BANDS))
    return np.asarray(weights * widths_hz / widths_hz.mean(), np.float32)
