"""The page that shows how hubs distort a catalogue's timbre distances."""

from typing import TYPE_CHECKING

from shingle.reports.hub_figures import METHODS, hub_figures
from shingle.reports.pages.rendering import render
from shingle.reports.words import short_paths
from shingle.reranking.hubs import OCCURRENCE_NEIGHBOURS

if TYPE_CHECKING:
    from shingle.catalogue import Catalogue

MAX_NEVER_SIMILAR = 50


def hubs_page(catalogue: "Catalogue") -> str:
    hubs = catalogue.hubs()
    return render(
        "hubs.html",
        info=catalogue.info(),
        hubs=hubs,
        names=list(short_paths(hubs.tracks).values()),
        methods=METHODS,
        figures=hub_figures(hubs.reports.values()),
        neighbours=OCCURRENCE_NEIGHBOURS,
        highest=max(report.highest_occurrence for report in hubs.reports.values()),
        max_never_similar=MAX_NEVER_SIMILAR,
    )
