"""The figures of a hub report, as the terminal and the page both show them."""

from collections.abc import Iterable
from typing import TYPE_CHECKING, NamedTuple

from shingle.settings import Rerank

if TYPE_CHECKING:
    from shingle.reranking.hubs import HubReport

METHODS: dict[Rerank, str] = {
    "none": "Distances between tracks are taken as they are.",
    "ndist": "Each distance is scaled by how crowded the two tracks' surroundings are.",
    "occurrence": "Distances are scaled so that all tracks are listed about equally often.",
    "proximity": "Two tracks count as near only if each ranks the other as near.",
}


class Figure(NamedTuple):
    label: str
    meaning: str


def hub_figures(reports: Iterable["HubReport"]) -> dict[Figure, list[str]]:
    """Each figure, and its value in each report."""
    columns = list(map(_figures, reports))
    return {figure: [column[figure] for column in columns] for figure in columns[0]}


def _figures(report: "HubReport") -> dict[Figure, str]:
    rows = [
        (
            "Highest 20-occurrence",
            "How many lists the worst hub is on. 20 would be ideal.",
            str(report.highest_occurrence),
        ),
        (
            "Deviation of 20-occurrences",
            "How unevenly the tracks are listed. Lower is better.",
            f"{report.occurrence_deviation:.1f}",
        ),
        (
            "Skewness of 20-occurrences",
            "How far a few tracks stand out from the rest. Near 0 is best.",
            f"{report.occurrence_skewness:.2f}",
        ),
        (
            "Never-similar tracks",
            "Tracks that are on no list, and so are never suggested. Fewer is better.",
            str(len(report.never_similar)),
        ),
        (
            "Triangle violations",
            "How often a detour by a third track is shorter than the direct way. Lower is better.",
            f"{report.triangle_violations:.1%}",
        ),
        *(
            (
                f"{k}-NN accuracy, by folder",
                f"How often a vote of a track's nearest {k} names its own folder. Higher is better,"
                " if your folders hold albums or genres.",
                f"{accuracy:.1%}",
            )
            for k, accuracy in report.knn_accuracy.items()
        ),
    ]
    return {Figure(label, meaning): value for label, meaning, value in rows}
