"""A closer look at a strong stretch: is it chance, another performance, or the same audio?"""

from collections.abc import Iterable
from math import exp, sqrt

import numpy as np

from shingle.alignment.copies import kernels
from shingle.alignment.copies.kernels import Words
from shingle.alignment.copies.lines import Aligner, Line, sample
from shingle.alignment.copies.stretches import NULL_DEVIATION, Stretch, strength
from shingle.arrays import Floats
from shingle.shingler.details import DETAIL_BANDS, detail_pcp
from shingle.shingler.lfcc import relief_of
from shingle.shingler.shingles import unit
from shingle.shingler.windows import moving_mean

ECHO_FLOOR = 4.0  # deviations
MAX_ECHOES = 30
TRUST_FRAMES = 160  # of a stretch, that are compared with the track around them
NEARBY_FRAMES = 100
MAX_TRUST = 1.35  # more would let a stretch of chance strength pass
HUB_NEIGHBOURS = 5
USUAL_NTH_STRENGTH = 7.0
QUIET_NTH_STRENGTH = 6.3
MIN_REFERENCES = 16
CLEAR_STRENGTH = 15.0
CHORD_FRAMES = 70
CHORD_STEADINESS = 0.7
CHORD_TRUST = 0.7
EDGE_FRAMES = 30
TIMING_CONTEXT_FRAMES = 150
SLIP_FRAMES = 12  # how far another performance's timing is followed from the line
SLIP_COST = 0.15  # for a quarter of a frame
JUMP_COST = 4.0


def echoes(aligner: Aligner, track: Words, stretch: Stretch) -> tuple[list[Line], float]:
    """Where else the stretch's part of the track is played, and the strength of all together.

    The occurrences are averaged before they are scored. Other music around them then cancels,
    but a query that merely repeats itself gains nothing.
    """
    frames, length = aligner.frames(stretch.pitch), len(stretch)
    template = sample(track, stretch.track_start + stretch.tempo * np.arange(length))
    sums = kernels.diagonal_sums(frames @ template.T)
    starts = [stretch.start]
    while len(starts) <= MAX_ECHOES:
        sums[max(starts[-1] - length // 2, 0) : starts[-1] + length // 2 + 1] = 0
        if sums.max() < ECHO_FLOOR * NULL_DEVIATION * sqrt(length):
            break
        starts.append(int(sums.argmax()))
    pooled = np.sum([frames[start : start + length] for start in starts], axis=0)
    pooled /= np.maximum(np.linalg.norm(pooled, axis=1, keepdims=True), 1)
    place = stretch.at(stretch.start + length // 2)
    lines = [Line(at + length // 2, place, stretch.tempo, stretch.pitch) for at in starts[1:]]
    return lines, strength(np.vecdot(pooled, template), np.vecdot(pooled, pooled))


def trust(aligner: Aligner, track: Words, stretch: Stretch) -> float:
    """A factor on the strength, 1 for a typical chance match.

    Unrelated music agrees through held notes of like instruments. Such agreement is broad in time,
    lies mostly in the pitch classes, and shows off the line too. Shared audio agrees sharply, in
    every detail, and on the line alone.
    """
    spare = max(len(stretch) - TRUST_FRAMES, 0) // 2
    part = stretch.cut(stretch.start + spare, stretch.stop - spare)
    steps = np.arange(-NEARBY_FRAMES, len(part) + NEARBY_FRAMES)
    theirs = sample(track, part.track_start + part.tempo * steps)
    ours = aligner.frames(part.pitch)[part.start : part.stop]
    cosines = theirs @ ours.T
    pairs = max(float(part.weights.sum() * np.vdot(theirs, theirs)), 1)
    squares = cosines * cosines
    peakiness = float(np.vdot(squares, squares)) / pairs * DETAIL_BANDS**2 / 3  # 1 if random
    early, level, late = kernels.diagonal_sums(cosines)[NEARBY_FRAMES - 1 : NEARBY_FRAMES + 2]
    level = max(level, 1e-9)
    sharpness = np.clip(1 - (early + late) / 2 / level, 0, 1)
    pcp = np.vdot(detail_pcp(ours), detail_pcp(theirs[NEARBY_FRAMES:-NEARBY_FRAMES]))
    pcp_share = np.clip(pcp / level, 0.1, 0.6)
    # The weights come from a logistic fit of faint true matches against the strongest false ones.
    fitted = exp(0.55 * (sharpness - 0.5) - 0.6 * (pcp_share - 0.3))
    return min(fitted * float(1.8 / max(peakiness, 1.2)) ** 0.3, MAX_TRUST)


def is_one_chord(bands: Floats, stretch: Stretch) -> bool:
    """Whether a few seconds of a longer query are one chord, ringing on.

    Two pieces on one sampled instrument share that to the last detail, and are still unrelated.
    """
    if len(stretch) > CHORD_FRAMES or len(bands) < 3 * CHORD_FRAMES:
        return False
    relief = relief_of(bands[stretch.start : stretch.stop]).T
    peaks = unit((relief - moving_mean(relief, 15)).T)
    return bool(np.linalg.norm(peaks.mean(axis=0)) > CHORD_STEADINESS)


def hub_penalty(strengths: Iterable[float], tracks_tried: int) -> float:
    """From the best strength of each track: how much nearer than usual the query is to them all.

    This is n_dist normalisation on the query's side. A solo piano, say, nearly matches any other.
    Music under noise comes near nothing by chance, and gets a bonus if enough tracks show that.
    """
    by_chance = sorted((value for value in strengths if value < CLEAR_STRENGTH), reverse=True)
    nth = by_chance[HUB_NEIGHBOURS - 1] if len(by_chance) >= HUB_NEIGHBOURS else 0
    if nth < QUIET_NTH_STRENGTH and tracks_tried >= MIN_REFERENCES:
        return max(nth - QUIET_NTH_STRENGTH, -1.0)
    return 1.7 * float(np.clip(nth - USUAL_NTH_STRENGTH, 0, 3))


def continuity(bands: Floats, stretch: Stretch) -> float | None:
    """Whether what sounds just outside the stretch also sounds inside; None without an outside.

    Laying a sample over music takes nothing from any band, and leaves that music's peaks in place.
    A cut does neither.
    """
    start, stop, values = stretch.start, stretch.stop, []
    for outside, inside in (
        (
            bands[max(start - 2 - EDGE_FRAMES, 0) : max(start - 2, 0)],
            bands[start + 2 :][:EDGE_FRAMES],
        ),
        (bands[stop + 2 :][:EDGE_FRAMES], bands[start : max(stop - 2, 0)][-EDGE_FRAMES:]),
    ):
        if len(inside) and outside.any(axis=1).sum() >= EDGE_FRAMES / 2:
            means = np.column_stack([outside.mean(axis=0), inside.mean(axis=0)])
            levels = np.log(means + np.float32(1e-4) * means.mean())
            peaks = unit((levels - moving_mean(levels, 15)).T)
            nearly_least_rise = np.sort(levels[:, 1] - levels[:, 0])[len(levels) // 20]
            values.append(nearly_least_rise + 2 * peaks[0] @ peaks[1])
    return float(np.mean(values)) if values else None


def timing_gains(aligner: Aligner, track: Words, stretch: Stretch) -> tuple[float, float]:
    """The gain of the best rigid path around a stretch, and that of the best wandering one.

    A copy keeps its tempo to the frame, however it was stretched. A performer does not.
    """
    start = max(stretch.start - TIMING_CONTEXT_FRAMES, 0)
    stop = min(stretch.stop + TIMING_CONTEXT_FRAMES, len(aligner))
    line = Line(stretch.start, stretch.track_start, stretch.tempo, stretch.pitch)
    cosines, columns = aligner.band(track, line, range(start, stop), SLIP_FRAMES)
    costs = max(0.05, stretch.likeness / 3) * aligner.weights[start:stop]
    rigid, free = (
        kernels.best_path(cosines, columns, costs, SLIP_FRAMES, slip_cost, JUMP_COST)
        for slip_cost in (JUMP_COST, SLIP_COST)
    )
    return rigid, free
