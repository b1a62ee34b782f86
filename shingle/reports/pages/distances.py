"""Shingle distances between two excerpts, in the spaces that the background models describe.

A match's own `distance` comes from alignment, on another scale than `x_thresh`. These do not.
"""

from dataclasses import replace

import numpy as np

from shingle.arrays import Floats
from shingle.results import Segment
from shingle.settings import CoverSettings, Settings
from shingle.shingler.lfcc import cepstra_of, cepstral_input, relief_of
from shingle.shingler.pcp import CLASSES, Profiles, log_pcp, pitch_classes
from shingle.shingler.pcp_shingles import query_shingles, track_shingles
from shingle.shingler.shingles import shingles, unit
from shingle.shingler.track import sounding_centres


def between(query: Floats, track: Floats, segment: Segment, settings: Settings) -> Floats:
    """Query shingles × track shingles, from band magnitudes, with the segment's warp undone.

    If the segment is reversed, `track` has been turned round already.
    """
    is_cover = segment.kind == "cover"
    if is_cover and settings.aligned:
        ours, theirs = _cover_shingles(query, track, segment, settings.covers)
    else:
        ours = _shingles(query, settings, abs(segment.tempo), segment.pitch, is_cover=is_cover)
        theirs = _shingles(track, settings, 1, 0, is_cover=is_cover)
    return np.asarray(np.clip(2 - 2 * ours @ theirs.T, 0, 4))


def _shingles(
    bands: Floats, settings: Settings, tempo: float, pitch: float, *, is_cover: bool
) -> Floats:
    centres = sounding_centres(bands, range(len(bands)), 1)
    if is_cover:
        frames, terms = log_pcp(bands), 0
    else:
        spectra = cepstral_input(bands, relief_of(bands), settings)
        frames, terms = cepstra_of(spectra, settings, (pitch,)), settings.temporal_terms
    vectors = shingles(
        frames, centres, tempo=tempo, terms=terms, standardised=settings.standardised
    )
    return unit(vectors[:, 0])


def _cover_shingles(
    query: Floats, track: Floats, segment: Segment, settings: CoverSettings
) -> tuple[Floats, Floats]:
    ours, theirs = (
        Profiles.from_pitch_classes(pitch_classes(bands, settings), settings)
        for bands in (query, track)
    )
    dense = replace(settings, index_step_profiles=1)
    vectors, (keys, _, _) = query_shingles(ours, dense, (abs(segment.tempo),))
    key = round(segment.pitch - ours.tuning_semitones + theirs.tuning_semitones) % CLASSES
    return vectors[keys == key], track_shingles(theirs, dense)[0]
