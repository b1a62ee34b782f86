"""Find which tracks an audio file copies, remixes or covers, where, and how it was altered.

Names load on first use, so that the command line starts quickly, and handles Ctrl-C at once.
"""

from importlib import import_module

__version__ = "0.2.0"

TYPE_CHECKING = False  # importing `typing` would widen the moment in which Ctrl-C is unhandled
if TYPE_CHECKING:
    from shingle.catalogue import Catalogue, compare
    from shingle.decoding import Samples
    from shingle.errors import AudioError, CatalogueError, LabelError, ShingleError
    from shingle.results import (
        Difference,
        Duplicate,
        DuplicateFile,
        DuplicateGroup,
        Event,
        IndexSummary,
        Label,
        Match,
        Neighbour,
        RelatedPair,
        Removal,
        Result,
        Scan,
        Segment,
        Track,
    )
    from shingle.settings import Settings
    from shingle.shingler.listening import shingle_blocks

__all__ = [
    "AudioError",
    "Catalogue",
    "CatalogueError",
    "Difference",
    "Duplicate",
    "DuplicateFile",
    "DuplicateGroup",
    "Event",
    "IndexSummary",
    "Label",
    "LabelError",
    "Match",
    "Neighbour",
    "RelatedPair",
    "Removal",
    "Result",
    "Samples",
    "Scan",
    "Segment",
    "Settings",
    "ShingleError",
    "Track",
    "compare",
    "shingle_blocks",
]

_HOMES = {
    **dict.fromkeys(__all__, "results"),
    **dict.fromkeys(["AudioError", "CatalogueError", "LabelError", "ShingleError"], "errors"),
    **dict.fromkeys(["Catalogue", "compare"], "catalogue"),
    "Samples": "decoding",
    "Settings": "settings",
    "shingle_blocks": "shingler.listening",
}


def __getattr__(name: str) -> object:
    if name not in _HOMES:
        raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
    return getattr(import_module(f"{__name__}.{_HOMES[name]}"), name)
