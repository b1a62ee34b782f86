"""With any one page of a catalogue overwritten, it answers rightly, or `verify` fails."""

import random
from collections import Counter
from collections.abc import Sequence
from pathlib import Path

from shingle import Catalogue, CatalogueError
from shingle.storage.database import Database


def run(folder: Path, queries: Sequence[Path], *, seed: int, every_way: bool) -> Counter[str]:
    """Counts how the damage showed. Raises if an answer changed though `verify` passed."""
    rng, outcomes, file = random.Random(seed), Counter[str](), folder / "data.mdb"
    with Database(folder).read() as records:
        size = records.transaction.page_bytes
    with Catalogue(folder) as catalogue:
        expected = _answers(catalogue, queries)
    sound = file.read_bytes()
    pages = [sound[start : start + size] for start in range(0, len(sound), size)]
    for number, page in enumerate(pages):
        fillings = [bytes(size), rng.randbytes(size), rng.choice(pages)]
        for filling in fillings if every_way else [rng.choice(fillings)]:
            if filling != page:
                _overwrite(file, number * size, filling)
                outcomes[_outcome(folder, queries, expected)] += 1
        _overwrite(file, number * size, page)
    return outcomes


def _outcome(folder: Path, queries: Sequence[Path], expected: object) -> str:
    try:
        catalogue = Catalogue(folder)
    except CatalogueError:
        return "opening fails"
    with catalogue:
        if catalogue.verify():
            return "verify fails"
        assert _answers(catalogue, queries) == expected, "damage that passes changed an answer"
    return "the answers are right"


def _answers(catalogue: Catalogue, queries: Sequence[Path]) -> object:
    return catalogue.tracks(), [catalogue.query(query, mode="copy") for query in queries]


def _overwrite(file: Path, offset: int, data: bytes) -> None:
    with file.open("r+b") as stream:
        stream.seek(offset)
        stream.write(data)
