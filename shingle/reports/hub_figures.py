"""The figures of a hub report, as the terminal and the page both show them."""

from collections.abc import Iterable
from typing import TYPE_CHECKING

if TYPE_CHECKING:
    from shingle.reranking.hubs import HubReport


def hub_figures(reports: Iterable["HubReport"]) -> dict[str, list[str]]:
    """Each figure's label, and its value in each report."""
    columns = [
        {
            "Highest 20-occurrence": str(report.highest_occurrence),
            "Deviation of 20-occurrences": f"{report.occurrence_deviation:.1f}",
            "Skewness of 20-occurrences": f"{report.occurrence_skewness:.2f}",
            "Never-similar tracks": str(len(report.never_similar)),
            "Triangle violations": f"{report.triangle_violations:.1%}",
            **{f"{k}-NN accuracy, by folder": f"{a:.1%}" for k, a in report.knn_accuracy.items()},
        }
        for report in reports
    ]
    return {label: [column[label] for column in columns] for label in columns[0]}
