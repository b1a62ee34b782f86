"""The cover search alone, over tracks that are given as band magnitudes."""

from contextlib import contextmanager
from types import SimpleNamespace

from shingle.background.model import shipped_thresholds
from shingle.search.cover_watch import WINDOW, CoverWatch
from shingle.search.covers import CoverSearch, Performance
from shingle.settings import Options, Settings
from shingle.shingler.details import signs_of
from shingle.shingler.pcp_shingles import track_shingles
from shingle.shingler.windows import Windower
from shingle.verdict.chance import Exposure
from shingle_index import postings
from shingle_index.hashing import Hasher
from shingle_index.search import Index
from shingle_index.store import Store
from tests.covers.music import SETTINGS

THRESHOLDS = shipped_thresholds(Settings())


def stored(bands):
    return Performance.of(bands, SETTINGS)


@contextmanager
def indexed(tracks, folder):
    """The search of a real index of these stored tracks."""
    hasher = Hasher.random(SETTINGS.shingle_dimensions, tables=SETTINGS.tables, seed=0)
    parts = [hasher.postings(*track_shingles(track.profiles, SETTINGS)) for track in tracks]
    for track, part in enumerate(parts):
        part["track"] = track
    store = Store(folder, postings.TABLES, create=True)
    with store.write() as transaction:
        postings.append(transaction, 0, parts)
    with store.read() as transaction:
        yield Index(transaction, hasher, postings.Directory.read(transaction, 0)).search


def snapshot_of(tracks, index=None, load_references=None):
    """What `CoverWatch` reads of a snapshot."""
    profiles = [track.profiles for track in tracks]
    load_references = load_references or (lambda: profiles[: SETTINGS.references])
    return SimpleNamespace(
        settings=Settings(),
        thresholds=THRESHOLDS,
        tracks=len(tracks),
        seconds=sum(map(len, profiles)) * SETTINGS.profile_seconds,
        ids=lambda: range(len(tracks)),
        expect=lambda name, tracks: None,
        signs=lambda track: signs_of(tracks[track].details).view("<u8"),
        search=lambda space, vectors, request: index(vectors, request),
        covers=CoverSearch(profiles.__getitem__, load_references, SETTINGS),
    )


def findings(bands, snapshot, *, tracks=None, rate=1e-3, **options):
    """By track, best first. `tracks` is the size of catalogue for which they are judged."""
    watch, windower = CoverWatch(snapshot, Options(**options)), Windower(*WINDOW)
    for window in [*windower.push(bands), *windower.finish()]:
        watch.add(window)
    exposure = Exposure(len(bands) / 10, snapshot.seconds, tracks or snapshot.tracks, rate)
    return dict(sorted(watch.findings(exposure).items(), key=lambda row: -row[1].score))


def covers(bands, snapshot, **options):
    return {t: f for t, f in findings(bands, snapshot, **options).items() if f.kind == "cover"}
