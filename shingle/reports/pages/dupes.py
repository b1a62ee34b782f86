"""The page for a catalogue's duplicates. However many there are, its size is bounded."""

from collections.abc import Sequence
from dataclasses import asdict
from typing import TYPE_CHECKING

from shingle.reports.pages.exhibits import Claim, File, illustrate
from shingle.reports.pages.rendering import render
from shingle.results import Duplicate, DuplicateGroup

if TYPE_CHECKING:
    from shingle.catalogue import Catalogue

MAX_ROWS = 2000  # of the overview
MAX_DETAILED = 100


def dupes_page(groups: Sequence[DuplicateGroup], catalogue: "Catalogue") -> str:
    info = catalogue.info()
    files = {
        path: file for group in groups for file in map(File.of, group.tracks) for path in file.paths
    }
    pairs = [(number, pair) for number, group in enumerate(groups, 1) for pair in group.pairs]
    # The least alike come first: they are the ones that somebody has to listen to.
    rows = sorted(pairs, key=lambda row: row[1].likeness)[:MAX_ROWS]
    claims = [_claim(pair, files) for _, pair in rows[:MAX_DETAILED]]
    illustrate(claims, [], info.settings, info.thresholds)
    return render(
        "dupes.html",
        info=info,
        settings=asdict(info.settings),
        groups=len(groups),
        pairs=len(pairs),
        rows=rows,
        claims=claims,
    )


def _claim(pair: Duplicate, files: dict[str, File]) -> Claim:
    return Claim(files[pair.track], files[pair.other], pair.segments)
