"""Align two stretches of music in key and time.

A tempo is track seconds per query second. A key is the number of semitones by which the query is
higher, modulo 12. Similarity matrices have a row for each query profile and a column for each
track profile.
"""

from dataclasses import dataclass, replace
from functools import cached_property
from math import inf, log

import numpy as np
from numpy.lib.stride_tricks import sliding_window_view

from shingle.alignment.covers.warping import Costs, best_score
from shingle.arrays import Floats
from shingle.settings import CoverSettings
from shingle.shingler.pcp import CLASSES, REGISTERS, Profiles, lowering, whiten

WIDTH = REGISTERS * CLASSES
WHITENING = 0.5
SIGNATURE_LAGS = (0, 2, 4)
PART_PROFILES = 75
PHRASE_PROFILES = 8
RUNNER_UP_KEY = 0.7  # a key whose signature agrees less than this share of the best is not tried
KEYS = 2  # the likeliest transpositions that are aligned
TEMPOS = (0.73, 0.81, 0.9, 1.0, 1.11, 1.23, 1.37)
PASSAGE_COSTS = Costs(step=0.4, warp=2.5, jump=inf)
CHAIN_COSTS = Costs(step=0.6, warp=2.5, jump=7.0)

_LOWERED = lowering(REGISTERS)
# Row k lists the cells of a flat covariance whose row is class k, by interval above it.
_BY_CLASS = (_LOWERED[:, ::CLASSES, None] * WIDTH + _LOWERED[:, None, :]).reshape(CLASSES, -1)


@dataclass(frozen=True, eq=False)
class Section:
    """Profiles made ready for alignment."""

    changes: Floats  # profiles x 36
    frames: Floats  # the same, whitened
    covariance: Floats
    signature: Floats  # for each pitch class, what sounds with it and soon after it
    tuning_semitones: float
    sounding: int  # profiles that are neither silent nor held

    @classmethod
    def prepare(cls, profiles: Profiles, settings: CoverSettings) -> "Section":
        changes = profiles.changes(settings).reshape(-1, WIDTH)
        sounding = int(changes.any(axis=1).sum())
        frames = whiten(changes, WHITENING)
        covariance = frames.T @ frames / np.float32(max(sounding, 1))
        return cls(
            changes, frames, covariance, _signature(changes), profiles.tuning_semitones, sounding
        )

    @cached_property
    def signatures(self) -> Floats:
        """Of the whole and of its parts: each song of a medley has a key of its own."""
        parts = np.array_split(self.changes, len(self.changes) // PART_PROFILES + 1)
        return np.array([self.signature, *map(_signature, parts if len(parts) > 1 else [])])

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


def align(query: Section, track: Section) -> Alignment:
    agreements = _agreements(query, track)
    keys = np.argsort(-agreements)[:KEYS].tolist()
    matrices = {
        key: similarities(query, track, key)
        for key in keys
        if key == keys[0] or agreements[key] > RUNNER_UP_KEY * agreements[keys[0]]
    }
    score, tempo, key = max(
        (best_score(matrix, tempo, PASSAGE_COSTS), tempo, key)
        for key, matrix in matrices.items()
        for tempo in TEMPOS
    )
    chain_score = best_score(matrices[key], tempo, CHAIN_COSTS)
    return Alignment(key, tempo, float(agreements[key]), score, chain_score)


def control(query: Section, track: Section, found: Alignment) -> Alignment:
    """The scores with the query run backwards or a tritone away, whichever are higher.

    A siren or a vamp matches as well backwards, and a sweep as well a tritone away.
    """
    backwards = similarities(query, track, found.key)[::-1]
    tritone_away = similarities(query, track, (found.key + 6) % CLASSES)
    passage_score, chain_score = max(
        (best_score(wrong, found.tempo, PASSAGE_COSTS), best_score(wrong, found.tempo, CHAIN_COSTS))
        for wrong in (backwards, tritone_away)
    )
    return replace(found, passage_score=passage_score, chain_score=chain_score)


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


def _agreements(query: Section, track: Section) -> Floats:
    """In each key, of the track's signature with the query's or with that of a part of it."""
    by_classes = query.signatures @ track.signature.T
    by_keys = by_classes[:, _LOWERED[:, :CLASSES], np.arange(CLASSES)].sum(axis=2)
    return np.asarray(by_keys.max(axis=0))


def _signature(changes: Floats) -> Floats:
    moments = [changes[lag:].T @ changes[: -lag or None] for lag in SIGNATURE_LAGS]
    signature = np.hstack([moment.ravel()[_BY_CLASS] for moment in moments])
    signature -= signature.mean(axis=0)
    return np.asarray(signature / (np.linalg.norm(signature) + 1e-9))
