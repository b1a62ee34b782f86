"""Which of several encodings of one recording has lost least.

A codec and a bit rate say only how good a file can be. One that was made from a worse file shows
it in three ways: its treble stops dead where another file's goes on; bands drop out of it from
moment to moment, and not out of the other; or its samples are exactly those that a lossy file
decodes to. Levels are dB, for each `BAND_HZ` from 0 up.
"""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property
from math import inf, log2
from typing import NamedTuple

import numpy as np
from numpy.lib.stride_tricks import sliding_window_view

from shingle.arrays import Doubles, Floats
from shingle.decoding import FileFacts
from shingle.decoding.downmix import Downmix
from shingle.decoding.facts import Report
from shingle.decoding.reading import read_file
from shingle.shingler.windows import runs

PROBED_SECONDS = 45
MAX_RATE_HZ = 192_000
BAND_HZ, BINS_PER_BAND = 250, 8
LOWEST_CUTOFF_HZ = 4000
CLIFF_DB, CLIFF_BANDS = 15, 4  # music does not fall so far within so few bands, never to return
WITNESS_DB = 10  # what another file has to hold beyond a cutoff, for that to be a loss
DEPTH_DB = 55  # below the middle of the spectrum; a dip counts no further
HOLES_DB, HOLE_BANDS = 1, 5  # an original's dips exceed those of its MP3 by 0.2 dB at most
FAITHFUL_BIT_RATE = 160_000
FLOOR_DB, NOISE_DB = -96, -88  # of dithered 16-bit samples, and clear of that
AUDIBLE_HZ, ULTRASONIC_HZ = 20_000, 28_000  # between them, a resampler leaves echoes of a CD
EMPTY_DB = -125  # no microphone is so quiet
LOSSY_CUTOFFS_HZ = 10_500, 19_250  # a converter's own filter lies outside these
# An MP3 of each bit rate, in kb/s, keeps about so much; past 320, the scale merely goes on.
CUTOFFS_HZ = 4000, 11_000, 15_200, 16_800, 17_500, 18_700, 19_600, 20_200, 22_000, 400_000
KBPS = 16, 64, 96, 128, 160, 192, 256, 320, 1000, 10_000
BEST_LOSSY_KBPS = 320
# How many of an MP3's bits one of each codec's is worth, by rule of thumb.
WORTH = {"opus": 1.6, "aac": 1.25, "vorbis": 1.25, "mp2": 0.7, "ac3": 0.8}
CHANNEL_POWER_SHARE = 1e-4  # a weaker difference between channels is rounding
SNIPPET_SECONDS = 3
SAME_SAMPLE = 2**-15  # the step of 16 bits
CLEAR_LEVEL = 0.02  # in a fainter passage, a good encoder's noise can be as small as that step
MAX_WITNESSES = 12  # files that each one is compared with


@dataclass(frozen=True, eq=False)
class Probe:
    """What the start of a file shows, at its own rate."""

    facts: FileFacts
    levels: Doubles
    cd_levels: Doubles  # over the noise of 16 bits, so that lossy and lossless files compare
    dips: Doubles  # how far each band's usual level lies below that of its mean power
    channels: int  # that differ
    bits: float  # that the samples use
    snippet: Floats  # the loudest, of the first channel

    @cached_property
    def cliffs_hz(self) -> list[int]:
        """Where the level falls for good, lowest first."""
        beyond = np.maximum.accumulate(self.levels[::-1])[::-1][CLIFF_BANDS:]
        within = np.minimum(self.levels, np.roll(self.levels, 1))[: len(beyond)]
        is_high = np.arange(len(beyond)) >= LOWEST_CUTOFF_HZ / BAND_HZ
        return [
            BAND_HZ * (start + 1 + int(np.diff(self.levels[start : stop + CLIFF_BANDS]).argmin()))
            for start, stop in runs(is_high & (within - beyond >= CLIFF_DB))
        ]

    @property
    def is_deep(self) -> bool:
        """Whether it has more than 16 bits, with no sign that it was made from less."""
        is_upsampled = (self.levels[ULTRASONIC_HZ // BAND_HZ :][:CLIFF_BANDS] < EMPTY_DB).any()
        return self.bits > 16 and not (self.cliffs_hz or is_upsampled)

    @property
    def is_faithful(self) -> bool:
        """Whether its treble is the recording's. Some codecs put noise for what they drop."""
        codec, is_rich = self.facts.codec, self.facts.bit_rate >= FAITHFUL_BIT_RATE
        return self.facts.lossless or codec == "mp3" or (is_rich and codec != "opus")

    @property
    def middle_db(self) -> float:
        return _middle_db(self.levels)


class Grade(NamedTuple):
    kbps: float  # of an MP3 that is as good; infinite if nothing seems lost
    from_lossy: bool = False
    cutoff_hz: int | None = None
    lacks_treble: bool = False  # that another file has
    is_decoded: bool = False  # from another file here


def probe(path: str, facts: FileFacts) -> Probe:
    rate_hz = min(facts.rate_hz, MAX_RATE_HZ)
    samples = _start_of(path, rate_hz)
    powers = _band_powers(Downmix()(samples), rate_hz)
    levels = _decibels(powers + 1e-14).mean(axis=0)
    floored = powers + 10 ** ((_middle_db(levels) - DEPTH_DB) / 10)
    spreads = np.linalg.eigvalsh(samples.T @ samples)
    channels = int((spreads >= CHANNEL_POWER_SHARE * spreads.max()).sum())
    peak, scaled = float(np.abs(samples).max()), samples / SAME_SAMPLE
    step = SAME_SAMPLE if np.array_equal(scaled, scaled.round()) else SAME_SAMPLE / 256
    energies = np.cumsum(np.square(samples[:, 0].clip(-1, 1)), dtype=np.float64)
    length = min(SNIPPET_SECONDS * rate_hz, len(samples) - 1)
    loudest = (energies[length:] - energies[: len(samples) - length]).argmax()
    return Probe(
        facts,
        levels,
        cd_levels=_decibels(powers + 10 ** (FLOOR_DB / 10)).mean(axis=0),
        dips=_decibels(floored.mean(axis=0)) - _decibels(floored).mean(axis=0),
        channels=channels if facts.channels <= 2 else facts.channels,
        bits=round(log2(max(peak / step, 1)), 1),
        snippet=samples[loudest : loudest + length, 0].copy(),
    )


def nominal(facts: FileFacts | None) -> Grade:
    """From what the file says of itself."""
    if facts is None:
        return Grade(0)
    return Grade(inf if facts.lossless else WORTH.get(facts.codec, 1) * facts.bit_rate / 1000)


def grades(probes: Sequence[Probe]) -> list[Grade]:
    """Of files that play one recording in step."""
    fullest = np.full(max((len(own.levels) for own in probes), default=0), -inf)
    for own in probes:
        if own.is_faithful:
            heard = np.where(own.cd_levels > NOISE_DB, own.cd_levels - own.middle_db, -inf)
            np.maximum(fullest[: len(heard)], heard, out=fullest[: len(heard)])
    found = [_by_treble(own, fullest) for own in probes]
    # Those that have lost least are the likeliest to show up the others.
    ranked = sorted(range(len(probes)), key=lambda n: -found[n].kbps)[:MAX_WITNESSES]
    ceilings = {n: min(found[n].kbps, BEST_LOSSY_KBPS) - 1 for n in ranked}
    for n, own in enumerate(probes):
        for witness, kbps in ceilings.items():
            if kbps < found[n].kbps and _has_holes(own, probes[witness]):
                found[n] = found[n]._replace(
                    kbps=kbps, from_lossy=own.facts.lossless, lacks_treble=True
                )
    sources = [n for n, own in enumerate(probes) if not own.facts.lossless][:MAX_WITNESSES]
    for n, own in enumerate(probes):
        for source in sources if own.facts.lossless else ():
            if _is_decoding(own, probes[source]):
                found[n] = found[source]._replace(from_lossy=True, is_decoded=True)
    return found


def _by_treble(own: Probe, fullest: Doubles) -> Grade:
    def is_loss(reach_hz: int) -> bool:
        beyond = slice(reach_hz // BAND_HZ + 1, reach_hz // BAND_HZ + 3)
        ours = own.cd_levels[beyond].max(initial=FLOOR_DB) - own.middle_db
        return bool(fullest[beyond].max(initial=-inf) > ours + WITNESS_DB)

    kbps, (low, high) = nominal(own.facts).kbps, LOSSY_CUTOFFS_HZ
    top_hz = own.facts.rate_hz // 2
    top_hz = top_hz if top_hz < AUDIBLE_HZ else max(top_hz, ULTRASONIC_HZ)
    lost_hz = next(filter(is_loss, [*own.cliffs_hz, top_hz]), None)
    if lost_hz:
        kbps = min(kbps, float(np.interp(lost_hz, CUTOFFS_HZ, KBPS)))
    suspect_hz = [hz for hz in own.cliffs_hz if low <= hz <= min(high, 0.45 * own.facts.rate_hz)]
    cutoff_hz = lost_hz or next(iter(suspect_hz), None)
    return Grade(kbps, own.facts.lossless and bool(suspect_hz), cutoff_hz, bool(lost_hz))


def _has_holes(own: Probe, witness: Probe) -> bool:
    """Whether bands drop out of one file more than out of another that can be trusted to tell."""
    ours, theirs = own.facts, witness.facts
    if theirs.lossless:  # the noise of a quieter file would fill its dips
        is_fit = ours.lossless and witness.bits >= min(own.bits, 15) - 1
    elif ours.lossless:
        is_fit = witness.is_faithful
    else:
        is_fit = theirs.codec == ours.codec == "mp3"
    bands = slice(LOWEST_CUTOFF_HZ // BAND_HZ, min(len(own.levels), len(witness.levels)))
    is_full = witness.levels[bands] - witness.middle_db > own.levels[bands] - own.middle_db
    excess = (own.dips[bands] - witness.dips[bands]) * is_full * (witness.levels[bands] > NOISE_DB)
    return (
        is_fit
        and len(excess) >= HOLE_BANDS
        and bool(sliding_window_view(excess, HOLE_BANDS).mean(axis=1).max() > HOLES_DB)
    )


def _is_decoding(own: Probe, source: Probe) -> bool:
    """At any delay, and whatever the change of level."""
    if own.facts.rate_hz != source.facts.rate_hz:
        return False
    ours, theirs = own.snippet.astype(np.float64), source.snippet.astype(np.float64)
    theirs = theirs[len(theirs) // 4 :][: len(theirs) // 2]
    if len(ours) < len(theirs) or theirs.std() < CLEAR_LEVEL:
        return False
    cross = np.fft.irfft(np.fft.rfft(ours) * np.fft.rfft(theirs, len(ours)).conj(), len(ours))
    totals = np.append(0, np.cumsum(np.square(ours)))
    energies = totals[len(theirs) :] - totals[: -len(theirs)]
    ours = ours[(cross[: len(energies)] / np.sqrt(energies + 1e-9)).argmax() :][: len(theirs)]
    is_clear = np.abs(ours) < 0.99  # a decoder's peaks may have been clipped
    ours, theirs = ours[is_clear], theirs[is_clear]
    gain = ours @ theirs / (theirs @ theirs + 1e-20)
    return bool(gain > 0.1 and np.std(ours - gain * theirs) < 0.6 * SAME_SAMPLE)


def _start_of(path: str, rate_hz: int) -> Floats:
    """Frames × the first two channels."""
    chunks: list[Floats] = []
    for chunk in (chunk[:, :2] for chunk in read_file(path, rate_hz, Report())):
        is_changed = chunks and chunk.shape[1] != chunks[0].shape[1]
        if is_changed or sum(map(len, chunks)) >= PROBED_SECONDS * rate_hz:
            break
        chunks.append(np.nan_to_num(chunk).clip(-4, 4))
    return np.concatenate(chunks)[: PROBED_SECONDS * rate_hz]


def _band_powers(samples: Floats, rate_hz: int) -> Floats:
    """Frames × bands, without the quiet frames. White noise has its variance in every band."""
    size = 2 * round(BINS_PER_BAND * rate_hz / BAND_HZ / 2)
    frames = sliding_window_view(np.pad(samples, size), size)[:: size // 3]
    energies, window = np.vecdot(frames, frames), np.blackman(size).astype(np.float32)
    bins = np.abs(np.fft.rfft(frames[energies >= energies.mean() / 100] * window, norm="ortho"))
    bands = np.square(bins[:, : bins.shape[1] // BINS_PER_BAND * BINS_PER_BAND])
    return np.asarray(bands.reshape(len(bins), -1, BINS_PER_BAND).mean(axis=2) / np.mean(window**2))


def _decibels(powers: Floats) -> Doubles:
    return np.asarray(10 * np.log10(powers), np.float64)


def _middle_db(levels: Doubles) -> float:
    return float(levels[1 : LOWEST_CUTOFF_HZ // BAND_HZ].mean())
