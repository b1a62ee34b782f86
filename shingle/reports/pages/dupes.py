"""The page for a catalogue's duplicates. However many there are, its size is bounded."""

from collections.abc import Sequence
from dataclasses import asdict
from itertools import accumulate
from typing import TYPE_CHECKING

from shingle.reports import duplicates
from shingle.reports.pages.exhibits import Claim, File, illustrate
from shingle.reports.pages.rendering import render
from shingle.results import Duplicate, DuplicateGroup, Segment

if TYPE_CHECKING:
    from shingle.catalogue import Catalogue

MAX_FILES = 2000
MAX_HEARD = 30  # pairs
CONTEXT_SECONDS = 2  # either side of a difference


def dupes_page(groups: Sequence[DuplicateGroup], catalogue: "Catalogue") -> str:
    info = catalogue.info()
    before = accumulate((len(group.files) for group in groups), initial=0)
    shown = [group for group, files in zip(groups, before, strict=False) if files < MAX_FILES]
    files = {
        path: file for group in shown for file in map(File.of, group.tracks) for path in file.paths
    }
    present = {file.path for group in shown for file in group.files if file.present}
    pairs = [
        p for group in shown for p in group.pairs if {p.track, p.other} <= present and p.segments
    ]
    # Edits come first: they are the ones that somebody has to listen to.
    pairs.sort(key=lambda pair: (pair.relation != "edit", pair.likeness))
    claims = {p: Claim(files[p.track], files[p.other], _telling(p)) for p in pairs[:MAX_HEARD]}
    illustrate(list(claims.values()), [], info.settings, info.thresholds)
    return render(
        "dupes.html",
        info=info,
        settings=asdict(info.settings),
        duplicates=duplicates,
        groups=groups,
        shown=shown,
        claims=claims,
        max_files=MAX_FILES,
    )


def _telling(pair: Duplicate) -> Sequence[Segment]:
    """Around the longest difference, if it lies in step with a segment; or else all segments."""
    if not (pair.relation == "edit" and pair.differences):
        return pair.segments
    part = max(pair.differences, key=lambda part: part.end - part.start)
    main = max(pair.segments, key=lambda part: part.query_end - part.query_start)
    shift = 0 if part.path == pair.track else main.query_start - main.track_start
    start = max(part.start + shift - CONTEXT_SECONDS, min(s.query_start for s in pair.segments))
    end = min(part.end + shift + CONTEXT_SECONDS, max(s.query_end for s in pair.segments))
    is_straight = all(abs(main.track_at(s.query_start) - s.track_start) < 1 for s in pair.segments)
    if not is_straight or end - start <= CONTEXT_SECONDS:
        return pair.segments
    return [Segment(start, end, main.track_at(start), main.track_at(end), 1, 0)]
