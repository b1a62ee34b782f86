"""Plots as data URLs. None holds a user's text, and none touches pyplot's global state."""

from collections.abc import Sequence
from io import BytesIO

import matplotlib as mpl
import numpy as np
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from matplotlib.image import imsave
from matplotlib.ticker import FuncFormatter, MultipleLocator

from shingle.arrays import Floats
from shingle.background.model import Gate
from shingle.reports.pages.rendering import data_url
from shingle.results import Segment
from shingle.units import clock

INK, MUTED, RULE, ACCENT, MARK = "#1c2430", "#5b6675", "#d9dee5", "#1d5fa8", "#b4451a"
RANGE_DB = 50
_TICK_SECONDS = (1, 2, 5, 10, 15, 30, 60, 120, 300, 600, 900, 1800, 3600, 7200, 21_600, 43_200)
_STYLE = mpl.RcParams({
    "svg.fonttype": "none", "font.size": 9, "text.color": INK, "text.hinting": "no_hinting",
    "font.sans-serif": ["DejaVu Sans", "Helvetica", "Arial"],
    "axes.edgecolor": RULE, "axes.labelcolor": MUTED, "xtick.color": MUTED, "ytick.color": MUTED,
    "axes.spines.top": False, "axes.spines.right": False, "grid.color": "#eef1f5",
})  # fmt: skip


def tick_seconds(seconds: float) -> int:
    """A round step that gives an axis of this length at most six ticks."""
    return next((step for step in _TICK_SECONDS if seconds / step < 6), _TICK_SECONDS[-1])


def spectrogram(bands: Floats) -> str:
    """A pixel for each frame and band. The page draws the axes, so that they fit any width."""
    tilt = np.geomspace(1, 10, bands.shape[1])  # 3 dB an octave, or the bass hides the rest
    decibels = 20 * np.log10(bands * tilt + 1e-9).T
    top = float(np.quantile(decibels, 0.999))
    picture = BytesIO()
    imsave(
        picture, decibels, top - RANGE_DB, top, "magma", "jpeg", "lower",
        pil_kwargs={"quality": 88, "subsampling": 0},
    )  # fmt: skip
    return data_url("image/jpeg", picture.getvalue())


def alignment(segments: Sequence[Segment], heard: Sequence[Segment]) -> str:
    """Each segment as a line from the query's time to the track's. `heard` are the excerpts.

    The axes span the segments alone, which in the whole of a long file would be specks.
    """
    with mpl.rc_context(_STYLE):
        axes = _axes(left=0.18)
        for parts, style in (
            (heard, {"color": "#f6d58e", "linewidth": 9, "label": "the excerpts"}),
            (segments, {"color": ACCENT, "linewidth": 2.2, "label": "segments"}),
        ):
            across = [(part.query_start, part.query_end, np.nan) for part in parts]
            up = [(part.track_start, part.track_end, np.nan) for part in parts]
            (line,) = axes.plot(np.ravel(across), np.ravel(up), solid_capstyle="butt")
            line.set(clip_on=False, **style)
        axes.margins(0.12)
        axes.set_xlim(left=max(axes.get_xlim()[0], 0))
        axes.set_ylim(bottom=max(axes.get_ylim()[0], 0))
        axes.set(xlabel="Time in the file", ylabel="Time in the track")
        for axis in (axes.xaxis, axes.yaxis):
            seconds = np.ptp(axis.get_view_interval())
            axis.set_major_locator(MultipleLocator(tick_seconds(seconds)))
            axis.set_major_formatter(FuncFormatter(lambda second, _: clock(second)))
        axes.grid()
        return _finished(axes)


def background(gate: Gate, distances: Floats | None) -> str:
    """Each query shingle's least distance, beside what the model expects of unrelated music.

    The least of many distances is low even by chance, so the model's least of as many is drawn too.
    """
    shape, mean = gate.background.degrees_of_freedom / 2, gate.background.mean
    x = np.linspace(0.005, 3, 300)
    log_density = (shape - 1) * np.log(x) - shape * x / mean
    density = np.exp(log_density - log_density.max())
    with mpl.rc_context(_STYLE):
        axes = _axes(left=0.04)
        axes.fill_between(x, density, color=RULE, linewidth=0, label="unrelated, any pair")
        if distances is not None:
            farther = 1 - (np.cumsum(density) - density) / density.sum()
            least = density * farther ** (distances.shape[1] - 1)
            axes.plot(x, least / least.max(), ":", color=MUTED, label="unrelated, nearest")
            counts, edges = np.histogram(distances.min(axis=1), bins=50, range=(0, 3))
            heights = counts / max(counts.max(), 1)
            axes.stairs(heights, edges, fill=True, color=ACCENT, alpha=0.85, label="this match")
        axes.axvline(gate.x_thresh, color=MARK, label=f"x_thresh = {gate.x_thresh:.2f}")
        axes.set(xlim=(0, 3), ylim=(0, 1.05), yticks=[], xlabel="Shingle distance (0 is identical)")
        axes.spines["left"].set_visible(False)
        return _finished(axes)


def _axes(*, left: float) -> Axes:
    """Fixed margins: a layout engine would draw each figure twice."""
    return Figure((4.6, 2.9)).add_axes((left, 0.16, 0.95 - left, 0.67))


def _finished(axes: Axes) -> str:
    axes.legend(loc="lower left", bbox_to_anchor=(0, 1.02), ncols=2, frameon=False, borderpad=0)
    picture = BytesIO()
    axes.figure.figure.savefig(picture, format="svg", metadata={"Date": None, "Creator": None})
    return data_url("image/svg+xml", picture.getvalue())
