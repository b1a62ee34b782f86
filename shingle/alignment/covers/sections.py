"""Align two stretches of music in key and time.

A tempo is track seconds per query second. A key is the number of semitones by which the query is
higher, modulo 12. Similarity matrices have a row for each query profile and a column for each
track profile.
"""

from dataclasses import dataclass
from functools import cached_property
from math import inf, log, sqrt

import numpy as np
from numpy.lib.stride_tricks import sliding_window_view

from shingle.alignment.covers.warping import best_path
from shingle.arrays import Floats
from shingle.settings import CoverSettings
from shingle.shingler.pcp import CLASSES, REGISTERS, Profiles, lowering, whiten

WIDTH = REGISTERS * CLASSES
WHITENING = 0.5
SIGNATURE_LAGS = (0, 2, 4)
PHRASE_PROFILES = 8
RUNNER_UP_KEY = 0.7  # a key whose signature agrees less than this share of the best is not tried
PASSAGE_SHARE = 0.1  # of the best passage's score; a weaker one is not reported

_LOWERED = lowering(REGISTERS)
# Row k lists the cells of a flat covariance whose row is class k, by interval above it.
_BY_CLASS = (_LOWERED[:, ::CLASSES, None] * WIDTH + _LOWERED[:, None, :]).reshape(CLASSES, -1)


@dataclass(frozen=True, eq=False)
class Section:
    """Profiles made ready for alignment."""

    frames: Floats  # profiles x 36, whitened
    covariance: Floats
    signature: Floats  # for each pitch class, what sounds with it and soon after it
    tuning_semitones: float
    sounding: int  # profiles that are neither silent nor held

    @classmethod
    def prepare(cls, profiles: Profiles, settings: CoverSettings) -> "Section":
        changes = profiles.changes(settings).reshape(-1, WIDTH)
        sounding = int(changes.any(axis=1).sum())
        moments = [changes[lag:].T @ changes[: -lag or None] for lag in SIGNATURE_LAGS]
        signature = np.hstack([moment.ravel()[_BY_CLASS] for moment in moments])
        signature -= signature.mean(axis=0)
        signature /= np.linalg.norm(signature) + 1e-9
        frames = whiten(changes, WHITENING)
        covariance = frames.T @ frames / np.float32(max(sounding, 1))
        return cls(frames, covariance, signature, profiles.tuning_semitones, sounding)

    @cached_property
    def traits(self) -> tuple[float, float, float]:
        """How few chords the section has, how slowly they change, and how much it repeats itself.

        Each raises the scores that it reaches by chance.
        """
        energy = np.vdot(self.frames, self.frames)
        concentration = np.vdot(self.covariance, self.covariance) / self.covariance.trace() ** 2
        smoothness = np.vdot(self.frames[1:], self.frames[:-1]) / energy
        phrases = sliding_window_view(self.frames, (PHRASE_PROFILES, WIDTH))
        phrases = np.ascontiguousarray(phrases.reshape(len(phrases), -1))
        starts = np.arange(len(phrases))
        sampled = starts[:: 1 + len(starts) // 48]
        apart = np.abs(sampled[:, None] - starts) >= PHRASE_PROFILES
        echoes = (phrases[sampled] @ phrases.T)[apart] * self.sounding / (PHRASE_PROFILES * energy)
        repetition = np.square(echoes).mean() + 1e-3
        return log(concentration), float(smoothness), log(repetition)


@dataclass(frozen=True)
class Alignment:
    """The best key and tempo of a pair, and its scores there."""

    key: int
    tempo: float
    agreement: float  # of the signatures in this key, from −1 to 1
    passage_score: float  # of the best single passage
    chain_score: float  # of passages in any order of the track, as when the structure differs


@dataclass(frozen=True)
class Passage:
    """Seconds from the start of the query and of the track."""

    query_start: float
    query_end: float
    track_start: float
    track_end: float

    @property
    def tempo(self) -> float:
        return (self.track_end - self.track_start) / (self.query_end - self.query_start)


def align(query: Section, track: Section, settings: CoverSettings) -> Alignment:
    by_classes = query.signature @ track.signature.T
    agreements = by_classes[_LOWERED[:, :CLASSES], np.arange(CLASSES)].sum(axis=1)
    keys = np.argsort(-agreements)[: settings.keys].tolist()
    matrices = {
        key: similarities(query, track, key)
        for key in keys
        if key == keys[0] or agreements[key] > RUNNER_UP_KEY * agreements[keys[0]]
    }
    (score, tempo), key = max((_best_tempo(m, settings), key) for key, m in matrices.items())
    costs = settings.chain_step_cost, settings.warp_cost, settings.jump_cost
    chain_score = best_path(matrices[key], tempo, *costs)[0] / sqrt(tempo)
    return Alignment(key, tempo, float(agreements[key]), score, chain_score)


def is_telling(query: Section, track: Section, found: Alignment, settings: CoverSettings) -> bool:
    """Whether the best passage could show a cover at all.

    A siren or a vamp matches as well backwards, and a sweep as well a tritone away.
    """
    if found.passage_score < settings.min_passage_score:
        return False
    backwards = similarities(query, track, found.key)[::-1]
    tritone_away = similarities(query, track, (found.key + 6) % CLASSES)
    control = max(_passage(m, found.tempo, settings)[0] for m in (backwards, tritone_away))
    return found.passage_score >= settings.min_control_ratio * control


def similarities(query: Section, track: Section, key: int) -> Floats:
    """Products of profiles, in units of their deviation over this pair.

    A profile that resembles much of the other piece, such as its tonic chord, counts for less.
    """
    lowered = _LOWERED[key]
    frames, covariance = query.frames[:, lowered], query.covariance[lowered][:, lowered]
    variance = np.vdot(covariance, track.covariance) + np.float32(1e-4)

    def discounted(own: Floats, other_covariance: Floats) -> Floats:
        commonness = np.einsum("ij,ij->i", own @ other_covariance, own) / variance
        scaled: Floats = own * ((commonness + 0.1) ** -0.4 * variance**-0.25)[:, None]
        return scaled

    return discounted(frames, track.covariance) @ discounted(track.frames, covariance).T


def transposition_semitones(query: Section, track: Section, key: int) -> float:
    """How much higher the query is, from −6 to 6: profiles do not tell octaves apart."""
    return (key + query.tuning_semitones - track.tuning_semitones + 6) % CLASSES - 6


def passages(
    query: Section, track: Section, key: int, settings: CoverSettings, *, track_offset: int = 0
) -> tuple[Passage, ...]:
    """The best passage, then the best of what is left of the query, and so on; in query order.

    `track_offset` is the profile of its track at which the section starts.
    """
    similarity = similarities(query, track, key)
    found = []
    needed = 0.0
    spans = [(0, len(similarity))]
    while spans:
        start, stop = spans.pop()
        score, tempo = _best_tempo(similarity[start:stop], settings)
        if score <= needed:
            continue
        needed = needed or max(settings.min_passage_score, PASSAGE_SHARE * score)
        _, row, column = _passage(similarity[start:stop], tempo, settings)
        before = similarity[start : start + row + 1, : column + 1]
        _, rows, columns = _passage(before[::-1, ::-1], tempo, settings)
        first, end, track_end = start + row - rows, start + row + 1, track_offset + column + 1
        edges = first, end, track_end - columns - 1, track_end
        found.append(Passage(*(round(edge * settings.profile_seconds, 3) for edge in edges)))
        spans += [(start, first), (end, stop)]
    return tuple(sorted(found, key=lambda passage: passage.query_start))


def _best_tempo(similarity: Floats, settings: CoverSettings) -> tuple[float, float]:
    """The best passage's score and tempo."""
    return max((_passage(similarity, tempo, settings)[0], tempo) for tempo in settings.tempos)


def _passage(similarity: Floats, tempo: float, settings: CoverSettings) -> tuple[float, int, int]:
    score, row, column = best_path(
        np.ascontiguousarray(similarity), tempo, settings.step_cost, settings.warp_cost, inf
    )
    # Resampling the query changes the number of steps; this makes the score the same either way.
    return score / sqrt(tempo), row, column
