"""Find the audio that a query shares with tracks, a window at a time."""

from collections import Counter, defaultdict
from collections.abc import Callable, Iterator, Sequence
from dataclasses import replace
from functools import partial
from math import ceil, log1p
from typing import NamedTuple

import numpy as np

from shingle.alignment.copies import scrutiny
from shingle.alignment.copies.aligner import CLEAR_STRENGTH, Aligner, Line, Trace
from shingle.alignment.copies.following import RIVALS
from shingle.alignment.copies.stretches import Proof, Stretch, extend
from shingle.arrays import Words
from shingle.results import Finding
from shingle.retrieval.sweeps import CASCADES, Sweep
from shingle.search.snapshot import Snapshot
from shingle.search.sweeping import WindowSearch, lines_of
from shingle.settings import Options
from shingle.shingler.readings import Hearing, Hiding
from shingle.units import PHASES
from shingle.verdict import copies as verdict
from shingle.verdict.chance import Exposure, false_alarm_chance

WEIGHED_TRACKS = 4  # of the faint ones, for every 10 s of a window
POOLED_GAIN = 1.2  # two true repeats give 1.4; the best of chance ones adds a little too
RERANKED_TRACKS = 3  # likewise; the others count as ordinary ones
DOUBT = 100  # a stretch is kept for the verdict if it misses the accepted risk by less than this


class _Weighed(NamedTuple):
    proof: Proof  # before reranking
    hiding: Hiding
    aligner: Aligner
    trace: Trace


class Matcher:
    """Takes the windows of one query in order, and gathers stretches by track."""

    def __init__(self, snapshot: Snapshot, options: Options, sweeps: Sequence[Sweep] = ()) -> None:
        self.snapshot, self._options = snapshot, options
        self._sweeps = sweeps or CASCADES[options.mode]
        self._counts: Counter[int] = Counter()
        self.proofs: dict[int, Proof] = {}  # the best of each track
        self.stretches: dict[int, list[Stretch]] = defaultdict(list)  # in the whole query's frames

    def add(self, hearing: Hearing) -> None:
        self.prepare(hearing)()

    def prepare(self, hearing: Hearing) -> Callable[[], None]:
        """Do what depends on no other window, in any thread. Returns the rest of `add`."""
        search = WindowSearch(self.snapshot, hearing, exact=self._options.search == "exact")
        for sweep in self._sweeps:
            if self.snapshot.settings.warped_probes or not sweep.is_warped:
                search.sweep(sweep)
        return partial(self._finish, hearing, search)

    def _finish(self, hearing: Hearing, search: WindowSearch) -> None:
        # The sweeps may have filled the places of rivals with a loop's other repeats.
        for track, line in self._unfinished(hearing):
            search.follow(Hiding(), track, line, rivals=2 * RIVALS)
        self._counts.update(search.counts)
        if not self.proofs:
            self._follow_nearest(search)
        shares = max(len(hearing.core) / 100, 1)
        weighed = sorted(
            (
                (_weigh(search, hearing, track, self.snapshot.signs(track)), track)
                for track in self._leaders(search, shares)
            ),
            key=lambda row: row[0][0].proof,
        )
        for rank, (found, track) in enumerate(weighed):
            self._keep(hearing, track, found, is_reranked=rank < RERANKED_TRACKS * shares**0.5)

    def findings(self, exposure: Exposure) -> dict[int, Finding]:
        carried = {
            track: min(own.proof for own in found) for track, found in self.stretches.items()
        }
        return {
            track: verdict.judge(
                self.stretches.get(track, ()), proof, exposure,
                track_frames=len(self.snapshot.signs(track)), shingles=self._counts[track],
            )
            for track, proof in (carried | self.proofs).items()
        }  # fmt: skip

    def _unfinished(self, hearing: Hearing) -> Iterator[tuple[int, Line]]:
        """The lines of earlier windows that reach into this one."""
        for track, stretches in self.stretches.items():
            for stretch in stretches:
                if stretch.stop > hearing.offset + hearing.core.start and 0.7 < stretch.tempo < 1.4:
                    frame = max(stretch.stop - 30, stretch.start, hearing.offset)
                    last = stretch.frames[frame - stretch.start]
                    place, tempo, pitch = (
                        stretch.at(frame),
                        float(last["tempo"]),
                        float(last["pitch"]),
                    )
                    tick = PHASES * (frame - hearing.offset + (round(place) - place) / tempo)
                    yield track, Line(max(round(place), 0), tick, tempo, pitch)

    def _follow_nearest(self, search: WindowSearch) -> None:
        """Align the tracks with the highest counts however faint, so that each has a real score."""
        traced = {track for heard in search.heard.values() for track in heard.traces}
        nearest = [track for track, _ in search.counts.most_common(self._options.nearest)]
        self.snapshot.expect("signs", nearest)
        for track in nearest:
            for found in search.candidates if track not in traced else ():
                own = found[found.track == track]
                for _, line in lines_of(own[np.argsort(own.distance, kind="stable")[:1]]):
                    search.follow(Hiding(), track, line, floor=-np.inf)

    def _leaders(self, search: WindowSearch, shares: float) -> list[int]:
        """The tracks whose traces are worth weighing."""
        strengths: dict[int, float] = defaultdict(lambda: -np.inf)
        for track, traces in (
            row for heard in search.heard.values() for row in heard.traces.items()
        ):
            strengths[track] = max(strengths[track], *(trace.strength for trace in traces))
        count = max(WEIGHED_TRACKS * shares, self._options.nearest)
        return [
            track
            for rank, (track, strength) in enumerate(
                sorted(strengths.items(), key=lambda row: -row[1])
            )
            if rank < count or strength >= CLEAR_STRENGTH or track in self.stretches
        ]

    def _keep(
        self, hearing: Hearing, track: int, found: list[_Weighed], *, is_reranked: bool
    ) -> None:
        """Take the hubs out of the track's proofs, and keep its stretches if any might pass."""
        snapshot, best, signs = self.snapshot, found[0], self.snapshot.signs(track)
        pairs = verdict.pairs(0, snapshot.seconds)
        doubtful = DOUBT * snapshot.exposure(0, self._options).false_alarm_rate
        is_hopeless = false_alarm_chance(best.proof.log_pair_rate, pairs) > 5 * doubtful
        is_reranked = is_reranked and (self._options.nearest > 0 or not is_hopeless)
        sides = scrutiny.sides(best.aligner, signs, best.trace) if is_reranked else ()
        after, hubness = snapshot.passage_references.rerank(
            best.proof.evidence["strength"], sides, self._options.rerank
        )
        factor = after / best.proof.distance
        proofs = [
            verdict.proof_of(own.proof.evidence | {"hubness": hubness}, factor) for own in found
        ]
        self.proofs[track] = min(self.proofs.get(track, Proof()), proofs[0])
        risk = false_alarm_chance(proofs[0].log_pair_rate, pairs)
        if track in self.stretches or risk <= doubtful:
            frames, stretches = range(hearing.offset, hearing.offset + len(hearing.bands)), []
            for own, proof in zip(found, proofs, strict=True):
                stretch = scrutiny.stretch_of(own.aligner, signs, own.trace, own.hiding, frames)
                scrutiny.note_surroundings(stretch, hearing.bands, hearing.offset)
                stretches.append(replace(stretch, proof=proof))
            extend(self.stretches[track], stretches, hearing.offset)


def _weigh(search: WindowSearch, hearing: Hearing, track: int, signs: Words) -> list[_Weighed]:
    """The track's traces and their echoes, best first."""
    weighed = []
    for hiding, heard in search.heard.items():
        traces = heard.traces.get(track, [])
        if hiding.looped and (loop := hearing.loop):  # its periods are all one, and prove it once
            traces = [trace.best_rows(ceil(1.2 * loop.period_ticks / PHASES)) for trace in traces]
        traces = sorted(traces, key=lambda trace: -trace.strength)
        for trace in traces:
            echoes = scrutiny.echoes(heard.aligner, trace) if trace is traces[0] else []
            evidence = scrutiny.agreement(heard.aligner, signs, [trace, *echoes])
            if echoes and evidence["strength"] < POOLED_GAIN * trace.strength:
                evidence = scrutiny.agreement(heard.aligner, signs, [trace])
                echoes = [echo for echo in echoes if 2 * echo.strength > trace.strength]
            is_warped = trace.is_warped or (hiding.tempo, hiding.pitch) != (1, 0)
            counted = {"count": log1p(search.counts[track]), "warped": float(is_warped)}
            read = {"unmasked": float(hiding.masked), "folded": float(hiding.looped)}
            proof = verdict.proof_of(evidence | counted | read)
            weighed += [_Weighed(proof, hiding, heard.aligner, play) for play in (trace, *echoes)]
    return sorted(weighed, key=lambda own: own.proof)
