"""The table of figures, and the limits that they must keep."""

from collections.abc import Iterator, Mapping, Sequence

from tools.benchmark.score import Figures

Limit = tuple[str, float]
YARDSTICK = "fpcalc"


def with_ratios(columns: Mapping[str, Figures]) -> dict[str, Figures]:
    """Add CPU times as multiples of the yardstick's, which carry over between machines."""
    unit = columns.get(YARDSTICK, {})
    stages = [stage for stage in ("index CPU", "query CPU") if f"{stage} s" in unit]
    return {
        system: figures | {f"{s} / {YARDSTICK}": figures[f"{s} s"] / unit[f"{s} s"] for s in stages}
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
