"""Narrow one window of a query down to traces, in steps that each cost more and pass fewer."""

from collections import Counter
from collections.abc import Iterator

import numpy as np

from shingle.alignment.copies.aligner import Aligner, Line
from shingle.alignment.copies.following import LINE_FLOOR, RIVALS, Heard
from shingle.arrays import Flags, Ints
from shingle.retrieval.candidates import Candidates, count_shingles, distinct, most_voted
from shingle.retrieval.scanning import BLOCK_FRAMES
from shingle.retrieval.sweeps import CLEAN_LIKENESS, PITCHES, Sweep
from shingle.search.snapshot import Snapshot
from shingle.shingler.readings import Hearing, Hiding
from shingle.shingler.track import sounding_centres
from shingle.shingler.windows import moving_mean
from shingle.storage.records import LFCC
from shingle.units import PHASES, SHINGLE_FRAMES

SCREEN_FLOOR = 3.8  # deviations; it only saves work
EXPLAINING_STRENGTH = 15.0
SCANNED_SECONDS = 25 * 3600  # of the catalogue; this bounds the cost of a scan
SCANNED_TRIES = 3  # for each block of the query


class WindowSearch:
    def __init__(self, snapshot: Snapshot, hearing: Hearing, *, exact: bool) -> None:
        self._snapshot, self._hearing = snapshot, hearing
        self._finder = snapshot.finder(LFCC, exact=exact)
        self._likeness = np.zeros(len(hearing.bands), np.float32)  # of the best track in each frame
        self._explainers = np.full(len(hearing.bands), -1)  # that track, where it is nearly alone
        self.heard: dict[Hiding, Heard] = {}
        self.candidates: list[Candidates] = []  # of each sweep of the plain reading
        self.counts: Counter[int] = Counter()

    def sweep(self, sweep: Sweep) -> None:
        is_open = self._open_frames(sweep.skips_likeness)
        if not (is_open.any() or sweep.rechecks_every):
            return
        bands = self._hearing.reading(sweep.hiding)[:, 0]
        centres = sounding_centres(bands, range(len(bands)), sweep.step_frames)
        sources = sweep.hiding.query_frames(PHASES * centres, len(is_open)).astype(np.int64)
        is_chosen, core = is_open[sources], self._hearing.core
        if sweep.rechecks_every:
            inside = np.flatnonzero((core.start <= sources) & (sources < core.stop))
            is_chosen[inside[:: sweep.rechecks_every]] = True
        centres = centres[is_chosen]
        if sweep.hiding.looped and (loop := self._hearing.loop):  # one period says it all
            centres = centres[len(centres) // 2 :][: int(loop.period_ticks / PHASES) + 1]
        if not len(centres):
            return
        found = self._finder.find(bands, centres, sweep)
        self.counts |= Counter(count_shingles(found))
        if sweep.hiding == Hiding():
            self.candidates.append(found)
            found = found[found.track != self._explainers[found.query_frame]]
        frames = max(len(centres) * sweep.step_frames, 100 / (sweep.rechecks_every or 1))
        if len(found):
            limit, x_thresh = int(sweep.screened_per_frame * frames), self._finder.gate.x_thresh
            found = most_voted(found, x_thresh=x_thresh, limit=limit, min_votes=sweep.min_votes)
        if len(found):
            tries = sweep.tries_per_frame * frames
            for track, line in self._screened(sweep.hiding, found):
                tries -= self.follow(sweep.hiding, track, line) < EXPLAINING_STRENGTH
                if tries < 0:
                    break
        if sweep.scans:
            for track, line in self._scanned(sweep):
                self.follow(sweep.hiding, track, line)

    def follow(
        self,
        hiding: Hiding,
        track: int,
        line: Line,
        *,
        floor: float = LINE_FLOOR,
        rivals: int = RIVALS,
    ) -> float:
        """Fit a line and keep its traces. Returns their strength, or infinity if they are known."""
        signs = self._snapshot.signs(track)
        found, traces = self._heard(hiding).follow(track, signs, line, floor, rivals)
        for trace in traces:
            if trace.strength >= EXPLAINING_STRENGTH:
                likeness = moving_mean(trace.cosines, 51) / (moving_mean(trace.weights, 51) + 1e-3)
                times = hiding.query_frames(trace.ticks, len(self._likeness))
                order, frames = np.argsort(times), np.arange(len(self._likeness))
                spread = np.interp(frames, times[order], likeness[order], left=0, right=0)
                self._explainers[spread > np.maximum(self._likeness, CLEAN_LIKENESS)] = track
                np.maximum(self._likeness, spread, out=self._likeness)
        return found

    def _heard(self, hiding: Hiding) -> Heard:
        if hiding not in self.heard:
            bands, trust = self._hearing.reading(hiding), self._hearing.trust(hiding)
            self.heard[hiding] = Heard(Aligner.of_bands(bands, trust))
        return self.heard[hiding]

    def _open_frames(self, likeness: float) -> Flags:
        """Those of the core whose shingle is mostly sound that no track explains."""
        core, is_open = self._hearing.core, np.zeros(len(self._likeness), np.bool_)
        unexplained = (self._likeness < likeness) & self._hearing.bands.any(axis=1)
        shares = moving_mean(unexplained.astype(np.float32), SHINGLE_FRAMES + 1)
        is_open[core.start : core.stop] = shares[core.start : core.stop] > 0.6
        return is_open

    def _screened(self, hiding: Hiding, found: Candidates) -> Iterator[tuple[int, Line]]:
        """The candidates whose signs agree with the track's, best first."""
        aligner, numbers = (
            self._heard(hiding).aligner,
            np.flatnonzero(np.bincount(found.pitch_number)),
        )
        query = np.zeros((len(PITCHES), *aligner.signs(PITCHES[numbers[0]]).shape), np.uint64)
        for number in numbers:
            query[number] = aligner.signs(PITCHES[number])
        scores = self._snapshot.screen(query, found)
        passed = np.flatnonzero(scores >= SCREEN_FLOOR)
        best = distinct(found[passed[np.argsort(-scores[passed], kind="stable")]])
        self._snapshot.expect("signs", best.track.tolist())
        return lines_of(best)

    def _scanned(self, sweep: Sweep) -> Iterator[tuple[int, Line]]:
        """The best offsets of the tracks that lead in counts, for what is still unexplained."""
        snapshot, is_open = self._snapshot, self._open_frames(sweep.skips_likeness)
        if not (is_open.any() and self.counts):
            return
        room = round(SCANNED_SECONDS / max(snapshot.seconds, 1) * snapshot.tracks)
        leaders = sorted(self.counts, key=lambda track: (-self.counts[track], track))
        del leaders[max(room, 1) :]
        first, last = np.flatnonzero(is_open)[[0, -1]].tolist()
        first = max(min(first, last - 4 * BLOCK_FRAMES), 0)
        signs = self._heard(sweep.hiding).aligner.blurred_signs()[first : last + BLOCK_FRAMES // 2]
        found: Ints = snapshot.scan(signs, np.array(leaders, np.int64))
        best = np.argsort(-found[:, :, 0].T, kind="stable")[:, :SCANNED_TRIES]
        snapshot.expect("signs", [leaders[row] for row in best.flat])
        for block, rows in enumerate(best.tolist()):
            for row in rows:
                back = min(block, 1) * BLOCK_FRAMES  # the middle of the blocks that agreed
                frame, place = first + block * BLOCK_FRAMES - back, int(found[row, block, 1]) - back
                if found[row, block, 0]:
                    yield (
                        leaders[row],
                        Line(max(place, 0), PHASES * (frame - min(place, 0)), 1.0, 0.0),
                    )


def lines_of(found: Candidates) -> Iterator[tuple[int, Line]]:
    columns = found.track, found.query_frame, found.track_frame, found.tempo, found.pitch_number
    for track, ours, theirs, tempo, pitch in zip(*map(np.ndarray.tolist, columns), strict=True):
        yield track, Line(theirs, PHASES * ours, tempo, PITCHES[pitch])
