"""What Shingle answers. Times are seconds from the start of each file."""

from shingle.results.duplicates import (
    Difference,
    Duplicate,
    DuplicateFile,
    DuplicateGroup,
    Relation,
)
from shingle.results.events import Event
from shingle.results.matches import Finding, Kind, Match, Neighbour, Result, Segment
from shingle.results.scans import RelatedPair, Scan
from shingle.results.tracks import IndexSummary, Label, Removal, Track

__all__ = [
    "Difference",
    "Duplicate",
    "DuplicateFile",
    "DuplicateGroup",
    "Event",
    "Finding",
    "IndexSummary",
    "Kind",
    "Label",
    "Match",
    "Neighbour",
    "RelatedPair",
    "Relation",
    "Removal",
    "Result",
    "Scan",
    "Segment",
    "Track",
]
