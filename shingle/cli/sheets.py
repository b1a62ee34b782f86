"""Read a sheet of labels, as spreadsheets and people save it. An empty cell changes nothing."""

import csv
import re
from collections.abc import Iterator
from io import StringIO
from itertools import islice
from pathlib import Path

from shingle.errors import ShingleError
from shingle.results import Label

DELIMITERS = ",;\t|"  # spreadsheets choose by their language
MAX_TITLE_LINES = 20  # above the row of names; `sep=;` is one such line
_FILE_NAME = re.compile(r"\S\.[A-Za-z][A-Za-z0-9]{1,3}\"?\s*$")


def read_labels(file: Path) -> list[Label]:
    try:
        lines = StringIO(file.read_text(encoding="utf-8-sig")).readlines()
        if any("\0" in line for line in lines):
            raise UnicodeError
        start, delimiter, names = _heading(lines)
        rows = _rows(lines, start + 1, delimiter, names.index("path"))
        return [_label(names, cells, line) for line, cells in rows if any(cells)]
    except UnicodeError as error:
        cause = "it is not UTF-8, but perhaps UTF-16, Windows-1252 or a workbook"
        raise ShingleError(f"cannot read {file}: {cause}. Save it as 'CSV UTF-8'") from error
    except csv.Error as error:
        raise ShingleError(f"cannot read {file} as CSV: {error}") from error


def _heading(lines: list[str]) -> tuple[int, str, list[str]]:
    """The line that names the columns, its delimiter, and the names."""
    for start, line in enumerate(islice(lines, MAX_TITLE_LINES + 1)):
        for delimiter in DELIMITERS:
            cells = map(
                str.strip, next(csv.reader([line], delimiter=delimiter, skipinitialspace=True))
            )
            names = [name.lower() if name.lower() in ("path", "id") else name for name in cells]
            if "path" in names:
                if twice := [name for name in names if name and names.count(name) > 1]:
                    raise csv.Error(f"line {start + 1} names two columns {twice[0]!r}")
                return start, delimiter, names
    raise csv.Error("no row near the top names a column 'path'")


def _rows(
    lines: list[str], start: int, delimiter: str, path_column: int
) -> Iterator[tuple[int, list[str]]]:
    """Each row from `start` on, with the number of its first line."""
    reader = csv.reader(lines[start:], delimiter=delimiter, skipinitialspace=True, strict=True)
    line = start + 1
    try:
        for cells in reader:
            # A stray quote may also be closed by another, such as that of a later `12"`.
            for swallowed in lines[line : start + reader.line_num]:
                fields = swallowed.split(delimiter)[path_column:]
                if fields and delimiter in swallowed and _FILE_NAME.search(fields[0]):
                    raise csv.Error("it takes in the rows below")
            yield line, [cell.strip() for cell in cells]
            line = start + reader.line_num + 1
    except csv.Error as error:
        cure = 'to keep a quote, write the cell as """12 inch"'
        raise csv.Error(
            f"line {line} opens a quote that does not end with its cell; {cure}"
        ) from error


def _label(names: list[str], cells: list[str], line: int) -> Label:
    if any(cells[len(names) :]):
        raise csv.Error(f"line {line} has more cells than there are names of columns")
    named = {name: cell for name, cell in zip(names, cells, strict=False) if name and cell}
    return Label(named.pop("path", ""), named.pop("id", None), named)
