"""The page for a scan. However many pairs it found, its size is bounded."""

import warnings
from collections.abc import Callable
from dataclasses import asdict
from typing import TYPE_CHECKING

from shingle.reports import scans, words
from shingle.reports.pages.exhibits import Claim, File, illustrate
from shingle.reports.pages.rendering import render
from shingle.results import Scan

if TYPE_CHECKING:
    from shingle.catalogue import Catalogue

MAX_ROWS = 2000
MAX_DETAILED = 40  # as many as there is room to hear


def scan_page(
    scan: Scan,
    catalogue: "Catalogue",
    *,
    full_paths: bool = False,
    warn: Callable[[str], None] = warnings.warn,
) -> str:
    """`warn` hears of each track that cannot be played."""
    info = catalogue.info()
    # Identical files come last, since they need no listening.
    rows = sorted(scan.pairs, key=lambda pair: -(pair.score or 0))[:MAX_ROWS]
    files = {path: File.of(track) for path, track in scan.tracks.items()}
    claims = [Claim(files[p.track], files[p.other], p.segments) for p in rows[:MAX_DETAILED]]
    illustrate(claims, [], info.settings, info.thresholds)
    for path, file in files.items():
        if file.problem:
            warn(words.plain(f"the page cannot play {path}: {file.problem}"))
    return render(
        "scan.html",
        info=info,
        settings=asdict(info.settings),
        scans=scans,
        scan=scan,
        rows=rows,
        claims=claims,
        names={path: path for path in files} if full_paths else words.short_paths(files),
    )
