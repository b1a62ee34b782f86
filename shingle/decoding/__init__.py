"""Files and arrays in, mono blocks at one rate out.

Listing files should not cost the import of NumPy, so the names that need it load on first use.
"""

from importlib import import_module
from typing import TYPE_CHECKING

from shingle.decoding.facts import FileFacts, SoundTrack, VideoTiming
from shingle.decoding.files import Found, find_audio, read_list

if TYPE_CHECKING:
    from shingle.decoding.reading import sound_tracks, video_timing
    from shingle.decoding.recording import Recording
    from shingle.decoding.samples import Samples, Source

__all__ = [
    "FileFacts",
    "Found",
    "Recording",
    "Samples",
    "SoundTrack",
    "Source",
    "VideoTiming",
    "find_audio",
    "read_list",
    "sound_tracks",
    "video_timing",
]

_HOMES = {
    "Recording": "recording",
    "Samples": "samples",
    "Source": "samples",
    "sound_tracks": "reading",
    "video_timing": "reading",
}


def __getattr__(name: str) -> object:
    if name not in _HOMES:
        raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
    return getattr(import_module(f"{__name__}.{_HOMES[name]}"), name)
