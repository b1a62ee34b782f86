"""Whether two files hold the same recording, from the sign frames that a catalogue keeps.

Signs are frames × 2 words. A likeness is 1 where all signs agree, and 0 for unrelated audio.
An encoder's delay moves the audio against the frames, which costs as much likeness as a voice does.
So stored signs settle only the clear cases, and for the rest one file is framed again, in step with
the other's signs. `python -m tools.trials sameness` measures the margins of the limits below.
"""

from collections.abc import Iterable, Iterator
from itertools import chain

import numpy as np
from numpy.typing import NDArray

from shingle.arrays import Doubles, Floats
from shingle.decoding import Source
from shingle.settings import Settings
from shingle.shingler.details import DETAIL_BANDS, DETAIL_HZ, details_of
from shingle.shingler.lfcc import CONTEXT_FRAMES, relief_of
from shingle.shingler.listening import Listening
from shingle.shingler.spectrum import spectra
from shingle.shingler.windows import Windower
from shingle.units import FRAME_RATE_HZ

Signs = NDArray[np.uint64]

SLACK_FRAMES = 5  # the most that encoders add to a length, or to a start
SAMPLE_FRAMES = 32
NEAR_LIKENESS = 0.08  # five deviations of a sample's; half a frame's delay leaves 0.2 or more
PASSAGE_FRAMES = 10  # every passage has to agree: a clean edit differs in one word
STORED_LIKENESS = 0.9
SAME_LIKENESS = 0.995  # of the same samples, rounded otherwise
REFRAMED_LIKENESS = 0.88  # of the details' power: an encoder keeps the strong ones
FAITHFUL_HZ = 150, 2000  # where encoders spend their bits, and where a voice is
QUIET_RATIO = 0.15  # of the loudest passage's level; encoders take liberties with a dying note
EXCERPT_FRAMES = 150  # on which the delay is found
DELAY_STEPS_FRAMES = (0.25, 0.08, 0.025)


def parse(stored: bytes) -> Signs:
    return np.frombuffer(stored, "<u8").reshape(-1, 2)


def sample(signs: Signs) -> Signs:
    """A few frames from all over a track, by which its twins are found."""
    return signs[_sampled(len(signs))]


def are_near(signs: Signs, samples: Signs, frames: int) -> NDArray[np.bool_]:
    """Which of the `samples`, of tracks that are `frames` long, may be this recording."""
    best = np.zeros(len(samples))
    for lag in range(-SLACK_FRAMES, SLACK_FRAMES + 1):
        ours = signs.take(_sampled(frames) + lag, axis=0, mode="clip")
        best = np.maximum(best, agreement(samples, ours).mean(axis=-1))
    return best > NEAR_LIKENESS


def likeness(ours: Signs, theirs: Signs) -> float:
    """Of the frames that both have, at the best lag."""
    return lined_up(ours, theirs)[0]


def agree(ours: Signs, theirs: Signs, least: float = STORED_LIKENESS) -> bool:
    """Whether the stored frames suffice, as after retagging or a lossless conversion."""
    _, ours, theirs = lined_up(ours, theirs)
    silent = ~ours.any(axis=1) & ~theirs.any(axis=1)
    passages = _passages(agreement(ours, theirs) + silent)
    return not silent.all() and bool(passages.min() >= least)


def starts(ours: Signs, theirs: Signs) -> bool:
    """Whether theirs start with our very frames, but for the last few, which felt the end."""
    return agree(ours[: max(len(ours) - CONTEXT_FRAMES, len(ours) // 2)], theirs, SAME_LIKENESS)


def reframed_likeness(source: Source, signs: Signs, settings: Settings) -> float:
    """That of the passage in which a file agrees least with stored signs."""
    delay_frames = _delay_frames(source, signs, settings)
    blocks = advanced(Listening(source, settings).samples(), delay_frames, settings)
    rows, is_faithful = [], np.digitize(DETAIL_HZ, FAITHFUL_HZ) == 1
    for offset, details, levels in _details(blocks, settings):
        details = details[: max(len(signs) - offset, 0)]
        power = details**2 * is_faithful
        agreeing = _fit(np.copysign(power, details), signs[offset : offset + len(details)])
        rows.append([agreeing, power.sum(axis=1), levels[: len(details)]])
    agreed, counted, heard = map(_passages, np.hstack(rows))
    audible = (heard > QUIET_RATIO * heard.max()) & (counted > 0)
    return float(np.min(agreed[audible] / counted[audible])) if audible.any() else 0.0


def _sampled(frames: int) -> NDArray[np.int64]:
    return (2 * np.arange(SAMPLE_FRAMES) + 1) * frames // (2 * SAMPLE_FRAMES)


def agreement(ours: Signs, theirs: Signs) -> Doubles:
    """The likeness of each frame, and 0 where either is silent."""
    differing = np.bitwise_count(ours ^ theirs)
    sounding = ((ours[..., 0] | ours[..., 1]) > 0) & ((theirs[..., 0] | theirs[..., 1]) > 0)
    return np.asarray((1 - (differing[..., 0] + differing[..., 1]) / (DETAIL_BANDS / 2)) * sounding)


def lined_up(ours: Signs, theirs: Signs) -> tuple[float, Signs, Signs]:
    options = []
    for lag in range(-SLACK_FRAMES, SLACK_FRAMES + 1):
        one, other = ours[max(lag, 0) :], theirs[max(-lag, 0) :]
        one, other = one[: len(other)], other[: len(one)]
        options.append((float(agreement(one, other).mean()), one, other))
    return max(options, key=lambda option: option[0])


def _passages(values: Doubles) -> Doubles:
    """The mean of every run of frames."""
    length = min(PASSAGE_FRAMES, len(values))
    return np.convolve(values, np.full(length, 1 / length), "valid")


def _fit(details: Floats, signs: Signs) -> Doubles:
    """For each frame, the sum of its details, with those that have the other sign taken away."""
    bits = np.unpackbits(signs.view(np.uint8), axis=1, bitorder="little")
    return np.asarray((details * (2.0 * bits - 1)).sum(axis=1))


def _delay_frames(source: Source, signs: Signs, settings: Settings) -> float:
    """How much later the file plays than the signs, judged where the sound starts."""
    first = int(signs.any(axis=1).argmax())
    signs = signs[first : first + EXCERPT_FRAMES]
    wanted = (len(signs) + 2 * SLACK_FRAMES) * settings.rate_hz / FRAME_RATE_HZ
    excerpt = []
    for block in advanced(Listening(source, settings).samples(), first - SLACK_FRAMES, settings):
        excerpt.append(block[: int(wanted)])
        if (wanted := wanted - len(block)) < 1:
            break

    def fit(delay_frames: float) -> float:
        blocks = advanced(excerpt, SLACK_FRAMES + delay_frames, settings)
        details = next(_details(blocks, settings))[1][: len(signs)]
        return float(_fit(details, signs[: len(details)]).sum())

    best = max(np.arange(-SLACK_FRAMES, SLACK_FRAMES + 0.1, 0.5).tolist(), key=fit)
    for step in DELAY_STEPS_FRAMES:
        best = max([best - step, best, best + step], key=fit)
    return float(best)


def advanced(blocks: Iterable[Floats], frames: float, settings: Settings) -> Iterator[Floats]:
    """Without that much of the start, or after that much silence if `frames` is negative."""
    skipped = round(frames * settings.rate_hz / FRAME_RATE_HZ)
    yield np.zeros(max(-skipped, 0), np.float32)
    for block in blocks:
        yield block[max(skipped, 0) :]
        skipped -= len(block)


def _details(blocks: Iterable[Floats], settings: Settings) -> Iterator[tuple[int, Floats, Floats]]:
    """A minute at a time: the first frame's number, the detail frames, and their levels."""
    windower = Windower(CONTEXT_FRAMES, 600, CONTEXT_FRAMES)
    pushed = (w for block in spectra(blocks, settings) for w in windower.push(block.bands))
    for window in chain(pushed, windower.finish()):
        core = slice(window.core.start, window.core.stop)
        details = details_of(relief_of(window.frames))[core]
        yield window.offset + core.start, details, window.frames[core].sum(axis=1)
