"""Groups of duplicates in words, and as text, JSON, CSV and a list of paths."""

import json
from collections.abc import Iterable, Iterator
from dataclasses import asdict
from typing import Literal, TextIO

from shingle.reports.spreadsheets import write_rows
from shingle.reports.words import RELATIONS, counted, longest, plain, span
from shingle.results import Difference, Duplicate, DuplicateFile, DuplicateGroup
from shingle.units import clock

# `version`: it is not redundant, since no better file is known to have all that it has.
Advice = Literal["keep", "redundant", "version", "missing"]
COLUMNS = (
    "group", "advice", "path", "redundant_to", "reason", "differences", "seconds", "codec",
    "lossless", "bit_rate", "channels", "rate_hz", "size_bytes", "damaged", "from_lossy",
    "cutoff_hz",
)  # fmt: skip
MAX_DIFFERENCES = 5  # of a pair, that are spelt out


def advice(file: DuplicateFile, group: DuplicateGroup) -> Advice:
    if not file.present:
        return "missing"
    return "keep" if file.path == group.keep else "redundant" if file.redundant_to else "version"


def encoding(file: DuplicateFile) -> str:
    """Such as "mp3, 128 kb/s, 44.1 kHz, stereo"."""
    if not (facts := file.facts):
        return "unknown encoding"
    channels = {1: "mono", 2: "stereo"}.get(facts.channels, f"{facts.channels} channels")
    bit_rate = [f"{facts.bit_rate / 1000:.0f} kb/s"] if facts.bit_rate else []
    return ", ".join([facts.codec, *bit_rate, f"{facts.rate_hz / 1000:g} kHz", channels])


def size(size_bytes: int | None) -> str:
    if size_bytes is None:
        return "unknown size"
    unit, scale = ("GB", 1e9) if size_bytes >= 1e9 else ("MB", 1e6)
    return f"{size_bytes / scale:.1f} {unit}" if size_bytes >= 1e5 else f"{size_bytes / 1e3:.0f} kB"


def flaws(file: DuplicateFile) -> list[str]:
    found = ["damaged or cut short"] if file.facts and file.facts.damaged else []
    if file.from_lossy:
        cutoff = f": its treble stops at {file.cutoff_hz / 1000:g} kHz" if file.cutoff_hz else ""
        found.append(f"probably made from a lossy file{cutoff}")
    return found


def places(group: DuplicateGroup) -> dict[str, str]:
    """What each file is called within its group."""
    return {file.path: f"[{number}]" for number, file in enumerate(group.files, 1)}


def claim(pair: Duplicate, names: dict[str, str]) -> str:
    """Such as "[2] is an edit of [1]: the sound differs at 0:12-0:14 of [2]"."""
    paths = [pair.track, pair.other]
    if pair.relation != "contained":  # the lesser file is told of in terms of the better
        paths.sort(key=list(names).index, reverse=True)
    said = f"{names[paths[0]]} {RELATIONS[pair.relation]} {names[paths[1]]}"
    if pair.relation == "contained":
        (main,) = longest(pair.segments, 1)
        return f"{said}, at {span(main.track_start, main.track_end)}"
    if pair.relation == "edit":
        return f"{said}: {'; '.join(_differences(pair, names))}"
    return said


def verdict(group: DuplicateGroup) -> str:
    best = group.files[0]
    return f"{'Keep' if best.present else 'The best was'} [1]: {group.reason}"


def spare(groups: Iterable[DuplicateGroup]) -> str:
    sizes = [file.size_bytes or 0 for group in groups for file in group.files if file.redundant_to]
    if not sizes:
        return "No file is redundant."
    return f"{counted(len(sizes), 'file')} ({size(sum(sizes))}) could go."


def write_table(groups: Iterable[DuplicateGroup], stream: TextIO) -> None:
    for number, group in enumerate(groups, 1):
        names = places(group)
        print(f"Group {number}. {verdict(group)}", file=stream)
        for file in group.files:
            facts = [clock(file.seconds), encoding(file), size(file.size_bytes), *flaws(file)]
            print(f"  {names[file.path]} {advice(file, group):9}  {plain(file.path)}", file=stream)
            print(" " * (13 + len(names[file.path])), plain("; ".join(facts)), file=stream)
        for pair in group.pairs:
            likeness = f" (likeness {pair.likeness:.2f})" if pair.segments else ""
            print(f"  {claim(pair, names)}{likeness}", file=stream)
        print(file=stream)


def write_jsonl(groups: Iterable[DuplicateGroup], stream: TextIO) -> None:
    for group in groups:
        print(json.dumps(asdict(group)), file=stream)


def write_csv(groups: Iterable[DuplicateGroup], stream: TextIO) -> None:
    """A row for each file."""
    rows = (row for number, group in enumerate(groups, 1) for row in _rows(number, group))
    write_rows(rows, COLUMNS, stream)


def write_redundant(groups: Iterable[DuplicateGroup], stream: TextIO) -> list[str]:
    """A path a line. Returns those left out: with a line break, each would name other files."""
    paths = [path for group in groups for path in group.redundant]
    stream.writelines(f"{path}\n" for path in paths if path.splitlines() == [path])
    return [path for path in paths if path.splitlines() != [path]]


def _differences(pair: Duplicate, names: dict[str, str]) -> list[str]:
    by_length = sorted(pair.differences, key=lambda part: part.start - part.end)
    told = sorted(by_length[:MAX_DIFFERENCES], key=lambda part: (part.path, part.start))
    more = [f"and {len(by_length) - len(told)} more"] if by_length[len(told) :] else []
    said = [_difference(part, names[part.path]) for part in told]
    return [*said, *more] or ["they differ only in pauses, short cuts or the order of parts"]


def _difference(part: Difference, name: str) -> str:
    is_instant = round(part.start) == round(part.end)
    times = clock(part.start) if is_instant else span(part.start, part.end)
    return {
        "changed": f"the sound differs at {times} of {name}",
        "extra": f"only {name} has its {times}",
        "unchecked": f"{times} of {name} may differ, which takes both files to check",
    }[part.what]


def _rows(number: int, group: DuplicateGroup) -> Iterator[dict[str, object]]:
    paths = {file.path: file.path for file in group.files}
    claims: dict[str, list[str]] = {path: [] for path in paths}
    for pair in (pair for pair in group.pairs if pair.relation in ("edit", "contained")):
        claims[pair.other if pair.track == group.keep else pair.track].append(claim(pair, paths))
    for file in group.files:
        cells = vars(file) | (vars(file.facts) if file.facts else {})
        yield {name: "yes" if v is True else v or None for name, v in cells.items()} | {
            "group": number,
            "advice": advice(file, group),
            "reason": group.reason if file.path == group.keep else None,
            "differences": ". ".join(claims[file.path]),
        }
