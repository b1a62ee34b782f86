"""From a query's stretches to verdicts: copy, remix, another performance, or nothing."""

from collections.abc import Callable, Iterator
from dataclasses import dataclass, replace
from functools import partial
from itertools import pairwise
from math import exp, expm1
from statistics import median

import numpy as np

from shingle.alignment.copies.kernels import Words
from shingle.alignment.copies.lines import sample
from shingle.alignment.copies.stretches import BEYOND_DOUBT, Stretch, disjoint
from shingle.results import Finding, Kind, Segment
from shingle.shingler.details import transposed
from shingle.units import FRAME_RATE_HZ

# Unrelated queries reach a score s at a rate of exp((TAIL_SCORE − s) / TAIL_SCALE) for each second
# of query and hour of catalogue. docs/method.md says how this was measured.
TAIL_SCORE = 4.5
TAIL_SCALE = 0.62
MIN_CATALOGUE_HOURS = 10  # a smaller one is no safer: each of its tracks is searched harder
UNWARPED_SHARE = 0.05  # of chance matches, those that have neither tempo nor pitch changed
TEMPO_RANGE = 0.72, 1.4

FAINT = 5.0  # the least strength of a piece that a proven one bears out
BRIDGED_FRAMES = 60
REPEAT_GAP_FRAMES = 3000  # a song's length; hours of a query would hold a chance repeat
RIGID_SHARE = 0.93
STEADY_SHARE = 0.975
LONG_GAIN = 60.0
DOUBTFUL_SCORE = 16.0
RIGID_SLACK = 1.5  # the gain that a wandering path finds in noise alone
TEMPO_SPREAD = 1.03
NEAR_LINE_FRAMES = 20
RIVAL_RIGIDITY = 0.02
CLEAN_LIKENESS = 0.52  # nothing else is heard; two performances on one piano stay below this
STOCK_LIKENESS = 0.13
LOOP_FRAMES = 130
SAMPLE_FRAMES = 300
OUTSIDE_FRAMES = 70  # less than this may just be where noise drowns the track
LAYERED_CONTINUITY = -0.4
RECURRING_CONTINUITY = -1.3  # a passage that comes again needs less proof of being a sample
COMPARED_FRAMES = 300
SAME_AUDIO_COSINE = 0.07


@dataclass(frozen=True)
class Exposure:
    """How many opportunities a search gave to chance, and the risk that is accepted."""

    query_seconds: float
    catalogue_seconds: float
    catalogue_tracks: int
    false_alarm_rate: float
    judged_seconds: float = 10  # a shorter query is judged as one of this length

    def chance(self, stretch: Stretch) -> float:
        """That unrelated music would give the query a stretch this good."""
        hours = max(self.catalogue_seconds / 3600, MIN_CATALOGUE_HOURS)
        tries = hours * max(self.query_seconds, self.judged_seconds)
        if abs(stretch.tempo - 1) <= 0.007 and abs(stretch.pitch) <= 0.15:
            tries *= UNWARPED_SHARE
        return -expm1(-tries * exp((TAIL_SCORE - stretch.score) / TAIL_SCALE))

    def admits(self, stretch: Stretch) -> bool:
        """Refinement can stray past the tempos that are searched, where chance has more room."""
        plausible = TEMPO_RANGE[0] < stretch.tempo < TEMPO_RANGE[1] or stretch.score > BEYOND_DOUBT
        return plausible and self.chance(stretch) <= self.false_alarm_rate


def timeline(stretches: list[Stretch], exposure: Exposure) -> list[Stretch]:
    """A track's proven stretches in the order of the query; empty if the track is not proven."""
    pieces = disjoint(stretches)
    proven = [piece for piece in pieces if exposure.admits(piece)]
    if not proven:
        return []
    line: list[Stretch] = []
    for piece in sorted(pieces, key=lambda piece: piece.start):
        if piece in proven or any(_is_borne_out(piece, other) for other in proven):
            joined = line and line[-1].joined(piece, max_gap_frames=BRIDGED_FRAMES)
            line[-1:] = [joined] if joined else [*line[-1:], piece]
    return [stretch.trimmed() for stretch in line]


def _is_borne_out(piece: Stretch, proven: Stretch) -> bool:
    """Whether a faint piece lies on the proven one's line, or soon repeats it with its warp."""
    middle = piece.start + len(piece) / 2
    alike = abs(piece.tempo / proven.tempo - 1) < 0.02 and abs(piece.pitch - proven.pitch) < 0.3
    near = proven.start - REPEAT_GAP_FRAMES < middle < proven.stop + REPEAT_GAP_FRAMES
    repeats = alike and near and proven.track_start < piece.at(middle) < proven.at(proven.stop)
    audible = piece.strength > FAINT and 3 * piece.likeness > proven.likeness
    return audible and (repeats or proven.meets(middle, piece.at(middle), piece.pitch))


class Judge:
    """Names the kind of each match, which can depend on what the other matches explain."""

    def __init__(
        self,
        stretches: dict[int, list[Stretch]],
        load_signs: Callable[[int], Words],
        exposure: Exposure,
    ) -> None:
        self._best = {
            track: max(found, key=lambda s: s.score) for track, found in stretches.items()
        }
        lines = {track: timeline(found, exposure) for track, found in stretches.items()}
        self._lines = {track: line for track, line in lines.items() if line}
        self._main = {track: max(line, key=lambda s: s.gain) for track, line in self._lines.items()}
        self._load_signs = load_signs
        self._exposure = exposure

    def finding(self, track: int, *, shingles: int) -> Finding:
        line = self._lines.get(track, [])
        best = max([self._best[track], *line], key=lambda stretch: stretch.score)
        # Of the likeness, the share that the hub penalty leaves standing.
        kept = max(best.score, 0) / max(best.score + best.scrutiny.hub_penalty, 1)
        kind = self._kind(track) if line else "unrelated"
        return Finding(
            kind=kind,
            score=best.score,
            segments=tuple(
                replace(self._segment(stretch, track), kind=kind)
                for stretch in line
                if kind != "unrelated"
            ),
            shingles=shingles,
            distance=2 - 2 * best.likeness,
            reranked_distance=2 - 2 * best.likeness * kept,
            false_alarm_chance=min(map(self._exposure.chance, [best, *line])),
        )

    def _kind(self, track: int) -> Kind:
        line, main = self._lines[track], self._main[track]
        if _wanders(line):
            return "cover"
        if main.score < DOUBTFUL_SCORE and any(
            map(partial(_is_played_in, main), self._lines.values())
        ):
            return "unrelated"
        sampled = _is_sampled(line, self._exposure.query_seconds * FRAME_RATE_HZ)
        kind: Kind = "remix" if sampled else "copy"
        for other, theirs in self._rivals(track) if main.likeness < CLEAN_LIKENESS else ():
            if self._cosine(track, main, other, theirs) < SAME_AUDIO_COSINE:
                # Another source at the same time: a mashup, unless that one is barely there.
                kind = "remix" if 2 * theirs.likeness > main.likeness else kind
            elif _is_outplayed(main, theirs):
                return "cover"
            elif theirs.likeness > 2 * main.likeness:
                # The query is that track, and this one is a part of it: a stem, or a stock loop.
                if main.likeness < STOCK_LIKENESS:
                    return "unrelated"
                kind = "remix"
        return kind

    def _rivals(self, track: int) -> Iterator[tuple[int, Stretch]]:
        """The other tracks' stretches that share audio with half of this track's main one."""
        main = self._main[track]
        for other, line in self._lines.items():
            theirs = max(line, key=lambda stretch: len(main.overlap(stretch)))
            if other != track and 2 * len(main.overlap(theirs)) >= len(main) and not _wanders(line):
                yield other, theirs

    def _cosine(self, track: int, ours: Stretch, other: int, theirs: Stretch) -> float:
        """How alike two tracks are where the query follows both."""
        frames = np.array(ours.overlap(theirs)[:COMPARED_FRAMES])
        one, two = (
            sample(self._load_signs(owner), part.track_start + part.tempo * (frames - part.start))
            for owner, part in ((track, ours), (other, theirs))
        )
        return float(np.vecdot(one, transposed(two, ours.pitch - theirs.pitch)).mean())

    def _segment(self, stretch: Stretch, track: int) -> Segment:
        """A frame stands for half a step either side of its centre."""
        track_frames = len(self._load_signs(track)) - 1
        start = max(stretch.start - 0.5, 0, stretch.start - stretch.track_start / stretch.tempo)
        stop = min(
            stretch.stop - 0.5,
            self._exposure.query_seconds * FRAME_RATE_HZ,
            stretch.start + (track_frames - stretch.track_start) / stretch.tempo,
        )
        frames = np.array([start, stop, stretch.at(start), stretch.at(stop)])
        query_start, query_end, track_start, track_end = frames / FRAME_RATE_HZ
        return Segment(query_start, query_end, track_start, track_end, stretch.tempo, stretch.pitch)


def _is_sampled(line: list[Stretch], query_frames: float) -> bool:
    """Whether short pieces are strung together, or laid over something that runs on."""
    lengths = [len(stretch) for stretch in line]
    abutting = sum(later.start - earlier.stop < 10 for earlier, later in pairwise(line))
    if abutting >= 2 and median(lengths) <= LOOP_FRAMES and 2 * max(lengths) < sum(lengths):
        return True
    beneath = [value for stretch in line if (value := stretch.scrutiny.continuity) is not None]
    alone = min(stretch.likeness for stretch in line) >= CLEAN_LIKENESS
    alone |= query_frames - sum(lengths) < OUTSIDE_FRAMES
    if alone or not beneath or median(lengths) > SAMPLE_FRAMES:
        return False
    first = line[0]
    recurs = any(abs(other.track_start - first.track_start) < len(first) for other in line[1:])
    return median(beneath) > (RECURRING_CONTINUITY if recurs else LAYERED_CONTINUITY)


def _wanders(line: list[Stretch]) -> bool:
    """Whether the timing is another performance's. Audio that is nearly identical never is."""
    main = max(line, key=lambda stretch: stretch.gain)
    tempos = [stretch.tempo for stretch in line]
    slips = sum(abs(a.at(b.start) - b.track_start) < NEAR_LINE_FRAMES for a, b in pairwise(line))
    # Pieces at several tempos, or that keep slipping off one line, leave noise no excuse.
    if max(tempos) > TEMPO_SPREAD * min(tempos) or slips >= 2:
        judged, slack = line, 0.0
    else:
        judged, slack = [main], RIGID_SLACK * np.clip(1 - main.scrutiny.hub_penalty / 4.5, 0, 1)
    rigid = sum(stretch.scrutiny.rigid_gain for stretch in judged)
    free = sum(stretch.scrutiny.free_gain for stretch in judged)
    # Over a long, clear stretch of held notes noise gains nothing, and a steady player little.
    if free > LONG_GAIN and main.likeness > 0.25 and main.scrutiny.trust < 0.95:
        share, slack = STEADY_SHARE, 0.0
    else:
        share = RIGID_SHARE
    return bool(rigid + slack < share * free) and main.likeness < CLEAN_LIKENESS


def _is_played_in(ours: Stretch, line: list[Stretch]) -> bool:
    """Whether these very notes belong to another piece, of which the query is a performance."""
    closer = (theirs for theirs in line if theirs.likeness > ours.likeness)
    return any(2 * len(ours.overlap(theirs)) > len(ours) for theirs in closer) and _wanders(line)


def _is_outplayed(ours: Stretch, theirs: Stretch) -> bool:
    """A very steady performer can pass for a copy, until the true source keeps better time."""
    rigidity = [s.scrutiny.rigid_gain / max(s.scrutiny.free_gain, 1) for s in (ours, theirs)]
    closer = theirs.likeness > ours.likeness and rigidity[1] - rigidity[0] >= RIVAL_RIGIDITY
    return closer and ours.strength > 40
