"""What Shingle answers. Times are seconds from the start of each file."""

from shingle.results.duplicates import Duplicate, DuplicateGroup, Relation
from shingle.results.events import Event
from shingle.results.matches import Finding, Kind, Match, Neighbour, Result, Segment
from shingle.results.tracks import IndexSummary, Label, Removal, Track

__all__ = [
    "Duplicate",
    "DuplicateGroup",
    "Event",
    "Finding",
    "IndexSummary",
    "Kind",
    "Label",
    "Match",
    "Neighbour",
    "Relation",
    "Removal",
    "Result",
    "Segment",
    "Track",
]
