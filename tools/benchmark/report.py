"""The table of figures, and the limits that they must keep."""

from collections.abc import Iterator, Mapping, Sequence
from statistics import median

from tools.benchmark.score import Figures

Limit = tuple[str, float]
YARDSTICKS = ("olaf", "fpcalc")


def medians(rounds: Sequence[Mapping[str, Figures]]) -> dict[str, Figures]:
    return {
        system: {name: median(each[system][name] for each in rounds) for name in figures}
        for system, figures in rounds[0].items()
    }


def with_ratios(columns: Mapping[str, Figures]) -> dict[str, Figures]:
    """Add CPU times as multiples of the yardsticks', which carry over between machines."""
    pairs = [
        (f"{stage} CPU", unit)
        for unit in YARDSTICKS
        for stage in ("index", "query")
        if f"{stage} CPU s" in columns.get(unit, {})
    ]
    return {
        system: figures
        | {f"{s} / {unit}": figures[f"{s} s"] / columns[unit][f"{s} s"] for s, unit in pairs}
        for system, figures in columns.items()
    }


def cell(value: float | None) -> str:
    if value is None:
        return "–"
    decimals = 0 if value % 1 == 0 or value >= 100 else 1 if value >= 10 else 3
    return f"{value:.{decimals}f}"


def table(title: str, columns: Mapping[str, Figures]) -> str:
    """Markdown, with a row for each figure and a column for each system."""
    names = dict.fromkeys(name for figures in columns.values() for name in figures)
    rows = [[title, *columns], ["---", *["---:"] * len(columns)]]
    rows += [[name, *(cell(figures.get(name)) for figures in columns.values())] for name in names]
    return "\n".join(f"| {' | '.join(row)} |" for row in rows)


def misses(figures: Figures, floors: Sequence[Limit], ceilings: Sequence[Limit]) -> Iterator[str]:
    """A message for each limit not kept. A figure that is absent keeps none."""
    for limits, sign, breach in (
        (floors, 1, "below its floor"),
        (ceilings, -1, "over its ceiling"),
    ):
        for name, limit in limits:
            if name not in figures:
                yield f"there is no figure '{name}'"
            elif not sign * figures[name] >= sign * limit:
                yield f"{name} is {figures[name]:g}, {breach} of {limit:g}"
