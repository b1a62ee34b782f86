"""A whole scan: search the tracks that have no answer yet, and list the pairs."""

from collections.abc import Mapping
from dataclasses import replace
from pathlib import Path

import shingle
from shingle.background.model import Thresholds
from shingle.errors import AudioError
from shingle.results import RelatedPair, Scan, Track
from shingle.results.matches import KINDS
from shingle.search.scan import journal
from shingle.search.scan.asking import Answer, Asker
from shingle.search.scan.journal import Claim, Entry
from shingle.search.scan.pairing import related_pairs
from shingle.search.searcher import Searcher
from shingle.search.snapshot import Snapshot
from shingle.settings import Options
from shingle.storage.indexing import Progress, Runner
from shingle.storage.places import holds


def scan(
    searcher: Searcher,
    folder: Path,
    options: Options,
    *,
    new: bool,
    restart: bool,
    run: Runner,
    jobs: int | None,
    progress: Progress | None,
) -> Scan:
    """The rate of false alarms in `options` is that of the whole scan."""
    numbered, thresholds = searcher.run(_contents)  # no read stays open while the workers search
    rate = options.false_alarm_rate or searcher.settings.false_alarm_rate
    method = repr((shingle.__version__, options.mode, rate, thresholds))
    tracks = {track.sha256: track for track in numbered.values()}
    by_path = {path: track for track in tracks.values() for path in track.paths}
    each = replace(options, false_alarm_rate=rate / max(len(tracks), 1), min_seconds=0)
    errors = {}
    with journal.opened(folder, method) as kept:
        kept.keep_only(() if restart else tracks)
        entries, listed = kept.entries(), kept.listed() if new else set()
        wanted = [n for n, track in numbered.items() if track.sha256 not in listed]
        waiting = [n for n in wanted if _needs_search(numbered[n], entries)]
        for done, (n, answer) in enumerate(run(Asker(searcher.opener(), each), waiting, jobs=jobs)):
            if isinstance(answer, AudioError):
                errors[numbered[n].path] = str(answer)
            elif answer:
                entries[numbered[n].sha256] = entry = _entry(answer, by_path)
                kept.put(numbered[n].sha256, entry)
            if progress:
                progress(len(wanted) - len(waiting) + done + 1, len(wanted))
        kept.mark_listed(entries)
    pairs = [
        pair
        for pair in related_pairs(entries, tracks, rate)
        if pair.seconds >= options.min_seconds
        and not {by_path[pair.track].sha256, by_path[pair.other].sha256} <= listed
    ]
    answered = (numbered[n] for n in wanted if numbered[n].sha256 in entries)
    return Scan(
        pairs=tuple(sorted(pairs, key=_order)),
        tracks={path: by_path[path] for pair in pairs for path in (pair.track, pair.other)},
        scanned=len(wanted) - len(errors),
        searched=len(waiting) - len(errors),
        unheard=tuple(sorted(t.path for t in answered if not entries[t.sha256].is_heard)),
        errors=errors,
        is_kept=kept.is_kept,
    )


def _contents(snapshot: Snapshot) -> tuple[dict[int, Track], Thresholds]:
    ids = snapshot.ids()
    return dict(zip(ids, snapshot.records_of(ids), strict=True)), snapshot.thresholds


def _needs_search(track: Track, entries: Mapping[str, Entry]) -> bool:
    """A track that was searched without its audio is searched again once that is back."""
    if (entry := entries.get(track.sha256)) is None:
        return True
    return not entry.is_heard and any(holds(path, track.sha256) for path in track.paths)


def _entry(answer: Answer, by_path: Mapping[str, Track]) -> Entry:
    """A track that arrived during the scan is left to the next."""
    claims = [
        Claim(other.sha256, m.kind, m.samples_query, m.score, m.false_alarm_chance, m.segments)
        for m in answer.matches
        if (other := by_path.get(m.track))
    ]
    return Entry(answer.is_heard, claims)


def _order(pair: RelatedPair) -> tuple[int, str, str]:
    return KINDS.index(pair.kind), pair.track, pair.other
