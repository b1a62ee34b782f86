"""Find which tracks an audio file copies, remixes or covers, where, and how it was altered.

Names load on first use, so that the command line starts without NumPy.
"""

from importlib import import_module
from typing import TYPE_CHECKING

from shingle.errors import AudioError, CatalogueError, ShingleError
from shingle.results import (
    Duplicate,
    DuplicateGroup,
    Event,
    IndexSummary,
    Label,
    Match,
    Neighbour,
    Removal,
    Result,
    Segment,
    Track,
)
from shingle.settings import Settings

if TYPE_CHECKING:
    from shingle.catalogue import Catalogue, compare
    from shingle.decoding import Samples
    from shingle.shingler.listening import shingle_blocks

__all__ = [
    "AudioError",
    "Catalogue",
    "CatalogueError",
    "Duplicate",
    "DuplicateGroup",
    "Event",
    "IndexSummary",
    "Label",
    "Match",
    "Neighbour",
    "Removal",
    "Result",
    "Samples",
    "Segment",
    "Settings",
    "ShingleError",
    "Track",
    "compare",
    "shingle_blocks",
]

_HOMES = {
    "Catalogue": "catalogue",
    "compare": "catalogue",
    "Samples": "decoding",
    "shingle_blocks": "shingler.listening",
}


def __getattr__(name: str) -> object:
    if name not in _HOMES:
        raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
    return getattr(import_module(f"{__name__}.{_HOMES[name]}"), name)
