"""What one track is to another, and what differs: from their files, or else from stored signs."""

from collections.abc import Iterator
from dataclasses import dataclass
from functools import cached_property
from typing import Literal

import numpy as np

from shingle.arrays import Flags, Words
from shingle.decoding import FileFacts
from shingle.results import Difference, Duplicate, Relation, Segment
from shingle.search.dupes import comparing
from shingle.search.dupes.confirming import MOST, Overlap, Stored, covered, sounding
from shingle.settings import Settings
from shingle.shingler.listening import Listening
from shingle.shingler.windows import moving_mean, runs
from shingle.storage.sameness import SLACK_FRAMES, agreement, lined_up
from shingle.units import FRAME_RATE_HZ

SLACK_SECONDS = SLACK_FRAMES / FRAME_RATE_HZ
SAME_SHIFT_SECONDS = 0.15
GAP_FRAMES = 10  # differences that lie closer together are told as one
WORD_FRAMES = 5
WORD_LIKENESS = 0.75  # of stored frames; encoders from 96 kb/s mostly keep more, and a word less
Proposer = Literal["minhash", "index"]
What = Literal["changed", "extra", "unchecked"]


@dataclass(frozen=True, eq=False)
class Member:
    """A track of a group. `paths` has one for each file."""

    stored: Stored
    paths: list[str]
    is_present: bool
    settings: Settings

    @property
    def path(self) -> str:
        return self.paths[0]

    @property
    def seconds(self) -> float:
        return self.stored.track.seconds

    @cached_property
    def facts(self) -> FileFacts | None:
        """Format 1 did not keep them."""
        if self.stored.track.facts or not self.is_present:
            return self.stored.track.facts
        listening = Listening(self.path, self.settings)
        for _ in listening.samples():
            pass
        return listening.recording.facts

    @cached_property
    def sound(self) -> comparing.Sound:
        return comparing.sound_of(self.path, self.settings)

    def is_as_long_as(self, other: "Member") -> bool:
        return abs(self.seconds - other.seconds) <= SLACK_SECONDS


def related(one: Member, other: Member, shared: Overlap, proposer: Proposer) -> Duplicate:
    """`shared` is what stored frames show of `one` in `other`."""
    main = max(shared.segments, key=lambda part: part.query_end - part.query_start)
    shifts = [part.track_start - part.query_start for part in shared.segments]
    is_as_long, likeness = one.is_as_long_as(other), shared.likeness
    relation: Relation = "edit" if min(shared.coverages) >= MOST else "contained"
    is_straight = relation == "edit" and max(shifts) - min(shifts) <= SAME_SHIFT_SECONDS
    is_in_step = is_as_long and not (is_straight and abs(shifts[0]) > SLACK_SECONDS)
    if one.is_present and other.is_present and (is_in_step or is_straight):
        # A loop's segments may lie on any of its repeats, and files of one length start together.
        seconds = main.query_start, main.query_start if is_in_step else main.track_start
        likeness, differences = _heard(one, other, seconds)
    elif is_in_step and relation == "edit":
        differences = list(_unchecked(one, other))
    else:
        differences = [*_uncovered(one, shared.segments), *_uncovered(other, shared.swapped)]
    return Duplicate(
        one.path, other.path, "encoding" if is_in_step and not differences else relation,
        *shared.coverages, likeness, shared.score, shared.segments, proposer, tuple(differences),
    )  # fmt: skip


def _heard(
    one: Member, other: Member, seconds: tuple[float, float]
) -> tuple[float, list[Difference]]:
    """The likeness of their frames once they are in step, and what differs."""
    delay_frames = comparing.delay_frames((one.path, other.path), seconds, one.settings)
    # Both start where the earlier does, and the other keeps its own frames.
    lead = max(int(np.ceil(delay_frames - 1e-3)), 0)
    ours = comparing.sound_of(one.path, one.settings, delay_frames - lead)
    loudness = np.pad(other.sound.loudness, [(lead, 0), (0, 0)])
    starts = round(lead - delay_frames), lead
    is_changed, only_ours, only_theirs = comparing.changes(ours.loudness, loudness, starts)
    differences = []
    for start, stop in _joined(is_changed):
        # The frames at either end of a run reach outside it.
        alone = [
            2 * only[start:stop].sum() > is_changed[start:stop].sum()
            for only in (only_ours, only_theirs)
        ]
        owner, shift = (other, -lead) if alone[1] else (one, delay_frames - lead)
        what: What = "extra" if any(alone) else "changed"
        differences.append(_difference(what, owner, start + shift, stop + shift))
    return _likeness(ours.signs[lead:], other.stored.signs), differences


def _likeness(ours: Words, theirs: Words) -> float:
    ours, theirs = ours[: len(theirs)], theirs[: len(ours)]
    both = sounding(ours) & sounding(theirs)
    return round(max(float(agreement(ours, theirs).sum() / max(both.sum(), 1)), 0), 3)


def _unchecked(one: Member, other: Member) -> Iterator[Difference]:
    _, ours, theirs = lined_up(one.stored.signs, other.stored.signs)
    likeness = agreement(ours, theirs) + ~(sounding(ours) | sounding(theirs))
    is_unlike = moving_mean(likeness.astype(np.float32), WORD_FRAMES) < WORD_LIKENESS
    for start, stop in _joined(is_unlike):
        yield _difference("unchecked", one, start, stop)


def _uncovered(member: Member, segments: tuple[Segment, ...]) -> Iterator[Difference]:
    signs = member.stored.signs
    is_left = sounding(signs) & ~covered(signs, segments)
    for start, stop in _joined(is_left):
        if stop - start > SLACK_FRAMES:
            yield _difference("extra", member, start, stop)


def _joined(flags: Flags) -> list[list[int]]:
    joined: list[list[int]] = []
    for start, stop in runs(flags):
        if joined and start - joined[-1][1] < GAP_FRAMES:
            joined[-1][1] = stop
        else:
            joined.append([start, stop])
    return joined


def _difference(what: What, member: Member, start: float, stop: float) -> Difference:
    times = (min(max((frame - 0.5) / FRAME_RATE_HZ, 0), member.seconds) for frame in (start, stop))
    return Difference(what, member.path, *(round(time, 1) for time in times))
