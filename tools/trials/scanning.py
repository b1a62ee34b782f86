"""Compare a scan with querying every track, in time and in the pairs that each finds."""

import os
from collections import Counter
from collections.abc import Callable, Iterable, Sequence
from pathlib import Path
from typing import TypeVar

from shingle import Catalogue

Answer = TypeVar("Answer")
Pairs = dict[frozenset[str], str]  # the kind of each


def compare(tracks: Sequence[str], root: Path) -> dict[str, object]:
    """The tracks are indexed through links, so that the last scan can be denied their audio."""
    links = {root / f"{n}{Path(path).suffix}": path for n, path in enumerate(tracks)}
    for link, path in links.items():
        link.symlink_to(Path(path).absolute())

    def named(rows: Iterable[tuple[str, str, str]]) -> Pairs:
        return {frozenset([links[Path(a)], links[Path(b)]]): kind for a, b, kind in rows if a != b}

    with Catalogue(root / "catalogue", create=True) as catalogue:
        catalogue.index(*links, jobs=1)
        catalogue.query(tracks[0], mode="copy")  # compiles the search, if need be
        results, query_s = _timed(lambda: list(catalogue.query_many(links, jobs=1)))
        matches = [(result.query, match) for result in results for match in result.matches]
        queried = named((query, match.track, match.kind) for query, match in matches)
        # Each of these would pass with its share of the whole scan's false alarms.
        rate = catalogue.info().settings.false_alarm_rate / len(catalogue)
        sure = named((q, m.track, m.kind) for q, m in matches if m.false_alarm_chance <= rate)
        figures: dict[str, object] = {
            "hours": round(catalogue.info().seconds / 3600, 2),
            "queries": {"cpu_s": query_s, "pairs": Counter(queried.values()), "sure": len(sure)},
        }
        for name in ("scan", "scan without audio"):
            scan, scan_s = _timed(lambda: catalogue.scan(restart=True, jobs=1))
            found = named((pair.track, pair.other, pair.kind) for pair in scan.pairs)
            figures[name] = {
                "cpu_s": scan_s,
                "pairs": Counter(found.values()),
                "of the queries' pairs": len(found.keys() & queried),
                "of the sure ones": len(found.keys() & sure),
                "others": [[*sorted(pair), found[pair]] for pair in found.keys() - queried],
            }
            for link in links:
                link.unlink(missing_ok=True)
    return figures


def _timed(work: Callable[[], Answer]) -> tuple[Answer, float]:
    """In CPU seconds, with those of its workers."""
    started_s = sum(os.times()[:4])
    return work(), round(sum(os.times()[:4]) - started_s, 1)
