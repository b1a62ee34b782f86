"""A closer look at a trace: what the verdict needs to know of it, measured and not judged."""

from math import log, sqrt

import numpy as np

from shingle.alignment.copies import kernels
from shingle.alignment.copies.aligner import (
    ENTRY_COST,
    FRAME_COST,
    NULL_DEVIATION,
    Aligner,
    Trace,
    strength,
)
from shingle.alignment.copies.kernels import NOWHERE
from shingle.alignment.copies.stretches import Stretch
from shingle.arrays import Floats, Ints, Words
from shingle.shingler.details import DETAIL_BANDS, detail_pcp, signs_of, transposed
from shingle.shingler.readings import Hiding, swells
from shingle.shingler.shingles import unit
from shingle.shingler.windows import moving_mean
from shingle.units import BANDS, PHASES

SAMPLE_FRAMES = 200  # a longer trace is found again by its own candidates
ECHO_STRENGTH = 4.0
MAX_ECHOES = 30
COMPARED_FRAMES = 160  # of a trace, each of which is compared with all the others
NEARBY_FRAMES = 60
TIMING_REACH_TICKS = 24
FREE_SLIP_COST = 0.05
PHRASE_FRAMES = 5
SIDE_FRAMES = 30
# What is kept of each query frame. docs/method.md says what each shows.
_ALONG = "cosine", "weight", "pitch", "tempo", "near", "far", "tonal", "treble", "rigid", "free"
_BESIDE = (
    "held",
    "query_repeats",
    "track_repeats",
    "loudness",
    "unmasked",
    "goes_on",
    "sway",
    "rise",
    "shared",
)
FRAME = np.dtype([(name, np.float32) for name in (*_ALONG, *_BESIDE)])


def echoes(aligner: Aligner, trace: Trace) -> list[Trace]:
    """Where else the trace's part of the track is played. Once found, a sample is a template."""
    span = int(trace.ticks[-1] - trace.ticks[0])
    if len(trace) > SAMPLE_FRAMES or 2 * span > len(aligner.white) or span < PHASES:
        return []
    steps = np.maximum.accumulate(trace.ticks - trace.ticks[0])
    sums = kernels.diagonal_sums(aligner.white[::2] @ trace.theirs.T, (steps + 1) // 2)[:-1]
    found: list[Trace] = []
    start, apart = int(trace.ticks[0]) // 2, 3 * span // 8 + 1
    while len(found) < MAX_ECHOES:
        sums[max(start - apart, 0) : start + apart] = 0
        if sums.max(initial=0) < ECHO_STRENGTH * NULL_DEVIATION * sqrt(len(trace)):
            break
        start = int(sums.argmax())
        found.append(aligner.trace_at(trace, 2 * start + steps))
    # A far clearer place is the track itself, which would vouch for any chance likeness to it.
    return [echo for echo in found if echo.strength < 2 * trace.strength]


def agreement(aligner: Aligner, track: Words, traces: list[Trace]) -> dict[str, float]:
    """How the same track frames agree with the query, averaged over the places where it has them.

    Other music cancels in the average, but a query that merely repeats itself gains nothing.
    Unrelated music agrees through a few held notes of like instruments: broadly in time, in the
    pitch classes, and off the line too. Shared audio agrees sharply, in every detail.
    """
    main, theirs = traces[0], traces[0].theirs

    def heard(shift: int, rows: slice) -> Floats:
        ticks = np.array([trace.ticks[rows] + shift for trace in traces])
        lengths = np.sqrt(aligner.weights.take(ticks, mode="clip").mean(axis=0))
        summed = aligner.white.take(ticks, axis=0, mode="clip").sum(axis=0)
        return np.asarray(unit(summed) * lengths[:, None])

    ours = heard(0, slice(None))
    cosines, weights = np.vecdot(ours, theirs), np.vecdot(ours, ours)
    spare = max(len(main) - COMPARED_FRAMES, 0) // 2
    part = slice(spare, len(main) - spare)
    ours, theirs, level = ours[part], theirs[part], max(float(cosines[part].sum()), 1e-3)
    beside = float(np.vdot(heard(-PHASES, part) + heard(PHASES, part), theirs)) / 2
    first = main.first + spare
    nearby = kernels.unpack(track, first - NEARBY_FRAMES, first + len(ours) + NEARBY_FRAMES)
    nearby = np.delete(nearby, slice(NEARBY_FRAMES, -NEARBY_FRAMES), axis=0)
    squares = np.square(transposed(nearby, -main.pitches[spare]) @ ours.T)
    pairs = float(np.vdot(nearby, nearby) * weights[part].sum())
    overlap = float(np.vdot(ours @ ours.T, theirs @ theirs.T)) / max(weights[part].sum(), 1)
    ranked = np.sort(cosines[part])
    return {
        "strength": strength(cosines, weights),
        "length": log(max(float(weights.sum()), 10)),
        "repeats": log(len(traces)),
        "sharpness": float(np.clip(1 - beside / level, 0, 1.3)),
        "tonality": float(np.clip(np.vdot(detail_pcp(ours), detail_pcp(theirs)) / level, 0, 0.8)),
        "redundancy": log(max(overlap, 1)),
        "kinship": log(
            (float(np.vdot(squares, squares)) * DETAIL_BANDS**2 / 3 + 500) / (pairs + 500)
        ),
        "burstiness": min(float(ranked[-len(ranked) // 5 :].sum()) / level, 1),
    }


def sides(aligner: Aligner, track: Words, trace: Trace) -> tuple[Words, Words]:
    """The signs of the query's passage, at the track's pitch, and those of the track's."""
    ours = transposed(aligner.white[trace.ticks], trace.pitches[len(trace) // 2])
    return signs_of(ours).view("<u8"), track[trace.first :][: len(trace)]


def stretch_of(
    aligner: Aligner, track: Words, trace: Trace, hiding: Hiding, query_frames: range
) -> Stretch:
    """The trace in the frames of the query, which the aligner read with `hiding` undone."""
    rows = np.zeros(len(trace), FRAME)
    measured = _along(aligner, trace) | _timing(aligner, track, trace) | _others(aligner, trace)
    for name, values in measured.items():
        rows[name] = values
    rows["pitch"] += hiding.pitch
    rows["tempo"] *= hiding.tempo
    rows["unmasked"] = hiding.masked

    # The path is rounded to ticks, and the mean of a few of its steps is nearer the truth.
    ticks = trace.guide + moving_mean(np.asarray(trace.ticks - trace.guide, np.float32), 21)
    times = hiding.query_frames(np.maximum.accumulate(ticks), len(query_frames))
    order = np.argsort(times, kind="stable")
    start, last = np.clip(np.rint(times[order[[0, -1]]]), 0, len(query_frames) - 1).astype(int)
    frames = np.arange(start, last + 1)
    nearest = np.interp(frames, times[order], order).round().astype(np.int64)
    places = trace.first + nearest + rows["tempo"][nearest] * (frames - times[nearest])
    return Stretch(query_frames[start], places, rows[nearest])


def note_surroundings(stretch: Stretch, bands: Floats, offset: int) -> None:
    """From the band magnitudes of the query's frames from `offset` on.

    For each half, whether what sounds just outside its end also sounds inside; NaN if nothing does.
    Laying a sample over music takes nothing from any band, and leaves that music's peaks in place.
    A cut does neither.
    """
    first = stretch.start - offset
    loudness = swells(bands[max(first - 10, 0) : first + len(stretch) + 10])
    stretch.frames["loudness"] = loudness[min(first, 10) :][: len(stretch)]

    clear, middle = stretch.trimmed(), len(stretch) // 2
    start, stop = clear.start - offset, clear.stop - offset
    for frames, outside, inside in (
        (stretch.frames[:middle], bands[: max(start - 2, 0)][::-1], bands[start + 2 : stop]),
        (stretch.frames[middle:], bands[stop + 2 :], bands[start : max(stop - 2, 0)][::-1]),
    ):
        frames["rise"] = frames["shared"] = np.nan
        if len(inside) and outside[:SIDE_FRAMES].any(axis=1).sum() >= SIDE_FRAMES / 2:
            means = np.column_stack([side[:SIDE_FRAMES].mean(axis=0) for side in (outside, inside)])
            levels = np.log(means + np.float32(1e-4) * means.mean())
            peaks = unit((levels - moving_mean(levels, 15)).T)
            frames["rise"] = np.clip(np.sort(levels[:, 1] - levels[:, 0])[BANDS // 20], -3, 1)
            frames["shared"] = peaks[0] @ peaks[1]


def _along(aligner: Aligner, trace: Trace) -> dict[str, Floats]:
    def beside(ticks: int) -> Floats:
        early, late = (
            aligner.white.take(trace.ticks + t, axis=0, mode="clip") for t in (-ticks, ticks)
        )
        return np.asarray(np.vecdot(early + late, trace.theirs) / 2)

    ours, half = aligner.white[trace.ticks], DETAIL_BANDS // 2
    paces = np.gradient(trace.guide) if len(trace) > 1 else np.full(1, PHASES)
    return {
        "cosine": trace.cosines,
        "weight": trace.weights,
        "pitch": trace.pitches.astype(np.float32),
        "tempo": np.asarray(PHASES / paces, np.float32),
        "near": beside(PHASES // 2),
        "far": beside(PHASES),
        "tonal": np.vecdot(detail_pcp(ours), detail_pcp(trace.theirs)),
        "treble": np.vecdot(ours[:, half:], trace.theirs[:, half:]),
    }


def _timing(aligner: Aligner, track: Words, trace: Trace) -> dict[str, Floats]:
    """The gains of a path that keeps the tempo, and of one that wanders, there and beyond.

    A copy keeps its time, however it was stretched. A player's notes come early or late.
    """
    stop, steps = trace.first + len(trace), np.arange(1, NEARBY_FRAMES + 1)
    before = transposed(
        kernels.unpack(track, trace.first - NEARBY_FRAMES, trace.first), -trace.pitches[0]
    )
    after = transposed(kernels.unpack(track, stop, stop + NEARBY_FRAMES), -trace.pitches[-1])
    guide = trace.guide + np.median(trace.ticks - trace.guide)
    pace = (guide[-1] - guide[0]) / (len(guide) - 1) if len(guide) > 1 else PHASES
    guide = np.concatenate([guide[0] - pace * steps[::-1], guide, guide[-1] + pace * steps])
    band = aligner.gains(np.concatenate([before, trace.theirs, after]), guide, TIMING_REACH_TICKS)
    rigid, free = (
        _gains_along(band, kernels.best_path(band, slip_cost, 2 * ENTRY_COST))
        for slip_cost in (1e9, FREE_SLIP_COST)
    )
    own = slice(NEARBY_FRAMES, -NEARBY_FRAMES)
    beyond = np.delete(free - rigid, own).mean()
    strays = np.asarray(trace.ticks - trace.guide, np.float32)
    return {
        "rigid": rigid[own],
        "free": free[own],
        "goes_on": np.full(len(trace), beyond),
        "sway": moving_mean(strays, 11) - moving_mean(strays, 71),
    }


def _gains_along(band: Floats, path: Ints) -> Floats:
    return np.asarray(
        (band[np.arange(len(band)), path] + FRAME_COST) * (path != NOWHERE), np.float32
    )


def _others(aligner: Aligner, trace: Trace) -> dict[str, Floats]:
    """What else is heard. Music holds its notes and plays them again; speech and noise do not."""
    ours, theirs = aligner.frames[trace.ticks], trace.theirs
    rest = unit(ours - np.vecdot(ours, theirs)[:, None] * theirs, floor=0.3)
    repeats = []
    for rows in np.array_split(np.arange(len(trace)), 1 + len(trace) // COMPARED_FRAMES):
        excess = np.zeros((len(rows) + PHRASE_FRAMES,) * 2, np.float32)
        own = ours[rows] @ ours[rows].T - theirs[rows] @ theirs[rows].T
        own[np.abs(rows[:, None] - rows) < PHRASE_FRAMES] = 0
        for lag in range(PHRASE_FRAMES):
            excess[lag:, lag:][: len(rows), : len(rows)] += own / PHRASE_FRAMES
        repeats.append(np.stack([excess.max(axis=1), -excess.min(axis=1)])[:, 2 : len(rows) + 2])
    in_query, in_track = np.hstack(repeats)
    held = np.vecdot(rest, np.roll(rest, 2, axis=0))
    return {"held": held, "query_repeats": in_query, "track_repeats": in_track}
