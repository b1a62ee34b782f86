"""Listen to a live source, and say when tracks start and stop in it."""

from collections.abc import Iterator

from shingle.decoding.live import live_blocks
from shingle.results import Event
from shingle.search.monitor import watch
from shingle.search.searcher import FolderSearcher


def live_events(source: str, searcher: FolderSearcher, patience_seconds: float) -> Iterator[Event]:
    settings = searcher.database.settings
    blocks = live_blocks(source, settings.rate_hz, patience_seconds)
    return watch(blocks, settings, searcher.searching)
