"""What the upload page is told about a file, and what it sends back to have sheets made."""

from dataclasses import asdict, dataclass
from pathlib import Path
from typing import TYPE_CHECKING, Any

from shingle.reports.pages import sentences
from shingle.reports.timecodes import Timecode
from shingle.results import Result
from shingle.settings import Options

if TYPE_CHECKING:
    from shingle.catalogue import Catalogue


@dataclass(frozen=True)
class Checked:
    """All that a sheet needs of a file, once its upload is deleted."""

    result: Result
    timecode: Timecode


def answer(
    result: Result, catalogue: "Catalogue", *, options: Options, audio: Path
) -> dict[str, Any]:
    """The verdict and the report come together, so that a file is sent and searched once."""
    from shingle.reports.pages.matches import matches_page  # only workers need the plots

    return {
        "standing": sentences.file_standing(result),
        "headline": sentences.headline(result),
        "checked": asdict(Checked(result, Timecode.of(audio))),
        "report": matches_page(
            [result], catalogue, options=options, locations={result.query: audio}
        ),
    }
